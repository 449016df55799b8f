//! Waiting for a record or a path to become free.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::Session;
use crate::claim::data::closing::Closing;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::claim::rules::refusal::Refusal;
use crate::error::{Code, Error, Result};
use crate::report::Event;
use crate::text::{Time, span};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

type Closings = BTreeMap<RecordId, Closing>;

/// Waits between tries, a little longer each time, until the patience is spent.
struct Waiter<'a> {
    session: &'a Session<'a>,
    patience: TimeDelta,
    deadline: Time,
    pause: Duration,
    has_waited: bool,
}

impl<'a> Waiter<'a> {
    fn new(session: &'a Session<'a>, patience: TimeDelta) -> Self {
        Self { session, patience, deadline: Utc::now() + patience, pause: FIRST_PAUSE, has_waited: false }
    }

    /// Once the remote has answered, it outlasts network faults too.
    fn may_pass(&self, cause: &Error) -> bool {
        match cause.code {
            Code::Held | Code::HeldByOtherCopy | Code::Overlap | Code::RaceLost => true,
            Code::Network | Code::UnknownOutcome => self.has_waited,
            _ => false,
        }
    }

    fn wait(&mut self, obstacle: Error) -> Result<()> {
        let left = self.deadline - Utc::now();
        let Ok(longest) = left.to_std() else {
            return Err(obstacle.meaning(&format!("waited {}", span(self.patience))));
        };
        self.session.tell(Event::Waiting { left, obstacle });
        std::thread::sleep(self.pause.mul_f64(0.75 + fastrand::f64() / 2.0).min(longest));
        (self.pause, self.has_waited) = ((self.pause * 3 / 2).min(LONGEST_PAUSE), true);
        Ok(())
    }
}

/// Repeats `request` while others are in its way.
pub fn until_free(session: &Session<'_>, request: &Request, patience: TimeDelta) -> Result<Vec<Outcome>> {
    let mut waiter = Waiter::new(session, patience);
    // The closings that the remote showed when it first answered.
    let mut known: Option<Closings> = None;
    loop {
        let obstacle = match session.perform(request) {
            Err(obstacle) if waiter.may_pass(&obstacle) => obstacle,
            Ok(outcomes) => return unless_closed(session, request, known.as_ref(), outcomes),
            Err(cause) => return Err(cause),
        };
        let closings = session.last_view(&request.records)?.closings;
        if let Some(closed) = newly_closed(session, request, known.get_or_insert_with(|| closings.clone()), closings) {
            return Err(closed);
        }
        waiter.wait(obstacle)?;
    }
}

/// Repeats a growth until it has every changed path. When the patience is spent, it keeps what it has.
pub fn until_whole(session: &Session<'_>, patience: TimeDelta, grow: impl Fn() -> Result<Outcome>) -> Result<Outcome> {
    let mut waiter = Waiter::new(session, patience);
    loop {
        match grow() {
            Ok(partial) if !partial.growth.blocked.is_empty() => {
                if waiter.wait(session.wording().blocked(&partial.growth.blocked)).is_err() {
                    return Ok(partial);
                }
            }
            Err(obstacle) if waiter.may_pass(&obstacle) => waiter.wait(obstacle)?,
            done => return done,
        }
    }
}

/// A closed record can be reserved, since issues reopen. But one that was closed during the wait is free only
/// because its work is done.
fn newly_closed(session: &Session<'_>, request: &Request, known: &Closings, now: Closings) -> Option<Error> {
    let is_new =
        |(record, closing): &(RecordId, Closing)| known.get(record).is_none_or(|old| old.commit != closing.commit);
    let (record, closing) = now.into_iter().find(is_new)?;
    Some(session.wording().refusal(&Refusal::Closed(record, closing), &request.verb))
}

/// Withdraws the new holds if the act that won them was the first to see such a closing.
fn unless_closed(
    session: &Session<'_>,
    request: &Request,
    known: Option<&Closings>,
    outcomes: Vec<Outcome>,
) -> Result<Vec<Outcome>> {
    let reopened = outcomes.iter().filter_map(|outcome| Some((outcome.claim.record.clone(), outcome.reopens?)));
    let Some(closed) = known.and_then(|known| newly_closed(session, request, known, reopened.collect())) else {
        return Ok(outcomes);
    };
    let new = outcomes.into_iter().filter(|outcome| outcome.act != Act::Renewed);
    let (records, verb) =
        (new.map(|outcome| outcome.claim.record).collect(), Verb::Release { take_over: false, hand_back: None });
    let withdrawn = session.perform(&Request::of(records, verb));
    withdrawn.map_err(|cause| cause.meaning(&format!("{closed}, but it is still reserved for you"))).and(Err(closed))
}
