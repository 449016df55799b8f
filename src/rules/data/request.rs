//! A request to change one or more reservations.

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

/// What a request does to its reservations.
#[derive(Clone, Debug)]
pub enum Verb {
    /// Reserves an exact list of paths.
    Reserve {
        /// The paths to reserve. `None` keeps those of the person's own reservation.
        footprint: Option<Vec<RepoPath>>,
        take_over: bool,
        /// Whether a drain picked the record. The request is then refused if the record was handed back, or already has
        /// a published lane.
        queued: bool,
    },
    /// Adds paths to a reservation or drops some, and starts the reservation if need be.
    Grow(Box<Growth>),
    /// Extends this copy's reservation, even one that has expired.
    Renew,
    /// Renews just before a merge, to prove that this copy still has the reservation. It fails if the lease has ended.
    Fence,
    /// Hands this copy's reservation to somebody else, under a key that no copy has.
    HandTo(Holder, CopyKey),
    /// Ends the person's own reservation.
    Release {
        /// Whether to release it even if another copy has it.
        take_over: bool,
        /// The blob of the record's ledger file, if a drain is giving up on the record.
        hand_back: Option<ObjectId>,
    },
    /// Releases anybody's reservation for `branch`, on the caller's word that the branch has been merged. For a branch
    /// in a fork, `holder` says whose it is.
    ReleaseMerged { branch: String, holder: Option<Holder> },
    /// Lets drains take a record again, provided that its tip is still this hand-back.
    UndoHandBack(ObjectId),
}

impl Verb {
    /// Whether this verb may start a new reservation.
    pub fn reserves(&self) -> bool {
        matches!(self, Self::Reserve { .. } | Self::Grow(_))
    }

    /// Whether this verb pushes a release. A release cannot conflict with anything, so it is not confirmed afterwards.
    pub fn releases(&self) -> bool {
        matches!(self, Self::Release { .. } | Self::ReleaseMerged { .. } | Self::UndoHandBack(_))
    }
}

/// The paths that a [`Verb::Grow`] adds and drops.
///
/// A path is either typed by the user or found among the changed files. When found files are too many for the message,
/// they are folded: their directory is reserved in their place.
#[derive(Clone, Debug, Default)]
pub struct Growth {
    /// The typed paths. Either all of them are reserved or none, and they are never folded.
    pub add: Vec<RepoPath>,
    /// The paths that must stay out of the reservation.
    pub dropped: Vec<RepoPath>,
    /// The files that the work has changed. The free ones are reserved, and may be folded.
    pub changed: Vec<RepoPath>,
    /// Those of `changed` that an agent is about to edit.
    pub edited: Vec<RepoPath>,
    /// Those of `edited` whose edit the hook merges with other work by itself.
    pub foreseen: Vec<RepoPath>,
    /// The files that one edit cannot do without. If any of them is blocked, nothing is reserved.
    pub needed: Vec<RepoPath>,
    /// The reserved paths that were found rather than typed, and so may be folded now.
    pub found: Vec<RepoPath>,
    /// The folded directories to work out again, because `changed` lists all their changed files.
    pub refold: Vec<RepoPath>,
    /// The found paths that the work no longer changes. They leave the reservation.
    pub stale: Vec<RepoPath>,
    pub take_over: bool,
    /// Whether these lists assume an existing reservation. If that has ended, they must be worked out again.
    pub continues: bool,
    /// Whether this is a repeated try for paths that others hold. If it gains none, it pushes nothing.
    pub is_waiting: bool,
}

/// One change to make to some reservations, with its options.
#[derive(Clone, Debug)]
pub struct Request {
    /// The tickets to change. They are pushed together, so either all change or none.
    pub records: Vec<RecordId>,
    pub verb: Verb,
    pub lease: Lease,
    /// Whether the paths may overlap this person's other reservations.
    pub allow_own_overlap: bool,
    /// Whether the paths may overlap anybody's reservation, whatever `abcd.overlap` says.
    pub allow_overlap: bool,
    /// The paths that were typed as directories.
    pub directories: Vec<RepoPath>,
    /// This worktree's reservations on branches that are stacked with this one. They may share its paths.
    pub stacked: Vec<RecordId>,
    /// The branch that the work is on. `None` keeps the branch that the reservation already names.
    pub branch: Option<WorkBranch>,
    /// The new note. `None` keeps the current note, and an empty string removes it.
    pub note: Option<String>,
    /// The paths that the merge after a [`Verb::Fence`] would change. Nobody else may have reserved them.
    pub merging: Option<Vec<String>>,
    /// Whether to keep the reservation even if its work looks merged. Lanes set this, and check for merges themselves.
    pub skip_merge_check: bool,
}

impl Request {
    /// Makes a request for one ticket, with the default options.
    pub fn new(record: &RecordId, verb: Verb) -> Self {
        Self::of(vec![record.clone()], verb)
    }

    /// Makes a request for several tickets, with the default options. A fence asks for the longest lease.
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

    /// Makes a request to release this copy's reservation of `record`.
    pub fn release(record: &RecordId) -> Self {
        Self::new(record, Verb::Release { take_over: false, hand_back: None })
    }

    /// Lists the paths that the request asks for, and those that its merge would change.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let (typed, changed): (&[RepoPath], &[RepoPath]) = match &self.verb {
            Verb::Reserve { footprint: Some(paths), .. } => (paths, &[]),
            Verb::Grow(growth) => (&growth.add, &growth.changed),
            _ => (&[], &[]),
        };
        typed.iter().chain(changed).map(RepoPath::as_str).chain(self.merging.iter().flatten().map(String::as_str))
    }

    /// Lists the reservations that this request's paths are checked against. That is all that are held, except for the
    /// request's own, and those that `allow_own_overlap` or `stacked` exempts.
    pub fn rivals<'a>(&self, view: &'a View, me: &Me, now: Time) -> impl Iterator<Item = &'a Reservation> {
        let is_partner = |tip: &Reservation| {
            (self.allow_own_overlap && me.of_person(tip).is_some())
                || (self.stacked.contains(&tip.record) && me.of_copy(tip).is_some())
        };
        view.held(now).filter(move |tip| !self.records.contains(&tip.record) && !is_partner(tip))
    }
}
