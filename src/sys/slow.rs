//! Telling the user what a slow step is waiting for.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::platform::is_asking_for_secret;

/// How long a step may take before the user is told about it.
const SLOW_AFTER: Duration = Duration::from_millis(500);

/// The function that shows a step's description to the user.
static TELL: OnceLock<fn(&str)> = OnceLock::new();
/// The descriptions that have been shown. Each is shown only once, so that three slow fetches print one line.
static ALREADY_SHOWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Sets the function that shows a slow step to the user. Call this only if somebody is there to read it. Until it is
/// called, steps are not timed at all.
pub fn tell_with(tell: fn(&str)) {
    let _ = TELL.set(tell);
}

/// Runs `step`. If it turns out to be slow, the user is shown the description that `what` returns.
pub fn waiting_for<T>(what: impl FnOnce() -> String, step: impl FnOnce() -> T) -> T {
    let Some(tell) = TELL.get() else { return step() };
    let description = what();
    // Nothing is sent on this channel. It disconnects when this function returns, which ends the thread.
    let (_still_running, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        while ended.recv_timeout(SLOW_AFTER) == Err(RecvTimeoutError::Timeout) {
            // Our line must not break into a prompt for a passphrase.
            if !is_asking_for_secret()
                && let Ok(mut shown) = ALREADY_SHOWN.lock()
                && !shown.contains(&description)
            {
                tell(&description);
                shown.push(description.clone());
            }
        }
    });
    step()
}
