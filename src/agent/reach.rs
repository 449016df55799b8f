//! Which directories the edit hook and the MCP server may work in, and which worktree each of a model's paths is in.
//!
//! A model chooses the paths, so the file system alone says where a path is. Git is then run only in the worktrees of
//! the clone that the client started in.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::change::Change;
use super::client::Client;
use super::payload::Touch;
use crate::error::{Code, Error, Result};
use crate::git::TrustedClone;
use crate::rules::data::path::RepoPath;
use crate::rules::data::rewrite::{LARGEST_REWRITE, Rewrite};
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
#[derive(Clone, Default)]
pub struct Edit {
    /// The top of the worktree.
    pub top: PathBuf,
    pub files: Vec<RepoPath>,
    /// The symlinks through which files are edited. A symlink itself does not change, but somebody who has reserved one
    /// means to reserve the file that it points to.
    pub links: Vec<RepoPath>,
    /// What the files will become, for those where the payload says.
    pub rewrites: Vec<Rewrite>,
    /// The numbers that its new files take in a sequence, as they are reserved. The hook works them out.
    pub numbers: Vec<RepoPath>,
}

impl Edit {
    /// Lists the files, and then the symlinks.
    pub fn paths(&self) -> Vec<RepoPath> {
        [&self.files[..], &self.links].concat()
    }

    /// Lists what would be reserved for the edit: its files and its numbers.
    pub fn to_reserve(&self) -> Vec<RepoPath> {
        [&self.numbers[..], &self.files].concat()
    }

    /// Lists the files that do not exist yet.
    pub fn new_files(&self) -> Vec<RepoPath> {
        self.files.iter().filter(|file| self.top.join(file.as_str()).symlink_metadata().is_err()).cloned().collect()
    }

    /// Whether the edit deletes the last files of a directory. Git takes such a directory for moved.
    pub fn empties_a_directory(&self) -> bool {
        let deleted = self.rewrites.iter().filter(|rewrite| rewrite.after.is_none());
        let deleted: HashSet<PathBuf> = deleted.map(|rewrite| self.top.join(rewrite.path.as_str())).collect();
        let dirs: HashSet<&Path> = deleted.iter().filter_map(|file| file.parent()).collect();
        dirs.into_iter().any(|dir| files::entries(dir).iter().all(|entry| deleted.contains(entry)))
    }

    /// Returns the edit for the worktree at `top`, and adds an empty one if `edits` has none yet.
    fn find_or_add<'a>(edits: &'a mut Vec<Self>, top: &Path) -> &'a mut Self {
        let position = edits.iter().position(|edit| edit.top == top).unwrap_or(edits.len());
        if position == edits.len() {
            edits.push(Self { top: top.to_owned(), ..Self::default() });
        }
        &mut edits[position]
    }
}

fn push_once(paths: &mut Vec<RepoPath>, path: RepoPath) {
    if !paths.contains(&path) {
        paths.push(path);
    }
}

/// Reads a file that is about to be edited. Returns `Some(None)` if there is none, and `None` if it is anything but a
/// plain file of UTF-8 text within the limit on size.
pub fn text_on_disk(path: &Path) -> Option<Option<String>> {
    let Ok(meta) = path.symlink_metadata() else { return Some(None) };
    (meta.is_file() && meta.len() <= LARGEST_REWRITE as u64).then(|| std::fs::read_to_string(path).ok())?.map(Some)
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
    pub fn edits(&self, client: Client, cwd: Option<&str>, touches: &[Touch]) -> Vec<Edit> {
        let mut edits = Vec::new();
        // The texts so far, since a patch may change one file twice. A text that is unknown is `None`.
        let mut texts: HashMap<PathBuf, Option<Option<String>>> = HashMap::new();
        let mut last_text = None;
        for touch in touches {
            let path = self.absolute(cwd, &touch.path);
            // These two differ only if the path is a symlink that the edit writes through.
            let named = with_real_directory(&path);
            let changed = if touch.change == Change::Delete { named.clone() } else { path.real_path_so_far().ok() };
            let moved_text = last_text.take();
            if let Some(changed) = &changed
                && let Some((top, file)) = self.locate(changed)
            {
                let edit = Edit::find_or_add(&mut edits, top);
                let on_disk = if touch.change == Change::Unknown { None } else { text_on_disk(changed) };
                last_text = texts.remove(changed).unwrap_or_else(|| on_disk.clone());
                let source = if touch.is_moved_here { &moved_text } else { &last_text };
                let result = source.as_ref().and_then(|text| touch.change.applied_to(text.as_deref(), client));
                let result = result.filter(|text| text.as_ref().is_none_or(|text| text.len() <= LARGEST_REWRITE));
                texts.insert(changed.clone(), result.clone());
                edit.rewrites.retain(|rewrite| rewrite.path != file);
                edit.rewrites.extend(on_disk.zip(result).map(|(before, after)| Rewrite {
                    path: file.clone(),
                    before,
                    after,
                }));
                push_once(&mut edit.files, file);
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
        let touch = Touch { path: path.to_str()?.to_owned(), ..Touch::default() };
        // A change that is unknown is the same in every client.
        self.edits(Client::Claude, None, &[touch]).into_iter().find(|edit| !edit.files.is_empty())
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
