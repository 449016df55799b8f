//! Whole-file reads and writes, and locks that die with their process.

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

pub const PRIVATE: u32 = 0o600;

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

fn absent_is_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    absent_is_none(fs::read(path)).on_file("read", path)
}

pub fn remove(path: &Path) -> Result<()> {
    absent_is_none(fs::remove_file(path)).on_file("remove", path).map(drop)
}

/// The entries of a directory, sorted. One that cannot be listed has none.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn staged(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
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
    staged(path, bytes, mode).and_then(|file| Ok(file.persist(path).map(drop)?)).on_file("write", path)
}

/// Creates a private file whole, unless another process got there first.
pub fn create(path: &Path, bytes: &[u8]) -> Result<()> {
    let created = staged(path, bytes, PRIVATE).and_then(|file| {
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(path).map(drop)?)
    });
    match created {
        Err(e) if e.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other.on_file("write", path),
    }
}

#[derive(Clone, Copy)]
pub enum Access {
    Shared,
    Exclusive,
}

/// An advisory lock. The kernel frees it when the process dies, so none is ever stale.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits at most `patience`, because a stopped process keeps its locks.
    pub fn take(path: &Path, access: Access, patience: Duration, deadline: &Deadline) -> Result<Self> {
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
                Err(TryLockError::WouldBlock) if started.elapsed() >= patience || deadline.has_passed() => {
                    return Err(Error::new(
                        Code::Busy,
                        format!("another git abcd process holds {}", path.display()),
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

/// A second descriptor for `file`. A child that is started while it is open inherits it, and shares its lock.
pub fn inheritable(file: impl AsFd) -> io::Result<Inherited> {
    // Above the descriptors that shell scripts redirect, which would close it.
    const LOWEST: i32 = 100;
    let inherited = fcntl_dupfd_cloexec(&file, LOWEST).or_else(|_| dup(&file))?;
    fcntl_setfd(&inherited, FdFlags::empty())?;
    Ok(Inherited(inherited))
}

pub struct Inherited(OwnedFd);

impl Inherited {
    /// The name under which the child can open it.
    pub fn path(&self) -> PathBuf {
        format!("/dev/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// When a file came to be where it is. Unlike its time of modification, no copy keeps this.
pub fn born(path: &Path) -> Option<SystemTime> {
    let meta = path.metadata().ok()?;
    let changed = Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?);
    Some(meta.created().unwrap_or(SystemTime::UNIX_EPOCH + changed))
}

/// Whether a write to `stream` failed because it is a terminal that has been closed.
pub fn is_dead_terminal(stream: impl AsFd, cause: &io::Error) -> bool {
    let is_device =
        dup(stream).is_ok_and(|copy| File::from(copy).metadata().is_ok_and(|meta| meta.file_type().is_char_device()));
    is_device && cause.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error())
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// A directory of this user's alone, for sockets, whose paths must be short. `None` if somebody else has made it.
pub fn socket_dir() -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let runtime = std::env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute() && dir.is_dir() && dir.as_os_str().len() <= 16);
    let dir = runtime.map_or_else(|| format!("/tmp/abcd-{user}").into(), |runtime| runtime.join("abcd"));
    let _ = fs::DirBuilder::new().mode(0o700).create(&dir);
    dir.symlink_metadata()
        .is_ok_and(|meta| meta.is_dir() && meta.uid() == user && meta.mode() & 0o077 == 0)
        .then_some(dir)
}
