//! What is uncommitted in a worktree, as `git status` reports it.

use std::path::Path;

use bstr::ByteSlice;

use super::command::Git;
use super::repo::Repo;
use crate::error::{OnFile, Result};
use crate::object::ObjectId;

/// One path that differs from HEAD, in the index or on disk.
#[derive(Clone)]
pub struct Uncommitted {
    /// The path from the top of the worktree, as bytes because a file's name need not be UTF-8.
    pub(super) raw_path: Vec<u8>,
    pub(super) content: ContentSource,
}

/// Where the current content of an uncommitted path is.
#[derive(Clone, PartialEq)]
pub(super) enum ContentSource {
    /// The path has no content any more.
    Deleted,
    /// The content is in the index. In a sparse checkout the file may not be on disk at all.
    Staged { mode: String, id: ObjectId },
    /// The content is on disk, in a tracked file that differs from the index.
    Edited,
    /// The content is on disk, in a file that git does not track.
    Untracked,
}

impl Uncommitted {
    /// Returns the path as text. It ends in a slash for a nested repository.
    pub fn path(&self) -> String {
        self.raw_path.to_str_lossy().into_owned()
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
            [b"1", [_, b'.'], _, _, mode, _, _, id, _] => {
                ContentSource::Staged { mode: mode.to_str_lossy().into_owned(), id: ObjectId::from_hex(id)? }
            }
            _ => ContentSource::Edited,
        };
        Some(Self { raw_path: fields.last()?.to_vec(), content })
    }
}

impl Git {
    /// Makes Git LFS keep its copies of files in `dir`. Its filter stores a copy of every file that git reads.
    pub(super) fn with_lfs_storage_in(self, dir: &Path) -> Self {
        self.env("ABCD_LFS_STORAGE", dir.join("lfs")).setting_from_env("lfs.storage", "ABCD_LFS_STORAGE")
    }
}

impl Repo {
    /// Lists what `git status` would list, including whatever the user's settings hide from it.
    pub fn uncommitted(&self) -> Result<Vec<Uncommitted>> {
        self.status("--untracked-files=all")
    }

    /// Lists the paths of all uncommitted changes, untracked files included.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        Ok(self.uncommitted()?.iter().map(Uncommitted::path).collect())
    }

    /// Lists the tracked files that have uncommitted changes.
    pub fn edited(&self) -> Result<Vec<String>> {
        Ok(self.status("--untracked-files=no")?.iter().map(Uncommitted::path).collect())
    }

    fn status(&self, untracked_option: &str) -> Result<Vec<Uncommitted>> {
        let mut git =
            self.query(["status", "--porcelain=v2", "-z", "--no-renames", untracked_option, self.submodules_option()]);
        // Git has to read a file whose time has changed but whose size has not, and Git LFS would then store a copy of
        // it in the repository. So LFS is given a temporary directory, which must live until git has finished.
        let mut lfs_storage = None;
        if self.common_dir.join("lfs").exists() {
            let dir = tempfile::tempdir().on_file("write in", &std::env::temp_dir())?;
            git = git.with_lfs_storage_in(dir.path());
            lfs_storage = Some(dir);
        }
        let output = git.bytes()?;
        drop(lfs_storage);
        Ok(output.split_str("\0").filter_map(Uncommitted::parse).collect())
    }
}
