//! Text for `build`, `implement step` and `drain`.

use super::acts::act;
use super::age_line;
use super::ready_table;
use crate::automation::lane::Stage;
use crate::automation::lane::drain::{LaneResult, StopReason};
use crate::commands::drain::{DrainPlan, Drained, Retried, Worked};
use crate::commands::lanes::Next;
use crate::commands::rows::{ActRow, Excluded, LaneRow};
use crate::frontends::output::{GOOD, paint, section, table};
use crate::git::Remote;
use crate::last_fetch::freshness::Age;
use crate::messages::{Audience, safe};
use crate::text::{count, join, quoted};

/// Formats a lane that `build` has opened or resumed, with its reservation and worktree.
pub fn opened(lane: &LaneRow<ActRow>, reader: Audience) -> String {
    let dir = safe(lane.worktree.as_deref().unwrap_or_default());
    // The text for the reservation may name the branch already.
    let reserved_branch = lane.reservation.outcome.claim.details.branch.as_ref();
    let is_branch_shown = reserved_branch.is_some_and(|branch| *branch.name == lane.branch);
    let branch = if is_branch_shown { String::new() } else { format!("\n  branch: {}", lane.branch) };
    format!("{}{branch}\n  worktree: {dir}", act(&lane.reservation, reader))
}

/// Describes a lane's state in one line.
pub fn standing(lane: &LaneRow) -> String {
    let held = match &lane.reservation {
        Some(row) if !lane.stage.has_ended() => format!(", and reserved {}", row.wording.until(&row.tip)),
        _ => String::new(),
    };
    let state = match (lane.stage, &lane.pull_request) {
        (Stage::Waiting, Some(url)) => format!("waiting for {} to merge", safe(url)),
        (Stage::Waiting, None) => format!("waiting for {} to be merged", lane.branch),
        (Stage::Landing, _) => "not fully landed (run --land again)".to_owned(),
        (Stage::Opening | Stage::Working, _) => "being worked on".to_owned(),
        (Stage::Finished, _) => "finished".to_owned(),
        // The record itself may be somebody else's by now.
        (Stage::Released, _) => "no longer worked on here".to_owned(),
    };
    format!("{} is {state}{held}", lane.record)
}

/// Explains why there is nothing to take, when no record was excluded either.
fn empty_ledger(remote: &Remote) -> String {
    format!("the ledger on {remote}'s default branch has none")
}

/// Follows `summary` with the records that were excluded and why, and then with the age of the last fetch.
fn with_exclusions(summary: String, excluded: &[Excluded], view: Age, reader: Audience) -> String {
    let mut lines = vec![summary];
    if !excluded.is_empty() {
        let reasons = excluded.iter().map(|Excluded { record, reason }| format!("{record}\t{reason}"));
        lines.push(section("Excluded", &table(reasons)));
    }
    lines.push(age_line(view, reader));
    lines.join("\n")
}

/// Formats the result of `build next`.
pub fn next(next: &Next, reader: Audience) -> String {
    let summary = match &next.ready {
        Some(pick) => {
            let title = quoted(pick.title.as_deref().unwrap_or_default());
            let heading = paint(GOOD, format!("next: {} {title}", pick.record));
            format!("{heading}\n  files: {}\n  `git abcd build next --start` starts it", reader.paths(&pick.footprint))
        }
        None if next.excluded.is_empty() => format!("no planned intent is ready: {}", empty_ledger(&next.remote)),
        None => "no planned intent is ready".to_owned(),
    };
    with_exclusions(summary, &next.excluded, next.view, reader)
}

/// Formats the result of `drain --dry-run`.
pub fn drain_plan(DrainPlan { unfinished, ready, excluded, view, wording }: &DrainPlan, reader: Audience) -> String {
    let summary = match (ready.as_slice(), excluded.as_slice()) {
        ([], []) => format!("no open issue to take: {}", empty_ledger(&wording.remote)),
        ([], _) => "no open issue to take".to_owned(),
        // The order depends on the worktree's random key, which does not exist until it first changes a reservation.
        _ if wording.viewer.copy.is_none() => section("Would take, in some order", &ready_table(ready, reader)),
        _ => section("Would take, in this order", &ready_table(ready, reader)),
    };
    let resumed = if unfinished.is_empty() {
        String::new()
    } else {
        format!("a drain with a command first resumes {}\n", join(unfinished))
    };
    with_exclusions(resumed + &summary, excluded, *view, reader)
}

/// Formats the result of `drain`: the logs, what became of each issue, and why the drain stopped.
pub fn drained(drained: &Drained) -> String {
    let lanes_with = |result| drained.lanes.iter().filter(move |lane| lane.result == result);
    let log_line = |lane: &Worked| Some(format!("{}\t{}", lane.record, safe(lane.log.as_ref()?)));
    let worktree_line = |lane: &Worked| Some(format!("{}\t{}", lane.record, safe(lane.worktree.as_ref()?)));

    let mut lines = Vec::new();
    let logs = Vec::from_iter(drained.lanes.iter().filter_map(log_line));
    if !logs.is_empty() {
        lines.push(section("Logs", &table(logs)));
    }
    let worktrees = Vec::from_iter(lanes_with(LaneResult::Opened).filter_map(worktree_line));
    if !worktrees.is_empty() {
        lines.push(section("Opened", &table(worktrees)));
    }
    for (result, verb) in [
        (LaneResult::Landed, "landed"),
        (LaneResult::NotLanded, "not landed"),
        (LaneResult::Finished, "finished meanwhile"),
        (LaneResult::HandedBack, "handed back"),
        (LaneResult::Released, "released"),
        (LaneResult::Lost, "lost"),
    ] {
        let records = Vec::from_iter(lanes_with(result).map(|lane| &lane.record));
        if !records.is_empty() {
            lines.push(format!("{verb} {}: {}", records.len(), join(&records)));
        }
    }
    lines.push(stop_line(drained));
    lines.join("\n")
}

/// Says why a drain stopped.
fn stop_line(drained: &Drained) -> String {
    match (drained.ended, drained.excluded.len()) {
        (StopReason::NothingLeft, 0) if drained.lanes.is_empty() && drained.untried == 0 => {
            format!("no open issue to take: {}", empty_ledger(&drained.remote))
        }
        (StopReason::NothingLeft, 0) => "nothing is left to take".to_owned(),
        (StopReason::NothingLeft, n) => {
            format!("nothing is left to take; `git abcd drain --dry-run` explains {}", count(n, "open issue"))
        }
        (StopReason::Cap, _) => {
            "stopped at your limit of live reservations; merge or release some, or raise reservation.max_live"
                .to_owned()
        }
        (StopReason::Max, _) => format!("stopped after {}; --max takes more", count(drained.lanes.len(), "issue")),
        (StopReason::Faulty, _) => format!("stopped, with {} untried", count(drained.untried, "issue")),
        (StopReason::Interrupted, _) => "interrupted".to_owned(),
    }
}

/// Formats the result of `drain --retry`.
pub fn retried(Retried { retried, named }: &Retried) -> String {
    let others = Vec::from_iter(named.iter().filter(|record| !retried.contains(record)));
    let mut lines = Vec::new();
    if !retried.is_empty() {
        lines.push(format!("drains may take {} again", join(retried)));
    }
    if !others.is_empty() {
        lines.push(format!("not handed back: {}", join(others)));
    }
    if lines.is_empty() { "no issue is handed back".to_owned() } else { lines.join("\n") }
}
