//! Finding the reservations that the default branch has finished. Either the ledger files the record as finished, or a
//! commit's message closes it with words such as `Fixes PROJ-12`.

use std::collections::BTreeMap;

use super::default_branch::{DefaultBranch, SEARCH_LIMIT};
use super::history::held_since;
use crate::error::Result;
use crate::rules::data::closing::Closing;
use crate::rules::data::lease::{GRACE, KEPT};
use crate::rules::data::message::Claim;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::text::Time;
use crate::workspace::Checkout;

/// How many commits each round of `closings_for` may read, first of the reservation branches and then of the default
/// branch.
const ROUNDS: [usize; 3] = [256, 1024, SEARCH_LIMIT];

impl Checkout {
    /// Sets `finished` on each reservation in `view`, and fills in `view.closings`. Closing commits are looked for only
    /// for records outside the ledger, which are either `named` or recently reserved.
    pub(super) fn mark_finished(
        &self,
        view: &mut View,
        default_branch: &DefaultBranch,
        named: &[RecordId],
        now: Time,
    ) -> Result<()> {
        for (record, tip) in &mut view.reservations {
            tip.finished = view.ledger.get(record).is_some_and(|file| file.terminal);
        }
        let is_recent = |tip: &Reservation| !(tip.is_tombstone() || tip.liveness(now).expiry < now - KEPT);
        let is_open = |tip: &&Reservation| {
            (named.contains(&tip.record) || is_recent(tip)) && !view.ledger.contains_key(&tip.record)
        };
        let tips = Vec::from_iter(view.reservations.values().filter(is_open));
        let unreserved = Vec::from_iter(
            named.iter().filter(|record| !view.ledger.contains_key(record) && !view.reservations.contains_key(record)),
        );
        if !view.default_branch_read || (tips.is_empty() && unreserved.is_empty()) {
            return Ok(());
        }
        for (record, closing) in self.closings_for(&tips, default_branch, now)? {
            let tip = view.reservations.get(&record).filter(is_open);
            // A very recent closing commit counts even where nobody holds the record. Otherwise a reservation could be
            // made in the same second, and would seem to have been ended by it.
            let is_just_made =
                closing.at >= now - GRACE && tip.map_or(unreserved.contains(&&record), |tip| tip.is_tombstone());
            let was_held_then = match tip {
                Some(tip) => self.began_by(tip, closing.at)?,
                None => false,
            };
            if is_just_made || was_held_then {
                view.closings.insert(record, closing);
            }
        }
        // Work may be left, and clones see different evidence of that. So closing words end a reservation that is in
        // our way only as a merge does, by a release that is pushed (rule 9). The same goes for one that records its
        // work.
        let own_key = self.state.copy_key().ok().flatten();
        for record in view.closings.keys() {
            let Some(tip) = view.reservations.get_mut(record) else { continue };
            let needs_judging = |claim: &Claim| {
                claim.details.work.is_some() || (tip.is_held(now) && Some(&claim.copy) != own_key.as_ref())
            };
            tip.finished = !tip.open_claim().is_some_and(needs_judging);
        }
        Ok(())
    }

    /// Whether the reservation that `tip` belongs to began at `time` or earlier.
    fn began_by(&self, tip: &Reservation, time: Time) -> Result<bool> {
        // Within one reservation, dates may run backwards by as much as two clocks differ.
        let (since, _) = held_since(&self.repo, tip, |since| since > time - GRACE * 2)?;
        Ok(since <= time)
    }

    /// Finds every closing commit since the oldest of these reservations began, and perhaps some older ones.
    ///
    /// Learning when they began is slow if they were renewed very often. Searching the whole default branch is slow if
    /// it is long. So both are tried with a growing limit, until one of them finishes.
    fn closings_for(
        &self,
        tips: &[&Reservation],
        default_branch: &DefaultBranch,
        now: Time,
    ) -> Result<BTreeMap<RecordId, Closing>> {
        let search = |since, limit| default_branch.closings(&self.repo, &self.tracker()?, since, now, limit);
        for limit in ROUNDS {
            if let Some(since) = self.oldest_start(tips, limit, now)? {
                let (closings, _) = search(since, SEARCH_LIMIT)?;
                return Ok(closings);
            }
            let (closings, is_complete) = search(Time::MIN_UTC, limit)?;
            if is_complete || limit == SEARCH_LIMIT {
                return Ok(closings);
            }
        }
        Ok(BTreeMap::new())
    }

    /// Returns when the oldest of these reservations began, and at the latest [`GRACE`] before `now`. Returns `None` if
    /// finding out takes more than `limit` commits, beyond one for each reservation.
    fn oldest_start(&self, tips: &[&Reservation], limit: usize, now: Time) -> Result<Option<Time>> {
        let mut budget = 0..limit + tips.len();
        let mut oldest = now - GRACE;
        let mut found_every_start = true;
        for tip in tips {
            let (since, is_start) = held_since(&self.repo, tip, |_| budget.next().is_some())?;
            found_every_start &= is_start;
            oldest = oldest.min(since);
        }
        Ok(found_every_start.then_some(oldest))
    }
}
