//! `git abcd drain`: working through the ledger's issues, with one lane for each.
//!
//! Drains on any number of machines can share one queue. They coordinate only through the remote: each one fetches,
//! picks an issue, and tries to reserve it. A drain that is refused moves on to another issue.

use std::path::Path;

use chrono::Utc;
use serde::Serialize;

use super::Lanes;
use super::ledger_item;
use super::queue::{drain_resumes, matches_filter};
pub use super::queue::{plan, unfinished};
use super::stored::{Lane, OpenedBy, Stage, logs_dir};
use super::tally::Tally;
use super::verdict::WorkedLane;
use crate::automation::ledger::pick::{self, Filter, Picks};
use crate::automation::worker::local_claim::RunningClaim;
use crate::automation::worker::{Outage, Worker};
use crate::error::{Code, Error, Result};
use crate::fetch::{OtherBranches, Wants};
use crate::last_fetch::Scope;
use crate::messages::Event;
use crate::rules::data::lease::{KEPT, Lease};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::view::{LedgerFile, View};
use crate::rules::outcome::Outcome;
use crate::sys::files;
use crate::text::{Time, count};
use crate::work::{MergeCheck, Snapshot};

/// What became of one issue in a drain.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LaneResult {
    /// The drain has no command, so it opened the lane and left it to the user.
    Opened,
    /// The work is published.
    Landed,
    /// The work is done and still reserved, but it could not be committed or pushed. The next drain tries again.
    NotLanded,
    /// The default branch finished the record while the command ran.
    Finished,
    /// The work failed, so the issue was released. Drains skip it until its ledger file changes.
    HandedBack,
    /// The issue was released for a reason that says nothing about it, such as Ctrl-C. Any drain may take it again.
    Released,
    /// The reservation was lost.
    Lost,
}

/// Why a drain ended.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// No issue is left to try.
    NothingLeft,
    /// The user has as many reservations as the cap allows.
    Cap,
    /// The drain has worked on as many issues as `--max` allows.
    Max,
    /// A signal arrived.
    Interrupted,
    /// Something is wrong with the command or this machine, and every other issue would fail too.
    Faulty,
}

/// The result of a whole drain.
pub struct Summary {
    /// The lanes that were worked on, in order, with the result of each.
    pub worked: Vec<(Lane, LaneResult)>,
    /// The issues that were not taken: those that are still ready, and the excluded ones with their reasons.
    pub left: Picks,
    pub end: StopReason,
    pub exit_code: u8,
    /// The error that explains [`StopReason::Faulty`].
    pub fault: Option<Error>,
}

/// A drain that is ready to run, with its options.
pub struct Drain<'a> {
    pub lanes: &'a Lanes<'a>,
    /// Which issues to take.
    pub filter: &'a Filter,
    /// The command to run in each lane. With `None`, the drain only opens lanes.
    pub worker: Option<&'a Worker>,
    /// The lease for each reservation.
    pub lease: Lease,
    /// How many issues to work on at most.
    pub max: usize,
    /// Whether to go on even if the command or the machine seems to be at fault.
    pub keep_going: bool,
    /// Whether a command that succeeds without making a commit counts as a failure.
    pub require_commit: bool,
    pub outage: Outage<'a>,
}

/// A record for the drain to work on. It comes from the plan, or from a lane that an earlier drain left.
pub(super) struct Task {
    pub record: RecordId,
    /// The files to reserve. It is `None` if the work is done, and the lane only has to be landed.
    footprint: Option<Vec<RepoPath>>,
    /// The record's file in the ledger. A hand-back names this version of it.
    pub file: Option<LedgerFile>,
}

impl Task {
    /// Returns the task that resumes an existing lane.
    fn resuming(lane: &Lane, view: &View) -> Self {
        let footprint = if lane.stage == Stage::Landing { None } else { Some(lane.footprint.clone()) };
        Self { record: lane.record.clone(), footprint, file: view.ledger.get(&lane.record).cloned() }
    }
}

impl Drain<'_> {
    /// Works on one issue after another, until there is a reason to stop.
    pub fn run(&self) -> Result<Summary> {
        remove_old_logs();
        let mut tally = Tally::default();
        let end = self.run_until_end(&mut tally)?;

        let left = tally.take_remaining_issues();
        let has_unlanded_work = tally.worked.iter().any(|&(_, result)| result == LaneResult::NotLanded);
        let exit_code = match self.interruption() {
            Some(code) => code,
            None if has_unlanded_work || tally.fault.is_some() => Code::Lane.exit(),
            None => 0,
        };
        Ok(Summary { worked: tally.worked, left, end, exit_code, fault: tally.fault })
    }

    /// Runs the main loop, and returns why it ended.
    fn run_until_end(&self, tally: &mut Tally) -> Result<StopReason> {
        let mut is_first_round = true;
        loop {
            if self.interruption().is_some() {
                return Ok(StopReason::Interrupted);
            }
            if tally.fault.is_some() {
                return Ok(StopReason::Faulty);
            }
            if tally.worked.len() >= self.max {
                return Ok(StopReason::Max);
            }
            match self.fetch_and_try_next(is_first_round, tally) {
                Ok(true) => {}
                Ok(false) => return Ok(StopReason::NothingLeft),
                // The signal probably caused the error, and the next round ends the drain.
                Err(_) if self.interruption().is_some() => {}
                Err(cause) if cause.code == Code::Cap => return Ok(StopReason::Cap),
                // This becomes part of the summary, so that the issues that were worked on are still reported.
                Err(cause) if cause.code == Code::Setup && !tally.worked.is_empty() => {
                    tally.fault = Some(cause.context("the drain stopped"));
                }
                Err(cause) => {
                    let done = count(tally.worked.len(), "issue");
                    let consequence = format!("the drain stopped after {done}, and the same command resumes it");
                    return Err(cause.context(&consequence));
                }
            }
            is_first_round = false;
        }
    }

    /// Returns the exit code for the signal that has arrived, if any. Only a drain with a command catches signals.
    pub(super) fn interruption(&self) -> Option<u8> {
        self.worker?.interruption()
    }

    /// Allows a little time to release a reservation, if a signal has cut the deadline short.
    pub(super) fn allow_time_to_release(&self) {
        if let Some(worker) = self.worker {
            worker.allow_time_to_release();
        }
    }

    fn fetch(&self) -> Result<View> {
        self.lanes.session.fetcher.fetch(Wants { lanes: true, branches: OtherBranches::IfPossible, ..Wants::default() })
    }

    /// Fetches and tries one record, and retries both during an outage. Returns whether there was a record to try.
    fn fetch_and_try_next(&self, is_first_round: bool, tally: &mut Tally) -> Result<bool> {
        // The very first fetch is not retried. Until the remote has answered once, a failure is more likely to be a
        // mistake than an outage.
        let mut first_view = if is_first_round { Some(self.fetch()?) } else { None };
        self.outage.retry(|| {
            let view = match first_view.take() {
                Some(view) => view,
                None => self.fetch()?,
            };
            self.try_next(view, tally)
        })
    }

    /// Tries one record, which is chosen from a view that was just fetched. Returns whether there was a record to try.
    fn try_next(&self, view: View, tally: &mut Tally) -> Result<bool> {
        let checkout = self.lanes.checkout();
        self.step_waiting_lanes(&view, tally)?;
        let viewer = self.lanes.session.me.viewer.clone();
        let view = Snapshot::of(checkout, viewer, view, MergeCheck::Held)?.view;
        tally.last_plan = plan(checkout, &view, &self.lanes.session.wording(), self.filter)?;
        let tasks = self.remaining_tasks(&view, tally)?;
        let Some(task) = tasks.first() else { return Ok(false) };

        let number = tally.worked.len() + 1;
        let total = (tally.worked.len() + tasks.len()).min(self.max);
        match self.perform_task(task, number, total) {
            Ok(worked) => self.add_to_tally(worked, tally)?,
            Err(cause) if cause.backs_off() || cause.code == Code::TooLarge => {
                self.lanes.tell(Event::PassedOver { record: task.record.clone(), cause: cause.clone() });
                tally.add_refusal(&task.record, cause);
            }
            Err(cause) => return Err(cause),
        }
        Ok(true)
    }

    /// Renews the lanes that wait to be merged or landed, and ends those that have been merged. A lane that fails is
    /// reported once, and does not stop the others.
    fn step_waiting_lanes(&self, view: &View, tally: &mut Tally) -> Result<()> {
        let state = &self.lanes.checkout().state;
        for lane in Lane::all(state)? {
            let is_waiting = lane.head.is_some() || tally.result_of(&lane.record) == Some(LaneResult::NotLanded);
            if !is_waiting || lane.stage.has_ended() || tally.failed_steps.contains(&lane.record) {
                continue;
            }
            let Err(cause) = self.lanes.step(&lane.record, view) else { continue };
            // It is no failure if another process in this checkout has just removed the lane.
            if Lane::load(state, &lane.record)?.is_some() {
                self.lanes.tell(Event::Trouble(cause));
                tally.failed_steps.push(lane.record);
            }
        }
        Ok(())
    }

    /// Lists what this drain can still try, in order: first the lanes to resume, and then the issues of the last plan.
    fn remaining_tasks(&self, view: &View, tally: &Tally) -> Result<Vec<Task>> {
        let checkout = self.lanes.checkout();
        let mut tasks = Vec::new();
        for lane in Lane::all(&checkout.state)? {
            if self.resumes(&lane) && matches_filter(checkout, view, self.filter, &lane.record) {
                tasks.push(Task::resuming(&lane, view));
            }
        }
        for ready in &tally.last_plan.ready {
            tasks.push(Task {
                record: ready.record.clone(),
                footprint: Some(ready.footprint.clone()),
                file: Some(ready.file.clone()),
            });
        }
        tasks.retain(|task| tally.may_try(&task.record));
        Ok(tasks)
    }

    /// Whether this drain resumes an existing lane.
    fn resumes(&self, lane: &Lane) -> bool {
        drain_resumes(lane, self.worker.is_some())
    }

    /// Claims and reserves the task's record, runs the command in its lane, and lands the lane. The task is shown to
    /// the user as issue `number` of `total`.
    fn perform_task(&self, task: &Task, number: usize, total: usize) -> Result<WorkedLane> {
        let record = &task.record;
        let state = &self.lanes.checkout().state;
        let local_claim = RunningClaim::take(state, record, "drain", self.lanes.session.wording().audience)?;
        // Another drain in this checkout may have worked on the record between our plan and our local claim.
        let existing = Lane::load(state, record)?.filter(|lane| !lane.stage.has_ended());
        if !self.is_as_planned(task, existing.as_ref()) {
            return Err(Error::new(Code::PassedOver, "another process has just worked on it", "take other work"));
        }
        let Some(footprint) = task.footprint.clone() else { return self.land(task) };

        let resumed = existing.is_some();
        let (lane, reserved) = self.open_lane(record, footprint, resumed)?;
        // The remote has answered, so a later outage gets its whole time.
        self.outage.reset();
        let task = self.recheck_ledger(task, resumed)?;
        let worktree = lane.worktree()?;
        self.lanes.tell(Event::Drained { number, total, record: record.clone(), resumed, worktree });
        self.lanes.warn_of_missing_hook(&lane)?;
        match self.worker {
            Some(worker) => self.work(worker, &task, &lane, &reserved, &local_claim),
            None => Ok(WorkedLane::new(lane, LaneResult::Opened)),
        }
    }

    /// Whether the record's open lane, or the lack of one, still fits the task that was planned for it.
    fn is_as_planned(&self, task: &Task, existing: Option<&Lane>) -> bool {
        let is_only_landing = task.footprint.is_none();
        match existing {
            Some(lane) => self.resumes(lane) && (lane.stage == Stage::Landing) == is_only_landing,
            None => !is_only_landing,
        }
    }

    /// Reserves the record, and opens or resumes its lane.
    fn open_lane(&self, record: &RecordId, footprint: Vec<RepoPath>, is_resumed: bool) -> Result<(Lane, Outcome)> {
        let verb = Verb::Reserve { footprint: Some(footprint), take_over: false, queued: true };
        let request = Request { lease: self.lease, ..Request::new(record, verb) };
        let opened_by = if self.worker.is_some() { OpenedBy::Worker } else { OpenedBy::Drain };
        let cause = match self.lanes.open(&request, opened_by) {
            Ok(opened) => return Ok(opened),
            Err(cause) => cause,
        };
        if cause.backs_off() && is_resumed {
            // The record can no longer be reserved, so the lane that an earlier drain left is closed.
            self.lanes.release(record, None)?;
        } else if self.interruption().is_some() || cause.code == Code::Setup {
            // No command is going to run in the lane, so the record must not stay reserved.
            self.allow_time_to_release();
            if Lane::load(&self.lanes.checkout().state, record)?.is_some() {
                self.lanes.release(record, None)?;
            }
        }
        Err(cause)
    }

    /// Updates the task from the ledger that reserving has just fetched, because the issue's file may have changed
    /// since the plan was made. If no drain may work on the issue any more, this releases it and fails.
    fn recheck_ledger(&self, task: &Task, is_resumed: bool) -> Result<Task> {
        let record = &task.record;
        let mut view = self.lanes.session.last_view(std::slice::from_ref(record))?;
        let file = view.ledger.remove(record);
        let has_changed = file.as_ref().map(|file| file.blob) != task.file.as_ref().map(|file| file.blob);
        // A resumed lane did not come from the plan, so this drain has not checked its file yet.
        if (is_resumed || has_changed)
            && let Some(why) = self.why_not_drainable(record)?
        {
            self.lanes.release(record, None)?;
            return Err(Error::new(Code::PassedOver, why, "take other work"));
        }
        Ok(Task { record: record.clone(), footprint: task.footprint.clone(), file })
    }

    /// Returns the ledger's reason why no drain may work on the record, for example that it is blocked.
    fn why_not_drainable(&self, record: &RecordId) -> Result<Option<String>> {
        let checkout = self.lanes.checkout();
        let view = checkout.view(Scope::All(&[]), Utc::now())?;
        let Some(item) = ledger_item(checkout, &view, record)? else { return Ok(None) };
        match item.facts {
            Ok(facts) => Ok(pick::why_not_for_drain(&facts, &view)),
            Err(why_unreadable) => Ok(Some(why_unreadable)),
        }
    }
}

/// Removes old logs of lanes, and ignores failures. A log is kept for as long as an ended reservation is.
fn remove_old_logs() {
    let Ok(dir) = logs_dir() else { return };
    for log_file in files::entries(&dir) {
        if is_old(&log_file) {
            let _ = files::remove(&log_file);
        }
    }
}

fn is_old(log_file: &Path) -> bool {
    let modified = log_file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| Time::from(modified) < Utc::now() - KEPT)
}
