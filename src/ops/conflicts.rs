//! Whose work this worktree's would really collide with.

use std::collections::BTreeSet;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::rows::Row;
use crate::claim::data::lease::KEPT;
use crate::claim::data::overlap::overlaps;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Trial, touches};
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::Checkout;
use crate::report::{Event, Wording, redact};
use crate::view::freshness::Age;
use crate::view::{DefaultBranch, Fetcher, Judged, RemoteBranches, Scope};
use crate::work::{CurrentBranch, TrialMerger};

#[derive(Serialize, JsonSchema)]
pub struct Conflicts {
    /// Those with a conflict first.
    pub against: Vec<Other>,
    pub view: Age,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OtherKind {
    Hold,
    Worktree,
    DefaultBranch,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Conflict,
    Unknown,
    Clean,
}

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
}

impl Other {
    fn new(kind: OtherKind, trial: Trial) -> Self {
        let (why_unknown, conflicts, clean) = match trial {
            Trial::Unpublished => (Some(Unknown::Unpublished), Vec::new(), Vec::new()),
            Trial::Impossible => (Some(Unknown::CannotMerge), Vec::new(), Vec::new()),
            Trial::Made(merging) => {
                let clean =
                    merging.ours.intersection(&merging.theirs).filter(|path| !merging.conflicts.contains(*path));
                (None, merging.conflicts.iter().cloned().collect(), clean.cloned().collect())
            }
        };
        let result = match why_unknown {
            Some(_) => Finding::Unknown,
            None if conflicts.is_empty() => Finding::Clean,
            None => Finding::Conflict,
        };
        Self { kind, reservation: None, branch: None, worktree: None, result, why_unknown, conflicts, clean }
    }
}

pub fn conflicts(context: &Context<'_>, offline: bool) -> Result<Conflicts> {
    let checkout = context.checkout()?;
    let mut view = if offline { checkout.view(Scope::All(&[]), Utc::now())? } else { fetch(&context.fetcher()?)? };
    let (wording, here) = (Wording::for_person(checkout)?, CurrentBranch::of(checkout)?);
    checkout.judge(&mut view, Judged::Recent, wording.now)?;
    let changed = here.changed(&view, &wording.viewer)?;
    checkout.learn_attributes(&mut view.shared, &changed)?;
    let merger = TrialMerger::new(&here, changed.iter().cloned().collect())?;
    let mut against = Vec::new();
    for top in checkout.repo.work_trees()?.iter().filter(|top| **top != checkout.top) {
        let other = Checkout::open(checkout.runner(), top)
            .and_then(|other| in_worktree(&other, &merger, &view, &wording))
            .unwrap_or_else(|cause| {
                context.tell(Event::Trouble(cause));
                Other::new(OtherKind::Worktree, Trial::Impossible)
            });
        against.push(Other { worktree: Some(redact(&top.to_string_lossy())), ..other });
    }
    let local = against.iter().filter_map(|other| other.reservation.as_ref()).map(|row| &*row.tip);
    let seen =
        BTreeSet::<RecordId>::from_iter(local.chain(here.hold(&view, &wording.viewer)?).map(|tip| tip.record.clone()));
    let is_at_work = |tip: &&Reservation| tip.is_held(wording.now) || tip.left_unmerged(wording.now).is_some();
    let published = RemoteBranches::of(checkout)?;
    for tip in view.reservations.values().filter(is_at_work).filter(|tip| !seen.contains(&tip.record)) {
        let trial = merger.against_hold(tip, &view.id_rules)?;
        let met = overlaps(&view.shared, [tip].into_iter(), &changed);
        let is_partial = matches!(&trial, Trial::Made(merging)
            if merging.conflicts.is_empty() && met.iter().any(|overlap| !touches(&merging.theirs, overlap.held.as_str())));
        let mut other = Other::new(OtherKind::Hold, trial);
        if is_partial {
            (other.result, other.why_unknown) = (Finding::Unknown, Some(Unknown::PartlyPublished));
        }
        let branch = match tip.claim() {
            Some(claim) if claim.details.branch.is_none() => {
                published.names_for(claim, &view.id_rules)?.into_iter().next()
            }
            claim => claim.and_then(|claim| Some(claim.details.branch.clone()?.name)),
        };
        against.push(Other { reservation: Some(Row::new(tip.clone(), &wording)), branch, ..other });
    }
    let branch = DefaultBranch::name_in(checkout)?;
    against.push(Other { branch, ..Other::new(OtherKind::DefaultBranch, merger.against_default_branch()?) });
    against.sort_by_key(|other| other.result);
    Ok(Conflicts { against, view: Age::of(checkout)? })
}

/// The view, and then the branches of the holds that the board would show.
fn fetch(fetcher: &Fetcher<'_>) -> Result<View> {
    let (view, now) = (fetcher.fetch(&[], false)?, Utc::now());
    let recent = view.reservations.values().filter(|tip| tip.liveness(now).expiry >= now - KEPT);
    let claims = Vec::from_iter(recent.filter_map(Reservation::open_claim));
    fetcher.fetch_branches_of(&claims, &view.id_rules, view.id_rules.has_ledger).map(|()| view)
}

fn in_worktree(other: &Checkout, merger: &TrialMerger<'_>, view: &View, reader: &Wording) -> Result<Other> {
    let (there, wording) = (CurrentBranch::of(other)?, Wording::for_person(other)?);
    let trial = merger.against_worktree(&there, there.changed(view, &wording.viewer)?.into_iter().collect())?;
    Ok(Other {
        reservation: there.hold(view, &wording.viewer)?.map(|tip| Row::new(tip.clone(), reader)),
        branch: other.repo.working_branch()?,
        ..Other::new(OtherKind::Worktree, trial)
    })
}
