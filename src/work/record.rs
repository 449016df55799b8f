//! Recording the state of the work in a reservation, so that others can later tell how much of it has been merged.

use std::collections::BTreeMap;

use super::branch::CurrentBranch;
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::{Merges, Target, read_commits};
use crate::object::ObjectId;
use crate::rules::data::details::Details;
use crate::rules::data::history::Presence;
use crate::rules::data::message::{Claim, MESSAGE_LIMIT};
use crate::rules::data::path::{PathKey, RepoPath};
use crate::rules::data::record::RecordId;
use crate::rules::data::recorded_work::{CommitDates, Part, RecordedChange, RecordedWork, Stage};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;

/// The work that no target has yet.
#[derive(Default)]
struct Unmerged {
    /// How far the change to each file has got.
    files: BTreeMap<PathKey, Stage>,
    /// The dates of each commit, and the files that it changes.
    commits: Vec<(CommitDates, Vec<PathKey>)>,
}

impl Unmerged {
    fn add(&mut self, file: &str, stage: Stage) {
        let known = self.files.entry(PathKey::new(file)).or_insert(stage);
        *known = stage.max(*known);
    }

    /// Describes the change to one part. Returns `None` if there is none.
    fn describe(&self, part: &Part) -> Option<RecordedChange> {
        let stage = self.files.iter().filter(|(file, _)| part.contains(file)).map(|(_, &stage)| stage).max()?;
        let is_changed = |file: &PathKey| part.contains(file) && self.files.contains_key(file);
        let commits = self.commits.iter().filter(|(_, files)| files.iter().any(is_changed));
        Some(RecordedChange { stage, commits: commits.map(|&(dates, _)| dates).collect() })
    }
}

impl CurrentBranch<'_> {
    /// Writes the work's target, and the state of the work, into a claim that is about to be pushed. `edited` are the
    /// files that an agent is about to edit.
    ///
    /// If this worktree does not have the claim's branch, as after a take-over, the earlier record is kept.
    pub fn record_work(&self, claim: &mut Claim, edited: &[RepoPath], view: &View, merges: &Merges<'_>) -> Result<()> {
        // A tracking ref may be left over from another URL, so its id is published only if this remote has the branch.
        let is_on_remote = |name: &str| merges.branches.is_gone(name).map(|is_gone| !is_gone);
        if let Some(target) = merges.target_of(claim)
            && claim.details.base == Some(target.commit)
            && !is_on_remote(&target.name)?
        {
            claim.details.base = None;
        }
        // A lane records no work, because its last commit closes its record.
        if claim.details.base.is_none() || self.lane.as_ref() == Some(&claim.record) || !self.has(&claim.record) {
            claim.details.work = None;
            return Ok(());
        }
        let branch = self.for_record(&claim.record)?;
        let pushed_as = claim.details.branch.clone();
        let is_same_branch = branch.work_branch(view)?.map(|now| now.name) == pushed_as.clone().map(|then| then.name);
        let Some(target) = branch.target(merges)?.filter(|_| is_same_branch) else { return Ok(()) };
        if is_on_remote(&target.name)? {
            retarget(claim, merges.name_unless_default(target), target.commit);
        }

        let mut unmerged = branch.unmerged_commits(target, view, merges)?;
        for (file, stage) in branch.left_in_worktree(claim, merges)? {
            unmerged.add(&file, stage);
        }
        let stored = self.checkout.state.work_file(&claim.record)?.unwrap_or_default();
        let awaited = stored.awaiting_edit.iter().filter(|file| !unmerged.files.contains_key(&file.key()));
        for file in Vec::from_iter(awaited.chain(edited).filter(|path| !path.is_number())) {
            unmerged.add(file.as_str(), Stage::Uncommitted);
        }

        let describe = |path: &RepoPath| Some((path.clone(), unmerged.describe(&Part::Path(path.key()))?));
        // A fork may be private, so only what the reservation remote itself has accepted is named by its id.
        let is_on_fork = pushed_as.as_ref().is_some_and(|branch| branch.is_on_fork);
        let accepted = match pushed_as.filter(|_| !is_on_fork && !unmerged.commits.is_empty()) {
            Some(branch) if is_on_remote(&branch.name)? => merges.branches.tip(&branch.name)?,
            _ => None,
        };
        claim.details.work = Some(RecordedWork {
            accepted,
            by_path: claim.footprint.iter().filter_map(describe).collect(),
            elsewhere: unmerged.describe(&Part::outside_of(&claim.footprint)),
            whole: unmerged.describe(&Part::outside_of(&[])),
            is_inherited: !unmerged.files.is_empty() && branch.has_only_inherited_work(&claim.record)?,
            follows_pushes: self.checkout.checks_on_push()?,
            is_partly_merged: false,
        });
        Ok(())
    }

    /// Returns what a renewal would now record for `tip`, if that is not what it says.
    pub fn newer_record(&self, tip: &Reservation, view: &View, merges: &Merges<'_>) -> Result<Option<RecordedWork>> {
        let Some(stored) = tip.open_claim() else { return Ok(None) };
        let mut claim = stored.clone();
        self.record_work(&mut claim, &[], view, merges)?;
        Ok(claim.details.work.clone().filter(|_| claim.message() != stored.message()))
    }

    /// Whether the branch has nothing beyond another branch of this worktree, which was reserved for other work.
    fn has_only_inherited_work(&self, record: &RecordId) -> Result<bool> {
        let repo = &self.checkout.repo;
        let state = &self.checkout.state;
        let (Some(name), Some(tip)) = (&self.branch, self.tip()?) else { return Ok(false) };
        for other in state.records_with_work_files().iter().filter(|other| *other != record) {
            let Some(other_branch) = state.work_file(other)?.and_then(|file| file.branch).filter(|other| other != name)
            else {
                continue;
            };
            // Both branches are at this commit. This one was created there, so the commits are the other's.
            if repo.resolve(&Remote::head(&other_branch))? == Some(tip) && repo.start_of_branch(name) == Some(tip) {
                return Ok(self.uncommitted()?.iter().all(|change| change.is_untracked()));
            }
        }
        Ok(false)
    }

    /// Finds the committed work that `target` lacks.
    fn unmerged_commits(&self, target: &Target<'_>, view: &View, merges: &Merges<'_>) -> Result<Unmerged> {
        let repo = &self.checkout.repo;
        let own = self.own_commits(view, merges)?;
        let commits = read_commits(repo, &own.ids)?;
        let mut unmerged = Unmerged::default();
        let Some(tip) = self.tip()?.filter(|_| !commits.is_empty()) else { return Ok(unmerged) };
        let last_pushed = match self.destination(view)? {
            Some((remote, name)) => repo.resolve(&remote.tracking(&name))?,
            None => None,
        };

        let tip_tree = merges.trees.of(tip)?;
        let pushed_tree = self.being_pushed.or(last_pushed).map(|commit| merges.trees.of(commit)).transpose()?;
        let edits = merges.edits_of(target, &commits, None)?;
        for file in &own.files {
            let edit = edits.get(file);
            if edit.is_some_and(|edit| matches!(merges.presence(target.tree, file, edit), Ok(Presence::Present))) {
                continue;
            }
            let is_pushed = match pushed_tree {
                Some(tree) => merges.trees.file(tree, file)? == merges.trees.file(tip_tree, file)?,
                None => false,
            };
            // A change that only a merge commit makes has no commit to be recognised by.
            let unpushed = if edit.is_some() { Stage::Committed } else { Stage::Uncommitted };
            unmerged.add(file, if is_pushed { Stage::Pushed } else { unpushed });
        }

        // A pushed commit that was amended within its own second has the same dates as its replacement. Listing the
        // dates twice keeps the pushed one from passing for the whole work.
        let mut replaced =
            last_pushed.and_then(|pushed| target.own_commits(pushed).ok()).map(|(all, _)| all).unwrap_or_default();
        replaced.retain(|old| {
            !own.ids.contains(&old.id)
                && commits.iter().any(|new| new.parents == old.parents && CommitDates::of(new) == CommitDates::of(old))
        });
        for commit in commits.iter().chain(&replaced).filter(|commit| commit.parents.len() == 1) {
            let files = target.changes(commit)?.iter().map(|file| PathKey::new(file)).collect();
            unmerged.commits.push((CommitDates::of(commit), files));
        }
        Ok(unmerged)
    }
}

/// Points a claim at another target, whose tip becomes its base. The claim is left alone if that already is its target,
/// or if its message would become too long.
fn retarget(claim: &mut Claim, target_name: Option<String>, target_tip: ObjectId) {
    if target_name == claim.details.target {
        return;
    }
    let details = Details { target: target_name, base: Some(target_tip), ..Details::clone(&claim.details) };
    let retargeted = Claim { details: details.into(), ..claim.clone() };
    if retargeted.room_needed() <= MESSAGE_LIMIT {
        *claim = retargeted;
    }
}
