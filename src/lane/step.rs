//! A lane's life outside landing: opening it, keeping it reserved, and ending it.

use chrono::Utc;

use super::Lanes;
use super::stored::{Lane, Opener, Stage};
use crate::claim::data::branch::WorkBranch;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::error::{Code, Error, Result};
use crate::forge::{GitHub, PullRequest, PullState};
use crate::object::ObjectId;
use crate::report::Event;
use crate::worker::renewal;

impl Lanes<'_> {
    pub(super) fn lane(&self, record: &RecordId) -> Result<Lane> {
        Lane::require(&self.checkout().state, record)
    }

    /// Reserves as `request` asks, and opens the record's lane or resumes it.
    pub fn open(&self, request: &Request, opener: Opener) -> Result<(Lane, Outcome)> {
        let (record, state) = (&request.records[0], &self.checkout().state);
        let _lock = self.lock(record)?;
        let earlier = Lane::load(state, record)?;
        // A person goes back to what they left. A drain starts afresh.
        let resumable =
            |lane: &Lane| !lane.stage.has_ended() || (lane.stage, opener) == (Stage::Released, Opener::Build);
        let prefix = self.checkout().lane_prefix()?;
        let mut lane = earlier.clone().filter(resumable).unwrap_or_else(|| Lane::new(record, opener, prefix.clone()));
        if let (Stage::Opening, Verb::Reserve { footprint, .. }) = (lane.stage, &request.verb) {
            lane.footprint = footprint.clone().unwrap_or_default();
            lane.save(state)?;
        }
        let named =
            Request { branch: WorkBranch::new(&lane.branch(), false), skip_merge_check: true, ..request.clone() };
        let outcome = match self.session.perform_one(&named) {
            Err(error) if error.code != Code::UnknownOutcome => {
                earlier.map_or_else(|| lane.forget(state), |earlier| earlier.save(state))?;
                return Err(error);
            }
            outcome => outcome?,
        };
        // The record is open again. A lane that was merged would be ended by its next step.
        if self.is_merged(&lane)? {
            lane = Lane::new(record, opener, prefix);
        }
        if let Some(mut spent) = earlier.filter(|earlier| earlier.run != lane.run) {
            self.clear_away(&mut spent, None, "git worktree remove")?;
        }
        lane.remember(&Event::acted(&outcome), Utc::now());
        lane.footprint.clone_from(&outcome.claim.footprint);
        lane.allow_own_overlap |= request.allow_own_overlap;
        lane.opened_by = opener;
        self.check_out(&mut lane)?;
        if matches!(lane.stage, Stage::Opening | Stage::Released) {
            lane.stage = Stage::Working;
            lane.save(state)?;
        }
        Ok((lane, outcome))
    }

    /// Makes the lane's next move, by a `view` that was just fetched with the lanes. It never publishes.
    pub fn step(&self, record: &RecordId, view: &View) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let mut lane = self.lane(record)?;
        self.tend(&mut lane, view, false)?;
        Ok(lane)
    }

    /// Ends the lane if its work is over, and otherwise keeps it reserved. Returns its pull request.
    pub(super) fn tend(&self, lane: &mut Lane, view: &View, landing: bool) -> Result<Option<PullRequest>> {
        if lane.stage.has_ended() {
            return self.tidy(lane, None).map(|()| None);
        }
        let record = lane.record.clone();
        // While gh cannot answer, the lane must still be renewed.
        let request = self.pull_request(lane).unwrap_or_else(|cause| {
            if !landing {
                self.tell(Event::PullRequestUnchecked { record: record.clone(), cause });
            }
            None
        });
        let merged = request.as_ref().filter(|request| request.state == PullState::Merged).map(|request| request.head);
        let was_released =
            |tip: &Reservation| tip.is_merged() && lane.head.is_some() && self.session.me.is_this_copy(tip);
        let is_merged =
            merged.is_some() || view.reservations.get(&record).is_some_and(was_released) || self.is_merged(lane)?;
        lane.armed &= request.as_ref().map_or(!is_merged, |request| request.state == PullState::Open);
        if view.is_finished(&record) || is_merged {
            return self.finish(lane, view, merged).map(|()| None);
        }
        if let Some(closed) = request.as_ref().filter(|request| request.state == PullState::Closed && !landing) {
            return Err(Error::new(
                Code::Forge,
                format!("{} was closed without merging, so {record} is no longer renewed", closed.url),
                format!(
                    "reopen it, propose the lane again with `git abcd implement step {record} --land`, \
                     or give up with `git abcd build {record} --release`"
                ),
            ));
        }
        self.keep_reserved(lane, view)?;
        if lane.stage == Stage::Opening {
            self.check_out(lane)?;
            lane.stage = Stage::Working;
        }
        lane.save(&self.checkout().state).map(|()| request)
    }

    fn pull_request(&self, lane: &Lane) -> Result<Option<PullRequest>> {
        if lane.head.is_none() || !GitHub::is_installed() {
            return Ok(None);
        }
        GitHub::of(self.checkout())?.map_or(Ok(None), |github| github.find(&lane.branch()))
    }

    pub(super) fn keep_reserved(&self, lane: &mut Lane, view: &View) -> Result<()> {
        let due = renewal::due(&self.session, view, &lane.request(Verb::Renew))?;
        match due.map(|request| self.session.perform_one(&request)).transpose() {
            Ok(Some(renewed)) => self.log(lane, Event::acted(&renewed)),
            Ok(None) => {}
            Err(cause) if renewal::is_loss(&cause) => return Err(self.lost(lane, cause)),
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    /// A lane that has lost its reservation must not merge.
    pub(super) fn lost(&self, lane: &mut Lane, cause: Error) -> Error {
        self.disarm(lane);
        let record = &lane.record;
        let kept = if lane.checked_out { format!("your commits stay on {}; ", lane.branch()) } else { String::new() };
        let again = if cause.code == Code::HeldByOtherCopy { " --take-over" } else { "" };
        let hint = format!(
            "{kept}`git abcd build {record}{again}` resumes the lane if you can reserve it, \
             and `git abcd build {record} --release` closes it"
        );
        Error { hint, ..renewal::loss(record, cause) }
    }

    fn disarm(&self, lane: &mut Lane) {
        let Some(url) = lane.pull_request.clone().filter(|_| lane.armed) else { return };
        let disarmed = GitHub::regardless(self.checkout()).and_then(|github| github.disarm(&url));
        lane.armed = disarmed.is_err();
        match disarmed.and_then(|()| lane.save(&self.checkout().state)) {
            Ok(()) => self.log(lane, Event::AutoMergeOff(url)),
            Err(cause) => self.tell(Event::AutoMergeStillOn { url, cause }),
        }
    }

    fn finish(&self, lane: &mut Lane, view: &View, merged: Option<ObjectId>) -> Result<()> {
        let how = if view.is_finished(&lane.record) { Event::Finished } else { Event::Merged };
        self.log(lane, how(lane.record.clone()));
        // If other work finished the record, this must not merge on top of it.
        self.disarm(lane);
        self.let_go(lane, None)?;
        lane.stage = Stage::Finished;
        self.tidy(lane, merged)
    }

    /// Pushes a tombstone if the tip is still this copy's, and otherwise says whose it is.
    fn let_go(&self, lane: &mut Lane, hand_back: Option<ObjectId>) -> Result<()> {
        let request = &Request::new(&lane.record, Verb::Release { take_over: false, hand_back });
        match self.session.perform_one(request) {
            Ok(released) if released.act == Act::Released => self.log(lane, Event::acted(&released)),
            Ok(_) => {}
            Err(other) if matches!(other.code, Code::NotYours | Code::NotHeld) => {
                self.log(lane, Event::ReservationLeftAlone(other));
            }
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    /// Gives the record up and closes its lane. With `hand_back`, drains pass over it while its file is that blob.
    pub fn release(&self, record: &RecordId, hand_back: Option<ObjectId>) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let mut lane = self.lane(record)?;
        self.disarm(&mut lane);
        // The branch is deleted if origin has its commits, which an old view cannot vouch for.
        if lane.head.is_some() || lane.published(&self.checkout().repo)?.is_some() {
            self.fetch(record)?;
        }
        self.let_go(&mut lane, hand_back)?;
        lane.stage = Stage::Released;
        self.tidy(&mut lane, None)?;
        Ok(lane)
    }
}
