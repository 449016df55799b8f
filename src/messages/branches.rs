//! Describing work in flight to a particular reader.

use std::path::Path;

use super::audience::Audience;
use super::safe_text::redact;
use super::wording::Wording;
use crate::error::{Code, Error};
use crate::rules::data::flight::Version;
use crate::rules::data::names::{NameClash, NameFault, apart_from_names};
use crate::rules::data::overlap::Overlap;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::news::{Conflict, Loss};
use crate::rules::waiting::Wait;
use crate::text::{count, excerpt, first_and_count, join, span};
use crate::work::{TakenNumber, Taker};

/// What to do about names that collide.
pub const RENAME: &str = "git will merge both without a conflict, so give one of the two files another name";

impl Wording {
    /// Whether the reader may see the text that the author of `branch` wrote. Anybody can open a pull request from a
    /// fork, so a model is given only its number and its paths.
    pub fn may_quote(&self, branch: &Version) -> bool {
        !(branch.is_from_fork && self.is_for_model())
    }

    /// Names a piece of work, such as `"fix-retry"`, `"fix-retry" (#7)` or `pull request #7 (may be closed)`.
    pub fn branch_name(&self, branch: &Version) -> String {
        let name = if self.is_for_model() { excerpt(&branch.name) } else { self.audience.name(&branch.name) };
        if let Some(top) = &branch.worktree {
            return format!("{name} in the worktree {}", self.audience.name(&redact(&top.to_string_lossy())));
        }
        let Some(request) = branch.pull_request else { return name };
        match (branch.is_from_fork, request.is_known_open) {
            (true, true) => format!("pull request #{}", request.number),
            (true, false) => format!("pull request #{} (may be closed)", request.number),
            (false, true) => format!("{name} (#{})", request.number),
            (false, false) => format!("{name} (#{}, may be closed)", request.number),
        }
    }

    /// Says how long ago a branch had its last commit, such as `updated 3h ago`.
    pub fn moved(&self, branch: &Version) -> String {
        format!("updated {} ago", span(self.now - branch.updated_at.min(self.now)))
    }

    /// Names a piece of work and its author, as in `"fix-retry" by "Ann"`.
    pub fn branch_by(&self, branch: &Version) -> String {
        let name = self.branch_name(branch);
        match branch.began_by.as_ref().filter(|_| self.may_quote(branch) && branch.worktree.is_none()) {
            Some(author) => format!("{name} by {}", self.audience.short_name(&author.proper.name)),
            None => name,
        }
    }

    /// Describes a piece of work in a few words, such as `"fix-retry" by "Ann", updated 3h ago`.
    pub fn branch(&self, branch: &Version) -> String {
        let is_dated = self.may_quote(branch) && branch.worktree.is_none() && !branch.commits.is_empty();
        if is_dated { format!("{}, {}", self.branch_by(branch), self.moved(branch)) } else { self.branch_by(branch) }
    }

    /// Says which work ours conflicts with and where, in a line for each of the first few.
    pub fn conflicts(&self, found: &[Conflict]) -> String {
        const MOST_NAMED: usize = 5;
        let line = |conflict: &Conflict| {
            let place = |file: &str| match conflict.lines_in(file) {
                Some(lines) => format!("{} {lines}", self.audience.name(file)),
                None => self.audience.name(file),
            };
            let files = conflict.unmergeable();
            let places = if files.is_empty() {
                String::new()
            } else {
                format!(", in {}", first_and_count(&files, MOST_NAMED, place))
            };
            let names = self.audience.because_of_names(&conflict.names);
            let on = conflict.ours.as_ref().map(|name| format!(" on {}", self.audience.name(name))).unwrap_or_default();
            format!("your changes{on} now conflict with {}{places}{names}", self.branch_by(&conflict.other))
        };
        let mut lines = Vec::from_iter(found.iter().take(MOST_NAMED).map(line));
        if found.len() > MOST_NAMED {
            lines.push(format!("and with {} more", found.len() - MOST_NAMED));
        }
        lines.join("\n  ")
    }

    /// Says who has the number of a new file, and which is free.
    pub fn taken_number(&self, TakenNumber { path, by, next }: &TakenNumber) -> String {
        let reader = self.audience;
        let whose = match by {
            Taker::Target(name, file) => format!("taken by {} on {}", reader.name(file), reader.name(name)),
            Taker::Reservation(tip) => self.reserved_by(tip),
            Taker::Work(version) => format!("taken by {}", self.branch(version)),
        };
        format!("the number of {} is {whose}; the next free number is {next}", reader.name(path))
    }

    /// Names the work that waits, as in `retry in the worktree ~/retry`.
    fn waiting_work(&self, wait: &Wait) -> String {
        let place = format!("the worktree {}", self.audience.name(&redact(&wait.top.to_string_lossy())));
        wait.branch.as_ref().map_or(place.clone(), |branch| format!("{} in {place}", self.audience.name(branch)))
    }

    /// Says that another worktree waits for our work.
    pub fn waiter(&self, wait: &Wait) -> String {
        format!(
            "{} is waiting for your work, to change {}",
            self.waiting_work(wait),
            self.audience.name(wait.path.as_str())
        )
    }

    /// Describes a circle of waits to the worktree at `top`, and says who should give way. That is the first.
    pub fn circle(&self, waits: &[Wait], top: &Path) -> String {
        let who = |wait: &Wait| if wait.top == top { "this work".to_owned() } else { self.waiting_work(wait) };
        let file = |wait: &Wait| self.audience.name(wait.path.as_str());
        let step =
            |(wait, next): (&Wait, &Wait)| format!("{} waits for {} to change {}", who(wait), who(next), file(wait));
        let steps = Vec::from_iter(waits.iter().zip(waits.iter().cycle().skip(1)).map(step)).join("; ");
        let advice = match waits {
            [first, .., last] if first.top == top => format!(
                "You should give way, because you began to wait last: undo your changes to {} and drop it from your reservation, or commit and build on their branch",
                file(last)
            ),
            [first, ..] => format!("{} should give way, because it began to wait last. Keep waiting", who(first)),
            [] => String::new(),
        };
        format!("the waits form a circle, and will not end by themselves: {steps}. {advice}")
    }

    /// Says that our reservation has been lost. `tip` is its ticket's newest commit.
    pub fn lost(&self, loss: Loss, tip: &Reservation) -> String {
        let record = &tip.record;
        match loss {
            Loss::Taken => format!("{record} is no longer reserved for this branch: {} has taken it", self.holder(tip)),
            Loss::Expired => format!(
                "this branch's reservation of {record} expired {}, so others can take its files; `git abcd renew` gets it back",
                self.ended(tip)
            ),
            Loss::Ended if tip.is_merged() => {
                format!("this branch's reservation of {record} has ended, because its work was merged")
            }
            Loss::Ended => format!("this branch's reservation of {record} was released {}", self.ended(tip)),
        }
    }

    /// Describes the first of some overlaps with one reservation, and counts the rest.
    pub fn first_overlap(&self, found: &[Overlap]) -> String {
        match found {
            [] => String::new(),
            [_] => self.overlaps(found),
            [first, rest @ ..] => {
                format!("{}, as with {}", self.overlap(first), count(rest.len(), "more changed path"))
            }
        }
    }

    /// Says that some work could not be fully compared with ours, and names the first few pieces.
    pub fn not_compared(&self, others: &[Version]) -> String {
        const MOST_NAMED: usize = 3;
        let names = join(others.iter().take(MOST_NAMED).map(|other| self.branch_name(other)));
        let more = others.len().saturating_sub(MOST_NAMED);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        format!("could not tell whether this work conflicts with {names}{more}")
    }

    /// Says that somebody is already working on `record`.
    pub fn ticket_in_flight(&self, record: &RecordId, branch: &Version) -> String {
        format!("{record} already has unmerged work: {}", self.branch(branch))
    }

    /// Says that somebody has reserved a ticket.
    pub fn ticket_reserved(&self, tip: &Reservation) -> String {
        format!("{} is reserved by {} {}{}", tip.record, self.holder(tip), self.until(tip), self.about(tip))
    }

    /// Builds the refusal of a ticket whose work is in flight on somebody else's branch.
    pub fn refuse_in_flight(&self, record: &RecordId, branch: &Version) -> Error {
        let hint = format!(
            "to continue that work, run `git fetch {} && git switch {}` and reserve there; \
             to start again beside it, add `--allow-overlap --note <why>`",
            self.remote,
            shell_words::quote(&branch.name)
        );
        Error::new(Code::InFlight, self.ticket_in_flight(record, branch), hint).for_person_to_decide()
    }
}

impl Audience {
    /// Names the first few branches, and counts the rest.
    pub fn branches(self, names: &[impl AsRef<str>]) -> String {
        const MOST_NAMED: usize = 10;
        let named = join(names.iter().take(MOST_NAMED).map(|name| self.name(name.as_ref())));
        match names.len().saturating_sub(MOST_NAMED) {
            0 => named,
            more => format!("{named} and {more} more"),
        }
    }

    /// Says why each of the first few pairs of names collides, and counts the rest.
    pub fn name_clashes(self, names: &[NameClash]) -> Vec<String> {
        const MOST_NAMED: usize = 3;
        let describe = |clash: &NameClash| {
            let [ours, theirs] = [&clash.ours, &clash.theirs].map(|path| self.name(path));
            let next = clash.next_number.as_ref().map(|next| format!("; the next free number is {next}"));
            match clash.reason {
                NameFault::Number if clash.theirs.ends_with('*') => {
                    format!("the number of {ours} is reserved for that work{}", next.unwrap_or_default())
                }
                NameFault::Number => format!("{ours} has the same number as {theirs}{}", next.unwrap_or_default()),
                NameFault::Case => {
                    format!(
                        "{ours} and {theirs} differ only in letter case, so macOS and Windows cannot check out both"
                    )
                }
            }
        };
        let more = names.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {}", count(more + 1, "more name")));
        names.iter().take(MOST_NAMED).map(describe).chain(more).collect()
    }

    /// Describes the names that collide, to follow a sentence that says that two pieces of work conflict.
    pub fn because_of_names(self, names: &[NameClash]) -> String {
        if names.is_empty() { String::new() } else { format!(": {}", self.name_clashes(names).join("; ")) }
    }

    /// Says where two pieces of work conflict, to follow a sentence that says that they do.
    pub fn where_in_conflict(self, files: &[String], names: &[NameClash]) -> String {
        const MOST_NAMED: usize = 3;
        match apart_from_names(files, names) {
            files if files.is_empty() => self.because_of_names(names),
            files => format!(", in {}{}", self.first_paths(&files, MOST_NAMED), self.because_of_names(names)),
        }
    }
}
