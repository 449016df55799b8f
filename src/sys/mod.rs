//! Processes, signals and files. This is the only code that differs between platforms, and `platform` has those
//! differences. `paths` has the rules for writing a path on each.
//!
//! `process` runs a short-lived child such as git, and `process_tree` watches a user's long-running command. The waits
//! for children and locks end at a `deadline`, which `signals` cuts short on Ctrl-C. `search_path` finds programs,
//! `tail` and `tap` read their output, `slow` tells the user about a long wait, and `janitor` cleans up if we are
//! killed. `files` reads and writes files, with the permissions that `sharing` chooses. `lock` locks them, and `stamp`
//! notices when they change.

pub mod ancestors;
pub mod deadline;
pub mod files;
mod janitor;
pub mod lock;
mod orphans;
pub mod paths;
mod platform;
pub mod process;
pub mod process_tree;
pub mod search_path;
pub mod sharing;
pub mod signals;
pub mod slow;
pub mod stamp;
mod tail;
pub mod tap;

pub use self::platform::{NO_DIRECTORY, os_string};

/// Whether a command can be paused and resumed, which `run` and `drain` depend on.
pub const CAN_SUPERVISE: bool = !platform::IS_WINDOWS;
/// Whether any user can make a symlink.
pub const HAS_SYMLINKS: bool = !platform::IS_WINDOWS;
/// Whether git shows help with `man`.
pub const HAS_MAN: bool = !platform::IS_WINDOWS;
