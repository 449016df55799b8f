//! The result of one trial merge, in the form that `git abcd conflicts` gives it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::claim::data::collision::Collision;
use crate::claim::data::flight::{BranchInFlight, Unmergeable};
use crate::claim::data::trial::Trial;

// What a trial merge showed. Results are sorted in the order of these variants.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Conflict,
    #[default]
    Unknown,
    Clean,
}

// Why it is not known whether two pieces of work conflict.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    Unpublished,
    /// The hold has paths that this work changes, and its published branch does not.
    PartlyPublished,
    CannotMerge,
    /// One side already conflicts with the target branch, in a file that both change.
    NeedsRebase,
    TooLarge,
}

/// Work that conflicts with its target branch, in files that the other side changes too.
#[derive(Serialize, JsonSchema)]
pub struct NeedsRebase {
    /// The branch's name. It is null for the work in this worktree.
    pub branch: Option<String>,
    pub files: Vec<String>,
}

// How two pieces of work merge.
#[derive(Default, Serialize, JsonSchema)]
pub struct MergeResult {
    pub result: Finding,
    pub why_unknown: Option<Unknown>,
    pub conflicts: Vec<String>,
    /// The files that both change, and that merge.
    pub clean: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs_rebase: Vec<NeedsRebase>,
    // The lines that collide, under `--diff`. No MCP tool asks for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub lines: Vec<Collision>,
}

impl MergeResult {
    /// Describes a trial merge between the branches that are named `ours` and `theirs`. `ours` is `None` for the work in
    /// this worktree.
    pub fn of(trial: Trial, ours: Option<&str>, theirs: &str) -> Self {
        let merging = match trial {
            Trial::Unpublished => return Self::unknown(Unknown::Unpublished),
            Trial::Impossible => return Self::unknown(Unknown::CannotMerge),
            Trial::Made(merging) => *merging,
        };
        let unjudged = merging.behind.files();
        let merges = |path: &&String| !merging.conflicts.contains(*path) && !unjudged.contains(*path);
        let clean = merging.ours.intersection(&merging.theirs).filter(merges).cloned().collect();
        let mut needs_rebase = Vec::new();
        for (branch, files) in [(ours, merging.behind.ours), (Some(theirs), merging.behind.theirs)] {
            if !files.is_empty() {
                needs_rebase
                    .push(NeedsRebase { branch: branch.map(str::to_owned), files: files.into_iter().collect() });
            }
        }
        let (result, why_unknown) = if !merging.conflicts.is_empty() {
            (Finding::Conflict, None)
        } else if !unjudged.is_empty() {
            (Finding::Unknown, Some(Unknown::NeedsRebase))
        } else {
            (Finding::Clean, None)
        };
        let conflicts = merging.conflicts.into_iter().collect();
        Self { result, why_unknown, conflicts, clean, needs_rebase, lines: merging.collisions }
    }

    /// Describes a trial merge with the branch in flight `theirs`, by the branch `ours` or else by this worktree.
    pub fn of_branches(trial: Trial, ours: Option<&BranchInFlight>, theirs: &BranchInFlight) -> Self {
        if ours.into_iter().chain([theirs]).any(|branch| branch.unmergeable == Some(Unmergeable::TooLarge)) {
            return Self::unknown(Unknown::TooLarge);
        }
        Self::of(trial, ours.map(|branch| branch.name.as_str()), &theirs.name)
    }

    fn unknown(why: Unknown) -> Self {
        Self { why_unknown: Some(why), ..Self::default() }
    }

    /// Whether the two pieces of work have nothing to do with each other.
    pub fn is_unrelated(&self) -> bool {
        self.result == Finding::Clean && self.clean.is_empty()
    }
}
