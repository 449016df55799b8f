//! Whether the work of a reservation has been given up, by deleting its branch everywhere.

use super::branch::CurrentBranch;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::git::{Remote, Uncommitted};
use crate::last_fetch::{Leaning, RemoteBranches, read_commits};
use crate::object::ObjectId;
use crate::rules::data::message::Claim;
use crate::rules::data::path::PathKey;
use crate::rules::data::record::RecordKind;
use crate::rules::data::recorded_work::Part;
use crate::rules::data::reservation::Reservation;
use crate::workspace::{Checkout, LANES};

impl Snapshot<'_> {
    /// Lists the reservations that were made in this clone for a branch which has been deleted here, and whose work no
    /// other branch or worktree has. The remote may still have the branch.
    pub fn deleted_here(&self) -> Result<Vec<&Claim>> {
        let mut found = Vec::new();
        for claim in self.held().filter(|tip| self.viewer.is_mine(tip)).filter_map(|tip| tip.open_claim()) {
            if self.is_deleted_here(claim)? {
                found.push(claim);
            }
        }
        Ok(found)
    }

    /// Whether a reservation was made in a worktree of this clone that has been removed, together with its branch, and
    /// has no work on the remote. It then protects nothing, and only has yet to be released.
    pub fn is_left_behind(&self, tip: &Reservation) -> Result<bool> {
        let Some(claim) = self.viewer.of_person(tip) else { return Ok(false) };
        Ok(self.checkout.state.removed_worktree(&claim.copy).is_some()
            && !self.merges.has_unmerged_branch(claim, &self.view.id_rules)
            && self.is_deleted_here(claim)?)
    }

    /// Whether the branch of one of the person's reservations has been deleted, as [`Self::deleted_here`] means it.
    pub fn is_deleted_here(&self, claim: &Claim) -> Result<bool> {
        let repo = &self.checkout.repo;
        let Some(pushed_as) = &claim.details.branch else { return Ok(false) };
        if repo.resolve(&Remote::head(&pushed_as.name))?.is_some() {
            return Ok(false);
        }
        let mut worktrees = vec![self.checkout];
        for (_, opened) in self.checkout.other_worktrees().iter().filter(|(top, _)| top.exists()) {
            // A worktree that cannot be read may have the work.
            let Ok(other) = opened else { return Ok(false) };
            worktrees.push(other);
        }
        let has_key =
            |checkout: &&&Checkout| checkout.state.copy_key().is_ok_and(|key| key.as_ref() == Some(&claim.copy));
        let maker = worktrees.iter().find(has_key);
        let is_lane =
            maker.is_some_and(|maker| maker.state.list(LANES).iter().any(|lane| lane == claim.record.as_str()));
        if is_lane || (maker.is_none() && self.checkout.state.removed_worktree(&claim.copy).is_none()) {
            return Ok(false);
        }
        let notes = maker.map(|maker| maker.state.work_file(&claim.record)).transpose()?.flatten().unwrap_or_default();
        let local = notes.branch.as_ref().unwrap_or(&pushed_as.name);

        // Paths that were only typed, for another ticket than the branch's, may be for work that is still to come.
        let is_named_for_it = |name: &str| self.view.id_rules.record_of(name).as_ref() == Some(&claim.record);
        let is_of_branch = is_named_for_it(local) || claim.record.kind() == RecordKind::Wip || !notes.found.is_empty();
        let branches = repo.refs("refs/heads/")?;
        let stands_for_it =
            |name: &String| name == local || is_named_for_it(name) || repo.former_names(name).contains(local);
        if !is_of_branch || branches.iter().any(|(name, _)| stands_for_it(name)) {
            return Ok(false);
        }

        let mut last_tips = Vec::from_iter(claim.details.work.as_ref().and_then(|work| work.accepted));
        last_tips.extend(self.merges.branches.tips_for(claim, &self.view.id_rules)?.iter().map(|tip| tip.commit));
        last_tips.extend(maker.map(|maker| maker.repo.last_left_at(local)).transpose()?.flatten());
        let mut heads: Vec<ObjectId> = branches.into_iter().map(|(_, tip)| tip).collect();
        let unreserved = Part::outside_of(&claim.footprint);
        for worktree in &worktrees {
            heads.extend(worktree.repo.resolve("HEAD")?);
            // What a removed worktree had not committed has gone with it.
            if maker.is_none() {
                continue;
            }
            let mut branch = CurrentBranch::of(worktree)?;
            let mut left: Vec<String> = branch.on_disk()?.iter().map(Uncommitted::path).collect();
            branch.branch = Some(local.clone());
            let stashed = branch.stashed(&self.merges)?;
            left.extend(stashed.tracked.into_iter().chain(stashed.untracked));
            if left.iter().any(|file| !unreserved.contains(&PathKey::new(file))) {
                return Ok(false);
            }
        }
        Ok(!self.has_unmerged_copy(&heads, &last_tips)?)
    }

    /// Whether one of `heads` may have one of `commits` that no target has, either itself or as a rebased copy.
    fn has_unmerged_copy(&self, heads: &[ObjectId], commits: &[ObjectId]) -> Result<bool> {
        let repo = &self.checkout.repo;
        let wanted = read_commits(repo, commits)?;
        for &head in heads {
            let mut unmerged =
                self.merges.place(&[head], &Leaning::default()).into_iter().flat_map(|placed| placed.commits);
            if unmerged
                .any(|own| wanted.iter().any(|old| old.authored_at == own.authored_at && old.subject == own.subject))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Checkout {
    /// Whether the branch of a reservation is gone from the remote or the fork that it was for.
    pub fn is_deleted_there(&self, claim: &Claim) -> Result<bool> {
        let Some(branch) = &claim.details.branch else { return Ok(false) };
        if !branch.is_on_fork {
            return RemoteBranches::of(self)?.is_gone(&branch.name);
        }
        for remote in self.repo.config()?.remotes() {
            if self.repo.resolve(&format!("refs/remotes/{remote}/{}", branch.name))?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
