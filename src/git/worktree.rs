//! A clone's worktrees and local branches, and the files that git tracks in them.

use std::path::{Path, PathBuf};

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use crate::error::Result;
use crate::sys::files;

/// The tracked files at or below `path`, in any case, in the worktree at `top`.
pub fn tracked_below(top: &Path, path: &str) -> Result<Vec<String>> {
    Git::new(["ls-files", "-z", "--", &format!(":(icase){path}")])
        .env("GIT_LITERAL_PATHSPECS", "0")
        .inside(top)
        .fields()
}

/// Where git looks for the hooks of the worktree at `top`.
pub fn hooks_dir(top: &Path) -> Result<PathBuf> {
    Ok(top.join(Git::new(["rev-parse", "--git-path", "hooks"]).inside(top).text()?))
}

impl Repo {
    /// The git directory of each worktree, the main one first.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        [vec![self.common_dir.clone()], files::entries(&self.common_dir.join("worktrees"))].concat()
    }

    /// The branch that HEAD is on.
    pub fn current_branch(&self) -> Result<Option<String>> {
        Ok(self.symbolic_target("HEAD")?.and_then(|head| Some(head.strip_prefix("refs/heads/")?.to_owned())))
    }

    /// Each worktree that git remembers, with the full name of its branch.
    fn listed_worktrees(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let listing = self.git(["worktree", "list", "--porcelain", "-z"]).fields()?;
        let worktree = |entry: &[String]| {
            let field = |name: &str| entry.iter().find_map(|field| field.strip_prefix(name)).map(str::to_owned);
            Some((field("worktree ")?.into(), field("branch ")))
        };
        Ok(listing.split(String::is_empty).filter_map(worktree).collect())
    }

    /// The top of each worktree that still exists, the main one first.
    pub fn work_trees(&self) -> Result<Vec<PathBuf>> {
        if self.git_dirs().len() == 1 {
            return Ok(self.work_tree.iter().cloned().collect());
        }
        let tops = self.listed_worktrees()?.into_iter().filter_map(|(top, _)| top.canonicalize().ok());
        Ok(tops.filter(|top| top.join(".git").exists()).collect())
    }

    /// A worktree that exists and is on the branch.
    pub fn worktree_on(&self, branch: &str) -> Result<Option<PathBuf>> {
        let (listed, wanted) = (self.listed_worktrees()?.into_iter(), Some(Remote::head(branch)));
        Ok(listed.filter(|(_, branch)| *branch == wanted).map(|(top, _)| top).find(|top| top.exists()))
    }

    /// Registers a worktree, with no files yet. It replaces what git still remembers of an earlier one at `dir`.
    pub fn add_worktree(&self, dir: &Path, branch: &str) -> Result<()> {
        self.git(["worktree", "add", "-q", "-f", "-f", "--no-checkout"]).arg(dir).arg(branch).run()
    }

    /// Writes the files of a worktree that was just added.
    pub fn fill_worktree(dir: &Path) -> Result<()> {
        Git::new(["checkout", "-q", "-f", "--no-recurse-submodules"]).inside(dir).run()
    }

    /// Git refuses one with unsaved work.
    pub fn remove_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "remove"]).arg(dir).run()
    }

    /// Removes one whatever it holds, even if it is locked.
    pub fn discard_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "remove", "-f", "-f"]).arg(dir).run()
    }

    /// Unlike `update-ref`, this spares a branch that somebody has checked out.
    pub fn delete_branch(&self, branch: &str) -> Result<()> {
        self.git(["branch", "-q", "-D", branch]).run()
    }

    /// Every tracked file, from the top of the work tree.
    pub fn tracked(&self) -> Result<Vec<String>> {
        self.query(["ls-files", "-z", "--full-name", "--", ":/"]).fields()
    }

    /// The tracked files that git was told not to watch, by `assume-unchanged` or `skip-worktree`.
    pub fn unwatched(&self) -> Result<Vec<String>> {
        // Each entry starts with a letter, which is `H` for a file that git watches.
        let entries = self.query(["ls-files", "-v", "-z"]).fields()?;
        Ok(entries
            .iter()
            .filter(|entry| !entry.starts_with('H'))
            .filter_map(|entry| entry.get(2..))
            .map(str::to_owned)
            .collect())
    }
}
