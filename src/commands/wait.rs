//! `reserve --wait`: trying again until a record or a path is free.
//!
//! A try that gains nothing only fetches. It pushes only when it can take something, or when the lease needs renewing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::reserve::Reserver;
use crate::error::{Code, Error, Result};
use crate::messages::Event;
use crate::rules::conflict::Conflict;
use crate::rules::data::closing::Closing;
use crate::rules::data::path::distinct;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;
use crate::rules::refusal::Refusal;
use crate::rules::reserve::ReserveOptions;
use crate::text::{Time, span};
use crate::transaction::Session;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The state of one wait. The pause between tries grows a little each time.
pub struct Wait<'s, 'a> {
    session: &'s Session<'a>,
    patience: TimeDelta,
    deadline: Time,
    pause: Duration,
    /// The reason that was printed last: the error's code, and the records that were in the way.
    reason: Option<(Code, BTreeSet<RecordId>)>,
    /// The commits that had closed the records when the remote first answered.
    known_closings: Option<BTreeMap<RecordId, Closing>>,
    /// What has been reserved so far, while some changed paths are still held by others.
    partial: Option<Outcome>,
}

impl<'s, 'a> Wait<'s, 'a> {
    /// Starts a wait that lasts at most `patience`.
    pub fn new(session: &'s Session<'a>, patience: TimeDelta) -> Self {
        let deadline = Utc::now() + patience;
        Self { session, patience, deadline, pause: FIRST_PAUSE, reason: None, known_closings: None, partial: None }
    }

    /// Tries until everything is reserved or the time is up. If the time runs out, whatever was free stays reserved.
    pub fn until_free(mut self, first: Reserver<'s, 'a>) -> Result<Vec<Outcome>> {
        let records = first.records.clone();
        // The records stay the same, even if the branch's ticket is closed meanwhile.
        let again = ReserveOptions { records: records.clone(), ..first.options.clone() };
        let mut result = first.perform();
        loop {
            let obstacle = match result {
                Ok(mut outcomes) => {
                    self.withdraw_if_closed(&outcomes)?;
                    self.include_earlier_gains(&mut outcomes[0]);
                    if outcomes[0].growth.blocked.is_empty() {
                        return Ok(outcomes);
                    }
                    let partial = self.partial.insert(outcomes.swap_remove(0));
                    self.session.wording().blocked(&partial.growth.blocked)
                }
                Err(cause) if self.is_worth_waiting_for(&cause) => cause,
                Err(cause) => return Err(cause),
            };
            let closings = self.session.last_view(&records)?.closings;
            self.known_closings.get_or_insert_with(|| closings.clone());
            self.refuse_if_newly_closed(closings)?;
            if Utc::now() >= self.deadline {
                return match self.partial {
                    Some(partial) => Ok(vec![partial]),
                    None => Err(obstacle.context(&format!("waited {}", span(self.patience)))),
                };
            }
            self.sleep(obstacle);
            let options = ReserveOptions { is_waiting: self.partial.is_some(), ..again.clone() };
            result = Reserver::choose(self.session, options).and_then(Reserver::perform);
        }
    }

    /// Whether waiting can help. Once the remote has answered, the wait outlasts network faults too.
    fn is_worth_waiting_for(&self, cause: &Error) -> bool {
        match cause.code {
            Code::Held | Code::HeldByOtherCopy | Code::Overlap | Code::RaceLost => true,
            Code::Network | Code::UnknownOutcome => self.reason.is_some(),
            _ => false,
        }
    }

    /// Says what is being waited for, unless that has been said, and pauses.
    fn sleep(&mut self, obstacle: Error) {
        let left = self.deadline - Utc::now();
        let in_the_way = match obstacle.refusal() {
            Some(Refusal::Conflict(Conflict::Overlap(found))) => {
                found.iter().map(|overlap| overlap.by.record.clone()).collect()
            }
            _ => BTreeSet::new(),
        };
        let reason = Some((obstacle.code, in_the_way));
        if reason != self.reason {
            self.reason = reason;
            self.session.tell(Event::Waiting { left, obstacle });
        }
        let jittered = self.pause.mul_f64(0.75 + fastrand::f64() / 2.0);
        std::thread::sleep(jittered.min(left.to_std().unwrap_or_default()));
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
    }

    /// Makes the outcome of a later try report what the whole command has done.
    fn include_earlier_gains(&mut self, outcome: &mut Outcome) {
        if let Some(earlier) = self.partial.take() {
            outcome.act = earlier.act;
            outcome.added = distinct(earlier.added.into_iter().chain(outcome.added.drain(..)));
            outcome.replaced = earlier.replaced;
        }
    }

    /// Fails if a record was closed during the wait, because it is then free only in that its work is done. A record
    /// that was closed before the wait can be reserved, since issues get reopened.
    fn refuse_if_newly_closed(&self, closings: BTreeMap<RecordId, Closing>) -> Result<()> {
        let Some(known) = &self.known_closings else { return Ok(()) };
        for (record, closing) in closings {
            if known.get(&record).is_none_or(|old| old.commit != closing.commit) {
                return Err(self.session.wording().refusal(&Refusal::Closed(record, closing), &Verb::Renew));
            }
        }
        Ok(())
    }

    /// Releases the new reservations and fails, if the try that won them found that a record was closed during the
    /// wait.
    fn withdraw_if_closed(&self, outcomes: &[Outcome]) -> Result<()> {
        let reopened = outcomes.iter().filter_map(|outcome| Some((outcome.claim.record.clone(), outcome.reopens?)));
        let Err(closed) = self.refuse_if_newly_closed(reopened.collect()) else { return Ok(()) };
        let newly_won = outcomes.iter().filter(|outcome| outcome.act != Act::Renewed);
        let records = newly_won.map(|outcome| outcome.claim.record.clone()).collect();
        let release = Request::of(records, Verb::Release { take_over: false, hand_back: None });
        match self.session.perform(&release) {
            Ok(_) => Err(closed),
            Err(cause) => Err(cause.context(&format!("{closed}, but it is still reserved for you"))),
        }
    }
}
