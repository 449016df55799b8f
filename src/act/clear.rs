//! The holds that are in an act's way: releasing those that are merged, and trying the others' work against ours.

use std::collections::BTreeSet;

use tracing::debug;

use super::backend::{Backend, Failure};
use super::deliver::Delivery;
use super::moves::PlannedCommit;
use super::transaction::Transaction;
use crate::act::backend::TransactionResult;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::Request;
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::trial::Trial;
use crate::claim::data::view::RequestView;
use crate::claim::rules::conflict::Conflict;
use crate::claim::rules::plan::{Act, Plan};
use crate::claim::rules::refusal::Refusal;
use crate::error::{Code, Error};

/// The most holds that one act asks about.
const MOST_JUDGED: usize = 200;

/// The records whose holds have some of what the act asks for.
pub fn obstacles(planned: &Result<Vec<Plan>, Refusal>, request: &Request) -> BTreeSet<RecordId> {
    let holders = |overlaps: &[Overlap]| Vec::from_iter(overlaps.iter().map(|overlap| overlap.by.record.clone()));
    match planned {
        Ok(plans) => plans
            .iter()
            .flat_map(|plan| [holders(&plan.growth.blocked), holders(&plan.ruling.allowed)].concat())
            .collect(),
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
    pub(super) fn merged_among(
        &mut self,
        obstacles: &BTreeSet<RecordId>,
        view: &RequestView,
    ) -> Vec<(RecordId, MergeState)> {
        let tips = obstacles
            .iter()
            .filter_map(|record| view.reservations.get(record))
            .filter(|tip| tip.open_claim().is_some());
        let new = Vec::from_iter(tips.filter(|tip| self.judged.len() < MOST_JUDGED && self.judged.insert(tip.commit)));
        if new.is_empty() { Vec::new() } else { self.backend.merged(&new, view).unwrap_or_default() }
    }

    /// Makes the trial merges that a plan lacked, and says whether there were any.
    pub(super) fn try_against(&mut self, planned: &Result<Vec<Plan>, Refusal>, view: &RequestView) -> bool {
        let mut refused = match planned {
            Ok(plans) => Vec::from_iter(plans.iter().flat_map(|plan| &plan.growth.blocked)),
            Err(Refusal::Conflict(Conflict::Overlap(found))) => found.iter().collect(),
            Err(_) => Vec::new(),
        };
        refused.retain(|overlap| self.tried.len() < MOST_JUDGED && !self.tried.contains(&overlap.by.commit));
        self.tried.extend(refused.iter().map(|overlap| overlap.by.commit));
        if refused.is_empty() {
            return false;
        }
        let impossible = |_| refused.iter().map(|overlap| (overlap.by.commit, Trial::Impossible)).collect();
        let trials = self.backend.trials(&self.request.records[0], &refused, view).unwrap_or_else(impossible);
        let were_any = !trials.is_empty();
        self.trials.extend(trials);
        were_any
    }

    /// Rule 9: an inferred merge counts only once it has been pushed onto the very tip that was judged. That push fails
    /// if the holder has renewed meanwhile. It is a tombstone, or the same reservation without its merged paths.
    pub(super) fn release_merged(
        &mut self,
        mut view: RequestView,
        merged: &[(RecordId, MergeState)],
    ) -> TransactionResult<RequestView> {
        for (record, state) in merged {
            let Some((tip, claim)) = view.reservations.get(record).and_then(|tip| Some((tip, tip.claim()?))) else {
                continue;
            };
            debug!("decided: {record} is merged, and is to be released");
            let claim = match state {
                MergeState::PartlyMerged { paths, .. } => claim.without_merged(paths),
                _ => view.merge_tombstone(claim, self.backend.now()),
            };
            let commit = self.backend.write(&claim, Some(tip.commit))?;
            self.judged.insert(commit);
            let released =
                Reservation { commit, parent: Some(tip.commit), content: Ok(claim.clone().into()), ..tip.clone() };
            let made = PlannedCommit { plan: Plan::release(Act::Released, tip, claim, None), commit };
            match self.deliver(&[made], None) {
                Ok(Delivery::Landed(_)) => drop(view.view.reservations.insert(record.clone(), released)),
                Ok(Delivery::Overtaken(newer)) => return Ok(*newer),
                // Whatever came of it, nothing of this act's own has been pushed.
                Err(Failure::Unknown(_, cause)) => return Err(Error { code: Code::Network, ..cause }.into()),
                Err(failure) => return Err(failure),
            }
        }
        Ok(view)
    }
}
