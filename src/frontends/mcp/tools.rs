//! The MCP tools. Each is a struct of arguments, and a [`ToolCall`] implementation that calls an operation.
//!
//! The schemas are generated from these types, and the model reads their doc comments. A note for developers on one of
//! them must be a plain `//` comment.

use std::ffi::OsString;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::{OfferedTool, ToolCall, offer};
use crate::commands::board::ThisBranch;
use crate::commands::check::{CheckPaths, Checked, Paths};
use crate::commands::conflicts::{Conflicts, ConflictsOptions};
use crate::commands::edit::waiting::{Waited, wait};
use crate::commands::in_flight::{BranchRow, LeftOut};
use crate::commands::look::Listing;
use crate::commands::manage::Which;
use crate::commands::plan::PlanOptions;
use crate::commands::plan::rows::Plan;
use crate::commands::rows::{Acts, Row};
use crate::commands::similar::Similar;
use crate::commands::{self, Context, ReserveArgs};
use crate::error::{Error, Result};
use crate::last_fetch::freshness::Age;
use crate::work::Selection;

/// The most reservations that one result lists, because a model's context is small.
const MOST_HOLDS: usize = 100;
/// The most branches in flight that one result lists.
const MOST_BRANCHES: usize = 15;

/// The most seconds that one call of `wait` waits. The least patient clients give up on a call after 60.
const LONGEST_WAIT: u64 = 45;

/// Returns every tool. None of them can take over, overlap on purpose or sweep, because those are a person's decisions.
pub fn all() -> Vec<OfferedTool> {
    vec![
        offer::<ReserveCall>(),
        offer::<ReleaseCall>(),
        offer::<RenewCall>(),
        offer::<PeersCall>(),
        offer::<CheckCall>(),
        offer::<ConflictsCall>(),
        offer::<StatusCall>(),
        offer::<WaitCall>(),
        offer::<PlanCall>(),
        offer::<SimilarCall>(),
    ]
}

fn os_strings(paths: Vec<String>) -> Vec<OsString> {
    paths.into_iter().map(Into::into).collect()
}

/// Selects the reservation with this id, or the current branch's if there is no id.
fn which_reservation(id: Option<String>) -> Which {
    id.map_or(Which::ThisBranch, |id| Which::Named(vec![id]))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ReserveCall {
    /// Files and directories to add to the reservation; they need not exist yet. With none, the tracked files that
    /// changed.
    paths: Vec<String>,
    /// Paths to give up.
    drop: Vec<String>,
    /// An id such as PROJ-12, iss-42 or wip-retry. With none, the branch's own.
    id: Option<String>,
    /// A few words that everybody sees beside the reservation.
    note: Option<String>,
    /// How long to keep it, from 1m to 24h.
    lease: Option<String>,
}

impl ToolCall for ReserveCall {
    type Result = Acts;
    const NAME: &'static str = "reserve";
    const ABOUT: &'static str = "Reserve files for this branch's work before you change them, and renew its reservation. A refusal says who has them.";
    const IS_READ_ONLY: bool = false;
    const IS_DESTRUCTIVE: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Acts> {
        let args = ReserveArgs {
            changed: self.paths.is_empty() && self.drop.is_empty(),
            ids: Vec::from_iter(self.id),
            add: os_strings(self.paths),
            drop: os_strings(self.drop),
            note: self.note,
            lease: self.lease,
            ..ReserveArgs::default()
        };
        commands::reserve::reserve(context, &args, None)
    }

    fn shortfall(acts: &Acts) -> Option<&Error> {
        acts.shortfall()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ReleaseCall {
    /// With none, the branch's own.
    id: Option<String>,
}

impl ToolCall for ReleaseCall {
    type Result = Acts;
    const NAME: &'static str = "release";
    const ABOUT: &'static str =
        "Give up this worktree's reservation, when the work is abandoned. A merge releases it by itself.";
    const IS_READ_ONLY: bool = false;
    const IS_DESTRUCTIVE: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Acts> {
        commands::manage::release(context, &which_reservation(self.id), false)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RenewCall {
    /// With none, the branch's own.
    id: Option<String>,
    /// How long to keep it from now, from 1m to 24h.
    lease: Option<String>,
}

impl ToolCall for RenewCall {
    type Result = Acts;
    const NAME: &'static str = "renew";
    const ABOUT: &'static str = "Extend this worktree's reservation, keeping its paths.";
    const IS_READ_ONLY: bool = false;

    fn perform(self, context: &Context<'_>) -> Result<Acts> {
        let args = ReserveArgs { lease: self.lease, ..ReserveArgs::default() };
        commands::manage::renew(context, &which_reservation(self.id), &args)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PeersCall {
    /// Use the last fetch, and do not fetch again.
    offline: bool,
}

// The result of `peers` and `status`.
#[derive(Serialize, JsonSchema)]
struct Holds {
    /// Only for `status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    this_branch: Option<ThisBranch>,
    /// Those that keep others off their paths.
    reservations: Vec<Row>,
    /// How many more there are; `check` finds those on any path.
    omitted: usize,
    /// The newest unmerged branches and pull requests, reserved or not. They forbid nothing.
    branches: Vec<BranchRow>,
    #[serde(flatten)]
    left_out: LeftOut,
    view: Age,
    // Why the fetch failed, if it did.
    #[serde(skip)]
    failure: Option<Error>,
}

impl From<Listing> for Holds {
    /// Keeps only the reservations that are still held, with this worktree's first, up to [`MOST_HOLDS`].
    fn from(Listing { mut reservations, mut branches, mut left_out, view, .. }: Listing) -> Self {
        reservations.retain(|row| row.tip.is_held(row.wording.now));
        reservations.sort_by_key(|row| !row.wording.viewer.is_this_copy(&row.tip));
        let omitted = reservations.split_off(reservations.len().min(MOST_HOLDS)).len();
        left_out.branches_left_out += branches.split_off(branches.len().min(MOST_BRANCHES)).len();
        Self { this_branch: None, reservations, omitted, branches, left_out, view, failure: None }
    }
}

impl ToolCall for PeersCall {
    type Result = Holds;
    const NAME: &'static str = "peers";
    const ABOUT: &'static str = "Fetch, and list who has reserved what and which branches are unmerged. The edit hook and `check` use what this fetches.";
    const IS_READ_ONLY: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Holds> {
        let commands::look::Peers { listing, failure } = commands::look::peers(context, self.offline)?;
        let failure = failure.map(|cause| cause.context("could not fetch, so this is from the last fetch"));
        Ok(Holds { failure, ..listing.into() })
    }

    fn shortfall(holds: &Holds) -> Option<&Error> {
        holds.failure.as_ref()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct CheckCall {
    /// Files and directories. With none, all that the work has changed.
    paths: Vec<String>,
}

impl ToolCall for CheckCall {
    type Result = Checked;
    const NAME: &'static str = "check";
    const ABOUT: &'static str =
        "Say who else has reserved these paths, as of the last fetch. Leave any that are under `overlaps` alone.";
    const IS_READ_ONLY: bool = true;
    const USES_NETWORK: bool = false;

    fn perform(self, context: &Context<'_>) -> Result<Checked> {
        let paths = if self.paths.is_empty() { Paths::Changed } else { Paths::Typed(os_strings(self.paths)) };
        let mut checked = commands::check::check(context, &CheckPaths { paths, branch: None, holder: None })?;
        checked.branches.truncate(MOST_BRANCHES);
        Ok(checked)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ConflictsCall {
    /// Use the branches as last seen, and do not fetch.
    offline: bool,
}

impl ToolCall for ConflictsCall {
    type Result = Conflicts;
    const NAME: &'static str = "conflicts";
    const ABOUT: &'static str = "Try merging this work, uncommitted files included, with everybody else's and with the default branch. No file changes.";
    const IS_READ_ONLY: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Conflicts> {
        let options = ConflictsOptions { offline: self.offline, ..ConflictsOptions::default() };
        let mut found = commands::conflicts::conflicts(context, options)?;
        found.branches.retain(|other| !other.merge.is_unrelated());
        found.left_out.branches_left_out += found.branches.split_off(found.branches.len().min(MOST_BRANCHES)).len();
        Ok(found)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatusCall {}

impl ToolCall for StatusCall {
    type Result = Holds;
    const NAME: &'static str = "status";
    const ABOUT: &'static str = "Show this branch's reservation, the changes that it does not cover, and what others have reserved, as of the last fetch.";
    const IS_READ_ONLY: bool = true;
    const USES_NETWORK: bool = false;

    fn perform(self, context: &Context<'_>) -> Result<Holds> {
        let board = commands::board::board(context, false)?;
        Ok(Holds { this_branch: board.this_branch, ..board.listing.into() })
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WaitCall {
    /// Reserved files to wait for, besides those whose edits were denied.
    paths: Vec<String>,
    /// How long to wait at most. The default is also the limit: 45.
    seconds: Option<f64>,
}

impl ToolCall for WaitCall {
    type Result = Waited;
    const NAME: &'static str = "wait";
    const ABOUT: &'static str = "After an edit was denied, wait until the way is clear for it. It fetches meanwhile. If `clear` is false, call it again or do other work.";
    const IS_READ_ONLY: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Waited> {
        let longest = Duration::from_secs(LONGEST_WAIT);
        let patience =
            self.seconds.map_or(longest, |seconds| Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(longest));
        // Not even a fetch that hangs may outlast the client's patience.
        context.runner().deadline.limit_to(longest + Duration::from_secs(5));
        wait(context, &os_strings(self.paths), patience.min(longest))
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PlanCall {
    /// With none, this clone's own recent branches.
    branches: Vec<String>,
    /// Plan for everybody's work.
    all: bool,
    /// Use the branches as last seen, and do not fetch.
    offline: bool,
}

impl ToolCall for PlanCall {
    type Result = Plan;
    const NAME: &'static str = "plan";
    const ABOUT: &'static str =
        "Say in what order to merge branches, and which need work first. It merges nothing, and runs no tests.";
    const IS_READ_ONLY: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Plan> {
        let selection = Selection { names: self.branches, takes_all: self.all };
        commands::plan::plan(context, &PlanOptions { selection, offline: self.offline, ..PlanOptions::default() })
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SimilarCall {
    /// The task in a line, with the names and issue numbers that it involves. With none, this branch's work.
    words: Option<Words>,
    /// Use the last fetch, and do not fetch again.
    offline: bool,
}

// The schema asks for one text. A model that goes by the argument's name may send a list.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(with = "String", inline)]
enum Words {
    Text(String),
    List(Vec<String>),
}

impl ToolCall for SimilarCall {
    type Result = Similar;
    const NAME: &'static str = "similar";
    const ABOUT: &'static str = "Before you start a task, ask whether anybody is doing it or has just merged it. If a result is `likely`, look at it and tell the person.";
    const IS_READ_ONLY: bool = true;

    fn perform(self, context: &Context<'_>) -> Result<Similar> {
        let words = self.words.map(|words| match words {
            Words::Text(text) => text,
            Words::List(list) => list.join(" "),
        });
        commands::similar::similar(context, words.as_deref().filter(|words| !words.is_empty()), self.offline)
    }
}
