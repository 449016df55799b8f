//! One command under one reservation, for people who keep their own workflow.

use chrono::Utc;

use super::command::{Ending, Job, Worker};
use super::local_claim::Running;
use super::outage::Outage;
use super::renewal::{self, Renewer};
use crate::act::Session;
use crate::claim::data::lease::{self, Lease};
use crate::claim::data::message::Claim;
use crate::claim::data::path::RepoPath;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::error::{Code, Error, Result};
use crate::report::{Event, to_release};

pub struct Supervised<'a> {
    /// How the hold is renewed.
    pub renewal: Request,
    pub worker: &'a Worker,
    /// Whether to release on success too.
    pub release: bool,
    /// Adds to the hold what the command has changed.
    pub follow: Option<&'a dyn Fn()>,
}

/// Returns the command's exit code, and the last act. `reserve` makes the first.
pub fn run(
    session: &Session<'_>,
    asked: &Supervised<'_>,
    reserve: impl FnOnce() -> Result<Outcome>,
) -> Result<(u8, Option<Outcome>)> {
    let Supervised { renewal: request, worker, release, follow } = asked;
    let record = &request.records[0];
    let claim = Running::take(&session.checkout().state, record, "run")?;
    let (outage, earlier) = (Outage::of(session)?, session.confirmed(record)?.filter(|tip| tip.is_held(Utc::now())));
    let release_it = || {
        let released = outage.outlast(|| session.perform_one(&Request::release(record)));
        let warn = |cause| session.tell(Event::NotReleased { record: record.clone(), is_gone: is_gone(&cause), cause });
        released.map_err(warn).ok()
    };
    let held = match (reserve(), worker.interruption()) {
        (Err(cause), Some(code)) => {
            worker.wind_down();
            // Its push may have landed.
            return Ok((code, (cause.code == Code::UnknownOutcome && earlier.is_none()).then(release_it).flatten()));
        }
        (held, _) => held?,
    };
    let follow_up = || follow.iter().for_each(|follow| follow());
    let give_up = || {
        worker.wind_down();
        // A hold that is older than this command is for work that goes on.
        match earlier.as_ref().and_then(Reservation::claim) {
            _ if held.act != Act::Renewed => return release_it(),
            // The paths that the command has changed are still changed.
            Some(earlier) if follow.is_some() => {
                follow_up();
                restore(session, request, earlier, &held.claim, None);
            }
            Some(earlier) => restore(session, request, earlier, &held.claim, Some(&earlier.footprint)),
            None if follow.is_some() => follow_up(),
            None => return release_it(),
        }
        None
    };
    let ending = session.last_view(&request.records).and_then(|view| {
        let file = view.ledger.get(record).map(|file| file.path.as_str());
        let renewer = Renewer::new(session, &held, request.clone(), *follow)?;
        worker.supervise(&Job { claim: &held.claim, file, lane: None, tap: None }, &claim, renewer)
    });
    match ending {
        Ok(Ending::Exited(0)) => {
            if !release {
                follow_up();
            }
            match (outage.outlast(|| conclude(session, request, *release)), worker.interruption()) {
                (Err(cause), Some(code)) => {
                    session.tell(Event::Trouble(cause));
                    Ok((code, None))
                }
                (last, _) => last.map(|last| (0, Some(last))),
            }
        }
        Ok(Ending::Exited(code) | Ending::Interrupted(code)) => Ok((code, give_up())),
        Ok(Ending::Lost(cause)) => Err(cause.meaning("the command was stopped")),
        Err(cause) => {
            give_up();
            Err(cause)
        }
    }
}

/// Gives a hold back the time and the note that it had before the command, and these paths.
fn restore(session: &Session<'_>, renewal: &Request, earlier: &Claim, now_held: &Claim, paths: Option<&[RepoPath]>) {
    let record = &earlier.record;
    if paths.is_some_and(|paths| paths != now_held.footprint)
        || earlier.term.expires_at > now_held.term.expires_at
        || earlier.details.note != now_held.details.note
    {
        let verb = Verb::Reserve { footprint: paths.map(Vec::from), take_over: false, queued: false };
        let note = Some(earlier.details.note.clone().unwrap_or_default());
        let lease = Lease::Exactly((earlier.term.expires_at - Utc::now()).clamp(lease::SHORTEST, lease::LONGEST));
        if let Err(cause) = session.perform(&Request { verb, lease, note, ..renewal.clone() }) {
            return session.tell(Event::Trouble(
                cause.meaning(&format!("{record} is still held, but not as it was before the command")),
            ));
        }
    }
    session.tell(Event::LeftHeld(record.clone()));
}

/// Fences, because the work now waits to be merged, unless it is to be released or has been merged.
fn conclude(session: &Session<'_>, request: &Request, release: bool) -> Result<Outcome> {
    let record = &request.records[0];
    let let_go = || session.perform_one(&Request::release(record));
    let fence = Request {
        allow_own_overlap: request.allow_own_overlap,
        stacked: request.stacked.clone(),
        ..Request::new(record, Verb::Fence)
    };
    let last = match if release { let_go() } else { session.perform_one(&fence) } {
        Err(finished) if finished.code == Code::Finished => {
            session.tell(Event::FinishedMeanwhile(finished));
            let_go()
        }
        last => last,
    };
    // The usual advice, to run the command again, would do the work twice.
    let next = if release { to_release(record) } else { format!("before merging, run `git abcd fence {record}`") };
    last.map_err(|cause| {
        if is_gone(&cause) { renewal::loss(record, cause) } else { Error { hint: next, ..cause } }
            .meaning("the command succeeded")
    })
}

fn is_gone(cause: &Error) -> bool {
    renewal::is_loss(cause) || cause.code == Code::NotYours
}
