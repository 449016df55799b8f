//! The queue of files that edit hooks are waiting to reserve.
//!
//! An agent may make many edits at once, and each runs its own hook. Every hook first writes down the files that it
//! wants, and then waits for its turn. The hook whose turn it is reserves the files of all that are waiting. So a burst
//! of edits changes the reservation once or twice, and not once for each edit.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::rules::data::lease;
use crate::rules::data::path::RepoPath;
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::text::Time;
use crate::workspace::Checkout;

/// Returns the directory of the queue, which is in the worktree's own git directory.
fn queue_dir(checkout: &Checkout) -> PathBuf {
    checkout.repo.git_dir.join("abcd-edits")
}

/// One hook's entry in the queue, which is stored as a JSON file. If reserving fails although the files are free, the
/// entry stays, so that the next hook that reaches the remote reserves these files too.
#[derive(Serialize, Deserialize)]
pub struct QueuedEdit {
    /// The branch that was being worked on.
    branch: Option<String>,
    /// When the entry was written.
    at: Time,
    pub files: Vec<RepoPath>,
    /// Whether the hook has yet to answer. If it has answered and its entry is still here, the edit went ahead.
    #[serde(default)]
    pub is_undecided: bool,
    /// The file that this entry is stored in.
    #[serde(skip)]
    path: PathBuf,
}

impl QueuedEdit {
    /// Adds an entry for these files to the queue.
    pub fn post(checkout: &Checkout, files: &[RepoPath]) -> Result<Self> {
        let wanted = Self {
            at: Utc::now(),
            branch: checkout.repo.working_branch()?,
            files: files.to_vec(),
            is_undecided: true,
            path: queue_dir(checkout).join(format!("{:016x}.json", fastrand::u64(..))),
        };
        wanted.save()?;
        Ok(wanted)
    }

    fn save(&self) -> Result<()> {
        files::replace(&self.path, serde_json::json!(self).to_string().as_bytes(), 0o644)
    }

    /// Reads an entry. Returns `None` if its file is gone or malformed.
    fn load(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read(path)? else { return Ok(None) };
        let Ok(entry) = serde_json::from_slice::<Self>(&bytes) else { return Ok(None) };
        Ok(Some(Self { path: path.to_owned(), ..entry }))
    }

    /// Records that the edit goes ahead with its files unreserved, so that a later hook reserves them.
    pub fn leave_for_later(self) -> Result<()> {
        Self { is_undecided: false, ..self }.save()
    }

    /// Waits at most `timeout` until no other hook in this worktree is reserving. The turn lasts until the lock is
    /// dropped.
    pub fn take_turn(checkout: &Checkout, timeout: Duration) -> Result<Lock> {
        Lock::take(&queue_dir(checkout).join("turn"), Access::Exclusive, timeout, &checkout.runner().deadline)
    }

    /// Lists every entry for this entry's branch, including this one. It also deletes the entries that are for another
    /// branch, or are older than a default lease.
    pub fn with_others(&self, checkout: &Checkout) -> Result<Vec<Self>> {
        let expired_at = self.at - lease::DEFAULT;
        let mut entries = Vec::new();
        for path in files::entries(&queue_dir(checkout)) {
            if path.extension().is_none_or(|extension| extension != "json") {
                continue;
            }
            match Self::load(&path)? {
                Some(entry) if entry.branch == self.branch && entry.at > expired_at => entries.push(entry),
                _ => files::remove(&path)?,
            }
        }
        Ok(entries)
    }

    /// Removes this entry from the queue, because its files have been reserved or are no longer wanted.
    pub fn settle(&self) -> Result<()> {
        files::remove(&self.path)
    }
}
