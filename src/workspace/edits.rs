//! What the edit hooks of a clone's worktrees leave for each other: the edits that are about to be made, and the waits.
//!
//! Each is one JSON file in the clone's shared state, for one path in one worktree. None of it is ever published.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use crate::error::Result;
use crate::git::digest;
use crate::rules::data::rewrite::Rewrite;
use crate::rules::waiting::Wait;
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::sys::stamp::Stamp;
use crate::text::Time;

const PENDING_DIR: &str = "edits-v1";
const WAITS_DIR: &str = "waits-v1";
/// How long an edit counts as about to be made. The person may have declined it.
const PENDING_FOR: TimeDelta = TimeDelta::minutes(1);
/// How long a wait is kept.
const WAIT_KEPT: TimeDelta = TimeDelta::days(1);

/// An edit that a hook has allowed, and that its client has not made yet.
#[derive(Serialize, Deserialize)]
pub struct PendingEdit {
    pub top: PathBuf,
    pub rewrite: Rewrite,
    /// When its hook first judged it.
    pub at: Time,
    /// The state of the file at that time.
    stamp: Stamp,
}

fn hash(bytes: &[u8]) -> String {
    digest(bytes).map(|id| id.to_string()).unwrap_or_default()
}

/// Reads those files in `dir` whose names are wanted. It deletes any that is older than `kept`, or no longer `holds`.
fn read_all<T: DeserializeOwned>(
    dir: &Path,
    kept: TimeDelta,
    is_wanted: impl Fn(&str) -> bool,
    holds: impl Fn(&T) -> bool,
) -> Vec<T> {
    let mut found = Vec::new();
    for path in files::entries(dir) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_old =
            path.metadata().and_then(|meta| meta.modified()).is_ok_and(|at| Time::from(at) < Utc::now() - kept);
        // A hidden file is still being written.
        if !is_old && (name.starts_with('.') || !is_wanted(&name)) {
            continue;
        }
        let read = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        match read.filter(|entry| !is_old && holds(entry)) {
            Some(entry) => found.push(entry),
            None => drop(files::remove(&path)),
        }
    }
    found
}

impl Checkout {
    /// Returns the file in `dir` for one path of this worktree. Its name starts with the path's hash.
    fn entry_for(&self, dir: &str, path: &str) -> PathBuf {
        let name = format!("{}-{}", hash(path.as_bytes()), hash(self.top.as_os_str().as_encoded_bytes()));
        self.repo.shared_state().join(dir).join(name)
    }

    /// Takes the lock under which a hook reads the pending edits, judges its own, and posts it.
    pub fn lock_edits(&self, patience: Duration) -> Result<Lock> {
        Lock::take(&self.repo.shared_state().join("edits.lock"), Access::Exclusive, patience, &self.runner().deadline)
    }

    /// Lists the edits of any of `paths` that other worktrees are about to make.
    pub fn pending_edits<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Vec<PendingEdit> {
        let hashes: Vec<String> = paths.map(|path| hash(path.as_bytes())).collect();
        let is_wanted = |name: &str| hashes.iter().any(|hash| name.starts_with(hash));
        let is_unmade = |edit: &PendingEdit| edit.stamp == Stamp::take(&edit.top, edit.rewrite.path.as_str().as_ref());
        let mut found = read_all(&self.repo.shared_state().join(PENDING_DIR), PENDING_FOR, is_wanted, is_unmade);
        found.retain(|edit| edit.top != self.top);
        found
    }

    /// Tells the other worktrees' hooks that this edit is about to be made.
    pub fn post_edit(&self, rewrite: &Rewrite, at: Time) -> Result<()> {
        let path = rewrite.path.as_str();
        let stamp = Stamp::take(&self.top, path.as_ref());
        let edit =
            PendingEdit { top: self.top.clone(), rewrite: Rewrite { before: None, ..rewrite.clone() }, at, stamp };
        files::replace_with_json(&self.entry_for(PENDING_DIR, path), &edit)
    }

    /// Takes back an edit of `path` that was posted, if one was.
    pub fn withdraw_edit(&self, path: &str) -> Result<()> {
        files::remove(&self.entry_for(PENDING_DIR, path))
    }

    /// Returns the directory whose time changes whenever a wait begins or ends.
    pub fn waits_dir(&self) -> PathBuf {
        self.repo.shared_state().join(WAITS_DIR)
    }

    /// Lists the waits of all the clone's worktrees, the oldest first.
    pub fn waits(&self) -> Vec<Wait> {
        let mut waits: Vec<Wait> = read_all(&self.waits_dir(), WAIT_KEPT, |_| true, |wait: &Wait| wait.top.exists());
        waits.sort_by_key(|wait| wait.since);
        waits
    }

    /// Records that this worktree waits, in place of any earlier wait for the same path.
    pub fn save_wait(&self, wait: &Wait) -> Result<()> {
        files::replace_with_json(&self.entry_for(WAITS_DIR, wait.path.as_str()), wait)
    }

    /// Ends this worktree's wait for `path`. Of several hooks that do so at once, only one gets true.
    pub fn end_wait(&self, path: &str) -> bool {
        std::fs::remove_file(self.entry_for(WAITS_DIR, path)).is_ok()
    }
}
