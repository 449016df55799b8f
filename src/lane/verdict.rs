//! What comes of one lane in a drain. A fault of the machine is never a verdict on an issue.

use super::blame::Blame;
use super::drain::{Drain, LaneResult, Task};
use super::resolve::Finish;
use super::stored::{Lane, Stage};
use super::worktree;
use crate::claim::data::request::Verb;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::refusal::Refusal;
use crate::error::{Code, Error, Result};
use crate::gate::receipt;
use crate::git::Repo;
use crate::report::Event;
use crate::sys::signals;
use crate::view::DefaultBranch;
use crate::worker::local_claim::Running;
use crate::worker::renewal::Renewer;
use crate::worker::{Ending, Job, Worker};

/// How a shell says that it could not run a program.
const NOT_STARTED: [u8; 2] = [126, 127];

pub(super) struct Verdict {
    pub lane: Lane,
    pub result: LaneResult,
    pub doubt: Option<Doubt>,
}

/// Why the fault may not be the issue's.
pub(super) enum Doubt {
    /// One such failure says little, and several in a row much.
    ChangedNothing(String),
    /// The same, for one that did change something.
    Unclear(String),
    Certain(String),
}

impl Verdict {
    pub fn new(lane: Lane, result: LaneResult) -> Self {
        Self { lane, result, doubt: None }
    }
}

impl Drain<'_> {
    pub(super) fn work(
        &self,
        worker: &Worker,
        task: &Task,
        lane: &Lane,
        held: &Outcome,
        claim: &Running<'_>,
    ) -> Result<Verdict> {
        let (lanes, record, dir) = (self.lanes, &task.record, lane.worktree()?);
        // A command that fails on every issue may still leave a log of its own.
        let found = |repo: Repo| Result::Ok((repo.resolve("HEAD")?, repo.edited()?));
        let before = Repo::open(lanes.checkout().runner(), &dir).and_then(found)?;
        let ending = lanes.tap(lane).and_then(|tap| {
            let file = task.file.as_ref().map(|file| file.path.as_str());
            let renewer = Renewer::new(&lanes.session, held, lane.request(Verb::Renew), None)?;
            worker.supervise(&Job { claim: &held.claim, file, lane: Some(&dir), tap: tap.as_ref() }, claim, renewer)
        });
        // The command may have closed the lane itself.
        let Some(mut lane) = Lane::load(&lanes.checkout().state, record)? else {
            let finished = lanes.session.last_view(std::slice::from_ref(record))?.is_finished(record);
            return Ok(Verdict::new(lane.clone(), if finished { LaneResult::Finished } else { LaneResult::Released }));
        };
        let after = Repo::open(lanes.checkout().runner(), &dir).and_then(found).ok();
        let is_unchanged = after.as_ref() == Some(&before);
        let give_up = |result, why: String, doubt: Option<fn(String) -> Doubt>| {
            Ok(Verdict { doubt: doubt.map(|doubt| doubt(why.clone())), ..self.give_up(task, result, &why)? })
        };
        let failed = |why: String| {
            if is_unchanged {
                return give_up(LaneResult::HandedBack, why, Some(Doubt::ChangedNothing));
            }
            let only_edited = after.as_ref().filter(|(head, _)| *head == before.0);
            match only_edited.and_then(|_| Repo::open(lanes.checkout().runner(), &dir).ok()?.try_committing().err()) {
                Some(cause) => {
                    let why = format!("{why}, and no commit can be made here: {}", cause.message);
                    give_up(LaneResult::Released, why, Some(Doubt::Unclear))
                }
                None => give_up(LaneResult::HandedBack, why, None),
            }
        };
        let exited = |code| format!("the command exited with {code}");
        match ending {
            Ok(Ending::Exited(0)) => match self.finished_work(&mut lane)? {
                Err(unfinished) => failed(format!("nothing was published: {unfinished}")),
                Ok(false) if self.require_commit => give_up(
                    LaneResult::HandedBack,
                    "the command committed nothing".to_owned(),
                    Some(Doubt::ChangedNothing),
                ),
                Ok(has_commits) => {
                    let verdict = self.land(task)?;
                    if !has_commits && verdict.result == LaneResult::Landed {
                        lanes.tell(Event::NothingCommitted(record.clone()));
                    }
                    Ok(verdict)
                }
            },
            Ok(Ending::Exited(code)) if is_unchanged && NOT_STARTED.contains(&code) => give_up(
                LaneResult::Released,
                format!("{}, as a shell does when it cannot run a program", exited(code)),
                Some(Doubt::Certain),
            ),
            Ok(Ending::Exited(code)) if signals::is_from_outside(code) => give_up(
                LaneResult::Released,
                format!("the command was ended by signal {}", code - 128),
                Some(Doubt::ChangedNothing),
            ),
            Ok(Ending::Exited(code)) => failed(exited(code)),
            Ok(Ending::Interrupted(_)) => give_up(LaneResult::Released, "interrupted".to_owned(), None),
            Ok(Ending::Lost(cause)) => give_up(LaneResult::Lost, cause.message, None),
            // A command that cannot start says nothing of the issue, and would fail on every other.
            Err(cause) => lanes.release(record, None).and(Err(cause)),
        }
    }

    /// Whether the lane has commits of its own, or why the command has left it unfit to land.
    fn finished_work(&self, lane: &mut Lane) -> Result<Result<bool>> {
        let repo = self.lanes.check_out(lane)?;
        self.lanes.return_to_branch(lane, &repo)?;
        let default_branch = DefaultBranch::require(self.lanes.checkout())?;
        // Work that the command has merged itself is no longer the lane's own, and landing will see that.
        let is_merged = || {
            self.lanes
                .session
                .last_view(std::slice::from_ref(&lane.record))
                .is_ok_and(|view| view.is_finished(&lane.record))
        };
        match worktree::settled_head(lane, &repo) {
            _ if is_merged() => Ok(Ok(true)),
            Ok(head) => Ok(Ok(!repo.is_ancestor(head, default_branch.commit)?)),
            Err(unfinished) if unfinished.code == Code::Lane => Ok(Err(unfinished)),
            Err(cause) => Err(cause),
        }
    }

    pub(super) fn land(&self, task: &Task) -> Result<Verdict> {
        let lanes = self.lanes;
        let not_landed = |cause| {
            lanes.tell(Event::NotLanded { record: task.record.clone(), cause });
            Ok(Verdict::new(lanes.lane(&task.record)?, LaneResult::NotLanded))
        };
        let doubted = |cause, doubt| not_landed(cause).map(|verdict| Verdict { doubt: Some(doubt), ..verdict });
        match self.outage.outlast(|| lanes.land(&task.record, &Finish::default())) {
            Ok(lane) if lane.stage == Stage::Finished && lane.head.is_none() => {
                Ok(Verdict::new(lane, LaneResult::Finished))
            }
            Ok(lane) => Ok(Verdict::new(lane, LaneResult::Landed)),
            Err(cause) if self.interruption().is_some() || cause.refusal().is_some_and(Refusal::only_delays) => {
                not_landed(cause)
            }
            Err(cause) if cause.backs_off() => self.give_up(task, LaneResult::Lost, &cause.message),
            Err(cause) if receipt::was_killed(&cause) => {
                doubted(cause, Doubt::Unclear("a signal ended the preflight".to_owned()))
            }
            Err(cause) if cause.code == Code::Preflight => match lanes.blame_preflight(&task.record) {
                Ok(Blame::Work) => self.give_up(task, LaneResult::HandedBack, &cause.message),
                Ok(Blame::Outdated) => self.land(task),
                Ok(Blame::Landing) => {
                    let why = "the preflight failed only with the commit that finishes the record";
                    let hint = format!("{why}; if it checks messages, set abcd.landMessage, and drain again");
                    doubted(Error { hint, ..cause }, Doubt::Unclear(why.to_owned()))
                }
                Ok(Blame::DefaultBranch) => {
                    doubted(cause, Doubt::Certain("the preflight fails on the default branch too".to_owned()))
                }
                Err(unknown) => not_landed(unknown.meaning("the preflight failed, and it is not known why")),
            },
            // The lane is published, and the next drain proposes it.
            Err(cause) if cause.code == Code::Forge => {
                lanes.tell(Event::Trouble(cause));
                Ok(Verdict::new(lanes.lane(&task.record)?, LaneResult::Landed))
            }
            // Git's exit does not tell a hook that dislikes this one lane from a passing fault. If the remote is out of
            // reach, the next read stops the drain.
            Err(cause) if matches!(cause.code, Code::Lane | Code::Git | Code::Network | Code::Rejected) => {
                not_landed(cause)
            }
            Err(cause) => Err(cause),
        }
    }

    fn give_up(&self, task: &Task, result: LaneResult, why: &str) -> Result<Verdict> {
        let hand_back = task.file.as_ref().filter(|_| result == LaneResult::HandedBack).map(|file| file.blob);
        self.lanes.tell(Event::GivingUp {
            record: task.record.clone(),
            hands_back: hand_back.is_some(),
            why: why.to_owned(),
        });
        self.worker.iter().for_each(|worker| worker.wind_down());
        Ok(Verdict::new(self.outage.outlast(|| self.lanes.release(&task.record, hand_back))?, result))
    }
}
