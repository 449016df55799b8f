//! The board, `peers`, one record and `check`.

use chrono::TimeDelta;

use super::{age_line, ready_table, reservation_table, sharing_line, state_word};
use crate::claim::data::message::Claim;
use crate::claim::data::reservation::{MergeState, State};
use crate::cli::output::{CAUTION, DIM, paint, section, table};
use crate::ops::check::Checked;
use crate::ops::look::{Board, Listing, Record, Standing, ThisBranch};
use crate::ops::rows::{LaneRow, OverlapRow, Row};
use crate::report::{branch_words, safe};
use crate::text::{count, join, quoted, quoted_list, rfc3339, some_of};

const LAPSING_SOON: TimeDelta = TimeDelta::minutes(15);
/// Free records that the board lists. JSON has them all.
const FREE_SHOWN: usize = 10;
const PATHS_SHOWN: usize = 10;
/// Released reservations older than this are folded into a count.
const RECENT: TimeDelta = TimeDelta::days(1);

pub fn board(Board { this_branch, listing, allowed_overlaps, lanes, free, finished }: &Board) -> String {
    let held = || listing.reservations.iter().filter(|row| row.tip.is_held(row.wording.now));
    let (mine, others): (Vec<&Row>, Vec<&Row>) = held().partition(|row| row.wording.viewer.is_mine(&row.tip));
    let mut sections = Vec::new();
    for (title, rows) in [("Yours", mine), ("Others'", others)] {
        sections.extend((!rows.is_empty()).then(|| section(title, &reservation_table(rows))));
    }
    if sections.is_empty() && listing.view.is_known() {
        sections.push("nothing is reserved; on your branch, `git abcd reserve` reserves its work".to_owned());
    }
    sections.splice(..0, this_branch.iter().map(branch_section));
    let left = listing.reservations.iter().filter_map(|Row { tip, wording }| {
        Some(format!(
            "{}\t{}\t{}\t{}",
            tip.record,
            wording.holder(tip),
            quoted(tip.left_unmerged(wording.now)?),
            wording.expiry(tip)
        ))
    });
    let lapsing = held()
        .filter(|Row { tip, wording }| tip.liveness(wording.now).expiry - wording.now <= LAPSING_SOON)
        .map(|Row { tip, wording }| format!("{}\t{}\t{}", tip.record, wording.holder(tip), wording.expiry(tip)));
    let lanes = lanes.iter().map(|lane| lane_line(lane, finished.contains(&lane.record)));
    for (title, lines) in [
        ("Allowed overlaps", allowed_overlaps.iter().map(sharing_line).collect()),
        ("Lapsing soon", Vec::from_iter(lapsing)),
        ("Lapsed, with a branch that is still unmerged", Vec::from_iter(left)),
        ("Lanes", Vec::from_iter(lanes)),
    ] {
        sections.extend((!lines.is_empty()).then(|| section(title, &table(lines))));
    }
    let (shown, rest) = free.split_at(free.len().min(FREE_SHOWN));
    let more = if rest.is_empty() { String::new() } else { format!("\nand {} more", rest.len()) };
    sections.extend((!shown.is_empty()).then(|| section("Free to take", &(ready_table(shown) + &more))));
    sections.push(age_line(listing.view));
    sections.join("\n\n")
}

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
    lines.extend((overlaps.len() > PATHS_SHOWN).then(|| "`git abcd check --changed` lists the rest".to_owned()));
    section(
        &name.as_deref().map_or_else(|| "This checkout".to_owned(), |name| format!("This branch, {}", quoted(name))),
        &lines.join("\n"),
    )
}

fn overlap_line(OverlapRow { path, held, reservation: Row { tip, wording } }: &OverlapRow) -> String {
    paint(CAUTION, safe(&wording.path_held(path, held, tip)))
}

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

pub fn peers(listing: &Listing, all: bool) -> String {
    let is_old = |row: &Row| row.state() == State::Released && row.tip.term().claimed_at < row.wording.now - RECENT;
    let (folded, shown): (Vec<&Row>, Vec<&Row>) = listing.reservations.iter().partition(|row| !all && is_old(row));
    let mut lines = Vec::new();
    if !shown.is_empty() {
        lines.push(reservation_table(shown));
    } else if listing.view.is_known() && folded.is_empty() {
        lines.push("no reservations".to_owned());
    }
    if !folded.is_empty() {
        let folded = count(folded.len(), "old released reservation");
        lines.push(paint(DIM, format!("{folded} not shown; --all lists them")));
    }
    if !listing.live_by_holder.is_empty() {
        let counts = listing.live_by_holder.iter().map(|(holder, live)| format!("{holder} {live}"));
        lines.push(format!("live: {}", join(counts)));
    }
    lines.push(age_line(listing.view));
    lines.join("\n")
}

pub fn record(shown: &Record) -> String {
    let mut facts = Vec::from_iter(shown.status.map(|status| format!("status:\t{status}")));
    match &shown.reservation {
        Standing::Absent { state, .. } => facts.push(format!("reservation:\t{state}")),
        Standing::Reserved(row @ Row { tip, wording }) => {
            facts.push(format!("reservation:\t{}", state_word(row)));
            facts.push(format!("holder:\t{}", wording.holder(tip)));
            let hold = tip.claim().filter(|_| !tip.is_tombstone());
            facts.extend(hold.map(|claim| format!("claimed:\t{}", rfc3339(claim.term.claimed_at))));
            facts.push(format!(
                "{}:\t{}",
                if tip.is_tombstone() { "released" } else { "expires" },
                wording.expiry(tip)
            ));
            facts.extend(tip.claim().map(|claim| format!("footprint:\t{}", quoted_list(&claim.footprint))));
            if let Some(Claim { details, .. }) = tip.claim() {
                facts
                    .extend((!details.folded.is_empty()).then(|| format!("folded:\t{}", quoted_list(&details.folded))));
                facts.extend(details.branch.iter().map(|branch| format!("branch:\t{}", branch_words(branch))));
                facts.extend(details.note.iter().map(|note| format!("note:\t{}", quoted(note))));
            }
            if let MergeState::PartlyMerged { paths, .. } = &tip.work {
                facts.push(format!("merged, and free:\t{}", quoted_list(paths)));
            }
            if let MergeState::Merged(merge) = tip.work {
                facts.push(format!("merged by:\tcommit {}", merge.commit.short()));
            }
        }
    }
    facts.extend(shown.is_handed_back.then(|| "handed back:\tdrains pass over it until its file changes".to_owned()));
    facts.extend(shown.closed_by.map(|commit| format!("closed by:\tcommit {}", commit.short())));
    let title = shown.title.as_deref().map(|title| format!(" {}", quoted(title))).unwrap_or_default();
    format!("{}\n{}", section(&format!("{}{title}", shown.record), &table(facts)), age_line(shown.view))
}

pub fn check(checked: &Checked) -> String {
    let mut lines = Vec::from_iter(checked.overlaps.iter().map(overlap_line));
    if lines.is_empty() && checked.view.is_known() {
        lines.push(if checked.is_everything {
            "nobody else holds any path".to_owned()
        } else {
            format!("checked {}: nobody else holds any", count(checked.checked, "path"))
        });
    }
    lines.push(age_line(checked.view));
    lines.join("\n")
}

/// What to do about the overlaps, if there are any.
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
