//! From a view to the commits that are pushed, and to what they leave to be confirmed.

use super::backend::{Backend, TransactionResult};
use super::moves::{Arrival, PlannedCommit};
use super::transaction::Transaction;
use crate::claim::data::overlap::overlaps;
use crate::claim::data::request::Verb;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::RequestView;
use crate::claim::rules::conflict::{Addition, Conflict};
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::{Act, Plan};
use crate::claim::rules::refusal::Refusal;
use crate::claim::rules::situation::Situation;
use crate::error::Result;
use crate::text::Time;

impl<B: Backend> Transaction<'_, B> {
    fn notes(&self) -> Result<Vec<Option<Reservation>>> {
        self.request.records.iter().map(|record| self.backend.confirmed(record)).collect()
    }

    fn situations<'a>(
        &'a self,
        view: &'a RequestView,
        notes: &'a [Option<Reservation>],
    ) -> impl Iterator<Item = Situation<'a>> {
        let now = self.backend.now();
        self.request.records.iter().zip(notes).map(move |(record, note)| Situation {
            record,
            view,
            confirmed: note.as_ref(),
            me: self.me,
            trials: &self.trials,
            now,
        })
    }

    /// The view on disk, where the push alone can stand for a fetch: it fails if the tip has moved.
    /// A bare fence always fetches, because it must also see whether the record is finished.
    pub(super) fn trusted_view(&self) -> Result<Option<RequestView>> {
        if matches!(self.request.verb, Verb::ReleaseMerged { .. } | Verb::UndoHandBack(_)) {
            // The caller has just fetched, to find the records.
            return self.backend.recall(self.request).map(Some);
        }
        if !matches!(self.request.verb, Verb::Renew | Verb::Grow(_) | Verb::Release { .. }) && self.lane.is_none() {
            return Ok(None);
        }
        let (view, notes) = (self.backend.recall(self.request)?, self.notes()?);
        let trusted = self.situations(&view, &notes).all(|situation| situation.trusted_until().is_some());
        Ok(trusted.then_some(view))
    }

    pub(super) fn decide(
        &self,
        view: &RequestView,
        first_attempt: bool,
    ) -> Result<std::result::Result<Vec<Plan>, Refusal>> {
        let (notes, now) = (self.notes()?, self.backend.now());
        let plans = self.situations(view, &notes).map(|situation| situation.decide(self.request));
        Ok(plans.collect::<std::result::Result<Vec<_>, _>>().and_then(|plans| {
            let addition = self.addition(plans.iter().map(|plan| (plan, plan.trusted_until.is_some())));
            let refused = Vec::from_iter(plans.iter().flat_map(|plan| plan.ruling.refused.iter().cloned()));
            let conflict =
                if refused.is_empty() { addition.conflict(view, self.me, now) } else { Some(Conflict::of(refused)) };
            match conflict.filter(|_| !self.request.verb.releases()) {
                // What a killed act left in a rival's way is taken through the confirm step, which withdraws it.
                Some(conflict) if !(first_attempt && plans.iter().any(|plan| self.is_stranded(plan, view, now))) => {
                    Err(Refusal::Conflict(conflict))
                }
                _ => Ok(plans),
            }
        }))
    }

    pub(super) fn write(&self, mut plan: Plan, view: &RequestView) -> TransactionResult<PlannedCommit> {
        let (record, over) = (plan.claim.record.clone(), plan.over.as_ref().map(|tip| tip.commit));
        if let Some(commit) = over.filter(|_| plan.act == Act::AlreadyReleased) {
            return Ok(PlannedCommit { plan, commit });
        }
        if self.request.verb.releases() {
            return Ok(PlannedCommit { commit: self.backend.write(&plan.claim, over)?, plan });
        }
        if plan.fallback.as_ref().is_none_or(|old| old.copy != self.me.copy) {
            self.backend.note(&record, None)?;
        }
        let parent = plan.divider.as_ref().map(|divider| self.backend.write(divider, over)).transpose()?.or(over);
        if self.request.skip_merge_check {
            plan.claim.details.work = None;
        } else {
            self.backend.record_work(&mut plan.claim, view);
        }
        let draft = self.backend.write(&plan.claim, parent)?;
        // A renewal asks what has become of the hold. Anything else asks whether it would be released at birth.
        let asked =
            over.filter(|_| plan.is_renewal() && plan.dropped.is_empty() && self.achieved.is_none()).unwrap_or(draft);
        let progress = self.backend.progress(&record, asked, view)?;
        if progress.merged.is_some() && asked != draft && !self.request.skip_merge_check {
            match &self.request.verb {
                Verb::Renew | Verb::Fence if !progress.has_more => return Err(Refusal::Merged(record).into()),
                Verb::Grow(growth) if growth.continues => return Err(Refusal::Ended(record).into()),
                _ => {}
            }
        }
        let before = plan.claim.clone();
        let of_draft = if asked == draft { progress } else { self.backend.progress(&record, draft, view)? };
        plan.ignore_earlier_merges(&of_draft);
        Ok(PlannedCommit {
            commit: if plan.claim == before { draft } else { self.backend.write(&plan.claim, parent)? },
            plan,
        })
    }

    fn is_stranded(&self, plan: &Plan, view: &RequestView, now: Time) -> bool {
        let unconfirmed = plan.over.as_ref().filter(|tip| plan.trusted_until.is_none() && tip.is_live(now));
        unconfirmed.and_then(|tip| self.me.of_copy(tip)).is_some_and(|own| {
            let addition =
                Addition { parts: vec![(own.footprint.clone(), plan.claim.clone())], ..self.addition([(plan, false)]) };
            plan.fallback.as_ref().is_none_or(|old| old.footprint != own.footprint)
                && addition.conflict(view, self.me, now).is_some()
        })
    }

    /// What the plans add to the holds on origin. One that continues a proven hold adds only its new paths.
    fn addition<'p>(&self, plans: impl IntoIterator<Item = (&'p Plan, bool)>) -> Addition<'_> {
        let (mut parts, mut counts_to_cap) = (Vec::new(), false);
        for (plan, proven) in plans {
            let paths = if proven { &plan.added } else { &plan.claim.footprint };
            parts.extend((!paths.is_empty()).then(|| (paths.clone(), plan.claim.clone())));
            // Rule 4.
            counts_to_cap |= !proven || plan.act == Act::HandedOver;
        }
        Addition { request: self.request, parts, counts_to_cap }
    }

    /// What a push that has just landed leaves to be confirmed, if anything.
    pub(super) fn unproven(&self, moves: &[PlannedCommit], landing: &Arrival) -> Option<Addition<'_>> {
        let now = self.backend.now();
        let addition = self.addition(moves.iter().map(|made| (&made.plan, landing.is_unbroken(made, now))));
        (addition.counts_to_cap || !addition.parts.is_empty()).then_some(addition)
    }

    pub(super) fn outcome(&self, made: &PlannedCommit, view: &RequestView) -> Outcome {
        let Plan { act, over, claim, added, dropped, growth, ruling, .. } = &made.plan;
        let now = self.backend.now();
        let lapsed = view.reservations.values().filter(|tip| {
            tip.open_claim().is_some()
                && !tip.is_held(now)
                && !self.me.is_this_copy(tip)
                && !made.plan.is_renewal()
                && claim.released_at.is_none()
        });
        let (same, others): (Vec<_>, Vec<_>) = lapsed.partition(|tip| tip.record == claim.record);
        let mut met = overlaps(&view.shared, others.into_iter(), added);
        met.dedup_by(|a, b| a.by.record == b.by.record);
        let displaces =
            |tip: &Reservation| *act == Act::TakenOver || (*act == Act::Released && !self.me.is_this_copy(tip));
        Outcome {
            act: *act,
            claim: claim.clone(),
            commit: made.commit,
            replaced: over.clone().filter(displaces),
            added: added.clone(),
            dropped: dropped.clone(),
            growth: growth.clone(),
            allowed: ruling.allowed.clone(),
            lapsed: same.into_iter().chain(met.iter().map(|overlap| &*overlap.by)).cloned().collect(),
            reopens: view.closings.get(made.record()).copied().filter(|_| *act == Act::Reserved),
            default_branch_unread: self.has_fetched && !view.default_branch_read && claim.released_at.is_none(),
        }
    }
}
