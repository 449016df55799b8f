//! `git abcd drain`, with its `--dry-run` and `--retry` forms.
//!
//! A drain works through the ledger's small issues, with one lane for each. The loop itself is in
//! `automation/lane/drain.rs`.

use std::ffi::OsString;

use serde::Serialize;

use super::context::Context;
use super::input;
use super::rows::{Excluded, shown_worktree};
use crate::automation::lane::drain::{LaneResult, StopReason};
use crate::automation::lane::{self, Lane};
use crate::automation::ledger::pick::{Filter, NEVER_DRAINED, Ready};
use crate::automation::worker::{Outage, Worker};
use crate::error::{Code, Error, Result};
use crate::fetch::Wants;
use crate::git::Remote;
use crate::last_fetch::Scope;
use crate::last_fetch::freshness::Age;
use crate::messages::{ErrorDocument, Wording, redact};
use crate::rules::data::lease::Lease;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::sys::tap::ShowOutput;
use crate::work::{MergeCheck, NameLookup, Snapshot};

/// The arguments of `git abcd drain`.
pub struct Drain {
    /// Which issues to take.
    pub filter: Filter,
    /// How many issues to work on at most. The default is all of them if there is a command, and otherwise one.
    pub max: Option<usize>,
    pub lease: Option<String>,
    /// The command to run in each lane. If it is empty, the drain only opens lanes.
    pub command: Vec<OsString>,
    /// Whether to send the command's stdout to stderr, which keeps stdout free for the JSON document.
    pub quiet: bool,
    /// Shows what the lanes' commands print.
    pub relay: ShowOutput,
    /// Whether to go on even if the command or the machine seems to be at fault.
    pub keep_going: bool,
    /// Whether a command that succeeds without making a commit counts as a failure.
    pub require_commit: bool,
}

impl Drain {
    /// Checks the arguments, and returns the lease for each reservation.
    fn checked_lease(&self, context: &Context<'_>) -> Result<Lease> {
        if self.filter.categories.iter().any(|category| category.eq_ignore_ascii_case(NEVER_DRAINED)) {
            return Err(Error::usage(
                "security issues are never drained",
                "start one by name with `git abcd build <id>`",
            ));
        }
        input::lease(context, self.lease.as_deref())
    }
}

/// The result of `git abcd drain --dry-run`.
#[derive(Serialize)]
pub struct DrainPlan {
    /// The lanes that an earlier drain left, which a drain with a command resumes first.
    pub unfinished: Vec<RecordId>,
    /// The issues that the drain would take, in order.
    pub ready: Vec<Ready>,
    pub excluded: Vec<Excluded>,
    /// The age of the last fetch.
    pub view: Age,
    #[serde(skip)]
    pub wording: Wording,
}

/// Lists the issues that a drain would take, according to the last fetch.
pub fn dry_run(context: &Context<'_>, args: &Drain) -> Result<DrainPlan> {
    args.checked_lease(context)?;
    let checkout = context.opener()?;
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let view = View { published: checkout.published_lanes()?, ..snapshot.view };
    let mut picks = lane::drain::plan(checkout, &view, &wording, &args.filter)?;
    picks.ready.truncate(args.max.unwrap_or(usize::MAX));
    Ok(DrainPlan {
        unfinished: lane::drain::unfinished(checkout, &view, &args.filter)?,
        excluded: Excluded::all(&picks, &wording),
        ready: picks.ready,
        view: Age::of(checkout)?,
        wording,
    })
}

/// The result of `git abcd drain`.
#[derive(Serialize)]
pub struct Drained {
    pub lanes: Vec<Worked>,
    pub ended: StopReason,
    pub excluded: Vec<Excluded>,
    /// How many issues were ready, but were not tried.
    #[serde(skip)]
    pub untried: usize,
    #[serde(skip)]
    pub exit_code: u8,
    #[serde(skip)]
    pub remote: Remote,
    /// The error that stopped the drain, if there was one.
    #[serde(skip)]
    pub fault: Option<Error>,
    /// `fault`, in the form that the JSON document gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorDocument>,
}

/// One lane that a drain worked on.
#[derive(Serialize)]
pub struct Worked {
    pub record: RecordId,
    pub result: LaneResult,
    /// The lane's name.
    run: String,
    branch: String,
    /// The lane's worktree, if it still has one.
    pub worktree: Option<String>,
    /// The path of the file that has the output of the lane's commands, if there is one.
    pub log: Option<String>,
}

impl Worked {
    fn new(lane: Lane, result: LaneResult) -> Result<Self> {
        let branch = lane.branch();
        let worktree = shown_worktree(&lane)?;
        let log_file = lane.log_file()?;
        let log = log_file.exists().then(|| redact(&log_file.to_string_lossy()));
        Ok(Self { record: lane.record, result, run: lane.run, branch, worktree, log })
    }
}

/// Opens a lane for each issue that is ready. If there is a command, this runs it in each lane and lands the work.
pub fn drain(context: &Context<'_>, args: &Drain) -> Result<Drained> {
    let lease = args.checked_lease(context)?;
    let top = &context.checkout()?.top;
    let worker = if args.command.is_empty() {
        None
    } else {
        Some(Worker::new(&context.runner().deadline, &args.command, context.dir(), top, args.quiet)?)
    };
    let default_max = if worker.is_some() { usize::MAX } else { 1 };
    let mut lanes = context.lanes()?;
    lanes.relay = Some(args.relay);
    let summary = lane::drain::Drain {
        lanes: &lanes,
        filter: &args.filter,
        worker: worker.as_ref(),
        lease,
        max: args.max.unwrap_or(default_max),
        keep_going: args.keep_going,
        require_commit: args.require_commit,
        outage: Outage::of(&lanes.session)?,
    }
    .run()?;
    Ok(Drained {
        lanes: summary.worked.into_iter().map(|(lane, result)| Worked::new(lane, result)).collect::<Result<_>>()?,
        ended: summary.end,
        excluded: Excluded::all(&summary.left, &lanes.session.wording()),
        untried: summary.left.ready.len(),
        exit_code: summary.exit_code,
        error: summary.fault.as_ref().map(Into::into),
        fault: summary.fault,
        remote: lanes.checkout().remote()?.clone(),
    })
}

/// The result of `git abcd drain --retry`.
#[derive(Serialize)]
pub struct Retried {
    /// The issues whose hand-back was undone.
    pub retried: Vec<RecordId>,
    /// The issues that the user named, whether or not they had been handed back.
    #[serde(skip)]
    pub named: Vec<RecordId>,
}

/// Lets drains take these issues again after a failed drain handed them back. With no ids, it does so for every issue
/// that is still handed back.
pub fn retry(context: &Context<'_>, ids: &[String]) -> Result<Retried> {
    let named = if ids.is_empty() { Vec::new() } else { input::records(context, ids)? };
    let session = context.session()?;
    let view = session.fetcher.fetch(Wants::default())?;
    if let Some(unknown) = named.iter().find(|record| !view.ledger.contains_key(record)) {
        return Err(Error::new(
            Code::Ledger,
            format!("{unknown} has no file in the ledger"),
            "check the id; `git abcd drain --dry-run` lists what is handed back",
        ));
    }
    let is_meant = |tip: &Reservation| named.is_empty() || named.contains(&tip.record);
    let hand_backs =
        Vec::from_iter(view.reservations.values().filter(|tip| view.hand_back_stands(tip) && is_meant(tip)));
    let retried = session.undo_hand_backs(&hand_backs)?;
    Ok(Retried { retried, named })
}
