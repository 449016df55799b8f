//! One record's history.

use super::{age_line, brief, sharing_line};
use crate::claim::data::log::LogEvent;
use crate::claim::data::reservation::Reservation;
use crate::cli::output::{DIM, paint, table};
use crate::git::Remote;
use crate::ops::log::{Log, LogEntry};
use crate::report::Wording;
use crate::text::quoted;

pub fn log(log: &Log) -> String {
    let record = &log.record;
    let mut lines = Vec::from_iter(log.finished_as.map(|status| format!("{record} is in {status}/")));
    lines.extend(log.closed_by.map(|commit| format!("{record} was closed by commit {}", commit.short())));
    lines.extend(log.allowed_overlaps.iter().map(sharing_line));
    if !log.events.is_empty() {
        lines.push(table(log.events.iter().map(|entry| line(entry, &log.wording))));
    } else if log.view.is_known() {
        lines.push(format!("{record} has no reservation branch"));
    }
    if log.truncated {
        let whole = format!("log {}/{}", log.wording.remote, Remote::branch(record));
        lines.push(paint(
            DIM,
            format!("older commits: `git {}`", if log.is_shallow { "fetch --unshallow" } else { &whole }),
        ));
    }
    lines.push(age_line(log.view));
    lines.join("\n")
}

fn line(entry: &LogEntry, wording: &Wording) -> String {
    let parent = entry.parent.as_ref();
    let mut detail = format!("until {}", entry.effective_expiry);
    let is_new = entry.event != LogEvent::Renewed || parent.is_some_and(|parent| parent.footprint() != entry.footprint);
    if is_new && !entry.footprint.is_empty() {
        detail = format!("{detail}, {}", brief(&entry.footprint));
    }
    let note = |commit: &Reservation| commit.claim()?.details.note.clone();
    if let Some(new) = note(&entry.written).filter(|new| parent.and_then(note).as_ref() != Some(new)) {
        detail = format!("{detail}, note: {}", quoted(&new));
    }
    let excuses =
        |commit: &Reservation| commit.claim().map(|claim| claim.details.allowed_overlaps.clone()).unwrap_or_default();
    let (now, before) = (excuses(&entry.written), parent.map(excuses).unwrap_or_default());
    let new = Vec::from_iter(now.into_iter().filter(|excuse| !before.contains(excuse)));
    for same in new.chunk_by(|a, b| a.record == b.record) {
        let paths = Vec::from_iter(same.iter().map(|excuse| excuse.path.clone()));
        detail = format!("{detail}, overlapping {} in {}", same[0].record, brief(&paths));
    }
    let (verb, detail) = match entry.event {
        LogEvent::Reserved => ("reserved", detail),
        LogEvent::Renewed => ("renewed", detail),
        LogEvent::PartlyMerged => ("partly merged", detail),
        LogEvent::Held => ("held", detail),
        LogEvent::TakenOver => {
            ("took over", format!("from {}, {detail}", parent.map(|tip| wording.holder(tip)).unwrap_or_default()))
        }
        LogEvent::HandedOver => {
            ("was handed it", format!("by {}, {detail}", parent.map(|tip| wording.holder(tip)).unwrap_or_default()))
        }
        LogEvent::Released if entry.written.is_merged() => ("released", "by its merge".to_owned()),
        LogEvent::Released => ("released", String::new()),
        LogEvent::HandedBack => ("handed back", String::new()),
        LogEvent::Unreadable => ("", String::new()),
    };
    format!("{}\t{}\t{verb}\t{detail}", entry.at.as_deref().unwrap_or_default(), wording.holder(&entry.written))
}
