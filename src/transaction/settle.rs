//! Settling this worktree's other reservations after a command has changed one.
//!
//! Others release merged work only on proof, and may have none. The holder's clone knows, so it releases that work
//! itself, and records any further work that others would miss. It also tells the holder, once, about each reservation
//! that has ended without them.

use std::time::Duration;

use super::real_backend::RealBackend;
use super::session::Session;
use super::steps::Transaction;
use crate::error::{Error, Result};
use crate::last_fetch::Scope;
use crate::messages::Event;
use crate::rules::data::message::Claim;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::view::View;
use crate::rules::plan::Progress;
use crate::rules::refusal::Refusal;
use crate::work::Snapshot;
use crate::workspace::LANES;

impl Session<'_> {
    /// Settles every reservation of this worktree but those of `just_changed`. The command's own work is done by now,
    /// so a failure is only a warning.
    pub fn settle(&self, just_changed: &[RecordId]) {
        self.release_left_behind(just_changed);
        for record in self.own_records().iter().filter(|record| !just_changed.contains(record)) {
            if let Err(cause) = self.release_if_merged(record).and_then(|()| self.keep_if_misjudged(record)) {
                self.tell(Event::Trouble(cause.context(&format!("could not settle whether {record} has been merged"))));
            }
        }
    }

    /// Releases the reservations of worktrees that have been removed together with their branches, apart from those of
    /// `spared`. A failure is only a warning.
    pub fn release_left_behind(&self, spared: &[RecordId]) {
        let state = &self.checkout().state;
        let release = || {
            let snapshot = self.snapshot(Scope::All(&[]))?;
            let mut claims = Vec::new();
            for tip in snapshot.held().filter(|tip| self.me.is_mine(tip) && !spared.contains(&tip.record)) {
                let claim = tip.open_claim().filter(|claim| state.removed_worktree(&claim.copy).is_some());
                if let Some(claim) = claim
                    && snapshot.is_deleted_here(claim)?
                {
                    claims.push(claim);
                }
            }
            self.release_if_deleted_there(&snapshot, &claims)?;
            let is_recent = |tip: &&Reservation| !snapshot.view.is_spent(tip, snapshot.now);
            let open = snapshot.view.reservations.values().filter(is_recent).filter_map(Reservation::open_claim);
            state.forget_removed_worktrees(open.map(|claim| &claim.copy))
        };
        if state.has_removed_worktrees()
            && let Err(cause) = release()
        {
            self.tell(Event::Trouble(cause.context("the reservation of a removed worktree was not released")));
        }
    }

    /// Releases each of `claims` whose branch the remote lacks. Their branches have been deleted in this clone.
    pub fn release_if_deleted_there(&self, snapshot: &Snapshot<'_>, claims: &[&Claim]) -> Result<()> {
        self.fetcher.fetch_branches_of(claims, &snapshot.view.id_rules, false)?;
        for claim in claims {
            // Merged work is released as such, when it is settled.
            let is_merged = snapshot.view.reservations.get(&claim.record).is_some_and(|tip| snapshot.is_merged(tip));
            if !is_merged && snapshot.checkout.is_deleted_there(claim)? {
                self.perform(&Request::new(&claim.record, Verb::Release { take_over: true, hand_back: None }))?;
                self.tell(Event::Abandoned(claim.record.clone(), "deleted"));
            }
        }
        Ok(())
    }

    /// Lists the records that this worktree has reserved and has not seen end. Lanes look after their own.
    pub fn own_records(&self) -> Vec<RecordId> {
        let state = &self.checkout().state;
        let lanes = state.list(LANES);
        let mut records = state.confirmed_records(&self.me.copy);
        records.retain(|record| !lanes.iter().any(|lane| lane == record.as_str()));
        records
    }

    /// Renews a reservation if others would take it for merged, and this worktree has work that they cannot see.
    fn keep_if_misjudged(&self, record: &RecordId) -> Result<()> {
        let Snapshot { view, viewer, merges, branch, now, .. } =
            &self.snapshot(Scope::Only(std::slice::from_ref(record)))?;
        let own = view.reservations.get(record).filter(|tip| viewer.is_this_copy(tip) && tip.is_live(*now));
        let Some(tip) = own else { return Ok(()) };
        let as_seen = Progress { state: merges.state_of(tip, view, *now), ..Progress::default() };
        if !as_seen.frees_any(tip.footprint())
            || matches!(branch.state_of_own(tip, view, merges)?, MergeState::Merged(_) | MergeState::Doubtful(_))
        {
            return Ok(());
        }
        let left = branch.newer_record(tip, view, merges)?.filter(|work| work.whole.is_some());
        if left.is_some_and(|work| as_seen.frees_any(&Vec::from_iter(work.by_path.into_keys()))) {
            self.perform(&Request::new(record, Verb::Renew))?;
        }
        Ok(())
    }

    /// Releases what this worktree knows to be merged.
    fn release_if_merged(&self, record: &RecordId) -> Result<()> {
        let state = &self.checkout().state;
        // Another command that has the record will settle it.
        let Ok(_lock) = state.lock(record.as_str(), Duration::ZERO) else { return Ok(()) };
        let mut snapshot = self.snapshot(Scope::Only(std::slice::from_ref(record)))?;
        // Somebody who only typed paths for a ticket, and then finished that ticket, needs no reminder.
        if state.work_file(record)?.is_some()
            || snapshot.view.reservations.get(record).is_some_and(Reservation::is_tombstone)
        {
            self.tell_if_ended(record, &mut snapshot.view)?;
        }
        let tip = snapshot.view.reservations.get(record).filter(|tip| !snapshot.view.is_spent(tip, snapshot.now));
        let Some(tip) = tip else { return state.note_confirmed(&self.me.copy, record, None) };
        if self.me.of_copy(tip).is_none() || !tip.is_held(snapshot.now) {
            return Ok(());
        }
        let merged = snapshot.branch.state_of_own(tip, &snapshot.view, &snapshot.merges)?;
        if !matches!(merged, MergeState::Merged(_) | MergeState::PartlyMerged { .. }) {
            return Ok(());
        }

        let judged = tip.commit;
        let request = Request::release(record);
        let backend = RealBackend::new(self, snapshot.branch, Some(snapshot.merges), true);
        let view = backend.with_rules(snapshot.view, &request)?;
        let released =
            Transaction::new(&backend, &self.me, &request, None).release_merged(view, &[(record.clone(), merged)]);
        let mut view = released.map_err(|failure| self.explain(failure, &request))?.view;
        if let Some(tip) = view.reservations.get(record).filter(|tip| tip.parent == Some(judged))
            && let MergeState::PartlyMerged { paths, .. } = &tip.work
        {
            self.tell(Event::PartlyMerged(record.clone(), paths.clone()));
        }
        self.tell_if_ended(record, &mut view)
    }

    /// If `error` has told the holder why a reservation ended, makes sure that they are not told again.
    pub fn note_told(&self, error: &Error) {
        if let Some(Refusal::Merged(record) | Refusal::Closed(record, _)) = error.refusal() {
            // Without this, they only hear it twice.
            let _ = self.checkout().state.note_confirmed(&self.me.copy, record, None);
        }
    }

    /// Tells the holder why their reservation of `record` has ended, if it has, and they neither released it nor have
    /// been told. The caller must hold the record's lock.
    pub fn tell_if_ended(&self, record: &RecordId, view: &mut View) -> Result<()> {
        self.explain_tombstone(record, view)?;
        let Some(tip) = view.reservations.get(record).filter(|tip| self.me.of_copy(tip).is_some()) else {
            return Ok(());
        };
        let why = match view.finished_as(record) {
            Some(status) => Refusal::Finished(record.clone(), status),
            None if tip.is_merged() || (tip.finished && !tip.is_tombstone()) => Refusal::of_merged(view, record),
            None => return Ok(()),
        };
        if self.confirmed(record)?.is_some() {
            self.tell(Event::Ended(self.wording().refusal(&why, &Verb::Renew)));
            self.checkout().state.note_confirmed(&self.me.copy, record, None)?;
        }
        Ok(())
    }
}
