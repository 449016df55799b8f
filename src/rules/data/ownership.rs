//! Whose a reservation is. Every command and the pre-push check decide that here.
//!
//! A reservation belongs to a person and to one of their copies. A copy is a clone or a worktree.

use super::holder::{CopyKey, Holder};
use super::message::Claim;
use super::overlap::{Overlap, overlaps};
use super::path::PathKey;
use super::record::RecordId;
use super::reservation::Reservation;
use super::shared::SharedFiles;
use super::view::View;
use crate::text::Time;

/// How a reservation relates to whoever is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It is this person's, in this clone or worktree.
    ThisCopy,
    /// This copy confirmed it under a name that the person no longer uses. They may release it, or take it over.
    FormerName,
    /// It is this person's, in another clone or worktree.
    OtherCopy,
    /// This person handed it on, and may take it back until the new holder takes it over.
    HandedOn,
    /// It is somebody else's, or it is unreadable.
    Others,
}

/// The person and copy that are asking about a reservation, as far as they are known. [`Me`] is the complete form.
#[derive(Clone, Debug, Default)]
pub struct Viewer {
    /// The name that they reserve under. A command that only reads lacks it if only `gh` could supply it.
    pub holder: Option<Holder>,
    /// Other names that their reservations may carry.
    pub aliases: Vec<Holder>,
    /// The key of this clone or worktree, or `None` if it has not needed one yet.
    pub copy: Option<CopyKey>,
}

impl Viewer {
    /// Whether `name` is this person's name or one of their aliases.
    pub fn goes_by(&self, name: &Holder) -> bool {
        self.holder.iter().chain(&self.aliases).any(|own| own == name)
    }

    /// Decides whose `tip` is. Anybody can put this copy's key in a commit, so where the person's name is known, the
    /// key alone is not enough.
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

    /// Returns the tip's claim if it is this person's, in any copy.
    pub fn of_person<'a>(&self, tip: &'a Reservation) -> Option<&'a Claim> {
        tip.claim().filter(|_| matches!(self.ownership(tip), Ownership::ThisCopy | Ownership::OtherCopy))
    }

    /// Returns the tip's claim if this person may release it or take it over before it expires.
    pub fn may_take<'a>(&self, tip: &'a Reservation) -> Option<&'a Claim> {
        tip.claim().filter(|_| self.ownership(tip) != Ownership::Others)
    }

    /// Returns the tip's claim if it is this person's, in this copy.
    pub fn of_copy<'a>(&self, tip: &'a Reservation) -> Option<&'a Claim> {
        tip.claim().filter(|_| self.ownership(tip) == Ownership::ThisCopy)
    }

    /// Whether the reservation is this person's, in any copy and under any of their names.
    pub fn is_mine(&self, tip: &Reservation) -> bool {
        !matches!(self.ownership(tip), Ownership::Others | Ownership::HandedOn)
    }

    /// Whether this copy wrote the reservation, under any name.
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
        // Only confirmed paths count. A push that was never confirmed gives no right to a path that a rival also has.
        let own = Vec::from_iter(own.iter().flat_map(|tip| tip.confirmed_paths()).map(|path| path.key()));
        let is_own = |key: PathKey| own.iter().any(|held| held.covers(&key));
        let mut found = overlaps(shared, others.into_iter(), paths);
        found.retain(|overlap| !is_own(PathKey::new(&overlap.wanted)));
        found.dedup_by(|a, b| a.by.record == b.by.record && a.wanted == b.wanted);
        found
    }
}

/// The person and copy on whose behalf a command changes a reservation.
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
