//! Reading the commits of a reservation branch.

use std::collections::HashMap;

use crate::claim::message::OBJECT_LIMIT;
use crate::claim::record::RecordId;
use crate::claim::view::Reservation;
use crate::error::Result;
use crate::git::{Kind, ObjectId, Repo};
use crate::text::Time;

/// The most commits of one branch that are followed.
pub const CHAIN_LIMIT: usize = 1000;
/// A commit over the format's limit is still loaded up to this size, for its date.
const DATED_LIMIT: usize = 4 << 20;
/// Commits loaded at once, which bounds the memory that a hostile remote can make a reader use.
const BATCH: usize = 512;

pub fn read_all(repo: &Repo, tips: Vec<(RecordId, ObjectId)>) -> Result<Vec<Reservation>> {
    let mut read = Vec::with_capacity(tips.len());
    // Any number of branches may point at one large commit, which reads the same under each name.
    let mut large: HashMap<ObjectId, Reservation> = HashMap::new();
    let mut tips = tips.into_iter().peekable();
    while tips.peek().is_some() {
        let (records, ids): (Vec<RecordId>, Vec<ObjectId>) = tips.by_ref().take(BATCH).unzip();
        for ((record, &id), object) in records.into_iter().zip(&ids).zip(repo.objects(&ids, OBJECT_LIMIT)?) {
            if !object.as_ref().is_some_and(|object| object.kind == Kind::Commit && object.data.is_none()) {
                read.push(Reservation::read(record, id, object));
            } else if let Some(known) = large.get(&id) {
                read.push(Reservation { record, ..known.clone() });
            } else {
                let tip = read_one(repo, &record, id)?;
                large.insert(id, tip.clone());
                read.push(tip);
            }
        }
    }
    Ok(read)
}

pub fn read_one(repo: &Repo, record: &RecordId, id: ObjectId) -> Result<Reservation> {
    Ok(Reservation::read(record.clone(), id, repo.object(id, DATED_LIMIT)?))
}

/// The commits before `tip`, newest first, up to the limit.
pub fn ancestors<'a>(repo: &'a Repo, tip: &'a Reservation) -> impl Iterator<Item = Result<Reservation>> + 'a {
    let mut next = tip.parent;
    let step = move || {
        let read = read_one(repo, &tip.record, next.take()?);
        next = read.as_ref().ok().and_then(|commit| commit.parent);
        Some(read)
    };
    std::iter::from_fn(step).take(CHAIN_LIMIT)
}

/// When the hold that `tip` continues or ends began: its person's first claim since the last release.
pub fn hold_start(repo: &Repo, tip: &Reservation) -> Result<Time> {
    let mut start = tip.term().claimed_at;
    let Some(own) = tip.claim() else { return Ok(start) };
    for earlier in ancestors(repo, tip) {
        match earlier?.content {
            Ok(claim) if claim.released_at.is_none() && claim.holder == own.holder => start = claim.term.claimed_at,
            _ => break,
        }
    }
    Ok(start)
}
