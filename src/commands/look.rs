//! The commands that list reservations: the board (`git abcd` with no arguments), `git abcd peers` and `git abcd <id>`.
//!
//! Only `peers` uses the network. The others use the last fetch.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::context::Context;
use super::in_flight::{BranchRow, LeftOut};
use super::input;
use super::rows::{AllowedPairRow, LaneRow, OverlapRow, Row};
use crate::automation::lane::Lane;
use crate::automation::ledger;
use crate::automation::ledger::document::Document;
use crate::automation::ledger::pick::Ready;
use crate::error::{Error, Result};
use crate::fetch::{Fetcher, OtherBranches, Wants};
use crate::last_fetch::Scope;
use crate::last_fetch::freshness::Age;
use crate::messages::Wording;
use crate::object::{Kind, ObjectId};
use crate::rules::conflict::not_reserved;
use crate::rules::data::flight::Version;
use crate::rules::data::holder::Holder;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::data::view::View;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::FILE_LIMIT;

/// Every reservation and all the work in flight, as both `peers` and the board show them.
#[derive(Serialize)]
pub struct Listing {
    /// The reservations, with the live ones first.
    pub reservations: Vec<Row>,
    /// How many live reservations each person has. In JSON this is an object.
    #[serde(serialize_with = "as_map")]
    pub live_by_holder: Vec<(Holder, usize)>,
    /// The branches and pull requests in flight, whether or not they are reserved.
    pub branches: Vec<BranchRow>,
    #[serde(flatten)]
    pub left_out: LeftOut,
    /// The names of those of `branches` that the user wrote.
    #[serde(skip)]
    pub own_branches: BTreeSet<String>,
    /// The age of the last fetch.
    pub view: Age,
}

/// Serializes the pairs as a map, in their order.
fn as_map<S: Serializer>(counts: &[(Holder, usize)], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().map(|(holder, live)| (holder, live)))
}

impl Listing {
    fn new(context: &Context<'_>, snapshot: Snapshot<'_>, wording: &Wording, age: Age) -> Result<Self> {
        let work = context.work(&snapshot)?;
        let branches = work.pushed();
        let is_own = |branch: &&&Version| work.is_mine(branch).unwrap_or(false);
        let mut reservations =
            Vec::from_iter(snapshot.view.reservations.into_values().map(|tip| Row::new(tip, wording)));
        reservations.sort_by_cached_key(Row::state);
        Ok(Self {
            live_by_holder: count_live_by_holder(&reservations),
            reservations,
            branches: branches.iter().map(|branch| BranchRow::new(branch, wording)).collect(),
            left_out: LeftOut::of(&work)?,
            own_branches: branches.iter().filter(is_own).map(|branch| branch.name.clone()).collect(),
            view: age,
        })
    }
}

/// Counts each person's live reservations, which must come first in `rows`. Names that differ only in case are one
/// person's. Reservations for releases, such as `rel-v1.2.3`, are not counted.
fn count_live_by_holder(rows: &[Row]) -> Vec<(Holder, usize)> {
    let live = rows.iter().take_while(|row| row.state() == State::Live);
    let mut by_person: BTreeMap<String, (Holder, usize)> = BTreeMap::new();
    for claim in live.filter(|row| !row.tip.record.is_release()).filter_map(|row| row.tip.claim()) {
        let name = claim.holder.as_str().to_ascii_lowercase();
        let (_, count) = by_person.entry(name).or_insert_with(|| (claim.holder.clone(), 0));
        *count += 1;
    }
    by_person.into_values().collect()
}

/// The result of `git abcd peers`.
#[derive(Serialize)]
pub struct Peers {
    #[serde(flatten)]
    pub listing: Listing,
    /// Why fetching failed, if it did. The listing then comes from the last fetch that succeeded.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// Lists every reservation. Unless `offline` is set, it fetches first.
pub fn peers(context: &Context<'_>, offline: bool) -> Result<Peers> {
    let checkout = context.checkout()?;
    let mut fetched = None;
    let mut failure = None;
    if !offline {
        match fetch(context, &context.fetcher()?) {
            Ok(view) => fetched = Some(view),
            Err(cause) => failure = Some(cause),
        }
    }
    let snapshot = match fetched {
        Some(view) => Snapshot::of(checkout, checkout.viewer(NameLookup::IfKnown)?, view, MergeCheck::Recent)?,
        None => context.snapshot(MergeCheck::Recent, NameLookup::IfKnown)?,
    };
    let wording = context.wording(&snapshot)?;
    Ok(Peers { listing: Listing::new(context, snapshot, &wording, Age::of(checkout)?)?, failure })
}

/// Fetches the reservations, the work in flight, and the branches that are needed to tell what has been merged.
fn fetch(context: &Context<'_>, fetcher: &Fetcher<'_>) -> Result<View> {
    let view = fetcher.fetch(Wants { branches: OtherBranches::IfPossible, ..Wants::default() })?;
    fetcher.fetch_doubtful_branches(&view, Utc::now())?;
    context.try_fetching_in_flight(fetcher, Some(BTreeSet::new()));
    Ok(view)
}

/// What `git abcd` shows with no arguments.
#[derive(Serialize)]
pub struct Board {
    /// The current branch's work. It is `None` on the default branch or a detached HEAD, if nothing has been changed.
    pub this_branch: Option<ThisBranch>,
    #[serde(flatten)]
    pub listing: Listing,
    /// The allowed overlaps that involve one of the user's reservations.
    pub allowed_overlaps: Vec<AllowedPairRow>,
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
}

impl ThisBranch {
    /// Describes the current branch. Returns `None` if there is no work branch and nothing has been changed.
    fn of(snapshot: &Snapshot<'_>, wording: &Wording) -> Result<Option<Self>> {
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
            name,
        }))
    }
}

/// Gathers the board from the last fetch and the current worktree.
pub fn board(context: &Context<'_>) -> Result<Board> {
    let checkout = context.checkout()?;
    let snapshot = context.snapshot(MergeCheck::Recent, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let age = Age::of(checkout)?;
    let this_branch = ThisBranch::of(&snapshot, &wording)?;
    let allowed_overlaps = AllowedPairRow::all(&snapshot, &wording, |tip| snapshot.viewer.is_mine(tip))?;
    let view = &snapshot.view;
    let mut free = Vec::new();
    if age.is_known() && view.default_branch_read && !view.ledger.is_empty() {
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
    Ok(Board {
        this_branch,
        allowed_overlaps,
        listing: Listing::new(context, snapshot, &wording, age)?,
        lanes,
        free,
        finished,
    })
}

/// The result of `git abcd <id>`.
#[derive(Serialize)]
pub struct Record {
    pub record: RecordId,
    /// The ledger folder that the record's file is in, such as `open`.
    pub status: Option<&'static str>,
    /// The title in the record's ledger file.
    pub title: Option<String>,
    pub reservation: Standing,
    /// The age of the last fetch.
    pub view: Age,
    /// The commit whose message closed the record, if there is one.
    #[serde(skip)]
    pub closed_by: Option<ObjectId>,
    /// Whether a drain failed on the record and handed it back, so that other drains skip it.
    #[serde(skip)]
    pub is_handed_back: bool,
    /// The reserved paths in which the reservation's branch on the remote has changes that its target lacks.
    #[serde(skip)]
    pub unmerged_paths: Vec<RepoPath>,
}

/// A record's reservation, or the lack of one.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Standing {
    /// The record has a reservation branch. The reservation may have expired or been released.
    Reserved(Row),
    /// The record has no reservation branch. `state` is `none`, or `unknown` if there is no sign of any fetch.
    Absent { record: RecordId, state: &'static str },
}

/// Describes one record and its reservation, according to the last fetch.
pub fn show(context: &Context<'_>, id: &str) -> Result<Record> {
    let record = input::record(context, id)?;
    let checkout = context.checkout()?;
    let scope = Scope::Only(std::slice::from_ref(&record));
    let snapshot = Snapshot::read(checkout, scope, MergeCheck::Recent, NameLookup::CopyOnly)?;
    let wording = context.wording(&snapshot)?;
    let age = Age::of(checkout)?;
    let unmerged_paths = snapshot.view.reservations.get(&record).and_then(|tip| unmerged_paths(&snapshot, tip));
    let mut view = snapshot.view;
    let tip = view.reservations.remove(&record);
    let file = view.ledger.get(&record);
    let blob = match file {
        Some(file) => checkout.repo.object(file.blob, FILE_LIMIT)?,
        None => None,
    };
    let title = blob.and_then(|blob| Document::parse(&blob.data_if(Kind::Blob)?).title(record.is_issue()));
    let is_handed_back = tip.as_ref().is_some_and(|tip| view.hand_back_stands(tip));
    let reservation = match tip {
        Some(tip) => Standing::Reserved(Row::new(tip, &wording)),
        None => Standing::Absent { record: record.clone(), state: if age.is_known() { "none" } else { "unknown" } },
    };
    Ok(Record {
        status: file.map(|file| file.status),
        title,
        is_handed_back,
        unmerged_paths: unmerged_paths.unwrap_or_default(),
        reservation,
        view: age,
        closed_by: view.closings.get(&record).map(|closing| closing.commit),
        record,
    })
}

/// Lists the reserved paths that a reservation's branch has changed, and that its target does not have in that form.
/// Returns `None` if this clone has not seen the branch.
fn unmerged_paths(snapshot: &Snapshot<'_>, tip: &Reservation) -> Option<Vec<RepoPath>> {
    let merges = &snapshot.merges;
    let branch = tip.open_claim()?.details.branch.as_ref().filter(|branch| !branch.is_on_fork)?;
    let commit = merges.branches.tip(&branch.name).ok()??;
    let placed = merges.place_on(merges.target_of(tip.claim()?)?, &[commit])?;
    let tree = merges.trees.of(commit).ok()?;
    let differs_from = |other, path: &RepoPath| merges.trees.differ_at(other, tree, path.as_str()).unwrap_or(true);
    let is_unmerged = |path: &&RepoPath| differs_from(placed.start, path) && differs_from(placed.target.tree, path);
    Some(tip.footprint().iter().filter(is_unmerged).cloned().collect())
}

/// Lists the ids that shell completion offers: the records that are reserved and not released, and those that are open
/// in the ledger. An id of a kind that only a later version knows is left out, because it need not be a plain word.
pub fn ids(context: &Context<'_>) -> Result<Vec<RecordId>> {
    let view = context.checkout()?.view(Scope::All(&[]), Utc::now())?;
    let now = Utc::now();
    let reserved = view.reservations.values().filter(|tip| tip.open_claim().is_some() && !view.is_spent(tip, now));
    let open = view.ledger.iter().filter(|(_, file)| !file.terminal).map(|(record, _)| record);
    let ids = BTreeSet::from_iter(reserved.map(|tip| &tip.record).chain(open));
    Ok(ids.into_iter().cloned().collect())
}
