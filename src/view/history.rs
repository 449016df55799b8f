//! Reading the commits of a reservation branch.

use std::collections::hash_map::{Entry, HashMap};

use crate::claim::data::message::OBJECT_LIMIT;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trailers::Unreadable;
use crate::error::Result;
use crate::git::Repo;
use crate::object::{Object, ObjectId};
use crate::sys::process::side_by_side;
use crate::text::Time;

/// The most commits of one branch that are followed.
pub const CHAIN_LIMIT: usize = 1000;
/// A commit over the format's limit is still loaded up to this size, for its date.
const DATED_LIMIT: usize = 4 << 20;
/// Commits loaded at once, which bounds the memory that a hostile remote can make a reader use.
const BATCH: usize = 512;

pub fn read_all(repo: &Repo, tips: Vec<(RecordId, ObjectId)>) -> Result<Vec<Reservation>> {
    read_those(repo, tips, |_| true)
}

/// The same, keeping only those that are wanted.
pub fn read_those(
    repo: &Repo,
    tips: Vec<(RecordId, ObjectId)>,
    is_wanted: impl Fn(&Reservation) -> bool + Sync,
) -> Result<Vec<Reservation>> {
    let ids: Vec<ObjectId> = tips.iter().map(|&(_, id)| id).collect();
    let (mut read, mut tips) = (Vec::with_capacity(ids.len()), tips.into_iter());
    let mut parse = |objects: Vec<Option<Object>>| {
        read.extend(
            objects
                .into_iter()
                .zip(tips.by_ref())
                .map(|(object, (record, id))| Reservation::read(record, id, object))
                .filter(&is_wanted),
        );
    };
    let mut batches = ids.chunks(BATCH).map(|batch| repo.objects(batch, OBJECT_LIMIT));
    let mut loaded = batches.next().transpose()?.unwrap_or_default();
    // Each batch is parsed while the next is loaded.
    while batches.len() > 0 {
        loaded = side_by_side(|| batches.next(), || parse(loaded)).0.transpose()?.unwrap_or_default();
    }
    parse(loaded);
    // Any number of branches may point at one large commit, which reads the same under each name.
    let mut large: HashMap<ObjectId, Reservation> = HashMap::new();
    for tip in read.iter_mut().filter(|tip| {
        tip.content == Err(Unreadable::TooLarge) && !tip.record.is_foreign() && tip.committed_at.is_none()
    }) {
        let dated = match large.entry(tip.commit) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(read_one(repo, &tip.record, tip.commit)?),
        };
        *tip = Reservation { record: tip.record.clone(), ..dated.clone() };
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

/// When the hold that `tip` continues or ends began.
pub fn hold_start(repo: &Repo, tip: &Reservation) -> Result<Time> {
    held_since(repo, tip, |_| true).map(|(time, _)| time)
}

/// The same as far back as `goes_on` allows, which is asked about each time that is found. With whether that is the start.
pub fn held_since(repo: &Repo, tip: &Reservation, mut goes_on: impl FnMut(Time) -> bool) -> Result<(Time, bool)> {
    let (mut first, mut earlier) = (None, ancestors(repo, tip));
    loop {
        let (latest, since) =
            first.as_ref().map_or((tip, tip.term().claimed_at), |first: &Reservation| (first, first.term().claimed_at));
        if latest.parent.is_some() && !goes_on(since) {
            return Ok((since, false));
        }
        match earlier.next().transpose()?.filter(|earlier| latest.continues(earlier)) {
            Some(earlier) => first = Some(earlier),
            None => return Ok((since, true)),
        }
    }
}
