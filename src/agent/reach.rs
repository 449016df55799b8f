//! Which directories the edit hook and the MCP server may work in, and which worktree each of a model's paths is in.
//!
//! A model chooses the paths, so the file system alone says where a path is. Git is then run only in the worktrees of
//! the clone that the client started in.

use std::path::{Component, Path, PathBuf};

use super::payload::Touch;
use crate::error::{Code, Error, Result};
use crate::git::TrustedClone;
use crate::rules::data::path::RepoPath;
use crate::sys::files;
use crate::sys::paths::{PathStyle, RealPath, with_slashes};
use crate::text::excerpt;

/// The clone that a client was started in. Its worktrees are the only places where we work for that client.
pub struct Reach {
    /// The directory that the client was started in, as a path without symlinks.
    pub start: PathBuf,
    pub clone: TrustedClone,
}

/// The files that one tool call changes in one worktree.
pub struct Edit {
    /// The top of the worktree.
    pub top: PathBuf,
    pub files: Vec<RepoPath>,
    /// The symlinks through which files are edited. A symlink itself does not change, but somebody who has reserved one
    /// means to reserve the file that it points to.
    pub links: Vec<RepoPath>,
}

impl Edit {
    /// Lists the files, and then the symlinks.
    pub fn paths(&self) -> Vec<RepoPath> {
        [&self.files[..], &self.links].concat()
    }

    /// Returns the edit for the worktree at `top`, and adds an empty one if `edits` has none yet.
    fn find_or_add<'a>(edits: &'a mut Vec<Self>, top: &Path) -> &'a mut Self {
        let position = edits.iter().position(|edit| edit.top == top).unwrap_or(edits.len());
        if position == edits.len() {
            edits.push(Self { top: top.to_owned(), files: Vec::new(), links: Vec::new() });
        }
        &mut edits[position]
    }
}

fn push_once(paths: &mut Vec<RepoPath>, path: RepoPath) {
    if !paths.contains(&path) {
        paths.push(path);
    }
}

/// Removes each `..` together with the name before it, without following symlinks. The clients do that too before they
/// open a file.
fn without_parent_components(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            result.pop();
        } else {
            result.push(component);
        }
    }
    result
}

/// Follows the symlinks in the directories of `path`, but not a symlink at its very end. The path need not exist.
fn with_real_directory(path: &Path) -> Option<PathBuf> {
    let dir = path.parent()?.real_path_so_far().ok()?;
    Some(dir.join(path.file_name()?))
}

impl Reach {
    /// Chooses the clone for a client that started in `start`. Returns `None` outside a repository.
    pub fn of(start: &Path) -> Result<Option<Self>> {
        let Ok(start) = start.real_path() else { return Ok(None) };
        Ok(TrustedClone::around(&start)?.map(|clone| Self { start, clone }))
    }

    /// Makes a model's path absolute. A relative path starts from `cwd`, or else from where the client was started. A
    /// leading `~/` means the home directory.
    pub(super) fn absolute(&self, cwd: Option<&str>, path: &str) -> PathBuf {
        let path = PathStyle::NATIVE.typed(path);
        let cwd = PathStyle::NATIVE.typed(cwd.unwrap_or_default());
        if let Some(below_home) = path.strip_prefix("~/")
            && let Some(home) = files::home()
        {
            return home.join(below_home);
        }
        without_parent_components(&self.start.join(&*cwd).join(&*path))
    }

    /// Resolves the directory that a model names, or else the one that the client was started in. Returns the directory
    /// and the top of its worktree, and fails if it is not in a worktree of this clone.
    pub fn directory(&self, named: Option<&str>) -> Result<(PathBuf, PathBuf)> {
        let named = named.unwrap_or_default();
        if let Ok(dir) = self.absolute(None, named).real_path()
            && dir.is_dir()
            && let Some(top) = self.clone.worktree_around(&dir)
        {
            let top = top.to_owned();
            return Ok((dir, top));
        }
        let shown = if named.is_empty() { "." } else { named };
        Err(Error::new(
            Code::BadPath,
            format!("{} is not in a worktree of the clone that this server was started in", excerpt(shown)),
            "give a directory that `git worktree list` shows there",
        ))
    }

    /// Groups the paths of a tool call by worktree. A path is left out if it is in none, or if it cannot be reserved.
    pub fn edits(&self, cwd: Option<&str>, touches: &[Touch]) -> Vec<Edit> {
        let mut edits = Vec::new();
        for touch in touches {
            let path = self.absolute(cwd, &touch.path);
            // These two differ only if the path is a symlink that the edit writes through.
            let named = with_real_directory(&path);
            let changed = if touch.removes { named.clone() } else { path.real_path_so_far().ok() };
            if let Some(changed) = &changed
                && let Some((top, file)) = self.locate(changed)
            {
                push_once(&mut Edit::find_or_add(&mut edits, top).files, file);
            }
            if named != changed
                && let Some(named) = &named
                && let Some((top, link)) = self.locate(named)
            {
                push_once(&mut Edit::find_or_add(&mut edits, top).links, link);
            }
        }
        edits
    }

    /// Describes the one file at the absolute `path`. Returns `None` if it is in no worktree of this clone.
    pub fn edit_of(&self, path: &Path) -> Option<Edit> {
        let touch = Touch { path: path.to_str()?.to_owned(), removes: false, must_exist: false };
        self.edits(None, &[touch]).into_iter().find(|edit| !edit.files.is_empty())
    }

    /// Returns the top of the worktree that `file` is in, and its path from there. Returns `None` for what cannot be
    /// reserved: a directory, one of git's own files, or a name that a reservation cannot contain.
    fn locate<'a>(&self, file: &'a Path) -> Option<(&'a Path, RepoPath)> {
        let top = self.clone.worktree_around(file.parent()?)?;
        // The git directory may be inside the worktree under any name. But a worktree may also be inside a bare clone,
        // and then its files are not git's own.
        let common_dir = &self.clone.common_dir;
        let is_in_git_dir = common_dir.starts_with(top) && file.starts_with(common_dir);
        if file.is_dir() || is_in_git_dir {
            return None;
        }
        let relative = file.strip_prefix(top).ok()?;
        if relative.iter().any(|segment| segment.eq_ignore_ascii_case(".git")) {
            return None;
        }
        let path = RepoPath::parse(&with_slashes(relative)?).ok()?;
        Some((top, path))
    }
}
