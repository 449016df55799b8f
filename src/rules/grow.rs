//! Growing a reservation as the work goes on. It keeps the paths that it has, and gains the typed paths and whichever
//! changed files are free.

use std::collections::HashSet;

use super::conflict::Conflict;
use super::fold::fit;
use super::plan::{Act, Grown, Plan};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::rules::data::allowed::AllowedOverlap;
use crate::rules::data::details::Details;
use crate::rules::data::lease::is_half_spent;
use crate::rules::data::message::{HEADROOM, MESSAGE_LIMIT};
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::{PathIndex, RepoPath, common, distinct, uncovered};
use crate::rules::data::request::{Growth, Request, Verb};
use crate::rules::data::reservation::Reservation;

impl Situation<'_> {
    /// Plans a [`Verb::Grow`]. A changed file that somebody else has is usually just left out, and listed in
    /// [`Grown::blocked`].
    pub(super) fn grow(&self, growth: &Growth, request: &Request) -> Result<Plan, Refusal> {
        let act = self.act_for_reserving(growth.take_over, false)?;
        if growth.continues && act == Act::Reserved {
            return Err(Refusal::Ended(self.record.clone()));
        }
        let plan = self.largest_plan(act, growth, request)?;
        // A command that is waiting for blocked files does not push on every try, unless a renewal is due anyway.
        let is_fresh = self.tip().is_some_and(|tip| !is_half_spent(tip.term(), self.now));
        let gains_nothing = plan.is_renewal() && plan.trusted_until.is_some() && is_fresh;
        if growth.is_waiting && gains_nothing && !plan.growth.blocked.is_empty() {
            return Err(Refusal::Conflict(Conflict::of(plan.growth.blocked)));
        }
        Ok(plan)
    }

    /// Finds a plan that fits the size limit, without dropping a reserved path just to make room.
    fn largest_plan(&self, act: Act, growth: &Growth, request: &Request) -> Result<Plan, Refusal> {
        let held = self.continued_claim(act).map_or(&[][..], |claim| &claim.footprint);
        // The best result comes from folding all the found paths afresh.
        match self.plan_growth(act, growth, request, Fitting::Afresh) {
            Ok(plan) if common(&plan.growth.unprotected, held).is_empty() => return Ok(plan),
            Ok(_) | Err(Refusal::TooLarge(..)) => {}
            Err(refusal) => return Err(refusal),
        }
        // That can fail, because the old paths stay in the message until the new ones are confirmed. What allowed
        // overlaps will cost is not known in advance either. So fewer and fewer new paths are tried.
        let mut result = Err(Refusal::TooLarge(MESSAGE_LIMIT, true));
        for unused in [0, 128, 256, 512, 1024, 2048, MESSAGE_LIMIT] {
            result = self.plan_growth(act, growth, request, Fitting::KeepHeld { unused });
            if !matches!(result, Err(Refusal::TooLarge(..))) {
                return result;
            }
        }
        if held.is_empty() || !growth.add.is_empty() {
            return result;
        }
        // Not even the branch's name fits beside what is held, so this is a plain renewal.
        let renewal = Request { verb: Verb::Renew, branch: None, ..request.clone() };
        let kept = uncovered(held, &growth.dropped);
        let unprotected = uncovered(&uncovered(&growth.changed, &growth.dropped), &kept);
        let plan = self.plan_claim(act, self.draft(act, &kept, &renewal), &renewal)?;
        Ok(Plan { growth: Grown { found: growth.found.clone(), unprotected, ..Grown::default() }, ..plan })
    }

    /// Makes one attempt at a plan, fitting the changed files in the given way.
    fn plan_growth(&self, act: Act, growth: &Growth, request: &Request, fitting: Fitting) -> Result<Plan, Refusal> {
        let old = self.continued_claim(act).map_or(&[][..], |claim| &claim.footprint);
        let mut paths = Candidates::new(old, growth, fitting);

        // Confirmed paths are this copy's, whoever else has them. Without a live, confirmed tip, every path is checked.
        let confirmed = if self.trusted_until().is_some() { old } else { &[] };
        let wanted = [&paths.fixed[..], &paths.foldable, &growth.add].concat();
        let ruling = self.rule_on(&uncovered(&wanted, confirmed), act, request);
        let blocked = ruling.refused;
        let taken: HashSet<&str> = blocked.iter().map(|overlap| overlap.wanted.as_str()).collect();
        if growth.needed.iter().any(|path| taken.contains(path.as_str())) {
            return Err(Refusal::Conflict(Conflict::of(blocked)));
        }
        paths.settle(&taken, &growth.add);

        let mut claim = self.draft(act, &paths.fixed, request);
        let room =
            MESSAGE_LIMIT.saturating_sub(claim.room_needed() + fitting.bytes_set_aside(&ruling.allowed) + HEADROOM);
        let rivals_paths = request.rivals(self.view, self.me, self.now).flat_map(Reservation::footprint);
        let off_limits = PathIndex::new(&Vec::from_iter(rivals_paths.chain(&growth.dropped)));
        let may_fold = |dir: &RepoPath| {
            !off_limits.meets(dir.as_str()) || (old.contains(dir) && self.may_stay_folded(dir, act, growth, request))
        };
        let fitted = fit(&paths.foldable, room, may_fold);
        claim.footprint.extend(fitted.paths.iter().cloned());
        if self.view.allows_extra_trailers(self.record) {
            claim.details.folded.extend(fitted.folded.iter().cloned());
        }

        let still_found = paths.fixed.into_iter().filter(|path| is_found(growth, path) || growth.refold.contains(path));
        let grown = Grown {
            found: still_found.chain(fitted.paths).collect(),
            folded: fitted.folded,
            stale: common(&growth.stale, old),
            blocked,
            unprotected: fitted.left_out,
        };
        Ok(Plan { growth: grown, ..self.plan_claim(act, claim, request)? })
    }

    /// Whether a folded directory can stay folded. It can if it has no dropped path in it, and every overlap in it was
    /// allowed earlier.
    fn may_stay_folded(&self, dir: &RepoPath, act: Act, growth: &Growth, request: &Request) -> bool {
        let ruling = self.rule_on(std::slice::from_ref(dir), act, request);
        let has_dropped_path = growth.dropped.iter().any(|path| dir.key().covers(&path.key()));
        !has_dropped_path && ruling.allowed.is_empty() && ruling.refused.is_empty()
    }
}

/// How the changed paths are fitted into the message.
#[derive(Clone, Copy)]
enum Fitting {
    /// The paths that were found earlier are folded again, together with the new ones.
    Afresh,
    /// Everything that is held stays as it is. The new paths get the room that is left, less `unused` bytes.
    KeepHeld { unused: usize },
}

impl Fitting {
    /// Returns how many bytes of the message to keep free of changed files, given the newly `allowed` overlaps.
    fn bytes_set_aside(self, allowed: &[Overlap]) -> usize {
        match self {
            Self::Afresh => {
                let for_overlaps: usize = AllowedOverlap::for_all(allowed).iter().map(Details::cost_of_allowing).sum();
                for_overlaps.min(MESSAGE_LIMIT / 2)
            }
            Self::KeepHeld { unused } => unused,
        }
    }
}

/// The paths that a growing reservation would like to have.
struct Candidates {
    /// The paths that go into the message as they are.
    fixed: Vec<RepoPath>,
    /// The paths that may be folded, or left out if there is no room.
    foldable: Vec<RepoPath>,
}

impl Candidates {
    /// Collects the changed files, and those of the `old` reserved paths that stay.
    fn new(old: &[RepoPath], growth: &Growth, fitting: Fitting) -> Self {
        let is_afresh = matches!(fitting, Fitting::Afresh);
        let mut kept = uncovered(old, &growth.dropped);
        kept.retain(|path| !(growth.stale.contains(path) || (is_afresh && growth.refold.contains(path))));
        let (found, fixed): (Vec<_>, Vec<_>) = kept.into_iter().partition(|path| is_afresh && is_found(growth, path));
        let changed = uncovered(&growth.changed, &growth.dropped);
        Self { fixed, foldable: distinct(found.into_iter().chain(changed)) }
    }

    /// Removes the paths that others have `taken`, and adds the `typed` ones. A typed path is added even if it is
    /// taken, so that the whole request is refused later.
    fn settle(&mut self, taken: &HashSet<&str>, typed: &[RepoPath]) {
        self.fixed.retain(|path| !taken.contains(path.as_str()));
        self.fixed = distinct(self.fixed.iter().chain(typed).cloned());
        self.foldable = uncovered(&self.foldable, &self.fixed);
        self.foldable.retain(|path| !taken.contains(path.as_str()));
    }
}

/// Whether a reserved path was found among the changes, and is not being typed now.
fn is_found(growth: &Growth, path: &RepoPath) -> bool {
    growth.found.contains(path) && !growth.add.contains(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::data::allowed::OverlapPolicy;
    use crate::rules::data::ownership::Me;
    use crate::rules::data::view::{RequestView, View};
    use crate::rules::testing::{at, claim, listed, paths, reservation};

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
