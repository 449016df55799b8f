//! For people who keep their own workflow: `run`, and the local claim.

use std::ffi::OsString;
use std::path::Path;

use serde::Serialize;

use super::context::Context;
use super::input::{self, ReserveArgs};
use super::reserve::Reserver;
use super::rows::ActRow;
use crate::act::Session;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::rules::conflict::not_reserved;
use crate::claim::rules::reserve::ReserveOptions;
use crate::error::{OnFile, Result};
use crate::report::{Event, no_footprint};
use crate::text::Time;
use crate::view::Scope;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::worker::local_claim::ClaimFile;
use crate::worker::{RunOptions, Worker};

pub struct Run {
    /// With no id, the record is this branch's, and its reservation gains what the command changes.
    pub reserve: ReserveArgs,
    /// Whether to release on success too.
    pub release: bool,
    pub command: Vec<OsString>,
    /// Sends the command's stdout to stderr, so that ours is free for a document.
    pub quiet: bool,
}

#[derive(Serialize)]
pub struct Ran {
    pub record: RecordId,
    pub exit_code: u8,
    /// The last act.
    pub reservation: Option<ActRow>,
}

/// Runs a command under a reservation that is kept renewed.
pub fn run(context: &Context<'_>, asked: &Run) -> Result<Ran> {
    let (options, typed) = asked.reserve.options(context)?;
    if let Some(record) = options.records.first().filter(|_| options.grows()) {
        return Err(no_footprint(record));
    }
    let worker =
        &Worker::new(&context.runner().deadline, &asked.command, context.dir(), &context.checkout()?.top, asked.quiet)?;
    worker.require_file()?;
    let session = context.session()?;
    let reserver = match (Reserver::choose(&session, options.clone()), worker.interruption(), options.records.first()) {
        (Err(_), Some(exit_code), Some(record)) => {
            return Ok(Ran { record: record.clone(), exit_code, reservation: None });
        }
        (chosen, ..) => chosen?,
    };
    let record = reserver.records[0].clone();
    let later = ReserveOptions { records: vec![record.clone()], note: None, take_over: false, ..options.clone() };
    let follow = || {
        // A reservation that cannot grow is no reason to stop the command.
        if let Err(cause) = add_new_changes(&session, &later) {
            session.tell(Event::Trouble(cause));
        }
    };
    let renewal = Request {
        allow_own_overlap: options.allow_own_overlap,
        stacked: reserver.stacked()?,
        ..Request::new(&record, Verb::Renew)
    };
    let supervised = RunOptions { renewal, worker, release: asked.release, follow: options.grows().then_some(&follow) };
    let reserve = || {
        let held = reserver.perform()?.swap_remove(0);
        context.warn_of_odd_paths(typed);
        session.warn_about(std::slice::from_ref(&held));
        context.tell(Event::from_outcome(&held));
        if !held.growth.blocked.is_empty() {
            return Err(session.wording().blocked(&held.growth.blocked).context("the command was not started"));
        }
        Ok(held)
    };
    let (exit_code, last) = crate::worker::run(&session, &supervised, reserve)?;
    Ok(Ran { record, exit_code, reservation: last.map(|last| ActRow::new(&last, &session)) })
}

/// Adds what the command has changed to its reservation, provided that the reservation still stands.
fn add_new_changes(session: &Session<'_>, options: &ReserveOptions) -> Result<()> {
    let snapshot = Snapshot::read(session.checkout(), Scope::All(&[]), MergeCheck::Held, NameLookup::CopyOnly)?;
    let is_own = |tip: &&Reservation| options.records.contains(&tip.record) && session.me.is_this_copy(tip);
    let Some(own) = snapshot.held().find(is_own) else { return Ok(()) };
    let changed = snapshot.changed_paths()?;
    if not_reserved(&snapshot.shared_files(&changed)?, [own].into_iter(), &changed).is_empty() {
        return Ok(());
    }
    let grown = Reserver::choose(session, options.clone())?.perform()?.swap_remove(0);
    if !grown.added.is_empty() {
        session.tell(Event::Added(grown.added));
    }
    if grown.growth.blocked.is_empty() { Ok(()) } else { Err(session.wording().blocked(&grown.growth.blocked)) }
}

pub struct ClaimLocally {
    pub id: String,
    pub agent: String,
    pub lease: Option<String>,
    pub release: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimAct {
    Claimed,
    Renewed,
    Released,
    AlreadyReleased,
}

#[derive(Serialize)]
pub struct Claimed {
    pub act: ClaimAct,
    pub record: RecordId,
    pub agent: String,
    pub effective_expiry: Option<Time>,
}

pub fn claim(context: &Context<'_>, asked: &ClaimLocally) -> Result<Claimed> {
    let (record, lease) = (input::record(context, &asked.id)?, input::lease(context, asked.lease.as_deref())?);
    let file = ClaimFile::of(&context.checkout()?.state, &record)?;
    let (act, effective_expiry) = if !asked.release {
        let (claim, renewed) = file.take(&asked.agent, lease, false)?;
        (if renewed { ClaimAct::Renewed } else { ClaimAct::Claimed }, Some(claim.term.expires_at))
    } else if file.release(&asked.agent)? {
        (ClaimAct::Released, None)
    } else {
        (ClaimAct::AlreadyReleased, None)
    };
    Ok(Claimed { act, record, agent: asked.agent.clone(), effective_expiry })
}

/// What `run` and `drain` start their command through. Returns its exit code.
pub fn warden(orders: &Path, report: &Path, program: &Path, args: &[OsString]) -> Result<u8> {
    crate::worker::run_warden(orders, report, program, args).on_file("take orders from", orders)
}
