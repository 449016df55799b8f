//! SIGINT and SIGTERM, noted so that a hold can be given up before the process ends.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};

use super::deadline::Deadline;

/// As a shell reports it, death by a signal is this plus the signal's number.
pub(super) const SIGNALLED: i32 = 128;

pub fn shell_code(status: ExitStatus) -> Option<u8> {
    status.code().or(status.signal().map(|signal| SIGNALLED + signal))?.try_into().ok()
}

/// Whether that is the code of a program that was ended by something other than a fault of its own.
pub fn is_from_outside(code: u8) -> bool {
    [SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM].contains(&(i32::from(code) - SIGNALLED))
}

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

    pub fn exit_code(self) -> u8 {
        u8::try_from(SIGNALLED + self.number()).unwrap_or(u8::MAX)
    }
}

pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    const CAUGHT: [Interruption; 2] = [Interruption::CtrlC, Interruption::Terminate];

    /// From now on, neither signal ends the process. Each cuts `deadline` short instead.
    pub fn catch(deadline: &Deadline) -> io::Result<Self> {
        let latest = Arc::<AtomicUsize>::default();
        for (interruption, mark) in Self::CAUGHT.into_iter().zip(1..) {
            signal_hook::flag::register_usize(interruption.number(), Arc::clone(&latest), mark)?;
            signal_hook::flag::register(interruption.number(), Arc::clone(&deadline.is_cut_short))?;
        }
        Ok(Self(latest))
    }

    /// Ends the process as the signal would have, if one has come.
    pub fn obey(&self) {
        self.caught()
            .into_iter()
            .for_each(|caught| drop(signal_hook::low_level::emulate_default_handler(caught.number())));
    }

    pub fn caught(&self) -> Option<Interruption> {
        Self::CAUGHT.get(self.0.load(Ordering::SeqCst).checked_sub(1)?).copied()
    }
}

/// From here on, nothing that a terminal sends to a whole job stops this process or ends it.
pub fn outlast_terminal() -> io::Result<()> {
    let signals = [SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU];
    signals.into_iter().try_for_each(|signal| signal_hook::flag::register(signal, Arc::default()).map(drop))
}
