//! Making and removing a lane's worktree and branch. Nothing here loses a commit or unsaved work.

use std::path::{Path, PathBuf};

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
        if !is_made(lane, &dir) {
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
        if let Some(other) = worktree_on(repo, &lane.branch_ref())? {
            return Err(Error::new(
                Code::Lane,
                format!("{} is checked out in {}", lane.branch(), other.display()),
                format!("switch to another branch there, or if that is the lane, move it back to {}", dir.display()),
            ));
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
        let tier = &self.checkout().tier;
        lane.save(tier)?;
        let later = format!("git abcd implement step {}", lane.record);
        if self.clear_away(lane, merged, &later)? { lane.forget(tier) } else { Ok(()) }
    }

    /// Says whether the worktree is gone. If it must stay, the command `later` is offered.
    pub(super) fn clear_away(&self, lane: &mut Lane, merged: Option<ObjectId>, later: &str) -> Result<bool> {
        let (checkout, dir, branch) = (self.checkout(), lane.worktree()?, lane.branch());
        if let Err(cause) = self.remove_worktree(lane, &dir) {
            let next = format!("once that is settled, `{later}` removes it");
            self.tell(Note::Warning(format!("kept the worktree {}: {cause}; {next}", dir.display())));
            return Ok(false);
        }
        if let Some(tip) = checkout.repo.resolve(&lane.branch_ref())? {
            if Some(tip) == merged || self.survives(lane, tip)? {
                // Unlike `update-ref`, this spares a branch that somebody has checked out.
                match checkout.repo.git(["branch", "-q", "-D", &branch]).run() {
                    Ok(()) => {
                        self.log(lane, format!("removed the worktree and the branch {branch} (was {})", tip.short()))
                    }
                    Err(cause) => self.tell(Note::Warning(format!("kept the branch {branch}: {cause}"))),
                }
            } else {
                let why = format!("it has commits that origin lacks; `git branch -D {branch}` discards them");
                self.tell(Note::Warning(format!("removed the worktree, and kept the branch {branch}: {why}")));
            }
        }
        Ok(true)
    }

    fn remove_worktree(&self, lane: &Lane, dir: &Path) -> Result<()> {
        let remove = self.checkout().repo.git(["worktree", "remove"]);
        if is_made(lane, dir) {
            let repo = open(dir)?;
            settled_head(lane, &repo)?;
            // Each entry starts with a letter: `H` for a file that git watches, `S` for one that it skips.
            let unwatched =
                |entry: &&String| !entry.starts_with('H') && dir.join(entry.get(2..).unwrap_or_default()).exists();
            if let Some(entry) = repo.query(["ls-files", "-v", "-z"]).fields()?.iter().find(unwatched) {
                let force = format!("git worktree remove {}", dir.display());
                let why = format!(
                    "git was told not to watch {}, so it may hold edits (if not, run `{force}`)",
                    quoted(entry.get(2..).unwrap_or_default())
                );
                return Err(Error::new(Code::Lane, why, force));
            }
            if repo.git_dir.join("modules").exists() {
                let force = format!("git worktree remove --force {}", dir.display());
                let why = format!("its submodules may hold commits of their own (if not, run `{force}`)");
                return Err(Error::new(Code::Lane, why, force));
            }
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
        Ok(lane.head == Some(tip) && adds_nothing(repo, &trunk, tip))
    }

    /// Whether the default branch has what the lane published, or all its changes, as after a squash.
    pub(super) fn is_merged(&self, lane: &Lane) -> Result<bool> {
        let repo = &self.checkout().repo;
        let (Some(head), Some(trunk)) = (lane.head, Trunk::find(repo)?) else { return Ok(false) };
        // A lane that changes no file adds nothing from the start.
        let changes = repo.query(["diff-tree", "--merge-base", &trunk.commit.to_string(), &head.to_string()]);
        Ok(repo.is_ancestor(head, trunk.commit)?
            || (adds_nothing(repo, &trunk, head) && changes.bytes().is_ok_and(|listed| !listed.is_empty())))
    }
}

/// False too where git cannot tell, as in a partial clone that lacks a file.
fn adds_nothing(repo: &Repo, trunk: &Trunk, commit: ObjectId) -> bool {
    let merge = repo.query(["merge-tree", "--write-tree", &trunk.commit.to_string(), &commit.to_string()]);
    merge.text().is_ok_and(|tree| tree == trunk.tree.to_string())
}

/// Whether somebody may have worked in `dir`. Git writes the index after the last file, so one that has
/// an index is whole, even if a post-checkout hook then failed or we were killed before noting it.
fn is_made(lane: &Lane, dir: &Path) -> bool {
    dir.exists() && (lane.checked_out || open(dir).is_ok_and(|repo| repo.git_dir.join("index").exists()))
}

/// A worktree that exists and is on the branch.
fn worktree_on(repo: &Repo, branch_ref: &str) -> Result<Option<PathBuf>> {
    let listing = repo.git(["worktree", "list", "--porcelain", "-z"]).fields()?;
    let entries = listing.split(String::is_empty).filter(|entry| entry.contains(&format!("branch {branch_ref}")));
    Ok(entries.filter_map(|entry| entry.first()?.strip_prefix("worktree ")).map(PathBuf::from).find(|top| top.exists()))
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
            format!("finish any rebase there, or run `git switch {}` and merge what you made off it", lane.branch()),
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
