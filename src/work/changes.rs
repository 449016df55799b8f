//! What the work has changed.

use std::collections::HashSet;

use super::branch::CurrentBranch;
use crate::claim::data::litter::is_litter;
use crate::claim::data::ownership::Viewer;
use crate::claim::data::path::RepoPath;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::git::Uncommitted;
use crate::local::identity::author;
use crate::object::ObjectId;
use crate::view::{Merges, Target};

/// How many of a branch's newest commits are checked for having been squash-merged.
const SQUASHED_LIMIT: usize = 50;

/// Changed paths, sorted into those that can be reserved and those that cannot.
#[derive(Default)]
pub struct Changed {
    pub paths: Vec<RepoPath>,
    /// The paths that cannot be reserved, each with the reason.
    pub rejected: Vec<(String, &'static str)>,
}

impl Changed {
    /// Sorts paths as git lists them.
    pub fn of(paths: Vec<String>) -> Self {
        let mut changed = Self::default();
        for path in paths {
            // Git lists a nested repository as a directory.
            match RepoPath::parse(path.trim_end_matches('/')) {
                Ok(_) if path.contains(char::REPLACEMENT_CHARACTER) => {
                    changed.rejected.push((path, "is not valid UTF-8"))
                }
                Ok(path) => changed.paths.push(path),
                Err(why) => changed.rejected.push((path, why)),
            }
        }
        changed
    }
}

/// The files that some stashes change.
#[derive(Default)]
pub struct Stashed {
    pub tracked: Vec<String>,
    pub untracked: Vec<String>,
}

/// The commits that are one piece of work's own: not merged in any way, and not another holder's.
#[derive(Default)]
pub(super) struct OwnCommits {
    /// The commits, newest first.
    pub ids: Vec<ObjectId>,
    /// The files that they change, without those that they change and then change back.
    pub files: Vec<String>,
}

impl CurrentBranch<'_> {
    /// Lists every path that the work has changed: committed, staged, edited or untracked.
    pub fn changed(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<Vec<String>> {
        let mut paths = self.tracked_changes(view, viewer, merges)?;
        paths.extend(self.untracked()?);
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// Lists the changed paths that may be published: all but the untracked ones, whose names may be private.
    pub fn tracked_changes(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<Vec<String>> {
        let mut paths = self.committed(view, viewer, merges)?;
        paths.extend(self.uncommitted()?.iter().filter(|change| !change.is_untracked()).map(Uncommitted::path));
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// Lists the new files that are neither staged nor committed.
    pub fn untracked(&self) -> Result<Vec<String>> {
        Ok(self.uncommitted()?.iter().filter(|change| change.is_untracked()).map(Uncommitted::path).collect())
    }

    /// Whether the files on disk are this branch's. After `for_record`, the branch may be one that is not checked out.
    pub(super) fn is_checked_out(&self) -> Result<bool> {
        Ok(self.branch.is_none() || self.checkout.repo.working_branch()? == self.branch)
    }

    /// Lists the uncommitted changes that count as work. That leaves out untracked litter, another worktree of the
    /// clone that lies inside this one, and files that a merge in progress takes unchanged from the other side.
    pub(super) fn uncommitted(&self) -> Result<&[Uncommitted]> {
        if !self.is_checked_out()? {
            return Ok(&[]);
        }
        let read = || -> Result<Vec<Uncommitted>> {
            let repo = &self.checkout.repo;
            let mut changes = repo.uncommitted()?;
            let own: HashSet<String> =
                repo.unless_merged_in(changes.iter().map(Uncommitted::path).collect(), true)?.into_iter().collect();
            changes.retain(|change| {
                let path = change.path();
                let on_disk = self.checkout.top.join(&path);
                let is_empty = || on_disk.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() == 0);
                let is_worktree = || path.ends_with('/') && repo.is_used_in(&on_disk);
                let is_noise = || change.is_untracked() && (is_litter(&path, is_empty()) || is_worktree());
                own.contains(&path) && !is_noise()
            });
            Ok(changes)
        };
        Ok(self.status.get_or_try_init(read)?)
    }

    /// Lists the paths that the stashes made on this branch change.
    pub fn stashed(&self, merges: &Merges<'_>) -> Result<Stashed> {
        let repo = &self.checkout.repo;
        let name = self.branch.as_deref().or(self.on_target.as_deref()).unwrap_or("(no branch)");
        let mut stashed = Stashed::default();
        for id in repo.stashes_of(name)? {
            // A stash's parents are HEAD, the index, and perhaps a commit of the untracked files alone.
            let Some(stash) = repo.commit(id)? else { continue };
            let Some(&head) = stash.parents.first() else { continue };
            stashed.tracked.extend(merges.trees.changed(merges.trees.of(head)?, stash.tree)?);
            stashed.untracked.extend(repo.changed_by_each(stash.parents.get(2..).unwrap_or_default())?);
        }
        Ok(stashed)
    }

    /// Lists the paths that the work's own commits change.
    pub fn committed(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<Vec<String>> {
        Ok(self.own_commits(view, viewer, merges)?.files)
    }

    /// Finds the commits that belong to this work. It leaves out those that a target has merged or squashed, and those
    /// that come from a branch that somebody else has reserved.
    pub(super) fn own_commits(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<OwnCommits> {
        let repo = &self.checkout.repo;
        let Some(tip) = self.tip()? else { return Ok(OwnCommits::default()) };
        let (Some(target), Some(default)) = (self.target(merges)?, view.default_tip) else {
            return Ok(OwnCommits { files: repo.changed_by_unpublished(tip, &[])?, ..OwnCommits::default() });
        };
        if tip == target.commit {
            return Ok(OwnCommits::default());
        }
        let mut merged = vec![target.commit, default];
        let mut ids = repo.commits_of(tip, &merged)?;
        let mut start = target.fork_tree(tip).ok();
        if let Some(&squashed) = ids.iter().take(SQUASHED_LIMIT).find(|&&commit| target.has(commit)) {
            merged.push(squashed);
            ids = repo.commits_of(tip, &merged)?;
            start = merges.trees.of(squashed).ok();
        }
        let theirs = if ids.is_empty() { Vec::new() } else { self.other_peoples_tips(view, viewer, merges)? };
        if !theirs.is_empty() {
            let only_here: HashSet<ObjectId> = repo.commits_of(tip, &[theirs, merged].concat())?.into_iter().collect();
            // Their branch may have been built on ours, so a shared commit is still ours if we wrote it.
            ids.retain(|&id| only_here.contains(&id) || self.is_authored_here(id));
        }
        let mut files = repo.changed_by_each(&ids)?;
        if let Some(start) = start
            && let Ok(tip_tree) = merges.trees.of(tip)
            && let Ok(net_changes) = merges.trees.changed(start, tip_tree)
        {
            files.retain(|file| net_changes.contains(file));
        }
        Ok(OwnCommits { ids, files })
    }

    /// Lists the tips of the branches that other people have reserved.
    fn other_peoples_tips(&self, view: &View, viewer: &Viewer, merges: &Merges<'_>) -> Result<Vec<ObjectId>> {
        let own_name = self.work_branch(view)?.map(|branch| branch.name);
        let others = view.reservations.values().filter(|tip| viewer.may_take(tip).is_none());
        let mut commits = Vec::new();
        for claim in others.filter_map(Reservation::open_claim) {
            let tips = merges.branches.tips_for(claim, &view.id_rules)?.into_iter();
            commits.extend(tips.filter(|tip| Some(&tip.name) != own_name.as_ref()).map(|tip| tip.commit));
        }
        Ok(commits)
    }

    /// Whether a commit's author seems to be the person whom git is configured for here.
    fn is_authored_here(&self, commit: ObjectId) -> bool {
        let repo = &self.checkout.repo;
        let me = repo.config().ok().and_then(author).unwrap_or_default();
        repo.authored_commit(commit).ok().flatten().is_some_and(|(_, by)| by.resembles(&me))
    }

    /// Finds the target branch that the work is for: the one that accounts for most of the commits beneath it.
    ///
    /// The commits that were made on this branch itself are not counted. Otherwise a release branch that somebody had
    /// cut from the unmerged work would account for everything, and the work would seem to be merged.
    pub fn target<'m, 'c>(&self, merges: &'m Merges<'c>) -> Result<Option<&'m Target<'c>>> {
        let candidates = Vec::from_iter(merges.targets().filter(|target| Some(&target.name) != self.branch.as_ref()));
        if let Some(name) = self.on_target.as_ref().filter(|_| self.branch.is_none()) {
            return Ok(candidates.into_iter().find(|target| target.name == *name));
        }
        let (Some(tip), [default, _, ..]) = (self.tip()?, candidates.as_slice()) else {
            return Ok(candidates.first().copied());
        };
        let repo = &self.checkout.repo;
        let branch = self.branch.as_deref().unwrap_or_default();
        let upstream =
            repo.config()?.get(&format!("branch.{branch}.merge")).map(|name| name.trim_start_matches("refs/heads/"));
        let since_creation = match repo.start_of_branch(branch) {
            Some(start) => repo.commits_of(tip, &[start])?,
            None => Vec::new(),
        };
        let made_here: HashSet<ObjectId> = since_creation.into_iter().filter(|&id| self.is_authored_here(id)).collect();
        let count_unexplained = |target: &Target<'_>| -> Result<usize> {
            let unmerged = repo.commits_of(tip, &[target.commit, default.commit])?;
            Ok(unmerged.iter().filter(|id| !made_here.contains(id)).count())
        };

        // The target that leaves the fewest commits unexplained wins, and the branch's upstream wins a tie.
        let unexplained_by_default = count_unexplained(default)?;
        let mut best = *default;
        let mut fewest_unexplained = unexplained_by_default;
        for &target in &candidates[1..] {
            let is_upstream = upstream == Some(&target.name);
            if unexplained_by_default == 0 && !is_upstream {
                continue;
            }
            let unexplained = count_unexplained(target)?;
            if unexplained < fewest_unexplained || (unexplained == fewest_unexplained && is_upstream) {
                best = target;
                fewest_unexplained = unexplained;
            }
        }
        Ok(Some(best))
    }

    /// Finds those of `paths` that the work's target has changed since the work forked from it, and that the work does
    /// not already have in the same state. They come with the target's name, which is `None` for the default branch.
    pub fn behind(&self, paths: &[RepoPath]) -> Result<Option<(Option<String>, Vec<RepoPath>)>> {
        let Some(tip) = self.tip()?.filter(|_| !paths.is_empty()) else { return Ok(None) };
        let merges = Merges::of(self.checkout)?;
        let Some(target) = self.target(&merges)?.filter(|target| target.commit != tip) else { return Ok(None) };
        let Some(fork) = self.checkout.repo.merge_base(tip, target.commit)? else { return Ok(None) };
        let trees = &merges.trees;
        let fork_tree = trees.of(fork)?;
        let own_tree = trees.of(tip)?;
        let mut behind = Vec::new();
        for path in paths {
            if trees.differ_at(fork_tree, target.tree, path.as_str())?
                && trees.differ_at(own_tree, target.tree, path.as_str())?
            {
                behind.push(path.clone());
            }
        }
        if behind.is_empty() {
            return Ok(None);
        }
        Ok(Some((merges.name_unless_default(target), behind)))
    }
}
