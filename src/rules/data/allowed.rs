//! The team's policy for overlaps, and the note that a reservation keeps of each overlap that it was allowed.

use schemars::JsonSchema;
use serde::Serialize;

use super::holder::Holder;
use super::path::RepoPath;
use super::record::RecordId;

/// The setting `abcd.overlap`, which says whether two reservations may have the same path. The variants are ordered
/// from the laxest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OverlapPolicy {
    /// Every overlap is allowed, with a warning.
    Warn,
    /// An overlap is allowed if a trial merge suggests that the two pieces of work will not conflict.
    Conflict,
    /// An overlap is refused, unless the request has `--allow-overlap`.
    #[default]
    Refuse,
}

/// One path that a hold may share with one rival.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct AllowedOverlap {
    pub record: RecordId,
    pub holder: Holder,
    pub path: RepoPath,
}

impl AllowedOverlap {
    /// Reads the value of an `Abcd-Overlap` trailer, such as `PROJ-7 bob src/queue.rs`.
    pub fn parse(text: &str) -> Option<Self> {
        let (record, rest) = text.split_once(' ')?;
        let (holder, path) = rest.split_once(' ')?;
        let holder = Holder::opaque(holder).or_else(|| Holder::username(holder))?;
        Some(Self { record: RecordId::from_branch(record)?, holder, path: RepoPath::parse(path).ok()? })
    }

    /// Writes the value of an `Abcd-Overlap` trailer.
    pub fn stored_form(&self) -> String {
        format!("{} {} {}", self.record, self.holder.as_str(), self.path.as_str())
    }
}
