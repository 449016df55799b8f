//! What has been merged: the target branches, the remote's other branches, and the state of each reservation's work.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use once_cell::unsync::OnceCell;
use tracing::debug;

use super::branches::RemoteBranches;
use super::default_branch::DefaultBranch;
use super::fetcher::Fetcher;
use super::history;
use super::target::Target;
use super::trees::Trees;
use super::versions::LocalWork;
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
/// The most commits that are fetched by their ids. Each takes a call, because the remote may no longer have it.
const MOST_COMMITS_FETCHED: usize = 4;
/// How often evidence is fetched. A partial clone needs the commits first, and then the files that are compared.
const FETCH_ROUNDS: usize = 3;

/// What judging merges needed and this clone lacks, although the remote may have it.
#[derive(Default)]
pub(super) struct Missing {
    /// Files that a partial clone has not fetched.
    pub blobs: BTreeSet<ObjectId>,
    /// The recorded tips of branches that have been deleted or rewritten since.
    pub commits: BTreeSet<ObjectId>,
    pub pull_requests: BTreeSet<u64>,
}

/// Answers questions about merges from what is on the disk. After a fetch, a new one must be made.
pub struct Merges<'a> {
    pub checkout: &'a Checkout,
    pub trees: Rc<Trees<'a>>,
    pub branches: RemoteBranches<'a>,
    default_target: Option<Target<'a>>,
    /// The other target branches. They are looked for only when somebody asks.
    other_targets: OnceCell<Vec<Target<'a>>>,
    pub(super) missing: RefCell<Missing>,
    /// How far a reservation branch is followed back.
    pub(super) chain_limit: usize,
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
            missing: RefCell::default(),
            chain_limit: SHORT_CHAIN,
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

    /// Judges one reservation as anybody would. Where this clone cannot tell, the reservation stands.
    pub fn state_of(&self, tip: &Reservation, view: &View, now: Time) -> MergeState {
        // For a reservation that is still held, only a merge matters, and most can be ruled out quickly.
        if tip.is_held(now) && !self.may_have_merged(tip, view) {
            return MergeState::Unknown;
        }
        self.state_with(tip, view, &LocalWork::default())
    }

    /// Judges one reservation, with what its holder's worktree knows.
    pub fn state_with(&self, tip: &Reservation, view: &View, local: &LocalWork) -> MergeState {
        let Some(claim) = tip.open_claim() else { return MergeState::Unknown };
        let state = self.judge(tip, claim, view, local).unwrap_or_else(|cause| {
            debug!("the work of {} cannot be judged: {cause}", tip.record);
            if self.may_have_merged(tip, view) { MergeState::Doubtful(None) } else { MergeState::Unknown }
        });
        debug!("decided: the work of {} is {state:?}", tip.record);
        state
    }

    /// Whether a target has changed anything that the reservation may be for.
    pub fn may_have_merged(&self, tip: &Reservation, view: &View) -> bool {
        let Some(claim) = tip.open_claim() else { return false };
        view.closings.contains_key(&tip.record)
            || self.targets_for(claim).any(|target| self.may_have_taken(target, tip, claim))
    }

    /// Whether a fetch could show a merge. Every fetch brings the default branch, but not the other targets.
    fn is_worth_fetching(&self, tip: &Reservation, view: &View) -> bool {
        let has_other_targets = |claim| self.branches.other_targets_for(claim).is_ok_and(|names| !names.is_empty());
        tip.open_claim().is_some_and(has_other_targets) || self.may_have_merged(tip, view)
    }
}

impl Fetcher<'_> {
    /// Judges `tips` by their branches as the remote has them now, and returns those that are merged, partly
    /// merged or in doubt.
    pub fn merged(&self, tips: &[&Reservation], view: &View, now: Time) -> Result<Vec<(RecordId, MergeState)>> {
        let before = Merges::thorough(self.checkout)?;
        let likely = Vec::from_iter(tips.iter().copied().filter(|tip| before.is_worth_fetching(tip, view)));
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), &view.id_rules, true)?;
        let mut states = self.judge_and_fetch(&likely, view, now)?;
        states.retain(|(_, state)| !matches!(state, MergeState::Unknown | MergeState::Unmerged(_)));
        Ok(states)
    }

    /// Judges `tips`. Where that leaves a doubt, it fetches what could settle the doubt, and judges again.
    fn judge_and_fetch(&self, tips: &[&Reservation], view: &View, now: Time) -> Result<Vec<(RecordId, MergeState)>> {
        let mut rounds_left = FETCH_ROUNDS;
        let mut tried = BTreeSet::new();
        loop {
            let merges = Merges::thorough(self.checkout)?;
            let mut states = Vec::new();
            let mut wanted = Missing::default();
            for tip in tips {
                let state = merges.state_of(tip, view, now);
                let mut missing = merges.missing.take();
                if matches!(state, MergeState::Doubtful(_) | MergeState::PartlyMerged { is_doubtful: true, .. }) {
                    wanted.blobs.append(&mut missing.blobs);
                    wanted.commits.extend(missing.commits.into_iter().filter(|&commit| tried.insert(commit)));
                    wanted.pull_requests.append(&mut missing.pull_requests);
                }
                states.push((tip.record.clone(), state));
            }
            if rounds_left == 0 || !self.fetch_missing(wanted) {
                return Ok(states);
            }
            rounds_left -= 1;
        }
    }

    /// Fetches what is `missing`, and returns whether anything arrived. A failure only leaves the doubt as it was.
    fn fetch_missing(&self, missing: Missing) -> bool {
        let blobs: Vec<ObjectId> = missing.blobs.into_iter().take(MOST_BLOBS_FETCHED).collect();
        let pull_requests: Vec<u64> = missing.pull_requests.into_iter().collect();
        let mut results: Vec<Result<()>> = missing
            .commits
            .into_iter()
            .take(MOST_COMMITS_FETCHED)
            .map(|commit| self.network.fetch_commit(commit))
            .collect();
        if !pull_requests.is_empty() {
            results.push(self.fetch_merged_requests(&pull_requests));
        }
        if !blobs.is_empty() {
            results.push(self.network.fetch_objects(&blobs));
        }
        for cause in results.iter().filter_map(|result| result.as_ref().err()) {
            debug!("evidence of a merge could not be fetched: {cause}");
        }
        results.iter().any(Result::is_ok)
    }

    /// Fetches the branch of each held reservation that may have been merged, where the disk cannot tell.
    pub fn fetch_doubtful_branches(&self, view: &View, now: Time) -> Result<()> {
        let names_a_branch = |tip: &&Reservation| tip.open_claim().is_some_and(|claim| claim.details.branch.is_some());
        let held = Vec::from_iter(view.held(now).filter(names_a_branch));
        if held.is_empty() {
            return Ok(());
        }
        let merges = Merges::of(self.checkout)?;
        let is_decided = |tip: &Reservation| matches!(merges.state_of(tip, view, now), MergeState::Merged(_));
        let likely: Vec<_> =
            held.into_iter().filter(|tip| merges.is_worth_fetching(tip, view) && !is_decided(tip)).collect();
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), &view.id_rules, false)?;
        self.judge_and_fetch(&likely, view, now).map(drop)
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
