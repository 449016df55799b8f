//! Starting a background fetch from an agent's hook, and the hidden command `git abcd auto-fetch` that makes it.

use std::time::{Duration, Instant};

use super::context::Context;
use crate::error::{OnFile, Result};
use crate::fetch::background::{Attempts, is_due, is_wanted};
use crate::sys::lock::{Access, Lock};
use crate::sys::process;
use crate::workspace::Checkout;

/// How long the start of a session waits for fresh information.
const SESSION_PATIENCE: Duration = Duration::from_secs(3);
/// The lock that the one running background fetch of a clone has.
const RUNNING: &str = "auto-fetch.lock";
/// The lock under which a hook decides to start one.
const STARTING: &str = "auto-fetch-start.lock";

/// Takes one of the clone's locks, or returns `None` at once if another process has it.
fn try_lock(checkout: &Checkout, name: &str) -> Option<Lock> {
    let path = checkout.repo.shared_state().join(name);
    Lock::take(&path, Access::Exclusive, Duration::ZERO, &checkout.runner().deadline).ok()
}

/// Starts a background fetch if one is due, and returns whether it did. This never waits.
pub fn start_if_due(context: &Context<'_>) -> Result<bool> {
    let checkout = context.checkout()?;
    if !is_due(checkout)? {
        return Ok(false);
    }
    // Of many hooks that run at once, one gets the lock, and the rest then find its attempt noted.
    let lock = try_lock(checkout, STARTING);
    if lock.is_none() || !is_due(checkout)? {
        return Ok(false);
    }
    Attempts::add(checkout)?;
    let program = process::own_program().on_file("find", "git-abcd".as_ref())?;
    process::start_detached(program, &["auto-fetch"], &checkout.top).on_file("start", program)?;
    Ok(true)
}

/// Starts a background fetch if one is due, and waits a little for it or for one that is already running.
pub fn refresh_for_session(context: &Context<'_>) -> Result<()> {
    // The new process needs a moment before it has the lock.
    const START_UP: Duration = Duration::from_millis(500);
    let checkout = context.checkout()?;
    let started = Instant::now();
    let has_started = start_if_due(context)?;
    while started.elapsed() < SESSION_PATIENCE && is_wanted(checkout)? {
        let may_be_starting = has_started && started.elapsed() < START_UP;
        if !may_be_starting && try_lock(checkout, RUNNING).is_some() {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    checkout.forget_settings();
    Ok(())
}

/// Runs `git abcd auto-fetch`. It does nothing if another is running, or if somebody has fetched meanwhile.
pub fn run(context: &Context<'_>) -> Result<()> {
    // A session that is starting may have the lock for an instant, just to see whether it is free.
    const PATIENCE: Duration = Duration::from_millis(200);
    let checkout = context.checkout()?;
    let _lock = Lock::take(
        &checkout.repo.shared_state().join(RUNNING),
        Access::Exclusive,
        PATIENCE,
        &checkout.runner().deadline,
    )?;
    if is_wanted(checkout)? {
        context.fetcher()?.fetch_in_background()?;
    }
    Attempts::clear(checkout)
}
