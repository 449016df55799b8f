//! The recent commits of the default branch, newest first, read only as far back as they are needed.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use super::default_branch::{OLD_COMMITS_PASSED, SEARCH_LIMIT};
use crate::claim::data::history::TargetCommit;
use crate::claim::data::merge_message::{merged_branch, reverted_commits};
use crate::error::Result;
use crate::git::Repo;
use crate::object::{Authorship, ObjectId};
use crate::text::Time;

/// Reads one commit. Returns `None` if this clone lacks it.
pub fn read_commit(repo: &Repo, id: ObjectId) -> Result<Option<Rc<TargetCommit>>> {
    const LONGEST_SUBJECT: usize = 1000;
    let Some((commit, Authorship { author, committer })) = repo.commit_with_authorship(id)? else { return Ok(None) };
    let message = String::from_utf8_lossy(&commit.message);
    Ok(Some(Rc::new(TargetCommit {
        id,
        tree: commit.tree,
        at: commit.committed_at.unwrap_or_default(),
        author,
        committer,
        subject: message.lines().next().unwrap_or_default().chars().take(LONGEST_SUBJECT).collect(),
        reverts: reverted_commits(&message),
        parents: commit.parents,
    })))
}

pub struct Timeline<'a> {
    repo: &'a Repo,
    steps: Vec<Rc<TargetCommit>>,
    /// Every commit that has been reached, and its place in `steps` once it has one.
    places: HashMap<ObjectId, Option<usize>>,
    /// The places of the parents of each step, as far as they have one.
    parents: Vec<Vec<usize>>,
    /// The branches that the steps say they merged.
    merged: HashSet<String>,
    /// By date, and then in the order in which they were reached.
    queue: BinaryHeap<(Time, Reverse<usize>)>,
    queued: Vec<Rc<TargetCommit>>,
}

impl<'a> Timeline<'a> {
    pub fn new(repo: &'a Repo, tip: ObjectId) -> Result<Self> {
        let (steps, parents, queued) = Default::default();
        let mut timeline = Self {
            repo,
            steps,
            places: HashMap::new(),
            parents,
            merged: HashSet::new(),
            queue: BinaryHeap::new(),
            queued,
        };
        timeline.reach(tip).map(|()| timeline)
    }

    fn reach(&mut self, id: ObjectId) -> Result<()> {
        if !self.places.contains_key(&id)
            && let Some(step) = read_commit(self.repo, id)?
        {
            self.places.insert(id, None);
            self.queue.push((step.at, Reverse(self.queued.len())));
            self.queued.push(step);
        }
        Ok(())
    }

    /// Reads on until the commits have been older than `since` for a while.
    pub fn extend_to(&mut self, since: Time) -> Result<()> {
        let before = self.steps.len();
        while self.steps.len() < SEARCH_LIMIT
            && self.steps.iter().rev().take(OLD_COMMITS_PASSED).take_while(|step| step.at < since).count()
                < OLD_COMMITS_PASSED
            && let Some((_, Reverse(next))) = self.queue.pop()
        {
            let step = Rc::clone(&self.queued[next]);
            step.parents.iter().try_for_each(|&parent| self.reach(parent))?;
            self.places.insert(step.id, Some(self.steps.len()));
            self.merged.extend(merged_branch(&step.subject).map(|merged| merged.name));
            self.steps.push(step);
        }
        if self.steps.len() > before {
            self.parents =
                self.steps.iter().map(|step| step.parents.iter().filter_map(|&id| self.place(id)).collect()).collect();
        }
        Ok(())
    }

    pub fn place(&self, id: ObjectId) -> Option<usize> {
        *self.places.get(&id)?
    }

    pub fn get(&self, id: ObjectId) -> Option<Rc<TargetCommit>> {
        self.place(id).map(|at| Rc::clone(&self.steps[at]))
    }

    /// For each step, whether it is `id` or one of its ancestors.
    fn reachable(&self, id: ObjectId) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.steps.len()], Vec::from_iter(self.place(id)));
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut reached[at], true) {
                pending.extend(&self.parents[at]);
            }
        }
        reached
    }

    /// The commits that `tip` has and `base` lacks, or with no tip all that came after `base`.
    pub fn between(&self, base: ObjectId, tip: Option<ObjectId>) -> Vec<Rc<TargetCommit>> {
        let (old, within) = (self.reachable(base), tip.map(|tip| self.reachable(tip)));
        let is_new = |at: usize| !old[at] && within.as_ref().is_none_or(|within| within[at]);
        (0..self.steps.len()).filter(|&at| is_new(at)).map(|at| Rc::clone(&self.steps[at])).collect()
    }

    pub fn has_merged(&self, branch: &str) -> bool {
        self.merged.contains(branch)
    }

    pub fn since(&self, time: Time) -> Vec<Rc<TargetCommit>> {
        self.steps.iter().filter(|step| step.at >= time).cloned().collect()
    }

    /// What the default branch itself has been, newest first.
    pub fn first_parents(&self) -> impl Iterator<Item = Rc<TargetCommit>> {
        let next = |&at: &usize| {
            self.parents[at]
                .first()
                .copied()
                .filter(|&parent| self.steps[at].parents.first() == Some(&self.steps[parent].id))
        };
        std::iter::successors((!self.steps.is_empty()).then_some(0), next).map(|at| Rc::clone(&self.steps[at]))
    }
}
