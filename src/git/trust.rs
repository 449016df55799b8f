//! Deciding which repository and which programs are trusted when working for an agent or an editor.
//!
//! An agent can write anything in a work tree. That includes a `.git` of its own, whose config names commands, and a
//! program called `git`. So the clone is chosen once, at start-up. From then on a directory is opened only if that
//! clone lists it as a worktree, and git is always told the git directory instead of searching for one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::repo::Repo;
use super::runner::{Restrictions, Runner};
use crate::error::{Code, Error, Result};
use crate::sys::paths::{RealPath, with_slashes};
use crate::sys::search_path::SafePath;
use crate::sys::{files, os_string};
use crate::text::quoted;

/// The clone that a client was started in, and a runner that is restricted to it.
#[derive(Clone)]
pub struct TrustedClone {
    pub runner: Runner,
    /// The top of the worktree that the client was started in.
    pub top: PathBuf,
    /// The git directory that all worktrees of the clone share.
    pub common_dir: PathBuf,
}

impl TrustedClone {
    /// Chooses the clone for a client that was started in `start`, a path without symlinks. Returns `None` outside a
    /// repository.
    pub fn around(start: &Path) -> Result<Option<Self>> {
        let mut tops = tops_around(start);
        tops.reverse();
        // Until the clone is known, an agent may have written a program in any of these directories.
        let searching_runner = restricted_runner(tops.clone(), None);
        let Some((top, repo)) = choose(&tops, &searching_runner)? else { return Ok(None) };

        // An agent can write in every worktree: the linked ones, this one, and the main one.
        let mut writable = linked_tops(&repo.common_dir);
        writable.push(top.to_owned());
        if repo.common_dir.ends_with(".git") {
            writable.extend(repo.common_dir.parent().map(Path::to_owned));
        }
        let runner = restricted_runner(writable, Some(repo.common_dir.clone()));
        Ok(Some(Self { runner, top: top.to_owned(), common_dir: repo.common_dir }))
    }

    /// Returns the top of the worktree of this clone that contains `dir`, a path without symlinks. Returns `None` if
    /// `dir` is outside the clone, or in a nested repository or a submodule.
    pub fn worktree_around<'a>(&self, dir: &'a Path) -> Option<&'a Path> {
        let tops = tops_around(dir);
        let position = tops.iter().position(|top| self.has_worktree(top))?;
        let top = &tops[position];
        // A `.git` in a directory that the worktree tracks changes nothing: git goes on tracking those files.
        let is_nested = |inner: &PathBuf| !Repo::open(&self.runner, top).is_ok_and(|repo| repo.tracks(inner));
        if tops[..position].iter().any(is_nested) {
            return None;
        }
        dir.ancestors().find(|ancestor| ancestor == top)
    }

    /// Whether `top` is the top of one of this clone's worktrees. An agent can write a `.git` that points straight at
    /// the shared git directory anywhere. So that counts only in the main worktree, and where the client was started.
    fn has_worktree(&self, top: &Path) -> bool {
        let is_main = top == self.top || top.join(".git") == self.common_dir;
        worktree_git_dir(top, &self.common_dir).is_some_and(|git_dir| is_main || git_dir != self.common_dir)
    }
}

/// Makes an agent's runner, which starts no program from the `writable` directories.
fn restricted_runner(writable: Vec<PathBuf>, common_dir: Option<PathBuf>) -> Runner {
    let restrictions = Restrictions { path: SafePath::without(writable), common_dir };
    Runner { restrictions: Some(Arc::new(restrictions)), ..Runner::default() }
}

/// Lists the directories at or above `dir` that have a `.git`, the innermost first.
fn tops_around(dir: &Path) -> Vec<PathBuf> {
    dir.ancestors().filter(|dir| git_dir_of(dir).is_some()).map(Path::to_owned).collect()
}

/// Chooses among nested directories that each have a `.git`, given from the outermost to the innermost.
///
/// The outermost `.git` has to be trusted, so that repository is asked about the others. An inner one is a repository
/// of its own only if the outer one neither lists it as a worktree nor tracks its files. A project inside a home
/// directory that is kept in git is such a case.
fn choose<'a>(tops: &'a [PathBuf], runner: &Runner) -> Result<Option<(&'a Path, Repo)>> {
    let mut chosen: Option<(&Path, Repo)> = None;
    let mut is_outermost_clone = true;
    for (position, top) in tops.iter().enumerate() {
        let inner_tops = &tops[position + 1..];
        if let Some((outer_top, outer)) = &chosen {
            let worktrees = linked_tops(&outer.common_dir);
            if inner_tops.iter().any(|inner| worktrees.contains(inner)) {
                continue;
            }
            if worktrees.contains(top) {
                // This fails if the worktree's `.git` has been pointed somewhere else.
                let git_dir = worktree_git_dir(top, &outer.common_dir).filter(|git_dir| *git_dir != outer.common_dir);
                let git_dir = git_dir.ok_or_else(|| not_a_worktree(top))?;
                chosen = Some((top, Repo::pinned(runner, &git_dir, &outer.common_dir, Some(top))));
                continue;
            }
            match outer.tracks(top) {
                true if is_outermost_clone => continue,
                // Either of the two may have been planted, and nothing tells which.
                true => return Err(claimed_twice(top, outer_top)),
                false => is_outermost_clone = false,
            }
        }
        match Repo::open(runner, top) {
            Ok(repo) => chosen = Some((top, repo)),
            Err(cause) if inner_tops.is_empty() => return Err(cause),
            // A repository further out that git refuses, such as another user's, has no say.
            Err(_) => {}
        }
    }
    Ok(chosen)
}

/// Builds the error for a directory whose `.git` does not lead to the trusted clone.
pub(super) fn not_a_worktree(top: &Path) -> Error {
    Error::new(
        Code::NoRepository,
        format!("{} is not a working worktree of this clone", quoted(&top.to_string_lossy())),
        "if it was moved, or its .git was changed, run `git worktree repair` in the main worktree",
    )
}

/// Builds the error for a directory that is a repository itself, and whose files another repository tracks.
fn claimed_twice(inner: &Path, outer: &Path) -> Error {
    Error::new(
        Code::NoRepository,
        format!(
            "{} is a repository, but the repository {} tracks its files too",
            quoted(&inner.to_string_lossy()),
            quoted(&outer.to_string_lossy())
        ),
        "remove the .git that does not belong there",
    )
}

/// Reads the path that follows `prefix` in one of git's own files. A relative path starts from that file's directory.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    const LARGEST: u64 = 64 * 1024;
    // Reading a named pipe would never end.
    if !file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= LARGEST) {
        return None;
    }
    let bytes = std::fs::read(file).ok()?;
    let path = bytes.strip_prefix(prefix.as_bytes())?.trim_end_with(|c| matches!(c, '\n' | '\r'));
    Some(file.parent()?.join(os_string(path)))
}

/// Returns where the `.git` in `top` leads, without running git.
pub fn git_dir_of(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    let target = if entry.is_dir() { entry } else { path_in(&entry, "gitdir: ")? };
    target.real_path().ok()
}

/// Returns where the files of a linked worktree are, according to its git directory.
pub fn top_of(git_dir: &Path) -> Option<PathBuf> {
    path_in(&git_dir.join("gitdir"), "")?.parent()?.real_path().ok()
}

/// Returns the linked worktree that `top` is a copy of, if both still name the same git directory.
pub fn original_of(top: &Path) -> Option<PathBuf> {
    let git_dir = git_dir_of(top)?;
    let original = top_of(&git_dir).filter(|original| top.real_path().is_ok_and(|top| top != *original))?;
    (git_dir_of(&original)? == git_dir).then_some(original)
}

/// Lists the tops of the linked worktrees that a clone has registered.
pub(super) fn linked_tops(common_dir: &Path) -> Vec<PathBuf> {
    files::entries(&common_dir.join("worktrees")).iter().filter_map(|git_dir| top_of(git_dir)).collect()
}

/// Returns the git directory of `top`, if `top` is a worktree of the clone at `common_dir`. A linked worktree and its
/// git directory must each name the other.
pub(super) fn worktree_git_dir(top: &Path, common_dir: &Path) -> Option<PathBuf> {
    let git_dir = git_dir_of(top)?;
    let belongs = if git_dir == common_dir {
        !is_bare(common_dir)
    } else {
        git_dir.parent() == Some(&common_dir.join("worktrees")) && top_of(&git_dir).as_deref() == Some(top)
    };
    belongs.then_some(git_dir)
}

/// Whether a clone has no main worktree. A bare clone never has an index, which settles most cases quickly.
pub(super) fn is_bare(common_dir: &Path) -> bool {
    let says_bare = |file: &str| {
        git2::Config::open(&common_dir.join(file)).and_then(|config| config.get_bool("core.bare")).unwrap_or(false)
    };
    !common_dir.join("index").exists() && (says_bare("config") || says_bare("config.worktree"))
}

impl Repo {
    /// Whether git would use this clone if it were run in `top`.
    pub fn is_used_in(&self, top: &Path) -> bool {
        let worktrees = self.common_dir.join("worktrees");
        git_dir_of(top).is_some_and(|git_dir| git_dir == self.common_dir || git_dir.parent() == Some(&worktrees))
    }

    /// Whether HEAD has a directory of files at `dir`, rather than a submodule or nothing.
    fn tracks(&self, dir: &Path) -> bool {
        let find_tree = || {
            let path = with_slashes(dir.strip_prefix(self.work_tree.as_ref()?).ok()?)?;
            let head = self.commit(self.resolve("HEAD").ok()??).ok()??;
            self.tree(self.find(head.tree, &path).ok()??).ok()?
        };
        find_tree().is_some()
    }

    /// Returns the option that tells git how far to look into submodules. To find uncommitted work in one, git runs
    /// under that repository's own config, so it must not do that for an agent.
    pub(super) fn submodules_option(&self) -> &'static str {
        if self.runner().is_for_agent() { "--ignore-submodules=dirty" } else { "--ignore-submodules=none" }
    }
}
