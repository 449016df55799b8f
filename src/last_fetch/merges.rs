//! What has been merged: the target branches, the remote's other branches, and the state of each reservation's work.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use once_cell::unsync::OnceCell;
use tracing::debug;

use super::branches::RemoteBranches;
use super::default_branch::DefaultBranch;
use super::history;
use super::target::Target;
use super::trees::Trees;
use super::versions::LocalWork;
use crate::error::Result;
use crate::git::Mailmap;
use crate::object::ObjectId;
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::message::Claim;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::view::View;
use crate::text::Time;
use crate::workspace::Checkout;

/// How many commits of a reservation branch are read to find when it began, by a command that only shows things.
const SHORT_CHAIN: usize = 16;

/// What judging merges needed and this clone lacks, although the remote may have it.
#[derive(Default)]
pub struct Missing {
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
    mailmap: OnceCell<Mailmap>,
    pub missing: RefCell<Missing>,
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
            mailmap: OnceCell::new(),
            missing: RefCell::default(),
            chain_limit: SHORT_CHAIN,
        })
    }

    /// Makes one that reads the whole of each reservation branch, for a command that a reservation is blocking.
    pub fn thorough(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self { chain_limit: history::CHAIN_LIMIT, ..Self::of(checkout)? })
    }

    /// Returns the default branch's `.mailmap`.
    pub fn mailmap(&self) -> &Mailmap {
        self.mailmap.get_or_init(|| {
            let branch = DefaultBranch::find(self.checkout).ok().flatten();
            branch.map(|branch| branch.mailmap(&self.checkout.repo)).unwrap_or_default()
        })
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

    pub fn target_named(&self, name: &str) -> Option<&Target<'a>> {
        self.targets().find(|target| target.name == name)
    }

    /// Returns a target's name, or `None` for the default branch, which reservations and messages leave unnamed.
    pub fn name_unless_default(&self, target: &Target<'_>) -> Option<String> {
        self.default_target().is_some_and(|default| default.name != target.name).then(|| target.name.clone())
    }

    /// Returns the target that a reservation's work is for.
    pub fn target_of(&self, claim: &Claim) -> Option<&Target<'a>> {
        let named = claim.details.target.as_ref().and_then(|name| self.target_named(name));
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

    /// Whether the history of `tip` has `commit`, or all of its changes.
    pub fn is_in_history_of(&self, tip: ObjectId, commit: ObjectId) -> bool {
        Target::new(&self.checkout.repo, Rc::clone(&self.trees), String::new(), tip).is_ok_and(|line| line.has(commit))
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
    pub fn is_worth_fetching(&self, tip: &Reservation, view: &View) -> bool {
        let has_other_targets = |claim| self.branches.other_targets_for(claim).is_ok_and(|names| !names.is_empty());
        tip.open_claim().is_some_and(has_other_targets) || self.may_have_merged(tip, view)
    }
}
