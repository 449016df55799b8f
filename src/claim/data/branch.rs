//! The branch that a reservation's work is on.

use crate::text::is_printable;

/// Longer names would eat into the size limit of a message.
const LONGEST_BRANCH: usize = 255;

/// Where a hold's work is pushed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkBranch {
    pub name: String,
    /// Whether that is somewhere other than the reservation remote.
    pub is_on_fork: bool,
}

impl WorkBranch {
    pub fn new(name: &str, is_on_fork: bool) -> Option<Self> {
        (name.len() <= LONGEST_BRANCH && is_branch_name(name)).then(|| Self { name: name.to_owned(), is_on_fork })
    }
}

/// Whether git would take this for a branch, and never for an option, a pattern or a revision.
pub fn is_branch_name(name: &str) -> bool {
    let is_segment = |segment: &str| !segment.is_empty() && !segment.starts_with('.') && !segment.ends_with(".lock");
    name.chars().all(|c| is_printable(c) && !" ~^:?*[\\".contains(c))
        && name.split('/').all(is_segment)
        && !(name.starts_with('-') || name.ends_with('.') || name.contains("..") || name.contains("@{"))
        && !["HEAD", "@"].contains(&name)
}
