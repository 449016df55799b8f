//! Turning a decision to hold some paths into the claim to push, and the claim to put back if that push loses.

use chrono::TimeDelta;

use super::plan::{Act, Grown, Plan};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::claim::data::holder::Holder;
use crate::claim::data::lease::Term;
use crate::claim::data::message::{Claim, MESSAGE_LIMIT};
use crate::claim::data::path::{RepoPath, common, uncovered};
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;

impl Situation<'_> {
    /// The claim that is wanted in the end.
    pub(super) fn draft(&self, act: Act, footprint: &[RepoPath], request: &Request) -> Claim {
        let (held, continued) = (self.held(), self.continued(act));
        // A new hold starts after the commit that closed the last one, or that commit would close it too.
        let reopened = self.view.closings.get(self.record).filter(|_| held.is_none());
        let start = reopened.map_or(self.now, |closing| self.now.max(closing.at + TimeDelta::seconds(1)));
        let mut details = continued.map(|old| old.details.clone()).unwrap_or_default();
        // Other reservations may name the giver in their allowed overlaps, and those must go on standing.
        let earlier_holders = details.handed_from.take().into_iter().chain(std::mem::take(&mut details.former_holders));
        details.former_holders = earlier_holders.filter(|holder| self.is_named_by_a_rival(holder)).collect();
        details.folded.retain(|dir| footprint.contains(dir));
        let is_marked =
            |dir: &&RepoPath| details.directories.contains(dir) || self.view.shared.could_be_mistaken(dir.as_str());
        details.directories = footprint.iter().filter(is_marked).cloned().collect();
        details.note = request.note.clone().or(details.note).filter(|note| !note.is_empty());
        if self.view.takes_trailers(self.record) && (request.branch.is_some() || matches!(request.verb, Verb::Grow(_)))
        {
            details.branch = request.branch.clone().or(details.branch);
            details.base = details.base.or(self.view.default_tip);
        }
        Claim {
            record: self.record.clone(),
            holder: continued
                .map(|claim| &claim.holder)
                .filter(|name| self.me.goes_by(name))
                .unwrap_or(&self.me.holder)
                .clone(),
            copy: self.me.copy.clone(),
            footprint: footprint.to_vec(),
            term: Term::starting(start, request.lease.length(held.map(|old| old.term.length()))),
            released_at: None,
            handed_back: None,
            details,
        }
    }

    fn is_named_by_a_rival(&self, holder: &Holder) -> bool {
        let mut allowed =
            self.view.held(self.now).filter_map(Reservation::claim).flat_map(|claim| &claim.details.allowed_overlaps);
        allowed.any(|allowed| allowed.record == *self.record && allowed.holder == *holder)
    }

    pub(super) fn hold(&self, act: Act, wanted: Claim, request: &Request) -> Result<Plan, Refusal> {
        let (tip, held, continued) = (self.tip(), self.held(), self.continued(act));
        let (mut claim, footprint) = (wanted.clone(), &wanted.footprint);
        let added = uncovered(footprint, held.map_or(&[], |old| &old.footprint));
        let dropped = continued.map(|old| uncovered(&old.footprint, footprint)).unwrap_or_default();
        let trusted_until = self.trusted_until();
        if let Some(tip) =
            tip.filter(|_| held.is_some() && (trusted_until.is_none() || !added.is_empty() || act == Act::HandedOver))
        {
            // This push may have to be withdrawn, so it gives up nothing that the old tip holds.
            claim.footprint.extend(dropped.iter().cloned());
            claim.term.expires_at = claim.term.expires_at.max(tip.liveness(self.now).expiry);
        }
        let interim = claim != wanted && act != Act::HandedOver;
        let ruling = self.excuse(&mut claim, act, request, trusted_until.map(|_| added.as_slice()));
        // Another writer's footprint may leave less room than we would, and must still be renewable.
        let room =
            if added.is_empty() && claim.details.base.is_none() { claim.message().len() } else { claim.room_needed() };
        if room > MESSAGE_LIMIT {
            return Err(Refusal::TooLarge(room, claim.footprint != wanted.footprint));
        }
        let closed = tip.filter(|tip| tip.finished && !tip.is_tombstone()).and_then(|tip| self.me.may_take(tip));
        Ok(Plan {
            act,
            over: tip.cloned(),
            divider: closed.map(|old| old.tombstone(self.now, None)),
            interim,
            ruling,
            growth: Grown::default(),
            fallback: held.and_then(|held| self.fallback(held, &claim)),
            claim,
            trusted_until,
            added,
            dropped,
        })
    }

    /// Somebody may have been told that they have the held tip. Of this copy's own, only what it
    /// confirmed was ever reported, and what it has given up since may be somebody else's by now.
    fn fallback(&self, held: &Claim, pushed: &Claim) -> Option<Claim> {
        if held.copy != self.me.copy {
            return Some(held.clone());
        }
        let confirmed = self.confirmed.filter(|confirmed| confirmed.is_held(self.now))?.claim()?;
        let footprint = common(&common(&confirmed.footprint, &held.footprint), &pushed.footprint);
        let term = std::cmp::min_by_key(confirmed.term, held.term, |term| term.expires_at);
        (!footprint.is_empty() || confirmed.footprint.is_empty()).then(|| Claim {
            footprint,
            term,
            ..confirmed.clone()
        })
    }
}
