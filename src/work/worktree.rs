//! Making and removing a lane's worktree and branch. Nothing here loses a commit or unsaved work.

use std::path::Path;

use super::lane::Lane;
use super::{Note, Workshop};
use crate::error::{Code, Error, OnFile, Result};
use crate::files::Access;
use crate::git::{Git, ObjectId, Repo};
use crate::remote::trunk::Trunk;
use crate::text::quoted;

impl Workshop<'_> {
    /// A fetch fails on a worktree that is half made or half removed, so the two take turns.
    fn between_fetches(&self, git: &Git) -> Result<()> {
        let _lock = self.session.origin.view_lock(Access::Exclusive)?;
        git.run()
    }

    /// Opens the lane's worktree, first making it if it is new or has been deleted.
    pub(super) fn check_out(&self, lane: &mut Lane) -> Result<Repo> {
        let (checkout, dir) = (self.checkout(), lane.worktree()?);
        if !(lane.checked_out && dir.exists()) {
            lane.checked_out = false;
            lane.save(&checkout.tier)?;
            self.make(lane, &dir)
                .map_err(|cause| cause.meaning(&format!("{} is reserved, but has no lane yet", lane.record)))?;
        }
        let repo = open(&dir)?;
        checkout.adopt(&repo)?;
        lane.checked_out = true;
        lane.save(&checkout.tier)?;
        Ok(repo)
    }

    fn make(&self, lane: &Lane, dir: &Path) -> Result<()> {
        let repo = &self.checkout().repo;
        if dir.exists() {
            std::fs::remove_dir_all(dir).on_file("remove", dir)?;
        }
        if repo.resolve(&lane.branch_ref())?.is_none() {
            let start = lane.head.map_or_else(|| Trunk::require(repo).map(|trunk| trunk.commit), Ok)?;
            repo.git(["update-ref", &lane.branch_ref(), &start.to_string(), ""]).run()?;
        }
        // Forced twice, it replaces what git still remembers of an earlier worktree at this path.
        self.between_fetches(
            &repo.git(["worktree", "add", "-q", "-f", "-f", "--no-checkout"]).arg(dir).arg(lane.branch()),
        )?;
        Git::new(["checkout", "-q", "-f", "--no-recurse-submodules"]).inside(dir).run()
    }

    /// Removes what is safe to remove of a lane that has ended. `merged` is a commit that the forge merged.
    pub(super) fn tidy(&self, lane: &mut Lane, merged: Option<ObjectId>) -> Result<()> {
        let (checkout, dir, branch) = (self.checkout(), lane.worktree()?, lane.branch());
        lane.save(&checkout.tier)?;
        if let Err(cause) = self.remove_worktree(lane, &dir) {
            let next = format!("once that is settled, `git abcd implement step {}` removes it", lane.record);
            self.tell(Note::Warning(format!("kept the worktree {}: {cause}; {next}", dir.display())));
            return Ok(());
        }
        if let Some(tip) = checkout.repo.resolve(&lane.branch_ref())? {
            if Some(tip) == merged || self.survives(lane, tip)? {
                // Unlike `update-ref`, this spares a branch that somebody has checked out.
                match checkout.repo.git(["branch", "-q", "-D", &branch]).run() {
                    Ok(()) => self.log(lane, format!("removed the worktree and the branch {branch}")),
                    Err(cause) => self.tell(Note::Warning(format!("kept the branch {branch}: {cause}"))),
                }
            } else {
                let why = format!("it has commits that origin lacks; `git branch -D {branch}` discards them");
                self.tell(Note::Warning(format!("removed the worktree, and kept the branch {branch}: {why}")));
            }
        }
        lane.forget(&checkout.tier)
    }

    fn remove_worktree(&self, lane: &Lane, dir: &Path) -> Result<()> {
        let remove = self.checkout().repo.git(["worktree", "remove"]);
        if lane.checked_out && dir.exists() {
            settled_head(lane, &open(dir)?)?;
            return self.between_fetches(&remove.arg(dir));
        }
        // It was deleted by hand or never finished, and git may never have heard of it.
        let _ = self.between_fetches(&remove.args(["-f", "-f"]).arg(dir));
        Ok(())
    }

    /// Whether origin has the commit, or the default branch all its changes, as after a squash.
    fn survives(&self, lane: &Lane, tip: ObjectId) -> Result<bool> {
        let repo = &self.checkout().repo;
        let Some(trunk) = Trunk::find(repo)? else { return Ok(false) };
        for holder in [Some(trunk.commit), repo.resolve(&lane.view_ref())?].into_iter().flatten() {
            if repo.is_ancestor(tip, holder)? {
                return Ok(true);
            }
        }
        let merge = repo.query(["merge-tree", "--write-tree", &trunk.commit.to_string(), &tip.to_string()]);
        Ok(lane.head == Some(tip) && merge.text().is_ok_and(|tree| tree == trunk.tree.to_string()))
    }
}

fn open(dir: &Path) -> Result<Repo> {
    Repo::open(dir).ok().filter(|_| dir.join(".git").exists()).ok_or_else(|| {
        Error::new(
            Code::Lane,
            format!("{} is no longer a worktree of this repository", dir.display()),
            "if the repository has moved, run `git worktree repair`; else save what you need from that directory and delete it",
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
            format!(
                "finish any rebase there, or bring your commits onto that branch: `git switch -C {}`",
                lane.branch()
            ),
        )
    })
}

/// The same, if nothing is unsaved.
pub(super) fn settled_head(lane: &Lane, repo: &Repo) -> Result<ObjectId> {
    match repo.unsaved()?.first() {
        None => head(lane, repo),
        Some(path) => Err(Error::new(
            Code::Lane,
            format!("{} is not committed", quoted(path)),
            format!("commit, ignore or delete it in {}, then run the command again", lane.worktree()?.display()),
        )),
    }
}
