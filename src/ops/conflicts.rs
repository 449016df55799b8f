//! `git abcd conflicts`, which makes trial merges to find out whose work really conflicts with this worktree's.

use std::collections::BTreeSet;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::rows::Row;
use crate::claim::data::lease::KEPT;
use crate::claim::data::overlap::{Overlap, overlaps};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Trial, touches};
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::Checkout;
use crate::report::{Event, Wording, redact};
use crate::view::freshness::Age;
use crate::view::{DefaultBranch, Fetcher, Scope};
use crate::work::{CurrentBranch, MergeCheck, NameLookup, Snapshot, TrialMerger};

// The result of `git abcd conflicts`, with one entry for each piece of work that was tried.
#[derive(Serialize, JsonSchema)]
pub struct Conflicts {
    /// Those with a conflict first.
    pub against: Vec<Other>,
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

// What a trial merge showed. Results are sorted in the order of these variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Conflict,
    Unknown,
    Clean,
}

// Why it is not known whether two pieces of work conflict.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    Unpublished,
    /// The hold has paths that this work changes, and its published branch does not.
    PartlyPublished,
    CannotMerge,
}

/// Other work, and how this merges with it.
#[derive(Serialize, JsonSchema)]
pub struct Other {
    pub kind: OtherKind,
    pub reservation: Option<Row>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub result: Finding,
    pub why_unknown: Option<Unknown>,
    pub conflicts: Vec<String>,
    /// The files that both change, and that merge.
    pub clean: Vec<String>,
    /// Whether this is the work's target, and that is not the default branch.
    #[serde(skip)]
    pub is_other_target: bool,
}

impl Other {
    /// Describes the result of a trial merge. The caller fills in whose work it was made with.
    fn new(kind: OtherKind, trial: Trial) -> Self {
        let mut other = Self {
            kind,
            reservation: None,
            branch: None,
            worktree: None,
            result: Finding::Unknown,
            why_unknown: None,
            conflicts: Vec::new(),
            clean: Vec::new(),
            is_other_target: false,
        };
        match trial {
            Trial::Unpublished => other.why_unknown = Some(Unknown::Unpublished),
            Trial::Impossible => other.why_unknown = Some(Unknown::CannotMerge),
            Trial::Made(merging) => {
                let changed_by_both = merging.ours.intersection(&merging.theirs);
                other.clean = changed_by_both.filter(|path| !merging.conflicts.contains(*path)).cloned().collect();
                other.result = if merging.conflicts.is_empty() { Finding::Clean } else { Finding::Conflict };
                other.conflicts = merging.conflicts.into_iter().collect();
            }
        }
        other
    }
}

/// Tries this worktree's work against every other worktree, every reservation and the default branch.
pub fn conflicts(context: &Context<'_>, offline: bool) -> Result<Conflicts> {
    let checkout = context.checkout()?;
    let view = if offline { checkout.view(Scope::All(&[]), Utc::now())? } else { fetch(&context.fetcher()?)? };
    let snapshot = Snapshot::of(checkout, checkout.viewer(NameLookup::Strict)?, view, MergeCheck::Recent)?;
    let wording = context.wording(&snapshot)?;
    let changed = snapshot.changed_paths()?;
    let merger = TrialMerger::new(&snapshot.branch, &snapshot.merges, changed.iter().cloned().collect())?;

    let mut against = Vec::new();
    for top in checkout.repo.work_trees()?.iter().filter(|top| **top != checkout.top) {
        let tried = Checkout::open(checkout.runner(), top)
            .and_then(|other| against_worktree(&other, &merger, &snapshot, &wording));
        let other = tried.unwrap_or_else(|cause| {
            context.tell(Event::Trouble(cause));
            Other::new(OtherKind::Worktree, Trial::Impossible)
        });
        against.push(Other { worktree: Some(redact(&top.to_string_lossy())), ..other });
    }

    // A reservation that belongs to one of this clone's worktrees has been tried with that worktree's files.
    let of_worktrees = against.iter().filter_map(|other| other.reservation.as_ref()).map(|row| &*row.tip);
    let tried = BTreeSet::from_iter(of_worktrees.chain(snapshot.own_reservation()?).map(|tip| tip.record.clone()));
    let is_at_work = |tip: &&Reservation| tip.is_held(snapshot.now) || tip.left_unmerged(snapshot.now).is_some();
    let shared = snapshot.shared_files(&changed)?;
    for tip in snapshot.view.reservations.values().filter(is_at_work).filter(|tip| !tried.contains(&tip.record)) {
        let reserved_changes = overlaps(&shared, [tip].into_iter(), &changed);
        let other = against_reservation(tip, &reserved_changes, &merger, &snapshot)?;
        against.push(Other { reservation: Some(Row::new(tip.clone(), &wording)), ..other });
    }

    against.push(against_target(checkout, &merger, &snapshot)?);
    against.sort_by_key(|other| other.result);
    Ok(Conflicts { against, view: Age::of(checkout)? })
}

/// Makes a trial merge with what a reservation's holder has pushed. `reserved_changes` are the paths that this worktree
/// has changed and that the reservation covers.
fn against_reservation(
    tip: &Reservation,
    reserved_changes: &[Overlap],
    merger: &TrialMerger<'_>,
    snapshot: &Snapshot<'_>,
) -> Result<Other> {
    let id_rules = &snapshot.view.id_rules;
    let trial = merger.against_hold(tip, id_rules)?;
    // A clean merge proves little if the holder has reserved one of the changed paths, and pushed no change to it yet.
    let is_partly_published = match &trial {
        Trial::Made(merging) if merging.conflicts.is_empty() => {
            reserved_changes.iter().any(|overlap| !touches(&merging.theirs, overlap.held.as_str()))
        }
        _ => false,
    };
    let mut other = Other::new(OtherKind::Hold, trial);
    if is_partly_published {
        other.result = Finding::Unknown;
        other.why_unknown = Some(Unknown::PartlyPublished);
    }
    if let Some(claim) = tip.claim() {
        other.branch = match &claim.details.branch {
            Some(branch) => Some(branch.name.clone()),
            None => snapshot.merges.branches.names_for(claim, id_rules)?.into_iter().next(),
        };
    }
    Ok(other)
}

/// Makes a trial merge with the branch that this work will be merged into, which is usually the default branch.
fn against_target(checkout: &Checkout, merger: &TrialMerger<'_>, snapshot: &Snapshot<'_>) -> Result<Other> {
    let target = snapshot.branch.target(&snapshot.merges)?;
    let other_target = target.and_then(|target| snapshot.merges.name_unless_default(target));
    let is_other_target = other_target.is_some();
    let branch = other_target.or(DefaultBranch::name_in(checkout)?);
    let trial = merger.against_target()?;
    Ok(Other { branch, is_other_target, ..Other::new(OtherKind::DefaultBranch, trial) })
}

/// Fetches the reservations, and then the work branches of those that are in force or expired within the last week.
fn fetch(fetcher: &Fetcher<'_>) -> Result<View> {
    let view = fetcher.fetch(&[], false)?;
    let now = Utc::now();
    let recent = view.reservations.values().filter(|tip| tip.liveness(now).expiry >= now - KEPT);
    let claims = Vec::from_iter(recent.filter_map(Reservation::open_claim));
    fetcher.fetch_branches_of(&claims, &view.id_rules, view.id_rules.has_ledger)?;
    Ok(view)
}

/// Makes a trial merge with another worktree of this clone, including its uncommitted changes.
fn against_worktree(
    other: &Checkout,
    merger: &TrialMerger<'_>,
    snapshot: &Snapshot<'_>,
    wording: &Wording,
) -> Result<Other> {
    let branch = CurrentBranch::of(other)?;
    let viewer = other.viewer(NameLookup::Strict)?;
    let changed = branch.changed(&snapshot.view, &viewer, &snapshot.merges)?;
    let trial = merger.against_worktree(&branch, changed.into_iter().collect())?;
    Ok(Other {
        reservation: branch.hold(&snapshot.view, &viewer)?.map(|tip| Row::new(tip.clone(), wording)),
        branch: other.repo.working_branch()?,
        ..Other::new(OtherKind::Worktree, trial)
    })
}
