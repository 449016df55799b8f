//! The entry point of the rules: given a request and a ticket's newest reservation commit, what to push, or why not.

use super::plan::{Act, Plan};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::object::ObjectId;
use crate::rules::data::holder::{CopyKey, Holder};
use crate::rules::data::lease::{self, Term};
use crate::rules::data::message::{Claim, MESSAGE_LIMIT};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::text::Time;

/// Checks early, without a fetch, that these paths could fit in a message even with the shortest holder name. The error
/// is the number of bytes needed.
pub fn check_size(record: &RecordId, footprint: &[RepoPath]) -> Result<(), usize> {
    let Some(holder) = Holder::username("a") else { return Ok(()) };
    let smallest = Claim {
        record: record.clone(),
        holder,
        copy: CopyKey::from_random([0; 16]),
        footprint: footprint.to_vec(),
        term: Term::starting(Time::UNIX_EPOCH, lease::DEFAULT),
        released_at: None,
        handed_back: None,
        details: Box::default(),
    };
    let size = smallest.room_needed();
    if size > MESSAGE_LIMIT { Err(size) } else { Ok(()) }
}

impl Situation<'_> {
    /// Decides what to push for this ticket. The caller must still check the plan's refused overlaps, and the cap.
    pub fn decide(&self, request: &Request) -> Result<Plan, Refusal> {
        // A finished record can still be released, but nothing else.
        if !request.verb.releases()
            && let Some(status) = self.view.finished_as(self.record)
        {
            return Err(Refusal::Finished(self.record.clone(), status));
        }
        match &request.verb {
            Verb::Reserve { footprint, take_over, queued } => {
                let act = self.act_for_reserving(*take_over, *queued)?;
                self.reserve_paths(act, footprint.as_deref(), request)
            }
            Verb::Grow(growth) => self.grow(growth, request),
            Verb::Renew => self.renew(self.renewable_claim()?, request),
            Verb::Fence => self.renew(self.live_claim()?, request),
            Verb::HandTo(holder, copy) => self.hand_to(holder, copy, request),
            Verb::Release { take_over, hand_back } => self.release(*take_over, *hand_back),
            Verb::ReleaseMerged { branch, holder } => self.release_merged(branch, holder.as_ref()),
            Verb::UndoHandBack(commit) => self.undo_hand_back(*commit),
        }
    }

    /// Plans to reserve exactly the `typed` paths, or else the paths of the person's own reservation.
    fn reserve_paths(&self, act: Act, typed: Option<&[RepoPath]>, request: &Request) -> Result<Plan, Refusal> {
        let own = self.tip().and_then(|tip| self.me.may_take(tip));
        // A reservation may stay empty only if it was made to grow with the work, which its base shows.
        let reusable = own.filter(|claim| !claim.footprint.is_empty() || claim.details.base.is_some());
        let footprint = match (typed, reusable) {
            (Some(paths), _) => paths,
            (None, Some(claim)) => &claim.footprint,
            (None, None) => return Err(Refusal::NoFootprint(self.record.clone())),
        };
        self.plan_claim(act, self.draft(act, footprint, request), request)
    }

    /// Plans to renew `claim`. If a merge is to follow, this first checks that the merge may go ahead.
    fn renew(&self, claim: &Claim, request: &Request) -> Result<Plan, Refusal> {
        if request.merging.is_some()
            && let Some(refusal) = Refusal::of_merge(self.view, self.now)
        {
            return Err(refusal);
        }
        let merged_paths = request.merging.as_deref().unwrap_or_default();
        let trespasses = self.me.held_by_others(self.view, &self.view.shared, merged_paths, self.now);
        if !trespasses.is_empty() {
            return Err(Refusal::Trespass(trespasses));
        }
        self.plan_claim(Act::Renewed, self.draft(Act::Renewed, &claim.footprint, request), request)
    }

    /// Plans to hand this copy's live reservation to `holder`.
    fn hand_to(&self, holder: &Holder, copy: &CopyKey, request: &Request) -> Result<Plan, Refusal> {
        let mut claim = self.draft(Act::HandedOver, &self.live_claim()?.footprint, request);
        claim.holder = holder.clone();
        claim.copy = copy.clone();
        claim.details.handed_from = Some(self.me.holder.clone());
        self.plan_claim(Act::HandedOver, claim, request)
    }

    fn not_held(&self) -> Refusal {
        // Nobody is to be told to wait for a reservation whose ticket has been closed.
        let is_closed = self.view.closings.contains_key(self.record);
        let records_work = |tip: &Reservation| tip.claim().is_some_and(|claim| claim.details.work.is_some());
        let tip = self
            .tip()
            .map(|tip| Reservation { finished: tip.finished || (is_closed && !records_work(tip)), ..tip.clone() });
        Refusal::NotHeld(self.record.clone(), tip.map(Box::new))
    }

    /// Returns this copy's claim if it can be renewed. It may have expired, provided that nobody has taken it over.
    fn renewable_claim(&self) -> Result<&Claim, Refusal> {
        let tip = self.tip().ok_or_else(|| self.not_held())?;
        if tip.finished
            && let Some(closing) = self.view.closings.get(self.record)
        {
            return Err(Refusal::Closed(self.record.clone(), *closing));
        }
        match self.me.of_copy(tip) {
            Some(_) if tip.is_merged() => Err(Refusal::of_merged(self.view, self.record)),
            Some(claim) if !tip.is_tombstone() => Ok(claim),
            None if tip.is_held(self.now) => Err(Refusal::Held(Box::new(tip.clone()))),
            _ => Err(self.not_held()),
        }
    }

    /// Returns this copy's claim if it can be renewed, and its lease is still running.
    fn live_claim(&self) -> Result<&Claim, Refusal> {
        let claim = self.renewable_claim()?;
        let is_live = self.tip().is_some_and(|tip| tip.is_live(self.now));
        if is_live { Ok(claim) } else { Err(self.not_held()) }
    }

    /// Plans to release the reservation, whoever has it, provided that it is for the merged `branch`.
    fn release_merged(&self, branch: &str, holder: Option<&Holder>) -> Result<Plan, Refusal> {
        let tip = self.tip().ok_or_else(|| self.not_held())?;
        let is_for_branch = |claim: &&Claim| self.view.id_rules.is_for_pull_request(claim, branch, holder);
        let claim = tip.open_claim().filter(is_for_branch).ok_or_else(|| self.not_held())?;
        Ok(Plan::release(Act::Released, tip, self.view.merge_tombstone(claim, self.now), None))
    }

    /// Plans to replace the hand-back `commit` with a plain release. A hand-back is a release too, so nobody's
    /// reservation begins or ends.
    fn undo_hand_back(&self, commit: ObjectId) -> Result<Plan, Refusal> {
        let tip = self.tip().filter(|tip| tip.commit == commit && tip.is_tombstone()).ok_or_else(|| self.not_held())?;
        let tombstone = tip.claim().ok_or_else(|| self.not_held())?.tombstone(self.now, None);
        let own = Claim { holder: self.me.holder.clone(), copy: self.me.copy.clone(), ..tombstone };
        Ok(Plan::release(Act::Released, tip, own, None))
    }

    /// Plans to release the person's own reservation. Releasing it from another copy needs `take_over`.
    fn release(&self, take_over: bool, hand_back: Option<ObjectId>) -> Result<Plan, Refusal> {
        let tip = self.tip().ok_or_else(|| self.not_held())?;
        let claim = self.me.may_take(tip).ok_or_else(|| self.not_held())?;
        if tip.is_tombstone() {
            return Ok(Plan::release(Act::AlreadyReleased, tip, claim.clone(), self.trusted_until()));
        }
        if !take_over && !self.me.is_this_copy(tip) {
            return Err(self.not_held());
        }
        let tombstone = Claim { copy: self.me.copy.clone(), ..claim.tombstone(self.now, hand_back) };
        Ok(Plan::release(Act::Released, tip, tombstone, self.trusted_until()))
    }
}
