//! What the rules have decided to push for one ticket.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::Serialize;

use crate::object::ObjectId;
use crate::rules::data::lease::Term;
use crate::rules::data::message::Claim;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::text::Time;

// The kind of change that is made to a reservation. (A doc comment here would become a description in the JSON
// schemas.)
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Reserved,
    Renewed,
    TakenOver,
    Released,
    AlreadyReleased,
    HandedOver,
}

/// What became of the changed files when a reservation grew.
#[derive(Clone, Debug, Default)]
pub struct Grown {
    /// The reserved paths that were found among the changes, rather than typed.
    pub found: Vec<RepoPath>,
    /// The directories that were reserved in place of their many changed files.
    pub folded: Vec<RepoPath>,
    /// The found paths that have left the reservation, because the work no longer changes them.
    pub stale: Vec<RepoPath>,
    /// The wanted paths that somebody else has reserved.
    pub blocked: Vec<Overlap>,
    /// The changed files that are free, but did not fit in the message.
    pub unprotected: Vec<RepoPath>,
}

/// The overlaps of some paths, sorted by whether they are allowed.
#[derive(Clone, Debug, Default)]
pub struct OverlapDecision {
    /// The new overlaps that the policy allows.
    pub allowed: Vec<Overlap>,
    /// The new overlaps that the policy refuses.
    pub refused: Vec<Overlap>,
}

/// What to push for one ticket, and what to do if the push has to be withdrawn.
#[derive(Clone, Debug)]
pub struct Plan {
    pub act: Act,
    /// The tip that the push replaces.
    pub over: Option<Reservation>,
    /// A release to commit before `claim`, if the ticket was closed without one. The branch's history then shows where
    /// the old reservation ended and this one began.
    pub divider: Option<Claim>,
    /// The claim to push.
    pub claim: Claim,
    /// Whether `claim` still has old paths or a longer lease, which a second push gives up after it is confirmed.
    pub interim: bool,
    /// When `over` expires, if it is live and this copy has confirmed it.
    pub trusted_until: Option<Time>,
    /// The paths of `claim` that `over` does not hold.
    pub added: Vec<RepoPath>,
    /// The paths that the request gives up. An interim `claim` still has them.
    pub dropped: Vec<RepoPath>,
    /// The claim to put back if the push is withdrawn. If there is none, the reservation is released instead.
    pub fallback: Option<Claim>,
    pub growth: Grown,
    /// Which overlaps are allowed. The plan must not simply be pushed if any is refused.
    pub ruling: OverlapDecision,
}

/// How a planned reservation would look to others, according to this worktree and its last fetch.
#[derive(Default)]
pub struct Progress {
    /// How much of its work would seem to be merged at once.
    pub state: MergeState,
    /// The tip of the work's target branch.
    pub target_tip: Option<ObjectId>,
    /// The author date of the work's newest unmerged commit. It is only looked for if the claim records no work.
    pub last_commit_at: Option<Time>,
}

impl Progress {
    /// Whether others would at once free the whole reservation, or one of `paths`.
    pub fn frees_any(&self, paths: &[RepoPath]) -> bool {
        match &self.state {
            MergeState::Merged(_) => true,
            MergeState::PartlyMerged { paths: merged, .. } => merged.iter().any(|path| paths.contains(path)),
            _ => false,
        }
    }
}

impl Plan {
    /// Makes a plan that pushes the tombstone `claim` on top of `tip`.
    pub fn release(act: Act, tip: &Reservation, claim: Claim, trusted_until: Option<Time>) -> Self {
        Self {
            act,
            over: Some(tip.clone()),
            divider: None,
            claim,
            interim: false,
            trusted_until,
            added: Vec::new(),
            dropped: Vec::new(),
            fallback: None,
            growth: Grown::default(),
            ruling: OverlapDecision::default(),
        }
    }

    /// Whether the plan renews this copy's reservation without adding any path.
    pub fn is_renewal(&self) -> bool {
        self.act == Act::Renewed && self.added.is_empty()
    }

    /// Adjusts the claim so that what has already happened does not release it, nor any of the paths that were just
    /// `added`.
    ///
    /// For example, you merge one pull request and go on working on the same ticket. The new claim must not look
    /// finished because of that merge, so its base, or else its start time, is moved past the merge.
    pub fn ignore_earlier_merges(&mut self, progress: &Progress, added: &[RepoPath]) {
        let Claim { details, term, .. } = &mut self.claim;
        // The record lists only work that is not merged.
        let in_use: Vec<RepoPath> =
            details.work.iter().flat_map(|work| work.by_path.keys()).chain(added).cloned().collect();
        if details.base.is_some() && progress.frees_any(&in_use) {
            details.base = progress.target_tip.or(details.base);
        }
        if details.work.is_some() {
            return;
        }
        // With no record, a commit counts as having all the work if it was made at the time of the claim or later. One
        // that was made earlier in this very second must not.
        let merged_at = if let MergeState::Merged(merge) = progress.state { Some(merge.at) } else { None };
        let committed_at = progress.last_commit_at.filter(|&at| at == term.claimed_at);
        if let Some(latest) = merged_at.max(committed_at).filter(|&latest| latest >= term.claimed_at) {
            *term = Term::starting(latest + TimeDelta::seconds(1), term.length());
        }
    }
}
