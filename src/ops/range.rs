//! Judging a pull request for `git abcd check --range`, in the way that `reserve` would judge its branch.

use super::context::Context;
use super::in_flight::BranchRow;
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::branch::GivenBranch;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::holder::Holder;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::path::{PathKey, RepoPath};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Trial, Trials};
use crate::claim::rules::plan::OverlapDecision;
use crate::error::{Error, Result};
use crate::flight::{piece_at, piece_of};
use crate::git::Repo;
use crate::object::ObjectId;
use crate::report::Wording;
use crate::text::quoted;
use crate::view::Trees;
use crate::work::{Snapshot, TrialMerger};

/// Removes the overlaps that do not count against a pull request: those with its own reservations, and those on paths
/// that its own reservations cover.
pub(super) fn discount_pull_request(
    found: &mut Vec<Overlap>,
    snapshot: &Snapshot<'_>,
    branch: &str,
    holder: Option<&Holder>,
) {
    let is_for_pull_request = |tip: &&Reservation| {
        tip.claim().is_some_and(|claim| snapshot.view.id_rules.is_for_pull_request(claim, branch, holder))
    };
    let own = Vec::from_iter(snapshot.held().filter(is_for_pull_request));
    let own_paths = Vec::from_iter(own.iter().flat_map(|tip| tip.footprint()).map(RepoPath::key));
    let is_covered = |key: PathKey| own_paths.iter().any(|held| held.covers(&key));
    found.retain(|overlap| {
        own.iter().all(|tip| tip.record != overlap.by.record) && !is_covered(PathKey::new(&overlap.wanted))
    });
}

/// Returns the commit at the end of a range, and the files that `git diff BASE...HEAD` would show.
///
/// Two dots mean the same as three here, and an end that is
/// left out means `HEAD`.
pub(super) fn changed_in_range(repo: &Repo, range: &str) -> Result<(ObjectId, Vec<String>)> {
    let usage = |why: String| Error::usage(why, "give it as BASE...HEAD, in a clone that has both with their history");
    let Some((base, head)) = range.split_once("...").or_else(|| range.split_once("..")) else {
        return Err(usage(format!("{} is not a range", quoted(range))));
    };
    let resolve_commit = |name: &str| {
        let revision = format!("{}^{{commit}}", if name.is_empty() { "HEAD" } else { name });
        repo.rev_parse(revision.as_ref())?.ok_or_else(|| usage(format!("{} is not a commit here", quoted(name))))
    };
    let base = resolve_commit(base)?;
    let head = resolve_commit(head)?;
    let trees = Trees::new(repo);
    let Some(merge_base) = repo.merge_base(base, head)? else {
        return Err(usage(format!("the ends of {} share no commit that this clone has", quoted(range))));
    };
    let changed = trees.changed(trees.of(merge_base)?, trees.of(head)?)?;
    Ok((head, changed.into_iter().collect()))
}

/// Applies `abcd.overlap` to the overlaps of the work at `head`. Under `conflict`, it tries the merge with each holder.
pub(super) fn apply_policy(snapshot: &Snapshot<'_>, head: ObjectId, found: Vec<Overlap>) -> Result<OverlapDecision> {
    let Snapshot { checkout, merges, view, .. } = snapshot;
    let policy = snapshot.policy()?;
    let mut trials = Trials::new();
    if policy == OverlapPolicy::Conflict && !found.is_empty() {
        let mut rivals = Vec::from_iter(found.iter().map(|overlap| &*overlap.by));
        rivals.dedup_by_key(|tip| tip.commit);
        let results =
            TrialMerger::new(merges)?.against_reservations(piece_at(merges, head).as_ref(), &rivals, &view.id_rules)?;
        for (rival, trial) in rivals.iter().zip(results) {
            trials.insert(rival.commit, checkout.without_shared_files(trial)?);
        }
    }
    Ok(policy.rule_on(found, |overlap| Some(trials.get(&overlap.by.commit)?.trial_result(overlap))))
}

/// Lists the branches in flight that really conflict with the work at `head`, each with the files that conflict.
/// `changed` are the files that the work changes, and `name` is its branch's name on the remote, if that is known.
pub(super) fn conflicting_branches(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    (head, changed): (ObjectId, &[String]),
    name: Option<&str>,
    wording: &Wording,
) -> Result<Vec<BranchRow>> {
    let Snapshot { checkout, merges, view, .. } = snapshot;
    let name = name.unwrap_or_default().to_owned();
    let given = GivenBranch { local: name.clone(), tip: head, remote: checkout.remote()?.name().to_owned(), name };
    let in_flight = context.in_flight(view)?;
    let changes_same_file = |branch: &BranchInFlight| changed.iter().any(|path| branch.changes(path));
    let rivals = in_flight.rivals_of(&snapshot.branch.as_given(&given), view, changes_same_file)?;
    if rivals.is_empty() {
        return Ok(Vec::new());
    }
    let pieces = Vec::from_iter(rivals.iter().map(|branch| piece_of(merges, branch)));
    let mut rows = Vec::new();
    for (branch, trial) in
        rivals.into_iter().zip(TrialMerger::new(merges)?.against(piece_at(merges, head).as_ref(), &pieces)?)
    {
        if let Trial::Made(merging) = checkout.without_shared_files(trial)?
            && !merging.conflicts.is_empty()
        {
            rows.push(BranchRow::with_paths(branch, merging.conflicts.into_iter().collect(), wording));
        }
    }
    Ok(rows)
}
