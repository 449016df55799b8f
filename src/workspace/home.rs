//! Telling a git directory that has been moved from one that has been copied.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::{OnFile, Result};
use crate::git::digest;
use crate::object::ObjectId;
use crate::sys::files;

/// Where a git directory is, and what its file system knows it by. It is stored as JSON, beside the worktree's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Home {
    /// A hash of the computer's name.
    host: Option<ObjectId>,
    path: PathBuf,
    /// A rename keeps these two, and a copy gets new ones. Some systems have only one of them.
    inode: Option<u64>,
    created_at: Option<SystemTime>,
}

/// What is now at the path where a git directory used to be.
#[derive(Clone, Copy, PartialEq)]
enum OldPath {
    /// Another git directory, with the same key.
    HasTheKey,
    /// Nothing with the key, on another file system. A move from there has to copy every file.
    OnAnotherDevice,
    Vacant,
}

impl Home {
    pub fn of(git_dir: &Path) -> Result<Self> {
        let meta = git_dir.metadata().on_file("read", git_dir)?;
        Ok(Self {
            host: digest(files::host_name().as_bytes()),
            path: git_dir.to_string_lossy().into_owned().into(),
            inode: files::device_and_inode(&meta).map(|(_, inode)| inode),
            created_at: meta.created().ok(),
        })
    }

    /// Whether this is a copy of the directory that was at `earlier`, and not that directory itself. `has_key` says
    /// whether the git directory at some path has the same key as this one.
    pub fn is_copy_of(&self, earlier: &Self, has_key: impl Fn(&Path) -> bool) -> bool {
        let device =
            |path: &Path| Some(files::device_and_inode(&path.ancestors().find_map(|dir| dir.metadata().ok())?)?.0);
        let old_path = || {
            // A symlink or a bind mount may lead from the old path to this very directory.
            if has_key(&earlier.path) && Self::of(&earlier.path).is_ok_and(|there| !there.is_same_file(self)) {
                OldPath::HasTheKey
            } else if device(&earlier.path) != device(&self.path) {
                OldPath::OnAnotherDevice
            } else {
                OldPath::Vacant
            }
        };
        self.is_copy(earlier, old_path)
    }

    fn is_copy(&self, earlier: &Self, old_path: impl FnOnce() -> OldPath) -> bool {
        if self.host != earlier.host {
            // A container has a name of its own, and may see the same directory at another path.
            return !self.is_same_file(earlier);
        }
        // Some file systems number their files afresh at each mount, so the same path is enough.
        if self.path == earlier.path {
            return false;
        }
        match old_path() {
            OldPath::HasTheKey => true,
            OldPath::OnAnotherDevice => false,
            OldPath::Vacant => !self.is_same_file(earlier),
        }
    }

    fn is_same_file(&self, other: &Self) -> bool {
        self.inode == other.inode && self.created_at == other.created_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_is_a_copy_unless_it_is_known_to_be_the_same() {
        let home = |host: &str, path: &str, inode| Home {
            host: digest(host.as_bytes()),
            path: path.into(),
            inode: Some(inode),
            created_at: None,
        };
        for (story, now, old_path, is_copy) in [
            ("mounted again", home("a", "/one", 2), OldPath::HasTheKey, false),
            ("renamed", home("a", "/two", 1), OldPath::Vacant, false),
            ("moved to another disk", home("a", "/two", 2), OldPath::OnAnotherDevice, false),
            ("seen from a container", home("b", "/two", 1), OldPath::Vacant, false),
            ("copied", home("a", "/two", 2), OldPath::HasTheKey, true),
            ("copied, and the original renamed", home("a", "/two", 2), OldPath::Vacant, true),
            ("renamed, and copied back", home("a", "/two", 1), OldPath::HasTheKey, true),
            ("copied to another computer", home("b", "/one", 2), OldPath::OnAnotherDevice, true),
        ] {
            assert_eq!(now.is_copy(&home("a", "/one", 1), || old_path), is_copy, "{story}");
        }
    }
}
