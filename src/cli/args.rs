//! The command line. Help, man pages, completions and `docs/commands.md` are all made from it.

use std::ffi::OsString;

use clap::{Args, Parser, Subcommand};

/// Reserve work on the shared remote, so that nobody does it twice
///
/// With no arguments this shows the board, and with a record id that one record. Neither uses the network.
#[derive(Parser)]
#[command(name = "git-abcd", bin_name = "git abcd", version, disable_help_subcommand = true, max_term_width = 100)]
#[command(after_help = "Example:\n  git abcd reserve iss-42 --footprint src/queue.rs")]
pub struct Cli {
    /// Show this record, such as iss-42; with none, show the board
    pub id: Option<String>,
    /// Print one JSON document on stdout
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Reserve a record and its files, or renew or release it
    ///
    /// A reservation is one empty commit on the branch abcd-reserved/<id> on origin. It ends when it is released,
    /// when its lease lapses, or when the work reaches the default branch. Exit 3 means that somebody else has the
    /// record or one of the paths: take other work.
    #[command(
        after_help = "Examples:\n  git abcd reserve iss-42 --footprint src/queue.rs docs\n  git abcd reserve iss-42 --renew --lease 8h\n  git abcd reserve iss-42 --release"
    )]
    Reserve(Reserve),
    /// Fetch the reservations, and list who holds what
    #[command(after_help = "Example:\n  git abcd peers --offline --json")]
    Peers(Peers),
    /// Set this clone up: the fetch refspec and the pre-push hook
    ///
    /// An existing pre-push hook is kept and still runs, except on pushes of reservations alone. Where the hooks
    /// belong to a hook manager or are shared, nothing there is edited, and the lines to add are printed.
    #[command(after_help = "Example:\n  git abcd install --guard --username octo")]
    Install(Install),
    /// Undo install, restoring hooks and git config
    #[command(after_help = "Example:\n  git abcd uninstall")]
    Uninstall,
    /// Check the set-up, and say how to mend each problem
    #[command(after_help = "Example:\n  git abcd doctor")]
    Doctor,
    /// Run the command in abcd.preflight, so that HEAD may be pushed
    #[command(after_help = "Example:\n  git config abcd.preflight 'cargo test' && git abcd preflight")]
    Preflight,
    /// Write the man pages and shell completions under DIR/share
    #[command(hide = true)]
    Generate { dir: std::path::PathBuf },
    /// Watch two people use it, on a temporary remote
    #[command(after_help = "Example:\n  git abcd demo")]
    Demo,
}

/// What every command that takes a new hold accepts.
#[derive(Args)]
pub struct Hold {
    /// Files and directories that the work will change; they need not exist yet
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub footprint: Vec<OsString>,
    /// How long to hold it, from 1m to 24h [default: 2h]
    #[arg(long, value_name = "DURATION")]
    pub lease: Option<String>,
    /// Act on your own reservation from another computer or worktree
    #[arg(long)]
    pub take_over: bool,
    /// Allow paths that another of your own reservations holds
    #[arg(long)]
    pub allow_own_overlap: bool,
}

#[derive(Args)]
pub struct Reserve {
    /// iss-N for an issue, itd-N for an intent; several are reserved all or none
    #[arg(value_name = "ID", required_unless_present_any = ["holder", "footprint"])]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub hold: Hold,
    /// Extend your reservation, keeping its footprint
    #[arg(long, conflicts_with_all = ["footprint", "take_over", "release"])]
    pub renew: bool,
    /// Give your reservation up
    #[arg(long, conflicts_with_all = ["footprint", "lease", "allow_own_overlap"])]
    pub release: bool,
    /// Print the name that you reserve under, and where it comes from
    #[arg(long, conflicts_with_all = ["ids", "Hold", "renew", "release"])]
    pub holder: bool,
}

#[derive(Args)]
pub struct Peers {
    /// Do not fetch: show the last view
    #[arg(long)]
    pub offline: bool,
    /// List reservations that were released over a day ago too
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Install {
    /// Also push through git-remote-abcd, so that the rules hold under --no-verify
    #[arg(long)]
    pub guard: bool,
    /// Save your GitHub username, for every repository
    #[arg(long, value_name = "NAME")]
    pub username: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}
