//! A command and its descendants, watched and ended as one.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Signal, WaitOptions};

use super::process;
use super::signals::SIGNALLED;

pub const POLL: Duration = Duration::from_millis(20);
/// Ctrl-C reaches the command from the terminal. It gets this long before it is told a second time.
const ECHO: Duration = Duration::from_millis(500);
/// How long a command has to clean up before it is killed.
const CLEAN_UP: Duration = Duration::from_secs(10);

/// The command and all that it started. While this is asked, the process has no other child.
pub struct ProcessTree {
    head: u32,
    code: Option<u8>,
    paused: Vec<u32>,
}

impl ProcessTree {
    pub fn start(command: &mut std::process::Command) -> io::Result<Self> {
        // Orphans of the command then come to us, where they can be found. Other systems have no such call.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Ok(Self { head: command.spawn()?.id(), code: None, paused: Vec::new() })
    }

    fn members() -> Vec<u32> {
        process::descendants(std::process::id())
    }

    /// Collects every child that has ended, orphans too.
    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if pid.as_raw_nonzero().get().unsigned_abs() == self.head {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| SIGNALLED + signal));
                self.code = Some(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX));
            }
        }
    }

    fn wait(&mut self, limit: Duration, is_over: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        self.reap();
        while !is_over(self) && started.elapsed() < limit {
            std::thread::sleep(POLL);
            self.reap();
        }
    }

    pub fn ends_within(&mut self, limit: Duration) -> Option<u8> {
        self.wait(limit, |tree| tree.code.is_some());
        self.code
    }

    /// Passes Ctrl-C on, unless the command has had it from the terminal and ends. It waits only until `is_late`.
    pub fn interrupt(&mut self, is_late: impl Fn() -> bool) {
        let is_over = |tree: &Self| tree.code.is_some() || is_late();
        self.wait(ECHO, is_over);
        if !is_over(self) {
            process::signal(&Self::members(), Signal::INT);
            self.wait(CLEAN_UP, is_over);
        }
    }

    /// The command counts even if it has made itself a session of its own.
    fn left(&self) -> Vec<u32> {
        let mut left = match self.code {
            None => [Self::members(), vec![self.head], process::descendants(self.head)].concat(),
            Some(_) => Self::members(),
        };
        left.sort_unstable();
        left.dedup();
        left
    }

    /// Stops it all. A shell's `fg` undoes that, so it is to be called again and again.
    pub fn pause(&mut self) {
        if !self.paused.is_empty() && self.paused.iter().all(|&pid| process::is_stopped(pid)) {
            return;
        }
        // Listing takes time, and one that is being stopped may just have started another.
        self.paused.extend(self.code.is_none().then_some(self.head));
        loop {
            process::signal(&self.paused, Signal::STOP);
            let left = self.left();
            if std::mem::replace(&mut self.paused, left) == self.paused {
                return;
            }
        }
    }

    pub fn resume(&mut self) {
        process::signal(&std::mem::take(&mut self.paused), Signal::CONT);
    }

    /// Ends what is left: SIGTERM, and then SIGKILL. There is no time to clean up once it `is_late`.
    pub fn end(mut self, is_late: impl Fn() -> bool) {
        if !is_late() {
            let left = self.left();
            process::signal(&left, Signal::TERM);
            process::signal(&left, Signal::CONT);
            self.wait(CLEAN_UP, |tree| is_late() || tree.left().is_empty());
        }
        self.kill();
    }

    fn kill(mut self) {
        self.wait(CLEAN_UP, |tree| {
            let left = tree.left();
            process::signal(&left, Signal::KILL);
            left.is_empty()
        });
    }
}
