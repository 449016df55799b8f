//! Turning a worktree's uncommitted work into a tree in the temporary store, so that git can merge it.
//!
//! A worktree may have huge untracked files, so a snapshot takes from the disk only the files that can affect a merge.

use std::path::PathBuf;

use super::command::Git;
use super::repo::Repo;
use super::scratch::Scratch;
use super::status::{ContentSource, Uncommitted};
use crate::claim::data::trial::{Changes, touches};
use crate::error::Result;
use crate::object::{Kind, ObjectId};
use crate::sys::os_string;

/// A worktree's uncommitted changes, and the tree of the commit that they are on top of.
pub struct WorktreeSide<'a> {
    pub worktree: &'a Repo,
    pub tree: ObjectId,
    pub uncommitted: &'a [Uncommitted],
}

impl WorktreeSide<'_> {
    /// Adds the uncommitted changes to `changes`.
    pub fn add_to(&self, changes: &mut Changes) {
        for change in self.uncommitted {
            changes.add(change.path(), change.content == ContentSource::Deleted);
        }
    }
}

/// What tells one snapshot from another.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SnapshotKey {
    /// The git directory of the worktree that the uncommitted work is in.
    git_dir: PathBuf,
    /// The paths of the files that were read from disk, each followed by a NUL.
    paths_read: Vec<u8>,
}

impl Scratch<'_> {
    /// Returns a tree with those of a worktree's uncommitted changes that can matter in a merge with the changes
    /// `other`. `own` is all that this side has changed since the tree `base`, whether committed or not.
    pub fn snapshot(
        &self,
        side: &WorktreeSide<'_>,
        base: ObjectId,
        own: &Changes,
        other: &Changes,
    ) -> Result<ObjectId> {
        let index_entries = index_entries(side);
        let mut paths_read = Vec::new();
        for change in self.files_to_read(side, &[base, side.tree], own, other)? {
            paths_read.extend(&change.raw_path);
            paths_read.push(0);
        }
        if index_entries.is_empty() && paths_read.is_empty() {
            return Ok(side.tree);
        }
        let key = SnapshotKey { git_dir: side.worktree.git_dir.clone(), paths_read: paths_read.clone() };
        if let Some(&snapshot) = self.snapshots.borrow().get(&key) {
            return Ok(snapshot);
        }

        let git = |args: &[&str]| self.with_scratch_index(side.worktree, args);
        git(&["read-tree", &side.tree.to_string()]).run()?;
        if !index_entries.is_empty() {
            git(&["update-index", "-z", "--index-info"]).stdin(index_entries).run()?;
        }
        if !paths_read.is_empty() {
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).stdin(paths_read).run()?;
        }
        let snapshot = git(&["write-tree", "--missing-ok"]).object_id()?;
        self.snapshots.borrow_mut().insert(key, snapshot);
        Ok(snapshot)
    }

    /// Chooses the uncommitted files that can affect the merge. The others are never read, however large they are.
    ///
    /// A file matters if the other side changes its path. It also matters if git may follow a rename to it: the other
    /// side has moved the directory that it is in, or it may be the new name of a file that the other side changes.
    fn files_to_read<'s>(
        &self,
        side: &'s WorktreeSide<'_>,
        old_trees: &[ObjectId],
        own: &Changes,
        other: &Changes,
    ) -> Result<Vec<&'s Uncommitted>> {
        let Some(top) = &side.worktree.work_tree else { return Ok(Vec::new()) };

        // Any file that this side has deleted may really have been renamed. That matters if the other side changes the
        // file, or changes something in a directory that this side has removed along with the file.
        let mut rename_sources = Vec::new();
        for path in &own.deleted {
            let is_changed_and_gone = |dir: &str| !top.join(dir).exists() && touches(&other.all, dir);
            let matters = other.may_collide_with(path) || parent_dir(path).is_some_and(is_changed_and_gone);
            if matters && let Some(blob) = self.find_in(old_trees, path) {
                rename_sources.push(blob);
            }
        }
        let largest_source = self.largest(&rename_sources)?;
        let may_be_rename_target = |change: &Uncommitted, path: &str| {
            let Some(largest_source) = largest_source else { return false };
            let size = top.join(os_string(&change.raw_path[..])).symlink_metadata().map_or(0, |meta| meta.len());
            // Git sees a rename only where half of the content is the same. The slack allows for filters such as CRLF.
            size / 4 <= largest_source && self.find_in(old_trees, path).is_none()
        };

        let mut to_read = Vec::new();
        for change in side.uncommitted {
            if !matches!(change.content, ContentSource::Edited | ContentSource::Untracked) {
                continue;
            }
            let path = change.path();
            if other.may_collide_with(&path)
                || parent_dir(&path).is_some_and(|dir| self.may_have_moved(old_trees, dir, other))
                || may_be_rename_target(change, &path)
            {
                to_read.push(change);
            }
        }
        Ok(to_read)
    }

    /// Returns the object at `path` in the first of `trees` that has one. An unreadable tree is passed over.
    fn find_in(&self, trees: &[ObjectId], path: &str) -> Option<ObjectId> {
        trees.iter().find_map(|&tree| self.repo.find(tree, path).ok()?)
    }

    /// Whether `changes` may have moved the directory `dir` of `old_trees`. They have not if any of its files is left.
    fn may_have_moved(&self, old_trees: &[ObjectId], dir: &str, changes: &Changes) -> bool {
        if !touches(&changes.deleted, dir) {
            return false;
        }
        let Some(dir_tree) = self.find_in(old_trees, dir) else { return false };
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
    }
}

/// Returns the input for `git update-index -z --index-info` that applies a side's staged changes and deletions.
fn index_entries(side: &WorktreeSide<'_>) -> Vec<u8> {
    let mut entries = Vec::new();
    for change in side.uncommitted {
        let mode_and_id = match &change.content {
            // The mode 0 removes the path. Git ignores the id then, but it must have the right length.
            ContentSource::Deleted => format!("0 {}\t", side.tree),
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
