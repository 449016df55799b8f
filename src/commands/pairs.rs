//! `git abcd conflicts --all`, which finds out who will collide with whom across the whole team.

use serde::Serialize;

use super::conflicts::{ConflictsOptions, fetch_work};
use super::context::Context;
use super::in_flight::{BranchRow, LeftOut};
use super::trial_rows::MergeResult;
use crate::error::{Code, Error, Result};
use crate::last_fetch::freshness::Age;
use crate::rules::data::verdict::Apart;
use crate::work::{Comparing, Counted, NameLookup};

/// The result of `git abcd conflicts --all`.
#[derive(Serialize)]
pub struct Pairs {
    /// Every pair of which neither has all of the other. Those with a conflict come first.
    pub pairs: Vec<Pair>,
    pub branches: Vec<BranchRow>,
    #[serde(flatten)]
    pub left_out: LeftOut,
    pub view: Age,
}

/// Two pieces of work, and how they merge.
#[derive(Serialize)]
pub struct Pair {
    between: [String; 2],
    #[serde(flatten)]
    pub merge: MergeResult,
    /// The positions of the two branches in [`Pairs::branches`].
    #[serde(skip)]
    pub positions: (usize, usize),
}

/// Compares each piece of work that changes something with each of the others, whether it is pushed or in a worktree.
pub fn pairs(context: &Context<'_>, options: ConflictsOptions) -> Result<Pairs> {
    let counted = Counted::of(context.checkout()?)?;
    if !counted.branches && !counted.pull_requests {
        let hint = "run `git -c abcd.branches=warn abcd conflicts --all` to look at them this once";
        return Err(Error::new(Code::BadConfig, "abcd.branches is off, so there are no branches to compare", hint));
    }
    let fetcher = context.fetcher_unless(options.offline)?;
    let (snapshot, work) = fetch_work(context, fetcher.as_ref(), NameLookup::IfKnown)?;
    let wording = context.wording(&snapshot)?;

    work.read_worktrees(work.all());
    let mut pieces = Vec::new();
    let mut branches = Vec::new();
    for piece in work.all() {
        if let Some(side) = work.sides(piece)?.iter().find(|side| !side.is_empty()) {
            // Work that has been pushed goes by the name that everybody knows.
            let mut row = BranchRow::new(piece.pushed.first().unwrap_or(&side.version), &wording);
            row.paths = side.version.files.iter().cloned().collect();
            pieces.push(piece);
            branches.push(row);
        }
    }
    let positions: Vec<_> =
        (0..pieces.len()).flat_map(|first| (first + 1..pieces.len()).map(move |second| (first, second))).collect();
    let how = Comparing { shows_lines: options.shows_lines, network: fetcher.as_ref().map(|fetcher| &fetcher.network) };
    let verdicts = work.compare(&Vec::from_iter(positions.iter().map(|&(a, b)| (pieces[a], pieces[b]))), how)?;

    let mut pairs = Vec::new();
    for ((first, second), verdict) in positions.into_iter().zip(verdicts) {
        if verdict.apart != Some(Apart::Stacked) {
            let between = [branches[first].name.clone(), branches[second].name.clone()];
            let merge = MergeResult::of(verdict, Some(&between[0]), &between[1]);
            pairs.push(Pair { between, merge, positions: (first, second) });
        }
    }
    pairs.sort_by_key(|pair| pair.merge.result);
    Ok(Pairs { pairs, branches, left_out: LeftOut::of(&work)?, view: Age::of(snapshot.checkout)? })
}
