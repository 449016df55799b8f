//! `drain`, and its plan.

use std::ffi::OsString;

use serde::Serialize;

use super::context::Context;
use super::input;
use super::rows::{Excluded, shown_worktree};
use crate::claim::lease::Lease;
use crate::claim::record::RecordId;
use crate::claim::view::View;
use crate::error::{Error, Result};
use crate::git::Remote;
use crate::lane::drain::{End, LaneResult};
use crate::lane::{self, Lane};
use crate::ledger::pick::{Filter, NEVER_DRAINED, Ready};
use crate::report::Wording;
use crate::view::freshness::Age;
use crate::view::{Judged, Scope};
use crate::worker::Worker;

pub struct Drain {
    pub filter: Filter,
    /// With none: one, or all if there is a command.
    pub max: Option<usize>,
    pub lease: Option<String>,
    pub command: Vec<OsString>,
    /// Sends the command's stdout to stderr, so that ours is free for a document.
    pub quiet: bool,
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
    let wording = Wording::for_person(checkout)?;
    let view = View {
        published: checkout.published_lanes()?,
        ..checkout.judged_view(Scope::All(&[]), Judged::Held, wording.now)?
    };
    let mut picks = lane::drain::plan(checkout, &view, &asked.filter)?;
    picks.ready.truncate(asked.max.unwrap_or(usize::MAX));
    Ok(DrainPlan { excluded: Excluded::all(&picks, &wording), ready: picks.ready, view: Age::of(checkout)?, wording })
}

#[derive(Serialize)]
pub struct Drained {
    pub lanes: Vec<Worked>,
    pub ended: End,
    pub excluded: Vec<Excluded>,
    /// How many issues were ready, and not tried.
    #[serde(skip)]
    pub untried: usize,
    #[serde(skip)]
    pub exit_code: u8,
    #[serde(skip)]
    pub remote: Remote,
}

#[derive(Serialize)]
pub struct Worked {
    pub record: RecordId,
    pub result: LaneResult,
    run: String,
    branch: String,
    pub worktree: Option<String>,
}

pub fn drain(context: &Context<'_>, asked: &Drain) -> Result<Drained> {
    let (lease, top) = (asked.checked_lease(context)?, &context.checkout()?.top);
    let worker = (!asked.command.is_empty())
        .then(|| Worker::new(&asked.command, context.dir(), top, asked.quiet))
        .transpose()?;
    let max = asked.max.unwrap_or(if worker.is_some() { usize::MAX } else { 1 });
    let lanes = &context.lanes()?;
    let summary = lane::drain::Drain { lanes, filter: &asked.filter, worker: worker.as_ref(), lease, max }.run()?;
    let row = |(lane, result): (Lane, LaneResult)| {
        Ok(Worked {
            branch: lane.branch(),
            worktree: shown_worktree(&lane)?,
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
        remote: lanes.checkout().remote()?.clone(),
    })
}
