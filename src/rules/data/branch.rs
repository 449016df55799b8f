//! The branch that a reservation's work is on.

use crate::object::ObjectId;
use crate::text::is_printable;

/// The longest branch name that a reservation records, in bytes. A longer one would take too much of the message.
const LONGEST_BRANCH: usize = 255;

/// The branch that a reservation's work is pushed to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkBranch {
    pub name: String,
    /// Whether the branch is pushed to a remote other than the one that has the reservations.
    pub is_on_fork: bool,
}

impl WorkBranch {
    /// Returns `None` if the name is too long or is not a valid branch name.
    pub fn new(name: &str, is_on_fork: bool) -> Option<Self> {
        (name.len() <= LONGEST_BRANCH && is_branch_name(name)).then(|| Self { name: name.to_owned(), is_on_fork })
    }
}

/// A branch as a push or a pull request describes it. It need not be checked out, or exist in this clone at all.
#[derive(Clone)]
pub struct GivenBranch {
    /// The branch's name in this clone. If it has none, this is `name`.
    pub local: String,
    /// The newest commit of the work.
    pub tip: ObjectId,
    /// The remote that the branch is pushed to.
    pub remote: String,
    /// The branch's name there.
    pub name: String,
}

/// Whether git would read `name` as a branch, and never as an option, a pattern or a revision.
pub fn is_branch_name(name: &str) -> bool {
    let is_segment = |segment: &str| !segment.is_empty() && !segment.starts_with('.') && !segment.ends_with(".lock");
    name.chars().all(|c| is_printable(c) && !" ~^:?*[\\".contains(c))
        && name.split('/').all(is_segment)
        && !(name.starts_with('-') || name.ends_with('.') || name.contains("..") || name.contains("@{"))
        && !["HEAD", "@"].contains(&name)
}
