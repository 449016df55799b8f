//! A clone's worktrees and local branches, and the files that git tracks in them.

use std::path::{Path, PathBuf};

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use crate::claim::data::branch::is_branch_name;
use crate::error::Result;
use crate::object::ObjectId;
use crate::sys::files;

/// Up to this size, reading an index here is quicker than starting git.
const SMALL_INDEX: u64 = 128 << 10;

/// The index of one worktree. Unlike a [`Repo`], it can be used from several threads.
pub struct Index {
    git: Git,
    /// The index file, if the repository has a format that git2 can read.
    native_file: Option<PathBuf>,
}

impl Index {
    /// Lists the tracked files at or below `path`, ignoring case.
    pub fn tracked_below(&self, path: &str) -> Result<Vec<String>> {
        let is_small = |file: &&PathBuf| file.metadata().is_ok_and(|meta| meta.len() <= SMALL_INDEX);
        // git2 refuses an index that is split or sparse.
        let native = self.native_file.as_ref().filter(is_small).and_then(|file| git2::Index::open(file).ok());
        let Some(index) = native else {
            return self.git.clone().args(["ls-files", "-z", "--", &format!(":(icase){path}")]).fields();
        };
        let is_below = |name: &[u8]| {
            name.split_at_checked(path.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(path.as_bytes()) && matches!(rest, [] | [b'/', ..])
            })
        };
        let entries = index.iter().filter(|entry| is_below(&entry.path));
        Ok(entries.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect())
    }
}

impl Repo {
    pub fn index(&self) -> Index {
        let git = self.at_top(self.base.clone()).env("GIT_LITERAL_PATHSPECS", "0");
        Index { git, native_file: self.is_native.then(|| self.git_dir.join("index")) }
    }

    /// Returns the directory in which git looks for the hooks of the worktree at `top`.
    pub fn hooks_dir_of(&self, top: &Path) -> Result<PathBuf> {
        Ok(top.join(self.git(["rev-parse", "--git-path", "hooks"]).inside(top).text()?))
    }

    /// The git directory of each worktree, the main one first.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        [vec![self.common_dir.clone()], files::entries(&self.common_dir.join("worktrees"))].concat()
    }

    /// The branch that HEAD is on.
    pub fn current_branch(&self) -> Result<Option<String>> {
        Ok(self.symbolic_target("HEAD")?.and_then(|head| Some(head.strip_prefix("refs/heads/")?.to_owned())))
    }

    /// The branch that is being worked on, also while a rebase or a bisect has detached HEAD from it.
    pub fn working_branch(&self) -> Result<Option<String>> {
        if let Some(branch) = self.current_branch()? {
            return Ok(Some(branch));
        }
        for file in ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"] {
            let text = files::read(&self.git_dir.join(file))?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            if let Some(branch) = text.as_deref().map(|text| text.trim().trim_start_matches("refs/heads/"))
                && is_branch_name(branch)
                && self.resolve(&Remote::head(branch))?.is_some()
            {
                return Ok(Some(branch.to_owned()));
            }
        }
        Ok(None)
    }

    /// The names that a branch has had, by its reflog.
    pub fn former_names(&self, branch: &str) -> Vec<String> {
        let log = self
            .query(["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", &Remote::head(branch), "--"])
            .text();
        let old = |line: &str| Some(line.strip_prefix("Branch: renamed refs/heads/")?.split(' ').next()?.to_owned());
        log.unwrap_or_default().lines().filter_map(old).collect()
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
        Ok(tops.filter(|top| self.is_used_in(top)).collect())
    }

    /// A worktree that exists and is on the branch.
    pub fn worktree_on(&self, branch: &str) -> Result<Option<PathBuf>> {
        let (listed, wanted) = (self.listed_worktrees()?.into_iter(), Some(Remote::head(branch)));
        Ok(listed.filter(|(_, branch)| *branch == wanted).map(|(top, _)| top).find(|top| top.exists()))
    }

    /// Registers a worktree on a branch or a commit, with no files yet.
    /// It replaces what git still remembers of an earlier one at `dir`.
    pub fn add_worktree(&self, dir: &Path, branch: &str) -> Result<()> {
        // That one may have been moved by hand, and must not share an index with this. Git numbers a name that is taken.
        let earlier = self.common_dir.join("worktrees").join(dir.file_name().unwrap_or_default());
        let is_blocked =
            earlier.exists() && self.discard_worktree(dir).is_ok() && std::fs::create_dir_all(&earlier).is_ok();
        let added = self.git(["worktree", "add", "-q", "-f", "-f", "--no-checkout"]).arg(dir).arg(branch).run();
        if is_blocked {
            let _ = std::fs::remove_dir(earlier);
        }
        added
    }

    /// Writes the files of a worktree that was just added.
    pub fn fill_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["checkout", "-q", "-f", "--no-recurse-submodules"]).inside(dir).run_until_deadline()
    }

    /// Removes one whatever it holds, even if it is locked.
    pub fn discard_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "remove", "-f", "-f"]).arg(dir).run()
    }

    /// Unlike `update-ref`, this spares a branch that somebody has checked out.
    pub fn delete_branch(&self, branch: &str) -> Result<()> {
        self.git(["branch", "-q", "-D", branch]).run()
    }

    /// Ties a worktree to this clone again, after either has been moved by hand.
    pub fn repair_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "repair"]).arg(dir).run()
    }

    /// Whether a merge, a rebase or the like has been begun and not ended.
    pub fn is_amid_operation(&self) -> bool {
        let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START", "rebase-merge", "rebase-apply"];
        marks.iter().any(|mark| self.git_dir.join(mark).exists())
    }

    /// Puts the worktree at `commit`, on this branch, which is moved there, or else on none.
    pub fn switch(&self, branch: Option<&str>, commit: ObjectId) -> Result<()> {
        let how = branch.map_or(vec!["--detach"], |branch| vec!["--no-track", "-C", branch]);
        let switched = self.git(["switch", "-q", "--no-recurse-submodules"]).args(how).arg(commit.to_string()).run();
        // A post-checkout hook fails the command after it has done its work.
        if self.resolve("HEAD")? == Some(commit) && self.current_branch()?.as_deref() == branch {
            Ok(())
        } else {
            switched
        }
    }

    pub fn rename_branch(&self, old: &str, new: &str) -> Result<()> {
        self.git(["branch", "-m", old, new]).run()
    }

    /// Whether the local branch has ever been at `commit`, by its reflog.
    pub fn has_been_at(&self, branch: &str, commit: ObjectId) -> bool {
        let log = self.query(["rev-list", "--walk-reflogs", &Remote::head(branch), "--"]).text();
        log.is_ok_and(|log| log.lines().any(|id| id == commit.to_string()))
    }

    /// Every tracked file, from the top of the work tree.
    pub fn tracked(&self) -> Result<Vec<String>> {
        self.query(["ls-files", "-z", "--full-name", "--", ":/"]).fields()
    }

    /// Lists the tracked and the untracked files, but not the ignored ones, from the top of the work tree.
    pub fn unignored_files(&self) -> Result<Vec<String>> {
        self.at_top(self.query(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"]))
            .fields()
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
