//! Everything that talks to git. This is the only code that uses git2 or builds a git command line.
//!
//! Start at [`Repo`], which is one open repository. It reads refs and objects in process where it can, and runs git for
//! everything else. Most files here add a group of methods to it. [`Network`] makes the calls to the remote.
//!
//! | job | files |
//! |---|---|
//! | starting programs | `runner` finds them, `command` builds git's command lines, `prompts` handles passwords, and `trust` limits what runs for an agent |
//! | reading refs and objects | `store` is the interface, which `native` implements with git2 and `plumbing` with git |
//! | the local repository | `repo`, `config`, `hooks`, `worktree`, `submodules`, `status`, `changes`, `reflog`, `mailmap` and `commit` |
//! | trial merges | `merge` builds the command, `scratch` runs it in a temporary store, and `snapshot` adds uncommitted work |
//! | work that must stay out of the clone | `side_store`, and `test_checkout` for the results of merges |
//! | describing the remote | `remote` has its name and its refs, `remote_config` its config and `url` its URLs |
//! | what `install` changed | `journal` records it, and `undo` restores a file's bytes |
//! | calling the remote | `network` is shared by `fetch`, `push` and `deletion`, with help from `ssh`, `stale_locks` and `temporary_refs` |
//! | the remote helper | `relay` passes its requests on to another git |

mod changes;
mod command;
mod commit;
mod config;
mod deletion;
mod fetch;
mod hooks;
mod journal;
mod mailmap;
mod merge;
mod native;
mod network;
mod plumbing;
mod prompts;
mod push;
mod reflog;
mod relay;
mod remote;
pub mod remote_config;
mod repo;
mod runner;
mod scratch;
mod side_store;
mod snapshot;
mod ssh;
mod stale_locks;
mod status;
mod store;
mod submodules;
mod temporary_refs;
mod test_checkout;
mod trust;
mod undo;
mod url;
mod worktree;

pub use self::command::quote;
pub use self::config::{Config, ConfigEdit, set_global};
pub use self::fetch::{Fetch, FetchedRef, NetworkError};
pub use self::hooks::{CONFIG_HOOK, INSTALLED};
pub use self::journal::Journal;
pub use self::mailmap::Mailmap;
pub use self::merge::{conflicts_in_text, merged_text, presence_in_text};
pub use self::native::digest;
pub use self::network::{Network, Notice, is_transient};
pub use self::push::{OWN_PUSH, Pushed, RefUpdate};
pub use self::relay::{Relay, RelayedPush};
pub use self::remote::{KEPT_TIPS, REMOTE_KEY, Remote};
pub use self::repo::Repo;
pub use self::runner::Runner;
pub use self::scratch::{MergedTree, Scratch, TreeMerge};
pub use self::side_store::{Download, SideStore};
pub use self::snapshot::{BlobWriter, Overlay};
pub use self::ssh::ConnectionSharing;
pub use self::status::Uncommitted;
pub use self::store::ReflogEntry;
pub use self::trust::{TrustedClone, git_dir_of, original_of, top_of};
pub use self::undo::Undo;
pub use self::url::Location;
pub use self::worktree::Index;
