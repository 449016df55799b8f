//! `git abcd conflicts --all`, which finds out who will collide with whom across the whole team.

use serde::Serialize;

use super::conflicts::{ConflictsOptions, fetch_unless};
use super::context::Context;
use super::in_flight::{BranchRow, is_zero};
use super::trial_rows::MergeResult;
use crate::claim::rules::flight::rival_pairs;
use crate::error::{Code, Error, Result};
use crate::flight::{Counted, InFlight, piece_of};
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup, Snapshot, TrialMerger};

/// The result of `git abcd conflicts --all`.
#[derive(Serialize)]
pub struct Pairs {
    /// Every pair of branches that are not stacked. Those with a conflict come first.
    pub pairs: Vec<Pair>,
    pub branches: Vec<BranchRow>,
    /// How many more branches and pull requests may be in flight, and were not tried.
    #[serde(skip_serializing_if = "is_zero")]
    pub branches_left_out: usize,
    pub view: Age,
}

/// Two branches in flight, and how they merge.
#[derive(Serialize)]
pub struct Pair {
    between: [String; 2],
    #[serde(flatten)]
    pub merge: MergeResult,
    /// The positions of the two branches in [`Pairs::branches`].
    #[serde(skip)]
    pub positions: (usize, usize),
}

/// Tries each branch in flight with each of the others, as the remote has them.
pub fn pairs(context: &Context<'_>, options: ConflictsOptions) -> Result<Pairs> {
    let counted = Counted::of(context.checkout()?, context.asks_for_pull_requests)?;
    if !counted.branches && !counted.pull_requests {
        let hint = "run `git -c abcd.branches=warn abcd conflicts --all` to look at them this once";
        return Err(Error::new(Code::BadConfig, "abcd.branches is off, so there are no branches to compare", hint));
    }
    let view = fetch_unless(options.offline, context)?;
    let with_side_store = context.checkout()?.reading_side_store()?;
    let checkout = with_side_store.as_ref().unwrap_or(context.checkout()?);
    let snapshot = Snapshot::of(checkout, checkout.viewer(NameLookup::IfKnown)?, view, MergeCheck::Skipped)?;
    let wording = context.wording(&snapshot)?;
    let InFlight { branches, left_out } = InFlight::read(checkout, &snapshot.view, context.asks_for_pull_requests)?;

    let pieces = Vec::from_iter(branches.iter().map(|branch| piece_of(&snapshot.merges, branch)));
    let positions = rival_pairs(&branches);
    let mut merger = TrialMerger::new(&snapshot.merges)?;
    merger.shows_lines = options.shows_lines;
    let trials = merger.between(&Vec::from_iter(pieces.iter().map(Option::as_ref)), &positions)?;
    let mut pairs = Vec::new();
    for (&(first, second), trial) in positions.iter().zip(trials) {
        pairs.push(Pair {
            between: [branches[first].name.clone(), branches[second].name.clone()],
            merge: MergeResult::of_branches(trial, Some(&branches[first]), &branches[second]),
            positions: (first, second),
        });
    }
    pairs.sort_by_key(|pair| pair.merge.result);
    let branches = branches.iter().map(|branch| BranchRow::new(branch, &wording)).collect();
    Ok(Pairs { pairs, branches, branches_left_out: left_out, view: Age::of(checkout)? })
}
