//! The board: `git abcd` with no arguments. It reads only the disk.

use chrono::TimeDelta;
use serde::Serialize;
use serde_json::Value;

use super::drain::{ready_rows, ready_table};
use super::lanes;
use super::look::{Listing, live_first};
use super::output::{Output, safe, section, table};
use super::rows::{Row, reservation_table};
use crate::claim::view::Reservation;
use crate::error::Result;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope};
use crate::work::{self, lane::Lane};

const LAPSING_SOON: TimeDelta = TimeDelta::minutes(15);
/// Free records that the text lists. JSON has them all.
const FREE_SHOWN: usize = 10;

#[derive(Serialize)]
struct Board<'a> {
    #[serde(flatten)]
    listing: Listing<'a>,
    lanes: Vec<Value>,
    free: Vec<Value>,
}

pub fn board(out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let wording = Wording::for_person(&checkout)?;
    let now = wording.now;
    let view = checkout.view(Scope::All(&[]), now)?;
    let tips = live_first(&view, now);
    let listing = Listing::new(&tips, &wording)?;
    let age = listing.view;
    let mut free = Vec::new();
    if age.is_known() && view.trunk_checked && !view.ledger.is_empty() {
        free = [work::intents(&checkout, &view)?.ready, work::issues(&checkout, &view)?.ready].concat();
    }
    let (mut lane_rows, mut lane_lines) = (Vec::new(), Vec::new());
    for lane in Lane::all(&checkout.tier)? {
        let tip = view.reservations.get(&lane.record);
        lane_rows.push(lanes::document(&lane, tip.map(|tip| Row::new(tip, &wording)))?);
        let own = tip.filter(|tip| tip.is_live(now)).and_then(Reservation::claim).filter(|c| wording.is_this_copy(c));
        let trouble = match own {
            _ if lane.stage.has_ended() => "",
            _ if view.is_finished(&lane.record) => ", but the record is finished",
            None => ", but not reserved here",
            Some(_) => "",
        };
        let place = lane.pull_request.clone().or(lanes::worktree(&lane)?).unwrap_or_else(|| lane.branch());
        lane_lines.push(format!("{}\t{}{trouble}\t{}", lane.record, lane.stage.word(), safe(&place)));
    }
    out.show(&Board { listing, lanes: lane_rows, free: ready_rows(&free) }, || {
        let is_mine = |tip: &Reservation| tip.claim().is_some_and(|claim| wording.is_mine(claim));
        let (mine, others): (Vec<&Reservation>, Vec<&Reservation>) =
            tips.iter().filter(|tip| tip.is_held(now)).partition(|tip| is_mine(tip));
        let lapsing: Vec<String> = view
            .held(now)
            .filter(|tip| tip.liveness(now).expiry - now <= LAPSING_SOON)
            .map(|tip| format!("{}\t{}\t{}", tip.record, wording.holder(tip), wording.expiry(tip)))
            .collect();
        let mut sections = Vec::new();
        for (title, tips) in [("Yours", &mine), ("Others'", &others)] {
            sections.extend((!tips.is_empty()).then(|| section(title, &reservation_table(tips, &wording))));
        }
        if sections.is_empty() && age.is_known() {
            sections.push("nothing is reserved; `git abcd reserve <id> --footprint <path>...` reserves".to_owned());
        }
        for (title, lines) in [("Lapsing soon", lapsing), ("Lanes", lane_lines)] {
            sections.extend((!lines.is_empty()).then(|| section(title, &table(lines))));
        }
        let (shown, rest) = free.split_at(free.len().min(FREE_SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!("\nand {} more", rest.len()) };
        sections.extend((!shown.is_empty()).then(|| section("Free to take", &(ready_table(shown) + &more))));
        sections.push(age.line());
        sections.join("\n\n")
    })
}
