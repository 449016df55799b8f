//! `git abcd log`, which shows the history of one record's reservation branch. It uses the last fetch.

use serde::Serialize;

use super::context::Context;
use super::input;
use super::rows::{AllowedPairRow, DetailFields, WhichCopy};
use crate::error::Result;
use crate::last_fetch::freshness::Age;
use crate::last_fetch::{Scope, history};
use crate::messages::Wording;
use crate::object::ObjectId;
use crate::rules::data::holder::Holder;
use crate::rules::data::log::LogEvent;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::trailers::Unreadable;
use crate::text::{Time, rfc3339};
use crate::work::{MergeCheck, NameLookup, Snapshot};

/// The result of `git abcd log`.
#[derive(Serialize)]
pub struct Log {
    pub record: RecordId,
    /// The ledger folder that the record's file is in, such as `open`.
    status: Option<&'static str>,
    /// The commit whose message closed the record, if there is one.
    pub closed_by: Option<ObjectId>,
    /// One entry for each commit, newest first.
    pub events: Vec<LogEntry>,
    /// Whether the branch has older commits than those in `events`.
    pub truncated: bool,
    /// The allowed overlaps that the reservation is part of now, on either side.
    pub allowed_overlaps: Vec<AllowedPairRow>,
    /// The age of the last fetch.
    pub view: Age,
    /// The record's ledger folder, if that folder means that the work is over.
    #[serde(skip)]
    pub finished_as: Option<&'static str>,
    /// Whether the older commits are missing from this clone.
    #[serde(skip)]
    pub is_shallow: bool,
    #[serde(skip)]
    pub wording: Wording,
}

/// One commit of a reservation branch.
#[derive(Serialize)]
pub struct LogEntry {
    pub event: LogEvent,
    /// The time that the commit states, or else its commit date.
    #[serde(serialize_with = "to_the_second")]
    pub at: Option<Time>,
    holder: Option<Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_name: Option<String>,
    copy: Option<WhichCopy>,
    pub footprint: Vec<RepoPath>,
    effective_expiry: String,
    commit: ObjectId,
    #[serde(flatten)]
    details: DetailFields,
    /// The commit itself.
    #[serde(skip)]
    pub written: Reservation,
    /// The commit before it, so that a front end can show what changed.
    #[serde(skip)]
    pub parent: Option<Reservation>,
}

fn to_the_second<S: serde::Serializer>(time: &Option<Time>, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    time.map(rfc3339).serialize(serializer)
}

impl LogEntry {
    fn new(written: &Reservation, parent: Option<&Reservation>, wording: &Wording) -> Self {
        let claim = written.claim();
        let stated_time = claim.map(|claim| claim.released_at.unwrap_or(claim.term.claimed_at));
        Self {
            event: LogEvent::of(written, parent),
            at: stated_time.or(written.committed_at),
            holder: claim.map(|claim| claim.holder.clone()),
            holder_name: claim.and_then(|claim| claim.holder.name()).map(str::to_owned),
            copy: WhichCopy::of(written, wording),
            footprint: written.footprint().to_vec(),
            effective_expiry: rfc3339(written.liveness(wording.now).expiry),
            commit: written.commit,
            details: DetailFields::of(claim),
            written: written.clone(),
            parent: parent.cloned(),
        }
    }
}

/// Reads the history of a record's reservations. With no id, the record is the current branch's.
pub fn log(context: &Context<'_>, id: Option<&str>) -> Result<Log> {
    let record = input::record_or_this(context, id)?;
    let checkout = context.checkout()?;
    let scope = Scope::All(std::slice::from_ref(&record));
    let snapshot = Snapshot::read(checkout, scope, MergeCheck::Skipped, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let view = &snapshot.view;

    let mut commits = Vec::new();
    if let Some(tip) = view.reservations.get(&record) {
        commits.push(tip.clone());
        for ancestor in history::ancestors(&checkout.repo, tip) {
            commits.push(ancestor?);
        }
    }
    // In a shallow clone, the walk ends at a parent that the clone does not have.
    let is_missing = |commit: &Reservation| matches!(commit.content, Err(Unreadable::NotACommit));
    let is_shallow = commits.len() > 1 && commits.last().is_some_and(is_missing);
    if is_shallow {
        commits.pop();
    }
    let mut events = Vec::new();
    for (index, commit) in commits.iter().enumerate().take(history::CHAIN_LIMIT) {
        events.push(LogEntry::new(commit, commits.get(index + 1), &wording));
    }
    Ok(Log {
        status: view.ledger.get(&record).map(|file| file.status),
        closed_by: view.closings.get(&record).map(|closing| closing.commit),
        truncated: events.last().is_some_and(|oldest| oldest.written.parent.is_some()),
        events,
        allowed_overlaps: AllowedPairRow::all(&snapshot, &wording, |tip| tip.record == record)?,
        view: Age::of(checkout)?,
        finished_as: view.finished_as(&record),
        is_shallow,
        wording,
        record,
    })
}
