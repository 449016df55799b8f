//! One moment after which this process waits for no child and no lock, whatever their own deadlines.

use std::sync::Mutex;
use std::time::Instant;

static CUTOFF: Mutex<Option<Instant>> = Mutex::new(None);

/// Any thread may move it, or lift it with `None`.
pub fn set(moment: Option<Instant>) {
    if let Ok(mut cutoff) = CUTOFF.lock() {
        *cutoff = moment;
    }
}

pub fn has_passed() -> bool {
    CUTOFF.lock().is_ok_and(|cutoff| cutoff.is_some_and(|moment| Instant::now() >= moment))
}
