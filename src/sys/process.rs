//! Running child processes within a time limit, and ending them together with everything that they have started.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use duct::Expression;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::deadline::Deadline;
pub use super::janitor::Janitor;
use super::janitor::is_janitor;
use super::platform::{self, Signal};
pub use super::platform::{rename_process as rename, start_detached};
use super::search_path::on_path;
use super::tail::Tail;
use super::tap::{Stream, Tap};

/// How many bytes are kept of the end of a child's stdout. Git lists refs there, and a remote may have very many.
const STDOUT_LIMIT: usize = 64 << 20;
/// How many bytes are kept of the end of a child's stderr. Git passes on whatever a remote says there.
const STDERR_LIMIT: usize = 2 << 20;
/// How long a child has to clean up between SIGTERM and SIGKILL.
const CLEAN_UP: Duration = Duration::from_secs(1);
/// How often a running child is looked at. A child that has written nothing for this long may be waiting for an answer.
const CHECK_INTERVAL: Duration = Duration::from_millis(150);

/// The environment variables that tie git to one repository. A hook inherits them, so they are cleared before anything
/// runs in another repository.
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

/// Makes a command run in `dir`, without inheriting any of the [`REPOSITORY_VARIABLES`].
pub fn elsewhere(command: &Expression, dir: &Path) -> Expression {
    let mut command = command.dir(dir);
    for name in REPOSITORY_VARIABLES {
        command = command.env_remove(name);
    }
    command
}

/// Builds a command for `sh`. On Windows that is the shell of Git for Windows.
pub fn shell<T: Into<OsString>>(args: impl IntoIterator<Item = T>) -> Expression {
    let program = on_path("sh").filter(|path| path.is_absolute()).map_or_else(|| "sh".into(), PathBuf::into_os_string);
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    duct::cmd!(program).before_spawn(move |command| {
        args.iter().for_each(|argument| platform::add_shell_argument(command, argument));
        Ok(())
    })
}

/// Returns the path of this program. It is looked up only once, because Linux no longer gives it after an upgrade.
pub fn own_program() -> io::Result<&'static Path> {
    static PATH: once_cell::sync::OnceCell<PathBuf> = once_cell::sync::OnceCell::new();
    PATH.get_or_try_init(std::env::current_exe).map(PathBuf::as_path)
}

/// Runs a shell line from the person's config in `dir`. Returns `None` if the deadline ended it.
///
/// All that it prints goes to `tap`, or else to stderr. Our own stdout is kept for our result, which may be JSON.
pub fn run_line(
    line: &str,
    dir: &Path,
    env: &[(&str, &OsStr)],
    tap: Option<&Tap>,
    deadline: &Deadline,
) -> io::Result<Option<ExitStatus>> {
    let mut command = elsewhere(&shell(["-c", line]), dir);
    for (name, value) in env {
        command = command.env(name, value);
    }
    command = command.stdin_null().stdout_to_stderr();
    if let Some(tap) = tap {
        command = command.stderr_file(tap.end(Stream::Err)?);
    }
    run(&command, deadline)
}

/// Runs a shell line in `dir`, with all its output going to the file `log`. Returns `None` if the deadline ended it.
///
/// Whatever it leaves running is ended too, apart from a daemon. So no other thread may start a process meanwhile.
pub fn run_logged(line: &str, dir: &Path, log: &Path, deadline: &Deadline) -> io::Result<Option<ExitStatus>> {
    platform::adopt_orphans();
    let earlier = descendants(std::process::id());
    let status = run(&elsewhere(&shell(["-c", line]), dir).stdin_null().stderr_to_stdout().stdout_path(log), deadline);
    let mut left = descendants(std::process::id());
    left.retain(|pid| !earlier.contains(pid));
    terminate(&left);
    // A Ctrl-C reaches the command too, which may then fail with any exit code.
    Ok(status?.filter(|_| !deadline.has_passed()))
}

/// Runs a command without capturing its output. Returns `None` if the deadline ended it.
fn run(command: &Expression, deadline: &Deadline) -> io::Result<Option<ExitStatus>> {
    let child = command.unchecked().start()?;
    while !deadline.has_passed() {
        if let Some(output) = child.wait_timeout(CHECK_INTERVAL)? {
            return Ok(Some(output.status));
        }
    }
    terminate(&child.pids());
    child.wait()?;
    Ok(None)
}

/// Runs two functions at once, `here` on this thread and `aside` on a new one, and returns both results.
pub fn side_by_side<A, B: Send>(here: impl FnOnce() -> A, aside: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = scope.spawn(aside);
        let here_result = here();
        let aside_result = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        (here_result, aside_result)
    })
}

/// Returns how many things are worth running at once.
pub fn parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(8)
}

/// Applies `work` to each item, on several threads, and returns the results in order.
pub fn in_parallel<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<OnceLock<R>> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let take_turns = || {
        while let at = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(at)
        {
            results[at].get_or_init(|| work(item));
        }
    };
    std::thread::scope(|scope| {
        let threads = if items.len() > 1 { parallelism().min(items.len()) } else { 1 };
        for _ in 1..threads {
            scope.spawn(take_turns);
        }
        take_turns();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// How a command ended, and what it wrote.
pub struct Finished {
    /// The exit status, or `None` if the command was ended by its time limit or by the deadline.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    /// False if the start of `stdout` was dropped for its size, or if its end may not have arrived.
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
    let (stdout_reader, stdout_writer) = io::pipe()?;
    let (stderr_reader, stderr_writer) = io::pipe()?;
    let child = command.stdout_file(stdout_writer).stderr_file(stderr_writer).unchecked().start()?;
    let stdout = Tail::start(stdout_reader, STDOUT_LIMIT);
    let stderr = Tail::start(stderr_reader, STDERR_LIMIT);

    let started = Instant::now();
    let time_left = || limit.map_or(Duration::MAX, |limit| limit.saturating_sub(started.elapsed()));
    let mut questions = QuestionWatcher::default();
    let status = loop {
        if let Some(output) = child.wait_timeout(time_left().min(CHECK_INTERVAL))? {
            break Some(output.status);
        }
        if deadline.has_passed() || time_left().is_zero() {
            terminate(&child.pids());
            child.wait()?;
            break None;
        }
        if let Some(listener) = listener {
            questions.check(&stderr, listener);
        }
    };
    let stdout = stdout.finish();
    let stderr = stderr.finish();
    Ok(Finished { status, stdout: stdout.text, stdout_is_whole: stdout.is_whole, stderr: stderr.text })
}

/// Notices when a child has written to stderr and then fallen silent, as it does when it has asked a question.
#[derive(Default)]
struct QuestionWatcher {
    /// How many bytes of stderr the listener has been given.
    reported: usize,
    /// How many bytes of stderr there were at the last check.
    seen: usize,
}

impl QuestionWatcher {
    /// Gives `listener` the text that it has not had yet, unless more has arrived since the last check.
    fn check(&mut self, stderr: &Tail, listener: &dyn Fn(&str)) {
        let unreported = stderr.after(self.reported);
        let total = self.reported + unreported.len();
        if !unreported.is_empty() && total == self.seen {
            listener(&String::from_utf8_lossy(&unreported));
            self.reported = total;
        }
        self.seen = total;
    }
}

/// Ends some processes and their descendants. SIGTERM comes first, because SIGKILL makes git leave its lock files
/// behind.
fn terminate(roots: &[u32]) {
    let mut running = with_descendants(roots);
    signal(&running, Signal::Terminate);
    let kill_at = Instant::now() + CLEAN_UP;
    while !running.is_empty() && Instant::now() < kill_at {
        std::thread::sleep(Duration::from_millis(10));
        running.retain(|&pid| is_running(pid));
    }
    // The roots are always included. On a system that cannot list its processes, none of them seems to be running.
    signal(&[roots, &with_descendants(&running)].concat(), Signal::Kill);
}

fn with_descendants(roots: &[u32]) -> Vec<u32> {
    let mut pids = Vec::new();
    for &root in roots {
        pids.push(root);
        pids.extend(descendants(root));
    }
    pids
}

/// Lists the running descendants of `root`.
///
/// Our children stay in our process group, so that they can prompt on the terminal and Ctrl-C reaches them. That is why
/// they are found by walking the process tree, and not signalled as a group.
///
/// Janitors are left out. So is a child of this process that is in another session: it is a daemon that detached on
/// purpose, and that this process has adopted. An ssh control master is one, and may carry somebody else's connection.
pub(super) fn descendants(root: u32) -> Vec<u32> {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let root = sysinfo::Pid::from_u32(root);
    let session = system.process(root).and_then(sysinfo::Process::session_id);
    let mut found = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for process in system.processes().values() {
            if process.parent() != Some(parent) || process.status() == ProcessStatus::Zombie {
                continue;
            }
            // On Windows an orphan keeps its dead parent's id, which a newer process may have been given since.
            if system.process(parent).is_none_or(|parent| process.start_time() < parent.start_time()) {
                continue;
            }
            let pid = process.pid();
            let is_adopted_daemon = parent.as_u32() == std::process::id() && process.session_id() != session;
            if !is_adopted_daemon && !is_janitor(pid.as_u32()) && !found.contains(&pid.as_u32()) {
                parents.push(pid);
                found.push(pid.as_u32());
            }
        }
    }
    found
}

/// Sends a signal to each of these processes.
pub(super) fn signal(pids: &[u32], signal: Signal) {
    for &pid in pids {
        platform::send(pid, signal);
    }
}

fn status(pid: u32) -> Option<ProcessStatus> {
    let pid = sysinfo::Pid::from_u32(pid);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    system.process(pid).map(sysinfo::Process::status)
}

/// Whether a process exists and has not exited. A stopped process counts as running.
pub fn is_running(pid: u32) -> bool {
    status(pid).is_some_and(|status| status != ProcessStatus::Zombie)
}

/// Whether a process has been stopped, as by Ctrl-Z.
pub fn is_stopped(pid: u32) -> bool {
    status(pid) == Some(ProcessStatus::Stop)
}
