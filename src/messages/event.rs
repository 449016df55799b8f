//! What an operation can report while it runs. The messages are in `event_text`.

use std::path::PathBuf;

use chrono::TimeDelta;

use super::wording::Wording;
use crate::error::Error;
use crate::git::{Notice, Remote};
use crate::object::ObjectId;
use crate::rules::data::closing::Closing;
use crate::rules::data::flight::Version;
use crate::rules::data::holder::Holder;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::news::{Conflict, Loss};
use crate::rules::outcome::Outcome;
use crate::rules::similarity::Resemblance;
use crate::workspace::typed_paths::PathWarning;

/// A callback that receives an operation's events as they happen.
pub type Sink<'a> = &'a dyn Fn(Event);

/// The kind of message that an event is, which tells a front end how to show it.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    /// Something is under way.
    Progress,
    /// A step of the command has been completed.
    Done,
    /// The user should know about this, but the command goes on.
    Warning,
    /// What the person should do once the command has ended.
    Next,
    /// Another program's output. It may end in a prompt, so it gets no label and no newline.
    Relayed,
}

/// Something that an operation reports while it runs. An event never ends the command.
pub enum Event {
    /// Git has printed something, or another process is in the way of a fetch or push.
    Notice(Notice),
    /// A long sweep has so far deleted `deleted` of its `spent` reservation branches.
    Swept {
        deleted: usize,
        spent: usize,
    },
    /// A reservation was made, renewed, taken over, handed over or released.
    Acted(Box<Outcome>),
    /// The command will keep trying for up to `left`, in the hope that `obstacle` goes away.
    Waiting {
        left: TimeDelta,
        obstacle: Error,
    },
    /// A record could not be taken, so `build next` or `drain` moves on to the next.
    PassedOver {
        record: RecordId,
        cause: Error,
    },
    /// A path that the user typed may not mean what they intended.
    OddPath(RepoPath, PathWarning),
    /// A commit on the default branch closed the record, but it has been reserved anyway.
    Reopened {
        record: RecordId,
        closing: Closing,
        remote: Remote,
    },
    /// The default branch could not be read, so nothing checked whether the record is already finished.
    DefaultBranchUnread {
        record: RecordId,
        remote: Remote,
        hint: String,
    },
    /// A changed path cannot be reserved, for the reason given.
    Skipped(String, &'static str),
    /// The work has changed these paths, but they are no longer reserved.
    DroppedChanges(Vec<RepoPath>),
    /// The reservation had no room for these changed paths.
    Unprotected(Vec<RepoPath>),
    /// The target branch has changed these reserved paths since the work branched off. `None` is the default branch.
    Behind(Option<String>, Vec<RepoPath>),
    /// Somebody else has also reserved these shared files, and git cannot merge changes to them as text.
    SharedButUnmergeable(Vec<Overlap>, Wording),
    /// The reservation was allowed to overlap others in these paths.
    Overlapping(Vec<Overlap>, Wording),
    /// Our ticket has other work in flight, on this branch.
    TicketInFlight(RecordId, Box<Version>, Wording),
    /// Somebody else has reserved our ticket.
    TicketReserved(Box<Reservation>, Wording),
    /// This work conflicts with these others.
    Conflicts(Vec<Conflict>, Wording),
    /// These others are likely to be the same work as this.
    Duplicates(Vec<Resemblance>, Wording),
    /// This work has lost its reservation. The commit is the ticket's newest.
    Lost(Loss, Box<Reservation>, Wording),
    /// A push changes these files of one reservation, whose holder has not pushed their own change to them.
    PushesReserved(Vec<Overlap>, Wording),
    /// Another worktree waits for this work, or the waits have formed a circle. The text says so.
    Waits(String),
    /// A run of a test command has begun or ended. The text says which.
    Testing(String),
    /// This work conflicts with its target, which has this name, in these files.
    NeedsRebase(String, Vec<String>),
    /// A reservation was released, because its branch has been deleted or renamed. The text says which.
    Abandoned(RecordId, &'static str),
    /// It is not known whether this work conflicts with these others.
    NotCompared(Vec<Version>, Wording),
    /// Others have reserved these paths under the names that they had before a target renamed them.
    Renamed(Vec<Overlap>, Wording),
    /// A reservation was handed to a name that nobody has reserved under. `closest` is a known name that is like it.
    UnknownRecipient {
        record: RecordId,
        recipient: Holder,
        closest: Option<Holder>,
    },
    /// The branch's previous reservation has been merged, so a new one is being made.
    StartingAfresh(RecordId),
    /// One of this worktree's reservations has ended without being released from here. The error says why.
    Ended(Error),
    /// These paths have left one of this worktree's reservations, because their work has been merged.
    PartlyMerged(RecordId, Vec<RepoPath>),
    /// These new files were not reserved, because git does not track them yet.
    Untracked(Vec<RepoPath>),
    /// Some work was not looked at, for this reason.
    NotChecked(Error),
    /// Something failed, and the command goes on.
    Trouble(Error),

    // The next events come from `run` and `drain`.
    /// These paths, which the command changed, were added to the reservation.
    Added(Vec<RepoPath>),
    /// The lease has run out, so the command is paused.
    Paused(RecordId),
    /// The reservation has been renewed, so the paused command continues.
    Unpaused(RecordId),
    /// The reservation existed before `run` started, and so was not released.
    LeftHeld(RecordId),
    /// The drain undid its hand-backs of these issues.
    HandBacksUndone(Vec<RecordId>),
    /// The record was finished while the command ran.
    FinishedMeanwhile(Error),
    /// The record was finished while the command ran, so renewing stops and the command continues.
    NoLongerRenewed(Error),
    /// A renewal failed, and will be tried again.
    RenewalFailed {
        record: RecordId,
        cause: Error,
    },
    /// Releasing the reservation failed.
    NotReleased {
        record: RecordId,
        cause: Error,
        /// Whether the reservation is no longer ours anyway.
        is_gone: bool,
    },
    /// A drain is starting on its issue number `number`.
    Drained {
        number: usize,
        /// How many issues the drain expects to take. This may change as it goes.
        total: usize,
        record: RecordId,
        resumed: bool,
        worktree: PathBuf,
    },
    /// A drain is releasing an issue. If it `hands_back` the issue, other drains will skip it.
    GivingUp {
        record: RecordId,
        hands_back: bool,
        why: String,
    },
    /// The preflight failed, and is being run on another commit to find out whether the lane's work is to blame.
    PreflightAgain {
        commit: ObjectId,
        /// Describes the commit, such as "where the lane began".
        what: &'static str,
        /// Whether it runs in a temporary worktree, rather than in the lane's.
        is_afresh: bool,
    },
    /// A drain could not land a lane, which stays reserved.
    NotLanded {
        record: RecordId,
        cause: Error,
    },

    // The next events come from a lane.
    /// The ledger says that work on the record should not start yet.
    NotReady {
        record: RecordId,
        why: String,
    },
    /// The ledger names these paths, but the default branch does not have them.
    StaleFootprint(Vec<RepoPath>),
    /// The lane or its pull request was repaired. The text says how.
    Repaired(String),
    /// The lane's worktree was missing from this directory, and has been created again.
    WorktreeRemade(PathBuf),
    /// The ignored files of a lane's worktree were moved to this directory.
    SetAside(PathBuf),
    /// A flag such as `--resolution` was ignored, because the ledger file already has another value for that field.
    FieldStands(&'static str),
    /// Git would not run our pre-push hook in the lane. The text says why.
    HookMissing(String),
    /// A commit was made that moves the record's ledger file to `folder`.
    CommittedMove {
        record: RecordId,
        folder: &'static str,
    },
    /// A commit was made whose message closes the record with these words.
    CommittedClosingWords(String),
    PreflightPassed,
    /// The lane's branch was pushed, and its reservation was renewed for the merge.
    Published {
        branch: String,
        fenced: Box<Outcome>,
    },
    /// No pull request was opened, because `gh` is not installed.
    NoGh,
    /// The state of the lane's pull request could not be read.
    PullRequestUnchecked {
        record: RecordId,
        cause: Error,
    },
    /// A pull request was opened at this URL.
    PullRequestOpened(String),
    /// Auto-merge was turned on for this commit.
    AutoMergeOn(ObjectId),
    /// Auto-merge was turned off for the pull request at this URL.
    AutoMergeOff(String),
    /// Auto-merge could not be turned off.
    AutoMergeStillOn {
        url: String,
        cause: Error,
    },
    /// The lane is published, and is waiting to be merged.
    Landed {
        record: RecordId,
        awaits: Awaits,
        /// Closing words that the lane has only on an empty commit, which a rebase drops.
        words: Option<String>,
    },
    /// The lane's record is finished on the default branch.
    Finished(RecordId),
    /// The lane was merged.
    Merged(RecordId),
    /// The lane's reservation was not released, because it is no longer ours.
    ReservationLeftAlone(Error),
    /// The lane's worktree could not be removed.
    WorktreeKept {
        dir: PathBuf,
        cause: Error,
        /// The command that tries again.
        later: String,
    },
    /// The lane's worktree and branch were removed. `tip` is where the branch was.
    LaneRemoved {
        branch: String,
        tip: ObjectId,
    },
    /// The lane's branch could not be deleted.
    BranchKept {
        branch: String,
        cause: Error,
    },
    /// The lane's branch was kept, because it has commits that the remote lacks.
    BranchUnpublished {
        branch: String,
        remote: Remote,
    },
}

/// What has to happen next for a landed lane to be merged.
pub enum Awaits {
    /// The user has to open a pull request for this branch.
    PullRequest(String),
    /// The user has to merge this branch.
    BranchMerge(String),
    /// The user has to merge the pull request at this URL.
    Merge(String),
    /// The pull request at this URL will merge by itself.
    AutoMerge(String),
}

impl Event {
    /// Whether the event is worth telling to somebody who has not asked for anything.
    pub fn is_news(&self) -> bool {
        matches!(
            self,
            Self::Conflicts(..)
                | Self::Duplicates(..)
                | Self::NotCompared(..)
                | Self::TicketInFlight(..)
                | Self::TicketReserved(..)
                | Self::Lost(..)
                | Self::Waits(_)
                | Self::PushesReserved(..)
                | Self::Renamed(..)
                | Self::Unprotected(_)
        )
    }

    /// Returns the event that reports a change to a reservation.
    pub fn from_outcome(outcome: &Outcome) -> Self {
        Self::Acted(Box::new(outcome.clone()))
    }
}
