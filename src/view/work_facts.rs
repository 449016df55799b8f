//! Gathering the facts for `claim/rules/merged_paths.rs`, which judges a reservation by the work that it records.

use std::collections::HashSet;
use std::rc::Rc;

use super::merges::Merges;
use super::target::Target;
use crate::claim::data::content::Text;
use crate::claim::data::message::Claim;
use crate::claim::data::path::PathKey;
use crate::claim::data::recorded_work::RecordedWork;
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::view::View;
use crate::claim::rules::merged::Attribution;
use crate::claim::rules::merged_paths::{BranchState, FileEdit, FileEdits, Landing, OpenBranch, ShallowTip, WorkFacts};
use crate::error::Result;
use crate::local::FILE_LIMIT;
use crate::object::{Kind, ObjectId};

impl Merges<'_> {
    /// Decides how much of a reservation's work has been merged, by looking for the recorded `work` on each target.
    pub(super) fn judge_by_work(
        &self,
        tip: &Reservation,
        claim: &Claim,
        work: &RecordedWork,
        view: &View,
    ) -> Result<MergeState> {
        let Some(own_target) = self.target_of(claim) else { return Ok(MergeState::Unknown) };
        let branch = self.branch_state(own_target, claim)?;
        let is_everything_relevant = work.elsewhere.is_some() || work.whole.is_some();
        let reserved = Vec::from_iter(claim.footprint.iter().map(|path| path.key()));
        let matters = |file: &str| {
            let key = PathKey::new(file);
            reserved.iter().any(|path| path.covers(&key))
                || matches!(&branch, BranchState::Open(open) if open.edits.contains_key(file))
        };
        let mut targets = Vec::new();
        for target in self.targets_for(claim) {
            let attribution = self.attribution(target, tip, claim, view)?;
            targets.push(self.landings(target, tip, &attribution, &|file| is_everything_relevant || matters(file))?);
        }
        let facts = WorkFacts {
            claim,
            work,
            targets,
            shallow_tip: self.shallow_tip(own_target, tip, claim)?,
            branch,
            text: &|blob| self.text(blob),
            blob: &|commit, path| self.blob(commit.tree, path).ok()?,
        };
        Ok(facts.judge())
    }

    /// Returns the blob that a tree has at a path. A directory there counts as no file.
    pub fn blob(&self, tree: ObjectId, path: &str) -> Result<Option<ObjectId>> {
        Ok(self.trees.at(tree, path)?.filter(|(_, is_directory)| !is_directory).map(|(blob, _)| blob))
    }

    /// Reads a blob as text, and `None` as an empty text. Returns `None` if the blob is missing or cannot be read as
    /// text.
    pub fn text(&self, blob: Option<ObjectId>) -> Option<Rc<Text>> {
        let read = || {
            let Some(id) = blob else { return Text::of(b"") };
            let Some(object) = self.checkout.repo.object(id, FILE_LIMIT).ok()? else {
                self.missing_blobs.borrow_mut().insert(id);
                return None;
            };
            Text::of(&object.data_if(Kind::Blob)?)
        };
        self.texts.borrow_mut().entry(blob).or_insert_with(|| read().map(Rc::new)).clone()
    }

    /// Returns the old and the new blob of each of `files`.
    fn edits<'f>(
        &self,
        old_tree: ObjectId,
        new_tree: ObjectId,
        files: impl Iterator<Item = &'f String>,
    ) -> Result<FileEdits> {
        let edit = |file: &String| {
            Ok((file.clone(), FileEdit { old: self.blob(old_tree, file)?, new: self.blob(new_tree, file)? }))
        };
        files.map(edit).collect()
    }

    /// Lists the first-parent commits that a target has gained since the reservation began, oldest first. Only those
    /// that change a file that `matters` are included.
    fn landings(
        &self,
        target: &Target<'_>,
        tip: &Reservation,
        attribution: &Attribution<'_>,
        matters: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Landing>> {
        let new: HashSet<ObjectId> =
            self.since(target, tip, attribution.claim)?.commits.iter().map(|commit| commit.id).collect();
        let steps = Vec::from_iter(target.timeline.borrow().first_parents().filter(|commit| new.contains(&commit.id)));
        let mut landings = Vec::new();
        for commit in steps.into_iter().rev().filter(|commit| self.can_count(attribution, commit)) {
            // The oldest commit of a shallow clone has no parent to be compared with.
            let Some(Ok(parent_tree)) = commit.parents.first().map(|&parent| target.tree_of(parent)) else { continue };
            let edits =
                self.edits(parent_tree, commit.tree, target.changes(&commit)?.iter().filter(|file| matters(file)))?;
            if !edits.is_empty() {
                landings.push(attribution.landing(Rc::clone(&commit), target.brought_by(&commit), edits));
            }
        }
        Ok(landings)
    }

    /// Describes the reserved paths at the target's tip, if this clone is too shallow to show what they were when the
    /// reservation began. Otherwise returns `None`.
    fn shallow_tip(&self, target: &Target<'_>, tip: &Reservation, claim: &Claim) -> Result<Option<ShallowTip>> {
        if self.since(target, tip, claim)?.tree.is_some() {
            return Ok(None);
        }
        let Some(commit) = target.timeline.borrow().get(target.commit) else { return Ok(None) };
        let files =
            claim.footprint.iter().map(|path| Ok((path.as_str().to_owned(), self.blob(target.tree, path.as_str())?)));
        Ok(Some(ShallowTip { commit: commit.as_merge(), files: files.collect::<Result<_>>()? }))
    }

    /// Says whether the reservation's branch is on the remote with commits that `target` lacks, and what those change.
    fn branch_state(&self, target: &Target<'_>, claim: &Claim) -> Result<BranchState> {
        let Some(branch) = claim.details.branch.as_ref().filter(|branch| !branch.is_on_fork) else {
            return Ok(BranchState::Unseen);
        };
        if self.branches.is_gone(&branch.name)? {
            return Ok(BranchState::Finished);
        }
        let Some(tip) = self.branches.tip(&branch.name)? else { return Ok(BranchState::Unseen) };
        let (commits, fork) = target.own_commits(tip)?;
        let Some(newest) = commits.first() else { return Ok(BranchState::Finished) };
        let edits = self.edits(fork.tree, newest.tree, self.trees.changed(fork.tree, newest.tree)?.iter())?;
        Ok(BranchState::Open(OpenBranch { name: branch.name.clone(), commits, edits }))
    }
}
