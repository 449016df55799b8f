//! What the fetches to the side store have found: its branches and pull requests, and those that were left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::Repo;
use crate::object::ObjectId;
use crate::rules::data::flight::PullRequest;
use crate::rules::data::record::RecordId;
use crate::sys::files;
use crate::text::Time;
use crate::workspace::Checkout;

/// A pull request as the remote last listed it. It has none of the requester's own text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FetchedRequest {
    pub number: u64,
    pub commit: ObjectId,
    /// The remote's own branch that the request is for, or `None` if it comes from a fork.
    pub branch: Option<String>,
    /// The ticket that its branch is named for, if the forge has given that name.
    pub ticket: Option<RecordId>,
    pub is_known_open: bool,
}

impl FetchedRequest {
    pub fn pull_request(&self) -> PullRequest {
        PullRequest { number: self.number, is_known_open: self.is_known_open }
    }
}

/// What the last fetches to the side store found.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SideNotes {
    /// The remote that these notes are about.
    pub remote: String,
    /// The pull requests that were chosen, with the highest number first.
    pub requests: Vec<FetchedRequest>,
    /// Whether the branches have been looked for, and not only the pull requests.
    pub has_branches: bool,
    /// The commits of the branches that were chosen.
    pub branch_tips: BTreeSet<ObjectId>,
    pub requests_left_out: usize,
    /// The names of the branches that were not fetched because of a limit on number or size.
    pub branches_left_out: BTreeSet<String>,
    /// The names of the branches that were not fetched because of their age.
    pub older_branches: BTreeSet<String>,
    /// The date of each listed commit that has been looked up, so that it is not downloaded again for that.
    pub dates: BTreeMap<ObjectId, Time>,
    /// The commits that are over the limit on size.
    pub too_large: BTreeSet<ObjectId>,
}

impl SideNotes {
    pub fn path(repo: &Repo) -> PathBuf {
        repo.side_store_dir().join("notes-v1.json")
    }

    /// Reads the notes. Unreadable ones count as empty, because the next fetch finds the same things again.
    pub fn read(checkout: &Checkout) -> Result<Self> {
        let remote = checkout.remote()?.name().to_owned();
        let bytes = files::read(&Self::path(&checkout.repo))?.unwrap_or_default();
        let notes = serde_json::from_slice::<Self>(&bytes).ok().filter(|notes| notes.remote == remote);
        Ok(notes.unwrap_or(Self { remote, ..Self::default() }))
    }

    /// Lists the commits that the store is to have, with the branches first.
    pub fn wanted(&self) -> Vec<ObjectId> {
        let forks = self.requests.iter().filter(|request| request.branch.is_none());
        self.branch_tips.iter().copied().chain(forks.map(|request| request.commit)).collect()
    }
}
