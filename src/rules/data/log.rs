//! What each commit of a reservation branch did, which is worked out by comparing it with its parent.

use serde::Serialize;

use super::reservation::Reservation;

/// What one commit did to a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LogEvent {
    Reserved,
    Renewed,
    TakenOver,
    /// It reserved, renewed or took over. This clone lacks the parent commit, which would say which.
    Held,
    HandedOver,
    /// Somebody took merged paths out of the reservation.
    PartlyMerged,
    Released,
    /// A drain released the reservation because its work failed.
    HandedBack,
    Unreadable,
}

impl LogEvent {
    /// Classifies `commit`. `parent` is `None` if the commit has no parent, or this clone lacks it.
    pub fn of(commit: &Reservation, parent: Option<&Reservation>) -> Self {
        let Some(claim) = commit.claim() else { return Self::Unreadable };
        if commit.is_tombstone() {
            return if claim.handed_back.is_some() { Self::HandedBack } else { Self::Released };
        }
        let unreleased_parent = parent.filter(|parent| !parent.is_tombstone());
        if let Some(parent) = unreleased_parent
            && commit.is_partly_merged()
            && parent.term() == claim.term
            && parent.footprint().len() > claim.footprint.len()
        {
            return Self::PartlyMerged;
        }
        if claim.details.handed_from.is_some() {
            return Self::HandedOver;
        }
        match unreleased_parent {
            None if parent.is_none() && commit.parent.is_some() => Self::Held,
            None => Self::Reserved,
            Some(parent) if commit.has_writer_of(parent) => Self::Renewed,
            Some(_) => Self::TakenOver,
        }
    }
}
