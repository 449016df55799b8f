//! Running a drain's command in one lane, and deciding what becomes of the issue: landing, hand-back or release.
//!
//! A hand-back makes every drain skip the issue, so it is meant only for failures that the issue caused. A fault of the
//! machine must never be held against an issue. `docs/dev/details.md` has a table of the cases.

use std::path::Path;

use super::blame::Blame;
use super::drain::{Drain, LaneResult, Task};
use super::finish::FinishOptions;
use super::stored::{Lane, Stage};
use super::worktree;
use crate::automation::worker::local_claim::RunningClaim;
use crate::automation::worker::renewal::Renewer;
use crate::automation::worker::{Ending, Job, Worker};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::last_fetch::DefaultBranch;
use crate::messages::Event;
use crate::object::ObjectId;
use crate::push_check::receipt;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Verb;
use crate::rules::outcome::Outcome;
use crate::rules::refusal::Refusal;
use crate::sys::signals;

/// The exit codes with which a shell says that it could not run a program.
const SHELL_COULD_NOT_RUN: [u8; 2] = [126, 127];

/// A lane that a drain is done with, and what became of it.
pub(super) struct WorkedLane {
    pub lane: Lane,
    pub result: LaneResult,
    /// Set if the lane failed in a way that may not be the fault.
    pub machine_fault: Option<MachineFault>,
}

impl WorkedLane {
    pub fn new(lane: Lane, result: LaneResult) -> Self {
        Self { lane, result, machine_fault: None }
    }

    fn with_machine_fault(self, fault: MachineFault) -> Self {
        Self { machine_fault: Some(fault), ..self }
    }
}

/// A sign that a failure is the fault of the command or the machine, and not of the issue. Each variant carries a
/// description of the failure for the user.
pub(super) enum MachineFault {
    /// The command got nowhere: it changed nothing, committed nothing or was killed. One such failure proves little,
    /// but several in a row stop the drain.
    ChangedNothing(String),
    /// The command changed something, and then a step failed that may fail for any issue. Several such failures in a
    /// row stop the drain.
    Possible(String),
    /// Every other issue would fail too, so the drain stops at once.
    Certain(String),
}

/// The state of a worktree, for comparing it before and after the command.
///
/// Untracked files are left out, because a command that fails on every issue may still write a log of its own.
#[derive(PartialEq)]
struct WorktreeState {
    head: Option<ObjectId>,
    /// The tracked files that have uncommitted changes.
    edited: Vec<String>,
}

/// What the command did to the lane's worktree.
#[derive(Clone, Copy, PartialEq)]
enum CommandEffect {
    /// HEAD and the list of edited files are as they were.
    Nothing,
    /// The command edited tracked files, and did not move HEAD.
    OnlyEdits,
    /// The command moved HEAD, or the worktree can no longer be read.
    Other,
}

/// What a command that succeeded has left in its lane.
enum WorkLeft {
    /// The lane has commits of its own, or the command has merged them itself.
    Commits,
    NoCommits,
    /// The lane cannot be landed, for example because it has uncommitted changes.
    Unfinished(Error),
}

impl Drain<'_> {
    /// Runs the command in a lane that has just been opened, and then lands the lane or gives it up.
    pub(super) fn work(
        &self,
        worker: &Worker,
        task: &Task,
        lane: &Lane,
        reserved: &Outcome,
        local_claim: &RunningClaim<'_>,
    ) -> Result<WorkedLane> {
        let record = &task.record;
        let dir = lane.worktree()?;
        let before = self.worktree_state(&dir)?;
        let ending = self.run_command(worker, task, lane, reserved, local_claim);

        // The command may have closed the lane itself, by running `git abcd`.
        let Some(mut lane) = Lane::load(&self.lanes.checkout().state, record)? else {
            let result = if self.is_finished(record)? { LaneResult::Finished } else { LaneResult::Released };
            return Ok(WorkedLane::new(lane.clone(), result));
        };
        let effect = match self.worktree_state(&dir) {
            Ok(after) if after == before => CommandEffect::Nothing,
            Ok(after) if after.head == before.head => CommandEffect::OnlyEdits,
            _ => CommandEffect::Other,
        };
        match ending {
            Ok(Ending::Exited(0)) => self.after_success(task, &mut lane, &dir, effect),
            Ok(Ending::Exited(code)) => self.after_error_exit(task, code, &dir, effect),
            Ok(Ending::Interrupted(_)) => self.give_up(task, LaneResult::Released, "interrupted"),
            Ok(Ending::Lost(cause)) => self.give_up(task, LaneResult::Lost, &cause.message),
            // A command that cannot start says nothing about this issue, and would fail on every other issue too.
            Err(cause) => {
                self.lanes.release(record, None)?;
                Err(cause)
            }
        }
    }

    /// Runs the command in the lane's worktree, and renews the reservation meanwhile.
    fn run_command(
        &self,
        worker: &Worker,
        task: &Task,
        lane: &Lane,
        reserved: &Outcome,
        local_claim: &RunningClaim<'_>,
    ) -> Result<Ending> {
        let dir = lane.worktree()?;
        let tap = self.lanes.open_tap(lane)?;
        let file = task.file.as_ref().map(|file| file.path.as_str());
        let renewer = Renewer::new(&self.lanes.session, reserved, lane.request(Verb::Renew), None)?;
        let job = Job { claim: &reserved.claim, file, lane: Some(&dir), tap: tap.as_ref() };
        worker.supervise(&job, local_claim, renewer)
    }

    fn worktree_state(&self, dir: &Path) -> Result<WorktreeState> {
        let repo = Repo::open(self.lanes.checkout().runner(), dir)?;
        Ok(WorktreeState { head: repo.resolve("HEAD")?, edited: repo.edited()? })
    }

    /// Whether the default branch has finished the record, according to the last fetch.
    fn is_finished(&self, record: &RecordId) -> Result<bool> {
        let view = self.lanes.session.last_view(std::slice::from_ref(record))?;
        Ok(view.is_finished(record))
    }

    /// Lands the lane after the command exited with 0, unless the command has left the work unfinished.
    fn after_success(&self, task: &Task, lane: &mut Lane, dir: &Path, effect: CommandEffect) -> Result<WorkedLane> {
        match self.inspect_work(lane)? {
            WorkLeft::NoCommits if self.require_commit => {
                let why = "the command committed nothing".to_owned();
                let worked = self.give_up(task, LaneResult::HandedBack, &why)?;
                Ok(worked.with_machine_fault(MachineFault::ChangedNothing(why)))
            }
            WorkLeft::Commits | WorkLeft::NoCommits => self.land(task),
            WorkLeft::Unfinished(cause) => {
                self.after_failed_work(task, format!("nothing was published: {cause}"), dir, effect)
            }
        }
    }

    /// Puts the worktree back on the lane's branch if that is safe, and finds out what the command has left there.
    fn inspect_work(&self, lane: &mut Lane) -> Result<WorkLeft> {
        let repo = self.lanes.ensure_worktree(lane)?;
        self.lanes.return_to_branch(lane, &repo)?;
        let default_branch = DefaultBranch::require(self.lanes.checkout())?;
        let head = worktree::clean_head(lane, &repo);
        // If the command has merged its work itself, the lane seems to have no commits. Landing then ends the lane.
        if self.is_finished(&lane.record).unwrap_or(false) {
            return Ok(WorkLeft::Commits);
        }
        match head {
            Ok(head) if repo.is_ancestor(head, default_branch.commit)? => Ok(WorkLeft::NoCommits),
            Ok(_) => Ok(WorkLeft::Commits),
            Err(cause) if cause.code == Code::Lane => Ok(WorkLeft::Unfinished(cause)),
            Err(cause) => Err(cause),
        }
    }

    /// Gives up the lane after the command exited with a code other than 0.
    fn after_error_exit(&self, task: &Task, code: u8, dir: &Path, effect: CommandEffect) -> Result<WorkedLane> {
        let exited = format!("the command exited with {code}");
        if effect == CommandEffect::Nothing && SHELL_COULD_NOT_RUN.contains(&code) {
            let why = format!("{exited}, as a shell does when it cannot run a program");
            let worked = self.give_up(task, LaneResult::Released, &why)?;
            return Ok(worked.with_machine_fault(MachineFault::Certain(why)));
        }
        if signals::is_from_outside(code) {
            // A process that a signal ends gets the exit code 128 plus the signal's number.
            let why = format!("the command was ended by signal {}", code - 128);
            let worked = self.give_up(task, LaneResult::Released, &why)?;
            return Ok(worked.with_machine_fault(MachineFault::ChangedNothing(why)));
        }
        self.after_failed_work(task, exited, dir, effect)
    }

    /// Gives up a lane whose work has failed for the reason `why`.
    ///
    /// The issue is handed back, with one exception. If the command only edited files, and git cannot commit on this
    /// machine for lack of a name or a signing key, the work may have been good. The issue is then only released.
    fn after_failed_work(&self, task: &Task, why: String, dir: &Path, effect: CommandEffect) -> Result<WorkedLane> {
        if effect == CommandEffect::Nothing {
            let worked = self.give_up(task, LaneResult::HandedBack, &why)?;
            return Ok(worked.with_machine_fault(MachineFault::ChangedNothing(why)));
        }
        if effect == CommandEffect::OnlyEdits
            && let Some(cause) = self.why_commits_fail(dir)
        {
            let why = format!("{why}, and no commit can be made here: {}", cause.message);
            let worked = self.give_up(task, LaneResult::Released, &why)?;
            return Ok(worked.with_machine_fault(MachineFault::Possible(why)));
        }
        self.give_up(task, LaneResult::HandedBack, &why)
    }

    /// Returns the error that any commit in the worktree at `dir` would fail with, if there is one.
    fn why_commits_fail(&self, dir: &Path) -> Option<Error> {
        let repo = Repo::open(self.lanes.checkout().runner(), dir).ok()?;
        repo.try_committing().err()
    }

    /// Lands the task's lane. Most failures become the lane's result, and only the others stop the drain.
    pub(super) fn land(&self, task: &Task) -> Result<WorkedLane> {
        match self.outage.retry(|| self.lanes.land(&task.record, &FinishOptions::default())) {
            Ok(lane) if lane.stage == Stage::Finished && lane.head.is_none() => {
                Ok(WorkedLane::new(lane, LaneResult::Finished))
            }
            Ok(lane) => Ok(WorkedLane::new(lane, LaneResult::Landed)),
            Err(cause) => self.after_failed_landing(task, cause),
        }
    }

    fn after_failed_landing(&self, task: &Task, cause: Error) -> Result<WorkedLane> {
        if self.interruption().is_some() || cause.refusal().is_some_and(Refusal::only_delays) {
            return self.keep_for_next_drain(task, cause);
        }
        if cause.backs_off() {
            return self.give_up(task, LaneResult::Lost, &cause.message);
        }
        if receipt::was_killed(&cause) {
            let fault = MachineFault::Possible("a signal ended the preflight".to_owned());
            return Ok(self.keep_for_next_drain(task, cause)?.with_machine_fault(fault));
        }
        match cause.code {
            Code::Preflight => self.after_failed_preflight(task, cause),
            // The lane is published, and the next drain proposes it.
            Code::Forge => {
                self.lanes.tell(Event::Trouble(cause));
                Ok(WorkedLane::new(self.lanes.require_lane(&task.record)?, LaneResult::Landed))
            }
            // Git's exit code does not show whether a hook refused this one lane or something failed temporarily, so
            // the drain goes on. If the remote cannot be reached, the next fetch stops the drain.
            Code::Lane | Code::Git | Code::Network | Code::Rejected => self.keep_for_next_drain(task, cause),
            _ => Err(cause),
        }
    }

    /// Finds out why the preflight failed, and hands the issue back only if its work is at fault.
    fn after_failed_preflight(&self, task: &Task, cause: Error) -> Result<WorkedLane> {
        match self.lanes.blame_preflight(&task.record) {
            Ok(Blame::Work) => self.give_up(task, LaneResult::HandedBack, &cause.message),
            Ok(Blame::OutdatedBase) => self.land(task),
            Ok(Blame::FinishingCommit) => {
                let why = "the preflight failed only with the commit that finishes the record";
                let hint = format!("{why}; if it checks messages, set abcd.landMessage, and drain again");
                let worked = self.keep_for_next_drain(task, Error { hint, ..cause })?;
                Ok(worked.with_machine_fault(MachineFault::Possible(why.to_owned())))
            }
            Ok(Blame::DefaultBranch) => {
                let fault = MachineFault::Certain("the preflight fails on the default branch too".to_owned());
                Ok(self.keep_for_next_drain(task, cause)?.with_machine_fault(fault))
            }
            Err(blame_error) => {
                self.keep_for_next_drain(task, blame_error.context("the preflight failed, and it is not known why"))
            }
        }
    }

    /// Reports that the lane was not landed. It stays reserved, so that the next drain can try again.
    fn keep_for_next_drain(&self, task: &Task, cause: Error) -> Result<WorkedLane> {
        self.lanes.tell(Event::NotLanded { record: task.record.clone(), cause });
        Ok(WorkedLane::new(self.lanes.require_lane(&task.record)?, LaneResult::NotLanded))
    }

    /// Releases the record and closes its lane. If `result` is [`LaneResult::HandedBack`], the release names the
    /// current version of the ledger file, and drains skip the issue until that file changes.
    fn give_up(&self, task: &Task, result: LaneResult, why: &str) -> Result<WorkedLane> {
        let hand_back = match &task.file {
            Some(file) if result == LaneResult::HandedBack => Some(file.blob),
            _ => None,
        };
        self.lanes.tell(Event::GivingUp {
            record: task.record.clone(),
            hands_back: hand_back.is_some(),
            why: why.to_owned(),
        });
        self.allow_time_to_release();
        let lane = self.outage.retry(|| self.lanes.release(&task.record, hand_back))?;
        Ok(WorkedLane::new(lane, result))
    }
}
