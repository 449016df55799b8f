//! One branch that work is merged into, and whether it has another branch's changes. This reads only the disk.

use bstr::ByteSlice;
use chrono::TimeDelta;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::timeline::{Timeline, read_commit};
use super::trees::{FileChange, FileEntry, Trees, missing};
use crate::error::Result;
use crate::git::Repo;
use crate::object::ObjectId;
use crate::rules::data::history::{Files, Presence, TargetCommit};
use crate::text::Time;

/// The most unmerged commits of one branch that are read.
const BRANCH_LIMIT: usize = 1000;
/// How many of the lines that a branch adds to a file are looked for, before that file is merged.
const LINES_SAMPLED: usize = 3;
/// How many of a branch's files are looked at in the target's tip, before its history is searched.
const FILES_SAMPLED: usize = 3;

type Commits = Vec<Rc<TargetCommit>>;

/// One first-parent commit of a target: a merge, or a change that was committed there directly.
pub struct Landed {
    pub commit: Rc<TargetCommit>,
    /// Whether the `base` given to [`Target::changes_since`] contains this commit. It is `None` without a base.
    pub is_in_base: Option<bool>,
}

/// A target branch as last fetched, with what has been read of its history.
pub struct Target<'a> {
    repo: &'a Repo,
    pub name: String,
    pub commit: ObjectId,
    pub tree: ObjectId,
    trees: Rc<Trees<'a>>,
    pub(super) timeline: RefCell<Timeline<'a>>,
    /// Many reservations ask about the same commits, so these two are worked out once for each commit.
    changes: RefCell<HashMap<ObjectId, Files>>,
    brought: RefCell<HashMap<ObjectId, Rc<[Rc<TargetCommit>]>>>,
}

impl<'a> Target<'a> {
    pub(super) fn new(repo: &'a Repo, trees: Rc<Trees<'a>>, name: String, commit: ObjectId) -> Result<Self> {
        Ok(Self {
            repo,
            name,
            commit,
            tree: trees.of(commit)?,
            trees,
            timeline: RefCell::new(Timeline::new(repo, commit)?),
            changes: RefCell::default(),
            brought: RefCell::default(),
        })
    }

    /// Returns the files that a commit changes, compared with its first parent.
    pub fn changes(&self, commit: &TargetCommit) -> Result<Files> {
        if let Some(known) = self.changes.borrow().get(&commit.id) {
            return Ok(Rc::clone(known));
        }
        let files = Rc::new(match commit.parents.first() {
            Some(&parent) => self.trees.changed(self.tree_of(parent)?, commit.tree)?,
            None => BTreeSet::new(),
        });
        self.changes.borrow_mut().insert(commit.id, Rc::clone(&files));
        Ok(files)
    }

    /// Returns the commits that a merge brought in. Any other commit brings in only itself.
    pub fn brought_by(&self, commit: &Rc<TargetCommit>) -> Rc<[Rc<TargetCommit>]> {
        let find = || match commit.parents.as_slice() {
            [first, others @ ..] if !others.is_empty() => {
                others.iter().flat_map(|&other| self.timeline.borrow().between(*first, Some(other))).collect()
            }
            _ => Rc::from([Rc::clone(commit)]),
        };
        Rc::clone(self.brought.borrow_mut().entry(commit.id).or_insert_with(find))
    }

    /// Lists the changes that have reached the target, newest first. The list goes back at least to the time `since`,
    /// and has at least `count.start` changes if there are so many. It is cut off after `count.end`.
    pub fn changes_since(&self, since: Time, count: Range<usize>, base: Option<ObjectId>) -> Result<Vec<Landed>> {
        let mut timeline = self.timeline.borrow_mut();
        loop {
            let read_before = timeline.len();
            let dates: Vec<Time> = timeline.first_parents().map(|commit| commit.at).collect();
            if dates.len() >= count.end || (dates.len() >= count.start && dates.last() < Some(&since)) {
                break;
            }
            timeline.read_more()?;
            if timeline.len() == read_before {
                break;
            }
        }
        let in_base = base.map(|base| timeline.reachable(base));
        let landed = |commit: Rc<TargetCommit>| Landed {
            is_in_base: in_base.as_ref().zip(timeline.position(commit.id)).map(|(in_base, at)| in_base[at]),
            commit,
        };
        Ok(timeline.first_parents().map(landed).take(count.end).collect())
    }

    /// Returns the tree of the target's last commit before `time`, or of its very first commit. A shallow clone may
    /// have neither.
    pub fn tree_at(&self, time: Time) -> Result<Option<ObjectId>> {
        self.timeline.borrow_mut().extend_to(time)?;
        let commits = Vec::from_iter(self.timeline.borrow().first_parents());
        // Dates need not rise from one commit to the next.
        let first_older = commits.iter().rposition(|commit| commit.at >= time).map_or(0, |newer| newer + 1);
        let root = commits.last().filter(|commit| commit.parents.is_empty());
        Ok(commits.get(first_older).or(root).map(|commit| commit.tree))
    }

    /// Returns a commit's root tree, without reading the commit again if it is in the timeline.
    pub fn tree_of(&self, commit: ObjectId) -> Result<ObjectId> {
        match self.timeline.borrow().get(commit) {
            Some(known) => Ok(known.tree),
            None => self.trees.of(commit),
        }
    }

    /// Returns the commits of `tip` that the target lacks, starting with `tip`, and the newest commit that both have.
    pub fn own_commits(&self, tip: ObjectId) -> Result<(Vec<Rc<TargetCommit>>, Rc<TargetCommit>)> {
        self.own_commits_before(tip, None)
    }

    /// Answers as [`Self::own_commits`] would have when the target was at its commit `earlier`.
    pub(super) fn own_commits_before(
        &self,
        tip: ObjectId,
        earlier: Option<ObjectId>,
    ) -> Result<(Vec<Rc<TargetCommit>>, Rc<TargetCommit>)> {
        let (own, bases) = self.divergence(&[tip], earlier)?;
        Ok((own, bases.into_iter().next().ok_or_else(|| missing(tip))?))
    }

    /// Returns the commits of `heads` that the target lacks, starting with the first head, and their merge bases with
    /// the target, newest first. With `earlier`, the target is taken as it was at that commit.
    pub(super) fn divergence(&self, heads: &[ObjectId], earlier: Option<ObjectId>) -> Result<(Commits, Commits)> {
        let mut timeline = self.timeline.borrow_mut();
        let mut in_earlier = Vec::new();
        let mut own = Vec::new();
        let mut shared = Vec::new();
        let mut seen: HashSet<ObjectId> = heads.iter().copied().collect();
        let mut pending: Vec<ObjectId> = heads.iter().rev().copied().collect();
        while own.len() < BRANCH_LIMIT
            && let Some(id) = pending.pop()
        {
            let commit = match timeline.get(id) {
                Some(commit) => commit,
                None => read_commit(self.repo, id)?.ok_or_else(|| missing(id))?,
            };
            timeline.extend_to(commit.at)?;
            if let Some(earlier) = earlier.filter(|_| in_earlier.len() < timeline.len()) {
                in_earlier = timeline.reachable(earlier);
            }
            if timeline.position(id).is_some_and(|position| earlier.is_none() || in_earlier[position]) {
                shared.push(commit);
            } else {
                pending.extend(commit.parents.iter().filter(|&&parent| seen.insert(parent)));
                own.push(commit);
            }
        }
        shared.sort_by_key(|commit| timeline.position(commit.id));
        // A commit that another of them has in its history is no merge base.
        let mut at = 0;
        while shared.len() > 1 && at < shared.len() {
            let newer = shared[at].id;
            let history = timeline.reachable(newer);
            shared.retain(|commit| commit.id == newer || !timeline.position(commit.id).is_some_and(|at| history[at]));
            at = shared.iter().position(|commit| commit.id == newer).map_or(usize::MAX, |at| at + 1);
        }
        Ok((own, shared))
    }

    /// Whether the target has a commit that was made at `time` or later.
    pub fn has_moved_since(&self, time: Time) -> bool {
        self.repo.commit(self.commit).is_ok_and(|tip| tip.is_some_and(|tip| tip.committed_at >= Some(time)))
    }

    /// Returns the tree of the newest commit that `tip` shares with the target.
    pub fn fork_tree(&self, tip: ObjectId) -> Result<ObjectId> {
        self.own_commits(tip).map(|(_, fork)| fork.tree)
    }

    /// Finds out whether the target contains the branch at `tip`, or has its changes by a squash or a rebase. An error
    /// means that this clone cannot tell.
    fn has_taken(&self, tip: ObjectId) -> Result<bool> {
        let (own_commits, fork) = self.own_commits(tip)?;
        let Some(branch) = own_commits.first() else { return Ok(true) };
        let mut changes = self.trees.diff(Some(fork.tree), Some(branch.tree), usize::MAX)?.unwrap_or_default();
        // Most branches are unmerged, and one file that the target has left alone shows it. New files are the likeliest
        // to show that, so they go first.
        changes.sort_by_key(|change| change.old.is_some());
        if changes.is_empty()
            || self.files_unless_untouched(self.tree, &changes[..changes.len().min(FILES_SAMPLED)])?.is_none()
        {
            return Ok(false);
        }

        // The target's commits since the fork are tried oldest first. Comparing with its tip alone would fail once
        // somebody has edited the same lines again.
        let since_fork =
            Vec::from_iter(self.timeline.borrow().first_parents().take_while(|commit| commit.id != fork.id));
        let mut added_lines = HashMap::new();
        let mut last_tried = Vec::new();
        // A commit cannot have work that was written well after it.
        let written_at = branch.authored_at.min(branch.at) - TimeDelta::hours(1);
        for commit in since_fork.into_iter().rev().filter(|commit| commit.at >= written_at) {
            let Some(files) = self.files_unless_untouched(commit.tree, &changes)?.filter(|files| *files != last_tried)
            else {
                continue;
            };
            // The target may have changed other lines of the same files.
            let different = || files.iter().copied().zip(&changes).filter(|(file, change)| *file != change.new);
            let mut has_lines = |(file, change): (Option<FileEntry>, &FileChange)| {
                let lines = added_lines.entry(change.path.clone()).or_insert_with(|| self.some_added_lines(change));
                self.trees.text(file).is_ok_and(|text| lines.iter().all(|line| text.contains_str(line)))
            };
            if different().all(&mut has_lines)
                && different()
                    .all(|(file, change)| self.trees.presence(file, change.old, change.new) == Presence::Present)
            {
                return Ok(true);
            }
            last_tried = files;
        }
        Ok(false)
    }

    /// Returns what `tree` has for each of `changes`, or `None` if it has one of those files as it was before.
    fn files_unless_untouched(&self, tree: ObjectId, changes: &[FileChange]) -> Result<Option<Vec<Option<FileEntry>>>> {
        let mut files = Vec::new();
        for change in changes {
            match self.trees.file(tree, &change.path)? {
                file if file == change.old => return Ok(None),
                file => files.push(file),
            }
        }
        Ok(Some(files))
    }

    /// Returns the longest few of the lines that a change adds. Looking for those rules out most files quickly.
    fn some_added_lines(&self, change: &FileChange) -> Vec<Vec<u8>> {
        let [old, new] = [change.old, change.new].map(|file| self.trees.text(file).unwrap_or_default());
        let old_lines: HashSet<&[u8]> = old.lines().collect();
        let mut added: Vec<&[u8]> = new.lines().filter(|line| !old_lines.contains(line)).collect();
        added.sort_by_key(|line| std::cmp::Reverse(line.len()));
        added.into_iter().take(LINES_SAMPLED).map(<[u8]>::to_vec).collect()
    }

    /// Whether the target has `tip`, or all of its changes. This is also false if this clone cannot tell.
    pub fn has(&self, tip: ObjectId) -> bool {
        self.has_taken(tip).unwrap_or(false)
    }
}
