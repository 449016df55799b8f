//! Hooks that are defined in config, which git has from 2.54, and keeping hooks off our own calls.

use super::Config;
use super::command::Git;
use super::repo::Repo;
use crate::error::Result;

/// The section of our own.
pub const CONFIG_HOOK: &str = "hook.abcd";
const HAS_CONFIG_HOOKS: (u32, u32) = (2, 54);
/// An empty file in the shared state, since `install` may have nothing else to change.
pub const INSTALLED: &str = "installed";

impl Repo {
    /// Whether the person has run `install` in this clone. Before there was a mark, it left only its shim.
    pub fn is_installed(&self) -> bool {
        let has_shim = || {
            std::fs::read_to_string(self.common_dir.join("hooks/pre-push"))
                .is_ok_and(|hook| hook.contains("\n# git-abcd pre-push shim"))
        };
        self.shared_state().join(INSTALLED).exists() || has_shim()
    }

    /// Whether this git runs our gate as a hook from config.
    pub fn has_config_gate(&self) -> Result<bool> {
        Ok(self.config()?.get(&format!("{CONFIG_HOOK}.event")) == Some("pre-push") && self.allows_config_gate()?)
    }

    /// Whether it would, were the gate there. Neither switch stops the hook that is a file.
    pub fn allows_config_gate(&self) -> Result<bool> {
        let config = self.config()?;
        let is_off = |section| config.get(&format!("{section}.enabled")).and_then(Config::parse_bool) == Some(false);
        Ok(!is_off(CONFIG_HOOK) && !is_off("hook.pre-push") && !self.runner().git_is_before(HAS_CONFIG_HOOKS)?)
    }

    /// Keeps other pre-push hooks from running on a push of reservations, which has no code for them to check. Where
    /// our check is a hook file, the shim does that itself. This handles the hooks that git runs beside ours.
    pub(super) fn gate_alone(&self, mut git: Git) -> Result<Git> {
        if self.has_config_gate()? {
            git = git.setting("core.hooksPath=/dev/null");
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
