//! The commits of a branch that work is merged into, as the rules about merges need to know them.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::merge_message::reverted_subject;
use crate::object::{ObjectId, Signature};
use crate::text::Time;

/// The commit of a target branch that took a reservation's work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    pub commit: ObjectId,
    pub at: Time,
}

/// A commit, with as much of its message as says something about merges.
#[derive(Clone, Debug)]
pub struct TargetCommit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    /// The committer's date.
    pub at: Time,
    pub authored_at: Time,
    pub author: Signature,
    pub committer: Signature,
    pub subject: String,
    /// The commits that its message says it reverts.
    pub reverts: Vec<ObjectId>,
}

impl TargetCommit {
    /// Whether this commit's message says that it reverts any commit.
    pub fn is_revert(&self) -> bool {
        !self.reverts.is_empty() || reverted_subject(&self.subject).is_some()
    }

    /// Whether this commit's message says that it reverts `other`.
    pub fn undoes(&self, other: &Self) -> bool {
        self.reverts.contains(&other.id) || reverted_subject(&self.subject) == Some(&other.subject)
    }

    /// Whether the two are one commit, or copies of one. Amending, rebasing and cherry-picking keep a commit's author
    /// and its date.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.authored_at == other.authored_at
            && self.author.email == other.author.email
            && self.subject == other.subject
    }

    /// Returns this commit as the merge that took some work.
    pub fn as_merge(&self) -> Merge {
        Merge { commit: self.id, at: self.at }
    }
}

/// A set of file paths that several facts may share.
pub type Files = Rc<BTreeSet<String>>;

/// Whether one version of a file has some change to that file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    /// Merging the change in would do nothing.
    Present,
    /// The file is still as it was before the change, in at least one of the places that the change is to.
    Absent,
    /// The file has something else in those places.
    Overwritten,
    /// This clone lacks the content.
    Unknown,
}
