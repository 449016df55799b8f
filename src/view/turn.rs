//! Waiting for another process's lock, and saying whose it is.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::fetcher::Fetcher;
use crate::error::{Code, Error, Result};
use crate::git::{Notice, digest};
use crate::sys::files::{self, Access, Lock};
use crate::sys::process;
use crate::text::join;

/// How many network deadlines a process waits for another's lock. An act makes several calls.
const LOCK_PATIENCE: u32 = 5;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A wait for a process that is at work is not worth a word before this.
const QUIET: Duration = Duration::from_millis(500);

/// A lock, with an empty file whose name says which process has it. The kernel does not tell.
pub struct Turn(Option<(Lock, PathBuf)>);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.iter().for_each(|(_, sign)| drop(files::remove(sign)));
    }
}

impl Fetcher<'_> {
    /// Fetches hold this alone: side by side they fail on ref locks. Pushes share it, because each
    /// writes a tracking ref, and one that ended late would hide what a fetch had just shown.
    ///
    /// A process that is stopped is not waited for. When it goes on, it is as an editor's slow fetch.
    pub fn view_lock(&self, access: Access) -> Result<Turn> {
        self.take_turn(&self.checkout.repo.shared_state().join("view.lock"), access, true)
    }

    /// Keeps this copy's other processes off whatever `name` stands for.
    pub fn lock(&self, name: &str) -> Result<Turn> {
        self.take_turn(&self.checkout.state.lock_file(name)?, Access::Exclusive, false)
    }

    fn take_turn(&self, path: &Path, access: Access, may_bypass: bool) -> Result<Turn> {
        let patience = (self.network.timeout() * LOCK_PATIENCE).max(Duration::from_secs(30));
        let dir = self.checkout.repo.shared_state().join("turns");
        let prefix = digest(path.as_os_str().as_encoded_bytes()).map(|id| id.short()).unwrap_or_default();
        let (started, mut has_told) = (Instant::now(), false);
        let deadline = &self.checkout.runner().deadline;
        loop {
            let busy = match Lock::take(path, access, LOOK_EVERY, deadline) {
                Ok(lock) => {
                    let sign = dir.join(format!("{prefix}.{}.{:x}", std::process::id(), fastrand::u32(..)));
                    // Without it, others only cannot say whom they wait for.
                    let _ = files::replace(&sign, b"", 0o644);
                    return Ok(Turn(Some((lock, sign))));
                }
                Err(busy) if busy.code == Code::Busy => busy,
                Err(cause) => return Err(cause),
            };
            let holders = holders(&dir, &prefix);
            let is_stopped = !holders.is_empty() && holders.iter().all(|&pid| process::is_stopped(pid));
            let whom = match holders.as_slice() {
                [] => "another git abcd process".to_owned(),
                _ => {
                    format!("git abcd process {}{}", join(&holders), if is_stopped { ", which is stopped" } else { "" })
                }
            };
            if is_stopped && may_bypass {
                if !self.has_bypassed.replace(true) {
                    self.network.tell(Notice::Bypassed(whom));
                }
                return Ok(Turn(None));
            }
            if started.elapsed() >= patience || deadline.has_passed() {
                return Err(Error { message: format!("{} is held by {whom}", path.display()), ..busy });
            }
            if (is_stopped || started.elapsed() >= QUIET) && !std::mem::replace(&mut has_told, true) {
                self.network.tell(Notice::Blocked(whom));
            }
        }
    }
}

/// The processes that have signed for a lock. The sign of one that was killed is taken away.
fn holders(dir: &Path, prefix: &str) -> Vec<u32> {
    let holder = |sign: PathBuf| {
        let pid = sign.file_name()?.to_str()?.strip_prefix(prefix)?.split('.').nth(1)?.parse().ok()?;
        process::is_running(pid).then_some(pid).or_else(|| files::remove(&sign).ok().and(None))
    };
    files::entries(dir).into_iter().filter_map(holder).collect()
}
