//! The warden: a small process between `git abcd` and the user's command.
//!
//! It pauses the command when the lease expires, and ends the command when `git abcd` is gone. It opens no repository,
//! connection or lock, so nothing can block it from doing so.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use chrono::Utc;

use super::watch::{Order, WardenAction, WardenEvent, Watch, has_expired};
use crate::sys::deadline::Deadline;
use crate::sys::process;
use crate::sys::process_tree::{POLL, ProcessTree};
use crate::sys::signals::{Interruption, Signals, ignore_terminal_signals};
use crate::text::Time;

/// The warden's exit code if it never started the command.
const NOT_STARTED: u8 = u8::MAX;

/// Runs the warden: starts `program`, watches it to its end, and returns its exit code.
///
/// `orders` and `report` are pipes from and to `git abcd`. The warden reads one [`Order`] from each line of `orders`.
/// It writes one line to `report`, which is empty if the command started, and otherwise says why it could not start.
pub fn run_warden(orders: &Path, report: &Path, program: &Path, args: &[OsString]) -> io::Result<u8> {
    // Under another name the warden survives `pkill -9 git-abcd`, and can still end the command.
    process::rename(c"abcd-warden");
    let signals = Signals::catch(&Deadline::default())?;
    let orders = read_in_background(File::open(orders)?);
    let mut report = File::options().write(true).open(report)?;

    // The first order says how long the reservation lasts. Without that order, the command must not start.
    let mut watch = Watch { held_until: Time::MIN_UTC };
    let first_event = orders.recv().map_or(WardenEvent::Orphaned, WardenEvent::Ordered);
    if watch.decide(first_event, Utc::now()) == WardenAction::Kill {
        return Ok(NOT_STARTED);
    }
    let mut command = match ProcessTree::start(Command::new(program).args(args)) {
        Ok(command) => command,
        Err(cause) => {
            writeln!(report, "{cause}")?;
            return Ok(NOT_STARTED);
        }
    };
    // The terminal's signals are caught only now, because the command must inherit a SIGHUP that `nohup` has ignored.
    // Failures of these two calls are ignored, because returning would leave the command unwatched.
    let _ = ignore_terminal_signals();
    let _ = writeln!(report);

    loop {
        let event = next_event(&orders, &mut command, &signals);
        match watch.decide(event, Utc::now()) {
            WardenAction::Run => command.resume(),
            WardenAction::Pause => command.pause(),
            action @ (WardenAction::Interrupt | WardenAction::End | WardenAction::Kill) => {
                return Ok(end_command(command, action, watch.held_until));
            }
        }
    }
}

/// Reads orders from the pipe on another thread. The channel disconnects when the pipe is closed.
fn read_in_background(pipe: File) -> Receiver<Order> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for line in BufReader::new(pipe).lines().map_while(Result::ok) {
            if sender.send(Order::parse(&line)).is_err() {
                break;
            }
        }
    });
    receiver
}

/// Waits briefly for an order. If none comes, this checks whether the command has exited or the warden got SIGTERM.
fn next_event(orders: &Receiver<Order>, command: &mut ProcessTree, signals: &Signals) -> WardenEvent {
    match orders.recv_timeout(POLL) {
        Ok(order) => return WardenEvent::Ordered(order),
        Err(RecvTimeoutError::Disconnected) => return WardenEvent::Orphaned,
        Err(RecvTimeoutError::Timeout) => {}
    }
    if command.ends_within(Duration::ZERO).is_some() {
        WardenEvent::Exited
    } else if signals.caught() == Some(Interruption::Terminate) {
        WardenEvent::Ordered(Order::End)
    } else {
        WardenEvent::Tick
    }
}

/// Ends the command and every process that it started. Returns the command's exit code if it had exited already, and
/// otherwise the exit code for SIGTERM.
fn end_command(mut command: ProcessTree, action: WardenAction, held_until: Time) -> u8 {
    let code = command.ends_within(Duration::ZERO).unwrap_or(Interruption::Terminate.exit_code());
    // This is asked repeatedly, because the lease may expire while the command cleans up.
    let must_kill = || action == WardenAction::Kill || has_expired(held_until, Utc::now());
    if action == WardenAction::Interrupt {
        command.interrupt(must_kill);
    }
    command.end(must_kill);
    code
}
