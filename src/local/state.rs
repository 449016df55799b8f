//! The local state: one checkout's private files, in a layout shared with the Go tool.
//!
//! It lies in the work tree, so a commit can plant files in it. Nothing that git tracks, and no
//! symlink, is read or written through.

use std::path::{Path, PathBuf};
use std::time::Duration;

use once_cell::sync::OnceCell;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Index, Repo, Runner};
use crate::sys::files::{self, Access, Lock, PRIVATE};
use crate::text::{Time, parse_time, rfc3339};

pub(super) const ROOT: &str = ".abcd/.work.local";
/// Nothing is read from a lock file or written to it, so one that git tracks serves as well.
const LOCKS: &str = "git-abcd/locks/";
const FORMAT_FILE: &str = "git-abcd/format";
const FORMAT: &str = "1";

pub struct LocalState {
    top: PathBuf,
    /// The worktree's own git directory, which moves with it and is never copied with its ignored files.
    pub(super) git_dir: PathBuf,
    pub(super) runner: Runner,
    index: Index,
    tracked: OnceCell<Vec<String>>,
    prepared: OnceCell<()>,
}

impl LocalState {
    /// The state of the repository's worktree, if it has one. Nothing is created until something is written.
    pub fn of(repo: &Repo) -> Option<Self> {
        let (top, git_dir) = (repo.work_tree.clone()?, repo.git_dir.clone());
        Some(Self {
            top,
            git_dir,
            runner: repo.runner().clone(),
            index: repo.index(),
            tracked: OnceCell::new(),
            prepared: OnceCell::new(),
        })
    }

    pub fn at(runner: &Runner, top: &Path) -> Option<Self> {
        Self::of(&Repo::open(runner, top).ok()?)
    }

    /// The state of each worktree of the clone, the main one first.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        Ok(repo.work_trees()?.iter().filter_map(|top| Self::at(repo.runner(), top)).collect())
    }

    /// The git directory of the linked worktree that was made under this name.
    pub fn linked_git_dir(&self, name: &str) -> PathBuf {
        let is_linked = self.git_dir.join("commondir").exists();
        if is_linked { self.git_dir.with_file_name(name) } else { self.git_dir.join("worktrees").join(name) }
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub(super) fn locate(&self, name: &str) -> PathBuf {
        self.top.join(ROOT).join(name)
    }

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

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.locate(name);
        if !path.is_file() || !self.is_trusted(name)? {
            return Ok(None);
        }
        Ok(files::read(&path)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }

    pub fn read_time(&self, name: &str) -> Result<Option<Time>> {
        Ok(self.read(name)?.and_then(|text| parse_time(&text)))
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(text) = self.read(name)? else { return Ok(None) };
        self.check_format()?;
        serde_json::from_str(&text).map(Some).map_err(|cause| self.damaged(name, &cause.to_string()))
    }

    /// The names of the files in a directory of the local state.
    pub fn list(&self, dir: &str) -> Vec<String> {
        let names = files::entries(&self.locate(dir))
            .into_iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        names.filter(|name| !name.starts_with('.')).collect()
    }

    /// Where `name` may be written, in a local state that exists and that git ignores.
    pub fn writable(&self, name: &str) -> Result<PathBuf> {
        if !self.is_trusted(name)? {
            return Err(Error::new(
                Code::Io,
                format!(
                    "{ROOT}/{name} is tracked by git or lies behind a symlink, so it cannot hold this checkout's private state"
                ),
                format!("remove the link, or stop tracking it with `git rm -r --cached {ROOT}`"),
            ));
        }
        self.prepared.get_or_try_init(|| self.prepare())?;
        Ok(self.locate(name))
    }

    fn prepare(&self) -> Result<()> {
        files::create_private_dir(&self.top.join(ROOT))?;
        self.create_if_absent(".gitignore", "*")?;
        let ignore = self.locate(".gitignore");
        let rules = if ignore.is_symlink() || !ignore.is_file() { None } else { files::read(&ignore)? };
        if rules.is_none_or(|rules| rules.trim_ascii() != b"*") {
            // Somebody else's file may let ours show in `git status`.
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

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        files::replace(&self.writable(name)?, format!("{text}\n").as_bytes(), PRIVATE)
    }

    /// Keeps this copy's other processes off whatever `name` stands for.
    pub fn lock(&self, name: &str, patience: Duration) -> Result<Lock> {
        Lock::take(&self.lock_file(name)?, Access::Exclusive, patience, &self.runner.deadline)
    }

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
