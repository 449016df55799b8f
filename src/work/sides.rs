//! The versions of a piece of work that could be merged today. They are read only when somebody asks for them.

use std::path::Path;

use super::branch::CurrentBranch;
use super::list::{Work, WorkList};
use super::local_branch::Tie;
use super::survey::Finding;
use crate::error::Result;
use crate::git::{Remote, Uncommitted};
use crate::rules::data::flight::Version;
use crate::rules::data::reservation::Reservation;

/// One version of some work that could be merged today, as one side of a merge.
#[derive(Clone)]
pub struct Side<'a> {
    pub version: Version,
    /// The worktree that has this version's uncommitted changes, if it has any.
    pub(super) dirty: Option<CurrentBranch<'a>>,
    /// Whether this is no work, but the target branch that other work is merged into.
    pub(super) is_target: bool,
}

impl<'a> Side<'a> {
    pub(super) fn committed(version: Version) -> Self {
        Self { version, dirty: None, is_target: false }
    }

    /// Whether this is known to change nothing.
    pub fn is_empty(&self) -> bool {
        self.version.commits.is_empty() && self.version.outline.as_ref().is_ok_and(|outline| outline.reach.is_empty())
    }

    /// Returns the top of the worktree, if this has uncommitted changes.
    pub(super) fn dirty_top(&self) -> Option<&Path> {
        self.dirty.as_ref().map(|branch| branch.checkout.top.as_path())
    }

    pub(super) fn uncommitted(&self) -> &[Uncommitted] {
        self.dirty.as_ref().and_then(|branch| branch.on_disk().ok()).unwrap_or_default()
    }
}

impl<'a> WorkList<'a> {
    /// Lists the pushed versions of some work that its worktree has not replaced. A reservation's branch counts however
    /// old it is, and whatever `abcd.branches` says.
    pub fn current_pushed<'w>(&self, work: &'w Work<'a>) -> Result<&'w [Version]> {
        let read = || -> Result<Vec<Version>> {
            let current = work.pushed.iter().zip(&work.ties).filter(|(_, tie)| **tie != Some(Tie::Outdated));
            let mut versions: Vec<Version> = current.map(|(version, _)| version.clone()).collect();
            let claim = work.reservation.as_ref().and_then(Reservation::claim);
            let Some(claim) = claim.filter(|_| work.local.is_none()) else { return Ok(versions) };
            // The survey cannot know which target a reservation prefers.
            let target = claim.details.target.as_deref();
            versions.retain(|version| version.is_from_fork || target.is_none_or(|target| version.target == target));
            let branches = &self.merges()?.branches;
            for branch in branches.tips_for(claim, self.id_rules())? {
                let is_known = versions.iter().any(|version| version.name == branch.name);
                if is_known || branches.is_gone(&branch.name)? {
                    continue;
                }
                let version = match self.surveyor()?.judge(branch.commit, &branch.name, false, target) {
                    Finding::InFlight(version) => *version,
                    Finding::Unjudged => Version { name: branch.name, ..Version::unread(branch.commit) },
                    Finding::NotInFlight => continue,
                };
                versions.push(Version { reserved_as: Some(claim.record.clone()), ..version });
            }
            Ok(versions)
        };
        Ok(work.current_pushed.get_or_try_init(read)?)
    }

    /// Lists the versions of some work that could be merged today, starting with the worktree's. For that one, git is
    /// asked what is uncommitted.
    pub fn sides<'w>(&self, work: &'w Work<'a>) -> Result<&'w [Side<'a>]> {
        let read = || -> Result<Vec<Side<'a>>> {
            let mut sides = Vec::new();
            for mut side in work.local.as_ref().map_or(Ok(Vec::new()), |local| local.sides(self))? {
                if side.dirty.is_none() && work.is_old_checkout() {
                    continue;
                }
                // A worktree that only has some pushed commits checked out, as for a review, adds no work to those.
                let is_pushed = || {
                    self.all().flat_map(|work| &work.pushed).any(|pushed| pushed.commits.contains(&side.version.tip))
                };
                if side.dirty.is_none() && work.pushed.is_empty() && !std::ptr::eq(work, &self.own) && is_pushed() {
                    side.version = side.version.without_changes();
                }
                side.version.reserved_as = work.record().cloned();
                sides.push(side);
            }
            sides.extend(self.current_pushed(work)?.iter().cloned().map(Side::committed));
            if sides.is_empty() {
                sides.extend(self.unpushed_branch_of(work)?.map(Side::committed));
            }
            Ok(sides)
        };
        Ok(work.sides.get_or_try_init(read)?)
    }

    /// Lists our own files that are worth watching in other worktrees: those that the list was made for, and those that
    /// a comparison has found to be changed.
    pub fn own_files(&self) -> Vec<String> {
        let sides = self.own.sides.get().into_iter().flatten();
        sides.flat_map(|side| side.version.files.iter()).chain(&self.asked).cloned().collect()
    }

    /// Finds the local branch of a reservation that this clone has made, where no worktree has it checked out.
    fn unpushed_branch_of(&self, work: &Work<'a>) -> Result<Option<Version>> {
        let claim = work.reservation.as_ref().and_then(|tip| self.viewer.of_person(tip));
        let Some((claim, branch)) = claim.and_then(|claim| Some((claim, claim.details.branch.as_ref()?))) else {
            return Ok(None);
        };
        let tip = self.checkout.repo.resolve(&Remote::head(&branch.name))?;
        let Some(tip) = tip.filter(|_| self.checkout.has_had_worktree(&claim.copy)) else { return Ok(None) };
        Ok(match self.surveyor()?.judge(tip, &branch.name, false, claim.details.target.as_deref()) {
            Finding::InFlight(version) => Some(Version { reserved_as: Some(claim.record.clone()), ..*version }),
            _ => None,
        })
    }

    /// Asks git what is uncommitted in the worktrees of all of `works` at once, which is quicker than one after
    /// another.
    pub fn read_worktrees<'w>(&self, works: impl Iterator<Item = &'w Work<'a>>)
    where
        'a: 'w,
    {
        let mut branches: Vec<_> = works.filter_map(|work| Some(&work.local.as_ref()?.branch)).collect();
        branches.sort_by_key(|branch| &branch.checkout.top);
        branches.dedup_by_key(|branch| &branch.checkout.top);
        CurrentBranch::read_all_from_disk(&branches);
    }
}
