//! Deciding which of the ledger's records may be started, and in what order. Nothing here does I/O.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use super::items::{Facts, Item};
use crate::rules::conflict::Conflict;
use crate::rules::data::holder::CopyKey;
use crate::rules::data::overlap::{Overlap, overlaps};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::shared::SharedFiles;
use crate::rules::data::view::{LedgerFile, View};
use crate::rules::decide::check_size;
use crate::rules::refusal::Refusal;
use crate::text::{Time, excerpt};

/// The name by which a filter asks for issues that state no severity.
pub const NO_SEVERITY: &str = "none";
/// The name by which a filter asks for issues that state no category.
const NO_CATEGORY: &str = "none";
/// The category that no drain takes, whatever its filter says.
pub const NEVER_DRAINED: &str = "security";

/// Says which issues a drain takes.
pub struct Filter {
    pub severities: Vec<String>,
    /// The categories to take. An empty list allows every category.
    pub categories: Vec<String>,
    /// The issues that were asked for by id. If there are any, only these pass, whatever their severity and category.
    pub only: Vec<RecordId>,
}

impl Filter {
    /// Returns the reason why the filter rejects an issue, or `None` if the issue passes.
    pub fn objection(&self, record: &RecordId, facts: &Facts) -> Option<String> {
        if self.only.contains(record) {
            return None;
        }
        if !self.only.is_empty() {
            return Some("it was not named".to_owned());
        }
        let is_listed = |list: &[String], value: &str| list.iter().any(|listed| listed.to_lowercase() == value);
        let severity = facts.severity.as_deref().unwrap_or(NO_SEVERITY);
        if !is_listed(&self.severities, severity) {
            return Some(format!("its severity is {}", excerpt(severity)));
        }
        let category = facts.category.as_deref().unwrap_or(NO_CATEGORY);
        if !self.categories.is_empty() && !is_listed(&self.categories, category) {
            return Some(format!("its category is {}", excerpt(category)));
        }
        None
    }
}

/// A record that could be reserved now, with the paths to reserve for it.
#[derive(Clone, Serialize)]
pub struct Ready {
    pub record: RecordId,
    #[serde(skip)]
    pub file: LedgerFile,
    pub title: Option<String>,
    pub footprint: Vec<RepoPath>,
}

/// The reason why a record is not offered.
pub enum Exclusion {
    /// The record is not ready, as when the ledger says that it is blocked. The text is for the user.
    Unready(String),
    /// Going by the last fetch, an attempt to reserve the record would get this refusal.
    Refused(Refusal),
}

/// The records of one ledger folder, divided into those that can be started and those that cannot.
#[derive(Default)]
pub struct Picks {
    pub ready: Vec<Ready>,
    /// The other records, sorted by id.
    pub excluded: Vec<(RecordId, Exclusion)>,
}

impl Picks {
    /// Moves each ready record for which `reason` returns an exclusion to the excluded records.
    pub fn exclude(&mut self, reason: impl Fn(&Ready) -> Option<Exclusion>) {
        for ready in std::mem::take(&mut self.ready) {
            match reason(&ready) {
                Some(why) => self.excluded.push((ready.record, why)),
                None => self.ready.push(ready),
            }
        }
        self.excluded.sort_by(|(a, _), (b, _)| a.cmp(b));
    }

    /// Excludes the ready records that need a path which somebody has reserved.
    fn exclude_overlaps(&mut self, view: &View, shared: &SharedFiles, now: Time) {
        let mut wanted = Vec::from_iter(self.ready.iter().flat_map(|ready| &ready.footprint).map(RepoPath::as_str));
        wanted.sort_unstable();
        wanted.dedup();
        let mut overlap_by_path: HashMap<String, Overlap> = HashMap::new();
        for overlap in overlaps(shared, view.held(now), &wanted) {
            overlap_by_path.insert(overlap.wanted.clone(), overlap);
        }
        self.exclude(|ready| {
            let overlap = ready.footprint.iter().find_map(|path| overlap_by_path.get(path.as_str()))?;
            Some(Exclusion::Refused(Refusal::Conflict(Conflict::Overlap(vec![overlap.clone()]))))
        });
    }

    /// Sorts the ready records by their number of paths. Among equals, the oldest stays first.
    pub(super) fn fewest_paths_first(mut self) -> Self {
        self.ready.sort_by_key(|ready| ready.footprint.len());
        self
    }

    /// Shuffles the ready records by a worktree's key, so that drains in different worktrees seldom try the same issue
    /// at once. Without a key, the order stays as it is.
    pub(super) fn shuffled_by(mut self, copy_key: Option<&CopyKey>) -> Self {
        let Some(copy_key) = copy_key else { return self };
        self.ready.sort_by_cached_key(|ready| {
            let mut hasher = DefaultHasher::new();
            (copy_key.stored_form(), &ready.record).hash(&mut hasher);
            hasher.finish()
        });
        self
    }
}

/// Divides `items` into the ready and the excluded. The ready records keep their order.
///
/// A drain passes its `drain_filter`, and gets stricter rules than a person does: see [`why_not_for_drain`].
pub(super) fn classify(
    items: Vec<Item>,
    view: &View,
    shared: &SharedFiles,
    drain_filter: Option<&Filter>,
    now: Time,
) -> Picks {
    let mut picks = Picks::default();
    for item in items {
        let record = item.record.clone();
        match check_ready(item, view, drain_filter, now) {
            Ok(ready) => picks.ready.push(ready),
            Err(why) => picks.excluded.push((record, why)),
        }
    }
    picks.exclude_overlaps(view, shared, now);
    picks
}

/// Checks everything about one record except overlaps, which are found for all the records at once.
fn check_ready(item: Item, view: &View, drain_filter: Option<&Filter>, now: Time) -> Result<Ready, Exclusion> {
    let Item { record, file, facts } = item;
    if let Some(reservation) = view.reservations.get(&record)
        && reservation.is_held(now)
    {
        return Err(Exclusion::Refused(Refusal::Held(Box::new(reservation.clone()))));
    }
    let facts = facts.map_err(Exclusion::Unready)?;
    let why_unready = match drain_filter {
        Some(filter) => why_not_for_drain(&facts, view).or_else(|| filter.objection(&record, &facts)),
        None => obstacle(&facts, view),
    };
    if let Some(why) = why_unready {
        return Err(Exclusion::Unready(why));
    }
    let footprint = facts.footprint.map_err(|why| Exclusion::Unready(format!("it names no files: {why}")))?;
    if let Err(size) = check_size(&record, &footprint) {
        return Err(Exclusion::Refused(Refusal::TooLarge(size, false)));
    }
    if drain_filter.is_some()
        && let Some(refusal) = Refusal::of_queue(view, &record)
    {
        return Err(Exclusion::Refused(refusal));
    }
    Ok(Ready { record, file, title: facts.title, footprint })
}

/// Returns the ledger's reason why nobody should start a record yet. A blocker that has no file in the ledger does not
/// count as open.
pub fn obstacle(facts: &Facts, view: &View) -> Option<String> {
    if let Some(key) = facts.parked_by {
        return Some(format!("it is marked {key}"));
    }
    let is_open = |id: &&RecordId| view.ledger.get(id).is_some_and(|file| !file.terminal);
    let blocker = facts.blocked_by.iter().find(is_open)?;
    Some(format!("it is blocked by {blocker}"))
}

/// Returns the reason why no drain may work on a record, whatever the drain's filter says.
pub fn why_not_for_drain(facts: &Facts, view: &View) -> Option<String> {
    if let Some(why) = obstacle(facts, view) {
        return Some(why);
    }
    if let Some(why) = facts.not_for_drains {
        return Some(why.to_owned());
    }
    if facts.category.as_deref() == Some(NEVER_DRAINED) {
        return Some("its category is security, which is never drained".to_owned());
    }
    None
}
