//! Everything that the rules know about one ticket, and the questions that several rules ask of it.

use super::plan::Act;
use super::refusal::Refusal;
use crate::rules::data::message::Claim;
use crate::rules::data::ownership::Me;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::trailers::Unreadable;
use crate::rules::data::verdict::Verdicts;
use crate::rules::data::view::RequestView;
use crate::text::Time;

/// All that is known about one ticket when a change to its reservation is planned. Start at [`Situation::decide`].
pub struct Situation<'a> {
    pub record: &'a RecordId,
    pub view: &'a RequestView,
    /// The reservation commit that this copy last confirmed, or renewed before it expired.
    pub confirmed: Option<&'a Reservation>,
    /// The trial merges that have been made with rivals' work.
    pub trials: &'a Verdicts,
    pub me: &'a Me,
    pub now: Time,
}

impl Situation<'_> {
    /// Returns the newest commit of the ticket's reservation branch, if the branch exists.
    pub(super) fn tip(&self) -> Option<&Reservation> {
        self.view.reservations.get(self.record)
    }

    /// Decides whether reserving the ticket starts a reservation, renews this copy's, or takes one over. `queued` says
    /// that a drain picked the ticket.
    pub(super) fn act_for_reserving(&self, take_over: bool, queued: bool) -> Result<Act, Refusal> {
        let act = match self.tip() {
            Some(tip) => self.act_over(tip, take_over)?,
            None => Act::Reserved,
        };
        if queued
            && act != Act::Renewed
            && let Some(refusal) = Refusal::of_queue(self.view, self.record)
        {
            return Err(refusal);
        }
        Ok(act)
    }

    /// Decides what reserving means when the ticket's branch already exists, and ends in `tip`.
    fn act_over(&self, tip: &Reservation, take_over: bool) -> Result<Act, Refusal> {
        let is_own = self.me.of_copy(tip).is_some();
        let may_take_over = take_over && self.me.may_take(tip).is_some();
        if tip.is_held(self.now) && !is_own && !may_take_over {
            Err(Refusal::Held(Box::new(tip.clone())))
        } else if matches!(tip.content, Err(Unreadable::NotACommit)) {
            Err(Refusal::Unreplaceable(self.record.clone()))
        } else if tip.is_tombstone() || tip.finished {
            Ok(Act::Reserved)
        } else if is_own {
            Ok(Act::Renewed)
        } else {
            Ok(Act::TakenOver)
        }
    }

    /// Returns when the tip expires, if it is live and is the very commit that this copy confirmed. Until then its
    /// paths are known to be this copy's, and need no second check (rule 5).
    pub fn trusted_until(&self) -> Option<Time> {
        let tip = self.tip().filter(|tip| tip.is_live(self.now) && self.me.of_copy(tip).is_some())?;
        (self.confirmed?.commit == tip.commit).then(|| tip.liveness(self.now).expiry)
    }

    /// Returns the tip's claim, whoever's it is, if it still keeps others out.
    pub(super) fn held_claim(&self) -> Option<&Claim> {
        self.tip().filter(|tip| tip.is_held(self.now)).and_then(Reservation::claim)
    }

    /// Returns the person's own claim that `act` carries on from. A new reservation has none.
    pub(super) fn continued_claim(&self, act: Act) -> Option<&Claim> {
        self.tip().and_then(|tip| self.me.may_take(tip)).filter(|_| act != Act::Reserved)
    }
}
