//! `git abcd implement step`, and how any lane is shown.

use serde_json::{Value, json};

use super::args::Step;
use super::output::{self, Output, discreet, safe};
use super::rows::Row;
use crate::claim::record::RecordId;
use crate::error::Result;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope};
use crate::setup::hooks::Hooks;
use crate::work::lane::{Lane, Stage};
use crate::work::{Note, Workshop};

/// What is done goes to `results` where it is the command's result, and is otherwise progress.
pub fn with_workshop<T>(
    checkout: &Checkout,
    results: Option<&Output>,
    work: impl FnOnce(&Workshop<'_>) -> Result<T>,
) -> Result<T> {
    let listener = |note| match (note, results.filter(|out| !out.json)) {
        // Output that cannot be written must not stop a move half way.
        (Note::Did(text), Some(out)) => drop(out.say(&safe(&text))),
        (Note::Did(text), None) => output::progress(&text),
        (Note::Warning(text), _) => output::warn(&text),
        (Note::Next(text), Some(_)) => output::hint(&text),
        (Note::Next(_), None) => {}
    };
    work(&Workshop::new(checkout, &listener, &|top| Hooks::find(checkout)?.missing_from(top))?)
}

pub fn step(args: &Step, out: &Output) -> Result<u8> {
    let here = Checkout::discover()?;
    let record = args.id.as_deref().map_or_else(|| Lane::implied(&here), RecordId::from_argument)?;
    let checkout = here.opener()?;
    Lane::require(&checkout.tier, &record)?;
    let lane = with_workshop(&checkout, Some(out), |workshop| {
        if args.land { workshop.land(&record) } else { workshop.step(&record, &workshop.fetch(&record)?) }
    })?;
    show(&lane, &checkout, out)
}

/// The lane's worktree, if it has one. Like every path that is printed, it has `~` for the home directory.
pub fn worktree(lane: &Lane) -> Result<Option<String>> {
    Ok(Some(lane.worktree()?)
        .filter(|dir| lane.checked_out && dir.exists())
        .map(|dir| discreet(&dir.to_string_lossy())))
}

pub fn document(lane: &Lane, reservation: impl serde::Serialize) -> Result<Value> {
    Ok(json!({
        "record": lane.record,
        "run": lane.run,
        "branch": lane.branch(),
        "worktree": worktree(lane)?,
        "stage": lane.stage,
        "pull_request": lane.pull_request,
        "log": lane.log,
        "reservation": reservation,
    }))
}

/// Where the lane stands, in one line.
pub fn show(lane: &Lane, checkout: &Checkout, out: &Output) -> Result<u8> {
    let wording = Wording::for_copy(checkout)?;
    let view = checkout.view(Scope::Only(std::slice::from_ref(&lane.record)), wording.now)?;
    let tip = view.reservations.get(&lane.record);
    out.show(&document(lane, tip.map(|tip| Row::new(tip, &wording)))?, || {
        let held = tip.filter(|_| !lane.stage.has_ended()).map(|tip| format!(", and reserved {}", wording.until(tip)));
        let state = match (lane.stage, &lane.pull_request) {
            (Stage::Waiting, Some(url)) => format!("waiting for {} to merge", safe(url)),
            (Stage::Waiting, None) => format!("waiting for {} to be merged", lane.branch()),
            (Stage::Landing, _) => "not fully landed (--land goes on)".to_owned(),
            (Stage::Opening | Stage::Working, _) => "being worked on".to_owned(),
            (Stage::Finished, _) => "finished".to_owned(),
            // The record itself may be somebody else's by now.
            (Stage::Released, _) => "no longer worked on here".to_owned(),
        };
        format!("{} is {state}{}", lane.record, held.unwrap_or_default())
    })?;
    if !out.json && std::env::current_dir().is_err() {
        output::hint(&format!("this directory went with the lane; its checkout is {}", checkout.top.display()));
    }
    Ok(0)
}
