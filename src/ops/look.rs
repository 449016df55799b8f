//! The board, `peers` and one record. Only `peers` uses the network.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::context::Context;
use super::input;
use super::rows::{AllowedPairRow, LaneRow, OverlapRow, Row};
use crate::claim::data::holder::Holder;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::{Reservation, State};
use crate::claim::data::view::View;
use crate::claim::rules::conflict::not_reserved;
use crate::error::{Error, Result};
use crate::lane::Lane;
use crate::ledger;
use crate::ledger::document::Document;
use crate::ledger::pick::Ready;
use crate::local::FILE_LIMIT;
use crate::object::{Kind, ObjectId};
use crate::report::Wording;
use crate::sys::process::side_by_side;
use crate::view::freshness::Age;
use crate::view::{Fetcher, Scope};
use crate::work::{MergeCheck, NameLookup, Snapshot};

#[derive(Serialize)]
pub struct Listing {
    /// The live ones first.
    pub reservations: Vec<Row>,
    #[serde(serialize_with = "as_map")]
    pub live_by_holder: Vec<(Holder, usize)>,
    pub view: Age,
}

fn as_map<S: Serializer>(counts: &[(Holder, usize)], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().map(|(holder, live)| (holder, live)))
}

impl Listing {
    fn new(view: View, wording: &Wording, age: Age) -> Self {
        let mut reservations = Vec::from_iter(view.reservations.into_values().map(|tip| Row::new(tip, wording)));
        reservations.sort_by_cached_key(Row::state);
        let live = reservations.iter().take_while(|row| row.state() == State::Live);
        let mut by_person: BTreeMap<String, (Holder, usize)> = BTreeMap::new();
        for claim in live.filter(|row| !row.tip.record.is_release()).filter_map(|row| row.tip.claim()) {
            by_person
                .entry(claim.holder.as_str().to_ascii_lowercase())
                .or_insert_with(|| (claim.holder.clone(), 0))
                .1 += 1;
        }
        Self { live_by_holder: by_person.into_values().collect(), reservations, view: age }
    }
}

#[derive(Serialize)]
pub struct Peers {
    #[serde(flatten)]
    pub listing: Listing,
    /// Why the listing is that of the last view, though a fetch was asked for.
    #[serde(skip)]
    pub failure: Option<Error>,
}

pub fn peers(context: &Context<'_>, offline: bool) -> Result<Peers> {
    let checkout = context.checkout()?;
    let fetched = if offline { None } else { Some(fetch(&context.fetcher()?)) };
    let (snapshot, failure) = match fetched {
        Some(Ok(view)) => {
            (Snapshot::of(checkout, checkout.viewer(NameLookup::IfKnown)?, view, MergeCheck::Recent)?, None)
        }
        other => (context.snapshot(MergeCheck::Recent, NameLookup::IfKnown)?, other.and_then(Result::err)),
    };
    let wording = context.wording(&snapshot)?;
    Ok(Peers { listing: Listing::new(snapshot.view, &wording, Age::of(checkout)?), failure })
}

/// Fetches the reservations, and the branches that are needed to tell which of them have been merged.
fn fetch(fetcher: &Fetcher<'_>) -> Result<View> {
    let view = fetcher.fetch(&[], false)?;
    fetcher.fetch_doubtful_branches(&view, Utc::now())?;
    Ok(view)
}

#[derive(Serialize)]
pub struct Board {
    /// `None` on the default branch, while there is nothing to say.
    pub this_branch: Option<ThisBranch>,
    #[serde(flatten)]
    pub listing: Listing,
    /// Those that one of this person's holds is in.
    pub allowed_overlaps: Vec<AllowedPairRow>,
    pub lanes: Vec<LaneRow>,
    pub free: Vec<Ready>,
    /// The records of those lanes that the default branch has finished.
    #[serde(skip)]
    pub finished: Vec<RecordId>,
}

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
    fn of(snapshot: &Snapshot<'_>, wording: &Wording) -> Result<Option<Self>> {
        let name = snapshot.branch.branch.clone();
        // A partial clone may lack what it takes to tell.
        let changed = snapshot.changed_paths().unwrap_or_default();
        if name.is_none() && changed.is_empty() {
            return Ok(None);
        }
        let own = snapshot.own_reservation()?;
        // On the default branch, every reservation of this worktree may be for the work.
        let is_for_this_work = |tip: &&Reservation| {
            snapshot.is_held_here(tip) && (name.is_none() || own.is_some_and(|own| own.record == tip.record))
        };
        let unreserved =
            not_reserved(&snapshot.shared_files(&changed)?, snapshot.held().filter(is_for_this_work), &changed);
        Ok(Some(Self {
            reservation: own.map(|tip| Row::new(tip.clone(), wording)),
            unreserved,
            overlaps: OverlapRow::all(snapshot.held_elsewhere(&changed)?, wording),
            name,
        }))
    }
}

pub fn board(context: &Context<'_>) -> Result<Board> {
    let checkout = context.checkout()?;
    let snapshot = context.snapshot(MergeCheck::Recent, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let age = Age::of(checkout)?;
    let this_branch = ThisBranch::of(&snapshot, &wording)?;
    let allowed_overlaps = AllowedPairRow::all(&snapshot, &wording, |tip| snapshot.viewer.is_mine(tip))?;
    let view = snapshot.view;
    let mut free = Vec::new();
    if age.is_known() && view.default_branch_read && !view.ledger.is_empty() {
        free = [ledger::intents(checkout, &view)?.ready, ledger::issues(checkout, &view)?.ready].concat();
    }
    let lanes = Lane::all(&checkout.state)?;
    let finished = lanes.iter().map(|lane| lane.record.clone()).filter(|record| view.is_finished(record)).collect();
    let row = |lane: Lane| {
        let reservation = view.reservations.get(&lane.record).map(|tip| Row::new(tip.clone(), &wording));
        LaneRow::new(lane, reservation)
    };
    let lanes = lanes.into_iter().map(row).collect::<Result<_>>()?;
    Ok(Board { this_branch, allowed_overlaps, listing: Listing::new(view, &wording, age), lanes, free, finished })
}

#[derive(Serialize)]
pub struct Record {
    pub record: RecordId,
    pub status: Option<&'static str>,
    pub title: Option<String>,
    pub reservation: Standing,
    pub view: Age,
    #[serde(skip)]
    pub closed_by: Option<ObjectId>,
    #[serde(skip)]
    pub is_handed_back: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Standing {
    Reserved(Row),
    /// `none`, or `unknown` where nothing dates the view.
    Absent {
        record: RecordId,
        state: &'static str,
    },
}

pub fn show(context: &Context<'_>, id: &str) -> Result<Record> {
    // Reading the id needs the config, and the local state's git can run meanwhile.
    let state = context.checkout().map(|checkout| &checkout.state).ok();
    let record = side_by_side(|| input::record(context, id), || state.map(|state| state.copy_key())).0?;
    let checkout = context.checkout()?;
    let snapshot =
        Snapshot::read(checkout, Scope::Only(std::slice::from_ref(&record)), MergeCheck::Recent, NameLookup::CopyOnly)?;
    let wording = context.wording(&snapshot)?;
    let age = Age::of(checkout)?;
    let mut view = snapshot.view;
    let (tip, file) = (view.reservations.remove(&record), view.ledger.get(&record));
    let blob = file.map(|file| checkout.repo.object(file.blob, FILE_LIMIT)).transpose()?.flatten();
    let absent = || Standing::Absent { record: record.clone(), state: if age.is_known() { "none" } else { "unknown" } };
    Ok(Record {
        status: file.map(|file| file.status),
        title: blob.and_then(|blob| Document::parse(&blob.data_if(Kind::Blob)?).title(record.is_issue())),
        is_handed_back: tip.as_ref().is_some_and(|tip| view.hand_back_stands(tip)),
        reservation: tip.map_or_else(absent, |tip| Standing::Reserved(Row::new(tip, &wording))),
        view: age,
        closed_by: view.closings.get(&record).map(|closing| closing.commit),
        record,
    })
}

/// The records that are worth offering as somebody types: reserved and not released, or open in the ledger. Their
/// ids are plain words, which a foreign one need not be.
pub fn ids(context: &Context<'_>) -> Result<Vec<RecordId>> {
    let (view, now) = (context.checkout()?.view(Scope::All(&[]), Utc::now())?, Utc::now());
    let reserved = view.reservations.values().filter(|tip| tip.open_claim().is_some() && !view.is_spent(tip, now));
    let open = view.ledger.iter().filter(|(_, file)| !file.terminal).map(|(record, _)| record);
    Ok(BTreeSet::from_iter(reserved.map(|tip| &tip.record).chain(open)).into_iter().cloned().collect())
}
