//! The read that turns a push into a win, and the withdrawal when it does not.

use super::moves::{Landing, Move};
use super::{Delivery, Failure, JITTER, Performance, Site, Step};
use crate::claim::conflict::Addition;
use crate::claim::decide::Plan;
use crate::claim::lease::{Phase, liveness};
use crate::claim::view::View;
use crate::error::{Code, Error};

/// Further reads that an act which goes first spends waiting for its rivals to withdraw.
const PATIENCE: u32 = 6;

pub enum Confirmation {
    Clear(View),
    Contested(View),
}

impl<S: Site> Performance<'_, S> {
    /// Rule 1: each read here starts after the push is known to have landed.
    pub(super) fn confirm(&self, moves: &[Move], addition: &Addition<'_>, before: &View) -> Step<Confirmation> {
        let mut waits = 0;
        loop {
            let began = self.site.now();
            let view = self
                .site
                .fetch(self.request)
                .map_err(|cause| Failure::Unknown("the reservation was pushed, but could not be confirmed", cause))?;
            let ended = self.site.now();
            if moves.iter().all(|made| made.is_unmoved(&view)) {
                let cause = Error::new(
                    Code::Network,
                    "origin does not show it",
                    "check that `git remote -v` fetches from the repository that it pushes to",
                );
                return Err(Failure::Unknown("the push was accepted", cause));
            }
            // Rule 2.
            let stands = |made: &Move| {
                made.is_tip(&view)
                    && liveness(made.plan.claim.term, ended, None).phase == Phase::Live
                    && !view.is_finished(made.record())
            };
            if !moves.iter().all(stands) {
                return Ok(Confirmation::Contested(view));
            }
            // Rule 3: a rival that lapsed during the read may have been renewed after its branch was read.
            match addition.conflict(&view, self.me, began) {
                None => return Ok(Confirmation::Clear(view)),
                Some(conflict) if waits < PATIENCE && addition.goes_first(&conflict, before, began) => waits += 1,
                Some(_) => return Ok(Confirmation::Contested(view)),
            }
            self.site.pause(JITTER * waits);
        }
    }

    /// Rule 6: puts back what was held before, or else writes a tombstone.
    pub(super) fn withdraw(&mut self, moves: Vec<Move>, landing: &Landing, view: &View) -> Step<()> {
        let stuck = |cause| Failure::Unknown("the reservation did not stand, and could not be withdrawn", cause);
        for made in moves.into_iter().filter(|made| made.is_tip(view)) {
            let handed_back = made.plan.over.as_ref().and_then(|tip| tip.claim()?.handed_back);
            let restored = made.plan.fallback.clone().filter(|_| !landing.created(&made));
            let claim = restored.unwrap_or_else(|| made.plan.claim.tombstone(self.site.now(), handed_back));
            let commit = self.site.write(&claim, Some(made.commit)).map_err(stuck)?;
            let back = Move { plan: Plan { over: made.tip(view).cloned(), claim, ..made.plan.clone() }, commit };
            match self.deliver(std::slice::from_ref(&back), None) {
                Ok(Delivery::Landed(second)) => {
                    let now = self.site.now();
                    if landing.is_unbroken(&made, now) && second.is_unbroken(&back, now) {
                        // Without it the next renewal takes a confirming read.
                        let _ = self.site.note(back.record(), Some(commit));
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
