//! Every reason for which the rules refuse a request. `messages/refusal.rs` puts them into words.

use super::conflict::Conflict;
use crate::rules::data::closing::Closing;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::text::Time;

/// Why a request was refused.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// The ledger says that the record is finished, with this status.
    Finished(RecordId, &'static str),
    /// A commit on the default branch has closed the ticket, with words such as `Fixes #12`.
    Closed(RecordId, Closing),
    /// The ticket is reserved by somebody else, by another copy, or by a commit that cannot be read.
    Held(Box<Reservation>),
    /// This copy has no reservation to renew, fence, hand on or release. The ticket's tip is given if it has one.
    NotHeld(RecordId, Option<Box<Reservation>>),
    /// The reservation branch points at something that is not a commit, so no commit can follow it.
    Unreplaceable(RecordId),
    /// A drain picked a record that an earlier drain gave up on.
    HandedBack(Box<Reservation>),
    /// A drain picked a record whose lane is already on the remote.
    LanePublished(RecordId),
    /// No paths were given, and the person has no earlier reservation to take them from.
    NoFootprint(RecordId),
    /// The message would be too large. The fields are the bytes needed, and whether those include old paths that are
    /// kept until the new ones are confirmed.
    TooLarge(usize, bool),
    /// The paths overlap another reservation, or the person has too many reservations.
    Conflict(Conflict),
    /// Every attempt lost a race with another push.
    RaceLost(RecordId),
    /// The reservation's work has been merged, and this worktree has no more.
    Merged(RecordId),
    /// The reservation that a request was meant to grow has ended.
    Ended(RecordId),
    /// The merge that is to follow a fence would change paths that others have reserved.
    Trespass(Vec<Overlap>),
    /// The Go tool is making a software release under this `rel-` reservation, and merges must wait for it.
    Releasing(Box<Reservation>),
}

impl Refusal {
    /// Says why a reservation whose work has been merged is over: by the commit that closed its ticket, if there is
    /// one.
    pub fn of_merged(view: &View, record: &RecordId) -> Self {
        match view.closings.get(record) {
            Some(&closing) => Self::Closed(record.clone(), closing),
            None => Self::Merged(record.clone()),
        }
    }

    /// Returns the refusal for any merge at `now`, if a software release is under way.
    pub fn of_merge(view: &View, now: Time) -> Option<Self> {
        let release = view.reservations.values().find(|tip| tip.record.is_release() && tip.is_live(now));
        release.map(|tip| Self::Releasing(Box::new(tip.clone())))
    }

    /// Whether the refusal only makes a merge wait, and the reservation itself is unaffected.
    pub fn only_delays(&self) -> bool {
        matches!(self, Self::Trespass(_) | Self::Releasing(_))
    }

    /// Returns the reason for a drain to skip a free record, if the record has been worked on already.
    pub fn of_queue(view: &View, record: &RecordId) -> Option<Self> {
        match view.reservations.get(record) {
            Some(tip) if view.hand_back_stands(tip) => Some(Self::HandedBack(Box::new(tip.clone()))),
            Some(tip) if tip.is_tombstone() => None,
            // The reservation was never released. If there is no tip at all, it expired and a sweep deleted it.
            _ => view.published.contains(record).then(|| Self::LanePublished(record.clone())),
        }
    }
}
