//! For people who keep their own workflow: `run`, and the local claim.

use std::ffi::OsString;
use std::path::Path;

use chrono::Utc;
use serde::Serialize;

use super::context::Context;
use super::follow::Follow;
use super::input::{self, Hold};
use super::reserve::on_this_branch;
use super::rows::ActRow;
use crate::act::Session;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::rules::conflict::not_reserved;
use crate::claim::rules::outcome::Outcome;
use crate::error::{OnFile, Result};
use crate::report::Event;
use crate::text::Time;
use crate::view::{Judged, Scope};
use crate::work::CurrentBranch;
use crate::worker::local_claim::ClaimFile;
use crate::worker::{Supervised, Worker};

pub struct Run {
    /// With none, the record is this branch's, and its hold follows what the command changes.
    pub id: Option<String>,
    pub hold: Hold,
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

pub fn run(context: &Context<'_>, asked: &Run) -> Result<Ran> {
    let named = match &asked.id {
        None if asked.hold.footprint.is_empty() => None,
        id => Some(asked.hold.request(context, input::records(context, id.as_slice())?)?),
    };
    named.iter().try_for_each(|(request, _)| asked.hold.require_footprint(request))?;
    let worker =
        &Worker::new(&context.runner().deadline, &asked.command, context.dir(), &context.checkout()?.top, asked.quiet)?;
    let session = context.session()?;
    let announce = |held: Outcome| {
        session.warn_about(std::slice::from_ref(&held));
        context.tell(Event::acted(&held));
        held
    };
    let renewal = |request: &Request| Request {
        allow_own_overlap: request.allow_own_overlap,
        stacked: request.stacked.clone(),
        ..Request::of(request.records.clone(), Verb::Renew)
    };
    let (record, (exit_code, last)) = if let Some((mut request, typed)) = named {
        let supervised = Supervised { renewal: renewal(&request), worker, release: asked.release, follow: None };
        let reserve = || {
            let held = on_this_branch(&session, &mut request, |request| session.perform(request))?.swap_remove(0);
            context.tell_doubts(typed);
            Ok(announce(held))
        };
        (supervised.renewal.records[0].clone(), crate::worker::run(&session, &supervised, reserve)?)
    } else {
        let first = Follow { changed: true, ..asked.hold.following(context)? };
        let planned = first.plan(&session)?;
        let record = planned.request.records[0].clone();
        let first = Follow { record: Some(record.clone()), ..first };
        let grow = || grow_under(&session, &Follow { note: None, take_over: false, ..first.clone() });
        let supervised =
            Supervised { renewal: renewal(&planned.request), worker, release: asked.release, follow: Some(&grow) };
        let reserve = || match announce(first.carry_out(&session, planned)?) {
            held if held.growth.blocked.is_empty() => Ok(held),
            held => Err(session.wording().blocked(&held.growth.blocked).meaning("the command was not started")),
        };
        (record, crate::worker::run(&session, &supervised, reserve)?)
    };
    Ok(Ran { record, exit_code, reservation: last.map(|last| ActRow::new(&last, &session)) })
}

/// Adds what a command has changed to a hold that still stands. Nothing here stops the command.
fn grow_under(session: &Session<'_>, follow: &Follow) {
    let grow = || -> Result<()> {
        let (checkout, now) = (session.checkout(), Utc::now());
        let view = checkout.judged_view(Scope::All(&[]), Judged::Held, now)?;
        let own =
            view.held(now).filter(|tip| Some(&tip.record) == follow.record.as_ref() && session.me.is_this_copy(tip));
        let own = Vec::from_iter(own);
        if !own.is_empty()
            && !not_reserved(&view, own.into_iter(), &CurrentBranch::of(checkout)?.changed(&view, &session.me)?)
                .is_empty()
        {
            let grown = follow.perform(session)?;
            if !grown.added.is_empty() {
                session.tell(Event::Added(grown.added));
            }
            if !grown.growth.blocked.is_empty() {
                return Err(session.wording().blocked(&grown.growth.blocked));
            }
        }
        Ok(())
    };
    grow().unwrap_or_else(|cause| session.tell(Event::Trouble(cause)));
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
    crate::worker::watch_over(orders, report, program, args).on_file("take orders from", orders)
}
