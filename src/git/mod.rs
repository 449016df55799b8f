//! The only code that knows git2 or builds a git command line.

mod changes;
mod command;
mod commit;
mod config;
mod confined;
mod deletion;
mod hooks;
mod merge;
mod native;
mod network;
mod plumbing;
mod relay;
mod remote;
mod repo;
mod shortcut;
mod ssh;
mod store;
mod submodules;
mod url;
mod worktree;

pub use self::command::{quote, require_supported};
pub use self::config::{Config, ConfigEdit, set_global};
pub use self::confined::{confine, git_dir_of, is_confined, is_registered, top_of};
pub use self::hooks::{CONFIG_HOOK, INSTALLED};
pub use self::merge::Scratch;
pub use self::native::digest;
pub use self::network::{Network, NetworkError, Notice, Pushed, RefUpdate, may_pass};
pub use self::relay::{Relay, RelayedPush};
pub use self::remote::{REMOTE_KEY, Remote};
pub use self::repo::Repo;
pub use self::submodules::{copy_submodules, submodules_are_spare};
pub use self::url::Location;
pub use self::worktree::{hooks_dir, tracked_below};
