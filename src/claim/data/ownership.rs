//! Whose a hold is. Acts, renders and the gate all ask here.

use super::holder::{CopyKey, Holder};
use super::message::Claim;
use super::overlap::{Overlap, overlaps};
use super::path::PathKey;
use super::record::RecordId;
use super::reservation::Reservation;
use super::shared::SharedFiles;
use super::view::View;
use crate::text::Time;

/// How a reservation stands to whoever is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    ThisCopy,
    /// This copy confirmed it under a name that it no longer goes by. It may release it, or take it over.
    FormerName,
    /// The same person's, in another clone or worktree.
    OtherCopy,
    /// This person passed it on, and may recall it until its holder takes it over.
    HandedOn,
    /// Somebody else's, or unreadable.
    Others,
}

/// Whoever is asking, as far as that is known.
#[derive(Clone, Debug, Default)]
pub struct Viewer {
    /// The name that they reserve under. A render does not know it where only `gh` does.
    pub holder: Option<Holder>,
    /// Other names that their reservations may carry.
    pub aliases: Vec<Holder>,
    /// `None` for a copy that has never acted.
    pub copy: Option<CopyKey>,
}

impl Viewer {
    pub fn goes_by(&self, name: &Holder) -> bool {
        self.holder.iter().chain(&self.aliases).any(|own| own == name)
    }

    pub fn ownership(&self, tip: &Reservation) -> Ownership {
        let Some(claim) = tip.claim() else { return Ownership::Others };
        let is_named = self.goes_by(&claim.holder);
        match self.copy.as_ref() == Some(&claim.copy) {
            true if is_named || self.holder.is_none() => Ownership::ThisCopy,
            true if tip.confirmed.as_ref().is_some_and(|confirmed| confirmed.holder == claim.holder) => {
                Ownership::FormerName
            }
            false if is_named => Ownership::OtherCopy,
            _ if claim.details.handed_from.as_ref().is_some_and(|giver| self.goes_by(giver)) => Ownership::HandedOn,
            _ => Ownership::Others,
        }
    }

    /// The tip's claim, if that is this person's, from any copy.
    pub fn of_person<'a>(&self, tip: &'a Reservation) -> Option<&'a Claim> {
        tip.claim().filter(|_| matches!(self.ownership(tip), Ownership::ThisCopy | Ownership::OtherCopy))
    }

    /// The tip's claim, if they may release it or take it over while it is held.
    pub fn may_take<'a>(&self, tip: &'a Reservation) -> Option<&'a Claim> {
        tip.claim().filter(|_| self.ownership(tip) != Ownership::Others)
    }

    /// The tip's claim, if that is this person's and this copy's.
    pub fn of_copy<'a>(&self, tip: &'a Reservation) -> Option<&'a Claim> {
        tip.claim().filter(|_| self.ownership(tip) == Ownership::ThisCopy)
    }

    /// Whether the reservation is this person's, in any copy and under any of their names.
    pub fn is_mine(&self, tip: &Reservation) -> bool {
        !matches!(self.ownership(tip), Ownership::Others | Ownership::HandedOn)
    }

    /// Whether this copy wrote it, under any name.
    pub fn is_this_copy(&self, tip: &Reservation) -> bool {
        matches!(self.ownership(tip), Ownership::ThisCopy | Ownership::FormerName)
    }

    /// Finds each of `paths` that another copy holds, and this copy does not.
    pub fn held_by_others<P: AsRef<str>>(
        &self,
        view: &View,
        shared: &SharedFiles,
        paths: &[P],
        now: Time,
    ) -> Vec<Overlap> {
        self.held_elsewhere(view, shared, paths, now, |_| true)
    }

    /// Finds each of `paths` that is held outside the asking worktree. A copy and its lanes are separate worktrees, and
    /// `is_here` says which of the copy's records belong to this one.
    pub fn held_elsewhere<P: AsRef<str>>(
        &self,
        view: &View,
        shared: &SharedFiles,
        paths: &[P],
        now: Time,
        is_here: impl Fn(&RecordId) -> bool,
    ) -> Vec<Overlap> {
        let (own, others): (Vec<_>, Vec<_>) =
            view.held(now).partition(|tip| self.is_this_copy(tip) && is_here(&tip.record));
        // A push that was never confirmed may stand in a rival's way, and gives no right against them.
        let own = Vec::from_iter(own.iter().flat_map(|tip| tip.confirmed_paths()).map(|path| path.key()));
        let is_own = |key: PathKey| own.iter().any(|held| held.covers(&key));
        let mut found = overlaps(shared, others.into_iter(), paths);
        found.retain(|overlap| !is_own(PathKey::new(&overlap.wanted)));
        found.dedup_by(|a, b| a.by.record == b.by.record && a.wanted == b.wanted);
        found
    }
}

/// The person and copy that an act is done for.
#[derive(Clone, Debug)]
pub struct Me {
    /// The name that new reservations carry.
    pub holder: Holder,
    pub copy: CopyKey,
    pub viewer: Viewer,
}

impl Me {
    pub fn new(holder: Holder, aliases: Vec<Holder>, copy: CopyKey) -> Self {
        Self { viewer: Viewer { holder: Some(holder.clone()), aliases, copy: Some(copy.clone()) }, holder, copy }
    }
}

impl std::ops::Deref for Me {
    type Target = Viewer;

    fn deref(&self) -> &Viewer {
        &self.viewer
    }
}
