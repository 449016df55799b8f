//! Preparing a push: asking the rules for plans, and writing a commit for each plan.
//!
//! This file also works out which part of a push needs confirming, and what to report if the push succeeds.

use super::backend::{Backend, TransactionResult};
use super::planned_commit::{Arrival, PlannedCommit};
use super::steps::Transaction;
use crate::error::Result;
use crate::object::ObjectId;
use crate::rules::conflict::{Addition, Conflict};
use crate::rules::data::overlap::overlaps;
use crate::rules::data::path::RepoPath;
use crate::rules::data::request::Verb;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::RequestView;
use crate::rules::outcome::Outcome;
use crate::rules::plan::{Act, Plan};
use crate::rules::refusal::Refusal;
use crate::rules::situation::Situation;
use crate::text::Time;

/// The rules' answer to a request: a plan for each record, or the reason for refusing.
pub type Decision = std::result::Result<Vec<Plan>, Refusal>;

impl<B: Backend> Transaction<'_, B> {
    /// Returns the commit that this worktree last confirmed for each record, in the order of the request.
    fn confirmed_commits(&self) -> Result<Vec<Option<Reservation>>> {
        self.request.records.iter().map(|record| self.backend.confirmed(record)).collect()
    }

    /// Gathers what the rules need to know about each record of the request.
    fn situations<'a>(
        &'a self,
        view: &'a RequestView,
        confirmed: &'a [Option<Reservation>],
    ) -> impl Iterator<Item = Situation<'a>> {
        let now = self.backend.now();
        self.request.records.iter().zip(confirmed).map(move |(record, confirmed)| Situation {
            record,
            view,
            confirmed: confirmed.as_ref(),
            me: self.me,
            trials: &self.trials,
            now,
        })
    }

    /// Returns the last fetch if it is safe to plan from it, and `None` if the transaction must fetch first.
    ///
    /// It is safe when the request continues reservations that this worktree has confirmed, because the push fails if a
    /// tip has moved since. A fence without a lane always fetches, because it must see whether the record is finished.
    pub(super) fn trusted_view(&self) -> Result<Option<RequestView>> {
        if matches!(self.request.verb, Verb::ReleaseMerged { .. } | Verb::UndoHandBack(_)) {
            // The caller has just fetched, to find the records.
            return self.backend.last_fetch(self.request).map(Some);
        }
        let may_skip_fetch =
            matches!(self.request.verb, Verb::Renew | Verb::Grow(_) | Verb::Release { .. }) || self.lane.is_some();
        if !may_skip_fetch {
            return Ok(None);
        }
        let view = self.backend.last_fetch(self.request)?;
        let confirmed = self.confirmed_commits()?;
        let is_trusted = self.situations(&view, &confirmed).all(|situation| situation.trusted_until().is_some());
        Ok(is_trusted.then_some(view))
    }

    /// Asks the rules for a plan for each record, and then checks the plans together for overlaps and against the cap.
    pub(super) fn decide(&self, view: &RequestView, is_first_attempt: bool) -> Result<Decision> {
        let confirmed = self.confirmed_commits()?;
        let now = self.backend.now();
        let decision: Decision =
            self.situations(view, &confirmed).map(|situation| situation.decide(self.request)).collect();
        let plans = match decision {
            Ok(plans) => plans,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let Some(conflict) = self.conflict_of(&plans, view, now) else { return Ok(Ok(plans)) };
        // Refusing would leave a stranded reservation in the rival's way. Go ahead once, so that the confirm step finds
        // the conflict and withdraws the reservation.
        if is_first_attempt && plans.iter().any(|plan| self.is_stranded(plan, view, now)) {
            return Ok(Ok(plans));
        }
        Ok(Err(Refusal::Conflict(conflict)))
    }

    /// Returns the overlaps or the cap that `plans` run into, if any. A release never conflicts.
    fn conflict_of(&self, plans: &[Plan], view: &RequestView, now: Time) -> Option<Conflict> {
        if self.request.verb.releases() {
            return None;
        }
        let refused = Vec::from_iter(plans.iter().flat_map(|plan| plan.ruling.refused.iter().cloned()));
        if !refused.is_empty() {
            return Some(Conflict::of(refused));
        }
        let addition = self.addition(plans.iter().map(|plan| (plan, plan.trusted_until.is_some())));
        addition.conflict(view, self.me, now)
    }

    /// Whether `plan` builds on a live tip that this worktree pushed but never confirmed, and that has a conflict.
    ///
    /// A command that is killed between pushing and confirming can leave such a tip. The tip does not count as stranded
    /// if withdrawing it would restore the very same paths.
    fn is_stranded(&self, plan: &Plan, view: &RequestView, now: Time) -> bool {
        let Some(tip) = &plan.over else { return false };
        if plan.trusted_until.is_some() || !tip.is_live(now) {
            return false;
        }
        let Some(unconfirmed) = self.me.of_copy(tip) else { return false };
        if plan.fallback.as_ref().is_some_and(|earlier| earlier.footprint == unconfirmed.footprint) {
            return false;
        }
        let parts = vec![(unconfirmed.footprint.clone(), plan.claim.clone())];
        let addition = Addition { parts, ..self.addition([(plan, false)]) };
        addition.conflict(view, self.me, now).is_some()
    }

    /// Writes the local commit for `plan`. If the record is already released, its existing tip serves as the commit.
    pub(super) fn write_commit(&self, plan: Plan, view: &RequestView) -> TransactionResult<PlannedCommit> {
        let old_tip = plan.over.as_ref().map(|tip| tip.commit);
        if plan.act == Act::AlreadyReleased
            && let Some(commit) = old_tip
        {
            return Ok(PlannedCommit { plan, commit });
        }
        if self.request.verb.releases() {
            let commit = self.backend.write(&plan.claim, old_tip)?;
            return Ok(PlannedCommit { plan, commit });
        }
        self.write_reservation(plan, old_tip, view)
    }

    /// Writes the commit for a plan that starts or continues a reservation.
    ///
    /// Merges are judged from a commit, so this writes a draft first. If an earlier merge would make the draft look
    /// merged already, the claim is adjusted and written again.
    fn write_reservation(
        &self,
        mut plan: Plan,
        old_tip: Option<ObjectId>,
        view: &RequestView,
    ) -> TransactionResult<PlannedCommit> {
        let record = plan.claim.record.clone();
        let continues_own = plan.fallback.as_ref().is_some_and(|earlier| earlier.copy == self.me.copy);
        if !continues_own {
            // Any note is left over from an earlier reservation.
            self.backend.note_confirmed(&record, None)?;
        }
        let parent = match &plan.divider {
            Some(divider) => Some(self.backend.write(divider, old_tip)?),
            None => old_tip,
        };
        if self.request.skip_merge_check {
            plan.claim.details.work = None;
        } else {
            let edited = if let Verb::Grow(growth) = &self.request.verb { &growth.edited[..] } else { &[] };
            self.backend.record_work(&mut plan.claim, edited, view);
        }
        let draft = self.backend.write(&plan.claim, parent)?;

        let draft_claim = plan.claim.clone();
        // A second push adds nothing itself, but must protect what the first one added.
        let first = self.first_outcomes.iter().flatten().filter(|outcome| outcome.claim.record == record);
        let added: Vec<RepoPath> = first.flat_map(|outcome| &outcome.added).chain(&plan.added).cloned().collect();
        plan.ignore_earlier_merges(&self.backend.progress(&record, draft, view)?, &added);
        let commit = if plan.claim == draft_claim { draft } else { self.backend.write(&plan.claim, parent)? };
        Ok(PlannedCommit { plan, commit })
    }

    /// Works out what `plans` add to the reservations on the remote.
    ///
    /// Each plan comes with a flag that says whether it continues a confirmed reservation. If it does, only its new
    /// paths count as added. Otherwise all of its paths do.
    fn addition<'p>(&self, plans: impl IntoIterator<Item = (&'p Plan, bool)>) -> Addition<'_> {
        let mut parts = Vec::new();
        let mut counts_to_cap = false;
        for (plan, continues_confirmed) in plans {
            let paths = if continues_confirmed { &plan.added } else { &plan.claim.footprint };
            if !paths.is_empty() {
                parts.push((paths.clone(), plan.claim.clone()));
            }
            // Rule 4: going over the cap is a conflict too. A hand-over counts against the person who receives it.
            counts_to_cap |= !continues_confirmed || plan.act == Act::HandedOver;
        }
        Addition { request: self.request, parts, counts_to_cap }
    }

    /// Returns the part of a push that needs a confirming read. That is `None` for a timely renewal with no new paths.
    pub(super) fn left_to_confirm(&self, commits: &[PlannedCommit], arrival: &Arrival) -> Option<Addition<'_>> {
        let now = self.backend.now();
        let addition = self.addition(commits.iter().map(|pushed| (&pushed.plan, arrival.is_unbroken(pushed, now))));
        let needs_confirming = addition.counts_to_cap || !addition.parts.is_empty();
        needs_confirming.then_some(addition)
    }

    /// Builds the report for one record, to be returned if the push of `planned` succeeds.
    pub(super) fn outcome(&self, planned: &PlannedCommit, view: &RequestView) -> Outcome {
        let plan = &planned.plan;
        let replaced = match (&plan.over, plan.act) {
            (Some(tip), Act::TakenOver) => Some(tip.clone()),
            (Some(tip), Act::Released) if !self.me.is_this_copy(tip) => Some(tip.clone()),
            _ => None,
        };
        let reopens = if plan.act == Act::Reserved { view.closings.get(planned.record()).copied() } else { None };
        let is_release = plan.claim.released_at.is_some();
        Outcome {
            act: plan.act,
            claim: plan.claim.clone(),
            commit: planned.commit,
            replaced,
            added: plan.added.clone(),
            dropped: plan.dropped.clone(),
            growth: plan.growth.clone(),
            allowed: plan.ruling.allowed.clone(),
            lapsed: self.expired_rivals(plan, view),
            reopens,
            default_branch_unread: self.has_contacted_remote && !view.default_branch_read && !is_release,
        }
    }

    /// Returns the expired reservations of other worktrees whose record or paths `plan` takes.
    fn expired_rivals(&self, plan: &Plan, view: &RequestView) -> Vec<Reservation> {
        if plan.is_renewal() || plan.claim.released_at.is_some() {
            return Vec::new();
        }
        let now = self.backend.now();
        let is_expired_rival =
            |tip: &&Reservation| tip.open_claim().is_some() && !tip.is_held(now) && !self.me.is_this_copy(tip);
        let expired = view.reservations.values().filter(is_expired_rival);
        let (same_record, other_records): (Vec<_>, Vec<_>) = expired.partition(|tip| tip.record == plan.claim.record);
        let mut found = overlaps(&view.shared, other_records.into_iter(), &plan.added);
        found.dedup_by(|a, b| a.by.record == b.by.record);
        let overlapping = found.iter().map(|overlap| &*overlap.by);
        same_record.into_iter().chain(overlapping).cloned().collect()
    }
}
