//! The interface between a transaction and the outside world, and the ways in which a transaction can fail.
//!
//! A transaction does no I/O of its own. That lets the simulation run exactly the code that ships.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::git::{Pushed, RefUpdate};
use crate::object::ObjectId;
use crate::rules::data::message::Claim;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::verdict::Verdicts;
use crate::rules::data::view::RequestView;
use crate::rules::plan::Progress;
use crate::rules::refusal::Refusal;
use crate::text::Time;

/// Gives a transaction access to the clock, the local state of one worktree, and the remote.
pub trait Backend {
    /// A guard that releases the lock when it is dropped.
    type Lock;

    /// Returns the time by this machine's clock, which may differ from a rival's.
    fn now(&self) -> Time;

    /// Sleeps for a random time that is no longer than `at_most`.
    fn pause(&self, at_most: Duration);

    /// Locks `records`, so that other commands in this worktree must wait before they change them.
    fn lock(&self, records: &[RecordId]) -> Result<Self::Lock>;

    /// Reads as much of the last fetch as `request` needs. It does not use the network, and infers no merges.
    fn last_fetch(&self, request: &Request) -> Result<RequestView>;

    /// Fetches the reservations from the remote. It never treats an unreleased reservation as merged.
    fn fetch(&self, request: &Request) -> Result<RequestView>;

    /// Returns those of `tips` whose work has been merged, wholly or partly, or may have been. This may fetch their
    /// branches.
    ///
    /// Another clone may have different evidence and disagree. So the caller must not rely on the answer until it has
    /// pushed the release onto the very tip that was judged.
    fn merged(&self, tips: &[&Reservation], view: &RequestView) -> Result<Vec<(RecordId, MergeState)>>;

    /// Says how much of the work of `tip`, which is this worktree's own reservation, has been merged. It reads only the
    /// disk.
    fn merged_here(&self, tip: &Reservation, view: &RequestView) -> Result<MergeState>;

    /// Writes the state of this worktree's work into a claim that is about to be pushed. `edited` are the files that an
    /// agent is about to edit.
    fn record_work(&self, claim: &mut Claim, edited: &[RepoPath], view: &RequestView);

    /// Tries merging the work for `record` with the work of each rival in `refused`. A rival is left out of the result
    /// if a trial merge with it is not worth the cost. This fetches the other rivals' branches.
    fn trials(&self, record: &RecordId, refused: &[&Overlap], view: &RequestView) -> Result<Verdicts>;

    /// Reports how this worktree's reservation `commit` would look to others.
    fn progress(&self, record: &RecordId, commit: ObjectId, view: &RequestView) -> Result<Progress>;

    /// Returns the commit that this worktree last confirmed for `record`, or renewed in time.
    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>>;

    /// Saves the commit that [`Self::confirmed`] will return for `record`. `None` forgets the saved commit.
    fn note_confirmed(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()>;

    /// Writes `claim` as a local commit, without pushing it.
    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId>;

    /// Pushes the reservation branches and the lane's branch atomically, so that all of them move or none does.
    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed>;
}

/// Why a transaction did not succeed.
#[derive(Debug)]
pub enum Failure {
    /// The rules do not allow the request, for example because somebody else has reserved the files.
    Refused(Refusal),
    /// An error stopped the transaction, and the requested change is not in effect on the remote.
    Failed(Error),
    /// An error stopped the transaction, and the change may be in effect. The text tells the user what is known.
    Unknown(&'static str, Error),
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self::Failed(cause)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The result of a transaction, or of one of its steps.
pub type TransactionResult<T> = std::result::Result<T, Failure>;
