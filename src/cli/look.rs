//! The renders: `peers` and one record. Only `peers` uses the network.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::Serialize;
use serde_json::json;

use super::args::Peers;
use super::output::{self, DIM, Output, paint, section, table};
use super::rows::{Age, Row, reservation_table, state_word};
use crate::claim::record::RecordId;
use crate::claim::view::{Reservation, State, View};
use crate::error::Result;
use crate::git::Kind;
use crate::process::side_by_side;
use crate::remote::trunk::FILE_LIMIT;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Origin, Scope};
use crate::text::{Time, count, join, quoted, quoted_list, rfc3339};
use crate::work::document::Document;

/// Released reservations older than this are folded into a count.
const RECENT: TimeDelta = TimeDelta::days(1);

#[derive(Serialize)]
pub struct Listing<'a> {
    reservations: Vec<Row<'a>>,
    live_by_holder: BTreeMap<&'a str, usize>,
    pub view: Age,
}

impl<'a> Listing<'a> {
    pub fn new(tips: &[&'a Reservation], wording: &Wording<'_>) -> Result<Self> {
        let mut by_person: BTreeMap<String, (&str, usize)> = BTreeMap::new();
        for claim in
            tips.iter().filter(|tip| tip.is_live(wording.now) && !tip.record.is_release()).filter_map(|tip| tip.claim())
        {
            by_person.entry(claim.holder.as_str().to_ascii_lowercase()).or_insert((claim.holder.as_str(), 0)).1 += 1;
        }
        let reservations = tips.iter().map(|tip| Row::new(tip, wording)).collect();
        Ok(Self { reservations, live_by_holder: by_person.into_values().collect(), view: Age::of(wording)? })
    }
}

pub fn live_first(view: &View, now: Time) -> Vec<&Reservation> {
    let mut tips: Vec<&Reservation> = view.reservations.values().collect();
    tips.sort_by_cached_key(|tip| tip.state(now));
    tips
}

pub fn peers(args: &Peers, out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let fetched = if args.offline { None } else { Some(Origin::new(&checkout)?.read(&[], false)) };
    let (view, failure) = match fetched {
        Some(Ok(view)) => (view, None),
        other => {
            // The first read of the tier starts a git, which can run while the tips are loaded.
            let tier = &checkout.tier;
            let (view, _) = side_by_side(|| checkout.view(Scope::All(&[]), chrono::Utc::now()), || tier.copy_key());
            (view?, other.and_then(Result::err))
        }
    };
    // JSON tells copies apart by key alone.
    let wording = if out.json { Wording::for_copy(&checkout)? } else { Wording::for_person(&checkout)? };
    let tips = live_first(&view, wording.now);
    let listing = Listing::new(&tips, &wording)?;
    out.show(&listing, || {
        let is_old = |tip: &Reservation| {
            tip.state(wording.now) == State::Released && tip.term().claimed_at < wording.now - RECENT
        };
        let (folded, shown): (Vec<&Reservation>, Vec<&Reservation>) =
            tips.iter().partition(|tip| !args.all && is_old(tip));
        let mut lines = Vec::new();
        if !shown.is_empty() {
            lines.push(reservation_table(&shown, &wording));
        } else if listing.view.is_known() && folded.is_empty() {
            lines.push("no reservations".to_owned());
        }
        if !folded.is_empty() {
            lines.push(paint(
                DIM,
                format!("{} not shown; --all lists them", count(folded.len(), "old released reservation")),
            ));
        }
        if !listing.live_by_holder.is_empty() {
            lines.push(format!(
                "live: {}",
                join(listing.live_by_holder.iter().map(|(holder, live)| format!("{holder} {live}")))
            ));
        }
        lines.push(listing.view.line());
        lines.join("\n")
    })?;
    // The process is about to end, and freeing thousands of tips one by one takes time that shows.
    std::mem::forget(view);
    Ok(failure.map_or(0, |cause| {
        output::complain(&cause.meaning("this is the last view that was fetched"));
        1
    }))
}

pub fn record(record: &RecordId, out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let wording = Wording::for_copy(&checkout)?;
    let view = checkout.view(Scope::Only(std::slice::from_ref(record)), wording.now)?;
    let age = Age::of(&wording)?;
    let (filed, tip) = (view.ledger.get(record), view.reservations.get(record));
    let file = filed.map(|filed| checkout.repo.object(filed.blob, FILE_LIMIT)).transpose()?.flatten();
    let title = file.and_then(|file| Document::parse(&file.data_if(Kind::Blob)?).title(record.is_issue()));
    let status = filed.map(|filed| filed.status);
    let absent = if age.is_known() { "none" } else { "unknown" };
    let reservation =
        tip.map_or_else(|| json!({"record": record, "state": absent}), |tip| json!(Row::new(tip, &wording)));
    out.show(
        &json!({"record": record, "status": status, "title": title, "reservation": reservation, "view": age}),
        || {
            let mut facts = Vec::from_iter(status.map(|status| format!("status:\t{status}")));
            match tip {
                None => facts.push(format!("reservation:\t{absent}")),
                Some(tip) => {
                    facts.push(format!("reservation:\t{}", state_word(tip, wording.now)));
                    facts.push(format!("holder:\t{}", wording.holder(tip)));
                    facts.extend(
                        tip.claim()
                            .filter(|_| !tip.is_tombstone())
                            .map(|claim| format!("claimed:\t{}", rfc3339(claim.term.claimed_at))),
                    );
                    facts.push(format!(
                        "{}:\t{}",
                        if tip.is_tombstone() { "released" } else { "expires" },
                        wording.expiry(tip)
                    ));
                    facts.extend(tip.claim().map(|claim| format!("footprint:\t{}", quoted_list(&claim.footprint))));
                    facts.extend(
                        view.hand_back_stands(tip)
                            .then(|| "handed back:\tdrains pass over it until its file changes".to_owned()),
                    );
                }
            }
            facts.extend(
                view.closings.get(record).map(|closing| format!("closed by:\tcommit {}", closing.commit.short())),
            );
            let heading =
                title.as_ref().map_or_else(|| record.to_string(), |title| format!("{record} {}", quoted(title)));
            format!("{}\n{}", section(&heading, &table(facts)), age.line())
        },
    )
}
