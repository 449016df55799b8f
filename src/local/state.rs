//! The local state: one worktree's private files, under `.abcd/.work.local`. The layout is shared with the Go tool.
//!
//! The directory is inside the worktree, so somebody else's commit could put files in it. For that reason, a file that
//! git tracks or that lies behind a symlink is never read or written.

use std::path::{Path, PathBuf};
use std::time::Duration;

use once_cell::sync::OnceCell;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Index, Repo, Runner};
use crate::sys::files::{self, Access, Lock, PRIVATE};
use crate::text::{Time, parse_time, rfc3339};

pub const ROOT: &str = ".abcd/.work.local";
/// The directory of lock files. Their content is never used, so it does no harm if git tracks one.
const LOCKS: &str = "git-abcd/locks/";
const FORMAT_FILE: &str = "git-abcd/format";
const FORMAT: &str = "1";

/// Reads and writes one worktree's private files. Each `name` is a path below [`ROOT`].
pub struct LocalState {
    top: PathBuf,
    /// The worktree's own git directory. Unlike the local state, it is not duplicated by tools that copy ignored files.
    pub(super) git_dir: PathBuf,
    pub(super) runner: Runner,
    index: Index,
    /// The files below [`ROOT`] that git tracks.
    tracked: OnceCell<Vec<String>>,
    /// Set once the directory has been made ready for writing.
    prepared: OnceCell<()>,
}

impl LocalState {
    /// Returns the state of the repository's worktree, or `None` if it is bare. Nothing is created until the first
    /// write.
    pub fn of(repo: &Repo) -> Option<Self> {
        Some(Self {
            top: repo.work_tree.clone()?,
            git_dir: repo.git_dir.clone(),
            runner: repo.runner().clone(),
            index: repo.index(),
            tracked: OnceCell::new(),
            prepared: OnceCell::new(),
        })
    }

    /// Returns the state of the worktree at `top`, if that can be opened.
    pub fn at(runner: &Runner, top: &Path) -> Option<Self> {
        Self::of(&Repo::open(runner, top).ok()?)
    }

    /// Returns the state of each worktree of the clone, the main one first.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        Ok(repo.work_trees()?.iter().filter_map(|top| Self::at(repo.runner(), top)).collect())
    }

    /// Returns the git directory of this clone's linked worktree called `name`, which is `.git/worktrees/<name>`.
    pub fn linked_git_dir(&self, name: &str) -> PathBuf {
        let is_linked = self.git_dir.join("commondir").exists();
        if is_linked { self.git_dir.with_file_name(name) } else { self.git_dir.join("worktrees").join(name) }
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Returns the top directory of the worktree that the state belongs to.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Returns the directories whose times change when this worktree confirms or describes a reservation.
    pub fn reservation_dirs(&self) -> [PathBuf; 2] {
        ["git-abcd/confirmed", "git-abcd/work"].map(|name| self.top.join(ROOT).join(name))
    }

    /// Returns the full path of `name`, without checking that it can be trusted.
    pub(super) fn locate(&self, name: &str) -> PathBuf {
        self.top.join(ROOT).join(name)
    }

    /// Whether `name` may be used: it is not behind a symlink, and git does not track it.
    pub(super) fn is_trusted(&self, name: &str) -> Result<bool> {
        if self.locate(name).ancestors().take_while(|path| *path != self.top).any(Path::is_symlink) {
            return Ok(false);
        }
        if name.starts_with(LOCKS) {
            return Ok(true);
        }
        let list = || self.index.tracked_below(ROOT);
        let wanted = format!("{ROOT}/{name}");
        Ok(!self.tracked.get_or_try_init(list)?.iter().any(|tracked| tracked.eq_ignore_ascii_case(&wanted)))
    }

    /// Reads a file and trims it. Returns `None` if it is missing or cannot be trusted.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.locate(name);
        if !path.is_file() || !self.is_trusted(name)? {
            return Ok(None);
        }
        Ok(files::read(&path)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }

    /// Reads a file that has a time in it. A malformed time counts as none.
    pub fn read_time(&self, name: &str) -> Result<Option<Time>> {
        Ok(self.read(name)?.and_then(|text| parse_time(&text)))
    }

    /// Reads a JSON file. Malformed content is an error.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(text) = self.read(name)? else { return Ok(None) };
        self.check_format()?;
        serde_json::from_str(&text).map(Some).map_err(|cause| self.damaged(name, &cause.to_string()))
    }

    /// Lists the names in a directory of the local state, without the hidden ones.
    pub fn list(&self, dir: &str) -> Vec<String> {
        let names = files::entries(&self.locate(dir))
            .into_iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        names.filter(|name| !name.starts_with('.')).collect()
    }

    /// Returns the path at which to write `name`, after making sure that the local state exists and that git ignores
    /// it.
    pub fn writable(&self, name: &str) -> Result<PathBuf> {
        if !self.is_trusted(name)? {
            return Err(Error::new(
                Code::Io,
                format!(
                    "{ROOT}/{name} is tracked by git or lies behind a symlink, so it cannot be used for this worktree's private state"
                ),
                format!("remove the link, or stop tracking it with `git rm -r --cached {ROOT}`"),
            ));
        }
        self.prepared.get_or_try_init(|| self.prepare())?;
        Ok(self.locate(name))
    }

    /// Creates the directory, its `.gitignore` and its format file. If the state was copied from another worktree, it
    /// gets a key of its own.
    fn prepare(&self) -> Result<()> {
        files::create_private_dir(&self.top.join(ROOT))?;
        self.create_if_absent(".gitignore", "*")?;
        let ignore = self.locate(".gitignore");
        let rules = if ignore.is_symlink() || !ignore.is_file() { None } else { files::read(&ignore)? };
        if rules.is_none_or(|rules| rules.trim_ascii() != b"*") {
            // Somebody else wrote that `.gitignore`, and it may not keep our files out of `git status`.
            self.create_if_absent("reservation/.gitignore", "*")?;
            self.create_if_absent("git-abcd/.gitignore", "*")?;
        }
        self.create_if_absent(FORMAT_FILE, FORMAT)?;
        self.check_format()?;
        self.disown_if_copied()
    }

    fn create_if_absent(&self, name: &str, line: &str) -> Result<()> {
        if self.locate(name).exists() || !self.is_trusted(name)? {
            return Ok(());
        }
        files::create(&self.locate(name), format!("{line}\n").as_bytes())
    }

    /// Fails if the state is in a format that this version does not know.
    fn check_format(&self) -> Result<()> {
        match self.read(FORMAT_FILE)? {
            Some(format) if format != FORMAT => Err(Error::new(
                Code::BadConfig,
                format!("{ROOT}/{FORMAT_FILE} names a format that this version of git abcd does not know"),
                "upgrade git abcd",
            )),
            _ => Ok(()),
        }
    }

    /// Replaces a file with `text` and a newline.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        files::replace(&self.writable(name)?, format!("{text}\n").as_bytes(), PRIVATE)
    }

    /// Takes the lock called `name`, which excludes the other processes that use this state. It waits up to `patience`.
    pub fn lock(&self, name: &str, patience: Duration) -> Result<Lock> {
        Lock::take(&self.lock_file(name)?, Access::Exclusive, patience, &self.runner.deadline)
    }

    /// Returns the path of the lock called `name`.
    pub fn lock_file(&self, name: &str) -> Result<PathBuf> {
        self.writable(&format!("{LOCKS}{name}"))
    }

    pub fn write_time(&self, name: &str, time: Time) -> Result<()> {
        self.write(name, &rfc3339(time))
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let text =
            serde_json::to_string_pretty(value).map_err(std::io::Error::from).on_file("write", &self.locate(name))?;
        self.write(name, &text)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        files::remove(&self.writable(name)?)
    }

    /// Builds the error for a file whose content makes no sense.
    pub(super) fn damaged(&self, name: &str, why: &str) -> Error {
        let path = self.locate(name);
        Error::new(
            Code::Io,
            format!("{} is damaged: {why}", path.display()),
            "delete that file; `--take-over` regains any reservation that it stood for",
        )
        .for_person_to_decide()
    }
}
