//! A worktree, and the copy that it acts as.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use once_cell::unsync::OnceCell;

use super::tier::Tier;
use crate::claim::holder::CopyKey;
use crate::error::{Code, Error, Result};
use crate::files;
use crate::git::Repo;

/// In a lane's git directory, where no commit can put it: the top of the checkout that opened the lane.
const OPENER_FILE: &str = "abcd-opened-by";

pub struct Checkout {
    pub repo: Repo,
    pub top: PathBuf,
    /// Inside a lane, this is the tier of the checkout that opened it.
    pub tier: Tier,
    siblings: OnceCell<Vec<(CopyKey, PathBuf)>>,
}

impl Checkout {
    pub fn discover() -> Result<Self> {
        Self::of(Repo::discover()?)
    }

    pub fn open(dir: &Path) -> Result<Self> {
        Self::of(Repo::open(dir)?)
    }

    pub fn of(repo: Repo) -> Result<Self> {
        let top = repo.work_tree.clone().ok_or_else(|| {
            Error::new(
                Code::NoRepository,
                "this repository has no work tree",
                "run this inside a clone with files checked out",
            )
        })?;
        let opener =
            files::read(&repo.git_dir.join(OPENER_FILE))?.map(|bytes| PathBuf::from(OsStr::from_bytes(&bytes)));
        let tier = Tier::new(opener.as_deref().filter(|opener| opener.join(".git").exists()).unwrap_or(&top));
        Ok(Self { repo, top, tier, siblings: OnceCell::new() })
    }

    /// The checkout that opened this lane, or this one again. It outlives a lane that is removed.
    pub fn opener(&self) -> Result<Self> {
        Self::open(self.tier.top())
    }

    /// Makes commands in the worktree `lane` act as this copy.
    pub fn adopt(&self, lane: &Repo) -> Result<()> {
        files::replace(&lane.git_dir.join(OPENER_FILE), self.tier.top().as_os_str().as_bytes(), files::PRIVATE)
    }

    /// The worktree of this repository whose key that is. It only words a message, so it cannot fail.
    pub fn sibling(&self, copy: &CopyKey) -> Option<&Path> {
        let siblings = self.siblings.get_or_init(|| {
            let keyed = |top: PathBuf| Some((Tier::new(&top).copy_key().ok()??, top));
            self.repo.work_trees().unwrap_or_default().into_iter().filter_map(keyed).collect()
        });
        siblings.iter().find(|(key, _)| key == copy).map(|(_, top)| top.as_path())
    }
}
