//! What a target branch has gained since a reservation began, and whether a change to a file is among that.

use std::collections::HashSet;
use std::rc::Rc;

use super::history;
use super::merges::Merges;
use super::target::Target;
use super::timeline::read_commit;
use super::trees::FileEntry;
use crate::error::Result;
use crate::object::ObjectId;
use crate::rules::data::history::{Presence, TargetCommit};
use crate::rules::data::message::Claim;
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::Reservation;
use crate::rules::merged::{Landing, Step, follow};
use crate::text::Time;

/// The part of a target's history that came after a reservation began.
pub(super) struct Since<'m, 'a> {
    pub target: &'m Target<'a>,
    /// The tree that the target had at that time. A shallow clone may lack it.
    pub tree: Option<ObjectId>,
    /// The newer commits, newest first.
    pub commits: Vec<Rc<TargetCommit>>,
    /// Those of them that `git log --first-parent` would show, oldest first.
    pub steps: Vec<Rc<TargetCommit>>,
}

/// What some commits do to one file, taken together.
pub struct FileEdit {
    /// The file before the first commit, and then before some of the later ones.
    pub before: Vec<Option<FileEntry>>,
    pub after: Option<FileEntry>,
    /// The commit that leaves the file as `after`.
    pub commit: ObjectId,
}

impl<'a> Merges<'a> {
    /// Whether `target` has changed anything that the reservation may be for. This is quick, and errs towards yes.
    pub(super) fn may_have_taken(&self, target: &Target<'a>, tip: &Reservation, claim: &Claim) -> bool {
        let base_tree = self.base_on(target, claim).and_then(|base| target.tree_of(base).ok());
        let Some(before) = base_tree.or_else(|| target.tree_at(self.began(tip).ok()?).ok()?) else { return true };
        if before == target.tree {
            return false;
        }
        if claim.footprint.is_empty() || claim.footprint.iter().any(|path| self.differs(before, target, path)) {
            return true;
        }
        if claim.details.work.as_ref().is_some_and(|work| work.elsewhere.is_some()) {
            return true;
        }
        // Work that was merged under its branch's name need not have touched any reserved path.
        let Some(branch) = &claim.details.branch else { return false };
        self.read_back_to_base(target, claim).is_ok() && target.timeline.borrow().has_merged(&branch.name)
    }

    /// Whether `target` may have something else at `path` than the tree `before` has.
    pub(super) fn differs(&self, before: ObjectId, target: &Target<'_>, path: &RepoPath) -> bool {
        self.trees.differ_at(before, target.tree, path.as_str()).unwrap_or(true)
    }

    /// Returns the reservation's base commit, if that is a commit of `target`.
    fn base_on(&self, target: &Target<'_>, claim: &Claim) -> Option<ObjectId> {
        claim.details.base.filter(|_| self.target_of(claim).is_some_and(|own| own.name == target.name))
    }

    /// Returns when the reservation began. If its branch is very long, this is some time after that, so a merge can be
    /// missed but never made up.
    pub(super) fn began(&self, tip: &Reservation) -> Result<Time> {
        let mut steps = 0..self.chain_limit;
        let (since, _) = history::held_since(&self.checkout.repo, tip, |_| steps.next().is_some())?;
        Ok(since)
    }

    /// Reads the target's history back to the reservation's base commit, or to the claim's date if the base is unknown.
    fn read_back_to_base(&self, target: &Target<'_>, claim: &Claim) -> Result<()> {
        let base = match claim.details.base {
            Some(id) => read_commit(&self.checkout.repo, id)?,
            None => None,
        };
        target.timeline.borrow_mut().extend_to(base.map_or(claim.term.claimed_at, |base| base.at))
    }

    /// Returns the part of the target's history that came after the reservation began.
    pub(super) fn since<'m>(&self, target: &'m Target<'a>, tip: &Reservation, claim: &Claim) -> Result<Since<'m, 'a>> {
        self.read_back_to_base(target, claim)?;
        // A shallow clone may lack the base, and so may a clone that has not fetched for a while.
        let base = self.base_on(target, claim).and_then(|base| target.timeline.borrow().get(base));
        let (tree, commits) = if let Some(base) = base {
            (Some(base.tree), target.timeline.borrow().between(base.id, None))
        } else {
            let began = self.began(tip)?;
            let tree = target.tree_at(began)?;
            (tree, target.timeline.borrow().since(began))
        };
        let new: HashSet<ObjectId> = commits.iter().map(|commit| commit.id).collect();
        let mut steps: Vec<_> =
            target.timeline.borrow().first_parents().filter(|step| new.contains(&step.id)).collect();
        steps.reverse();
        Ok(Since { target, tree, commits, steps })
    }

    /// Finds out what a target has done with an edit of `file` since the reservation began.
    pub(super) fn landing(&self, since: &Since<'_, 'a>, file: &str, edit: &FileEdit) -> Result<Landing> {
        let target = since.target;
        // This is the usual case, and needs no history.
        if edit.before.first() == Some(&self.trees.file(target.tree, file)?) {
            return Ok(Landing::Missing);
        }
        let at_start = match since.tree {
            Some(tree) => self.presence(tree, file, edit)?,
            None => Presence::Unknown,
        };
        let mut steps = Vec::new();
        for commit in &since.steps {
            // The oldest commit of a shallow clone has no parent to be compared with.
            if target.changes(commit).is_ok_and(|files| !files.contains(file)) {
                continue;
            }
            let brought = target.brought_by(commit);
            steps.push(Step {
                merge: commit.as_merge(),
                presence: self.presence(commit.tree, file, edit)?,
                brings_work: brought.iter().any(|brought| brought.id == edit.commit),
                is_revert: brought.iter().chain([commit]).any(|commit| commit.is_revert()),
            });
        }
        Ok(follow(at_start, steps))
    }

    /// Says whether `tree` has the whole of an edit to `file`.
    pub fn presence(&self, tree: ObjectId, file: &str, edit: &FileEdit) -> Result<Presence> {
        let current = self.trees.file(tree, file)?;
        let mut since_each = edit.before.iter().map(|&before| self.presence_of_one(current, before, edit.after));
        Ok(match since_each.next().unwrap_or(Presence::Unknown) {
            // A line that one commit adds and a later one removes shows in neither end of the edit, but the tree may
            // have the first commit alone.
            Presence::Present => since_each
                .find(|later| matches!(later, Presence::Absent | Presence::Unknown))
                .unwrap_or(Presence::Present),
            other => other,
        })
    }

    /// Says whether the file `current` has the change from `old` to `new`, and notes what a partial clone lacks for
    /// that.
    fn presence_of_one(&self, current: Option<FileEntry>, old: Option<FileEntry>, new: Option<FileEntry>) -> Presence {
        let presence = self.trees.presence(current, old, new);
        for file in [current, old, new].into_iter().flatten().filter(|_| presence == Presence::Unknown) {
            if !matches!(self.checkout.repo.object(file.id, 0), Ok(Some(_))) {
                self.missing.borrow_mut().blobs.insert(file.id);
            }
        }
        presence
    }
}
