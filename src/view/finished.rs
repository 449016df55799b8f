//! Which holds the default branch has ended, by its ledger or by closing words.

use std::collections::BTreeMap;

use super::default_branch::{DefaultBranch, SEARCH_LIMIT};
use super::history::held_since;
use crate::claim::data::closing::Closing;
use crate::claim::data::lease::{GRACE, KEPT};
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::Checkout;
use crate::text::Time;

/// The commits that each round may read, of the holds' chains and then of the default branch.
const ROUNDS: [usize; 3] = [256, 1024, SEARCH_LIMIT];

impl Checkout {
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
            // A closing commit that is only just made must not end a hold that starts in the same second.
            let is_just_made =
                closing.at >= now - GRACE && tip.map_or(unreserved.contains(&&record), |tip| tip.is_tombstone());
            // Within one hold, dates may run back by as much as two clocks differ.
            let began =
                tip.map(|tip| held_since(&self.repo, tip, |since| since > closing.at - GRACE * 2)).transpose()?;
            if is_just_made || began.is_some_and(|(since, _)| since <= closing.at) {
                view.closings.insert(record, closing);
            }
        }
        for record in view.closings.keys() {
            // Where a reservation records its work, closing words are only evidence of a merge, and some work may be left.
            let records_work = |tip: &Reservation| tip.claim().is_some_and(|claim| claim.details.work.is_some());
            view.reservations.entry(record.clone()).and_modify(|tip| tip.finished = !records_work(tip));
        }
        Ok(())
    }

    /// All closings since the oldest of these holds began, and perhaps more. Either the chains say when that was, or
    /// the default branch is searched whole: whichever turns out to be the shorter.
    fn closings_for(
        &self,
        tips: &[&Reservation],
        default_branch: &DefaultBranch,
        now: Time,
    ) -> Result<BTreeMap<RecordId, Closing>> {
        let search = |since, limit| default_branch.closings(&self.repo, &self.tracker()?, since, now, limit);
        for limit in ROUNDS {
            let (mut left, mut oldest) = (limit + tips.len(), Some(now - GRACE));
            for tip in tips {
                let (since, is_start) =
                    held_since(&self.repo, tip, |_| left.checked_sub(1).map(|less| left = less).is_some())?;
                oldest = oldest.filter(|_| is_start).map(|oldest| oldest.min(since));
            }
            match oldest {
                Some(since) => return Ok(search(since, SEARCH_LIMIT)?.0),
                None => match search(Time::MIN_UTC, limit)? {
                    (closings, is_whole) if is_whole || limit == SEARCH_LIMIT => return Ok(closings),
                    _ => {}
                },
            }
        }
        Ok(BTreeMap::new())
    }
}
