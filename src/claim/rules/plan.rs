//! What the rules have decided to push for one record.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::Serialize;

use crate::claim::data::details::Fingerprint;
use crate::claim::data::lease::Term;
use crate::claim::data::message::Claim;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::{Merge, Reservation};
use crate::object::ObjectId;
use crate::text::Time;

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

/// What came of the changed paths.
#[derive(Clone, Debug, Default)]
pub struct Grown {
    /// The paths of the footprint that were not typed, and those of them that are folded directories.
    pub found: Vec<RepoPath>,
    pub folded: Vec<RepoPath>,
    /// The found paths that have left the footprint, because the work no longer changes them.
    pub stale: Vec<RepoPath>,
    /// Changed, but somebody else's.
    pub blocked: Vec<Overlap>,
    /// Changed and free, but there was no room for them.
    pub unprotected: Vec<RepoPath>,
}

/// What comes of the overlaps of some paths.
#[derive(Clone, Debug, Default)]
pub struct OverlapDecision {
    /// Allowed before, to either side.
    pub standing: Vec<Overlap>,
    pub allowed: Vec<Overlap>,
    pub refused: Vec<Overlap>,
}

/// What to push for one record.
#[derive(Clone, Debug)]
pub struct Plan {
    pub act: Act,
    /// The tip that the push replaces.
    pub over: Option<Reservation>,
    /// A tombstone to write first, so that the chain shows where a closed hold ended and this one began.
    pub divider: Option<Claim>,
    pub claim: Claim,
    /// Whether `claim` still carries old paths or time, to be given up once it is confirmed.
    pub interim: bool,
    /// The expiry of `over`, when that is live and this copy has confirmed it.
    pub trusted_until: Option<Time>,
    /// The paths of `claim` that `over` does not hold.
    pub added: Vec<RepoPath>,
    pub dropped: Vec<RepoPath>,
    /// What a withdrawal puts back. With none it writes a tombstone.
    pub fallback: Option<Claim>,
    pub growth: Grown,
    pub ruling: OverlapDecision,
}

/// How far the work of a planned hold has got, as this copy's disk shows.
#[derive(Default)]
pub struct Progress {
    /// The merge by which others would take the hold for released at once.
    pub merged: Option<Merge>,
    /// Whether others would take a path for merged although the copy has unpublished changes to it.
    pub frees_unpublished: bool,
    /// The tip of the work's target branch.
    pub target_tip: Option<ObjectId>,
    /// Whether the copy has unsaved or unpushed work.
    pub has_more: bool,
    /// What the branch has published, where the copy has more than that.
    pub ahead_of: Option<Fingerprint>,
}

impl Plan {
    /// A tombstone over `tip`.
    pub fn release(act: Act, tip: &Reservation, claim: Claim, trusted_until: Option<Time>) -> Self {
        let (added, dropped, growth) = (Vec::new(), Vec::new(), Grown::default());
        Self {
            act,
            over: Some(tip.clone()),
            divider: None,
            claim,
            interim: false,
            trusted_until,
            added,
            dropped,
            fallback: None,
            growth,
            ruling: OverlapDecision::default(),
        }
    }

    /// Whether it only extends what is held.
    pub fn is_renewal(&self) -> bool {
        self.act == Act::Renewed && self.added.is_empty()
    }

    /// Keeps a merge that came before this act from releasing what it writes.
    pub fn ignore_earlier_merges(&mut self, progress: &Progress) {
        let (details, term) = (&mut self.claim.details, &mut self.claim.term);
        if details.base.is_some() {
            details.ahead_of = progress.ahead_of;
            if progress.merged.is_some() || progress.frees_unpublished {
                details.base = progress.target_tip.or(details.base);
            }
            return;
        }
        // With no base, only a merge from the time of the claim on counts.
        let unseen = progress.ahead_of.map(|_| term.claimed_at);
        if let Some(latest) = progress.merged.map(|merge| merge.at).max(unseen).filter(|&at| at >= term.claimed_at) {
            *term = Term::starting(latest + TimeDelta::seconds(1), term.length());
        }
    }
}
