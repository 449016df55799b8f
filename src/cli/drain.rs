//! `git abcd drain`, and how a plan is shown.

use serde_json::{Value, json};

use super::args::Drain;
use super::lanes::{self, with_workshop};
use super::output::{self, Output, safe, section, table};
use super::rows::{Age, brief};
use crate::claim::decide::Intent;
use crate::claim::lease::Lease;
use crate::error::{Error, Result};
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope};
use crate::text::{count, join, quoted};
use crate::work::drain::{self, End, Fate, Summary};
use crate::work::pick::{Exclusion, Filter, NEVER_DRAINED, Picks, Ready};
use crate::work::worker::Worker;

/// Said when there is not even a record to exclude.
pub const EMPTY_LEDGER: &str = "the ledger on origin's default branch has none";

pub fn drain(args: &Drain, out: &Output) -> Result<u8> {
    if args.category.iter().any(|category| category.eq_ignore_ascii_case(NEVER_DRAINED)) {
        return Err(Error::usage("security issues are never drained", "start one by name with `git abcd build <id>`"));
    }
    let filter = Filter { severities: args.severity.clone(), categories: args.category.clone() };
    let lease = Lease::asked(args.lease.as_deref())?;
    let here = Checkout::discover()?;
    let checkout = here.opener()?;
    if args.dry_run {
        return plan(&checkout, &filter, args.max.map_or(usize::MAX, Into::into), out);
    }
    let worker = (!args.command.is_empty()).then(|| Worker::new(&args.command, &here.top, out.json)).transpose()?;
    let max = args.max.map_or(if worker.is_some() { usize::MAX } else { 1 }, Into::into);
    let summary = with_workshop(&checkout, None, |workshop| {
        drain::Drain { workshop, filter: &filter, worker: worker.as_ref(), lease, max }.run()
    })?;
    summarise(&summary, &Wording::for_person(&checkout)?, out)?;
    if !out.json && summary.worked.iter().any(|done| done.1 == Fate::NotLanded) {
        output::hint(
            "what is not landed stays reserved: mend what git reported and drain again, \
             or give it up with `git abcd build <id> --release`",
        );
    }
    Ok(summary.exit_code)
}

fn plan(checkout: &Checkout, filter: &Filter, max: usize, out: &Output) -> Result<u8> {
    let wording = Wording::for_person(checkout)?;
    let mut view = checkout.view(Scope::All(&[]), wording.now)?;
    view.published = checkout.published_lanes()?;
    let mut picks = drain::plan(checkout, &view, filter)?;
    picks.ready.truncate(max);
    let age = Age::of(&wording)?;
    out.show(
        &json!({"ready": ready_rows(&picks.ready), "excluded": excluded_rows(&picks, &wording), "view": age}),
        || {
            let mut lines = vec![match (picks.ready.as_slice(), picks.excluded.as_slice()) {
                ([], []) => format!("no open issue to take: {EMPTY_LEDGER}"),
                ([], _) => "no open issue to take".to_owned(),
                // The order comes from the copy's key, which its first act makes.
                (ready, _) if wording.copy.is_none() => section("Would take, in some order", &ready_table(ready)),
                (ready, _) => section("Would take, in this order", &ready_table(ready)),
            }];
            lines.extend(excluded_section(&picks, &wording));
            lines.push(age.line());
            lines.join("\n")
        },
    )
}

fn summarise(summary: &Summary, wording: &Wording<'_>, out: &Output) -> Result<u8> {
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    for (lane, fate) in &summary.worked {
        let dir = lanes::worktree(lane)?;
        places.extend(
            dir.as_ref().filter(|_| *fate == Fate::Opened).map(|dir| format!("{}\t{}", lane.record, safe(dir))),
        );
        rows.push(
            json!({"record": lane.record, "result": fate, "run": lane.run, "branch": lane.branch(), "worktree": dir}),
        );
    }
    let document = json!({"lanes": rows, "ended": summary.end, "excluded": excluded_rows(&summary.left, wording)});
    out.show(&document, || {
        let mut lines = Vec::from_iter((!places.is_empty()).then(|| section("Opened", &table(places))));
        let fates = [
            (Fate::Landed, "landed"),
            (Fate::NotLanded, "not landed"),
            (Fate::Finished, "finished meanwhile"),
            (Fate::HandedBack, "handed back"),
            (Fate::Released, "released"),
            (Fate::Lost, "lost"),
        ];
        for (fate, verb) in fates {
            let records =
                Vec::from_iter(summary.worked.iter().filter(|done| done.1 == fate).map(|done| &done.0.record));
            lines.extend((!records.is_empty()).then(|| format!("{verb} {}: {}", records.len(), join(&records))));
        }
        lines.push(match (summary.end, summary.left.excluded.len()) {
            (End::NothingLeft, 0) if summary.worked.is_empty() && summary.left.ready.is_empty() => {
                format!("no open issue to take: {EMPTY_LEDGER}")
            }
            (End::NothingLeft, 0) => "nothing is left to take".to_owned(),
            (End::NothingLeft, n) => {
                format!("nothing is left to take; `git abcd drain --dry-run` explains {}", count(n, "open issue"))
            }
            (End::Cap, _) => {
                "stopped at your cap of live reservations; merge or release some, or raise reservation.max_live"
                    .to_owned()
            }
            (End::Max, _) => format!("stopped after {}; --max takes more", count(summary.worked.len(), "issue")),
            (End::Interrupted, _) => "interrupted".to_owned(),
        });
        lines.join("\n")
    })
}

fn reason(why: &Exclusion, wording: &Wording<'_>) -> String {
    match why {
        Exclusion::Unready(why) => safe(why),
        Exclusion::Refused(refusal) => safe(&wording.refusal(refusal, &Intent::Renew).message),
    }
}

pub fn excluded_rows(picks: &Picks, wording: &Wording<'_>) -> Vec<Value> {
    picks.excluded.iter().map(|(record, why)| json!({"record": record, "reason": reason(why, wording)})).collect()
}

pub fn excluded_section(picks: &Picks, wording: &Wording<'_>) -> Option<String> {
    let lines = picks.excluded.iter().map(|(record, why)| format!("{record}\t{}", reason(why, wording)));
    (!picks.excluded.is_empty()).then(|| section("Excluded", &table(lines)))
}

pub fn ready_rows(ready: &[Ready]) -> Vec<Value> {
    ready.iter().map(|one| json!({"record": one.record, "title": one.title, "footprint": one.footprint})).collect()
}

pub fn ready_table(ready: &[Ready]) -> String {
    let title = |one: &Ready| one.title.as_deref().map(quoted).unwrap_or_default();
    table(ready.iter().map(|one| format!("{}\t{}\t{}", one.record, brief(&one.footprint), title(one))))
}
