//! One command under one reservation, for people who keep their own workflow.

use super::local_claim::Running;
use super::renewal::{self, Keeper};
use super::worker::{Ending, Worker};
use super::{Note, Workshop};
use crate::claim::decide::{Intent, Request};
use crate::claim::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::remote::act::{Outcome, Site};

impl Workshop<'_> {
    /// Returns the command's exit code, and the last act. `reserved` hears of the first.
    pub fn run(
        &self,
        request: &Request,
        worker: &Worker,
        release: bool,
        reserved: impl FnOnce(&Outcome),
    ) -> Result<(u8, Option<Outcome>)> {
        let record = &request.records[0];
        worker.require_file()?;
        let claim = Running::take(&self.checkout().tier, record, "run")?;
        let held = self.session.perform_one(request)?;
        reserved(&held);
        let give_up = || {
            let released = self.session.perform_one(&Request::release(record));
            let warn = |cause: Error| {
                let next = if is_gone(&cause) { String::new() } else { format!("\n{}", to_release(record)) };
                self.tell(Note::Warning(format!("{record} was not released: {cause}{next}")));
            };
            released.map_err(warn).ok()
        };
        let ending = self.session.recall(&request.records).and_then(|view| {
            let command = worker.command(&held.claim, view.ledger.get(record).map(|file| file.path.as_str()), None);
            worker.supervise(command, &claim, Keeper::new(self, &held, request.allow_own_overlap))
        });
        match ending {
            Ok(Ending::Exited(0)) => self.conclude(request, release).map(|last| (0, Some(last))),
            Ok(Ending::Exited(code) | Ending::Interrupted(code)) => Ok((code, give_up())),
            Ok(Ending::Lost(cause)) => Err(cause.meaning("the command was stopped")),
            Err(cause) => {
                give_up();
                Err(cause)
            }
        }
    }

    /// Fences, because the work now waits to be merged, unless it is to be released or has been merged.
    fn conclude(&self, request: &Request, release: bool) -> Result<Outcome> {
        let record = &request.records[0];
        let let_go = || self.session.perform_one(&Request::release(record));
        let fence = Request { allow_own_overlap: request.allow_own_overlap, ..Request::new(record, Intent::Fence) };
        let last = match if release { let_go() } else { self.session.perform_one(&fence) } {
            Err(finished) if finished.code == Code::Finished => {
                self.tell(Note::Did(finished.message));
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
}

fn is_gone(cause: &Error) -> bool {
    renewal::is_loss(cause) || cause.code == Code::NotYours
}

fn to_release(record: &RecordId) -> String {
    format!("it stays reserved until its lease ends, or until `git abcd reserve {record} --release`")
}
