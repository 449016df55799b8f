//! The read that turns a push into a win, and the withdrawal when it does not.

use tracing::debug;

use super::backend::TransactionResult;
use super::backend::{Backend, Failure};
use super::deliver::Delivery;
use super::moves::{Arrival, PlannedCommit};
use super::transaction::{JITTER, Transaction};
use crate::claim::data::lease::{Phase, liveness};
use crate::claim::data::view::RequestView;
use crate::claim::rules::conflict::Addition;
use crate::claim::rules::plan::Plan;
use crate::error::{Code, Error};

/// Further reads that an act which goes first spends waiting for its rivals to withdraw.
const PATIENCE: u32 = 6;

pub enum Confirmation {
    Clear(RequestView),
    Contested(RequestView),
}

impl<B: Backend> Transaction<'_, B> {
    /// Rule 1: each read here starts after the push is known to have landed.
    pub(super) fn confirming_read(
        &self,
        moves: &[PlannedCommit],
        addition: &Addition<'_>,
        before: Option<&RequestView>,
    ) -> TransactionResult<Confirmation> {
        let mut waits = 0;
        loop {
            let began = self.backend.now();
            let view = self
                .backend
                .fetch(self.request)
                .map_err(|cause| Failure::Unknown("the reservation was pushed, but could not be confirmed", cause))?;
            let ended = self.backend.now();
            if moves.iter().all(|made| made.is_unmoved(&view)) {
                let cause = Error::new(
                    Code::Network,
                    "the remote does not show it, so its fetch and push URLs may be different repositories",
                    "check that `git remote -v` fetches from the repository that it pushes to",
                );
                return Err(Failure::Unknown("the push was accepted", cause));
            }
            // Rule 2.
            let stands = |made: &PlannedCommit| {
                made.is_tip(&view)
                    && liveness(made.plan.claim.term, ended, None).phase == Phase::Live
                    && !view.is_finished(made.record())
            };
            if !moves.iter().all(stands) {
                debug!("the pushed commit is no longer the live tip of an unfinished record");
                return Ok(Confirmation::Contested(view));
            }
            // Rule 3: a rival that lapsed during the read may have been renewed after its branch was read.
            match addition.conflict(&view, self.me, began) {
                None => return Ok(Confirmation::Clear(view)),
                Some(conflict)
                    if waits < PATIENCE
                        && before.is_some_and(|before| addition.goes_first(&conflict, before, began)) =>
                {
                    waits += 1
                }
                Some(_) => return Ok(Confirmation::Contested(view)),
            }
            debug!("this act goes first, and waits for its rival to withdraw");
            self.backend.pause(JITTER * waits);
        }
    }

    /// Rule 6: puts back what was held before, or else writes a tombstone.
    pub(super) fn take_back(
        &mut self,
        moves: Vec<PlannedCommit>,
        landing: &Arrival,
        view: &RequestView,
    ) -> TransactionResult<()> {
        let stuck = |cause| Failure::Unknown("the reservation did not stand, and could not be withdrawn", cause);
        for made in moves.into_iter().filter(|made| made.is_tip(view)) {
            let handed_back = made.plan.over.as_ref().and_then(|tip| tip.claim()?.handed_back);
            let restored = made.plan.fallback.clone().filter(|_| !landing.created(&made));
            let claim = restored.unwrap_or_else(|| made.plan.claim.tombstone(self.backend.now(), handed_back));
            let commit = self.backend.write(&claim, Some(made.commit)).map_err(stuck)?;
            let back =
                PlannedCommit { plan: Plan { over: made.tip(view).cloned(), claim, ..made.plan.clone() }, commit };
            match self.deliver(std::slice::from_ref(&back), None) {
                Ok(Delivery::Landed(second)) => {
                    let now = self.backend.now();
                    if landing.is_unbroken(&made, now) && second.is_unbroken(&back, now) {
                        // Without it the next renewal takes a confirming read.
                        let _ = self.backend.note(back.record(), Some(commit));
                    }
                }
                Ok(Delivery::Overtaken(_)) => {}
                Err(Failure::Failed(cause) | Failure::Unknown(_, cause)) => return Err(stuck(cause)),
                Err(refused) => return Err(refused),
            }
        }
        Ok(())
    }
}
