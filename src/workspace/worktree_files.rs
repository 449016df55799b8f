//! The few files that git-abcd keeps inside a worktree, under `.abcd/.work.local`, because the Go tool reads them
//! there.
//!
//! Somebody else's commit could put files in that directory. So a file that git tracks, or that lies behind a symlink,
//! is never read or written.

use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use crate::error::Result;
use crate::git::{Index, Repo};
use crate::sys::files::{self, PRIVATE};

/// The directory, from the top of the worktree.
pub const SHARED_DIR: &str = ".abcd/.work.local";

/// Reads and writes one worktree's [`SHARED_DIR`]. Each `name` is a path below that directory.
pub struct WorktreeFiles {
    pub top: PathBuf,
    /// The clone's `info/exclude`, which keeps the directory out of `git status`.
    exclude_file: PathBuf,
    index: Index,
    /// The files in the directory that git tracks.
    tracked: OnceCell<Vec<String>>,
}

impl WorktreeFiles {
    /// Returns the files of the repository's worktree, or `None` if it is bare.
    pub fn of(repo: &Repo) -> Option<Self> {
        Some(Self {
            top: repo.work_tree.clone()?,
            exclude_file: repo.common_dir.join("info/exclude"),
            index: repo.index(),
            tracked: OnceCell::new(),
        })
    }

    /// Returns the full path of `name`, without checking that it can be trusted.
    pub fn locate(&self, name: &str) -> PathBuf {
        self.top.join(SHARED_DIR).join(name)
    }

    /// Whether `name` may be used: it is not behind a symlink, and git does not track it.
    fn is_trusted(&self, name: &str) -> Result<bool> {
        if self.locate(name).ancestors().take_while(|path| *path != self.top).any(Path::is_symlink) {
            return Ok(false);
        }
        let tracked = self.tracked.get_or_try_init(|| self.index.tracked_below(SHARED_DIR))?;
        let wanted = format!("{SHARED_DIR}/{name}");
        Ok(!tracked.iter().any(|tracked| tracked.eq_ignore_ascii_case(&wanted)))
    }

    /// Reads a file and trims it. Returns `None` if it is missing or cannot be trusted.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.locate(name);
        if !path.is_file() || !self.is_trusted(name)? {
            return Ok(None);
        }
        files::read_trimmed(&path)
    }

    /// Replaces a file with `text` and a newline, unless the file cannot be trusted.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        if !self.is_trusted(name)? {
            return Ok(());
        }
        self.exclude()?;
        files::create_private_dir(&self.top.join(SHARED_DIR))?;
        files::replace(&self.locate(name), format!("{text}\n").as_bytes(), PRIVATE)
    }

    /// Deletes a file, unless it cannot be trusted.
    pub fn remove(&self, name: &str) -> Result<()> {
        if self.is_trusted(name)? { files::remove(&self.locate(name)) } else { Ok(()) }
    }

    /// Makes git ignore the directory in every worktree of the clone.
    fn exclude(&self) -> Result<()> {
        let rule = format!("/{SHARED_DIR}/");
        let rules = files::read(&self.exclude_file)?.unwrap_or_default();
        if String::from_utf8_lossy(&rules).lines().any(|line| line == rule) {
            return Ok(());
        }
        let separator = if rules.is_empty() || rules.ends_with(b"\n") { "" } else { "\n" };
        files::append(&self.exclude_file, format!("{separator}{rule}\n").as_bytes())
    }
}
