//! What all calls to the remote have in common: the time limit, the shared ssh connection, and how a failure is
//! explained.
//!
//! Git itself makes every call, so that the user's credentials, proxies and hooks apply. The calls are in `fetch.rs`,
//! `push.rs` and `deletion.rs`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::command::{Git, quote};
use super::remote::Remote;
use super::repo::Repo;
use super::ssh::ConnectionSharing;
use crate::error::{Cause, Code, Error, Result};
use crate::sys::process::Finished;

/// The phrases in which git says that it could not write a file.
const DISK_FAULTS: [&str; 6] = [
    "No space left on device",
    "Out of diskspace",
    "Disk quota exceeded",
    "Read-only file system",
    "File too large",
    "couldn't write '",
];

/// Fetches from the remote that has the reservations, and pushes to it.
pub struct Network<'a> {
    pub(super) repo: &'a Repo,
    pub(super) remote: &'a Remote,
    /// The time limit for one call.
    timeout: Duration,
    sharing: ConnectionSharing,
    listener: Listener<'a>,
    /// How long all the calls so far have taken.
    waited: Cell<Duration>,
    /// Whether a call has failed for a reason that lies neither on this machine nor in the command's deadline.
    has_remote_failed: Cell<bool>,
}

/// A function that shows each [`Notice`] to the user.
pub type Listener<'a> = Box<dyn Fn(Notice) + 'a>;

/// Something to tell the user while a command is waiting.
pub enum Notice {
    /// Git or a credential helper has written this on the terminal. It may be a question.
    GitSays(String),
    /// The command is waiting for a lock. The text names the processes that have the lock.
    Blocked(String),
    /// The command goes on without an optional lock, because the processes that have it are stopped. The text names
    /// them.
    Bypassed(String),
    /// The reservations were fetched, but the other branches could not be.
    BranchesNotFetched(Error),
}

impl<'a> Network<'a> {
    /// Prepares for calls to the remote, without connecting. This fails if the clone has no such remote.
    pub fn new(repo: &'a Repo, timeout: Duration, sharing: ConnectionSharing, listener: Listener<'a>) -> Result<Self> {
        let remote = repo.remote()?;
        remote.require_in(repo.config()?)?;
        Ok(Self {
            repo,
            remote,
            timeout,
            sharing,
            listener,
            waited: Cell::default(),
            has_remote_failed: Cell::new(false),
        })
    }

    /// Returns the time limit for one call.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Whether the remote is to blame for a failed command: a call to it failed, or the calls took `too_long` in all.
    /// A call that was cut short because the command had spent its time elsewhere says nothing about the remote.
    pub fn is_to_blame(&self, too_long: Duration) -> bool {
        self.has_remote_failed.get() || self.waited.get() >= too_long
    }

    /// Shows a notice to the user.
    pub fn tell(&self, notice: Notice) {
        (self.listener)(notice);
    }

    /// Runs a git command that talks to the remote, for at most `limit`. A command that runs and fails is no error
    /// here.
    pub(super) fn call(&self, git: Git, limit: Option<Duration>) -> Result<Finished> {
        let show_question = |stderr: &str| {
            let question = String::from_iter(stderr.split_inclusive('\n').filter(|line| !is_progress_line(line)));
            if !question.is_empty() {
                self.tell(Notice::GitSays(question));
            }
        };
        let run = |git: Git| git.run_with_prompts(limit, &show_question);
        let started = Instant::now();
        let finished = match self.repo.shared_connection(self.sharing)? {
            Some(connection) => connection.call(self.repo, git, run),
            None => run(git),
        };
        self.waited.set(self.waited.get() + started.elapsed());
        finished
    }

    /// Explains a failed call, and records whether the remote is to blame. `what` is a noun, such as "fetch from
    /// origin".
    pub(super) fn failure(&self, what: &str, finished: &Finished) -> Error {
        let said = quote(&finished.stderr);
        let timed_out = finished.status.is_none();
        if timed_out && self.repo.runner().deadline.has_passed() {
            let hint = format!("`git ls-remote {}` tests the connection", self.remote);
            return Error::new(Code::Network, format!("the {what} was cut short{said}"), hint);
        }
        let local_hint = self.hint_for_local_fault(&finished.stderr);
        if local_hint.is_none() {
            self.has_remote_failed.set(true);
        }
        if timed_out {
            return Error::new(
                Code::Network,
                format!("the {what} did not finish within {} s{said}", self.timeout.as_secs()),
                "check the connection, or allow longer with `git config abcd.timeout <seconds>`",
            );
        }
        let hint = local_hint.unwrap_or_else(|| self.hint_for_remote_fault(&finished.stderr));
        Error::new(Code::Network, format!("the {what} failed{said}"), hint + ", then run the command again")
    }

    /// Returns the user's next step if git blames this machine, for a full disk or a lock file, and not the network.
    fn hint_for_local_fault(&self, stderr: &str) -> Option<String> {
        let errors = stderr.lines().filter(|line| line.starts_with("error: ") || line.starts_with("fatal: "));
        for line in errors {
            if mentions_disk_fault(line) {
                return Some("check that this repository's disk has free space and can be written".to_owned());
            }
            if let Some(lock) = self.repo.lock_file_named_in(line) {
                return Some(format!("if no other git is running in this repository, delete {}", lock.display()));
            }
        }
        None
    }

    fn hint_for_remote_fault(&self, stderr: &str) -> String {
        if stderr.contains("terminal prompts disabled") {
            return "without a terminal nothing prompts: give git a credential helper, or set GIT_TERMINAL_PROMPT=0 \
                    if your GIT_ASKPASS program answers by itself"
                .to_owned();
        }
        format!("fix what git reports (`git ls-remote {}` tests the connection and your credentials)", self.remote)
    }
}

/// Whether a line of git's stderr is a routine report of a transfer, which the user need not see.
fn is_progress_line(line: &str) -> bool {
    ["POST git-", "From ", "To "].iter().any(|start| line.starts_with(start)) || line.contains(" -> ")
}

/// Whether git's output says that a file could not be written, on either machine.
pub(super) fn mentions_disk_fault(output: &str) -> bool {
    DISK_FAULTS.iter().any(|phrase| output.contains(phrase))
}

/// Whether a failure may well be gone in a moment, so that trying again is worthwhile.
pub fn is_transient(error: &Error) -> bool {
    matches!(error.code, Code::Network | Code::UnknownOutcome | Code::Busy)
        && !matches!(error.cause, Cause::HookRefused)
}
