//! The only code that knows git2 or builds a git command line.

mod changes;
mod command;
mod commit;
mod config;
mod deletion;
mod hooks;
mod merge;
mod native;
mod network;
mod plumbing;
mod relay;
mod remote;
mod repo;
mod runner;
mod scratch;
mod ssh;
mod status;
mod store;
mod submodules;
mod trust;
mod url;
mod worktree;

pub use self::command::quote;
pub use self::config::{Config, ConfigEdit, set_global};
pub use self::hooks::{CONFIG_HOOK, INSTALLED};
pub use self::native::digest;
pub use self::network::{Network, NetworkError, Notice, Pushed, RefUpdate, may_pass};
pub use self::relay::{Relay, RelayedPush};
pub use self::remote::{REMOTE_KEY, Remote};
pub use self::repo::Repo;
pub use self::runner::Runner;
pub use self::scratch::{Scratch, Side};
pub use self::ssh::ConnectionSharing;
pub use self::trust::{TrustedClone, top_of};
pub use self::url::Location;
pub use self::worktree::Index;

mod work;
pub use self::status::Uncommitted;
pub use self::work::{Current, blob_id};
