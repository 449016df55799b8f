//! What a trial merge showed, and what that means for an overlap. A trial merge is made only to see whether it
//! conflicts.

use std::collections::{BTreeSet, HashMap};

use super::overlap::{Overlap, TrialResult};
use crate::object::ObjectId;

/// The trial merge with each rival, keyed by the commit of the rival's reservation.
pub type Trials = HashMap<ObjectId, Trial>;

/// The result of trying to merge this worktree's work with one rival's.
#[derive(Clone, Debug)]
pub enum Trial {
    /// The remote has none of the rival's work.
    Unpublished,
    /// This clone cannot merge the two, for example because it lacks their merge base.
    Impossible,
    /// The merge was tried, and may or may not have had conflicts.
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
    /// Says what this trial means for one overlapping path.
    pub fn trial_result(&self, overlap: &Overlap) -> TrialResult {
        let Merging { ours, theirs, conflicts } = match self {
            Self::Unpublished => return TrialResult::Unpublished,
            Self::Impossible => return TrialResult::Impossible,
            Self::Made(merging) => merging,
        };
        let path = overlap.shared();
        let is_folded = overlap.by.claim().is_some_and(|rival| rival.details.folded.contains(&overlap.held));
        let is_changed_there = touches(theirs, path);
        if is_folded && !is_changed_there {
            TrialResult::OnlyFolded
        } else if !touches(ours, path) {
            TrialResult::NotChangedHere
        } else if !is_changed_there {
            TrialResult::NotChangedThere
        } else if !ours.contains(path) && !theirs.contains(path) {
            TrialResult::Directory
        } else if conflicts.is_empty() {
            TrialResult::Clean
        } else {
            TrialResult::Conflicts(conflicts.iter().cloned().collect())
        }
    }
}
