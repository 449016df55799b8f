//! Reading the dates of many commits.

use std::collections::HashMap;

use crate::error::Result;
use crate::git::Repo;
use crate::object::{Commit, Kind, ObjectId};
use crate::sys::files;
use crate::text::Time;
use crate::workspace::FILE_LIMIT;

/// The file in the clone's shared state that has the date of each branch's commit, in seconds.
pub const DATES_FILE: &str = "dates-v1.json";
/// How many commits must have been read for the file to be written again.
const WORTH_SAVING: usize = 200;

/// Returns the date of each of these commits, or `None` for one that `repo` lacks.
pub fn commit_dates(repo: &Repo, ids: &[ObjectId]) -> Result<Vec<Option<Time>>> {
    let mut dates = Vec::new();
    for some in ids.chunks(1000) {
        let commits =
            repo.objects(some, FILE_LIMIT)?.into_iter().map(|object| Commit::parse(&object?.data_if(Kind::Commit)?));
        dates.extend(commits.map(|commit| commit?.committed_at));
    }
    Ok(dates)
}

/// Returns the dates as [`commit_dates`] does, and remembers them on disk if there are many. A commit's date never
/// changes, and a busy remote has thousands of old branches that would otherwise be read after every fetch.
pub fn remembered_dates(repo: &Repo, ids: &[ObjectId]) -> Result<Vec<Option<Time>>> {
    let path = repo.shared_state().join(DATES_FILE);
    let bytes = std::fs::read(&path).unwrap_or_default();
    let mut known: HashMap<ObjectId, i64> = serde_json::from_slice(&bytes).unwrap_or_default();
    let unknown = Vec::from_iter(ids.iter().copied().filter(|id| !known.contains_key(id)));
    let found = unknown.iter().zip(commit_dates(repo, &unknown)?);
    known.extend(found.filter_map(|(id, date)| Some((*id, date?.timestamp()))));
    if unknown.len() >= WORTH_SAVING {
        let current: HashMap<_, _> = ids.iter().filter_map(|id| known.get_key_value(id)).collect();
        // If the dates cannot be saved, the next survey is only slower.
        let _ = files::replace(&path, serde_json::json!(current).to_string().as_bytes(), 0o644);
    }
    Ok(ids.iter().map(|id| Time::from_timestamp(*known.get(id)?, 0)).collect())
}
