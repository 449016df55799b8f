//! Building a [`View`], which is the reservations as the last fetch left them on disk. Nothing here uses the network.

use std::sync::Arc;

use super::default_branch::DefaultBranch;
use super::history;
use crate::error::Result;
use crate::git::{Remote, Repo};
use crate::object::ObjectId;
use crate::rules::data::holder::CopyKey;
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::path::{PathIndex, RepoPath};
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::text::{Time, parse_time, rfc3339};
use crate::workspace::{Checkout, SIGHTINGS};

/// Which reservations to read.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Only these records. The cost does not grow with the number of reservation branches.
    Only(&'a [RecordId]),
    /// Every reservation. For the records that are listed, a commit that closes them is looked for even if their
    /// reservation ended long ago.
    All(&'a [RecordId]),
}

/// Lists the held reservations on `remote` that overlap any of `paths`. It does not need to read the config.
pub fn holds_around(repo: &Repo, remote: &Remote, paths: &[RepoPath], now: Time) -> Result<Vec<Reservation>> {
    let wanted = PathIndex::new(paths);
    history::read_matching(repo, sorted_by_record(repo.refs(&remote.view_prefix())?), |tip| {
        tip.is_held(now) && tip.footprint().iter().any(|path| wanted.meets(path.as_str()))
    })
}

impl Checkout {
    /// Reads the reservations as last fetched. No merge is inferred, so a command that shows reservations to somebody
    /// uses a `Snapshot` instead.
    pub fn view(&self, scope: Scope<'_>, now: Time) -> Result<View> {
        self.view_of(history::read_all(&self.repo, self.tips(scope)?)?, scope, now)
    }

    /// Builds a view of only the reservations in `holds`. If there are none, it reads nothing and returns `None`.
    pub fn view_around(&self, holds: Vec<Reservation>, now: Time) -> Result<Option<View>> {
        if holds.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.view_of(holds, Scope::All(&[]), now)?))
    }

    /// Lists the newest commit of each reservation branch in `scope`, according to the remote-tracking refs.
    fn tips(&self, scope: Scope<'_>) -> Result<Vec<(RecordId, ObjectId)>> {
        let remote = self.remote()?;
        let Scope::Only(records) = scope else { return Ok(sorted_by_record(self.repo.refs(&remote.view_prefix())?)) };
        let mut tips = Vec::new();
        for record in records {
            if let Some(id) = self.repo.resolve(&remote.tracking(&Remote::branch(record)))? {
                tips.push((record.clone(), id));
            }
        }
        Ok(tips)
    }

    /// Builds a view from `tips`, and adds what the local state and the default branch say about them.
    pub fn view_of(&self, mut tips: Vec<Reservation>, scope: Scope<'_>, now: Time) -> Result<View> {
        // A branch whose name is not a valid id counts only if its tip can be read as a reservation.
        tips.retain(|tip| tip.content.is_ok() || !tip.record.is_foreign());
        self.add_local_notes(&mut tips, now)?;
        let reservations = tips.into_iter().map(|tip| (tip.record.clone(), tip)).collect();
        let mut view = View { reservations, id_rules: self.id_rules()?, ..View::default() };
        let Some(default_branch) = DefaultBranch::find(self)? else { return Ok(view) };

        view.default_tip = Some(default_branch.commit);
        // If a reservation named the default branch as its own, every merge would seem to be a merge of its work.
        for claim in view.reservations.values_mut().flat_map(|tip| &mut tip.content) {
            if claim.details.branch.as_ref().is_some_and(|branch| branch.name == default_branch.name) {
                Arc::make_mut(claim).details.branch = None;
            }
        }
        view.default_branch_read = default_branch.has_ledger_trees(&self.repo)?;
        let only_record = if let Scope::Only([record]) = scope { Some(record) } else { None };
        view.ledger = default_branch.ledger(&self.repo, only_record)?;
        let (Scope::Only(named) | Scope::All(named)) = scope;
        self.mark_finished(&mut view, &default_branch, named, now)?;
        Ok(view)
    }

    /// Adds what only the local state knows: when a tip that is dated in the future was first seen, and what this
    /// worktree last confirmed for each of its own reservations.
    fn add_local_notes(&self, tips: &mut [Reservation], now: Time) -> Result<()> {
        for tip in tips.iter_mut().filter(|tip| tip.term().is_ahead_of(now)) {
            tip.first_seen = Some(self.first_sighting(tip, now)?);
        }
        let Ok(Some(copy)) = self.state.copy_key() else { return Ok(()) };
        for tip in tips {
            if !tip.is_tombstone() && tip.claim().is_some_and(|claim| claim.copy == copy) {
                tip.confirmed = self.confirmed(&copy, &tip.record)?.and_then(|noted| noted.content.ok());
            }
        }
        Ok(())
    }

    /// Returns the rules for recognising ids here. They depend on `abcd.keys`, and on whether there is a ledger.
    pub fn id_rules(&self) -> Result<IdRules> {
        Ok(IdRules { keys: self.settings()?.keys(), has_ledger: self.has_ledger()? })
    }

    /// Whether the default branch has a ledger. Only then may the Go tool be in use here.
    pub fn has_ledger(&self) -> Result<bool> {
        DefaultBranch::find(self)?.map_or(Ok(false), |branch| branch.has_ledger(&self.repo))
    }

    /// Returns the reservation commit that `copy` last confirmed for `record`, or renewed in time.
    pub fn confirmed(&self, copy: &CopyKey, record: &RecordId) -> Result<Option<Reservation>> {
        let Some(id) = self.state.confirmed(copy, record)? else { return Ok(None) };
        Ok(Some(history::read_one(&self.repo, record, id)?))
    }

    /// Returns when this worktree first saw `tip`. If that is now, it saves the time.
    fn first_sighting(&self, tip: &Reservation, now: Time) -> Result<Time> {
        let name = format!("{SIGHTINGS}/{}", tip.commit);
        if let Some(seen) = self.state.read_shared(&name)?.iter().filter_map(|text| parse_time(text)).min() {
            return Ok(seen);
        }
        // A read-only checkout can still look. It sees the tip for the first time on each run.
        if self.state.write(&name, &rfc3339(now)).is_ok() && self.has_ledger()? {
            self.state.share(&name, &rfc3339(now));
        }
        Ok(now)
    }
}

/// Pairs each reservation branch with its record, and drops the branches that name none. The result is in a view's
/// order, because the tips are cheaper to sort before they are loaded.
pub fn sorted_by_record<N: AsRef<str>>(branches: impl IntoIterator<Item = (N, ObjectId)>) -> Vec<(RecordId, ObjectId)> {
    let tip = |(name, id): (N, ObjectId)| Some((RecordId::from_branch(name.as_ref())?, id));
    let mut tips = Vec::from_iter(branches.into_iter().filter_map(tip));
    tips.sort_unstable();
    tips
}
