//! `git abcd run`: one command under one reservation, for people who keep their own workflow and use no lanes.

use chrono::Utc;

use super::command::{Ending, Job, Worker};
use super::local_claim::RunningClaim;
use super::outage::Outage;
use super::renewal::{self, Renewer};
use crate::error::{Code, Error, Result};
use crate::messages::{Event, to_release};
use crate::rules::data::lease::{self, Lease};
use crate::rules::data::message::Claim;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;
use crate::transaction::Session;

/// A command for [`run`], and how to treat its reservation.
pub struct RunOptions<'a> {
    /// The request that renews the reservation.
    pub renewal: Request,
    pub worker: &'a Worker,
    /// Whether to release the reservation even if the command succeeds.
    pub release: bool,
    /// Adds the files that the command has changed to the reservation. It is `None` if the footprint is fixed.
    pub follow: Option<&'a dyn Fn()>,
}

/// Calls `reserve`, runs the command while renewing the reservation, and then keeps or releases the reservation.
///
/// Returns the command's exit code, and the outcome of the final fence or release if there was one.
pub fn run(
    session: &Session<'_>,
    options: &RunOptions<'_>,
    reserve: impl FnOnce() -> Result<Outcome>,
) -> Result<(u8, Option<Outcome>)> {
    let record = &options.renewal.records[0];
    let local_claim = RunningClaim::take(&session.checkout().state, record, "run", session.wording().audience)?;
    let outage = Outage::of(session)?;
    let earlier = session.confirmed(record)?.filter(|tip| tip.is_held(Utc::now()));
    let run = CommandRun { session, options, record, outage, earlier };

    let reserved = match reserve() {
        Ok(reserved) => reserved,
        Err(cause) => return run.after_failing_to_reserve(cause),
    };
    match run.supervise(&reserved, &local_claim) {
        Ok(Ending::Exited(0)) => run.after_success(),
        Ok(Ending::Exited(code) | Ending::Interrupted(code)) => Ok((code, run.after_failure(&reserved))),
        Ok(Ending::Lost(cause)) => Err(cause.context("the command was stopped")),
        Err(cause) => {
            run.after_failure(&reserved);
            Err(cause)
        }
    }
}

/// The state that the steps of [`run`] share.
struct CommandRun<'a> {
    session: &'a Session<'a>,
    options: &'a RunOptions<'a>,
    record: &'a RecordId,
    outage: Outage<'a>,
    /// The reservation that this copy had on the record before `run` began, if any.
    earlier: Option<Reservation>,
}

impl CommandRun<'_> {
    fn supervise(&self, reserved: &Outcome, local_claim: &RunningClaim<'_>) -> Result<Ending> {
        let RunOptions { renewal, worker, follow, .. } = self.options;
        let view = self.session.last_view(&renewal.records)?;
        let file = view.ledger.get(self.record).map(|file| file.path.as_str());
        let renewer = Renewer::new(self.session, reserved, renewal.clone(), *follow)?;
        let job = Job { claim: &reserved.claim, file, lane: None, tap: None };
        worker.supervise(&job, local_claim, renewer)
    }

    /// Returns the result of a run that could not reserve. After a signal, that is the signal's exit code.
    fn after_failing_to_reserve(&self, cause: Error) -> Result<(u8, Option<Outcome>)> {
        let Some(code) = self.options.worker.interruption() else { return Err(cause) };
        self.options.worker.allow_time_to_release();
        // The push that the signal interrupted may have reached the remote.
        if cause.code == Code::UnknownOutcome && self.earlier.is_none() {
            return Ok((code, self.release_or_warn()));
        }
        Ok((code, None))
    }

    /// Returns the result of a run whose command succeeded, after fencing or releasing the reservation.
    fn after_success(&self) -> Result<(u8, Option<Outcome>)> {
        if !self.options.release {
            self.reserve_changes();
        }
        let cause = match self.outage.retry(|| self.fence_or_release()) {
            Ok(outcome) => return Ok((0, Some(outcome))),
            Err(cause) => cause,
        };
        let Some(code) = self.options.worker.interruption() else { return Err(cause) };
        self.session.tell(Event::Trouble(cause));
        Ok((code, None))
    }

    /// Undoes the reservation after the command failed or was interrupted. Returns the outcome of the release, if the
    /// reservation was released.
    ///
    /// A reservation that is older than this command is for work that goes on, so it is restored and not released.
    fn after_failure(&self, reserved: &Outcome) -> Option<Outcome> {
        self.options.worker.allow_time_to_release();
        if reserved.act != Act::Renewed {
            return self.release_or_warn();
        }
        let earlier = self.earlier.as_ref().and_then(Reservation::claim);
        if self.options.follow.is_some() {
            // The files that the command changed are still changed, so they stay reserved.
            self.reserve_changes();
            if let Some(earlier) = earlier {
                self.restore(earlier, &reserved.claim, None);
            }
            return None;
        }
        let Some(earlier) = earlier else { return self.release_or_warn() };
        self.restore(earlier, &reserved.claim, Some(&earlier.footprint));
        None
    }

    /// Adds the files that the command has changed to the reservation, unless the footprint is fixed.
    fn reserve_changes(&self) {
        if let Some(follow) = self.options.follow {
            follow();
        }
    }

    fn release(&self) -> Result<Outcome> {
        self.session.perform_one(&Request::release(self.record))
    }

    /// Releases the reservation. A failure is only a warning, so that it does not hide the command's exit code.
    fn release_or_warn(&self) -> Option<Outcome> {
        match self.outage.retry(|| self.release()) {
            Ok(outcome) => Some(outcome),
            Err(cause) => {
                let is_gone = is_reservation_gone(&cause);
                self.session.tell(Event::NotReleased { record: self.record.clone(), is_gone, cause });
                None
            }
        }
    }

    /// Gives the reservation back the expiry and the note that it had before the command. If `footprint` is given, it
    /// replaces the reserved files. Nothing is pushed if there is nothing to give back.
    fn restore(&self, earlier: &Claim, current: &Claim, footprint: Option<&[RepoPath]>) {
        let record = &earlier.record;
        let needs_push = footprint.is_some_and(|footprint| footprint != current.footprint)
            || earlier.term.expires_at > current.term.expires_at
            || earlier.details.note != current.details.note;
        if needs_push {
            let time_left = earlier.term.expires_at - Utc::now();
            let request = Request {
                verb: Verb::Reserve { footprint: footprint.map(Vec::from), take_over: false, queued: false },
                lease: Lease::Exactly(time_left.clamp(lease::SHORTEST, lease::LONGEST)),
                // An empty note removes the current one, where `None` would keep it.
                note: Some(earlier.details.note.clone().unwrap_or_default()),
                ..self.options.renewal.clone()
            };
            if let Err(cause) = self.session.perform(&request) {
                let consequence = format!("{record} is still reserved, but not as it was before the command");
                self.session.tell(Event::Trouble(cause.context(&consequence)));
                return;
            }
        }
        self.session.tell(Event::LeftHeld(record.clone()));
    }

    /// Fences the reservation, which renews it for 24 hours, because the work now waits to be merged. It is released
    /// instead if the user asked for that, or if the work has been merged already.
    fn fence_or_release(&self) -> Result<Outcome> {
        let first_try = if self.options.release { self.release() } else { self.fence() };
        let result = match first_try {
            Err(cause) if cause.code == Code::Finished => {
                self.session.tell(Event::FinishedMeanwhile(cause));
                self.release()
            }
            result => result,
        };
        result.map_err(|cause| self.explain_final_failure(cause).context("the command succeeded"))
    }

    fn fence(&self) -> Result<Outcome> {
        let renewal = &self.options.renewal;
        self.session.perform_one(&Request {
            allow_own_overlap: renewal.allow_own_overlap,
            stacked: renewal.stacked.clone(),
            ..Request::new(self.record, Verb::Fence)
        })
    }

    /// Adapts the error of the fence or release that follows a successful command.
    fn explain_final_failure(&self, cause: Error) -> Error {
        let record = self.record;
        if is_reservation_gone(&cause) {
            return renewal::loss_error(record, cause);
        }
        // The usual hint, to run the command again, would do the work twice.
        let hint = if self.options.release {
            to_release(record)
        } else {
            format!("before merging, run `git abcd fence {record}`")
        };
        Error { hint, ..cause }
    }
}

/// Whether the error of a fence or a release means that this copy no longer has the reservation.
fn is_reservation_gone(cause: &Error) -> bool {
    renewal::is_loss(cause) || cause.code == Code::NotYours
}
