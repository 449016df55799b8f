//! Confirming a push by fetching again, and undoing the push if that shows a conflict.
//!
//! Two racers may each see the other's push. To keep both from giving up, the one whose record id sorts first waits for
//! a few more fetches, while the other withdraws at once.

use tracing::debug;

use super::backend::{Backend, Failure, TransactionResult};
use super::deliver::Delivery;
use super::planned_commit::{Arrival, PlannedCommit};
use super::steps::{JITTER, Transaction};
use crate::error::{Code, Error, Result};
use crate::rules::conflict::Addition;
use crate::rules::data::lease::{Phase, liveness};
use crate::rules::data::view::RequestView;
use crate::rules::plan::Plan;
use crate::text::Time;

/// The number of extra fetches that the racer who goes first may spend waiting for its rivals to withdraw.
const MAX_WAITS: u32 = 6;

/// The verdict of a confirming read, with the reservations that it saw.
pub enum Confirmation {
    /// The pushed reservations are in force, and conflict with nothing.
    Won(RequestView),
    /// The pushed reservations conflict with a rival or the cap, or are no longer in force.
    Contested(RequestView),
}

impl<B: Backend> Transaction<'_, B> {
    /// Fetches to check that `commits` are in force, and that what they add conflicts with nothing.
    ///
    /// `view_before_push` is the view that the plan was based on. Without it, this never waits for a rival to withdraw.
    ///
    /// Rule 1: each fetch here starts after the push is known to have landed. The fetch that discovered a lost push
    /// cannot be reused, because it may have read a rival's branch before the push landed.
    pub(super) fn confirming_read(
        &self,
        commits: &[PlannedCommit],
        addition: &Addition<'_>,
        view_before_push: Option<&RequestView>,
    ) -> TransactionResult<Confirmation> {
        let mut waits = 0;
        loop {
            let began = self.backend.now();
            let view = self
                .backend
                .fetch(self.request)
                .map_err(|cause| Failure::Unknown("the reservation was pushed, but could not be confirmed", cause))?;
            let ended = self.backend.now();

            if commits.iter().all(|pushed| pushed.is_unmoved(&view)) {
                return Err(Failure::Unknown("the push was accepted", push_not_visible_error()));
            }
            if !commits.iter().all(|pushed| is_in_force(pushed, &view, ended)) {
                debug!("the pushed commit is no longer the live tip of an unfinished record");
                return Ok(Confirmation::Contested(view));
            }
            // Rule 3: judge rivals by the time at which the fetch began. A rival that seems to have expired during the
            // fetch may have been renewed just after its branch was read.
            let Some(conflict) = addition.conflict(&view, self.me, began) else {
                return Ok(Confirmation::Won(view));
            };
            let goes_first = view_before_push.is_some_and(|before| addition.goes_first(&conflict, before, began));
            if !goes_first || waits == MAX_WAITS {
                return Ok(Confirmation::Contested(view));
            }
            waits += 1;
            debug!("this act goes first, and waits for its rival to withdraw");
            self.backend.pause(JITTER * waits);
        }
    }

    /// Undoes each of `commits` that is still the tip of its branch in `view`, by pushing another commit on top of it.
    pub(super) fn undo_push(
        &mut self,
        commits: Vec<PlannedCommit>,
        arrival: &Arrival,
        view: &RequestView,
    ) -> TransactionResult<()> {
        let stuck = |cause| Failure::Unknown("the reservation was not confirmed, and could not be withdrawn", cause);
        for pushed in commits.into_iter().filter(|pushed| pushed.is_tip(view)) {
            let undo = self.write_undo(&pushed, arrival, view).map_err(stuck)?;
            match self.deliver(std::slice::from_ref(&undo), None) {
                Ok(Delivery::Landed(undo_arrival)) => {
                    let now = self.backend.now();
                    if arrival.is_unbroken(&pushed, now) && undo_arrival.is_unbroken(&undo, now) {
                        // If the note cannot be saved, the next renewal just needs a confirming read.
                        let _ = self.backend.note_confirmed(undo.record(), Some(undo.commit));
                    }
                }
                // Somebody else has replaced our commit, so there is nothing left to undo.
                Ok(Delivery::Overtaken(_)) => {}
                Err(Failure::Failed(cause) | Failure::Unknown(_, cause)) => return Err(stuck(cause)),
                Err(refused) => return Err(refused),
            }
        }
        Ok(())
    }

    /// Writes the commit that undoes `pushed`. It restores what was reserved before (Rule 6), or else it is a release.
    fn write_undo(&self, pushed: &PlannedCommit, arrival: &Arrival, view: &RequestView) -> Result<PlannedCommit> {
        let plan = &pushed.plan;
        let claim = match &plan.fallback {
            // If the push created the branch, somebody had deleted the earlier reservation, so it must not come back.
            Some(earlier) if !arrival.created(pushed) => earlier.clone(),
            _ => {
                let handed_back = plan.over.as_ref().and_then(|tip| tip.claim()?.handed_back);
                plan.claim.tombstone(self.backend.now(), handed_back)
            }
        };
        let commit = self.backend.write(&claim, Some(pushed.commit))?;
        let over = pushed.tip(view).cloned();
        Ok(PlannedCommit { plan: Plan { over, claim, ..plan.clone() }, commit })
    }
}

/// Whether `pushed` is the tip of its branch, has not expired at `now`, and is for an unfinished record (Rule 2).
fn is_in_force(pushed: &PlannedCommit, view: &RequestView, now: Time) -> bool {
    let is_tip = pushed.is_tip(view);
    let is_live = liveness(pushed.plan.claim.term, now, None).phase == Phase::Live;
    let is_finished = view.is_finished(pushed.record());
    is_tip && is_live && !is_finished
}

/// Builds the error for a push that the remote accepted, but that a later fetch does not show.
fn push_not_visible_error() -> Error {
    Error::new(
        Code::Network,
        "the remote does not show it, so its fetch and push URLs may be different repositories",
        "check that `git remote -v` fetches from the repository that it pushes to",
    )
}
