//! Making and removing a lane's worktree and branch. Nothing here loses a commit or unsaved work.

use std::path::{Path, PathBuf};

use super::Lanes;
use super::stored::Lane;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{Repo, Runner};
use crate::object::ObjectId;
use crate::report::Event;
use crate::sys::files::Access;
use crate::sys::slow;
use crate::text::quoted;
use crate::view::{DefaultBranch, Merges};

impl Lanes<'_> {
    /// A fetch fails on a worktree that is half made or half removed, so the two take turns.
    fn between_fetches(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let _lock = self.session.fetcher.view_lock(Access::Exclusive)?;
        change()
    }

    /// Opens the lane's worktree, first making it if it is new or has been deleted.
    pub(super) fn check_out(&self, lane: &mut Lane) -> Result<Repo> {
        let (checkout, dir) = (self.checkout(), lane.worktree()?);
        if !is_made(self.checkout().runner(), lane, &dir) {
            let was_made = lane.checked_out;
            (lane.checked_out, lane.needs_submodules, lane.needs_setup) = (false, true, true);
            lane.save(&checkout.state)?;
            self.make(lane, &dir).map_err(|cause| {
                cause.meaning(&format!("{} is reserved, but its lane has no worktree", lane.record))
            })?;
            if was_made {
                self.tell(Event::WorktreeRemade(dir.clone()));
            }
        }
        let repo = self.open_worktree(&dir)?;
        checkout.adopt(&repo)?;
        lane.checked_out = true;
        lane.save(&checkout.state)?;
        self.set_up(lane, &repo)?;
        Ok(repo)
    }

    /// If the clone has been moved, git can tie the two together again.
    fn open_worktree(&self, dir: &Path) -> Result<Repo> {
        open(self.checkout().runner(), dir).or_else(|cause| {
            self.checkout()
                .repo
                .repair_worktree(dir)
                .map_err(|_| cause)
                .and_then(|()| open(self.checkout().runner(), dir))
        })
    }

    fn make(&self, lane: &Lane, dir: &Path) -> Result<()> {
        let repo = &self.checkout().repo;
        if dir.exists() {
            std::fs::remove_dir_all(dir).on_file("remove", dir)?;
        }
        if let Some(other) = repo.worktree_on(&lane.branch())? {
            return Err(Error::new(
                Code::Lane,
                format!("{} is checked out in {}", lane.branch(), other.display()),
                format!("switch to another branch there, or if that is the lane, move it back to {}", dir.display()),
            ));
        }
        if repo.resolve(&lane.branch_ref())?.is_none() {
            let start = lane.head.map_or_else(
                || DefaultBranch::require(self.checkout()).map(|default_branch| default_branch.commit),
                Ok,
            )?;
            repo.update_ref(&lane.branch_ref(), start, None)?;
        }
        self.between_fetches(|| repo.add_worktree(dir, &lane.branch()))?;
        match self.checkout().repo.fill_worktree(dir) {
            Err(cause) if is_made(self.checkout().runner(), lane, dir) && !repo.runner().deadline.has_passed() => {
                let hint = "the lane is whole; abcd.laneSetup can do there what the hook could not".to_owned();
                self.tell(Event::Trouble(Error {
                    hint,
                    ..cause.meaning("the repository's post-checkout hook failed in the new lane")
                }));
                Ok(())
            }
            filled => filled,
        }
    }

    /// Runs `step` in a worktree of `commit` that is gone afterwards.
    pub(super) fn in_scratch_worktree<T>(
        &self,
        lane: &Lane,
        commit: ObjectId,
        step: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let dir = &scratch_dir(lane)?;
        self.remove_scratch(dir)?;
        self.between_fetches(|| self.checkout().repo.add_worktree(dir, &commit.to_string()))?;
        let filled = self
            .checkout()
            .repo
            .fill_worktree(dir)
            .or_else(|cause| if is_filled(self.checkout().runner(), dir) { Ok(()) } else { Err(cause) });
        let done = filled.and_then(|()| step(dir));
        self.remove_scratch(dir).and(done)
    }

    fn remove_scratch(&self, dir: &Path) -> Result<()> {
        if !dir.exists() {
            return Ok(());
        }
        std::fs::remove_dir_all(dir).on_file("remove", dir)?;
        // After a crash, git may never have heard of it.
        let _ = self.between_fetches(|| self.checkout().repo.discard_worktree(dir));
        Ok(())
    }

    /// Removes what is safe to remove of a lane that has ended. `merged` is a commit that the forge merged.
    pub(super) fn tidy(&self, lane: &mut Lane, merged: Option<ObjectId>) -> Result<()> {
        let state = &self.checkout().state;
        lane.save(state)?;
        let later = format!("git abcd implement step {}", lane.record);
        if self.clear_away(lane, merged, &later)? { lane.forget(state) } else { Ok(()) }
    }

    /// Says whether the worktree is gone. If it must stay, the command `later` is offered.
    pub(super) fn clear_away(&self, lane: &mut Lane, merged: Option<ObjectId>, later: &str) -> Result<bool> {
        let (checkout, dir, branch) = (self.checkout(), lane.worktree()?, lane.branch());
        if let Err(cause) = self.remove_worktree(lane, &dir) {
            self.tell(Event::WorktreeKept { dir, cause, later: later.to_owned() });
            return Ok(false);
        }
        if let Some(tip) = checkout.repo.resolve(&lane.branch_ref())? {
            if Some(tip) == merged || self.survives(lane, tip)? {
                match checkout.repo.delete_branch(&branch) {
                    Ok(()) => self.log(lane, Event::LaneRemoved { branch, tip }),
                    Err(cause) => self.tell(Event::BranchKept { branch, cause }),
                }
            } else {
                self.tell(Event::BranchUnpublished { branch, remote: checkout.remote()?.clone() });
            }
        }
        Ok(true)
    }

    fn remove_worktree(&self, lane: &mut Lane, dir: &Path) -> Result<()> {
        self.remove_scratch(&scratch_dir(lane)?)?;
        // Moved aside first: that is quick and whole, so no lock is held over the rest and a crash leaves no half.
        let aside = dir.with_file_name(format!(".{}.removed", lane.run));
        if is_made(self.checkout().runner(), lane, dir) {
            let repo = self.open_worktree(dir)?;
            if repo.git_dir.join("locked").exists() {
                let unlock = format!("git worktree unlock {}", dir.display());
                return Err(Error::new(Code::Lane, format!("it is locked (`{unlock}` undoes that)"), unlock));
            }
            self.return_to_branch(lane, &repo)?;
            settled_head(lane, &repo)?;
            if let Some(path) = repo.unwatched()?.iter().find(|path| dir.join(path).exists()) {
                let force = format!("git worktree remove {}", dir.display());
                let why =
                    format!("git was told not to watch {}, so it may hold edits (if not, run `{force}`)", quoted(path));
                return Err(Error::new(Code::Lane, why, force));
            }
            if (repo.git_dir.join("modules").exists() || dir.join(".gitmodules").exists())
                && !repo.submodules_are_spare(dir)?
            {
                let force = format!("git worktree remove --force {}", dir.display());
                let why = format!("its submodules may hold commits of their own (if not, run `{force}`)");
                return Err(Error::new(Code::Lane, why, force));
            }
        }
        if dir.exists() {
            std::fs::rename(dir, &aside).on_file("move", dir)?;
        }
        // If it was deleted by hand or never finished, git may never have heard of it.
        let _ = self.between_fetches(|| self.checkout().repo.discard_worktree(dir));
        let remove =
            || slow::waiting_for(|| "the lane's files to be removed".to_owned(), || std::fs::remove_dir_all(&aside));
        if aside.exists() { remove().on_file("remove", &aside) } else { Ok(()) }
    }

    /// Whether origin has the commit, or the default branch all its changes, as after a squash.
    fn survives(&self, lane: &Lane, tip: ObjectId) -> Result<bool> {
        let repo = &self.checkout().repo;
        let Some(default_branch) = DefaultBranch::find(self.checkout())? else { return Ok(false) };
        for holder in [Some(default_branch.commit), lane.published(repo)?].into_iter().flatten() {
            if repo.is_ancestor(tip, holder)? {
                return Ok(true);
            }
        }
        Ok(lane.head == Some(tip) && self.is_merged(lane)?)
    }

    /// Whether the default branch has what the lane published, or all its changes, as after a squash.
    pub(super) fn is_merged(&self, lane: &Lane) -> Result<bool> {
        let Some(head) = lane.head else { return Ok(false) };
        Ok(Merges::of(self.checkout())?.has(head))
    }
}

fn scratch_dir(lane: &Lane) -> Result<PathBuf> {
    Ok(lane.worktree()?.with_file_name(format!("{}.trial", lane.run)))
}

/// Whether somebody may have worked in `dir`.
fn is_made(runner: &Runner, lane: &Lane, dir: &Path) -> bool {
    dir.exists() && (lane.checked_out || is_filled(runner, dir))
}

/// Git writes the index after the last file, so one that has an index is whole, even if a post-checkout hook then
/// failed or we were killed before noting it.
fn is_filled(runner: &Runner, dir: &Path) -> bool {
    open(runner, dir).is_ok_and(|repo| repo.git_dir.join("index").exists())
}

fn open(runner: &Runner, dir: &Path) -> Result<Repo> {
    Repo::open(runner, dir).ok().filter(|_| dir.join(".git").exists()).ok_or_else(|| {
        Error::new(
            Code::Lane,
            format!("{} is no longer a worktree of this repository", dir.display()),
            "save what you need from that directory, and delete it",
        )
    })
}

/// The lane's commit, if the worktree is on the lane's branch.
pub(super) fn head(lane: &Lane, repo: &Repo) -> Result<ObjectId> {
    let on_branch = repo.symbolic_target("HEAD")? == Some(lane.branch_ref());
    repo.resolve("HEAD")?.filter(|_| on_branch).ok_or_else(|| {
        Error::new(
            Code::Lane,
            format!("the lane's worktree is not on its branch {}", lane.branch()),
            format!("finish any rebase there, or run `git switch {}` and merge what you made off it", lane.branch()),
        )
    })
}

/// The same, if nothing is unsaved.
pub(super) fn settled_head(lane: &Lane, repo: &Repo) -> Result<ObjectId> {
    match repo.uncommitted_paths()?.first() {
        None => head(lane, repo),
        Some(path) => Err(Error::new(
            Code::Lane,
            format!("{} is not committed", quoted(path)),
            format!("commit, ignore or delete it in {}, then run the command again", lane.worktree()?.display()),
        )),
    }
}
