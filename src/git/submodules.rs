//! Checking out the submodules of a lane's worktree, and telling whether they are safe to delete.

use std::path::{Path, PathBuf};

use super::command::Git;
use super::repo::Repo;
use crate::error::Result;
use crate::sys::files;

impl Repo {
    /// Checks out in the worktree `lane` every submodule that is checked out in the worktree `checkout`, recursively.
    /// Each is cloned from `checkout`, which needs no network and no credentials unless a commit is missing there.
    pub fn copy_submodules(&self, checkout: &Path, lane: &Path) -> Result<()> {
        if !lane.join(".gitmodules").is_file() {
            return Ok(());
        }
        let list_paths = ["config", "--file", ".gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"];
        let listing = self.git_in_lane(lane, &list_paths).text_if_found()?.unwrap_or_default();
        for (section, path) in listing.split('\0').filter_map(|entry| entry.split_once(".path\n")) {
            let source = checkout.join(path);
            let destination = lane.join(path);
            if !is_checked_out(&source) || !destination.is_dir() || is_checked_out(&destination) {
                continue;
            }
            self.clone_submodule(lane, section, path, &source)?;
            self.mark_starting_commits(&destination)?;
            self.copy_submodules(&source, &destination)?;
        }
        Ok(())
    }

    /// Starts a command in a lane's worktree, which takes the paths that it is given literally.
    fn git_in_lane(&self, lane: &Path, args: &[&str]) -> Git {
        self.git(args).inside(lane).env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// Clones the submodule at `path` from the directory `source`, or from its real URL if that fails. Its `section` in
    /// config is `submodule.<name>`.
    fn clone_submodule(&self, lane: &Path, section: &str, path: &str, source: &Path) -> Result<()> {
        let url_key = format!("{section}.url");
        self.git_in_lane(lane, &["submodule", "init", "--", path]).run()?;
        let update = self.git_in_lane(lane, &["submodule", "update", "--checkout", "--force", "--", path]);
        let local_attempt = update
            .clone()
            .env("ABCD_SOURCE", source)
            .setting_from_env(&url_key, "ABCD_SOURCE")
            .setting("protocol.file.allow=always")
            .run_until_deadline();

        // The new clone has `source` as its origin, and must get the real URL instead.
        let destination = lane.join(path);
        if let Some(url) = self.git_in_lane(lane, &["config", "--get", &url_key]).text_if_found()?
            && is_checked_out(&destination)
        {
            self.git(["config", "remote.origin.url", &url]).inside(&destination).run()?;
        }
        local_attempt.or_else(|_| update.run_until_deadline())
    }

    /// Makes remote-tracking refs for the HEAD and the tags of a new submodule. Those commits may be on no branch, and
    /// [`Self::submodules_are_safe_to_delete`] would then take them for work that was done in the lane.
    fn mark_starting_commits(&self, submodule: &Path) -> Result<()> {
        self.git(["fetch", "-q", "--no-tags", "--no-recurse-submodules"])
            .args([".", "+refs/tags/*:refs/remotes/abcd/tags/*"])
            .setting("protocol.file.allow=always")
            .inside(submodule)
            .run()?;
        self.git(["update-ref", "refs/remotes/abcd/start", "HEAD"]).inside(submodule).run()
    }

    /// Lists every tracked file, including those of submodules, with paths from the top of the work tree.
    pub fn tracked_with_submodules(&self) -> Result<Vec<String>> {
        self.at_top(self.query(["ls-files", "-z", "--recurse-submodules"])).fields()
    }

    /// Lists the submodules that are checked out, at any depth, with paths from the top of the work tree.
    pub fn checked_out_submodules(&self) -> Result<Vec<String>> {
        if !self.top_or_git_dir().join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let script = r#"printf '%s\0' "$displaypath""#;
        self.at_top(self.git(["submodule", "foreach", "--quiet", "--recursive", script])).fields()
    }

    /// Whether the submodules of the worktree `lane` can be deleted without losing a commit that exists nowhere else.
    pub fn submodules_are_safe_to_delete(&self, lane: &Path) -> Result<bool> {
        // In each submodule this prints an unpushed commit, if there is one, and then a marker.
        let script = "git rev-list --max-count=1 --all --not --remotes && echo safe";
        let output = self.git(["submodule", "foreach", "--quiet", "--recursive", script]).inside(lane).text()?;
        // A submodule that is not checked out cannot be looked at, but its repository may still have commits.
        let were_all_seen = output.lines().count() >= repositories_in(&self.git_dir.join("modules"));
        Ok(were_all_seen && output.lines().all(|line| line == "safe"))
    }
}

/// Counts the repositories of submodules under a `modules` directory. A submodule's name may have slashes in it.
fn repositories_in(dir: &Path) -> usize {
    let count = |entry: &PathBuf| {
        if entry.join("HEAD").is_file() { 1 + repositories_in(&entry.join("modules")) } else { repositories_in(entry) }
    };
    files::entries(dir).iter().map(count).sum()
}

fn is_checked_out(submodule: &Path) -> bool {
    submodule.join(".git").exists()
}
