//! The moment after which a command stops waiting for child processes and locks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// When one command, or one request to a server, must stop waiting. It overrides the time limit of each single wait.
///
/// Clones share their state, so a signal handler or another thread can cut short whatever the command is waiting for.
/// The default deadline never passes by itself.
#[derive(Clone, Default)]
pub struct Deadline {
    moment: Arc<Mutex<Option<Instant>>>,
    /// Whether the deadline has been made to pass early. This is separate from `moment`, because a signal handler
    /// cannot take a lock.
    pub(super) is_cut_short: Arc<AtomicBool>,
}

impl Deadline {
    /// Makes a deadline that passes once `length` has gone by.
    pub fn after(length: Duration) -> Self {
        let deadline = Self::default();
        deadline.reset(length);
        deadline
    }

    /// Moves the deadline to `length` from now, even if it has already passed.
    pub fn reset(&self, length: Duration) {
        self.limit_to(length);
        self.is_cut_short.store(false, Ordering::SeqCst);
    }

    /// Moves the deadline to `length` from now, unless it has been cut short.
    pub fn limit_to(&self, length: Duration) {
        if let Ok(mut moment) = self.moment.lock() {
            *moment = Some(Instant::now() + length);
        }
    }

    /// Makes the deadline pass at once.
    pub fn cut_short(&self) {
        self.is_cut_short.store(true, Ordering::SeqCst);
    }

    pub fn has_passed(&self) -> bool {
        let moment = self.moment.lock().ok().and_then(|moment| *moment);
        self.is_cut_short.load(Ordering::SeqCst) || moment.is_some_and(|moment| Instant::now() >= moment)
    }

    /// Whether the deadline will pass by itself.
    pub fn is_set(&self) -> bool {
        self.moment.lock().is_ok_and(|moment| moment.is_some())
    }

    /// Sleeps for `length`, or until the deadline if that comes first.
    pub fn sleep(&self, length: Duration) {
        let until = Instant::now() + length;
        while !self.has_passed() && Instant::now() < until {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
