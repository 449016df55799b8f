//! Where the edit hook and the MCP server may act, and which worktree each of a model's paths lies in.
//!
//! A model chooses the paths, so the file system alone says where a path is. Git is then run only in the worktrees of
//! the clone that the client started in.

use std::path::{Component, Path, PathBuf};

use soft_canonicalize::soft_canonicalize;

use super::payload::Touch;
use crate::claim::data::path::RepoPath;
use crate::error::{Code, Error, Result};
use crate::git::TrustedClone;
use crate::sys::files;
use crate::text::excerpt;

/// The clone that a client started in, and the directory that it started in.
pub struct Reach {
    pub start: PathBuf,
    pub clone: TrustedClone,
}

/// The files that one tool call changes in one worktree.
pub struct Edit {
    pub top: PathBuf,
    pub files: Vec<RepoPath>,
    /// The symlinks that they are reached by. They do not change, but whoever holds one means its file.
    pub links: Vec<RepoPath>,
}

impl Edit {
    pub fn paths(&self) -> Vec<RepoPath> {
        [&self.files[..], &self.links].concat()
    }
}

/// `path` with each `..` taken out by its spelling, as the clients do before they open it.
fn tidied(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(part),
        }
        tidy
    })
}

impl Reach {
    /// Chooses the clone for a client that started in `start`. Returns `None` outside a repository.
    pub fn of(start: &Path) -> Result<Option<Self>> {
        let Ok(start) = start.canonicalize() else { return Ok(None) };
        Ok(TrustedClone::around(&start)?.map(|clone| Self { start, clone }))
    }

    pub(super) fn absolute(&self, cwd: Option<&str>, path: &str) -> PathBuf {
        let at_home = path.strip_prefix("~/").and_then(|rest| Some(files::home()?.join(rest)));
        at_home.unwrap_or_else(|| tidied(&self.start.join(cwd.unwrap_or_default()).join(path)))
    }

    /// The directory that a model names, or else the one that the client started in, and the top of its worktree.
    pub fn directory(&self, named: Option<&str>) -> Result<(PathBuf, PathBuf)> {
        let named = named.unwrap_or_default();
        let dir = self.absolute(None, named).canonicalize().ok().filter(|dir| dir.is_dir());
        dir.and_then(|dir| self.clone.worktree_around(&dir).map(Path::to_owned).map(|top| (dir, top))).ok_or_else(
            || {
                Error::new(
                    Code::BadPath,
                    format!(
                        "{} is not in a worktree of the clone that this server was started in",
                        excerpt(if named.is_empty() { "." } else { named })
                    ),
                    "give a directory that `git worktree list` shows there",
                )
            },
        )
    }

    /// Sorts a tool call's paths into worktrees. Those in none, and those that no hold can name, are left out.
    pub fn edits(&self, cwd: Option<&str>, touches: &[Touch]) -> Vec<Edit> {
        let mut edits: Vec<Edit> = Vec::new();
        for Touch { path, removes, .. } in touches {
            let path = self.absolute(cwd, path);
            let entry = path.parent().and_then(|dir| Some(soft_canonicalize(dir).ok()?.join(path.file_name()?)));
            let target = if *removes { entry.clone() } else { soft_canonicalize(&path).ok() };
            let link = entry.filter(|entry| Some(entry) != target.as_ref());
            for (found, is_link) in [(target, false), (link, true)] {
                let Some((top, file)) = found.as_deref().and_then(|found| self.place(found)) else { continue };
                if edits.iter().all(|edit| edit.top != top) {
                    edits.push(Edit { top: top.to_owned(), files: Vec::new(), links: Vec::new() });
                }
                for edit in edits.iter_mut().filter(|edit| edit.top == top) {
                    let list = if is_link { &mut edit.links } else { &mut edit.files };
                    list.extend(Some(file.clone()).filter(|file| !list.contains(file)));
                }
            }
        }
        edits
    }

    fn place<'a>(&self, file: &'a Path) -> Option<(&'a Path, RepoPath)> {
        let top = self.clone.worktree_around(file.parent()?)?;
        // The git directory may lie inside the worktree, or the worktree inside a bare clone.
        let common_dir = &self.clone.common_dir;
        if file.is_dir() || (common_dir.starts_with(top) && file.starts_with(common_dir)) {
            return None;
        }
        let path = file.strip_prefix(top).ok().filter(|path| path.iter().all(|part| part != ".git"))?;
        Some((top, RepoPath::parse(path.to_str()?).ok()?))
    }
}
