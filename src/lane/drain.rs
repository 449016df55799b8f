//! A work queue across machines, with nothing but origin between them.

use std::collections::BTreeMap;

use chrono::Utc;
use serde::Serialize;

use super::Lanes;
use super::stored::{Lane, Opener, Stage};
use crate::claim::decide::Refusal;
use crate::claim::lease::Lease;
use crate::claim::outcome::Outcome;
use crate::claim::path::RepoPath;
use crate::claim::record::RecordId;
use crate::claim::request::{Request, Verb};
use crate::claim::view::{LedgerFile, View};
use crate::error::{Code, Error, Result};
use crate::ledger::pick::{self, Exclusion, Filter, Picks};
use crate::ledger::{self};
use crate::local::Checkout;
use crate::report::Event;
use crate::text::count;
use crate::view::{Judged, Scope};
use crate::worker::local_claim::Running;
use crate::worker::renewal::Renewer;
use crate::worker::{Ending, Worker};

/// How often one drain asks for a record that looks free and is refused.
const TRIES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LaneResult {
    Opened,
    Landed,
    /// The work is done and still held, but git refused to commit or push it. The next drain tries again.
    NotLanded,
    /// The default branch finished the record while the command ran.
    Finished,
    HandedBack,
    /// Given up without a verdict on the issue.
    Released,
    Lost,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    NothingLeft,
    Cap,
    Max,
    Interrupted,
}

pub struct Summary {
    pub worked: Vec<(Lane, LaneResult)>,
    /// The last plan, which says why the rest was not taken.
    pub left: Picks,
    pub end: End,
    pub exit_code: u8,
}

pub struct Drain<'a> {
    pub lanes: &'a Lanes<'a>,
    pub filter: &'a Filter,
    pub worker: Option<&'a Worker>,
    pub lease: Lease,
    pub max: usize,
}

/// A record to work on, from the plan or from a lane that an earlier drain left.
struct Task {
    record: RecordId,
    /// `None` for one that is only left to land.
    footprint: Option<Vec<RepoPath>>,
    file: Option<LedgerFile>,
}

/// What one drain has done so far.
#[derive(Default)]
struct Progress {
    worked: Vec<(Lane, LaneResult)>,
    left: Picks,
    /// How often each record was refused, and the last reason.
    refused: BTreeMap<RecordId, (u32, String)>,
    /// Waiting lanes that could not be stepped.
    troubled: Vec<RecordId>,
}

impl Progress {
    fn result(&self, record: &RecordId) -> Option<LaneResult> {
        self.worked.iter().find(|(lane, _)| lane.record == *record).map(|&(_, result)| result)
    }

    fn is_untried(&self, record: &RecordId) -> bool {
        self.result(record).is_none() && self.refused.get(record).is_none_or(|&(times, _)| times < TRIES)
    }
}

/// The issues for which a drain would open a new lane, by `view`.
pub fn plan(checkout: &Checkout, view: &View, filter: &Filter) -> Result<Picks> {
    let (mut picks, lanes) = (ledger::queue(checkout, view, filter)?, Lane::all(&checkout.state)?);
    picks.exclude(|ready| {
        let lane = lanes.iter().find(|lane| lane.record == ready.record && !lane.stage.has_ended())?;
        let by = match lane.opened_by {
            Opener::Worker if lane.stage != Stage::Waiting => "a drain with a command".to_owned(),
            _ => format!("`git abcd build {}`", lane.record),
        };
        Some(Exclusion::Unready(format!("it has a lane here, which {by} resumes")))
    });
    Ok(picks)
}

impl Drain<'_> {
    pub fn run(&self) -> Result<Summary> {
        let mut progress = Progress::default();
        let end = loop {
            if self.interruption().is_some() {
                break End::Interrupted;
            }
            if progress.worked.len() >= self.max {
                break End::Max;
            }
            match self.advance(&mut progress) {
                Ok(true) => {}
                Ok(false) => break End::NothingLeft,
                Err(cause) if self.interruption().is_some() => self.lanes.tell(Event::Trouble(cause)),
                Err(full) if full.code == Code::Cap => break End::Cap,
                Err(cause) => {
                    let done = count(progress.worked.len(), "issue");
                    return Err(
                        cause.meaning(&format!("the drain stopped after {done}, and the same command resumes it"))
                    );
                }
            }
        };
        let Progress { worked, mut left, refused, .. } = progress;
        left.ready.retain(|ready| !worked.iter().any(|(lane, _)| lane.record == ready.record));
        left.exclude(|ready| refused.get(&ready.record).map(|(_, why)| Exclusion::Unready(why.clone())));
        let unlanded = worked.iter().any(|&(_, result)| result == LaneResult::NotLanded);
        let exit_code = self.interruption().unwrap_or(if unlanded { Code::Lane.exit() } else { 0 });
        Ok(Summary { worked, left, end, exit_code })
    }

    /// Reads origin and tries one record. Says whether there was one to try.
    fn advance(&self, progress: &mut Progress) -> Result<bool> {
        let (lanes, checkout) = (self.lanes, self.lanes.checkout());
        let mut view = lanes.session.fetcher.fetch(&[], true)?;
        self.step_waiting(&view, progress)?;
        checkout.judge(&mut view, Judged::Held, Utc::now())?;
        progress.left = plan(checkout, &view, self.filter)?;
        let planned = progress.left.ready.iter().map(|ready| Task {
            record: ready.record.clone(),
            footprint: Some(ready.footprint.clone()),
            file: Some(ready.file.clone()),
        });
        let open = Lane::all(&checkout.state)?;
        let resumed = open.iter().filter_map(|lane| self.resumable(lane, &view));
        let Some(task) = resumed.chain(planned).find(|task| progress.is_untried(&task.record)) else {
            return Ok(false);
        };
        match self.take(&task, progress.worked.len() + 1, progress.left.ready.len()) {
            Ok(done) => progress.worked.push(done),
            Err(refused) if refused.backs_off() || refused.code == Code::TooLarge => {
                lanes.tell(Event::PassedOver { record: task.record.clone(), cause: refused.clone() });
                let (times, why) = progress.refused.entry(task.record).or_default();
                *times += if matches!(refused.code, Code::Claimed | Code::TooLarge) { TRIES } else { 1 };
                *why = refused.message;
            }
            Err(cause) => return Err(cause),
        }
        Ok(true)
    }

    fn interruption(&self) -> Option<u8> {
        self.worker?.interruption()
    }

    /// One lane's trouble stops no other, and is reported once.
    fn step_waiting(&self, view: &View, progress: &mut Progress) -> Result<()> {
        let state = &self.lanes.checkout().state;
        for lane in Lane::all(state)? {
            if (lane.head.is_some() || progress.result(&lane.record) == Some(LaneResult::NotLanded))
                && !lane.stage.has_ended()
                && !progress.troubled.contains(&lane.record)
                && let Err(cause) = self.lanes.step(&lane.record, view)
                // Another process in this checkout may have just tidied it away.
                && Lane::load(state, &lane.record)?.is_some()
            {
                self.lanes.tell(Event::Trouble(cause));
                progress.troubled.push(lane.record);
            }
        }
        Ok(())
    }

    fn resumable(&self, lane: &Lane, view: &View) -> Option<Task> {
        let footprint = match (lane.stage, lane.opened_by, self.worker) {
            (Stage::Opening, Opener::Drain | Opener::Worker, _) | (Stage::Working, Opener::Worker, Some(_)) => {
                Some(lane.footprint.clone())
            }
            (Stage::Landing, Opener::Worker, Some(_)) => None,
            _ => return None,
        };
        Some(Task { record: lane.record.clone(), footprint, file: view.ledger.get(&lane.record).cloned() })
    }

    fn take(&self, task: &Task, number: usize, ready: usize) -> Result<(Lane, LaneResult)> {
        let (lanes, record) = (self.lanes, &task.record);
        let state = &lanes.checkout().state;
        let claim = Running::take(state, record, "drain")?;
        // Another drain in this checkout may have had the record between our plan and our claim.
        let earlier = Lane::load(state, record)?.filter(|lane| !lane.stage.has_ended());
        let as_planned = |lane: &Lane| {
            self.resumable(lane, &View::default())
                .is_some_and(|now| now.footprint.is_some() == task.footprint.is_some())
        };
        if !earlier.as_ref().map_or(task.footprint.is_some(), as_planned) {
            return Err(Error::new(Code::PassedOver, "another process has just worked on it", "take other work"));
        }
        let Some(footprint) = task.footprint.clone() else { return self.land(task) };
        let verb = Verb::Reserve { footprint: Some(footprint), take_over: false, queued: true };
        let request = Request { lease: self.lease, ..Request::new(record, verb) };
        let (lane, held) =
            match lanes.open(&request, if self.worker.is_some() { Opener::Worker } else { Opener::Drain }) {
                Err(refused) if refused.backs_off() && earlier.is_some() => {
                    return lanes.release(record, None).and(Err(refused));
                }
                opened => opened?,
            };
        let task = &self.recheck(task, earlier.is_some())?;
        let (resumed, worktree) = (earlier.is_some(), lane.worktree()?);
        lanes.tell(Event::Drained { number, ready, record: record.clone(), resumed, worktree });
        lanes.warn_of_missing_hook(&lane)?;
        self.worker
            .map_or(Ok((lane.clone(), LaneResult::Opened)), |worker| self.work(worker, task, &lane, &held, &claim))
    }

    /// The task by the ledger that reserving has just fetched. Its file may have changed since it was planned.
    fn recheck(&self, task: &Task, resumed: bool) -> Result<Task> {
        let (checkout, record) = (self.lanes.checkout(), &task.record);
        let file = self.lanes.session.last_view(std::slice::from_ref(record))?.ledger.remove(record);
        if resumed || file.as_ref().map(|file| file.blob) != task.file.as_ref().map(|file| file.blob) {
            let view = checkout.view(Scope::All(&[]), Utc::now())?;
            let item = self.lanes.item(&view, record)?;
            if let Some(why) = item.and_then(|item| item.facts.map_or_else(Some, |facts| pick::veto(&facts, &view))) {
                self.lanes.release(record, None)?;
                return Err(Error::new(Code::PassedOver, why, "take other work"));
            }
        }
        Ok(Task { record: record.clone(), footprint: task.footprint.clone(), file })
    }

    fn work(
        &self,
        worker: &Worker,
        task: &Task,
        lane: &Lane,
        held: &Outcome,
        claim: &Running<'_>,
    ) -> Result<(Lane, LaneResult)> {
        let (lanes, record) = (self.lanes, &task.record);
        let file = task.file.as_ref().map(|file| file.path.as_str());
        let command = worker.command(&held.claim, file, Some(&lane.worktree()?));
        let ending =
            worker.supervise(command, claim, Renewer::new(&lanes.session, held, lane.request(Verb::Renew), None));
        // The command may have closed the lane itself.
        if Lane::load(&lanes.checkout().state, record)?.is_none() {
            let finished = lanes.session.last_view(std::slice::from_ref(record))?.is_finished(record);
            return Ok((lane.clone(), if finished { LaneResult::Finished } else { LaneResult::Released }));
        }
        match ending {
            Ok(Ending::Exited(0)) => self.land(task),
            Ok(Ending::Exited(code)) => {
                self.give_up(task, LaneResult::HandedBack, &format!("the command exited with {code}"))
            }
            Ok(Ending::Interrupted(_)) => self.give_up(task, LaneResult::Released, "interrupted"),
            Ok(Ending::Lost(cause)) => self.give_up(task, LaneResult::Lost, &cause.message),
            // A command that cannot start says nothing of the issue, and would fail on every other.
            Err(cause) => lanes.release(record, None).and(Err(cause)),
        }
    }

    fn land(&self, task: &Task) -> Result<(Lane, LaneResult)> {
        let lanes = self.lanes;
        match lanes.land(&task.record) {
            Ok(lane) if lane.stage == Stage::Finished && lane.head.is_none() => Ok((lane, LaneResult::Finished)),
            Ok(lane) => Ok((lane, LaneResult::Landed)),
            Err(cause) if self.interruption().is_some() => Err(cause),
            Err(cause) if matches!(cause.refusal.as_deref(), Some(Refusal::Trespass(_))) => {
                lanes.tell(Event::NotLanded { record: task.record.clone(), cause });
                Ok((lanes.lane(&task.record)?, LaneResult::NotLanded))
            }
            Err(cause) if cause.backs_off() => self.give_up(task, LaneResult::Lost, &cause.message),
            Err(cause) if matches!(cause.code, Code::Lane | Code::Preflight) => {
                self.give_up(task, LaneResult::HandedBack, &cause.message)
            }
            // The lane is published, and the next drain proposes it.
            Err(cause) if cause.code == Code::Forge => {
                lanes.tell(Event::Trouble(cause));
                Ok((lanes.lane(&task.record)?, LaneResult::Landed))
            }
            // Git's exit does not tell a hook that dislikes this one lane from a passing fault, so there is no
            // verdict on the issue. If origin is out of reach, the next read stops the drain.
            Err(cause) if matches!(cause.code, Code::Git | Code::Network | Code::Rejected) => {
                lanes.tell(Event::NotLanded { record: task.record.clone(), cause });
                Ok((lanes.lane(&task.record)?, LaneResult::NotLanded))
            }
            Err(cause) => Err(cause),
        }
    }

    fn give_up(&self, task: &Task, result: LaneResult, why: &str) -> Result<(Lane, LaneResult)> {
        let hand_back = task.file.as_ref().filter(|_| result == LaneResult::HandedBack).map(|file| file.blob);
        self.lanes.tell(Event::GivingUp {
            record: task.record.clone(),
            hands_back: hand_back.is_some(),
            why: why.to_owned(),
        });
        Ok((self.lanes.release(&task.record, hand_back)?, result))
    }
}
