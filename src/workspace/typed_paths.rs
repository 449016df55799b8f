//! Turning the paths that people type into paths from the repository's root, ready to be reserved. No path is ever
//! passed to another program.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::checkout::Checkout;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::rules::data::path::{RepoPath, distinct};
use crate::rules::data::record::RecordId;
use crate::sys::files;
use crate::sys::paths::{PathStyle, RealPath, with_slashes};
use crate::text::quoted;

/// The paths from a command line, each now relative to the repository's root.
#[derive(Default)]
pub struct TypedPaths {
    pub paths: Vec<RepoPath>,
    /// The paths that were typed with a slash at the end.
    pub directories: Vec<RepoPath>,
    /// The warnings to show once the paths have been reserved.
    pub doubts: Vec<(RepoPath, PathWarning)>,
}

/// Why a path may not reserve what the person meant. A path that does not exist yet can be reserved, so without a
/// warning a typing mistake would go unnoticed.
#[derive(Clone)]
pub enum PathWarning {
    /// The path exists nowhere, so it was read from the root. The value is how to write it for the current directory.
    TakenFromRoot(String),
    /// The path leads through a symlink. The value is the real path, which is the one that git tracks.
    BehindSymlink(String),
    /// The path looks like a glob that the shell did not expand, such as `src/*.rs`.
    Pattern,
    /// The path looks like a list, such as `a.rs,b.rs`.
    Commas,
    /// The path looks like several paths in one pair of quotes.
    Spaces,
    /// The path looks like an id, such as `PROJ-12`.
    RecordId,
    /// The path is a file with a position after it, such as `src/queue.rs:40`. The value is the file alone.
    Locator(String),
    /// The path is a directory. The value is the number of committed files in it.
    Directory(usize),
}

/// Builds the error for a path that cannot be reserved, with a hint that suits what was typed.
fn bad_path(typed: &str, why: &str) -> Error {
    let hint = if typed.contains('\\') {
        "separate directories with /"
    } else if typed.contains('\n') {
        "give each path as an argument of its own, with no quotes around the whole list"
    } else {
        "name files or directories inside the checkout, such as src/queue.rs or docs"
    };
    Error::new(Code::BadPath, format!("the path {} {why}", quoted(typed)), hint)
}

/// Builds the error for a path that could be meant from the current directory or from the root, because `existing`
/// is in both.
fn ambiguous_path(typed: &str, existing: &Path) -> Error {
    let message = format!(
        "the path {} is ambiguous: {} exists both here and at the repository's root",
        quoted(typed),
        quoted(&existing.to_string_lossy())
    );
    let dotted = quoted(&format!("./{typed}"));
    let rooted = quoted(&format!(":/{typed}"));
    Error::new(Code::BadPath, message, format!("write {dotted} for the one here, or {rooted} for the one at the root"))
}

/// Makes `path` relative to the worktree's `top`, or returns `None` if it is outside. Symlinks that lead to the
/// worktree are followed, and those inside it are not.
fn relative_to_top(top: &Path, path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    let ancestors: Vec<&Path> = plain.ancestors().collect();
    let entry = ancestors.into_iter().rev().find(|dir| dir.real_path().is_ok_and(|dir| dir == top))?;
    plain.strip_prefix(entry).ok().map(Path::to_owned)
}

/// Interprets paths as they are meant in the directory where the command was typed.
struct PathResolver<'a> {
    checkout: &'a Checkout,
    /// The directory where the command was typed, relative to the worktree's top.
    here: PathBuf,
    head_tree: Option<ObjectId>,
}

impl<'a> PathResolver<'a> {
    fn new(checkout: &'a Checkout, dir: &Path) -> Result<Self> {
        let here = relative_to_top(&checkout.top, dir).unwrap_or_default();
        let head = match checkout.repo.resolve("HEAD")? {
            Some(id) => checkout.repo.commit(id)?,
            None => None,
        };
        Ok(Self { checkout, here, head_tree: head.map(|commit| commit.tree) })
    }

    /// Returns the object that HEAD has at `path`.
    fn committed(&self, path: &str) -> Result<Option<ObjectId>> {
        self.head_tree.map_or(Ok(None), |tree| self.checkout.repo.find(tree, path))
    }

    /// Whether `path` is on disk or in HEAD. A sparse checkout lacks files that exist for everybody else.
    fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.checkout.top.join(&path).symlink_metadata().is_ok()
            || with_slashes(path.as_ref()).is_some_and(|path| matches!(self.committed(&path), Ok(Some(_))))
    }

    /// Returns the path that `text` means, with a warning if that had to be guessed.
    ///
    /// As in git, `:/x` starts at the root, and `./x` at the current directory. A plain `x` may mean either, so it goes
    /// by where `x` exists.
    fn locate(&self, text: &str) -> Result<(RepoPath, Option<PathWarning>)> {
        let top = &self.checkout.top;
        let clean = |path: &str| RepoPath::clean(path).map_err(|why| bad_path(text, why));
        let stored = |full: PathBuf| {
            let inside = relative_to_top(top, &full).ok_or_else(|| bad_path(text, "is outside the checkout"))?;
            let inside =
                with_slashes(&inside).ok_or_else(|| bad_path(text, "is in a directory that is not valid UTF-8"))?;
            Ok((clean(&format!("./{inside}"))?, None))
        };
        let from_here = || stored(top.join(&self.here).join(text));
        match text.split_once('/').unwrap_or((text, "")) {
            _ if text.is_empty() || text.contains("://") => return Ok((clean(text)?, None)),
            (":", rooted) if text != ":" => return stored(top.join(format!("./{rooted}"))),
            ("." | "..", _) => return from_here(),
            _ if PathStyle::NATIVE.is_rooted(text) => return from_here(),
            // No shell expands the tilde of `--footprint=~/x`.
            ("~", rest) => return stored(files::home().unwrap_or_default().join(format!("./{rest}"))),
            _ => {}
        }
        let from_root = clean(text)?;
        if self.here.as_os_str().is_empty() {
            return Ok((from_root, None));
        }
        // For a file that is yet to be written, the deepest directory that exists decides.
        for known in Path::new(from_root.as_str()).ancestors().filter(|part| *part != Path::new("")) {
            match (self.exists(self.here.join(known)), self.exists(known)) {
                (true, true) => return Err(ambiguous_path(text, known)),
                (true, false) => return from_here(),
                (false, true) => return Ok((from_root, None)),
                (false, false) => {}
            }
        }
        Ok((from_root, Some(PathWarning::TakenFromRoot(format!("./{text}")))))
    }

    /// Fails if `text` reads as a link to an agent's transcript, unless the worktree really has such a directory.
    fn reject_transcript_link(&self, text: &str) -> Result<()> {
        let Ok(path) = RepoPath::clean(text) else { return Ok(()) };
        let Some(host) = path.transcript_host() else { return Ok(()) };
        if self.exists(host) || self.exists(self.here.join(host)) {
            return Ok(());
        }
        let why = format!(
            "a path below {} reads as a link to an agent's transcript, and everybody can see reserved paths",
            quoted(host)
        );
        let hint = "name files or directories inside the checkout; if that is a folder, create it first";
        Err(Error::new(Code::BadPath, why, hint))
    }

    /// Returns a warning if `path` looks like a mistake.
    fn warning_for(&self, path: &RepoPath) -> Option<PathWarning> {
        let name = path.as_str();
        let top = &self.checkout.top;
        if let Some((dir, file)) = name.rsplit_once('/')
            && Path::new(dir).ancestors().any(|above| top.join(above).is_symlink())
            && let Some(real) = top.join(dir).real_path().ok().and_then(|real| relative_to_top(top, &real))
        {
            return Some(PathWarning::BehindSymlink(with_slashes(&real.join(file))?.into_owned()));
        }
        if self.exists(name) {
            None
        } else if name.contains(['*', '?']) || (name.contains('{') && name.contains(',')) {
            Some(PathWarning::Pattern)
        } else if name.contains(',') {
            Some(PathWarning::Commas)
        } else if name.split(' ').skip(1).any(|word| word.contains(['/', '.']) && self.exists(format!("./{word}"))) {
            Some(PathWarning::Spaces)
        } else if RecordId::parse(name).is_some() {
            Some(PathWarning::RecordId)
        } else {
            let (file, _) = name.split_once([':', '#']).filter(|(file, _)| top.join(file).is_file())?;
            Some(PathWarning::Locator(file.to_owned()))
        }
    }
}

impl TypedPaths {
    /// Resolves the paths in `arguments`, which were typed in the directory `dir`.
    pub fn resolve(checkout: &Checkout, dir: &Path, arguments: &[OsString]) -> Result<Self> {
        let mut typed = Self::default();
        if arguments.is_empty() {
            return Ok(typed);
        }
        let resolver = PathResolver::new(checkout, dir)?;
        for argument in arguments {
            let text = argument.to_str().ok_or_else(|| bad_path(&argument.to_string_lossy(), "is not valid UTF-8"))?;
            let text = &*PathStyle::NATIVE.typed(text);
            let (path, warning) = resolver.locate(text)?;
            resolver.reject_transcript_link(text)?;
            if path.as_str().split('/').any(|name| name.eq_ignore_ascii_case(".git")) {
                return Err(bad_path(text, "is git's own, and no commit can change it"));
            }
            if let Some(warning) = warning {
                typed.doubts.push((path.clone(), warning));
            }
            if text.ends_with('/') {
                typed.directories.push(path.clone());
            }
            typed.paths.push(path);
        }
        typed.paths = distinct(typed.paths);
        for path in &typed.paths {
            if let Some(warning) = resolver.warning_for(path) {
                typed.doubts.push((path.clone(), warning));
            }
        }
        Ok(typed)
    }

    /// Adds a warning for each path that is a directory, with the number of files that reserving it would cover.
    pub fn count_directories(&mut self, checkout: &Checkout) -> Result<()> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let resolver = PathResolver::new(checkout, &checkout.top)?;
        for path in &self.paths {
            // A sparse checkout may lack the directory on disk, so a path is skipped only if it is there as a file.
            let on_disk = checkout.top.join(path.as_str()).symlink_metadata().ok();
            if on_disk.as_ref().is_some_and(|found| !found.is_dir()) {
                continue;
            }
            let mut trees = Vec::from_iter(resolver.committed(path.as_str())?);
            let mut files = 0;
            while let Some(tree) = trees.pop() {
                checkout
                    .repo
                    .each_entry(tree, |entry| if entry.is_tree() { trees.push(entry.id) } else { files += 1 })?;
            }
            if files > 0 || on_disk.is_some() {
                self.doubts.push((path.clone(), PathWarning::Directory(files)));
            }
        }
        Ok(())
    }
}
