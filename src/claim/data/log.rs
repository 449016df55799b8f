//! What each commit of a reservation branch did, as told by the commit before it.

use serde::Serialize;

use super::reservation::Reservation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEvent {
    Reserved,
    Renewed,
    TakenOver,
    /// One of those three, but the commit before it is not on this disk.
    Held,
    HandedOver,
    /// Somebody took merged paths out of the reservation.
    PartlyMerged,
    Released,
    HandedBack,
    Unreadable,
}

impl LogEvent {
    pub fn of(commit: &Reservation, parent: Option<&Reservation>) -> Self {
        let Some(claim) = commit.claim() else { return Self::Unreadable };
        match parent.filter(|parent| !parent.is_tombstone()) {
            _ if commit.is_tombstone() && claim.handed_back.is_some() => Self::HandedBack,
            _ if commit.is_tombstone() => Self::Released,
            Some(parent)
                if commit.is_partly_merged()
                    && parent.term() == claim.term
                    && parent.footprint().len() > claim.footprint.len() =>
            {
                Self::PartlyMerged
            }
            _ if claim.details.handed_from.is_some() => Self::HandedOver,
            None if parent.is_none() && commit.parent.is_some() => Self::Held,
            None => Self::Reserved,
            Some(parent) if commit.has_writer_of(parent) => Self::Renewed,
            Some(_) => Self::TakenOver,
        }
    }
}
