//! The work that one worktree has checked out, and which pushed branch is the same work.
//!
//! Two versions are the same work because of their commits. A common name is never enough, because two people may both
//! call a branch `fix-tests`.

use std::sync::Arc;

use once_cell::unsync::OnceCell;

use super::branch::CurrentBranch;
use super::changes::is_made_by;
use super::describe::describe;
use super::list::WorkList;
use super::sides::Side;
use crate::error::Result;
use crate::git::{ReflogEntry, Remote, Uncommitted};
use crate::last_fetch::read_commit;
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::view::View;

/// How a pushed version stands to a local branch that is the same work.
#[derive(Clone, Copy, PartialEq)]
pub enum Tie {
    /// The local branch is at the pushed tip, or has been there and has moved on.
    Outdated,
    /// The pushed version has all of the local branch, and more.
    Ahead,
    /// The two have gone separate ways from a common commit.
    Diverged,
    /// The pushed tip is an amended or rebased copy of a local commit.
    Rewritten,
}

/// A worktree's branch. Its commits are read when they are first needed.
#[derive(Clone)]
pub struct LocalBranch<'a> {
    pub branch: CurrentBranch<'a>,
    /// The newest commit, unless the branch has none yet.
    pub tip: Option<ObjectId>,
    /// The branch's name on the reservation remote, if that is where it is pushed.
    pub(super) pushed_as: Option<String>,
    /// The commit that was last pushed, to that remote or to a fork.
    pub(super) last_pushed: Option<ObjectId>,
    moves: OnceCell<Vec<ReflogEntry>>,
    committed: OnceCell<Option<Version>>,
}

impl<'a> LocalBranch<'a> {
    pub(super) fn of(branch: CurrentBranch<'a>, view: &View) -> Result<Self> {
        let checkout = branch.checkout;
        let mut pushed_as = None;
        let mut last_pushed = None;
        if let Some((remote, name)) = branch.destination(view)? {
            last_pushed = checkout.repo.resolve(&remote.tracking(&name))?;
            pushed_as = Some(name).filter(|_| checkout.remote().is_ok_and(|shared| *shared == remote));
        }
        Ok(Self {
            tip: branch.tip()?,
            branch,
            pushed_as,
            last_pushed,
            moves: OnceCell::new(),
            committed: OnceCell::new(),
        })
    }

    /// Returns the same work with other uncommitted changes, which `branch` has.
    pub(super) fn on(&self, branch: CurrentBranch<'a>) -> Self {
        Self { branch, ..self.clone() }
    }

    /// Returns the branch's commits as a version, unless it has no commit at all.
    pub fn committed(&self, list: &WorkList<'a>) -> Result<Option<&Version>> {
        let describe = || self.tip.map(|tip| self.describe(list, &[tip], &[])).transpose();
        Ok(self.committed.get_or_try_init(describe)?.as_ref())
    }

    /// Lists the states of the worktree's work. Usually there is one: its files as they are.
    pub(super) fn sides(&self, list: &WorkList<'a>) -> Result<Vec<Side<'a>>> {
        let Some(tip) = self.tip else { return Ok(Vec::new()) };
        let repo = &self.branch.checkout.repo;
        let changes = match self.branch.on_disk() {
            Ok(changes) => changes,
            Err(cause) if self.branch.checkout.top == list.checkout.top => return Err(cause),
            Err(cause) => {
                tracing::debug!("a worktree could not be read: {cause}");
                return Ok(vec![Side::committed(self.named(Version::unread(tip), list))]);
            }
        };
        let committed = || Ok(Vec::from_iter(self.committed(list)?.cloned().map(Side::committed)));
        let as_on_disk = |heads: &[ObjectId]| -> Result<Side<'a>> {
            let dirty = (!changes.is_empty()).then(|| self.branch.clone());
            Ok(Side { version: self.describe(list, heads, changes)?, dirty, is_target: false })
        };
        let is_rebasing = repo.is_rebasing() && self.branch.is_checked_out()?;
        let merge_head = if changes.is_empty() { None } else { repo.merge_head()? };
        // Until its conflicts are resolved, a merge or a rebase has a mixture of two pieces of work on disk.
        if (changes.is_empty() && !is_rebasing)
            || ((is_rebasing || merge_head.is_some()) && !repo.unmerged()?.is_empty())
        {
            return committed();
        }
        let head = repo.resolve("HEAD")?.unwrap_or(tip);
        if !is_rebasing {
            return Ok(vec![as_on_disk(&Vec::from_iter([head].into_iter().chain(merge_head)))?]);
        }
        // A rebase has replayed only some of the commits, and the branch still has them all.
        Ok([committed()?, vec![as_on_disk(&[head])?]].concat())
    }

    /// Describes the work at `heads`, of which there are two while a merge is being committed.
    fn describe(&self, list: &WorkList<'a>, heads: &[ObjectId], uncommitted: &[Uncommitted]) -> Result<Version> {
        let tip = heads[0];
        let merges = list.merges()?;
        let Some(mut placed) = self.branch.target(merges)?.and_then(|target| merges.place_on(target, heads)) else {
            let files = Arc::new(uncommitted.iter().map(Uncommitted::path).collect());
            return Ok(self.named(Version { files, ..Version::unread(tip) }, list));
        };
        // A worktree often stays on its branch after that has been squashed.
        if uncommitted.is_empty() && !placed.commits.is_empty() && placed.target.has(tip) {
            placed.commits.clear();
            placed.start = merges.trees.of(tip)?;
        }
        Ok(self.named(describe(merges, tip, &placed, uncommitted, list.now), list))
    }

    fn named(&self, version: Version, list: &WorkList<'a>) -> Version {
        let name = self.branch.branch.as_ref().or(self.branch.on_target.as_ref());
        Version {
            name: name.map_or_else(|| "HEAD".to_owned(), String::clone),
            ticket: name.and_then(|name| list.id_rules().record_of(name)),
            worktree: Some(self.branch.checkout.top.clone()),
            ..version
        }
    }

    /// Says how `pushed` stands to this branch, or returns `None` if it is other work.
    pub(super) fn tie_to(&self, pushed: &Version, list: &WorkList<'a>) -> Result<Option<Tie>> {
        let Some(tip) = self.tip else { return Ok(None) };
        let has_same_name = !pushed.is_from_fork && self.pushed_as.as_ref() == Some(&pushed.name);
        let is_own_request = pushed.is_from_fork && self.last_pushed == Some(pushed.tip);
        if is_own_request || (pushed.tip == tip && (has_same_name || pushed.is_from_fork)) {
            return Ok(Some(Tie::Outdated));
        }
        let repo = &self.branch.checkout.repo;
        let moves = self.moves.get_or_try_init(|| repo.moves_of(self.branch.branch.as_deref()))?;
        let has_been_there = |moves: &[ReflogEntry]| moves.iter().any(|entry| entry.commit == pushed.tip);
        // On one's own branch, a reset is a way to amend. On a colleague's, it may give that up for unrelated work.
        if has_same_name
            && has_been_there(moves)
            && (has_been_there(since_last_reset(moves))
                || moves.iter().any(|entry| is_made_by(entry, pushed.tip))
                || list.is_mine(pushed)?)
        {
            // If nothing has taken its place, what was pushed is still the work.
            let has_commits = self.committed(list)?.is_some_and(|own| !own.commits.is_empty() || own.outline.is_err());
            return Ok((has_commits || !self.branch.on_disk()?.is_empty()).then_some(Tie::Outdated));
        }
        if pushed.commits.contains(&tip) {
            return Ok(has_same_name.then_some(Tie::Ahead));
        }
        let was_made_here = since_last_reset(moves).iter().any(|entry| is_made_by(entry, pushed.tip));
        if !has_same_name && !was_made_here {
            return Ok(None);
        }
        let Some(own) = self.committed(list)? else { return Ok(None) };
        let is_beneath = own.commits.contains(&pushed.tip);
        if !has_same_name {
            // A branch of another name is the bottom of a stack if it lies beneath this one. If a local branch has that
            // name, it has been split off.
            let is_separate = is_beneath || repo.resolve(&Remote::head(&pushed.name))?.is_some();
            return Ok((pushed.is_from_fork || !is_separate).then_some(Tie::Outdated));
        }
        Ok(if is_beneath {
            Some(Tie::Outdated)
        } else if has_copy_of(list, &own.commits, pushed.tip)? {
            Some(Tie::Rewritten)
        } else {
            (!own.shared_with(pushed).is_empty()).then_some(Tie::Diverged)
        })
    }
}

/// Returns the moves of a ref since it was last pointed at other work, including that move itself.
fn since_last_reset(moves: &[ReflogEntry]) -> &[ReflogEntry] {
    let is_reset = |entry: &ReflogEntry| {
        ["reset:", "branch: Reset", "checkout:"].iter().any(|start| entry.action.starts_with(start))
    };
    // `git stash` is logged as a reset that goes nowhere.
    let reset = moves.windows(2).position(|pair| is_reset(&pair[0]) && pair[0].commit != pair[1].commit);
    reset.map_or(moves, |at| &moves[..=at])
}

/// Whether one of `commits` is the original of `copy`.
fn has_copy_of(list: &WorkList<'_>, commits: &[ObjectId], copy: ObjectId) -> Result<bool> {
    let repo = &list.merges()?.checkout.repo;
    let Some(copy) = read_commit(repo, copy)? else { return Ok(false) };
    for &id in commits {
        let is_original = read_commit(repo, id)?.is_some_and(|own| own.is_copy_of(&copy));
        if is_original && !copy.parents.contains(&id) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl WorkList<'_> {
    /// Whether this clone's own copy of the target has taken `version` in any way, and has not been pushed yet. With
    /// `beneath`, only the part of that branch counts which this other version is built on.
    pub(super) fn is_in_local_target(&self, version: &Version, beneath: Option<&Version>) -> bool {
        let read = || {
            let merges = self.merges().ok()?;
            let target = merges.target_named(&version.target)?;
            let local = self.checkout.repo.resolve(&Remote::head(&target.name)).ok()??;
            let unpushed = merges.place_on(target, &[local])?.commits;
            let newest =
                unpushed.iter().find(|commit| beneath.is_none_or(|other| other.commits.contains(&commit.id)))?;
            Some(merges.is_in_history_of(newest.id, version.tip))
        };
        let may_be = beneath.is_none_or(|other| other.worktree.is_some() && version.files.is_subset(&other.files));
        may_be && !version.commits.is_empty() && read() == Some(true)
    }

    /// Whether `pushed` is an earlier state of one of the person's local branches, on which `local` now builds. So it
    /// is when a stack has been rebased, and not pushed again yet.
    pub(super) fn is_replaced_in(&self, local: &Version, pushed: &Version) -> bool {
        let repo = &self.checkout.repo;
        let read = || {
            let tip = repo.resolve(&Remote::head(&pushed.name)).ok()??;
            let merges = self.merges().ok()?;
            let commits = merges.place_on(merges.target_named(&local.target)?, &[tip])?.commits;
            let is_rewritten = !pushed.commits.contains(&tip) && commits.iter().all(|commit| commit.id != pushed.tip);
            let is_built_on = commits.iter().any(|commit| local.commits.contains(&commit.id));
            Some(is_rewritten && is_built_on && repo.has_been_at(&pushed.name, pushed.tip))
        };
        let may_be = local.worktree.is_some() && !local.commits.is_empty() && pushed.worktree.is_none();
        may_be && !pushed.is_from_fork && self.is_mine(pushed).unwrap_or(false) && read() == Some(true)
    }
}
