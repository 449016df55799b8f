//! A reservation commit that is being pushed, and what is known about how it reached the remote.

use crate::git::{RefUpdate, Remote};
use crate::object::ObjectId;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::rules::plan::Plan;
use crate::text::Time;

/// The plan for one record, with the commit that was written for it.
pub struct PlannedCommit {
    pub plan: Plan,
    pub commit: ObjectId,
}

impl PlannedCommit {
    pub fn record(&self) -> &RecordId {
        &self.plan.claim.record
    }

    /// Returns the full name of the reservation's branch on the remote.
    fn ref_name(&self) -> String {
        Remote::head(&Remote::branch(self.record()))
    }

    /// Returns the update that fast-forwards the reservation's branch to this commit.
    pub fn ref_update(&self) -> RefUpdate {
        RefUpdate { name: self.ref_name(), to: self.commit, replaces: None }
    }

    /// Returns the tip of the reservation's branch in `view`, whoever wrote it.
    pub fn tip<'a>(&self, view: &'a View) -> Option<&'a Reservation> {
        view.reservations.get(self.record())
    }

    /// Whether this commit is the tip of its branch in `view`.
    pub fn is_tip(&self, view: &View) -> bool {
        self.tip(view).is_some_and(|tip| tip.commit == self.commit)
    }

    /// Whether `view` shows that this commit reached the remote, because it is the tip or the tip's parent.
    pub fn has_landed(&self, view: &View) -> bool {
        self.is_tip(view) || self.tip(view).is_some_and(|tip| tip.parent == Some(self.commit))
    }

    /// Whether the branch is still where it was when the plan was made.
    pub fn is_unmoved(&self, view: &View) -> bool {
        self.tip(view).map(|tip| tip.commit) == self.plan.over.as_ref().map(|tip| tip.commit)
    }
}

/// How we learned that a push reached the remote.
pub enum Arrival {
    /// Git reported success. `created` names the refs that did not exist before the push.
    Reported { created: Vec<String> },
    /// Git reported a failure, for example because the reply was lost, but a fetch then found the commits.
    Discovered,
}

impl Arrival {
    /// Whether git reported that the push created the branch of `pushed`.
    pub fn created(&self, pushed: &PlannedCommit) -> bool {
        match self {
            Self::Reported { created } => created.contains(&pushed.ref_name()),
            Self::Discovered => false,
        }
    }

    /// Whether the push continued a confirmed reservation, with no gap in which a rival could have won (Rule 5).
    ///
    /// There may have been a gap if the old lease ran out before git replied. There was also a gap if the push had to
    /// create the branch, because then somebody had deleted it.
    pub fn is_unbroken(&self, pushed: &PlannedCommit, now: Time) -> bool {
        let moved_existing_branch = matches!(self, Self::Reported { .. }) && !self.created(pushed);
        let is_within_old_lease = pushed.plan.trusted_until.is_some_and(|expiry| now < expiry);
        // A lease that was shortened may end before the old one.
        let is_within_new_lease = now < pushed.plan.claim.term.expires_at;
        moved_existing_branch && is_within_old_lease && is_within_new_lease
    }
}
