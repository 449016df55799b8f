//! What a push cannot settle: two records that share a path, and the cap.

use std::collections::HashSet;

use crate::claim::data::message::Claim;
use crate::claim::data::overlap::{Overlap, overlaps};
use crate::claim::data::ownership::Me;
use crate::claim::data::path::PathKey;
use crate::claim::data::path::{RepoPath, uncovered};
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::shared::SharedFiles;
use crate::claim::data::view::{RequestView, View};
use crate::text::Time;

#[derive(Clone, Debug)]
pub enum Conflict {
    /// Never empty.
    Overlap(Vec<Overlap>),
    /// With the person's other holds.
    Cap { cap: usize, holds: Vec<Reservation> },
}

impl Conflict {
    /// The overlaps of several records, each once and by rival.
    pub fn of(mut found: Vec<Overlap>) -> Self {
        let mut seen = HashSet::new();
        found.retain(|overlap| {
            seen.insert((overlap.by.commit, overlap.wanted.clone(), overlap.held.as_str().to_owned()))
        });
        found.sort_by(|a, b| a.by.record.cmp(&b.by.record));
        Self::Overlap(found)
    }
}

/// What an act adds to the holds on origin.
pub struct Addition<'a> {
    /// Its records do not overlap each other.
    pub request: &'a Request,
    /// For each record, the paths that are added and the claim that adds them.
    pub parts: Vec<(Vec<RepoPath>, Claim)>,
    /// False when the copy is known to hold every record already.
    pub counts_to_cap: bool,
}

impl Addition<'_> {
    /// What stands in its way in `view` at `now`.
    pub fn conflict(&self, view: &RequestView, me: &Me, now: Time) -> Option<Conflict> {
        let records = &self.request.records;
        let mut found = Vec::new();
        for (paths, claim) in &self.parts {
            let met = overlaps(&view.shared, self.request.rivals(view, me, now), paths);
            found.extend(met.into_iter().filter(|overlap| !is_recorded(claim, overlap)));
        }
        if !found.is_empty() {
            return Some(Conflict::of(found));
        }
        let is_theirs = |tip: &Reservation| match &self.request.verb {
            Verb::HandTo(holder, _) => tip.claim().is_some_and(|claim| claim.holder == *holder),
            _ => me.of_person(tip).is_some(),
        };
        let others = view.held(now).filter(|tip| !records.contains(&tip.record) && !tip.record.is_release());
        let holds = Vec::from_iter(others.filter(|tip| is_theirs(tip)).cloned());
        (self.counts_to_cap && holds.len() + records.len() > view.cap).then_some(Conflict::Cap { cap: view.cap, holds })
    }

    /// Whether this act sorts ahead of its rivals, and so may wait for them to withdraw.
    ///
    /// `before` is the view that the act was planned on. What was held there is no racer.
    pub fn goes_first(&self, conflict: &Conflict, before: &View, now: Time) -> bool {
        let ahead_of = |tip: &Reservation| self.request.records.iter().any(|record| *record < tip.record);
        match conflict {
            Conflict::Overlap(found) => found.iter().all(|overlap| ahead_of(&overlap.by)),
            Conflict::Cap { cap, holds } => {
                let settled = |tip: &Reservation| {
                    before.reservations.get(&tip.record).is_some_and(|old| old.commit == tip.commit && old.is_held(now))
                };
                holds.iter().filter(|tip| settled(tip) || !ahead_of(tip)).count() + self.request.records.len() <= *cap
            }
        }
    }
}

/// Those of `changed` that could be reserved, and that none of `holds` covers.
pub fn not_reserved<'a>(
    shared: &SharedFiles,
    holds: impl Iterator<Item = &'a Reservation>,
    changed: &[String],
) -> Vec<RepoPath> {
    let held = Vec::from_iter(holds.flat_map(Reservation::footprint).cloned());
    let paths = changed
        .iter()
        .filter(|path| !shared.contains(path))
        .filter_map(|path| RepoPath::parse(path.trim_end_matches('/')).ok());
    uncovered(&Vec::from_iter(paths), &held)
}

/// Whether either of the two reservations records that it may share this path with the other.
pub(super) fn is_recorded(own: &Claim, overlap: &Overlap) -> bool {
    let key = PathKey::new(overlap.shared());
    let theirs = overlap.by.claim().map_or(&[][..], |rival| &rival.details.allowed_overlaps);
    own.details.allowed_overlaps.iter().any(|allowed| allowed.covers(overlap))
        || theirs.iter().any(|allowed| allowed.names(own) && allowed.path.key().covers(&key))
}
