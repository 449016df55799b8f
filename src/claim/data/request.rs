//! What an act is asked to do.

use super::branch::WorkBranch;
use super::holder::{CopyKey, Holder};
use super::lease::{self, Lease};
use super::ownership::Me;
use super::path::RepoPath;
use super::record::RecordId;
use super::reservation::Reservation;
use super::view::View;
use crate::object::ObjectId;
use crate::text::Time;

#[derive(Clone, Debug)]
pub enum Verb {
    Reserve {
        /// `None` keeps the footprint of the person's own reservation.
        footprint: Option<Vec<RepoPath>>,
        take_over: bool,
        /// A drain's pick, which also yields to a hand-back and to a published lane.
        queued: bool,
    },
    /// Reserves what the hold has, with more paths or fewer.
    Grow(Box<Growth>),
    Renew,
    /// A renewal that never revives: the hold must not have lapsed.
    Fence,
    /// Passes this copy's hold to somebody else, under a key that no copy has.
    HandTo(Holder, CopyKey),
    Release {
        take_over: bool,
        hand_back: Option<ObjectId>,
    },
    /// Releases anybody's reservation for `branch`, on the caller's word that the branch has been merged. For a branch
    /// in a fork, `holder` says whose it is.
    ReleaseMerged {
        branch: String,
        holder: Option<Holder>,
    },
    /// Lets drains take a record again, provided that its tip is still this hand-back.
    UndoHandBack(ObjectId),
}

impl Verb {
    /// Whether it may start a hold.
    pub fn reserves(&self) -> bool {
        matches!(self, Self::Reserve { .. } | Self::Grow(_))
    }

    /// Whether it writes a tombstone, which needs no confirming.
    pub fn releases(&self) -> bool {
        matches!(self, Self::Release { .. } | Self::ReleaseMerged { .. } | Self::UndoHandBack(_))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Growth {
    /// Typed, so all are taken or none, and never folded.
    pub add: Vec<RepoPath>,
    /// Kept out of the footprint.
    pub dropped: Vec<RepoPath>,
    /// Files that the work has changed. The free ones are taken, and may be folded.
    pub changed: Vec<RepoPath>,
    /// Those of them without which nothing is taken: the files of an edit that is yet to be made.
    pub needed: Vec<RepoPath>,
    /// The paths of the hold that were found in that way, and so may be folded now.
    pub found: Vec<RepoPath>,
    /// The folded directories of the hold that `changed` accounts for, and that are folded afresh.
    pub refold: Vec<RepoPath>,
    /// The found paths that the work no longer changes. They leave the footprint.
    pub stale: Vec<RepoPath>,
    pub take_over: bool,
    /// Whether the paths were worked out for a hold that stands. If it has ended, they must be worked out again.
    pub continues: bool,
    /// Whether this is a repeated try for paths that others hold. If it gains none, it pushes nothing.
    pub is_waiting: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Pushed together, all or none.
    pub records: Vec<RecordId>,
    pub verb: Verb,
    pub lease: Lease,
    pub allow_own_overlap: bool,
    /// Whether to go past any rival's paths on purpose.
    pub allow_overlap: bool,
    /// The paths that were typed as directories.
    pub directories: Vec<RepoPath>,
    /// This worktree's holds on branches that are stacked with this one, and so may share its paths.
    pub stacked: Vec<RecordId>,
    /// `None` keeps the one that the hold names.
    pub branch: Option<WorkBranch>,
    /// `None` keeps the hold's, and an empty one takes it away.
    pub note: Option<String>,
    /// For a fence that a merge is to follow: the paths that it would change, which nobody else may hold.
    pub merging: Option<Vec<String>>,
    /// Whether the work is known to go on, whatever has been merged. A lane judges that for itself.
    pub skip_merge_check: bool,
}

impl Request {
    pub fn new(record: &RecordId, verb: Verb) -> Self {
        Self::of(vec![record.clone()], verb)
    }

    pub fn of(records: Vec<RecordId>, verb: Verb) -> Self {
        let lease = if matches!(verb, Verb::Fence) { Lease::Exactly(lease::LONGEST) } else { Lease::default() };
        Self {
            records,
            verb,
            lease,
            allow_own_overlap: false,
            allow_overlap: false,
            directories: Vec::new(),
            stacked: Vec::new(),
            branch: None,
            note: None,
            merging: None,
            skip_merge_check: false,
        }
    }

    pub fn release(record: &RecordId) -> Self {
        Self::new(record, Verb::Release { take_over: false, hand_back: None })
    }

    /// The paths that it asks for.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let (typed, changed): (&[RepoPath], &[RepoPath]) = match &self.verb {
            Verb::Reserve { footprint: Some(paths), .. } => (paths, &[]),
            Verb::Grow(growth) => (&growth.add, &growth.changed),
            _ => (&[], &[]),
        };
        typed.iter().chain(changed).map(RepoPath::as_str).chain(self.merging.iter().flatten().map(String::as_str))
    }

    /// The holds whose paths it may not have.
    pub fn rivals<'a>(&self, view: &'a View, me: &Me, now: Time) -> impl Iterator<Item = &'a Reservation> {
        let is_partner = |tip: &Reservation| {
            (self.allow_own_overlap && me.of_person(tip).is_some())
                || (self.stacked.contains(&tip.record) && me.of_copy(tip).is_some())
        };
        view.held(now).filter(move |tip| !self.records.contains(&tip.record) && !is_partner(tip))
    }
}
