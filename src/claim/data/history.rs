//! The commits of a branch that work is merged into, as the rules about merges need to know them.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::merge_message::reverted_subject;
use super::reservation::Merge;
use crate::object::{ObjectId, Signature};
use crate::text::Time;

/// A commit, with as much of its message as says something about merges.
#[derive(Clone, Debug)]
pub struct TargetCommit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    /// The committer's date.
    pub at: Time,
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

    /// Returns this commit as the merge that took some work.
    pub fn as_merge(&self) -> Merge {
        Merge { commit: self.id, at: self.at }
    }
}

/// A set of file paths that several facts may share.
pub type Files = Rc<BTreeSet<String>>;

/// What a target branch has done with the commits of another branch.
#[derive(Clone, Debug)]
pub enum Fate {
    /// The branch's tip is a commit of the target. The branch may never have had a commit of its own.
    Contained,
    /// This commit brought in all of the branch's changes, by a squash or a rebase.
    Squashed(Rc<TargetCommit>),
    /// The branch has work that the target lacks.
    Unmerged,
}
