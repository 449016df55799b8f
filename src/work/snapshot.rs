//! Everything that one command knows, read once: who is asking, the time, the branch, the reservations and the merges.

use chrono::Utc;

use super::branch::CurrentBranch;
use crate::error::Result;
use crate::last_fetch::{Merges, Scope};
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::lease::KEPT;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::ownership::Viewer;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::shared::SharedFiles;
use crate::rules::data::view::View;
use crate::rules::policy::AllowedPair;
use crate::text::Time;
use crate::workspace::Checkout;
use crate::workspace::identity::{Identity, aliases};

/// Which reservations a snapshot checks for having been merged. A merged one then counts as released.
#[derive(Clone, Copy, PartialEq)]
pub enum MergeCheck {
    /// No reservation is checked. A command that changes reservations must not rely on a merge that it only inferred.
    Skipped,
    /// Every reservation that could be in somebody's way is checked.
    Held,
    /// Reservations that expired in the last week are checked too, to show where work was left unmerged.
    Recent,
}

/// How hard a command tries to learn the name of the person who is asking. It never uses the network for that.
#[derive(Clone, Copy, PartialEq)]
pub enum NameLookup {
    /// A malformed name in the settings is an error.
    Strict,
    /// A malformed name is treated as an unknown one, so that it keeps nobody from looking.
    IfKnown,
    /// No name is looked up. The person is known only by their worktree's copy key.
    CopyOnly,
}

impl Checkout {
    /// Says who is asking, as far as the disk tells.
    pub fn viewer(&self, naming: NameLookup) -> Result<Viewer> {
        let by_copy = Viewer { copy: self.state.copy_key()?, ..Viewer::default() };
        let by_name = || -> Result<Viewer> {
            let identity = Identity::offline(self.repo.config()?, &*self.settings()?)?;
            Ok(Viewer { holder: identity.map(|identity| identity.holder), aliases: aliases()?, ..by_copy.clone() })
        };
        match naming {
            NameLookup::Strict => by_name(),
            NameLookup::IfKnown => by_name().or_else(|_| Ok(by_copy.clone())),
            NameLookup::CopyOnly => Ok(by_copy),
        }
    }
}

/// The state of things at one moment, complete from the start.
///
/// Whether a file is shared depends on the path, so every method that compares paths reads their attributes itself.
pub struct Snapshot<'a> {
    pub checkout: &'a Checkout,
    pub viewer: Viewer,
    pub now: Time,
    pub branch: CurrentBranch<'a>,
    pub view: View,
    pub merges: Merges<'a>,
}

impl<'a> Snapshot<'a> {
    /// Takes a snapshot from the disk, as the last fetch left it.
    pub fn read(checkout: &'a Checkout, scope: Scope<'_>, check: MergeCheck, naming: NameLookup) -> Result<Self> {
        Self::of(checkout, checkout.viewer(naming)?, checkout.view(scope, Utc::now())?, check)
    }

    /// Takes a snapshot around reservations that the caller has already read or fetched.
    pub fn of(checkout: &'a Checkout, viewer: Viewer, mut view: View, check: MergeCheck) -> Result<Self> {
        let now = Utc::now();
        let merges = Merges::of(checkout)?;
        let is_due = |tip: &&Reservation| match check {
            MergeCheck::Skipped => false,
            MergeCheck::Held => tip.is_held(now),
            MergeCheck::Recent => tip.liveness(now).expiry >= now - KEPT,
        };
        let due = view.reservations.values().filter(|tip| tip.open_claim().is_some()).filter(is_due);
        let states = Vec::from_iter(due.map(|tip| (tip.record.clone(), merges.state_of(tip, &view, now))));
        for (record, state) in states {
            view.show_as(&record, state);
        }
        Ok(Self { checkout, viewer, now, branch: CurrentBranch::of(checkout)?, view, merges })
    }

    /// Returns the setting `abcd.overlap`.
    pub fn policy(&self) -> Result<OverlapPolicy> {
        self.checkout.settings()?.overlap.get()
    }

    /// Lists the reservations that keep others off their files at this moment.
    pub fn held(&self) -> impl Iterator<Item = &Reservation> {
        self.view.held(self.now)
    }

    /// Whether a reservation is for this very worktree. A worktree and its lanes share one copy key, so the key alone
    /// does not tell.
    pub fn is_held_here(&self, tip: &Reservation) -> bool {
        self.viewer.is_this_copy(tip) && self.branch.has(&tip.record)
    }

    /// Returns this worktree's reservation for the current branch, even if it has expired or been merged.
    pub fn own_reservation(&self) -> Result<Option<&Reservation>> {
        self.branch.hold(&self.view, &self.viewer)
    }

    /// Finds out which files are shared, among `paths` and all the paths that are held.
    pub fn shared_files<P: AsRef<str>>(&self, paths: &[P]) -> Result<SharedFiles> {
        self.checkout.shared_files(&self.view, self.now, paths, &[])
    }

    /// Finds each of `paths` that somebody else or another worktree has reserved, and that this worktree and its
    /// lanes have not.
    pub fn held_by_others(&self, paths: &[String]) -> Result<Vec<Overlap>> {
        Ok(self.viewer.held_by_others(&self.view, &self.shared_files(paths)?, paths, self.now))
    }

    /// Finds each of `paths` that is reserved for some other worktree.
    pub fn held_elsewhere<P: AsRef<str>>(&self, paths: &[P]) -> Result<Vec<Overlap>> {
        let shared = self.shared_files(paths)?;
        Ok(self.viewer.held_elsewhere(&self.view, &shared, paths, self.now, |record| self.branch.has(record)))
    }

    /// Lists the overlaps that were allowed and still stand.
    pub fn allowed_overlaps(&self) -> Result<Vec<AllowedPair<'_>>> {
        let has_any =
            self.held().filter_map(Reservation::claim).any(|claim| !claim.details.allowed_overlaps.is_empty());
        Ok(if has_any { self.view.sharings(&self.shared_files::<&str>(&[])?, self.now) } else { Vec::new() })
    }

    /// Lists every path that the current branch's work has changed: committed, staged, edited or untracked.
    pub fn changed_paths(&self) -> Result<Vec<String>> {
        self.branch.changed(&self.view, &self.merges)
    }

    /// Lists the changed paths that `reserve` takes by itself, which are all but the untracked ones.
    pub fn tracked_changes(&self) -> Result<Vec<String>> {
        self.branch.tracked_changes(&self.view, &self.merges)
    }

    /// Lists the paths that the unmerged commits of `branch` change.
    pub fn committed_paths(&self, branch: &CurrentBranch<'_>) -> Result<Vec<String>> {
        branch.committed(&self.view, &self.merges)
    }

    /// Whether all of a reservation's work has been merged.
    pub fn is_merged(&self, tip: &Reservation) -> bool {
        matches!(self.merges.state_of(tip, &self.view, self.now), MergeState::Merged(_))
    }
}
