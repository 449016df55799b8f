//! The branches that holds name, as this clone last saw them on the remote.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::Utc;
use once_cell::unsync::OnceCell;
use serde::{Deserialize, Serialize};

use super::fetcher::Fetcher;
use super::freshness;
use crate::claim::data::branch::is_branch_name;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::lease::KEPT;
use crate::claim::data::message::Claim;
use crate::claim::data::record::RecordId;
use crate::error::Result;
use crate::git::Remote;
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::sys::files::{self, Access};
use crate::text::Time;

/// What our own fetches found, for all worktrees. They move no tracking ref.
const SEEN_FILE: &str = "branches-v1.json";

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seen {
    /// `None` for a branch that the remote did not have.
    commit: Option<ObjectId>,
    /// Where its tracking ref was. Once that has moved, it is the later news.
    tracking: Option<ObjectId>,
    at: Time,
}

/// A branch that the remote has, or had.
#[derive(Clone)]
pub struct BranchTip {
    pub name: String,
    pub commit: ObjectId,
}

pub struct RemoteBranches<'a> {
    checkout: &'a Checkout,
    /// By the full name of the tracking ref.
    seen: OnceCell<BTreeMap<String, Seen>>,
    by_record: OnceCell<BTreeMap<RecordId, Vec<String>>>,
    last_plain_fetch: OnceCell<Option<(Time, HashSet<String>)>>,
    remote: &'a Remote,
}

impl<'a> RemoteBranches<'a> {
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        let (seen, by_record, last_plain_fetch) = Default::default();
        Ok(Self { checkout, seen, by_record, last_plain_fetch, remote: checkout.remote()? })
    }

    /// A file that cannot be read only loses news that the next fetch brings again.
    fn all_seen(&self) -> &BTreeMap<String, Seen> {
        let read =
            || serde_json::from_slice(&files::read(&self.checkout.repo.shared_state().join(SEEN_FILE)).ok()??).ok();
        self.seen.get_or_init(|| read().unwrap_or_default())
    }

    fn state(&self, name: &str) -> Result<(Option<ObjectId>, Option<Seen>)> {
        let full = self.remote.tracking(name);
        let tracking = self.checkout.repo.resolve(&full)?;
        Ok((tracking, self.all_seen().get(&full).copied().filter(|seen| seen.tracking == tracking)))
    }

    /// The names under which a hold's work may be on the remote.
    pub fn names_for(&self, claim: &Claim, id_rules: &IdRules) -> Result<Vec<String>> {
        if let Some(branch) = &claim.details.branch {
            return Ok(Vec::from_iter((!branch.is_on_fork).then(|| branch.name.clone())));
        }
        let by_record = self.by_record.get_or_try_init(|| -> Result<_> {
            let prefix = self.remote.tracking("");
            let seen = self.all_seen().keys().filter_map(|full| full.strip_prefix(&prefix)).map(str::to_owned);
            let names =
                BTreeSet::from_iter(self.checkout.repo.refs(&prefix)?.into_iter().map(|(name, _)| name).chain(seen));
            let mut by_record: BTreeMap<RecordId, Vec<String>> = BTreeMap::new();
            for name in names.into_iter().filter(|name| !name.starts_with(Remote::PREFIX) && is_branch_name(name)) {
                if let Some(record) = id_rules.record_of(&name) {
                    by_record.entry(record).or_default().push(name);
                }
            }
            Ok(by_record)
        })?;
        Ok(by_record.get(&claim.record).cloned().unwrap_or_default())
    }

    /// Returns the last commit that was seen of a branch, even if it has been deleted since.
    pub fn tip(&self, name: &str) -> Result<Option<ObjectId>> {
        let (tracking, seen) = self.state(name)?;
        Ok(seen.and_then(|seen| seen.commit).or(tracking))
    }

    /// Lists the target branches that this clone has seen. The default branch is among them only if its name matches.
    pub fn target_names(&self) -> Result<BTreeSet<String>> {
        let targets = self.checkout.settings()?.targets()?;
        let tracking = self.remote.tracking("");
        let mut names = BTreeSet::from_iter(
            self.all_seen().keys().filter_map(|full| full.strip_prefix(&tracking)).map(str::to_owned),
        );
        for prefix in targets.prefixes() {
            names.extend(
                self.checkout
                    .repo
                    .refs(&format!("{tracking}{prefix}"))?
                    .into_iter()
                    .map(|(rest, _)| format!("{prefix}{rest}")),
            );
        }
        names.retain(|name| targets.matches(name) && is_branch_name(name) && !name.starts_with(Remote::PREFIX));
        Ok(names)
    }

    /// Lists the targets other than the default branch that a reservation's work could have been merged into.
    pub(super) fn other_targets_for(&self, claim: &Claim) -> Result<BTreeSet<String>> {
        let mut names = self.target_names()?;
        let targets = self.checkout.settings()?.targets()?;
        names.extend(claim.details.target.clone().filter(|name| targets.matches(name)));
        let default = super::DefaultBranch::name_in(self.checkout)?;
        names.retain(|name| Some(name) != default.as_ref());
        Ok(names)
    }

    /// The last that was seen of each of those, even if it has been deleted since.
    pub fn tips_for(&self, claim: &Claim, id_rules: &IdRules) -> Result<Vec<BranchTip>> {
        let tip = |name: String| Ok(self.tip(&name)?.map(|commit| BranchTip { name, commit }));
        self.names_for(claim, id_rules)?.into_iter().filter_map(|name| tip(name).transpose()).collect()
    }

    /// Whether the remote is known to lack the branch. A plain fetch leaves its tracking ref, but does not list it.
    pub fn is_gone(&self, name: &str) -> Result<bool> {
        let (tracking, seen) = self.state(name)?;
        let commit = tracking.map(|id| self.checkout.repo.commit(id)).transpose()?.flatten();
        let known_since = seen.map(|seen| seen.at).max(commit.and_then(|commit| commit.committed_at));
        let plain = self.last_plain_fetch.get_or_try_init(|| freshness::branches_at_last_fetch(self.checkout))?;
        Ok(match plain.as_ref().filter(|(at, _)| Some(*at) >= known_since) {
            Some((_, listed)) => !listed.contains(name),
            None => seen.is_some_and(|seen| seen.commit.is_none()),
        })
    }
}

impl Fetcher<'_> {
    /// Brings the branches of these holds as they are now. That takes one connection, and for holds that name no
    /// branch one before it to `search` for theirs.
    pub fn fetch_branches_of(&self, claims: &[&Claim], id_rules: &IdRules, search: bool) -> Result<()> {
        let (published, repo) = (RemoteBranches::of(self.checkout)?, &self.checkout.repo);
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
            names.extend(self.network.branches()?.into_iter().filter(is_wanted));
        }
        if names.is_empty() {
            return Ok(());
        }
        let (_lock, names, at) = (self.view_lock(Access::Exclusive)?, Vec::from_iter(names), Utc::now());
        let commits = self.network.fetch_branches(&names)?;
        let mut all = RemoteBranches::of(self.checkout)?.all_seen().clone();
        all.retain(|_, seen| seen.at > at - KEPT);
        for (name, commit) in names.iter().zip(commits) {
            let full = published.remote.tracking(name);
            all.insert(full.clone(), Seen { commit, tracking: repo.resolve(&full)?, at });
        }
        files::replace(&repo.shared_state().join(SEEN_FILE), serde_json::json!(all).to_string().as_bytes(), 0o644)
    }
}
