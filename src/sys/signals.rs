//! Catching SIGINT and SIGTERM, so that a command can release its reservation before the process ends.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::deadline::Deadline;
use super::platform;

/// A shell reports a process that a signal ended with an exit code of this plus the signal's number.
const SIGNAL_EXIT_BASE: i32 = 128;

/// Returns the exit code that a shell would report for a process.
pub fn shell_code(status: ExitStatus) -> Option<u8> {
    let code = match status.code() {
        Some(code) => code,
        None => SIGNAL_EXIT_BASE + platform::ending_signal(status)?,
    };
    code.try_into().ok()
}

/// Whether a shell's exit code means that something outside ended the program, as opposed to a failure or a crash.
pub fn is_from_outside(code: u8) -> bool {
    platform::SIGNALS_FROM_OUTSIDE.contains(&(i32::from(code) - SIGNAL_EXIT_BASE))
}

/// A signal that asks this process to stop: SIGINT or SIGTERM.
#[derive(Clone, Copy, PartialEq)]
pub enum Interruption {
    CtrlC,
    Terminate,
}

impl Interruption {
    fn number(self) -> i32 {
        match self {
            Self::CtrlC => SIGINT,
            Self::Terminate => SIGTERM,
        }
    }

    /// Returns the exit code that a shell would report if this signal had ended the process.
    pub fn exit_code(self) -> u8 {
        u8::try_from(SIGNAL_EXIT_BASE + self.number()).unwrap_or(u8::MAX)
    }
}

/// Remembers the latest SIGINT or SIGTERM that this process has caught.
pub struct Signals {
    /// The signal's position in [`Self::CAUGHT`], counted from 1. It is 0 until a signal arrives.
    latest: Arc<AtomicUsize>,
}

impl Signals {
    const CAUGHT: [Interruption; 2] = [Interruption::CtrlC, Interruption::Terminate];

    /// Starts catching SIGINT and SIGTERM. From now on neither ends the process, and each cuts `deadline` short
    /// instead.
    pub fn catch(deadline: &Deadline) -> io::Result<Self> {
        let latest = Arc::<AtomicUsize>::default();
        for (interruption, position) in Self::CAUGHT.into_iter().zip(1..) {
            signal_hook::flag::register_usize(interruption.number(), Arc::clone(&latest), position)?;
            signal_hook::flag::register(interruption.number(), Arc::clone(&deadline.is_cut_short))?;
        }
        Ok(Self { latest })
    }

    /// If a signal has been caught, ends the process as that signal would have.
    pub fn die_if_caught(&self) {
        if let Some(interruption) = self.caught() {
            let _ = signal_hook::low_level::emulate_default_handler(interruption.number());
        }
    }

    /// Returns the latest signal that has been caught, if any.
    pub fn caught(&self) -> Option<Interruption> {
        let index = self.latest.load(Ordering::SeqCst).checked_sub(1)?;
        Self::CAUGHT.get(index).copied()
    }
}

/// Makes this process survive the signals that a terminal sends to a whole job, such as Ctrl-Z and a hang-up. From now
/// on they neither stop it nor end it. For Ctrl-C, see [`Signals::catch`].
pub fn ignore_terminal_signals() -> io::Result<()> {
    for &signal in platform::TERMINAL_SIGNALS {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(())
}
