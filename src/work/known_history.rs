//! Finding out how much of a commit's history is on the disk.

use std::collections::HashSet;

use crate::error::Result;
use crate::git::Repo;
use crate::object::ObjectId;
use crate::text::Time;

/// The most commits that are read.
const MOST_COMMITS_WALKED: usize = 5000;

/// How much of one commit's history is on the disk.
pub struct KnownHistory {
    /// The date of the oldest commit.
    pub oldest: Time,
    /// Whether some commit has a parent that is not on the disk.
    pub is_cut: bool,
    /// How many commits were found.
    pub length: usize,
}

impl KnownHistory {
    pub fn of(repo: &Repo, tip: ObjectId) -> Result<Self> {
        let mut history = Self { oldest: Time::MAX_UTC, is_cut: false, length: 0 };
        let mut seen = HashSet::from([tip]);
        let mut pending = vec![tip];
        while seen.len() < MOST_COMMITS_WALKED
            && let Some(id) = pending.pop()
        {
            let Some(commit) = repo.commit(id)? else {
                history.is_cut |= id != tip;
                continue;
            };
            history.length += 1;
            history.oldest = history.oldest.min(commit.committed_at.unwrap_or(Time::MAX_UTC));
            pending.extend(commit.parents.into_iter().filter(|&parent| seen.insert(parent)));
        }
        Ok(history)
    }
}
