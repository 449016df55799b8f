//! Text for the commands that only read: the board, `peers`, `git abcd <id>` and `check`.

use chrono::TimeDelta;

use super::work_table::{all_work, work_table};
use super::{age_line, allowed_overlap_line, left_out_line, ready_table, state_word};
use crate::claim::data::message::Claim;
use crate::claim::data::reservation::{MergeState, State};
use crate::cli::output::{CAUTION, DIM, paint, section, table};
use crate::ops::check::Checked;
use crate::ops::in_flight::BranchRow;
use crate::ops::look::{Board, Listing, Record, Standing, ThisBranch};
use crate::ops::rows::{LaneRow, OverlapRow, Row};
use crate::report::{branch_words, safe};
use crate::text::{count, join, quoted, quoted_list, rfc3339, some_of};

/// The board points out reservations that have no more than this time left.
const EXPIRING_SOON: TimeDelta = TimeDelta::minutes(15);
/// The most free records that the board lists. JSON has them all.
const FREE_SHOWN: usize = 10;
/// How many unreserved paths, and how many overlaps, the board lists for the current branch.
const PATHS_SHOWN: usize = 10;
/// Without `--all`, `peers` only counts released reservations that are older than this.
const RECENT: TimeDelta = TimeDelta::days(1);

/// Formats the board, which `git abcd` shows with no arguments. Empty sections are left out.
pub fn board(Board { this_branch, listing, allowed_overlaps, lanes, free, finished }: &Board) -> String {
    let mut sections = Vec::new();
    if let Some(this_branch) = this_branch {
        sections.push(branch_section(this_branch));
    }

    let held = Vec::from_iter(listing.reservations.iter().filter(|row| row.tip.is_held(row.wording.now)));
    let work = all_work(listing, |row| row.tip.is_held(row.wording.now));
    if work.is_empty() && listing.view.is_known() {
        sections.push("nothing is reserved; on your branch, `git abcd reserve` reserves its work".to_owned());
    }
    let (mine, others): (Vec<_>, Vec<_>) = work.iter().partition(|work| work.is_mine);
    for (title, work) in [("Yours", mine), ("Others'", others)] {
        if !work.is_empty() {
            sections.push(section(title, &work_table(work)));
        }
    }
    sections.extend(left_out_line(listing.branches_left_out));

    let expiring = held.into_iter().filter_map(expiring_line);
    let is_listed =
        |row: &Row| listing.branches.iter().any(|branch| branch.branch.reserved_as.as_ref() == Some(&row.tip.record));
    let unmerged = listing.reservations.iter().filter_map(|row| unmerged_line(row).filter(|_| !is_listed(row)));
    let lanes = lanes.iter().map(|lane| lane_line(lane, finished.contains(&lane.record)));
    for (title, lines) in [
        ("Allowed overlaps", allowed_overlaps.iter().map(allowed_overlap_line).collect()),
        ("Lapsing soon", Vec::from_iter(expiring)),
        ("Lapsed, with a branch that is still unmerged", Vec::from_iter(unmerged)),
        ("Lanes", Vec::from_iter(lanes)),
    ] {
        if !lines.is_empty() {
            sections.push(section(title, &table(lines)));
        }
    }

    if !free.is_empty() {
        let (shown, rest) = free.split_at(free.len().min(FREE_SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!("\nand {} more", rest.len()) };
        sections.push(section("Free to take", &(ready_table(shown) + &more)));
    }
    sections.push(age_line(listing.view));
    sections.join("\n\n")
}

/// Returns the board's line for a reservation that is about to expire, and `None` for any other.
fn expiring_line(Row { tip, wording }: &Row) -> Option<String> {
    let time_left = tip.liveness(wording.now).expiry - wording.now;
    if time_left > EXPIRING_SOON {
        return None;
    }
    Some(format!("{}\t{}\t{}", tip.record, wording.holder(tip), wording.expiry(tip)))
}

/// Returns the board's line for a reservation that expired with its branch unmerged, and `None` for any other.
fn unmerged_line(Row { tip, wording }: &Row) -> Option<String> {
    let branch = tip.left_unmerged(wording.now)?;
    Some(format!("{}\t{}\t{}\t{}", tip.record, wording.holder(tip), quoted(branch), wording.expiry(tip)))
}

/// Formats the board's section on the current branch: its reservation, its unreserved changes and its overlaps.
fn branch_section(ThisBranch { name, reservation, unreserved, overlaps }: &ThisBranch) -> String {
    let mut lines = vec![match reservation {
        Some(row) if row.state() == State::Live => {
            format!("{} is reserved until {}", row.tip.record, row.wording.expiry(&row.tip))
        }
        Some(row) => format!("{} is {}", row.tip.record, state_word(row)),
        None => "it has no reservation; `git abcd reserve` makes one".to_owned(),
    }];
    if !unreserved.is_empty() {
        let advice = if reservation.is_some() { "; `git abcd reserve` adds what is free" } else { "" };
        lines.push(paint(CAUTION, format!("changed, and not reserved: {}{advice}", some_of(unreserved, PATHS_SHOWN))));
    }
    lines.extend(overlaps.iter().take(PATHS_SHOWN).map(overlap_line));
    if overlaps.len() > PATHS_SHOWN {
        lines.push("`git abcd check --changed` lists the rest".to_owned());
    }
    let title = match name {
        Some(name) => format!("This branch, {}", quoted(name)),
        None => "This checkout".to_owned(),
    };
    section(&title, &lines.join("\n"))
}

/// Says who has reserved a path.
fn overlap_line(OverlapRow { path, held, reservation: Row { tip, wording } }: &OverlapRow) -> String {
    paint(CAUTION, safe(&wording.path_held(path, held, tip)))
}

/// Formats a lane's line on the board. `is_finished` is whether the lane's record is finished.
fn lane_line(lane: &LaneRow, is_finished: bool) -> String {
    let is_own = |row: &Row| row.state() == State::Live && row.wording.viewer.is_this_copy(&row.tip);
    let trouble = match &lane.reservation {
        _ if lane.stage.has_ended() => "",
        _ if is_finished => ", but the record is finished",
        Some(row) if is_own(row) => "",
        _ => ", but not reserved here",
    };
    let place = lane.pull_request.as_ref().or(lane.worktree.as_ref()).unwrap_or(&lane.branch);
    format!("{}\t{}{trouble}\t{}", lane.record, lane.stage.word(), safe(place))
}

/// Formats the result of `peers`. `all` is whether `--all` was given.
pub fn peers(listing: &Listing, all: bool) -> String {
    // If a released ticket still has a branch in flight, the branch stands for it.
    let is_superseded = |row: &Row| listing.branches.iter().any(|branch| branch.branch.is_for(&row.tip.record));
    let is_old = |row: &Row| row.tip.term().claimed_at < row.wording.now - RECENT;
    let is_hidden = |row: &Row| !all && row.state() == State::Released && (is_old(row) || is_superseded(row));
    let hidden = listing.reservations.iter().filter(|row| is_hidden(row)).count();
    let work = all_work(listing, |row| !is_hidden(row));
    let mut lines = Vec::new();
    if !work.is_empty() {
        lines.push(work_table(&work));
    } else if listing.view.is_known() && hidden == 0 {
        lines.push("no reservations".to_owned());
    }
    lines.extend(left_out_line(listing.branches_left_out));
    if hidden > 0 {
        lines.push(paint(DIM, format!("{} not shown; --all lists them", count(hidden, "old released reservation"))));
    }
    if !listing.live_by_holder.is_empty() {
        let counts = listing.live_by_holder.iter().map(|(holder, live)| format!("{holder} {live}"));
        lines.push(format!("live: {}", join(counts)));
    }
    lines.push(age_line(listing.view));
    lines.join("\n")
}

/// Formats the result of `git abcd <id>` as a table of facts.
pub fn record(shown: &Record) -> String {
    let mut facts = Vec::new();
    if let Some(status) = shown.status {
        facts.push(format!("status:\t{status}"));
    }
    match &shown.reservation {
        Standing::Absent { state, .. } => facts.push(format!("reservation:\t{state}")),
        Standing::Reserved(row) => facts.extend(reservation_facts(row)),
    }
    if shown.is_handed_back {
        facts.push("handed back:\tdrains pass over it until its file changes".to_owned());
    }
    if let Some(commit) = shown.closed_by {
        facts.push(format!("closed by:\tcommit {}", commit.short()));
    }
    let heading = match &shown.title {
        Some(title) => format!("{} {}", shown.record, quoted(title)),
        None => shown.record.to_string(),
    };
    format!("{}\n{}", section(&heading, &table(facts)), age_line(shown.view))
}

/// Lists the facts about a reservation, each as a label and a value with a tab between them.
fn reservation_facts(row: &Row) -> Vec<String> {
    let Row { tip, wording } = row;
    let mut facts = vec![format!("reservation:\t{}", state_word(row)), format!("holder:\t{}", wording.holder(tip))];
    if !tip.is_tombstone()
        && let Some(claim) = tip.claim()
    {
        facts.push(format!("claimed:\t{}", rfc3339(claim.term.claimed_at)));
    }
    let end_label = if tip.is_tombstone() { "released" } else { "expires" };
    facts.push(format!("{end_label}:\t{}", wording.expiry(tip)));
    if let Some(Claim { footprint, details, .. }) = tip.claim() {
        facts.push(format!("footprint:\t{}", quoted_list(footprint)));
        if !details.folded.is_empty() {
            facts.push(format!("folded:\t{}", quoted_list(&details.folded)));
        }
        if let Some(branch) = &details.branch {
            facts.push(format!("branch:\t{}", branch_words(branch)));
        }
        if let Some(note) = &details.note {
            facts.push(format!("note:\t{}", quoted(note)));
        }
    }
    if let MergeState::PartlyMerged { paths, .. } = &tip.work {
        facts.push(format!("merged, and free:\t{}", quoted_list(paths)));
    }
    if let MergeState::Merged(merge) = tip.work {
        facts.push(format!("merged by:\tcommit {}", merge.commit.short()));
    }
    facts
}

/// Formats the result of `check`.
pub fn check(checked: &Checked) -> String {
    let mut lines = Vec::from_iter(checked.overlaps.iter().map(overlap_line));
    if lines.is_empty() && checked.allowed.is_empty() && checked.view.is_known() {
        lines.push(if checked.is_everything {
            "nobody else holds any path".to_owned()
        } else {
            format!("checked {}: nobody else holds any", count(checked.checked, "path"))
        });
    }
    lines.extend(checked.allowed.iter().map(|overlap| format!("allowed by abcd.overlap: {}", overlap_line(overlap))));
    for BranchRow { branch, paths, wording, .. } in &checked.branches {
        let verb = if checked.is_pull_request { "conflicts with this work in" } else { "changes" };
        lines.push(safe(&format!("note: {}, {verb} {}", wording.branch(branch), some_of(paths, PATHS_SHOWN))));
    }
    lines.push(age_line(checked.view));
    lines.join("\n")
}

/// Returns advice on the overlaps that `check` found, or `None` if there are none.
pub fn check_hint(checked: &Checked) -> Option<String> {
    let first = &checked.overlaps.first()?.reservation;
    let step = if first.wording.viewer.is_this_copy(&first.tip) {
        "that hold is for another worktree of this copy; leave those paths to it".to_owned()
    } else if !first.tip.record.is_foreign()
        && checked.overlaps.iter().all(|found| first.wording.viewer.is_mine(&found.reservation.tip))
    {
        format!("to continue here instead, run `git abcd reserve {} --take-over`", first.tip.record)
    } else {
        "leave those paths alone, or agree it with the holder".to_owned()
    };
    Some(format!("{step}; `git abcd peers` refreshes the view"))
}
