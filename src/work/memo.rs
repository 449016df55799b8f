//! Remembering what merges showed, so that asking again makes none.
//!
//! A result is filed under everything that it depends on: git's version, and each side's trees and uncommitted files.
//! The attributes are in those trees, and no setting has a say. A merge that could not be made is never remembered.
//!
//! Each file has the results for one first side, so that a command about one piece of work reads one file.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::{Repo, digest};
use crate::object::ObjectId;
use crate::rules::data::verdict::Merging;
use crate::sys::files;

/// The directory in the clone's shared state that has the results.
pub const VERDICTS_DIR: &str = "verdicts-v1";
/// The most files that are kept. Those that were written longest ago go first.
const MOST_FILES: usize = 500;
/// The most bytes in one file.
const LARGEST_FILE: usize = 128 << 10;

/// A text for each of two sides, which is different whenever that side would merge differently.
pub type Key = (String, String);

/// The results for one first side.
struct Page {
    path: PathBuf,
    /// The results, by the digest of the second side, that earlier commands left and this one has not asked for.
    unused: HashMap<ObjectId, Merging>,
    used: HashMap<ObjectId, Merging>,
    is_changed: bool,
}

/// The remembered results. A file that cannot be read or written only makes a command slower.
pub struct Memo {
    dir: PathBuf,
    versions: String,
    pages: HashMap<String, Page>,
}

impl Memo {
    pub fn open(repo: &Repo) -> Result<Self> {
        let versions = format!("{} {}", env!("CARGO_PKG_VERSION"), repo.runner().git_version()?);
        Ok(Self { dir: repo.shared_state().join(VERDICTS_DIR), versions, pages: HashMap::new() })
    }

    fn page(&mut self, first: &str) -> Option<&mut Page> {
        if !self.pages.contains_key(first) {
            let path = self.dir.join(digest(format!("{} {first}", self.versions).as_bytes())?.to_string());
            let unused = serde_json::from_slice(&std::fs::read(&path).unwrap_or_default()).unwrap_or_default();
            self.pages.insert(first.to_owned(), Page { path, unused, used: HashMap::new(), is_changed: false });
        }
        self.pages.get_mut(first)
    }

    pub fn get(&mut self, (first, second): &Key) -> Option<Merging> {
        let page = self.page(first)?;
        let id = digest(second.as_bytes())?;
        page.used.extend(page.unused.remove_entry(&id));
        page.used.get(&id).cloned()
    }

    pub fn put(&mut self, (first, second): &Key, merging: &Merging) {
        if let Some((page, id)) = self.page(first).zip(digest(second.as_bytes())) {
            page.is_changed |= page.used.insert(id, merging.clone()).is_none();
        }
    }

    /// Writes what is new. A file that would be too large keeps only what this command has used.
    pub fn save(self) {
        let mut has_written = false;
        for Page { path, unused, used, .. } in self.pages.values().filter(|page| page.is_changed) {
            let all: HashMap<_, _> = unused.iter().chain(used).collect();
            let choices = [serde_json::to_vec(&all), serde_json::to_vec(used)];
            if let Some(bytes) = choices.into_iter().flatten().find(|bytes| bytes.len() <= LARGEST_FILE) {
                has_written |= files::replace(path, &bytes, 0o644).is_ok();
            }
        }
        if has_written {
            files::keep_newest(&self.dir, MOST_FILES);
        }
    }
}
