//! Trial merges of uncommitted work, in a temporary object store. Nothing is left in the repository.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use tempfile::TempDir;

use super::command::Git;
use super::repo::Repo;
use super::status::{Content, Uncommitted};
use crate::claim::data::shared::directories_above;
use crate::claim::data::trial::{Merging, touches};
use crate::error::{OnFile, Result};
use crate::object::{Kind, ObjectId};
use crate::sys::{files, os_string};

/// One side of a trial merge: a commit, and any uncommitted changes that a worktree has on top of it.
pub struct Side<'a> {
    worktree: &'a Repo,
    commit: ObjectId,
    uncommitted: Vec<Uncommitted>,
}

impl<'a> Side<'a> {
    pub fn committed(repo: &'a Repo, commit: ObjectId) -> Self {
        Self { worktree: repo, commit, uncommitted: Vec::new() }
    }

    pub fn with_uncommitted(worktree: &'a Repo, commit: ObjectId) -> Result<Self> {
        let mut uncommitted = worktree.uncommitted()?;
        // A path that ends in a slash is a nested repository.
        uncommitted.retain(|change| !change.raw_path.ends_with(b"/"));
        Ok(Self { worktree, commit, uncommitted })
    }
}

/// The files that one side changes, compared with the merge base.
#[derive(Default)]
struct Changes {
    all: BTreeSet<String>,
    deleted: BTreeSet<String>,
}

impl Changes {
    /// Whether a change to `path` could collide with these: one of them is at `path`, inside it, or above it.
    fn meet(&self, path: &str) -> bool {
        touches(&self.all, path) || directories_above(path).any(|dir| self.all.contains(dir))
    }
}

/// An object store that lies over the repository's, and is deleted when this is dropped.
pub struct Scratch<'a> {
    repo: &'a Repo,
    dir: TempDir,
    /// The commits that have been made of uncommitted work, by everything that went into them.
    snapshots: RefCell<HashMap<SnapshotKey, ObjectId>>,
}

/// A worktree's git directory, the parent commit, and the names of the files that were read from disk.
type SnapshotKey = (std::path::PathBuf, ObjectId, Vec<u8>);

impl<'a> Scratch<'a> {
    pub fn over(repo: &'a Repo) -> Result<Self> {
        let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
        let objects = repo.common_dir.join("objects");
        files::replace(&dir.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes(), 0o600)?;
        Ok(Self { repo, dir, snapshots: RefCell::default() })
    }

    fn within(&self, git: Git) -> Git {
        git.env("GIT_OBJECT_DIRECTORY", self.dir.path())
    }

    /// Merges two sides. Returns `None` if this clone has no commit that they share.
    pub fn merge(&self, ours: &Side<'_>, theirs: &Side<'_>) -> Result<Option<Merging>> {
        let Some(base) = self.repo.merge_base(ours.commit, theirs.commit)? else { return Ok(None) };
        let our_changes = self.changes(base, ours)?;
        let their_changes = self.changes(base, theirs)?;
        let our_commit = self.snapshot(ours, &self.files_to_read(base, ours, &our_changes, &their_changes)?)?;
        let their_commit = self.snapshot(theirs, &self.files_to_read(base, theirs, &their_changes, &our_changes)?)?;
        // The first field is the merged tree.
        let conflicts = self.within(self.repo.merge_command(our_commit, their_commit)?).findings()?.into_iter().skip(1);
        // Git moves a file that is in a directory's way to `<path>~<commit>`.
        let suffixes = [our_commit, their_commit].map(|commit| format!("~{commit}"));
        let original = |path: String| {
            suffixes.iter().find_map(|suffix| path.strip_suffix(suffix)).map(str::to_owned).unwrap_or(path)
        };
        Ok(Some(Merging {
            ours: our_changes.all,
            theirs: their_changes.all,
            conflicts: conflicts.map(original).collect(),
        }))
    }

    fn changes(&self, base: ObjectId, side: &Side<'_>) -> Result<Changes> {
        let diff = self.repo.query(["diff-tree", "-r", "--name-status", "-z", "--no-renames"]);
        let fields = diff.args([base.to_string(), side.commit.to_string()]).arg("--").fields()?;
        let committed = fields.chunks_exact(2).map(|pair| (pair[1].clone(), pair[0] == "D"));
        let uncommitted = side.uncommitted.iter().map(|change| (change.path(), change.content == Content::Deleted));
        let mut changes = Changes::default();
        for (path, is_deleted) in committed.chain(uncommitted) {
            if is_deleted {
                changes.deleted.insert(path.clone());
            }
            changes.all.insert(path);
        }
        Ok(changes)
    }

    /// Chooses the uncommitted files that can affect the merge. The others are never read, however large they are.
    ///
    /// A file matters if the other side changes its path. It also matters if git may follow a rename to it: the other
    /// side has moved the directory that it is in, or it may be the new name of a file that the other side changes.
    fn files_to_read<'s>(
        &self,
        base: ObjectId,
        side: &'s Side<'_>,
        own: &Changes,
        other: &Changes,
    ) -> Result<Vec<&'s Uncommitted>> {
        let Some(top) = &side.worktree.work_tree else { return Ok(Vec::new()) };
        let base_tree = self.repo.commit(base)?.map(|commit| commit.tree);
        let in_base = |path: &str| self.repo.find(base_tree?, path).ok()?;
        let dir_of = |path: &str| path.rsplit_once('/').map(|(dir, _)| dir.to_owned());

        let moved_dir_is_changed =
            |path: &str| dir_of(path).is_some_and(|dir| !top.join(&dir).exists() && touches(&other.all, &dir));
        let renamed_away = own.deleted.iter().filter(|path| other.meet(path) || moved_dir_is_changed(path));
        let old_blobs = Vec::from_iter(renamed_away.filter_map(|path| in_base(path)));
        let largest_old = self.largest(&old_blobs)?;
        // Git sees a rename only where half of the content is the same. The slack allows for filters such as CRLF.
        let may_be_renamed = |change: &Uncommitted| {
            let size = top.join(os_string(&change.raw_path[..])).symlink_metadata().map_or(0, |meta| meta.len());
            largest_old.is_some_and(|old| size / 4 <= old)
        };
        let is_in_moved_dir = |path: &str| {
            let Some(dir) = dir_of(path).filter(|dir| touches(&other.deleted, dir)) else { return false };
            // A directory has been moved only if none of its files is left.
            let mut any_left = false;
            let listed = in_base(&dir).map(|tree| {
                self.repo.each_entry(tree, |entry| {
                    any_left |= !touches(&other.deleted, &format!("{dir}/{}", String::from_utf8_lossy(entry.name)));
                })
            });
            listed.is_some() && !any_left
        };
        let matters = |change: &&Uncommitted| {
            let path = change.path();
            other.meet(&path) || is_in_moved_dir(&path) || (may_be_renamed(change) && in_base(&path).is_none())
        };
        let on_disk =
            side.uncommitted.iter().filter(|change| matches!(change.content, Content::Edited | Content::Untracked));
        Ok(on_disk.filter(matters).collect())
    }

    /// Returns the size of the largest of these blobs. A blob that is missing or very large counts as having any size.
    fn largest(&self, blobs: &[ObjectId]) -> Result<Option<u64>> {
        const LARGEST_MEASURED: usize = 16 << 20;
        let mut largest = None;
        for &blob in blobs {
            let data = self.repo.object(blob, LARGEST_MEASURED)?.and_then(|object| object.data_if(Kind::Blob));
            largest = largest.max(Some(data.map_or(u64::MAX, |data| data.len() as u64)));
        }
        Ok(largest)
    }

    /// Makes a commit of a side's staged changes and deletions, and of the files `to_read` as they are on disk.
    fn snapshot(&self, side: &Side<'_>, to_read: &[&Uncommitted]) -> Result<ObjectId> {
        let mut index_entries = Vec::new();
        for change in &side.uncommitted {
            let entry = match &change.content {
                Content::Deleted => format!("0 {}\t", side.commit),
                Content::Staged { mode, id } => format!("{mode} {id}\t"),
                Content::Edited | Content::Untracked => continue,
            };
            index_entries.extend([entry.as_bytes(), &change.raw_path, b"\0"].concat());
        }
        let names = Vec::from_iter(to_read.iter().flat_map(|change| change.raw_path.iter().copied().chain([0])));
        if index_entries.is_empty() && names.is_empty() {
            return Ok(side.commit);
        }
        let worktree = side.worktree;
        let key = (worktree.git_dir.clone(), side.commit, names.clone());
        if let Some(&made) = self.snapshots.borrow().get(&key) {
            return Ok(made);
        }
        let git = |args: &[&str]| self.with_scratch_index(worktree, args);
        git(&["read-tree", &side.commit.to_string()]).run()?;
        if !index_entries.is_empty() {
            git(&["update-index", "-z", "--index-info"]).stdin(index_entries).run()?;
        }
        if !names.is_empty() {
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).stdin(names).run()?;
        }
        let tree = git(&["write-tree", "--missing-ok"]).text()?;
        let mut commit_tree =
            git(&["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", &tree, "-p"]).arg(side.commit.to_string());
        // A merge in progress counts as made once its conflicts are resolved.
        if let Some(merge_head) = worktree.rev_parse("MERGE_HEAD".as_ref())?
            && worktree.unmerged()?.is_empty()
        {
            commit_tree = commit_tree.args(["-p", &merge_head.to_string()]);
        }
        let made = commit_tree.object_id()?;
        self.snapshots.borrow_mut().insert(key, made);
        Ok(made)
    }

    /// Builds a command that uses a temporary index in place of the worktree's own.
    fn with_scratch_index(&self, worktree: &Repo, args: &[&str]) -> Git {
        self.within(worktree.at_top(worktree.query(args)))
            .env("GIT_INDEX_FILE", self.dir.path().join("index"))
            .with_lfs_storage_in(self.dir.path())
            .without_hooks()
            .setting("core.splitIndex=false")
            .setting("core.safecrlf=false")
            .setting("core.sparseCheckout=false")
            .setting("index.sparse=false")
            .setting("user.name=abcd")
            .setting("user.email=abcd")
    }
}
