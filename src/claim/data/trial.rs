//! What a trial merge showed, and what that means for an overlap. A trial merge is made only to see whether it
//! conflicts.

use std::collections::{BTreeSet, HashMap};

use super::collision::Collision;
use super::overlap::{Overlap, TrialResult};
use super::shared::directories_above;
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
    Made(Box<Merging>),
}

/// The files that each side changes, and those that conflict.
///
/// Work that is behind its target can fail to merge with anything, which says nothing about the other side. So a file
/// is only among `conflicts` if each side by itself merges with the target there.
#[derive(Clone, Debug, Default)]
pub struct Merging {
    pub ours: BTreeSet<String>,
    pub theirs: BTreeSet<String>,
    pub conflicts: BTreeSet<String>,
    pub behind: Behind,
    /// Those of the files in `behind` in which the two sides, just as they are, do not merge either. This is only
    /// worked out for reservations, where it decides whether an overlap is allowed.
    pub clashes: BTreeSet<String>,
    /// The lines that collide, if they were asked for.
    pub collisions: Vec<Collision>,
}

/// The files that both sides change, and that cannot be judged because one side already conflicts with the target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Behind {
    /// The files in which our side conflicts with the target.
    pub ours: BTreeSet<String>,
    /// The files in which their side conflicts with the target.
    pub theirs: BTreeSet<String>,
}

impl Behind {
    /// Lists the files of both sides.
    pub fn files(&self) -> BTreeSet<String> {
        &self.ours | &self.theirs
    }
}

impl Merging {
    /// Adds the result of a merge with another branch of the same rival.
    pub fn absorb(&mut self, other: Self) {
        self.ours.extend(other.ours);
        self.theirs.extend(other.theirs);
        self.conflicts.extend(other.conflicts);
        self.behind.ours.extend(other.behind.ours);
        self.behind.theirs.extend(other.behind.theirs);
        self.clashes.extend(other.clashes);
        self.collisions.extend(other.collisions);
    }
}

/// The files that one side of a merge changes.
#[derive(Clone, Default)]
pub struct Changes {
    pub all: BTreeSet<String>,
    pub deleted: BTreeSet<String>,
}

impl Changes {
    pub fn add(&mut self, path: String, is_deleted: bool) {
        if is_deleted {
            self.deleted.insert(path.clone());
        }
        self.all.insert(path);
    }

    /// Adds all the changes of `other`.
    pub fn absorb(&mut self, other: Self) {
        self.all.extend(other.all);
        self.deleted.extend(other.deleted);
    }

    /// Whether a change to `path` could collide with these: one of them is at `path`, inside it, or above it.
    pub fn may_collide_with(&self, path: &str) -> bool {
        touches(&self.all, path) || directories_above(path).any(|dir| self.all.contains(dir))
    }
}

/// Whether any of `files` is `path` or lies beneath it.
pub fn touches(files: &BTreeSet<String>, path: &str) -> bool {
    let below = format!("{path}/");
    files.contains(path) || files.range(below.clone()..).next().is_some_and(|file| file.starts_with(&below))
}

impl Trial {
    /// Says what this trial means for one overlapping path.
    pub fn trial_result(&self, overlap: &Overlap) -> TrialResult {
        let Merging { ours, theirs, conflicts, behind, clashes, .. } = match self {
            Self::Unpublished => return TrialResult::Unpublished,
            Self::Impossible => return TrialResult::Impossible,
            Self::Made(merging) => &**merging,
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
        } else if !conflicts.is_empty() {
            TrialResult::Conflicts(conflicts.iter().cloned().collect())
        } else if !clashes.is_empty() {
            let listed = |files: &BTreeSet<String>| files.intersection(clashes).cloned().collect();
            TrialResult::Behind { ours: listed(&behind.ours), theirs: listed(&behind.theirs) }
        } else {
            TrialResult::Clean
        }
    }
}
