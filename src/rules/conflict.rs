//! The two conflicts that the remote cannot catch by rejecting a push: overlapping paths, and too many reservations.
//!
//! Both involve more than one reservation branch. So they are checked before the push, and again after it.

use std::collections::HashSet;

use crate::rules::data::message::Claim;
use crate::rules::data::overlap::{Overlap, overlaps};
use crate::rules::data::ownership::Me;
use crate::rules::data::path::{PathKey, RepoPath, uncovered};
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::shared::SharedFiles;
use crate::rules::data::view::{RequestView, View};
use crate::text::Time;

/// Why a request cannot coexist with the other reservations.
#[derive(Clone, Debug)]
pub enum Conflict {
    /// Other reservations have some of the paths. The list is never empty.
    Overlap(Vec<Overlap>),
    /// The person would have more than `cap` reservations. `holds` lists their other ones.
    Cap { cap: usize, holds: Vec<Reservation> },
}

impl Conflict {
    /// Makes a conflict from some overlaps. It removes duplicates, and sorts the rest by the rival's ticket.
    pub fn of(mut found: Vec<Overlap>) -> Self {
        let mut seen = HashSet::new();
        found.retain(|overlap| {
            seen.insert((overlap.by.commit, overlap.wanted.clone(), overlap.held.as_str().to_owned()))
        });
        found.sort_by(|a, b| a.by.record.cmp(&b.by.record));
        Self::Overlap(found)
    }
}

/// What a request adds to the reservations on the remote. Only this needs checking for conflicts.
pub struct Addition<'a> {
    /// The request. Its own tickets never count as overlapping each other.
    pub request: &'a Request,
    /// For each record, the paths that are added and the claim that adds them.
    pub parts: Vec<(Vec<RepoPath>, Claim)>,
    /// Whether to check the cap. There is no need if this copy is known to have every ticket already.
    pub counts_to_cap: bool,
}

impl Addition<'_> {
    /// Returns the conflict that this addition has with `view`, if any. Overlaps are reported before the cap.
    pub fn conflict(&self, view: &RequestView, me: &Me, now: Time) -> Option<Conflict> {
        let records = &self.request.records;
        let mut found = Vec::new();
        for (paths, claim) in &self.parts {
            let all = overlaps(&view.shared, self.request.rivals(view, me, now), paths);
            found.extend(all.into_iter().filter(|overlap| !is_recorded(claim, overlap)));
        }
        if !found.is_empty() {
            return Some(Conflict::of(found));
        }
        // When a reservation is handed on, it is the recipient's cap that matters.
        let has_same_holder = |tip: &Reservation| match &self.request.verb {
            Verb::HandTo(holder, _) => tip.claim().is_some_and(|claim| claim.holder == *holder),
            _ => me.of_person(tip).is_some(),
        };
        let others = view.held(now).filter(|tip| !records.contains(&tip.record) && !tip.record.is_release());
        let holds = Vec::from_iter(others.filter(|tip| has_same_holder(tip)).cloned());
        let is_over_cap = self.counts_to_cap && holds.len() + records.len() > view.cap;
        is_over_cap.then_some(Conflict::Cap { cap: view.cap, holds })
    }

    /// Whether this request wins the tie-break in a race, and so may wait for its rivals to withdraw. The ticket that
    /// sorts first wins: `PROJ-1` waits, and `PROJ-2` withdraws.
    ///
    /// `before` is the fetch that the request was planned on. A reservation that is unchanged since then is not racing,
    /// so it counts towards the cap however it sorts.
    pub fn goes_first(&self, conflict: &Conflict, before: &View, now: Time) -> bool {
        let ahead_of = |tip: &Reservation| self.request.records.iter().any(|record| *record < tip.record);
        match conflict {
            Conflict::Overlap(found) => found.iter().all(|overlap| ahead_of(&overlap.by)),
            Conflict::Cap { cap, holds } => {
                let settled = |tip: &Reservation| {
                    before.reservations.get(&tip.record).is_some_and(|old| old.commit == tip.commit && old.is_held(now))
                };
                let staying = holds.iter().filter(|tip| settled(tip) || !ahead_of(tip)).count();
                staying + self.request.records.len() <= *cap
            }
        }
    }
}

/// Returns the `changed` paths that none of `holds` covers. It leaves out shared files, and names that cannot be
/// reserved.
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
