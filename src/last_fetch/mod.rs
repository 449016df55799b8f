//! What this clone knows about the remote from its last fetch: the reservations, the target branches, and what has been
//! merged. Nothing here uses the network.
//!
//! `read` builds a `View`, which is the reservations as last fetched. It uses `history` for the commits of each
//! reservation branch, `default_branch` and `ledger_dirs` for the ledger, and `finished` for the tickets that are done.
//! `attributes` finds the shared files, `lane_names` the branches of lanes, and `freshness` the age of the last fetch.
//!
//! `merges` decides whether a reservation's work has been merged. `versions` finds the work's commits, and `since`
//! follows their changes through a `target` branch and its `timeline` of commits. `placing` finds the target that some
//! work is for. They also read the remote's other `branches`, and `trees`.

mod attributes;
mod branches;
mod default_branch;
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
mod versions;

pub use self::attributes::{ATTRIBUTES, attribute_files};
pub use self::branches::{BranchTip, RemoteBranches, SEEN_FILE};
pub use self::default_branch::DefaultBranch;
pub use self::ledger_dirs::{LedgerDir, SPECS};
pub use self::merges::{Merges, Missing};
pub use self::placing::{Leaning, Placed};
pub use self::read::{Scope, holds_around, sorted_by_record};
pub use self::target::{Landed, Target};
pub use self::timeline::{read_commit, read_commits};
pub use self::trees::{FileChange, FileEntry, Trees};
pub use self::versions::LocalWork;
