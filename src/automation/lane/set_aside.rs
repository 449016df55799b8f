//! Saving the ignored files of a lane's worktree before it is deleted.
//!
//! Git has no copy of an ignored file, and it may be a day's results or somebody's `.env`. So such files are moved to
//! a directory in the user's home, where they stay for a week. Only what a tool can make again is deleted at once.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};

use crate::error::{Code, Error, OnFile, Result};
use crate::git::Repo;
use crate::sys::files;
use crate::text::{Time, quoted};
use crate::workspace::json_settings::user_dir;
use crate::workspace::{RECEIPTS, SHARED_DIR};

/// How long files stay after they have been set aside.
const KEPT_FOR: TimeDelta = TimeDelta::days(7);
/// The most bytes that are set aside for one lane.
const MOST_BYTES: u64 = 1 << 30;
/// How a `CACHEDIR.TAG` must start, according to the Cache Directory Tagging Specification.
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Whether `dir` is one in which git-abcd keeps notes for the Go tool. People keep files of their own beside those.
fn is_own_note(dir: &Path) -> bool {
    dir.strip_prefix(SHARED_DIR).is_ok_and(|name| name == Path::new("reservation") || name == Path::new(RECEIPTS))
}

/// The untracked files of a worktree that has no uncommitted work, apart from those in caches.
pub struct IgnoredFiles<'a> {
    top: &'a Path,
    /// The paths, from the top of the worktree.
    paths: Vec<PathBuf>,
}

impl<'a> IgnoredFiles<'a> {
    /// Searches the worktree at `top`, with its submodules. Fails if the files cannot be set aside, because there is a
    /// repository among them or they are too large.
    pub fn find(repo: &Repo, top: &'a Path) -> Result<Self> {
        let tracked: HashSet<PathBuf> = repo.tracked_with_submodules()?.into_iter().map(PathBuf::from).collect();
        let submodules: HashSet<PathBuf> = repo.checked_out_submodules()?.into_iter().map(PathBuf::from).collect();
        let mut paths = Vec::new();
        let mut bytes = 0;
        let mut pending = vec![(PathBuf::new(), false)];
        while let Some((dir, is_in_cache)) = pending.pop() {
            let on_disk = top.join(&dir);
            let is_own_repository = dir.as_os_str().is_empty() || submodules.contains(&dir);
            if !is_own_repository && is_repository(&on_disk) && !tracked.contains(&dir.join("HEAD")) {
                let name = quoted(&dir.to_string_lossy());
                return Err(keep_lane(format!("{name} is a repository or a worktree of its own"), top));
            }
            let is_in_cache = is_in_cache || (!is_own_repository && is_cache(&on_disk)) || is_own_note(&dir);
            for entry in fs::read_dir(&on_disk).on_file("read", &on_disk)? {
                let entry = entry.on_file("read", &on_disk)?;
                let path = dir.join(entry.file_name());
                if entry.file_name() == ".git" {
                    continue;
                }
                if entry.file_type().on_file("read", &entry.path())?.is_dir() {
                    pending.push((path, is_in_cache));
                } else if !is_in_cache && !tracked.contains(&path) {
                    bytes += entry.metadata().on_file("read", &entry.path())?.len();
                    paths.push(path);
                }
            }
        }
        if bytes > MOST_BYTES {
            return Err(keep_lane("its ignored files come to more than 1 GiB".to_owned(), top));
        }
        Ok(Self { top, paths })
    }

    /// Moves the files to a new directory that is named after the lane, and returns that directory. Returns `None` if
    /// there are no files. Directories that have had their week are deleted first.
    pub fn set_aside(&self, lane_name: &str) -> Result<Option<PathBuf>> {
        let all = user_dir()?.join("set-aside");
        let now = Utc::now();
        for old in files::entries(&all).iter().filter(|dir| set_aside_at(dir).is_some_and(|at| now - at > KEPT_FOR)) {
            // What cannot be deleted now is tried again next time, and is no reason to keep this lane.
            let _ = files::remove_all(old);
        }
        if self.paths.is_empty() {
            return Ok(None);
        }
        let dir = all.join(format!("{lane_name}.{}", now.timestamp_millis()));
        files::create_private_dir(&dir)?;
        for path in &self.paths {
            let destination = dir.join(path);
            let parent = destination.parent().unwrap_or(&dir);
            fs::create_dir_all(parent).on_file("create", parent)?;
            fs::rename(self.top.join(path), &destination).on_file("move an ignored file to", &destination)?;
        }
        Ok(Some(dir))
    }
}

/// Reads from a directory's name when its files were set aside.
fn set_aside_at(dir: &Path) -> Option<Time> {
    Time::from_timestamp_millis(dir.extension()?.to_str()?.parse().ok()?)
}

/// Whether `dir` is the top of a worktree, or a bare repository.
fn is_repository(dir: &Path) -> bool {
    dir.join(".git").exists() || (dir.join("HEAD").is_file() && dir.join("objects").is_dir())
}

/// Whether a tool can make everything in `dir` again.
fn is_cache(dir: &Path) -> bool {
    let mut start = [0; CACHE_SIGNATURE.len()];
    let tag = dir.join("CACHEDIR.TAG");
    let is_tagged = tag.is_file() && fs::File::open(tag).and_then(|mut tag| tag.read_exact(&mut start)).is_ok();
    dir.ends_with("node_modules") || (is_tagged && start == *CACHE_SIGNATURE)
}

/// Builds the error that says why the worktree at `top` stays, and how to remove it anyway.
fn keep_lane(why: String, top: &Path) -> Error {
    let force = format!("git worktree remove --force {}", top.display());
    Error::new(Code::Lane, format!("{why} (if nothing there is needed, run `{force}`)"), force)
}
