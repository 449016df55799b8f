//! Trial merges of this worktree's work, unsaved files included, with other work. They read only the disk.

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

/// What some work changes of its own, where the default branch tells.
struct OwnChanges {
    /// The tree that it started from.
    fork: ObjectId,
    files: BTreeSet<String>,
    /// The directories that it takes away. Git follows one that is renamed.
    emptied: Vec<String>,
}

impl OwnChanges {
    fn new(fork: ObjectId, files: BTreeSet<String>, exists: impl Fn(&str) -> bool) -> Self {
        let dirs = BTreeSet::from_iter(files.iter().flat_map(|file| directories_above(file).skip(1)));
        let emptied = dirs.into_iter().filter(|dir| !exists(dir)).map(str::to_owned).collect();
        Self { fork, files, emptied }
    }

    fn meets(&self, other: &Self) -> bool {
        let index = PathIndex::new(&Vec::from_iter(self.files.iter().chain(&self.emptied)));
        let mut keys = other.files.iter().chain(&other.emptied).map(|path| PathKey::new(path));
        keys.any(|key| index.within(&key).chain(index.above(&key)).next().is_some())
    }
}

pub struct TrialMerger<'a> {
    here: &'a CurrentBranch<'a>,
    scratch: Scratch<'a>,
    merges: &'a Merges<'a>,
    changes: Option<OwnChanges>,
    /// This worktree's side of each merge. It is read only once some other work meets this work.
    own_side: OnceCell<Option<Side<'a>>>,
}

impl<'a> TrialMerger<'a> {
    pub fn new(here: &'a CurrentBranch<'a>, merges: &'a Merges<'a>, changed: BTreeSet<String>) -> Result<Self> {
        let checkout = here.checkout;
        let mut merger =
            Self { here, scratch: Scratch::over(&checkout.repo)?, merges, changes: None, own_side: OnceCell::new() };
        merger.changes = merger.changes_in(here, changed)?;
        Ok(merger)
    }

    fn changes_in(&self, worktree: &CurrentBranch<'_>, changed: BTreeSet<String>) -> Result<Option<OwnChanges>> {
        let exists = |dir: &str| worktree.checkout.top.join(dir).exists();
        let fork =
            worktree.tip()?.zip(worktree.target(self.merges)?).and_then(|(tip, target)| target.fork_tree(tip).ok());
        Ok(fork.map(|fork| OwnChanges::new(fork, changed, exists)))
    }

    fn changes_of(&self, tip: ObjectId, fork: Option<ObjectId>) -> Option<OwnChanges> {
        let (fork, tree) = (fork?, self.merges.trees.of(tip).ok()?);
        let exists = |dir: &str| self.merges.trees.at(tree, dir).is_ok_and(|found| found.is_some());
        Some(OwnChanges::new(fork, self.merges.trees.changed(fork, tree).ok()?, exists))
    }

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
        self.against(changes, || Ok(Some(Side::committed(&self.here.checkout.repo, commit))))
    }

    fn against<'w>(
        &self,
        theirs: Option<OwnChanges>,
        their_side: impl FnOnce() -> Result<Option<Side<'w>>>,
    ) -> Result<Trial> {
        let known = self.changes.as_ref().zip(theirs.as_ref());
        if let Some((ours, theirs)) = known.filter(|(ours, theirs)| !ours.meets(theirs)) {
            return Ok(Trial::Made(Merging {
                ours: ours.files.clone(),
                theirs: theirs.files.clone(),
                ..Merging::default()
            }));
        }
        let sides = self.own_side.get_or_try_init(|| Self::side_of(self.here))?.as_ref().zip(their_side()?);
        // A partial clone may lack the files.
        let Some(mut merging) = sides.and_then(|(ours, theirs)| self.scratch.merge(ours, &theirs).ok()?) else {
            return Ok(Trial::Impossible);
        };
        if let Some((ours, theirs)) = known {
            // The two may have left the default branch at different commits, and what came between is the work of neither.
            let is_between = |path: &String| {
                !(ours.files.contains(path) && theirs.files.contains(path))
                    && self.merges.trees.differ_at(ours.fork, theirs.fork, path).unwrap_or(false)
            };
            merging.conflicts.retain(|path| !is_between(path));
            (merging.ours, merging.theirs) = (ours.files.clone(), theirs.files.clone());
        }
        Ok(Trial::Made(merging))
    }

    /// Against what a hold has published, as last seen.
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
            // A hold that names no branch may have several.
            let all = all.get_or_insert_default();
            all.ours.extend(merging.ours);
            all.theirs.extend(merging.theirs);
            all.conflicts.extend(merging.conflicts);
        }
        Ok(all.map_or(Trial::Unpublished, Trial::Made))
    }

    pub fn against_worktree(&self, worktree: &CurrentBranch<'_>, changed: BTreeSet<String>) -> Result<Trial> {
        self.against(self.changes_in(worktree, changed)?, || Self::side_of(worktree))
    }

    /// Tries the merge with the work's own target branch.
    pub fn against_target(&self) -> Result<Trial> {
        let Some(commit) = self.here.target(self.merges)?.map(|target| target.commit) else {
            return Ok(Trial::Impossible);
        };
        self.against_commit(self.changes_of(commit, self.changes.as_ref().map(|ours| ours.fork)), commit)
    }
}
