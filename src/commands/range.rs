//! Judging a pull request for `git abcd check --range`, in the way that `reserve` would judge its branch.

use super::in_flight::BranchRow;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::last_fetch::Trees;
use crate::messages::Wording;
use crate::object::ObjectId;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::holder::Holder;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::{PathKey, RepoPath};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::Verdicts;
use crate::rules::plan::OverlapDecision;
use crate::text::quoted;
use crate::work::{Comparing, Snapshot, WorkList};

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

/// Applies `abcd.overlap` to the overlaps of a pull request. Under `conflict`, it tries the merge with each holder.
///
/// Where a pushed branch stands for itself, a file that was reserved after the branch changed it is not held against
/// the branch. Those overlaps are returned apart.
pub(super) fn apply_policy(
    policy: OverlapPolicy,
    work: &WorkList<'_>,
    found: Vec<Overlap>,
) -> Result<(OverlapDecision, Vec<Overlap>)> {
    let mut verdicts = Verdicts::new();
    if policy == OverlapPolicy::Conflict {
        let mut rivals = Vec::from_iter(found.iter().map(|overlap| &*overlap.by));
        rivals.dedup_by_key(|tip| tip.commit);
        verdicts = work.verdicts_on(&rivals, Comparing::default())?;
    }
    let trial = |overlap: &Overlap| Some(verdicts.get(&overlap.by.commit)?.trial_result(overlap, false));
    let mut decision = policy.rule_on(found, |overlap| overlap.trial_result.clone().or_else(|| trial(overlap)));
    let mut later = Vec::new();
    if work.checkout.settings()?.checks_pushes()? {
        for overlap in std::mem::take(&mut decision.refused) {
            if work.came_before(&overlap)? { later.push(overlap) } else { decision.refused.push(overlap) }
        }
    }
    Ok((decision, later))
}

/// Lists the work that conflicts with a pull request, each piece with the files that conflict. The second list has the
/// work for which that could not be told.
pub(super) fn conflicting_work(work: &WorkList<'_>, wording: &Wording) -> Result<[Vec<BranchRow>; 2]> {
    let mut conflicting = Vec::new();
    let mut unknown = Vec::new();
    for (other, verdict) in work.compare_own(Comparing::default())? {
        let Some(side) = work.sides(other)?.first() else { continue };
        let verdict = work.checkout.without_shared_files(verdict)?;
        if !verdict.merging.conflicts.is_empty() {
            conflicting.push(BranchRow::in_conflict(&side.version, verdict.merging, wording));
        } else if verdict.is_incomplete() {
            unknown.push(BranchRow::with_paths(&side.version, verdict.merging.unjudged.into_iter().collect(), wording));
        }
    }
    // A forge says whether a pull request merges, but not whether its names are free.
    let with_target = work.names_against_target()?;
    conflicting.extend(with_target.map(|(target, names)| BranchRow::in_conflict(&target, names, wording)));
    Ok([conflicting, unknown])
}
