//! The submodules of a lane.

use std::path::Path;

use super::repo::Repo;
use crate::error::Result;

impl Repo {
    /// Checks out in `lane` the submodules that `checkout` has, and theirs in turn. Each is cloned from there, which takes
    /// no network and no credentials unless a commit is missing.
    pub fn copy_submodules(&self, checkout: &Path, lane: &Path) -> Result<()> {
        if !lane.join(".gitmodules").is_file() {
            return Ok(());
        }
        let git = |args: &[&str]| self.git(args).inside(lane).env("GIT_LITERAL_PATHSPECS", "1");
        let listed = git(&["config", "--file", ".gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"])
            .answer()?
            .unwrap_or_default();
        for (section, path) in listed.split('\0').filter_map(|entry| entry.split_once(".path\n")) {
            let (source, copy, key) = (checkout.join(path), lane.join(path), format!("{section}.url"));
            if !source.join(".git").exists() || !copy.is_dir() || copy.join(".git").exists() {
                continue;
            }
            git(&["submodule", "init", "--", path]).run()?;
            let update = git(&["submodule", "update", "--checkout", "--force", "--", path]);
            let from_here = update.clone().env("ABCD_SOURCE", &source).setting_from_env(&key, "ABCD_SOURCE");
            let copied = from_here.setting("protocol.file.allow=always").run_until_deadline();
            if let Some(url) = git(&["config", "--get", &key]).answer()?.filter(|_| copy.join(".git").exists()) {
                self.git(["config", "remote.origin.url", &url]).inside(&copy).run()?;
            }
            copied.or_else(|_| update.run_until_deadline())?;
            // No branch need have this commit or those of the tags, and they must not pass for work done in the lane.
            self.git([
                "fetch",
                "-q",
                "--no-tags",
                "--no-recurse-submodules",
                ".",
                "+refs/tags/*:refs/remotes/abcd/tags/*",
            ])
            .setting("protocol.file.allow=always")
            .inside(&copy)
            .run()?;
            self.git(["update-ref", "refs/remotes/abcd/start", "HEAD"]).inside(&copy).run()?;
            self.copy_submodules(&source, &copy)?;
        }
        Ok(())
    }

    /// Whether the worktree's submodules can be looked at, and have no commit that only they know.
    pub fn submodules_are_spare(&self, lane: &Path) -> Result<bool> {
        let each = "git rev-list --max-count=1 --all --not --remotes && echo spare";
        let said = self.git(["submodule", "foreach", "--quiet", "--recursive", each]).inside(lane).text()?;
        Ok((!said.is_empty() || !self.git_dir.join("modules").exists()) && said.lines().all(|line| line == "spare"))
    }
}
