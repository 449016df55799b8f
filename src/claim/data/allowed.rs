//! The team's policy for overlaps, and the note that a reservation keeps of each overlap that it was allowed.

use schemars::JsonSchema;
use serde::Serialize;

use super::holder::Holder;
use super::path::RepoPath;
use super::record::RecordId;

/// `abcd.overlap`, from the laxest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OverlapPolicy {
    Warn,
    Conflict,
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
    pub fn parse(text: &str) -> Option<Self> {
        let (record, rest) = text.split_once(' ')?;
        let (holder, path) = rest.split_once(' ')?;
        let holder = Holder::opaque(holder).or_else(|| Holder::username(holder))?;
        Some(Self { record: RecordId::from_branch(record)?, holder, path: RepoPath::parse(path).ok()? })
    }

    pub fn stored_form(&self) -> String {
        format!("{} {} {}", self.record, self.holder.as_str(), self.path.as_str())
    }
}
