//! How our pre-push check is installed in a clone, and keeping the user's other hooks off our own pushes.
//!
//! The check is either a small script at `hooks/pre-push`, called the shim, or a hook that is defined in git's config.
//! Git has such config hooks from 2.54.

use super::Config;
use super::command::Git;
use super::repo::Repo;
use crate::error::Result;
use crate::sys::NO_DIRECTORY;

/// The config section that defines our pre-push check as a config hook.
pub const CONFIG_HOOK: &str = "hook.abcd";
/// The first version of git that runs hooks from config.
const FIRST_WITH_CONFIG_HOOKS: (u32, u32) = (2, 54);
/// The name of an empty file in [`Repo::shared_state`] that shows that `install` has been run. It is needed because
/// `install` may have nothing else to change.
pub const INSTALLED: &str = "installed";

impl Repo {
    /// Whether the person has run `install` in this clone.
    pub fn is_installed(&self) -> bool {
        if self.shared_state().join(INSTALLED).exists() {
            return true;
        }
        // A clone that was set up by an older version has only the shim to show for it.
        let hook = std::fs::read_to_string(self.common_dir.join("hooks/pre-push"));
        hook.is_ok_and(|script| script.contains("\n# git-abcd pre-push shim"))
    }

    /// Whether our pre-push check is defined as a config hook, and this git will run it.
    pub fn has_config_gate(&self) -> Result<bool> {
        let is_defined = self.config()?.get(&format!("{CONFIG_HOOK}.event")) == Some("pre-push");
        Ok(is_defined && self.allows_config_gate()?)
    }

    /// Whether this git would run our pre-push check if it were defined as a config hook. The user can prevent that
    /// with `hook.abcd.enabled` or `hook.pre-push.enabled`. Neither setting stops a hook that is a file.
    pub fn allows_config_gate(&self) -> Result<bool> {
        let config = self.config()?;
        let is_off = |section| config.get(&format!("{section}.enabled")).and_then(Config::parse_bool) == Some(false);
        if is_off(CONFIG_HOOK) || is_off("hook.pre-push") {
            return Ok(false);
        }
        Ok(!self.runner().git_is_before(FIRST_WITH_CONFIG_HOOKS)?)
    }

    /// Keeps other pre-push hooks from running on a push of reservations, which has no code for them to check. Where
    /// our check is a hook file, the shim does that itself. This handles the hooks that git runs beside ours.
    pub(super) fn with_only_our_check(&self, mut git: Git) -> Result<Git> {
        if self.has_config_gate()? {
            git = git.setting(&format!("core.hooksPath={NO_DIRECTORY}"));
        }
        let config = self.config()?;
        for section in config.hook_sections() {
            let is_pre_push = config.all(&format!("{section}.event")).any(|event| event == "pre-push");
            if is_pre_push && section != CONFIG_HOOK && self.is_installed() {
                git = git.without_config_hook(section);
            }
        }
        Ok(git)
    }
}
