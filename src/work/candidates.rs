//! The branches that a plan is made for: this clone's own, everybody's, or those that were named.

use schemars::JsonSchema;
use serde::Serialize;

use super::dates::commit_dates;
use super::list::{Work, WorkList};
use super::sides::Side;
use super::survey::{Finding, name_filter};
use crate::error::{Error, Result};
use crate::git::Remote;
use crate::last_fetch::read_commit;
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::merge_order::Branches;
use crate::text::quoted;

/// Which branches to plan for.
#[derive(Clone, Default)]
pub struct Selection {
    pub names: Vec<String>,
    /// Whether to add everybody's work. With neither this nor a name, this clone's own branches are taken.
    pub takes_all: bool,
}

// Why a branch is in no plan.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    /// It has nothing that its target lacks.
    Merged,
    /// It has no recent commit.
    Older,
    /// This clone lacks some of its history or files.
    CannotMerge,
    /// Its code was not run, because a colleague made some of its commits.
    Colleague,
    /// Its code was not run, because some of its commits are from a fork, or from nobody knows where.
    Fork,
}

/// The branches for a plan, and those that were passed over.
#[derive(Default)]
pub struct Candidates {
    pub named: Vec<Version>,
    pub unnamed: Vec<Version>,
    pub skipped: Vec<(String, Omission)>,
}

impl<'a> WorkList<'a> {
    /// Finds the branches of a selection. Only their commits count, and not what is uncommitted in their worktrees.
    pub fn candidates(&self, selection: &Selection) -> Result<Candidates> {
        let mut found = Candidates::default();
        for name in &selection.names {
            match self.named(name)? {
                Ok(version) if found.named.iter().any(|known| known.name == version.name) => {}
                Ok(version) => found.named.push(version),
                Err(why) => found.skipped.push((name.clone(), why)),
            }
        }
        if !selection.names.is_empty() && !selection.takes_all {
            return Ok(found);
        }

        let repo = &self.checkout.repo;
        let may_be_work = name_filter(self.checkout)?;
        let since = self.surveyor()?.recent_since()?;
        let mut local = repo.refs(&Remote::head(""))?;
        local.retain(|(name, _)| may_be_work(name) && !selection.names.contains(name));
        local.sort();
        let dates = commit_dates(repo, &Vec::from_iter(local.iter().map(|(_, tip)| *tip)))?;
        for ((name, tip), date) in local.into_iter().zip(dates) {
            match self.unmerged(tip, &name)? {
                Err(Omission::Merged) => {}
                _ if date.is_some_and(|date| date < since) => found.skipped.push((name, Omission::Older)),
                Ok(version) => found.unnamed.push(version),
                Err(why) => found.skipped.push((name, why)),
            }
        }
        for pushed in if selection.takes_all { self.pushed() } else { Vec::new() } {
            self.add_pushed(pushed, &mut found)?;
        }
        Ok(found)
    }

    /// Whether a local branch has all of a pushed one, or had before it was rewritten.
    pub fn has_had(&self, local: &Version, pushed: &Version) -> bool {
        local.commits.contains(&pushed.tip) || self.checkout.repo.has_been_at(&local.name, pushed.tip)
    }

    /// Adds a pushed branch, unless a local one has taken its place. If it is ahead of that one, it replaces it.
    fn add_pushed(&self, pushed: &Version, found: &mut Candidates) -> Result<()> {
        found.unnamed.retain(|local| {
            local.name != pushed.name || local.tip == pushed.tip || !pushed.commits.contains(&local.tip)
        });
        let known = || found.named.iter().chain(&found.unnamed);
        let is_replaced =
            known().any(|local| local.tip == pushed.tip || (local.name == pushed.name && self.has_had(local, pushed)));
        if !is_replaced && !self.is_in_local_target(pushed, None) {
            let mut version = pushed.clone();
            if known().any(|local| local.name == pushed.name) {
                version.name = format!("{}/{}", self.checkout.remote()?.name(), pushed.name);
            }
            found.unnamed.push(version);
        }
        Ok(())
    }

    /// Finds the work that somebody has named: a local branch, a branch of a remote, or a pull request such as `#7`.
    fn named(&self, name: &str) -> Result<std::result::Result<Version, Omission>> {
        let repo = &self.checkout.repo;
        let merges = self.merges()?;
        let short = name.trim_start_matches("refs/heads/");
        let on_remote = short.strip_prefix(&format!("{}/", self.checkout.remote()?.name())).unwrap_or(short);
        if merges.targets().any(|target| target.name == on_remote) {
            let why = format!("{} is a target branch, which work is merged into", quoted(name));
            return Err(Error::usage(why, "name only the branches to merge; each is planned for its own target"));
        }
        let is_request =
            |pushed: &&Version| pushed.pull_request.is_some_and(|request| format!("#{}", request.number) == name);
        if let Some(request) = self.pushed().into_iter().find(is_request) {
            return Ok(Ok(request.clone()));
        }
        let resolve = |full: String| repo.resolve(&full).ok().flatten();
        let tip = resolve(Remote::head(short))
            .or_else(|| merges.branches.tip(on_remote).ok().flatten())
            .or_else(|| resolve(format!("refs/remotes/{short}")));
        let hint = "name a local branch or one of the remote's; a pull request such as '#7' needs --pull-requests";
        self.unmerged(tip.ok_or_else(|| Error::usage(format!("there is no branch {}", quoted(name)), hint))?, short)
    }

    /// Describes the branch at `tip`, or says why it has nothing to plan.
    fn unmerged(&self, tip: ObjectId, name: &str) -> Result<std::result::Result<Version, Omission>> {
        let upstream = self.checkout.repo.config()?.get(&format!("branch.{name}.merge"));
        let preferred = upstream.and_then(|full| full.strip_prefix("refs/heads/"));
        Ok(match self.surveyor()?.judge(tip, name, false, preferred) {
            Finding::InFlight(version) if !self.is_in_local_target(&version, None) => Ok(*version),
            Finding::Unjudged => Err(Omission::CannotMerge),
            _ => Err(Omission::Merged),
        })
    }

    /// Describes the commits that this clone's own copy of a target has, and has not pushed.
    pub fn unpushed_target(&self, name: &str) -> Result<Option<Version>> {
        let Some(tip) = self.checkout.repo.resolve(&Remote::head(name))? else { return Ok(None) };
        Ok(match self.surveyor()?.judge(tip, name, false, Some(name)) {
            Finding::InFlight(version) if version.target == name => Some(*version),
            _ => None,
        })
    }

    /// Adds a version to the list as a piece of work of its own, and returns its position in `others`.
    pub fn add_version(&mut self, version: &Version) -> usize {
        let mut work = Work::default();
        work.add(version.clone(), None);
        work.sides.get_or_init(|| vec![Side::committed(version.clone())]);
        self.others.push(work);
        self.others.len() - 1
    }

    /// Puts older work first, and a stack's lower branches before its upper ones. Returns, for each branch, the
    /// positions of those that it is stacked on.
    pub fn sort_for_merging(&self, branches: &mut Vec<Version>) -> Result<Vec<Branches>> {
        let is_beneath = |lower: &Version, upper: &Version| {
            upper.commits.contains(&lower.tip) && (lower.tip != upper.tip || lower.name < upper.name)
        };
        let repo = &self.merges()?.checkout.repo;
        let mut waiting = Vec::new();
        for branch in branches.iter() {
            // An upper branch is as old as the first commit that it adds to the stack.
            let lower = Vec::from_iter(branches.iter().filter(|lower| is_beneath(lower, branch)));
            let first = branch.commits.iter().rev().find(|id| lower.iter().all(|lower| !lower.commits.contains(id)));
            let first = first.map(|&id| read_commit(repo, id)).transpose()?.flatten();
            waiting.push((first.map_or(branch.began_at, |commit| commit.authored_at), branch.clone()));
        }
        waiting.sort_by(|(began, a), (other_began, b)| (began, &a.name).cmp(&(other_began, &b.name)));
        branches.clear();
        let mut beneath = Vec::new();
        while let Some(next) =
            waiting.iter().position(|(_, next)| waiting.iter().all(|(_, other)| !is_beneath(other, next)))
        {
            let (_, branch) = waiting.remove(next);
            beneath.push((0..branches.len()).filter(|&at| is_beneath(&branches[at], &branch)).collect());
            branches.push(branch);
        }
        Ok(beneath)
    }
}
