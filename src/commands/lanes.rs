//! `git abcd build` and `git abcd implement step`, which open, advance and close lanes.
//!
//! A lane is a branch and a worktree that git-abcd makes for one record. The work on lanes is done in `lane/`. This
//! file checks the arguments, and shapes the results.

use std::path::PathBuf;

use serde::Serialize;

use super::context::Context;
use super::input::{self, ReserveArgs};
use super::rows::{ActRow, Acts, Excluded, LaneRow, Row};
use crate::automation::lane::{FinishOptions, Lane, Lanes};
use crate::automation::ledger;
use crate::automation::ledger::pick::Ready;
use crate::error::{Code, Error, OnFile, Result};
use crate::fetch::Wants;
use crate::git::Remote;
use crate::last_fetch::Scope;
use crate::last_fetch::freshness::Age;
use crate::messages::{Event, age};
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;
use crate::rules::refusal::Refusal;
use crate::sys::signals::Signals;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::Checkout;
use crate::workspace::typed_paths::TypedPaths;

/// Reserves a record, and opens or resumes its lane.
pub fn build(context: &Context<'_>, args: &ReserveArgs) -> Result<LaneRow<ActRow>> {
    let (options, typed) = args.options(context)?;
    let request = options.request(options.records.clone(), options.typed_verb());
    let checkout = context.opener()?;
    let add_hint = |error| with_lane_hint(error, checkout, &options.records[0]);
    refuse_by_last_fetch(context, &request, options.take_over).map_err(add_hint)?;
    let lanes = context.lanes()?;
    let (lane, held) = lanes.build(request).map_err(add_hint)?;
    context.warn_of_odd_paths(typed);
    report_opened(context, &lanes, lane, &held, options.footprint.is_none())
}

/// Fails if the last fetch already shows that the record is finished, or is reserved somewhere else. That saves a
/// connection to the remote.
fn refuse_by_last_fetch(context: &Context<'_>, request: &Request, take_over: bool) -> Result<()> {
    let checkout = context.opener()?;
    let record = &request.records[0];
    let snapshot = Snapshot::read(checkout, Scope::Only(&request.records), MergeCheck::Held, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let view = &snapshot.view;
    // If only gh knows the user's name, it takes the network to tell whether a reservation is theirs.
    let may_be_mine =
        |tip: &Reservation| wording.viewer.is_mine(tip) || (wording.viewer.holder.is_none() && tip.content.is_ok());
    let is_rival = |tip: &&Reservation| !(wording.viewer.of_copy(tip).is_some() || (take_over && may_be_mine(tip)));
    let rival = view.reservations.get(record).filter(|tip| tip.is_held(wording.now)).filter(is_rival);
    let refusal = if let Some(status) = view.finished_as(record) {
        Refusal::Finished(record.clone(), status)
    } else if let Some(tip) = rival {
        Refusal::Held(Box::new(tip.clone()))
    } else {
        return Ok(());
    };
    let mut error = wording.refusal(&refusal, &request.verb);
    error.message = format!("{}\n  {}", error.message, age(Age::of(checkout)?, wording.audience));
    error.hint = "take other work, or fetch with `git abcd peers` and try again".to_owned();
    Err(error)
}

/// Replaces a refusal's hint, which is written for `reserve`, if somebody who uses lanes needs another command.
fn with_lane_hint(error: Error, checkout: &Checkout, record: &RecordId) -> Error {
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

/// Gives the warnings about a lane that has just been opened or resumed, and returns its row. `from_ledger` says that
/// the user typed no `--footprint`, so that the reserved paths have not been checked for large directories yet.
fn report_opened(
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

/// The state of a lane after it has been renewed, landed or released.
#[derive(Serialize)]
pub struct Stepped {
    #[serde(flatten)]
    pub lane: LaneRow,
    /// The worktree to go back to, if the directory that the command was typed in was removed with the lane.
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

/// Renews a lane's reservation, or ends the lane if its work is over. If `land` is given, it lands the lane instead.
/// With no id, the lane is the one that the command runs in, or else the only lane.
pub fn step(context: &Context<'_>, id: Option<&str>, land: Option<&FinishOptions>) -> Result<Stepped> {
    let record = match id {
        Some(id) => input::record(context, id)?,
        None => Lane::implied(context.checkout()?)?,
    };
    Lane::require(&context.opener()?.state, &record)?;
    let lanes = context.lanes()?;
    let Some(finish) = land else {
        let lane = lanes.step(&record, &lanes.fetch(&record)?)?;
        return Stepped::new(context, lane);
    };
    if finish.resolution.as_ref().is_some_and(|text| text.trim().is_empty()) {
        return Err(Error::usage("--resolution is empty", "say in a sentence what was done, or leave it out"));
    }
    // If a signal ended only this process, its `git push` would go on and publish the lane. So signals are caught.
    let signals = Signals::catch(&context.runner().deadline).on_file("catch signals in", context.dir())?;
    let landed = lanes.land(&record, finish);
    signals.die_if_caught();
    Stepped::new(context, landed?)
}

/// The result of `git abcd build --release`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum GivenUp {
    /// The record had a lane, which is now closed.
    Lane(Box<Stepped>),
    /// The record had no lane, so only its reservation was released.
    Hold(Acts),
}

/// Releases a record and closes its lane, keeping any work in it.
pub fn give_up(context: &Context<'_>, id: &str) -> Result<GivenUp> {
    let record = input::record(context, id)?;
    let lanes = context.lanes()?;
    if Lane::load(&lanes.checkout().state, &record)?.is_some() {
        let lane = lanes.release(&record, None)?;
        return Ok(GivenUp::Lane(Box::new(Stepped::new(context, lane)?)));
    }
    let outcomes = lanes.session.perform(&Request::release(&record))?;
    Ok(GivenUp::Hold(Acts::new(&outcomes, &lanes.session)))
}

/// The result of `git abcd build next`.
#[derive(Serialize)]
pub struct Next {
    /// The intent to start next, or `None` if no intent is ready.
    pick: Option<RecordId>,
    pub excluded: Vec<Excluded>,
    /// The age of the last fetch.
    pub view: Age,
    /// The title and the paths of `pick`.
    #[serde(skip)]
    pub ready: Option<Ready>,
    #[serde(skip)]
    pub remote: Remote,
}

/// Finds the planned intent to start next, according to the last fetch. That is the ready one with the fewest paths.
pub fn next(context: &Context<'_>) -> Result<Next> {
    let checkout = context.opener()?;
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let mut picks = ledger::intents(checkout, &snapshot.view)?;
    ledger::exclude_in_flight(&mut picks, checkout, &snapshot.view, &snapshot.viewer)?;
    let excluded = Excluded::all(&picks, &wording);
    let ready = picks.ready.into_iter().next();
    let pick = ready.as_ref().map(|ready| ready.record.clone());
    Ok(Next { pick, excluded, view: Age::of(checkout)?, ready, remote: checkout.remote()?.clone() })
}

/// Opens a lane for the next planned intent. If somebody else gets that intent first, it tries the one after. If the
/// last fetch shows no intent that is ready, it fetches once before giving up.
pub fn start_next(context: &Context<'_>, args: &ReserveArgs) -> Result<LaneRow<ActRow>> {
    let (options, _) = args.options(context)?;
    let lanes = context.lanes()?;
    let mut tried = Vec::new();
    let mut has_fetched = false;
    loop {
        let Some(pick) = first_untried_intent(lanes.checkout(), &tried)? else {
            if has_fetched {
                return Err(Error::new(
                    Code::PassedOver,
                    "no planned intent is ready",
                    "`git abcd build next` says why",
                ));
            }
            lanes.session.fetcher.fetch(Wants::default())?;
            has_fetched = true;
            continue;
        };
        match lanes.build(options.request(vec![pick.record.clone()], options.typed_verb())) {
            Ok((lane, held)) => return report_opened(context, &lanes, lane, &held, true),
            Err(cause) if cause.backs_off() => context.tell(Event::PassedOver { record: pick.record.clone(), cause }),
            Err(cause) => return Err(cause),
        }
        // The attempt has fetched.
        has_fetched = true;
        tried.push(pick.record);
    }
}

/// Returns the first planned intent that is ready according to the last fetch, and is not among `tried`.
fn first_untried_intent(checkout: &Checkout, tried: &[RecordId]) -> Result<Option<Ready>> {
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?;
    let mut picks = ledger::intents(checkout, &snapshot.view)?;
    ledger::exclude_in_flight(&mut picks, checkout, &snapshot.view, &snapshot.viewer)?;
    Ok(picks.ready.into_iter().find(|ready| !tried.contains(&ready.record)))
}
