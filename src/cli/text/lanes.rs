//! Lanes, picks and drains.

use super::acts::act;
use super::{age_line, brief, ready_table};
use crate::cli::output::{GOOD, paint, section, table};
use crate::git::Remote;
use crate::lane::Stage;
use crate::lane::drain::{LaneResult, StopReason};
use crate::ops::drain::{DrainPlan, Drained, Retried, Worked};
use crate::ops::lanes::Next;
use crate::ops::rows::{ActRow, Excluded, LaneRow};
use crate::report::safe;
use crate::text::{count, join, quoted};
use crate::view::freshness::Age;

pub fn opened(lane: &LaneRow<ActRow>) -> String {
    let dir = safe(lane.worktree.as_deref().unwrap_or_default());
    let is_said = lane.reservation.outcome.claim.details.branch.as_ref().is_some_and(|said| *said.name == lane.branch);
    let branch = if is_said { String::new() } else { format!("\n  branch: {}", lane.branch) };
    format!("{}{branch}\n  worktree: {dir}", act(&lane.reservation))
}

/// Where the lane stands, in one line.
pub fn standing(lane: &LaneRow) -> String {
    let held = lane.reservation.as_ref().filter(|_| !lane.stage.has_ended());
    let held = held.map(|row| format!(", and reserved {}", row.wording.until(&row.tip))).unwrap_or_default();
    let state = match (lane.stage, &lane.pull_request) {
        (Stage::Waiting, Some(url)) => format!("waiting for {} to merge", safe(url)),
        (Stage::Waiting, None) => format!("waiting for {} to be merged", lane.branch),
        (Stage::Landing, _) => "not fully landed (--land goes on)".to_owned(),
        (Stage::Opening | Stage::Working, _) => "being worked on".to_owned(),
        (Stage::Finished, _) => "finished".to_owned(),
        // The record itself may be somebody else's by now.
        (Stage::Released, _) => "no longer worked on here".to_owned(),
    };
    format!("{} is {state}{held}", lane.record)
}

/// Said when there is not even a record to exclude.
fn empty_ledger(remote: &Remote) -> String {
    format!("the ledger on {remote}'s default branch has none")
}

fn with_exclusions(first: String, excluded: &[Excluded], view: Age) -> String {
    let reasons = excluded.iter().map(|Excluded { record, reason }| format!("{record}\t{reason}"));
    let excluded = (!excluded.is_empty()).then(|| section("Excluded", &table(reasons)));
    Vec::from_iter([first].into_iter().chain(excluded).chain([age_line(view)])).join("\n")
}

pub fn next(next: &Next) -> String {
    let first = match &next.ready {
        Some(pick) => {
            let title = quoted(pick.title.as_deref().unwrap_or_default());
            let heading = paint(GOOD, format!("next: {} {title}", pick.record));
            format!("{heading}\n  footprint: {}\n  `git abcd build next --start` starts it", brief(&pick.footprint))
        }
        None if next.excluded.is_empty() => format!("no planned intent is ready: {}", empty_ledger(&next.remote)),
        None => "no planned intent is ready".to_owned(),
    };
    with_exclusions(first, &next.excluded, next.view)
}

pub fn drain_plan(DrainPlan { unfinished, ready, excluded, view, wording }: &DrainPlan) -> String {
    let first = match (ready.as_slice(), excluded.as_slice()) {
        ([], []) => format!("no open issue to take: {}", empty_ledger(&wording.remote)),
        ([], _) => "no open issue to take".to_owned(),
        // The order comes from the copy's key, which its first act makes.
        _ if wording.viewer.copy.is_none() => section("Would take, in some order", &ready_table(ready)),
        _ => section("Would take, in this order", &ready_table(ready)),
    };
    let resumed =
        (!unfinished.is_empty()).then(|| format!("a drain with a command first resumes {}\n", join(unfinished)));
    with_exclusions(resumed.unwrap_or_default() + &first, excluded, *view)
}

pub fn drained(drained: &Drained) -> String {
    let with = |result| drained.lanes.iter().filter(move |lane| lane.result == result);
    let place = |lane: &Worked| Some(format!("{}\t{}", lane.record, safe(lane.worktree.as_ref()?)));
    let places = Vec::from_iter(with(LaneResult::Opened).filter_map(place));
    let mut lines = Vec::from_iter((!places.is_empty()).then(|| section("Opened", &table(places))));
    for (result, verb) in [
        (LaneResult::Landed, "landed"),
        (LaneResult::NotLanded, "not landed"),
        (LaneResult::Finished, "finished meanwhile"),
        (LaneResult::HandedBack, "handed back"),
        (LaneResult::Released, "released"),
        (LaneResult::Lost, "lost"),
    ] {
        let records = Vec::from_iter(with(result).map(|lane| &lane.record));
        lines.extend((!records.is_empty()).then(|| format!("{verb} {}: {}", records.len(), join(&records))));
    }
    let logs = Vec::from_iter(
        drained.lanes.iter().filter_map(|lane| Some(format!("{}\t{}", lane.record, safe(lane.log.as_ref()?)))),
    );
    lines.splice(..0, (!logs.is_empty()).then(|| section("Logs", &table(logs))));
    lines.push(match (drained.ended, drained.excluded.len()) {
        (StopReason::NothingLeft, 0) if drained.lanes.is_empty() && drained.untried == 0 => {
            format!("no open issue to take: {}", empty_ledger(&drained.remote))
        }
        (StopReason::NothingLeft, 0) => "nothing is left to take".to_owned(),
        (StopReason::NothingLeft, n) => {
            format!("nothing is left to take; `git abcd drain --dry-run` explains {}", count(n, "open issue"))
        }
        (StopReason::Cap, _) => {
            "stopped at your cap of live reservations; merge or release some, or raise reservation.max_live".to_owned()
        }
        (StopReason::Max, _) => format!("stopped after {}; --max takes more", count(drained.lanes.len(), "issue")),
        (StopReason::Faulty, _) => format!("stopped, with {} untried", count(drained.untried, "issue")),
        (StopReason::Interrupted, _) => "interrupted".to_owned(),
    });
    lines.join("\n")
}

pub fn retried(Retried { retried, named }: &Retried) -> String {
    let others = Vec::from_iter(named.iter().filter(|record| !retried.contains(record)));
    let mut lines = Vec::from_iter((!retried.is_empty()).then(|| format!("drains may take {} again", join(retried))));
    lines.extend((!others.is_empty()).then(|| format!("not handed back: {}", join(others))));
    if lines.is_empty() { "no issue is handed back".to_owned() } else { lines.join("\n") }
}
