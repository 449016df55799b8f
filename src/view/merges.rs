//! What has been merged: the target branches, the remote's other branches, and the state of each reservation's work.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use once_cell::unsync::OnceCell;
use tracing::debug;

use super::branches::RemoteBranches;
use super::default_branch::DefaultBranch;
use super::fetcher::Fetcher;
use super::history;
use super::target::Target;
use super::trees::Trees;
use crate::claim::data::content::Text;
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
/// The most blobs that a partial clone fetches in order to judge merges.
const MOST_BLOBS_FETCHED: usize = 200;

/// Answers questions about merges from what is on the disk. After a fetch, a new one must be made.
pub struct Merges<'a> {
    pub checkout: &'a Checkout,
    pub trees: Rc<Trees<'a>>,
    pub branches: RemoteBranches<'a>,
    default_target: Option<Target<'a>>,
    /// The other target branches. They are looked for only when somebody asks.
    other_targets: OnceCell<Vec<Target<'a>>>,
    /// The blobs that have been read as text.
    pub(super) texts: RefCell<HashMap<Option<ObjectId>, Option<Rc<Text>>>>,
    /// The blobs that were needed as text, and that a partial clone lacks.
    pub(super) missing_blobs: RefCell<BTreeSet<ObjectId>>,
    /// How far a reservation branch is followed back.
    pub(super) chain_limit: usize,
    /// Every reservation. This is read only if judging one needs the holder's others.
    pub(super) whole_view: OnceCell<View>,
}

impl<'a> Merges<'a> {
    /// Prepares to judge merges quickly, for a command that only reads.
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        let trees = Rc::new(Trees::new(&checkout.repo));
        let default_target = match DefaultBranch::find(checkout)? {
            Some(branch) => Some(Target::new(&checkout.repo, Rc::clone(&trees), branch.name, branch.commit)?),
            None => None,
        };
        Ok(Self {
            checkout,
            trees,
            branches: RemoteBranches::of(checkout)?,
            default_target,
            other_targets: OnceCell::new(),
            texts: RefCell::default(),
            missing_blobs: RefCell::default(),
            chain_limit: SHORT_CHAIN,
            whole_view: OnceCell::new(),
        })
    }

    /// Makes one that reads the whole of each reservation branch, for a command that a reservation is blocking.
    fn thorough(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self { chain_limit: history::CHAIN_LIMIT, ..Self::of(checkout)? })
    }

    pub fn default_target(&self) -> Option<&Target<'a>> {
        self.default_target.as_ref()
    }

    /// Lists the target branches that this clone has, the default branch first.
    pub fn targets(&self) -> impl Iterator<Item = &Target<'a>> {
        let find_others = || {
            let mut names = self.branches.target_names().unwrap_or_default();
            names.retain(|name| self.default_target().is_some_and(|default| default.name != *name));
            let open = |name: String| {
                let commit = self.branches.tip(&name).ok()??;
                Target::new(&self.checkout.repo, Rc::clone(&self.trees), name, commit).ok()
            };
            names.into_iter().filter_map(open).collect()
        };
        self.default_target.iter().chain(self.other_targets.get_or_init(find_others))
    }

    /// Returns a target's name, or `None` for the default branch, which reservations and messages leave unnamed.
    pub fn name_unless_default(&self, target: &Target<'_>) -> Option<String> {
        self.default_target().is_some_and(|default| default.name != target.name).then(|| target.name.clone())
    }

    /// Returns the target that a reservation's work is for.
    pub fn target_of(&self, claim: &Claim) -> Option<&Target<'a>> {
        let named = claim.details.target.as_ref().and_then(|name| self.targets().find(|target| target.name == *name));
        named.or(self.default_target())
    }

    /// Lists the targets that could take a reservation's work. Its own branch is never one, or a push would be a merge.
    pub(super) fn targets_for(&self, claim: &Claim) -> impl Iterator<Item = &Target<'a>> {
        self.targets().filter(|target| claim.details.branch.as_ref().is_none_or(|branch| branch.name != target.name))
    }

    /// Whether the default branch has `commit`, or all of its changes. This is also false where the clone cannot tell.
    pub fn has(&self, commit: ObjectId) -> bool {
        self.default_target().is_some_and(|target| target.has(commit))
    }

    /// Whether the remote has a branch for this reservation, with commits that no target has.
    pub fn has_unmerged_branch(&self, claim: &Claim, id_rules: &IdRules) -> bool {
        let is_there = |name: &str| self.branches.is_gone(name).is_ok_and(|is_gone| !is_gone);
        let tips = self.branches.tips_for(claim, id_rules).unwrap_or_default();
        tips.iter()
            .any(|tip| is_there(&tip.name) && !self.target_of(claim).is_some_and(|target| target.has(tip.commit)))
    }

    /// Judges one reservation. Where this clone cannot tell, the state is unknown, and the reservation stands.
    pub fn state_of(&self, tip: &Reservation, view: &View, now: Time) -> MergeState {
        let Some(claim) = tip.open_claim() else { return MergeState::Unknown };
        // For a reservation that is still held, only a merge matters, and most can be ruled out quickly.
        if tip.is_held(now) && !self.may_have_merged(tip, view) {
            return MergeState::Unknown;
        }
        let state = self.judge(tip, claim, view, now).unwrap_or(MergeState::Unknown);
        debug!("decided: the work of {} is {state:?}", tip.record);
        state
    }

    /// Judges a reservation by the work that it records, or by the targets' history if it records none.
    fn judge(&self, tip: &Reservation, claim: &Claim, view: &View, now: Time) -> Result<MergeState> {
        let recorded = claim.details.work.as_ref();
        if let Some(work) = recorded.filter(|work| !work.is_empty() || work.is_partly_merged) {
            return self.judge_by_work(tip, claim, work, view);
        }
        let mut state = MergeState::Unknown;
        for target in self.targets_for(claim) {
            match self.judge_by_history(target, tip, claim, view, now)? {
                merged @ MergeState::Merged(_) => return Ok(merged),
                other if self.target_of(claim).is_some_and(|own| own.name == target.name) => state = other,
                _ => {}
            }
        }
        match recorded {
            // The work began after the holder's last command, and the branch shows that some of it is unmerged. The
            // branch can also show that the rest has been merged.
            Some(work) if matches!(state, MergeState::Unmerged(_)) => self.judge_by_work(tip, claim, work, view),
            _ => Ok(state),
        }
    }

    /// Whether a target has changed anything that the reservation may be for.
    fn may_have_merged(&self, tip: &Reservation, view: &View) -> bool {
        let Some(claim) = tip.open_claim() else { return false };
        view.closings.contains_key(&tip.record)
            || self.targets_for(claim).any(|target| self.may_have_taken(target, tip))
    }

    /// Whether a fetch could show a merge. Every fetch brings the default branch, but not the other targets.
    fn is_worth_fetching(&self, tip: &Reservation, view: &View) -> bool {
        let has_other_targets = |claim| self.branches.other_targets_for(claim).is_ok_and(|names| !names.is_empty());
        tip.open_claim().is_some_and(has_other_targets) || self.may_have_merged(tip, view)
    }
}

impl Fetcher<'_> {
    /// Judges `tips` by their branches as the remote has them now, and returns those that are wholly or partly merged.
    pub fn merged(&self, tips: &[&Reservation], view: &View, now: Time) -> Result<Vec<(RecordId, MergeState)>> {
        let before = Merges::thorough(self.checkout)?;
        let likely = Vec::from_iter(tips.iter().copied().filter(|tip| before.is_worth_fetching(tip, view)));
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), &view.id_rules, true)?;
        let mut states = self.judge_with_blobs(&likely, view, now)?;
        states.retain(|(_, state)| matches!(state, MergeState::Merged(_) | MergeState::PartlyMerged { .. }));
        Ok(states)
    }

    /// Judges `tips`. If a partial clone lacks files that could decide the matter, they are fetched first.
    fn judge_with_blobs(&self, tips: &[&Reservation], view: &View, now: Time) -> Result<Vec<(RecordId, MergeState)>> {
        let judge_all = |merges: &Merges<'_>| {
            Vec::from_iter(tips.iter().map(|tip| (tip.record.clone(), merges.state_of(tip, view, now))))
        };
        let merges = Merges::thorough(self.checkout)?;
        let states = judge_all(&merges);
        let missing = Vec::from_iter(merges.missing_blobs.take().into_iter().take(MOST_BLOBS_FETCHED));
        let is_decided = states.iter().all(|(_, state)| matches!(state, MergeState::Merged(_)));
        if is_decided || missing.is_empty() || self.network.fetch_objects(&missing).is_err() {
            return Ok(states);
        }
        Ok(judge_all(&Merges::thorough(self.checkout)?))
    }

    /// Fetches the branch of each held reservation that may have been merged, where the disk cannot tell.
    pub fn fetch_doubtful_branches(&self, view: &View, now: Time) -> Result<()> {
        let names_a_branch = |tip: &&Reservation| tip.open_claim().is_some_and(|claim| claim.details.branch.is_some());
        let held = Vec::from_iter(view.held(now).filter(names_a_branch));
        if held.is_empty() {
            return Ok(());
        }
        let merges = Merges::of(self.checkout)?;
        let is_squashed = |commit| merges.targets().any(|target| matches!(target.fate(commit), Ok(Fate::Squashed(_))));
        let is_decided = |claim: &Claim| {
            let tips = merges.branches.tips_for(claim, &view.id_rules).unwrap_or_default();
            tips.iter().any(|tip| is_squashed(tip.commit))
        };
        let likely = held.into_iter().filter(|tip| merges.is_worth_fetching(tip, view));
        let likely = Vec::from_iter(likely.filter(|tip| !tip.claim().is_some_and(is_decided)));
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), &view.id_rules, false)?;
        if self.checkout.repo.config()?.is_partial_clone(self.checkout.remote()?) {
            self.judge_with_blobs(&likely, view, now)?;
        }
        Ok(())
    }

    /// Returns those of the expired reservations `tips` whose branch is still on the remote, and unmerged.
    pub fn left_unmerged(&self, tips: &[Reservation], now: Time) -> Result<Vec<Reservation>> {
        let view = View { id_rules: self.checkout.id_rules()?, ..View::default() };
        let before = Merges::of(self.checkout)?;
        let is_open = |tip: &&Reservation| !matches!(before.state_of(tip, &view, now), MergeState::Merged(_));
        let open = Vec::from_iter(tips.iter().filter(is_open));
        let may_be_there = |claim: &&Claim| {
            claim.details.branch.as_ref().is_none_or(|branch| !before.branches.is_gone(&branch.name).unwrap_or(false))
        };
        let claims = Vec::from_iter(open.iter().filter_map(|tip| tip.claim()).filter(may_be_there));
        self.fetch_branches_of(&claims, &view.id_rules, false)?;
        let after = Merges::of(self.checkout)?;
        let judged = open.into_iter().map(|tip| Reservation { work: after.state_of(tip, &view, now), ..tip.clone() });
        Ok(judged.filter(|tip| tip.left_unmerged(now).is_some()).collect())
    }
}
