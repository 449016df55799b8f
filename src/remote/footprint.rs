//! Paths as people type them, turned into a footprint. No path is ever passed to another program.

use std::ffi::OsString;
use std::path::Path;

use super::checkout::Checkout;
use crate::claim::path::{RepoPath, distinct};
use crate::error::{Code, Error, Result};
use crate::text::{count, quoted};

/// The clean paths, and what is worth saying about them once they are reserved.
#[derive(Default)]
pub struct Typed {
    pub paths: Vec<RepoPath>,
    pub warnings: Vec<String>,
}

fn refusal(typed: &str, why: &str) -> Error {
    let hint = if why.contains("backslash") {
        "separate directories with /"
    } else {
        "name files or directories inside the checkout, such as src/queue.rs or docs"
    };
    Error::new(Code::BadPath, format!("the path {} {why}", quoted(typed)), hint)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `path` below `top`. Symlinks that lead to the checkout are followed, and those inside it are not.
fn below<'a>(top: &Path, path: &'a Path) -> Option<&'a str> {
    let ancestors: Vec<&Path> = path.ancestors().collect();
    let entry = ancestors.into_iter().rev().find(|dir| dir.canonicalize().is_ok_and(|dir| dir == top))?;
    path.strip_prefix(entry).ok()?.to_str()
}

impl Typed {
    pub fn resolve(checkout: &Checkout, arguments: &[OsString]) -> Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_default();
        let here = below(&checkout.top, &cwd).unwrap_or_default();
        let mut typed = Self::default();
        for argument in arguments {
            let text = argument.to_str().ok_or_else(|| refusal(&argument.to_string_lossy(), "is not valid UTF-8"))?;
            let path = typed.locate(&checkout.top, here, text)?;
            if !exists(&checkout.top.join(path.as_str())) {
                if path.as_str().contains('*') {
                    typed.warnings.push(format!(
                        "{path} is one literal name, not a pattern; a directory covers all that is in it"
                    ));
                } else if path.as_str().contains(',') {
                    typed.warnings.push(format!("{path} is one path; separate several with spaces, not commas"));
                }
            }
            typed.paths.push(path);
        }
        typed.paths = distinct(typed.paths);
        Ok(typed)
    }

    /// `here` is the current directory, relative to `top`.
    fn locate(&mut self, top: &Path, here: &str, text: &str) -> Result<RepoPath> {
        let clean = |path: &str| RepoPath::clean(path).map_err(|why| refusal(text, why));
        let from_here = || clean(&format!("{here}/{text}"));
        if let Some(rooted) = text.strip_prefix(":/") {
            return clean(&format!("./{rooted}"));
        }
        if text.starts_with('/') {
            return clean(&format!(
                "./{}",
                below(top, Path::new(text)).ok_or_else(|| refusal(text, "is outside the checkout"))?
            ));
        }
        if matches!(text.split('/').next(), Some("." | "..")) {
            return from_here();
        }
        let from_root = clean(text)?;
        if here.is_empty() {
            return Ok(from_root);
        }
        // For a file that is yet to be written, the deepest directory that exists decides.
        for known in Path::new(from_root.as_str()).ancestors().filter(|part| *part != Path::new("")) {
            match (exists(&top.join(here).join(known)), exists(&top.join(known))) {
                (true, true) => {
                    return Err(Error::new(
                        Code::BadPath,
                        format!(
                            "the path {} is ambiguous: {} exists both here and at the repository's root",
                            quoted(text),
                            quoted(&known.to_string_lossy())
                        ),
                        format!(
                            "write {} for the one here, or {} for the one at the root",
                            quoted(&format!("./{text}")),
                            quoted(&format!(":/{text}"))
                        ),
                    ));
                }
                (true, false) => return from_here(),
                (false, true) => return Ok(from_root),
                (false, false) => {}
            }
        }
        self.warnings.push(format!(
            "{from_root} does not exist yet and is taken from the repository's root; {} would mean this directory",
            quoted(&format!("./{text}"))
        ));
        Ok(from_root)
    }

    /// Says how many files each directory in the footprint keeps others off.
    pub fn warn_of_directories(&mut self, checkout: &Checkout) -> Result<()> {
        // A sparse checkout may lack the directory on disk, so only files that are there can be passed over.
        let candidates: Vec<&RepoPath> =
            self.paths.iter().filter(|path| !checkout.top.join(path.as_str()).is_file()).collect();
        let Some(head) = checkout.repo.resolve("HEAD")?.map(|id| checkout.repo.commit(id)).transpose()?.flatten()
        else {
            return Ok(());
        };
        for path in candidates {
            let mut trees: Vec<_> = checkout.repo.find(head.tree, path.as_str())?.into_iter().collect();
            let mut files = 0;
            while let Some(tree) = trees.pop() {
                checkout
                    .repo
                    .each_entry(tree, |entry| if entry.is_tree() { trees.push(entry.id) } else { files += 1 })?;
            }
            if files > 0 || checkout.top.join(path.as_str()).is_dir() {
                self.warnings.push(format!("{path} is a directory: reserving it holds up {}", count(files, "file")));
            }
        }
        Ok(())
    }
}
