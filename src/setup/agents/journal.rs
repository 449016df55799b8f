//! Remembering how to give each project file its exact bytes back when the wiring is removed.
//!
//! The journal is private to the worktree. A colleague has none and needs none: without a journal, the wiring is edited
//! out of the file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::Undo;
use crate::sys::files;
use crate::workspace::Checkout;

/// The journal's file, in the worktree's git directory.
const FILE_NAME: &str = "abcd-agents-v1.json";

/// The edits that were made to this worktree's project files.
pub struct WiringJournal {
    path: PathBuf,
    /// How to undo the edit of each project file, by the file's path. Files that were created have no entry.
    pub undos: BTreeMap<String, Undo>,
}

impl WiringJournal {
    /// Reads the journal. A file that is missing or malformed counts as empty.
    pub fn load(checkout: &Checkout) -> Result<Self> {
        let path = checkout.repo.git_dir.join(FILE_NAME);
        let undos = match files::read(&path)? {
            Some(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            None => BTreeMap::new(),
        };
        Ok(Self { path, undos })
    }

    /// Writes the journal, or deletes its file if there is nothing to undo.
    pub fn save(&self) -> Result<()> {
        if self.undos.is_empty() {
            files::remove(&self.path)
        } else {
            files::replace(&self.path, serde_json::json!(self.undos).to_string().as_bytes(), files::PRIVATE)
        }
    }
}
