//! What an act did.

use super::plan::{Act, Grown};
use crate::claim::data::closing::Closing;
use crate::claim::data::message::Claim;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::Reservation;
use crate::object::ObjectId;

/// What an act did to one record.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub act: Act,
    pub claim: Claim,
    pub commit: ObjectId,
    /// The tip that was taken over, or that was another copy's and is released.
    pub replaced: Option<Reservation>,
    /// The paths that were not held before.
    pub added: Vec<RepoPath>,
    pub dropped: Vec<RepoPath>,
    pub growth: Grown,
    /// The overlaps that this act was allowed.
    pub allowed: Vec<Overlap>,
    /// The lapsed holds whose record or paths it took.
    pub lapsed: Vec<Reservation>,
    /// The commit that closed this record's last hold.
    pub reopens: Option<Closing>,
    /// Whether origin was read, but not its default branch.
    pub default_branch_unread: bool,
}
