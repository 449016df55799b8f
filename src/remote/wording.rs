//! The one place where refusals are put into words.

use super::act::{Failure, Outcome};
use super::checkout::Checkout;
use super::identity::{self, Identity};
use super::settings::{REPOSITORY_FILE, USER_FILE};
use crate::claim::conflict::{Conflict, Overlap, overlaps};
use crate::claim::decide::{Act, Intent, Refusal, Request};
use crate::claim::holder::{CopyKey, Names};
use crate::claim::lease::GRACE;
use crate::claim::message::{Claim, MESSAGE_LIMIT};
use crate::claim::record::RecordId;
use crate::claim::view::{Reservation, State, View};
use crate::error::{Code, Error, Result};
use crate::text::{Time, count, join, moment, quoted, rfc3339};

const OTHER_WORK: &str = "take other work; `git abcd peers` shows who holds what";

/// Who is being spoken to, and when.
pub struct Wording<'a> {
    pub checkout: &'a Checkout,
    pub names: Names,
    pub copy: Option<CopyKey>,
    pub now: Time,
}

impl<'a> Wording<'a> {
    /// For a reader who is known by their copy alone, which needs no configuration to be read.
    pub fn for_copy(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self { checkout, names: Names::default(), copy: checkout.tier.copy_key()?, now: chrono::Utc::now() })
    }

    /// For a reader who is known by name too, where the disk can tell it.
    pub fn for_person(checkout: &'a Checkout) -> Result<Self> {
        let holder = Identity::offline(checkout.repo.config()?)?.map(|identity| identity.holder);
        Ok(Self { names: identity::names(holder.as_ref())?, ..Self::for_copy(checkout)? })
    }

    pub fn is_this_copy(&self, claim: &Claim) -> bool {
        self.copy.as_ref() == Some(&claim.copy)
    }

    pub fn is_mine(&self, claim: &Claim) -> bool {
        self.is_this_copy(claim) || self.names.include(&claim.holder)
    }

    /// A copy is named by where it is, and never by its key.
    pub fn place(&self, claim: &Claim) -> String {
        if self.is_this_copy(claim) {
            return "in this copy".to_owned();
        }
        self.checkout
            .sibling(&claim.copy)
            .map_or_else(|| "on another computer".to_owned(), |top| format!("in the worktree {}", top.display()))
    }

    /// The holder, with their copy where the holder is the reader.
    pub fn holder(&self, tip: &Reservation) -> String {
        match &tip.content {
            Ok(claim) if self.is_mine(claim) => format!("{} (you, {})", claim.holder, self.place(claim)),
            Ok(claim) => claim.holder.to_string(),
            Err(reason) => format!("the unreadable commit {} ({reason})", tip.commit.short()),
        }
    }

    pub fn expiry(&self, tip: &Reservation) -> String {
        moment(tip.liveness(self.now).expiry, self.now)
    }

    /// The expiry of a held tip and, once that has passed, when the grace ends.
    pub fn until(&self, tip: &Reservation) -> String {
        match tip.liveness(self.now).expiry {
            expiry if expiry <= self.now => {
                format!("until {}, and can be taken from {}", self.expiry(tip), moment(expiry + GRACE, self.now))
            }
            _ => format!("until {}", self.expiry(tip)),
        }
    }

    /// What an act did, in one line.
    pub fn headline(&self, outcome: &Outcome) -> String {
        let (record, holder) = (&outcome.claim.record, &outcome.claim.holder);
        let verb = match outcome.act {
            Act::Reserved => "reserved",
            Act::Renewed => "renewed",
            Act::TakenOver => "took over",
            Act::Released if outcome.claim.handed_back.is_some() => return format!("handed back {record}"),
            Act::Released => return format!("released {record}"),
            Act::AlreadyReleased => return format!("{record} was already released"),
        };
        format!("{verb} {record} for {holder} until {}", moment(outcome.claim.term.expires_at, self.now))
    }

    /// The reservation that an act replaced.
    pub fn replaced(&self, tip: &Reservation) -> String {
        let claimed = tip
            .claim()
            .filter(|claim| self.is_mine(claim))
            .map(|claim| format!(" since {}", rfc3339(claim.term.claimed_at)));
        format!("held by {}{} until {}", self.holder(tip), claimed.unwrap_or_default(), self.expiry(tip))
    }

    /// Each of `paths` that another copy holds.
    pub fn held_by_others<P: AsRef<str>>(&self, view: &View, paths: &[P]) -> Vec<Overlap> {
        let others = view.held(self.now).filter(|tip| !tip.claim().is_some_and(|claim| self.is_this_copy(claim)));
        overlaps(view, others, paths)
    }

    pub fn overlap(&self, overlap: &Overlap) -> String {
        let Overlap { wanted, held, by } = overlap;
        let relation = if wanted == held.as_str() { "is".to_owned() } else { format!("overlaps {held}, which is") };
        format!("{} {relation} reserved for {} by {} {}", quoted(wanted), by.record, self.holder(by), self.until(by))
    }

    pub fn failure(&self, failure: Failure, request: &Request) -> Error {
        match failure {
            Failure::Refused(refusal) => self.refusal(&refusal, &request.intent),
            Failure::Failed(cause) if matches!(request.intent, Intent::Reserve { .. }) => {
                cause.meaning("no reservation was made")
            }
            Failure::Failed(cause) => cause.meaning("no reservation was made or changed"),
            Failure::Unknown(known, cause) => Error::new(
                Code::UnknownOutcome,
                format!("the outcome for {} is unknown: {known}: {cause}", join(&request.records)),
                "`git abcd peers` shows what stands once origin answers; running this same command again is safe, and settles it",
            ),
        }
    }

    pub fn refusal(&self, refusal: &Refusal, intent: &Intent) -> Error {
        let mut error = match refusal {
            Refusal::Finished(record, status) => Error::new(
                Code::Finished,
                format!("{record} is finished: it is in {status}/ on origin's default branch"),
                OTHER_WORK,
            ),
            Refusal::Closed(record, closing) => Error::new(
                Code::Finished,
                format!("{record} is finished: commit {} on origin's default branch closes it", closing.commit.short()),
                format!("if it was reopened, reserve it again: `git abcd reserve {record} --footprint <path>...`"),
            ),
            Refusal::Held(tip) => self.held(tip),
            Refusal::NotHeld(record, tip) => self.not_held(record, tip.as_deref(), intent),
            Refusal::Unreplaceable(record) => Error::new(
                Code::Rejected,
                format!(
                    "the branch abcd-reserved/{record} on origin does not point at a commit, so no reservation can follow it"
                ),
                "ask somebody who may delete branches on origin to delete it",
            ),
            Refusal::HandedBack(tip) => Error::new(
                Code::PassedOver,
                format!("{} was handed back by {}, and its file has not changed since", tip.record, self.holder(tip)),
                OTHER_WORK,
            ),
            Refusal::LanePublished(record) => Error::new(
                Code::PassedOver,
                format!("{record} has a lane on origin that waits to be merged"),
                format!("take other work, or delete the branch build/{record}-* on origin if it is abandoned"),
            ),
            Refusal::NoFootprint(record) => no_footprint(record),
            Refusal::TooLarge(size, with_old) => too_large(*size, *with_old),
            Refusal::Conflict(Conflict::Overlap(overlap)) => {
                let own = overlap.by.claim().is_some_and(|claim| self.is_mine(claim));
                let hint = if own {
                    "to hold both reservations, add --allow-own-overlap"
                } else {
                    "leave that path out of the footprint, or take other work"
                };
                Error::new(Code::Overlap, self.overlap(overlap), hint)
            }
            Refusal::Conflict(Conflict::Cap { cap, holds }) => Error::new(
                Code::Cap,
                format!(
                    "the cap is {} a person, and you hold {}{}",
                    count(*cap, "live reservation"),
                    holds.len(),
                    holds
                        .iter()
                        .map(|tip| format!("\n  {} until {}", tip.record, self.expiry(tip)))
                        .collect::<String>()
                ),
                format!(
                    "release one with `git abcd reserve <id> --release`, or raise reservation.max_live in {USER_FILE} and {REPOSITORY_FILE} (the lower counts)"
                ),
            ),
            Refusal::RaceLost(record) => Error::new(
                Code::RaceLost,
                format!("{record} was contested on every try, and no reservation was made"),
                "try again in a moment, or take other work",
            ),
        };
        if matches!(intent, Intent::Fence) && error.code != Code::Finished {
            error = Error { code: Code::FenceFailed, ..error.meaning("do not merge") };
        }
        error
    }

    fn held(&self, tip: &Reservation) -> Error {
        let record = &tip.record;
        match tip.claim().filter(|claim| self.is_mine(claim)) {
            Some(claim)
                if self.is_this_copy(claim) && (self.names.0.is_empty() || self.names.include(&claim.holder)) =>
            {
                Error::new(
                    Code::Held,
                    format!("you already hold {record} in this copy, {}", self.until(tip)),
                    OTHER_WORK,
                )
            }
            Some(claim) => Error::new(
                Code::HeldByOtherCopy,
                format!("you are already building {record} {}, {}", self.place(claim), self.until(tip)),
                format!("to continue here instead, run `git abcd reserve {record} --take-over`"),
            ),
            None => Error::new(
                Code::Held,
                format!("{record} is reserved by {} {}", self.holder(tip), self.until(tip)),
                OTHER_WORK,
            ),
        }
    }

    fn not_held(&self, record: &RecordId, tip: Option<&Reservation>, intent: &Intent) -> Error {
        let reserve = format!("to reserve it, run `git abcd reserve {record} --footprint <path>...`");
        let releasing = matches!(intent, Intent::Release { .. });
        let Some(tip) = tip else {
            return Error::new(
                Code::NotHeld,
                format!("{record} is not reserved"),
                if releasing { "check the id; `git abcd` lists what you hold".to_owned() } else { reserve },
            );
        };
        let (holder, expiry) = (self.holder(tip), self.expiry(tip));
        let message = match tip.state(self.now) {
            _ if tip.is_tombstone() => format!("{record} is not reserved: {holder} released it at {expiry}"),
            State::Released => {
                let message = format!("{record} is finished, which ended the reservation by {holder}");
                let code = if releasing { Code::NotYours } else { Code::NotHeld };
                return Error::new(
                    code,
                    message,
                    format!("it holds nothing up; `git abcd {record}` shows what finished it"),
                );
            }
            State::Expired => format!("{record} was reserved by {holder}, and lapsed at {expiry}"),
            _ => format!("{record} is reserved by {holder} until {expiry}"),
        };
        match tip.claim().filter(|_| !tip.is_tombstone()) {
            Some(claim) if self.is_this_copy(claim) && self.names.include(&claim.holder) => {
                Error::new(Code::NotHeld, message, format!("revive it with `git abcd reserve {record} --renew`"))
            }
            Some(claim) if releasing && self.names.include(&claim.holder) => Error::new(
                Code::NotYours,
                message,
                format!("to release it from here, run `git abcd reserve {record} --release --take-over`"),
            ),
            _ if releasing => Error::new(
                Code::NotYours,
                message,
                "only its holder can release a reservation; it frees itself when the lease ends",
            ),
            _ => Error::new(Code::NotHeld, message, reserve),
        }
    }
}

pub fn no_footprint(record: &RecordId) -> Error {
    Error::new(
        Code::NoFootprint,
        format!("{record} needs a footprint: the files and directories that the work will change"),
        "name them with --footprint <path>...",
    )
}

pub fn too_large(size: usize, with_old: bool) -> Error {
    let (what, hint) = if with_old {
        (
            "with the paths that it replaces, the footprint",
            "first reserve with fewer of the old paths, then add the new ones",
        )
    } else {
        ("the footprint", "name a few directories in place of many files")
    };
    Error::new(
        Code::TooLarge,
        format!("{what} is too long: the reservation needs {size} bytes, and the limit is {MESSAGE_LIMIT}"),
        hint,
    )
}
