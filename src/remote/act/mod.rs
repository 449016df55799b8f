//! One act from lock to report: read, decide, push, confirm, and withdraw if that fails.
//!
//! A push settles one record. Two records that share a path, and the cap, are settled by reading
//! origin again after the push: of two acts that both do so, the later reader sees the earlier push.
//! The numbered rules are those of `docs/guarantees.md`. Everything outside this algorithm is
//! behind [`Site`], so that the simulation drives this very code.

mod confirm;
mod moves;

use std::time::Duration;

use self::confirm::Confirmation;
use self::moves::{Landing, Move};
use crate::claim::closing::Closing;
use crate::claim::conflict::Addition;
use crate::claim::decide::{Act, Intent, Plan, Refusal, Request, Situation};
use crate::claim::holder::Me;
use crate::claim::message::Claim;
use crate::claim::path::{RepoPath, distinct};
use crate::claim::record::RecordId;
use crate::claim::view::{Reservation, View};
use crate::error::{Code, Error, Result};
use crate::git::{ObjectId, Pushed, RefUpdate};
use crate::text::Time;

/// Pushes that one act may make before it gives up a race.
const ATTEMPTS: u32 = 12;
/// Pauses are random, up to a multiple of this that grows with each try.
const JITTER: Duration = Duration::from_millis(80);

/// The clock, the disk and origin, as one copy meets them.
pub trait Site {
    type Lock;

    fn now(&self) -> Time;
    /// Waits a random time, `at_most` long.
    fn pause(&self, at_most: Duration);
    /// Keeps this copy's other acts off these records.
    fn lock(&self, records: &[RecordId]) -> Result<Self::Lock>;
    /// These records as last fetched, without a connection.
    fn recall(&self, records: &[RecordId]) -> Result<View>;
    fn fetch(&self, request: &Request) -> Result<View>;
    /// The commit that this copy last confirmed, or renewed in time.
    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>>;
    fn note(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()>;
    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId>;
    /// Pushes the reservations and the lane, all or none.
    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed>;
}

/// What an act did to one record.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub act: Act,
    pub claim: Claim,
    pub commit: ObjectId,
    /// The tip that was taken over, or that was another copy's and is released.
    pub replaced: Option<Reservation>,
    pub dropped: Vec<RepoPath>,
    /// The commit that closed this record's last hold.
    pub reopens: Option<Closing>,
    /// Whether origin was read, but not its default branch.
    pub trunk_unchecked: bool,
}

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    /// Nothing that this act pushed stands on origin.
    Failed(Error),
    /// Something may. With what is known of it.
    Unknown(&'static str, Error),
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self::Failed(cause)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

type Step<T> = std::result::Result<T, Failure>;

enum Delivery {
    Landed(Landing),
    /// Somebody else moved a branch first. With the view that shows it.
    Overtaken(View),
}

/// Carries out `request`. With a `lane`, that branch is pushed too, and only with a hold that stands.
pub fn perform<S: Site>(site: &S, me: &Me, request: &Request, lane: Option<&RefUpdate>) -> Step<Vec<Outcome>> {
    // Rule 7.
    let _lock = site.lock(&request.records)?;
    let mut performance = Performance { site, me, request, lane, atomic: true, achieved: None };
    match (performance.run(), performance.achieved) {
        (Err(Failure::Failed(cause)), Some(_)) if lane.is_none() => {
            Err(Failure::Unknown("it is reserved, but still with its old paths or lease too", cause))
        }
        (result, _) => result,
    }
}

struct Performance<'a, S> {
    site: &'a S,
    me: &'a Me,
    request: &'a Request,
    /// The lane, until it has been pushed.
    lane: Option<&'a RefUpdate>,
    /// False once origin has turned out to lack atomic pushes.
    atomic: bool,
    /// What the first confirmed push did, when another must follow it.
    achieved: Option<Vec<Outcome>>,
}

impl<S: Site> Performance<'_, S> {
    fn run(&mut self) -> Step<Vec<Outcome>> {
        let (mut view, mut fetched) = match self.trusted_view()? {
            Some(view) => (view, false),
            None => (self.site.fetch(self.request)?, true),
        };
        for attempt in 1..=ATTEMPTS {
            let moves = self.prepare(&view, attempt == 1)?;
            let mut outcomes: Vec<Outcome> = moves.iter().map(|made| self.outcome(made, &view, fetched)).collect();
            let moves: Vec<Move> = moves.into_iter().filter(|made| made.plan.act != Act::AlreadyReleased).collect();
            if moves.is_empty() {
                return Ok(outcomes);
            }
            fetched = true;
            let lane = self.lane.filter(|_| self.atomic && moves.iter().all(|made| made.plan.trusted_until.is_some()));
            let landing = match self.deliver(&moves, lane)? {
                Delivery::Landed(landing) => landing,
                Delivery::Overtaken(newer) => {
                    view = newer;
                    continue;
                }
            };
            if lane.is_some() && self.atomic {
                self.lane = None;
            }
            if matches!(self.request.intent, Intent::Release { .. }) {
                // A note that outlives its hold matches no tip, and the next hold clears it.
                moves.iter().for_each(|made| drop(self.site.note(made.record(), None)));
                return Ok(outcomes);
            }
            if let Some(addition) = self.unproven(&moves, &landing) {
                match self.confirm(&moves, &addition, &view)? {
                    Confirmation::Clear(newer) => view = newer,
                    Confirmation::Contested(newer) => {
                        let conflict = addition.conflict(&newer, self.me, self.site.now());
                        self.withdraw(moves, &landing, &newer)?;
                        self.achieved = None;
                        self.site.pause(JITTER * attempt);
                        view = self.site.fetch(self.request)?;
                        // A renewal cannot try again over the tombstone that withdrew it.
                        let ended = |record| view.reservations.get(record).is_some_and(Reservation::is_tombstone);
                        if let Some(conflict) = conflict
                            && !matches!(self.request.intent, Intent::Reserve { .. })
                            && self.request.records.iter().any(ended)
                        {
                            return Err(Refusal::Conflict(conflict).into());
                        }
                        continue;
                    }
                }
            }
            // A later withdrawal keeps only what is noted, so nothing else may be reported.
            let noted = moves.iter().try_for_each(|made| self.site.note(made.record(), Some(made.commit)));
            noted
                .map_err(|cause| Failure::Unknown("the reservation stands, but this copy could not note it", cause))?;
            if let Some(first) = self.achieved.take() {
                let latest =
                    |(first, last): (Outcome, Outcome)| Outcome { claim: last.claim, commit: last.commit, ..first };
                outcomes = first.into_iter().zip(outcomes).map(latest).collect();
            }
            // Rule 6: only now may paths be dropped.
            if moves.iter().any(|made| made.plan.interim) || (self.lane.is_some() && self.atomic) {
                self.achieved = Some(outcomes);
                continue;
            }
            return self.push_lane_alone().map(|()| outcomes);
        }
        Err(Refusal::RaceLost(self.request.records[0].clone()).into())
    }

    fn notes(&self) -> Result<Vec<Option<Reservation>>> {
        self.request.records.iter().map(|record| self.site.confirmed(record)).collect()
    }

    fn situations<'a>(
        &'a self,
        view: &'a View,
        notes: &'a [Option<Reservation>],
    ) -> impl Iterator<Item = Situation<'a>> {
        let now = self.site.now();
        self.request.records.iter().zip(notes).map(move |(record, note)| Situation {
            record,
            view,
            confirmed: note.as_ref(),
            me: self.me,
            now,
        })
    }

    /// The view on disk, where the push alone can stand for a fetch: it fails if the tip has moved.
    /// A bare fence always fetches, because it must also see whether the record is finished.
    fn trusted_view(&self) -> Result<Option<View>> {
        if !matches!(self.request.intent, Intent::Renew | Intent::Release { .. }) && self.lane.is_none() {
            return Ok(None);
        }
        let (view, notes) = (self.site.recall(&self.request.records)?, self.notes()?);
        let trusted = self.situations(&view, &notes).all(|situation| situation.trusted_until().is_some());
        Ok(trusted.then_some(view))
    }

    fn prepare(&self, view: &View, first_attempt: bool) -> Step<Vec<Move>> {
        let notes = self.notes()?;
        let plans = self
            .situations(view, &notes)
            .map(|situation| situation.decide(self.request))
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let (now, holds) = (self.site.now(), !matches!(self.request.intent, Intent::Release { .. }));
        if holds
            && let Some(conflict) = self
                .addition(plans.iter().map(|plan| (plan, plan.trusted_until.is_some())))
                .conflict(view, self.me, now)
        {
            // What a killed act left in a rival's way is taken through the confirm step, which withdraws it.
            if !(first_attempt && plans.iter().any(|plan| self.is_stranded(plan, view, now))) {
                return Err(Refusal::Conflict(conflict).into());
            }
        }
        let write = |plan: Plan| -> Result<Move> {
            let mut commit = plan.over.as_ref().map(|tip| tip.commit);
            if let Some(commit) = commit.filter(|_| plan.act == Act::AlreadyReleased) {
                return Ok(Move { plan, commit });
            }
            if plan.fallback.as_ref().is_none_or(|old| old.copy != self.me.copy) && holds {
                self.site.note(&plan.claim.record, None)?;
            }
            if let Some(divider) = &plan.divider {
                commit = Some(self.site.write(divider, commit)?);
            }
            Ok(Move { commit: self.site.write(&plan.claim, commit)?, plan })
        };
        Ok(plans.into_iter().map(write).collect::<Result<_>>()?)
    }

    fn is_stranded(&self, plan: &Plan, view: &View, now: Time) -> bool {
        let unconfirmed = plan.over.as_ref().filter(|tip| plan.trusted_until.is_none() && tip.is_live(now));
        unconfirmed.and_then(|tip| tip.of_copy(self.me)).is_some_and(|own| {
            let addition = Addition { paths: own.footprint.clone(), ..self.addition([(plan, false)]) };
            plan.fallback.as_ref().is_none_or(|old| old.footprint != own.footprint)
                && addition.conflict(view, self.me, now).is_some()
        })
    }

    /// What the plans add to the holds on origin. One that continues a proven hold adds only its new paths.
    fn addition<'p>(&self, plans: impl IntoIterator<Item = (&'p Plan, bool)>) -> Addition<'_> {
        let (mut paths, mut counts_to_cap) = (Vec::new(), false);
        for (plan, proven) in plans {
            paths.extend(if proven { &plan.added } else { &plan.claim.footprint }.iter().cloned());
            // Rule 4.
            counts_to_cap |= !proven;
        }
        Addition {
            records: &self.request.records,
            paths: distinct(paths),
            counts_to_cap,
            allow_own_overlap: self.request.allow_own_overlap,
        }
    }

    /// What a push that has just landed leaves to be confirmed, if anything.
    fn unproven(&self, moves: &[Move], landing: &Landing) -> Option<Addition<'_>> {
        let now = self.site.now();
        let addition = self.addition(moves.iter().map(|made| (&made.plan, landing.is_unbroken(made, now))));
        (addition.counts_to_cap || !addition.paths.is_empty()).then_some(addition)
    }

    /// Pushes. Rule 8: what came of a failed push is read from origin, never from git's wording.
    fn deliver(&mut self, moves: &[Move], mut lane: Option<&RefUpdate>) -> Step<Delivery> {
        let updates: Vec<RefUpdate> = moves.iter().map(Move::update).collect();
        // A rejection with the tip unmoved may be a rival's lock on it, so it earns one more try.
        let mut second_try = lane.is_none();
        loop {
            let (cause, rejected) = match self.site.push(&updates, lane)? {
                Pushed::Landed { created } => return Ok(Delivery::Landed(Landing::Reported { created })),
                Pushed::NotAtomic if lane.take().is_some() => {
                    self.atomic = false;
                    continue;
                }
                Pushed::NotAtomic => {
                    return Err(Error::new(
                        Code::Rejected,
                        "origin cannot update several branches at once",
                        "give the records one command each",
                    )
                    .into());
                }
                Pushed::Rejected(cause) => (cause, true),
                Pushed::Failed(cause) => (cause, false),
            };
            let Ok(view) = self.site.fetch(self.request) else {
                return Err(Failure::Unknown(
                    "the push failed and origin could not be read, so it may have landed or not",
                    cause,
                ));
            };
            if moves.iter().any(|made| made.has_landed(&view)) {
                return Ok(Delivery::Landed(Landing::Discovered));
            }
            if !moves.iter().all(|made| made.is_unmoved(&view)) {
                return Ok(Delivery::Overtaken(view));
            }
            if cause.code == Code::UnknownOutcome {
                return Err(Failure::Unknown("origin does not show the push, but may yet apply it", cause));
            }
            if !(rejected && std::mem::take(&mut second_try)) {
                return Err(cause.into());
            }
            self.site.pause(JITTER);
        }
    }

    /// Where origin lacks atomic pushes, the lane follows the renewal.
    fn push_lane_alone(&self) -> Step<()> {
        let Some(lane) = self.lane else { return Ok(()) };
        match self.site.push(&[], Some(lane))? {
            Pushed::Rejected(cause) | Pushed::Failed(cause) => Err(cause.into()),
            Pushed::Landed { .. } | Pushed::NotAtomic => Ok(()),
        }
    }

    fn outcome(&self, made: &Move, view: &View, fetched: bool) -> Outcome {
        let Plan { act, over, claim, dropped, .. } = &made.plan;
        let displaces =
            |tip: &Reservation| *act == Act::TakenOver || (*act == Act::Released && tip.of_copy(self.me).is_none());
        Outcome {
            act: *act,
            claim: claim.clone(),
            commit: made.commit,
            replaced: over.clone().filter(displaces),
            dropped: dropped.clone(),
            reopens: view.closings.get(made.record()).copied().filter(|_| *act == Act::Reserved),
            trunk_unchecked: fetched && !view.trunk_checked && claim.released_at.is_none(),
        }
    }
}
