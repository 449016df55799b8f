//! The reservations and the default branch, as last fetched. Only `fetcher` uses the network.

mod default_branch;
mod fetcher;
pub mod freshness;
pub mod history;
mod ledger_dirs;
mod path_kinds;
mod read;

pub use self::default_branch::DefaultBranch;
pub use self::fetcher::Fetcher;
pub use self::ledger_dirs::{LedgerDir, SPECS};
pub use self::read::Scope;
