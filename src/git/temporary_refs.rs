//! Refs that exist only to learn what one fetch brought.
//!
//! Reading the tracking refs after a fetch is not reliable. A slower fetch may put older tips back at any moment: an
//! editor's, or one that a killed command left running. No other fetch writes to these refs, because their names are
//! random.

use super::remote::Remote;
use super::repo::Repo;
use crate::error::Result;
use crate::object::ObjectId;
use crate::sys::{files, process};

/// A namespace of refs for one fetch. The refs are deleted when this is dropped.
pub(super) struct TemporaryRefs<'a> {
    repo: &'a Repo,
    /// The namespace, with a slash at its end.
    pub prefix: String,
}

impl<'a> TemporaryRefs<'a> {
    /// Chooses a new namespace, and deletes those that were left by processes that have died.
    pub fn new(repo: &'a Repo, remote: &Remote) -> Result<Self> {
        let all = format!("refs/abcd/{remote}/incoming/");
        let names = repo.refs(&all)?.into_iter().map(|(name, _)| name);
        let mut namespaces: Vec<String> = names.filter_map(|name| Some(name.split_once('/')?.0.to_owned())).collect();
        namespaces.sort_unstable();
        namespaces.dedup();
        for namespace in namespaces {
            let owner = namespace.split_once('-').and_then(|(pid, _)| pid.parse().ok());
            if !owner.is_some_and(process::is_running) {
                drop(Self { repo, prefix: format!("{all}{namespace}/") });
            }
        }
        Ok(Self { repo, prefix: format!("{all}{}-{:x}/", std::process::id(), fastrand::u64(..)) })
    }

    /// Returns `refspec` with its destination moved into this namespace.
    pub fn redirect(&self, refspec: &str) -> String {
        refspec.replacen(":refs/", &format!(":{}", self.prefix), 1)
    }

    /// Lists what redirected refspecs have fetched, each tip under the name of its original destination.
    pub fn tips(&self) -> Result<Vec<(String, ObjectId)>> {
        Ok(self.repo.refs(&self.prefix)?.into_iter().map(|(name, tip)| (format!("refs/{name}"), tip)).collect())
    }

    fn delete(&self) -> Result<()> {
        // Removing the directory also removes any lock file that a killed git has left. Packed refs need git.
        files::remove_all(&self.repo.common_dir.join(&self.prefix))?;
        let packed = self.repo.refs(&self.prefix)?;
        let deletions: Vec<_> = packed.into_iter().map(|(name, _)| (format!("{}{name}", self.prefix), None)).collect();
        self.repo.move_refs(&deletions)
    }
}

impl Drop for TemporaryRefs<'_> {
    fn drop(&mut self) {
        // Nothing reads these refs again, and a later fetch deletes any that are left.
        if let Err(cause) = self.delete() {
            tracing::debug!("temporary refs were left behind: {cause}");
        }
    }
}
