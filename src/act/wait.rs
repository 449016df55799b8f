//! Waiting for a record or a path to become free.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::Session;
use super::backend::Backend;
use crate::claim::closing::Closing;
use crate::claim::decide::{Act, Refusal, Request, Verb};
use crate::claim::outcome::Outcome;
use crate::claim::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::report::Event;
use crate::text::span;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

type Closings = BTreeMap<RecordId, Closing>;

/// Repeats `request` while others are in its way. Once origin has answered, it outlasts network faults too.
pub fn until_free(session: &Session<'_>, request: &Request, patience: TimeDelta) -> Result<Vec<Outcome>> {
    let deadline = Utc::now() + patience;
    let mut pause = FIRST_PAUSE;
    // The closings that origin showed when it first answered.
    let mut known: Option<Closings> = None;
    loop {
        let passes = |code| match code {
            Code::Held | Code::HeldByOtherCopy | Code::Overlap | Code::RaceLost => true,
            Code::Network | Code::UnknownOutcome => known.is_some(),
            _ => false,
        };
        let obstacle = match session.perform(request) {
            Err(obstacle) if passes(obstacle.code) => obstacle,
            Ok(outcomes) => return unless_closed(session, request, known.as_ref(), outcomes),
            Err(cause) => return Err(cause),
        };
        let closings = session.recall(&request.records)?.closings;
        if let Some(closed) = newly_closed(session, request, known.get_or_insert_with(|| closings.clone()), closings) {
            return Err(closed);
        }
        let left = deadline - Utc::now();
        let Ok(longest) = left.to_std() else { return Err(obstacle.meaning(&format!("waited {}", span(patience)))) };
        session.tell(Event::Waiting { left, obstacle });
        std::thread::sleep(pause.mul_f64(0.75 + fastrand::f64() / 2.0).min(longest));
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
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
    let withdrawn = session.perform(&Request { records, verb, ..request.clone() });
    withdrawn.map_err(|cause| cause.meaning(&format!("{closed}, but it is still reserved for you"))).and(Err(closed))
}
