//! Trial merges of uncommitted work, in a temporary object store. Nothing is left in the repository.
//!
//! Git can only merge commits. So each side's uncommitted work is first made into a temporary commit, called a
//! snapshot. A worktree may have huge untracked files, so a snapshot takes from the disk only the files that can affect
//! the merge.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use tempfile::TempDir;

use super::command::Git;
use super::repo::Repo;
use super::status::{ContentSource, Uncommitted};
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
    /// Makes a side that is only a commit.
    pub fn committed(repo: &'a Repo, commit: ObjectId) -> Self {
        Self { worktree: repo, commit, uncommitted: Vec::new() }
    }

    /// Makes a side from a worktree's uncommitted changes, on top of the `commit` that it has checked out.
    pub fn with_uncommitted(worktree: &'a Repo, commit: ObjectId) -> Result<Self> {
        let mut uncommitted = worktree.uncommitted()?;
        // A path that ends in a slash is a nested repository.
        uncommitted.retain(|change| !change.raw_path.ends_with(b"/"));
        Ok(Self { worktree, commit, uncommitted })
    }
}

/// The files that one side changes, compared with the merge base.
#[derive(Default)]
struct SideChanges {
    all: BTreeSet<String>,
    deleted: BTreeSet<String>,
}

impl SideChanges {
    fn add(&mut self, path: String, is_deleted: bool) {
        if is_deleted {
            self.deleted.insert(path.clone());
        }
        self.all.insert(path);
    }

    /// Whether a change to `path` could collide with these: one of them is at `path`, inside it, or above it.
    fn may_collide_with(&self, path: &str) -> bool {
        touches(&self.all, path) || directories_above(path).any(|dir| self.all.contains(dir))
    }
}

/// A temporary object store, which can also read the repository's objects. It is deleted when this is dropped.
pub struct Scratch<'a> {
    repo: &'a Repo,
    dir: TempDir,
    /// The commits that have been made of uncommitted work, by everything that went into them.
    snapshots: RefCell<HashMap<SnapshotKey, ObjectId>>,
}

/// What tells one snapshot from another.
#[derive(PartialEq, Eq, Hash)]
struct SnapshotKey {
    /// The git directory of the worktree that the uncommitted work is in.
    git_dir: PathBuf,
    parent: ObjectId,
    /// The paths of the files that were read from disk, each followed by a NUL.
    paths_read: Vec<u8>,
}

impl<'a> Scratch<'a> {
    /// Creates an empty temporary store that has the objects of `repo` as an alternate.
    pub fn over(repo: &'a Repo) -> Result<Self> {
        let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
        let objects = repo.common_dir.join("objects");
        files::replace(&dir.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes(), 0o600)?;
        Ok(Self { repo, dir, snapshots: RefCell::default() })
    }

    /// Makes a command write its objects to the temporary store.
    fn with_scratch_objects(&self, git: Git) -> Git {
        git.env("GIT_OBJECT_DIRECTORY", self.dir.path())
    }

    /// Merges two sides. Returns `None` if this clone has no commit that they share.
    pub fn merge(&self, ours: &Side<'_>, theirs: &Side<'_>) -> Result<Option<Merging>> {
        let Some(base) = self.repo.merge_base(ours.commit, theirs.commit)? else { return Ok(None) };
        let our_changes = self.changes(base, ours)?;
        let their_changes = self.changes(base, theirs)?;
        let our_commit = self.snapshot(ours, &self.files_to_read(base, ours, &our_changes, &their_changes)?)?;
        let their_commit = self.snapshot(theirs, &self.files_to_read(base, theirs, &their_changes, &our_changes)?)?;
        let conflicts = self.conflicting_paths(our_commit, their_commit)?;
        Ok(Some(Merging { ours: our_changes.all, theirs: their_changes.all, conflicts }))
    }

    /// Merges two commits, and returns the paths that conflict.
    fn conflicting_paths(&self, ours: ObjectId, theirs: ObjectId) -> Result<BTreeSet<String>> {
        let fields = self.with_scratch_objects(self.repo.merge_command(ours, theirs)?).findings()?;
        // Git moves a file that is in a directory's way to `<path>~<commit>`.
        let suffixes = [format!("~{ours}"), format!("~{theirs}")];
        let mut paths = BTreeSet::new();
        // The first field is the merged tree.
        for path in fields.iter().skip(1) {
            let original = suffixes.iter().find_map(|suffix| path.strip_suffix(suffix)).unwrap_or(path);
            paths.insert(original.to_owned());
        }
        Ok(paths)
    }

    /// Lists what a side has changed since the commit `base`, whether committed or not.
    fn changes(&self, base: ObjectId, side: &Side<'_>) -> Result<SideChanges> {
        let diff = self.repo.query(["diff-tree", "-r", "--name-status", "-z", "--no-renames"]);
        let fields = diff.args([base.to_string(), side.commit.to_string()]).arg("--").fields()?;
        let mut changes = SideChanges::default();
        for pair in fields.chunks_exact(2) {
            let status = &pair[0];
            let path = &pair[1];
            changes.add(path.clone(), status == "D");
        }
        for change in &side.uncommitted {
            changes.add(change.path(), change.content == ContentSource::Deleted);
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
        own: &SideChanges,
        other: &SideChanges,
    ) -> Result<Vec<&'s Uncommitted>> {
        let Some(top) = &side.worktree.work_tree else { return Ok(Vec::new()) };
        let base_tree = self.repo.commit(base)?.map(|commit| commit.tree);

        // Any file that this side has deleted may really have been renamed. That matters if the other side changes the
        // file, or changes something in a directory that this side has removed along with the file.
        let mut rename_sources = Vec::new();
        for path in &own.deleted {
            let is_changed_and_gone = |dir: &str| !top.join(dir).exists() && touches(&other.all, dir);
            let matters = other.may_collide_with(path) || parent_dir(path).is_some_and(is_changed_and_gone);
            if matters && let Some(blob) = self.find_in(base_tree, path) {
                rename_sources.push(blob);
            }
        }
        let largest_source = self.largest(&rename_sources)?;
        let may_be_rename_target = |change: &Uncommitted, path: &str| {
            let Some(largest_source) = largest_source else { return false };
            let size = top.join(os_string(&change.raw_path[..])).symlink_metadata().map_or(0, |meta| meta.len());
            // Git sees a rename only where half of the content is the same. The slack allows for filters such as CRLF.
            size / 4 <= largest_source && self.find_in(base_tree, path).is_none()
        };

        let mut to_read = Vec::new();
        for change in &side.uncommitted {
            if !matches!(change.content, ContentSource::Edited | ContentSource::Untracked) {
                continue;
            }
            let path = change.path();
            if other.may_collide_with(&path)
                || parent_dir(&path).is_some_and(|dir| self.may_have_moved(base_tree, dir, other))
                || may_be_rename_target(change, &path)
            {
                to_read.push(change);
            }
        }
        Ok(to_read)
    }

    /// Returns the object at `path` in `tree`. Returns `None` if there is none, or if the tree is unknown or
    /// unreadable.
    fn find_in(&self, tree: Option<ObjectId>, path: &str) -> Option<ObjectId> {
        self.repo.find(tree?, path).ok()?
    }

    /// Whether `changes` may have moved the directory `dir` of `base_tree`. They have not if any of its files is left.
    fn may_have_moved(&self, base_tree: Option<ObjectId>, dir: &str, changes: &SideChanges) -> bool {
        if !touches(&changes.deleted, dir) {
            return false;
        }
        let Some(dir_tree) = self.find_in(base_tree, dir) else { return false };
        let mut is_any_left = false;
        // A directory that cannot be listed counts as moved.
        let _ = self.repo.each_entry(dir_tree, |entry| {
            let path = format!("{dir}/{}", String::from_utf8_lossy(entry.name));
            if !touches(&changes.deleted, &path) {
                is_any_left = true;
            }
        });
        !is_any_left
    }

    /// Returns the size of the largest of these blobs. A blob that is missing or very large counts as having any size.
    fn largest(&self, blobs: &[ObjectId]) -> Result<Option<u64>> {
        const LARGEST_MEASURED: usize = 16 << 20;
        let mut largest = None;
        for &blob in blobs {
            let data = self.repo.object(blob, LARGEST_MEASURED)?.and_then(|object| object.data_if(Kind::Blob));
            let size = data.map_or(u64::MAX, |data| data.len() as u64);
            largest = largest.max(Some(size));
        }
        Ok(largest)
    }

    /// Makes a commit of a side's staged changes and deletions, and of the files `to_read` as they are on disk.
    fn snapshot(&self, side: &Side<'_>, to_read: &[&Uncommitted]) -> Result<ObjectId> {
        let index_entries = index_entries(side);
        let mut paths_to_read = Vec::new();
        for change in to_read {
            paths_to_read.extend(&change.raw_path);
            paths_to_read.push(0);
        }
        if index_entries.is_empty() && paths_to_read.is_empty() {
            return Ok(side.commit);
        }
        let key = SnapshotKey {
            git_dir: side.worktree.git_dir.clone(),
            parent: side.commit,
            paths_read: paths_to_read.clone(),
        };
        if let Some(&snapshot) = self.snapshots.borrow().get(&key) {
            return Ok(snapshot);
        }

        let git = |args: &[&str]| self.with_scratch_index(side.worktree, args);
        git(&["read-tree", &side.commit.to_string()]).run()?;
        if !index_entries.is_empty() {
            git(&["update-index", "-z", "--index-info"]).stdin(index_entries).run()?;
        }
        if !paths_to_read.is_empty() {
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).stdin(paths_to_read).run()?;
        }
        let snapshot = self.commit_scratch_index(side)?;
        self.snapshots.borrow_mut().insert(key, snapshot);
        Ok(snapshot)
    }

    /// Commits the temporary index on top of a side's commit.
    fn commit_scratch_index(&self, side: &Side<'_>) -> Result<ObjectId> {
        let worktree = side.worktree;
        let tree = self.with_scratch_index(worktree, &["write-tree", "--missing-ok"]).text()?;
        let mut commit_tree = self
            .with_scratch_index(worktree, &["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", &tree])
            .args(["-p", &side.commit.to_string()]);
        // A merge in progress counts as made once its conflicts are resolved.
        if let Some(merge_head) = worktree.rev_parse("MERGE_HEAD".as_ref())?
            && worktree.unmerged()?.is_empty()
        {
            commit_tree = commit_tree.args(["-p", &merge_head.to_string()]);
        }
        commit_tree.object_id()
    }

    /// Builds a command that uses a temporary index in place of the worktree's own.
    fn with_scratch_index(&self, worktree: &Repo, args: &[&str]) -> Git {
        self.with_scratch_objects(worktree.at_top(worktree.query(args)))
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

/// Returns the input for `git update-index -z --index-info` that applies a side's staged changes and deletions.
fn index_entries(side: &Side<'_>) -> Vec<u8> {
    let mut entries = Vec::new();
    for change in &side.uncommitted {
        let mode_and_id = match &change.content {
            // The mode 0 removes the path. Git ignores the id then, but it must have the right length.
            ContentSource::Deleted => format!("0 {}\t", side.commit),
            ContentSource::Staged { mode, id } => format!("{mode} {id}\t"),
            ContentSource::Edited | ContentSource::Untracked => continue,
        };
        entries.extend(mode_and_id.as_bytes());
        entries.extend(&change.raw_path);
        entries.push(0);
    }
    entries
}

/// Returns the directory that `path` is in, or `None` for a path at the top.
fn parent_dir(path: &str) -> Option<&str> {
    path.rsplit_once('/').map(|(dir, _name)| dir)
}
