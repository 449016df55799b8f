//! Really merging branches into their target, one after another, in a temporary repository.

use std::collections::{BTreeSet, HashMap};

use super::describe::directories_of;
use super::list::WorkList;
use super::merger::load_attributes;
use crate::error::Result;
use crate::git::Scratch;
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::merge_order::Branches;

/// The target after some merges.
#[derive(Clone, Copy)]
pub struct Merged {
    pub commit: ObjectId,
    pub tree: ObjectId,
    /// A tree with the same attributes as `tree`.
    attributes: ObjectId,
}

/// Why a merge was not made.
#[derive(Clone)]
pub enum Stop {
    /// It conflicts in these files.
    Conflict(BTreeSet<String>),
    /// This clone lacks some history or files.
    CannotMerge,
}

/// The merges of some branches into one target. Each is made only once.
pub struct Rehearsal<'r> {
    pub scratch: &'r Scratch,
    pub base: Merged,
    branches: &'r [Version],
    /// The directories whose attributes can matter, or `None` if those of any directory can.
    attribute_dirs: Option<BTreeSet<&'r str>>,
    has_attributes: HashMap<ObjectId, bool>,
    made: HashMap<[ObjectId; 2], std::result::Result<Merged, Stop>>,
}

impl<'r> Rehearsal<'r> {
    /// Prepares to merge `branches` into the commit `target`.
    pub fn new(work: &'r WorkList<'_>, target: ObjectId, branches: &'r [Version]) -> Result<Self> {
        let tree = work.merges()?.trees.of(target)?;
        let is_plain = |branch: &Version| branch.outline.as_ref().is_ok_and(|outline| outline.displaced.is_empty());
        let paths = branches.iter().flat_map(|branch| &branch.outline).flat_map(|outline| &outline.reach);
        Ok(Self {
            scratch: work.scratch()?,
            base: Merged { commit: target, tree, attributes: tree },
            branches,
            attribute_dirs: branches.iter().all(is_plain).then(|| directories_of(paths.map(String::as_str))),
            has_attributes: HashMap::new(),
            made: HashMap::new(),
        })
    }

    /// Merges one branch into `into`.
    pub fn merge_one(&mut self, into: Merged, branch: &Version) -> Result<std::result::Result<Merged, Stop>> {
        let parents = [into.commit, branch.tip];
        if let Some(result) = self.made.get(&parents) {
            return Ok(result.clone());
        }
        if !self.has_attributes.contains_key(&into.attributes) {
            let is_read = load_attributes(self.scratch, into.attributes, self.attribute_dirs.as_ref(), |_| Ok(()))?;
            self.has_attributes.insert(into.attributes, is_read);
        }
        let merged = if self.has_attributes[&into.attributes] {
            self.scratch.merge_commits(into.attributes, &[parents.into()])?.pop().flatten()
        } else {
            None
        };
        let result = match merged {
            Some(merged) if merged.conflicts.is_empty() => {
                let keeps_attributes = branch.outline.as_ref().is_ok_and(|outline| !outline.changes_attributes);
                let attributes = if keeps_attributes { into.attributes } else { merged.tree };
                Ok(Merged { commit: self.scratch.merge_commit(merged.tree, &parents)?, tree: merged.tree, attributes })
            }
            Some(merged) => Err(Stop::Conflict(merged.conflicts)),
            None => Err(Stop::CannotMerge),
        };
        self.made.insert(parents, result.clone());
        Ok(result)
    }

    /// Merges the branches at these positions, in order. The error names the first that does not merge.
    pub fn merge(&mut self, positions: &Branches) -> Result<std::result::Result<Merged, (usize, Stop)>> {
        let mut merged = self.base;
        for &at in positions {
            match self.merge_one(merged, &self.branches[at])? {
                Ok(next) => merged = next,
                Err(stop) => return Ok(Err((at, stop))),
            }
        }
        Ok(Ok(merged))
    }

    /// Finds the fewest of the branches in `order` with which `last` does not merge. The result includes `last`.
    pub fn fewest_in_the_way(&mut self, order: &Branches, last: usize) -> Result<Branches> {
        let mut needed: Branches = order.range(..=last).copied().collect();
        for &at in order.range(..last).rev() {
            needed.remove(&at);
            if !matches!(self.merge(&needed)?, Err((stopped, _)) if stopped == last) {
                needed.insert(at);
            }
        }
        Ok(needed)
    }
}
