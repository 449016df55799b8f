//! Writing reservation commits, and pushing them.

use crate::claim::data::message::{Claim, OBJECT_LIMIT};
use crate::error::{Code, Error, Result};
use crate::gate::{Gate, Update};
use crate::git::{Pushed, RefUpdate};
use crate::object::{Authorship, ObjectId};
use crate::sys::files::Access;
use crate::view::{Fetcher, history};

pub fn write_claim(
    fetcher: &Fetcher<'_>,
    by: &Authorship,
    claim: &Claim,
    parent: Option<ObjectId>,
) -> Result<ObjectId> {
    let (repo, at) = (&fetcher.checkout.repo, claim.term.claimed_at);
    if !fetcher.checkout.settings()?.sign.get()? {
        return repo.write_empty_commit(parent, by, at, &claim.message());
    }
    let commit = repo.write_signed_empty_commit(parent, by, at, &claim.message(), fetcher.network.timeout())?;
    if history::read_one(repo, &claim.record, commit)?.content.is_err() {
        let message = format!("with its signature the reservation passes the limit of {OBJECT_LIMIT} bytes");
        return Err(Error::new(Code::TooLarge, message, "name fewer paths, or sign with an ssh key"));
    }
    Ok(commit)
}

pub fn push_reservations(
    fetcher: &Fetcher<'_>,
    reservations: &[RefUpdate],
    lane: Option<&RefUpdate>,
) -> Result<Pushed> {
    let (repo, network) = (&fetcher.checkout.repo, &fetcher.network);
    // A lane's hook may run for minutes, and must not keep every fetch waiting.
    let _lock = lane.is_none().then(|| fetcher.view_lock(Access::Shared)).transpose()?;
    let remote = repo.remote()?;
    let tracking = Vec::from_iter(
        reservations.iter().map(|update| remote.tracking(update.name.trim_start_matches("refs/heads/"))),
    );
    let before = tracking.iter().map(|name| repo.resolve(name)).collect::<Result<Vec<_>>>()?;
    if repo.runner().is_for_agent() {
        // No hook runs, so the rules that ours would apply are applied here.
        let update = |(update, old): (&RefUpdate, &Option<ObjectId>)| Update {
            name: update.name.clone(),
            old: *old,
            new: Some(update.to),
        };
        let verdict = Gate::at(repo.runner(), &fetcher.checkout.top)?
            .judge(&Vec::from_iter(reservations.iter().zip(&before).map(update)))?;
        if let Some(refused) = verdict.refused.into_iter().next() {
            return Ok(Pushed::Rejected(refused.error));
        }
    }
    let pushed = match lane {
        Some(lane) => network.push_code(&[reservations, std::slice::from_ref(lane)].concat())?,
        None => network.push(reservations)?,
    };
    if matches!(pushed, Pushed::Landed { .. }) {
        // In a single-branch clone git moves no tracking ref. If this fails too, the next fetch does.
        for ((name, old), update) in tracking.iter().zip(before).zip(reservations) {
            if repo.resolve(name).is_ok_and(|tip| tip == old) {
                let _ = repo.update_ref(name, update.to, old);
            }
        }
    }
    Ok(pushed)
}
