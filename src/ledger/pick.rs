//! Which work may be taken, and in what order. Nothing here does I/O.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use super::items::{Facts, Item};
use crate::claim::data::holder::CopyKey;
use crate::claim::data::overlap::{Overlap, overlaps};
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::shared::SharedFiles;
use crate::claim::data::view::{LedgerFile, View};
use crate::claim::rules::conflict::Conflict;
use crate::claim::rules::decide::check_size;
use crate::claim::rules::refusal::Refusal;
use crate::text::{Time, excerpt};

pub const NO_SEVERITY: &str = "none";
pub const NEVER_DRAINED: &str = "security";

/// The issues that a drain takes. No category means any.
pub struct Filter {
    pub severities: Vec<String>,
    pub categories: Vec<String>,
    /// Issues that were asked for by name, whatever their severity and category. With none, any.
    pub only: Vec<RecordId>,
}

impl Filter {
    pub fn objection(&self, record: &RecordId, facts: &Facts) -> Option<String> {
        if !self.only.is_empty() {
            return (!self.only.contains(record)).then(|| "it was not named".to_owned());
        }
        let severity = facts.severity.as_deref().unwrap_or(NO_SEVERITY);
        let category = facts.category.as_deref().unwrap_or("none");
        let lists = |words: &[String], word: &str| words.iter().any(|listed| listed.to_lowercase() == word);
        if !lists(&self.severities, severity) {
            Some(format!("its severity is {}", excerpt(severity)))
        } else {
            (!self.categories.is_empty() && !lists(&self.categories, category))
                .then(|| format!("its category is {}", excerpt(category)))
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Ready {
    pub record: RecordId,
    #[serde(skip)]
    pub file: LedgerFile,
    pub title: Option<String>,
    pub footprint: Vec<RepoPath>,
}

pub enum Exclusion {
    /// What the ledger says of it.
    Unready(String),
    /// What an act would answer, by this view.
    Refused(Refusal),
}

#[derive(Default)]
pub struct Picks {
    pub ready: Vec<Ready>,
    pub excluded: Vec<(RecordId, Exclusion)>,
}

/// Sorts `items` into the ready and the excluded, keeping their order. A `queue` is a drain's.
pub fn sort(items: Vec<Item>, view: &View, shared: &SharedFiles, queue: Option<&Filter>, now: Time) -> Picks {
    let mut picks = Picks::default();
    for item in items {
        let record = item.record.clone();
        match judge(item, view, queue, now) {
            Ok(ready) => picks.ready.push(ready),
            Err(why) => picks.excluded.push((record, why)),
        }
    }
    let mut wanted: Vec<&str> = picks.ready.iter().flat_map(|ready| &ready.footprint).map(RepoPath::as_str).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let held: HashMap<String, Overlap> = overlaps(shared, view.held(now), &wanted)
        .into_iter()
        .map(|overlap| (overlap.wanted.clone(), overlap))
        .collect();
    picks.exclude(|ready| {
        let overlap = ready.footprint.iter().find_map(|path| held.get(path.as_str()))?;
        Some(Exclusion::Refused(Refusal::Conflict(Conflict::Overlap(vec![overlap.clone()]))))
    });
    picks
}

fn judge(item: Item, view: &View, queue: Option<&Filter>, now: Time) -> Result<Ready, Exclusion> {
    let Item { record, file, facts } = item;
    if let Some(tip) = view.reservations.get(&record).filter(|tip| tip.is_held(now)) {
        return Err(Exclusion::Refused(Refusal::Held(Box::new(tip.clone()))));
    }
    let facts = facts.map_err(Exclusion::Unready)?;
    if let Some(why) = queue.map_or_else(
        || obstacle(&facts, view),
        |filter| veto(&facts, view).or_else(|| filter.objection(&record, &facts)),
    ) {
        return Err(Exclusion::Unready(why));
    }
    let footprint = facts.footprint.map_err(|why| Exclusion::Unready(format!("it has no footprint: {why}")))?;
    let too_large = check_size(&record, &footprint).err().map(|size| Refusal::TooLarge(size, false));
    match too_large.or_else(|| queue.and(Refusal::of_queue(view, &record))) {
        Some(refusal) => Err(Exclusion::Refused(refusal)),
        None => Ok(Ready { record, file, title: facts.title, footprint }),
    }
}

/// Why the ledger says that it should not be started yet. A blocker that is not in the ledger is not open.
pub fn obstacle(facts: &Facts, view: &View) -> Option<String> {
    let open = facts.blocked_by.iter().find(|id| view.ledger.get(id).is_some_and(|file| !file.terminal));
    facts.parked_by.map(|key| format!("it is marked {key}")).or(open.map(|id| format!("it is blocked by {id}")))
}

/// Why no drain may work on it, whatever its filter.
pub fn veto(facts: &Facts, view: &View) -> Option<String> {
    let sensitive = facts.category.as_deref() == Some(NEVER_DRAINED);
    obstacle(facts, view)
        .or(facts.not_for_drains.map(str::to_owned))
        .or_else(|| sensitive.then(|| "its category is security, which is never drained".to_owned()))
}

impl Picks {
    /// Excludes each ready record for which there is a reason.
    pub fn exclude(&mut self, reason: impl Fn(&Ready) -> Option<Exclusion>) {
        self.ready.retain(|ready| reason(ready).map(|why| self.excluded.push((ready.record.clone(), why))).is_none());
        self.excluded.sort_by(|a, b| a.0.cmp(&b.0));
    }

    /// The smallest footprint first, and then the oldest.
    pub fn readiest_first(mut self) -> Self {
        self.ready.sort_by_key(|ready| ready.footprint.len());
        self
    }

    /// An order of this copy's own, so that drains seldom collide.
    pub fn scattered(mut self, copy: Option<&CopyKey>) -> Self {
        let Some(copy) = copy else { return self };
        self.ready.sort_by_cached_key(|ready| {
            let mut hasher = DefaultHasher::new();
            (copy.stored_form(), &ready.record).hash(&mut hasher);
            hasher.finish()
        });
        self
    }
}
