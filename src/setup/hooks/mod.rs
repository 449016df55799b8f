//! The clone's pre-push hook: making git run the pre-push check, beside whatever hooks the user has.
//!
//! What can be done depends on who owns the hooks directory. If it is the clone's own, `install` writes the shim there.
//! If it is shared or belongs to a hook manager, `install` adds a hook to git config, or tells the user which lines to
//! add. This file finds the [`Owner`] and answers questions about the hook. `install.rs` makes and undoes the changes,
//! and `advice.rs` has the instructions for the user.

mod advice;
mod install;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::shim::{self, PROGRAM};
use crate::error::{OnFile, Result};
use crate::git::remote_config::is_guarded;
use crate::git::{CONFIG_HOOK, Remote};
use crate::sys::files;
use crate::sys::paths::{PathStyle, RealPath, with_slashes};
use crate::sys::process::shell;
use crate::workspace::Checkout;

const HOOK: &str = "pre-push";
/// Where `install` moves the user's own hook. The shim runs it from there.
const KEPT_HOOK: &str = "pre-push.abcd-kept";
/// Where the hook manager pre-commit moves a hook that it finds, overwriting whatever it moved there before.
const PRE_COMMIT_LEGACY: &str = "pre-push.legacy";
/// Our backup of [`PRE_COMMIT_LEGACY`], in case pre-commit moves the shim over it.
const PRE_COMMIT_LEGACY_BACKUP: &str = "pre-push.legacy.abcd-kept";
/// Where lefthook moves a hook that it finds. It never runs that hook.
const LEFTHOOK_OLD: &str = "pre-push.old";
/// The `rc` file that we suggest to a lefthook user who has none.
const LEFTHOOK_RC: &str = "./.lefthookrc";
/// How long the hook may take to answer a test push.
const TEST_PUSH_TIMEOUT: Duration = Duration::from_secs(30);

/// Who the hooks directory belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// The directory is private to this clone, so the shim may go there.
    Clone,
    Husky,
    Lefthook,
    /// `core.hooksPath` does not name a directory. People set it to `/dev/null` to turn hooks off.
    Nobody,
    /// The directory is tracked or global, or the user's hook in it calls the pre-push check itself.
    Other,
}

impl Owner {
    /// Works out who owns the hooks directory `dir`. `hooks_path` is the value of `core.hooksPath`.
    fn of(dir: &Path, hooks_path: Option<&str>, common_dir: &Path) -> Self {
        // Husky's directory may have any name, and the scripts that it generates are in `_` below that.
        if hooks_path.is_some_and(|path| path.contains(".husky") || path.ends_with("/_")) {
            return Self::Husky;
        }
        let nearest_existing = dir.ancestors().find(|path| path.exists());
        // On Windows people use either of these names, and neither is a file there.
        let is_null = hooks_path.is_some_and(|path| path == "/dev/null" || path.eq_ignore_ascii_case("nul"));
        if is_null || nearest_existing.is_some_and(|path| !path.is_dir()) {
            return Self::Nobody;
        }
        let hook = read_text(&dir.join(HOOK));
        if hook.contains("call_lefthook") {
            return Self::Lefthook;
        }
        let calls_check_itself = hook.contains(PROGRAM) && !shim::is_shim(&hook);
        if dir.starts_with(common_dir) && !calls_check_itself { Self::Clone } else { Self::Other }
    }
}

/// The directory in which git looks for a worktree's hooks.
pub struct Hooks<'a> {
    checkout: &'a Checkout,
    dir: PathBuf,
    owner: Owner,
    /// Whether `core.hooksPath` is a relative path, which gives each worktree a hooks directory of its own.
    pub is_relative: bool,
}

impl<'a> Hooks<'a> {
    pub fn find(checkout: &'a Checkout) -> Result<Self> {
        let repo = &checkout.repo;
        let dir = repo.hooks_dir_of(&checkout.top)?;
        let dir = dir.real_path().unwrap_or(dir);
        let hooks_path = repo.config()?.get("core.hookspath");
        let owner = Owner::of(&dir, hooks_path, &repo.common_dir);
        let is_relative = hooks_path.is_some_and(|path| !path.starts_with('~') && !PathStyle::NATIVE.is_rooted(path));
        Ok(Self { checkout, dir, owner, is_relative })
    }

    /// Formats a path for a message, as the user could type it at the top of the work tree.
    fn display(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.checkout.top).unwrap_or(path);
        // Going through the components drops a `.` in the middle of the path.
        PathStyle::NATIVE.with_slashes(&PathBuf::from_iter(relative.components()).to_string_lossy()).into_owned()
    }

    /// Returns the `rc` file that lefthook's hooks source first, if lefthook's configuration names one.
    fn lefthook_rc(&self) -> Option<PathBuf> {
        // Lefthook writes the line `[ -f <file> ] && . <file>` into each hook.
        let hook = read_text(&self.dir.join(HOOK));
        let (_, sourced) = hook.lines().find_map(|line| line.strip_prefix("[ -f ")?.split_once(" ] && . "))?;
        let path = shell_words::split(sourced).ok()?.pop()?;
        let below_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| path.strip_prefix(prefix));
        if let Some(below_home) = below_home
            && let Some(home) = files::home()
        {
            return Some(home.join(below_home));
        }
        Some(self.checkout.top.join(path))
    }

    /// Returns the script to which the user adds our lines, where the shim cannot be used.
    fn users_script(&self) -> PathBuf {
        match self.owner {
            Owner::Husky if self.dir.ends_with("_") => self.dir.with_file_name(HOOK),
            Owner::Lefthook => self.lefthook_rc().unwrap_or_else(|| self.checkout.top.join(LEFTHOOK_RC)),
            _ => self.dir.join(HOOK),
        }
    }

    fn launcher(&self) -> PathBuf {
        self.checkout.repo.shared_state().join(shim::LAUNCHER)
    }

    /// Whether the repository uses Git LFS, going by its top `.gitattributes` and by the files that LFS has stored.
    pub fn uses_lfs(&self) -> bool {
        let attributes = read_text(&self.checkout.top.join(".gitattributes"));
        let stored = files::entries(&self.checkout.repo.common_dir.join("lfs/objects"));
        attributes.contains("filter=lfs") || !stored.is_empty()
    }

    /// Whether `core.hooksPath` turns all hooks off.
    pub fn are_off(&self) -> bool {
        self.owner == Owner::Nobody
    }

    /// Whether pre-commit has moved the shim aside. It then runs its own checks on pushes of reservations too.
    pub fn pre_commit_moved_shim(&self) -> bool {
        shim::is_shim(&read_text(&self.dir.join(PRE_COMMIT_LEGACY)))
    }

    /// Whether the hook file is executable and names the pre-push check, either itself or in a script that it is known
    /// to call.
    fn hook_file_names_check(&self) -> bool {
        let hook = self.dir.join(HOOK);
        if !files::is_executable(&hook) {
            return false;
        }
        let scripts = [self.users_script(), hook, self.dir.join(PRE_COMMIT_LEGACY)];
        scripts.iter().any(|script| read_text(script).contains(PROGRAM))
    }

    /// Tests the real hook, by running it on a push that the pre-push check must refuse.
    ///
    /// A refusal shows that the check is reached, that it gets git's input, and that its answer is honoured. It also
    /// means that none of the user's hooks behind the check runs. Nothing is pushed.
    pub fn refuses_a_bad_push(&self) -> Result<bool> {
        let repo = &self.checkout.repo;
        let is_in_config = repo.has_config_gate()?;
        let looks_installed = is_in_config || self.hook_file_names_check();
        // The test needs a commit to name. Without any, a hook that looks installed is trusted.
        let Some(commit) = repo.resolve("HEAD")? else { return Ok(looks_installed) };
        if !looks_installed {
            return Ok(false);
        }
        // This is the line that git gives a hook for deleting a reservation's branch.
        let null_id = "0".repeat(commit.to_string().len());
        let deletion = format!("(delete) {null_id} {}doctor {commit}\n", Remote::head(Remote::PREFIX));
        let hook = self.dir.join(HOOK);
        let run_hook = match repo.config()?.get(&format!("{CONFIG_HOOK}.command")) {
            Some(command) if is_in_config => command,
            _ => r#""$0""#,
        };
        // The shell gets the hook file as `$0`. The remote's name is `$1`, and is passed as the remote's URL too.
        let script = format!(r#"{run_hook} "$1" "$1""#);
        // The shim finds its own directory by the last forward slash.
        let hook_for_shell = with_slashes(&hook).map_or_else(|| hook.clone(), |hook| hook.into_owned().into());
        let command = shell([
            OsStr::new("-c"),
            script.as_ref(),
            hook_for_shell.as_ref(),
            self.checkout.remote()?.name().as_ref(),
        ])
        .dir(&self.checkout.top)
        .stdin_bytes(deletion);
        let finished = self.checkout.runner().capture(&command, TEST_PUSH_TIMEOUT).on_file("run", &hook)?;
        // Any script on the way may fail with any exit code, so only the output shows that our check refused.
        Ok(!finished.succeeded() && [finished.stdout, finished.stderr].concat().contains(crate::push_check::NOT_SPENT))
    }

    /// Returns a message if git finds the hook in this worktree but not in the worktree at `top`. That can happen when
    /// `core.hooksPath` is relative. It does not matter if the guard or a hook in config covers every worktree.
    pub fn missing_from(&self, top: &Path) -> Result<Option<String>> {
        let repo = &self.checkout.repo;
        if is_guarded(repo)? || !self.is_relative || !self.hook_file_names_check() {
            return Ok(None);
        }
        let Some(dir) = repo.config()?.get("core.hookspath") else { return Ok(None) };
        if repo.has_config_gate().unwrap_or(false) || top.join(dir).join(HOOK).exists() {
            return Ok(None);
        }
        Ok(Some(format!("the worktree {} lacks the hook, because it has no {dir}/{HOOK}", top.display())))
    }
}

/// Returns a file's text. A file that is missing or cannot be read counts as empty.
fn read_text(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether anything is at `path`. Unlike [`Path::exists`], this counts a symlink whose target is missing.
fn entry_exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
