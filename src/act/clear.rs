//! Releasing the holds that are in an act's way and whose work has been merged.

use std::collections::BTreeSet;

use tracing::debug;

use super::backend::{Backend, Failure};
use super::deliver::Delivery;
use super::moves::Move;
use super::transaction::Transaction;
use crate::act::backend::Step;
use crate::claim::conflict::{Conflict, Overlap};
use crate::claim::decide::{Act, Plan, Refusal};
use crate::claim::record::RecordId;
use crate::claim::request::Request;
use crate::claim::view::{Reservation, View};
use crate::error::{Code, Error};

/// The most holds that one act asks about.
const MOST_JUDGED: usize = 200;

/// The records whose holds keep the act from having all that it asks for.
pub fn obstacles(planned: &Result<Vec<Plan>, Refusal>, request: &Request) -> BTreeSet<RecordId> {
    let holders = |overlaps: &[Overlap]| Vec::from_iter(overlaps.iter().map(|overlap| overlap.by.record.clone()));
    match planned {
        Ok(plans) => plans.iter().flat_map(|plan| holders(&plan.growth.blocked)).collect(),
        Err(Refusal::Held(tip)) if request.verb.reserves() => BTreeSet::from([tip.record.clone()]),
        Err(Refusal::Conflict(Conflict::Overlap(overlaps)) | Refusal::Trespass(overlaps)) => {
            holders(overlaps).into_iter().collect()
        }
        Err(Refusal::Conflict(Conflict::Cap { holds, .. })) => holds.iter().map(|tip| tip.record.clone()).collect(),
        Err(_) => BTreeSet::new(),
    }
}

impl<B: Backend> Transaction<'_, B> {
    /// Where that cannot be found out, the holds stand.
    pub(super) fn merged_among(&mut self, obstacles: &BTreeSet<RecordId>, view: &View) -> Vec<RecordId> {
        let tips = obstacles
            .iter()
            .filter_map(|record| view.reservations.get(record))
            .filter(|tip| tip.open_claim().is_some());
        let new = Vec::from_iter(tips.filter(|tip| self.judged.len() < MOST_JUDGED && self.judged.insert(tip.commit)));
        if new.is_empty() { Vec::new() } else { self.backend.merged(&new, view).unwrap_or_default() }
    }

    /// Rule 9: an inference counts only once its tombstone has landed, which it cannot if the holder has renewed.
    pub(super) fn release_merged(&mut self, mut view: View, merged: &[RecordId]) -> Step<View> {
        for record in merged {
            let Some((tip, claim)) = view.reservations.get(record).and_then(|tip| Some((tip, tip.claim()?))) else {
                continue;
            };
            debug!("decided: {record} is merged, and is to be released");
            let claim = view.merge_tombstone(claim, self.backend.now());
            let commit = self.backend.write(&claim, Some(tip.commit))?;
            let released = Reservation { commit, parent: Some(tip.commit), content: Ok(claim.clone()), ..tip.clone() };
            let made = Move { plan: Plan::release(Act::Released, tip, claim, None), commit };
            match self.deliver(&[made], None) {
                Ok(Delivery::Landed(_)) => drop(view.reservations.insert(record.clone(), released)),
                Ok(Delivery::Overtaken(newer)) => return Ok(*newer),
                // Whatever came of it, nothing of this act's own has been pushed.
                Err(Failure::Unknown(_, cause)) => return Err(Error { code: Code::Network, ..cause }.into()),
                Err(failure) => return Err(failure),
            }
        }
        Ok(view)
    }
}
