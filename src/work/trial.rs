//! Trial merges, which show whether this worktree's work would conflict with other work. Uncommitted changes are
//! included. Nothing here uses the network.

use std::collections::BTreeSet;

use once_cell::unsync::OnceCell;

use super::branch::CurrentBranch;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::path::{PathIndex, PathKey};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::shared::directories_above;
use crate::claim::data::trial::{Merging, Trial};
use crate::error::Result;
use crate::git::{Scratch, Side};
use crate::object::ObjectId;
use crate::view::Merges;

/// What one side of a merge has changed since it forked from its target branch.
struct OwnChanges {
    /// The tree that the side started from.
    fork: ObjectId,
    files: BTreeSet<String>,
    /// The directories that the side removes. They matter because git follows a renamed directory, so a file that the
    /// other side adds to it can conflict.
    emptied: Vec<String>,
}

impl OwnChanges {
    /// Notes the changed `files`. `exists` says whether the side still has a directory.
    fn new(fork: ObjectId, files: BTreeSet<String>, exists: impl Fn(&str) -> bool) -> Self {
        let dirs = BTreeSet::from_iter(files.iter().flat_map(|file| directories_above(file).skip(1)));
        let emptied = dirs.into_iter().filter(|dir| !exists(dir)).map(str::to_owned).collect();
        Self { fork, files, emptied }
    }

    /// Whether the two sides change any of the same paths. If they do not, they cannot conflict.
    fn overlaps(&self, other: &Self) -> bool {
        let index = PathIndex::new(&Vec::from_iter(self.files.iter().chain(&self.emptied)));
        let mut keys = other.files.iter().chain(&other.emptied).map(|path| PathKey::new(path));
        keys.any(|key| index.within(&key).chain(index.above(&key)).next().is_some())
    }
}

/// Makes trial merges of one worktree's work with any number of other branches and worktrees.
pub struct TrialMerger<'a> {
    branch: &'a CurrentBranch<'a>,
    scratch: Scratch<'a>,
    merges: &'a Merges<'a>,
    /// What this worktree has changed, or `None` if the clone cannot tell where it forked.
    changes: Option<OwnChanges>,
    /// This worktree's side of each merge. It is read only once some other work overlaps it.
    own_side: OnceCell<Option<Side<'a>>>,
}

impl<'a> TrialMerger<'a> {
    /// Prepares trial merges for `branch`, whose work has changed the files in `changed`.
    pub fn new(branch: &'a CurrentBranch<'a>, merges: &'a Merges<'a>, changed: BTreeSet<String>) -> Result<Self> {
        let checkout = branch.checkout;
        let mut merger =
            Self { branch, scratch: Scratch::over(&checkout.repo)?, merges, changes: None, own_side: OnceCell::new() };
        merger.changes = merger.changes_in(branch, changed)?;
        Ok(merger)
    }

    /// Describes a worktree's side of a merge. Returns `None` if the clone cannot tell where it forked.
    fn changes_in(&self, worktree: &CurrentBranch<'_>, changed: BTreeSet<String>) -> Result<Option<OwnChanges>> {
        let (Some(tip), Some(target)) = (worktree.tip()?, worktree.target(self.merges)?) else { return Ok(None) };
        let Ok(fork) = target.fork_tree(tip) else { return Ok(None) };
        let exists = |dir: &str| worktree.checkout.top.join(dir).exists();
        Ok(Some(OwnChanges::new(fork, changed, exists)))
    }

    /// Describes what the commit `tip` has changed since the tree `fork`. Returns `None` if the clone cannot tell.
    fn changes_of(&self, tip: ObjectId, fork: Option<ObjectId>) -> Option<OwnChanges> {
        let fork = fork?;
        let tree = self.merges.trees.of(tip).ok()?;
        let exists = |dir: &str| self.merges.trees.at(tree, dir).is_ok_and(|found| found.is_some());
        Some(OwnChanges::new(fork, self.merges.trees.changed(fork, tree).ok()?, exists))
    }

    /// Reads a worktree's side of a merge, with its uncommitted changes if the branch is checked out.
    fn side_of<'w>(worktree: &CurrentBranch<'w>) -> Result<Option<Side<'w>>> {
        let repo = &worktree.checkout.repo;
        let Some(tip) = worktree.tip()? else { return Ok(None) };
        Ok(Some(if worktree.is_checked_out()? {
            Side::with_uncommitted(repo, tip)?
        } else {
            Side::committed(repo, tip)
        }))
    }

    fn against_commit(&self, changes: Option<OwnChanges>, commit: ObjectId) -> Result<Trial> {
        self.against(changes, || Ok(Some(Side::committed(&self.branch.checkout.repo, commit))))
    }

    /// Tries the merge with another side. If the two are known to change different paths, no real merge is made and
    /// `their_side` is not called.
    fn against<'w>(
        &self,
        theirs: Option<OwnChanges>,
        their_side: impl FnOnce() -> Result<Option<Side<'w>>>,
    ) -> Result<Trial> {
        let known = self.changes.as_ref().zip(theirs.as_ref());
        if let Some((ours, theirs)) = known.filter(|(ours, theirs)| !ours.overlaps(theirs)) {
            return Ok(Trial::Made(Merging {
                ours: ours.files.clone(),
                theirs: theirs.files.clone(),
                ..Merging::default()
            }));
        }
        let own_side = self.own_side.get_or_try_init(|| Self::side_of(self.branch))?;
        let (Some(own_side), Some(their_side)) = (own_side, their_side()?) else { return Ok(Trial::Impossible) };
        // The merge can fail in a partial clone, which may lack the files.
        let Ok(Some(mut merging)) = self.scratch.merge(own_side, &their_side) else { return Ok(Trial::Impossible) };
        if let Some((ours, theirs)) = known {
            // The two may have forked at different commits, and what was merged between those is the work of neither.
            let is_between = |path: &String| {
                !(ours.files.contains(path) && theirs.files.contains(path))
                    && self.merges.trees.differ_at(ours.fork, theirs.fork, path).unwrap_or(false)
            };
            merging.conflicts.retain(|path| !is_between(path));
            merging.ours = ours.files.clone();
            merging.theirs = theirs.files.clone();
        }
        Ok(Trial::Made(merging))
    }

    /// Tries the merge with the branch of the reservation `tip`, as it was last seen on the remote.
    pub fn against_hold(&self, tip: &Reservation, id_rules: &IdRules) -> Result<Trial> {
        let mut all: Option<Merging> = None;
        let Some(claim) = tip.claim() else { return Ok(Trial::Unpublished) };
        for branch in self.merges.branches.tips_for(claim, id_rules)? {
            let fork = self.merges.target_of(claim).and_then(|target| target.fork_tree(branch.commit).ok());
            let changes = self.changes_of(branch.commit, fork);
            if self.merges.branches.is_gone(&branch.name)?
                || changes.as_ref().is_some_and(|changes| changes.files.is_empty())
            {
                continue;
            }
            let Trial::Made(merging) = self.against_commit(changes, branch.commit)? else {
                return Ok(Trial::Impossible);
            };
            // A reservation that names no branch may have several, and their results are combined.
            let all = all.get_or_insert_default();
            all.ours.extend(merging.ours);
            all.theirs.extend(merging.theirs);
            all.conflicts.extend(merging.conflicts);
        }
        Ok(all.map_or(Trial::Unpublished, Trial::Made))
    }

    /// Tries the merge with another worktree, whose work has changed the files in `changed`.
    pub fn against_worktree(&self, worktree: &CurrentBranch<'_>, changed: BTreeSet<String>) -> Result<Trial> {
        self.against(self.changes_in(worktree, changed)?, || Self::side_of(worktree))
    }

    /// Tries the merge with the work's own target branch.
    pub fn against_target(&self) -> Result<Trial> {
        let Some(commit) = self.branch.target(self.merges)?.map(|target| target.commit) else {
            return Ok(Trial::Impossible);
        };
        self.against_commit(self.changes_of(commit, self.changes.as_ref().map(|ours| ours.fork)), commit)
    }
}
