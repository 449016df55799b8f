//! Reading and writing whole files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::platform;
pub use super::platform::{created_at, device_and_inode, inheritable, is_dead_terminal, socket_dir, symlink};
use super::sharing::{create_dirs, share};
use crate::error::{OnFile, Result};

/// The mode of a file that only its owner may read and write.
pub const PRIVATE: u32 = 0o600;

/// Returns the user's home directory, if it is known and absolute. As for git, `HOME` decides on Windows too.
pub fn home() -> Option<PathBuf> {
    let named = std::env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    named.or_else(std::env::home_dir).filter(|home| home.is_absolute())
}

fn absent_is_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Tries an operation again for as long as another process has its file open, for up to two seconds.
fn when_not_in_use<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let give_up_at = Instant::now() + Duration::from_secs(2);
    loop {
        match operation() {
            Err(cause) if platform::is_file_in_use(&cause) && Instant::now() < give_up_at => {
                std::thread::sleep(Duration::from_millis(20));
            }
            result => return result,
        }
    }
}

/// Reads a whole file. Returns `None` if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    absent_is_none(when_not_in_use(|| fs::read(path))).on_file("read", path)
}

/// Reads a whole file as text, without the white space at its ends. Returns `None` if it does not exist.
pub fn read_trimmed(path: &Path) -> Result<Option<String>> {
    Ok(read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// Adds to the end of a file, and creates it and its directory if need be.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    create_dirs(path.parent().unwrap_or(Path::new("."))).on_file("write", path)?;
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .and_then(|mut file| file.write_all(bytes))
        .on_file("write", path)
}

/// Removes a file. It is no error if the file does not exist.
pub fn remove(path: &Path) -> Result<()> {
    absent_is_none(when_not_in_use(|| fs::remove_file(path))).on_file("remove", path).map(drop)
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
    platform::set_mode(file.path(), mode)?;
    share(file.path());
    Ok(file)
}

/// Deletes the files of a cache that were written longest ago, so that at most `most` are left.
pub fn keep_newest(dir: &Path, most: usize) {
    let mut written = entries(dir);
    if written.len() > most {
        written.sort_by_cached_key(|path| path.metadata().and_then(|meta| meta.modified()).ok());
        written.iter().rev().skip(most).for_each(|path| drop(remove(path)));
    }
}

/// Writes a private file in `dir`, which is deleted when the result is dropped.
pub fn temporary(dir: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(dir).on_file("write in", dir)?;
    file.write_all(bytes).on_file("write in", dir)?;
    Ok(file)
}

/// Replaces a file, so that a reader sees the old content or the new and never a part.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let (_, written) = write_beside(path, bytes, mode).and_then(|file| Ok(file.keep()?)).on_file("write", path)?;
    let renamed = when_not_in_use(|| fs::rename(&written, path));
    renamed.inspect_err(|_| drop(fs::remove_file(&written))).on_file("write", path)
}

/// Replaces a private file with the JSON form of `value`.
pub fn replace_with_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    replace(path, &serde_json::to_vec(value).map_err(io::Error::from).on_file("write", path)?, PRIVATE)
}

/// Returns this computer's name. It is for telling computers apart, and must never be shown.
pub fn host_name() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && platform::mode(&meta) & 0o111 != 0)
}

pub fn mode(path: &Path) -> Result<u32> {
    Ok(platform::mode(&path.metadata().on_file("read", path)?))
}

/// Makes a directory that only its owner may enter, under parents of the usual mode.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    let parent = dir.parent().unwrap_or(dir);
    fs::create_dir_all(parent).on_file("create", parent)?;
    platform::create_private_dir(dir).on_file("create", dir)
}
