//! The local state: one worktree's private files.
//!
//! They are in the worktree's own git directory, where no commit can plant one, `git clean` and `git stash` leave them
//! alone, and tools that copy ignored files into new worktrees do not find them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use once_cell::sync::OnceCell;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::worktree_files::WorktreeFiles;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Repo, Runner};
use crate::sys::files::{self, PRIVATE};
use crate::sys::lock::{Access, Lock};

/// The directory of the state, within the worktree's git directory.
const DIR: &str = "abcd-state";
pub(super) const FORMAT_FILE: &str = "format";
const FORMAT: &str = "1";

/// The directory that has a file for each lane, named after the lane's record.
pub const LANES: &str = "lanes";
/// The directory of local claims, which keep apart the agents that share a worktree.
pub const CLAIMS: &str = "claims";
/// The directory of the notes on each reservation's work.
pub const WORK: &str = "work";
/// The directory of the notes on which reservation commits have been confirmed.
pub(super) const CONFIRMED: &str = "confirmed";
/// The directory that has a receipt for each commit that the preflight has passed. The Go tool has one of this name.
pub const RECEIPTS: &str = "preflight-receipts";
/// The directory that says when each commit that is dated in the future was first seen. The Go tool has one too.
pub const SIGHTINGS: &str = "reservation/undated";

/// Reads and writes one worktree's private files. Each `name` is a path below the state's directory.
pub struct LocalState {
    /// The worktree's own git directory.
    pub(super) git_dir: PathBuf,
    pub(super) runner: Runner,
    pub(super) in_worktree: WorktreeFiles,
    /// Set once the directory has been made ready for writing.
    prepared: OnceCell<()>,
}

impl LocalState {
    /// Returns the state of the repository's worktree, or `None` if it is bare. Nothing is created until the first
    /// write, except that files which an earlier release kept in the worktree are moved.
    pub fn of(repo: &Repo) -> Result<Option<Self>> {
        let state = Self::as_it_is(repo);
        state.iter().try_for_each(Self::migrate)?;
        Ok(state)
    }

    /// Returns the state as [`Self::of`] does, but moves no files.
    pub(super) fn as_it_is(repo: &Repo) -> Option<Self> {
        Some(Self {
            git_dir: repo.git_dir.clone(),
            runner: repo.runner().clone(),
            in_worktree: WorktreeFiles::of(repo)?,
            prepared: OnceCell::new(),
        })
    }

    /// Returns the state of the worktree at `top`, if that can be opened.
    pub fn at(runner: &Runner, top: &Path) -> Option<Self> {
        Self::of(&Repo::open(runner, top).ok()?).ok()?
    }

    /// Returns the state of each worktree of the clone, the main one first.
    pub fn all(repo: &Repo) -> Vec<Self> {
        repo.work_trees().iter().filter_map(|top| Self::at(repo.runner(), top)).collect()
    }

    /// Whether this is a linked worktree, and not the clone's main one.
    pub(super) fn is_linked(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// Returns the git directory of this clone's linked worktree called `name`, which is `.git/worktrees/<name>`.
    pub fn linked_git_dir(&self, name: &str) -> PathBuf {
        if self.is_linked() { self.git_dir.with_file_name(name) } else { self.git_dir.join("worktrees").join(name) }
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Returns the top directory of the worktree that the state belongs to.
    pub fn top(&self) -> &Path {
        &self.in_worktree.top
    }

    /// Returns the directories whose times change when this worktree confirms or describes a reservation.
    pub fn reservation_dirs(&self) -> [PathBuf; 2] {
        [CONFIRMED, WORK].map(|name| self.locate(name))
    }

    /// Returns the full path of `name`.
    pub(super) fn locate(&self, name: &str) -> PathBuf {
        self.git_dir.join(DIR).join(name)
    }

    /// Reads a file and trims it. Returns `None` if it is missing.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        files::read_trimmed(&self.locate(name))
    }

    /// Reads a file that the Go tool writes too. Returns our own version and the one in the worktree, as far as they
    /// exist.
    pub fn read_shared(&self, name: &str) -> Result<Vec<String>> {
        Ok(self.read(name)?.into_iter().chain(self.in_worktree.read(name)?).collect())
    }

    /// Reads a JSON file. Malformed content is an error.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(text) = self.read(name)? else { return Ok(None) };
        require_known_format(self.read(FORMAT_FILE)?, &self.locate(FORMAT_FILE))?;
        serde_json::from_str(&text).map(Some).map_err(|cause| damaged(&self.locate(name), &cause.to_string()))
    }

    /// Lists the names in a directory of the local state, without the hidden ones.
    pub fn list(&self, dir: &str) -> Vec<String> {
        visible_names(&self.locate(dir))
    }

    /// Returns the path at which to write `name`, after making sure that the local state exists.
    pub fn writable(&self, name: &str) -> Result<PathBuf> {
        self.prepared.get_or_try_init(|| self.prepare())?;
        Ok(self.locate(name))
    }

    /// Creates the directory and its format file. If the clone is a copy of another, it gets a key of its own.
    fn prepare(&self) -> Result<()> {
        match self.read(FORMAT_FILE)? {
            None => write_line(&self.locate(FORMAT_FILE), FORMAT)?,
            format => require_known_format(format, &self.locate(FORMAT_FILE))?,
        }
        self.disown_if_copied()
    }

    /// Replaces a file with `text` and a newline.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        write_line(&self.writable(name)?, text)
    }

    /// Writes a file in the worktree, for the Go tool. A failure is only logged, because git-abcd does not need the
    /// file.
    ///
    /// A file that has been cleaned away is not made again. It may be in a stash, and `git stash pop` would then fail.
    pub fn share(&self, name: &str, text: &str) {
        let note = format!("shared/{name}");
        let write = || -> Result<()> {
            let was_there = self.read(&note)?.is_some() || self.has_lost_shared_key();
            if was_there && !self.in_worktree.locate(name).exists() {
                return Ok(());
            }
            self.write(&note, "")?;
            self.in_worktree.write(name, text)
        };
        if let Err(cause) = write() {
            tracing::debug!("{name} was not written for the Go tool: {cause}");
        }
    }

    /// Takes the lock called `name`, which excludes the other processes that use this state. It waits up to `patience`.
    pub fn lock(&self, name: &str, patience: Duration) -> Result<Lock> {
        Lock::take(&self.lock_file(name)?, Access::Temporary, patience, &self.runner.deadline)
    }

    /// Returns the path of the lock called `name`.
    pub fn lock_file(&self, name: &str) -> Result<PathBuf> {
        self.writable(&format!("locks/{name}"))
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let text =
            serde_json::to_string_pretty(value).map_err(std::io::Error::from).on_file("write", &self.locate(name))?;
        self.write(name, &text)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        files::remove(&self.writable(name)?)
    }
}

/// Replaces a private file with `text` and a newline.
pub(super) fn write_line(path: &Path, text: &str) -> Result<()> {
    files::replace(path, format!("{text}\n").as_bytes(), PRIVATE)
}

/// Lists the names in a directory, without the hidden ones.
pub(super) fn visible_names(dir: &Path) -> Vec<String> {
    let names = files::entries(dir).into_iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    names.filter(|name| !name.starts_with('.')).collect()
}

/// Fails if the format file at `path`, which has the text `format`, names no format that this version knows.
pub(super) fn require_known_format(format: Option<String>, path: &Path) -> Result<()> {
    match format {
        Some(format) if format.parse::<u32>().is_err() => {
            let why = format!("{} is damaged: it should have only a format's number", path.display());
            Err(Error::new(Code::Io, why, format!("write {FORMAT} in that file, and nothing is lost")))
        }
        Some(format) if format != FORMAT => {
            let why = "this worktree's private files are in a format that this version of git abcd does not know";
            Err(Error::new(Code::BadConfig, why, "upgrade git abcd"))
        }
        _ => Ok(()),
    }
}

/// Builds the error for a file whose content makes no sense.
pub(super) fn damaged(path: &Path, why: &str) -> Error {
    Error::new(
        Code::Io,
        format!("{} is damaged: {why}", path.display()),
        "delete that file; `--take-over` regains any reservation that it stood for",
    )
    .for_person_to_decide()
}
