//! Where a hook and the server may act: the registered worktrees of the clone that the client started in.
//!
//! A model chooses the paths, and can write a repository of its own whose config names commands. So the file system
//! alone says where a path is, and git is run only where it has said yes.

use std::path::{Component, Path, PathBuf};

use soft_canonicalize::soft_canonicalize;

use super::payload::Touch;
use crate::claim::path::RepoPath;
use crate::error::{Code, Error, Result};
use crate::git::{Repo, confine, git_dir_of, is_registered};
use crate::sys::files;
use crate::text::excerpt;

pub struct Reach {
    /// The directory that the client started in, and the worktree around it.
    pub start: PathBuf,
    pub top: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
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

/// The top of the repository that `dir` is in. A `.git` in a directory that the repository around it tracks makes
/// no other: git itself goes on tracking those files.
fn top_around<'a>(dir: &'a Path, may_open: &dyn Fn(&Path) -> bool) -> Option<&'a Path> {
    let mut tops = Vec::from_iter(dir.ancestors().filter(|dir| git_dir_of(dir).is_some()));
    let mut top = tops.pop()?;
    while let Some(inner) = tops.pop() {
        let tracks = |below: &str| Repo::open(top).and_then(|repo| repo.has_directory(below)).unwrap_or(false);
        if !(may_open(top) && inner.strip_prefix(top).ok().and_then(Path::to_str).is_some_and(tracks)) {
            top = inner;
        }
    }
    Some(top)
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
    /// `None` outside a repository. From here on, git is confined.
    pub fn of(start: &Path) -> Result<Option<Self>> {
        confine();
        let Ok(start) = start.canonicalize() else { return Ok(None) };
        let Some(top) = top_around(&start, &|_| true).map(Path::to_owned) else { return Ok(None) };
        let Repo { git_dir, common_dir, .. } = Repo::open(&top)?;
        Ok(Some(Self { start, top, git_dir, common_dir }))
    }

    fn has(&self, top: &Path) -> bool {
        is_registered(top, &self.common_dir) || (top == self.top && git_dir_of(top).as_ref() == Some(&self.git_dir))
    }

    /// The worktree that has `dir`, in which no symlink is left.
    fn worktree_of<'a>(&self, dir: &'a Path) -> Option<&'a Path> {
        top_around(dir, &|top| self.has(top)).filter(|top| self.has(top))
    }

    fn absolute(&self, cwd: Option<&str>, path: &str) -> PathBuf {
        let at_home = path.strip_prefix("~/").and_then(|rest| Some(files::home()?.join(rest)));
        at_home.unwrap_or_else(|| tidied(&self.start.join(cwd.unwrap_or_default()).join(path)))
    }

    /// The directory that a model names, or else the one that the client started in, and the top of its worktree.
    pub fn directory(&self, named: Option<&str>) -> Result<(PathBuf, PathBuf)> {
        let named = named.unwrap_or_default();
        let dir = self.absolute(None, named).canonicalize().ok().filter(|dir| dir.is_dir());
        dir.and_then(|dir| self.worktree_of(&dir).map(Path::to_owned).map(|top| (dir, top))).ok_or_else(|| {
            Error::new(
                Code::BadPath,
                format!(
                    "{} is not in a worktree of the clone that this server was started in",
                    excerpt(if named.is_empty() { "." } else { named })
                ),
                "give a directory that `git worktree list` shows there",
            )
        })
    }

    /// Sorts a tool call's paths into worktrees. Those in none, and those that no hold can name, are left out.
    pub fn edits(&self, cwd: Option<&str>, touches: &[Touch]) -> Vec<Edit> {
        let mut edits: Vec<Edit> = Vec::new();
        for Touch { path, removes } in touches {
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
        let top = self.worktree_of(file.parent()?).filter(|_| !file.starts_with(&self.common_dir) && !file.is_dir())?;
        let path = file.strip_prefix(top).ok().filter(|path| path.iter().all(|part| part != ".git"))?;
        Some((top, RepoPath::parse(path.to_str()?).ok()?))
    }
}
