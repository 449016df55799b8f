//! `git abcd log`: one record's history, from the disk.

use serde_json::json;

use super::output::{DIM, Output, paint, table};
use super::rows::{Age, brief};
use crate::claim::event::Event;
use crate::claim::message::Unreadable;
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
    // A shallow clone may lack the older commits.
    let shallow =
        chain.len() > 1 && chain.pop_if(|oldest| matches!(oldest.content, Err(Unreadable::NotACommit))).is_some();
    let events: Vec<(Event, &Reservation, Option<&Reservation>)> = (0..chain.len().min(history::CHAIN_LIMIT))
        .map(|at| (Event::of(&chain[at], chain.get(at + 1)), &chain[at], chain.get(at + 1)))
        .collect();
    let truncated = events.last().is_some_and(|(_, oldest, _)| oldest.parent.is_some());
    let time = |commit: &Reservation| {
        let stated = commit.claim().map(|claim| claim.released_at.unwrap_or(claim.term.claimed_at));
        stated.or(commit.committed_at).map(rfc3339)
    };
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
    let document = json!({
        "record": record,
        "status": view.ledger.get(record).map(|file| file.status),
        "closed_by": closing.map(|closing| closing.commit),
        "events": Vec::from_iter(rows),
        "truncated": truncated,
        "view": age,
    });
    out.show(&document, || {
        let line = |&(event, commit, parent): &(Event, &Reservation, Option<&Reservation>)| {
            let mut detail = format!("until {}", expiry(commit));
            if event != Event::Renewed || parent.is_some_and(|parent| parent.footprint() != commit.footprint()) {
                detail = format!("{detail}, {}", brief(commit.footprint()));
            }
            let (verb, detail) = match event {
                Event::Reserved => ("reserved", detail),
                Event::Renewed => ("renewed", detail),
                Event::Held => ("held", detail),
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
        let rest = if shallow { "fetch --unshallow".to_owned() } else { format!("log origin/abcd-reserved/{record}") };
        lines.extend(truncated.then(|| paint(DIM, format!("older commits: `git {rest}`"))));
        lines.push(age.line());
        lines.join("\n")
    })
}
