//! Locks on files, by which processes take turns.

use std::fs::{File, Metadata, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::deadline::Deadline;
use super::platform::device_and_inode;
use super::sharing::{create_dirs, share};
use crate::error::{Code, Error, OnFile, Result};

/// Whether other processes may have a [`Lock`] on the same file at the same time.
#[derive(Clone, Copy)]
pub enum Access {
    Shared,
    Exclusive,
    /// Like `Exclusive`, but releasing the lock deletes its file. Otherwise each old ticket would leave a file behind.
    Temporary,
}

/// An advisory lock on a file, which is released when this is dropped. The kernel also releases it if the process dies,
/// so a lock is never stale.
pub struct Lock {
    _file: File,
    /// The file of a temporary lock. It is deleted just before it is unlocked.
    to_delete: Option<PathBuf>,
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.to_delete.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }
}

impl Lock {
    /// Locks the file at `path`, and creates it if need be. The wait is limited by `timeout`, because a process that
    /// has been stopped keeps its locks.
    pub fn take(path: &Path, access: Access, timeout: Duration, deadline: &Deadline) -> Result<Self> {
        if let Some(dir) = path.parent() {
            create_dirs(dir).on_file("create", dir)?;
        }
        let started = Instant::now();
        loop {
            let file = File::options().append(true).read(true).create(true).open(path).on_file("write", path)?;
            share(path);
            let attempt = match access {
                Access::Shared => file.try_lock_shared(),
                Access::Exclusive | Access::Temporary => file.try_lock(),
            };
            match attempt {
                Ok(()) => {
                    // The last holder may have deleted the file since we opened it. A lock on a deleted file excludes
                    // nobody, so we try again. Windows gives us no file identity to check, so there the file is kept.
                    let is_temporary = matches!(access, Access::Temporary);
                    let identity = |meta: std::io::Result<Metadata>| device_and_inode(&meta.ok()?);
                    let locked = identity(file.metadata()).filter(|_| is_temporary);
                    if locked.is_none() || locked == identity(path.metadata()) {
                        return Ok(Self { _file: file, to_delete: locked.map(|_| path.to_owned()) });
                    }
                }
                Err(TryLockError::Error(cause)) => return Err(cause).on_file("lock", path),
                Err(TryLockError::WouldBlock) if started.elapsed() >= timeout || deadline.has_passed() => {
                    return Err(Error::new(
                        Code::Busy,
                        format!("another git abcd process has locked {}", path.display()),
                        "let that process finish, or end it, then run the command again",
                    ));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(fastrand::u64(2..12))),
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn a_temporary_lock_excludes_and_leaves_no_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let is_held = AtomicBool::new(false);
        let take_turns = || {
            for _ in 0..500 {
                let _lock =
                    Lock::take(&path, Access::Temporary, Duration::from_secs(60), &Deadline::default()).unwrap();
                assert!(!is_held.swap(true, Ordering::SeqCst));
                std::thread::yield_now();
                is_held.store(false, Ordering::SeqCst);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(take_turns))));
        assert!(!path.exists());
    }
}
