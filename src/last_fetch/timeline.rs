//! The recent commits of a target branch, newest first, read only as far back as they are needed.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use super::default_branch::{OLD_COMMITS_PASSED, SEARCH_LIMIT};
use crate::error::Result;
use crate::git::Repo;
use crate::object::{Authorship, ObjectId};
use crate::rules::data::history::TargetCommit;
use crate::rules::data::merge_message::{merged_branch, reverted_commits};
use crate::text::Time;

/// Reads one commit. Returns `None` if this clone lacks it.
pub fn read_commit(repo: &Repo, id: ObjectId) -> Result<Option<Rc<TargetCommit>>> {
    const LONGEST_SUBJECT: usize = 1000;
    let Some((commit, Authorship { author, committer })) = repo.authored_commit(id)? else { return Ok(None) };
    let message = String::from_utf8_lossy(&commit.message);
    Ok(Some(Rc::new(TargetCommit {
        id,
        tree: commit.tree,
        at: commit.committed_at.unwrap_or_default(),
        authored_at: commit.authored_at.unwrap_or_default(),
        author,
        committer,
        subject: message.lines().next().unwrap_or_default().chars().take(LONGEST_SUBJECT).collect(),
        reverts: reverted_commits(&message),
        parents: commit.parents,
    })))
}

/// Reads those of some commits that this clone has.
pub fn read_commits(repo: &Repo, ids: &[ObjectId]) -> Result<Vec<Rc<TargetCommit>>> {
    ids.iter().filter_map(|&id| read_commit(repo, id).transpose()).collect()
}

/// The part of a branch's history that has been read so far. Queries see only that part, so call
/// [`Timeline::extend_to`] first.
pub struct Timeline<'a> {
    repo: &'a Repo,
    /// The commits that have been read, starting with the branch's tip.
    commits: Vec<Rc<TargetCommit>>,
    /// The position of each commit in `commits`, or `None` while it is still in the queue.
    positions: HashMap<ObjectId, Option<usize>>,
    /// For each of `commits`, the positions of those of its parents that have been read.
    parents: Vec<Vec<usize>>,
    /// The branches that the commits' subjects say were merged.
    merged: HashSet<String>,
    /// The commits to read next, as a date and an index into `queued`. The newest comes first, and among equal dates
    /// the one that was queued first.
    queue: BinaryHeap<(Time, Reverse<usize>)>,
    /// Every commit that has ever been queued.
    queued: Vec<Rc<TargetCommit>>,
}

impl<'a> Timeline<'a> {
    pub fn new(repo: &'a Repo, tip: ObjectId) -> Result<Self> {
        let mut timeline = Self {
            repo,
            commits: Vec::new(),
            positions: HashMap::new(),
            parents: Vec::new(),
            merged: HashSet::new(),
            queue: BinaryHeap::new(),
            queued: Vec::new(),
        };
        timeline.enqueue(tip)?;
        Ok(timeline)
    }

    /// Queues a commit, unless it has been queued before or this clone lacks it.
    fn enqueue(&mut self, id: ObjectId) -> Result<()> {
        if !self.positions.contains_key(&id)
            && let Some(commit) = read_commit(self.repo, id)?
        {
            self.positions.insert(id, None);
            self.queue.push((commit.at, Reverse(self.queued.len())));
            self.queued.push(commit);
        }
        Ok(())
    }

    /// Reads further back, until the history is older than `since` or [`SEARCH_LIMIT`] commits have been read.
    pub fn extend_to(&mut self, since: Time) -> Result<()> {
        self.read_until(|timeline| timeline.has_passed(since))
    }

    /// Reads some more commits, if there are any.
    pub fn read_more(&mut self) -> Result<()> {
        let wanted = self.len() + self.len() / 4 + OLD_COMMITS_PASSED;
        self.read_until(|timeline| timeline.len() >= wanted)
    }

    fn read_until(&mut self, is_enough: impl Fn(&Self) -> bool) -> Result<()> {
        let count_before = self.commits.len();
        while self.commits.len() < SEARCH_LIMIT
            && !is_enough(self)
            && let Some((_, Reverse(next))) = self.queue.pop()
        {
            let commit = Rc::clone(&self.queued[next]);
            for &parent in &commit.parents {
                self.enqueue(parent)?;
            }
            self.positions.insert(commit.id, Some(self.commits.len()));
            self.merged.extend(merged_branch(&commit.subject).map(|merged| merged.name));
            self.commits.push(commit);
        }
        if self.commits.len() > count_before {
            self.parents.resize(self.commits.len(), Vec::new());
            for at in 0..self.commits.len() {
                if self.parents[at].len() < self.commits[at].parents.len() {
                    self.parents[at] = self.parent_positions(&self.commits[at]);
                }
            }
        }
        Ok(())
    }

    /// Whether the last [`OLD_COMMITS_PASSED`] commits that were read are all older than `time`. One old commit proves
    /// nothing, because a commit can be dated before its parent.
    fn has_passed(&self, time: Time) -> bool {
        let last_read = self.commits.iter().rev().take(OLD_COMMITS_PASSED);
        last_read.take_while(|commit| commit.at < time).count() == OLD_COMMITS_PASSED
    }

    fn parent_positions(&self, commit: &TargetCommit) -> Vec<usize> {
        commit.parents.iter().filter_map(|&id| self.position(id)).collect()
    }

    /// Returns a commit's position in the timeline, if it has been read. The tip is at 0.
    pub fn position(&self, id: ObjectId) -> Option<usize> {
        *self.positions.get(&id)?
    }

    /// Returns how many commits have been read.
    pub fn len(&self) -> usize {
        self.commits.len()
    }

    /// Returns a commit, if it has been read.
    pub fn get(&self, id: ObjectId) -> Option<Rc<TargetCommit>> {
        self.position(id).map(|at| Rc::clone(&self.commits[at]))
    }

    /// Says for each position whether the commit there is `id` or one of its ancestors.
    pub fn reachable(&self, id: ObjectId) -> Vec<bool> {
        let mut reached = vec![false; self.commits.len()];
        let mut pending = Vec::from_iter(self.position(id));
        while let Some(at) = pending.pop() {
            if !reached[at] {
                reached[at] = true;
                pending.extend(&self.parents[at]);
            }
        }
        reached
    }

    /// Lists the commits in `base..tip`. Without a `tip`, the branch's own tip is meant.
    pub fn between(&self, base: ObjectId, tip: Option<ObjectId>) -> Vec<Rc<TargetCommit>> {
        let in_base = self.reachable(base);
        let in_tip = tip.map(|tip| self.reachable(tip));
        let is_new = |at: usize| !in_base[at] && in_tip.as_ref().is_none_or(|in_tip| in_tip[at]);
        (0..self.commits.len()).filter(|&at| is_new(at)).map(|at| Rc::clone(&self.commits[at])).collect()
    }

    /// Whether some commit's subject says that it merged `branch`.
    pub fn has_merged(&self, branch: &str) -> bool {
        self.merged.contains(branch)
    }

    /// Lists the commits that were made at `time` or later.
    pub fn since(&self, time: Time) -> Vec<Rc<TargetCommit>> {
        self.commits.iter().filter(|commit| commit.at >= time).cloned().collect()
    }

    /// Lists the commits that `git log --first-parent` would show, newest first.
    pub fn first_parents(&self) -> impl Iterator<Item = Rc<TargetCommit>> {
        let first_parent = |&at: &usize| {
            let parent = *self.parents[at].first()?;
            // If the first parent has not been read, this is some later parent.
            let is_first = self.commits[at].parents.first() == Some(&self.commits[parent].id);
            is_first.then_some(parent)
        };
        let tip = if self.commits.is_empty() { None } else { Some(0) };
        std::iter::successors(tip, first_parent).map(|at| Rc::clone(&self.commits[at]))
    }
}
