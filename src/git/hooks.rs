//! Hooks that are defined in config, which git has from 2.54, and keeping hooks off our own calls.

use super::Config;
use super::command::Git;
use super::confined::is_confined;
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
        Ok(!is_off(CONFIG_HOOK) && !is_off("hook.pre-push") && !Git::is_before(HAS_CONFIG_HOOKS)?)
    }

    fn without_hooks(&self, git: Git, is_spared: impl Fn(&str, &str) -> bool) -> Result<Git> {
        let config = self.config()?;
        let sections = config
            .keys()
            .into_iter()
            .filter(|key| key.starts_with("hook."))
            .filter_map(|key| key.strip_suffix(".event"));
        let spared =
            sections.filter(|section| config.all(&format!("{section}.event")).any(|event| is_spared(section, event)));
        Ok(spared.fold(git, |git, section| {
            git.env("ABCD_FALSE", "false").setting_from_env(&format!("{section}.enabled"), "ABCD_FALSE")
        }))
    }

    /// For an agent no hook runs, and those in config do not mind `core.hooksPath`.
    pub(super) fn sparing_hooks(&self, git: Git) -> Result<Git> {
        self.without_hooks(git, |_, _| is_confined())
    }

    /// For a push of reservations. The shim spares it the hook behind it; this spares it those beside the gate.
    pub(super) fn gate_alone(&self, git: Git) -> Result<Git> {
        let git = if self.has_config_gate()? { git.setting("core.hooksPath=/dev/null") } else { git };
        self.without_hooks(git, |section, event| event == "pre-push" && section != CONFIG_HOOK && self.is_installed())
    }
}
