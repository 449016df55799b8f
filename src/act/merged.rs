//! Releasing the holds of a branch on somebody's word that it has been merged. It needs no name of its own.

use chrono::Utc;

use super::publish::{push_reservations, write_claim};
use crate::claim::data::holder::Holder;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::git::{Pushed, RefUpdate, Remote};
use crate::local::identity::author;
use crate::object::{Authorship, Signature};
use crate::view::{Fetcher, history};

/// A push loses only to a holder who renews at that moment.
const TRIES: usize = 3;

/// Returns their tombstones.
pub fn release(fetcher: &Fetcher<'_>, branch: &str, holder: Option<&Holder>) -> Result<Vec<Reservation>> {
    let (checkout, mut released, mut refused) = (fetcher.checkout, Vec::new(), None);
    let author = author(checkout.repo.config()?).filter(|author| !author.name.is_empty());
    let author =
        author.unwrap_or_else(|| Signature { name: "git-abcd".to_owned(), email: "merged@abcd.invalid".to_owned() });
    let by = Authorship { committer: author.clone(), author };
    for _ in 0..TRIES {
        let (view, now) = (fetcher.fetch(&[], false)?, Utc::now());
        refused = None;
        for tip in view.reservations.values() {
            let Some(claim) = tip.open_claim().filter(|claim| view.id_rules.is_for_pull_request(claim, branch, holder))
            else {
                continue;
            };
            let to = write_claim(fetcher, &by, &view.merge_tombstone(claim, now), Some(tip.commit))?;
            let update = RefUpdate { name: Remote::head(&Remote::branch(&tip.record)), to, replaces: None };
            match push_reservations(fetcher, &[update], None)? {
                Pushed::Rejected(cause) | Pushed::Failed(cause) => refused = Some(cause),
                Pushed::Landed { .. } | Pushed::NotAtomic => {
                    released.push(history::read_one(&checkout.repo, &tip.record, to)?)
                }
            }
        }
        if refused.is_none() {
            break;
        }
    }
    refused.map_or(Ok(released), |cause| Err(cause.meaning("not every hold of the branch was released")))
}
