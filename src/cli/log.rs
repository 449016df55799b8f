//! `git abcd log`: one record's history, from the disk.

use serde_json::json;

use super::output::{DIM, Output, paint, table};
use super::rows::{Age, brief};
use crate::claim::event::Event;
use crate::claim::record::RecordId;
use crate::claim::view::Reservation;
use crate::error::Result;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope, history};
use crate::text::rfc3339;

pub fn log(record: &RecordId, out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let wording = Wording::for_person(&checkout)?;
    let view = checkout.view(Scope::Only(std::slice::from_ref(record)), wording.now)?;
    let mut chain = Vec::from_iter(view.reservations.get(record).cloned());
    if let Some(tip) = view.reservations.get(record) {
        chain.extend(history::ancestors(&checkout.repo, tip).collect::<Result<Vec<_>>>()?);
    }
    // The oldest commit that was read cannot be told without its parent.
    let truncated = chain.last().is_some_and(|oldest| oldest.parent.is_some());
    let events: Vec<(Event, &Reservation, Option<&Reservation>)> = (0..chain.len() - usize::from(truncated))
        .map(|at| (Event::of(&chain[at], chain.get(at + 1)), &chain[at], chain.get(at + 1)))
        .collect();
    let time =
        |commit: &Reservation| commit.claim().map(|claim| claim.term.claimed_at).or(commit.committed_at).map(rfc3339);
    let expiry = |commit: &Reservation| rfc3339(commit.liveness(wording.now).expiry);
    let rows = events.iter().map(|(event, commit, _)| {
        json!({
            "event": event,
            "at": time(commit),
            "holder": commit.claim().map(|claim| &claim.holder),
            "copy": commit.claim().map(|claim| super::rows::copy(claim, &wording)),
            "footprint": commit.footprint(),
            "effective_expiry": expiry(commit),
            "commit": commit.commit,
        })
    });
    let (age, closing) = (Age::of(&wording)?, view.closings.get(record));
    let document = json!({"record": record, "events": Vec::from_iter(rows), "truncated": truncated, "view": age});
    out.show(&document, || {
        let line = |&(event, commit, parent): &(Event, &Reservation, Option<&Reservation>)| {
            let mut detail = format!("until {}", expiry(commit));
            if event != Event::Renewed || parent.is_some_and(|parent| parent.footprint() != commit.footprint()) {
                detail = format!("{detail}, {}", brief(commit.footprint()));
            }
            let (verb, detail) = match event {
                Event::Reserved => ("reserved", detail),
                Event::Renewed => ("renewed", detail),
                Event::TakenOver => (
                    "took over",
                    format!("from {}, {detail}", parent.map(|tip| wording.holder(tip)).unwrap_or_default()),
                ),
                Event::Released => ("released", String::new()),
                Event::HandedBack => ("handed back", String::new()),
                Event::Unreadable => ("", String::new()),
            };
            format!("{}\t{}\t{verb}\t{detail}", time(commit).unwrap_or_default(), wording.holder(commit))
        };
        let mut lines = Vec::from_iter(view.finished_as(record).map(|status| format!("{record} is in {status}/")));
        lines.extend(closing.map(|closing| format!("{record} was closed by commit {}", closing.commit.short())));
        if !events.is_empty() {
            lines.push(table(events.iter().map(line)));
        } else if age.is_known() {
            lines.push(format!("{record} has no reservation branch"));
        }
        lines.extend(truncated.then(|| paint(DIM, format!("older commits: `git log origin/abcd-reserved/{record}`"))));
        lines.push(age.line());
        lines.join("\n")
    })
}
