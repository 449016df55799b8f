//! Watching, pausing and ending a user's command together with all of its descendants.

use std::io;
use std::time::{Duration, Instant};

use super::orphans::OrphanTracker;
use super::platform::{self, Signal};
use super::process;
use super::signals::shell_code;

/// How long to sleep between two looks at a running command.
pub const POLL: Duration = Duration::from_millis(20);
/// How long a command has to react to a Ctrl-C from the terminal, before we send it a SIGINT of our own.
const CTRL_C_DELAY: Duration = Duration::from_millis(500);
/// How long a command has to clean up before it is killed.
const CLEAN_UP: Duration = Duration::from_secs(10);

/// A command and every process that it has started.
///
/// This process must have no other children while the tree is in use. The tree takes every descendant of this process
/// for its own, and collects the exit status of every child.
pub struct ProcessTree {
    command_pid: u32,
    /// The command's exit code as a shell would report it, once the command has ended.
    exit_code: Option<u8>,
    /// The processes that [`Self::pause`] has stopped.
    paused: Vec<u32>,
    /// What finds the command's orphans, on a system that does not let this process adopt them.
    orphans: Option<OrphanTracker>,
}

impl ProcessTree {
    pub fn start(command: &mut std::process::Command) -> io::Result<Self> {
        let orphans = if platform::adopt_orphans() { None } else { Some(OrphanTracker::marking(command)) };
        Ok(Self { command_pid: command.spawn()?.id(), exit_code: None, paused: Vec::new(), orphans })
    }

    /// Lists the descendants of this process, including those whose parent has ended.
    fn own_descendants(&self) -> Vec<u32> {
        let mut pids = process::descendants(std::process::id());
        pids.extend(self.orphans.iter().flat_map(OrphanTracker::find));
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    /// Lists the processes of the tree that are still running, sorted.
    fn running(&self) -> Vec<u32> {
        let mut pids = self.own_descendants();
        if self.exit_code.is_none() {
            // If the command has started a session of its own, it looks like a daemon and is not listed above.
            pids.push(self.command_pid);
            pids.extend(process::descendants(self.command_pid));
        }
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    /// Collects every child that has ended, including adopted orphans, and records the command's own exit code.
    fn reap(&mut self) {
        while let Some((pid, status)) = platform::reap_any_child() {
            if pid == self.command_pid {
                self.exit_code = Some(shell_code(status).unwrap_or(u8::MAX));
            }
        }
        self.orphans.iter_mut().for_each(OrphanTracker::watch);
    }

    /// Waits until `is_over` is true, for at most `limit`.
    fn wait(&mut self, limit: Duration, is_over: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        self.reap();
        while !is_over(self) && started.elapsed() < limit {
            std::thread::sleep(POLL);
            self.reap();
        }
    }

    /// Waits at most `limit` for the command to end, and returns its exit code if it has.
    pub fn ends_within(&mut self, limit: Duration) -> Option<u8> {
        self.wait(limit, |tree| tree.exit_code.is_some());
        self.exit_code
    }

    /// Passes a Ctrl-C on, and waits for the command to end. The waiting stops as soon as `is_late` is true.
    ///
    /// A Ctrl-C from the terminal has reached the command too. So SIGINT is sent only if the command does not end soon.
    pub fn interrupt(&mut self, is_late: impl Fn() -> bool) {
        let is_over = |tree: &Self| tree.exit_code.is_some() || is_late();
        self.wait(CTRL_C_DELAY, is_over);
        if !is_over(self) {
            process::signal(&self.own_descendants(), Signal::Interrupt);
            self.wait(CLEAN_UP, is_over);
        }
    }

    /// Stops every process of the tree. A shell's `fg` starts them again, so call this repeatedly to keep them stopped.
    pub fn pause(&mut self) {
        if !self.paused.is_empty() && self.paused.iter().all(|&pid| process::is_stopped(pid)) {
            return;
        }
        // Listing processes takes time, so the command itself is stopped before the first listing.
        if self.exit_code.is_none() {
            self.paused.push(self.command_pid);
        }
        // A process may start another just before it is stopped, so this goes on until the list stays the same.
        loop {
            process::signal(&self.paused, Signal::Pause);
            let running = self.running();
            if running == self.paused {
                return;
            }
            self.paused = running;
        }
    }

    /// Lets the processes that [`Self::pause`] stopped go on.
    pub fn resume(&mut self) {
        process::signal(&self.paused, Signal::Resume);
        self.paused.clear();
    }

    /// Ends every process that is left, with SIGTERM and then SIGKILL. Once `is_late` is true, they get no more time to
    /// clean up.
    pub fn end(mut self, is_late: impl Fn() -> bool) {
        if !is_late() {
            let running = self.running();
            process::signal(&running, Signal::Terminate);
            // A stopped process cannot handle SIGTERM.
            process::signal(&running, Signal::Resume);
            self.wait(CLEAN_UP, |tree| is_late() || tree.running().is_empty());
        }
        self.kill();
    }

    /// Sends SIGKILL again and again, until no process is left.
    fn kill(mut self) {
        self.wait(CLEAN_UP, |tree| {
            let running = tree.running();
            process::signal(&running, Signal::Kill);
            running.is_empty()
        });
    }
}
