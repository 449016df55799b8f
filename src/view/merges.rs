//! Whether the default branch has a commit's work, however it was merged. It reads only the disk.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use once_cell::unsync::OnceCell;

use super::branches::RemoteBranches;
use super::default_branch::DefaultBranch;
use super::timeline::{TargetCommit, Timeline};
use super::trees::{Trees, missing};
use crate::claim::data::view::View;
use crate::error::Result;
use crate::local::{Checkout, FILE_LIMIT};
use crate::object::{Kind, ObjectId};

/// The most commits of its own that a branch is followed through.
const BRANCH_LIMIT: usize = 1000;
/// Trial merges each start a git. A branch gets a few with its own authors' commits, and one look gets these with others'.
const OWN_TRIALS: usize = 4;
const OTHER_TRIALS: usize = 12;
/// The commits of a hold's chain that a render reads. An act that the hold is in the way of reads them all.
const GLANCE: usize = 16;

/// What became of a branch.
pub enum Fate {
    /// Its tip is a commit of the default branch. It may never have had one of its own.
    Contained,
    /// This commit brought in all its changes, by a squash or a rebase.
    Squashed(Rc<TargetCommit>),
    Unmerged,
}

pub struct Merges<'a> {
    pub(super) checkout: &'a Checkout,
    pub(super) default_branch: DefaultBranch,
    pub(super) trees: Trees<'a>,
    pub(super) timeline: RefCell<Timeline<'a>>,
    pub(super) published: RemoteBranches<'a>,
    pub(super) other_trials: Cell<usize>,
    /// How far a hold's chain is followed back.
    pub(super) chain_limit: usize,
    /// Every reservation, read only if a judgement needs the others.
    pub(super) whole_view: OnceCell<View>,
}

impl<'a> Merges<'a> {
    /// `None` where the default branch is not known.
    pub fn of(checkout: &'a Checkout) -> Result<Option<Self>> {
        let Some(default_branch) = DefaultBranch::find(checkout)? else { return Ok(None) };
        Ok(Some(Self {
            checkout,
            trees: Trees::new(&checkout.repo),
            timeline: RefCell::new(Timeline::new(&checkout.repo, default_branch.commit)?),
            default_branch,
            published: RemoteBranches::of(checkout)?,

            other_trials: Cell::new(OTHER_TRIALS),
            chain_limit: GLANCE,
            whole_view: OnceCell::new(),
        }))
    }

    pub(super) fn changes<'s>(&self, step: &'s TargetCommit) -> Result<&'s BTreeSet<String>> {
        step.changes.get_or_try_init(|| match step.parents.first() {
            Some(&parent) => self.trees.changed(self.tree_of(parent)?, step.tree),
            None => Ok(BTreeSet::new()),
        })
    }

    /// Whether `tree` has each line that `branch` adds to a file. It takes no process, and spares most trial merges.
    fn has_lines(&self, tree: ObjectId, fork: &TargetCommit, branch: &TargetCommit, path: &str) -> bool {
        let text = |tree| match self.trees.at(tree, path).ok()? {
            Some((id, _)) => self.checkout.repo.object(id, FILE_LIMIT).ok()??.data_if(Kind::Blob),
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

    /// The commits of `tip` that the default branch lacks, and the newest that the two share.
    fn own_commits(&self, tip: ObjectId) -> Result<(Vec<Rc<TargetCommit>>, Rc<TargetCommit>)> {
        let mut timeline = self.timeline.borrow_mut();
        let (mut own, mut shared, mut seen, mut pending) = (Vec::new(), Vec::new(), HashSet::from([tip]), vec![tip]);
        while let Some(id) = pending.pop().filter(|_| own.len() < BRANCH_LIMIT) {
            let step = timeline
                .get(id)
                .map_or_else(|| TargetCommit::read(&self.checkout.repo, id), |step| Ok(Some(step)))?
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

    /// The tree of the newest commit that `tip` shares with the default branch.
    pub fn fork_tree(&self, tip: ObjectId) -> Result<ObjectId> {
        self.own_commits(tip).map(|(_, fork)| fork.tree)
    }

    /// An error means that this clone cannot tell.
    pub fn fate(&self, tip: ObjectId) -> Result<Fate> {
        let (own, fork) = self.own_commits(tip)?;
        let Some(branch) = own.first() else { return Ok(Fate::Contained) };
        let changed = self.trees.changed(fork.tree, branch.tree)?;
        // Most branches are unmerged, and one file that the default branch has left alone shows it.
        let untouched =
            |path: &String| self.trees.differ_at(fork.tree, self.default_branch.tree, path).map(|differs| !differs);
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
            // The default branch may have changed other lines of the same files.
            let is_likely = || changed.iter().take(3).all(|path| self.has_lines(tree, &fork, branch, path));
            Ok(is_same || (is_likely() && may_try() && self.checkout.repo.merged_tree(commit, tip) == Some(tree)))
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

    /// Whether the default branch has `tip` or all its changes. False too where this clone cannot tell.
    pub fn has(&self, tip: ObjectId) -> bool {
        self.fate(tip).is_ok_and(|fate| !matches!(fate, Fate::Unmerged))
    }
}
