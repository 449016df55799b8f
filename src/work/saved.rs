//! Keeping the last survey on disk, for as long as nothing that it was made from has changed.
//!
//! A remote may have thousands of old branches, and the edit hook cannot read them all before every edit. Instead it
//! checks the times of the few files and directories that git must touch in order to move a ref.

use std::path::Path;

use chrono::{TimeDelta, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::side_notes::SideNotes;
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::SEEN_FILE;
use crate::sys::stamp::{Stamp, Watch};
use crate::sys::{files, slow};
use crate::text::Time;
use crate::workspace::Checkout;

/// The files in the clone's shared state that have the last survey, and the branches that were too old for it.
pub const SURVEY_FILE: &str = "in-flight-v1.json";
pub const OLDER_FILE: &str = "older-v1.json";
/// How long a result is used at most. Time alone changes which branches are recent.
const LONGEST_USE: TimeDelta = TimeDelta::minutes(10);

/// A result, with everything that it was made from.
#[derive(Serialize, Deserialize)]
struct Saved<T> {
    made_at: Time,
    settings: String,
    watch: Watch,
    found: T,
}

/// Returns what is saved in `file` about the remote's branches, if that is up to date with the disk. Otherwise `make`
/// works it out again, and is given the outdated result if the settings are still the same.
pub fn saved_or<T: Serialize + DeserializeOwned>(
    checkout: &Checkout,
    file: &str,
    make: impl FnOnce(Option<T>) -> Result<T>,
) -> Result<T> {
    let git_dir = &checkout.repo.common_dir;
    let path = checkout.repo.shared_state().join(file);
    let settings = describe_settings(checkout)?;
    let now = Utc::now();
    let saved = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Saved<T>>(&bytes).ok());
    let is_current = |saved: &Saved<T>| {
        (saved.made_at..saved.made_at + LONGEST_USE).contains(&now) && !saved.watch.has_changed(git_dir)
    };
    let outdated = match saved.filter(|saved| saved.settings == settings) {
        Some(saved) if is_current(&saved) => return Ok(saved.found),
        outdated => outdated.map(|saved| saved.found),
    };

    // The stamps are taken first, so that a change in the meantime makes the next command look again.
    let mut watch = Watch::default();
    watch.add(take_stamps(checkout)?);
    let saved = Saved { made_at: now, settings, watch, found: slow::waiting_for(what_is_slow, || make(outdated))? };
    if let Ok(bytes) = serde_json::to_vec(&saved) {
        // If the result cannot be saved, the next command is only slower.
        let _ = files::replace(&path, &bytes, 0o644);
    }
    Ok(saved.found)
}

fn what_is_slow() -> String {
    "a look through the remote's branches".to_owned()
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
