//! The push, and finding out what came of one that failed.

use tracing::debug;

use super::backend::{Backend, Failure, TransactionResult};
use super::moves::{Arrival, PlannedCommit};
use super::transaction::{JITTER, Transaction};
use crate::claim::data::view::RequestView;
use crate::error::{Code, Error};
use crate::git::{Pushed, RefUpdate};

pub enum Delivery {
    Landed(Arrival),
    /// Somebody else moved a branch first. With the view that shows it.
    Overtaken(Box<RequestView>),
}

impl<B: Backend> Transaction<'_, B> {
    /// Pushes. Rule 8: what came of a failed push is read from origin, never from git's wording.
    pub(super) fn deliver(
        &mut self,
        moves: &[PlannedCommit],
        mut lane: Option<&RefUpdate>,
    ) -> TransactionResult<Delivery> {
        let updates: Vec<RefUpdate> = moves.iter().map(PlannedCommit::update).collect();
        // A rejection with the tip unmoved may be a rival's lock on it, so it earns one more try.
        let mut second_try = lane.is_none();
        loop {
            let (cause, rejected) = match self.backend.push(&updates, lane)? {
                Pushed::Landed { created } => return Ok(Delivery::Landed(Arrival::Reported { created })),
                Pushed::NotAtomic if lane.take().is_some() => {
                    self.atomic = false;
                    continue;
                }
                Pushed::NotAtomic => {
                    return Err(Error::new(
                        Code::Rejected,
                        "the remote cannot update several branches at once",
                        "give the records one command each",
                    )
                    .into());
                }
                Pushed::Rejected(cause) => (cause, true),
                Pushed::Failed(cause) => (cause, false),
            };
            debug!("the push failed, so its outcome is read from the remote");
            let Ok(view) = self.backend.fetch(self.request) else {
                return Err(Failure::Unknown(
                    "the push failed and the remote could not be read, so it may have landed or not",
                    cause,
                ));
            };
            if moves.iter().any(|made| made.has_landed(&view)) {
                return Ok(Delivery::Landed(Arrival::Discovered));
            }
            if !moves.iter().all(|made| made.is_unmoved(&view)) {
                return Ok(Delivery::Overtaken(Box::new(view)));
            }
            if cause.code == Code::UnknownOutcome {
                return Err(Failure::Unknown("the remote does not show the push, but may yet apply it", cause));
            }
            if !(rejected && std::mem::take(&mut second_try)) {
                return Err(cause.into());
            }
            self.backend.pause(JITTER);
        }
    }

    /// Where origin lacks atomic pushes, the lane follows the renewal.
    pub(super) fn push_lane_alone(&self) -> TransactionResult<()> {
        let Some(lane) = self.lane else { return Ok(()) };
        match self.backend.push(&[], Some(lane))? {
            Pushed::Rejected(cause) | Pushed::Failed(cause) => Err(cause.into()),
            Pushed::Landed { .. } | Pushed::NotAtomic => Ok(()),
        }
    }
}
