//! One record's history, from the disk.

use serde::Serialize;

use super::context::Context;
use super::input;
use super::rows::{AllowedPairRow, DetailFields, WhichCopy};
use crate::claim::data::holder::Holder;
use crate::claim::data::log::LogEvent;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trailers::Unreadable;
use crate::error::Result;
use crate::object::ObjectId;
use crate::report::Wording;
use crate::text::rfc3339;
use crate::view::freshness::Age;
use crate::view::{Scope, history};
use crate::work::{MergeCheck, NameLookup, Snapshot};

#[derive(Serialize)]
pub struct Log {
    pub record: RecordId,
    status: Option<&'static str>,
    pub closed_by: Option<ObjectId>,
    /// The newest first.
    pub events: Vec<LogEntry>,
    pub truncated: bool,
    /// Those that its hold is in now, on either side.
    pub allowed_overlaps: Vec<AllowedPairRow>,
    pub view: Age,
    #[serde(skip)]
    pub finished_as: Option<&'static str>,
    /// Whether the older commits are missing from this clone.
    #[serde(skip)]
    pub is_shallow: bool,
    #[serde(skip)]
    pub wording: Wording,
}

#[derive(Serialize)]
pub struct LogEntry {
    pub event: LogEvent,
    pub at: Option<String>,
    holder: Option<Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_name: Option<String>,
    copy: Option<WhichCopy>,
    pub footprint: Vec<RepoPath>,
    pub effective_expiry: String,
    commit: ObjectId,
    #[serde(flatten)]
    details: DetailFields,
    #[serde(skip)]
    pub written: Reservation,
    #[serde(skip)]
    pub parent: Option<Reservation>,
}

pub fn log(context: &Context<'_>, id: Option<&str>) -> Result<Log> {
    let (record, checkout) = (input::record_or_this(context, id)?, context.checkout()?);
    let snapshot =
        Snapshot::read(checkout, Scope::All(std::slice::from_ref(&record)), MergeCheck::Skipped, NameLookup::Strict)?;
    let wording = context.wording(&snapshot)?;
    let view = &snapshot.view;
    let mut chain = Vec::from_iter(view.reservations.get(&record).cloned());
    if let Some(tip) = view.reservations.get(&record) {
        chain.extend(history::ancestors(&checkout.repo, tip).collect::<Result<Vec<_>>>()?);
    }
    let is_shallow =
        chain.len() > 1 && chain.pop_if(|oldest| matches!(oldest.content, Err(Unreadable::NotACommit))).is_some();
    let entry = |at: usize| {
        let (written, parent) = (&chain[at], chain.get(at + 1));
        let stated = written.claim().map(|claim| claim.released_at.unwrap_or(claim.term.claimed_at));
        LogEntry {
            event: LogEvent::of(written, parent),
            at: stated.or(written.committed_at).map(rfc3339),
            holder: written.claim().map(|claim| claim.holder.clone()),
            holder_name: written.claim().and_then(|claim| claim.holder.name()).map(str::to_owned),
            copy: WhichCopy::of(written, &wording),
            footprint: written.footprint().to_vec(),
            effective_expiry: rfc3339(written.liveness(wording.now).expiry),
            commit: written.commit,
            details: DetailFields::of(written.claim()),
            written: written.clone(),
            parent: parent.cloned(),
        }
    };
    let events = Vec::from_iter((0..chain.len().min(history::CHAIN_LIMIT)).map(entry));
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
