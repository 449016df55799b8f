//! The reservations and the default branch, as last fetched. Only `fetcher` uses the network.

mod attributes;
mod branches;
mod default_branch;
mod fetcher;
mod finished;
pub mod freshness;
pub mod history;
pub mod lane_names;
mod ledger_dirs;
mod merge_facts;
mod merges;
mod read;
mod target;
mod timeline;
mod trees;
mod turn;
mod work_facts;

pub use self::default_branch::DefaultBranch;
pub use self::fetcher::Fetcher;
pub use self::ledger_dirs::{LedgerDir, SPECS};
pub use self::merges::Merges;
pub use self::read::{Scope, holds_around};
pub use self::target::Target;
pub use self::trees::Trees;
pub use self::turn::Turn;
