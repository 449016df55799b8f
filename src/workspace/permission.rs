//! Whether an agent in this clone can reserve. Some hosted agents may push only a branch of their own, or nothing at
//! all.

use std::path::PathBuf;

use chrono::{TimeDelta, Utc};

use super::checkout::Checkout;
use crate::error::Result;
use crate::sys::files;
use crate::text::{parse_time, rfc3339};

/// How long agents are not asked to reserve after the remote has forbidden it. A reservation that succeeds ends that.
const FORBIDDEN_FOR: TimeDelta = TimeDelta::hours(1);
/// The account of Copilot's hosted agent, which may push only its own branch.
const HOSTED_COPILOT: &str = "copilot-swe-agent";

impl Checkout {
    fn forbidden_stamp(&self) -> PathBuf {
        self.repo.shared_state().join("forbidden-at")
    }

    /// Notes whether the remote has just forbidden a push of a reservation, or has accepted one.
    pub fn note_push_forbidden(&self, is_forbidden: bool) -> Result<()> {
        if is_forbidden {
            files::replace(&self.forbidden_stamp(), rfc3339(Utc::now()).as_bytes(), 0o644)
        } else {
            files::remove(&self.forbidden_stamp())
        }
    }

    /// Whether a push from this clone may use the network.
    pub fn checks_on_push(&self) -> Result<bool> {
        Ok(self.settings()?.checks_pushes()? && self.repo.is_installed())
    }

    /// Whether an agent can be expected to reserve from here, as far as the disk tells.
    pub fn agent_can_reserve(&self) -> Result<bool> {
        let config = self.repo.config()?;
        let forbidden_at = std::fs::read_to_string(self.forbidden_stamp()).ok().and_then(|text| parse_time(&text));
        let actor = std::env::var("GITHUB_ACTOR").ok();
        let mut accounts = [config.get("user.name"), config.get("user.email"), actor.as_deref()].into_iter().flatten();
        Ok(self.settings()?.can_reserve.get()?
            && config.remotes().contains(&self.remote()?.name())
            && forbidden_at.is_none_or(|at| Utc::now() - at > FORBIDDEN_FOR)
            && !accounts.any(|account| account.contains(HOSTED_COPILOT)))
    }
}
