//! The background fetch that agents' hooks start under `abcd.autoFetch`: when one is due, and how it stays out of the
//! way.
//!
//! An ordinary fetch of ours locks the tracking refs for as long as it takes, so a slow one in the background would
//! hold up an edit. This one takes no lock while it waits for the remote. It moves refs only afterwards, and only if
//! nobody else has moved them meanwhile, because their read may be the newer one.

use std::collections::HashMap;
use std::path::PathBuf;

use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::fetcher::{Fetcher, OtherBranches, Wants};
use crate::error::Result;
use crate::last_fetch::freshness::{self, Age};
use crate::object::ObjectId;
use crate::sys::files;
use crate::sys::lock::Access;
use crate::text::Time;
use crate::workspace::Checkout;

/// The pause after the first failure, unless `abcd.autoFetch` is longer. Each further failure doubles it.
const FIRST_PAUSE: TimeDelta = TimeDelta::minutes(1);
/// The pause stops growing once it is this long.
const LONGEST_PAUSE: TimeDelta = TimeDelta::hours(1);

/// The background fetches that have been started since the last one that succeeded. All worktrees share them.
#[derive(Serialize, Deserialize)]
pub struct Attempts {
    last_at: Time,
    count: u32,
}

impl Attempts {
    fn path(checkout: &Checkout) -> PathBuf {
        checkout.repo.shared_state().join("auto-fetch-v1.json")
    }

    fn read(checkout: &Checkout) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path(checkout)).ok()?).ok()
    }

    /// Returns how long to wait after the last attempt, if fetches are wanted every `interval`.
    fn pause(&self, interval: TimeDelta) -> TimeDelta {
        let doubled = interval.max(FIRST_PAUSE) * (1 << self.count.saturating_sub(1).min(10));
        doubled.min(LONGEST_PAUSE.max(interval))
    }

    /// Notes that an attempt is starting. It counts as a failure until [`Self::clear`] is called.
    pub fn add(checkout: &Checkout) -> Result<()> {
        let count = Self::read(checkout).map_or(1, |attempts| attempts.count.saturating_add(1));
        let attempts = serde_json::json!(Self { last_at: Utc::now(), count });
        files::replace(&Self::path(checkout), attempts.to_string().as_bytes(), 0o644)
    }

    pub fn clear(checkout: &Checkout) -> Result<()> {
        files::remove(&Self::path(checkout))
    }
}

/// Whether `abcd.autoFetch` is in force here, and the last fetch is older than it allows.
pub fn is_wanted(checkout: &Checkout) -> Result<bool> {
    let Some(interval) = checkout.settings()?.auto_fetch.get()? else { return Ok(false) };
    let is_too_old = Age::of(checkout)?.age_seconds.is_none_or(|seconds| seconds >= interval.num_seconds());
    Ok(is_too_old && checkout.repo.is_installed())
}

/// Whether a background fetch is wanted, and the pause after the last failure is over.
pub fn is_due(checkout: &Checkout) -> Result<bool> {
    let interval = checkout.settings()?.auto_fetch.get()?.unwrap_or_default();
    let is_paused =
        |attempts: Attempts| (TimeDelta::zero()..attempts.pause(interval)).contains(&(Utc::now() - attempts.last_at));
    Ok(is_wanted(checkout)? && !Attempts::read(checkout).is_some_and(is_paused))
}

impl Fetcher<'_> {
    /// Fetches the reservations, and the other branches if this clone takes them, without keeping anybody waiting.
    pub fn fetch_in_background(&self) -> Result<()> {
        let branches = self.branches_to_fetch()?;
        let before = self.own_refs(&branches)?;
        let fetched =
            self.download(&branches, Wants { branches: OtherBranches::IfPossible, ..Wants::default() }, false, false)?;

        let lock = self.view_lock(Access::Exclusive)?;
        if self.own_refs(&branches)? != before || Age::of(self.checkout)?.fetched_at > Some(fetched.began) {
            return Ok(());
        }
        self.store(&fetched, &branches, false, Some(&before))??;
        freshness::record(self.checkout, fetched.began, self.writes_in_work_tree)?;
        drop(lock);
        self.fetch_missing_objects().map(drop)
    }

    /// Returns where the tracking refs of the reservations and of `branches` are, by their full names.
    fn own_refs(&self, branches: &[String]) -> Result<HashMap<String, ObjectId>> {
        let repo = &self.checkout.repo;
        let remote = self.checkout.remote()?;
        let prefix = remote.view_prefix();
        let mut refs =
            HashMap::from_iter(repo.refs(&prefix)?.into_iter().map(|(name, id)| (format!("{prefix}{name}"), id)));
        for name in branches.iter().map(|name| remote.tracking(name)) {
            refs.extend(repo.resolve(&name)?.map(|id| (name, id)));
        }
        Ok(refs)
    }
}
