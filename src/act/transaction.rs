//! One act from lock to report: read, decide, push, confirm, and withdraw if that fails.
//!
//! A push settles one record. Two records that share a path, and the cap, are settled by reading
//! origin again after the push: of two acts that both do so, the later reader sees the earlier push.
//! The numbered rules are those of `docs/guarantees.md`.

use std::time::Duration;

use tracing::debug;

use super::backend::{Backend, Failure, Step};
use super::confirm::Confirmation;
use super::deliver::Delivery;
use super::moves::{Landing, Move};
use crate::claim::conflict::Conflict;
use crate::claim::decide::{Act, Refusal, Request, Verb};
use crate::claim::outcome::Outcome;
use crate::claim::ownership::Me;
use crate::claim::view::{Reservation, View};
use crate::git::RefUpdate;

/// Pushes that one act may make before it gives up a race.
const ATTEMPTS: u32 = 12;
/// Pauses are random, up to a multiple of this that grows with each try.
pub const JITTER: Duration = Duration::from_millis(80);

/// Carries out `request`. With a `lane`, that branch is pushed too, and only with a hold that stands.
pub fn perform<B: Backend>(backend: &B, me: &Me, request: &Request, lane: Option<&RefUpdate>) -> Step<Vec<Outcome>> {
    // Rule 7.
    let _lock = backend.lock(&request.records)?;
    let mut transaction =
        Transaction { backend, me, request, lane, atomic: true, achieved: None, attempts: 0, has_fetched: false };
    match (transaction.run(), transaction.achieved) {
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
    achieved: Option<Vec<Outcome>>,
    attempts: u32,
    /// False while the act goes by the view on disk.
    pub has_fetched: bool,
}

/// One push: what it was planned on, its commits, and what is reported if it stands.
struct Attempt {
    view: View,
    moves: Vec<Move>,
    outcomes: Vec<Outcome>,
}

/// What the transaction does next.
enum State {
    /// Decide by this view, and write the commits.
    Plan(View),
    Push(Attempt),
    /// The push has landed. If it added to the holds, a read must show that it won.
    Confirm(Attempt, Landing),
    /// That read, which is this view, showed that it did not.
    Withdraw(Vec<Move>, Landing, View, Option<Conflict>),
    /// It stands: note it, and report it or go on to what must follow.
    Settle(Attempt),
    Done(Vec<Outcome>),
}

impl<B: Backend> Transaction<'_, B> {
    fn run(&mut self) -> Step<Vec<Outcome>> {
        let mut state = self.start()?;
        loop {
            state = match state {
                State::Plan(view) => self.plan(view)?,
                State::Push(attempt) => self.push(attempt)?,
                State::Confirm(attempt, landing) => self.confirm(attempt, landing)?,
                State::Withdraw(moves, landing, view, conflict) => self.withdraw(moves, &landing, &view, conflict)?,
                State::Settle(attempt) => self.settle(attempt)?,
                State::Done(outcomes) => return Ok(outcomes),
            };
        }
    }

    fn start(&mut self) -> Step<State> {
        if let Some(view) = self.trusted_view()? {
            debug!("the tip on disk is the one that this copy confirmed, so nothing is fetched");
            return Ok(State::Plan(view));
        }
        self.has_fetched = true;
        Ok(State::Plan(self.backend.fetch(self.request)?))
    }

    fn plan(&mut self, view: View) -> Step<State> {
        if self.attempts == ATTEMPTS {
            return Err(Refusal::RaceLost(self.request.records[0].clone()).into());
        }
        self.attempts += 1;
        let mut moves = self.prepare(&view, self.attempts == 1)?;
        for Move { plan, commit } in &moves {
            let (record, added, dropped) = (&plan.claim.record, plan.added.len(), plan.dropped.len());
            debug!(attempt = self.attempts, %commit, added, dropped, "decided: {record} is to be {:?}", plan.act);
        }
        let outcomes = moves.iter().map(|made| self.outcome(made, &view)).collect();
        moves.retain(|made| made.plan.act != Act::AlreadyReleased);
        Ok(if moves.is_empty() { State::Done(outcomes) } else { State::Push(Attempt { view, moves, outcomes }) })
    }

    fn push(&mut self, attempt: Attempt) -> Step<State> {
        self.has_fetched = true;
        let moves = &attempt.moves;
        let lane = self.lane.filter(|_| self.atomic && moves.iter().all(|made| made.plan.trusted_until.is_some()));
        let landing = match self.deliver(moves, lane)? {
            Delivery::Landed(landing) => landing,
            Delivery::Overtaken(newer) => {
                debug!("somebody else moved the branch first");
                return Ok(State::Plan(newer));
            }
        };
        if lane.is_some() && self.atomic {
            self.lane = None;
        }
        if matches!(self.request.verb, Verb::Release { .. }) {
            // A note that outlives its hold matches no tip, and the next hold clears it.
            moves.iter().for_each(|made| drop(self.backend.note(made.record(), None)));
            return Ok(State::Done(attempt.outcomes));
        }
        Ok(State::Confirm(attempt, landing))
    }

    fn confirm(&self, attempt: Attempt, landing: Landing) -> Step<State> {
        let Some(addition) = self.unproven(&attempt.moves, &landing) else {
            debug!("the push continued a confirmed hold and added nothing, so it needs no confirming read");
            return Ok(State::Settle(attempt));
        };
        Ok(match self.confirming_read(&attempt.moves, &addition, &attempt.view)? {
            Confirmation::Clear(view) => {
                debug!("confirmed");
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
        moves: Vec<Move>,
        landing: &Landing,
        view: &View,
        conflict: Option<Conflict>,
    ) -> Step<State> {
        debug!("contested, so the push is withdrawn");
        self.take_back(moves, landing, view)?;
        self.achieved = None;
        self.backend.pause(JITTER * self.attempts);
        let view = self.backend.fetch(self.request)?;
        // A renewal cannot try again over the tombstone that withdrew it.
        let ended = |record| view.reservations.get(record).is_some_and(Reservation::is_tombstone);
        if let Some(conflict) = conflict
            && !matches!(self.request.verb, Verb::Reserve { .. })
            && self.request.records.iter().any(ended)
        {
            return Err(Refusal::Conflict(conflict).into());
        }
        Ok(State::Plan(view))
    }

    fn settle(&mut self, Attempt { view, moves, mut outcomes }: Attempt) -> Step<State> {
        // A later withdrawal keeps only what is noted, so nothing else may be reported.
        let noted = moves.iter().try_for_each(|made| self.backend.note(made.record(), Some(made.commit)));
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
