//! One branch that work is merged into, and whether it has another branch's changes. This reads only the disk.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::timeline::{Timeline, read_commit};
use super::trees::{Trees, missing};
use crate::claim::data::history::{Fate, Files, TargetCommit};
use crate::error::Result;
use crate::git::Repo;
use crate::local::FILE_LIMIT;
use crate::object::{Kind, ObjectId};

/// The most commits of its own that a branch is followed through.
const BRANCH_LIMIT: usize = 1000;
/// Trial merges each start a git. A branch gets a few with its own authors' commits, and one look gets these with others'.
const OWN_TRIALS: usize = 4;
const OTHER_TRIALS: usize = 12;

/// A target branch as last fetched, with what has been read of its history.
pub struct Target<'a> {
    repo: &'a Repo,
    pub name: String,
    pub commit: ObjectId,
    pub tree: ObjectId,
    trees: Rc<Trees<'a>>,
    pub(super) timeline: RefCell<Timeline<'a>>,
    other_trials: Cell<usize>,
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
            other_trials: Cell::new(OTHER_TRIALS),
            changes: RefCell::default(),
            brought: RefCell::default(),
        })
    }

    /// Returns the files that a commit changes, compared with its first parent.
    pub(super) fn changes(&self, commit: &TargetCommit) -> Result<Files> {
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
    pub(super) fn brought_by(&self, commit: &Rc<TargetCommit>) -> Rc<[Rc<TargetCommit>]> {
        let find = || match commit.parents.as_slice() {
            [first, second, ..] => self.timeline.borrow().between(*first, Some(*second)).into(),
            _ => Rc::from([Rc::clone(commit)]),
        };
        Rc::clone(self.brought.borrow_mut().entry(commit.id).or_insert_with(find))
    }

    /// Returns the tree of the target's last commit before `time`, or of its very first commit. A shallow clone may
    /// have neither.
    pub(super) fn tree_at(&self, time: crate::text::Time) -> Result<Option<ObjectId>> {
        self.timeline.borrow_mut().extend_to(time)?;
        let commits = Vec::from_iter(self.timeline.borrow().first_parents());
        // Dates need not rise from one commit to the next.
        let first_older = commits.iter().rposition(|commit| commit.at >= time).map_or(0, |newer| newer + 1);
        let root = commits.last().filter(|commit| commit.parents.is_empty());
        Ok(commits.get(first_older).or(root).map(|commit| commit.tree))
    }

    /// Whether `tree` has each line that `branch` adds to a file. It takes no process, and spares most trial merges.
    fn has_lines(&self, tree: ObjectId, fork: &TargetCommit, branch: &TargetCommit, path: &str) -> bool {
        let text = |tree| match self.trees.at(tree, path).ok()? {
            Some((id, _)) => self.repo.object(id, FILE_LIMIT).ok()??.data_if(Kind::Blob),
            None => Some(Vec::new()),
        };
        let (Some(there), Some(old), Some(new)) = (text(tree), text(fork.tree), text(branch.tree)) else { return true };
        let known =
            HashSet::<&[u8]>::from_iter([&there, &old].into_iter().flat_map(|text| text.split(|&byte| byte == b'\n')));
        new.split(|&byte| byte == b'\n').all(|line| known.contains(line))
    }

    pub(super) fn tree_of(&self, commit: ObjectId) -> Result<ObjectId> {
        self.timeline.borrow().get(commit).map_or_else(|| self.trees.of(commit), |step| Ok(step.tree))
    }

    /// The commits of `tip` that the target lacks, and the newest that the two share.
    pub(super) fn own_commits(&self, tip: ObjectId) -> Result<(Vec<Rc<TargetCommit>>, Rc<TargetCommit>)> {
        let mut timeline = self.timeline.borrow_mut();
        let (mut own, mut shared, mut seen, mut pending) = (Vec::new(), Vec::new(), HashSet::from([tip]), vec![tip]);
        while let Some(id) = pending.pop().filter(|_| own.len() < BRANCH_LIMIT) {
            let step = timeline
                .get(id)
                .map_or_else(|| read_commit(self.repo, id), |step| Ok(Some(step)))?
                .ok_or_else(|| missing(id))?;
            timeline.extend_to(step.at)?;
            if timeline.place(id).is_some() {
                shared.push(step);
            } else {
                pending.extend(step.parents.iter().filter(|&&parent| seen.insert(parent)));
                own.push(step);
            }
        }
        Ok((own, shared.into_iter().min_by_key(|step| timeline.place(step.id)).ok_or_else(|| missing(tip))?))
    }

    /// The tree of the newest commit that `tip` shares with the target.
    pub fn fork_tree(&self, tip: ObjectId) -> Result<ObjectId> {
        self.own_commits(tip).map(|(_, fork)| fork.tree)
    }

    /// An error means that this clone cannot tell.
    pub fn fate(&self, tip: ObjectId) -> Result<Fate> {
        let (own, fork) = self.own_commits(tip)?;
        let Some(branch) = own.first() else { return Ok(Fate::Contained) };
        let changed = self.trees.changed(fork.tree, branch.tree)?;
        // Most branches are unmerged, and one file that the target has left alone shows it.
        let untouched = |path: &String| self.trees.differ_at(fork.tree, self.tree, path).map(|differs| !differs);
        if changed.is_empty() || changed.iter().take(3).map(untouched).collect::<Result<Vec<_>>>()?.contains(&true) {
            return Ok(Fate::Unmerged);
        }
        let has_it = |commit: ObjectId, may_try: &dyn Fn() -> bool| -> Result<bool> {
            let tree = self.tree_of(commit)?;
            let is_same = changed
                .iter()
                .take(3)
                .all(|path| self.trees.differ_at(tree, branch.tree, path).is_ok_and(|differs| !differs))
                && self.trees.changed(tree, branch.tree)?.is_disjoint(&changed);
            // The target may have changed other lines of the same files.
            let is_likely = || changed.iter().take(3).all(|path| self.has_lines(tree, &fork, branch, path));
            Ok(is_same || (is_likely() && may_try() && self.repo.merged_tree(commit, tip) == Some(tree)))
        };
        // Comparing with the newest commit alone would fail once somebody has edited those lines again.
        let since = Vec::from_iter(self.timeline.borrow().first_parents().take_while(|step| step.id != fork.id));
        let (mut waiting, own_trials) = (changed.clone(), Cell::new(OWN_TRIALS));
        for step in since.into_iter().rev() {
            let changes = self.changes(&step)?;
            if changes.is_disjoint(&changed) {
                continue;
            }
            waiting.retain(|path| !changes.contains(path));
            let trials =
                if own.iter().any(|own| own.author.resembles(&step.author)) { &own_trials } else { &self.other_trials };
            if waiting.is_empty() && has_it(step.id, &|| trials.replace(trials.get().saturating_sub(1)) > 0)? {
                return Ok(Fate::Squashed(step));
            }
        }
        Ok(Fate::Unmerged)
    }

    /// Whether the target has `tip` or all its changes. False too where this clone cannot tell.
    pub fn has(&self, tip: ObjectId) -> bool {
        self.fate(tip).is_ok_and(|fate| !matches!(fate, Fate::Unmerged))
    }
}
