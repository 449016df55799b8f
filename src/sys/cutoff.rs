//! One moment after which this process waits for no child and no lock, whatever their own deadlines.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

static CUTOFF: Mutex<Option<Instant>> = Mutex::new(None);
/// Set by a signal's handler, for which that moment is now.
pub(super) static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// It replaces any earlier one, a signal's too.
pub fn set(after: Duration) {
    if let Ok(mut cutoff) = CUTOFF.lock() {
        *cutoff = Some(Instant::now() + after);
    }
    SIGNALLED.store(false, Ordering::SeqCst);
}

pub fn has_passed() -> bool {
    SIGNALLED.load(Ordering::SeqCst)
        || CUTOFF.lock().is_ok_and(|cutoff| cutoff.is_some_and(|moment| Instant::now() >= moment))
}

/// Sleeps, but not past it.
pub fn sleep(length: Duration) {
    let until = Instant::now() + length;
    while !has_passed() && Instant::now() < until {
        std::thread::sleep(Duration::from_millis(20));
    }
}
