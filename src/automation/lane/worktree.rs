//! Creating, opening and inspecting a lane's worktree. Nothing here loses a commit or uncommitted work.

use std::path::{Path, PathBuf};

use super::Lanes;
use super::stored::Lane;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Repo, Runner};
use crate::last_fetch::DefaultBranch;
use crate::messages::Event;
use crate::object::ObjectId;
use crate::sys::lock::Access;
use crate::text::quoted;

impl Lanes<'_> {
    /// Opens the lane's worktree and sets it up. The worktree is first created if it is new or has been deleted.
    pub(super) fn ensure_worktree(&self, lane: &mut Lane) -> Result<Repo> {
        let dir = lane.worktree()?;
        if !may_contain_work(self.checkout().runner(), lane, &dir) {
            let was_deleted = lane.checked_out;
            lane.checked_out = false;
            lane.needs_submodules = true;
            lane.needs_setup = true;
            self.save(lane)?;
            if let Err(cause) = self.create_worktree(lane, &dir) {
                return Err(cause.context(&format!("{} is reserved, but its lane has no worktree", lane.record)));
            }
            if was_deleted {
                self.tell(Event::WorktreeRemade(dir.clone()));
            }
        }
        let repo = self.open_or_repair_worktree(&dir)?;
        self.checkout().adopt(&repo)?;
        lane.checked_out = true;
        self.save(lane)?;
        self.set_up(lane, &repo)?;
        Ok(repo)
    }

    /// Opens the worktree at `dir`. If that fails, the clone may have been moved, so git is asked to repair the link.
    pub(super) fn open_or_repair_worktree(&self, dir: &Path) -> Result<Repo> {
        let checkout = self.checkout();
        let opened = open_worktree(checkout.runner(), dir);
        if opened.is_err() && checkout.repo.repair_worktree(dir).is_ok() {
            return open_worktree(checkout.runner(), dir);
        }
        opened
    }

    /// Creates the lane's worktree at `dir`, and its branch if that is missing. Whatever is at `dir` is deleted, so the
    /// caller must know that it contains no work.
    fn create_worktree(&self, lane: &Lane, dir: &Path) -> Result<()> {
        let checkout = self.checkout();
        let repo = &checkout.repo;
        if dir.exists() {
            std::fs::remove_dir_all(dir).on_file("remove", dir)?;
        }
        if let Some(other) = repo.worktree_on(&lane.branch()) {
            return Err(Error::new(
                Code::Lane,
                format!("{} is checked out in {}", lane.branch(), other.display()),
                format!("switch to another branch there, or if that is the lane, move it back to {}", dir.display()),
            ));
        }
        if repo.resolve(&lane.branch_ref())?.is_none() {
            let start = match lane.head {
                Some(head) => head,
                None => DefaultBranch::require(checkout)?.commit,
            };
            repo.update_ref(&lane.branch_ref(), start, None)?;
        }
        self.between_fetches(|| repo.add_worktree(dir, &lane.branch()))?;

        let Err(cause) = repo.fill_worktree(dir) else { return Ok(()) };
        if !may_contain_work(checkout.runner(), lane, dir) || repo.runner().deadline.has_passed() {
            return Err(cause);
        }
        // Git wrote all the files and was not interrupted, so only the hook can have failed.
        let hint = "the lane is whole; abcd.laneSetup can do there what the hook could not".to_owned();
        let cause = cause.context("the repository's post-checkout hook failed in the new lane");
        self.tell(Event::Trouble(Error { hint, ..cause }));
        Ok(())
    }

    /// Runs `change` while no fetch is running, because a fetch fails on a worktree that is half added or half removed.
    fn between_fetches(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let _lock = self.session.fetcher.view_lock(Access::Exclusive)?;
        change()
    }

    /// Makes git forget the worktree at `dir`, whose files are gone. A failure is ignored, because git may never have
    /// known the worktree: a crash may have come before it was added, or somebody may have deleted it by hand.
    pub(super) fn unregister_worktree(&self, dir: &Path) {
        let _ = self.between_fetches(|| self.checkout().repo.discard_worktree(dir));
    }

    /// Checks out `commit` in a temporary worktree beside the lane's, calls `action` with its path, and removes it.
    pub(super) fn in_scratch_worktree<T>(
        &self,
        lane: &Lane,
        commit: ObjectId,
        action: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let checkout = self.checkout();
        let dir = scratch_dir(lane)?;
        self.remove_scratch_worktree(lane)?;
        self.between_fetches(|| checkout.repo.add_worktree(&dir, &commit.to_string()))?;
        let result = match checkout.repo.fill_worktree(&dir) {
            Err(cause) if !is_fully_checked_out(checkout.runner(), &dir) => Err(cause),
            // A failure of the post-checkout hook alone does not matter.
            _ => action(&dir),
        };
        self.remove_scratch_worktree(lane)?;
        result
    }

    /// Removes the lane's temporary worktree, if it has one.
    pub(super) fn remove_scratch_worktree(&self, lane: &Lane) -> Result<()> {
        let dir = scratch_dir(lane)?;
        if dir.exists() {
            std::fs::remove_dir_all(&dir).on_file("remove", &dir)?;
            self.unregister_worktree(&dir);
        }
        Ok(())
    }
}

/// Returns the path of the lane's temporary worktree.
fn scratch_dir(lane: &Lane) -> Result<PathBuf> {
    Ok(lane.worktree()?.with_file_name(format!("{}.trial", lane.run)))
}

/// Whether `dir` is a worktree that was completely created, so that somebody may have worked in it.
pub(super) fn may_contain_work(runner: &Runner, lane: &Lane, dir: &Path) -> bool {
    dir.exists() && (lane.checked_out || is_fully_checked_out(runner, dir))
}

/// Whether git has written all the files of the worktree at `dir`.
///
/// Git writes the index after the last file. So a worktree with an index is complete, even if a post-checkout hook then
/// failed, or we were killed before we could save that in the lane's state.
fn is_fully_checked_out(runner: &Runner, dir: &Path) -> bool {
    open_worktree(runner, dir).is_ok_and(|repo| repo.git_dir.join("index").exists())
}

/// Opens the worktree whose top is `dir`.
fn open_worktree(runner: &Runner, dir: &Path) -> Result<Repo> {
    match Repo::open(runner, dir) {
        Ok(repo) if dir.join(".git").exists() => Ok(repo),
        _ => Err(Error::new(
            Code::Lane,
            format!("{} is no longer a worktree of this repository", dir.display()),
            "save what you need from that directory, and delete it",
        )),
    }
}

/// Returns the commit that the lane's worktree is at. Fails if the worktree is not on the lane's branch.
pub(super) fn branch_head(lane: &Lane, repo: &Repo) -> Result<ObjectId> {
    let is_on_branch = repo.symbolic_target("HEAD")? == Some(lane.branch_ref());
    match repo.resolve("HEAD")? {
        Some(head) if is_on_branch => Ok(head),
        _ => Err(Error::new(
            Code::Lane,
            format!("the lane's worktree is not on its branch {}", lane.branch()),
            format!("finish any rebase there, or run `git switch {}` and merge what you made off it", lane.branch()),
        )),
    }
}

/// Returns the commit that the lane's worktree is at. Fails if the worktree has uncommitted changes or untracked files,
/// or is not on the lane's branch.
pub(super) fn clean_head(lane: &Lane, repo: &Repo) -> Result<ObjectId> {
    if let Some(path) = repo.uncommitted_paths()?.first() {
        return Err(Error::new(
            Code::Lane,
            format!("{} is not committed", quoted(path)),
            format!("commit, ignore or delete it in {}, then run the command again", lane.worktree()?.display()),
        ));
    }
    branch_head(lane, repo)
}
