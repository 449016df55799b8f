//! What a push cannot settle: two records that share a path, and the cap.

use std::collections::HashSet;
use std::sync::Arc;

use super::ownership::Me;
use super::path::{PathIndex, RepoPath, uncovered};
use super::policy::Excuse;
use super::request::{Request, Verb};
use super::shared::SharedFiles;
use super::trial::Verdict;
use super::view::{Reservation, View};
use crate::text::Time;

/// A path that somebody wants, and the reservation that holds it.
#[derive(Clone, Debug)]
pub struct Overlap {
    pub wanted: String,
    pub held: RepoPath,
    pub by: Arc<Reservation>,
    /// Where a trial merge was made.
    pub verdict: Option<Verdict>,
}

impl Overlap {
    /// What the two paths have in common, which is the deeper of them.
    pub fn shared(&self) -> &str {
        let depth = |path: &str| path.matches('/').count();
        if depth(self.held.as_str()) > depth(&self.wanted) { self.held.as_str() } else { &self.wanted }
    }
}

/// Each of `paths` that a reservation among `holds` covers or lies beneath, by record.
pub fn overlaps<'a, P: AsRef<str>>(
    shared: &SharedFiles,
    holds: impl Iterator<Item = &'a Reservation>,
    paths: &[P],
) -> Vec<Overlap> {
    let wanted = PathIndex::new(paths);
    let mut found = Vec::new();
    for tip in holds {
        let mut clashes = Vec::new();
        for held in tip.footprint() {
            let key = held.key();
            let within = wanted.within(&key).filter(|&at| !shared.contains(paths[at].as_ref()));
            let above = wanted.above(&key).filter(|_| !shared.contains(held.as_str()));
            clashes.extend(within.chain(above).map(|at| (at, held)));
        }
        if !clashes.is_empty() {
            clashes.sort_by_key(|&(at, _)| at);
            let by = Arc::new(tip.clone());
            found.extend(clashes.into_iter().map(|(at, held)| Overlap {
                wanted: paths[at].as_ref().to_owned(),
                held: held.clone(),
                by: Arc::clone(&by),
                verdict: None,
            }));
        }
    }
    found
}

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
    /// For each record, its paths and the overlaps that its hold records.
    pub parts: Vec<(Vec<RepoPath>, Vec<Excuse>)>,
    /// False when the copy is known to hold every record already.
    pub counts_to_cap: bool,
}

impl Addition<'_> {
    /// What stands in its way in `view` at `now`.
    pub fn conflict(&self, view: &View, me: &Me, now: Time) -> Option<Conflict> {
        let records = &self.request.records;
        let mut found = Vec::new();
        for (paths, excuses) in &self.parts {
            let met = overlaps(&view.shared, self.request.rivals(view, me, now), paths);
            found.extend(met.into_iter().filter(|overlap| !excuses.iter().any(|excuse| excuse.covers(overlap))));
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
        (self.counts_to_cap && holds.len() + records.len() > view.cap())
            .then(|| Conflict::Cap { cap: view.cap(), holds })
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
    view: &View,
    holds: impl Iterator<Item = &'a Reservation>,
    changed: &[String],
) -> Vec<RepoPath> {
    let held = Vec::from_iter(holds.flat_map(Reservation::footprint).cloned());
    let paths = changed
        .iter()
        .filter(|path| !view.shared.contains(path))
        .filter_map(|path| RepoPath::parse(path.trim_end_matches('/')).ok());
    uncovered(&Vec::from_iter(paths), &held)
}
