//! Reading the commits of a reservation branch.

use std::collections::hash_map::{Entry, HashMap};

use crate::error::Result;
use crate::git::Repo;
use crate::object::{Object, ObjectId};
use crate::rules::data::message::OBJECT_LIMIT;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::trailers::Unreadable;
use crate::sys::process::side_by_side;
use crate::text::Time;

/// The most commits of one branch that are followed.
pub const CHAIN_LIMIT: usize = 1000;
/// A commit that is too large to be a reservation is still loaded up to this size, to learn its date.
const DATED_LIMIT: usize = 4 << 20;
/// How many commits are loaded at once. This bounds the memory that a hostile remote can make a reader use.
const BATCH: usize = 512;

/// Reads each of `tips` as a reservation commit.
pub fn read_all(repo: &Repo, tips: Vec<(RecordId, ObjectId)>) -> Result<Vec<Reservation>> {
    read_matching(repo, tips, |_| true)
}

/// Reads each of `tips` as a reservation commit, and keeps those for which `is_wanted` is true.
pub fn read_matching(
    repo: &Repo,
    tips: Vec<(RecordId, ObjectId)>,
    is_wanted: impl Fn(&Reservation) -> bool + Sync,
) -> Result<Vec<Reservation>> {
    let ids: Vec<ObjectId> = tips.iter().map(|&(_, id)| id).collect();
    let mut reservations = Vec::with_capacity(ids.len());
    let mut tips = tips.into_iter();
    let mut parse = |objects: Vec<Option<Object>>| {
        for (object, (record, id)) in objects.into_iter().zip(tips.by_ref()) {
            let reservation = Reservation::read(record, id, object);
            if is_wanted(&reservation) {
                reservations.push(reservation);
            }
        }
    };
    let mut batches = ids.chunks(BATCH);
    let mut loaded = match batches.next() {
        Some(batch) => repo.objects(batch, OBJECT_LIMIT)?,
        None => Vec::new(),
    };
    // Each batch is parsed while the next is loaded.
    for batch in batches {
        let (next, ()) = side_by_side(|| repo.objects(batch, OBJECT_LIMIT), || parse(loaded));
        loaded = next?;
    }
    parse(loaded);
    date_oversized_tips(repo, &mut reservations)?;
    Ok(reservations)
}

/// Reads again, with a higher limit, the tips that were too large to load, so that they have a date.
fn date_oversized_tips(repo: &Repo, tips: &mut [Reservation]) -> Result<()> {
    // Any number of branches may point at one large commit, so each commit is read only once.
    let mut by_commit: HashMap<ObjectId, Reservation> = HashMap::new();
    for tip in tips {
        let needs_date =
            tip.content == Err(Unreadable::TooLarge) && !tip.record.is_foreign() && tip.committed_at.is_none();
        if !needs_date {
            continue;
        }
        let dated = match by_commit.entry(tip.commit) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(read_one(repo, &tip.record, tip.commit)?),
        };
        *tip = Reservation { record: tip.record.clone(), ..dated.clone() };
    }
    Ok(())
}

/// Reads the commit `id` as a commit of `record`'s reservation branch.
pub fn read_one(repo: &Repo, record: &RecordId, id: ObjectId) -> Result<Reservation> {
    Ok(Reservation::read(record.clone(), id, repo.object(id, DATED_LIMIT)?))
}

/// Lists the commits before `tip` on its branch, newest first, up to [`CHAIN_LIMIT`].
pub fn ancestors<'a>(repo: &'a Repo, tip: &'a Reservation) -> impl Iterator<Item = Result<Reservation>> + 'a {
    let mut next = tip.parent;
    let step = move || {
        let read = read_one(repo, &tip.record, next.take()?);
        next = read.as_ref().ok().and_then(|commit| commit.parent);
        Some(read)
    };
    std::iter::from_fn(step).take(CHAIN_LIMIT)
}

/// Returns when the reservation that `tip` renews or releases was first made.
pub fn hold_start(repo: &Repo, tip: &Reservation) -> Result<Time> {
    held_since(repo, tip, |_| true).map(|(time, _)| time)
}

/// Walks back from `tip` towards the commit that began its reservation. Returns the earliest time that it reached, and
/// whether that is really the start.
///
/// Before each step back, `should_continue` is called with the time reached so far, and can end the walk early.
pub fn held_since(
    repo: &Repo,
    tip: &Reservation,
    mut should_continue: impl FnMut(Time) -> bool,
) -> Result<(Time, bool)> {
    let mut earlier_commits = ancestors(repo, tip);
    let mut oldest_ancestor: Option<Reservation> = None;
    loop {
        let current = oldest_ancestor.as_ref().unwrap_or(tip);
        let since = current.term().claimed_at;
        if current.parent.is_some() && !should_continue(since) {
            return Ok((since, false));
        }
        match earlier_commits.next().transpose()? {
            Some(parent) if current.continues(&parent) => oldest_ancestor = Some(parent),
            _ => return Ok((since, true)),
        }
    }
}
