//! Getting past the reservations that block a request.
//!
//! A blocking reservation whose work has been merged is released. For the rest, a trial merge shows whether their work
//! conflicts with ours. The rules use the result to allow the overlap, or to give a better hint when they refuse it.

use std::collections::BTreeSet;

use tracing::debug;

use super::backend::{Backend, Failure, TransactionResult};
use super::deliver::Delivery;
use super::planned_commit::PlannedCommit;
use super::prepare::Decision;
use super::steps::Transaction;
use crate::error::{Code, Error};
use crate::rules::conflict::Conflict;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::verdict::{Gap, Verdict};
use crate::rules::data::view::RequestView;
use crate::rules::plan::{Act, Plan};
use crate::rules::refusal::Refusal;

/// The most reservations that one transaction checks for merged work. Once it has asked for this many trial merges, it
/// also asks for no more of those.
const MAX_CHECKED: usize = 200;

/// Returns the records whose reservations have something that the request wants: its record, one of its paths, or a
/// place under the cap. That includes reservations with which an overlap is about to be allowed.
pub fn blocking_records(decision: &Decision, request: &Request) -> BTreeSet<RecordId> {
    let rival_record = |overlap: &Overlap| overlap.by.record.clone();
    match decision {
        Ok(plans) => {
            let overlaps = plans.iter().flat_map(|plan| plan.growth.blocked.iter().chain(&plan.ruling.allowed));
            overlaps.map(rival_record).collect()
        }
        Err(Refusal::Held(tip)) if request.verb.reserves() => BTreeSet::from([tip.record.clone()]),
        Err(Refusal::Conflict(Conflict::Overlap(overlaps)) | Refusal::Trespass(overlaps)) => {
            overlaps.iter().map(rival_record).collect()
        }
        Err(Refusal::Conflict(Conflict::Cap { holds, .. })) => holds.iter().map(|tip| tip.record.clone()).collect(),
        Err(_) => BTreeSet::new(),
    }
}

impl<B: Backend> Transaction<'_, B> {
    /// Returns those of this worktree's reservations that the plans would continue, although their work has been
    /// merged. Others may have no proof of that, so the merged work is released first.
    pub(super) fn own_merged(
        &mut self,
        decision: &Decision,
        view: &RequestView,
    ) -> TransactionResult<Vec<(RecordId, MergeState)>> {
        let mut merged = Vec::new();
        for plan in decision.iter().flatten().filter(|plan| plan.act == Act::Renewed && self.first_outcomes.is_none()) {
            let Some(tip) = &plan.over else { continue };
            if self.request.skip_merge_check || !self.checked_for_merge.insert(tip.commit) {
                continue;
            }
            let state = self.backend.merged_here(tip, view)?;
            let is_over = match (&state, &self.request.verb) {
                // A fence only asks a question, and pushes nothing when the answer is no.
                (MergeState::Merged(_), Verb::Fence) => return Err(Refusal::of_merged(view, &tip.record).into()),
                (MergeState::Merged(_), _) => true,
                (MergeState::PartlyMerged { paths, .. }, Verb::Renew | Verb::Grow(_)) => {
                    paths.iter().any(|path| !plan.dropped.contains(path))
                }
                _ => false,
            };
            if is_over {
                merged.push((tip.record.clone(), state));
            }
        }
        Ok(merged)
    }

    /// Returns those of the `blocking` reservations whose work has been merged, wholly or partly, or may have been.
    ///
    /// Each tip is checked only once in a transaction. If the check fails, the reservations count as unmerged.
    pub(super) fn merged_among(
        &mut self,
        blocking: &BTreeSet<RecordId>,
        view: &RequestView,
    ) -> Vec<(RecordId, MergeState)> {
        let mut unchecked = Vec::new();
        for tip in blocking.iter().filter_map(|record| view.reservations.get(record)) {
            let has_room = self.checked_for_merge.len() < MAX_CHECKED;
            if tip.open_claim().is_some() && has_room && self.checked_for_merge.insert(tip.commit) {
                unchecked.push(tip);
            }
        }
        if unchecked.is_empty() {
            return Vec::new();
        }
        self.backend.merged(&unchecked, view).unwrap_or_default()
    }

    /// Runs a trial merge with each rival whose overlap was refused, unless that rival has been tried already. Returns
    /// whether there are new results, in which case the caller should plan again.
    pub(super) fn run_missing_trials(&mut self, decision: &Decision, view: &RequestView) -> bool {
        if self.trial_merged.len() >= MAX_CHECKED {
            return false;
        }
        let mut refused = match decision {
            Ok(plans) => Vec::from_iter(plans.iter().flat_map(|plan| &plan.growth.blocked)),
            Err(Refusal::Conflict(Conflict::Overlap(found))) => found.iter().collect(),
            Err(_) => Vec::new(),
        };
        refused.retain(|overlap| !self.trial_merged.contains(&overlap.by.commit));
        if refused.is_empty() {
            return false;
        }
        self.trial_merged.extend(refused.iter().map(|overlap| overlap.by.commit));
        let trials = match self.backend.trials(&self.request.records[0], &refused, view) {
            Ok(trials) => trials,
            Err(_) => refused.iter().map(|overlap| (overlap.by.commit, Verdict::unknown(Gap::CannotMerge))).collect(),
        };
        let has_new_results = !trials.is_empty();
        self.trials.extend(trials);
        has_new_results
    }

    /// Releases the `merged` reservations on the remote, and returns an updated view. A partly merged reservation loses
    /// only its merged paths (Rule 11). One that is in doubt stays, and is only marked as such in the view.
    ///
    /// Rule 9: an inferred merge counts only once its release has been pushed onto the very tip that was judged. If the
    /// holder has renewed meanwhile, that push fails, and the returned view has the new tip for the next plan to judge.
    pub(super) fn release_merged(
        &mut self,
        mut view: RequestView,
        merged: &[(RecordId, MergeState)],
    ) -> TransactionResult<RequestView> {
        for (record, state) in merged {
            view.view.reservations.entry(record.clone()).and_modify(|tip| tip.work = state.clone());
            let Some(tip) = view.reservations.get(record).filter(|_| !matches!(state, MergeState::Doubtful(_))) else {
                continue;
            };
            let Some(old_claim) = tip.claim() else { continue };
            debug!("decided: {record} is merged, and is to be released");
            let claim = match state {
                MergeState::PartlyMerged { paths, .. } => old_claim.without_merged(paths),
                _ => view.merge_tombstone(old_claim, self.backend.now()),
            };
            let commit = self.backend.write(&claim, Some(tip.commit))?;
            self.checked_for_merge.insert(commit);
            let new_tip =
                Reservation { commit, parent: Some(tip.commit), content: Ok(claim.clone().into()), ..tip.clone() };
            let release = PlannedCommit { plan: Plan::release(Act::Released, tip, claim, None), commit };
            match self.deliver(&[release], None) {
                Ok(Delivery::Landed(_)) => {
                    view.view.reservations.insert(record.clone(), new_tip);
                }
                Ok(Delivery::Overtaken(newer_view)) => return Ok(*newer_view),
                // Only the release is in doubt. The user's own change was not part of this push, so it simply failed.
                Err(Failure::Unknown(_, cause)) => return Err(Error { code: Code::Network, ..cause }.into()),
                Err(failure) => return Err(failure),
            }
        }
        Ok(view)
    }
}
