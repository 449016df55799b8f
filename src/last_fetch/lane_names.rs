//! What the branches of lanes are called, and which of them the remote has.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::Remote;
use crate::rules::data::record::RecordId;
use crate::workspace::Checkout;

/// Whether an existing branch makes it impossible to create branches under `prefix`. For example, git cannot have both
/// a branch `build` and a branch `build/iss-1`.
pub fn is_obstructed(prefix: &str, exists: impl Fn(&str) -> bool) -> bool {
    prefix.match_indices('/').any(|(slash, _)| exists(&prefix[..slash]))
}

/// Returns the prefix to use in place of an obstructed one: `build/` becomes `build-`.
pub fn flattened(prefix: &str) -> String {
    prefix.replace('/', "-")
}

impl Checkout {
    /// Whether this clone has a remote-tracking ref for `branch`.
    fn has_tracking(&self, branch: &str) -> bool {
        self.remote().and_then(|remote| self.repo.resolve(&remote.tracking(branch))).is_ok_and(|tip| tip.is_some())
    }

    /// Returns the prefix for a new lane's branch. That is `abcd.lanePrefix`, flattened if a branch obstructs it.
    pub fn lane_prefix(&self) -> Result<String> {
        let prefix = self.settings()?.lane_prefix.get()?;
        let exists = |branch: &str| {
            self.has_tracking(branch) || self.repo.resolve(&Remote::head(branch)).is_ok_and(|tip| tip.is_some())
        };
        Ok(if is_obstructed(&prefix, exists) { flattened(&prefix) } else { prefix })
    }

    /// Lists every prefix that a colleague's lane may have. The colleague may use the default prefix, or may have had
    /// to flatten the configured one because of a branch that this clone lacks.
    fn lane_prefixes(&self) -> Result<BTreeSet<String>> {
        let configured = self.settings()?.lane_prefix.get()?;
        Ok(BTreeSet::from([flattened(&configured), configured, Remote::LANE_PREFIX.to_owned()]))
    }

    /// Lists the branch patterns that fetch the lanes, such as `build/*`.
    ///
    /// Ordinary branches may also start with a prefix such as `feature-`. So unless a prefix is this clone's own or the
    /// default, only the `iss-` lanes are fetched under it, which are the ones that `drain` looks for.
    pub fn lane_patterns(&self) -> Result<Vec<String>> {
        let own_prefix = self.lane_prefix()?;
        let mut patterns = BTreeSet::new();
        for prefix in self.lane_prefixes()? {
            if is_obstructed(&prefix, |branch| self.has_tracking(branch)) {
                continue;
            }
            let fetches_all = prefix == own_prefix || prefix == Remote::LANE_PREFIX;
            patterns.insert(if fetches_all { format!("{prefix}*") } else { format!("{prefix}iss-*") });
        }
        Ok(patterns.into_iter().collect())
    }

    /// Lists the records that had a lane on the remote at the last fetch. A lane's name has the id after the prefix.
    pub fn published_lanes(&self) -> Result<BTreeSet<RecordId>> {
        let mut records = BTreeSet::new();
        for prefix in self.lane_prefixes()? {
            let names = self.repo.refs(&self.remote()?.tracking(&prefix))?;
            records.extend(names.iter().filter_map(|(name, _)| RecordId::of_lane(name)));
        }
        Ok(records)
    }
}
