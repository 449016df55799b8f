//! For people who keep their own workflow: `run`, and the local claim.

use std::ffi::OsString;

use serde::Serialize;

use super::context::Context;
use super::input::{self, Hold};
use super::rows::ActRow;
use crate::claim::record::RecordId;
use crate::error::Result;
use crate::report::Event;
use crate::text::Time;
use crate::worker::Worker;
use crate::worker::local_claim::ClaimFile;

pub struct Run {
    pub id: String,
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
    let record = input::record(context, &asked.id)?;
    let (request, typed) = asked.hold.request(context, vec![record.clone()])?;
    asked.hold.require_footprint(&request)?;
    let worker = Worker::new(&asked.command, context.dir(), &context.checkout()?.top, asked.quiet)?;
    let session = context.session()?;
    let (exit_code, last) = crate::worker::run(&session, &request, &worker, asked.release, |held| {
        context.tell_doubts(typed);
        session.warn_about(std::slice::from_ref(held));
        context.tell(Event::acted(held));
    })?;
    Ok(Ran { record, exit_code, reservation: last.map(|last| ActRow::new(&last, &session)) })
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
