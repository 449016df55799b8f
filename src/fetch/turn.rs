//! Waiting for a lock that another process has, and telling the user which process that is.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::fetcher::Fetcher;
use crate::error::{Code, Error, Result};
use crate::git::{Notice, digest};
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::sys::process;
use crate::text::join;

/// How long to wait for a lock, as a multiple of `abcd.timeout`. The command that has it may make several network
/// calls.
const LOCK_PATIENCE: u32 = 5;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long to wait for a running process before the user is told about the wait.
const SILENT_WAIT: Duration = Duration::from_millis(500);

/// A lock that is freed when it is dropped. It is `None` inside if the lock was bypassed.
///
/// The kernel does not say who has a lock, so each one comes with an empty marker file whose name has the process id.
pub struct Turn(Option<(Lock, PathBuf)>);

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((_, marker)) = &self.0 {
            let _ = files::remove(marker);
        }
    }
}

impl Fetcher<'_> {
    /// Takes the lock on the remote-tracking refs. A fetch needs it exclusively, because two fetches at once fail on
    /// git's ref locks. Pushes share it, because a push writes a tracking ref too, and a push that ended late could
    /// overwrite what a fetch had just stored.
    ///
    /// If the lock belongs to a stopped process, as after Ctrl-Z, it is bypassed. When that process resumes, it does no
    /// more harm than a slow background fetch by an editor.
    pub fn view_lock(&self, access: Access) -> Result<Turn> {
        self.take_turn(&self.checkout.repo.shared_state().join("view.lock"), access, true)
    }

    /// Takes the lock called `name`, which excludes the other processes that use this worktree's local state.
    pub fn lock(&self, name: &str) -> Result<Turn> {
        self.take_turn(&self.checkout.state.lock_file(name)?, Access::Temporary, false)
    }

    /// Waits for the lock file at `path`. With `may_bypass`, it gives up the wait and succeeds if only stopped
    /// processes have the lock.
    fn take_turn(&self, path: &Path, access: Access, may_bypass: bool) -> Result<Turn> {
        let patience = (self.network.timeout() * LOCK_PATIENCE).max(Duration::from_secs(30));
        let dir = self.checkout.repo.shared_state().join("turns");
        let prefix = digest(path.as_os_str().as_encoded_bytes()).map(|id| id.short()).unwrap_or_default();
        let started = Instant::now();
        let mut has_notified = false;
        let deadline = &self.checkout.runner().deadline;
        loop {
            let busy = match Lock::take(path, access, POLL_INTERVAL, deadline) {
                Ok(lock) => {
                    let marker = dir.join(format!("{prefix}.{}.{:x}", std::process::id(), fastrand::u32(..)));
                    // A failure here only means that other processes cannot say whom they are waiting for.
                    let _ = files::replace(&marker, b"", 0o644);
                    return Ok(Turn(Some((lock, marker))));
                }
                Err(busy) if busy.code == Code::Busy => busy,
                Err(cause) => return Err(cause),
            };
            let holders = holders(&dir, &prefix);
            let is_stopped = !holders.is_empty() && holders.iter().all(|&pid| process::is_stopped(pid));
            let whom = describe_holders(&holders, is_stopped);
            if is_stopped && may_bypass {
                if !self.has_bypassed.replace(true) {
                    self.network.tell(Notice::Bypassed(whom));
                }
                return Ok(Turn(None));
            }
            if started.elapsed() >= patience || deadline.has_passed() {
                return Err(Error { message: format!("{} is locked by {whom}", path.display()), ..busy });
            }
            if !has_notified && (is_stopped || started.elapsed() >= SILENT_WAIT) {
                has_notified = true;
                self.network.tell(Notice::Blocked(whom));
            }
        }
    }
}

/// Lists the ids of the processes that have a marker file for a lock. The markers of dead processes are deleted.
fn holders(dir: &Path, prefix: &str) -> Vec<u32> {
    let mut pids = Vec::new();
    for marker in files::entries(dir) {
        let Some(pid) = pid_in_marker(&marker, prefix) else { continue };
        if process::is_running(pid) {
            pids.push(pid);
        } else {
            let _ = files::remove(&marker);
        }
    }
    pids
}

/// Reads the process id from a marker's name, which is `<prefix>.<pid>.<random>`.
fn pid_in_marker(marker: &Path, prefix: &str) -> Option<u32> {
    let name = marker.file_name()?.to_str()?;
    name.strip_prefix(prefix)?.split('.').nth(1)?.parse().ok()
}

/// Names the processes that have a lock, for a message.
fn describe_holders(pids: &[u32], is_stopped: bool) -> String {
    if pids.is_empty() {
        return "another git abcd process".to_owned();
    }
    format!("git abcd process {}{}", join(pids), if is_stopped { ", which is stopped" } else { "" })
}
