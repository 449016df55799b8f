//! Text for the commands that only read: the board, `peers`, `git abcd <id>` and `check`.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::age_line;
use super::allowed_overlap_line;
use super::fit::wrapped;
use super::left_out_lines;
use super::ready_table;
use super::state_word;
use super::work_table::{all_work, work_table};
use crate::commands::check::Checked;
use crate::commands::in_flight::BranchRow;
use crate::commands::look::{Board, Listing, Record, Standing, ThisBranch};
use crate::commands::rows::{LaneRow, OverlapRow, Row};
use crate::frontends::output::{CAUTION, DIM, paint, section, table, terminal_width};
use crate::messages::{Audience, MOST_LISTED, branch_words, safe};
use crate::rules::data::message::Claim;
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::{MergeState, State};
use crate::text::{count, join, quoted};

/// The board points out reservations that have no more than this time left.
const EXPIRING_SOON: TimeDelta = TimeDelta::minutes(15);
/// The most free records that the board lists. JSON has them all.
const FREE_SHOWN: usize = 10;
/// Without `--all`, `peers` only counts released reservations that are older than this.
const RECENT: TimeDelta = TimeDelta::days(1);

/// Formats the board, which `git abcd` shows with no arguments. Empty sections are left out.
pub fn board(
    Board { this_branch, listing, allowed_overlaps, lanes, free, finished }: &Board,
    reader: Audience,
) -> String {
    let width = terminal_width();
    let mut sections = Vec::new();
    if let Some(this_branch) = this_branch {
        sections.push(branch_section(this_branch, reader));
    }

    let held = Vec::from_iter(listing.reservations.iter().filter(|row| row.tip.is_held(row.wording.now)));
    let work = all_work(listing, |row| row.tip.is_held(row.wording.now));
    if work.is_empty() && listing.view.is_known() {
        let recent = recent_word(listing);
        sections.push(format!(
            "nothing is reserved, and no {recent}branch has unmerged work; `git abcd reserve` reserves the work on your branch"
        ));
    }
    let (mine, others): (Vec<_>, Vec<_>) = work.iter().partition(|work| work.is_mine);
    for (title, work) in [("Yours", mine), ("Other people's", others)] {
        if !work.is_empty() {
            // A section is indented by two columns.
            sections.push(section(title, &work_table(work, width.map(|width| width.saturating_sub(2)))));
        }
    }
    sections.extend(left_out_lines(&listing.left_out, reader));

    let expiring = held.into_iter().filter_map(expiring_line);
    let is_listed =
        |row: &Row| listing.branches.iter().any(|branch| branch.branch.reserved_as.as_ref() == Some(&row.tip.record));
    let unmerged = listing.reservations.iter().filter_map(|row| unmerged_line(row).filter(|_| !is_listed(row)));
    let lanes = lanes.iter().map(|lane| lane_line(lane, finished.contains(&lane.record)));
    for (title, lines) in [
        ("Allowed overlaps", allowed_overlaps.iter().map(allowed_overlap_line).collect()),
        ("Expiring soon", Vec::from_iter(expiring)),
        ("Expired, with a branch that is still unmerged", Vec::from_iter(unmerged)),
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

/// Returns the word that limits a sentence about all branches, if older ones were not checked.
fn recent_word(listing: &Listing) -> &'static str {
    if listing.left_out.older_branches > 0 { "recent " } else { "" }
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
    Some(format!("{}\t{}\t{}\t{}", tip.record, wording.holder(tip), wording.audience.name(branch), wording.expiry(tip)))
}

/// Formats the board's section on the current branch: its reservation, its unreserved changes and its overlaps.
fn branch_section(ThisBranch { name, reservation, unreserved, overlaps }: &ThisBranch, reader: Audience) -> String {
    let mut lines = vec![match reservation {
        Some(row) if row.state() == State::Live => {
            format!("{} is reserved until {}", row.tip.record, row.wording.expiry(&row.tip))
        }
        Some(row) => format!("{} is {}", row.tip.record, state_word(row)),
        None => "it has no reservation; `git abcd reserve` makes one".to_owned(),
    }];
    if !unreserved.is_empty() {
        let advice = if reservation.is_some() { "; `git abcd reserve` adds those that are free" } else { "" };
        lines.push(paint(CAUTION, format!("changed, and not reserved: {}{advice}", reader.paths(unreserved))));
    }
    lines.extend(overlap_lines(overlaps));
    let title = match name {
        Some(name) => format!("This branch, {}", reader.name(name)),
        None => "This checkout".to_owned(),
    };
    section(&title, &lines.join("\n"))
}

/// Says who has reserved each of the first few paths, and counts the rest.
fn overlap_lines(overlaps: &[OverlapRow]) -> Vec<String> {
    let (shown, rest) = overlaps.split_at(overlaps.len().min(MOST_LISTED));
    let mut lines = Vec::from_iter(shown.iter().map(overlap_line));
    if !rest.is_empty() {
        let tickets = BTreeSet::from_iter(rest.iter().map(|overlap| overlap.reservation.tip.record.to_string()));
        lines.push(format!(
            "and {}, reserved for {}; `git abcd <id>` lists a reservation's files",
            count(rest.len(), "more path"),
            join(tickets)
        ));
    }
    lines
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
        _ if is_finished => ", but the ticket is finished",
        Some(row) if is_own(row) => "",
        _ => ", but not reserved here",
    };
    let place = lane.pull_request.as_ref().or(lane.worktree.as_ref()).unwrap_or(&lane.branch);
    format!("{}\t{}{trouble}\t{}", lane.record, lane.stage.word(), safe(place))
}

/// Formats the result of `peers`. `all` is whether `--all` was given.
pub fn peers(listing: &Listing, all: bool, reader: Audience) -> String {
    // If a released ticket still has a branch in flight, the branch stands for it.
    let is_superseded = |row: &Row| listing.branches.iter().any(|branch| branch.branch.is_for(&row.tip.record));
    let is_old = |row: &Row| row.tip.term().claimed_at < row.wording.now - RECENT;
    let is_hidden = |row: &Row| !all && row.state() == State::Released && (is_old(row) || is_superseded(row));
    let hidden = listing.reservations.iter().filter(|row| is_hidden(row)).count();
    let work = all_work(listing, |row| !is_hidden(row));
    let width = terminal_width();
    let mut lines = Vec::new();
    if !work.is_empty() {
        lines.push(work_table(&work, width));
    } else if listing.view.is_known() && hidden == 0 {
        lines.push(format!("no reservations, and no {}unmerged branches", recent_word(listing)));
    }
    lines.extend(left_out_lines(&listing.left_out, reader));
    if hidden > 0 {
        lines.push(paint(DIM, format!("{} not shown; --all lists them", count(hidden, "released reservation"))));
    }
    if !listing.live_by_holder.is_empty() {
        let counts = listing.live_by_holder.iter().map(|(holder, live)| format!("{holder} {live}"));
        lines.push(paint(DIM, format!("live reservations: {}", join(counts))));
    }
    wrapped(&lines.join("\n"), width)
}

/// Formats the result of `git abcd <id>` as a table of facts.
pub fn record(shown: &Record, reader: Audience) -> String {
    let mut facts = Vec::new();
    if let Some(status) = shown.status {
        facts.push(format!("status:\t{status}"));
    }
    match &shown.reservation {
        Standing::Absent { state, .. } => facts.push(format!("reservation:\t{state}")),
        Standing::Reserved(row) => facts.extend(reservation_facts(row)),
    }
    if let Standing::Reserved(row) = &shown.reservation
        && row.state() == State::Live
    {
        facts.extend(unmerged_facts(row, &shown.unmerged_paths));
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
    format!("{}\n{}", section(&heading, &table(facts)), age_line(shown.view, reader))
}

/// Lists the facts about a reservation, each as a label and a value with a tab between them.
fn reservation_facts(row: &Row) -> Vec<String> {
    let Row { tip, wording } = row;
    let reader = wording.audience;
    // This is the one place that lists every path, so each gets a line.
    let listed = |paths: &[RepoPath]| Vec::from_iter(paths.iter().map(|path| reader.name(path.as_str()))).join("\n\t");
    let mut facts = vec![format!("reservation:\t{}", state_word(row)), format!("who:\t{}", wording.holder(tip))];
    if !tip.is_tombstone()
        && let Some(claim) = tip.claim()
    {
        facts.push(format!("reserved:\t{}", reader.moment(claim.term.claimed_at, wording.now)));
    }
    let end_label = if tip.is_tombstone() { "released" } else { "until" };
    if tip.is_tombstone() || !matches!(tip.work, MergeState::Merged(_)) {
        facts.push(format!("{end_label}:\t{}", wording.expiry(tip)));
    }
    if let Some(Claim { footprint, details, .. }) = tip.claim() {
        facts.push(format!("files:\t{}", listed(footprint)));
        if !details.folded.is_empty() {
            facts.push(format!("whole directories:\t{}", listed(&details.folded)));
        }
        if let Some(branch) = &details.branch {
            facts.push(format!("branch:\t{}", branch_words(branch, reader)));
        }
        if let Some(note) = &details.note {
            facts.push(format!("note:\t{}", quoted(note)));
        }
    }
    if let MergeState::PartlyMerged { paths, .. } = &tip.work {
        facts.push(format!("merged, and free:\t{}", listed(paths)));
    }
    if let MergeState::Merged(merge) = tip.work {
        facts.push(format!("merged by:\tcommit {}", merge.commit.short()));
    }
    facts
}

/// Says why each path is still reserved. `on_branch` are those with unmerged, pushed changes.
fn unmerged_facts(Row { tip, wording }: &Row, on_branch: &[RepoPath]) -> Vec<String> {
    let (pushed, others): (Vec<_>, Vec<_>) = tip.footprint().iter().partition(|path| on_branch.contains(path));
    let named = |paths: &[&RepoPath]| {
        if paths.len() == tip.footprint().len() {
            "the reserved files".to_owned()
        } else {
            wording.audience.paths(paths)
        }
    };
    if tip.may_be_merged() {
        return vec![
            "perhaps merged:\ta target has changed some of the files, and nothing proves that it was this work"
                .to_owned(),
        ];
    }
    let mut facts = Vec::new();
    if !pushed.is_empty() {
        facts.push(format!("not merged:\tthe branch's changes to {}", named(&pushed)));
    }
    if !others.is_empty() {
        facts.push(format!("not merged:\tany work on {} that is not pushed yet", named(&others)));
    }
    facts
}

/// Formats the result of `check`.
pub fn check(checked: &Checked, reader: Audience) -> String {
    let mut lines = overlap_lines(&checked.overlaps);
    if lines.is_empty() && checked.allowed.is_empty() && checked.view.is_known() {
        lines.push(if checked.is_everything {
            "nobody else has reserved any path".to_owned()
        } else {
            format!("checked {}, and found no reservation by anybody else", count(checked.checked, "path"))
        });
    }
    lines.extend(overlap_lines(&checked.allowed).iter().map(|line| format!("allowed by abcd.overlap: {line}")));
    for BranchRow { branch, paths, wording, .. } in &checked.branches {
        let verb = if checked.is_pull_request { "conflicts with this work in" } else { "changes" };
        lines.push(safe(&format!("note: {}, {verb} {}", wording.branch(branch), reader.paths(paths))));
    }
    for OverlapRow { path, held, reservation: Row { tip, wording } } in &checked.renamed {
        lines.push(safe(&format!("note: {}", wording.renamed(path, held, tip))));
    }
    if let Some(first) = checked.unknown.first() {
        let others: Vec<_> = checked.unknown.iter().map(|row| (*row.branch).clone()).collect();
        lines.push(safe(&format!("note: {}", first.wording.not_compared(&others))));
    }
    lines.extend(left_out_lines(&checked.left_out, reader));
    lines.push(age_line(checked.view, reader));
    lines.join("\n")
}

/// Returns advice on the overlaps that `check` found, or `None` if there are none.
pub fn check_hint(checked: &Checked) -> Option<String> {
    let first = &checked.overlaps.first()?.reservation;
    Some(if first.wording.viewer.is_this_copy(&first.tip) {
        "that reservation is for one of your lanes; change those paths there".to_owned()
    } else if !first.tip.record.is_foreign()
        && checked.overlaps.iter().all(|found| first.wording.viewer.is_mine(&found.reservation.tip))
    {
        format!("to continue here instead, run `git abcd reserve {} --take-over`", first.tip.record)
    } else {
        "talk to them before you change those paths".to_owned()
    })
}
