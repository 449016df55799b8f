//! Reading and writing whole files, file locks, and the other file operations that need Unix.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rustix::io::{FdFlags, dup, fcntl_dupfd_cloexec, fcntl_setfd};
use tempfile::NamedTempFile;

use super::deadline::Deadline;
use super::sharing::{create_dirs, share};
use crate::error::{Code, Error, OnFile, Result};

/// The mode of a file that only its owner may read and write.
pub const PRIVATE: u32 = 0o600;

/// Returns the user's home directory, if it is known and absolute.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

fn absent_is_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Reads a whole file. Returns `None` if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    absent_is_none(fs::read(path)).on_file("read", path)
}

/// Removes a file. It is no error if the file does not exist.
pub fn remove(path: &Path) -> Result<()> {
    absent_is_none(fs::remove_file(path)).on_file("remove", path).map(drop)
}

/// Removes a directory and everything in it. It is no error if the directory does not exist.
pub fn remove_all(dir: &Path) -> Result<()> {
    absent_is_none(fs::remove_dir_all(dir)).on_file("remove", dir).map(drop)
}

/// Lists the entries of a directory, sorted. The list is empty if the directory cannot be read.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(dir) else { return Vec::new() };
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.sort();
    paths
}

/// Writes a temporary file in the directory of `path`, ready to be renamed to `path`. It creates the directory if need
/// be.
fn write_beside(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(Path::new("."));
    create_dirs(dir)?;
    let mut file = NamedTempFile::new_in(dir)?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    share(file.path());
    Ok(file)
}

/// Writes a private file in `dir`, which is deleted when the result is dropped.
pub fn temporary(dir: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(dir).on_file("write in", dir)?;
    file.write_all(bytes).on_file("write in", dir)?;
    Ok(file)
}

/// Replaces a file, so that a reader sees the old content or the new and never a part.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let file = write_beside(path, bytes, mode).on_file("write", path)?;
    file.persist(path).map_err(io::Error::from).on_file("write", path)?;
    Ok(())
}

/// Creates a private file, so that a reader never sees a part of it. If another process has created the file first, its
/// content is kept and this is no error.
pub fn create(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let file = write_beside(path, bytes, PRIVATE)?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        Ok(())
    };
    match write() {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other.on_file("write", path),
    }
}

/// Whether other processes may have a [`Lock`] on the same file at the same time.
#[derive(Clone, Copy)]
pub enum Access {
    Shared,
    Exclusive,
}

/// An advisory lock on a file, which is released when this is dropped. The kernel also releases it if the process dies,
/// so a lock is never stale.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Locks the file at `path`, and creates it if need be. The wait is limited by `timeout`, because a process that
    /// has been stopped keeps its locks.
    pub fn take(path: &Path, access: Access, timeout: Duration, deadline: &Deadline) -> Result<Self> {
        if let Some(dir) = path.parent() {
            create_dirs(dir).on_file("create", dir)?;
        }
        let file =
            File::options().append(true).read(true).create(true).mode(0o666).open(path).on_file("write", path)?;
        share(path);
        let started = Instant::now();
        loop {
            let attempt = match access {
                Access::Shared => file.try_lock_shared(),
                Access::Exclusive => file.try_lock(),
            };
            match attempt {
                Ok(()) => return Ok(Self { _file: file }),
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

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

pub fn mode(path: &Path) -> Result<u32> {
    Ok(path.metadata().on_file("read", path)?.permissions().mode())
}

/// Makes a directory that only its owner may enter, under parents of the usual mode.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    let parent = dir.parent().unwrap_or(dir);
    fs::create_dir_all(parent).on_file("create", parent)?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).on_file("create", dir)
}

/// Opens a second descriptor for `file`. A child that is started while it is open inherits it, and shares any lock on
/// it.
pub fn inheritable(file: impl AsFd) -> io::Result<Inherited> {
    // Shell scripts redirect low descriptors, as in `exec 3>log`, and that would close ours.
    const LOWEST: i32 = 100;
    let inherited = fcntl_dupfd_cloexec(&file, LOWEST).or_else(|_| dup(&file))?;
    fcntl_setfd(&inherited, FdFlags::empty())?;
    Ok(Inherited(inherited))
}

/// A file descriptor that child processes inherit. Dropping this closes it in this process.
pub struct Inherited(OwnedFd);

impl Inherited {
    /// Returns the path by which a child can open the descriptor.
    pub fn path(&self) -> PathBuf {
        format!("/dev/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Returns when a file was created, or its ctime on a file system that does not record that. Unlike the modification
/// time, this is never carried over to a copy of the file.
pub fn created_at(path: &Path) -> Option<SystemTime> {
    let meta = path.metadata().ok()?;
    let seconds = meta.ctime().try_into().ok()?;
    let nanoseconds = meta.ctime_nsec().try_into().ok()?;
    let ctime = SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds);
    Some(meta.created().unwrap_or(ctime))
}

/// Whether a write to `stream` failed because it is a terminal that has been closed.
pub fn is_dead_terminal(stream: impl AsFd, cause: &io::Error) -> bool {
    let Ok(descriptor) = dup(stream) else { return false };
    let is_device = File::from(descriptor).metadata().is_ok_and(|meta| meta.file_type().is_char_device());
    is_device && cause.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error())
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Returns a private directory for this user's sockets, and creates it if need be. Returns `None` if somebody else owns
/// the directory or can use it.
pub fn socket_dir() -> Option<PathBuf> {
    // A socket's whole path may have only about 100 bytes, so a long XDG_RUNTIME_DIR is no use.
    const LONGEST_RUNTIME_DIR: usize = 16;
    let is_usable = |dir: &Path| dir.is_absolute() && dir.is_dir() && dir.as_os_str().len() <= LONGEST_RUNTIME_DIR;
    let user = rustix::process::geteuid().as_raw();
    let dir = match std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from) {
        Some(runtime_dir) if is_usable(&runtime_dir) => runtime_dir.join("abcd"),
        _ => PathBuf::from(format!("/tmp/abcd-{user}")),
    };
    let _ = fs::DirBuilder::new().mode(0o700).create(&dir);
    let meta = dir.symlink_metadata().ok()?;
    let is_private = meta.is_dir() && meta.uid() == user && meta.mode() & 0o077 == 0;
    is_private.then_some(dir)
}
