//! What is uncommitted in a worktree, as `git status` reports it.

use std::fs::Metadata;
use std::path::Path;

use bstr::ByteSlice;

use super::command::Git;
use super::repo::Repo;
use crate::error::{OnFile, Result};
use crate::object::ObjectId;
use crate::sys::{files, os_string};

/// The size of the largest file that is read to find out whether it is really modified.
const LARGEST_COMPARED: u64 = 64 << 20;

/// One path that differs from HEAD, in the index or on disk.
#[derive(Clone)]
pub struct Uncommitted {
    /// The path from the top of the worktree, as bytes because a file's name need not be UTF-8.
    pub(super) raw_path: Vec<u8>,
    pub(super) content: ContentSource,
    /// Why git may list the path although nobody has touched it, if it may.
    doubt: Option<Doubt>,
}

/// A kind of difference between the disk and the index that git can make by itself.
#[derive(Clone, Copy)]
enum Doubt {
    /// The attributes may make a file look modified as soon as it is checked out from this blob.
    Attributes(ObjectId),
    /// A submodule has no edits. It may be at another commit only because a pull does not update it.
    Submodule,
}

/// Where the current content of an uncommitted path is.
#[derive(Clone, PartialEq)]
pub(super) enum ContentSource {
    /// The path has no content any more.
    Deleted,
    /// The content is stored as a blob, as when it is staged. In a sparse checkout the file may not be on disk at all.
    Staged { mode: u32, id: ObjectId },
    /// The content is on disk, in a tracked file that differs from the index.
    Edited,
    /// The content is on disk, in a file that git does not track.
    Untracked,
}

impl Uncommitted {
    /// Describes a file that has this mode and blob, or with `None`, one that is deleted.
    pub fn stored(path: &str, file: Option<(u32, ObjectId)>) -> Self {
        let content = file.map_or(ContentSource::Deleted, |(mode, id)| ContentSource::Staged { mode, id });
        Self { raw_path: path.into(), content, doubt: None }
    }

    /// Returns the path as text. It ends in a slash for a nested repository.
    pub fn path(&self) -> String {
        self.raw_path.to_str_lossy().into_owned()
    }

    pub fn is_untracked(&self) -> bool {
        self.content == ContentSource::Untracked
    }

    pub fn is_deleted(&self) -> bool {
        self.content == ContentSource::Deleted
    }

    /// Whether the content can only be had by reading the file.
    pub fn is_on_disk(&self) -> bool {
        matches!(self.content, ContentSource::Edited | ContentSource::Untracked)
    }

    /// Parses one entry of `git status --porcelain=v2 -z --no-renames`. Returns `None` for a header.
    fn parse(entry: &[u8]) -> Option<Self> {
        // The path is the last field and may contain spaces, so the number of fields has to be known. An entry is
        // ordinary (`1`), unmerged (`u`) or untracked (`?`).
        let field_count = match entry.first()? {
            b'1' => 9,
            b'u' => 11,
            b'?' => 2,
            _ => return None,
        };
        let fields = Vec::from_iter(entry.splitn_str(field_count, " "));
        // An ordinary entry is `1 XY sub mH mI mW hH hI path`, where X describes the index and Y the file on disk.
        let content = match fields.as_slice() {
            [b"?", _] => ContentSource::Untracked,
            [b"1", [b'D', b'.'] | [_, b'D'], ..] => ContentSource::Deleted,
            [b"1", [_, b'.'], _, _, mode, _, _, id, _] => ContentSource::Staged {
                mode: u32::from_str_radix(mode.to_str().ok()?, 8).ok()?,
                id: ObjectId::from_hex(id)?,
            },
            _ => ContentSource::Edited,
        };
        let doubt = match fields.as_slice() {
            [b"1", b".M", [b'S', _, b'.', _], ..] => Some(Doubt::Submodule),
            [b"1", b".M", b"N...", _, staged_mode, mode, _, id, _] if staged_mode == mode => {
                ObjectId::from_hex(id).map(Doubt::Attributes)
            }
            _ => None,
        };
        Some(Self { raw_path: fields.last()?.to_vec(), content, doubt })
    }
}

impl Git {
    /// Makes Git LFS keep its copies of files in `dir`. Its filter stores a copy of every file that git reads.
    pub(super) fn with_lfs_storage_in(self, dir: &Path) -> Self {
        self.env("ABCD_LFS_STORAGE", dir.join("lfs")).setting_from_env("lfs.storage", "ABCD_LFS_STORAGE")
    }
}

/// A `git status` that is ready to run. Unlike a [`Repo`], it can be sent to another thread.
pub struct Status {
    git: Git,
    uses_lfs: bool,
}

impl Status {
    /// Lists what git lists, including whatever the user's settings hide from it.
    pub fn run(&self) -> Result<Vec<Uncommitted>> {
        // Git has to read a file whose time has changed but whose size has not, and Git LFS would then store a copy of
        // it in the repository. So LFS is given a temporary directory, which must live until git has finished.
        let mut git = self.git.clone();
        let mut lfs_storage = None;
        if self.uses_lfs {
            let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
            git = git.with_lfs_storage_in(dir.path());
            lfs_storage = Some(dir);
        }
        let output = git.bytes()?;
        drop(lfs_storage);
        Ok(output.split_str("\0").filter_map(Uncommitted::parse).collect())
    }
}

impl Repo {
    /// Prepares to list the uncommitted changes, untracked files included.
    pub fn status(&self) -> Status {
        self.status_with("--untracked-files=all")
    }

    /// Lists the paths of all uncommitted changes, untracked files included.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        Ok(self.status().run()?.iter().map(Uncommitted::path).collect())
    }

    /// Lists the tracked files that have uncommitted changes.
    pub fn edited(&self) -> Result<Vec<String>> {
        Ok(self.status_with("--untracked-files=no").run()?.iter().map(Uncommitted::path).collect())
    }

    fn status_with(&self, untracked_option: &str) -> Status {
        let options = ["status", "--porcelain=v2", "-z", "--no-renames", untracked_option, self.submodules_option()];
        Status { git: self.query(options), uses_lfs: self.common_dir.join("lfs").exists() }
    }

    /// Whether a person made this change. They did not if the path is just as one of git's checkouts left it.
    pub fn is_by_person(&self, change: &Uncommitted) -> Result<bool> {
        Ok(match change.doubt {
            None => true,
            Some(Doubt::Attributes(blob)) => !self.is_as_checked_out(change, blob)?,
            Some(Doubt::Submodule) => !self.is_at_recorded_commit(change)?,
        })
    }

    /// Whether a file on disk has the bytes of `blob`. A checkout may also have evened out mixed line endings.
    fn is_as_checked_out(&self, file: &Uncommitted, blob: ObjectId) -> Result<bool> {
        let path = self.top_or_git_dir().join(os_string(&file.raw_path[..]));
        let size = path.symlink_metadata().ok().filter(Metadata::is_file).map(|meta| meta.len());
        let Some(size) = size.filter(|&size| size <= LARGEST_COMPARED) else { return Ok(false) };
        let Some(stored) = self.object(blob, size as usize)?.and_then(|object| object.data) else { return Ok(false) };
        let has_crlf = stored.contains_str("\r\n");
        if stored.len() as u64 != size && !has_crlf {
            return Ok(false);
        }
        let on_disk = files::read(&path)?.unwrap_or_default();
        Ok(on_disk == stored || (has_crlf && on_disk == stored.replace("\r\n", "\n").replace("\n", "\r\n")))
    }

    /// Whether a submodule is at the commit that this worktree's HEAD has for it, or once had.
    fn is_at_recorded_commit(&self, submodule: &Uncommitted) -> Result<bool> {
        let diff = self.query(["diff-files", "--patch", "--submodule=short", "--ignore-submodules=dirty", "--"]);
        let path = submodule.path();
        let patch = self.at_top(diff).arg(format!(":(literal){path}")).text()?;
        let Some(commit) = patch.lines().find_map(|line| line.strip_prefix("+Subproject commit ")) else {
            return Ok(true);
        };
        for entry in self.reflog("HEAD")? {
            let Some(head) = self.commit(entry.commit)? else { continue };
            if self.find(head.tree, &path)?.is_some_and(|recorded| recorded.to_string() == commit) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
