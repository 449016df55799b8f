//! One commit of a reservation branch, and the state that it puts its ticket in.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::lease::{self, Liveness, Phase, Term};
use super::message::{Claim, OBJECT_LIMIT};
use super::path::{RepoPath, common};
use super::record::RecordId;
use super::trailers::Unreadable;
use crate::object::{Commit, Kind, Object, ObjectId};
use crate::text::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Live,
    Unreadable,
    Expired,
    Released,
}

/// The commit of the default branch that completed a hold's work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    pub commit: ObjectId,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MergeState {
    Unknown,
    /// This branch on the remote has commits that the default branch lacks.
    Unmerged(Box<str>),
    /// The work on these reserved paths has been merged, and other work is left. The branch is named if the remote has
    /// some of that.
    PartlyMerged {
        paths: Vec<RepoPath>,
        branch: Option<Box<str>>,
    },
    Merged(Merge),
}

/// One commit of a reservation branch, usually its tip.
#[derive(Clone, Debug)]
pub struct Reservation {
    pub record: RecordId,
    pub commit: ObjectId,
    pub parent: Option<ObjectId>,
    /// Shared, because an act has the same thousands of claims in each view that it reads.
    pub content: Result<Arc<Claim>, Unreadable>,
    pub committed_at: Option<Time>,
    /// When this copy first saw it, if it is dated ahead or not at all.
    pub first_seen: Option<Time>,
    /// Whether the default branch has ended it, by the ledger or by closing words.
    pub finished: bool,
    /// What the default branch shows of its work. Only a render fills this in: an act must not rely on it.
    pub work: MergeState,
    /// What this copy last confirmed for the record, if the tip carries its key. Anybody can copy a key into a tip.
    pub confirmed: Option<Arc<Claim>>,
}

impl Reservation {
    pub fn read(record: RecordId, id: ObjectId, object: Option<Object>) -> Self {
        let is_commit = object.as_ref().is_some_and(|object| object.kind == Kind::Commit);
        let data = object.and_then(|object| object.data_if(Kind::Commit));
        let commit = data.as_deref().and_then(Commit::parse);
        let content = match &commit {
            _ if is_commit && data.as_ref().is_none_or(|data| data.len() > OBJECT_LIMIT) => Err(Unreadable::TooLarge),
            None => Err(Unreadable::NotACommit),
            Some(commit) if !commit.tree.is_empty_tree() => Err(Unreadable::HasFiles),
            Some(commit) => Claim::parse(&commit.message, &record).map(Arc::new),
        };
        Self {
            record,
            commit: id,
            parent: commit.as_ref().and_then(|commit| commit.parents.first().copied()),
            content,
            committed_at: commit.and_then(|commit| commit.committed_at),
            first_seen: None,
            finished: false,
            work: MergeState::Unknown,
            confirmed: None,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        self.content.as_deref().ok()
    }

    pub fn footprint(&self) -> &[RepoPath] {
        self.claim().map_or(&[], |claim| &claim.footprint)
    }

    /// Returns the paths that this copy has confirmed and still holds. They are the only ones that it can rely on.
    pub fn confirmed_paths(&self) -> Vec<RepoPath> {
        common(self.footprint(), self.confirmed.as_ref().map_or(&[], |claim| &claim.footprint))
    }

    /// An unreadable tip has the default lease from its commit date; with no date, from its first sighting.
    pub fn term(&self) -> Term {
        let undated = || Time::MAX_UTC - lease::LONGEST;
        self.claim().map_or_else(
            || Term::starting(self.committed_at.unwrap_or_else(undated), lease::DEFAULT),
            |claim| claim.term,
        )
    }

    pub fn liveness(&self, now: Time) -> Liveness {
        lease::liveness(self.term(), now, self.first_seen)
    }

    pub fn is_tombstone(&self) -> bool {
        self.claim().is_some_and(|claim| claim.released_at.is_some())
    }

    /// Whether a merge has ended it, as inferred here or as its tombstone says.
    pub fn is_merged(&self) -> bool {
        matches!(self.work, MergeState::Merged(_))
            || (self.is_tombstone() && self.claim().is_some_and(|claim| claim.details.is_merged))
    }

    /// Returns the branch on which an expired reservation has left unmerged work.
    pub fn left_unmerged(&self, now: Time) -> Option<&str> {
        match &self.work {
            MergeState::Unmerged(branch) | MergeState::PartlyMerged { branch: Some(branch), .. }
                if self.state(now) == State::Expired =>
            {
                Some(branch)
            }
            _ => None,
        }
    }

    /// Whether some of its paths have been freed by a merge, while the rest is still reserved.
    pub fn is_partly_merged(&self) -> bool {
        self.open_claim().and_then(|claim| claim.details.work.as_ref()).is_some_and(|work| work.is_partly_merged)
            && !self.is_merged()
    }

    /// Its claim, if that is of a hold that nothing but time has ended, and that this version may end.
    pub fn open_claim(&self) -> Option<&Claim> {
        self.claim().filter(|_| {
            !self.finished && !self.is_tombstone() && !self.record.is_release() && !self.record.is_foreign()
        })
    }

    pub fn state(&self, now: Time) -> State {
        match self.content {
            _ if self.finished || self.is_tombstone() || self.is_merged() => State::Released,
            Err(_) => State::Unreadable,
            Ok(_) if self.liveness(now).phase == Phase::Live => State::Live,
            Ok(_) => State::Expired,
        }
    }

    pub fn is_live(&self, now: Time) -> bool {
        self.state(now) == State::Live
    }

    /// Whether it keeps others off its record and its paths: while live, and through the grace after.
    pub fn is_held(&self, now: Time) -> bool {
        self.state(now) != State::Released && self.liveness(now).phase != Phase::Expired
    }

    /// Whether the same person and copy wrote both.
    pub fn has_writer_of(&self, other: &Self) -> bool {
        self.claim().zip(other.claim()).is_some_and(|(a, b)| a.copy == b.copy && a.holder == b.holder)
    }

    /// Whether it continues or ends the hold of its parent. One that changed copies or lapsed has begun
    /// anew: its writer may be a shallow clone, which cannot see what closed the old one.
    pub fn continues(&self, parent: &Self) -> bool {
        let unbroken = self.has_writer_of(parent) && parent.is_held(self.term().claimed_at);
        parent.content.is_ok() && !parent.is_tombstone() && (unbroken || self.is_tombstone())
    }
}
