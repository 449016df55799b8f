//! Text for `git abcd log`.

use super::PATHS_IN_A_CELL;
use super::age_line;
use super::allowed_overlap_line;
use super::note_of;
use crate::commands::log::{Log, LogEntry};
use crate::frontends::output::{DIM, paint, table};
use crate::git::Remote;
use crate::messages::Wording;
use crate::rules::data::log::LogEvent;
use crate::rules::data::reservation::Reservation;
use crate::text::quoted;

/// Formats the history of one reservation, newest first.
pub fn log(log: &Log) -> String {
    let record = &log.record;
    let mut lines = Vec::from_iter(log.finished_as.map(|status| format!("{record} is in {status}/")));
    lines.extend(log.closed_by.map(|commit| format!("{record} was closed by commit {}", commit.short())));
    lines.extend(log.allowed_overlaps.iter().map(allowed_overlap_line));
    if !log.events.is_empty() {
        lines.push(table(log.events.iter().map(|entry| entry_line(entry, &log.wording))));
    } else if log.view.is_known() {
        lines.push(format!("{record} has no reservation branch"));
    }
    if log.truncated {
        let git_command = if log.is_shallow {
            "fetch --unshallow".to_owned()
        } else {
            format!("log {}/{}", log.wording.remote, Remote::branch(record))
        };
        lines.push(paint(DIM, format!("older commits: `git {git_command}`")));
    }
    lines.push(age_line(log.view, log.wording.audience));
    lines.join("\n")
}

/// Formats one commit of the history as tab-separated cells: when, who, what they did, and the details.
fn entry_line(entry: &LogEntry, wording: &Wording) -> String {
    let previous_holder = || entry.parent.as_ref().map(|parent| wording.holder(parent)).unwrap_or_default();
    let terms = describe_terms(entry, wording);
    let (verb, detail) = match entry.event {
        LogEvent::Reserved => ("reserved", terms),
        LogEvent::Renewed => ("renewed", terms),
        LogEvent::PartlyMerged => ("partly merged", terms),
        LogEvent::Held => ("had it", terms),
        LogEvent::TakenOver => ("took over", format!("from {}, {terms}", previous_holder())),
        LogEvent::HandedOver => ("was handed it", format!("by {}, {terms}", previous_holder())),
        LogEvent::Released if entry.written.is_merged() => ("released", "by its merge".to_owned()),
        LogEvent::Released => ("released", String::new()),
        LogEvent::HandedBack => ("handed back", String::new()),
        LogEvent::Unreadable => ("", String::new()),
    };
    let at = entry.at.map(|at| wording.audience.time(at, wording.now)).unwrap_or_default();
    format!("{at}\t{}\t{verb}\t{detail}", wording.holder(&entry.written))
}

/// Describes the expiry and paths that a commit set, and any note or allowed overlap that its parent did not have. A
/// renewal lists its paths only if they changed.
fn describe_terms(entry: &LogEntry, wording: &Wording) -> String {
    let parent = entry.parent.as_ref();
    let reader = wording.audience;
    let mut parts = vec![format!("until {}", reader.time(entry.written.liveness(wording.now).expiry, wording.now))];

    let paths_changed = parent.is_some_and(|parent| parent.footprint() != entry.footprint);
    let lists_paths = entry.event != LogEvent::Renewed || paths_changed;
    if lists_paths && !entry.footprint.is_empty() {
        parts.push(reader.first_paths(&entry.footprint, PATHS_IN_A_CELL));
    }

    if let Some(note) = note_of(&entry.written)
        && parent.and_then(note_of) != Some(note)
    {
        parts.push(format!("note: {}", quoted(note)));
    }

    let overlaps_of =
        |commit: &Reservation| commit.claim().map(|claim| claim.details.allowed_overlaps.clone()).unwrap_or_default();
    let old_overlaps = parent.map(overlaps_of).unwrap_or_default();
    let mut new_overlaps = overlaps_of(&entry.written);
    new_overlaps.retain(|overlap| !old_overlaps.contains(overlap));
    for with_one_rival in new_overlaps.chunk_by(|a, b| a.record == b.record) {
        let paths = Vec::from_iter(with_one_rival.iter().map(|overlap| overlap.path.clone()));
        parts.push(format!(
            "overlapping {} in {}",
            with_one_rival[0].record,
            reader.first_paths(&paths, PATHS_IN_A_CELL)
        ));
    }
    parts.join(", ")
}
