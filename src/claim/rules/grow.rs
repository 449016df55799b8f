//! The footprint of a hold that follows the work: what it has, what was typed, and the changes that are free.

use std::collections::HashSet;

use super::conflict::Conflict;
use super::fold::fit;
use super::plan::{Act, Grown, Plan, Ruling};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::claim::data::allowed::AllowedOverlap;
use crate::claim::data::details::Details;
use crate::claim::data::lease::is_half_spent;
use crate::claim::data::message::MESSAGE_LIMIT;
use crate::claim::data::path::{PathIndex, RepoPath, distinct, uncovered};
use crate::claim::data::request::{Growth, Request};
use crate::claim::data::reservation::Reservation;

impl Situation<'_> {
    pub(super) fn grow(&self, growth: &Growth, request: &Request) -> Result<Plan, Refusal> {
        let act = self.reserve(growth.take_over, false)?;
        if growth.continues && act == Act::Reserved {
            return Err(Refusal::Ended(self.record.clone()));
        }
        let plan = match self.grow_unfolding(act, growth, &growth.refold, request) {
            // The old directories stay until the new paths are confirmed, and there may be no room for both.
            Err(Refusal::TooLarge(_, true)) => self.grow_unfolding(act, growth, &[], request)?,
            planned => planned?,
        };
        let is_fresh = self.tip().is_some_and(|tip| !is_half_spent(tip.term(), self.now));
        let gains_nothing = plan.is_renewal() && plan.trusted_until.is_some() && is_fresh;
        if growth.is_waiting && gains_nothing && !plan.growth.blocked.is_empty() {
            return Err(Refusal::Conflict(Conflict::of(plan.growth.blocked)));
        }
        Ok(plan)
    }

    fn grow_unfolding(
        &self,
        act: Act,
        growth: &Growth,
        refold: &[RepoPath],
        request: &Request,
    ) -> Result<Plan, Refusal> {
        let rivals = || request.rivals(self.view, self.me, self.now);
        let old = self.continued(act).map_or(&[][..], |claim| &claim.footprint);
        let kept = uncovered(old, &growth.dropped).into_iter().filter(|path| !refold.contains(path));
        let is_found = |path: &RepoPath| growth.found.contains(path) && !growth.add.contains(path);
        let (found, mut typed): (Vec<_>, Vec<_>) = kept.partition(is_found);

        // What is confirmed is this copy's whoever else has it. Of a hold that lapsed, others may have taken some.
        let confirmed = if self.trusted_until().is_some() { old } else { &[] };
        let loose = distinct(found.into_iter().chain(uncovered(&growth.changed, &growth.dropped)));
        let ruling = self.rule_on(&uncovered(&[&typed[..], &loose, &growth.add].concat(), confirmed), act, request);
        let excuses: usize = AllowedOverlap::for_all(&ruling.allowed).iter().map(Details::cost_of_allowing).sum();
        let blocked = ruling.refused;
        let taken: HashSet<&str> = blocked.iter().map(|overlap| overlap.wanted.as_str()).collect();
        if growth.needed.iter().any(|path| taken.contains(path.as_str())) {
            return Err(Refusal::Conflict(Conflict::of(blocked)));
        }
        typed.retain(|path| !taken.contains(path.as_str()));
        let typed = distinct(typed.into_iter().chain(growth.add.iter().cloned()));
        let loose = Vec::from_iter(uncovered(&loose, &typed).into_iter().filter(|path| !taken.contains(path.as_str())));

        let mut claim = self.draft(act, &typed, request);
        let theirs = Vec::from_iter(rivals().flat_map(Reservation::footprint).chain(&growth.dropped));
        let off_limits = PathIndex::new(&theirs);
        // A directory stays folded over what others were allowed to share in it.
        let stays = |dir: &RepoPath| {
            let ruling = || self.rule_on(std::slice::from_ref(dir), act, request);
            old.contains(dir)
                && !growth.dropped.iter().any(|path| dir.key().covers(&path.key()))
                && matches!(ruling(), Ruling { allowed, refused, .. } if allowed.is_empty() && refused.is_empty())
        };
        let may_fold = |dir: &RepoPath| {
            let key = dir.key();
            off_limits.within(&key).chain(off_limits.above(&key)).next().is_none() || stays(dir)
        };
        let fitted = fit(
            &loose,
            MESSAGE_LIMIT.saturating_sub(claim.room_needed() + excuses.min(MESSAGE_LIMIT / 2) + SPARE),
            may_fold,
        );
        claim.footprint.extend(fitted.paths.iter().cloned());
        if self.view.takes_trailers(self.record) {
            claim.details.folded.extend(fitted.folded.iter().cloned());
        }
        let growth = Grown { found: fitted.paths, folded: fitted.folded, blocked, unprotected: fitted.left_out };
        self.hold(act, claim, request).map(|plan| Plan { growth, ..plan })
    }
}

/// Bytes left free, so that a full hold can still be given a note or be handed on.
const SPARE: usize = 200;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claim::data::allowed::OverlapPolicy;
    use crate::claim::data::ownership::Me;
    use crate::claim::data::request::Verb;
    use crate::claim::data::view::{RequestView, View};
    use crate::claim::testing::{at, claim, listed, paths, reservation};

    /// Grows Ann's confirmed reservation of `held`, while Bob holds `theirs`.
    fn grow(held: &str, theirs: &str, growth: Growth) -> Result<Plan, Refusal> {
        let ann = claim("PROJ-1", "ann", held);
        let me = Me::new(ann.holder.clone(), Vec::new(), ann.copy.clone());
        let own = reservation(ann);
        let tips = [own.clone(), reservation(claim("PROJ-2", "bob", theirs))];
        let view =
            View { reservations: tips.into_iter().map(|tip| (tip.record.clone(), tip)).collect(), ..View::default() };
        let view = &RequestView { view, shared: Default::default(), policy: OverlapPolicy::Refuse, cap: 10 };
        let record = &own.record;
        let situation =
            Situation { record, view, confirmed: Some(&own), trials: &Default::default(), me: &me, now: at(60) };
        situation.decide(&Request::new(record, Verb::Grow(Box::new(growth))))
    }

    #[test]
    fn a_footprint_gains_what_is_free_and_loses_what_is_dropped() {
        for (held, changed, add, dropped, footprint, blocked) in [
            ("a", "a b", "", "", "a b", 0),
            ("a", "b taken/x", "", "", "a b", 1),
            ("src", "src/a", "", "", "src", 0),
            ("a", "", "docs", "", "a docs", 0),
            ("a b", "a b", "", "b", "a", 0),
        ] {
            let growth =
                Growth { changed: paths(changed), add: paths(add), dropped: paths(dropped), ..Growth::default() };
            let plan = grow(held, "taken", growth).unwrap();
            assert_eq!((listed(&plan.claim.footprint).as_str(), plan.growth.blocked.len()), (footprint, blocked));
        }
    }

    #[test]
    fn many_files_are_folded_but_never_over_somebody_elses() {
        let files = |dir: &str| String::from_iter((0..200).map(|number| format!("{dir}/file{number} ")));
        let changed = Growth { changed: paths(&files("src/gen")), ..Growth::default() };
        assert_eq!(listed(&grow("a", "taken", changed.clone()).unwrap().growth.folded), "src/gen");
        let crowded = grow("a", "src/gen/theirs", changed).unwrap().growth;
        assert!(crowded.folded.is_empty() && crowded.found.len() + crowded.unprotected.len() == 200);
    }

    #[test]
    fn nothing_is_pushed_for_a_needed_file_that_is_held_or_for_a_wait_that_gains_nothing() {
        let blocked = Growth { changed: paths("b taken"), ..Growth::default() };
        for (held, growth, is_refused) in [
            ("a", Growth { needed: paths("taken"), ..blocked.clone() }, true),
            ("a", Growth { needed: paths("b"), ..blocked.clone() }, false),
            ("a b", Growth { is_waiting: true, ..blocked.clone() }, true),
            ("a", Growth { is_waiting: true, ..blocked.clone() }, false),
        ] {
            assert_eq!(matches!(grow(held, "taken", growth), Err(Refusal::Conflict(_))), is_refused);
        }
    }
}
