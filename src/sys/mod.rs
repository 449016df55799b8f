//! Processes, signals and files. This is the only code that makes Unix-specific calls.
//!
//! `process` runs a short-lived child such as git, and `process_tree` watches a user's long-running command. The waits
//! for children and locks end at a `deadline`, which `signals` cuts short on Ctrl-C. `search_path` finds programs,
//! `tail` and `tap` read their output, `slow` tells the user about a long wait, and `janitor` cleans up if we are
//! killed. `files` reads, writes and locks files, with the permissions that `sharing` chooses, and `stamp` notices
//! when they change.

pub mod ancestors;
pub mod deadline;
pub mod files;
mod janitor;
pub mod process;
pub mod process_tree;
pub mod search_path;
pub mod sharing;
pub mod signals;
pub mod slow;
pub mod stamp;
mod tail;
pub mod tap;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Makes a path or an argument from the bytes that git gave for it, which need not be UTF-8.
pub fn os_string(bytes: impl Into<Vec<u8>>) -> OsString {
    OsString::from_vec(bytes.into())
}
