//! The decision table: given a record's tip and a request, what to push, or why not.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::Serialize;

use super::closing::Closing;
use super::conflict::{Conflict, Overlap};
use super::details::{Details, Fingerprint};
use super::grow::Grown;
use super::holder::{CopyKey, Holder};
use super::lease::{self, Term};
use super::message::{Claim, MESSAGE_LIMIT, Unreadable};
use super::ownership::Me;
use super::path::{RepoPath, common, uncovered};
use super::policy::Ruling;
use super::record::RecordId;
use super::request::{Request, Verb};
use super::trial::Trials;
use super::view::{Merge, Reservation, View};
use crate::object::ObjectId;
use crate::text::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Reserved,
    Renewed,
    TakenOver,
    Released,
    AlreadyReleased,
    HandedOver,
}

#[derive(Clone, Debug)]
pub enum Refusal {
    /// The record is in this terminal folder.
    Finished(RecordId, &'static str),
    Closed(RecordId, Closing),
    /// By someone else, by another copy, or by a tip that cannot be read.
    Held(Box<Reservation>),
    /// There is nothing of this copy's to renew, fence or release.
    NotHeld(RecordId, Option<Box<Reservation>>),
    /// The tip is something that no commit can follow.
    Unreplaceable(RecordId),
    HandedBack(Box<Reservation>),
    LanePublished(RecordId),
    NoFootprint(RecordId),
    /// With the bytes needed, and whether the paths already held count among them.
    TooLarge(usize, bool),
    Conflict(Conflict),
    RaceLost(RecordId),
    /// The hold's work is on the default branch, and this copy has no more.
    Merged(RecordId),
    /// The hold that a growth was worked out for is over.
    Ended(RecordId),
    /// The merge that a fence stands before would change paths that others hold.
    Trespass(Vec<Overlap>),
    /// Merges wait while the Go tool has this hold.
    Releasing(Box<Reservation>),
}

impl Refusal {
    pub fn of_merge(view: &View, now: Time) -> Option<Self> {
        let release = view.reservations.values().find(|tip| tip.record.is_release() && tip.is_live(now));
        release.map(|tip| Self::Releasing(Box::new(tip.clone())))
    }

    /// Whether it is the merge that must wait, and the hold is as it was.
    pub fn only_delays(&self) -> bool {
        matches!(self, Self::Trespass(_) | Self::Releasing(_))
    }

    /// Why a drain leaves a record that nobody holds: it has been worked on once already.
    pub fn of_queue(view: &View, record: &RecordId) -> Option<Self> {
        match view.reservations.get(record) {
            Some(tip) if view.hand_back_stands(tip) => Some(Self::HandedBack(Box::new(tip.clone()))),
            Some(tip) if tip.is_tombstone() => None,
            // With no tip at all, a sweep has deleted the one that lapsed.
            _ => view.published.contains(record).then(|| Self::LanePublished(record.clone())),
        }
    }
}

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

/// What to push for one record.
#[derive(Clone, Debug)]
pub struct Plan {
    pub act: Act,
    /// The tip that the push replaces.
    pub over: Option<Reservation>,
    /// A tombstone to write first, so that the chain shows where a closed hold ended and this one began.
    pub divider: Option<Claim>,
    pub claim: Claim,
    /// Whether `claim` still carries old paths or time, to be given up once it is confirmed.
    pub interim: bool,
    /// The expiry of `over`, when that is live and this copy has confirmed it.
    pub trusted_until: Option<Time>,
    /// The paths of `claim` that `over` does not hold.
    pub added: Vec<RepoPath>,
    pub dropped: Vec<RepoPath>,
    /// What a withdrawal puts back. With none it writes a tombstone.
    pub fallback: Option<Claim>,
    pub growth: Grown,
    pub ruling: Ruling,
}

/// How far the work of a planned hold has got, as this copy's disk shows.
#[derive(Default)]
pub struct Progress {
    /// The merge by which others would take the hold for released at once.
    pub merged: Option<Merge>,
    /// Whether the copy has unsaved or unpushed work.
    pub has_more: bool,
    /// What the branch has published, where the copy has more than that.
    pub ahead_of: Option<Fingerprint>,
}

impl Plan {
    /// A tombstone over `tip`.
    pub fn release(act: Act, tip: &Reservation, claim: Claim, trusted_until: Option<Time>) -> Self {
        let (added, dropped, growth) = (Vec::new(), Vec::new(), Grown::default());
        Self {
            act,
            over: Some(tip.clone()),
            divider: None,
            claim,
            interim: false,
            trusted_until,
            added,
            dropped,
            fallback: None,
            growth,
            ruling: Ruling::default(),
        }
    }

    /// Whether it only extends what is held.
    pub fn is_renewal(&self) -> bool {
        self.act == Act::Renewed && self.added.is_empty()
    }

    /// Keeps a merge that came before this act from releasing what it writes.
    pub fn outlast(&mut self, progress: &Progress, view: &View) {
        let (details, term) = (&mut self.claim.details, &mut self.claim.term);
        if details.base.is_some() {
            details.ahead_of = progress.ahead_of;
            details.base = progress.merged.and(view.default_tip).or(details.base);
            return;
        }
        // With no base, only a merge from the time of the claim on counts.
        let unseen = progress.ahead_of.map(|_| term.claimed_at);
        if let Some(latest) = progress.merged.map(|merge| merge.at).max(unseen).filter(|&at| at >= term.claimed_at) {
            *term = Term::starting(latest + TimeDelta::seconds(1), term.length());
        }
    }
}

/// All that is known of one record when an act is planned.
pub struct Situation<'a> {
    pub record: &'a RecordId,
    pub view: &'a View,
    /// The commit that this copy last confirmed, or renewed in time.
    pub confirmed: Option<&'a Reservation>,
    pub trials: &'a Trials,
    pub me: &'a Me,
    pub now: Time,
}

impl Situation<'_> {
    pub fn decide(&self, request: &Request) -> Result<Plan, Refusal> {
        if let Verb::Release { take_over, hand_back } = request.verb {
            return self.release(take_over, hand_back);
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
                let trespasses =
                    self.me.held_by_others(self.view, request.merging.as_deref().unwrap_or_default(), self.now);
                if !trespasses.is_empty() {
                    return Err(Refusal::Trespass(trespasses));
                }
                self.hold(Act::Renewed, self.draft(Act::Renewed, &claim.footprint, request), request)
            }
        }
    }

    pub(super) fn tip(&self) -> Option<&Reservation> {
        self.view.reservations.get(self.record)
    }

    fn not_held(&self) -> Refusal {
        Refusal::NotHeld(self.record.clone(), self.tip().cloned().map(Box::new))
    }

    pub(super) fn reserve(&self, take_over: bool, queued: bool) -> Result<Act, Refusal> {
        let passed_over = || Refusal::of_queue(self.view, self.record).filter(|_| queued).map_or(Ok(()), Err);
        let Some(tip) = self.tip() else { return passed_over().map(|()| Act::Reserved) };
        let (held, own) = (tip.is_held(self.now), self.me.of_copy(tip).is_some());
        if held && !own && !(take_over && self.me.may_take(tip).is_some()) {
            Err(Refusal::Held(Box::new(tip.clone())))
        } else if matches!(tip.content, Err(Unreadable::NotACommit)) {
            Err(Refusal::Unreplaceable(self.record.clone()))
        } else if tip.is_tombstone() || tip.finished {
            passed_over().map(|()| Act::Reserved)
        } else if own {
            Ok(Act::Renewed)
        } else {
            passed_over().map(|()| Act::TakenOver)
        }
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

    /// The expiry of the tip, if it is live and is the very commit that this copy confirmed.
    pub fn trusted_until(&self) -> Option<Time> {
        let tip = self.tip().filter(|tip| tip.is_live(self.now) && self.me.of_copy(tip).is_some())?;
        (self.confirmed?.commit == tip.commit).then(|| tip.liveness(self.now).expiry)
    }

    fn held(&self) -> Option<&Claim> {
        self.tip().filter(|tip| tip.is_held(self.now)).and_then(Reservation::claim)
    }

    /// The person's own claim that the act goes on from.
    pub(super) fn continued(&self, act: Act) -> Option<&Claim> {
        self.tip().and_then(|tip| self.me.may_take(tip)).filter(|_| act != Act::Reserved)
    }

    /// The claim that is wanted in the end.
    pub(super) fn draft(&self, act: Act, footprint: &[RepoPath], request: &Request) -> Claim {
        let (held, continued) = (self.held(), self.continued(act));
        // A new hold starts after the commit that closed the last one, or that commit would close it too.
        let reopened = self.view.closings.get(self.record).filter(|_| held.is_none());
        let start = reopened.map_or(self.now, |closing| self.now.max(closing.at + TimeDelta::seconds(1)));
        let mut details = continued.map(|old| old.details.clone()).unwrap_or_default();
        details.handed_from = None;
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
