//! The arguments and flags of each command. Clap turns the doc comments here into help text too.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use crate::agent::Client;
use crate::automation::ledger::finishing::IMPACTS;
use crate::automation::ledger::pick::NO_SEVERITY;

#[derive(Args)]
pub struct CountedArgs {
    /// Count recent pull requests as work, as abcd.pullRequests does
    #[arg(long)]
    pub pull_requests: bool,
}

#[derive(Args)]
pub struct ConflictsArgs {
    /// Do not fetch: use your last fetch
    #[arg(long)]
    pub offline: bool,
    /// Show the lines that collide
    #[arg(long)]
    pub diff: bool,
    /// Try everybody's branch against everybody else's
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub counted: CountedArgs,
}

#[derive(Args)]
pub struct StatusArgs {
    /// List all the work, however much there is
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub counted: CountedArgs,
}

#[derive(Args)]
pub struct SimilarArgs {
    /// The task, with the names and issue numbers that it involves
    pub words: Vec<String>,
    /// Do not fetch: use your last fetch
    #[arg(long)]
    pub offline: bool,
    #[command(flatten)]
    pub counted: CountedArgs,
}

#[derive(Args)]
pub struct PlanArgs {
    /// Local branches, branches of the remote, or pull requests such as '#7'
    #[arg(value_name = "BRANCH")]
    pub branches: Vec<String>,
    /// Plan for everybody's work
    #[arg(long)]
    pub all: bool,
    /// Run this shell command on the merged result [default: abcd.preflight]
    #[arg(long, value_name = "COMMAND")]
    pub test: Option<Option<String>>,
    /// Run the command again where its result is remembered
    #[arg(long, requires = "test")]
    pub fresh: bool,
    /// Do not fetch: use your last fetch
    #[arg(long)]
    pub offline: bool,
    #[command(flatten)]
    pub counted: CountedArgs,
}

// Clap puts these options in a group named after the struct, which `conflicts_with` refers to as "HoldArgs".
/// What every command that makes a new reservation accepts.
#[derive(Args)]
pub struct HoldArgs {
    /// Files and directories that the work will change; they need not exist yet
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub footprint: Vec<OsString>,
    /// How long to keep the reservation, from 1m to 24h [default: abcd.lease, or 2h]
    #[arg(long, value_name = "DURATION")]
    pub lease: Option<String>,
    /// Continue here a reservation that you made elsewhere, or that was handed to you
    #[arg(long)]
    pub take_over: bool,
    /// Allow paths that another of your own reservations has
    #[arg(long)]
    pub allow_own_overlap: bool,
    /// Take paths that somebody else has reserved, as for a hotfix; it needs a --note
    #[arg(long)]
    pub allow_overlap: bool,
    /// A few words that everybody sees beside the reservation; "" removes them
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Args)]
pub struct ReserveArgs {
    /// Such as PROJ-12, iss-42, itd-7 or wip-retry; several are reserved all or none [default: this branch's]
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub hold: HoldArgs,
    /// Reserve every tracked file that you have changed; this is the default with no ID
    #[arg(long, conflicts_with_all = ["footprint", "renew", "release"])]
    pub changed: bool,
    /// Add these files and directories to the reservation
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["footprint", "renew", "release"])]
    pub add: Vec<OsString>,
    /// Remove these from the reservation, until you add them again
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["footprint", "renew", "release"])]
    pub drop: Vec<OsString>,
    /// Pass the reservation to a colleague, who accepts it with --take-over
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["footprint", "changed", "add", "drop", "take_over", "renew", "release", "wait"])]
    pub hand_to: Option<String>,
    /// With --renew or --release: all of this worktree's reservations, in one push
    #[arg(long, conflicts_with_all = ["ids", "take_over"])]
    pub all: bool,
    /// Extend your reservation, keeping its files
    #[arg(long, conflicts_with_all = ["footprint", "take_over", "release"])]
    pub renew: bool,
    /// Give your reservation up
    #[arg(long, conflicts_with_all = ["footprint", "lease", "allow_own_overlap", "allow_overlap", "note"])]
    pub release: bool,
    /// Keep trying this long, up to 24h, while somebody else has the ticket or a path
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["renew", "release", "holder"])]
    pub wait: Option<String>,
    /// Print the name that you reserve under, and where it comes from
    #[arg(long, conflicts_with_all = ["ids", "HoldArgs", "renew", "release", "changed", "add", "drop", "hand_to", "all"])]
    pub holder: bool,
    #[command(flatten)]
    pub counted: CountedArgs,
}

#[derive(Args)]
pub struct WhichArgs {
    /// Such as PROJ-12 or iss-42 [default: this branch's]
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// All of this worktree's reservations, in one push
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
}

#[derive(Args)]
pub struct RenewArgs {
    #[command(flatten)]
    pub which: WhichArgs,
    /// How long to keep it, from 1m to 24h [default: abcd.lease, or 2h]
    #[arg(long, value_name = "DURATION")]
    pub lease: Option<String>,
    /// A few words that everybody sees beside the reservation; "" removes them
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Args)]
pub struct ReleaseArgs {
    #[command(flatten)]
    pub which: WhichArgs,
    /// Release a reservation that you made on another computer or in another worktree
    #[arg(long, conflicts_with = "all")]
    pub take_over: bool,
}

#[derive(Args)]
pub struct PeersArgs {
    /// Do not fetch: use your last fetch
    #[arg(long)]
    pub offline: bool,
    /// List reservations that were released over a day ago too
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub counted: CountedArgs,
}

// The arguments of `log` and `fence`, which take only an id.
#[derive(Args)]
pub struct IdArgs {
    /// Such as PROJ-12, iss-42, itd-7 or wip-retry [default: this branch's]
    pub id: Option<String>,
}

#[derive(Args)]
pub struct MergedArgs {
    /// The branch's name, as it was pushed
    pub branch: String,
    /// Only this person's reservations; needed for a branch in a fork
    #[arg(long, value_name = "NAME")]
    pub holder: Option<String>,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["paths", "staged", "changed", "range"]))]
pub struct CheckArgs {
    /// Files and directories
    #[arg(value_name = "PATH")]
    pub paths: Vec<OsString>,
    /// The paths that the next commit changes
    #[arg(long)]
    pub staged: bool,
    /// Every path that your work changes: uncommitted, untracked, or in commits that the default branch lacks
    #[arg(long)]
    pub changed: bool,
    /// The paths that B changes since it left A
    #[arg(long, value_name = "A...B")]
    pub range: Option<String>,
    /// The pull request's branch, whose own reservation does not count against it
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Match only this person's reservations to that branch; needed for one in a fork
    #[arg(long, value_name = "NAME", requires = "branch")]
    pub holder: Option<String>,
    #[command(flatten)]
    pub counted: CountedArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// Such as PROJ-12 or iss-42 [default: this branch's, which then gains what the command changes]
    pub id: Option<String>,
    #[command(flatten)]
    pub hold: HoldArgs,
    /// Release on success too
    #[arg(long)]
    pub release: bool,
    /// The program and its arguments; no shell reads them
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct BuildArgs {
    /// An id, or `next`
    #[arg(value_name = "ID|next")]
    pub id: String,
    #[command(flatten)]
    pub hold: HoldArgs,
    /// With `next`: build the pick, moving on if somebody else gets it first
    #[arg(long, conflicts_with = "release")]
    pub start: bool,
    /// Release the ticket and close its lane, keeping any work in it
    #[arg(long, conflicts_with = "HoldArgs")]
    pub release: bool,
}

#[derive(Subcommand)]
pub enum ImplementCommand {
    /// Make the lane's next move: renew, land, or tidy up after the merge
    ///
    /// It renews once half the lease has passed, and otherwise pushes nothing. Once the work is merged it releases the
    /// ticket and removes the worktree and branch, but never uncommitted work. Any step may be repeated.
    #[command(after_help = "Examples:\n  git abcd implement step\n  git abcd implement step iss-42 --land")]
    Step(StepArgs),
    /// Keep the other agents in this worktree off a ticket, without using the network
    #[command(after_help = "Example:\n  git abcd implement claim iss-42 --as reviewer")]
    Claim(ClaimArgs),
}

#[derive(Args)]
pub struct StepArgs {
    /// The lane's id; not needed inside a lane, or with only one
    pub id: Option<String>,
    /// The work is done: check the reservation, publish the lane, and open its pull request
    #[arg(long)]
    pub land: bool,
    /// For an issue's ledger file that has none: what was done [default: the lane's first commit subject]
    #[arg(long, value_name = "TEXT", requires = "land")]
    pub resolution: Option<String>,
    /// For a ledger file that has none [default: fix for an issue, additive for an intent]
    #[arg(long, value_name = "IMPACT", requires = "land", value_parser = IMPACTS)]
    pub impact: Option<String>,
}

#[derive(Args)]
pub struct ClaimArgs {
    /// Such as PROJ-12, iss-42, itd-7 or wip-retry
    pub id: String,
    /// The agent's name
    #[arg(long = "as", value_name = "AGENT")]
    pub agent: String,
    /// How long to claim it, from 1m to 24h [default: abcd.lease, or 2h]
    #[arg(long, value_name = "DURATION", conflicts_with = "release")]
    pub lease: Option<String>,
    /// Give the claim up
    #[arg(long)]
    pub release: bool,
}

#[derive(Args)]
pub struct DrainArgs {
    /// Show the plan as of your last fetch, and use no network
    #[arg(long)]
    pub dry_run: bool,
    /// Take at most this many issues [default: 1, or all with a command]
    #[arg(long, value_name = "N")]
    pub max: Option<std::num::NonZeroUsize>,
    /// Take issues of this severity; may be repeated
    #[arg(long, value_name = "SEVERITY", ignore_case = true, default_values = ["nitpick", "minor", NO_SEVERITY])]
    #[arg(value_parser = ["nitpick", "minor", "major", "critical", NO_SEVERITY])]
    pub severity: Vec<String>,
    /// Take only issues of this category; may be repeated, and is never security
    #[arg(long, value_name = "CATEGORY")]
    pub category: Vec<String>,
    /// How long each reservation lasts between renewals, from 1m to 24h [default: abcd.lease, or 2h]
    #[arg(long, value_name = "DURATION")]
    pub lease: Option<String>,
    /// Count it as a failure if the command succeeds and commits nothing; this is the default
    #[arg(long, requires = "command", overrides_with = "no_require_commit")]
    pub require_commit: bool,
    /// Land an issue as resolved even if the command commits nothing
    #[arg(long, requires = "command")]
    pub no_require_commit: bool,
    /// Go on after three failures in a row that changed nothing, or a preflight that fails on the default branch too
    #[arg(long, requires = "command")]
    pub keep_going: bool,
    /// Undo the hand-backs of these issues, or of all; with a command, then drain them
    #[arg(long, value_name = "ID", num_args = 0.., conflicts_with = "dry_run")]
    pub retry: Option<Vec<String>>,
    /// The program to run in each lane, and its arguments; no shell reads them
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct SweepArgs {
    /// Delete them on the remote, each only if its tip has not moved
    #[arg(long)]
    pub apply: bool,
}

#[derive(Args)]
pub struct InstallArgs {
    /// Also push through git-remote-abcd, so that the pre-push check runs even under --no-verify
    #[arg(long)]
    pub guard: bool,
    /// Save your login or e-mail address, for every repository
    #[arg(long, value_name = "NAME")]
    pub username: Option<String>,
    /// Keep the reservations on this remote, as in a fork workflow [default: origin]
    #[arg(long, value_name = "NAME")]
    pub remote: Option<String>,
    /// Also write a starter .abcdconfig, the team's settings, for you to commit
    #[arg(long)]
    pub team: bool,
    /// Use the starter settings in this clone at once, until there is a team file
    #[arg(long)]
    pub solo: bool,
    /// Also wire this agent's client, in project files for you to commit; may be repeated
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',', value_parser = client_parser())]
    pub agent: Vec<Client>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct UninstallArgs {
    /// Remove only this agent's hooks and MCP server from the project's files; may be repeated
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',', value_parser = client_parser())]
    pub agent: Vec<Client>,
    /// With --agent: say what would change, and change nothing
    #[arg(long, requires = "agent")]
    pub dry_run: bool,
}

/// Returns the parser for the name of an agent's client, such as `claude`.
pub(super) fn client_parser() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(Client::ALL.map(Client::name))
        .try_map(|name| Client::named(&name).ok_or("no such client"))
}
