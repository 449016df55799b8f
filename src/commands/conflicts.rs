//! `git abcd conflicts`, which makes trial merges to find out whose work really conflicts with this worktree's.

use chrono::Utc;
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::in_flight::{BranchRow, LeftOut};
use super::rows::Row;
use super::trial_rows::{Finding, MergeResult, Unknown};
use crate::error::Result;
use crate::fetch::{Fetcher, OtherBranches, Wants};
use crate::last_fetch::freshness::Age;
use crate::last_fetch::{DefaultBranch, Scope};
use crate::messages::{Event, Wording, redact};
use crate::rules::data::lease::KEPT;
use crate::rules::data::outline::touches;
use crate::rules::data::overlap::overlaps;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::{Apart, Gap, Verdict};
use crate::work::{Comparing, Counted, MergeCheck, NameLookup, Snapshot, Work, WorkList};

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
    #[serde(flatten)]
    pub left_out: LeftOut,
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
    /// Describes the verdict on the work on `branch`. The caller fills in whose work that is.
    fn new(kind: OtherKind, branch: Option<String>, verdict: Verdict) -> Self {
        let merge = MergeResult::of(verdict, None, branch.as_deref().unwrap_or("HEAD"));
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

/// Compares this worktree's work with every other piece of work, and with its target.
pub fn conflicts(context: &Context<'_>, options: ConflictsOptions) -> Result<Conflicts> {
    let fetcher = context.fetcher_unless(options.offline)?;
    let (snapshot, work) = fetch_work(context, fetcher.as_ref(), NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let target = work.target_of(&work.own)?;
    let pairs: Vec<_> = work.others.iter().chain([&target]).map(|other| (&work.own, other)).collect();
    let how = Comparing { shows_lines: options.shows_lines, network: fetcher.as_ref().map(|fetcher| &fetcher.network) };
    let mut verdicts = work.compare(&pairs, how)?;
    let with_target = verdicts.pop().unwrap_or_default();

    let mut against = Vec::new();
    let mut branches = Vec::new();
    for (other, verdict) in work.others.iter().zip(verdicts) {
        let freshest = work.sides(other)?.first().map(|side| &side.version);
        let reservation = other.reservation.as_ref();
        let is_recent = |tip: &&Reservation| tip.liveness(snapshot.now).expiry >= snapshot.now - KEPT;
        if let Some(local) = other.local.as_ref().filter(|_| freshest.is_none_or(|version| version.worktree.is_some()))
        {
            let checkout = local.branch.checkout;
            against.push(Other {
                reservation: reservation.map(|tip| Row::new(tip.clone(), &wording)),
                worktree: Some(redact(&checkout.top.to_string_lossy())),
                ..Other::new(OtherKind::Worktree, checkout.repo.working_branch()?, verdict)
            });
        } else if let Some(tip) = reservation.filter(is_recent) {
            against.push(describe_reservation(&snapshot, tip, other, verdict, &wording)?);
        } else if let Some(version) = freshest.filter(|_| verdict.apart != Some(Apart::Stacked)) {
            let in_common = verdict.ours.intersection(&verdict.theirs).cloned().collect();
            let branch = BranchRow::with_paths(version, in_common, &wording);
            branches.push(OtherBranch { branch, merge: MergeResult::of(verdict, None, &version.name) });
        }
    }
    for (top, _) in &work.unreadable {
        let other = Other::new(OtherKind::Worktree, None, Verdict::unknown(Gap::CannotMerge));
        against.push(Other { worktree: Some(redact(&top.to_string_lossy())), ..other });
    }
    let default = DefaultBranch::name_in(snapshot.checkout)?;
    let name = work.sides(&target)?.first().map(|side| side.version.name.clone()).or(default.clone());
    against.push(Other { is_other_target: name != default, ..Other::new(OtherKind::DefaultBranch, name, with_target) });

    against.sort_by_key(|other| other.merge.result);
    branches.sort_by_key(|other| (other.merge.result, other.merge.is_unrelated()));
    Ok(Conflicts { against, branches, left_out: LeftOut::of(&work)?, view: Age::of(snapshot.checkout)? })
}

/// Describes the verdict on work that is in no worktree here, and has the reservation `tip`.
fn describe_reservation(
    snapshot: &Snapshot<'_>,
    tip: &Reservation,
    work: &Work<'_>,
    verdict: Verdict,
    wording: &Wording,
) -> Result<Other> {
    // A clean merge proves little if the holder has reserved a changed path, and pushed no change to it yet.
    let changed: Vec<&String> = verdict.ours.iter().collect();
    let reserved_changes = overlaps(&snapshot.shared_files(&changed)?, [tip].into_iter(), &changed);
    let is_partly_published = verdict.apart != Some(Apart::OtherTarget)
        && reserved_changes.iter().any(|overlap| !touches(&verdict.theirs, overlap.held.as_str()));
    let named = tip.claim().and_then(|claim| claim.details.branch.as_ref()).map(|branch| &branch.name);
    let branch = named.or(work.pushed.first().map(|version| &version.name));
    let mut other = Other::new(OtherKind::Hold, branch.cloned(), verdict);
    if is_partly_published && other.merge.result == Finding::Clean {
        other.merge.result = Finding::Unknown;
        other.merge.why_unknown = Some(Unknown::PartlyPublished);
    }
    Ok(Other { reservation: Some(Row::new(tip.clone(), wording)), ..other })
}

/// Lists every piece of work. With a `fetcher`, it first fetches the reservations, the work in flight, and the branches
/// of the reservations that are in force or expired within the last week. It fails if any of that cannot be had.
pub(super) fn fetch_work<'c>(
    context: &'c Context<'_>,
    fetcher: Option<&Fetcher<'_>>,
    naming: NameLookup,
) -> Result<(Snapshot<'c>, WorkList<'c>)> {
    let checkout = context.checkout()?;
    let view = match fetcher {
        Some(fetcher) => fetcher.fetch(Wants { branches: OtherBranches::Required, ..Wants::default() })?,
        None => checkout.view(Scope::All(&[]), Utc::now())?,
    };
    if let Some(fetcher) = fetcher {
        let now = Utc::now();
        let recent = view.reservations.values().filter(|tip| tip.liveness(now).expiry >= now - KEPT);
        let claims = Vec::from_iter(recent.filter_map(Reservation::open_claim));
        // A branch may have left the default branch long ago, so fetching it to a shallow clone could bring all
        // history.
        if !(checkout.repo.is_shallow() && Counted::of(checkout)?.branches) {
            fetcher.fetch_branches_of(&claims, &view.id_rules, view.id_rules.has_ledger)?;
        }
        let named = claims.iter().filter_map(|claim| claim.details.branch.as_ref()).filter(|branch| !branch.is_on_fork);
        let fetched = context.fetch_in_flight(fetcher, Some(named.map(|branch| branch.name.clone()).collect()));
        fetched.map_err(|cause| cause.context("other people's branches could not be fetched"))?;
    }
    let snapshot = Snapshot::of(checkout, checkout.viewer(naming)?, view, MergeCheck::Recent)?;
    let work = snapshot.work()?;
    if let Some(cause) = work.failure {
        return Err(cause);
    }
    work.problems().for_each(|cause| context.tell(Event::Trouble(cause)));
    Ok((snapshot, work))
}
