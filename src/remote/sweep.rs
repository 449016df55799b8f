//! Deleting spent reservation branches. It is housekeeping and no act, and the only thing that deletes on origin.

use chrono::Utc;

use super::Origin;
use crate::claim::view::{Reservation, View};
use crate::error::{Error, Result};
use crate::files::Access;
use crate::git::{Pushed, RefUpdate};

/// Branches in one push. Each takes two arguments, and a push has a deadline.
const BATCH: usize = 500;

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
pub fn delete<'a>(origin: &Origin<'_>, spent: &[&'a Reservation]) -> Result<Swept<'a>> {
    let mut swept = Swept::default();
    for batch in spent.chunks(BATCH) {
        let mut left = batch.to_vec();
        while !left.is_empty() {
            let branches: Vec<_> =
                left.iter().map(|tip| RefUpdate { name: tip.record.branch(), to: tip.commit }).collect();
            let pushed = origin.view_lock(Access::Shared).and_then(|_lock| origin.network.delete(&branches))?;
            let (Pushed::Rejected(cause) | Pushed::Failed(cause)) = pushed else {
                swept.deleted.append(&mut left);
                break;
            };
            // One branch that has moved can make a hook refuse them all, so the rest get another push.
            let view = origin.read(&[], false)?;
            for tip in std::mem::take(&mut left) {
                match view.reservations.get(&tip.record) {
                    None => swept.deleted.push(tip),
                    Some(now) if now.commit != tip.commit => swept.moved.push(tip),
                    Some(_) => left.push(tip),
                }
            }
            if left.len() == branches.len() {
                let done = format!("deleted {} of {} spent branches", swept.deleted.len(), spent.len());
                let hint =
                    "sweep from a clone that may delete branches under abcd-reserved/; a hosted clone often may not";
                return Err(Error { hint: hint.to_owned(), ..cause.meaning(&done) });
            }
        }
    }
    if !spent.is_empty() {
        // A single-branch clone keeps the tracking refs of branches that it deleted.
        origin.read(&[], false)?;
    }
    Ok(swept)
}
