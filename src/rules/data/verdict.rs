//! How two pieces of work merge, and what that means for an overlap between their reservations.
//!
//! The two are *clean* if git, with its default settings, merges both into their target in either order. They
//! *conflict* if it does not, because of the two, or if names that they add collide. Work that conflicts with its
//! target by itself is *behind* in that place.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::collision::Collision;
use super::names::NameClash;
use super::outline::touches;
use super::overlap::{Overlap, TrialResult};
use super::path::PathKey;
use crate::object::ObjectId;

/// The verdict on each rival, keyed by the commit of the rival's reservation.
pub type Verdicts = HashMap<ObjectId, Verdict>;

/// How two pieces of work merge.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The files that our side changes.
    pub ours: Arc<BTreeSet<String>>,
    /// The files that their side changes.
    pub theirs: Arc<BTreeSet<String>>,
    pub merging: Merging,
    /// Why some of the work could not be merged, if that is so.
    pub gap: Option<Gap>,
    /// Why the two cannot get in each other's way, if that is so.
    pub apart: Option<Apart>,
    /// Whether their work is in a worktree of this clone, so that all of it can be seen. This is set only in a verdict
    /// on a rival.
    pub is_in_worktree: bool,
    /// The files that a rival in this clone changes only in commits which our own work is built on.
    pub inherited: BTreeSet<String>,
    /// For each number that a rival has reserved, the next free one. There is none if our work has the rival's own file.
    pub numbers: BTreeMap<PathKey, Option<String>>,
}

/// Why no merge can be made with some work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gap {
    /// There is only a reservation, and this clone has seen none of its work.
    Unpublished,
    /// This clone lacks some history or files.
    CannotMerge,
    /// The work changes too many files, or comes from a fork and has very large files.
    TooLarge,
}

/// Why two pieces of work need no merge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Apart {
    /// One of them has all of the other.
    Stacked,
    /// They are for different target branches.
    OtherTarget,
}

/// What the merges of two versions showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Merging {
    /// The files that conflict because of the two.
    pub conflicts: BTreeSet<String>,
    /// For our side and for theirs, the files that both change and in which that side is behind.
    pub behind: [BTreeSet<String>; 2],
    /// The files in which both change the very place that is behind, so that nothing can be said until a rebase.
    pub unjudged: BTreeSet<String>,
    /// The lines that collide, if they were asked for.
    #[serde(skip)]
    pub collisions: Vec<Collision>,
    /// The names that collide. Both paths of each are among `conflicts` too.
    #[serde(skip)]
    pub names: Vec<NameClash>,
}

impl Merging {
    pub fn of_names(names: Vec<NameClash>) -> Self {
        let conflicts = names.iter().flat_map(|clash| [clash.ours.clone(), clash.theirs.clone()]).collect();
        Self { conflicts, names, ..Self::default() }
    }

    /// Adds what the merges of other files, or of other versions, showed. A file's lines are kept only once.
    pub fn add(&mut self, other: Self) {
        self.collisions
            .extend(other.collisions.into_iter().filter(|collision| !self.conflicts.contains(&collision.path)));
        self.names.extend(other.names.into_iter().filter(|clash| !self.conflicts.contains(&clash.ours)));
        self.conflicts.extend(other.conflicts);
        self.unjudged.extend(other.unjudged);
        self.behind.iter_mut().zip(other.behind).for_each(|(all, more)| all.extend(more));
    }
}

impl Verdict {
    /// Makes the verdict for work that could not be merged at all.
    pub fn unknown(gap: Gap) -> Self {
        Self { gap: Some(gap), ..Self::default() }
    }

    /// Adds the verdict on other versions of the same two pieces of work.
    pub fn combined_with(mut self, other: Self) -> Self {
        Arc::make_mut(&mut self.ours).extend(other.ours.iter().cloned());
        Arc::make_mut(&mut self.theirs).extend(other.theirs.iter().cloned());
        self.merging.add(other.merging);
        Self { gap: self.gap.or(other.gap), apart: self.apart.and(other.apart), ..self }
    }

    /// Whether some part of the work was not judged, although this clone has seen it.
    pub fn is_incomplete(&self) -> bool {
        self.gap.is_some_and(|gap| gap != Gap::Unpublished) || !self.merging.unjudged.is_empty()
    }

    /// Says what this verdict means for one overlapping path. An edit of it `is_foreseen` if the edit hook merges that
    /// edit with the rival's work by itself.
    pub fn trial_result(&self, overlap: &Overlap, is_foreseen: bool) -> TrialResult {
        let path = overlap.shared();
        if overlap.held.is_number() {
            return match self.numbers.get(&overlap.held.key()) {
                Some(None) => TrialResult::Inherited,
                next => TrialResult::NumberTaken(next.cloned().flatten()),
            };
        }
        match self.gap {
            _ if self.inherited.contains(path) => return TrialResult::Inherited,
            Some(Gap::Unpublished) => return TrialResult::Unpublished,
            Some(Gap::CannotMerge | Gap::TooLarge) => return TrialResult::Impossible,
            None => {}
        }
        let Merging { conflicts, behind, unjudged, .. } = &self.merging;
        let is_folded = overlap.by.claim().is_some_and(|rival| rival.details.folded.contains(&overlap.held));
        let is_changed_there = touches(&self.theirs, path);
        if is_foreseen && (is_changed_there || is_folded || self.is_in_worktree) {
            TrialResult::Foreseen
        } else if is_folded && !is_changed_there {
            TrialResult::OnlyFolded
        } else if !is_foreseen && !touches(&self.ours, path) {
            TrialResult::NotChangedHere
        } else if !is_changed_there {
            TrialResult::NotChangedThere
        } else if !self.ours.contains(path) && !self.theirs.contains(path) {
            TrialResult::Directory
        } else if !conflicts.is_empty() {
            TrialResult::Conflicts(conflicts.iter().cloned().collect())
        } else if !unjudged.is_empty() {
            let [ours, theirs] = behind.each_ref().map(|files| files.iter().cloned().collect());
            TrialResult::Behind { ours, theirs }
        } else {
            TrialResult::Clean
        }
    }
}
