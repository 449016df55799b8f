//! What has been merged: the target branches, the remote's other branches, and the state of each reservation's work.

use std::rc::Rc;

use once_cell::unsync::OnceCell;
use tracing::debug;

use super::branches::RemoteBranches;
use super::default_branch::DefaultBranch;
use super::fetcher::Fetcher;
use super::history;
use super::target::Target;
use super::trees::Trees;
use crate::claim::data::history::Fate;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::message::Claim;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::text::Time;

/// How many commits of a reservation branch are read to find when it began, by a command that only shows things.
const SHORT_CHAIN: usize = 16;

/// Answers questions about merges from what is on the disk. After a fetch, a new one must be made.
pub struct Merges<'a> {
    pub(super) checkout: &'a Checkout,
    pub trees: Rc<Trees<'a>>,
    pub branches: RemoteBranches<'a>,
    /// The default branch, unless this clone does not know it.
    pub(super) targets: Vec<Target<'a>>,
    /// How far a reservation branch is followed back.
    pub(super) chain_limit: usize,
    /// Every reservation. This is read only if judging one needs the holder's others.
    pub(super) whole_view: OnceCell<View>,
}

impl<'a> Merges<'a> {
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        let trees = Rc::new(Trees::new(&checkout.repo));
        let mut targets = Vec::new();
        if let Some(DefaultBranch { name, commit, .. }) = DefaultBranch::find(checkout)? {
            targets.push(Target::new(&checkout.repo, Rc::clone(&trees), name, commit)?);
        }
        let branches = RemoteBranches::of(checkout)?;
        Ok(Self { checkout, trees, branches, targets, chain_limit: SHORT_CHAIN, whole_view: OnceCell::new() })
    }

    /// Makes one that reads the whole of each reservation branch, for a command that a reservation is blocking.
    fn thorough(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self { chain_limit: history::CHAIN_LIMIT, ..Self::of(checkout)? })
    }

    pub fn default_target(&self) -> Option<&Target<'a>> {
        self.targets.first()
    }

    /// Whether a target has `commit`, or all of its changes. This is also false where the clone cannot tell.
    pub fn has(&self, commit: ObjectId) -> bool {
        self.targets.iter().any(|target| target.has(commit))
    }

    /// Whether the remote has a branch for this reservation, with commits that no target has.
    pub fn has_unmerged_branch(&self, claim: &Claim, id_rules: &IdRules) -> bool {
        let is_there = |name: &str| self.branches.is_gone(name).is_ok_and(|is_gone| !is_gone);
        let tips = self.branches.tips_for(claim, id_rules).unwrap_or_default();
        tips.iter().any(|tip| is_there(&tip.name) && !self.has(tip.commit))
    }

    /// Judges one reservation. Where this clone cannot tell, the state is unknown, and the reservation stands.
    pub fn state_of(&self, tip: &Reservation, id_rules: &IdRules, now: Time) -> MergeState {
        let (Some(claim), Some(target)) = (tip.open_claim(), self.default_target()) else { return MergeState::Unknown };
        // For a reservation that is still held, only a merge matters, and most can be ruled out quickly.
        if tip.is_held(now) && !self.may_have_merged(tip) {
            return MergeState::Unknown;
        }
        let state = self.judge_by_history(target, tip, claim, id_rules, now).unwrap_or(MergeState::Unknown);
        debug!("decided: the work of {} is {state:?}", tip.record);
        state
    }

    /// Whether a target has changed anything that the reservation may be for.
    fn may_have_merged(&self, tip: &Reservation) -> bool {
        self.targets.iter().any(|target| self.may_have_taken(target, tip))
    }
}

impl Fetcher<'_> {
    /// Returns the records of those `tips` whose work is merged, judged by their branches as the remote has them now.
    pub fn merged(&self, tips: &[&Reservation], id_rules: &IdRules, now: Time) -> Result<Vec<RecordId>> {
        let before = Merges::thorough(self.checkout)?;
        let likely = Vec::from_iter(tips.iter().filter(|tip| before.may_have_merged(tip)));
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), id_rules, true)?;
        // In a shallow clone, a branch also brings history that the target lacked.
        let after = Merges::thorough(self.checkout)?;
        let merged =
            likely.into_iter().filter(|tip| matches!(after.state_of(tip, id_rules, now), MergeState::Merged(_)));
        Ok(merged.map(|tip| tip.record.clone()).collect())
    }

    /// Fetches the branch of each held reservation that may have been merged, where the disk cannot tell.
    pub fn fetch_doubtful_branches(&self, view: &View, now: Time) -> Result<()> {
        let names_a_branch = |tip: &&Reservation| tip.open_claim().is_some_and(|claim| claim.details.branch.is_some());
        let held = Vec::from_iter(view.held(now).filter(names_a_branch));
        if held.is_empty() {
            return Ok(());
        }
        let merges = Merges::of(self.checkout)?;
        let is_squashed =
            |commit| merges.targets.iter().any(|target| matches!(target.fate(commit), Ok(Fate::Squashed(_))));
        let is_decided = |claim: &Claim| {
            merges
                .branches
                .tips_for(claim, &view.id_rules)
                .unwrap_or_default()
                .iter()
                .any(|tip| is_squashed(tip.commit))
        };
        let likely = held.into_iter().filter(|tip| merges.may_have_merged(tip)).filter_map(Reservation::claim);
        self.fetch_branches_of(&Vec::from_iter(likely.filter(|claim| !is_decided(claim))), &view.id_rules, false)
    }

    /// Returns those of the expired reservations `tips` whose branch is still on the remote, and unmerged.
    pub fn left_unmerged(&self, tips: &[Reservation], now: Time) -> Result<Vec<Reservation>> {
        let id_rules = self.checkout.id_rules()?;
        let before = Merges::of(self.checkout)?;
        let is_open = |tip: &&Reservation| !matches!(before.state_of(tip, &id_rules, now), MergeState::Merged(_));
        let open = Vec::from_iter(tips.iter().filter(is_open));
        let may_be_there = |claim: &&Claim| {
            claim.details.branch.as_ref().is_none_or(|branch| !before.branches.is_gone(&branch.name).unwrap_or(false))
        };
        let claims = Vec::from_iter(open.iter().filter_map(|tip| tip.claim()).filter(may_be_there));
        self.fetch_branches_of(&claims, &id_rules, false)?;
        let after = Merges::of(self.checkout)?;
        let judged =
            open.into_iter().map(|tip| Reservation { work: after.state_of(tip, &id_rules, now), ..tip.clone() });
        Ok(judged.filter(|tip| tip.left_unmerged(now).is_some()).collect())
    }
}
