//! Questions about one branch's own work: where it started, which commits were made on it, and what is stashed from it.

use sha2::{Digest, Sha256};

use super::native::digest;
use super::remote::Remote;
use super::repo::Repo;
use super::status::{ContentSource, Uncommitted};
use crate::error::Result;
use crate::object::{Authorship, Commit, Kind, ObjectId, Signature};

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

    /// Lists the commits that were made on a local branch, newest first, as far as its reflog goes back. With no branch,
    /// it lists those that were made in this worktree. A commit that was only pulled or rebased is not among them.
    pub fn commits_made_on(&self, branch: Option<&str>) -> Result<Vec<ObjectId>> {
        let is_new_commit = |action: &str| {
            ["commit:", "commit (amend):", "cherry-pick:", "revert:", "am:"]
                .iter()
                .any(|start| action.starts_with(start))
        };
        let log = self.reflog(&branch.map_or_else(|| "HEAD".to_owned(), Remote::head))?;
        Ok(log.into_iter().filter(|(_, action)| is_new_commit(action)).map(|(commit, _)| commit).collect())
    }

    /// Returns the commit that `branch` was at when this worktree last left it. The branch may have been deleted since.
    pub fn last_left_at(&self, branch: &str) -> Result<Option<ObjectId>> {
        let leaving = format!("checkout: moving from {branch} to ");
        let mut log = self.reflog("HEAD")?.into_iter().skip_while(|(_, action)| !action.starts_with(&leaving));
        Ok(log.nth(1).map(|(commit, _)| commit))
    }

    /// Lists the newest entries of a ref's reflog, each as the commit that the ref moved to and what moved it.
    fn reflog(&self, name: &str) -> Result<Vec<(ObjectId, String)>> {
        let walk = self.query(["log", "--walk-reflogs", "--no-show-signature", "--max-count=1000", "--format=%H %gs"]);
        let log = walk.args([name, "--"]).text()?;
        let entries = log.lines().filter_map(|line| line.split_once(' '));
        Ok(entries.filter_map(|(id, action)| Some((id.parse().ok()?, action.to_owned()))).collect())
    }

    /// Lists the stashes that were made on a branch.
    pub fn stashes_of(&self, branch: &str) -> Result<Vec<ObjectId>> {
        if self.resolve("refs/stash")?.is_none() {
            return Ok(Vec::new());
        }
        let is_of_branch = |subject: &str| {
            let made_on = subject.strip_prefix("WIP on ").or(subject.strip_prefix("On "));
            made_on.is_some_and(|rest| rest.split(':').next() == Some(branch))
        };
        let log = self.reflog("refs/stash")?;
        Ok(log.into_iter().filter(|(_, subject)| is_of_branch(subject)).map(|(stash, _)| stash).collect())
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
