//! The `.lock` files that stop a fetch: recognising them in git's errors, and removing those that a killed git left.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::repo::Repo;
use crate::sys::files;
use crate::sys::paths::RealPath;

/// A ref's lock file that is this old has lost its owner. Git itself waits only a tenth of a second for one.
const STALE_AFTER: Duration = Duration::from_secs(10);

/// The phrases in which git says that another process has locked a ref, or has just moved it.
const CONTENTION: [&str; 5] =
    ["cannot lock ref", "unable to update local ref", ".lock'", "cannot lock references", "incorrect old value"];

/// Whether git's stderr says that it failed because another process was writing the same refs.
pub(super) fn is_lock_contention(stderr: &str) -> bool {
    CONTENTION.iter().any(|phrase| stderr.contains(phrase))
}

impl Repo {
    /// Returns the lock file that a line of git's stderr complains of, if it is in this repository and still exists.
    pub(super) fn lock_file_named_in(&self, line: &str) -> Option<PathBuf> {
        let lock = if let Some((_, rest)) = line.split_once("Unable to create '") {
            let (path, _) = rest.split_once("': File exists")?;
            Path::new(path).real_path().ok()?
        } else if line.contains("cannot lock references") {
            // Reftable has one lock for all refs, and git does not name it.
            self.common_dir.join("reftable/tables.list.lock")
        } else {
            return None;
        };
        // Over ssh the remote can write such a line too. It must not get to choose what the user is told to delete.
        let is_ours = lock.starts_with(&self.common_dir) && is_lock_file(&lock) && lock.exists();
        is_ours.then_some(lock)
    }

    /// Waits until the tracking refs that `refspecs` write are unlocked, and removes any lock that has gone stale.
    ///
    /// A lock that a killed git left would otherwise stop every later command that fetches. Removing one is safe,
    /// because these refs only mirror the remote: at worst another slow fetch fails, and nobody loses work. Locks that
    /// guard other refs too, such as `packed-refs.lock`, are never touched.
    pub(super) fn wait_for_ref_locks(&self, refspecs: &[String]) {
        let mut locks = Vec::new();
        for lock in self.possible_lock_files(refspecs) {
            if let Some(written_at) = modified_at(&lock) {
                locks.push((lock, written_at));
            }
        }
        let first_seen = Instant::now();
        for (lock, written_at) in locks {
            // A lock with another time is a new one, so the one that was waited for is gone.
            while modified_at(&lock) == Some(written_at) && !self.runner().deadline.has_passed() {
                // The file system's clock may be ahead of ours, so the time spent waiting counts as age too.
                let age = written_at.elapsed().unwrap_or_default().max(first_seen.elapsed());
                if age >= STALE_AFTER {
                    // If the lock cannot be removed, the error of the next fetch names it.
                    let _ = files::remove(&lock);
                    break;
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    /// Lists the lock files of the tracking refs that `refspecs` write. Some of them may not exist.
    fn possible_lock_files(&self, refspecs: &[String]) -> Vec<PathBuf> {
        let mut locks = Vec::new();
        for refspec in refspecs {
            let Some((_, destination)) = refspec.split_once(':') else { continue };
            if !destination.starts_with("refs/remotes/") && !destination.starts_with("refs/abcd/") {
                continue;
            }
            match destination.strip_suffix("/*").or_else(|| destination.strip_suffix("/HEAD*")) {
                Some(dir) => find_lock_files(&self.common_dir.join(dir), &mut locks),
                None => locks.push(self.common_dir.join(format!("{destination}.lock"))),
            }
        }
        locks
    }
}

fn modified_at(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().ok()?.modified().ok()
}

fn is_lock_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}

/// Adds every lock file below `dir` to `found`.
fn find_lock_files(dir: &Path, found: &mut Vec<PathBuf>) {
    let Ok(entries) = std::fs::read_dir(dir) else { return };
    for entry in entries.flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_lock_files(&path, found);
        } else if is_lock_file(&path) {
            found.push(path);
        }
    }
}
