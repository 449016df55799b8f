//! Git on an agent's behalf. The agent can write the work trees, so nothing in one may name a command for git to run.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use bstr::ByteSlice;

use super::repo::Repo;
use crate::error::Result;
use crate::sys::os_string;

/// It is the whole process's, so that no command can be built without it.
static IS_CONFINED: AtomicBool = AtomicBool::new(false);

/// From here on, git runs no hook and no file monitor, and enters no submodule.
pub fn confine() {
    IS_CONFINED.store(true, Ordering::SeqCst);
}

pub fn is_confined() -> bool {
    IS_CONFINED.load(Ordering::SeqCst)
}

/// What goes before every verb.
pub(super) fn settings() -> &'static [&'static str] {
    if is_confined() { &["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"] } else { &[] }
}

/// To find unsaved work in a submodule, git runs there, under that repository's config.
pub(super) fn submodules_flag() -> &'static str {
    if is_confined() { "--ignore-submodules=dirty" } else { "--ignore-submodules=none" }
}

/// The path that a file of git's holds after `prefix`, which may be relative to that file.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = std::fs::read(Some(file).filter(|file| file.is_file())?).ok()?;
    let path = bytes.strip_prefix(prefix.as_bytes())?.trim_end_with(|c| matches!(c, '\n' | '\r'));
    Some(file.parent()?.join(os_string(path)))
}

/// Where the `.git` in `top` leads. No git is asked.
pub fn git_dir_of(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    if entry.is_dir() { entry } else { path_in(&entry, "gitdir: ")? }.canonicalize().ok()
}

/// Where a linked worktree's git directory says that its files are.
pub fn top_of(git_dir: &Path) -> Option<PathBuf> {
    path_in(&git_dir.join("gitdir"), "")?.parent()?.canonicalize().ok()
}

/// Whether `top` and the clone at `common_dir` each name the other, as the main worktree or a linked one.
pub fn is_registered(top: &Path, common_dir: &Path) -> bool {
    let leads_back = |git_dir: PathBuf| {
        git_dir.parent() == Some(&common_dir.join("worktrees")) && top_of(&git_dir).as_deref() == Some(top)
    };
    top.join(".git") == common_dir || git_dir_of(top).is_some_and(leads_back)
}

impl Repo {
    /// Whether git, if it were run in `top`, would use this clone.
    pub fn is_used_in(&self, top: &Path) -> bool {
        git_dir_of(top).is_some_and(|git_dir| git_dir.starts_with(&self.common_dir))
    }

    /// Whether HEAD has a directory of files at `path`, and not a submodule or nothing.
    pub fn has_directory(&self, path: &str) -> Result<bool> {
        let Some(head) = self.resolve("HEAD")?.map(|id| self.commit(id)).transpose()?.flatten() else {
            return Ok(false);
        };
        Ok(self.find(head.tree, path)?.map(|id| self.tree(id)).transpose()?.flatten().is_some())
    }
}
