//! What a copy remembers of each hold, beyond what the reservation says.

use serde::{Deserialize, Serialize};

use crate::claim::data::ownership::Viewer;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::LocalState;
use crate::text::Time;

const DIR: &str = "git-abcd/work";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkFile {
    /// The local branch. `None` is the default branch, or a detached HEAD.
    pub branch: Option<String>,
    /// The lane that it was reserved in, by its record.
    pub lane: Option<RecordId>,
    /// The paths of the footprint that were not typed, and those of them that are folded directories.
    pub found: Vec<RepoPath>,
    pub folded: Vec<RepoPath>,
    /// Kept out of the footprint until they are added again.
    pub dropped: Vec<RepoPath>,
}

impl WorkFile {
    pub fn load(state: &LocalState, record: &RecordId) -> Result<Option<Self>> {
        state.read_json(&format!("{DIR}/{record}"))
    }

    /// The records that have one.
    pub fn records(state: &LocalState) -> Vec<RecordId> {
        state.list(DIR).iter().filter_map(|name| RecordId::parse(name)).collect()
    }

    pub fn save(&self, state: &LocalState, record: &RecordId) -> Result<()> {
        state.write_json(&format!("{DIR}/{record}"), self)
    }

    /// Forgets the holds that are no longer this copy's, or that lapsed a week ago.
    pub fn tidy(state: &LocalState, view: &View, viewer: &Viewer, now: Time) -> Result<()> {
        let stands = |tip: &Reservation| viewer.is_this_copy(tip) && !tip.is_tombstone() && !view.is_spent(tip, now);
        let ended =
            Self::records(state).into_iter().filter(|record| !view.reservations.get(record).is_some_and(stands));
        ended.into_iter().try_for_each(|record| state.remove(&format!("{DIR}/{record}")))
    }
}
