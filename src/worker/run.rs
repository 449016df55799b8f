//! One command under one reservation, for people who keep their own workflow.

use super::command::{Ending, Worker};
use super::local_claim::Running;
use super::renewal::{self, Renewer};
use crate::act::Session;
use crate::claim::decide::Act;
use crate::claim::outcome::Outcome;
use crate::claim::request::{Request, Verb};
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
    worker.require_file()?;
    let claim = Running::take(&session.checkout().state, record, "run")?;
    let held = reserve()?;
    let follow_up = || follow.iter().for_each(|follow| follow());
    let give_up = || {
        // The branch's hold is older than this command, and its work goes on.
        if follow.is_some() && held.act == Act::Renewed {
            follow_up();
            return None;
        }
        let released = session.perform_one(&Request::release(record));
        let warn = |cause| session.tell(Event::NotReleased { record: record.clone(), is_gone: is_gone(&cause), cause });
        released.map_err(warn).ok()
    };
    let ending = session.last_view(&request.records).and_then(|view| {
        let command = worker.command(&held.claim, view.ledger.get(record).map(|file| file.path.as_str()), None);
        worker.supervise(command, &claim, Renewer::new(session, &held, request.clone(), *follow))
    });
    match ending {
        Ok(Ending::Exited(0)) => {
            if !release {
                follow_up();
            }
            conclude(session, request, *release).map(|last| (0, Some(last)))
        }
        Ok(Ending::Exited(code) | Ending::Interrupted(code)) => Ok((code, give_up())),
        Ok(Ending::Lost(cause)) => Err(cause.meaning("the command was stopped")),
        Err(cause) => {
            give_up();
            Err(cause)
        }
    }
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
