//! The board, which `git abcd` shows with no arguments. Standing facts live here, and come from the last fetch.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::edit::waiting::WaitRow;
use super::in_flight::BranchRow;
use super::look::Listing;
use super::rows::{AllowedPairRow, LaneRow, OverlapRow, Row};
use crate::automation::lane::Lane;
use crate::automation::ledger;
use crate::automation::ledger::pick::Ready;
use crate::error::Result;
use crate::last_fetch::freshness::Age;
use crate::messages::{Event, Wording};
use crate::rules::conflict::not_reserved;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::work::{Comparing, MergeCheck, NameLookup, Side, Snapshot, Work, WorkList};

/// The most pieces of the person's own work that the board compares with the rest.
const MOST_COMPARED: usize = 30;

/// What `git abcd` shows with no arguments.
#[derive(Serialize)]
pub struct Board {
    /// The current branch's work. It is `None` on the default branch or a detached HEAD, if nothing has been changed.
    pub this_branch: Option<ThisBranch>,
    #[serde(flatten)]
    pub listing: Listing,
    #[serde(flatten)]
    pub obstacles: Obstacles,
    /// The allowed overlaps that involve one of the user's reservations.
    pub allowed_overlaps: Vec<AllowedPairRow>,
    /// The work in this clone's worktrees that is neither reserved nor pushed, if there are several worktrees.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worktrees: Vec<BranchRow>,
    /// The files that this clone's agents are waiting for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<WaitRow>,
    pub lanes: Vec<LaneRow>,
    /// The ledger's intents and issues that are ready to be started.
    pub free: Vec<Ready>,
    /// The records in `lanes` whose work has reached the default branch.
    #[serde(skip)]
    pub finished: Vec<RecordId>,
}

// The current branch's reservation, and how the branch's changes compare with what is reserved.
#[derive(Serialize, JsonSchema)]
pub struct ThisBranch {
    /// `None` for the default branch, or a detached HEAD.
    pub name: Option<String>,
    pub reservation: Option<Row>,
    /// The changed paths that it does not cover, and the changed paths that others hold.
    pub unreserved: Vec<RepoPath>,
    pub overlaps: Vec<OverlapRow>,
    /// Every path that the work changes.
    #[serde(skip)]
    pub changed: Vec<String>,
    /// The work's branch on the remote, if that is in flight.
    #[serde(skip)]
    pub pushed: Option<BranchRow>,
}

impl ThisBranch {
    /// Describes the current branch. Returns `None` if there is no work branch and nothing has been changed.
    fn of(snapshot: &Snapshot<'_>, work: &WorkList<'_>, wording: &Wording) -> Result<Option<Self>> {
        let name = snapshot.branch.branch.clone();
        // A partial clone may lack the objects to work out what has changed. The board is still shown then.
        let changed = snapshot.changed_paths().unwrap_or_default();
        if name.is_none() && changed.is_empty() {
            return Ok(None);
        }
        let own = snapshot.own_reservation()?;
        // On the default branch, every reservation of this worktree may be for the work.
        let is_for_this_work = |tip: &&Reservation| {
            snapshot.is_held_here(tip) && (name.is_none() || own.is_some_and(|own| own.record == tip.record))
        };
        let shared_files = snapshot.shared_files(&changed)?;
        // `reserve` does not take an untracked file, so the board does not ask for that.
        let untracked = BTreeSet::from_iter(snapshot.branch.untracked().unwrap_or_default());
        let tracked: Vec<String> = changed.iter().filter(|path| !untracked.contains(*path)).cloned().collect();
        let unreserved = not_reserved(&shared_files, snapshot.held().filter(is_for_this_work), &tracked);
        Ok(Some(Self {
            reservation: own.map(|tip| Row::new(tip.clone(), wording)),
            unreserved,
            overlaps: OverlapRow::all(snapshot.held_elsewhere(&changed)?, wording),
            pushed: work.own.pushed.first().map(|pushed| BranchRow::new(pushed, wording)),
            changed,
            name,
        }))
    }
}

/// Gathers the board from the last fetch and the worktrees. Finding the obstacles may take trial merges.
pub fn board(context: &Context<'_>, with_obstacles: bool) -> Result<Board> {
    let checkout = context.checkout()?;
    let snapshot = context.snapshot(MergeCheck::Recent, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let age = Age::of(checkout)?;
    let work = context.work(&snapshot)?;
    let this_branch = ThisBranch::of(&snapshot, &work, &wording)?;
    let obstacles = if with_obstacles { Obstacles::of(&work, &wording) } else { Ok(Obstacles::default()) };
    let obstacles = obstacles.unwrap_or_else(|cause| {
        context.tell(Event::NotChecked(cause.context("your work was not compared with other work")));
        Obstacles::default()
    });
    let allowed_overlaps = AllowedPairRow::all(&snapshot, &wording, |tip| snapshot.viewer.is_mine(tip))?;
    let view = &snapshot.view;
    let mut free = Vec::new();
    if age.is_known() && view.default_branch_read && !view.ledger.is_empty() && !checkout.repo.is_local_only()? {
        for mut picks in [ledger::intents(checkout, view)?, ledger::issues(checkout, view)?] {
            ledger::exclude_in_flight(&mut picks, checkout, view, &wording.viewer)?;
            free.extend(picks.ready);
        }
    }
    let lanes = Lane::all(&checkout.state)?;
    let finished = lanes.iter().map(|lane| lane.record.clone()).filter(|record| view.is_finished(record)).collect();
    let row = |lane: Lane| {
        let reservation = view.reservations.get(&lane.record).map(|tip| Row::new(tip.clone(), &wording));
        LaneRow::new(lane, reservation)
    };
    let lanes = lanes.into_iter().map(row).collect::<Result<_>>()?;
    let mut worktrees = Vec::new();
    for piece in work.all().filter(|_| with_obstacles && !checkout.other_tops().is_empty()) {
        let is_listed =
            !piece.pushed.is_empty() || piece.reservation.as_ref().is_some_and(|tip| tip.is_held(snapshot.now));
        // A worktree that cannot be read has been reported with the obstacles.
        let side = piece.local.as_ref().filter(|_| !is_listed).and_then(|_| work.sides(piece).ok()?.first());
        worktrees.extend(
            side.filter(|side| !side.version.files.is_empty()).map(|side| BranchRow::new(&side.version, &wording)),
        );
    }
    let waits = snapshot.waits();
    Ok(Board {
        worktrees,
        waiting: waits.iter().map(|wait| WaitRow::new(wait, &waits)).collect(),
        this_branch,
        obstacles,
        allowed_overlaps,
        listing: Listing::new(&work, snapshot, &wording, age)?,
        lanes,
        free,
        finished,
    })
}

/// What stands between the person's own work and its merge.
#[derive(Default, Serialize)]
pub struct Obstacles {
    /// Each other piece of work that one of theirs conflicts with. Its `paths` are the files that conflict.
    pub conflicts: Vec<Obstacle>,
    /// Each target that one of theirs conflicts with.
    pub needs_rebase: Vec<Obstacle>,
    /// Each piece of work for which that could not be told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<Obstacle>,
    /// How many more pieces of the person's work there are, which were not compared.
    #[serde(skip_serializing_if = "super::in_flight::is_zero")]
    pub yours_not_compared: usize,
}

#[derive(Serialize)]
pub struct Obstacle {
    /// The name of the person's own branch.
    pub yours: String,
    pub with: BranchRow,
}

impl Obstacles {
    /// Compares each piece of the person's work with its target, and with all other work.
    fn of<'a>(work: &WorkList<'a>, wording: &Wording) -> Result<Self> {
        let mut mine = Vec::new();
        let mut others = Vec::new();
        for piece in work.all() {
            let is_mine = match piece.pushed.first() {
                Some(pushed) if piece.local.is_none() => work.began(pushed)?,
                _ => piece.local.is_some(),
            };
            if is_mine { mine.push(piece) } else { others.push(piece) }
        }
        work.read_worktrees(mine.iter().copied());
        mine.retain(|piece| !work.sides(piece).is_ok_and(|sides| sides.iter().all(Side::is_empty)));
        let rest = mine.split_off(mine.len().min(MOST_COMPARED));
        let mut found = Self { yours_not_compared: rest.len(), ..Self::default() };
        others.extend(rest);

        let targets = mine.iter().map(|piece| work.target_of(piece)).collect::<Result<Vec<Work<'a>>>>()?;
        let mut pairs: Vec<_> = mine.iter().copied().zip(&targets).collect();
        for (at, &ours) in mine.iter().enumerate() {
            pairs.extend(mine[at + 1..].iter().chain(&others).map(|&theirs| (ours, theirs)));
        }
        for (at, (&(ours, theirs), verdict)) in
            pairs.iter().zip(work.compare(&pairs, Comparing::default())?).enumerate()
        {
            let Some((ours, theirs)) = work.sides(ours)?.first().zip(work.sides(theirs)?.first()) else { continue };
            let is_target = at < targets.len();
            let verdict = if is_target { verdict } else { work.checkout.without_shared_files(verdict)? };
            let list = match verdict.merging.conflicts.is_empty() {
                false if is_target && verdict.merging.names.is_empty() => &mut found.needs_rebase,
                false => &mut found.conflicts,
                true if verdict.is_incomplete() => &mut found.unknown,
                true => continue,
            };
            let with = BranchRow::in_conflict(&theirs.version, verdict.merging, wording);
            list.push(Obstacle { yours: ours.version.name.clone(), with });
        }
        Ok(found)
    }
}
