//! Formatting each command's result as text. These functions return strings and print nothing. Most are named after the
//! command that they serve.
//!
//! `acts` covers the commands that change a reservation, and `look` covers `peers` and `check`. `lanes` covers `build`,
//! `implement step` and `drain`. `board`, `conflicts`, `log`, `plan`, `setup` and `similar` cover what their names say.
//! `agent` has the text that a model reads. `work_table` lists everybody's work, and `fit` keeps it within a terminal's
//! width. This file has the lines that several of them use.

pub mod acts;
pub mod agent;
pub mod annotations;
pub mod board;
pub mod conflicts;
mod fit;
pub mod lanes;
pub mod log;
pub mod look;
pub mod plan;
pub mod setup;
pub mod similar;
mod work_table;

use super::output::{BAD, CAUTION, DIM, GOOD, paint, table};
use crate::automation::ledger::pick::Ready;
use crate::commands::in_flight::LeftOut;
use crate::commands::rows::{AllowedPairRow, Row};
use crate::last_fetch::freshness::Age;
use crate::messages::{Audience, age, safe};
use crate::rules::data::flight::Version;
use crate::rules::data::reservation::{Reservation, State};
use crate::text::{join, quoted};
use crate::work::{MOST_BRANCHES, MOST_PULL_REQUESTS};

/// Formats the line that says when the last fetch was. It is highlighted if that is unknown.
fn age_line(view: Age, reader: Audience) -> String {
    let advice = if view.is_known() && view.is_stale() { "; `git abcd peers` fetches again" } else { "" };
    paint(if view.is_known() { DIM } else { CAUTION }, age(view, reader) + advice)
}

/// Ends `text` with the age of the last fetch, unless the command has just fetched.
pub fn dated(text: String, view: Age, is_from_disk: bool, reader: Audience) -> String {
    match (is_from_disk, text.is_empty()) {
        (false, _) => text,
        (true, true) => age_line(view, reader),
        (true, false) => format!("{text}\n{}", age_line(view, reader)),
    }
}

/// Formats a reservation's state in colour, such as `live` or `released (merged)`.
fn state_word(row: &Row) -> String {
    match row.state() {
        State::Live if row.tip.is_partly_merged() => paint(GOOD, "live (partly merged)"),
        State::Live => paint(GOOD, "live"),
        State::Expired if row.tip.left_unmerged(row.wording.now).is_some() => paint(CAUTION, "expired (unmerged)"),
        State::Expired => paint(CAUTION, "expired"),
        State::Unreadable => paint(BAD, "unreadable"),
        State::Released if row.tip.is_merged() => paint(DIM, "released (merged)"),
        State::Released if row.tip.is_tombstone() => paint(DIM, "released"),
        State::Released => paint(DIM, "released (finished)"),
    }
}

/// Says how far a branch has got.
fn pushed_word(branch: &Version) -> &'static str {
    match branch {
        Version { worktree: Some(_), .. } => "local",
        Version { pull_request: Some(_), .. } => "in review",
        _ => "pushed",
    }
}

/// How many paths a cell of a table lists. `git abcd <id>` shows them all.
const PATHS_IN_A_CELL: usize = 4;

/// Says which branches were not looked at, in a line for each reason.
fn left_out_lines(left_out: &LeftOut, reader: Audience) -> Vec<String> {
    const MOST_NAMED: usize = 3;
    let (unjudged, older) = left_out.not_checked.split_at(left_out.unjudged_named);
    let named = |names: &[String], all: usize| {
        let listed = join(names.iter().take(MOST_NAMED).map(|name| reader.name(name)));
        let rest = if all > names.len().min(MOST_NAMED) { ", ..." } else { "" };
        if names.is_empty() { String::new() } else { safe(&format!(" ({listed}{rest})")) }
    };
    let mut lines = Vec::new();
    if left_out.branches_not_fetched {
        lines.push(paint(
            CAUTION,
            "other people's branches were not checked; in this clone, `git abcd peers` fetches them",
        ));
    }
    if let all @ 1.. = left_out.branches_left_out {
        let line = format!(
            "{all} more are not shown{}: the limit is {MOST_BRANCHES} branches and {MOST_PULL_REQUESTS} pull requests, \
             and a branch is also left out if it is too large or its history is missing",
            named(unjudged, all)
        );
        lines.push(paint(CAUTION, line));
    }
    if let all @ 1.. = left_out.older_branches {
        let (branches, were) = if all == 1 { ("branch", "was") } else { ("branches", "were") };
        let line =
            format!("{all} older {branches} {were} not checked{}; abcd.activeFor sets the age", named(older, all));
        lines.push(paint(DIM, line));
    }
    lines
}

/// Returns the note on a reservation, if it is readable and has one.
fn note_of(reservation: &Reservation) -> Option<&str> {
    reservation.claim()?.details.note.as_deref()
}

/// Describes an allowed overlap between two reservations.
fn allowed_overlap_line(AllowedPairRow { allowed: Row { tip, wording }, rival, paths }: &AllowedPairRow) -> String {
    let holder = wording.holder(tip);
    let rival_holder = wording.holder(&rival.tip);
    safe(&format!(
        "{} by {holder} overlaps {} by {rival_holder} in {}{}",
        tip.record,
        rival.tip.record,
        wording.audience.paths(paths),
        wording.about(tip)
    ))
}

/// Formats the ledger's records that are ready to take as a table of ids, paths and titles.
fn ready_table(ready: &[Ready], reader: Audience) -> String {
    let line = |item: &Ready| {
        let title = item.title.as_deref().map(quoted).unwrap_or_default();
        format!("{}\t{}\t{title}", item.record, reader.first_paths(&item.footprint, PATHS_IN_A_CELL))
    };
    table(ready.iter().map(line))
}
