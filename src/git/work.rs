//! Questions about one branch's own work: where it started, what is stashed from it, and what its files now contain.

use sha2::{Digest, Sha256};

use super::native::digest;
use super::remote::Remote;
use super::repo::Repo;
use super::status::{ContentSource, Uncommitted};
use crate::error::Result;
use crate::object::{Authorship, Commit, Kind, ObjectId, Signature};
use crate::sys::os_string;

/// What an uncommitted path now contains.
pub enum Current {
    Deleted,
    /// The index has it, as this blob.
    Staged(ObjectId),
    OnDisk(Vec<u8>),
    /// It is too large to read, or is not a file.
    Unknown,
}

impl Uncommitted {
    pub fn is_untracked(&self) -> bool {
        self.content == ContentSource::Untracked
    }
}

impl Repo {
    /// Reads a commit together with its author and its committer.
    pub fn commit_with_authorship(&self, id: ObjectId) -> Result<Option<(Commit, Authorship)>> {
        const LARGEST: usize = 1 << 20;
        let Some(data) = self.object(id, LARGEST)?.and_then(|object| object.data_if(Kind::Commit)) else {
            return Ok(None);
        };
        let person = |role: &str| {
            let header = bstr::ByteSlice::lines(&data[..]).take_while(|line| !line.is_empty());
            let line = String::from_utf8_lossy(header.into_iter().find_map(|line| line.strip_prefix(role.as_bytes()))?);
            let (name, rest) = line.split_once('<')?;
            Some(Signature { name: name.trim().to_owned(), email: rest.split_once('>')?.0.to_owned() })
        };
        let by = Authorship {
            author: person("author ").unwrap_or_default(),
            committer: person("committer ").unwrap_or_default(),
        };
        Ok(Commit::parse(&data).map(|commit| (commit, by)))
    }

    /// Returns the commit that a local branch was created at, as far as its reflog goes back.
    pub fn start_of_branch(&self, branch: &str) -> Option<ObjectId> {
        let log = self.query(["rev-list", "--walk-reflogs", &Remote::head(branch), "--"]).text().ok()?;
        log.lines().last()?.parse().ok()
    }

    /// Lists the stashes that were made on a branch.
    pub fn stashes_of(&self, branch: &str) -> Result<Vec<ObjectId>> {
        if self.resolve("refs/stash")?.is_none() {
            return Ok(Vec::new());
        }
        let log = self
            .query(["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"])
            .text()?;
        let of_branch = |line: &str| {
            let (id, subject) = line.split_once(' ')?;
            let made_on = subject.strip_prefix("WIP on ").or(subject.strip_prefix("On "))?.split(':').next()?;
            id.parse().ok().filter(|_| made_on == branch)
        };
        Ok(log.lines().filter_map(of_branch).collect())
    }

    /// Reads an uncommitted path without running any filter, unless it is larger than `limit` bytes.
    pub fn current(&self, change: &Uncommitted, limit: usize) -> Current {
        let path = match (&change.content, &self.work_tree) {
            (ContentSource::Deleted, _) => return Current::Deleted,
            (ContentSource::Staged { id, .. }, _) => return Current::Staged(*id),
            (_, Some(top)) => top.join(os_string(&change.raw_path[..])),
            (_, None) => return Current::Unknown,
        };
        let bytes = match path.symlink_metadata() {
            Ok(meta) if meta.is_symlink() => {
                path.read_link().map(|target| target.into_os_string().into_encoded_bytes()).ok()
            }
            Ok(meta) if meta.is_file() && meta.len() <= limit as u64 => std::fs::read(path).ok(),
            _ => None,
        };
        bytes.map_or(Current::Unknown, Current::OnDisk)
    }
}

/// Returns the id that these bytes would have as a blob, in a repository whose ids are as long as `sample`.
pub fn blob_id(bytes: &[u8], sample: ObjectId) -> Option<ObjectId> {
    if sample.as_bytes().len() == Sha256::output_size() {
        return ObjectId::from_bytes(
            &Sha256::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize(),
        );
    }
    digest(bytes)
}
