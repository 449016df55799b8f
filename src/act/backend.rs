//! All that a transaction knows of the world, so that the simulation drives the very code that ships.

use std::time::Duration;

use crate::claim::data::message::Claim;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::Request;
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::trial::Trials;
use crate::claim::data::view::RequestView;
use crate::claim::rules::plan::Progress;
use crate::claim::rules::refusal::Refusal;
use crate::error::{Error, Result};
use crate::git::{Pushed, RefUpdate};
use crate::object::ObjectId;
use crate::text::Time;

/// The clock, the disk and origin, as one copy meets them.
pub trait Backend {
    type Lock;

    fn now(&self) -> Time;
    /// Waits a random time, `at_most` long.
    fn pause(&self, at_most: Duration);
    /// Keeps this copy's other acts off these records.
    fn lock(&self, records: &[RecordId]) -> Result<Self::Lock>;
    /// As much of the last view as the request needs, without a connection.
    fn recall(&self, request: &Request) -> Result<RequestView>;
    /// Neither this view nor that infers any merge.
    fn fetch(&self, request: &Request) -> Result<RequestView>;
    /// Returns those of `tips` whose work has been merged, wholly or partly. Clones may have different evidence, so
    /// nothing may rest on this until it has been pushed onto the very tip that was judged.
    fn merged(&self, tips: &[&Reservation], view: &RequestView) -> Result<Vec<(RecordId, MergeState)>>;
    /// Writes the state of this copy's work into a claim that is about to be pushed.
    fn record_work(&self, claim: &mut Claim, view: &RequestView);
    /// How the work of `record` merges with that of the rivals in `refused`. A rival that is not worth asking is left out.
    fn trials(&self, record: &RecordId, refused: &[&Overlap], view: &RequestView) -> Result<Trials>;
    /// How far the work of this copy's own `commit` has got.
    fn progress(&self, record: &RecordId, commit: ObjectId, view: &RequestView) -> Result<Progress>;
    /// The commit that this copy last confirmed, or renewed in time.
    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>>;
    fn note(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()>;
    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId>;
    /// Pushes the reservations and the lane, all or none.
    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed>;
}

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    /// Nothing that this act pushed stands on origin.
    Failed(Error),
    /// Something may. With what is known of it.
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

pub type TransactionResult<T> = std::result::Result<T, Failure>;
