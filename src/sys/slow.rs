//! Saying what a slow step is waiting for, where somebody is there to read it.

use std::sync::{Mutex, OnceLock, mpsc};
use std::time::Duration;

use rustix::termios::{LocalModes, tcgetattr};

const QUIET: Duration = Duration::from_millis(500);

static TELL: OnceLock<fn(&str)> = OnceLock::new();
/// Each is said once, so that an act of three connections is not three lines of the same.
static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Until this is called, steps are not timed at all.
pub fn tell_with(tell: fn(&str)) {
    let _ = TELL.set(tell);
}

/// A line must not break into the prompt for a passphrase.
fn is_asking_for_secret() -> bool {
    tcgetattr(std::io::stderr()).is_ok_and(|terminal| !terminal.local_modes.contains(LocalModes::ECHO))
}

pub fn waiting_for<T>(what: impl FnOnce() -> String, step: impl FnOnce() -> T) -> T {
    let Some(tell) = TELL.get() else { return step() };
    let ((_running, ended), what) = (mpsc::channel::<()>(), what());
    std::thread::spawn(move || {
        while ended.recv_timeout(QUIET) == Err(mpsc::RecvTimeoutError::Timeout) {
            if !is_asking_for_secret()
                && let Ok(mut said) = SAID.lock()
                && !said.contains(&what)
            {
                tell(&what);
                said.push(what.clone());
            }
        }
    });
    step()
}
