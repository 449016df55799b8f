//! Processes, signals and file modes: the only code that makes a Unix call.

pub mod deadline;
pub mod files;
pub mod process;
pub mod process_tree;
pub mod search_path;
pub mod sharing;
pub mod signals;
pub mod slow;
pub mod tap;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// A path or an argument, from the bytes that git gave for it.
pub fn os_string(bytes: impl Into<Vec<u8>>) -> OsString {
    OsString::from_vec(bytes.into())
}
