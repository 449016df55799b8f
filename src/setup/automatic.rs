//! What `install` does and says about the network: its one fetch, and the settings that will use it by themselves.

use std::time::Duration;

use super::SetupReport;
use crate::error::Result;
use crate::fetch::{Fetcher, OtherBranches, Wants};
use crate::git::Config;
use crate::sys::deadline::Deadline;
use crate::text::{decode, join};
use crate::workspace::{Checkout, Edits, TEAM_FILE};

/// How long `install` waits for the remote.
const PATIENCE: Duration = Duration::from_secs(20);

/// Fetches once, so that a new clone does not start blind. `install` succeeds without that.
pub fn fetch_once(checkout: &Checkout, changes: &mut SetupReport) {
    let fetch = || {
        let hurried = Checkout::open(&checkout.runner().until(Deadline::after(PATIENCE)), &checkout.top)?;
        let mut fetcher = Fetcher::new(&hurried, |_| ())?;
        fetcher.writes_in_work_tree = false;
        fetcher.fetch(Wants { branches: OtherBranches::IfPossible, ..Wants::default() }).map(drop)
    };
    if let Err(cause) = fetch() {
        let why = cause.message.lines().next().unwrap_or_default();
        changes.notes.push(format!("{why}, so the reservations may be out of date; `git abcd peers` fetches them"));
    }
    checkout.forget_settings();
}

/// Says which of the settings that use the network by themselves are active in this clone, and which will be once the
/// team file in the work tree has been merged.
pub fn note_active_settings(checkout: &Checkout, changes: &mut SetupReport) -> Result<()> {
    let settings = checkout.settings()?;
    let unmerged_file = match std::fs::read(checkout.top.join(TEAM_FILE)) {
        Ok(bytes) if settings.team_file.is_none() => Config::parse_text(checkout.runner(), &decode(&bytes))?.ok(),
        _ => None,
    };
    let team_file = settings.team_file.as_ref().and_then(|file| file.config.as_ref().ok()).or(unmerged_file.as_ref());

    let mut active = Vec::new();
    let mut pending = Vec::new();
    let mut turned_off = Vec::new();
    for (key, is_active, effect) in [
        ("abcd.checkOnPush", settings.check_on_push.get().unwrap_or(false), "a push looks for conflicts"),
        ("abcd.reserveOnPush", settings.reserve_on_push.get().unwrap_or(false), "a push reserves its branch"),
        (
            "abcd.autoFetch",
            settings.auto_fetch.get().is_ok_and(|every| every.is_some()),
            "agents' hooks fetch in the background",
        ),
        (
            "abcd.edits",
            settings.edits.get().is_ok_and(|edits| edits == Edits::Reserve),
            "an agent's edit reserves its file",
        ),
    ] {
        let name = key.to_lowercase();
        let is_on = |value: &str| {
            if key == "abcd.edits" {
                value.eq_ignore_ascii_case("reserve")
            } else {
                Config::parse_bool(value) != Some(false)
            }
        };
        let is_wanted_by_team = team_file.and_then(|file| file.get(&name)).is_some_and(is_on);
        if is_active {
            active.push(format!("{effect} ({key})"));
        } else if is_wanted_by_team && checkout.repo.config()?.get(&name).is_some() {
            turned_off.push(key);
        } else if is_wanted_by_team {
            pending.push(format!("{effect} ({key})"));
        }
    }
    if !active.is_empty() {
        changes.notes.push(format!("active in this clone: {}", join(active)));
    }
    if !pending.is_empty() {
        changes.notes.push(format!(
            "once {TEAM_FILE} is on the default branch, these will be active in this clone: {}",
            join(pending)
        ));
    }
    if !turned_off.is_empty() {
        changes.notes.push(format!("turned off by your own git config: {}", join(turned_off)));
    }
    Ok(())
}
