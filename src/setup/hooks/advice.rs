//! What the person is told to do, where a hook would not run.

use super::{HOOK, Hooks, KEPT, LEFTHOOK_RC, LEGACY, Owner, is_there, text_of};
use crate::error::{Code, Error, Result};
use crate::setup::shim::{self, PROGRAM};
use crate::sys::files;
use crate::sys::search_path::on_path;

fn lfs_script(path: &str) -> String {
    let path = shell_words::quote(path);
    format!("run:\n    printf '#!/bin/sh\\ngit lfs pre-push \"$@\"\\n' >>{path} && chmod +x {path}")
}

impl Hooks<'_> {
    /// `git lfs install` leaves a hook that is not its own alone, and large files then stay behind unnoticed.
    /// The shim stands in for it, unless it has a hook of the user's to run or cannot find the stored files.
    pub fn lfs_advice(&self) -> Result<Option<String>> {
        let kept = self.dir.join(KEPT);
        let has_own = files::is_executable(&kept);
        let runs = [&kept, &self.dir.join(LEGACY)].iter().any(|path| text_of(path).contains("lfs pre-push"))
            || (!has_own && self.checkout.repo.config()?.get("lfs.storage").is_none());
        let advice = match shell_words::quote(&self.shown(&kept)) {
            _ if shim::is_pre_commit(&text_of(&kept)) => lfs_script(&self.shown(&self.dir.join(LEGACY))),
            path if has_own => format!("add this line to {path}:\n    git lfs pre-push \"$@\" || exit"),
            _ => lfs_script(&self.shown(&kept)),
        };
        Ok((self.owner == Owner::Clone && self.uses_lfs() && !runs)
            .then(|| format!("Git LFS's hook does not run, so large files would not be pushed; {advice}")))
    }

    /// What makes the hook run.
    pub fn advice(&self) -> String {
        let (script, hook) = (self.shown(&self.script()), self.dir.join(HOOK));
        let has_lines = text_of(&self.script()).contains(PROGRAM);
        match self.owner {
            Owner::Clone => "run `git abcd install`".to_owned(),
 _ if self.checkout.repo.has_config_gate().unwrap_or(false) => "run `git abcd install`".to_owned(),
            Owner::Nobody => "core.hooksPath turns all hooks off; unset it and run `git abcd install`, or run `git abcd install --guard`, which needs no hook".to_owned(),
            _ if has_lines && on_path(PROGRAM).is_none() && !self.launcher().exists() => {
                format!("{script} does not find {PROGRAM}; run `git abcd install`, or put it on PATH")
            }
            Owner::Husky if has_lines && !is_there(&hook) => format!(
                "husky has not made {} in this worktree; run `npx husky`, or `git abcd install --guard`, which covers every worktree",
                self.shown(&hook)
            ),
            Owner::Lefthook if self.lefthook_rc().is_none() => format!(
                "lefthook owns the hooks here; put these lines in {script}:\n{}\n  \
                 Then add the line `rc: {LEFTHOOK_RC}` to lefthook.yml, and run `lefthook install`.",
                shim::sourced_lines()
            ),
            _ if has_lines && !files::is_executable(&hook) => {
                format!("git passes over a hook that is not executable; run `chmod +x {}`", shell_words::quote(&self.shown(&hook)))
            }
            Owner::Lefthook => {
                format!("lefthook owns the hooks here; put these lines at the end of {script}:\n{}", shim::sourced_lines())
            }
            Owner::Husky => {
                format!("husky owns the hooks here; put these lines at the top of {script}:\n{}", shim::lines(r#"sh -e "$0""#))
            }
            Owner::Other if !is_there(&hook) => format!(
                "the hooks directory is shared, so it is left alone; create {script} with these lines, and make it executable:\n    #!/bin/sh\n{}",
                shim::lines(r#""$0""#)
            ),
            Owner::Other => format!(
                "{script} is shared or names the gate itself, so it is left alone; put these lines at its top, after the `#!` line:\n{}\n  \
                 If it is no shell script, call it from one that has those lines.",
                shim::lines(r#""$0""#)
            ),
        }
    }

    /// What keeps the gate from a desktop client's pushes, with the remedy.
    pub fn doubt_of_path(&self) -> Option<Error> {
        let (script, doubt) =
            (self.shown(&self.script()), |why: String, fix: String| Some(Error::new(Code::Setup, why, fix)));
        let why =
            format!("the lines in {script} do nothing where {PROGRAM} is not on PATH, as in many desktop clients");
        match text_of(&self.script()) {
            lines if shim::has_lines_for_path_alone(&lines) => {
                doubt(why, format!("replace them, and run `git abcd install`: {}", self.advice()))
            }
            lines if lines.contains(PROGRAM) && !shim::is_shim(&lines) && !self.launcher().exists() => {
                doubt(why, "run `git abcd install`".to_owned())
            }
            _ => None,
        }
    }

    pub fn doubt_of_jj(&self) -> Option<Error> {
        self.checkout.top.join(".jj").is_dir().then(|| {
            Error::new(
                Code::Setup,
                "this is also a jj repository, and `jj git push` runs no hook",
                "run `git abcd install --guard`, which jj's pushes do go through",
            )
        })
    }
}
