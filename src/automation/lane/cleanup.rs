//! Removing the worktree and the branch of a lane that has ended.
//!
//! Nothing here loses a commit, uncommitted work or an ignored file. Whatever might contain some is kept, and the user
//! is told why.

use std::path::Path;

use super::Lanes;
use super::set_aside::IgnoredFiles;
use super::stored::Lane;
use super::worktree;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::Repo;
use crate::last_fetch::{DefaultBranch, Merges};
use crate::messages::Event;
use crate::object::ObjectId;
use crate::sys::slow;
use crate::text::quoted;

impl Lanes<'_> {
    /// Removes what is safe to remove of a lane that has ended, and forgets the lane if its worktree is gone.
    /// `merged_head` is a commit that the forge says it has merged.
    pub(super) fn clean_up(&self, lane: &mut Lane, merged_head: Option<ObjectId>) -> Result<()> {
        self.save(lane)?;
        let retry_command = format!("git abcd implement step {}", lane.record);
        let is_worktree_gone = self.remove_worktree_and_branch(lane, merged_head, &retry_command)?;
        if is_worktree_gone {
            lane.forget(&self.checkout().state)?;
        }
        Ok(())
    }

    /// Removes the lane's worktree and then its local branch, as far as that is safe. Returns whether the worktree is
    /// gone. If it has to stay, the user is told to run `retry_command` later.
    pub(super) fn remove_worktree_and_branch(
        &self,
        lane: &mut Lane,
        merged_head: Option<ObjectId>,
        retry_command: &str,
    ) -> Result<bool> {
        let dir = lane.worktree()?;
        if let Err(cause) = self.remove_worktree(lane, &dir) {
            self.tell(Event::WorktreeKept { dir, cause, later: retry_command.to_owned() });
            return Ok(false);
        }
        self.delete_branch_if_safe(lane, merged_head)?;
        Ok(true)
    }

    /// Deletes the lane's local branch, unless it has work that exists nowhere else.
    fn delete_branch_if_safe(&self, lane: &mut Lane, merged_head: Option<ObjectId>) -> Result<()> {
        let checkout = self.checkout();
        let branch = lane.branch();
        let Some(tip) = checkout.repo.resolve(&lane.branch_ref())? else { return Ok(()) };
        let is_safe = merged_head == Some(tip) || self.is_on_remote(lane, tip)?;
        if !is_safe {
            self.tell(Event::BranchUnpublished { branch, remote: checkout.remote()?.clone() });
            return Ok(());
        }
        match checkout.repo.delete_branch(&branch) {
            Ok(()) => self.log(lane, Event::LaneRemoved { branch, tip }),
            Err(cause) => self.tell(Event::BranchKept { branch, cause }),
        }
        Ok(())
    }

    /// Removes the lane's worktree at `dir`. Fails, and keeps the worktree, if that could lose anything.
    fn remove_worktree(&self, lane: &mut Lane, dir: &Path) -> Result<()> {
        self.remove_scratch_worktree(lane)?;
        if worktree::may_contain_work(self.checkout().runner(), lane, dir) {
            let repo = self.open_or_repair_worktree(dir)?;
            self.require_nothing_to_lose(lane, &repo, dir)?;
            if let Some(saved_in) = IgnoredFiles::find(&repo, dir)?.set_aside(&lane.run)? {
                self.log(lane, Event::SetAside(saved_in));
            }
        }
        // The directory is renamed first, which is quick and atomic. So no lock is held while the files are deleted,
        // and a crash cannot leave half a worktree.
        let renamed = dir.with_file_name(format!(".{}.removed", lane.run));
        if dir.exists() {
            // An earlier cleanup of this lane may have been cut off.
            delete_files(&renamed)?;
            std::fs::rename(dir, &renamed).on_file("move", dir)?;
        }
        self.unregister_worktree(dir);
        delete_files(&renamed)?;
        Ok(())
    }

    /// Fails if the worktree is locked, or may have work that is not committed on the lane's branch. The worktree is
    /// first put back on that branch, if that is safe.
    fn require_nothing_to_lose(&self, lane: &mut Lane, repo: &Repo, dir: &Path) -> Result<()> {
        if repo.git_dir.join("locked").exists() {
            let unlock = format!("git worktree unlock {}", dir.display());
            return Err(Error::new(Code::Lane, format!("it is locked (`{unlock}` undoes that)"), unlock));
        }
        self.return_to_branch(lane, repo)?;
        worktree::clean_head(lane, repo)?;

        // `git status` does not show edits to files that are marked `assume-unchanged` or `skip-worktree`.
        if let Some(path) = repo.unwatched()?.iter().find(|path| dir.join(path).exists()) {
            let force = format!("git worktree remove {}", dir.display());
            let why =
                format!("git was told not to watch {}, so it may have edits (if not, run `{force}`)", quoted(path));
            return Err(Error::new(Code::Lane, why, force));
        }
        let has_submodules = repo.git_dir.join("modules").exists() || dir.join(".gitmodules").exists();
        if has_submodules && !repo.submodules_are_safe_to_delete(dir)? {
            let force = format!("git worktree remove --force {}", dir.display());
            let why = format!("its submodules may have commits of their own (if not, run `{force}`)");
            return Err(Error::new(Code::Lane, why, force));
        }
        Ok(())
    }

    /// Whether the remote has the work up to `tip`. Either the commit is on the default branch or the lane's remote
    /// branch, or the default branch has all its changes, as after a squash merge.
    fn is_on_remote(&self, lane: &Lane, tip: ObjectId) -> Result<bool> {
        let repo = &self.checkout().repo;
        let Some(default_branch) = DefaultBranch::find(self.checkout())? else { return Ok(false) };
        let published = lane.published(repo)?;
        if repo.is_ancestor(tip, default_branch.commit)? {
            return Ok(true);
        }
        if let Some(published) = published
            && repo.is_ancestor(tip, published)?
        {
            return Ok(true);
        }
        Ok(lane.head == Some(tip) && self.is_merged(lane)?)
    }

    /// Whether the default branch has the commit that the lane published, or all its changes, as after a squash merge.
    pub(super) fn is_merged(&self, lane: &Lane) -> Result<bool> {
        let Some(head) = lane.head else { return Ok(false) };
        Ok(Merges::of(self.checkout())?.has(head))
    }
}

/// Deletes a directory that a lane's worktree was renamed to, if there is one.
fn delete_files(renamed: &Path) -> Result<()> {
    if !renamed.exists() {
        return Ok(());
    }
    slow::waiting_for(|| "the lane's files to be removed".to_owned(), || std::fs::remove_dir_all(renamed))
        .on_file("remove", renamed)
}
