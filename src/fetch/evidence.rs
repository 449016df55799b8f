//! Fetching what shows whether a reservation's work has been merged: its branch, its commits and its pull request.

use std::collections::BTreeSet;

use chrono::Utc;
use tracing::debug;

use super::fetcher::Fetcher;
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::{Merges, Missing, RemoteBranches};
use crate::object::ObjectId;
use crate::rules::data::branch::is_branch_name;
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::message::Claim;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::view::View;
use crate::sys::lock::Access;
use crate::text::Time;

/// The most blobs that a partial clone fetches in order to judge merges.
const MOST_BLOBS_FETCHED: usize = 200;
/// The most commits that are fetched by their ids. Each takes a call, because the remote may no longer have it.
const MOST_COMMITS_FETCHED: usize = 4;
/// How often evidence is fetched. A partial clone needs the commits first, and then the files that are compared.
const FETCH_ROUNDS: usize = 3;

impl Fetcher<'_> {
    /// Judges `tips` by their branches as the remote has them now, and returns those that are merged, partly
    /// merged or in doubt.
    pub fn merged(&self, tips: &[&Reservation], view: &View, now: Time) -> Result<Vec<(RecordId, MergeState)>> {
        let before = Merges::thorough(self.checkout)?;
        let likely = Vec::from_iter(tips.iter().copied().filter(|tip| before.is_worth_fetching(tip, view)));
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), &view.id_rules, true)?;
        let mut states = self.judge_and_fetch(&likely, view, now)?;
        states.retain(|(_, state)| !matches!(state, MergeState::Unknown | MergeState::Unmerged(_)));
        Ok(states)
    }

    /// Judges `tips`. Where that leaves a doubt, it fetches what could settle the doubt, and judges again.
    fn judge_and_fetch(&self, tips: &[&Reservation], view: &View, now: Time) -> Result<Vec<(RecordId, MergeState)>> {
        let mut rounds_left = FETCH_ROUNDS;
        let mut tried = BTreeSet::new();
        loop {
            let merges = Merges::thorough(self.checkout)?;
            let mut states = Vec::new();
            let mut wanted = Missing::default();
            for tip in tips {
                let state = merges.state_of(tip, view, now);
                let mut missing = merges.missing.take();
                if matches!(state, MergeState::Doubtful(_) | MergeState::PartlyMerged { is_doubtful: true, .. }) {
                    wanted.blobs.append(&mut missing.blobs);
                    wanted.commits.extend(missing.commits.into_iter().filter(|&commit| tried.insert(commit)));
                    wanted.pull_requests.append(&mut missing.pull_requests);
                }
                states.push((tip.record.clone(), state));
            }
            if rounds_left == 0 || !self.fetch_missing(wanted) {
                return Ok(states);
            }
            rounds_left -= 1;
        }
    }

    /// Fetches what is `missing`, and returns whether anything arrived. A failure only leaves the doubt as it was.
    fn fetch_missing(&self, missing: Missing) -> bool {
        let blobs: Vec<ObjectId> = missing.blobs.into_iter().take(MOST_BLOBS_FETCHED).collect();
        let pull_requests: Vec<u64> = missing.pull_requests.into_iter().collect();
        let mut results: Vec<Result<()>> = missing
            .commits
            .into_iter()
            .take(MOST_COMMITS_FETCHED)
            .map(|commit| self.network.fetch_commit(commit))
            .collect();
        if !pull_requests.is_empty() {
            results.push(self.fetch_merged_requests(&pull_requests));
        }
        if !blobs.is_empty() {
            results.push(self.network.fetch_objects(&blobs));
        }
        for cause in results.iter().filter_map(|result| result.as_ref().err()) {
            debug!("evidence of a merge could not be fetched: {cause}");
        }
        results.iter().any(Result::is_ok)
    }

    /// Fetches the branch of each held reservation that may have been merged, where the disk cannot tell.
    pub fn fetch_doubtful_branches(&self, view: &View, now: Time) -> Result<()> {
        let names_a_branch = |tip: &&Reservation| tip.open_claim().is_some_and(|claim| claim.details.branch.is_some());
        let held = Vec::from_iter(view.held(now).filter(names_a_branch));
        if held.is_empty() {
            return Ok(());
        }
        let merges = Merges::of(self.checkout)?;
        let is_decided = |tip: &Reservation| matches!(merges.state_of(tip, view, now), MergeState::Merged(_));
        let likely: Vec<_> =
            held.into_iter().filter(|tip| merges.is_worth_fetching(tip, view) && !is_decided(tip)).collect();
        self.fetch_branches_of(&Vec::from_iter(likely.iter().filter_map(|tip| tip.claim())), &view.id_rules, false)?;
        self.judge_and_fetch(&likely, view, now).map(drop)
    }

    /// Fetches the heads of pull requests that have been merged, and notes them.
    fn fetch_merged_requests(&self, numbers: &[u64]) -> Result<()> {
        let _lock = self.view_lock(Access::Exclusive)?;
        let heads = self
            .network
            .fetch_named(&Vec::from_iter(numbers.iter().map(|number| format!("refs/pull/{number}/head"))))?;
        RemoteBranches::of(self.checkout)?.note_pull_requests(numbers.iter().copied().zip(heads))
    }

    /// Fetches the branches of these reservations and their targets, in one connection. With `search`, if a reservation
    /// names no branch, an earlier connection lists the remote's branches to find those that have its id.
    ///
    /// If the last fetch brought every branch, this makes no connection.
    pub fn fetch_branches_of(&self, claims: &[&Claim], id_rules: &IdRules, search: bool) -> Result<()> {
        let published = RemoteBranches::of(self.checkout)?;
        let listed = self.all_branches.borrow();
        let mut names = BTreeSet::new();
        for claim in claims {
            names.extend(published.names_for(claim, id_rules)?);
            names.extend(published.other_targets_for(claim)?);
        }
        if search && claims.iter().any(|claim| claim.details.branch.is_none()) {
            let is_wanted = |name: &String| {
                !name.starts_with(Remote::PREFIX)
                    && is_branch_name(name)
                    && claims.iter().any(|claim| id_rules.is_for(claim, name))
            };
            let all_names = match &*listed {
                Some(listed) => listed.keys().cloned().collect(),
                None => self.network.branches()?,
            };
            names.extend(all_names.into_iter().filter(is_wanted));
        }
        if names.is_empty() {
            return Ok(());
        }
        let _lock = self.view_lock(Access::Exclusive)?;
        let names = Vec::from_iter(names);
        let at = Utc::now();
        let commits = match &*listed {
            Some(listed) => names.iter().map(|name| listed.get(name).copied()).collect(),
            None => self.network.fetch_named(&Vec::from_iter(names.iter().map(|name| Remote::head(name))))?,
        };
        published.note_branches(names.iter().zip(commits), at)
    }
}
