//! The instructions that `install` and `doctor` give the user when a hook would not run.

use super::HOOK;
use super::Hooks;
use super::KEPT_HOOK;
use super::LEFTHOOK_RC;
use super::Owner;
use super::PRE_COMMIT_LEGACY;
use super::entry_exists;
use super::read_text;
use crate::error::{Code, Error, Result};
use crate::setup::shim::{self, PROGRAM};
use crate::sys::files;
use crate::sys::search_path::on_path;

const RUN_INSTALL: &str = "run `git abcd install`";

impl Hooks<'_> {
    /// Returns what the user must do to make git run the pre-push check.
    pub fn advice(&self) -> String {
        if self.owner == Owner::Clone || self.checkout.repo.has_config_gate().unwrap_or(false) {
            return RUN_INSTALL.to_owned();
        }
        if self.are_off() {
            return "core.hooksPath turns all hooks off; unset it and run `git abcd install`, or run \
                    `git abcd install --guard`, which needs no hook"
                .to_owned();
        }
        let has_lines = read_text(&self.users_script()).contains(PROGRAM);
        if has_lines && let Some(advice) = self.why_lines_do_not_run() {
            return advice;
        }
        self.how_to_add_lines()
    }

    /// Explains why our lines, which the user has added, do not reach the pre-push check. Returns `None` if the best
    /// advice is to add them again.
    fn why_lines_do_not_run(&self) -> Option<String> {
        let hook = self.dir.join(HOOK);
        if on_path(PROGRAM).is_none() && !self.launcher().exists() {
            let script = self.display(&self.users_script());
            return Some(format!("{script} does not find {PROGRAM}; run `git abcd install`, or put it on PATH"));
        }
        if self.owner == Owner::Husky && !entry_exists(&hook) {
            return Some(format!(
                "husky has not made {} in this worktree; run `npx husky`, or `git abcd install --guard`, which covers \
                 every worktree",
                self.display(&hook)
            ));
        }
        if self.owner == Owner::Lefthook && self.lefthook_rc().is_none() {
            // The instructions for adding the lines also say how to make lefthook read them.
            return None;
        }
        if !files::is_executable(&hook) {
            return Some(format!(
                "git passes over a hook that is not executable; run `chmod +x {}`",
                shell_words::quote(&self.display(&hook))
            ));
        }
        None
    }

    /// Returns our lines, and says where they go in hooks that `install` must not edit.
    fn how_to_add_lines(&self) -> String {
        let script = self.display(&self.users_script());
        match self.owner {
            Owner::Lefthook if self.lefthook_rc().is_none() => format!(
                "lefthook owns the hooks here; put these lines in {script}:\n{}\n  \
                 Then add the line `rc: {LEFTHOOK_RC}` to lefthook.yml, and run `lefthook install`.",
                shim::sourced_lines()
            ),
            Owner::Lefthook => format!(
                "lefthook owns the hooks here; put these lines at the end of {script}:\n{}",
                shim::sourced_lines()
            ),
            Owner::Husky => format!(
                "husky owns the hooks here; put these lines at the top of {script}:\n{}",
                shim::lines(r#"sh -e "$0""#)
            ),
            _ if !entry_exists(&self.dir.join(HOOK)) => format!(
                "the hooks directory is shared, so it is left alone; create {script} with these lines, and make it \
                 executable:\n    #!/bin/sh\n{}",
                shim::lines(r#""$0""#)
            ),
            _ => format!(
                "{script} is shared or already calls the pre-push check, so it is left alone; put these lines at its top, after \
                 the `#!` line:\n{}\n  If it is no shell script, call it from one that has those lines.",
                shim::lines(r#""$0""#)
            ),
        }
    }

    /// Returns instructions if the shim keeps Git LFS's pre-push hook from running.
    ///
    /// `git lfs install` does not replace a hook that is not its own, and pushes then leave large files behind without
    /// a warning. The shim runs `git lfs pre-push` itself to make up for that. It does not if it has a hook of the
    /// user's to run, or if `lfs.storage` has moved the stored files to where the shim cannot find them.
    pub fn lfs_advice(&self) -> Result<Option<String>> {
        if self.owner != Owner::Clone || !self.uses_lfs() {
            return Ok(None);
        }
        let kept = self.dir.join(KEPT_HOOK);
        let legacy = self.dir.join(PRE_COMMIT_LEGACY);
        let has_users_hook = files::is_executable(&kept);
        let users_hook_runs_lfs = [&kept, &legacy].iter().any(|path| read_text(path).contains("lfs pre-push"));
        let shim_runs_lfs = !has_users_hook && self.checkout.repo.config()?.get("lfs.storage").is_none();
        if users_hook_runs_lfs || shim_runs_lfs {
            return Ok(None);
        }
        let fix = if shim::is_pre_commit(&read_text(&kept)) {
            how_to_write_lfs_hook(&self.display(&legacy))
        } else if has_users_hook {
            let kept = self.display(&kept);
            format!("add this line to {}:\n    git lfs pre-push \"$@\" || exit", shell_words::quote(&kept))
        } else {
            how_to_write_lfs_hook(&self.display(&kept))
        };
        Ok(Some(format!("Git LFS's hook does not run, so large files would not be pushed; {fix}")))
    }

    /// Returns a problem if our lines in the user's script can find the pre-push check only on PATH. Desktop clients
    /// often have a short PATH, so their pushes would go unchecked.
    pub fn short_path_problem(&self) -> Option<Error> {
        let script = self.users_script();
        let text = read_text(&script);
        let fix = if shim::has_lines_that_need_path(&text) {
            format!("replace them, and run `git abcd install`: {}", self.advice())
        } else if text.contains(PROGRAM) && !shim::is_shim(&text) && !self.launcher().exists() {
            RUN_INSTALL.to_owned()
        } else {
            return None;
        };
        let script = self.display(&script);
        let why =
            format!("the lines in {script} do nothing where {PROGRAM} is not on PATH, as in many desktop clients");
        Some(Error::new(Code::Setup, why, fix))
    }

    /// Returns a problem if the worktree is also a Jujutsu repository, because `jj git push` runs no hooks.
    pub fn jj_problem(&self) -> Option<Error> {
        if !self.checkout.top.join(".jj").is_dir() {
            return None;
        }
        Some(Error::new(
            Code::Setup,
            "this is also a jj repository, and `jj git push` runs no hook",
            "run `git abcd install --guard`, which jj's pushes do go through",
        ))
    }
}

/// Returns the command that makes the file at `path` a hook which runs Git LFS.
fn how_to_write_lfs_hook(path: &str) -> String {
    let path = shell_words::quote(path);
    format!("run:\n    printf '#!/bin/sh\\ngit lfs pre-push \"$@\"\\n' >>{path} && chmod +x {path}")
}
