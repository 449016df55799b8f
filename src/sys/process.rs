//! Child processes that end on time, together with all that they started.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bstr::ByteVec;
use duct::Expression;
use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::deadline::Deadline;
use super::tap::{Stream, Tap};

/// How much is kept of the end of each stream. Git lists refs on the first, and passes on whatever
/// a remote says on the second.
const STDOUT_LIMIT: usize = 64 << 20;
const STDERR_LIMIT: usize = 2 << 20;
/// How long a child that was asked to end has to tidy up.
const NOTICE: Duration = Duration::from_secs(1);
/// A child that has written nothing for this long may be waiting for an answer.
const SILENCE: Duration = Duration::from_millis(150);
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

/// Runs a line of the person's config in `dir`. What it prints is no part of our result, which may be JSON.
pub fn run_line(
    line: &str,
    dir: &std::path::Path,
    env: &[(&str, &std::ffi::OsStr)],
    tap: Option<&Tap>,
    deadline: &Deadline,
) -> io::Result<Option<ExitStatus>> {
    let command = env
        .iter()
        .fold(elsewhere(&duct::cmd!("sh", "-c", line), dir), |command, (name, value)| command.env(name, value));
    let command = command.stdin_null().stdout_to_stderr();
    let command = match tap {
        Some(tap) => command.stderr_file(tap.end(Stream::Err)?),
        None => command,
    };
    run(&command, deadline)
}

/// Runs `here` on this thread and `aside` on another.
pub fn side_by_side<A, B: Send>(here: impl FnOnce() -> A, aside: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let aside = scope.spawn(aside);
        (here(), aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub struct Finished {
    /// `None` when the deadline ended it.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    /// False when some of `stdout` was dropped, or had not arrived.
    pub stdout_is_whole: bool,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs a command and keeps its output. After `limit`, or at the deadline, the command is ended with its descendants.
///
/// If the command writes to stderr and then falls silent, `listener` is given that text. It may be a question that
/// the command is waiting on.
pub fn capture(
    command: &Expression,
    limit: Option<Duration>,
    deadline: &Deadline,
    listener: Option<&dyn Fn(&str)>,
) -> io::Result<Finished> {
    if deadline.has_passed() {
        return Ok(Finished { status: None, stdout: String::new(), stdout_is_whole: false, stderr: String::new() });
    }
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) = io::pipe()?;
    let child = command.stdout_file(stdout_writer).stderr_file(stderr_writer).unchecked().start()?;
    let (stdout, stderr) = (Tail::of(stdout, STDOUT_LIMIT), Tail::of(stderr, STDERR_LIMIT));
    let (started, mut told, mut seen) = (Instant::now(), 0, 0);
    let status = loop {
        let left = limit.map_or(SILENCE, |limit| limit.saturating_sub(started.elapsed()));
        let ended = child.wait_timeout(left.min(SILENCE))?;
        if ended.is_some() || deadline.has_passed() || limit.is_some_and(|limit| started.elapsed() >= limit) {
            break ended.map(|output| output.status);
        }
        let Some(listener) = listener else { continue };
        let unseen = stderr.after(told);
        if !unseen.is_empty() && told + unseen.len() == seen {
            listener(&String::from_utf8_lossy(&unseen));
            told = seen;
        } else {
            seen = told + unseen.len();
        }
    };
    if status.is_none() {
        end(&child.pids());
        child.wait()?;
    }
    let (stdout, stdout_is_whole) = stdout.text();
    Ok(Finished { status, stdout, stdout_is_whole, stderr: stderr.text().0 })
}

/// Asks first, because a git that is killed outright leaves its lock files behind.
fn end(roots: &[u32]) {
    let families =
        |pids: &[u32]| -> Vec<u32> { pids.iter().flat_map(|&pid| [vec![pid], descendants(pid)]).flatten().collect() };
    let mut left = families(roots);
    signal(&left, Signal::TERM);
    let until = Instant::now() + NOTICE;
    while !left.is_empty() && Instant::now() < until {
        std::thread::sleep(Duration::from_millis(10));
        left.retain(|&pid| is_running(pid));
    }
    // The roots are named again for a system that does not list its processes.
    signal(&[roots, &families(&left)].concat(), Signal::KILL);
}

fn status(pid: u32) -> Option<ProcessStatus> {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    system.process(pid).map(sysinfo::Process::status)
}

pub fn is_running(pid: u32) -> bool {
    status(pid).is_some_and(|status| status != ProcessStatus::Zombie)
}

/// As by Ctrl-Z.
pub fn is_stopped(pid: u32) -> bool {
    status(pid) == Some(ProcessStatus::Stop)
}

/// The name that `ps` and `pkill` go by, where the system lets it be changed.
pub fn rename(_name: &std::ffi::CStr) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(_name);
}

/// Runs a command to its end, with its output where it was sent. `None` if the deadline ended it first.
fn run(command: &Expression, deadline: &Deadline) -> io::Result<Option<ExitStatus>> {
    let child = command.unchecked().start()?;
    while !deadline.has_passed() {
        if let Some(ended) = child.wait_timeout(SILENCE)? {
            return Ok(Some(ended.status));
        }
    }
    end(&child.pids());
    child.wait().map(|_| None)
}

/// The end of what a pipe has carried, which is where a program gives its verdict.
struct Tail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    limit: usize,
    /// Nothing is sent: it disconnects when the pipe closes.
    closed: Receiver<()>,
}

impl Tail {
    fn of(mut pipe: PipeReader, limit: usize) -> Self {
        let (open, closed) = mpsc::channel();
        let tail = Self { kept: Arc::default(), limit, closed };
        let kept = Arc::clone(&tail.kept);
        std::thread::spawn(move || {
            let _open = open;
            let mut buffer = [0; 8192];
            while let Ok(n @ 1..) = pipe.read(&mut buffer)
                && let Ok(mut kept) = kept.lock()
            {
                let excess = (kept.len() + n).saturating_sub(limit);
                kept.drain(..excess);
                kept.extend(&buffer[..n]);
            }
        });
        tail
    }

    fn after(&self, start: usize) -> Vec<u8> {
        self.kept.lock().map(|kept| kept.iter().skip(start).copied().collect()).unwrap_or_default()
    }

    /// What was kept, and whether that is all.
    fn text(self) -> (String, bool) {
        let closed = self.closed.recv_timeout(LINGER) == Err(mpsc::RecvTimeoutError::Disconnected);
        let mut bytes = Vec::from(self.kept.lock().map(|mut kept| std::mem::take(&mut *kept)).unwrap_or_default());
        let full = bytes.len() == self.limit;
        // Half a URL would not be recognised as one, and would keep its password.
        let cut = bytes.iter().take_while(|byte| full && !byte.is_ascii_whitespace()).count();
        bytes.drain(..cut);
        (bytes.into_string_lossy(), closed && !full)
    }
}

/// The running descendants of `root`, bar daemons that left its session on purpose: an ssh control
/// master may carry somebody else's connection.
///
/// Children stay in our process group, so that they can prompt on the terminal and Ctrl-C reaches
/// them. That is why they are found by walking the tree and not signalled as a group.
pub(super) fn descendants(root: u32) -> Vec<u32> {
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
                let is_janitor = JANITORS.lock().is_ok_and(|janitors| janitors.contains(&process.pid().as_u32()));
                if !is_janitor && (!orphan || process.session_id() == session) {
                    parents.push(process.pid());
                    found.push(process.pid().as_u32());
                }
            }
        }
    }
    found
}

pub(super) fn signal(pids: &[u32], signal: Signal) {
    for pid in pids.iter().filter_map(|&pid| Pid::from_raw(i32::try_from(pid).ok()?)) {
        // It may have ended since it was listed.
        let _ = kill_process(pid, signal);
    }
}

/// Sh that runs once this is dropped or the process has ended, however it ends.
pub struct Janitor(Child);

/// They are no part of what a command has left behind.
static JANITORS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

impl Janitor {
    /// Starts the shell `command`, which waits and then runs `script` in `dir`, with `argument` as its `$0`.
    pub fn start(
        mut command: std::process::Command,
        script: &str,
        argument: &str,
        dir: &std::path::Path,
    ) -> io::Result<Self> {
        command.arg("-c").arg(format!("trap '' HUP INT TERM; read -r _; {script}")).arg(argument).current_dir(dir);
        // In a group of its own, which the terminal's signals do not reach.
        let child =
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        JANITORS.lock().iter_mut().for_each(|janitors| janitors.push(child.id()));
        Ok(Self(child))
    }
}

impl Drop for Janitor {
    /// Waiting closes its input first.
    fn drop(&mut self) {
        let _ = self.0.wait();
        JANITORS.lock().iter_mut().for_each(|janitors| janitors.retain(|&pid| pid != self.0.id()));
    }
}
