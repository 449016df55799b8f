//! The definition of the command line. Help, man pages, completions and `docs/commands.md` are all generated from it.
//!
//! Clap turns the doc comments on these types into help text, so a note for developers must be a plain `//` comment.

mod flags;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

pub use self::flags::*;
use crate::agent::Client;

/// Find duplicate and conflicting work early, and reserve your own
///
/// With no arguments this shows the board, and with an id it shows that ticket. Neither uses the network.
#[derive(Parser)]
#[command(name = "git-abcd", bin_name = "git abcd", version, disable_help_subcommand = true, max_term_width = 100)]
#[command(
    after_help = "`git abcd` alone shows the board, and `git abcd PROJ-12` shows one ticket.\nExample: `git abcd help reserve` explains one command."
)]
pub struct Cli {
    /// Show this ticket, such as PROJ-12; with none, show the board
    #[arg(hide_short_help = true)]
    pub id: Option<String>,
    /// Print one JSON document on stdout
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// On the board, list all the work, however much there is
    #[arg(long, hide_short_help = true)]
    pub all: bool,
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
                Some(Command::Status(args)) => args.counted.pull_requests,
                Some(Command::Peers(args)) => args.counted.pull_requests,
                Some(Command::Check(args)) => args.counted.pull_requests,
                Some(Command::Conflicts(args)) => args.counted.pull_requests,
                Some(Command::Similar(args)) => args.counted.pull_requests,
                Some(Command::Plan(args)) => args.counted.pull_requests,
                _ => false,
            }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the board: who is doing what, and what conflicts
    ///
    /// This is the same as `git abcd` alone. It uses your last fetch and no network.
    #[command(after_help = "Example:\n  git abcd status --all")]
    Status(StatusArgs),
    /// Reserve this branch's work, or a ticket that you name
    ///
    /// With no arguments, this finds the ticket in the branch's name, and reserves every file that you have changed.
    /// A new file counts once you stage it. Run it again as the work grows. A reservation ends when its work is merged,
    /// when it expires, or when you release it. Exit 3 means that somebody else has the ticket or one of the files.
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
    /// Say who else has reserved these paths
    ///
    /// It exits 3 if anybody has. It uses your last fetch and no network, so it is quick enough for a pre-commit hook.
    #[command(
        after_help = "Examples:\n  git abcd check src/queue.rs\n  git abcd check --staged\n  git abcd check --range origin/main...HEAD --branch \"$BRANCH\""
    )]
    Check(CheckArgs),
    /// Show whose work will conflict with yours
    ///
    /// It merges this worktree's work, uncommitted files included, with every other branch in flight, with this clone's
    /// other worktrees and with the default branch. It changes none of your files or branches, and exits 3 if it
    /// finds a conflict.
    #[command(after_help = "Examples:\n  git abcd conflicts --diff\n  git abcd conflicts --all --pull-requests")]
    Conflicts(ConflictsArgs),
    /// Find out whether somebody is doing the same work
    ///
    /// With words, it answers "has anybody done this?" before you start. Without, it compares this branch, uncommitted
    /// changes included. It fetches, and looks at the work in flight, at reservations' notes and at what was merged
    /// lately. `likely` is probably the same work, and `related` is worth a look. It exits 0 whatever it finds.
    #[command(after_help = "Examples:\n  git abcd similar retry failed uploads\n  git abcd similar")]
    Similar(SimilarArgs),
    /// Say in what order to merge branches, and which need work first
    ///
    /// It fetches, and plans for this clone's recent branches unless you name some. It changes no branch, worktree or
    /// index, and exits 3 if some branch has to wait. With --test, it runs a command on the merged result in a checkout
    /// of its own, and finds the branches that make it fail. That runs their code, so only the branches whose commits
    /// were made in this clone are run unless you ask for others.
    #[command(after_help = "Examples:\n  git abcd plan\n  git abcd plan retry logging --test 'cargo test'")]
    Plan(PlanArgs),
    /// Show who has reserved a ticket, newest first
    #[command(after_help = "Example:\n  git abcd log iss-42")]
    Log(IdArgs),
    /// Run a command, and keep a reservation while it runs
    ///
    /// If the command succeeds, the ticket stays reserved for 24 hours, so that you can merge. After a failure, Ctrl-C
    /// or SIGTERM it is released, unless this worktree had reserved it before. If the reservation is refused or lost,
    /// the command is stopped and the exit code is 3. Otherwise the exit code is the command's.
    #[command(after_help = "Example:\n  git abcd run iss-42 --footprint src/queue.rs -- make fix")]
    Run(RunArgs),
    /// Before you merge, check your reservation and renew it for 24h
    #[command(after_help = "Example:\n  git abcd fence iss-42 && git push origin HEAD:main")]
    Fence(IdArgs),
    /// Release the reservations of a branch that has been merged
    ///
    /// Most merges are recognised without this command. Run it in a CI job to catch the rest. It needs no username.
    #[command(after_help = "Example:\n  git abcd merged \"$BRANCH\" --holder \"$AUTHOR\"")]
    Merged(MergedArgs),
    /// Reserve a ticket, and open a lane for it
    ///
    /// A lane is a branch with its own worktree. The files come from the ledger, unless you give --footprint. If you
    /// run this again, it resumes the lane and renews the reservation.
    /// `build next` names the planned intent to start next, without using the network.
    #[command(
        after_help = "Examples:\n  git abcd build iss-42 --footprint src/queue.rs\n  git abcd build next --start\n  git abcd build iss-42 --release"
    )]
    Build(BuildArgs),
    /// Renew, publish or remove a lane
    #[command(subcommand, after_help = "Example:\n  git abcd implement step --land")]
    Implement(ImplementCommand),
    /// Work through the ledger's small issues, one lane each
    ///
    /// With a command, it runs in each lane with ABCD_RECORD, ABCD_RECORD_FILE and ABCD_FOOTPRINT set, and must
    /// commit its work. Success lands the lane. Failure hands the issue back, and drains pass over it until its
    /// file changes or --retry undoes that. With no command, lanes are opened and left to you.
    #[command(
        after_help = "Examples:\n  git abcd drain --dry-run\n  git abcd drain -- ./fix-issue.sh\n  git abcd drain --retry iss-42"
    )]
    Drain(DrainArgs),
    /// List or delete reservations that ended over 7 days ago
    #[command(after_help = "Example:\n  git abcd sweep --apply")]
    Sweep(SweepArgs),
    /// Set up this clone, your team or your coding agents
    ///
    /// This adds the pre-push check, and fetches the reservations once. Your own pre-push hook is kept, and still runs
    /// on every push of code. Hooks that are shared, or that belong to a hook manager, are never edited: you are told
    /// what to add instead.
    #[command(
        after_help = "Examples:\n  git abcd install --solo --agent claude\n  git abcd install --team\n  git abcd install --agent claude --agent codex\n  git abcd install --remote upstream\n  git abcd install --guard --username bob.smith"
    )]
    Install(InstallArgs),
    /// Undo install, restoring hooks and git config
    #[command(after_help = "Examples:\n  git abcd uninstall\n  git abcd uninstall --agent codex")]
    Uninstall(UninstallArgs),
    /// Check the set-up, and say how to fix each problem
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
    /// sets that up. It works only in the worktrees of the clone that it is started in.
    #[command(after_help = "Example:\n  git abcd install --agent claude")]
    Mcp,
    /// Show colleagues' work in your editor, as a language server
    ///
    /// An editor runs this, and speaks to it on standard input and output. It marks the files that others have
    /// reserved, and the lines that they are changing. It works beside each file's own language server.
    #[command(after_help = "Example, for Neovim:\n  vim.lsp.start({ name = 'abcd', cmd = { 'git-abcd', 'lsp' } })")]
    Lsp {
        /// Accepted for the editors that pass it; no other transport is offered
        #[arg(long, hide = true)]
        stdio: bool,
        /// Accepted for the editors that pass it; the server ends when its input does
        #[arg(long = "clientProcessId", value_name = "PID", hide = true)]
        client_process_id: Option<u32>,
    },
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
    /// Finish what must wait for a push to end, for the pre-push hook
    #[command(hide = true)]
    AfterPush { push: String },
    /// List the ids of your last fetch, for completions
    #[command(hide = true)]
    Ids,
    /// Write the man pages and shell completions under DIR/share
    #[command(hide = true)]
    Generate {
        /// A prefix, such as ~/.local
        dir: std::path::PathBuf,
    },
    /// Watch a small team use git-abcd, on a temporary remote
    #[command(after_help = "Example:\n  git abcd demo")]
    Demo,
}
