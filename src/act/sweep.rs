//! Deleting spent reservation branches. It is housekeeping and no act, and the only thing that deletes on origin.

use chrono::Utc;

use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::{Pushed, Remote, is_transient};
use crate::report::{Event, Sink};
use crate::text::count;
use crate::view::Fetcher;

/// Branches in one push, which has a deadline.
const BATCH: usize = 500;
/// With more than this, an atomic push is worth a try.
const MANY: usize = 50;
/// Forges can limit a push to a few refs, and this is the usual figure.
const FEW: usize = 5;
/// Pushes in a row that may delete nothing before the rest of a batch is given up.
const FRUITLESS: usize = 8;

pub fn spent(view: &View) -> Vec<&Reservation> {
    let now = Utc::now();
    view.reservations.values().filter(|tip| view.is_spent(tip, now)).collect()
}

#[derive(Default)]
pub struct Swept<'a> {
    pub deleted: Vec<&'a Reservation>,
    /// Reserved again since they were judged.
    pub moved: Vec<&'a Reservation>,
}

/// Deletes each branch whose tip is still the one judged. What came of that is read from origin.
pub fn delete<'a>(fetcher: &Fetcher<'_>, spent: &[&'a Reservation], sink: Sink<'_>) -> Result<Swept<'a>> {
    let (mut swept, mut failure) = (Swept::default(), None);
    for batch in spent.chunks(BATCH) {
        failure = delete_batch(fetcher, batch, &mut swept).err().or(failure);
        if spent.len() > BATCH {
            sink(Event::Swept { deleted: swept.deleted.len(), spent: spent.len() });
        }
        // A branch that origin protects must not keep the later batches from ever being swept.
        if failure.as_ref().is_some_and(|cause| cause.code != Code::Rejected) {
            break;
        }
    }
    if !swept.deleted.is_empty() {
        // A single-branch clone keeps the tracking refs of branches that it deleted. If this fails, the next read
        // prunes them.
        let _ = fetcher.fetch(&[], false);
    }
    match failure {
        Some(cause) => Err(cause.context(&format!(
            "deleted {} of {}",
            swept.deleted.len(),
            count(spent.len(), "spent reservation")
        ))),
        None => Ok(swept),
    }
}

/// A push that deletes nothing is tried again in smaller ones: the remote may limit their size, or refuse all for one.
fn delete_batch<'a>(fetcher: &Fetcher<'_>, batch: &[&'a Reservation], swept: &mut Swept<'a>) -> Result<()> {
    let (mut pending, mut fruitless, mut refused) = (vec![batch.to_vec()], 0, None);
    while let Some(tips) = pending.pop().filter(|_| fruitless < FRUITLESS) {
        let Some((left, cause)) = push_deletions(fetcher, &tips, swept)? else {
            fruitless = 0;
            continue;
        };
        if left.len() < tips.len() {
            // One branch that has moved can make a hook refuse them all, so the rest get another push.
            pending.push(left);
            continue;
        }
        fruitless += 1;
        if left.len() > 1 && cause.code == Code::Rejected {
            pending.extend(left.chunks(if left.len() > FEW { FEW } else { 1 }).rev().map(<[_]>::to_vec));
        }
        if left.len() == 1 || cause.code != Code::Rejected || fruitless == FRUITLESS {
            refused = Some(cause);
        }
    }
    refused.map_or(Ok(()), |cause| {
        let hint = match cause.code {
            Code::Rejected => format!(
                "sweep from a clone that may delete branches under {}; a hosted clone often may not",
                Remote::PREFIX
            ),
            _ => format!("{}; what is deleted stays so, and the next sweep goes on from there", cause.hint),
        };
        Err(Error { hint, ..cause })
    })
}

/// Returns the branches that are left as they were, if any, and why.
fn push_deletions<'a>(
    fetcher: &Fetcher<'_>,
    tips: &[&'a Reservation],
    swept: &mut Swept<'a>,
) -> Result<Option<(Vec<&'a Reservation>, Error)>> {
    let branches = Vec::from_iter(tips.iter().map(|tip| (Remote::branch(&tip.record), tip.commit)));
    let push = |atomic| fetcher.network.delete(&branches, atomic);
    let pushed = match push(tips.len() > MANY)? {
        Pushed::Rejected(_) | Pushed::NotAtomic if tips.len() > MANY => push(false)?,
        // The hook has refused one that moved, or a lease has.
        Pushed::Failed(cause) if tips.len() > MANY && !is_transient(&cause) => push(false)?,
        pushed => pushed,
    };
    let (Pushed::Rejected(cause) | Pushed::Failed(cause)) = pushed else {
        swept.deleted.extend(tips);
        return Ok(None);
    };
    let view =
        fetcher.fetch(&[], false).map_err(|cause| cause.context("perhaps more, but the remote cannot be read"))?;
    let mut left = Vec::new();
    for &tip in tips {
        match view.reservations.get(&tip.record) {
            None => swept.deleted.push(tip),
            Some(now) if now.commit != tip.commit => swept.moved.push(tip),
            Some(_) => left.push(tip),
        }
    }
    Ok((!left.is_empty()).then_some((left, cause)))
}
