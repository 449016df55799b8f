//! From a view to the commits that are pushed, and to what they leave to be confirmed.

use super::backend::{Backend, Step};
use super::moves::{Landing, Move};
use super::transaction::Transaction;
use crate::claim::conflict::Addition;
use crate::claim::decide::{Act, Plan, Refusal, Situation, Verb};
use crate::claim::outcome::Outcome;
use crate::claim::path::distinct;
use crate::claim::view::{Reservation, View};
use crate::error::Result;
use crate::text::Time;

impl<B: Backend> Transaction<'_, B> {
    fn notes(&self) -> Result<Vec<Option<Reservation>>> {
        self.request.records.iter().map(|record| self.backend.confirmed(record)).collect()
    }

    fn situations<'a>(
        &'a self,
        view: &'a View,
        notes: &'a [Option<Reservation>],
    ) -> impl Iterator<Item = Situation<'a>> {
        let now = self.backend.now();
        self.request.records.iter().zip(notes).map(move |(record, note)| Situation {
            record,
            view,
            confirmed: note.as_ref(),
            me: self.me,
            now,
        })
    }

    /// The view on disk, where the push alone can stand for a fetch: it fails if the tip has moved.
    /// A bare fence always fetches, because it must also see whether the record is finished.
    pub(super) fn trusted_view(&self) -> Result<Option<View>> {
        if !matches!(self.request.verb, Verb::Renew | Verb::Release { .. }) && self.lane.is_none() {
            return Ok(None);
        }
        let (view, notes) = (self.backend.recall(&self.request.records)?, self.notes()?);
        let trusted = self.situations(&view, &notes).all(|situation| situation.trusted_until().is_some());
        Ok(trusted.then_some(view))
    }

    pub(super) fn prepare(&self, view: &View, first_attempt: bool) -> Step<Vec<Move>> {
        let notes = self.notes()?;
        let plans = self
            .situations(view, &notes)
            .map(|situation| situation.decide(self.request))
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let (now, holds) = (self.backend.now(), !matches!(self.request.verb, Verb::Release { .. }));
        if holds
            && let Some(conflict) = self
                .addition(plans.iter().map(|plan| (plan, plan.trusted_until.is_some())))
                .conflict(view, self.me, now)
        {
            // What a killed act left in a rival's way is taken through the confirm step, which withdraws it.
            if !(first_attempt && plans.iter().any(|plan| self.is_stranded(plan, view, now))) {
                return Err(Refusal::Conflict(conflict).into());
            }
        }
        let write = |plan: Plan| -> Result<Move> {
            let mut commit = plan.over.as_ref().map(|tip| tip.commit);
            if let Some(commit) = commit.filter(|_| plan.act == Act::AlreadyReleased) {
                return Ok(Move { plan, commit });
            }
            if plan.fallback.as_ref().is_none_or(|old| old.copy != self.me.copy) && holds {
                self.backend.note(&plan.claim.record, None)?;
            }
            if let Some(divider) = &plan.divider {
                commit = Some(self.backend.write(divider, commit)?);
            }
            Ok(Move { commit: self.backend.write(&plan.claim, commit)?, plan })
        };
        Ok(plans.into_iter().map(write).collect::<Result<_>>()?)
    }

    fn is_stranded(&self, plan: &Plan, view: &View, now: Time) -> bool {
        let unconfirmed = plan.over.as_ref().filter(|tip| plan.trusted_until.is_none() && tip.is_live(now));
        unconfirmed.and_then(|tip| self.me.of_copy(tip)).is_some_and(|own| {
            let addition = Addition { paths: own.footprint.clone(), ..self.addition([(plan, false)]) };
            plan.fallback.as_ref().is_none_or(|old| old.footprint != own.footprint)
                && addition.conflict(view, self.me, now).is_some()
        })
    }

    /// What the plans add to the holds on origin. One that continues a proven hold adds only its new paths.
    fn addition<'p>(&self, plans: impl IntoIterator<Item = (&'p Plan, bool)>) -> Addition<'_> {
        let (mut paths, mut counts_to_cap) = (Vec::new(), false);
        for (plan, proven) in plans {
            paths.extend(if proven { &plan.added } else { &plan.claim.footprint }.iter().cloned());
            // Rule 4.
            counts_to_cap |= !proven;
        }
        Addition {
            records: &self.request.records,
            paths: distinct(paths),
            counts_to_cap,
            allow_own_overlap: self.request.allow_own_overlap,
        }
    }

    /// What a push that has just landed leaves to be confirmed, if anything.
    pub(super) fn unproven(&self, moves: &[Move], landing: &Landing) -> Option<Addition<'_>> {
        let now = self.backend.now();
        let addition = self.addition(moves.iter().map(|made| (&made.plan, landing.is_unbroken(made, now))));
        (addition.counts_to_cap || !addition.paths.is_empty()).then_some(addition)
    }

    pub(super) fn outcome(&self, made: &Move, view: &View) -> Outcome {
        let Plan { act, over, claim, dropped, .. } = &made.plan;
        let displaces =
            |tip: &Reservation| *act == Act::TakenOver || (*act == Act::Released && !self.me.is_this_copy(tip));
        Outcome {
            act: *act,
            claim: claim.clone(),
            commit: made.commit,
            replaced: over.clone().filter(displaces),
            dropped: dropped.clone(),
            reopens: view.closings.get(made.record()).copied().filter(|_| *act == Act::Reserved),
            default_branch_unread: self.has_fetched && !view.default_branch_read && claim.released_at.is_none(),
        }
    }
}
