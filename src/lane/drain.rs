//! A work queue across machines, with nothing but origin between them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::Utc;
use serde::Serialize;

use super::Lanes;
use super::stored::{Lane, Opener, Stage, logs_dir};
use super::verdict::{Doubt, Verdict};
use crate::claim::data::lease::{KEPT, Lease};
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::view::{LedgerFile, View};
use crate::error::{Code, Error, Result};
use crate::ledger::pick::{self, Exclusion, Filter, Picks};
use crate::ledger::{self};
use crate::local::{CLAIMS, Checkout};
use crate::report::Event;
use crate::sys::files;
use crate::text::{Time, count};
use crate::view::Scope;
use crate::work::{MergeCheck, Snapshot};
use crate::worker::local_claim::{ClaimFile, Running};
use crate::worker::{Outage, Worker};

/// How often one drain asks for a record that looks free and is refused.
const TRIES: u32 = 3;
/// So many doubtful failures in a row are the fault of the command or the machine, and not of the issues.
const MOST_DOUBTFUL: usize = 3;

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
    /// Something is wrong with the command or this machine, and would be for every issue.
    Faulty,
}

pub struct Summary {
    pub worked: Vec<(Lane, LaneResult)>,
    /// The last plan, which says why the rest was not taken.
    pub left: Picks,
    pub end: End,
    pub exit_code: u8,
    /// Why it ended as `Faulty`.
    pub fault: Option<Error>,
}

pub struct Drain<'a> {
    pub lanes: &'a Lanes<'a>,
    pub filter: &'a Filter,
    pub worker: Option<&'a Worker>,
    pub lease: Lease,
    pub max: usize,
    pub keep_going: bool,
    pub require_commit: bool,
    pub outage: Outage<'a>,
}

/// A record to work on, from the plan or from a lane that an earlier drain left.
pub(super) struct Task {
    pub record: RecordId,
    /// `None` for one that is only left to land.
    footprint: Option<Vec<RepoPath>>,
    pub file: Option<LedgerFile>,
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
    /// The failures in a row that may be no issue's fault.
    doubtful: Vec<RecordId>,
    fault: Option<Error>,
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
    let (claims, mut claimed) = (checkout.state.list(CLAIMS), BTreeMap::new());
    for ready in picks.ready.iter().filter(|ready| claims.iter().any(|name| name == ready.record.as_str())) {
        claimed.extend(ClaimFile::obstacle(&checkout.state, &ready.record)?.map(|why| (ready.record.clone(), why)));
    }
    picks.exclude(|ready| claimed.get(&ready.record).cloned().map(Exclusion::Unready));
    Ok(picks)
}

/// The records of the lanes that a drain with a command takes up again, before any new one.
pub fn unfinished(checkout: &Checkout, view: &View, filter: &Filter) -> Result<Vec<RecordId>> {
    let mut records = Vec::new();
    for lane in Lane::all(&checkout.state)? {
        if is_resumed(&lane, true)
            && is_wanted(checkout, view, filter, &lane.record)
            && ClaimFile::obstacle(&checkout.state, &lane.record)?.is_none()
        {
            records.push(lane.record);
        }
    }
    Ok(records)
}

/// Whether the filters take a lane's issue. One whose file is gone or unreadable is not left waiting for ever.
fn is_wanted(checkout: &Checkout, view: &View, filter: &Filter, record: &RecordId) -> bool {
    let facts = super::item(checkout, view, record).ok().flatten().and_then(|item| item.facts.ok());
    facts.is_none_or(|facts| filter.objection(record, &facts).is_none())
}

fn is_resumed(lane: &Lane, has_command: bool) -> bool {
    match (lane.stage, lane.opened_by) {
        (Stage::Opening, Opener::Drain | Opener::Worker) => true,
        (Stage::Working | Stage::Landing, Opener::Worker) => has_command,
        _ => false,
    }
}

/// Logs are kept for as long as spent reservations are.
fn prune_logs() {
    let is_old = |log: &PathBuf| {
        log.metadata().and_then(|meta| meta.modified()).is_ok_and(|written| Time::from(written) < Utc::now() - KEPT)
    };
    logs_dir().iter().flat_map(|dir| files::entries(dir)).filter(is_old).for_each(|log| drop(files::remove(&log)));
}

impl Drain<'_> {
    pub fn run(&self) -> Result<Summary> {
        prune_logs();
        let (mut progress, mut is_first) = (Progress::default(), true);
        let end = loop {
            if self.interruption().is_some() {
                break End::Interrupted;
            }
            if progress.fault.is_some() {
                break End::Faulty;
            }
            if progress.worked.len() >= self.max {
                break End::Max;
            }
            // Until the remote has once answered, a failure is more likely a mistake than an outage.
            let first = std::mem::take(&mut is_first).then(|| self.fetch()).transpose();
            let mut advance = |view: Option<View>| self.advance(view.map_or_else(|| self.fetch(), Ok)?, &mut progress);
            match first.and_then(|mut view| self.outage.outlast(|| advance(view.take()))) {
                Ok(true) => {}
                Ok(false) => break End::NothingLeft,
                Err(_) if self.interruption().is_some() => {}
                Err(full) if full.code == Code::Cap => break End::Cap,
                Err(cause) if cause.code == Code::Setup && !progress.worked.is_empty() => {
                    progress.fault = Some(cause.meaning("the drain stopped"));
                }
                Err(cause) => {
                    let done = count(progress.worked.len(), "issue");
                    return Err(
                        cause.meaning(&format!("the drain stopped after {done}, and the same command resumes it"))
                    );
                }
            }
        };
        let Progress { worked, mut left, refused, fault, .. } = progress;
        left.ready.retain(|ready| !worked.iter().any(|(lane, _)| lane.record == ready.record));
        left.exclude(|ready| refused.get(&ready.record).map(|(_, why)| Exclusion::Unready(why.clone())));
        let unlanded = worked.iter().any(|&(_, result)| result == LaneResult::NotLanded);
        let exit_code = self.interruption().unwrap_or(if unlanded || fault.is_some() { Code::Lane.exit() } else { 0 });
        Ok(Summary { worked, left, end, exit_code, fault })
    }

    fn fetch(&self) -> Result<View> {
        self.lanes.session.fetcher.fetch(&[], true)
    }

    /// Tries one record, by a view that was just fetched. Says whether there was one to try.
    fn advance(&self, view: View, progress: &mut Progress) -> Result<bool> {
        let (lanes, checkout) = (self.lanes, self.lanes.checkout());
        self.step_waiting(&view, progress)?;
        let view = Snapshot::of(checkout, self.lanes.session.me.viewer.clone(), view, MergeCheck::Held)?.view;
        progress.left = plan(checkout, &view, self.filter)?;
        let planned = progress.left.ready.iter().map(|ready| Task {
            record: ready.record.clone(),
            footprint: Some(ready.footprint.clone()),
            file: Some(ready.file.clone()),
        });
        let open = Lane::all(&checkout.state)?;
        let resumed = open.iter().filter_map(|lane| self.resumable(lane, &view));
        let resumed = resumed.filter(|task| is_wanted(checkout, &view, self.filter, &task.record));
        let mut untried = resumed.chain(planned).filter(|task| progress.is_untried(&task.record));
        let Some(task) = untried.next() else {
            return Ok(false);
        };
        let number = progress.worked.len() + 1;
        match self.take(&task, number, (number + untried.count()).min(self.max)) {
            Ok(done) => self.count(done, progress)?,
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

    /// Notes how a lane ended, and whether that shows the fault to be no issue's.
    fn count(&self, Verdict { lane, result, doubt }: Verdict, progress: &mut Progress) -> Result<()> {
        let (record, log) = (lane.record.clone(), lane.log_file()?);
        progress.worked.push((lane, result));
        let hint = format!("see {}, mend the cause and drain again; --keep-going goes on regardless", log.display());
        let stop = |why: String| Some(Error::new(Code::Lane, format!("the drain stopped: {why}"), &hint));
        let many = count(MOST_DOUBTFUL, "issue");
        let why = match doubt {
            Some(_) if self.keep_going => return Ok(()),
            Some(Doubt::Certain(why)) => {
                progress.fault = stop(why);
                return Ok(());
            }
            Some(Doubt::ChangedNothing(why)) => {
                format!("the command failed on {many} in a row and changed nothing; the last time, {why}")
            }
            Some(Doubt::Unclear(why)) => format!("{many} in a row failed; the last time, {why}"),
            None => {
                progress.doubtful.clear();
                return Ok(());
            }
        };
        progress.doubtful.push(record);
        if progress.doubtful.len() == MOST_DOUBTFUL {
            progress.fault = stop(why);
            self.take_verdicts_back(progress)?;
        }
        Ok(())
    }

    fn take_verdicts_back(&self, progress: &mut Progress) -> Result<()> {
        let session = &self.lanes.session;
        let undone = self.outage.outlast(|| {
            let view = session.last_view(&progress.doubtful)?;
            let own = view
                .reservations
                .values()
                .filter(|tip| view.hand_back_stands(tip) && session.me.of_copy(tip).is_some());
            session.undo_hand_backs(&Vec::from_iter(own))
        })?;
        for (lane, result) in &mut progress.worked {
            if *result == LaneResult::HandedBack && progress.doubtful.contains(&lane.record) {
                *result = LaneResult::Released;
            }
        }
        progress.left.excluded.retain(|(record, _)| !undone.contains(record));
        if !undone.is_empty() {
            session.tell(Event::HandBacksUndone(undone));
        }
        Ok(())
    }

    pub(super) fn interruption(&self) -> Option<u8> {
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
        is_resumed(lane, self.worker.is_some()).then(|| Task {
            record: lane.record.clone(),
            footprint: (lane.stage != Stage::Landing).then(|| lane.footprint.clone()),
            file: view.ledger.get(&lane.record).cloned(),
        })
    }

    fn take(&self, task: &Task, number: usize, total: usize) -> Result<Verdict> {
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
                // No worker will come to it, so it must not stay reserved.
                Err(cause) if self.interruption().is_some() || cause.code == Code::Setup => {
                    self.worker.iter().for_each(|worker| worker.wind_down());
                    if Lane::load(state, record)?.is_some() {
                        lanes.release(record, None)?;
                    }
                    return Err(cause);
                }
                opened => opened?,
            };
        // The remote has answered, so a later outage gets its whole time.
        self.outage.end();
        let task = &self.recheck(task, earlier.is_some())?;
        let (resumed, worktree) = (earlier.is_some(), lane.worktree()?);
        lanes.tell(Event::Drained { number, total, record: record.clone(), resumed, worktree });
        lanes.warn_of_missing_hook(&lane)?;
        self.worker.map_or(Ok(Verdict::new(lane.clone(), LaneResult::Opened)), |worker| {
            self.work(worker, task, &lane, &held, &claim)
        })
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
}
