//! Listing the work for a drain: the lanes that an earlier drain left unfinished, and the issues that are ready for a
//! new lane. `git abcd drain --dry-run` shows both lists.

use std::collections::BTreeMap;

use super::ledger_item;
use super::stored::{Lane, OpenedBy, Stage};
use crate::automation::ledger;
use crate::automation::ledger::pick::{Exclusion, Filter, Picks};
use crate::automation::worker::local_claim::ClaimFile;
use crate::error::Result;
use crate::messages::{Audience, Wording};
use crate::rules::data::record::RecordId;
use crate::rules::data::view::View;
use crate::workspace::{CLAIMS, Checkout, LocalState};

/// Lists the issues for which a drain would open a new lane, according to `view`, and why it would skip the others.
pub fn plan(checkout: &Checkout, view: &View, wording: &Wording, filter: &Filter) -> Result<Picks> {
    let mut picks = ledger::queue(checkout, view, filter)?;
    ledger::exclude_in_flight(&mut picks, checkout, view, &wording.viewer)?;
    exclude_open_lanes(&mut picks, &checkout.state)?;
    exclude_local_claims(&mut picks, &checkout.state, wording.audience)?;
    Ok(picks)
}

/// Excludes the issues that already have a lane in this checkout.
fn exclude_open_lanes(picks: &mut Picks, state: &LocalState) -> Result<()> {
    let lanes = Lane::all(state)?;
    picks.exclude(|ready| {
        let lane = lanes.iter().find(|lane| lane.record == ready.record && !lane.stage.has_ended())?;
        let by = match lane.opened_by {
            OpenedBy::Worker if lane.stage != Stage::Waiting => "a drain with a command".to_owned(),
            _ => format!("`git abcd build {}`", lane.record),
        };
        Some(Exclusion::Unready(format!("it has a lane here, which {by} resumes")))
    });
    Ok(())
}

/// Excludes the issues that another agent in this checkout has claimed.
fn exclude_local_claims(picks: &mut Picks, state: &LocalState, reader: Audience) -> Result<()> {
    let claim_files = state.list(CLAIMS);
    let mut reasons = BTreeMap::new();
    for ready in &picks.ready {
        if claim_files.iter().any(|name| name == ready.record.as_str())
            && let Some(why) = ClaimFile::obstacle(state, &ready.record, reader)?
        {
            reasons.insert(ready.record.clone(), why);
        }
    }
    picks.exclude(|ready| reasons.get(&ready.record).cloned().map(Exclusion::Unready));
    Ok(())
}

/// Lists the records whose lanes a drain with a command would resume, before it opens any new lane.
pub fn unfinished(checkout: &Checkout, view: &View, filter: &Filter) -> Result<Vec<RecordId>> {
    let mut records = Vec::new();
    for lane in Lane::all(&checkout.state)? {
        if drain_resumes(&lane, true)
            && matches_filter(checkout, view, filter, &lane.record)
            && ClaimFile::obstacle(&checkout.state, &lane.record, Audience::Pipe)?.is_none()
        {
            records.push(lane.record);
        }
    }
    Ok(records)
}

/// Whether the drain's filter accepts the issue of an existing lane. An issue whose file is gone or unreadable is
/// accepted, so that its lane does not wait for ever.
pub(super) fn matches_filter(checkout: &Checkout, view: &View, filter: &Filter, record: &RecordId) -> bool {
    let Ok(Some(item)) = ledger_item(checkout, view, record) else { return true };
    let Ok(facts) = item.facts else { return true };
    filter.objection(record, &facts).is_none()
}

/// Whether a drain resumes this lane. Any drain finishes opening a lane that a drain began to open. Only a drain with a
/// command goes on with work that a command began. No drain resumes a lane that `git abcd build` opened.
pub(super) fn drain_resumes(lane: &Lane, has_command: bool) -> bool {
    match (lane.stage, lane.opened_by) {
        (Stage::Opening, OpenedBy::Drain | OpenedBy::Worker) => true,
        (Stage::Working | Stage::Landing, OpenedBy::Worker) => has_command,
        _ => false,
    }
}
