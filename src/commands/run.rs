//! `git abcd run` and local claims, which are for people who do not use lanes.
//!
//! `run` keeps a reservation renewed while a command runs. A local claim is never pushed. It only keeps apart the
//! agents that share one worktree.

use std::ffi::OsString;
use std::path::Path;

use serde::Serialize;

use super::context::Context;
use super::input::{self, ReserveArgs};
use super::reserve::Reserver;
use super::rows::ActRow;
use crate::automation::worker::local_claim::ClaimFile;
use crate::automation::worker::{RunOptions, Worker};
use crate::error::{Error, OnFile, Result};
use crate::last_fetch::Scope;
use crate::messages::{Event, no_footprint};
use crate::rules::conflict::not_reserved;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::reserve::ReserveOptions;
use crate::text::Time;
use crate::transaction::Session;
use crate::work::{MergeCheck, NameLookup, Snapshot};

/// The arguments of `git abcd run`.
pub struct Run {
    /// What to reserve. With no id, the record is the current branch's, and the reservation gains the files that the
    /// command changes.
    pub reserve: ReserveArgs,
    /// Whether to release the reservation even if the command succeeds.
    pub release: bool,
    pub command: Vec<OsString>,
    /// Whether to send the command's stdout to stderr, which keeps stdout free for the JSON document.
    pub quiet: bool,
}

/// The result of `git abcd run`.
#[derive(Serialize)]
pub struct Ran {
    pub record: RecordId,
    pub exit_code: u8,
    /// The final fence or release of the reservation, if there was one.
    pub reservation: Option<ActRow>,
}

/// Runs a command under a reservation that is kept renewed.
pub fn run(context: &Context<'_>, args: &Run) -> Result<Ran> {
    let (options, typed) = args.reserve.options(context)?;
    if let Some(record) = options.records.first()
        && options.grows()
    {
        return Err(no_footprint(record));
    }
    let top = &context.checkout()?.top;
    let worker = &Worker::new(&context.runner().deadline, &args.command, context.dir(), top, args.quiet)?;
    worker.require_file()?;
    let session = context.session()?;
    let reserver = match Reserver::choose(&session, options.clone()) {
        Ok(reserver) => reserver,
        Err(cause) => {
            // If a signal cut the fetch short, the result reports the signal and not the failed fetch.
            if let Some(exit_code) = worker.interruption()
                && let Some(record) = options.records.first()
            {
                return Ok(Ran { record: record.clone(), exit_code, reservation: None });
            }
            return Err(cause);
        }
    };
    let record = reserver.records[0].clone();
    let growth_options =
        ReserveOptions { records: vec![record.clone()], note: None, take_over: false, ..options.clone() };
    let reserve_changes = || {
        // A reservation that cannot grow is no reason to stop the command.
        if let Err(cause) = add_new_changes(&session, &growth_options) {
            session.tell(Event::Trouble(cause));
        }
    };
    let renewal = Request {
        allow_own_overlap: options.allow_own_overlap,
        stacked: reserver.stacked()?,
        ..Request::new(&record, Verb::Renew)
    };
    let supervised =
        RunOptions { renewal, worker, release: args.release, follow: options.grows().then_some(&reserve_changes) };
    let reserve = || {
        let held = reserver.perform()?.swap_remove(0);
        context.warn_of_odd_paths(typed);
        session.settle(std::slice::from_ref(&record));
        session.warn_about(std::slice::from_ref(&held));
        context.tell(Event::from_outcome(&held));
        if !held.growth.blocked.is_empty() {
            return Err(session.wording().blocked(&held.growth.blocked).context("the command was not started"));
        }
        Ok(held)
    };
    let (exit_code, last) = crate::automation::worker::run(&session, &supervised, reserve)?;
    Ok(Ran { record, exit_code, reservation: last.map(|last| ActRow::new(&last, &session)) })
}

/// Adds what the command has changed to its reservation, provided that the reservation still stands.
fn add_new_changes(session: &Session<'_>, options: &ReserveOptions) -> Result<()> {
    let snapshot = Snapshot::read(session.checkout(), Scope::All(&[]), MergeCheck::Held, NameLookup::CopyOnly)?;
    let is_own = |tip: &&Reservation| options.records.contains(&tip.record) && session.me.is_this_copy(tip);
    let Some(own) = snapshot.held().find(is_own) else { return Ok(()) };
    let changed = snapshot.tracked_changes()?;
    let shared_files = snapshot.shared_files(&changed)?;
    if not_reserved(&shared_files, [own].into_iter(), &changed).is_empty() {
        return Ok(());
    }
    let grown = Reserver::choose(session, options.clone())?.perform()?.swap_remove(0);
    if !grown.added.is_empty() {
        session.tell(Event::Added(grown.added));
    }
    if grown.growth.blocked.is_empty() { Ok(()) } else { Err(session.wording().blocked(&grown.growth.blocked)) }
}

/// A request to take, renew or release a local claim.
pub struct ClaimLocally {
    pub id: String,
    /// The name of the agent that the claim is for.
    pub agent: String,
    pub lease: Option<String>,
    /// Whether to release the claim instead of taking it.
    pub release: bool,
}

/// What was done to a local claim.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimAct {
    Claimed,
    Renewed,
    Released,
    AlreadyReleased,
}

/// The result of taking, renewing or releasing a local claim.
#[derive(Serialize)]
pub struct Claimed {
    pub act: ClaimAct,
    pub record: RecordId,
    pub agent: String,
    /// When the claim ends, or `None` after a release.
    pub effective_expiry: Option<Time>,
}

/// Takes, renews or releases an agent's local claim on a record. It fails if another agent's claim is in force.
pub fn claim(context: &Context<'_>, args: &ClaimLocally) -> Result<Claimed> {
    let record = input::record(context, &args.id)?;
    let lease = input::lease(context, args.lease.as_deref())?;
    let file = ClaimFile::of(&context.checkout()?.state, &record, context.audience)?;
    let agent = args.agent.clone();
    if args.release {
        let had_claim = file.release(&agent)?;
        let act = if had_claim { ClaimAct::Released } else { ClaimAct::AlreadyReleased };
        return Ok(Claimed { act, record, agent, effective_expiry: None });
    }
    let (claim, had_claim) = file.take(&agent, lease, false)?;
    let act = if had_claim { ClaimAct::Renewed } else { ClaimAct::Claimed };
    Ok(Claimed { act, record, agent, effective_expiry: Some(claim.term.expires_at) })
}

/// Runs `program` under the warden, and returns its exit code. `run` and `drain` start their command through this
/// process, which pauses or ends the command if the reservation expires or is lost.
pub fn warden(orders: &Path, report: &Path, program: &Path, args: &[OsString]) -> Result<u8> {
    crate::automation::worker::run_warden(orders, report, program, args).on_file("take orders from", orders)
}

/// Fails on a platform that cannot pause a command. Without that, a command could outlive its reservation.
pub fn require_supervision(subcommand: &str) -> Result<()> {
    if crate::sys::CAN_SUPERVISE {
        return Ok(());
    }
    Err(Error::usage(
        format!("`git abcd {subcommand}` does not work on Windows, because it needs Unix signals"),
        "run it in WSL, or use `git abcd reserve` and then run your command yourself",
    ))
}
