//! Every reason for which the rules refuse a request. `report/refusal.rs` puts them into words.

use super::conflict::Conflict;
use crate::claim::data::closing::Closing;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::text::Time;

#[derive(Clone, Debug)]
pub enum Refusal {
    /// The record is in this terminal folder.
    Finished(RecordId, &'static str),
    Closed(RecordId, Closing),
    /// By someone else, by another copy, or by a tip that cannot be read.
    Held(Box<Reservation>),
    /// There is nothing of this copy's to renew, fence or release.
    NotHeld(RecordId, Option<Box<Reservation>>),
    /// The tip is something that no commit can follow.
    Unreplaceable(RecordId),
    HandedBack(Box<Reservation>),
    LanePublished(RecordId),
    NoFootprint(RecordId),
    /// With the bytes needed, and whether the paths already held count among them.
    TooLarge(usize, bool),
    Conflict(Conflict),
    RaceLost(RecordId),
    /// The hold's work is on the default branch, and this copy has no more.
    Merged(RecordId),
    /// The hold that a growth was worked out for is over.
    Ended(RecordId),
    /// The merge that a fence stands before would change paths that others hold.
    Trespass(Vec<Overlap>),
    /// Merges wait while the Go tool has this hold.
    Releasing(Box<Reservation>),
}

impl Refusal {
    pub fn of_merge(view: &View, now: Time) -> Option<Self> {
        let release = view.reservations.values().find(|tip| tip.record.is_release() && tip.is_live(now));
        release.map(|tip| Self::Releasing(Box::new(tip.clone())))
    }

    /// Whether it is the merge that must wait, and the hold is as it was.
    pub fn only_delays(&self) -> bool {
        matches!(self, Self::Trespass(_) | Self::Releasing(_))
    }

    /// Why a drain leaves a record that nobody holds: it has been worked on once already.
    pub fn of_queue(view: &View, record: &RecordId) -> Option<Self> {
        match view.reservations.get(record) {
            Some(tip) if view.hand_back_stands(tip) => Some(Self::HandedBack(Box::new(tip.clone()))),
            Some(tip) if tip.is_tombstone() => None,
            // With no tip at all, a sweep has deleted the one that lapsed.
            _ => view.published.contains(record).then(|| Self::LanePublished(record.clone())),
        }
    }
}
