//! What the reflogs say about a branch: where it started, which commits were made on it, and what is stashed from it.

use super::remote::Remote;
use super::repo::Repo;
use super::store::ReflogEntry;
use crate::error::Result;
use crate::object::ObjectId;

impl Repo {
    /// Lists the newest moves of the ref with this full name, newest first.
    pub fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        self.store.reflog(name)
    }

    /// Lists the moves of a local branch or, with no branch, of this worktree's HEAD.
    pub fn moves_of(&self, branch: Option<&str>) -> Result<Vec<ReflogEntry>> {
        self.reflog(&branch.map_or_else(|| "HEAD".to_owned(), Remote::head))
    }

    /// Returns the commit that a local branch was created at, as far as its reflog goes back.
    pub fn start_of_branch(&self, branch: &str) -> Option<ObjectId> {
        Some(self.moves_of(Some(branch)).ok()?.last()?.commit)
    }

    /// Whether a local branch has ever been at `commit`.
    pub fn has_been_at(&self, branch: &str, commit: ObjectId) -> bool {
        self.moves_of(Some(branch)).is_ok_and(|log| log.iter().any(|entry| entry.commit == commit))
    }

    /// Lists the names that a branch had before it was renamed.
    pub fn former_names(&self, branch: &str) -> Vec<String> {
        let log = self.moves_of(Some(branch)).unwrap_or_default();
        // A rename is logged as `Branch: renamed refs/heads/<old> to refs/heads/<new>`.
        let renames = log.iter().filter_map(|entry| entry.action.strip_prefix("Branch: renamed refs/heads/"));
        renames.filter_map(|rename| rename.split(' ').next()).map(str::to_owned).collect()
    }

    /// Lists the commits that were made on a local branch or, with no branch, in this worktree. The newest is first.
    pub fn commits_made_on(&self, branch: Option<&str>) -> Result<Vec<ObjectId>> {
        Ok(self.moves_of(branch)?.into_iter().filter(ReflogEntry::is_new_commit).map(|entry| entry.commit).collect())
    }

    /// Returns the commit that `branch` was at when this worktree last left it. The branch may have been deleted since.
    pub fn last_left_at(&self, branch: &str) -> Result<Option<ObjectId>> {
        let leaving = format!("checkout: moving from {branch} to ");
        let mut log = self.reflog("HEAD")?.into_iter().skip_while(|entry| !entry.action.starts_with(&leaving));
        Ok(log.nth(1).map(|entry| entry.commit))
    }

    /// Returns the commit at which `tip` left the ref `name`, even if that ref has been rewritten since.
    pub fn fork_point(&self, name: &str, tip: ObjectId) -> Result<Option<ObjectId>> {
        let id = self.query(["merge-base", "--fork-point", name, &tip.to_string()]).text_if_found()?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// Lists the stashes that were made on a branch.
    pub fn stashes_of(&self, branch: &str) -> Result<Vec<ObjectId>> {
        let is_of_branch = |entry: &ReflogEntry| {
            let made_on = entry.action.strip_prefix("WIP on ").or(entry.action.strip_prefix("On "));
            made_on.is_some_and(|rest| rest.split(':').next() == Some(branch))
        };
        Ok(self.reflog("refs/stash")?.into_iter().filter(is_of_branch).map(|entry| entry.commit).collect())
    }
}
