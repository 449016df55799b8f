//! Paths as people type them, turned into a footprint. No path is ever passed to another program.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::checkout::Checkout;
use crate::claim::data::path::{RepoPath, distinct};
use crate::claim::data::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::files;
use crate::text::quoted;

/// The clean paths, and what is worth saying about them once they are reserved.
#[derive(Default)]
pub struct TypedPaths {
    pub paths: Vec<RepoPath>,
    /// Those that were typed with a slash at the end.
    pub directories: Vec<RepoPath>,
    pub doubts: Vec<(RepoPath, PathWarning)>,
}

/// Why a path may not hold what was meant. Any name is allowed, so such a slip would pass unseen.
#[derive(Clone)]
pub enum PathWarning {
    /// It exists nowhere, so it was taken from the root. With the spelling for the directory that it was typed in.
    TakenFromRoot(String),
    /// With the path that git tracks.
    BehindSymlink(String),
    Pattern,
    Commas,
    Spaces,
    RecordId,
    /// With the file that is left without it.
    Locator(String),
    /// With the number of files that are committed in it.
    Directory(usize),
}

fn refusal(typed: &str, why: &str) -> Error {
    let hint = if typed.contains('\\') {
        "separate directories with /"
    } else if typed.contains('\n') {
        "give one path an argument; quotes around a list make it one"
    } else {
        "name files or directories inside the checkout, such as src/queue.rs or docs"
    };
    Error::new(Code::BadPath, format!("the path {} {why}", quoted(typed)), hint)
}

/// `path` below `top`. Symlinks that lead to the checkout are followed, and those inside it are not.
fn below(top: &Path, path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    let ancestors: Vec<&Path> = plain.ancestors().collect();
    let entry = ancestors.into_iter().rev().find(|dir| dir.canonicalize().is_ok_and(|dir| dir == top))?;
    plain.strip_prefix(entry).ok().map(Path::to_owned)
}

/// The checkout, as seen from the directory that the command was typed in.
struct Vantage<'a> {
    checkout: &'a Checkout,
    /// Relative to the top.
    here: PathBuf,
    head_tree: Option<ObjectId>,
}

impl<'a> Vantage<'a> {
    fn new(checkout: &'a Checkout, dir: &Path) -> Result<Self> {
        let here = below(&checkout.top, dir).unwrap_or_default();
        let head = checkout.repo.resolve("HEAD")?.map(|id| checkout.repo.commit(id)).transpose()?.flatten();
        Ok(Self { checkout, here, head_tree: head.map(|commit| commit.tree) })
    }

    fn committed(&self, path: &str) -> Result<Option<ObjectId>> {
        self.head_tree.map_or(Ok(None), |tree| self.checkout.repo.find(tree, path))
    }

    /// On disk or in HEAD: a sparse checkout lacks files that exist for everybody else.
    fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.checkout.top.join(&path).symlink_metadata().is_ok()
            || path.as_ref().to_str().is_some_and(|path| matches!(self.committed(path), Ok(Some(_))))
    }

    /// The path that `text` means, with a warning if that had to be guessed.
    fn locate(&self, text: &str) -> Result<(RepoPath, Option<PathWarning>)> {
        let top = &self.checkout.top;
        let clean = |path: &str| RepoPath::clean(path).map_err(|why| refusal(text, why));
        let stored = |full: PathBuf| {
            let inside = below(top, &full).ok_or_else(|| refusal(text, "is outside the checkout"))?;
            let inside = inside.to_str().ok_or_else(|| refusal(text, "is in a directory that is not valid UTF-8"))?;
            Ok((clean(&format!("./{inside}"))?, None))
        };
        let from_here = || stored(top.join(&self.here).join(text));
        match text.split_once('/').unwrap_or((text, "")) {
            _ if text.is_empty() || text.contains("://") => return Ok((clean(text)?, None)),
            (":", rooted) if text != ":" => return stored(top.join(format!("./{rooted}"))),
            ("" | "." | "..", _) => return from_here(),
            // No shell expands the tilde of `--footprint=~/x`.
            ("~", rest) => return stored(files::home().unwrap_or_default().join(format!("./{rest}"))),
            _ => {}
        }
        let from_root = clean(text)?;
        if self.here.as_os_str().is_empty() {
            return Ok((from_root, None));
        }
        let (dotted, rooted) = (quoted(&format!("./{text}")), quoted(&format!(":/{text}")));
        // For a file that is yet to be written, the deepest directory that exists decides.
        for known in Path::new(from_root.as_str()).ancestors().filter(|part| *part != Path::new("")) {
            match (self.exists(self.here.join(known)), self.exists(known)) {
                (true, true) => {
                    return Err(Error::new(
                        Code::BadPath,
                        format!(
                            "the path {} is ambiguous: {} exists both here and at the repository's root",
                            quoted(text),
                            quoted(&known.to_string_lossy())
                        ),
                        format!("write {dotted} for the one here, or {rooted} for the one at the root"),
                    ));
                }
                (true, false) => return from_here(),
                (false, true) => return Ok((from_root, None)),
                (false, false) => {}
            }
        }
        Ok((from_root, Some(PathWarning::TakenFromRoot(format!("./{text}")))))
    }

    fn doubt(&self, path: &RepoPath) -> Option<PathWarning> {
        let (name, top) = (path.as_str(), &self.checkout.top);
        if let Some((dir, file)) = name.rsplit_once('/')
            && Path::new(dir).ancestors().any(|above| top.join(above).is_symlink())
            && let Some(real) = top.join(dir).canonicalize().ok().and_then(|real| below(top, &real))
        {
            return Some(PathWarning::BehindSymlink(real.join(file).to_string_lossy().into_owned()));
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
    /// `dir` is where they were typed.
    pub fn resolve(checkout: &Checkout, dir: &Path, arguments: &[OsString]) -> Result<Self> {
        let mut typed = Self::default();
        if arguments.is_empty() {
            return Ok(typed);
        }
        let vantage = Vantage::new(checkout, dir)?;
        for argument in arguments {
            let text = argument.to_str().ok_or_else(|| refusal(&argument.to_string_lossy(), "is not valid UTF-8"))?;
            let (path, guess) = vantage.locate(text)?;
            if let Some(host) = RepoPath::clean(text)
                .ok()
                .as_ref()
                .and_then(RepoPath::transcript_host)
                .filter(|host| !vantage.exists(host) && !vantage.exists(vantage.here.join(host)))
            {
                let why = format!(
                    "a path below {} reads as a link to an agent's transcript, and everybody sees a footprint",
                    quoted(host)
                );
                return Err(Error::new(
                    Code::BadPath,
                    why,
                    "name files or directories inside the checkout; if that is a folder, create it first",
                ));
            }
            typed.doubts.extend(guess.map(|guess| (path.clone(), guess)));
            typed.directories.extend(text.ends_with('/').then(|| path.clone()));
            typed.paths.push(path);
        }
        typed.paths = distinct(typed.paths);
        typed.doubts.extend(typed.paths.iter().filter_map(|path| Some((path.clone(), vantage.doubt(path)?))));
        Ok(typed)
    }

    /// Says how many files each directory in the footprint keeps others off.
    pub fn count_directories(&mut self, checkout: &Checkout) -> Result<()> {
        if self.paths.is_empty() {
            return Ok(());
        }
        let vantage = Vantage::new(checkout, &checkout.top)?;
        for path in &self.paths {
            // A sparse checkout may lack the directory on disk, so only files that are there can be passed over.
            let on_disk = checkout.top.join(path.as_str()).symlink_metadata().ok();
            if on_disk.as_ref().is_some_and(|found| !found.is_dir()) {
                continue;
            }
            let mut trees = Vec::from_iter(vantage.committed(path.as_str())?);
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
