//! The text of the board. The reader's own work comes first, then what touches it, and the rest is counted.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::look::{overlap_lines, recent_word};
use super::work_table::{Work, all_work, work_table};
use super::{age_line, allowed_overlap_line, left_out_lines, pushed_word, ready_table, state_word};
use crate::commands::board::{Board, Obstacle, Obstacles, ThisBranch};
use crate::commands::edit::waiting::WaitRow;
use crate::commands::rows::{LaneRow, Row};
use crate::frontends::output::{BAD, CAUTION, DIM, paint, section, table, terminal_width};
use crate::frontends::wrap::wrapped;
use crate::messages::{Audience, safe};
use crate::rules::data::outline::meets;
use crate::rules::data::reservation::State;
use crate::text::{count, join};

/// The board points out reservations that have no more than this time left.
const EXPIRING_SOON: TimeDelta = TimeDelta::minutes(15);
/// The most free records that the board lists. JSON has them all.
const FREE_SHOWN: usize = 10;
/// Without `--all`, the most entries that one section lists.
const MOST_SHOWN: usize = 10;

/// Formats the board, which `git abcd` shows with no arguments. Empty sections are left out. `shows_all` is
/// whether `--all` was given.
pub fn board(board: &Board, shows_all: bool, reader: Audience) -> String {
    let Board { this_branch, listing, obstacles, allowed_overlaps, worktrees, waiting, lanes, free, finished } = board;
    let width = terminal_width();
    let mut sections = Vec::new();
    if let Some(this_branch) = this_branch {
        sections.extend((!listing.view.has_no_remote).then(|| branch_section(this_branch, reader)));
    }

    let lines = obstacle_lines(obstacles, shows_all, reader);
    sections.extend((!lines.is_empty()).then(|| section("Conflicts", &lines.join("\n"))));
    let lines: Vec<String> = waiting.iter().map(|wait| wait_line(wait, reader)).collect();
    sections.extend((!lines.is_empty()).then(|| section("Waiting", &lines.join("\n"))));

    let mut work =
        all_work(listing, |row| row.tip.is_held(row.wording.now) || row.tip.left_unmerged(row.wording.now).is_some());
    work.extend(worktrees.iter().map(Work::in_worktree));
    if work.is_empty() && listing.view.is_known() && !listing.view.has_no_remote {
        let recent = recent_word(listing);
        sections.push(format!(
            "nothing is reserved, and no {recent}branch has unmerged work; `git abcd reserve` reserves the work on your branch"
        ));
    }
    let (mut mine, mut others): (Vec<_>, Vec<_>) = work.iter().partition(|work| work.is_mine);
    let changed = this_branch.iter().flat_map(|branch| branch.changed.iter().map(String::as_str));
    let own_files: BTreeSet<String> =
        mine.iter().flat_map(|work| work.paths()).chain(changed).map(str::to_owned).collect();
    let is_in_conflict = |work: &Work<'_>| {
        obstacles.conflicts.iter().any(|found| work.branches.iter().any(|row| row.name == found.with.name))
    };
    let is_touching = |work: &Work<'_>| {
        work.paths().iter().any(|path| meets(&own_files, path))
            || mine.iter().any(|own| own.ticket().is_some() && own.ticket() == work.ticket())
    };
    others.sort_by_cached_key(|work| (!is_in_conflict(work), !is_touching(work)));
    let touching = others.iter().take_while(|work| is_in_conflict(work) || is_touching(work)).count();
    let unrelated = if shows_all || others.len() <= MOST_SHOWN { 0 } else { others.split_off(touching).len() };
    let more_touching = fold(&mut others, shows_all);
    let more_mine = fold(&mut mine, shows_all);
    for (title, work, folded) in [
        ("Yours", &mine, &[(more_mine, "")][..]),
        (
            "Other people's",
            &others,
            &[(more_touching, " that touch your work"), (unrelated, " that do not touch your work")],
        ),
    ] {
        // A section is indented by two columns.
        let table =
            (!work.is_empty()).then(|| work_table(work.iter().copied(), width.map(|width| width.saturating_sub(2))));
        let counts = folded.iter().filter(|(more, _)| *more > 0).map(|(more, which)| folded_line(*more, which));
        let lines: Vec<String> = table.into_iter().chain(counts).collect();
        sections.extend((!lines.is_empty()).then(|| section(title, &lines.join("\n"))));
    }
    sections.extend(left_out_lines(&listing.left_out, reader));

    // A pushed branch stands for its work, so the end of its lease is nothing to point out.
    let unpushed = mine.iter().chain(&others).filter(|work| work.branches.is_empty());
    let expiring = unpushed.filter_map(|work| work.reservation).filter(|row| row.tip.is_held(row.wording.now));
    let expiring = expiring.filter_map(expiring_line);
    let lanes = lanes.iter().map(|lane| lane_line(lane, finished.contains(&lane.record)));
    for (title, lines) in [
        ("Allowed overlaps", allowed_overlaps.iter().map(allowed_overlap_line).collect()),
        ("Expiring soon", Vec::from_iter(expiring)),
        ("Lanes", Vec::from_iter(lanes)),
    ] {
        if !lines.is_empty() {
            sections.push(section(title, &table(lines)));
        }
    }

    if !free.is_empty() {
        let (shown, rest) = free.split_at(free.len().min(FREE_SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!("\nand {} more", rest.len()) };
        sections.push(section("Free to take", &(ready_table(shown, reader) + &more)));
    }
    sections.push(age_line(listing.view, reader));
    wrapped(&sections.join("\n\n"), width)
}

/// Keeps the first few of some entries, unless `shows_all`, and returns how many there were besides.
fn fold<T>(entries: &mut Vec<T>, shows_all: bool) -> usize {
    if shows_all { 0 } else { entries.split_off(entries.len().min(MOST_SHOWN)).len() }
}

/// Counts the entries that are not listed.
fn folded_line(more: usize, which: &str) -> String {
    paint(DIM, format!("{more} more{which}; `git abcd --all` lists them"))
}

/// Lists what the reader's work conflicts with, and where that is unknown.
fn obstacle_lines(obstacles: &Obstacles, shows_all: bool, reader: Audience) -> Vec<String> {
    let describe = |Obstacle { yours, with }: &Obstacle| {
        (reader.name(yours), with.wording.branch_by(&with.branch), reader.where_in_conflict(&with.paths, &with.names))
    };
    let mut lines = Vec::new();
    for (yours, target, files) in obstacles.needs_rebase.iter().map(describe) {
        lines.push(paint(
            CAUTION,
            safe(&format!("{yours} needs a rebase: it conflicts with {target}{}", files.trim_start_matches(','))),
        ));
    }
    for (yours, other, files) in obstacles.conflicts.iter().map(describe) {
        lines.push(paint(BAD, safe(&format!("{yours} conflicts with {other}{files}"))));
    }
    for (yours, other, _) in obstacles.unknown.iter().map(describe) {
        lines.push(paint(
            CAUTION,
            safe(&format!("{yours} could not be compared with {other}; `git abcd conflicts` says why")),
        ));
    }
    if let more @ 1.. = fold(&mut lines, shows_all) {
        lines.push(folded_line(more, ""));
    }
    if let more @ 1.. = obstacles.yours_not_compared {
        lines.push(format!(
            "{} of yours were not compared; `git abcd conflicts --all` does that",
            count(more, "more piece")
        ));
    }
    lines
}

/// Says which work waits for which file, and for whom.
fn wait_line(WaitRow { worktree, branch, path, waits_for, gives_way, .. }: &WaitRow, reader: Audience) -> String {
    let who = reader.name(branch.as_ref().unwrap_or(worktree));
    let advice = if *gives_way { "; the waits form a circle, and it should give way" } else { "" };
    safe(&format!("{who} waits for {}, to change {}{advice}", join(waits_for), reader.name(path.as_str())))
}

/// Returns the board's line for a reservation that is about to expire, and `None` for any other.
fn expiring_line(Row { tip, wording }: &Row) -> Option<String> {
    let time_left = tip.liveness(wording.now).expiry - wording.now;
    if time_left > EXPIRING_SOON {
        return None;
    }
    Some(format!("{}\t{}\t{}", tip.record, wording.holder(tip), wording.expiry(tip)))
}

/// Formats the board's section on the current branch: its reservation, its unreserved changes and its overlaps.
fn branch_section(branch: &ThisBranch, reader: Audience) -> String {
    let ThisBranch { name, reservation, unreserved, overlaps, pushed, .. } = branch;
    let mut lines = vec![match (reservation, pushed) {
        (Some(row), _) if row.state() == State::Live => {
            format!("{} is reserved until {}", row.tip.record, row.wording.expiry(&row.tip))
        }
        (_, Some(pushed)) => format!("it is {}, so everybody can see it", pushed_word(&pushed.branch)),
        (Some(row), None) if row.tip.left_unmerged(row.wording.now).is_some() => "it is pushed".to_owned(),
        (Some(row), None) => format!("{} is {}", row.tip.record, state_word(row)),
        (None, None) => "it has no reservation; `git abcd reserve` makes one".to_owned(),
    }];
    let is_pushed = |path: &str| pushed.as_ref().is_some_and(|pushed| pushed.branch.changes(path));
    let unreserved = Vec::from_iter(unreserved.iter().filter(|path| !is_pushed(path.as_str())));
    if !unreserved.is_empty() {
        let lacks_advice = reservation.is_some() || pushed.is_some();
        let advice = if lacks_advice { "; `git abcd reserve` adds those that are free" } else { "" };
        lines.push(paint(CAUTION, format!("changed, and not reserved: {}{advice}", reader.paths(&unreserved))));
    }
    lines.extend(overlap_lines(overlaps));
    let title = match name {
        Some(name) => format!("This branch, {}", reader.name(name)),
        None => "This checkout".to_owned(),
    };
    section(&title, &lines.join("\n"))
}

/// Formats a lane's line on the board. `is_finished` is whether the lane's record is finished.
fn lane_line(lane: &LaneRow, is_finished: bool) -> String {
    let is_own = |row: &Row| row.state() == State::Live && row.wording.viewer.is_this_copy(&row.tip);
    let trouble = match &lane.reservation {
        _ if lane.stage.has_ended() => "",
        _ if is_finished => ", but the ticket is finished",
        Some(row) if is_own(row) => "",
        _ => ", but not reserved here",
    };
    let place = lane.pull_request.as_ref().or(lane.worktree.as_ref()).unwrap_or(&lane.branch);
    format!("{}\t{}{trouble}\t{}", lane.record, lane.stage.word(), safe(place))
}
