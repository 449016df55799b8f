//! The hooks directory: whose it is, putting the shim there, and taking it away.

mod advice;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Changes;
use super::git_config::Journal;
use super::shim::{self, PROGRAM};
use crate::error::{Code, Error, OnFile, Result};
use crate::gate::Mirror;
use crate::git::{CONFIG_HOOK, Remote};
use crate::local::Checkout;
use crate::sys::files;
use crate::sys::search_path::on_path;

const HOOK: &str = "pre-push";
const KEPT: &str = "pre-push.abcd-kept";
/// Where pre-commit moves a hook that it finds, overwriting whatever it moved there before.
const LEGACY: &str = "pre-push.legacy";
const LEGACY_COPY: &str = "pre-push.legacy.abcd-kept";
/// Where lefthook moves a hook that it finds, and never runs it.
const OLD: &str = "pre-push.old";
const LEFTHOOK_RC: &str = "./.lefthookrc";
const PROBE_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// This clone's private directory, where the shim may go.
    Clone,
    Husky,
    Lefthook,
    /// `core.hooksPath` names no directory, as `/dev/null` does.
    Nobody,
    /// Tracked, global, or holding a hook that calls the gate itself.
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
        let dir = checkout.repo.hooks_dir_of(&checkout.top)?;
        let dir = dir.canonicalize().unwrap_or(dir);
        let setting = repo.config()?.get("core.hookspath");
        let hook = text_of(&dir.join(HOOK));
        let is_movable = shim::is_shim(&hook) || !hook.contains(PROGRAM);
        // Husky's directory may have any name, and the scripts that it generates are in `_` below it.
        let owner = if setting.is_some_and(|path| path.contains(".husky") || path.ends_with("/_")) {
            Owner::Husky
        } else if dir.ancestors().find(|path| path.exists()).is_some_and(|path| !path.is_dir()) {
            Owner::Nobody
        } else if hook.contains("call_lefthook") {
            Owner::Lefthook
        } else if dir.starts_with(&repo.common_dir) && is_movable {
            Owner::Clone
        } else {
            Owner::Other
        };
        Ok(Self { checkout, dir, owner, is_relative: setting.is_some_and(|path| !path.starts_with(['/', '~'])) })
    }

    /// A path as it can be typed at the top of the work tree.
    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.checkout.top).unwrap_or(path).components().collect::<PathBuf>().display().to_string()
    }

    /// The file that lefthook's hooks source first, if its configuration names one.
    fn lefthook_rc(&self) -> Option<PathBuf> {
        let hook = text_of(&self.dir.join(HOOK));
        let word = hook.lines().find_map(|line| line.strip_prefix("[ -f ")?.split_once(" ] && . "))?.1;
        let path = shell_words::split(word).ok()?.pop()?;
        let at_home =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| Some(files::home()?.join(path.strip_prefix(home)?)));
        at_home.or_else(|| Some(self.checkout.top.join(path)))
    }

    /// The script that the user edits, where the shim cannot go.
    fn script(&self) -> PathBuf {
        match self.owner {
            Owner::Husky if self.dir.ends_with("_") => self.dir.with_file_name(HOOK),
            Owner::Lefthook => self.lefthook_rc().unwrap_or_else(|| self.checkout.top.join(LEFTHOOK_RC)),
            _ => self.dir.join(HOOK),
        }
    }

    /// The text of the hook, and of the scripts that it is known to lead to.
    fn chain(&self) -> String {
        [self.script(), self.dir.join(HOOK), self.dir.join(LEGACY)].iter().map(|path| text_of(path)).collect()
    }

    pub fn uses_lfs(&self) -> bool {
        let stored = files::entries(&self.checkout.repo.common_dir.join("lfs/objects"));
        text_of(&self.checkout.top.join(".gitattributes")).contains("filter=lfs") || !stored.is_empty()
    }

    fn launcher(&self) -> PathBuf {
        self.checkout.repo.shared_state().join(shim::LAUNCHER)
    }

    pub fn are_off(&self) -> bool {
        self.owner == Owner::Nobody
    }

    /// Whether pre-commit has moved the shim, and now runs its own hooks on reservations too.
    pub fn is_displaced(&self) -> bool {
        shim::is_shim(&text_of(&self.dir.join(LEGACY)))
    }

    pub fn is_present(&self) -> bool {
        files::is_executable(&self.dir.join(HOOK)) && self.chain().contains(PROGRAM)
    }

    /// Gives the real hook a push that the gate must refuse. That shows that the gate is reached, gets
    /// git's input and has its answer honoured, and no hook behind it runs.
    pub fn refuses_a_bad_push(&self) -> Result<bool> {
        let (in_config, is_present) = (self.checkout.repo.has_config_gate()?, self.is_present());
        let Some(known) = self.checkout.repo.resolve("HEAD")?.filter(|_| in_config || is_present) else {
            return Ok(in_config || is_present);
        };
        let line = format!(
            "(delete) {} {}doctor {known}\n",
            "0".repeat(known.to_string().len()),
            Remote::head(Remote::PREFIX)
        );
        let (hook, own) = (self.dir.join(HOOK), self.checkout.repo.config()?.get(&format!("{CONFIG_HOOK}.command")));
        let script = format!(r#"{} "$1" "$1""#, own.filter(|_| in_config).unwrap_or(r#""$0""#));
        let command = duct::cmd!("sh", "-c", script, &hook, self.checkout.remote()?.name())
            .dir(&self.checkout.top)
            .stdin_bytes(line);
        let ran = self.checkout.runner().capture(&command, PROBE_DEADLINE).on_file("run", &hook)?;
        Ok(!ran.succeeded() && [ran.stdout, ran.stderr].concat().contains("reservation not spent"))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.dir.join(from), self.dir.join(to)).on_file("move", &self.dir.join(from))
    }

    /// Says whether the gate is to be made a hook in config, since the file is not ours to edit.
    pub(super) fn install(&self, changes: &mut Changes, journal: &mut Journal) -> Result<bool> {
        let beside = std::env::current_exe()
            .ok()
            .map(|own| own.with_file_name(PROGRAM))
            .filter(|path| files::is_executable(path));
        let program = beside.or_else(|| on_path(PROGRAM)).ok_or_else(|| {
            Error::new(
                Code::Setup,
                format!("{PROGRAM} is neither beside git-abcd nor on PATH"),
                "install all three programs, with install.sh or `cargo install`",
            )
        })?;
        // Whether or not it is needed yet, since a manager and its lines may come with the next pull.
        let (launcher, text) = (self.launcher(), shim::launcher(&program));
        if text_of(&launcher) != text || !files::is_executable(&launcher) {
            changes.make(format!("write {}, by which a hook finds {PROGRAM}", self.shown(&launcher)), || {
                files::replace(&launcher, text.as_bytes(), 0o755)
            })?;
        }
        if self.checkout.repo.has_config_gate()? {
            return Ok(false);
        }
        if self.owner == Owner::Clone {
            return self.install_shim(&program, changes, journal).map(|()| false);
        }
        if self.refuses_a_bad_push()? {
            return Ok(false);
        }
        let is_free = self.checkout.repo.config()?.get(&format!("{CONFIG_HOOK}.event")).is_none();
        let in_config = self.owner != Owner::Nobody && is_free && self.checkout.repo.allows_config_gate()?;
        changes.to_do.extend((!in_config).then(|| self.advice()));
        Ok(in_config)
    }

    fn install_shim(&self, program: &Path, changes: &mut Changes, journal: &mut Journal) -> Result<()> {
        let (hook, kept) = (self.dir.join(HOOK), self.dir.join(KEPT));
        let present = text_of(&hook);
        let foreign = is_there(&hook) && !shim::is_shim(&present);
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
        let text = shim::text(program);
        if foreign {
            let result = if files::is_executable(&hook) {
                "it still runs, except on reservations"
            } else {
                "it is not executable, and still does not run"
            };
            changes.make(format!("keep your hook as {}; {result}", self.shown(&kept)), || {
                if let Some(legacy) =
                    files::read(&self.dir.join(LEGACY))?.filter(|_| files::is_executable(&self.dir.join(LEGACY)))
                {
                    files::replace(&self.dir.join(LEGACY_COPY), &legacy, 0o755)?;
                }
                self.rename(HOOK, KEPT)
            })?;
        }
        if present != text || !files::is_executable(&hook) {
            journal.made_hooks_dir |= !self.dir.exists();
            let write = || {
                files::replace(&hook, text.as_bytes(), 0o755)
                    .inspect_err(|_| drop(foreign.then(|| self.rename(KEPT, HOOK))))
            };
            changes.make(format!("write the hook {}", self.shown(&hook)), write)?;
        }
        if !changes.dry_run {
            changes.to_do.extend(self.lfs_advice()?);
        }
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
            Mirror::remove_beside(&dir);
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
        if !changes.changes.is_empty() && self.uses_lfs() && !is_there(&self.dir.join(HOOK)) {
            changes.to_do.push("run `git lfs update`, so that Git LFS has a hook of its own".to_owned());
        }
        if text_of(&self.script()).contains(PROGRAM) {
            changes.to_do.push(format!("remove the lines that call {PROGRAM} from {}", self.shown(&self.script())));
        }
        Ok(())
    }

    /// Says so when git finds the hook here but not in the worktree at `top`, and no guard stands in.
    pub fn missing_from(&self, top: &Path) -> Result<Option<String>> {
        let (config, is_guarded) = (self.checkout.repo.config()?, super::git_config::is_guarded(&self.checkout.repo)?);
        let dir = config.get("core.hookspath").filter(|_| {
            self.is_relative
                && self.is_present()
                && !is_guarded
                && !self.checkout.repo.has_config_gate().unwrap_or(false)
        });
        Ok(dir
            .filter(|dir| !top.join(dir).join(HOOK).exists())
            .map(|dir| format!("the worktree {} lacks the hook, because it has no {dir}/{HOOK}", top.display())))
    }
}
