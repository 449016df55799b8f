//! Writing reservation commits and pushing them, with real git.

use crate::error::{Code, Error, Result};
use crate::fetch::Fetcher;
use crate::git::{Pushed, RefUpdate};
use crate::last_fetch::history;
use crate::object::{Authorship, ObjectId};
use crate::push_check::{Gate, Update};
use crate::rules::data::message::{Claim, OBJECT_LIMIT};
use crate::sys::lock::Access;

/// Writes `claim` as the message of an empty commit. The commit is signed if the settings ask for that.
pub fn write_claim(
    fetcher: &Fetcher<'_>,
    author: &Authorship,
    claim: &Claim,
    parent: Option<ObjectId>,
) -> Result<ObjectId> {
    let repo = &fetcher.checkout.repo;
    let date = claim.term.claimed_at;
    // Where the Go tool keeps a ledger, a message has exactly the form that it writes.
    let message =
        if fetcher.checkout.has_ledger().unwrap_or(true) { claim.message() } else { claim.message_skipping_ci() };
    if !fetcher.checkout.settings()?.sign.get()? {
        return repo.write_empty_commit(parent, author, date, &message);
    }
    let commit = repo.write_signed_empty_commit(parent, author, date, &message, fetcher.network.timeout())?;
    // The size of a signature is not known in advance, so check that the signed commit can still be read.
    if history::read_one(repo, &claim.record, commit)?.content.is_err() {
        let message = format!("with its signature the reservation passes the limit of {OBJECT_LIMIT} bytes");
        return Err(Error::new(Code::TooLarge, message, "name fewer paths, or sign with an ssh key"));
    }
    Ok(commit)
}

/// Pushes the reservation branches, together with the lane's branch if there is one. After a successful push it updates
/// the reservations' remote-tracking refs.
pub fn push_reservations(
    fetcher: &Fetcher<'_>,
    reservations: &[RefUpdate],
    lane: Option<&RefUpdate>,
) -> Result<Pushed> {
    let repo = &fetcher.checkout.repo;
    // Pushing a lane takes no lock, because its pre-push hook may run for minutes and would keep every fetch waiting.
    let _lock = if lane.is_none() { Some(fetcher.view_lock(Access::Shared)?) } else { None };
    let remote = repo.remote()?;
    let tracking_refs = Vec::from_iter(
        reservations.iter().map(|update| remote.tracking(update.name.trim_start_matches("refs/heads/"))),
    );
    let old_tips = tracking_refs.iter().map(|name| repo.resolve(name)).collect::<Result<Vec<_>>>()?;

    // Git's hooks are turned off when it runs for an agent, so the pre-push check has to be called from here.
    if repo.runner().is_for_agent()
        && let Some(refusal) = pre_push_refusal(fetcher, reservations, &old_tips)?
    {
        return Ok(Pushed::Rejected(refusal));
    }

    fetcher.forget_all_branches();
    let pushed = match lane {
        Some(lane) => fetcher.network.push_code(&[reservations, std::slice::from_ref(lane)].concat())?,
        None => fetcher.network.push(reservations)?,
    };
    if matches!(pushed, Pushed::Landed { .. }) {
        // In a single-branch clone, git does not move the tracking refs. If we cannot either, the next fetch will.
        for ((name, old_tip), update) in tracking_refs.iter().zip(old_tips).zip(reservations) {
            if repo.resolve(name).is_ok_and(|tip| tip == old_tip) {
                let _ = repo.update_ref(name, update.to, old_tip);
            }
        }
    }
    Ok(pushed)
}

/// Runs the pre-push check on moving each of `reservations` from its old tip, and returns the first refusal, if any.
fn pre_push_refusal(
    fetcher: &Fetcher<'_>,
    reservations: &[RefUpdate],
    old_tips: &[Option<ObjectId>],
) -> Result<Option<Error>> {
    let mut updates = Vec::new();
    for (update, &old) in reservations.iter().zip(old_tips) {
        updates.push(Update { name: update.name.clone(), old, new: Some(update.to), source: update.to.to_string() });
    }
    let gate = Gate::at(fetcher.checkout.repo.runner(), &fetcher.checkout.top)?;
    let verdict = gate.judge(&updates)?;
    Ok(verdict.refused.into_iter().next().map(|refused| refused.error))
}
