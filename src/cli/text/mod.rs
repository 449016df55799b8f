//! Formatting each command's result as text. These functions return strings and print nothing. Most are named after the
//! command that they serve.
//!
//! `acts` covers the commands that change a reservation, and `look` the board, `peers` and `check`. `lanes` covers
//! `build`, `implement step` and `drain`. `conflicts`, `log` and `setup` cover what their names say, and `agent` has
//! the text that a model reads. `work_table` lists everybody's work, and this file has the other tables
//! and lines that several of them use.

pub mod acts;
pub mod agent;
pub mod annotations;
pub mod conflicts;
pub mod lanes;
pub mod log;
pub mod look;
pub mod setup;
mod work_table;

use super::output::{BAD, CAUTION, DIM, GOOD, paint, table};
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::{Reservation, State};
use crate::flight::{MOST_BRANCHES, MOST_PULL_REQUESTS};
use crate::ledger::pick::Ready;
use crate::ops::rows::{AllowedPairRow, Row};
use crate::report::{MOST_LISTED, about, age, safe};
use crate::text::{quoted, some_of};
use crate::view::freshness::Age;

/// Formats the line that says when the last fetch was. It is highlighted if that is unknown.
fn age_line(view: Age) -> String {
    paint(if view.is_known() { DIM } else { CAUTION }, age(view))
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

/// Lists the first few paths and counts the rest, to keep a table readable. `git abcd <id>` shows them all.
fn brief(paths: &[RepoPath]) -> String {
    some_of(paths, 4)
}

/// Says that some branches were not looked at, if that is so.
fn left_out_line(left_out: usize) -> Option<String> {
    let line = format!(
        "{left_out} more left out: at most {MOST_BRANCHES} branches and {MOST_PULL_REQUESTS} pull requests are judged, \
         and none that is too large or whose history is missing"
    );
    (left_out > 0).then(|| paint(CAUTION, line))
}

/// Formats reservations as a table with a header.
fn reservation_table<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut lines = vec![paint(DIM, "RECORD\tHOLDER\tSTATE\tEXPIRES\tFOOTPRINT")];
    lines.extend(rows.into_iter().map(reservation_line));
    table(lines)
}

/// Formats one row of [`reservation_table`], with tabs between the cells.
fn reservation_line(row: &Row) -> String {
    let Row { tip, wording } = row;
    let holder = match &tip.content {
        Ok(claim) if wording.viewer.is_this_copy(tip) => format!("{} (you)", claim.holder),
        Ok(_) => wording.holder(tip),
        Err(_) => "?".to_owned(),
    };
    let mut detail = match &tip.content {
        Ok(claim) => brief(&claim.footprint),
        Err(reason) => format!("(commit {}: {reason})", tip.commit.short()),
    };
    if let Some(note) = note_of(tip) {
        detail += &format!("  note: {}", quoted(note));
    }
    format!("{}\t{holder}\t{}\t{}\t{detail}", tip.record, state_word(row), wording.expiry(tip))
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
        some_of(paths, MOST_LISTED),
        about(tip)
    ))
}

/// Formats the ledger's records that are ready to take as a table of ids, paths and titles.
fn ready_table(ready: &[Ready]) -> String {
    let title = |item: &Ready| item.title.as_deref().map(quoted).unwrap_or_default();
    table(ready.iter().map(|item| format!("{}\t{}\t{}", item.record, brief(&item.footprint), title(item))))
}
