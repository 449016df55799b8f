//! Child processes that end on time, together with all that they started.

use std::io::{self, PipeReader, Read};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use duct::Expression;
use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// The most that is kept of one output stream. A remote chooses how much git prints.
const OUTPUT_LIMIT: u64 = 64 << 20;
/// How long to wait for output after the exit. A daemon that the child left may hold the pipe open.
const LINGER: Duration = Duration::from_millis(500);

/// What ties a git process to one repository. A hook inherits these, so they are cleared before
/// anything runs in another.
pub const REPOSITORY_VARIABLES: [&str; 10] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_PREFIX",
];

/// The command, run in `dir` and tied to no other repository.
pub fn elsewhere(command: &Expression, dir: &std::path::Path) -> Expression {
    REPOSITORY_VARIABLES.iter().fold(command.dir(dir), |command, name| command.env_remove(name))
}

pub struct Finished {
    /// `None` when the deadline ended it.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs a command and keeps its output. At the deadline it is killed with its descendants.
pub fn capture(command: &Expression, deadline: Option<Duration>) -> io::Result<Finished> {
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) = io::pipe()?;
    let child = command.stdout_file(stdout_writer).stderr_file(stderr_writer).unchecked().start()?;
    let (stdout, stderr) = (drain(stdout), drain(stderr));
    let status = match deadline {
        Some(deadline) => child.wait_timeout(deadline)?.map(|output| output.status),
        None => Some(child.wait()?.status),
    };
    if status.is_none() {
        let family: Vec<u32> =
            child.pids().into_iter().flat_map(|pid| [vec![pid], descendants(pid)]).flatten().collect();
        signal(&family, Signal::KILL);
        child.wait()?;
    }
    Ok(Finished { status, stdout: collect(&stdout), stderr: collect(&stderr) })
}

fn drain(mut pipe: PipeReader) -> Receiver<Vec<u8>> {
    let (chunks, received) = mpsc::channel();
    std::thread::spawn(move || {
        let mut kept = pipe.by_ref().take(OUTPUT_LIMIT);
        let mut buffer = [0; 8192];
        while let Ok(n @ 1..) = kept.read(&mut buffer) {
            let _ = chunks.send(buffer[..n].to_vec());
        }
        let _ = io::copy(&mut pipe, &mut io::sink());
    });
    received
}

fn collect(chunks: &Receiver<Vec<u8>>) -> String {
    let until = Instant::now() + LINGER;
    let mut bytes = Vec::new();
    while let Ok(chunk) = chunks.recv_timeout(until.saturating_duration_since(Instant::now())) {
        bytes.extend(chunk);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The running descendants of `root`, bar daemons that left its session on purpose: an ssh control
/// master may carry somebody else's connection.
///
/// Children stay in our process group, so that they can prompt on the terminal and Ctrl-C reaches
/// them. That is why they are found by walking the tree and not signalled as a group.
pub fn descendants(root: u32) -> Vec<u32> {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let root = sysinfo::Pid::from_u32(root);
    let session = system.process(root).and_then(sysinfo::Process::session_id);
    let mut found = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for process in system.processes().values() {
            if process.parent() == Some(parent) && process.status() != ProcessStatus::Zombie {
                let orphan = parent.as_u32() == std::process::id();
                if !orphan || process.session_id() == session {
                    parents.push(process.pid());
                    found.push(process.pid().as_u32());
                }
            }
        }
    }
    found
}

pub fn signal(pids: &[u32], signal: Signal) {
    for pid in pids.iter().filter_map(|&pid| Pid::from_raw(i32::try_from(pid).ok()?)) {
        // It may have ended since it was listed.
        let _ = kill_process(pid, signal);
    }
}

pub fn is_executable(path: &std::path::Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| is_executable(path))
}

/// The GitHub CLI, kept from prompting and from colouring what is parsed.
pub fn gh<T: Into<std::ffi::OsString>>(args: impl IntoIterator<Item = T>) -> Expression {
    let quiet = [
        ("GH_PROMPT_DISABLED", "1"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("NO_COLOR", "1"),
        ("CLICOLOR_FORCE", "0"),
        ("GH_FORCE_TTY", ""),
    ];
    quiet.into_iter().fold(duct::cmd("gh", args).stdin_null(), |command, (name, value)| command.env(name, value))
}
