//! The decision table: given a record's tip and a request, what to push, or why not.

use super::plan::{Act, Plan};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::claim::data::details::Details;
use crate::claim::data::holder::{CopyKey, Holder};
use crate::claim::data::lease::{self, Term};
use crate::claim::data::message::{Claim, MESSAGE_LIMIT};
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::object::ObjectId;
use crate::text::Time;

/// Refuses, with the bytes needed, a footprint that fits under no holder's name. It needs no view.
pub fn check_size(record: &RecordId, footprint: &[RepoPath]) -> Result<(), usize> {
    let smallest = Holder::username("a").map(|holder| Claim {
        record: record.clone(),
        holder,
        copy: CopyKey::from_random([0; 16]),
        footprint: footprint.to_vec(),
        term: Term::starting(Time::UNIX_EPOCH, lease::DEFAULT),
        released_at: None,
        handed_back: None,
        details: Box::default(),
    });
    smallest.map(|claim| claim.room_needed()).filter(|&room| room > MESSAGE_LIMIT).map_or(Ok(()), Err)
}

impl Situation<'_> {
    pub fn decide(&self, request: &Request) -> Result<Plan, Refusal> {
        match &request.verb {
            Verb::Release { take_over, hand_back } => return self.release(*take_over, *hand_back),
            Verb::ReleaseMerged { branch, holder } => return self.release_merged(branch, holder.as_ref()),
            Verb::UndoHandBack(commit) => return self.undo_hand_back(*commit),
            _ => {}
        }
        if let Some(status) = self.view.finished_as(self.record) {
            return Err(Refusal::Finished(self.record.clone(), status));
        }
        match &request.verb {
            Verb::Reserve { footprint, take_over, queued } => {
                let act = self.reserve(*take_over, *queued)?;
                let own = self.tip().and_then(|tip| self.me.may_take(tip));
                // Only a hold that was made to grow is kept empty.
                let kept = own
                    .filter(|claim| !claim.footprint.is_empty() || claim.details.base.is_some())
                    .map(|claim| &claim.footprint);
                let footprint = footprint.as_ref().or(kept).ok_or_else(|| Refusal::NoFootprint(self.record.clone()))?;
                self.hold(act, self.draft(act, footprint, request), request)
            }
            Verb::Grow(growth) => self.grow(growth, request),
            Verb::HandTo(holder, copy) => {
                let draft = self.draft(Act::HandedOver, &self.renewable(true)?.footprint, request);
                let details =
                    Details { handed_from: Some(self.me.holder.clone()), ..Details::clone(&draft.details) }.into();
                self.hold(
                    Act::HandedOver,
                    Claim { holder: holder.clone(), copy: copy.clone(), details, ..draft },
                    request,
                )
            }
            verb => {
                let claim = self.renewable(matches!(verb, Verb::Fence))?;
                if let Some(refusal) = request.merging.as_ref().and_then(|_| Refusal::of_merge(self.view, self.now)) {
                    return Err(refusal);
                }
                let trespasses = self.me.held_by_others(
                    self.view,
                    &self.view.shared,
                    request.merging.as_deref().unwrap_or_default(),
                    self.now,
                );
                if !trespasses.is_empty() {
                    return Err(Refusal::Trespass(trespasses));
                }
                self.hold(Act::Renewed, self.draft(Act::Renewed, &claim.footprint, request), request)
            }
        }
    }

    fn not_held(&self) -> Refusal {
        Refusal::NotHeld(self.record.clone(), self.tip().cloned().map(Box::new))
    }

    fn renewable(&self, must_be_live: bool) -> Result<&Claim, Refusal> {
        let tip = self.tip().ok_or_else(|| self.not_held())?;
        if let Some(closing) = self.view.closings.get(self.record).filter(|_| tip.finished) {
            return Err(Refusal::Closed(self.record.clone(), *closing));
        }
        match self.me.of_copy(tip) {
            Some(_) if tip.is_merged() => Err(Refusal::Merged(self.record.clone())),
            Some(claim) if !tip.is_tombstone() && (!must_be_live || tip.is_live(self.now)) => Ok(claim),
            None if tip.is_held(self.now) => Err(Refusal::Held(Box::new(tip.clone()))),
            _ => Err(self.not_held()),
        }
    }

    fn release_merged(&self, branch: &str, holder: Option<&Holder>) -> Result<Plan, Refusal> {
        let tip = self.tip().ok_or_else(|| self.not_held())?;
        let is_for_branch = |claim: &&Claim| self.view.id_rules.is_for_pull_request(claim, branch, holder);
        let claim = tip.open_claim().filter(is_for_branch).ok_or_else(|| self.not_held())?;
        Ok(Plan::release(Act::Released, tip, self.view.merge_tombstone(claim, self.now), None))
    }

    /// Writes a plain tombstone over a hand-back, which is a tombstone too. So nobody's reservation begins or ends.
    fn undo_hand_back(&self, commit: ObjectId) -> Result<Plan, Refusal> {
        let tip = self.tip().filter(|tip| tip.commit == commit && tip.is_tombstone()).ok_or_else(|| self.not_held())?;
        let tombstone = tip.claim().ok_or_else(|| self.not_held())?.tombstone(self.now, None);
        let own = Claim { holder: self.me.holder.clone(), copy: self.me.copy.clone(), ..tombstone };
        Ok(Plan::release(Act::Released, tip, own, None))
    }

    fn release(&self, take_over: bool, hand_back: Option<ObjectId>) -> Result<Plan, Refusal> {
        let tip = self.tip().ok_or_else(|| self.not_held())?;
        let claim = self.me.may_take(tip).ok_or_else(|| self.not_held())?;
        let (act, claim) = if tip.is_tombstone() {
            (Act::AlreadyReleased, claim.clone())
        } else if take_over || self.me.is_this_copy(tip) {
            (Act::Released, Claim { copy: self.me.copy.clone(), ..claim.tombstone(self.now, hand_back) })
        } else {
            return Err(self.not_held());
        };
        Ok(Plan::release(act, tip, claim, self.trusted_until()))
    }
}
