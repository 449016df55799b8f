//! What an edit that has not been made yet will do to one file.

use serde::{Deserialize, Serialize};

use super::path::RepoPath;

/// The size in bytes of the largest file whose edit is worked out beforehand.
pub const LARGEST_REWRITE: usize = 8 << 20;

/// One file's text before and after an edit. `None` means that there is no such file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub path: RepoPath,
    pub before: Option<String>,
    pub after: Option<String>,
}
