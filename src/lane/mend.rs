//! Putting a lane right after what people and agents ordinarily do with git in it. No commit is ever dropped.

use super::Lanes;
use super::stored::Lane;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::report::Event;
use crate::text::quoted;
use crate::view::DefaultBranch;
use crate::view::lane_names::{flattened, is_obstructed};

impl Lanes<'_> {
    /// Where the work went on under another name or none, the lane's branch follows it. Where HEAD only went back to
    /// look at something, it returns. Anything else is left for a person.
    pub(super) fn return_to_branch(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        let (branch, on) = (lane.branch(), repo.current_branch()?);
        let Some(head) = repo.resolve("HEAD")?.filter(|_| on.as_ref() != Some(&branch) && !repo.is_amid_operation())
        else {
            return Ok(());
        };
        let (tip, remote) = (repo.resolve(&lane.branch_ref())?, repo.remote()?);
        let default_branch = DefaultBranch::require(self.checkout())?;
        let is_others = |name: &String| {
            *name == default_branch.name || repo.resolve(&remote.tracking(name)).is_ok_and(|tip| tip.is_some())
        };
        let target = match tip {
            _ if on.as_ref().is_some_and(is_others) => return Ok(()),
            Some(tip) if repo.is_ancestor(head, tip)? || repo.is_ancestor(head, default_branch.commit)? => tip,
            Some(tip) if !repo.is_ancestor(tip, head)? => return Ok(()),
            _ => head,
        };
        repo.switch(Some(&branch), target)?;
        let from = on.map_or_else(|| "a detached HEAD".to_owned(), |name| format!("the branch {}", quoted(&name)));
        self.log(lane, Event::Mended(format!("went back to {branch} from {from}, with all its commits")));
        Ok(())
    }

    /// Takes in what a reviewer, or the forge's "update branch", has added to the published lane.
    pub(super) fn catch_up(&self, lane: &mut Lane, repo: &Repo) -> Result<()> {
        if let Some((published, head)) = lane.published(repo)?.zip(super::worktree::settled_head(lane, repo).ok())
            && published != head
            && repo.is_ancestor(head, published)?
            // If the lane was there itself, it has taken those commits back on purpose.
            && !repo.has_been_at(&lane.branch(), published)
        {
            repo.switch(Some(&lane.branch()), published)?;
            self.log(
                lane,
                Event::Mended(format!("took in the commits that were added to {} on the remote", lane.branch())),
            );
        }
        Ok(())
    }

    /// The published commit that a push of `head` must be forced over, if any.
    pub(super) fn rewritten(&self, lane: &Lane, inside: &Checkout, head: ObjectId) -> Result<Option<ObjectId>> {
        let (repo, remote, branch) = (&inside.repo, inside.remote()?, lane.branch());
        let Some(published) = lane.published(repo)? else { return Ok(None) };
        if repo.is_ancestor(published, head)? {
            return Ok(None);
        }
        let was_ours = lane.head == Some(published) || repo.has_been_at(&branch, published);
        if was_ours && inside.settings()?.allows_rewrite(&branch) {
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

    /// Renames the lane's branch if the remote has one in its way that this clone had not seen. Says whether it did.
    pub(super) fn step_aside(&self, lane: &mut Lane, repo: &Repo) -> Result<bool> {
        let (branches, old) = (self.session.fetcher.network.branches()?, lane.branch());
        if !is_obstructed(&lane.prefix, |name| branches.iter().any(|branch| branch == name)) {
            return Ok(false);
        }
        lane.prefix = flattened(&lane.prefix);
        repo.rename_branch(&old, &lane.branch())?;
        self.log(
            lane,
            Event::Mended(format!("renamed {old} to {}, since a branch on the remote is in its way", lane.branch())),
        );
        lane.save(&self.checkout().state).map(|()| true)
    }
}
