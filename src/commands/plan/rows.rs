//! The result of `git abcd plan`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::commands::in_flight::LeftOut;
use crate::last_fetch::freshness::Age;
use crate::rules::data::names::NameClash;
use crate::work::Omission;

// The result of `git abcd plan`. No MCP tool runs tests, so its schema has none of their fields.
#[derive(Serialize, JsonSchema)]
pub struct Plan {
    /// The branches to merge, in order, for one target after another.
    pub order: Vec<String>,
    /// The branches that need work first.
    pub later: Vec<Later>,
    pub targets: Vec<TargetRow>,
    pub skipped: Vec<SkippedRow>,
    /// The worktrees whose uncommitted changes were left out.
    pub uncommitted: Vec<UncommittedRow>,
    /// The local branches that lack some of the remote's commits on them, which were left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpulled: Vec<String>,
    // How often the command was run, without the results that were remembered.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub test_runs: Option<usize>,
    // The log of each failure that did not happen again on the same files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub flaky: Vec<String>,
    #[serde(flatten)]
    pub left_out: LeftOut,
    pub view: Age,
}

impl Plan {
    pub(super) fn new(view: Age) -> Self {
        Self {
            order: Vec::new(),
            later: Vec::new(),
            targets: Vec::new(),
            skipped: Vec::new(),
            uncommitted: Vec::new(),
            unpulled: Vec::new(),
            test_runs: None,
            flaky: Vec::new(),
            left_out: LeftOut::default(),
            view,
        }
    }

    /// Whether a test was asked for, and some order is not known to pass it.
    pub fn is_unproven(&self) -> bool {
        self.targets.iter().any(|target| target.test.as_ref().is_some_and(|test| !matches!(test, Tested::Passed)))
    }
}

// The part of a plan that is for one target branch.
#[derive(Serialize, JsonSchema)]
pub struct TargetRow {
    pub name: String,
    pub order: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub test: Option<Tested>,
}

/// What the test command says of an order.
#[derive(Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Tested {
    Passed,
    /// The command fails on the target by itself.
    TargetFails(Failure),
    /// The order fails, but the results contradict each other, so nobody is blamed for that.
    Inconclusive(Failure),
}

/// A run of the test command that failed.
#[derive(Clone, Serialize)]
pub struct Failure {
    /// The file that has all of its output.
    pub log: String,
    /// The last lines of that.
    pub output: Vec<String>,
}

// Why a branch cannot be merged yet. Where there are several reasons, the first of these is given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Rebase,
    Conflict,
    Number,
    Case,
    Test,
}

// What is wrong with merging some branches.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Trouble {
    pub reason: Reason,
    /// The files that conflict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<NameClash>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub failure: Option<Failure>,
}

// A branch that needs work first.
#[derive(Serialize, JsonSchema)]
pub struct Later {
    pub branch: String,
    #[serde(flatten)]
    pub trouble: Trouble,
    /// The branches in the order that it cannot be merged with, or its target.
    pub with: Vec<String>,
    pub target: String,
    /// Whether it only waits because it is stacked on the branches in `with`. The reason is then theirs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stacked: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SkippedRow {
    pub branch: String,
    pub reason: Omission,
}

#[derive(Serialize, JsonSchema)]
pub struct UncommittedRow {
    pub worktree: String,
    pub branch: Option<String>,
}
