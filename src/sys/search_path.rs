//! Finding programs on PATH, optionally without the directories that somebody untrusted can write.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::files;
use super::paths::RealPath;
use super::platform;

/// Finds a program on this process's own PATH.
pub fn on_path(program: &str) -> Option<PathBuf> {
    candidates(&std::env::var_os("PATH")?, program).next()
}

/// Returns the name of a program's file, which ends in `.exe` on Windows.
pub fn file_name_of(program: &str) -> String {
    format!("{program}{}", std::env::consts::EXE_SUFFIX)
}

/// Lists the executable files called `program` in the directories of `path`, in order.
fn candidates(path: &OsStr, program: &str) -> impl Iterator<Item = PathBuf> {
    let mut dirs = Vec::from_iter(std::env::split_paths(path));
    dirs.extend(platform::program_dirs_beyond(&dirs));
    let name = file_name_of(program);
    dirs.into_iter().map(move |dir| dir.join(&name)).filter(|file| files::is_executable(file))
}

/// This process's PATH, without the entries that lie in some untrusted directories.
///
/// For example, an activated Python environment puts `.venv/bin` on PATH, and an agent can write a `git` there.
pub struct SafePath {
    /// The untrusted directories, as paths without symlinks.
    untrusted: Vec<PathBuf>,
    value: OnceLock<OsString>,
}

impl SafePath {
    pub fn without(untrusted: Vec<PathBuf>) -> Self {
        Self { untrusted, value: OnceLock::new() }
    }

    /// Returns the value of PATH for child processes, which look up programs of their own.
    pub fn value(&self) -> &OsStr {
        self.value.get_or_init(|| {
            let whole = std::env::var_os("PATH").unwrap_or_default();
            let safe = std::env::split_paths(&whole).filter(|dir| self.is_safe(dir));
            let joined = std::env::join_paths(safe).unwrap_or_default();
            // An empty PATH would mean the current directory.
            if joined.is_empty() { platform::FALLBACK_PATH.into() } else { joined }
        })
    }

    /// Finds a program. A symlink in a trusted directory is skipped if it leads into an untrusted one.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let is_trusted = |file: &PathBuf| !self.leads_inside(file);
        candidates(self.value(), program).find(is_trusted)
    }

    /// Checks every directory on the way to `dir`, because a symlink in an untrusted one can be pointed anywhere.
    /// A relative entry is never safe, since git runs inside the work tree.
    fn is_safe(&self, dir: &Path) -> bool {
        dir.is_absolute() && !dir.ancestors().any(|ancestor| self.leads_inside(ancestor))
    }

    /// Whether `path` is in an untrusted directory, once its symlinks have been followed.
    fn leads_inside(&self, path: &Path) -> bool {
        path.real_path().is_ok_and(|real| self.untrusted.iter().any(|dir| real.starts_with(dir)))
    }
}
