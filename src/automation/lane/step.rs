//! A lane's life apart from landing: opening it, keeping it reserved, and ending it.

use chrono::Utc;

use super::Lanes;
use super::stored::{Lane, OpenedBy, Stage};
use crate::automation::forge::{PullRequest, PullState};
use crate::automation::worker::renewal;
use crate::error::{Code, Error, Result};
use crate::messages::Event;
use crate::object::ObjectId;
use crate::rules::data::branch::WorkBranch;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::view::View;
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;

impl Lanes<'_> {
    /// Reserves a record as `request` asks, and opens or resumes its lane.
    pub(super) fn open(&self, request: &Request, opened_by: OpenedBy) -> Result<(Lane, Outcome)> {
        let record = &request.records[0];
        let _lock = self.lock(record)?;
        let earlier = Lane::load(&self.checkout().state, record)?;
        let prefix = self.checkout().lane_prefix()?;
        let mut lane = match &earlier {
            Some(earlier) if can_reopen(earlier, opened_by) => earlier.clone(),
            _ => Lane::new(record, opened_by, prefix.clone()),
        };
        let outcome = self.reserve_for(&mut lane, request, earlier.as_ref())?;

        // If the old lane was merged, the record has been reopened since. It needs a new lane, because the next step
        // would end the merged one.
        if self.is_merged(&lane)? {
            lane = Lane::new(record, opened_by, prefix);
        }
        if let Some(mut replaced) = earlier
            && replaced.run != lane.run
        {
            self.remove_worktree_and_branch(&mut replaced, None, "git worktree remove")?;
        }

        lane.add_to_log(&Event::from_outcome(&outcome), Utc::now());
        lane.footprint.clone_from(&outcome.claim.footprint);
        lane.allow_own_overlap |= request.allow_own_overlap;
        lane.opened_by = opened_by;
        self.ensure_worktree(&mut lane)?;
        if matches!(lane.stage, Stage::Opening | Stage::Released) {
            lane.stage = Stage::Working;
            self.save(&lane)?;
        }
        Ok((lane, outcome))
    }

    /// Pushes the reservation for a lane that is being opened.
    ///
    /// A new lane is saved before the push, in case of a crash. If the push is known to have failed, the saved state is
    /// put back to `earlier`.
    fn reserve_for(&self, lane: &mut Lane, request: &Request, earlier: Option<&Lane>) -> Result<Outcome> {
        if lane.stage == Stage::Opening
            && let Verb::Reserve { footprint, .. } = &request.verb
        {
            lane.footprint = footprint.clone().unwrap_or_default();
            self.save(lane)?;
        }
        let branch = WorkBranch::new(&lane.branch(), false);
        let result = self.session.perform_one(&Request { branch, skip_merge_check: true, ..request.clone() });
        if result.as_ref().is_err_and(|cause| cause.code != Code::UnknownOutcome) {
            match earlier {
                Some(earlier) => self.save(earlier)?,
                None => lane.forget(&self.checkout().state)?,
            }
        }
        result
    }

    /// Runs `git abcd implement step` without `--land`: renews the lane's reservation, or ends the lane if its work is
    /// over. This never publishes the lane. `view` must have just been fetched, with the published lanes.
    pub fn step(&self, record: &RecordId, view: &View) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let mut lane = self.require_lane(record)?;
        self.renew_or_end(&mut lane, view, false)?;
        Ok(lane)
    }

    /// Ends the lane if its work is over. Otherwise this keeps it reserved, and returns its pull request if it has one.
    ///
    /// A pull request that was closed without merging is an error, unless `is_landing`: a landing opens a new one.
    pub(super) fn renew_or_end(&self, lane: &mut Lane, view: &View, is_landing: bool) -> Result<Option<PullRequest>> {
        if lane.stage.has_ended() {
            self.clean_up(lane, None)?;
            return Ok(None);
        }
        let pull_request = match self.find_pull_request(lane) {
            Ok(found) => found,
            // The lane must still be renewed while `gh` cannot answer. A landing asks again later, and reports it then.
            Err(_) if is_landing => None,
            Err(cause) => {
                self.tell(Event::PullRequestUnchecked { record: lane.record.clone(), cause });
                None
            }
        };
        let merged_head = match &pull_request {
            Some(pull_request) if pull_request.state == PullState::Merged => Some(pull_request.head),
            _ => None,
        };
        let is_merged = merged_head.is_some() || self.is_reservation_merged(lane, view) || self.is_merged(lane)?;
        let may_still_merge = match &pull_request {
            Some(pull_request) => pull_request.state == PullState::Open,
            None => !is_merged,
        };
        if !may_still_merge {
            lane.armed = false;
        }

        if view.is_finished(&lane.record) || is_merged {
            self.end_as_finished(lane, view, merged_head)?;
            return Ok(None);
        }
        if let Some(pull_request) = &pull_request
            && pull_request.state == PullState::Closed
            && !is_landing
        {
            return Err(closed_pull_request_error(&lane.record, &pull_request.url));
        }
        self.renew_if_due(lane, view)?;
        if lane.stage == Stage::Opening {
            self.ensure_worktree(lane)?;
            lane.stage = Stage::Working;
        }
        self.save(lane)?;
        Ok(pull_request)
    }

    /// Whether we have tried to push the lane, and `view` shows this copy's reservation as ended by a merge.
    fn is_reservation_merged(&self, lane: &Lane, view: &View) -> bool {
        let Some(tip) = view.reservations.get(&lane.record) else { return false };
        tip.is_merged() && lane.head.is_some() && self.session.me.is_this_copy(tip)
    }

    /// Renews the lane's reservation if that is due. Fails if the reservation has been lost.
    pub(super) fn renew_if_due(&self, lane: &mut Lane, view: &View) -> Result<()> {
        let Some(request) = renewal::request_if_due(&self.session, view, &lane.request(Verb::Renew))? else {
            return Ok(());
        };
        match self.session.perform_one(&request) {
            Ok(renewed) => {
                self.log(lane, Event::from_outcome(&renewed));
                Ok(())
            }
            Err(cause) if renewal::is_loss(&cause) => Err(self.handle_lost_reservation(lane, cause)),
            Err(cause) => Err(cause),
        }
    }

    /// Turns off auto-merge, because a lane that has lost its reservation must not merge. Returns the error to report.
    pub(super) fn handle_lost_reservation(&self, lane: &mut Lane, cause: Error) -> Error {
        self.disable_auto_merge(lane);
        let record = &lane.record;
        let kept = if lane.checked_out { format!("your commits stay on {}; ", lane.branch()) } else { String::new() };
        let take_over = if cause.code == Code::HeldByOtherCopy { " --take-over" } else { "" };
        let hint = format!(
            "{kept}`git abcd build {record}{take_over}` resumes the lane if you can reserve it, \
             and `git abcd build {record} --release` closes it"
        );
        Error { hint, ..renewal::loss_error(record, cause) }
    }

    /// Ends a lane that was merged, or whose record is finished. `merged_head` is the commit that the forge merged.
    fn end_as_finished(&self, lane: &mut Lane, view: &View, merged_head: Option<ObjectId>) -> Result<()> {
        let record = lane.record.clone();
        let event = if view.is_finished(&record) { Event::Finished(record) } else { Event::Merged(record) };
        self.log(lane, event);
        // If other work finished the record, this lane must not merge on top of that work.
        self.disable_auto_merge(lane);
        self.release_reservation(lane, None)?;
        lane.stage = Stage::Finished;
        self.clean_up(lane, merged_head)
    }

    /// Releases the lane's reservation if it is still this copy's, and otherwise reports whose it is.
    fn release_reservation(&self, lane: &mut Lane, hand_back: Option<ObjectId>) -> Result<()> {
        let request = Request::new(&lane.record, Verb::Release { take_over: false, hand_back });
        match self.session.perform_one(&request) {
            Ok(outcome) if outcome.act == Act::Released => self.log(lane, Event::from_outcome(&outcome)),
            Ok(_) => {}
            Err(cause) if matches!(cause.code, Code::NotYours | Code::NotHeld) => {
                self.log(lane, Event::ReservationLeftAlone(cause));
            }
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    /// Releases the record, and closes its lane.
    ///
    /// `hand_back` is the blob of the record's ledger file. If it is given, drains skip the record until that file
    /// changes.
    pub fn release(&self, record: &RecordId, hand_back: Option<ObjectId>) -> Result<Lane> {
        let _lock = self.lock(record)?;
        let mut lane = self.require_lane(record)?;
        self.disable_auto_merge(&mut lane);
        // The local branch is deleted if the remote has its commits, and only a new fetch can show that it still does.
        if lane.head.is_some() || lane.published(&self.checkout().repo)?.is_some() {
            self.fetch(record)?;
        }
        self.release_reservation(&mut lane, hand_back)?;
        lane.stage = Stage::Released;
        self.clean_up(&mut lane, None)?;
        Ok(lane)
    }
}

/// Whether opening a record goes back to its existing lane. For a lane that was released, `build` returns to the work
/// that the user left, while a drain starts afresh.
fn can_reopen(lane: &Lane, opened_by: OpenedBy) -> bool {
    !lane.stage.has_ended() || (lane.stage == Stage::Released && opened_by == OpenedBy::Build)
}

fn closed_pull_request_error(record: &RecordId, url: &str) -> Error {
    Error::new(
        Code::Forge,
        format!("{url} was closed without merging, so {record} is no longer renewed"),
        format!(
            "reopen it, propose the lane again with `git abcd implement step {record} --land`, \
             or give up with `git abcd build {record} --release`"
        ),
    )
}
