//! One command under one reservation, for people who keep their own workflow.

use super::command::{Ending, Worker};
use super::local_claim::Running;
use super::renewal::{self, Renewer};
use crate::act::{Backend, Session};
use crate::claim::decide::{Request, Verb};
use crate::claim::outcome::Outcome;
use crate::error::{Code, Error, Result};
use crate::report::{Event, to_release};

/// Returns the command's exit code, and the last act. `reserved` hears of the first.
pub fn run(
    session: &Session<'_>,
    request: &Request,
    worker: &Worker,
    release: bool,
    reserved: impl FnOnce(&Outcome),
) -> Result<(u8, Option<Outcome>)> {
    let record = &request.records[0];
    worker.require_file()?;
    let claim = Running::take(&session.checkout().state, record, "run")?;
    let held = session.perform_one(request)?;
    reserved(&held);
    let give_up = || {
        let released = session.perform_one(&Request::release(record));
        let warn = |cause| session.tell(Event::NotReleased { record: record.clone(), is_gone: is_gone(&cause), cause });
        released.map_err(warn).ok()
    };
    let ending = session.recall(&request.records).and_then(|view| {
        let command = worker.command(&held.claim, view.ledger.get(record).map(|file| file.path.as_str()), None);
        worker.supervise(command, &claim, Renewer::new(session, &held, request.allow_own_overlap))
    });
    match ending {
        Ok(Ending::Exited(0)) => conclude(session, request, release).map(|last| (0, Some(last))),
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
    let fence = Request { allow_own_overlap: request.allow_own_overlap, ..Request::new(record, Verb::Fence) };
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
