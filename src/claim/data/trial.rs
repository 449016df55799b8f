//! What a trial merge showed, and what that means for an overlap.

use std::collections::{BTreeSet, HashMap};

use super::overlap::{Overlap, TrialResult};
use crate::object::ObjectId;

/// By the commit of the rival's reservation.
pub type Trials = HashMap<ObjectId, Trial>;

/// This copy's work beside one rival's.
#[derive(Clone, Debug)]
pub enum Trial {
    /// The remote has no commit of theirs.
    Unpublished,
    /// This clone cannot merge the two, as where it has no commit that they share.
    Impossible,
    Made(Merging),
}

/// The files that each side changes, and those that conflict.
#[derive(Clone, Debug, Default)]
pub struct Merging {
    pub ours: BTreeSet<String>,
    pub theirs: BTreeSet<String>,
    pub conflicts: BTreeSet<String>,
}

/// Whether any of `files` is `path` or lies beneath it.
pub fn touches(files: &BTreeSet<String>, path: &str) -> bool {
    let below = format!("{path}/");
    files.contains(path) || files.range(below.clone()..).next().is_some_and(|file| file.starts_with(&below))
}

impl Trial {
    pub fn trial_result(&self, overlap: &Overlap) -> TrialResult {
        let Merging { ours, theirs, conflicts } = match self {
            Self::Unpublished => return TrialResult::Unpublished,
            Self::Impossible => return TrialResult::Impossible,
            Self::Made(merging) => merging,
        };
        let path = overlap.shared();
        let is_folded = overlap.by.claim().is_some_and(|rival| rival.details.folded.contains(&overlap.held));
        match touches(theirs, path) {
            false if is_folded => TrialResult::OnlyFolded,
            _ if !touches(ours, path) => TrialResult::NotChangedHere,
            false => TrialResult::NotChangedThere,
            true if !ours.contains(path) && !theirs.contains(path) => TrialResult::Directory,
            true if conflicts.is_empty() => TrialResult::Clean,
            true => TrialResult::Conflicts(conflicts.iter().cloned().collect()),
        }
    }
}
