//! Trying again while the remote does not answer, for as long as `abcd.outage` says.

use std::cell::Cell;
use std::time::{Duration, Instant};

use chrono::TimeDelta;

use crate::act::Session;
use crate::error::Result;
use crate::git::may_pass;
use crate::report::Event;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Outage<'a> {
    session: &'a Session<'a>,
    limit: Duration,
    /// The first failure since anything succeeded, so that steps within steps do not each wait the whole time.
    began: Cell<Option<Instant>>,
}

impl<'a> Outage<'a> {
    pub fn of(session: &'a Session<'a>) -> Result<Self> {
        Ok(Self { session, limit: session.checkout().settings()?.outage.get()?, began: Cell::new(None) })
    }

    /// Counts a failure, and says how much longer it is worth trying.
    pub fn left(&self) -> Duration {
        let began = self.began.get().unwrap_or_else(Instant::now);
        self.began.set(Some(began));
        self.limit.saturating_sub(began.elapsed())
    }

    pub fn end(&self) {
        self.began.set(None);
    }

    /// `step` must be one that can be repeated.
    pub fn outlast<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut pause, mut told) = (FIRST_PAUSE, None);
        let deadline = &self.session.checkout().runner().deadline;
        loop {
            let obstacle = match step() {
                Err(cause) if may_pass(&cause) => cause,
                done => {
                    self.end();
                    return done;
                }
            };
            let left = self.left();
            if left.is_zero() || deadline.has_passed() {
                return Err(obstacle);
            }
            if told.replace(obstacle.code) != Some(obstacle.code) {
                self.session.tell(Event::Waiting {
                    left: TimeDelta::from_std(left).unwrap_or_default(),
                    obstacle: obstacle.clone(),
                });
            }
            deadline.sleep(pause.min(left));
            if deadline.has_passed() {
                return Err(obstacle);
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
