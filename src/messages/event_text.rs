//! The message and the hint for each [`Event`].

use chrono::TimeDelta;

use super::audience::{Audience, MOST_LISTED};
use super::event::{Awaits, Event, Tone};
use super::wording::{headline, target_words};
use crate::error::Code;
use crate::git::Notice;
use crate::rules::data::overlap::{Overlap, TrialResult};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::text::{count, join, quoted, span};
use crate::workspace::typed_paths::PathWarning;

impl Event {
    /// Returns what the user can do about this event, if there is any advice.
    pub fn hint(&self, reader: Audience) -> Option<String> {
        match self {
            Self::DefaultBranchUnread { hint, .. } => Some(hint.clone()),
            Self::DroppedChanges(_) => Some("to reserve it again, run `git abcd reserve --add <path>...`".to_owned()),
            Self::Unprotected(_) => {
                Some("name directories with --add, or split the work over several branches".to_owned())
            }
            Self::Behind(target, _) => {
                Some(format!("merge {} into your branch first, or rebase onto it", target_words(target.as_deref(), reader)))
            }
            Self::SharedButUnmergeable(..) => Some(
                "agree with them who changes it first; \
                 to refuse the second person, mark it `-abcd-shared` in .gitattributes"
                    .to_owned(),
            ),
            Self::Notice(Notice::BranchesNotFetched(cause)) => Some(cause.hint.clone()),
            Self::UnknownRecipient { record, .. } => {
                Some(format!("if the name is wrong, `git abcd reserve {record} --take-over` gets the reservation back"))
            }
            Self::Conflicts(found, _) if found.iter().all(|conflict| conflict.unmergeable().is_empty()) => {
                Some(super::RENAME.to_owned())
            }
            Self::Conflicts(..) => Some("`git abcd conflicts --diff` shows the lines".to_owned()),
            Self::Duplicates(..) => Some("look at that work before you go on; `git abcd similar` lists the closest".to_owned()),
            Self::NeedsRebase(target, _) => Some(format!("merge {} into the branch, or rebase onto it", reader.name(target))),
            Self::TicketInFlight(..) | Self::TicketReserved(..) => Some("find out whether it is the same work before you go on".to_owned()),
            Self::Renamed(..) => Some("talk to them before you change it".to_owned()),
            Self::Overlapping(found, _) if !all_merge_cleanly(found) => Some(
                "they will see this after their next fetch; `git abcd conflicts` shows whether your changes still merge"
                    .to_owned(),
            ),
            Self::WorktreeRemade(_) => Some("if you moved it, copy what you had not committed from there".to_owned()),
            Self::Trouble(cause) | Self::NotChecked(cause) => Some(cause.hint.clone()),
            Self::NotLanded { cause, .. } if matches!(cause.code, Code::Git | Code::Preflight) => {
                Some(cause.hint.clone())
            }
            _ => None,
        }
    }

    /// Returns the event's tone and its message. The message has not yet been made safe to show.
    pub fn words(&self, reader: Audience) -> (Tone, String) {
        use Tone::{Done, Next, Progress, Relayed, Warning};
        match self {
            Self::Notice(Notice::GitSays(text)) => (Relayed, text.clone()),
            Self::Notice(Notice::Blocked(whom)) => (Progress, format!("waiting for {whom}")),
            Self::Notice(Notice::Bypassed(whom)) => {
                (Warning, format!("not waiting for {whom}; `fg` or `kill -CONT` lets it finish"))
            }
            Self::Notice(Notice::BranchesNotFetched(cause)) => {
                (Warning, format!("other people's branches may be out of date: {cause}"))
            }
            Self::UnknownRecipient { recipient, closest, .. } => {
                let guess = closest.as_ref().map(|closest| format!("; did you mean {closest}?")).unwrap_or_default();
                (Warning, format!("nobody has reserved anything as {recipient}{guess}"))
            }
            Self::TicketInFlight(record, branch, wording) => (Warning, wording.ticket_in_flight(record, branch)),
            Self::TicketReserved(tip, wording) => (Warning, wording.ticket_reserved(tip)),
            Self::Conflicts(found, wording) => (Warning, wording.conflicts(found)),
            Self::Duplicates(found, wording) => {
                (Warning, Vec::from_iter(found.iter().map(|found| wording.duplicate(found))).join("\n  "))
            }
            Self::Testing(text) => (Progress, text.clone()),
            Self::Waits(text) => (Warning, text.clone()),
            Self::Lost(loss, tip, wording) => (Warning, wording.lost(*loss, tip)),
            Self::PushesReserved(found, wording) => {
                (Warning, format!("this push changes a reserved path: {}", wording.first_overlap(found)))
            }
            Self::NeedsRebase(target, files) => (
                Warning,
                format!(
                    "the branch no longer merges with {}: they conflict in {}",
                    reader.name(target),
                    reader.paths(files)
                ),
            ),
            Self::Abandoned(record, why) => (Done, format!("released {record}, because its branch has been {why}")),
            Self::NotCompared(others, wording) => {
                (Warning, format!("{}; `git abcd conflicts` says why", wording.not_compared(others)))
            }
            Self::Renamed(found, wording) => {
                let lines = found
                    .iter()
                    .take(MOST_LISTED)
                    .map(|overlap| wording.renamed(&overlap.wanted, &overlap.held, &overlap.by));
                (Warning, Vec::from_iter(lines).join("\n  "))
            }
            Self::Swept { deleted, spent } => (Progress, format!("deleted {deleted} of {spent}")),
            Self::Acted(outcome) => (Done, headline(outcome, reader)),
            Self::Waiting { left, obstacle } => {
                (Progress, format!("waiting up to {} more: {obstacle}", span((*left).max(TimeDelta::seconds(1)))))
            }
            Self::PassedOver { record, cause } => (Progress, format!("passed over {record}: {cause}")),
            Self::OddPath(path, why) => {
                (Warning, format!("{} {}", reader.name(path.as_str()), explain_odd_path(path, why)))
            }
            Self::Reopened { record, closing, remote } => (
                Warning,
                format!(
                    "commit {} on {remote}'s default branch closed {record}; check that it was reopened",
                    closing.commit.short()
                ),
            ),
            Self::DefaultBranchUnread { record, remote, .. } => (
                Warning,
                format!(
                    "did not check whether {record} is finished: {remote}'s default branch could not be found or fetched"
                ),
            ),
            Self::Skipped(path, why) => (Warning, format!("{} is not reserved: the path {why}", quoted(path))),
            Self::DroppedChanges(paths) => {
                (Warning, format!("the work has changed {}, which is no longer reserved", reader.paths(paths)))
            }
            Self::Unprotected(paths) => {
                (Warning, format!("there was no room in the reservation for {}", reader.paths(paths)))
            }
            Self::Behind(target, paths) => (
                Warning,
                format!(
                    "{} has changed {} since your branch started",
                    target_words(target.as_deref(), reader),
                    reader.paths(paths)
                ),
            ),
            Self::SharedButUnmergeable(found, wording) => {
                (Warning, format!("git cannot merge this shared file as text: {}", wording.overlaps(found)))
            }
            Self::Overlapping(found, wording) => {
                let tone = if all_merge_cleanly(found) { Done } else { Warning };
                (tone, format!("an overlap was allowed: {}", wording.overlaps(found)))
            }
            Self::StartingAfresh(record) => {
                (Progress, format!("the work of {record} has been merged, so this is a new reservation"))
            }
            Self::Ended(why) => (Done, why.to_string()),
            Self::PartlyMerged(record, paths) => (
                Done,
                format!("{record} no longer reserves {}, because that work has been merged", reader.paths(paths)),
            ),
            Self::Untracked(files) => (
                Warning,
                format!(
                    "left out {}, which git does not track; to reserve a new file, `git add` it or name it with --add",
                    reader.paths(files)
                ),
            ),
            Self::Trouble(cause) | Self::NotChecked(cause) => (Warning, cause.to_string()),

            Self::Added(paths) => (Done, format!("added {}", reader.paths(paths))),
            Self::Paused(record) => (
                Warning,
                format!("the lease on {record} has ended, so the command is paused until a renewal is confirmed"),
            ),
            Self::Unpaused(record) => (Progress, format!("{record} is reserved again, and the command continues")),
            Self::LeftHeld(record) => (Done, format!("{record} stays reserved, as it was before the command")),
            Self::HandBacksUndone(records) => (Done, format!("drains may take {} again", join(records))),
            Self::FinishedMeanwhile(cause) => (Done, cause.to_string()),
            Self::NoLongerRenewed(cause) => {
                (Warning, format!("{cause}; it is no longer renewed, and the command continues"))
            }
            Self::RenewalFailed { record, cause } => {
                (Warning, format!("could not renew {record}, and will try again: {cause}"))
            }
            Self::NotReleased { record, cause, is_gone } => {
                let next = if *is_gone { String::new() } else { format!("\n{}", to_release(record)) };
                (Warning, format!("{record} was not released: {cause}{next}"))
            }
            Self::Drained { number, total, record, resumed, worktree } => {
                let verb = if *resumed { "resumed" } else { "opened" };
                (Done, format!("[{number} of {total}] {verb} {record} in {}", worktree.display()))
            }
            Self::GivingUp { record, hands_back, why } => {
                (Done, format!("{} {record}: {why}", if *hands_back { "handing back" } else { "giving up" }))
            }
            Self::PreflightAgain { commit, what, is_afresh } => {
                let place = if *is_afresh { ", in a fresh worktree" } else { "" };
                (Progress, format!("trying the preflight on {}, {what}{place}", commit.short()))
            }
            Self::NotLanded { record, cause } => (Warning, format!("could not land {record}: {cause}")),

            Self::NotReady { record, why } => (Warning, format!("{record} may not be ready: {why}")),
            Self::StaleFootprint(paths) => (
                Warning,
                format!(
                    "the ledger names {}, which the default branch does not have; --footprint names what has taken its place",
                    reader.paths(paths)
                ),
            ),
            Self::Repaired(what) => (Done, what.clone()),
            Self::WorktreeRemade(dir) => {
                (Warning, format!("the lane's worktree was gone from {}, and is made again", dir.display()))
            }
            Self::SetAside(dir) => {
                (Done, format!("moved the lane's ignored files to {}, where they stay for a week", dir.display()))
            }
            Self::FieldStands(key) => {
                (Warning, format!("the ledger file already has a value for {key}, so --{key} is not used"))
            }
            Self::HookMissing(why) => (Warning, format!("{why}; `git abcd install --guard` covers every worktree")),
            Self::CommittedMove { record, folder } => (Done, format!("committed the move of {record} to {folder}/")),
            Self::CommittedClosingWords(words) => (Done, format!("committed \"{words}\"")),
            Self::PreflightPassed => (Done, "the preflight passed".to_owned()),
            Self::Published { branch, fenced } => {
                (Done, format!("published {branch}, and {}", headline(fenced, reader)))
            }
            Self::NoGh => (Warning, "gh is not installed, so no pull request was opened".to_owned()),
            Self::PullRequestUnchecked { record, cause } => {
                (Warning, format!("did not check the pull request of {record}: {cause}"))
            }
            Self::PullRequestOpened(url) => (Done, format!("opened {url}")),
            Self::AutoMergeOn(commit) => (Done, format!("turned auto-merge on for commit {}", commit.short())),
            Self::AutoMergeOff(url) => (Done, format!("turned auto-merge off for {url}")),
            Self::AutoMergeStillOn { url, cause } => {
                (Warning, format!("turn auto-merge off for {url} by hand: {cause}"))
            }
            Self::Landed { record, awaits, words } => (Next, step_after_landing(record, awaits, words.as_deref())),
            Self::Finished(record) => (Done, format!("{record} is finished on the default branch")),
            Self::Merged(record) => (Done, format!("{record} was merged")),
            Self::ReservationLeftAlone(cause) => (Done, format!("left the reservation alone: {cause}")),
            Self::WorktreeKept { dir, cause, later } => (
                Warning,
                format!("kept the worktree {}: {cause}; once that is settled, `{later}` removes it", dir.display()),
            ),
            Self::LaneRemoved { branch, tip } => {
                (Done, format!("removed the worktree and the branch {branch} (was {})", tip.short()))
            }
            Self::BranchKept { branch, cause } => (Warning, format!("kept the branch {branch}: {cause}")),
            Self::BranchUnpublished { branch, remote } => (
                Warning,
                format!(
                    "removed the worktree, and kept the branch {branch}: it has commits that {remote} lacks; \
                     `git branch -D {branch}` discards them"
                ),
            ),
        }
    }
}

/// Tells the user how to get a landed lane merged, and how to tidy up afterwards.
fn step_after_landing(record: &RecordId, awaits: &Awaits, closing_words: Option<&str>) -> String {
    let words = match closing_words {
        Some(words) => format!(", with \"{words}\" in the pull request's description"),
        None => String::new(),
    };
    let step = match awaits {
        Awaits::PullRequest(branch) => format!("open a pull request for {branch}{words}"),
        Awaits::BranchMerge(branch) => format!("merge {branch} into the default branch{words}"),
        Awaits::Merge(url) => format!("merge {url}"),
        Awaits::AutoMerge(url) => format!("wait for {url} to merge"),
    };
    format!("{step}; then `git abcd implement step {record}` releases it and tidies up")
}

/// Says how long a reservation that was not released will last, and how to release it.
pub fn to_release(record: &RecordId) -> String {
    format!("it stays reserved until it expires, or until you run `git abcd release {record}`")
}

/// Explains why `path` may not mean what the user intended. The text follows the path in a sentence.
fn explain_odd_path(path: &RepoPath, why: &PathWarning) -> String {
    match why {
        PathWarning::TakenFromRoot(here) => {
            format!(
                "does not exist yet and is taken from the repository's root; {} would mean this directory",
                quoted(here)
            )
        }
        PathWarning::BehindSymlink(real) => {
            format!("lies behind a symlink; {} would reserve the file that git tracks", quoted(real))
        }
        PathWarning::Pattern => "is one literal name, not a pattern; a directory covers all that is in it".to_owned(),
        PathWarning::Commas => "is one path; separate several with spaces, not commas".to_owned(),
        PathWarning::Spaces => "is one path; give several without quotes around them".to_owned(),
        PathWarning::RecordId => {
            format!("is taken as a path; ids go before --footprint, and `git abcd {}` shows that ticket", path.as_str())
        }
        PathWarning::Locator(file) => format!("is one literal name; {} would reserve that file", quoted(file)),
        PathWarning::Directory(0) => "is a directory, so this reserves every file that is put in it".to_owned(),
        PathWarning::Directory(files) => format!("is a directory, so this reserves {}", count(*files, "file")),
    }
}

/// Whether a trial merge has shown each of these overlaps to be harmless.
fn all_merge_cleanly(found: &[Overlap]) -> bool {
    found.iter().all(|overlap| matches!(overlap.trial_result, Some(TrialResult::Clean | TrialResult::OnlyFolded)))
}
