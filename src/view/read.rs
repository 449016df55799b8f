//! Reading the view from the disk. Nothing here uses the network.

use std::sync::Arc;

use super::default_branch::DefaultBranch;
use super::history;
use crate::claim::data::holder::CopyKey;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::path::{PathIndex, RepoPath};
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::git::{Remote, Repo};
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::text::Time;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// These records alone, at a cost that does not grow with the number of branches.
    Only(&'a [RecordId]),
    /// Every reservation. The records named are searched for closing words however old their hold is.
    All(&'a [RecordId]),
}

/// The holds on `remote` that have some of `paths`. It needs no config.
pub fn holds_around(repo: &Repo, remote: &Remote, paths: &[RepoPath], now: Time) -> Result<Vec<Reservation>> {
    let wanted = PathIndex::new(paths);
    let meets = |path: &RepoPath| {
        let key = path.key();
        wanted.within(&key).chain(wanted.above(&key)).next().is_some()
    };
    history::read_those(repo, canonical(repo.refs(&remote.view_prefix())?), |tip| {
        tip.is_held(now) && tip.footprint().iter().any(meets)
    })
}

impl Checkout {
    /// Reads the reservations as last fetched. No merge is inferred, so a command that shows reservations to somebody
    /// uses a `Snapshot` instead.
    pub fn view(&self, scope: Scope<'_>, now: Time) -> Result<View> {
        self.view_of(history::read_all(&self.repo, self.tips(scope)?)?, scope, now)
    }

    /// A view of those holds alone. Where there is none, nothing more is read.
    pub fn view_around(&self, holds: Vec<Reservation>, now: Time) -> Result<Option<View>> {
        (!holds.is_empty()).then(|| self.view_of(holds, Scope::All(&[]), now)).transpose()
    }

    pub(super) fn tips(&self, scope: Scope<'_>) -> Result<Vec<(RecordId, ObjectId)>> {
        let remote = self.remote()?;
        let Scope::Only(records) = scope else { return Ok(canonical(self.repo.refs(&remote.view_prefix())?)) };
        let tip = |record: &RecordId| {
            Ok(self.repo.resolve(&remote.tracking(&Remote::branch(record)))?.map(|id| (record.clone(), id)))
        };
        records.iter().filter_map(|record| tip(record).transpose()).collect()
    }

    /// The view that these tips make, with what the default branch says of them.
    pub(super) fn view_of(&self, mut tips: Vec<Reservation>, scope: Scope<'_>, now: Time) -> Result<View> {
        let (Scope::Only(named) | Scope::All(named)) = scope;
        // Under a name that is no record's, only a reservation is one.
        tips.retain(|tip| tip.content.is_ok() || !tip.record.is_foreign());
        for tip in tips.iter_mut().filter(|tip| tip.term().is_ahead_of(now)) {
            tip.first_seen = Some(self.first_sighting(tip, now)?);
        }
        if let Some(copy) = self.state.copy_key().ok().flatten() {
            for tip in
                tips.iter_mut().filter(|tip| !tip.is_tombstone() && tip.claim().is_some_and(|claim| claim.copy == copy))
            {
                tip.confirmed = self.confirmed(&copy, &tip.record)?.and_then(|noted| noted.content.ok());
            }
        }
        let mut view =
            View { reservations: tips.into_iter().map(|tip| (tip.record.clone(), tip)).collect(), ..View::default() };
        view.id_rules = self.id_rules()?;
        if let Some(default_branch) = DefaultBranch::find(self)? {
            view.default_tip = Some(default_branch.commit);
            // Every merge would seem to be that of a hold which names the default branch.
            for claim in view.reservations.values_mut().flat_map(|tip| &mut tip.content) {
                if claim.details.branch.as_ref().is_some_and(|branch| branch.name == default_branch.name) {
                    Arc::make_mut(claim).details.branch = None;
                }
            }
            view.default_branch_read = default_branch.has_ledger_trees(&self.repo)?;
            view.ledger = default_branch
                .ledger(&self.repo, if let Scope::Only([record]) = scope { Some(record) } else { None })?;
            self.mark_finished(&mut view, &default_branch, named, now)?;
        }
        Ok(view)
    }

    pub fn id_rules(&self) -> Result<IdRules> {
        let has_ledger = DefaultBranch::find(self)?.map_or(Ok(false), |branch| branch.has_ledger(&self.repo))?;
        Ok(IdRules { keys: self.settings()?.keys(), has_ledger })
    }

    /// The commit that `copy` last confirmed for the record, or renewed in time.
    pub fn confirmed(&self, copy: &CopyKey, record: &RecordId) -> Result<Option<Reservation>> {
        self.state.confirmed(copy, record)?.map(|id| history::read_one(&self.repo, record, id)).transpose()
    }

    fn first_sighting(&self, tip: &Reservation, now: Time) -> Result<Time> {
        let name = format!("reservation/undated/{}", tip.commit);
        Ok(self.state.read_time(&name)?.unwrap_or_else(|| {
            // A read-only checkout can still look. It sees the tip for the first time on each run.
            let _ = self.state.write_time(&name, now);
            now
        }))
    }
}

/// The branches that name a record, in the view's order: they are cheaper to sort before they are loaded.
pub(super) fn canonical<N: AsRef<str>>(branches: impl IntoIterator<Item = (N, ObjectId)>) -> Vec<(RecordId, ObjectId)> {
    let tip = |(name, id): (N, ObjectId)| Some((RecordId::from_branch(name.as_ref())?, id));
    let mut tips = Vec::from_iter(branches.into_iter().filter_map(tip));
    tips.sort_unstable();
    tips
}
