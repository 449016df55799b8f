//! Carrying out one request: lock, fetch, plan, push and confirm, and withdraw the push if it cannot be confirmed.
//!
//! A push alone settles a race for one record, because the remote accepts only one child of a branch's tip. It cannot
//! settle a race between two records that share a path, or for the last place under a person's cap, because those
//! pushes go to different branches. So a transaction fetches again after its push. If Ann and Bob both push and then
//! fetch, whoever fetches later is sure to see the other's push.
//!
//! `reserve` takes the lock itself. For a new reservation it also fetches first, in order to choose the record.
//!
//! The numbered rules are those of `docs/dev/guarantees.md`.

use std::collections::HashSet;
use std::time::Duration;

use tracing::debug;

use super::backend::{Backend, Failure, TransactionResult};
use super::confirm::Confirmation;
use super::deliver::Delivery;
use super::obstacles::blocking_records;
use super::planned_commit::{Arrival, PlannedCommit};
use crate::git::RefUpdate;
use crate::object::ObjectId;
use crate::rules::conflict::Conflict;
use crate::rules::data::ownership::Me;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::verdict::Verdicts;
use crate::rules::data::view::RequestView;
use crate::rules::outcome::Outcome;
use crate::rules::plan::{Act, Plan};
use crate::rules::refusal::Refusal;

/// The number of plans that a transaction may try to push before it gives up a race.
const MAX_ATTEMPTS: u32 = 12;
/// The unit for pauses between tries. A pause is random, up to a multiple of this that grows with each try.
pub const JITTER: Duration = Duration::from_millis(80);

/// Carries out `request`, and returns what it did to each record.
///
/// If a `lane` is given, that branch is pushed too, but only if this worktree still has the reservation. A caller that
/// has just fetched can pass the result as `fetched`, which saves the first fetch.
pub fn perform<B: Backend>(
    backend: &B,
    me: &Me,
    request: &Request,
    lane: Option<&RefUpdate>,
    fetched: Option<RequestView>,
) -> TransactionResult<Vec<Outcome>> {
    // Rule 7: commands in one worktree take turns to change a record.
    let _lock = backend.lock(&request.records)?;
    let mut transaction = Transaction::new(backend, me, request, lane);
    match transaction.run(fetched) {
        // The first of two pushes succeeded, so it would be wrong to report that nothing has changed.
        Err(Failure::Failed(cause)) if transaction.first_outcomes.is_some() && lane.is_none() => {
            Err(Failure::Unknown("it is reserved, but still with its old paths or lease too", cause))
        }
        result => result,
    }
}

/// A request that is being carried out, with everything that must be remembered from one attempt to the next.
pub struct Transaction<'a, B> {
    pub backend: &'a B,
    pub me: &'a Me,
    pub request: &'a Request,
    /// The lane's branch, if it still has to be pushed.
    pub lane: Option<&'a RefUpdate>,
    /// Whether the remote accepts atomic pushes. This is assumed until the remote says otherwise.
    pub supports_atomic: bool,
    /// The outcomes of the first confirmed push, when a second push must follow to drop old paths or to carry the lane.
    pub first_outcomes: Option<Vec<Outcome>>,
    /// The number of plans that have been tried so far.
    attempts: u32,
    /// Whether there has been a fetch or a push for this request. Until then, plans rest on the last fetch on disk.
    pub has_contacted_remote: bool,
    /// The blocking tips that have already been checked for merged work.
    pub checked_for_merge: HashSet<ObjectId>,
    /// The blocking tips for which a trial merge has already been requested.
    pub trial_merged: HashSet<ObjectId>,
    /// The results of the trial merges so far.
    pub trials: Verdicts,
}

/// One try at pushing the request.
struct Attempt {
    /// The reservations that the plan was based on. A successful confirming read replaces them with what it saw.
    view: RequestView,
    /// Whether the plan was based on the last fetch on disk, without fetching first.
    skipped_fetch: bool,
    commits: Vec<PlannedCommit>,
    /// What to report if the attempt succeeds.
    outcomes: Vec<Outcome>,
}

/// What the transaction does next. Without a rival, a new reservation goes `Plan`, `Push`, `Confirm`, `Settle`, `Done`.
enum NextStep {
    /// Decide what to push, based on this view, and write the commits.
    Plan(RequestView),
    /// Release these blocking reservations, whose work has been merged, and then plan again.
    ReleaseMerged(RequestView, Vec<(RecordId, MergeState)>),
    /// Push the attempt's commits.
    Push(Attempt),
    /// The push has landed. If it reserved anything new, fetch to check that no rival got there too.
    Confirm(Attempt, Arrival),
    /// The confirming read, which saw `view`, showed that the push did not win. Undo the push.
    Withdraw { commits: Vec<PlannedCommit>, arrival: Arrival, view: RequestView, conflict: Option<Conflict> },
    /// The push has won. Note that locally, and then finish or plan a second push.
    Settle(Attempt),
    /// Report these outcomes to the caller.
    Done(Vec<Outcome>),
}

impl<'a, B: Backend> Transaction<'a, B> {
    pub(super) fn new(backend: &'a B, me: &'a Me, request: &'a Request, lane: Option<&'a RefUpdate>) -> Self {
        Self {
            backend,
            me,
            request,
            lane,
            supports_atomic: true,
            first_outcomes: None,
            attempts: 0,
            has_contacted_remote: false,
            checked_for_merge: HashSet::new(),
            trial_merged: HashSet::new(),
            trials: Verdicts::new(),
        }
    }

    /// Takes one step after another until the request succeeds or fails.
    fn run(&mut self, fetched: Option<RequestView>) -> TransactionResult<Vec<Outcome>> {
        let mut step = NextStep::Plan(self.first_view(fetched)?);
        loop {
            step = match step {
                NextStep::Plan(view) => self.plan(view)?,
                NextStep::ReleaseMerged(view, merged) => NextStep::Plan(self.release_merged(view, &merged)?),
                NextStep::Push(attempt) => self.push(attempt)?,
                NextStep::Confirm(attempt, arrival) => self.confirm(attempt, arrival)?,
                NextStep::Withdraw { commits, arrival, view, conflict } => {
                    self.withdraw(commits, &arrival, &view, conflict)?
                }
                NextStep::Settle(attempt) => self.settle(attempt)?,
                NextStep::Done(outcomes) => return Ok(outcomes),
            };
        }
    }

    /// Returns the reservations to base the first plan on. It fetches only if it has to.
    fn first_view(&mut self, fetched: Option<RequestView>) -> TransactionResult<RequestView> {
        if let Some(view) = fetched {
            self.has_contacted_remote = true;
            return Ok(view);
        }
        if let Some(view) = self.trusted_view()? {
            debug!("the tip on disk is the one that this copy confirmed, so nothing is fetched");
            return Ok(view);
        }
        self.has_contacted_remote = true;
        Ok(self.backend.fetch(self.request)?)
    }

    /// Asks the rules what to push. If other reservations are in the way, it first tries to get past them by fetching,
    /// by releasing merged work, and by trial merges. Each of those leads to a new plan.
    fn plan(&mut self, view: RequestView) -> TransactionResult<NextStep> {
        if self.attempts == MAX_ATTEMPTS {
            return Err(Refusal::RaceLost(self.request.records[0].clone()).into());
        }
        let is_first_attempt = self.attempts == 0;
        let decision = self.decide(&view, is_first_attempt)?;

        let own_merged = self.own_merged(&decision, &view)?;
        if !own_merged.is_empty() {
            return Ok(NextStep::ReleaseMerged(view, own_merged));
        }
        let blocking = blocking_records(&decision, self.request);
        if !blocking.is_empty() && !self.has_contacted_remote {
            debug!("the view on disk has holds in the way, and they may be gone");
            self.has_contacted_remote = true;
            return Ok(NextStep::Plan(self.backend.fetch(self.request)?));
        }
        let merged = self.merged_among(&blocking, &view);
        if !merged.is_empty() {
            return Ok(NextStep::ReleaseMerged(view, merged));
        }
        if self.run_missing_trials(&decision, &view) {
            return Ok(NextStep::Plan(view));
        }

        self.attempts += 1;
        self.prepare_push(decision?, view)
    }

    /// Writes a commit for each plan. The transaction ends here if every record has been released already.
    fn prepare_push(&self, plans: Vec<Plan>, view: RequestView) -> TransactionResult<NextStep> {
        let mut commits = Vec::new();
        for plan in plans {
            commits.push(self.write_commit(plan, &view)?);
        }
        for PlannedCommit { plan, commit } in &commits {
            let record = &plan.claim.record;
            let added = plan.added.len();
            let dropped = plan.dropped.len();
            debug!(attempt = self.attempts, %commit, added, dropped, "decided: {record} is to be {:?}", plan.act);
        }
        let outcomes = commits.iter().map(|planned| self.outcome(planned, &view)).collect();
        commits.retain(|planned| planned.plan.act != Act::AlreadyReleased);
        if commits.is_empty() {
            return Ok(NextStep::Done(outcomes));
        }
        Ok(NextStep::Push(Attempt { view, skipped_fetch: !self.has_contacted_remote, commits, outcomes }))
    }

    /// Pushes the attempt's commits. A release ends here, because it cannot conflict with anything.
    fn push(&mut self, attempt: Attempt) -> TransactionResult<NextStep> {
        self.has_contacted_remote = true;
        // A lane cannot be withdrawn, so it goes only with a push that continues confirmed reservations.
        let continues_confirmed = attempt.commits.iter().all(|planned| planned.plan.trusted_until.is_some());
        let lane = if self.supports_atomic && continues_confirmed { self.lane } else { None };
        let arrival = match self.deliver(&attempt.commits, lane)? {
            Delivery::Landed(arrival) => arrival,
            Delivery::Overtaken(newer_view) => {
                debug!("somebody else moved the branch first");
                return Ok(NextStep::Plan(*newer_view));
            }
        };
        // `deliver` leaves the lane out if it finds that the remote has no atomic pushes.
        if lane.is_some() && self.supports_atomic {
            self.lane = None;
        }
        if self.request.verb.releases() {
            for pushed in &attempt.commits {
                // A failure is harmless. The stale note matches no tip, and the next reservation clears it.
                let _ = self.backend.note_confirmed(pushed.record(), None);
            }
            return Ok(NextStep::Done(attempt.outcomes));
        }
        Ok(NextStep::Confirm(attempt, arrival))
    }

    /// Finds out whether a push that has landed has also won.
    fn confirm(&self, mut attempt: Attempt, arrival: Arrival) -> TransactionResult<NextStep> {
        let Some(addition) = self.left_to_confirm(&attempt.commits, &arrival) else {
            debug!("the push continued a confirmed hold and added nothing, so it needs no confirming read");
            return Ok(NextStep::Settle(attempt));
        };
        // If the plan was made without fetching, a rival that it missed has probably won already. Such a rival will not
        // withdraw, so it is not worth waiting for.
        let view_before_push = if attempt.skipped_fetch { None } else { Some(&attempt.view) };
        match self.confirming_read(&attempt.commits, &addition, view_before_push)? {
            Confirmation::Won(view) => {
                debug!("confirmed");
                if self.request.verb.reserves() && view.default_tip != attempt.view.default_tip {
                    self.mark_those_that_look_merged(&mut attempt.commits, &view);
                }
                Ok(NextStep::Settle(Attempt { view, ..attempt }))
            }
            Confirmation::Contested(view) => {
                let conflict = addition.conflict(&view, self.me, self.backend.now());
                Ok(NextStep::Withdraw { commits: attempt.commits, arrival, view, conflict })
            }
        }
    }

    /// Asks for a second push of each new or grown reservation that already looks merged in `view`.
    ///
    /// The default branch has moved since the plan was made. A merge that the plan did not know about must not release
    /// work that was reserved after it, and the next plan will take that merge into account.
    fn mark_those_that_look_merged(&self, commits: &mut [PlannedCommit], view: &RequestView) {
        for pushed in commits.iter_mut().filter(|pushed| !pushed.plan.is_renewal()) {
            let progress = self.backend.progress(pushed.record(), pushed.commit, view);
            if progress.is_ok_and(|progress| progress.frees_any(&pushed.plan.added)) {
                pushed.plan.interim = true;
            }
        }
    }

    /// Undoes a push that did not win, pauses so that the racers fall out of step, and fetches for the next plan.
    fn withdraw(
        &mut self,
        commits: Vec<PlannedCommit>,
        arrival: &Arrival,
        view: &RequestView,
        conflict: Option<Conflict>,
    ) -> TransactionResult<NextStep> {
        debug!("contested, so the push is withdrawn");
        self.undo_push(commits, arrival, view)?;
        self.first_outcomes = None;
        self.backend.pause(JITTER * self.attempts);
        let view = self.backend.fetch(self.request)?;
        // If withdrawing released the reservation, a renewal has nothing left to renew. Report the conflict instead.
        let is_released = |record| view.reservations.get(record).is_some_and(Reservation::is_tombstone);
        if let Some(conflict) = conflict
            && !self.request.verb.reserves()
            && self.request.records.iter().any(is_released)
        {
            return Err(Refusal::Conflict(conflict).into());
        }
        Ok(NextStep::Plan(view))
    }

    /// Notes that the attempt has won, and then either finishes or goes on to a second push.
    fn settle(&mut self, attempt: Attempt) -> TransactionResult<NextStep> {
        let Attempt { view, commits, mut outcomes, .. } = attempt;
        // A later withdrawal restores only what has been noted, so success must not be reported without the note.
        for pushed in &commits {
            let own_commit = if pushed.plan.act == Act::HandedOver { None } else { Some(pushed.commit) };
            self.backend.note_confirmed(pushed.record(), own_commit).map_err(|cause| {
                Failure::Unknown("the reservation was made, but this worktree could not save a note of it", cause)
            })?;
        }
        if let Some(first_outcomes) = self.first_outcomes.take() {
            outcomes = combine_outcomes(first_outcomes, outcomes);
        }
        // Rule 6: old paths may be dropped only now that the new ones are confirmed.
        let has_interim_commit = commits.iter().any(|pushed| pushed.plan.interim);
        let lane_needs_atomic_push = self.lane.is_some() && self.supports_atomic;
        if has_interim_commit || lane_needs_atomic_push {
            self.first_outcomes = Some(outcomes);
            return Ok(NextStep::Plan(view));
        }
        self.push_lane_alone()?;
        Ok(NextStep::Done(outcomes))
    }
}

/// Reports two pushes as one. The first push says what was done, and the second supplies the final claim and commit.
fn combine_outcomes(first: Vec<Outcome>, second: Vec<Outcome>) -> Vec<Outcome> {
    let pairs = first.into_iter().zip(second);
    pairs.map(|(first, second)| Outcome { claim: second.claim, commit: second.commit, ..first }).collect()
}
