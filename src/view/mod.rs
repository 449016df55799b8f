//! What this clone knows about the remote from its last fetch: the reservations, the default branch, and what has been
//! merged. Only the methods of [`Fetcher`] use the network. Everything else reads the disk.
//!
//! `fetcher` fetches, and `all_branches` makes that fetch bring the other branches too. `turn` keeps two processes from
//! fetching at once, and `freshness` says how old the last fetch is. `background` fetches for agents' hooks.
//!
//! `read` then builds a `View`, which is the reservations as last fetched. It uses `history` for the commits of each
//! reservation branch, `default_branch` and `ledger_dirs` for the ledger, and `finished` for the tickets that are done.
//! `attributes` finds the shared files, and `lane_names` finds the branches of lanes.
//!
//! `merges` decides whether a reservation's work has been merged. `versions` finds the work's commits, and
//! `since` follows their changes through a `target` branch and its `timeline` of commits. They also read the remote's
//! other `branches`, and `trees`.

mod all_branches;
mod attributes;
pub mod background;
mod branches;
mod default_branch;
mod fetcher;
mod finished;
pub mod freshness;
pub mod history;
pub mod lane_names;
mod ledger_dirs;
mod merges;
mod placing;
mod read;
mod since;
mod target;
mod timeline;
mod trees;
mod turn;
mod versions;

pub use self::attributes::{ATTRIBUTES, attribute_files};
pub use self::branches::{BranchTip, RemoteBranches, SEEN_FILE};
pub use self::default_branch::DefaultBranch;
pub use self::fetcher::{Fetcher, OtherBranches, Wants};
pub use self::ledger_dirs::{LedgerDir, SPECS};
pub use self::merges::Merges;
pub use self::placing::{Leaning, Placed};
pub use self::read::{Scope, holds_around};
pub use self::target::Target;
pub use self::timeline::read_commit;
pub use self::trees::{FileChange, Trees};
pub use self::turn::Turn;
pub use self::versions::LocalWork;
