//! One verdict, in the form that `git abcd conflicts` gives it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::rules::data::collision::Collision;
use crate::rules::data::names::NameClash;
use crate::rules::data::verdict::{Apart, Gap, Verdict};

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
    /// One side already conflicts with the target branch, in a place that both change.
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
    /// The new paths that collide although git merges them. They are among `conflicts` too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<NameClash>,
    /// The files that both change, and that merge.
    pub clean: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs_rebase: Vec<NeedsRebase>,
    /// Whether the two are for different target branches, and so never merge with each other.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub other_target: bool,
    // The lines that collide, under `--diff`. No MCP tool asks for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub lines: Vec<Collision>,
}

impl MergeResult {
    /// Describes the verdict on the branches that are named `ours` and `theirs`. `ours` is `None` for the work in this
    /// worktree.
    pub fn of(verdict: Verdict, ours: Option<&str>, theirs: &str) -> Self {
        let Verdict { merging, gap, apart, .. } = verdict;
        let why_unknown = match gap {
            _ if !merging.conflicts.is_empty() => None,
            Some(Gap::Unpublished) => Some(Unknown::Unpublished),
            Some(Gap::CannotMerge) => Some(Unknown::CannotMerge),
            Some(Gap::TooLarge) => Some(Unknown::TooLarge),
            None => (!merging.unjudged.is_empty()).then_some(Unknown::NeedsRebase),
        };
        let result = match why_unknown {
            Some(_) => Finding::Unknown,
            None if merging.conflicts.is_empty() => Finding::Clean,
            None => Finding::Conflict,
        };
        let other_target = apart == Some(Apart::OtherTarget);
        let merges = |path: &&String| {
            gap.is_none() && !other_target && !merging.conflicts.contains(*path) && !merging.unjudged.contains(*path)
        };
        let clean = verdict.ours.intersection(&verdict.theirs).filter(merges).cloned().collect();
        let mut needs_rebase = Vec::new();
        for (branch, files) in
            [ours, Some(theirs)].into_iter().zip(merging.behind).filter(|(_, files)| !files.is_empty())
        {
            needs_rebase.push(NeedsRebase { branch: branch.map(str::to_owned), files: files.into_iter().collect() });
        }
        let conflicts = merging.conflicts.into_iter().collect();
        Self {
            result,
            why_unknown,
            conflicts,
            names: merging.names,
            clean,
            needs_rebase,
            other_target,
            lines: merging.collisions,
        }
    }

    /// Whether the two pieces of work have nothing to do with each other.
    pub fn is_unrelated(&self) -> bool {
        self.result == Finding::Clean && self.clean.is_empty() && self.needs_rebase.is_empty()
    }
}
