//! Retrying while the remote does not answer, for as long as `abcd.outage` allows.

use std::cell::Cell;
use std::time::{Duration, Instant};

use chrono::TimeDelta;

use crate::error::Result;
use crate::git::is_transient;
use crate::messages::Event;
use crate::transaction::Session;

/// The pause before the first retry. It doubles after each retry, up to [`LONGEST_PAUSE`].
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Tracks how long the remote has been failing, and retries until that exceeds `abcd.outage`.
pub struct Outage<'a> {
    session: &'a Session<'a>,
    /// The value of `abcd.outage`.
    limit: Duration,
    /// The time of the first failure since anything succeeded. It is kept between calls, so that nested retry loops
    /// share one limit and do not each wait for the whole time.
    began: Cell<Option<Instant>>,
}

impl<'a> Outage<'a> {
    /// Reads the limit from the session's settings. No outage has begun yet.
    pub fn of(session: &'a Session<'a>) -> Result<Self> {
        let limit = session.checkout().settings()?.outage.get()?;
        Ok(Self { session, limit, began: Cell::new(None) })
    }

    /// Notes that an attempt has failed, and returns how much longer it is worth retrying.
    pub(super) fn note_failure(&self) -> Duration {
        let began = self.began.get().unwrap_or_else(Instant::now);
        self.began.set(Some(began));
        self.limit.saturating_sub(began.elapsed())
    }

    /// Forgets the failures so far, so that the next outage gets the whole limit.
    pub fn reset(&self) {
        self.began.set(None);
    }

    /// Calls `attempt` until it succeeds, fails in a way that waiting cannot fix, or the time is up. It must be safe to
    /// call `attempt` more than once.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let deadline = &self.session.checkout().runner().deadline;
        let mut pause = FIRST_PAUSE;
        let mut last_reported = None;
        loop {
            let cause = match attempt() {
                Err(cause) if is_transient(&cause) => cause,
                result => {
                    self.reset();
                    return result;
                }
            };
            let time_left = self.note_failure();
            if time_left.is_zero() || deadline.has_passed() {
                return Err(cause);
            }
            if last_reported != Some(cause.code) {
                last_reported = Some(cause.code);
                let left = TimeDelta::from_std(time_left).unwrap_or_default();
                self.session.tell(Event::Waiting { left, obstacle: cause.clone() });
            }
            deadline.sleep(pause.min(time_left));
            if deadline.has_passed() {
                return Err(cause);
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
