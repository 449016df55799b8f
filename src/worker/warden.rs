//! The warden: a small process between `git abcd` and the user's command. It opens no repository, connection or lock,
//! so nothing can keep it from pausing the command when the lease ends, or from ending it when `git abcd` is gone.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use chrono::Utc;

use super::watch::{Happened, Order, WardenAction, Watch, has_lapsed};
use crate::sys::deadline::Deadline;
use crate::sys::process;
use crate::sys::process_tree::{POLL, ProcessTree};
use crate::sys::signals::{Interruption, Signals, outlast_terminal};
use crate::text::Time;

/// Reads `orders`, and writes one line to `report`: why the command could not start, or nothing. Returns the
/// command's exit code.
pub fn watch_over(orders: &Path, report: &Path, program: &Path, args: &[OsString]) -> io::Result<u8> {
    // So that `pkill -9 git-abcd` leaves it to do its last job.
    process::rename(c"abcd-warden");
    let (signals, orders) = (Signals::catch(&Deadline::default())?, BufReader::new(File::open(orders)?));
    let (sender, received) = mpsc::channel();
    std::thread::spawn(move || {
        orders.lines().map_while(Result::ok).try_for_each(|line| sender.send(Order::parse(&line)))
    });
    let mut watch = Watch { held_until: Time::MIN_UTC };
    let mut report = File::options().write(true).open(report)?;
    if watch.after(received.recv().map_or(Happened::Orphaned, Happened::Ordered), Utc::now()) == WardenAction::Kill {
        return Ok(u8::MAX);
    }
    let mut tree = match ProcessTree::start(Command::new(program).args(args)) {
        Ok(tree) => tree,
        Err(cause) => return writeln!(report, "{cause}").map(|()| u8::MAX),
    };
    // Only now, since the command must inherit what `nohup` has ignored. Neither failure may leave it unwatched.
    let _ = (outlast_terminal(), writeln!(report));
    loop {
        let happened = match received.recv_timeout(POLL) {
            Ok(order) => Happened::Ordered(order),
            Err(RecvTimeoutError::Disconnected) => Happened::Orphaned,
            Err(RecvTimeoutError::Timeout) if tree.ends_within(Duration::ZERO).is_some() => Happened::Exited,
            Err(RecvTimeoutError::Timeout) if signals.caught() == Some(Interruption::Terminate) => {
                Happened::Ordered(Order::End)
            }
            Err(RecvTimeoutError::Timeout) => Happened::Time,
        };
        let step = watch.after(happened, Utc::now());
        match step {
            WardenAction::Run => tree.resume(),
            WardenAction::Pause => tree.pause(),
            WardenAction::Interrupt | WardenAction::End | WardenAction::Kill => {
                let code = tree.ends_within(Duration::ZERO).unwrap_or(Interruption::Terminate.exit_code());
                // The lease may end while the command cleans up.
                let is_late = || step == WardenAction::Kill || has_lapsed(watch.held_until, Utc::now());
                if step == WardenAction::Interrupt {
                    tree.interrupt(is_late);
                }
                tree.end(is_late);
                return Ok(code);
            }
        }
    }
}
