//! `git abcd conflicts`, which makes trial merges to find out whose work really conflicts with this worktree's.

use std::collections::BTreeSet;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::in_flight::{BranchRow, is_zero};
use super::rows::Row;
use super::trial_rows::{Finding, MergeResult, Unknown};
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::lease::KEPT;
use crate::claim::data::overlap::overlaps;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Trial, touches};
use crate::claim::data::view::View;
use crate::error::Result;
use crate::flight::{Counted, InFlight, piece_of};
use crate::local::Checkout;
use crate::report::{Event, Wording, redact};
use crate::view::freshness::Age;
use crate::view::{DefaultBranch, Scope};
use crate::work::{CurrentBranch, MergeCheck, NameLookup, Piece, Snapshot, TrialMerger};

/// The options of `git abcd conflicts`.
#[derive(Clone, Copy, Default)]
pub struct ConflictsOptions {
    /// Whether to use the last fetch, and not fetch again.
    pub offline: bool,
    /// Whether to read the lines that collide.
    pub shows_lines: bool,
}

// The result of `git abcd conflicts`, with one entry for each piece of work that was tried.
#[derive(Serialize, JsonSchema)]
pub struct Conflicts {
    /// The reservations, this clone's other worktrees and the target branch. Those with a conflict come first.
    pub against: Vec<Other>,
    /// The other branches and pull requests in flight. Those with a conflict come first.
    pub branches: Vec<OtherBranch>,
    /// How many branches and pull requests were not tried or are not listed.
    #[serde(skip_serializing_if = "is_zero")]
    pub branches_left_out: usize,
    pub view: Age,
}

// Where the other work is: under a reservation, in another worktree of this clone, or on the branch to merge into.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OtherKind {
    Hold,
    Worktree,
    DefaultBranch,
}

/// Other work, and how this merges with it.
#[derive(Serialize, JsonSchema)]
pub struct Other {
    pub kind: OtherKind,
    pub reservation: Option<Row>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    #[serde(flatten)]
    pub merge: MergeResult,
    /// Whether this is the work's target, and that is not the default branch.
    #[serde(skip)]
    pub is_other_target: bool,
}

impl Other {
    /// Describes a trial merge with the work on `branch`. The caller fills in whose work that is.
    fn new(kind: OtherKind, branch: Option<String>, trial: Trial) -> Self {
        let merge = MergeResult::of(trial, None, branch.as_deref().unwrap_or("HEAD"));
        Self { kind, reservation: None, branch, worktree: None, merge, is_other_target: false }
    }
}

// A branch in flight, and how this work merges with it. Its `paths` are those that this work changes too.
#[derive(Serialize, JsonSchema)]
pub struct OtherBranch {
    #[serde(flatten)]
    pub branch: BranchRow,
    #[serde(flatten)]
    pub merge: MergeResult,
}

/// Tries this worktree's work against every other worktree, reservation and branch in flight, and against its target.
pub fn conflicts(context: &Context<'_>, options: ConflictsOptions) -> Result<Conflicts> {
    let view = fetch_unless(options.offline, context)?;
    let with_side_store = context.checkout()?.reading_side_store()?;
    let checkout = with_side_store.as_ref().unwrap_or(context.checkout()?);
    let snapshot = Snapshot::of(checkout, checkout.viewer(NameLookup::Strict)?, view, MergeCheck::Recent)?;
    let changed = snapshot.changed_paths()?;
    let mut merger = TrialMerger::new(&snapshot.merges)?;
    merger.shows_lines = options.shows_lines;
    let own = Piece::of_worktree(&snapshot.merges, &snapshot.branch, changed.iter().cloned().collect())?;
    let trials = OwnTrials { snapshot: &snapshot, wording: context.wording(&snapshot)?, changed, own, merger };

    let mut against = Vec::new();
    for top in checkout.repo.work_trees()?.iter().filter(|top| **top != checkout.top) {
        let tried = Checkout::open(checkout.runner(), top).and_then(|other| trials.against_worktree(&other));
        let other = tried.unwrap_or_else(|cause| {
            context.tell(Event::Trouble(cause));
            Other::new(OtherKind::Worktree, None, Trial::Impossible)
        });
        against.push(Other { worktree: Some(redact(&top.to_string_lossy())), ..other });
    }
    against.extend(trials.against_reservations(&against)?);
    against.push(trials.against_target()?);
    against.sort_by_key(|other| other.merge.result);

    let in_flight = context.in_flight(&snapshot.view)?;
    let mut branches = trials.against_branches(&in_flight, &against)?;
    branches.sort_by_key(|other| (other.merge.result, other.merge.is_unrelated()));
    Ok(Conflicts { against, branches, branches_left_out: in_flight.left_out, view: Age::of(checkout)? })
}

/// Returns the reservations. Unless the command is `offline`, it first fetches them, the work in flight, and the branches
/// of the reservations that are in force or expired within the last week.
pub(super) fn fetch_unless(offline: bool, context: &Context<'_>) -> Result<View> {
    let checkout = context.checkout()?;
    if offline {
        return checkout.view(Scope::All(&[]), Utc::now());
    }
    let fetcher = context.fetcher()?;
    let view = fetcher.fetch_with_branches(&[], false)?;
    let now = Utc::now();
    let recent = view.reservations.values().filter(|tip| tip.liveness(now).expiry >= now - KEPT);
    let claims = Vec::from_iter(recent.filter_map(Reservation::open_claim));
    // A branch may have left the default branch long ago, so fetching it to a shallow clone could bring all history.
    let leaves_them_to_side_store = checkout.repo.is_shallow() && Counted::of(checkout, false)?.branches;
    if !leaves_them_to_side_store {
        fetcher.fetch_branches_of(&claims, &view.id_rules, view.id_rules.has_ledger)?;
    }
    let named = claims.iter().filter_map(|claim| claim.details.branch.as_ref()).filter(|branch| !branch.is_on_fork);
    context.fetch_in_flight(&fetcher, named.map(|branch| branch.name.clone()).collect());
    Ok(view)
}

/// Makes trial merges of this worktree's work with each kind of other work.
struct OwnTrials<'a> {
    snapshot: &'a Snapshot<'a>,
    wording: Wording,
    /// The files that this work changes.
    changed: Vec<String>,
    own: Option<Piece<'a>>,
    merger: TrialMerger<'a, 'a>,
}

impl OwnTrials<'_> {
    /// Tries the merge with another worktree of this clone, including its uncommitted changes.
    fn against_worktree(&self, other: &Checkout) -> Result<Other> {
        let Snapshot { view, merges, .. } = self.snapshot;
        let branch = CurrentBranch::of(other)?;
        let viewer = other.viewer(NameLookup::Strict)?;
        let changed = branch.changed(view, merges)?;
        let piece = Piece::of_worktree(merges, &branch, changed.into_iter().collect())?;
        let trial = self.merger.against(self.own.as_ref(), &[piece])?.pop().unwrap_or(Trial::Impossible);
        Ok(Other {
            reservation: branch.hold(view, &viewer)?.map(|tip| Row::new(tip.clone(), &self.wording)),
            ..Other::new(OtherKind::Worktree, other.repo.working_branch()?, trial)
        })
    }

    /// Tries the merge with what the holder of each reservation has pushed. A reservation that belongs to one of
    /// `worktrees` is left out, because it has been tried with that worktree's files.
    fn against_reservations(&self, worktrees: &[Other]) -> Result<Vec<Other>> {
        let Snapshot { view, merges, now, .. } = self.snapshot;
        let of_worktrees = worktrees.iter().filter_map(|other| other.reservation.as_ref()).map(|row| &*row.tip);
        let tried = BTreeSet::from_iter(of_worktrees.chain(self.snapshot.own_reservation()?).map(|tip| &tip.record));
        let is_at_work = |tip: &&Reservation| tip.is_held(*now) || tip.left_unmerged(*now).is_some();
        let tips =
            Vec::from_iter(view.reservations.values().filter(is_at_work).filter(|tip| !tried.contains(&tip.record)));
        let shared = self.snapshot.shared_files(&self.changed)?;

        let mut others = Vec::new();
        for (&tip, trial) in
            tips.iter().zip(self.merger.against_reservations(self.own.as_ref(), &tips, &view.id_rules)?)
        {
            // A clean merge proves little if the holder has reserved a changed path, and pushed no change to it yet.
            let reserved_changes = overlaps(&shared, [tip].into_iter(), &self.changed);
            let is_partly_published = matches!(&trial, Trial::Made(merging)
                if reserved_changes.iter().any(|overlap| !touches(&merging.theirs, overlap.held.as_str())));
            let branch = match tip.claim() {
                Some(claim) if claim.details.branch.is_none() => {
                    merges.branches.names_for(claim, &view.id_rules)?.into_iter().next()
                }
                claim => claim.and_then(|claim| claim.details.branch.as_ref()).map(|branch| branch.name.clone()),
            };
            let mut other = Other::new(OtherKind::Hold, branch, trial);
            if is_partly_published && other.merge.result == Finding::Clean {
                other.merge.result = Finding::Unknown;
                other.merge.why_unknown = Some(Unknown::PartlyPublished);
            }
            others.push(Other { reservation: Some(Row::new(tip.clone(), &self.wording)), ..other });
        }
        Ok(others)
    }

    /// Tries the merge with the branch that this work will be merged into, which is usually the default branch.
    fn against_target(&self) -> Result<Other> {
        let Snapshot { checkout, branch, merges, .. } = self.snapshot;
        let target = branch.target(merges)?;
        let other_target = target.and_then(|target| merges.name_unless_default(target));
        let is_other_target = other_target.is_some();
        let name = other_target.or(DefaultBranch::name_in(checkout)?);
        let trial = self.merger.against_target(self.own.as_ref(), target)?;
        Ok(Other { is_other_target, ..Other::new(OtherKind::DefaultBranch, name, trial) })
    }

    /// Tries the merge with each rival branch in flight, except those whose work is already among `tried`.
    fn against_branches(&self, in_flight: &InFlight, tried: &[Other]) -> Result<Vec<OtherBranch>> {
        let Snapshot { branch: own_branch, view, merges, .. } = self.snapshot;
        let own_record = self.snapshot.own_reservation()?.map(|tip| &tip.record);
        let has_tried = |branch: &BranchInFlight, other: &Other| match (&other.reservation, other.kind) {
            // A reservation has nothing to show of a fork's work, so its pull request is tried too.
            _ if branch.is_from_fork => false,
            (Some(row), OtherKind::Hold) => branch.reserved_as.as_ref() == Some(&row.tip.record),
            _ => other.branch.as_ref() == Some(&branch.name),
        };
        let is_new = |branch: &BranchInFlight| {
            let is_own_request =
                branch.is_from_fork && own_record.is_some() && branch.reserved_as.as_ref() == own_record;
            !is_own_request && !tried.iter().any(|other| has_tried(branch, other))
        };
        let rivals = in_flight.rivals_of(own_branch, view, is_new)?;
        let pieces = Vec::from_iter(rivals.iter().map(|branch| piece_of(merges, branch)));
        let describe = |(branch, trial): (&BranchInFlight, Trial)| {
            let in_common = self.changed.iter().filter(|path| branch.files.contains(*path)).cloned().collect();
            let merge = MergeResult::of_branches(trial, None, branch);
            OtherBranch { branch: BranchRow::with_paths(branch, in_common, &self.wording), merge }
        };
        Ok(rivals.into_iter().zip(self.merger.against(self.own.as_ref(), &pieces)?).map(describe).collect())
    }
}
