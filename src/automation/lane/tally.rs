//! Adding up what a drain has done, and noticing when its failures are the machine's fault and not the issues'.
//!
//! For example, an agent whose API key has expired fails on every issue. Without this check, the drain would hand back
//! the whole queue, and every other drain would then skip those issues.

use std::collections::BTreeMap;
use std::path::Path;

use super::drain::{Drain, LaneResult};
use super::stored::Lane;
use super::verdict::{MachineFault, WorkedLane};
use crate::automation::ledger::pick::{Exclusion, Picks};
use crate::error::{Code, Error, Result};
use crate::messages::Event;
use crate::rules::data::record::RecordId;
use crate::text::count;

/// How often one drain tries to reserve a record that looks free, and is refused.
const MOST_ATTEMPTS: u32 = 3;
/// After this many suspicious failures in a row, the command or the machine is taken to be at fault.
const MOST_SUSPICIOUS_FAILURES: usize = 3;

/// What one drain has done so far.
#[derive(Default)]
pub(super) struct Tally {
    /// The lanes that have been worked on, in order, with the result of each.
    pub worked: Vec<(Lane, LaneResult)>,
    /// The latest list of ready and excluded issues.
    pub last_plan: Picks,
    /// The records whose waiting lanes could not be stepped. They are not tried again.
    pub failed_steps: Vec<RecordId>,
    /// The error that stops the drain, once the command or the machine is known to be at fault.
    pub fault: Option<Error>,
    refusals: BTreeMap<RecordId, Refusals>,
    /// The records of the latest run of consecutive failures that may be the machine's fault.
    suspicious_failures: Vec<RecordId>,
}

/// The refusals that a drain has met for one record.
#[derive(Default)]
struct Refusals {
    attempts: u32,
    last_reason: String,
}

impl Tally {
    /// Returns the result for a record that this drain has worked on.
    pub fn result_of(&self, record: &RecordId) -> Option<LaneResult> {
        self.worked.iter().find(|(lane, _)| lane.record == *record).map(|&(_, result)| result)
    }

    /// Whether this drain has neither worked on the record nor given up trying to reserve it.
    pub fn may_try(&self, record: &RecordId) -> bool {
        let has_attempts_left = self.refusals.get(record).is_none_or(|refusals| refusals.attempts < MOST_ATTEMPTS);
        self.result_of(record).is_none() && has_attempts_left
    }

    /// Notes a refusal of the record. After a local claim or an oversized reservation, it is not tried again.
    pub fn add_refusal(&mut self, record: &RecordId, cause: Error) {
        let is_final = matches!(cause.code, Code::Claimed | Code::TooLarge);
        let refusals = self.refusals.entry(record.clone()).or_default();
        refusals.attempts += if is_final { MOST_ATTEMPTS } else { 1 };
        refusals.last_reason = cause.message;
    }

    /// Takes the last plan, and brings it up to date: the issues that were worked on are no longer ready, and those
    /// that were refused are excluded.
    pub fn take_remaining_issues(&mut self) -> Picks {
        let mut remaining = std::mem::take(&mut self.last_plan);
        remaining.ready.retain(|ready| self.result_of(&ready.record).is_none());
        remaining.exclude(|ready| {
            let refusals = self.refusals.get(&ready.record)?;
            Some(Exclusion::Unready(refusals.last_reason.clone()))
        });
        remaining
    }
}

impl Drain<'_> {
    /// Adds a lane's result to the tally. If that shows the command or the machine to be at fault, this sets
    /// [`Tally::fault`], which stops the drain.
    pub(super) fn add_to_tally(&self, worked: WorkedLane, tally: &mut Tally) -> Result<()> {
        let WorkedLane { lane, result, machine_fault } = worked;
        let record = lane.record.clone();
        let log_file = lane.log_file()?;
        tally.worked.push((lane, result));

        let Some(machine_fault) = machine_fault else {
            tally.suspicious_failures.clear();
            return Ok(());
        };
        if self.keep_going {
            return Ok(());
        }
        let many = count(MOST_SUSPICIOUS_FAILURES, "issue");
        let why = match machine_fault {
            MachineFault::Certain(why) => {
                tally.fault = Some(stopped_error(&why, &log_file));
                return Ok(());
            }
            MachineFault::ChangedNothing(why) => {
                format!("the command failed on {many} in a row and changed nothing; the last time, {why}")
            }
            MachineFault::Possible(why) => format!("{many} in a row failed; the last time, {why}"),
        };
        tally.suspicious_failures.push(record);
        if tally.suspicious_failures.len() == MOST_SUSPICIOUS_FAILURES {
            tally.fault = Some(stopped_error(&why, &log_file));
            self.undo_hand_backs(tally)?;
        }
        Ok(())
    }

    /// Undoes the hand-backs among the suspicious failures, so that drains take those issues again.
    fn undo_hand_backs(&self, tally: &mut Tally) -> Result<()> {
        let session = &self.lanes.session;
        let undone = self.outage.retry(|| {
            let view = session.last_view(&tally.suspicious_failures)?;
            let mut own_hand_backs = Vec::from_iter(view.reservations.values());
            own_hand_backs.retain(|tip| view.hand_back_stands(tip) && session.me.of_copy(tip).is_some());
            session.undo_hand_backs(&own_hand_backs)
        })?;
        for (lane, result) in &mut tally.worked {
            if *result == LaneResult::HandedBack && tally.suspicious_failures.contains(&lane.record) {
                *result = LaneResult::Released;
            }
        }
        tally.last_plan.excluded.retain(|(record, _)| !undone.contains(record));
        if !undone.is_empty() {
            session.tell(Event::HandBacksUndone(undone));
        }
        Ok(())
    }
}

fn stopped_error(why: &str, log_file: &Path) -> Error {
    let hint =
        format!("see {}, fix the cause and drain again; --keep-going continues despite failures", log_file.display());
    Error::new(Code::Lane, format!("the drain stopped: {why}"), hint)
}
