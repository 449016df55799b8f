//! Everything that the rules know about one record, and the questions that several rules ask of it.

use super::plan::Act;
use super::refusal::Refusal;
use crate::claim::data::message::Claim;
use crate::claim::data::ownership::Me;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trailers::Unreadable;
use crate::claim::data::trial::Trials;
use crate::claim::data::view::RequestView;
use crate::text::Time;

/// All that is known of one record when an act is planned.
pub struct Situation<'a> {
    pub record: &'a RecordId,
    pub view: &'a RequestView,
    /// The commit that this copy last confirmed, or renewed in time.
    pub confirmed: Option<&'a Reservation>,
    pub trials: &'a Trials,
    pub me: &'a Me,
    pub now: Time,
}

impl Situation<'_> {
    pub(super) fn tip(&self) -> Option<&Reservation> {
        self.view.reservations.get(self.record)
    }

    pub(super) fn reserve(&self, take_over: bool, queued: bool) -> Result<Act, Refusal> {
        let passed_over = || Refusal::of_queue(self.view, self.record).filter(|_| queued).map_or(Ok(()), Err);
        let Some(tip) = self.tip() else { return passed_over().map(|()| Act::Reserved) };
        let (held, own) = (tip.is_held(self.now), self.me.of_copy(tip).is_some());
        if held && !own && !(take_over && self.me.may_take(tip).is_some()) {
            Err(Refusal::Held(Box::new(tip.clone())))
        } else if matches!(tip.content, Err(Unreadable::NotACommit)) {
            Err(Refusal::Unreplaceable(self.record.clone()))
        } else if tip.is_tombstone() || tip.finished {
            passed_over().map(|()| Act::Reserved)
        } else if own {
            Ok(Act::Renewed)
        } else {
            passed_over().map(|()| Act::TakenOver)
        }
    }

    /// The expiry of the tip, if it is live and is the very commit that this copy confirmed.
    pub fn trusted_until(&self) -> Option<Time> {
        let tip = self.tip().filter(|tip| tip.is_live(self.now) && self.me.of_copy(tip).is_some())?;
        (self.confirmed?.commit == tip.commit).then(|| tip.liveness(self.now).expiry)
    }

    pub(super) fn held(&self) -> Option<&Claim> {
        self.tip().filter(|tip| tip.is_held(self.now)).and_then(Reservation::claim)
    }

    /// The person's own claim that the act goes on from.
    pub(super) fn continued(&self, act: Act) -> Option<&Claim> {
        self.tip().and_then(|tip| self.me.may_take(tip)).filter(|_| act != Act::Reserved)
    }
}
