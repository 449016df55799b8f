//! One act from lock to report: read, decide, push, confirm, and withdraw if that fails.
//!
//! A push settles one record. Two records that share a path, and the cap, are settled by reading
//! origin again after the push: of two acts that both do so, the later reader sees the earlier push.
//! The numbered rules are those of `docs/guarantees.md`.

use std::collections::HashSet;
use std::time::Duration;

use tracing::debug;

use super::backend::{Backend, Failure, TransactionResult};
use super::clear::obstacles;
use super::confirm::Confirmation;
use super::deliver::Delivery;
use super::moves::{Arrival, PlannedCommit};
use crate::claim::data::ownership::Me;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::Request;
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::trial::Trials;
use crate::claim::data::view::RequestView;
use crate::claim::rules::conflict::Conflict;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::claim::rules::refusal::Refusal;
use crate::git::RefUpdate;
use crate::object::ObjectId;

/// Pushes that one act may make before it gives up a race.
const ATTEMPTS: u32 = 12;
/// Pauses are random, up to a multiple of this that grows with each try.
pub const JITTER: Duration = Duration::from_millis(80);

/// Carries out `request`. With a `lane`, that branch is pushed too, and only with a hold that stands. A view that has
/// just been `fetched` spares the first read.
pub fn perform<B: Backend>(
    backend: &B,
    me: &Me,
    request: &Request,
    lane: Option<&RefUpdate>,
    fetched: Option<RequestView>,
) -> TransactionResult<Vec<Outcome>> {
    // Rule 7.
    let _lock = backend.lock(&request.records)?;
    let mut transaction = Transaction {
        backend,
        me,
        request,
        lane,
        atomic: true,
        achieved: None,
        attempts: 0,
        has_fetched: false,
        judged: HashSet::new(),
        tried: HashSet::new(),
        trials: Trials::new(),
    };
    match (transaction.run(fetched), transaction.achieved) {
        (Err(Failure::Failed(cause)), Some(_)) if lane.is_none() => {
            Err(Failure::Unknown("it is reserved, but still with its old paths or lease too", cause))
        }
        (result, _) => result,
    }
}

pub struct Transaction<'a, B> {
    pub backend: &'a B,
    pub me: &'a Me,
    pub request: &'a Request,
    /// The lane, until it has been pushed.
    pub lane: Option<&'a RefUpdate>,
    /// False once origin has turned out to lack atomic pushes.
    pub atomic: bool,
    /// What the first confirmed push did, when another must follow it.
    pub achieved: Option<Vec<Outcome>>,
    attempts: u32,
    /// False while the act goes by the view on disk.
    pub has_fetched: bool,
    /// The tips in its way that have been asked about.
    pub judged: HashSet<ObjectId>,
    /// The same for trial merges, and what they showed.
    pub tried: HashSet<ObjectId>,
    pub trials: Trials,
}

/// One push: what it was planned on, its commits, and what is reported if it stands.
struct Attempt {
    view: RequestView,
    /// Whether that view was only the one on disk.
    is_blind: bool,
    moves: Vec<PlannedCommit>,
    outcomes: Vec<Outcome>,
}

/// What the transaction does next.
enum State {
    /// Decide by this view, and write the commits.
    Plan(RequestView),
    /// These holds are in the way, and their work has been merged.
    Clear(RequestView, Vec<(RecordId, MergeState)>),
    Push(Attempt),
    /// The push has landed. If it added to the holds, a read must show that it won.
    Confirm(Attempt, Arrival),
    /// That read, which is this view, showed that it did not.
    Withdraw(Vec<PlannedCommit>, Arrival, RequestView, Option<Conflict>),
    /// It stands: note it, and report it or go on to what must follow.
    Settle(Attempt),
    Done(Vec<Outcome>),
}

impl<B: Backend> Transaction<'_, B> {
    fn run(&mut self, fetched: Option<RequestView>) -> TransactionResult<Vec<Outcome>> {
        let mut state = self.start(fetched)?;
        loop {
            state = match state {
                State::Plan(view) => self.plan(view)?,
                State::Clear(view, merged) => State::Plan(self.release_merged(view, &merged)?),
                State::Push(attempt) => self.push(attempt)?,
                State::Confirm(attempt, landing) => self.confirm(attempt, landing)?,
                State::Withdraw(moves, landing, view, conflict) => self.withdraw(moves, &landing, &view, conflict)?,
                State::Settle(attempt) => self.settle(attempt)?,
                State::Done(outcomes) => return Ok(outcomes),
            };
        }
    }

    fn start(&mut self, fetched: Option<RequestView>) -> TransactionResult<State> {
        if fetched.is_none()
            && let Some(view) = self.trusted_view()?
        {
            debug!("the tip on disk is the one that this copy confirmed, so nothing is fetched");
            return Ok(State::Plan(view));
        }
        self.has_fetched = true;
        Ok(State::Plan(fetched.map_or_else(|| self.backend.fetch(self.request), Ok)?))
    }

    fn plan(&mut self, view: RequestView) -> TransactionResult<State> {
        if self.attempts == ATTEMPTS {
            return Err(Refusal::RaceLost(self.request.records[0].clone()).into());
        }
        let planned = self.decide(&view, self.attempts == 0)?;
        let obstacles = obstacles(&planned, self.request);
        if !obstacles.is_empty() && !self.has_fetched {
            debug!("the view on disk has holds in the way, and they may be gone");
            self.has_fetched = true;
            return Ok(State::Plan(self.backend.fetch(self.request)?));
        }
        let merged = self.merged_among(&obstacles, &view);
        if !merged.is_empty() {
            return Ok(State::Clear(view, merged));
        }
        if self.try_against(&planned, &view) {
            return Ok(State::Plan(view));
        }
        self.attempts += 1;
        let mut moves =
            planned?.into_iter().map(|plan| self.write(plan, &view)).collect::<TransactionResult<Vec<_>>>()?;
        for PlannedCommit { plan, commit } in &moves {
            let (record, added, dropped) = (&plan.claim.record, plan.added.len(), plan.dropped.len());
            debug!(attempt = self.attempts, %commit, added, dropped, "decided: {record} is to be {:?}", plan.act);
        }
        let outcomes = moves.iter().map(|made| self.outcome(made, &view)).collect();
        moves.retain(|made| made.plan.act != Act::AlreadyReleased);
        Ok(if moves.is_empty() {
            State::Done(outcomes)
        } else {
            State::Push(Attempt { view, is_blind: !self.has_fetched, moves, outcomes })
        })
    }

    fn push(&mut self, attempt: Attempt) -> TransactionResult<State> {
        self.has_fetched = true;
        let moves = &attempt.moves;
        let lane = self.lane.filter(|_| self.atomic && moves.iter().all(|made| made.plan.trusted_until.is_some()));
        let landing = match self.deliver(moves, lane)? {
            Delivery::Landed(landing) => landing,
            Delivery::Overtaken(newer) => {
                debug!("somebody else moved the branch first");
                return Ok(State::Plan(*newer));
            }
        };
        if lane.is_some() && self.atomic {
            self.lane = None;
        }
        if self.request.verb.releases() {
            // A note that outlives its hold matches no tip, and the next hold clears it.
            moves.iter().for_each(|made| drop(self.backend.note(made.record(), None)));
            return Ok(State::Done(attempt.outcomes));
        }
        Ok(State::Confirm(attempt, landing))
    }

    fn confirm(&self, mut attempt: Attempt, landing: Arrival) -> TransactionResult<State> {
        let Some(addition) = self.unproven(&attempt.moves, &landing) else {
            debug!("the push continued a confirmed hold and added nothing, so it needs no confirming read");
            return Ok(State::Settle(attempt));
        };
        // What a view on disk lacks is more likely settled than racing, and not worth waiting for.
        let before = Some(&attempt.view).filter(|_| !attempt.is_blind);
        Ok(match self.confirming_read(&attempt.moves, &addition, before)? {
            Confirmation::Clear(view) => {
                debug!("confirmed");
                // A merge that the plan had not heard of must not release what came after it.
                for made in attempt
                    .moves
                    .iter_mut()
                    .filter(|made| !made.plan.is_renewal() && view.default_tip != attempt.view.default_tip)
                {
                    made.plan.interim |= self.request.verb.reserves()
                        && self
                            .backend
                            .progress(made.record(), made.commit, &view)
                            .is_ok_and(|progress| progress.merged.is_some());
                }
                State::Settle(Attempt { view, ..attempt })
            }
            Confirmation::Contested(view) => {
                let conflict = addition.conflict(&view, self.me, self.backend.now());
                State::Withdraw(attempt.moves, landing, view, conflict)
            }
        })
    }

    fn withdraw(
        &mut self,
        moves: Vec<PlannedCommit>,
        landing: &Arrival,
        view: &RequestView,
        conflict: Option<Conflict>,
    ) -> TransactionResult<State> {
        debug!("contested, so the push is withdrawn");
        self.take_back(moves, landing, view)?;
        self.achieved = None;
        self.backend.pause(JITTER * self.attempts);
        let view = self.backend.fetch(self.request)?;
        // A renewal cannot try again over the tombstone that withdrew it.
        let ended = |record| view.reservations.get(record).is_some_and(Reservation::is_tombstone);
        if let Some(conflict) = conflict
            && !self.request.verb.reserves()
            && self.request.records.iter().any(ended)
        {
            return Err(Refusal::Conflict(conflict).into());
        }
        Ok(State::Plan(view))
    }

    fn settle(&mut self, Attempt { view, moves, mut outcomes, .. }: Attempt) -> TransactionResult<State> {
        // A later withdrawal keeps only what is noted, so nothing else may be reported.
        let own = |made: &PlannedCommit| Some(made.commit).filter(|_| made.plan.act != Act::HandedOver);
        let noted = moves.iter().try_for_each(|made| self.backend.note(made.record(), own(made)));
        noted.map_err(|cause| Failure::Unknown("the reservation stands, but this copy could not note it", cause))?;
        if let Some(first) = self.achieved.take() {
            let latest =
                |(first, last): (Outcome, Outcome)| Outcome { claim: last.claim, commit: last.commit, ..first };
            outcomes = first.into_iter().zip(outcomes).map(latest).collect();
        }
        // Rule 6: only now may paths be dropped.
        if moves.iter().any(|made| made.plan.interim) || (self.lane.is_some() && self.atomic) {
            self.achieved = Some(outcomes);
            return Ok(State::Plan(view));
        }
        self.push_lane_alone().map(|()| State::Done(outcomes))
    }
}
