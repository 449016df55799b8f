//! The hooks directory: whose it is, putting the shim there, and taking it away.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Changes;
use super::git_config::Journal;
use super::shim::{self, PROGRAM};
use crate::claim::record::BRANCH_PREFIX;
use crate::error::{Code, Error, OnFile, Result};
use crate::remote::Checkout;
use crate::{files, process};

const HOOK: &str = "pre-push";
const KEPT: &str = "pre-push.abcd-kept";
/// Where pre-commit moves a hook that it finds, overwriting whatever it moved there before.
const LEGACY: &str = "pre-push.legacy";
const LEGACY_COPY: &str = "pre-push.legacy.abcd-kept";
/// Where lefthook moves a hook that it finds, and never runs it.
const OLD: &str = "pre-push.old";
const PROBE_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// This clone's private directory, where the shim may go.
    Clone,
    Husky,
    Lefthook,
    /// Tracked, global, or holding a hook that cannot be moved.
    Other,
}

pub struct Hooks<'a> {
    checkout: &'a Checkout,
    dir: PathBuf,
    owner: Owner,
    /// Whether each worktree has a directory of its own.
    pub is_relative: bool,
}

fn text_of(path: &Path) -> String {
    fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

impl<'a> Hooks<'a> {
    pub fn find(checkout: &'a Checkout) -> Result<Self> {
        let repo = &checkout.repo;
        let dir = PathBuf::from(repo.git(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).text()?);
        let setting = repo.config()?.get("core.hookspath");
        let hook = text_of(&dir.join(HOOK));
        let owner = if setting.is_some_and(|path| path.contains(".husky")) {
            Owner::Husky
        } else if hook.contains("call_lefthook") {
            Owner::Lefthook
        } else if dir.starts_with(&repo.common_dir) && (shim::is_shim(&hook) || shim::call_of(&hook).is_some()) {
            Owner::Clone
        } else {
            Owner::Other
        };
        Ok(Self { checkout, dir, owner, is_relative: setting.is_some_and(|path| !path.starts_with(['/', '~'])) })
    }

    /// A path as it can be typed at the top of the work tree.
    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.checkout.top).unwrap_or(path).display().to_string()
    }

    /// The script that the user edits, where the shim cannot go.
    fn script(&self) -> PathBuf {
        match self.owner {
            Owner::Husky if self.dir.ends_with("_") => self.dir.with_file_name(HOOK),
            Owner::Lefthook => self.checkout.top.join(".lefthook/pre-push/abcd.sh"),
            _ => self.dir.join(HOOK),
        }
    }

    /// The text of everything that a push may run.
    fn chain(&self) -> String {
        let top = &self.checkout.top;
        let mut paths = vec![self.script(), self.dir.join(HOOK), self.dir.join(LEGACY)];
        if paths.iter().any(|path| shim::is_shim(&text_of(path))) {
            paths.push(self.dir.join(KEPT));
        }
        if self.owner == Owner::Lefthook {
            paths.extend(files::entries(&top.join(".lefthook/pre-push")));
            paths.extend(
                files::entries(top)
                    .into_iter()
                    .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains("lefthook"))),
            );
        }
        paths.iter().map(|path| text_of(path)).collect()
    }

    pub fn uses_lfs(&self) -> bool {
        let stored = files::entries(&self.checkout.repo.common_dir.join("lfs/objects"));
        text_of(&self.checkout.top.join(".gitattributes")).contains("filter=lfs") || !stored.is_empty()
    }

    /// `git lfs install` leaves a hook that is not its own alone, and large files then stay behind unnoticed.
    pub fn lfs_advice(&self) -> Option<String> {
        let kept = self.dir.join(KEPT);
        let advice = match shell_words::quote(&self.shown(&kept)) {
            path if is_there(&kept) => format!("add this line to {path}:\n    git lfs pre-push \"$@\" || exit"),
            path => format!("run:\n    printf '#!/bin/sh\\ngit lfs pre-push \"$@\"\\n' >{path} && chmod +x {path}"),
        };
        (self.owner == Owner::Clone && self.uses_lfs() && !self.chain().contains("lfs pre-push"))
            .then(|| format!("Git LFS's hook does not run, so large files would not be pushed; {advice}"))
    }

    /// What makes the hook run.
    pub fn advice(&self) -> String {
        let script = self.shown(&self.script());
        match self.owner {
            Owner::Clone => "run `git abcd install`".to_owned(),
            Owner::Husky => format!(
                "husky owns the hooks here; put these lines at the top of {script}:\n{}",
                shim::lines(r#"sh -e "$0""#)
            ),
            Owner::Lefthook => format!(
                "lefthook owns the hooks here; create {script} with these lines:\n{}\n  Move your pre-push commands below them, so that \
                 reservations are spared them, and let lefthook.yml say:\n    pre-push:\n      scripts:\n        abcd.sh:\n          runner: sh -e\n          use_stdin: true",
                shim::lines(r#"sh -e "$0""#)
            ),
            Owner::Other => format!(
                "{script} is shared or cannot be moved, so it is left alone; put these lines at its top, after `#!/bin/sh`, and make it executable:\n{}\n  \
                 If it is no shell script, call it from one that has those lines.",
                shim::lines(r#""$0""#)
            ),
        }
    }

    /// Whether pre-commit has moved the shim, and now runs its own hooks on reservations too.
    pub fn is_displaced(&self) -> bool {
        shim::is_shim(&text_of(&self.dir.join(LEGACY)))
    }

    pub fn is_present(&self) -> bool {
        process::is_executable(&self.dir.join(HOOK)) && self.chain().contains(PROGRAM)
    }

    /// Gives the real hook a push that the gate must refuse. That shows that the gate is reached, gets
    /// git's input and has its answer honoured, and no hook behind it runs.
    pub fn refuses_a_bad_push(&self) -> Result<bool> {
        let Some(known) = self.checkout.repo.resolve("HEAD")?.filter(|_| self.is_present()) else {
            return Ok(self.is_present());
        };
        let line = format!("(delete) {} {BRANCH_PREFIX}doctor {known}\n", "0".repeat(known.to_string().len()));
        let hook = self.dir.join(HOOK);
        let command = duct::cmd!("sh", "-c", r#""$0" origin origin"#, &hook).dir(&self.checkout.top).stdin_bytes(line);
        let ran = process::capture(&command, Some(PROBE_DEADLINE)).on_file("run", &hook)?;
        Ok(!ran.succeeded() && [ran.stdout, ran.stderr].concat().contains("reservation not spent"))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.dir.join(from), self.dir.join(to)).on_file("move", &self.dir.join(from))
    }

    pub(super) fn install(&self, changes: &mut Changes, journal: &mut Journal) -> Result<()> {
        const FORCE: &str = "the hook refuses force pushes; to allow them on some branches: `git config --add abcd.allowRewrite 'feature/*'`";
        if self.owner != Owner::Clone {
            if !self.refuses_a_bad_push()? {
                changes.to_do.push(self.advice());
                changes.notes.push(FORCE.to_owned());
            }
            return Ok(());
        }
        let beside = std::env::current_exe()
            .ok()
            .map(|own| own.with_file_name(PROGRAM))
            .filter(|path| process::is_executable(path));
        let program = beside.or_else(|| process::on_path(PROGRAM));
        let program = program.ok_or_else(|| {
            Error::new(
                Code::Setup,
                format!("{PROGRAM} is neither beside git-abcd nor on PATH"),
                "install all three programs, with install.sh or `cargo install`",
            )
        })?;
        let (hook, kept) = (self.dir.join(HOOK), self.dir.join(KEPT));
        let present = text_of(&hook);
        let foreign = is_there(&hook) && !shim::is_shim(&present);
        if foreign && present.contains(PROGRAM) {
            changes.notes.push(format!("{} calls {PROGRAM} itself, and is left alone", self.shown(&hook)));
            return Ok(());
        }
        if self.is_displaced() {
            changes.make(
                format!("take the shim out of {}, where pre-commit moved it", self.shown(&self.dir.join(LEGACY))),
                || self.remove_shim(LEGACY),
            )?;
        } else if foreign && is_there(&kept) && text_of(&kept) != present {
            let message = format!(
                "{} was overwritten, and the hook from before it is still in {}",
                self.shown(&hook),
                self.shown(&kept)
            );
            return Err(Error::new(
                Code::Setup,
                message,
                format!("merge the two into {KEPT}, delete {HOOK}, then run `git abcd install` again"),
            ));
        }
        let call =
            shim::call_of(&text_of(if foreign { &hook } else { &kept })).unwrap_or_else(|| r#""$kept""#.to_owned());
        let text = shim::text(&program, &call);
        if foreign {
            changes.make(
                format!("keep your hook as {}; it still runs, except on reservations", self.shown(&kept)),
                || {
                    if let Some(legacy) =
                        files::read(&self.dir.join(LEGACY))?.filter(|_| process::is_executable(&self.dir.join(LEGACY)))
                    {
                        files::replace(&self.dir.join(LEGACY_COPY), &legacy, 0o755)?;
                    }
                    self.rename(HOOK, KEPT)
                },
            )?;
        }
        if present != text || !process::is_executable(&hook) {
            journal.made_hooks_dir |= !self.dir.exists();
            let write = || {
                files::replace(&hook, text.as_bytes(), 0o755)
                    .inspect_err(|_| drop(foreign.then(|| self.rename(KEPT, HOOK))))
            };
            changes.make(format!("write the hook {}", self.shown(&hook)), write)?;
            changes.notes.push(FORCE.to_owned());
        }
        changes.to_do.extend(self.lfs_advice());
        Ok(())
    }

    /// Puts the kept hook where the shim is, which is where a hook manager would have moved it too.
    fn remove_shim(&self, at: &str) -> Result<()> {
        let heir = if at == LEGACY && shim::is_pre_commit(&text_of(&self.dir.join(KEPT))) {
            // pre-commit has written that script afresh.
            files::remove(&self.dir.join(KEPT))?;
            LEGACY_COPY
        } else {
            KEPT
        };
        if is_there(&self.dir.join(heir)) { self.rename(heir, at) } else { files::remove(&self.dir.join(at)) }?;
        files::remove(&self.dir.join(LEGACY_COPY))
    }

    pub(super) fn uninstall(&self, changes: &mut Changes, journal: &Journal) -> Result<()> {
        // A hook manager may have pointed core.hooksPath elsewhere since.
        let dirs = [self.dir.clone(), self.checkout.repo.common_dir.join("hooks")];
        for dir in dirs
            .into_iter()
            .filter(|dir| dir.canonicalize().is_ok_and(|dir| dir.starts_with(&self.checkout.repo.common_dir)))
        {
            let here = Self { dir, ..*self };
            for name in [HOOK, LEGACY, OLD].into_iter().filter(|name| shim::is_shim(&text_of(&here.dir.join(name)))) {
                let verb = if is_there(&here.dir.join(KEPT)) { "put your hook back as" } else { "remove the hook" };
                changes.make(format!("{verb} {}", self.shown(&here.dir.join(name))), || here.remove_shim(name))?;
            }
            if is_there(&here.dir.join(KEPT)) && !is_there(&here.dir.join(HOOK)) {
                changes.make(format!("put your hook back as {}", self.shown(&here.dir.join(HOOK))), || {
                    here.remove_shim(HOOK)
                })?;
            }
            if journal.made_hooks_dir {
                // It stays if anything else has been put there.
                let _ = fs::remove_dir(&here.dir);
            }
        }
        if is_there(&self.dir.join(KEPT)) {
            changes.to_do.push(format!(
                "{} is a hook of yours that no longer runs, because the shim was overwritten",
                self.shown(&self.dir.join(KEPT))
            ));
        }
        if text_of(&self.script()).contains(PROGRAM) {
            changes.to_do.push(format!("remove the lines that call {PROGRAM} from {}", self.shown(&self.script())));
        }
        Ok(())
    }

    /// Says so when git finds the hook here but not in the worktree at `top`, and no guard stands in.
    pub fn missing_from(&self, top: &Path) -> Result<Option<String>> {
        let config = self.checkout.repo.config()?;
        let dir = config
            .get("core.hookspath")
            .filter(|_| self.is_relative && self.is_present() && !super::git_config::is_guarded(config));
        Ok(dir
            .filter(|dir| !top.join(dir).join(HOOK).exists())
            .map(|dir| format!("the worktree {} lacks the hook, because it has no {dir}/{HOOK}", top.display())))
    }
}
