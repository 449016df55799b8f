//! Pushing a transaction's commits, and finding out what really happened when the push fails.

use tracing::debug;

use super::backend::{Backend, Failure, TransactionResult};
use super::planned_commit::{Arrival, PlannedCommit};
use super::steps::{JITTER, Transaction};
use crate::error::{Code, Error};
use crate::git::{Pushed, RefUpdate};
use crate::rules::data::view::RequestView;

/// What happened to a push.
pub enum Delivery {
    /// The commits reached the remote.
    Landed(Arrival),
    /// Somebody else moved one of the branches first, as this newly fetched view shows.
    Overtaken(Box<RequestView>),
}

impl<B: Backend> Transaction<'_, B> {
    /// Pushes `commits`, together with `lane` if the remote supports atomic pushes.
    ///
    /// Rule 8: if the push fails, a fetch decides what happened, and git's error message never does. For example, the
    /// connection may have broken after the remote accepted the push.
    pub(super) fn deliver(
        &mut self,
        commits: &[PlannedCommit],
        mut lane: Option<&RefUpdate>,
    ) -> TransactionResult<Delivery> {
        let updates: Vec<RefUpdate> = commits.iter().map(PlannedCommit::ref_update).collect();
        // If the push is rejected although no branch has moved, a rival's push may have had the ref locked. That is
        // worth one more try, unless the push includes a lane.
        let mut may_retry = lane.is_none();
        loop {
            let pushed = self.backend.push(&updates, lane)?;
            let was_rejected = matches!(pushed, Pushed::Rejected(_));
            let cause = match pushed {
                Pushed::Landed { created } => return Ok(Delivery::Landed(Arrival::Reported { created })),
                Pushed::NotAtomic if lane.is_some() => {
                    lane = None;
                    self.supports_atomic = false;
                    continue;
                }
                Pushed::NotAtomic => return Err(not_atomic_error().into()),
                Pushed::Rejected(cause) | Pushed::Failed(cause) => cause,
            };

            debug!("the push failed, so its outcome is read from the remote");
            let Ok(view) = self.backend.fetch(self.request) else {
                return Err(Failure::Unknown(
                    "the push failed and the remote could not be read, so it may have landed or not",
                    cause,
                ));
            };
            if commits.iter().any(|planned| planned.has_landed(&view)) {
                return Ok(Delivery::Landed(Arrival::Discovered));
            }
            if !commits.iter().all(|planned| planned.is_unmoved(&view)) {
                return Ok(Delivery::Overtaken(Box::new(view)));
            }
            if cause.code == Code::UnknownOutcome {
                return Err(Failure::Unknown("the remote does not show the push, but may yet apply it", cause));
            }
            if !was_rejected || !may_retry {
                return Err(cause.into());
            }
            may_retry = false;
            self.backend.pause(JITTER);
        }
    }

    /// Pushes the lane by itself, if it has not been pushed yet. This follows the renewal when the remote has no atomic
    /// pushes.
    pub(super) fn push_lane_alone(&self) -> TransactionResult<()> {
        let Some(lane) = self.lane else { return Ok(()) };
        match self.backend.push(&[], Some(lane))? {
            Pushed::Rejected(cause) | Pushed::Failed(cause) => Err(cause.into()),
            Pushed::Landed { .. } | Pushed::NotAtomic => Ok(()),
        }
    }
}

/// Builds the error for a request that names several records, when the remote has no atomic pushes.
fn not_atomic_error() -> Error {
    Error::new(Code::Rejected, "the remote cannot update several branches at once", "run one command for each id")
}
