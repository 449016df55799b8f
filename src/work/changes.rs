//! What the work has changed.

use std::collections::HashSet;
use std::rc::Rc;

use super::branch::{CurrentBranch, is_remote_name_of};
use crate::error::Result;
use crate::git::{ReflogEntry, Uncommitted};
use crate::last_fetch::{Leaning, Merges, Target, read_commit};
use crate::object::ObjectId;
use crate::rules::data::history::TargetCommit;
use crate::rules::data::litter::is_litter;
use crate::rules::data::path::RepoPath;
use crate::rules::data::view::View;
use crate::sys::process::in_parallel;
use crate::workspace::identity::author;

/// How many of a branch's newest commits are checked for having been squash-merged.
const SQUASHED_LIMIT: usize = 50;
/// How many branches are asked whether they once had the commits that a branch builds on.
const MOST_REWRITTEN: usize = 8;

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

/// Whether a move of a ref made `commit`, either anew or as a rebased copy.
pub fn is_made_by(entry: &ReflogEntry, commit: ObjectId) -> bool {
    entry.commit == commit && (entry.is_new_commit() || entry.action.contains(" (pick): "))
}

impl CurrentBranch<'_> {
    /// Lists every path that the work has changed: committed, staged, edited or untracked.
    pub fn changed(&self, view: &View, merges: &Merges<'_>) -> Result<Vec<String>> {
        let mut paths = self.tracked_changes(view, merges)?;
        paths.extend(self.untracked()?);
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// Lists the changed paths that may be published: all but the untracked ones, whose names may be private.
    pub fn tracked_changes(&self, view: &View, merges: &Merges<'_>) -> Result<Vec<String>> {
        let mut paths = self.committed(view, merges)?;
        paths.extend(self.uncommitted()?.into_iter().filter(|change| !change.is_untracked()).map(Uncommitted::path));
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    /// Lists the new files that are neither staged nor committed.
    pub fn untracked(&self) -> Result<Vec<String>> {
        Ok(self.uncommitted()?.into_iter().filter(|change| change.is_untracked()).map(Uncommitted::path).collect())
    }

    /// Whether the files on disk are this branch's. After `for_record`, the branch may be one that is not checked out.
    pub fn is_checked_out(&self) -> Result<bool> {
        Ok(self.branch.is_none() || self.checkout.repo.working_branch()? == self.branch)
    }

    /// Lists the uncommitted changes that count as work. That leaves out the files that a merge in progress takes
    /// unchanged from the other side.
    pub(super) fn uncommitted(&self) -> Result<Vec<&Uncommitted>> {
        let changes = self.on_disk()?;
        let paths = changes.iter().map(Uncommitted::path).collect();
        let own: HashSet<String> = self.checkout.repo.unless_merged_in(paths, true)?.into_iter().collect();
        Ok(changes.iter().filter(|change| own.contains(&change.path())).collect())
    }

    /// Lists what a commit of everything that the person has changed would contain. Git is asked only once.
    pub fn on_disk(&self) -> Result<&[Uncommitted]> {
        if !self.is_checked_out()? {
            return Ok(&[]);
        }
        Ok(self.status.get_or_try_init(|| self.without_noise(self.checkout.repo.status().run()?))?)
    }

    /// Reads what [`Self::on_disk`] needs for several worktrees at once. An error is left for that method to meet.
    pub fn read_all_from_disk(worktrees: &[&Self]) {
        let is_unread = |branch: &&&Self| branch.status.get().is_none() && branch.is_checked_out().unwrap_or(false);
        let unread: Vec<_> = worktrees.iter().filter(is_unread).collect();
        let commands: Vec<_> = unread.iter().map(|branch| branch.checkout.repo.status()).collect();
        for (branch, listed) in unread.iter().zip(in_parallel(&commands, |status| status.run())) {
            let _ = branch.status.get_or_try_init(|| branch.without_noise(listed?));
        }
    }

    /// Drops from git's status what nobody has changed: untracked litter, another worktree of the clone that lies
    /// inside this one, and whatever is just as git checked it out.
    fn without_noise(&self, listed: Vec<Uncommitted>) -> Result<Vec<Uncommitted>> {
        let repo = &self.checkout.repo;
        let mut changes = Vec::new();
        for change in listed {
            let path = change.path();
            let on_disk = self.checkout.top.join(&path);
            let is_empty = || on_disk.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() == 0);
            let is_worktree = || path.ends_with('/') && repo.is_used_in(&on_disk);
            let is_noise = change.is_untracked() && (is_litter(&path, is_empty()) || is_worktree());
            if !is_noise && repo.is_by_person(&change)? {
                changes.push(change);
            }
        }
        Ok(changes)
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
    pub fn committed(&self, view: &View, merges: &Merges<'_>) -> Result<Vec<String>> {
        Ok(self.own_commits(view, merges)?.files)
    }

    /// Finds the commits that belong to this work. It leaves out those that a target has merged or squashed, and those
    /// that it has only inherited from another branch.
    pub(super) fn own_commits(&self, view: &View, merges: &Merges<'_>) -> Result<OwnCommits> {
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
        let inherited = self.inherited(tip, &ids, view, merges)?;
        ids.retain(|id| !inherited.contains(id));
        let mut files = repo.changed_by_each(&ids)?;
        // The work may undo an inherited change, and then has no net change against the target.
        if let Some(start) = start.filter(|_| inherited.is_empty())
            && let Ok(tip_tree) = merges.trees.of(tip)
            && let Ok(net_changes) = merges.trees.changed(start, tip_tree)
        {
            files.retain(|file| net_changes.contains(file));
        }
        Ok(OwnCommits { ids, files })
    }

    /// Finds those of `commits` that the work at `tip` has only inherited: they were not made for this branch, and
    /// another branch of the remote has them, or had them before it was rewritten.
    fn inherited(
        &self,
        tip: ObjectId,
        commits: &[ObjectId],
        view: &View,
        merges: &Merges<'_>,
    ) -> Result<HashSet<ObjectId>> {
        let repo = &self.checkout.repo;
        let own_name = self.work_branch(view)?.map(|branch| branch.name);
        let mut candidates = self.not_made_for_it(commits, own_name.as_deref(), merges)?;
        if candidates.is_empty() {
            return Ok(HashSet::new());
        }
        let remote = self.checkout.remote()?;
        let mut others = merges.branches.all()?;
        others.retain(|other| Some(&other.name) != own_name.as_ref());
        let mut known: Vec<ObjectId> = others.iter().map(|other| other.commit).collect();
        let mut only_here = repo.commits_of(tip, &known)?;

        // What is left may be from before a rewrite. Such a branch has the same author as those commits.
        let left: Vec<_> = candidates.iter().filter(|commit| only_here.contains(&commit.id)).collect();
        if !left.is_empty() {
            let mut rewritten = Vec::new();
            for other in &others {
                let Some(newest) = read_commit(repo, other.commit)? else { continue };
                if left.iter().any(|old| old.author.resembles(&newest.author) && old.at <= newest.at) {
                    rewritten.push((newest.at, remote.tracking(&other.name)));
                }
            }
            rewritten.sort();
            for (_, tracking) in rewritten.iter().rev().take(MOST_REWRITTEN) {
                if repo.resolve(tracking)?.is_some() {
                    known.extend(repo.fork_point(tracking, tip)?);
                }
            }
            only_here = repo.commits_of(tip, &known)?;
        }
        candidates.retain(|commit| !only_here.contains(&commit.id));
        Ok(candidates.iter().map(|commit| commit.id).collect())
    }

    /// Picks the commits that may not be this branch's own: those that somebody else made, and those that it was
    /// started from, unless that start was made in this worktree. Another branch may have been built on this one, so
    /// its having any other commit proves nothing.
    fn not_made_for_it(
        &self,
        commits: &[ObjectId],
        own_name: Option<&str>,
        merges: &Merges<'_>,
    ) -> Result<Vec<Rc<TargetCommit>>> {
        let repo = &self.checkout.repo;
        let log = if commits.is_empty() { Vec::new() } else { repo.moves_of(self.branch.as_deref())? };
        let mut owners = Vec::from_iter(author(repo.config()?));
        let mut beneath_start = Vec::new();
        if let Some(start) = log.last().filter(|start| commits.contains(&start.commit))
            && let Some(source) = start.source()
        {
            if own_name.is_some_and(|name| is_remote_name_of(source, name)) {
                // This continues the remote's branch of the same name, whoever began it.
                owners.extend(read_commit(repo, start.commit)?.map(|commit| commit.author.clone()));
            } else if !repo.moves_of(None)?.iter().any(|entry| is_made_by(entry, start.commit)) {
                let merged: Vec<ObjectId> = merges.default_target().iter().map(|target| target.commit).collect();
                beneath_start = repo.commits_of(start.commit, &merged)?;
            }
        }
        let mut picked = Vec::new();
        for &id in commits {
            let Some(commit) = read_commit(repo, id)? else { continue };
            let is_made_here = log.iter().any(|entry| is_made_by(entry, id))
                || owners.iter().any(|owner| owner.resembles(&commit.author) || owner.resembles(&commit.committer));
            if !is_made_here || beneath_start.contains(&id) {
                picked.push(commit);
            }
        }
        Ok(picked)
    }

    /// Whether a commit's author seems to be the person whom git is configured for here.
    fn is_authored_here(&self, commit: ObjectId) -> bool {
        let repo = &self.checkout.repo;
        let me = repo.config().ok().and_then(author).unwrap_or_default();
        repo.authored_commit(commit).ok().flatten().is_some_and(|(_, by)| by.author.resembles(&me))
    }

    /// Finds the target branch that the work is for.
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
        let upstream = repo.config()?.get(&format!("branch.{branch}.merge"));
        let mut own_commits = match repo.start_of_branch(branch) {
            Some(start) => repo.commits_of(tip, &[start])?,
            None => Vec::new(),
        };
        own_commits.retain(|&id| self.is_authored_here(id));
        // `git push -u` replaces the upstream, and the reflog still says what the branch was started from.
        let moves = repo.moves_of(Some(branch))?;
        let source = moves.last().and_then(ReflogEntry::source);
        let names = || candidates.iter().map(|target| target.name.as_str());
        let by_upstream = names().find(|name| upstream.and_then(|full| full.strip_prefix("refs/heads/")) == Some(name));
        let by_source =
            names().find(|name| source.is_some_and(|source| source == *name || is_remote_name_of(source, name)));
        let leaning =
            Leaning { own_name: Some(branch), preferred: by_upstream.or(by_source), own_commits: &own_commits };
        Ok(Some(merges.place(&[tip], &leaning).map_or(*default, |placed| placed.target)))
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
