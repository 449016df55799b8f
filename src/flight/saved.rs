//! Keeping the last survey on disk, for as long as nothing that it was made from has changed.
//!
//! A remote may have thousands of old branches, and the edit hook cannot read them all before every edit. Instead it
//! checks the times of the few files and directories that git must touch in order to move a ref.

use std::path::Path;

use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::side_fetch::SideNotes;
use super::survey::{Survey, survey};
use crate::error::Result;
use crate::git::Remote;
use crate::local::Checkout;
use crate::sys::files;
use crate::sys::stamp::Stamp;
use crate::text::Time;
use crate::view::SEEN_FILE;

/// The file in the clone's shared state that has the last survey.
pub const SAVED_FILE: &str = "in-flight-v1.json";
/// How long a survey is used at most. Time alone changes which branches are recent.
const LONGEST_USE: TimeDelta = TimeDelta::minutes(10);

/// A survey, with everything that it was made from.
#[derive(Serialize, Deserialize)]
struct Saved {
    made_at: Time,
    settings: String,
    stamps: Vec<Stamp>,
    survey: Survey,
}

/// Returns a survey that is up to date with the disk. It is the saved one if possible.
pub fn current_survey(checkout: &Checkout) -> Result<Survey> {
    let git_dir = &checkout.repo.common_dir;
    let path = checkout.repo.shared_state().join(SAVED_FILE);
    let settings = describe_settings(checkout)?;
    let now = Utc::now();
    let saved = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Saved>(&bytes).ok());
    if let Some(saved) = saved
        && saved.settings == settings
        && (saved.made_at..saved.made_at + LONGEST_USE).contains(&now)
        && saved.stamps.iter().all(|stamp| stamp.is_current(git_dir))
    {
        return Ok(saved.survey);
    }

    // The stamps are taken first, so that a change during the survey makes the next command survey again.
    let stamps = take_stamps(checkout)?;
    let is_settled = stamps.iter().all(|stamp| stamp.is_settled(now.into()));
    let saved = Saved { made_at: now, settings, stamps, survey: survey(checkout, now)? };
    if is_settled && let Ok(bytes) = serde_json::to_vec(&saved) {
        // If the survey cannot be saved, the next command is only slower.
        let _ = files::replace(&path, &bytes, 0o644);
    }
    Ok(saved.survey)
}

/// Puts into one text everything besides the refs that a survey depends on.
fn describe_settings(checkout: &Checkout) -> Result<String> {
    let settings = checkout.settings()?;
    let described = (
        env!("CARGO_PKG_VERSION"),
        checkout.remote()?.name(),
        settings.default_branch.get()?,
        settings.targets()?,
        settings.active_for.get()?,
        settings.ignore_branches.get()?,
        settings.keys(),
    );
    Ok(format!("{described:?}"))
}

/// Stamps every file and directory whose change can change a survey. Paths start from the clone's git directory.
pub fn take_stamps(checkout: &Checkout) -> Result<Vec<Stamp>> {
    let repo = &checkout.repo;
    let remote = checkout.remote()?;
    let git_dir = &repo.common_dir;
    let take = |path: &Path| Stamp::take(git_dir, path);

    let of_git = ["packed-refs", "reftable/tables.list", "shallow", "config", "objects/pack", "worktrees"];
    let mut paths = Vec::from(of_git.map(|name| git_dir.join(name)));
    paths.extend(repo.git_dirs().iter().map(|dir| dir.join("FETCH_HEAD")));
    paths.extend([repo.shared_state().join(SEEN_FILE), repo.side_store_dir().join(SEEN_FILE), SideNotes::path(repo)]);
    let mut stamps = Vec::from_iter(paths.iter().map(|path| take(path)));

    // The reservations are left out, because they move all the time and are no part of a survey.
    let reservations = git_dir.join(remote.tracking(Remote::PREFIX));
    stamps.extend(Stamp::of_directories(git_dir, remote.tracking("").as_ref(), Some(&reservations)));
    Ok(stamps)
}
