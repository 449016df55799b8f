//! What the branches of lanes are called, and which of them the remote has.

use std::collections::BTreeSet;

use crate::claim::data::record::RecordId;
use crate::error::Result;
use crate::git::Remote;
use crate::local::Checkout;

/// Git cannot have both a branch `build` and one below `build/`.
pub fn is_obstructed(prefix: &str, exists: impl Fn(&str) -> bool) -> bool {
    prefix.match_indices('/').any(|(slash, _)| exists(&prefix[..slash]))
}

/// What lanes start with where their prefix is obstructed.
pub fn flattened(prefix: &str) -> String {
    prefix.replace('/', "-")
}

impl Checkout {
    fn has_tracking(&self, branch: &str) -> bool {
        self.remote().and_then(|remote| self.repo.resolve(&remote.tracking(branch))).is_ok_and(|tip| tip.is_some())
    }

    /// What a new lane's branch starts with.
    pub fn lane_prefix(&self) -> Result<String> {
        let prefix = self.settings()?.lane_prefix.get()?;
        let exists = |branch: &str| {
            self.has_tracking(branch) || self.repo.resolve(&Remote::head(branch)).is_ok_and(|tip| tip.is_some())
        };
        Ok(if is_obstructed(&prefix, exists) { flattened(&prefix) } else { prefix })
    }

    /// Colleagues may go by the default, or have a branch in the way that this clone has not.
    fn lane_prefixes(&self) -> Result<BTreeSet<String>> {
        let stated = self.settings()?.lane_prefix.get()?;
        Ok(BTreeSet::from([flattened(&stated), stated, Remote::LANE_PREFIX.to_owned()]))
    }

    /// The branches to fetch. Under a prefix that people's own branches may have, only what a drain would look for.
    pub(super) fn lane_patterns(&self) -> Result<Vec<String>> {
        let (own, mut patterns) = (self.lane_prefix()?, BTreeSet::new());
        for prefix in
            self.lane_prefixes()?.iter().filter(|prefix| !is_obstructed(prefix, |branch| self.has_tracking(branch)))
        {
            let is_whole = *prefix == own || prefix == Remote::LANE_PREFIX;
            patterns.insert(format!("{prefix}{}*", if is_whole { "" } else { "iss-" }));
        }
        Ok(patterns.into_iter().collect())
    }

    /// The records that have a lane on the remote, as last fetched. After its prefix, a lane's name starts with the id.
    pub fn published_lanes(&self) -> Result<BTreeSet<RecordId>> {
        let mut records = BTreeSet::new();
        for prefix in self.lane_prefixes()? {
            let names = self.repo.refs(&self.remote()?.tracking(&prefix))?;
            records.extend(names.iter().filter_map(|(name, _)| RecordId::of_lane(name)));
        }
        Ok(records)
    }
}
