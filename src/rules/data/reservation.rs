//! One commit of a reservation branch, and the state that it puts its ticket in.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::history::Merge;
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

/// How much of a reservation's work has been merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum MergeState {
    /// Nothing suggests that the work has been merged, or nobody has looked.
    #[default]
    Unknown,
    /// This branch on the remote has commits that the default branch lacks.
    Unmerged(Box<str>),
    /// A target has changed some of the reserved paths, but nothing proves that it was by this work. The branch is
    /// named if the remote has it, with work that is not known to be merged.
    Doubtful(Option<Box<str>>),
    /// The work on these reserved paths has been merged, and other work is left. The branch is named if the remote has
    /// some of that. `is_doubtful` says that the other paths would be [`Self::Doubtful`].
    PartlyMerged { paths: Vec<RepoPath>, branch: Option<Box<str>>, is_doubtful: bool },
    /// All of the work has been merged.
    Merged(Merge),
}

/// One commit of a reservation branch, with what this clone knows about it. It is usually the newest commit, so
/// variables of this type are often called `tip`.
#[derive(Clone, Debug)]
pub struct Reservation {
    pub record: RecordId,
    pub commit: ObjectId,
    pub parent: Option<ObjectId>,
    /// What the commit says, or why it cannot be read. The claim is shared, because one command may read the same
    /// thousands of claims from several fetches.
    pub content: Result<Arc<Claim>, Unreadable>,
    pub committed_at: Option<Time>,
    /// When this copy first saw the commit. It is only set if the commit is dated in the future, or has no date.
    pub first_seen: Option<Time>,
    /// Whether the default branch has ended the reservation, through the ledger or with words such as `Fixes #12`.
    pub finished: bool,
    /// How much of the work has been merged. Commands that show things fill this in. A command that changes a
    /// reservation uses it only to explain a release that has already been pushed.
    pub work: MergeState,
    /// The claim that this copy last confirmed for the ticket, if the tip has this copy's key. The key alone proves
    /// nothing, because anybody can put it in a commit.
    pub confirmed: Option<Arc<Claim>>,
}

impl Reservation {
    /// Reads the object `id` from `record`'s branch. A bad or missing object gives an unreadable reservation.
    pub fn read(record: RecordId, id: ObjectId, object: Option<Object>) -> Self {
        let is_commit = object.as_ref().is_some_and(|object| object.kind == Kind::Commit);
        let data = object.and_then(|object| object.data_if(Kind::Commit));
        let commit = data.as_deref().and_then(Commit::parse);
        let is_too_large = is_commit && data.as_ref().is_none_or(|data| data.len() > OBJECT_LIMIT);
        let content = match &commit {
            _ if is_too_large => Err(Unreadable::TooLarge),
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

    /// Returns what the commit says, or `None` if it is unreadable.
    pub fn claim(&self) -> Option<&Claim> {
        self.content.as_deref().ok()
    }

    /// Returns the reserved paths. An unreadable commit has none.
    pub fn footprint(&self) -> &[RepoPath] {
        self.claim().map_or(&[], |claim| &claim.footprint)
    }

    /// Returns the paths that this copy has confirmed and still holds. They are the only ones that it can rely on.
    pub fn confirmed_paths(&self) -> Vec<RepoPath> {
        common(self.footprint(), self.confirmed.as_ref().map_or(&[], |claim| &claim.footprint))
    }

    /// Returns the stated start and end of the lease.
    ///
    /// An unreadable commit gets the default lease from its commit date. If it has no date, it is dated far in the
    /// future, so that its lease is counted from `first_seen`.
    pub fn term(&self) -> Term {
        if let Some(claim) = self.claim() {
            return claim.term;
        }
        let start = self.committed_at.unwrap_or_else(|| Time::MAX_UTC - lease::LONGEST);
        Term::starting(start, lease::DEFAULT)
    }

    /// Returns the state of the lease alone. It does not consider releases or merges.
    pub fn liveness(&self, now: Time) -> Liveness {
        lease::liveness(self.term(), now, self.first_seen)
    }

    /// Whether this commit releases the reservation.
    pub fn is_tombstone(&self) -> bool {
        self.claim().is_some_and(|claim| claim.released_at.is_some())
    }

    /// Whether a merge has ended the reservation, according to either `work` or the release commit.
    pub fn is_merged(&self) -> bool {
        matches!(self.work, MergeState::Merged(_))
            || (self.is_tombstone() && self.claim().is_some_and(|claim| claim.details.is_merged))
    }

    /// Whether the work may have been merged, although nothing proves it.
    pub fn may_be_merged(&self) -> bool {
        matches!(self.work, MergeState::Doubtful(_) | MergeState::PartlyMerged { is_doubtful: true, .. })
    }

    /// Returns the branch on which an expired reservation has left unmerged work.
    pub fn left_unmerged(&self, now: Time) -> Option<&str> {
        match &self.work {
            MergeState::Unmerged(branch)
            | MergeState::Doubtful(Some(branch))
            | MergeState::PartlyMerged { branch: Some(branch), .. }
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

    /// Returns the claim if the reservation is neither released nor finished, although it may have expired. Returns
    /// `None` for `rel-` and foreign ids, which this version must not change.
    pub fn open_claim(&self) -> Option<&Claim> {
        self.claim().filter(|_| {
            !self.finished && !self.is_tombstone() && !self.record.is_release() && !self.record.is_foreign()
        })
    }

    /// Returns the state to show. During the grace period it is already `Expired`, although [`Self::is_held`] is true.
    pub fn state(&self, now: Time) -> State {
        match self.content {
            _ if self.finished || self.is_tombstone() || self.is_merged() => State::Released,
            Err(_) => State::Unreadable,
            Ok(_) if self.liveness(now).phase == Phase::Live => State::Live,
            Ok(_) => State::Expired,
        }
    }

    /// Whether the reservation is readable, has not been released, and is within its lease.
    pub fn is_live(&self, now: Time) -> bool {
        self.state(now) == State::Live
    }

    /// Whether the reservation keeps others off its ticket and paths. It does during its lease and the grace period.
    pub fn is_held(&self, now: Time) -> bool {
        self.state(now) != State::Released && self.liveness(now).phase != Phase::Expired
    }

    /// Whether the same person and copy wrote both.
    pub fn has_writer_of(&self, other: &Self) -> bool {
        self.claim().zip(other.claim()).is_some_and(|(a, b)| a.copy == b.copy && a.holder == b.holder)
    }

    /// Whether this commit renews or releases the reservation in `parent`, rather than starting a new one.
    ///
    /// A reservation starts anew if it moved to another copy, or had expired. Its writer may be a shallow clone, which
    /// cannot see the commit that closed the old reservation.
    pub fn continues(&self, parent: &Self) -> bool {
        let unbroken = self.has_writer_of(parent) && parent.is_held(self.term().claimed_at);
        parent.content.is_ok() && !parent.is_tombstone() && (unbroken || self.is_tombstone())
    }
}
