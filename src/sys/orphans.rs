//! Finding a command's orphans on a system that does not let us adopt them, such as macOS.
//!
//! Once its parent has ended, a process is no longer in our part of the process tree. Two things still tie it to the
//! command. It has inherited a variable that only this command was given, or it was seen earlier as a descendant. Both
//! are needed: a process may clear or hide its environment, and it may lose its parent before anybody has looked.

use std::collections::HashSet;
use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// How often the descendants are noted.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct OrphanTracker {
    /// The entry `NAME=1` in the command's environment. The name is unique, so that nested commands keep every mark.
    mark: OsString,
    /// The id and the start time of each process that was last seen to belong to the command.
    seen: HashSet<(Pid, u64)>,
    next_look: Instant,
}

impl OrphanTracker {
    /// Marks a command that has not been started yet.
    pub fn marking(command: &mut Command) -> Self {
        let name = format!("ABCD_TREE_{:016X}", fastrand::u64(..));
        command.env(&name, "1");
        Self { mark: format!("{name}=1").into(), seen: HashSet::new(), next_look: Instant::now() }
    }

    /// Notes the command's processes, unless that was done a moment ago.
    pub fn watch(&mut self) {
        if Instant::now() >= self.next_look {
            self.seen = self.search(UpdateKind::Never);
            self.next_look = Instant::now() + WATCH_INTERVAL;
        }
    }

    /// Lists the command's running processes.
    pub fn find(&self) -> Vec<u32> {
        self.search(UpdateKind::Always).into_iter().map(|(pid, _)| pid.as_u32()).collect()
    }

    /// Finds the processes that are marked or were seen before, the children of this process, and all their
    /// descendants. As on Linux, a daemon that has moved to another session is left out, and so is a janitor.
    fn search(&self, environments: UpdateKind) -> HashSet<(Pid, u64)> {
        let mut system = System::new();
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(environments);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let identity = |process: &Process| (process.pid(), process.start_time());
        let own_pid = Pid::from_u32(std::process::id());
        let session = system.process(own_pid).and_then(Process::session_id);

        let is_known = |process: &&Process| {
            process.parent() == Some(own_pid)
                || self.seen.contains(&identity(process))
                || process.environ().contains(&self.mark)
        };
        let mut pending = Vec::from_iter(system.processes().values().filter(is_known));
        pending
            .retain(|process| process.session_id() == session && !super::janitor::is_janitor(process.pid().as_u32()));
        let mut found = HashSet::new();
        while let Some(process) = pending.pop() {
            if process.status() != ProcessStatus::Zombie && found.insert(identity(process)) {
                pending.extend(system.processes().values().filter(|child| child.parent() == Some(process.pid())));
            }
        }
        found
    }
}
