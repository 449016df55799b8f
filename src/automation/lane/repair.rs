//! Repairing a lane's branch after the ordinary things that people and agents do with git, such as switching branches,
//! rebasing, or pushing to the lane from elsewhere. Nothing here ever drops a commit.

use super::Lanes;
use super::stored::Lane;
use super::worktree;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::last_fetch::DefaultBranch;
use crate::last_fetch::lane_names::{flattened, is_obstructed};
use crate::messages::Event;
use crate::object::ObjectId;
use crate::text::quoted;
use crate::workspace::Checkout;

impl Lanes<'_> {
    /// Puts the worktree back on the lane's branch, if it has left that branch and it is safe to return.
    ///
    /// - If the work went on under another branch name or on a detached HEAD, the lane's branch is moved up to it.
    /// - If HEAD only went back to look at an older commit, or at the default branch's history, it returns to the tip.
    /// - Anything else is left for a person: a rebase or merge in progress, histories that have diverged, or a branch
    ///   that is the default branch or exists on the remote.
    pub(super) fn return_to_branch(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let lane_branch = lane.branch();
        let current_branch = repo.current_branch()?;
        let Some(head) = repo.resolve("HEAD")? else { return Ok(()) };
        if current_branch.as_ref() == Some(&lane_branch) || repo.is_amid_operation() {
            return Ok(());
        }

        let lane_tip = repo.resolve(&lane.branch_ref())?;
        let remote = repo.remote()?;
        let default_branch = DefaultBranch::require(self.checkout())?;
        if let Some(name) = &current_branch
            && (*name == default_branch.name || matches!(repo.resolve(&remote.tracking(name)), Ok(Some(_))))
        {
            return Ok(());
        }
        let target = match lane_tip {
            // HEAD has no commits of its own.
            Some(tip) if repo.is_ancestor(head, tip)? || repo.is_ancestor(head, default_branch.commit)? => tip,
            // HEAD and the lane's branch have diverged.
            Some(tip) if !repo.is_ancestor(tip, head)? => return Ok(()),
            // HEAD is ahead of the lane's branch, or that branch was renamed or deleted.
            _ => head,
        };
        repo.switch(Some(&lane_branch), target)?;

        let from = match current_branch {
            Some(name) => format!("the branch {}", quoted(&name)),
            None => "a detached HEAD".to_owned(),
        };
        self.log(lane, Event::Repaired(format!("went back to {lane_branch} from {from}, with all its commits")));
        Ok(())
    }

    /// Fast-forwards the lane to any commits that a reviewer, or the forge's "update branch" button, has added to its
    /// branch on the remote.
    pub(super) fn fast_forward_to_remote(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let Some(published) = lane.published(repo)? else { return Ok(()) };
        let Ok(head) = worktree::clean_head(lane, repo) else { return Ok(()) };
        let is_behind = published != head && repo.is_ancestor(head, published)?;
        let branch = lane.branch();
        // If the local branch was once at the published commit, somebody has reset it on purpose.
        if !is_behind || repo.has_been_at(&branch, published) {
            return Ok(());
        }
        repo.switch(Some(&branch), published)?;
        self.log(lane, Event::Repaired(format!("took in the commits that were added to {branch} on the remote")));
        Ok(())
    }

    /// Returns the published commit that a push of `head` must be forced over, or `None` if the push needs no force.
    ///
    /// Forcing is an error unless the lane itself once had the published commit, and `abcd.allowRewrite` allows it.
    pub(super) fn commit_to_force_over(
        &self,
        lane: &Lane,
        lane_checkout: &Checkout,
        head: ObjectId,
    ) -> Result<Option<ObjectId>> {
        let repo = &lane_checkout.repo;
        let remote = lane_checkout.remote()?;
        let branch = lane.branch();
        let Some(published) = lane.published(repo)? else { return Ok(None) };
        if repo.is_ancestor(published, head)? {
            return Ok(None);
        }
        let was_ours = lane.head == Some(published) || repo.has_been_at(&branch, published);
        if was_ours && lane_checkout.settings()?.allows_rewrite(&branch, false) {
            return Ok(Some(published));
        }
        let or_else = if was_ours {
            format!("; or let lanes be rewritten: `git config --add abcd.allowRewrite '{}*'`", lane.prefix)
        } else {
            String::new()
        };
        Err(Error::new(
            Code::Lane,
            format!("{remote}'s {branch} has commits that the lane lacks, and landing does not drop them"),
            format!("run `git merge {remote}/{branch}` in the lane, then land again{or_else}"),
        ))
    }

    /// Renames the lane's branch if a branch on the remote, which this clone had not seen, blocks its name. Returns
    /// whether it renamed the branch.
    ///
    /// For example, git cannot store `build/iss-1-5c1e77a0` beside a branch `build`, so that lane becomes
    /// `build-iss-1-5c1e77a0`.
    pub(super) fn rename_if_obstructed(&self, lane: &mut Lane, repo: &Repo) -> Result<bool> {
        let remote_branches = self.session.fetcher.network.branches()?;
        if !is_obstructed(&lane.prefix, |name| remote_branches.iter().any(|branch| branch == name)) {
            return Ok(false);
        }
        let old = lane.branch();
        lane.prefix = flattened(&lane.prefix);
        let new = lane.branch();
        repo.rename_branch(&old, &new)?;
        self.log(lane, Event::Repaired(format!("renamed {old} to {new}, since a branch on the remote is in its way")));
        self.save(lane)?;
        Ok(true)
    }
}
