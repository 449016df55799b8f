//! Each command's result as text.

pub mod acts;
pub mod agent;
pub mod conflicts;
pub mod lanes;
pub mod log;
pub mod look;
pub mod setup;

use super::output::{BAD, CAUTION, DIM, GOOD, paint, table};
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::State;
use crate::ledger::pick::Ready;
use crate::ops::rows::{AllowedPairRow, Row};
use crate::report::{MOST_LISTED, about, age, safe};
use crate::text::{quoted, some_of};
use crate::view::freshness::Age;

fn age_line(view: Age) -> String {
    paint(if view.is_known() { DIM } else { CAUTION }, age(view))
}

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

/// A footprint, cut short to keep a table readable. `git abcd <id>` shows it whole.
fn brief(paths: &[RepoPath]) -> String {
    some_of(paths, 4)
}

fn reservation_table<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let line = |row: &Row| {
        let Row { tip, wording } = row;
        let (holder, detail) = match &tip.content {
            Ok(claim) if wording.viewer.is_this_copy(tip) => {
                (format!("{} (you)", claim.holder), brief(&claim.footprint))
            }
            Ok(claim) => (wording.holder(tip), brief(&claim.footprint)),
            Err(reason) => ("?".to_owned(), format!("(commit {}: {reason})", tip.commit.short())),
        };
        let note =
            tip.claim().and_then(|claim| claim.details.note.as_deref()).map(|note| format!("  note: {}", quoted(note)));
        format!(
            "{}\t{holder}\t{}\t{}\t{detail}{}",
            tip.record,
            state_word(row),
            wording.expiry(tip),
            note.unwrap_or_default()
        )
    };
    table([paint(DIM, "RECORD\tHOLDER\tSTATE\tEXPIRES\tFOOTPRINT")].into_iter().chain(rows.into_iter().map(line)))
}

fn sharing_line(AllowedPairRow { allowed: Row { tip, wording }, rival, paths }: &AllowedPairRow) -> String {
    let (holder, rival_holder) = (wording.holder(tip), wording.holder(&rival.tip));
    safe(&format!(
        "{} by {holder} overlaps {} by {rival_holder} in {}{}",
        tip.record,
        rival.tip.record,
        some_of(paths, MOST_LISTED),
        about(tip)
    ))
}

fn ready_table(ready: &[Ready]) -> String {
    let title = |one: &Ready| one.title.as_deref().map(quoted).unwrap_or_default();
    table(ready.iter().map(|one| format!("{}\t{}\t{}", one.record, brief(&one.footprint), title(one))))
}
