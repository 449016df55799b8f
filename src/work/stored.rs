//! Reading and writing the notes that a worktree keeps on each of its reservations.
//!
//! Anybody may read a [`WorkFile`]. Only a [`RecordLock`] can write one, so that two commands never overwrite each
//! other.

use std::collections::BTreeSet;
use std::time::Duration;

use super::snapshot::Snapshot;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::work_file::WorkFile;
use crate::error::Result;
use crate::git::Remote;
use crate::local::{LocalState, WORK};
use crate::view::{Fetcher, Turn};

impl LocalState {
    /// Reads the notes on `record`'s reservation, if there are any.
    pub fn work_file(&self, record: &RecordId) -> Result<Option<WorkFile>> {
        self.read_json(&format!("{WORK}/{record}"))
    }

    pub fn records_with_work_files(&self) -> Vec<RecordId> {
        self.list(WORK).iter().filter_map(|name| RecordId::parse(name)).collect()
    }
}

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

impl Snapshot<'_> {
    /// Whether a record's reservation is still the one that this snapshot shows, going by the disk.
    pub fn is_current_for(&self, record: &RecordId) -> Result<bool> {
        let tracking_ref = self.checkout.remote()?.tracking(&Remote::branch(record));
        Ok(self.checkout.repo.resolve(&tracking_ref)? == self.view.reservations.get(record).map(|tip| tip.commit))
    }

    /// Deletes the notes on reservations that are no longer this worktree's, or that expired a week ago. A record that
    /// some command has locked is left for another time.
    pub fn forget_ended_work(&self) -> Result<()> {
        let state = &self.checkout.state;
        let is_still_ours = |tip: &Reservation| {
            self.viewer.is_this_copy(tip) && !tip.is_tombstone() && !self.view.is_spent(tip, self.now)
        };
        for record in state.records_with_work_files() {
            if !self.view.reservations.get(&record).is_some_and(is_still_ours)
                && let Ok(_lock) = state.lock(record.as_str(), Duration::ZERO)
                && self.is_current_for(&record)?
            {
                state.remove(&format!("{WORK}/{record}"))?;
            }
        }
        Ok(())
    }
}
