//! The footprint of a hold that follows the work: what it has, what was typed, and the changes that are free.

use std::collections::HashSet;

use super::conflict::Conflict;
use super::fold::fit;
use super::plan::{Act, Grown, Plan, Ruling};
use super::refusal::Refusal;
use super::situation::Situation;
use crate::claim::data::allowed::AllowedOverlap;
use crate::claim::data::details::Details;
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
        match self.grow_unfolding(act, growth, &growth.refold, request) {
            // The old directories stay until the new paths are confirmed, and there may be no room for both.
            Err(Refusal::TooLarge(_, true)) => self.grow_unfolding(act, growth, &[], request),
            planned => planned,
        }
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
