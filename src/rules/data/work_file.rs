//! What a worktree remembers about one of its reservations, beyond what the reservation itself says.

use serde::{Deserialize, Serialize};

use super::path::RepoPath;
use super::record::RecordId;

/// The local notes on one reservation. They are stored as JSON, by `work/stored.rs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkFile {
    /// The local branch. It is `None` for the default branch, or a detached HEAD.
    pub branch: Option<String>,
    /// The record of the lane that the reservation was made in.
    pub lane: Option<RecordId>,
    /// The reserved paths that `reserve` found by itself. All the others were typed.
    pub found: Vec<RepoPath>,
    /// The found paths that are directories, each standing for many changed files.
    pub folded: Vec<RepoPath>,
    /// The found files that an agent has reserved, and that have not been seen changed yet. They stay reserved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub awaiting_edit: Vec<RepoPath>,
    /// The paths that the person has dropped. They stay out of the reservation until they are added again.
    pub dropped: Vec<RepoPath>,
}
