//! The commands that list reservations: `git abcd peers`, which fetches, and `git abcd <id>`, which does not.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use serde::{Serialize, Serializer};

use super::context::Context;
use super::in_flight::{BranchRow, LeftOut};
use super::input;
use super::rows::Row;
use crate::automation::ledger::document::Document;
use crate::error::{Error, Result};
use crate::fetch::{Fetcher, OtherBranches, Wants};
use crate::last_fetch::Scope;
use crate::last_fetch::freshness::Age;
use crate::messages::Wording;
use crate::object::{Kind, ObjectId};
use crate::rules::data::flight::Version;
use crate::rules::data::holder::Holder;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::data::view::View;
use crate::work::{MergeCheck, NameLookup, Snapshot, WorkList};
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
    /// The names of those of `branches` that the user began.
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
    pub(super) fn new(work: &WorkList<'_>, snapshot: Snapshot<'_>, wording: &Wording, age: Age) -> Result<Self> {
        let branches = work.pushed();
        let is_own = |branch: &&&Version| work.began(branch).unwrap_or(false);
        let mut reservations =
            Vec::from_iter(snapshot.view.reservations.into_values().map(|tip| Row::new(tip, wording)));
        reservations.sort_by_cached_key(Row::state);
        Ok(Self {
            live_by_holder: count_live_by_holder(&reservations),
            reservations,
            branches: branches.iter().map(|branch| BranchRow::new(branch, wording)).collect(),
            left_out: LeftOut::of(work)?,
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
    Ok(Peers { listing: Listing::new(&context.work(&snapshot)?, snapshot, &wording, Age::of(checkout)?)?, failure })
}

/// Fetches the reservations, the work in flight, and the branches that are needed to tell what has been merged.
fn fetch(context: &Context<'_>, fetcher: &Fetcher<'_>) -> Result<View> {
    let view = fetcher.fetch(Wants { branches: OtherBranches::IfPossible, ..Wants::default() })?;
    fetcher.fetch_doubtful_branches(&view, Utc::now())?;
    context.try_fetching_in_flight(fetcher, Some(BTreeSet::new()));
    Ok(view)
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
    /// The branches in flight for the record, unless a live reservation stands for them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<BranchRow>,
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
    let mut branches = Vec::new();
    if !snapshot.view.reservations.get(&record).is_some_and(|tip| tip.is_live(snapshot.now)) {
        let work = context.work(&snapshot)?;
        let for_record = work.pushed().into_iter().filter(|branch| branch.is_for(&record));
        branches.extend(for_record.map(|branch| BranchRow::new(branch, &wording)));
    }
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
        branches,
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
