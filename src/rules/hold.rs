//! Turning a decision to reserve some paths into the claim to push, and the claim to put back if that push loses a
//! race.

use chrono::TimeDelta;

use super::plan::{Act, Grown, Plan};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::rules::data::details::Details;
use crate::rules::data::holder::Holder;
use crate::rules::data::lease::Term;
use crate::rules::data::message::{Claim, MESSAGE_LIMIT};
use crate::rules::data::path::{RepoPath, common, uncovered};
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;

impl Situation<'_> {
    /// Builds the claim that the request wants to end up with. [`Self::plan_claim`] may push a larger one first.
    pub(super) fn draft(&self, act: Act, footprint: &[RepoPath], request: &Request) -> Claim {
        // A reservation keeps the name that it was made under, if the person still goes by that name.
        let holder = match self.continued_claim(act) {
            Some(old) if self.me.goes_by(&old.holder) => &old.holder,
            _ => &self.me.holder,
        };
        Claim {
            record: self.record.clone(),
            holder: holder.clone(),
            copy: self.me.copy.clone(),
            footprint: footprint.to_vec(),
            term: self.draft_term(request),
            released_at: None,
            handed_back: None,
            details: self.draft_details(act, footprint, request),
        }
    }

    /// Works out when the new lease starts and ends.
    fn draft_term(&self, request: &Request) -> Term {
        let held = self.held_claim();
        let mut start = self.now;
        // A new reservation must start after the commit that closed the last one, or that commit would close it too.
        if held.is_none()
            && let Some(closing) = self.view.closings.get(self.record)
        {
            start = start.max(closing.at + TimeDelta::seconds(1));
        }
        let current_length = held.map(|old| old.term.length());
        Term::starting(start, request.lease.length(current_length))
    }

    /// Carries the optional trailers forward from the previous claim, and updates them for this request.
    fn draft_details(&self, act: Act, footprint: &[RepoPath], request: &Request) -> Box<Details> {
        let mut details = self.continued_claim(act).map(|old| old.details.clone()).unwrap_or_default();

        // Other reservations may name an earlier holder in their allowed overlaps, which must stay valid.
        let earlier_holders = details.handed_from.take().into_iter().chain(std::mem::take(&mut details.former_holders));
        details.former_holders = earlier_holders.filter(|holder| self.is_named_by_a_rival(holder)).collect();

        details.folded.retain(|dir| footprint.contains(dir));
        let is_marked =
            |dir: &&RepoPath| details.directories.contains(dir) || self.view.shared.could_be_mistaken(dir.as_str());
        details.directories = footprint.iter().filter(is_marked).cloned().collect();
        details.note = request.note.clone().or(details.note).filter(|note| !note.is_empty());

        let follows_work = request.branch.is_some() || matches!(request.verb, Verb::Grow(_));
        if follows_work && self.view.allows_extra_trailers(self.record) {
            details.branch = request.branch.clone().or(details.branch);
            details.base = details.base.or(self.view.default_tip);
        }
        details
    }

    /// Whether any held reservation has an allowed overlap that names this ticket and `holder`.
    fn is_named_by_a_rival(&self, holder: &Holder) -> bool {
        let mut allowed =
            self.view.held(self.now).filter_map(Reservation::claim).flat_map(|claim| &claim.details.allowed_overlaps);
        allowed.any(|allowed| allowed.record == *self.record && allowed.holder == *holder)
    }

    /// Plans the push that leads to the `wanted` claim.
    ///
    /// A push that has yet to be confirmed gives up nothing (rule 6). For example, to swap `a.rs` for `b.rs`, it
    /// reserves both, and a second push drops `a.rs`. If `b.rs` is lost in a race, nobody can have taken `a.rs`
    /// meanwhile.
    pub(super) fn plan_claim(&self, act: Act, wanted: Claim, request: &Request) -> Result<Plan, Refusal> {
        let tip = self.tip();
        let held = self.held_claim();
        let trusted_until = self.trusted_until();
        let added = uncovered(&wanted.footprint, held.map_or(&[], |old| &old.footprint));
        let dropped = match self.continued_claim(act) {
            Some(old) => uncovered(&old.footprint, &wanted.footprint),
            None => Vec::new(),
        };

        let mut claim = wanted.clone();
        let may_be_withdrawn = trusted_until.is_none() || !added.is_empty() || act == Act::HandedOver;
        if may_be_withdrawn
            && held.is_some()
            && let Some(tip) = tip
        {
            claim.footprint.extend(dropped.iter().cloned());
            claim.term.expires_at = claim.term.expires_at.max(tip.liveness(self.now).expiry);
        }
        let interim = claim != wanted && act != Act::HandedOver;
        let ruling = self.record_allowed_overlaps(&mut claim, act, request, trusted_until.map(|_| added.as_slice()));

        // Another program may have filled the message further than we would. Its reservation must still be renewable.
        let size =
            if added.is_empty() && claim.details.base.is_none() { claim.message().len() } else { claim.room_needed() };
        if size > MESSAGE_LIMIT {
            return Err(Refusal::TooLarge(size, claim.footprint != wanted.footprint));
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

    /// Returns the claim to put back if `pushed` has to be withdrawn, or `None` to release the reservation instead.
    ///
    /// Another copy's claim is put back whole, because that copy may have been told that it has the reservation. This
    /// copy's own claim is cut down to the paths that it confirmed and has kept ever since. It was never promised any
    /// others, and somebody else may have taken those that it gave up.
    fn fallback(&self, held: &Claim, pushed: &Claim) -> Option<Claim> {
        if held.copy != self.me.copy {
            return Some(held.clone());
        }
        let confirmed = self.confirmed.filter(|confirmed| confirmed.is_held(self.now))?.claim()?;
        let footprint = common(&common(&confirmed.footprint, &held.footprint), &pushed.footprint);
        let term = std::cmp::min_by_key(confirmed.term, held.term, |term| term.expires_at);
        if footprint.is_empty() && !confirmed.footprint.is_empty() {
            return None;
        }
        Some(Claim { footprint, term, ..confirmed.clone() })
    }
}
