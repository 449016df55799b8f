//! The [`Backend`] of the simulation. It works on a [`World`] in memory, and suspends the act at each [`Point`].

use std::cell::RefMut;
use std::collections::BTreeSet;
use std::time::Duration;

use corosensei::Yielder;

use super::world::{BranchUpdate, Fault, PendingPush, Point, RECORDS, Refs, World, WorldState, object_id, record};
use crate::error::{Code, Error, Result};
use crate::git::{Pushed, RefUpdate, Remote};
use crate::object::ObjectId;
use crate::rules::data::history::Merge;
use crate::rules::data::message::Claim;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::recorded_work::RecordedWork;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::verdict::{Verdict, Verdicts};
use crate::rules::data::view::RequestView;
use crate::rules::plan::Progress;
use crate::rules::testing::at;
use crate::text::Time;
use crate::transaction::backend::Backend;

/// Connects one act to the simulated world.
pub struct FakeBackend<'a> {
    pub world: &'a World,
    /// The index of the copy that runs the act.
    pub copy: usize,
    /// The number by which the promises know the act.
    pub act: usize,
    pub yielder: &'a Yielder<Fault, Point>,
}

/// One copy's lock on some records. It is released when it is dropped, which also happens when the act is killed.
pub struct FakeLock {
    world: World,
    copy: usize,
    records: Vec<RecordId>,
}

impl Drop for FakeLock {
    fn drop(&mut self) {
        self.world.0.borrow_mut().copies[self.copy].locked.retain(|record| !self.records.contains(record));
    }
}

fn connection_cut() -> Error {
    Error::new(Code::Network, "the connection was cut", "")
}

fn rejected() -> Pushed {
    Pushed::Rejected(Error::new(Code::Rejected, "fetch first", ""))
}

impl FakeBackend<'_> {
    /// Borrows the world. The borrow must end before the act is suspended, or no other act could run.
    fn state(&self) -> RefMut<'_, WorldState> {
        self.world.0.borrow_mut()
    }

    /// Suspends the act at `point`. Returns an error if the test resumes it with a fault.
    fn reach(&self, point: Point) -> Result<()> {
        if self.yielder.suspend(point) == Fault::None { Ok(()) } else { Err(connection_cut()) }
    }

    /// Notes where each branch is on the remote as the push starts. Returns `None` if an update is not a fast-forward.
    fn begin_push(&self, reservations: &[RefUpdate], has_lane: bool) -> Option<PendingPush> {
        let state = &mut *self.state();
        let mut updates = Vec::new();
        for update in reservations {
            let record = state.commits[&update.to].record.clone();
            let old = state.refs.get(&record).copied();
            if old.is_some_and(|old| !state.descends(update.to, old)) {
                return None;
            }
            let old_tip = old.map(|id| &state.commits[&id]);
            state.promises.pushing(self.act, &state.commits[&update.to], old_tip, state.copies[self.copy].skew);
            updates.push(BranchUpdate { record, old, new: update.to });
        }
        state.promises.connected(self.act, true);
        Some(PendingPush { copy: self.copy, updates, has_lane })
    }
}

impl Backend for FakeBackend<'_> {
    type Lock = FakeLock;

    fn now(&self) -> Time {
        let state = self.state();
        state.now + state.copies[self.copy].skew
    }

    fn pause(&self, at_most: Duration) {
        self.yielder.suspend(Point::Pause(at_most));
    }

    fn lock(&self, records: &[RecordId]) -> Result<FakeLock> {
        while records.iter().any(|record| self.state().copies[self.copy].locked.contains(record)) {
            self.yielder.suspend(Point::Lock);
        }
        self.state().copies[self.copy].locked.extend(records.iter().cloned());
        Ok(FakeLock { world: self.world.clone(), copy: self.copy, records: records.to_vec() })
    }

    fn last_fetch(&self, _: &Request) -> Result<RequestView> {
        let state = self.state();
        Ok(state.view(self.copy, &state.copies[self.copy].tracking_refs, &BTreeSet::new()))
    }

    fn fetch(&self, _: &Request) -> Result<RequestView> {
        self.reach(Point::Connect)?;
        self.state().promises.connected(self.act, false);
        let mut refs = Refs::new();
        for number in 1..=RECORDS {
            self.reach(Point::Read(number))?;
            refs.extend(self.state().refs.get(&record(number)).map(|&id| (record(number), id)));
        }
        self.reach(Point::ReadDefaultBranch)?;
        let finished = self.state().finished.clone();
        self.reach(Point::Receive)?;
        let view = self.state().view(self.copy, &refs, &finished);
        self.state().copies[self.copy].tracking_refs = refs;
        Ok(view)
    }

    fn merged(&self, tips: &[&Reservation], _: &RequestView) -> Result<Vec<(RecordId, MergeState)>> {
        self.reach(Point::Judge)?;
        let copy = &self.state().copies[self.copy];
        let mut merged = Vec::new();
        for tip in tips {
            let merged_paths = tip.footprint().iter().filter(|path| copy.merged_paths.contains(*path));
            let paths = Vec::from_iter(merged_paths.cloned());
            if copy.merged_records.contains(&tip.record) {
                merged.push((tip.record.clone(), MergeState::Merged(Merge { commit: tip.commit, at: at(0) })));
            } else if !paths.is_empty() {
                merged.push((tip.record.clone(), MergeState::PartlyMerged { paths, branch: None, is_doubtful: false }));
            }
        }
        Ok(merged)
    }

    fn merged_here(&self, tip: &Reservation, view: &RequestView) -> Result<MergeState> {
        Ok(self.merged(&[tip], view)?.pop().map(|(_, state)| state).unwrap_or_default())
    }

    fn record_work(&self, claim: &mut Claim, _: &[RepoPath], _: &RequestView) {
        claim.details.work = Some(RecordedWork::default());
    }

    fn trials(&self, _: &RecordId, refused: &[&Overlap], _: &RequestView) -> Result<Verdicts> {
        let state = &mut *self.state();
        let paths = BTreeSet::from_iter(refused.iter().map(|overlap| overlap.shared().to_owned()));
        let clean = Verdict { ours: paths.clone().into(), theirs: paths.into(), ..Verdict::default() };
        let mut trials = Verdicts::new();
        for overlap in refused {
            if state.copies[self.copy].merges_with.contains(&overlap.by.record) {
                state.promises.merges_cleanly(self.act, &overlap.by.record);
                // There are three ways for a verdict to allow an overlap, and the rival's commit chooses one.
                let verdict = match overlap.by.commit.as_bytes()[0] % 3 {
                    0 => Verdict { inherited: (*clean.ours).clone(), ..Verdict::default() },
                    1 => Verdict { is_in_worktree: true, ..Verdict::default() },
                    _ => clean.clone(),
                };
                trials.insert(overlap.by.commit, verdict);
            }
        }
        Ok(trials)
    }

    fn progress(&self, _: &RecordId, _: ObjectId, _: &RequestView) -> Result<Progress> {
        Ok(Progress::default())
    }

    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        let state = self.state();
        Ok(state.copies[self.copy].confirmed.get(record).map(|id| state.commits[id].clone()))
    }

    fn note_confirmed(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        self.reach(Point::Note)?;
        let state = &mut *self.state();
        state.copies[self.copy].confirmed.remove(record);
        if let Some(id) = commit {
            state.promises.confirmed(self.act, &state.commits[&id]);
            state.copies[self.copy].confirmed.insert(record.clone(), id);
        }
        Ok(())
    }

    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId> {
        let commit = object_id((claim.message(), parent));
        let written = Reservation {
            record: claim.record.clone(),
            commit,
            parent,
            content: Ok(claim.clone().into()),
            committed_at: None,
            first_seen: None,
            finished: false,
            confirmed: None,
            work: MergeState::Unknown,
        };
        self.state().commits.insert(commit, written);
        Ok(commit)
    }

    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed> {
        if self.reach(Point::Push).is_err() {
            return Ok(Pushed::Failed(connection_cut()));
        }
        let Some(push) = self.begin_push(reservations, lane.is_some()) else { return Ok(rejected()) };
        match self.yielder.suspend(Point::Commit) {
            Fault::None => {}
            Fault::Cut => return Ok(Pushed::Failed(connection_cut())),
            Fault::Linger => {
                self.state().lingering.push(push);
                return Ok(Pushed::Failed(connection_cut()));
            }
        }
        let has_landed = self.state().commit(&push);
        if self.reach(Point::Reply).is_err() {
            return Ok(Pushed::Failed(connection_cut()));
        }
        if !has_landed {
            return Ok(rejected());
        }
        let mut created = Vec::new();
        for update in &push.updates {
            self.state().copies[self.copy].tracking_refs.insert(update.record.clone(), update.new);
            if update.old.is_none() {
                created.push(Remote::head(&Remote::branch(&update.record)));
            }
        }
        Ok(Pushed::Landed { created })
    }
}
