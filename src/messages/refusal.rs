//! Turning a [`Refusal`] into an error with a code, a message and a hint on what to do next.

use super::wording::Wording;
use crate::error::{Cause, Code, Error};
use crate::git::Remote;
use crate::rules::conflict::Conflict;
use crate::rules::data::message::MESSAGE_LIMIT;
use crate::rules::data::overlap::{Overlap, TrialResult};
use crate::rules::data::ownership::Ownership;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Verb;
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::refusal::Refusal;
use crate::text::{count, join};
use crate::workspace::json_settings::{REPOSITORY_FILE, USER_FILE};

const OTHER_WORK: &str = "take other work; `git abcd peers` shows who is working on what";

const WOULD_MERGE: &str = "to go ahead, add `--allow-overlap --note <why>`, or wait with `--wait 1h`. With abcd.overlap = conflict, an overlap that merges cleanly is always allowed";

pub const RENUMBER: &str = "give your new file the next free number, and then try again";

/// Whether all the overlaps are numbers, which nobody has to wait for.
fn are_numbers(found: &[Overlap]) -> bool {
    found.iter().all(|overlap| overlap.held.is_number())
}

/// Whether trial merges showed that none of the overlaps would cause a conflict.
fn would_merge(found: &[Overlap]) -> bool {
    found.iter().all(|overlap| matches!(overlap.trial_result, Some(TrialResult::Clean | TrialResult::OnlyFolded)))
}

impl Wording {
    /// Builds the error for a refusal. `verb` is what was requested, which can change the code and the hint.
    pub fn refusal(&self, refusal: &Refusal, verb: &Verb) -> Error {
        let mut error = self.explain(refusal, verb);
        if matches!(verb, Verb::Fence) && error.code != Code::Finished {
            error = Error { code: Code::FenceFailed, ..error.context("do not merge") };
        }
        error.needs_person = self.needs_person(refusal, verb);
        error.caused_by(Cause::Refused(Box::new(refusal.clone())))
    }

    /// Chooses the code, the message and the hint for a refusal.
    fn explain(&self, refusal: &Refusal, verb: &Verb) -> Error {
        let remote = &self.remote;
        match refusal {
            Refusal::Finished(record, status) => Error::new(
                Code::Finished,
                format!("{record} is finished: it is in {status}/ on {remote}'s default branch"),
                OTHER_WORK,
            ),
            Refusal::Closed(record, closing) => Error::new(
                Code::Finished,
                format!(
                    "{record} is finished: commit {} on {remote}'s default branch closes it",
                    closing.commit.short()
                ),
                format!("if it was reopened, reserve it again: `git abcd reserve {record} --footprint <path>...`"),
            ),
            Refusal::Held(tip) => self.held(tip),
            Refusal::NotHeld(record, tip) => self.not_held(record, tip.as_deref(), verb),
            Refusal::Unreplaceable(record) => Error::new(
                Code::Rejected,
                format!(
                    "the branch {} on {remote} does not point at a commit, so no reservation can follow it",
                    Remote::branch(record)
                ),
                format!("ask somebody who may delete branches on {remote} to delete it"),
            ),
            Refusal::HandedBack(tip) => Error::new(
                Code::PassedOver,
                format!("{} was handed back by {}, and its file has not changed since", tip.record, self.holder(tip)),
                format!("take other work, or undo that with `git abcd drain --retry {}`", tip.record),
            ),
            Refusal::LanePublished(record) => Error::new(
                Code::PassedOver,
                format!("{record} has a lane on {remote} that waits to be merged"),
                format!(
                    "take other work, or delete that branch if it is abandoned; `git branch -r --list '*{record}-*'` names it"
                ),
            ),
            Refusal::Releasing(tip) => Error::new(
                Code::Held,
                format!(
                    "a release is being cut: {} is reserved by {} {}",
                    tip.record,
                    self.holder(tip),
                    self.until(tip)
                ),
                "you keep your reservation; try again when the release is done",
            ),
            Refusal::NoFootprint(record) => no_footprint(record),
            Refusal::TooLarge(size, with_old) => too_large(*size, *with_old),
            Refusal::Conflict(Conflict::Overlap(found)) => self.overlap_error(found),
            Refusal::Trespass(found) => Error::new(
                Code::Overlap,
                format!("the branch changes files that somebody else has reserved: {}", self.overlaps(found)),
                "take those changes out, or wait until that reservation ends, and then try again",
            ),
            Refusal::Merged(record) | Refusal::Ended(record) => Error::new(
                Code::Finished,
                format!("{record} is released: its work has been merged"),
                "if there is more to do, `git abcd reserve` reserves the changes that are not merged yet",
            ),
            Refusal::Conflict(Conflict::Cap { cap, holds }) if matches!(verb, Verb::HandTo(..)) => Error::new(
                Code::Cap,
                format!(
                    "the limit is {} for each person, and they have {}",
                    count(*cap, "live reservation"),
                    holds.len()
                ),
                "the reservation is still yours; ask them to release one of theirs first",
            ),
            Refusal::Conflict(Conflict::Cap { cap, holds }) => Error::new(
                Code::Cap,
                format!(
                    "the limit is {} for each person, and you have {}: {}",
                    count(*cap, "live reservation"),
                    holds.len(),
                    join(holds.iter().map(|tip| format!(
                        "{} until {}",
                        tip.record,
                        self.audience.time(tip.liveness(self.now).expiry, self.now)
                    )))
                ),
                format!(
                    "release one with `git abcd release <id>`, or raise reservation.max_live in {USER_FILE} and {REPOSITORY_FILE} (the lower value applies)"
                ),
            ),
            Refusal::RaceLost(record) => Error::new(
                Code::RaceLost,
                format!("somebody else was competing for {record} on every try, and no reservation was made"),
                "try again in a moment, or take other work",
            ),
        }
    }

    /// Builds the error for paths that other reservations hold.
    fn overlap_error(&self, found: &[Overlap]) -> Error {
        let to_release = self.hint_for_removed_worktree(found);
        let hint = if are_numbers(found) {
            RENUMBER
        } else if let Some(hint) = &to_release {
            hint
        } else if self.are_all_mine(found) {
            "to keep both reservations, add --allow-own-overlap"
        } else if would_merge(found) {
            WOULD_MERGE
        } else if found.len() == 1 {
            "talk to them, leave that path out, or wait for it with `--wait 1h`"
        } else {
            "talk to them, leave those paths out, or wait for the paths with `--wait 1h`"
        };
        Error::new(Code::Overlap, self.overlaps(found), hint)
    }

    /// Says how to release the first of these reservations that the reader made in a worktree which has been removed.
    fn hint_for_removed_worktree(&self, found: &[Overlap]) -> Option<String> {
        let mut tips = found.iter().map(|overlap| &overlap.by);
        let orphan = tips.find(|tip| self.viewer.is_mine(tip) && self.removed_worktree(tip).is_some())?;
        Some(format!(
            "that worktree is gone, so release its reservation: `git abcd release {} --take-over`",
            orphan.record
        ))
    }

    /// Whether every overlap is with one of the reader's own reservations.
    fn are_all_mine(&self, found: &[Overlap]) -> bool {
        found.iter().all(|overlap| self.viewer.is_mine(&overlap.by))
    }

    /// Whether the hint for a refusal offers something that only a person may decide: a take-over, an overlap on
    /// purpose or a higher cap.
    fn needs_person(&self, refusal: &Refusal, verb: &Verb) -> bool {
        let is_own_elsewhere =
            |tip: &Reservation| !matches!(self.viewer.ownership(tip), Ownership::Others | Ownership::ThisCopy);
        match refusal {
            Refusal::Held(tip) => is_own_elsewhere(tip),
            Refusal::NotHeld(_, Some(tip)) => verb.releases() && !tip.is_tombstone() && is_own_elsewhere(tip),
            Refusal::Conflict(Conflict::Overlap(found)) => {
                !are_numbers(found) && (would_merge(found) || self.are_all_mine(found))
            }
            Refusal::Conflict(Conflict::Cap { .. }) => true,
            _ => false,
        }
    }

    /// Builds the error for changed paths that were left out of a reservation, because other reservations hold them.
    pub fn blocked(&self, found: &[Overlap]) -> Error {
        let hint = match found.first() {
            _ if are_numbers(found) || self.hint_for_removed_worktree(found).is_some() => {
                self.overlap_error(found).hint
            }
            Some(own) if self.are_all_mine(found) && self.viewer.is_this_copy(&own.by) => format!(
                "if this is the same work, `git abcd reserve {} --changed` continues that reservation; \
                 to keep both, add --allow-own-overlap",
                own.by.record
            ),
            Some(_) if self.are_all_mine(found) => "to keep both reservations, add --allow-own-overlap".to_owned(),
            _ if would_merge(found) => format!("any other changes of yours are reserved; {WOULD_MERGE}"),
            _ => "any other changes of yours are reserved; talk to them, undo your change, \
                  or wait with `git abcd reserve --wait 1h`"
                .to_owned(),
        };
        let refusal = Refusal::Conflict(Conflict::Overlap(found.to_vec()));
        Error { hint, ..self.refusal(&refusal, &Verb::Renew).context("not every changed path was reserved") }
    }

    /// Builds the error for a record that is already reserved. The hint depends on whose reservation `tip` is.
    fn held(&self, tip: &Reservation) -> Error {
        let record = &tip.record;
        match self.viewer.ownership(tip) {
            Ownership::ThisCopy => Error::new(
                Code::Held,
                format!("you have already reserved {record} in this worktree, {}", self.until(tip)),
                OTHER_WORK,
            ),
            Ownership::FormerName => Error::new(
                Code::HeldByOtherCopy,
                format!("{record} is reserved under your former name, {}, {}", self.holder(tip), self.until(tip)),
                format!("to continue under your present name, run `git abcd reserve {record} --take-over`"),
            ),
            Ownership::HandedOn => Error::new(
                Code::Held,
                format!("you handed {record} to {}, who has it {}", self.holder(tip), self.until(tip)),
                format!("to take it back, run `git abcd reserve {record} --take-over`"),
            ),
            Ownership::OtherCopy if tip.claim().is_some_and(|claim| claim.details.handed_from.is_some()) => Error::new(
                Code::HeldByOtherCopy,
                format!("{record} is yours, {}, {}", self.place(tip), self.until(tip)),
                format!("to continue it here, run `git abcd reserve {record} --take-over`"),
            ),
            Ownership::OtherCopy if self.removed_worktree(tip).is_some() => Error::new(
                Code::HeldByOtherCopy,
                format!("you reserved {record} {}, {}", self.place(tip), self.until(tip)),
                format!(
                    "to continue here, run `git abcd reserve {record} --take-over`; \
                     to give it up, run `git abcd release {record} --take-over`"
                ),
            ),
            Ownership::OtherCopy => Error::new(
                Code::HeldByOtherCopy,
                format!("you are already building {record} {}, {}", self.place(tip), self.until(tip)),
                format!("to continue here instead, run `git abcd reserve {record} --take-over`"),
            ),
            Ownership::Others => Error::new(
                Code::Held,
                format!("{record} is reserved by {} {}{}", self.holder(tip), self.until(tip), self.about(tip)),
                format!("talk to them, or {OTHER_WORK}"),
            ),
        }
    }

    /// Builds the error for a request that needs a reservation which this worktree does not hold. `tip` is the record's
    /// newest reservation commit, if it has one.
    fn not_held(&self, record: &RecordId, tip: Option<&Reservation>, verb: &Verb) -> Error {
        let reserve_hint = format!("to reserve it, run `git abcd reserve {record} --footprint <path>...`");
        let releasing = matches!(verb, Verb::Release { .. });
        let Some(tip) = tip else {
            return Error::new(
                Code::NotHeld,
                format!("{record} is not reserved"),
                if releasing { "check the id; `git abcd` lists your reservations".to_owned() } else { reserve_hint },
            );
        };
        let holder = self.holder(tip);
        let expiry = self.expiry(tip);
        let message = match tip.state(self.now) {
            _ if tip.is_tombstone() => format!("{record} is not reserved: {holder} released it {}", self.ended(tip)),
            State::Released => {
                let message = format!("{record} is finished, which ended the reservation by {holder}");
                let code = if releasing { Code::NotYours } else { Code::NotHeld };
                return Error::new(
                    code,
                    message,
                    format!("it blocks nobody; `git abcd {record}` shows what finished it"),
                );
            }
            State::Expired => format!("{record} was reserved by {holder}, and expired {}", self.ended(tip)),
            _ => format!("{record} is reserved by {holder} until {expiry}"),
        };
        // A released reservation belongs to nobody.
        let ownership = if tip.is_tombstone() { None } else { Some(self.viewer.ownership(tip)) };
        match ownership {
            Some(Ownership::ThisCopy) => {
                Error::new(Code::NotHeld, message, format!("to get it back, run `git abcd renew {record}`"))
            }
            Some(Ownership::OtherCopy | Ownership::HandedOn) if releasing => Error::new(
                Code::NotYours,
                message,
                format!("to release it from here, run `git abcd release {record} --take-over`"),
            ),
            _ if releasing => Error::new(
                Code::NotYours,
                message,
                "only the person who made a reservation can release it; ask them, or wait until it expires",
            ),
            _ => Error::new(Code::NotHeld, message, reserve_hint),
        }
    }
}

/// Builds the error for a reservation that names no files.
pub fn no_footprint(record: &RecordId) -> Error {
    Error::new(
        Code::NoFootprint,
        format!("{record} needs a list of the files and directories that the work will change"),
        "name them with --footprint <path>...",
    )
}

/// Builds the error for a reservation whose commit message would be `size` bytes, which is over the limit. `with_old`
/// is whether that size includes the paths that were reserved before.
pub fn too_large(size: usize, with_old: bool) -> Error {
    let (what, hint) = if with_old {
        (
            "together with the paths that it replaces, the list of paths",
            "first reserve with fewer of the old paths, then add the new ones",
        )
    } else {
        ("the list of paths", "name a few directories in place of many files")
    };
    Error::new(
        Code::TooLarge,
        format!("{what} is too long: the reservation needs {size} bytes, and the limit is {MESSAGE_LIMIT}"),
        hint,
    )
}
