//! The definition of the command line. Help, man pages, completions and `docs/commands.md` are all generated from it.
//!
//! Clap turns the doc comments on these types into help text, so a note for developers must be a plain `//` comment.

mod flags;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

pub use self::flags::*;
use crate::agent::Client;

/// Reserve work on the shared remote, so that nobody does it twice
///
/// With no arguments this shows the board, and with a record id that one record. Neither uses the network.
#[derive(Parser)]
#[command(name = "git-abcd", bin_name = "git abcd", version, disable_help_subcommand = true, max_term_width = 100)]
#[command(
    after_help = "`git abcd` alone shows the board, and `git abcd PROJ-12` shows one ticket.\nExample: git switch -c PROJ-12-retry && git abcd reserve"
)]
#[command(help_template = "{about}\n{usage-heading} {usage}\n{all-args}{after-help}")]
pub struct Cli {
    /// Show this record, such as iss-42; with none, show the board
    #[arg(hide_short_help = true)]
    pub id: Option<String>,
    /// Print one JSON document on stdout
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// Count recent pull requests as work, as abcd.pullRequests does
    #[arg(long, hide_short_help = true)]
    pub pull_requests: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Cli {
    /// Whether the command line has `--pull-requests`, before the command or after it.
    pub fn asks_for_pull_requests(&self) -> bool {
        self.pull_requests
            || match &self.command {
                Some(Command::Reserve(args)) => args.counted.pull_requests,
                Some(Command::Peers(args)) => args.counted.pull_requests,
                Some(Command::Check(args)) => args.counted.pull_requests,
                Some(Command::Conflicts(args)) => args.counted.pull_requests,
                _ => false,
            }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Reserve this branch's work, or a ticket that you name
    ///
    /// With nothing after it, this takes the record from the branch, and every path that the work has changed. Run it
    /// again as the work grows. A reservation ends when its work is merged, when its lease lapses, or when it is
    /// released. Exit 3 means that somebody else has the record or one of the paths.
    #[command(
        after_help = "Examples:\n  git abcd reserve\n  git abcd reserve --add src/queue.rs --note 'retry on a full disk'\n  git abcd reserve iss-42 --footprint src/queue.rs docs\n  git abcd reserve --release"
    )]
    Reserve(ReserveArgs),
    /// Extend this branch's reservation, or those that you name
    #[command(after_help = "Example:\n  git abcd renew --lease 8h")]
    Renew(RenewArgs),
    /// Give up this branch's reservation, or those that you name
    #[command(after_help = "Example:\n  git abcd release PROJ-12")]
    Release(ReleaseArgs),
    /// Fetch, and list everybody's reservations and unmerged branches
    #[command(after_help = "Example:\n  git abcd peers --offline --json")]
    Peers(PeersArgs),
    /// Say who else holds these paths; exit 3 if anybody does
    ///
    /// It reads the last view and no network, so it is quick enough for a pre-commit hook or an editor.
    #[command(
        after_help = "Examples:\n  git abcd check src/queue.rs\n  git abcd check --staged\n  git abcd check --range origin/main...HEAD --branch \"$BRANCH\""
    )]
    Check(CheckArgs),
    /// Try this work against everybody else's; exit 3 on a conflict
    ///
    /// It merges this worktree's work, uncommitted files included, with every other branch in flight, with this clone's
    /// other worktrees and with the default branch. No file, index or branch of yours changes.
    #[command(after_help = "Examples:\n  git abcd conflicts --diff\n  git abcd conflicts --all --pull-requests")]
    Conflicts(ConflictsArgs),
    /// Show who has held a record, newest first
    #[command(after_help = "Example:\n  git abcd log iss-42")]
    Log(IdArgs),
    /// Run a command under a reservation that is kept renewed
    ///
    /// On success the record stays held for 24 hours, for the merge. On failure, Ctrl-C or SIGTERM it is released,
    /// unless this copy held it before.
    /// The exit code is the command's, or 3 if the reservation is refused or lost; then the command is stopped.
    #[command(after_help = "Example:\n  git abcd run iss-42 --footprint src/queue.rs -- make fix")]
    Run(RunArgs),
    /// Before a merge: check that you hold a record, and renew for 24h
    #[command(after_help = "Example:\n  git abcd fence iss-42 && git push origin HEAD:main")]
    Fence(IdArgs),
    /// Release the holds of a merged branch, as from a CI job
    ///
    /// It needs no username. A merge releases a hold by itself where git can tell; this is for where it cannot.
    #[command(after_help = "Example:\n  git abcd merged \"$BRANCH\" --holder \"$AUTHOR\"")]
    Merged(MergedArgs),
    /// Reserve a record and open its lane: a branch and a worktree
    ///
    /// The footprint comes from the ledger unless it is given. Run again, it resumes the lane and renews.
    /// `build next` names the readiest planned intent, without using the network.
    #[command(
        after_help = "Examples:\n  git abcd build iss-42 --footprint src/queue.rs\n  git abcd build next --start\n  git abcd build iss-42 --release"
    )]
    Build(BuildArgs),
    /// Renew, land or tidy a lane; claim a record in a shared checkout
    #[command(subcommand, after_help = "Example:\n  git abcd implement step --land")]
    Implement(ImplementCommand),
    /// Work through the ledger's small issues, once across all machines
    ///
    /// With a command, it runs in each lane with ABCD_RECORD, ABCD_RECORD_FILE and ABCD_FOOTPRINT set, and must
    /// commit its work. Success lands the lane. Failure hands the issue back, and drains pass over it until its
    /// file changes or --retry undoes that. With no command, lanes are opened and left to you.
    #[command(
        after_help = "Examples:\n  git abcd drain --dry-run\n  git abcd drain --require-commit -- ./fix-issue.sh\n  git abcd drain --retry iss-42"
    )]
    Drain(DrainArgs),
    /// List or delete the reservation branches that ended 7 days ago
    #[command(after_help = "Example:\n  git abcd sweep --apply")]
    Sweep(SweepArgs),
    /// Set this clone up with the pre-push hook, and fetch once
    ///
    /// An existing pre-push hook is kept and still runs, except on pushes of reservations alone. Where the hooks
    /// belong to a hook manager or are shared, nothing there is edited, and the lines to add are printed.
    #[command(
        after_help = "Examples:\n  git abcd install --team\n  git abcd install --agent claude --agent codex\n  git abcd install --remote upstream\n  git abcd install --guard --username bob.smith"
    )]
    Install(InstallArgs),
    /// Undo install, restoring hooks and git config
    #[command(after_help = "Examples:\n  git abcd uninstall\n  git abcd uninstall --agent codex")]
    Uninstall(UninstallArgs),
    /// Check the set-up, and say how to mend each problem
    #[command(after_help = "Example:\n  git abcd doctor")]
    Doctor,
    /// List each setting in force, and where it comes from
    #[command(after_help = "Example:\n  git abcd settings")]
    Settings,
    /// Run the command in abcd.preflight, so that HEAD may be pushed
    #[command(after_help = "Example:\n  git config abcd.preflight 'cargo test' && git abcd preflight")]
    Preflight,
    /// Serve these commands to a coding agent, as MCP tools
    ///
    /// An agent's client runs this, and speaks to it on standard input and output. `git abcd install --agent NAME`
    /// sets that up. It acts only in the worktrees of the clone that it is started in.
    #[command(after_help = "Example:\n  git abcd install --agent claude")]
    Mcp,
    /// Answer an agent's client, before an edit or as a session starts
    #[command(hide = true)]
    Hook {
        #[arg(value_parser = client_parser())]
        client: Client,
    },
    /// Watch over the command of a `run` or a `drain`
    #[command(hide = true)]
    Warden {
        orders: std::path::PathBuf,
        report: std::path::PathBuf,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Fetch in the background, for an agent's hook
    #[command(hide = true)]
    AutoFetch,
    /// List the ids in the view, for completions
    #[command(hide = true)]
    Ids,
    /// Write the man pages and shell completions under DIR/share
    #[command(hide = true)]
    Generate {
        /// A prefix, such as ~/.local
        dir: std::path::PathBuf,
    },
    /// Watch two people use it, on a temporary remote
    #[command(after_help = "Example:\n  git abcd demo")]
    Demo,
}
