//! A work queue across machines, with nothing but origin between them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::lane::{Lane, Opener, Stage};
use super::local_claim::Running;
use super::pick::{Filter, Picks};
use super::renewal::Keeper;
use super::worker::{Ending, Worker};
use super::{Note, Workshop};
use crate::claim::decide::{Intent, Request};
use crate::claim::lease::Lease;
use crate::claim::path::RepoPath;
use crate::claim::record::RecordId;
use crate::claim::view::{Filed, View};
use crate::error::{Code, Error, Result};
use crate::remote::act::Outcome;

/// How often one drain asks for a record that looks free and is refused.
const TRIES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Opened,
    Landed,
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
    pub worked: Vec<(Lane, Fate)>,
    /// The last plan, which says why the rest was not taken.
    pub left: Picks,
    pub end: End,
    pub exit_code: u8,
}

pub struct Drain<'a> {
    pub workshop: &'a Workshop<'a>,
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
    file: Option<Filed>,
}

impl Drain<'_> {
    pub fn run(&self) -> Result<Summary> {
        let workshop = self.workshop;
        let (mut worked, mut left) = (Vec::new(), Picks::default());
        let (mut tries, mut troubled) = (BTreeMap::<RecordId, u32>::new(), Vec::new());
        let end = loop {
            if self.interruption().is_some() {
                break End::Interrupted;
            }
            if worked.len() >= self.max {
                break End::Max;
            }
            let view = workshop.session.origin.read(&[], true)?;
            self.step_waiting(&view, &mut troubled)?;
            left = super::queue(workshop.checkout(), &view, self.filter)?;
            let planned = left.ready.iter().map(|ready| Task {
                record: ready.record.clone(),
                footprint: Some(ready.footprint.clone()),
                file: Some(ready.file.clone()),
            });
            let lanes = Lane::all(&workshop.checkout().tier)?;
            let has_lane = |task: &Task| lanes.iter().any(|lane| lane.record == task.record && !lane.stage.has_ended());
            let resumed = lanes.iter().filter_map(|lane| self.resumable(lane, &view));
            let mut tasks = resumed.chain(planned.filter(|task| !has_lane(task)));
            let Some(task) = tasks.find(|task| tries.get(&task.record).is_none_or(|&made| made < TRIES)) else {
                break End::NothingLeft;
            };
            let made = tries.entry(task.record.clone()).or_default();
            match self.take(&task, worked.len() + 1, left.ready.len()) {
                Ok(done) => {
                    *made = TRIES;
                    worked.push(done);
                }
                Err(_) if self.interruption().is_some() => break End::Interrupted,
                Err(full) if full.code == Code::Cap => break End::Cap,
                Err(refused) if refused.backs_off() || refused.code == Code::TooLarge => {
                    *made += if matches!(refused.code, Code::Claimed | Code::TooLarge) { TRIES } else { 1 };
                    workshop.tell(Note::Did(format!("passed over {}: {refused}", task.record)));
                }
                Err(cause) => return Err(cause.meaning("the drain stopped, and the same command resumes it")),
            }
        };
        left.ready.retain(|ready| !worked.iter().any(|(lane, _): &(Lane, Fate)| lane.record == ready.record));
        Ok(Summary { worked, left, end, exit_code: self.interruption().unwrap_or(0) })
    }

    fn interruption(&self) -> Option<u8> {
        self.worker?.interruption()
    }

    /// One lane's trouble stops no other, and is reported once.
    fn step_waiting(&self, view: &View, troubled: &mut Vec<RecordId>) -> Result<()> {
        for lane in Lane::all(&self.workshop.checkout().tier)? {
            if lane.head.is_some()
                && !lane.stage.has_ended()
                && !troubled.contains(&lane.record)
                && let Err(cause) = self.workshop.step(&lane.record, view)
            {
                self.workshop.tell(Note::Warning(format!("{cause}; {}", cause.hint)));
                troubled.push(lane.record);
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

    fn take(&self, task: &Task, number: usize, ready: usize) -> Result<(Lane, Fate)> {
        let (workshop, record) = (self.workshop, &task.record);
        let tier = &workshop.checkout().tier;
        let claim = Running::take(tier, record, "drain")?;
        // Another drain in this checkout may have had the record between our plan and our claim.
        let earlier = Lane::load(tier, record)?.filter(|lane| !lane.stage.has_ended());
        let as_planned = |lane: &Lane| {
            self.resumable(lane, &View::default())
                .is_some_and(|now| now.footprint.is_some() == task.footprint.is_some())
        };
        if !earlier.as_ref().map_or(task.footprint.is_some(), as_planned) {
            return Err(Error::new(Code::PassedOver, "another process has just worked on it", "take other work"));
        }
        let Some(footprint) = task.footprint.clone() else { return self.land(task) };
        let intent = Intent::Reserve { footprint: Some(footprint), take_over: false, queued: true };
        let request = Request { lease: self.lease, ..Request::new(record, intent) };
        let (lane, held) =
            match workshop.open(&request, if self.worker.is_some() { Opener::Worker } else { Opener::Drain }) {
                Err(refused) if refused.backs_off() && earlier.is_some() => {
                    return workshop.release(record, None).and(Err(refused));
                }
                opened => opened?,
            };
        let verb = if earlier.is_some() { "resumed" } else { "opened" };
        workshop
            .tell(Note::Did(format!("[{number}, {ready} ready] {verb} {record} in {}", lane.worktree()?.display())));
        workshop.warn_of_missing_hook(&lane)?;
        self.worker.map_or(Ok((lane.clone(), Fate::Opened)), |worker| self.work(worker, task, &lane, &held, &claim))
    }

    fn work(
        &self,
        worker: &Worker,
        task: &Task,
        lane: &Lane,
        held: &Outcome,
        claim: &Running<'_>,
    ) -> Result<(Lane, Fate)> {
        let (workshop, record) = (self.workshop, &task.record);
        let file = task.file.as_ref().map(|file| file.path.as_str());
        let command = worker.command(&held.claim, file, Some(&lane.worktree()?));
        let ending = worker.supervise(command, claim, Keeper::new(workshop, held, false));
        // The command may have closed the lane itself.
        if Lane::load(&workshop.checkout().tier, record)?.is_none() {
            return Ok((lane.clone(), Fate::Released));
        }
        match ending {
            Ok(Ending::Exited(0)) => self.land(task),
            Ok(Ending::Exited(code)) => {
                self.give_up(task, Fate::HandedBack, &format!("the command exited with {code}"))
            }
            Ok(Ending::Interrupted(_)) => self.give_up(task, Fate::Released, "interrupted"),
            Ok(Ending::Lost(cause)) => self.give_up(task, Fate::Lost, &cause.message),
            // A command that cannot start says nothing of the issue, and would fail on every other.
            Err(cause) => workshop.release(record, None).and(Err(cause)),
        }
    }

    fn land(&self, task: &Task) -> Result<(Lane, Fate)> {
        let workshop = self.workshop;
        match workshop.land(&task.record) {
            Ok(lane) => Ok((lane, Fate::Landed)),
            Err(cause) if self.interruption().is_some() => Err(cause),
            Err(cause) if cause.backs_off() => self.give_up(task, Fate::Lost, &cause.message),
            Err(cause) if matches!(cause.code, Code::Lane | Code::Preflight) => {
                self.give_up(task, Fate::HandedBack, &cause.message)
            }
            // The lane is published, and the next drain proposes it.
            Err(cause) if cause.code == Code::Forge => {
                workshop.tell(Note::Warning(format!("{cause}\n{}", cause.hint)));
                Ok((workshop.lane(&task.record)?, Fate::Landed))
            }
            Err(cause) => Err(cause),
        }
    }

    fn give_up(&self, task: &Task, fate: Fate, why: &str) -> Result<(Lane, Fate)> {
        let hand_back = task.file.as_ref().filter(|_| fate == Fate::HandedBack).map(|file| file.blob);
        let verb = if hand_back.is_some() { "handing back" } else { "giving up" };
        self.workshop.tell(Note::Did(format!("{verb} {}: {why}", task.record)));
        Ok((self.workshop.release(&task.record, hand_back)?, fate))
    }
}
