//! Deleting spent reservation branches, which are those that ended at least 7 days ago.
//!
//! This is housekeeping, and does not go through a transaction. Nothing else deletes branches on the remote.

use chrono::Utc;

use crate::error::{Code, Error, Result};
use crate::fetch::{Fetcher, Wants};
use crate::git::{Pushed, Remote, is_transient};
use crate::messages::{Event, Sink};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::text::count;

/// The most branches in one push. There is a limit because each push has a deadline.
const BATCH_SIZE: usize = 500;
/// A push of more branches than this is first tried atomically, which is faster for the remote.
const ATOMIC_THRESHOLD: usize = 50;
/// The size to fall back to when a larger push is rejected. Forges that limit the refs in a push usually allow this
/// many.
const SMALL_BATCH_SIZE: usize = 5;
/// The rest of a batch is given up after this many pushes that achieve nothing, counted from the last full success.
const MAX_FRUITLESS_PUSHES: usize = 8;

/// Returns the reservations in `view` whose branches may be deleted.
pub fn spent(view: &View) -> Vec<&Reservation> {
    let now = Utc::now();
    view.reservations.values().filter(|tip| view.is_spent(tip, now)).collect()
}

/// What a sweep did with the spent reservations.
#[derive(Default)]
pub struct Swept<'a> {
    /// The reservations whose branches are gone from the remote.
    pub deleted: Vec<&'a Reservation>,
    /// The reservations that were kept, because somebody pushed to their branches after they were found to be spent.
    pub moved: Vec<&'a Reservation>,
}

/// The branches that a failed push left unchanged on the remote, with the push's error.
struct NotDeleted<'a> {
    remaining: Vec<&'a Reservation>,
    cause: Error,
}

/// Deletes the branch of each `spent` reservation, unless its tip has moved. A sweep of several batches reports its
/// progress to `sink`.
pub fn delete<'a>(fetcher: &Fetcher<'_>, spent: &[&'a Reservation], sink: Sink<'_>) -> Result<Swept<'a>> {
    let mut swept = Swept::default();
    let mut failure = None;
    for batch in spent.chunks(BATCH_SIZE) {
        if let Err(cause) = delete_batch(fetcher, batch, &mut swept) {
            failure = Some(cause);
        }
        if spent.len() > BATCH_SIZE {
            sink(Event::Swept { deleted: swept.deleted.len(), spent: spent.len() });
        }
        // Carry on after a rejection. Otherwise one protected branch would keep later batches from ever being swept.
        if failure.as_ref().is_some_and(|cause| cause.code != Code::Rejected) {
            break;
        }
    }
    if !swept.deleted.is_empty() {
        // A single-branch clone keeps the tracking refs of branches that it deleted, so fetch to prune them. If this
        // fails, the next fetch prunes them.
        let _ = fetcher.fetch(Wants::default());
    }
    if let Some(cause) = failure {
        let progress = format!("deleted {} of {}", swept.deleted.len(), count(spent.len(), "old reservation"));
        return Err(cause.context(&progress));
    }
    Ok(swept)
}

/// Deletes one batch of branches, and adds the results to `swept`.
///
/// A rejected push that deletes nothing is split into smaller pushes. The remote may limit the size of a push, or it
/// may reject a whole push because of one protected branch.
fn delete_batch<'a>(fetcher: &Fetcher<'_>, batch: &[&'a Reservation], swept: &mut Swept<'a>) -> Result<()> {
    let mut pending = vec![batch.to_vec()];
    let mut fruitless_pushes = 0;
    let mut failure = None;
    while fruitless_pushes < MAX_FRUITLESS_PUSHES
        && let Some(tips) = pending.pop()
    {
        let Some(NotDeleted { remaining, cause }) = push_deletions(fetcher, &tips, swept)? else {
            fruitless_pushes = 0;
            continue;
        };
        if remaining.len() < tips.len() {
            // One branch that has moved can make a hook refuse them all, so the rest get another push.
            pending.push(remaining);
            continue;
        }
        fruitless_pushes += 1;
        let can_split = remaining.len() > 1 && cause.code == Code::Rejected;
        if can_split {
            let size = if remaining.len() > SMALL_BATCH_SIZE { SMALL_BATCH_SIZE } else { 1 };
            // `pending` is a stack, so reversing keeps the branches in order.
            pending.extend(remaining.chunks(size).rev().map(<[_]>::to_vec));
        }
        if !can_split || fruitless_pushes == MAX_FRUITLESS_PUSHES {
            failure = Some(cause);
        }
    }
    match failure {
        Some(cause) => Err(with_sweep_hint(cause)),
        None => Ok(()),
    }
}

/// Gives the error of a failed deletion a hint on how to finish the sweep.
fn with_sweep_hint(cause: Error) -> Error {
    let hint = match cause.code {
        Code::Rejected => format!(
            "sweep from a clone that may delete branches under {}; a hosted clone often may not. Or a branch rule may \
             forbid it: on Gitea and GitLab, remove the rule that protects those branches. On GitHub, allow deletions in the rule",
            Remote::PREFIX
        ),
        _ => format!("{}; the next sweep deletes the rest", cause.hint),
    };
    Error { hint, ..cause }
}

/// Pushes the deletion of `tips`, and adds the results to `swept`. If the push fails, a fetch shows what happened to
/// each branch. Returns `None` if every branch is gone or has moved.
fn push_deletions<'a>(
    fetcher: &Fetcher<'_>,
    tips: &[&'a Reservation],
    swept: &mut Swept<'a>,
) -> Result<Option<NotDeleted<'a>>> {
    let branches = Vec::from_iter(tips.iter().map(|tip| (Remote::branch(&tip.record), tip.commit)));
    let push = |atomic| fetcher.network.delete(&branches, atomic);
    let is_atomic = tips.len() > ATOMIC_THRESHOLD;
    let pushed = match push(is_atomic)? {
        Pushed::Rejected(_) | Pushed::NotAtomic if is_atomic => push(false)?,
        // The pre-push hook or `--force-with-lease` may have refused a branch that has moved.
        Pushed::Failed(cause) if is_atomic && !is_transient(&cause) => push(false)?,
        pushed => pushed,
    };
    let (Pushed::Rejected(cause) | Pushed::Failed(cause)) = pushed else {
        swept.deleted.extend(tips);
        return Ok(None);
    };
    let view = fetcher
        .fetch(Wants::default())
        .map_err(|cause| cause.context("perhaps more, but the remote cannot be read"))?;
    let mut remaining = Vec::new();
    for &tip in tips {
        match view.reservations.get(&tip.record) {
            None => swept.deleted.push(tip),
            Some(current) if current.commit != tip.commit => swept.moved.push(tip),
            Some(_) => remaining.push(tip),
        }
    }
    if remaining.is_empty() {
        return Ok(None);
    }
    Ok(Some(NotDeleted { remaining, cause }))
}
