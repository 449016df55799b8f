//! Putting the shim and the launcher in place, and taking the shim away again. The user's own hook is never lost.

use std::fs;
use std::path::{Path, PathBuf};

use super::HOOK;
use super::Hooks;
use super::KEPT_HOOK;
use super::LEFTHOOK_OLD;
use super::Owner;
use super::PRE_COMMIT_LEGACY;
use super::PRE_COMMIT_LEGACY_BACKUP;
use super::entry_exists;
use super::read_text;
use crate::error::{Code, Error, OnFile, Result};
use crate::git::{CONFIG_HOOK, Journal};
use crate::push_check::Mirror;
use crate::setup::SetupReport;
use crate::setup::shim::{self, PROGRAM};
use crate::sys::files;
use crate::sys::paths::RealPath;
use crate::sys::search_path::{file_name_of, on_path};

impl Hooks<'_> {
    /// Makes git run the pre-push check, or tells the user how to.
    ///
    /// Returns true if the caller must add the check to git config, because the hook file is not ours to edit.
    pub(in crate::setup) fn install(&self, changes: &mut SetupReport, journal: &mut Journal) -> Result<bool> {
        let repo = &self.checkout.repo;
        let program = find_program()?;
        // The launcher may not be needed yet, but a hook manager and our lines for it can arrive with the next pull.
        self.write_launcher(&program, changes)?;
        if repo.has_config_gate()? {
            return Ok(false);
        }
        if self.owner == Owner::Clone {
            self.install_shim(&program, changes, journal)?;
            return Ok(false);
        }
        if self.refuses_a_bad_push()? {
            return Ok(false);
        }
        let is_config_name_free = repo.config()?.get(&format!("{CONFIG_HOOK}.event")).is_none();
        if !self.are_off() && is_config_name_free && repo.allows_config_gate()? {
            return Ok(true);
        }
        changes.to_do.push(self.advice());
        Ok(false)
    }

    fn write_launcher(&self, program: &Path, changes: &mut SetupReport) -> Result<()> {
        let launcher = self.launcher();
        let script = shim::launcher_script(program);
        if read_text(&launcher) == script && files::is_executable(&launcher) {
            return Ok(());
        }
        changes.make(format!("write {}, which tells hooks where {PROGRAM} is", self.display(&launcher)), || {
            files::replace(&launcher, script.as_bytes(), 0o755)
        })
    }

    /// Writes the shim as the pre-push hook. A hook of the user's is first moved to where the shim will run it.
    fn install_shim(&self, program: &Path, changes: &mut SetupReport, journal: &mut Journal) -> Result<()> {
        let hook = self.dir.join(HOOK);
        // On Windows, git runs `pre-push.exe` only if there is no `pre-push`. So the shim would silence that hook.
        let compiled = self.dir.join(file_name_of(HOOK));
        if compiled != hook && compiled.exists() && !hook.exists() {
            let message = format!("your hook {} would no longer run", self.display(&compiled));
            let hint = "rename it, write a script called pre-push beside it that runs it, and then install again";
            return Err(Error::new(Code::Setup, message, hint));
        }
        let current_script = read_text(&hook);
        let is_users_hook = entry_exists(&hook) && !shim::is_shim(&current_script);
        if self.pre_commit_moved_shim() {
            let legacy = self.display(&self.dir.join(PRE_COMMIT_LEGACY));
            changes.make(format!("take the shim out of {legacy}, where pre-commit moved it"), || {
                self.remove_shim(PRE_COMMIT_LEGACY)
            })?;
        } else if is_users_hook {
            self.require_no_other_kept_hook(&current_script)?;
        }
        if is_users_hook {
            self.keep_users_hook(changes)?;
        }
        let script = shim::shim_script(program);
        if current_script != script || !files::is_executable(&hook) {
            journal.made_hooks_dir |= !self.dir.exists();
            changes.make(format!("write the hook {}", self.display(&hook)), || {
                let written = files::replace(&hook, script.as_bytes(), 0o755);
                if written.is_err() && is_users_hook {
                    // Without the shim the user's hook would not run, so try to move it back.
                    let _ = self.rename(KEPT_HOOK, HOOK);
                }
                written
            })?;
        }
        if !changes.dry_run
            && let Some(advice) = self.lfs_advice()?
        {
            changes.to_do.push(advice);
        }
        Ok(())
    }

    /// Refuses if something has replaced the shim while a different hook of the user's was kept behind it. Keeping the
    /// new hook, whose text is `current_script`, would overwrite the old one.
    fn require_no_other_kept_hook(&self, current_script: &str) -> Result<()> {
        let kept = self.dir.join(KEPT_HOOK);
        if !entry_exists(&kept) || read_text(&kept) == current_script {
            return Ok(());
        }
        let hook = self.display(&self.dir.join(HOOK));
        Err(Error::new(
            Code::Setup,
            format!("{hook} was overwritten, and the hook from before it is still in {}", self.display(&kept)),
            format!("merge the two into {KEPT_HOOK}, delete {HOOK}, then run `git abcd install` again"),
        ))
    }

    /// Moves the user's hook to [`KEPT_HOOK`].
    fn keep_users_hook(&self, changes: &mut SetupReport) -> Result<()> {
        let effect = if files::is_executable(&self.dir.join(HOOK)) {
            "it still runs on your pushes, but not when git-abcd pushes a reservation"
        } else {
            "it is not executable, and still does not run"
        };
        changes.make(format!("keep your hook as {}; {effect}", self.display(&self.dir.join(KEPT_HOOK))), || {
            self.back_up_legacy_hook()?;
            self.rename(HOOK, KEPT_HOOK)
        })
    }

    /// Copies the hook that pre-commit once moved aside. The next `pre-commit install` would move the shim over it.
    fn back_up_legacy_hook(&self) -> Result<()> {
        let legacy = self.dir.join(PRE_COMMIT_LEGACY);
        if let Some(script) = files::read(&legacy)?
            && files::is_executable(&legacy)
        {
            files::replace(&self.dir.join(PRE_COMMIT_LEGACY_BACKUP), &script, 0o755)?;
        }
        Ok(())
    }

    /// Removes the shim and puts the user's hook back. Whatever only the user can undo is added to their steps.
    pub(in crate::setup) fn uninstall(&self, changes: &mut SetupReport, journal: &Journal) -> Result<()> {
        let common_dir = &self.checkout.repo.common_dir;
        // A hook manager may have pointed `core.hooksPath` elsewhere since the install, so look in `.git/hooks` too.
        for dir in [self.dir.clone(), common_dir.join("hooks")] {
            let is_private = dir.real_path().is_ok_and(|dir| dir.starts_with(common_dir));
            if is_private {
                Self { dir, ..*self }.restore_directory(changes, journal)?;
            }
        }

        let kept = self.dir.join(KEPT_HOOK);
        if entry_exists(&kept) {
            changes.to_do.push(format!(
                "{} is a hook of yours that no longer runs, because the shim was overwritten",
                self.display(&kept)
            ));
        }
        if !changes.changes.is_empty() && self.uses_lfs() && !entry_exists(&self.dir.join(HOOK)) {
            changes.to_do.push("run `git lfs update`, so that Git LFS has a hook of its own".to_owned());
        }
        let script = self.users_script();
        if read_text(&script).contains(PROGRAM) {
            changes.to_do.push(format!("remove the lines that call {PROGRAM} from {}", self.display(&script)));
        }
        Ok(())
    }

    /// Makes this hooks directory what it would be if `install` had never run.
    fn restore_directory(&self, changes: &mut SetupReport, journal: &Journal) -> Result<()> {
        Mirror::remove_beside(&self.dir);
        let kept = self.dir.join(KEPT_HOOK);
        // A hook manager may have renamed the shim.
        for name in [HOOK, PRE_COMMIT_LEGACY, LEFTHOOK_OLD] {
            let path = self.dir.join(name);
            if shim::is_shim(&read_text(&path)) {
                let action = if entry_exists(&kept) { "put your hook back as" } else { "remove the hook" };
                changes.make(format!("{action} {}", self.display(&path)), || self.remove_shim(name))?;
            }
        }
        // If somebody has deleted the shim, the user's hook must still come back.
        let hook = self.dir.join(HOOK);
        if entry_exists(&kept) && !entry_exists(&hook) {
            changes.make(format!("put your hook back as {}", self.display(&hook)), || self.remove_shim(HOOK))?;
        }
        if journal.made_hooks_dir {
            // The directory stays if anything else has been put in it.
            let _ = fs::remove_dir(&self.dir);
        }
        Ok(())
    }

    /// Replaces the shim in the file `shim_name` with the user's hook, or deletes it if the user had no hook.
    ///
    /// If a hook manager has renamed the shim, the user's hook gets that name. The manager would have renamed the
    /// user's hook in the same way.
    fn remove_shim(&self, shim_name: &str) -> Result<()> {
        let kept = self.dir.join(KEPT_HOOK);
        let users_hook = if shim_name == PRE_COMMIT_LEGACY && shim::is_pre_commit(&read_text(&kept)) {
            // The kept hook is pre-commit's own script, which pre-commit has since written again as `pre-push`.
            files::remove(&kept)?;
            PRE_COMMIT_LEGACY_BACKUP
        } else {
            KEPT_HOOK
        };
        if entry_exists(&self.dir.join(users_hook)) {
            self.rename(users_hook, shim_name)?;
        } else {
            files::remove(&self.dir.join(shim_name))?;
        }
        files::remove(&self.dir.join(PRE_COMMIT_LEGACY_BACKUP))
    }

    /// Renames a file within the hooks directory.
    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = self.dir.join(from);
        fs::rename(&from, self.dir.join(to)).on_file("move", &from)
    }
}

/// Finds `abcd-pre-push`. The one beside the running program is preferred to the one on PATH.
fn find_program() -> Result<PathBuf> {
    if let Ok(git_abcd) = std::env::current_exe() {
        let beside = git_abcd.with_file_name(file_name_of(PROGRAM));
        if files::is_executable(&beside) {
            return Ok(beside);
        }
    }
    on_path(PROGRAM).ok_or_else(|| {
        Error::new(
            Code::Setup,
            format!("{PROGRAM} is neither beside git-abcd nor on PATH"),
            "install all three programs, with install.sh or `cargo install`",
        )
    })
}
