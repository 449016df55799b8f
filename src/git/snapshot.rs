//! Turning a worktree's uncommitted work into a tree in the temporary repository, so that git can merge it.

use std::fs::File;

use sha2::{Digest, Sha256};

use super::command::Git;
use super::repo::Repo;
use super::scratch::Scratch;
use super::status::{ContentSource, Uncommitted};
use crate::error::Result;
use crate::object::ObjectId;
use crate::sys::{files, os_string};

/// Stores a worktree's files in the temporary repository, converted as `git add` would convert them. It reads no index,
/// and can be sent to another thread.
pub struct BlobWriter(Git);

impl BlobWriter {
    pub fn of(worktree: &Repo, scratch: &Scratch) -> Self {
        let dir = scratch.dir.path();
        let git = worktree.at_top(worktree.query([""; 0])).env("GIT_OBJECT_DIRECTORY", dir.join("objects"));
        Self(
            git.with_lfs_storage_in(dir)
                .without_hooks()
                .setting("core.looseCompression=0")
                .setting("core.safecrlf=false"),
        )
    }

    /// Stores these plain files as they are on disk.
    pub fn files<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Result<Vec<ObjectId>> {
        let listing: String = paths.map(|path| format!("./{path}\n")).collect();
        let ids = self.0.clone().args(["hash-object", "-w", "--stdin-paths"]).stdin(listing).text()?;
        Ok(ids.lines().filter_map(|id| id.parse().ok()).collect())
    }

    /// Stores `text` as if it were the file at `path`.
    pub fn text(&self, path: &str, text: &str) -> Result<ObjectId> {
        self.0.clone().args(["hash-object", "-w", "--stdin", &format!("--path={path}")]).stdin(text).object_id()
    }
}

/// Some of a worktree's uncommitted changes, and the tree of the commit that they are on top of.
pub struct Overlay<'a> {
    pub worktree: &'a Repo,
    pub tree: ObjectId,
    pub changes: Vec<&'a Uncommitted>,
}

impl Overlay<'_> {
    /// Returns a text that is different whenever [`Self::write_tree`] would give another tree. It starts no process.
    /// Returns `None` if that cannot be told, as for a submodule.
    pub fn fingerprint(&self) -> Option<String> {
        let mut hasher = Sha256::new().chain_update(self.tree.as_bytes()).chain_update(self.index_entries());
        for change in self.changes.iter().filter(|change| change.is_on_disk()) {
            let path = self.worktree.top_or_git_dir().join(os_string(&change.raw_path[..]));
            let meta = path.symlink_metadata().ok()?;
            hasher.update(format!("{path:?} {:?} {:?} {}", meta.file_type(), meta.permissions(), meta.len()));
            if meta.is_symlink() {
                hasher.update(path.read_link().ok()?.as_os_str().as_encoded_bytes());
            } else if meta.is_file() {
                std::io::copy(&mut File::open(&path).ok()?, &mut hasher).ok()?;
            } else {
                return None;
            }
        }
        // These say how git converts a file as it reads it.
        let config = self.worktree.config().ok()?;
        for key in config.keys().into_iter().filter(|key| key.starts_with("core.") || key.starts_with("filter.")) {
            hasher.update(format!("{key}={:?}", config.get(key)));
        }
        hasher.update(files::read(&self.worktree.common_dir.join("info/attributes")).ok()?.unwrap_or_default());
        Some(hex::encode(hasher.finalize()))
    }

    /// Writes the tree that a commit of these changes would have. The worktree's own index is left alone.
    pub fn write_tree(&self, scratch: &Scratch) -> Result<ObjectId> {
        // Git would have to read the whole tree, and a few blobs are quickly put in place without it.
        const FEW: usize = 64;
        let as_blob = |change: &&Uncommitted| match change.content {
            ContentSource::Staged { mode, id } => Some((String::from_utf8(change.raw_path.clone()).ok()?, mode, id)),
            _ => None,
        };
        if let Some(blobs) = self.changes.iter().map(as_blob).collect::<Option<Vec<_>>>().filter(|all| all.len() <= FEW)
        {
            return blobs
                .iter()
                .try_fold(self.tree, |tree, (path, mode, id)| scratch.tree_with(Some(tree), path, *mode, *id));
        }
        let git = BlobWriter::of(self.worktree, scratch)
            .0
            .env("GIT_INDEX_FILE", scratch.dir.path().join("index"))
            .setting("core.splitIndex=false")
            .setting("core.sparseCheckout=false")
            .setting("index.sparse=false");
        git.clone().args(["read-tree", &self.tree.to_string()]).run()?;
        let index_entries = self.index_entries();
        if !index_entries.is_empty() {
            git.clone().args(["update-index", "-z", "--index-info"]).stdin(index_entries).run()?;
        }
        let on_disk = self.changes.iter().filter(|change| change.is_on_disk());
        let paths: Vec<u8> = on_disk.flat_map(|change| change.raw_path.iter().copied().chain([0])).collect();
        if !paths.is_empty() {
            git.clone().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).stdin(paths).run()?;
        }
        git.args(["write-tree", "--missing-ok"]).object_id()
    }

    /// Returns the input for `git update-index -z --index-info` that applies the staged changes and the deletions.
    fn index_entries(&self) -> Vec<u8> {
        let mut entries = Vec::new();
        for change in &self.changes {
            let mode_and_id = match &change.content {
                // The mode 0 removes the path. Git ignores the id then, but it must have the right length.
                ContentSource::Deleted => format!("0 {}\t", self.tree),
                ContentSource::Staged { mode, id } => format!("{mode:o} {id}\t"),
                ContentSource::Edited | ContentSource::Untracked => continue,
            };
            entries.extend(mode_and_id.as_bytes());
            entries.extend(&change.raw_path);
            entries.push(0);
        }
        entries
    }
}
