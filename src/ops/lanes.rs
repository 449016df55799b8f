//! `build` and `implement step`.

use std::path::PathBuf;

use serde::Serialize;

use super::context::Context;
use super::input::{self, ReserveArgs};
use super::rows::{ActRow, Acts, Excluded, LaneRow, Row};
use crate::claim::data::record::RecordId;
use crate::claim::data::request::Request;
use crate::claim::data::reservation::Reservation;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::claim::rules::refusal::Refusal;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::Remote;
use crate::lane::{FinishOptions, Lane, Lanes};
use crate::ledger;
use crate::ledger::pick::{Picks, Ready};
use crate::local::Checkout;
use crate::local::typed_paths::TypedPaths;
use crate::report::{Event, age};
use crate::sys::signals::Signals;
use crate::view::Scope;
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup, Snapshot};

/// Reserves a record, and opens or resumes its lane.
pub fn build(context: &Context<'_>, args: &ReserveArgs) -> Result<LaneRow<ActRow>> {
    let (options, typed) = args.options(context)?;
    let request = options.request(options.records.clone(), options.typed_verb());
    let checkout = context.opener()?;
    let advised = |error| with_next_step(error, checkout, &options.records[0]);
    check_view(context, &request, options.take_over).map_err(advised)?;
    let lanes = context.lanes()?;
    let (lane, held) = lanes.build(request).map_err(advised)?;
    context.warn_of_odd_paths(typed);
    opened(context, &lanes, lane, &held, options.footprint.is_none())
}

/// What the last view already refuses costs no connection.
fn check_view(context: &Context<'_>, request: &Request, take_over: bool) -> Result<()> {
    let checkout = context.opener()?;
    let record = &request.records[0];
    let snapshot = Snapshot::read(checkout, Scope::Only(&request.records), MergeCheck::Held, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let view = &snapshot.view;
    // Where only gh knows the person's name, the act must tell whether the tip is theirs.
    let may_be_mine =
        |tip: &Reservation| wording.viewer.is_mine(tip) || (wording.viewer.holder.is_none() && tip.content.is_ok());
    let is_rival = |tip: &&Reservation| !(wording.viewer.of_copy(tip).is_some() || (take_over && may_be_mine(tip)));
    let rival = view.reservations.get(record).filter(|tip| tip.is_held(wording.now)).filter(is_rival);
    let finished = view.finished_as(record).map(|status| Refusal::Finished(record.clone(), status));
    let Some(refusal) = finished.or(rival.map(|tip| Refusal::Held(Box::new(tip.clone())))) else { return Ok(()) };
    let mut error = wording.refusal(&refusal, &request.verb);
    error.message = format!("{}\n  {}", error.message, age(Age::of(checkout)?));
    error.hint = "take other work, or refresh the view with `git abcd peers` and try again".to_owned();
    Err(error)
}

/// A refusal's own hint is for somebody who reserves without a lane.
fn with_next_step(error: Error, checkout: &Checkout, record: &RecordId) -> Error {
    let hint = match error.refusal() {
        Some(Refusal::Held(_)) if error.code == Code::HeldByOtherCopy => {
            format!("to continue here instead, run `git abcd build {record} --take-over`")
        }
        Some(Refusal::Finished(..) | Refusal::Closed(..))
            if matches!(Lane::load(&checkout.state, record), Ok(Some(_))) =>
        {
            format!("`git abcd implement step {record}` tidies up its lane")
        }
        _ => error.hint,
    };
    Error { hint, ..error }
}

fn opened(
    context: &Context<'_>,
    lanes: &Lanes<'_>,
    lane: Lane,
    held: &Outcome,
    from_ledger: bool,
) -> Result<LaneRow<ActRow>> {
    lanes.session.warn_about(std::slice::from_ref(held));
    if from_ledger && held.act != Act::Renewed {
        let mut stated = TypedPaths { paths: held.claim.footprint.clone(), ..TypedPaths::default() };
        stated.count_directories(lanes.checkout())?;
        context.warn_of_odd_paths(stated);
    }
    lanes.warn_of_missing_hook(&lane)?;
    LaneRow::new(lane, ActRow::new(held, &lanes.session))
}

/// A lane after a step.
#[derive(Serialize)]
pub struct Stepped {
    #[serde(flatten)]
    pub lane: LaneRow,
    /// The checkout to go back to, if the directory that the command was typed in went with the lane.
    #[serde(skip)]
    pub way_back: Option<PathBuf>,
}

impl Stepped {
    fn new(context: &Context<'_>, lane: Lane) -> Result<Self> {
        let checkout = context.opener()?;
        let scope = Scope::Only(std::slice::from_ref(&lane.record));
        let snapshot = Snapshot::read(checkout, scope, MergeCheck::Skipped, NameLookup::CopyOnly)?;
        let wording = context.wording(&snapshot)?;
        let reservation = snapshot.view.reservations.get(&lane.record).map(|tip| Row::new(tip.clone(), &wording));
        Ok(Self {
            lane: LaneRow::new(lane, reservation)?,
            way_back: (!context.dir().exists()).then(|| checkout.top.clone()),
        })
    }
}

/// With no id, the lane is the one that the context is in, or the only one.
pub fn step(context: &Context<'_>, id: Option<&str>, land: Option<&FinishOptions>) -> Result<Stepped> {
    let record = id.map_or_else(|| Lane::implied(context.checkout()?), |id| input::record(context, id))?;
    Lane::require(&context.opener()?.state, &record)?;
    let lanes = context.lanes()?;
    let Some(finish) = land else { return Stepped::new(context, lanes.step(&record, &lanes.fetch(&record)?)?) };
    if finish.resolution.as_ref().is_some_and(|text| text.trim().is_empty()) {
        return Err(Error::usage("--resolution is empty", "say in a sentence what was done, or leave it out"));
    }
    // A signal to this process alone must not leave its git to publish the lane.
    let signals = Signals::catch(&context.runner().deadline).on_file("catch signals in", context.dir())?;
    let landed = lanes.land(&record, finish);
    signals.die_if_caught();
    Stepped::new(context, landed?)
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum GivenUp {
    Lane(Box<Stepped>),
    /// The record had no lane.
    Hold(Acts),
}

/// Releases a record and closes its lane, keeping any work in it.
pub fn give_up(context: &Context<'_>, id: &str) -> Result<GivenUp> {
    let (record, lanes) = (input::record(context, id)?, context.lanes()?);
    if Lane::load(&lanes.checkout().state, &record)?.is_some() {
        return Ok(GivenUp::Lane(Box::new(Stepped::new(context, lanes.release(&record, None)?)?)));
    }
    Ok(GivenUp::Hold(Acts::new(&lanes.session.perform(&Request::release(&record))?, &lanes.session)))
}

#[derive(Serialize)]
pub struct Next {
    pick: Option<RecordId>,
    pub excluded: Vec<Excluded>,
    pub view: Age,
    #[serde(skip)]
    pub ready: Option<Ready>,
    #[serde(skip)]
    pub remote: Remote,
}

fn planned(checkout: &Checkout) -> Result<Picks> {
    ledger::intents(checkout, &Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?.view)
}

/// The readiest planned intent, by the last view.
pub fn next(context: &Context<'_>) -> Result<Next> {
    let checkout = context.opener()?;
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let picks = ledger::intents(checkout, &snapshot.view)?;
    let (excluded, ready) = (Excluded::all(&picks, &wording), picks.ready.into_iter().next());
    let pick = ready.as_ref().map(|ready| ready.record.clone());
    Ok(Next { pick, excluded, view: Age::of(checkout)?, ready, remote: checkout.remote()?.clone() })
}

/// Builds that intent, moving on if somebody else gets it first.
pub fn start_next(context: &Context<'_>, args: &ReserveArgs) -> Result<LaneRow<ActRow>> {
    let (options, _) = args.options(context)?;
    let lanes = context.lanes()?;
    let (mut tried, mut fetched) = (Vec::new(), false);
    loop {
        let Some(pick) = planned(lanes.checkout())?.ready.into_iter().find(|ready| !tried.contains(&ready.record))
        else {
            if std::mem::replace(&mut fetched, true) {
                return Err(Error::new(
                    Code::PassedOver,
                    "no planned intent is ready",
                    "`git abcd build next` says why",
                ));
            }
            lanes.session.fetcher.fetch(&[], false)?;
            continue;
        };
        match lanes.build(options.request(vec![pick.record.clone()], options.typed_verb())) {
            Ok((lane, held)) => return opened(context, &lanes, lane, &held, true),
            Err(cause) if cause.backs_off() => context.tell(Event::PassedOver { record: pick.record.clone(), cause }),
            Err(cause) => return Err(cause),
        }
        fetched = true;
        tried.push(pick.record);
    }
}
