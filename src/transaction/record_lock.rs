//! The lock under which a worktree changes a reservation, and its notes on that reservation.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::fetch::{Fetcher, Turn};
use crate::rules::data::record::RecordId;
use crate::rules::data::work_file::WorkFile;
use crate::workspace::{LocalState, WORK};

/// A lock that makes a worktree's commands on the same records take turns. It is freed when it is dropped, or when its
/// process ends.
pub struct RecordLock<'a> {
    state: &'a LocalState,
    _turns: Vec<Turn>,
}

impl<'a> RecordLock<'a> {
    /// Locks all of `records`, and waits for any command that has one of them.
    pub fn take(fetcher: &Fetcher<'a>, records: &[RecordId]) -> Result<Self> {
        // Locks are taken in one order, so that two commands on the same records cannot wait for each other.
        let in_order = BTreeSet::from_iter(records);
        let turns = in_order.into_iter().map(|record| fetcher.lock(record.as_str())).collect::<Result<_>>()?;
        Ok(Self { state: &fetcher.checkout.state, _turns: turns })
    }

    /// Saves the notes on one of the locked records. Notes that say nothing are not created.
    pub fn save(&self, record: &RecordId, file: &WorkFile) -> Result<()> {
        if self.state.work_file(record)?.unwrap_or_default() == *file {
            return Ok(());
        }
        self.state.write_json(&format!("{WORK}/{record}"), file)
    }
}
