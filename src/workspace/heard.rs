//! The files that remember which news each listener has heard. The listeners are the terminal, the editor, and each
//! session of an agent.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use crate::rules::news::Heard;
use crate::sys::deadline::Deadline;
use crate::sys::files;
use crate::sys::lock::{Access, Lock};
use crate::sys::stamp::Watch;

/// How long one process waits for another to finish with the file.
const PATIENCE: Duration = Duration::from_secs(1);

/// A person's way of hearing news.
#[derive(Clone, Copy)]
pub enum Listener {
    Terminal,
    Editor,
}

/// What is kept for one listener.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub heard: Heard,
    /// What the last look was made from, for a listener that looks very often: some facts in words, and some files.
    pub last_look: Option<(String, Watch)>,
    /// The files that such a listener has edited.
    #[serde(default)]
    pub files: BTreeSet<String>,
}

/// The file that has one listener's [`Memory`]. If it cannot be read or written, news is only told again.
pub struct NewsFile(pub PathBuf);

impl NewsFile {
    pub fn of(checkout: &Checkout, listener: Listener) -> Self {
        // A push from any worktree speaks of all the person's branches, so the worktrees share one terminal.
        Self(match listener {
            Listener::Terminal => checkout.repo.shared_state().join("heard-v1.json"),
            Listener::Editor => checkout.repo.git_dir.join("abcd-heard-v1.json"),
        })
    }

    pub fn read(&self) -> Memory {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Changes the memory under a lock, so that of several hooks which run at once only one has any piece of news.
    pub fn change<T>(&self, change: impl FnOnce(&mut Memory) -> T) -> T {
        let _lock = Lock::take(&self.0.with_extension("lock"), Access::Exclusive, PATIENCE, &Deadline::default());
        let mut memory = self.read();
        let result = change(&mut memory);
        if let Ok(bytes) = serde_json::to_vec(&memory)
            && let Err(cause) = files::replace(&self.0, &bytes, 0o644)
        {
            tracing::debug!("what has been told was not saved: {cause}");
        }
        result
    }
}
