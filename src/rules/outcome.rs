//! The result of a successful change to a reservation.

use super::plan::{Act, Grown};
use crate::object::ObjectId;
use crate::rules::data::closing::Closing;
use crate::rules::data::message::Claim;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;

/// What a successful request did to one ticket's reservation.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub act: Act,
    /// What the reservation now says.
    pub claim: Claim,
    /// The commit that has `claim`.
    pub commit: ObjectId,
    /// The reservation that was taken over, or that another copy had and this request released.
    pub replaced: Option<Reservation>,
    /// The paths that were not reserved before.
    pub added: Vec<RepoPath>,
    /// The paths that are no longer reserved.
    pub dropped: Vec<RepoPath>,
    pub growth: Grown,
    /// The overlaps that this request was newly allowed.
    pub allowed: Vec<Overlap>,
    /// Other copies' expired reservations whose ticket or paths this request took.
    pub lapsed: Vec<Reservation>,
    /// The commit that had closed the ticket, if this request reserved it anew.
    pub reopens: Option<Closing>,
    /// Whether the fetch brought the reservations but not the default branch, so that finished tickets are not known.
    pub default_branch_unread: bool,
}

impl Outcome {
    /// Lists the records that some outcomes are for.
    pub fn records(outcomes: &[Self]) -> Vec<RecordId> {
        outcomes.iter().map(|outcome| outcome.claim.record.clone()).collect()
    }

    /// Whether this worktree has begun to hold the record, rather than renewed, handed on or released it.
    pub fn is_new(&self) -> bool {
        matches!(self.act, Act::Reserved | Act::TakenOver)
    }
}
