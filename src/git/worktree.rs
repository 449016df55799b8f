//! A clone's worktrees and local branches, and the files that git tracks in them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::remote::Remote;
use super::repo::Repo;
use super::trust::{is_bare, linked_tops};
use crate::error::Result;
use crate::object::ObjectId;
use crate::rules::data::branch::is_branch_name;
use crate::rules::data::path::RepoPath;
use crate::sys::files;

/// Up to this many bytes, reading an index with git2 is quicker than starting git.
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
        let Some(index) = self.open_if_small() else {
            return self.git.clone().args(["ls-files", "-z", "--", &format!(":(icase){path}")]).fields();
        };
        let is_below = |name: &[u8]| {
            let Some((start, rest)) = name.split_at_checked(path.len()) else { return false };
            start.eq_ignore_ascii_case(path.as_bytes()) && (rest.is_empty() || rest.starts_with(b"/"))
        };
        let entries = index.iter().filter(|entry| is_below(&entry.path));
        Ok(entries.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect())
    }

    /// Returns those of `paths` that are not in the index.
    pub fn untracked_among(&self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // The paths are not given to git, so that no name that a model chose is ever among a program's arguments.
        let tracked: HashSet<Vec<u8>> = match self.open_if_small() {
            Some(index) => index.iter().map(|entry| entry.path).collect(),
            None => self.git.clone().args(["ls-files", "-z"]).fields()?.into_iter().map(String::into_bytes).collect(),
        };
        Ok(paths.iter().filter(|path| !tracked.contains(path.as_str().as_bytes())).cloned().collect())
    }

    /// Reads the index in process if it is small, and git2 can read it. git2 refuses an index that is split or sparse.
    fn open_if_small(&self) -> Option<git2::Index> {
        let file = self.native_file.as_ref()?;
        if file.metadata().ok()?.len() > SMALL_INDEX {
            return None;
        }
        git2::Index::open(file).ok()
    }
}

impl Repo {
    /// Returns a handle on this worktree's index. Nothing is read yet.
    pub fn index(&self) -> Index {
        let git = self.at_top(self.base.clone()).env("GIT_LITERAL_PATHSPECS", "0");
        Index { git, native_file: self.is_native.then(|| self.git_dir.join("index")) }
    }

    /// Returns the directory in which git looks for the hooks of the worktree at `top`.
    pub fn hooks_dir_of(&self, top: &Path) -> Result<PathBuf> {
        Ok(top.join(self.git(["rev-parse", "--git-path", "hooks"]).inside(top).text()?))
    }

    /// Lists the git directory of each worktree, the main one first.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.common_dir.clone()];
        dirs.extend(files::entries(&self.common_dir.join("worktrees")));
        dirs
    }

    /// Returns the name of the branch that HEAD is on, or `None` if HEAD is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let Some(target) = self.symbolic_target("HEAD")? else { return Ok(None) };
        Ok(target.strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// Returns the branch that is being worked on, even while a rebase or a bisect has detached HEAD from it.
    pub fn working_branch(&self) -> Result<Option<String>> {
        if let Some(branch) = self.current_branch()? {
            return Ok(Some(branch));
        }
        for file in ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"] {
            let Some(bytes) = files::read(&self.git_dir.join(file))? else { continue };
            let text = String::from_utf8_lossy(&bytes);
            let branch = text.trim().trim_start_matches("refs/heads/");
            if is_branch_name(branch) && self.resolve(&Remote::head(branch))?.is_some() {
                return Ok(Some(branch.to_owned()));
            }
        }
        Ok(None)
    }

    /// Lists the top of each worktree that still exists, the main one first.
    pub fn work_trees(&self) -> Vec<PathBuf> {
        let has_linked_worktrees = self.git_dirs().len() > 1;
        if !has_linked_worktrees {
            return Vec::from_iter(self.work_tree.clone());
        }
        let mut linked = linked_tops(&self.common_dir);
        linked.sort();
        let main = self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git") && !is_bare(&self.common_dir));
        main.map(Path::to_owned).into_iter().chain(linked).filter(|top| self.is_used_in(top)).collect()
    }

    /// Returns the top of a worktree that still exists and has `branch` checked out.
    pub fn worktree_on(&self, branch: &str) -> Option<PathBuf> {
        let is_on_it = |top: &PathBuf| {
            self.other_worktree(top)
                .and_then(|other| other.current_branch())
                .is_ok_and(|on| on.as_deref() == Some(branch))
        };
        self.work_trees().into_iter().find(is_on_it)
    }

    /// Adds a worktree at `dir` for a branch or a commit, without checking out any files. It replaces whatever git
    /// still remembers of an earlier worktree at `dir`.
    pub fn add_worktree(&self, dir: &Path, branch: &str) -> Result<()> {
        // The earlier worktree may have been moved by hand, and its `.git` file would still name its old git directory.
        // If the new worktree reused that name, the two would share an index. So an empty directory keeps the name
        // taken for a moment, and git adds a number to the new one's.
        let old_git_dir = self.common_dir.join("worktrees").join(dir.file_name().unwrap_or_default());
        let has_placeholder =
            old_git_dir.exists() && self.discard_worktree(dir).is_ok() && std::fs::create_dir_all(&old_git_dir).is_ok();
        let result = self.git(["worktree", "add", "-q", "-f", "-f", "--no-checkout"]).arg(dir).arg(branch).run();
        if has_placeholder {
            let _ = std::fs::remove_dir(old_git_dir);
        }
        result
    }

    /// Checks out the files of a worktree that [`Self::add_worktree`] has just added.
    pub fn fill_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["checkout", "-q", "-f", "--no-recurse-submodules"]).inside(dir).run_until_deadline()
    }

    /// Removes a worktree, even if it has uncommitted changes or is locked.
    pub fn discard_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "remove", "-f", "-f"]).arg(dir).run()
    }

    /// Deletes a local branch. Unlike `git update-ref -d`, this fails if the branch is checked out in any worktree.
    pub fn delete_branch(&self, branch: &str) -> Result<()> {
        self.git(["branch", "-q", "-D", branch]).run()
    }

    /// Connects a worktree to this clone again, after either of them has been moved by hand.
    pub fn repair_worktree(&self, dir: &Path) -> Result<()> {
        self.git(["worktree", "repair"]).arg(dir).run()
    }

    pub fn is_rebasing(&self) -> bool {
        ["rebase-merge", "rebase-apply"].iter().any(|mark| self.git_dir.join(mark).exists())
    }

    /// Whether a merge, a cherry-pick, a revert, a bisect or a rebase is in progress.
    pub fn is_amid_operation(&self) -> bool {
        let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START"];
        self.is_rebasing() || marks.iter().any(|mark| self.git_dir.join(mark).exists())
    }

    /// Checks out `commit`. If a branch is given, it is moved to `commit` and HEAD is put on it. Otherwise HEAD is
    /// detached.
    pub fn switch(&self, branch: Option<&str>, commit: ObjectId) -> Result<()> {
        let git = self.git(["switch", "-q", "--no-recurse-submodules"]);
        let git = match branch {
            Some(branch) => git.args(["--no-track", "-C", branch]),
            None => git.arg("--detach"),
        };
        let result = git.arg(commit.to_string()).run();
        // A failing post-checkout hook makes git fail although it has switched, so the state of HEAD decides.
        let has_switched = self.resolve("HEAD")? == Some(commit) && self.current_branch()?.as_deref() == branch;
        if has_switched { Ok(()) } else { result }
    }

    pub fn rename_branch(&self, old: &str, new: &str) -> Result<()> {
        self.git(["branch", "-m", old, new]).run()
    }

    /// Lists every tracked file, with paths from the top of the work tree.
    pub fn tracked(&self) -> Result<Vec<String>> {
        self.query(["ls-files", "-z", "--full-name", "--", ":/"]).fields()
    }

    /// Lists the tracked and the untracked files, but not the ignored ones, from the top of the work tree.
    pub fn unignored_files(&self) -> Result<Vec<String>> {
        self.at_top(self.query(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"]))
            .fields()
    }

    /// Lists the tracked files whose changes git has been told to overlook, by `assume-unchanged` or `skip-worktree`.
    pub fn unwatched(&self) -> Result<Vec<String>> {
        // Each entry is a letter, a space and the path. The letter is `H` for an ordinary file.
        let entries = self.query(["ls-files", "-v", "-z"]).fields()?;
        let unwatched = entries.iter().filter(|entry| !entry.starts_with('H'));
        Ok(unwatched.filter_map(|entry| entry.get(2..)).map(str::to_owned).collect())
    }
}
