//! One side of a trial merge: a branch, or the work in a worktree with its uncommitted changes.

use std::collections::{BTreeSet, HashSet};

use once_cell::unsync::OnceCell;

use super::branch::CurrentBranch;
use crate::claim::data::path::{PathIndex, PathKey};
use crate::claim::data::shared::directories_above;
use crate::claim::data::trial::Changes;
use crate::error::Result;
use crate::git::{Repo, Uncommitted, WorktreeSide};
use crate::object::ObjectId;
use crate::view::{Merges, Target, Trees};

/// A piece of work that can be merged with another.
pub struct Piece<'a> {
    /// The work's newest commit, followed by the commit that it is merging in if that merge only needs committing.
    pub(super) heads: Vec<ObjectId>,
    /// The tree of the newest commit.
    pub(super) tree: ObjectId,
    /// How the work stands to its target, or `None` if this clone cannot tell.
    pub(super) origin: Option<Origin>,
    /// The worktree that has the work checked out, if one has.
    worktree: Option<&'a Repo>,
    /// That worktree's uncommitted changes. They are read only once some other work may collide with them.
    uncommitted: OnceCell<Vec<Uncommitted>>,
}

/// Where a piece of work left its target branch, and what it has changed since.
pub(super) struct Origin {
    /// The tree that the work started from.
    pub fork: ObjectId,
    /// The target's tree as it is now.
    pub target: ObjectId,
    /// The commits that the target lacks.
    pub commits: HashSet<ObjectId>,
    pub files: BTreeSet<String>,
    /// The paths in which the work can collide with other work, each with its key.
    reach: Vec<(String, PathKey)>,
    reach_index: PathIndex,
}

impl Origin {
    /// Finds where the work at `heads` left `target`. `files` lists what the work has changed since that tree, and
    /// `has_dir` says whether it still has a directory.
    fn find(
        trees: &Trees<'_>,
        heads: &[ObjectId],
        target: &Target<'_>,
        files: impl FnOnce(ObjectId) -> Result<BTreeSet<String>>,
        has_dir: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let mut commits = HashSet::new();
        let mut forks = Vec::new();
        for &head in heads {
            let (own, fork) = target.own_commits(head).ok()?;
            commits.extend(own.iter().map(|commit| commit.id));
            forks.push(fork);
        }
        let fork = forks.iter().max_by_key(|fork| fork.at)?.tree;
        let files = files(fork).ok()?;

        // Git follows a renamed directory, so a file that other work adds to a directory that this work empties can
        // conflict.
        let dirs = BTreeSet::from_iter(files.iter().flat_map(|file| directories_above(file).skip(1)));
        let mut reach = files.clone();
        reach.extend(dirs.iter().filter(|dir| !has_dir(dir)).map(|dir| (*dir).to_owned()));
        // If the target has renamed something that this work changes, the work lands under a name that it does not list.
        let is_in = |tree, path| trees.at(tree, path).is_ok_and(|found| found.is_some());
        let is_gone = |path| is_in(fork, path) && !is_in(target.tree, path);
        if fork != target.tree && files.iter().map(String::as_str).chain(dirs).any(is_gone) {
            reach.extend(trees.changed(fork, target.tree).ok()?);
        }
        let reach_index = PathIndex::new(&Vec::from_iter(&reach));
        let reach = reach.iter().map(|path| (path.clone(), PathKey::new(path))).collect();
        Some(Self { fork, target: target.tree, commits, files, reach, reach_index })
    }

    /// Whether the two pieces of work reach any of the same paths, apart from `files`. If they do not, they cannot
    /// conflict anywhere else.
    pub fn meets_outside(&self, other: &Self, files: &BTreeSet<String>) -> bool {
        let index = &self.reach_index;
        let mut paths = other.reach.iter().filter(|(path, _)| !files.contains(path));
        paths.any(|(_, key)| index.within(key).chain(index.above(key)).next().is_some())
    }
}

impl<'a> Piece<'a> {
    /// Describes the branch at `tip`, which is for `target`. Returns `None` if this clone lacks the commit.
    pub fn of_branch(merges: &Merges<'_>, tip: ObjectId, target: Option<&Target<'_>>) -> Option<Self> {
        let trees = &merges.trees;
        let tree = trees.of(tip).ok()?;
        let has_dir = |dir: &str| trees.at(tree, dir).is_ok_and(|found| found.is_some());
        let origin =
            target.and_then(|target| Origin::find(trees, &[tip], target, |fork| trees.changed(fork, tree), has_dir));
        Some(Self { heads: vec![tip], tree, origin, worktree: None, uncommitted: OnceCell::new() })
    }

    /// Describes the work on a worktree's branch, which has `changed` these files. Returns `None` if the branch has no
    /// commit yet.
    pub fn of_worktree(
        merges: &Merges<'_>,
        branch: &CurrentBranch<'a>,
        changed: BTreeSet<String>,
    ) -> Result<Option<Self>> {
        let checkout = branch.checkout;
        let Some(tip) = branch.tip()? else { return Ok(None) };
        let mut heads = vec![tip];
        let mut worktree = None;
        if branch.is_checked_out()? {
            worktree = Some(&checkout.repo);
            heads.extend(checkout.repo.resolved_merge_head()?);
        }
        let has_dir = |dir: &str| checkout.top.join(dir).exists();
        let origin = branch
            .target(merges)?
            .and_then(|target| Origin::find(&merges.trees, &heads, target, |_| Ok(changed), has_dir));
        Ok(Some(Self { heads, tree: merges.trees.of(tip)?, origin, worktree, uncommitted: OnceCell::new() }))
    }

    /// Whether the work is known to change nothing.
    pub(super) fn is_empty(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.files.is_empty())
    }

    pub(super) fn is_checked_out(&self) -> bool {
        self.worktree.is_some()
    }

    /// Returns the uncommitted changes, if a worktree has the work checked out.
    pub(super) fn uncommitted(&self) -> Result<Option<WorktreeSide<'_>>> {
        let Some(worktree) = self.worktree else { return Ok(None) };
        let read = || -> Result<Vec<Uncommitted>> {
            let mut uncommitted = worktree.status().run()?;
            // A path that ends in a slash is a nested repository.
            uncommitted.retain(|change| !change.path().ends_with('/'));
            Ok(uncommitted)
        };
        Ok(Some(WorktreeSide { worktree, tree: self.tree, uncommitted: self.uncommitted.get_or_try_init(read)? }))
    }

    /// Lists everything in which the work differs from the tree `base`, whether committed or not.
    pub(super) fn changes_since(&self, trees: &Trees<'_>, base: ObjectId) -> Result<Changes> {
        let mut changes = changes_between(trees, base, self.tree)?;
        if let Some(uncommitted) = self.uncommitted()? {
            uncommitted.add_to(&mut changes);
        }
        Ok(changes)
    }
}

/// Lists the files that differ between two trees, and notes which of them are gone from `new`.
pub(super) fn changes_between(trees: &Trees<'_>, old: ObjectId, new: ObjectId) -> Result<Changes> {
    let mut changes = Changes::default();
    for path in trees.changed(old, new)? {
        let is_deleted = trees.at(new, &path)?.is_none_or(|(_, is_directory)| is_directory);
        changes.add(path, is_deleted);
    }
    Ok(changes)
}
