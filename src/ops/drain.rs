//! `drain`, and its plan.

use std::ffi::OsString;

use serde::Serialize;

use super::context::Context;
use super::input;
use super::rows::{Excluded, shown_worktree};
use crate::claim::data::lease::Lease;
use crate::claim::data::record::RecordId;
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::Remote;
use crate::lane::drain::{LaneResult, StopReason};
use crate::lane::{self, Lane};
use crate::ledger::pick::{Filter, NEVER_DRAINED, Ready};
use crate::report::{ErrorDocument, Wording, redact};
use crate::sys::tap::ShowOutput;
use crate::view::Scope;
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::worker::{Outage, Worker};

pub struct Drain {
    pub filter: Filter,
    /// With none: one, or all if there is a command.
    pub max: Option<usize>,
    pub lease: Option<String>,
    pub command: Vec<OsString>,
    /// Sends the command's stdout to stderr, so that ours is free for a document.
    pub quiet: bool,
    /// Shows what the lanes' commands print.
    pub relay: ShowOutput,
    pub keep_going: bool,
    pub require_commit: bool,
}

impl Drain {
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

#[derive(Serialize)]
pub struct DrainPlan {
    /// Lanes that an earlier drain left.
    pub unfinished: Vec<RecordId>,
    pub ready: Vec<Ready>,
    pub excluded: Vec<Excluded>,
    pub view: Age,
    #[serde(skip)]
    pub wording: Wording,
}

/// What a drain would take, by the last view.
pub fn dry_run(context: &Context<'_>, asked: &Drain) -> Result<DrainPlan> {
    asked.checked_lease(context)?;
    let checkout = context.opener()?;
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let view = View { published: checkout.published_lanes()?, ..snapshot.view };
    let mut picks = lane::drain::plan(checkout, &view, &asked.filter)?;
    picks.ready.truncate(asked.max.unwrap_or(usize::MAX));
    Ok(DrainPlan {
        unfinished: lane::drain::unfinished(checkout, &view, &asked.filter)?,
        excluded: Excluded::all(&picks, &wording),
        ready: picks.ready,
        view: Age::of(checkout)?,
        wording,
    })
}

#[derive(Serialize)]
pub struct Drained {
    pub lanes: Vec<Worked>,
    pub ended: StopReason,
    pub excluded: Vec<Excluded>,
    /// How many issues were ready, and not tried.
    #[serde(skip)]
    pub untried: usize,
    #[serde(skip)]
    pub exit_code: u8,
    #[serde(skip)]
    pub remote: Remote,
    #[serde(skip)]
    pub fault: Option<Error>,
    /// The same, for a script.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorDocument>,
}

#[derive(Serialize)]
pub struct Worked {
    pub record: RecordId,
    pub result: LaneResult,
    run: String,
    branch: String,
    pub worktree: Option<String>,
    /// The file that has what was printed in it.
    pub log: Option<String>,
}

pub fn drain(context: &Context<'_>, asked: &Drain) -> Result<Drained> {
    let (lease, top) = (asked.checked_lease(context)?, &context.checkout()?.top);
    let worker = (!asked.command.is_empty())
        .then(|| Worker::new(&context.runner().deadline, &asked.command, context.dir(), top, asked.quiet))
        .transpose()?;
    let max = asked.max.unwrap_or(if worker.is_some() { usize::MAX } else { 1 });
    let mut lanes = context.lanes()?;
    lanes.relay = Some(asked.relay);
    let (lanes, outage) = (&lanes, Outage::of(&lanes.session)?);
    let summary = lane::drain::Drain {
        lanes,
        filter: &asked.filter,
        worker: worker.as_ref(),
        lease,
        max,
        keep_going: asked.keep_going,
        require_commit: asked.require_commit,
        outage,
    }
    .run()?;
    let row = |(lane, result): (Lane, LaneResult)| {
        Ok(Worked {
            branch: lane.branch(),
            worktree: shown_worktree(&lane)?,
            log: Some(lane.log_file()?).filter(|log| log.exists()).map(|log| redact(&log.to_string_lossy())),
            record: lane.record,
            result,
            run: lane.run,
        })
    };
    Ok(Drained {
        lanes: summary.worked.into_iter().map(row).collect::<Result<_>>()?,
        ended: summary.end,
        excluded: Excluded::all(&summary.left, &lanes.session.wording()),
        untried: summary.left.ready.len(),
        exit_code: summary.exit_code,
        error: summary.fault.as_ref().map(Into::into),
        fault: summary.fault,
        remote: lanes.checkout().remote()?.clone(),
    })
}

#[derive(Serialize)]
pub struct Retried {
    pub retried: Vec<RecordId>,
    /// Those that were named, handed back or not.
    #[serde(skip)]
    pub named: Vec<RecordId>,
}

/// Undoes these hand-backs, or with no id all that stand.
pub fn retry(context: &Context<'_>, ids: &[String]) -> Result<Retried> {
    let named = if ids.is_empty() { Vec::new() } else { input::records(context, ids)? };
    let session = context.session()?;
    let view = session.fetcher.fetch(&[], false)?;
    if let Some(unknown) = named.iter().find(|record| !view.ledger.contains_key(record)) {
        return Err(Error::new(
            Code::Ledger,
            format!("{unknown} has no file in the ledger"),
            "check the id; `git abcd drain --dry-run` lists what is handed back",
        ));
    }
    let tips = view
        .reservations
        .values()
        .filter(|tip| view.hand_back_stands(tip) && (named.is_empty() || named.contains(&tip.record)));
    Ok(Retried { retried: session.undo_hand_backs(&Vec::from_iter(tips))?, named })
}
