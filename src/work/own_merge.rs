//! Whether this worktree's own reservation has been merged. The holder's clone knows that better than anybody else,
//! because it has the branch itself, its reflog and its uncommitted work.

use super::branch::CurrentBranch;
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::{LocalWork, Merges};
use crate::rules::data::message::Claim;
use crate::rules::data::path::PathKey;
use crate::rules::data::recorded_work::{Part, Stage};
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::view::View;
use crate::rules::plan::Progress;
use crate::text::Time;

impl CurrentBranch<'_> {
    /// Judges `tip`, which is one of this worktree's reservations.
    pub fn state_of_own(&self, tip: &Reservation, view: &View, merges: &Merges<'_>) -> Result<MergeState> {
        match tip.open_claim() {
            Some(claim) if merges.may_have_merged(tip, view) => {
                Ok(merges.state_with(tip, view, &self.local_work(claim, merges)?))
            }
            _ => Ok(MergeState::Unknown),
        }
    }

    /// Gathers what this worktree knows about the work of one of its reservations.
    fn local_work(&self, claim: &Claim, merges: &Merges<'_>) -> Result<LocalWork> {
        let repo = &self.checkout.repo;
        let notes = self.checkout.state.work_file(&claim.record)?.unwrap_or_default();
        let branch = self.for_record(&claim.record)?;
        if !self.has(&claim.record) || self.lane.as_ref() == Some(&claim.record) {
            return Ok(LocalWork::default());
        }
        // Paths that were only typed, on no branch, say nothing about where the work will be done.
        let is_on_branch = branch.branch == notes.branch && (notes.branch.is_some() || !notes.found.is_empty());
        let is_in_other_worktree = match &notes.branch {
            Some(name) if is_on_branch && !branch.is_checked_out()? => repo.worktree_on(name).is_some(),
            _ => false,
        };
        if !is_on_branch || is_in_other_worktree {
            let tip = match &notes.branch {
                Some(name) => repo.resolve(&Remote::head(name))?.or(repo.last_left_at(name)?),
                None => None,
            };
            return Ok(LocalWork { tip, ..LocalWork::default() });
        }

        let mut left: Vec<String> = branch.left_in_worktree(claim, merges)?.into_iter().map(|(file, _)| file).collect();
        // Uncommitted changes follow their worktree from one branch to the next.
        let is_reserved = |file: &String| !Part::outside_of(&claim.footprint).contains(&PathKey::new(file));
        if !branch.is_checked_out()? {
            left.extend(repo.uncommitted_paths()?.into_iter().filter(is_reserved));
        }
        let made_here = repo.commits_made_on(branch.branch.as_deref().or(branch.on_target.as_deref()))?;
        let awaited = notes.awaiting_edit.iter().map(|file| file.as_str().to_owned()).collect();
        Ok(LocalWork { tip: branch.tip()?, made_here, left: Some(left), awaited })
    }

    /// Lists the files with uncommitted or stashed work. An untracked file counts only if `claim` reserves it, because
    /// any other may never be committed.
    pub(super) fn left_in_worktree(&self, claim: &Claim, merges: &Merges<'_>) -> Result<Vec<(String, Stage)>> {
        let unreserved = Part::outside_of(&claim.footprint);
        let stashed = self.stashed(merges)?;
        let uncommitted =
            self.uncommitted()?.into_iter().map(|change| (change.path(), change.is_untracked(), Stage::Uncommitted));
        let in_stash = |is_untracked| move |file| (file, is_untracked, Stage::Stashed);
        let all = uncommitted
            .chain(stashed.tracked.into_iter().map(in_stash(false)))
            .chain(stashed.untracked.into_iter().map(in_stash(true)));
        let is_work = |(file, is_untracked, _): &(String, bool, Stage)| {
            !is_untracked || !unreserved.contains(&PathKey::new(file))
        };
        Ok(all.filter(is_work).map(|(file, _, stage)| (file.trim_end_matches('/').to_owned(), stage)).collect())
    }

    /// Says how `draft` would look to others. It is one of this worktree's reservations, and may not be pushed yet.
    pub fn progress(&self, draft: &Reservation, view: &View, merges: &Merges<'_>, now: Time) -> Result<Progress> {
        let Some(claim) = draft.claim() else { return Ok(Progress::default()) };
        let Some(target) = merges.target_of(claim) else { return Ok(Progress::default()) };
        let is_blind = claim.details.work.is_none();
        let newest_commit = match self.for_record(&claim.record)?.tip()?.filter(|&tip| is_blind && !target.has(tip)) {
            Some(tip) => self.checkout.repo.commit(tip)?,
            None => None,
        };
        Ok(Progress {
            state: merges.state_of(draft, view, now),
            target_tip: Some(target.commit),
            last_commit_at: newest_commit.and_then(|commit| commit.authored_at),
        })
    }
}
