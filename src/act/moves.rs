//! One commit on its way to origin, and how it got there.

use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::claim::rules::plan::Plan;
use crate::git::{RefUpdate, Remote};
use crate::object::ObjectId;
use crate::text::Time;

/// A plan, with the commit written for it.
pub struct PlannedCommit {
    pub plan: Plan,
    pub commit: ObjectId,
}

impl PlannedCommit {
    pub fn record(&self) -> &RecordId {
        &self.plan.claim.record
    }

    pub fn update(&self) -> RefUpdate {
        RefUpdate { name: Remote::head(&Remote::branch(self.record())), to: self.commit, replaces: None }
    }

    pub fn tip<'a>(&self, view: &'a View) -> Option<&'a Reservation> {
        view.reservations.get(self.record())
    }

    pub fn is_tip(&self, view: &View) -> bool {
        self.tip(view).is_some_and(|tip| tip.commit == self.commit)
    }

    pub fn has_landed(&self, view: &View) -> bool {
        self.is_tip(view) || self.tip(view).is_some_and(|tip| tip.parent == Some(self.commit))
    }

    /// Whether the branch is still where the plan found it.
    pub fn is_unmoved(&self, view: &View) -> bool {
        self.tip(view).map(|tip| tip.commit) == self.plan.over.as_ref().map(|tip| tip.commit)
    }
}

/// How a push reached origin.
pub enum Arrival {
    /// Git reported it, with the branches that it created.
    Reported { created: Vec<String> },
    /// The reply was lost, and a read found the commits.
    Discovered,
}

impl Arrival {
    pub fn created(&self, pushed: &PlannedCommit) -> bool {
        matches!(self, Self::Reported { created } if created.contains(&Remote::head(&Remote::branch(pushed.record()))))
    }

    /// Rule 5: whether the push continued a confirmed hold with no gap in which a rival could win.
    pub fn is_unbroken(&self, pushed: &PlannedCommit, now: Time) -> bool {
        matches!(self, Self::Reported { .. })
            && !self.created(pushed)
            && pushed.plan.trusted_until.is_some_and(|expiry| now < expiry)
            // A lease that was shortened may end before the old one.
            && now < pushed.plan.claim.term.expires_at
    }
}
