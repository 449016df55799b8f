//! Finding the process that started this one, however many shells lie between.

use std::ffi::OsString;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::search_path::file_name_of;

/// How many generations are searched. A hook manager adds only a few.
const MOST_GENERATIONS: usize = 32;

/// A running process that this one descends from.
pub struct Ancestor {
    /// Its process id and its start time, which together tell it from any other process.
    pub identity: String,
    /// Its command line, without the program's name.
    pub args: Vec<OsString>,
}

/// Finds the nearest ancestor whose program has one of these `names`, and whose arguments are wanted. Returns `None` if
/// there is none, or if the system hides it.
pub fn nearest_named(names: &[&str], is_wanted: impl Fn(&[OsString]) -> bool) -> Option<Ancestor> {
    let mut system = System::new();
    let details =
        ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always).with_exe(UpdateKind::Always);
    let mut pid = Pid::from_u32(std::process::id());
    for _ in 0..MOST_GENERATIONS {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        let process = system.process(pid)?;
        // A program that was started through a link has the link's name, and the real file's path.
        let known_as = [Some(process.name()), process.exe().and_then(|path| path.file_name())];
        if known_as
            .into_iter()
            .flatten()
            .any(|name| names.iter().any(|wanted| name.eq_ignore_ascii_case(file_name_of(wanted))))
        {
            let (_program, args) = process.cmd().split_first()?;
            if is_wanted(args) {
                return Some(Ancestor { identity: identity_of(process), args: args.to_vec() });
            }
        }
        pid = process.parent()?;
    }
    None
}

fn identity_of(process: &Process) -> String {
    format!("{}-{}", process.pid(), process.start_time())
}

/// Whether the process that had this [`Ancestor::identity`] is still running.
pub fn is_running(identity: &str) -> bool {
    let Some(pid) = identity.split('-').next().and_then(|pid| pid.parse().ok()).map(Pid::from_u32) else {
        return false;
    };
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    system
        .process(pid)
        .is_some_and(|process| process.status() != ProcessStatus::Zombie && identity_of(process) == identity)
}
