//! Reading and forgetting the notes that a worktree keeps on each of its reservations.
//!
//! Anybody may read a [`WorkFile`]. Only a `RecordLock` can write one, so that two commands never overwrite each
//! other.

use std::time::Duration;

use super::snapshot::Snapshot;
use crate::error::Result;
use crate::git::Remote;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::work_file::WorkFile;
use crate::workspace::{LocalState, WORK};

impl LocalState {
    /// Reads the notes on `record`'s reservation, if there are any.
    pub fn work_file(&self, record: &RecordId) -> Result<Option<WorkFile>> {
        self.read_json(&format!("{WORK}/{record}"))
    }

    pub fn records_with_work_files(&self) -> Vec<RecordId> {
        self.list(WORK).iter().filter_map(|name| RecordId::parse(name)).collect()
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
