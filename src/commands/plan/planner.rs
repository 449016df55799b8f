//! The plan for one target. It collects the sets of branches that cannot be merged together, and chooses among the
//! rest. A branch is known by its position in the list.

use std::collections::BTreeSet;

use super::rows::{Later, Plan, Reason, SkippedRow, TargetRow, Tested, Trouble};
use crate::error::{Code, Error, Result};
use crate::rules::data::flight::Version;
use crate::rules::data::names::{NameClash, NameFault, apart_from_names};
use crate::rules::data::verdict::Merging;
use crate::rules::merge_order::{Branches, choose};
use crate::work::{Comparing, Omission, Rehearsal, Stop, WorkList};

pub(super) struct Planner<'p> {
    pub target: &'p str,
    pub branches: &'p [Version],
    /// For each branch, those that it is stacked on.
    beneath: Vec<Branches>,
    /// The sets of branches that cannot all be merged, each with what is wrong. That is `None` if this clone cannot
    /// make their merge.
    pub faults: Vec<(Branches, Option<Trouble>)>,
    pub rehearsal: Rehearsal<'p>,
}

impl Trouble {
    /// Describes a merge that conflicts, of one branch with its target or of several.
    fn of(Merging { conflicts, names, .. }: Merging, branches: &Branches) -> Option<Self> {
        let conflicts = Vec::from_iter(conflicts);
        let files = Vec::from_iter(apart_from_names(&conflicts, &names).into_iter().cloned());
        let reason = if !files.is_empty() {
            if branches.len() == 1 { Reason::Rebase } else { Reason::Conflict }
        } else if names.first()?.reason == NameFault::Number {
            Reason::Number
        } else {
            Reason::Case
        };
        Some(Self { reason, files, names, failure: None })
    }
}

impl<'p> Planner<'p> {
    /// Starts a plan for `branches`, of which there is at least one. What this clone has merged into the target and left
    /// `unpushed` counts as merged.
    pub fn new(
        work: &'p WorkList<'_>,
        branches: &'p [Version],
        beneath: Vec<Branches>,
        unpushed: Option<&Version>,
    ) -> Result<Self> {
        let target = &branches[0].target;
        let commit = work.merges()?.target_named(target).map(|known| known.commit);
        let commit =
            commit.ok_or_else(|| Error::new(Code::Git, "a target branch has gone", "run the command again"))?;
        let mut rehearsal = Rehearsal::new(work, commit, branches)?;
        if let Some(unpushed) = unpushed
            && let Ok(base) = rehearsal.merge_one(rehearsal.base, unpushed)?
        {
            rehearsal.base = base;
        }
        Ok(Self { target, branches, beneath, faults: Vec::new(), rehearsal })
    }

    /// Adds what the verdicts find, on each branch with the target and on each pair. `positions` says where `work` has
    /// each branch, and then the target's unpushed commits if there are any.
    pub fn add_verdicts(&mut self, work: &WorkList<'_>, positions: &[usize], how: Comparing<'_>) -> Result<()> {
        let piece = |at: usize| &work.others[positions[at]];
        let target = work.target_of(piece(0))?;
        let count = self.branches.len();
        let mut sets = Vec::new();
        let mut pairs = Vec::new();
        for ours in 0..count {
            for other in [&target].into_iter().chain((count..positions.len()).map(piece)) {
                sets.push(Branches::from([ours]));
                pairs.push((piece(ours), other));
            }
            for theirs in 0..ours {
                sets.push([theirs, ours].into());
                pairs.push((piece(ours), piece(theirs)));
            }
        }
        for (set, verdict) in sets.into_iter().zip(work.compare(&pairs, how)?) {
            self.faults.extend(Trouble::of(verdict.merging, &set).map(|trouble| (set, Some(trouble))));
        }
        Ok(())
    }

    /// Chooses the branches to merge, and checks that by merging them. Three can conflict although no two of them do.
    pub fn order(&mut self) -> Result<Branches> {
        loop {
            let faults = Vec::from_iter(self.faults.iter().map(|(set, _)| set.clone()));
            let order = Branches::from_iter(choose(&self.beneath, &faults));
            match self.rehearsal.merge(&order)? {
                Ok(_) => return Ok(order),
                Err((last, Stop::CannotMerge)) => self.faults.push(([last].into(), None)),
                Err((last, Stop::Conflict(conflicts))) => {
                    let set = self.rehearsal.fewest_in_the_way(&order, last)?;
                    let trouble = Trouble::of(Merging { conflicts, ..Merging::default() }, &set);
                    self.faults.push((set, trouble));
                }
            }
        }
    }

    pub fn names_of(&self, set: &Branches) -> Vec<String> {
        set.iter().map(|&at| self.branches[at].name.clone()).collect()
    }

    /// Says why the branch at `at` is not in `order`, apart from what it is stacked on.
    fn own_trouble(&self, at: usize, order: &Branches) -> Option<(Trouble, Vec<String>)> {
        let with_it = order | &[at].into();
        let in_the_way = self.faults.iter().filter(|(set, _)| set.is_subset(&with_it));
        let troubles = Vec::from_iter(in_the_way.filter_map(|(set, trouble)| Some((set, trouble.as_ref()?))));
        let first = troubles.iter().map(|(_, trouble)| *trouble).min_by_key(|trouble| trouble.reason)?;
        let mut with = Branches::new();
        let mut with_target = false;
        let mut files = BTreeSet::new();
        let mut names: Vec<NameClash> = Vec::new();
        for (set, trouble) in troubles.iter().filter(|(_, trouble)| trouble.reason == first.reason) {
            // A branch that only has the trouble of one beneath it need not be named.
            let is_known = trouble.files.iter().all(|file| files.contains(file))
                && trouble.names.iter().all(|new| names.iter().any(|old| old.has(&new.ours) && old.has(&new.theirs)));
            if is_known && set.iter().any(|&other| other != at && !self.beneath[other].is_disjoint(&with)) {
                continue;
            }
            with.extend(set.iter().filter(|&&other| other != at));
            with_target |= set.len() == 1 && trouble.reason != Reason::Test;
            files.extend(trouble.files.iter().cloned());
            for mut clash in trouble.names.iter().cloned() {
                // In a verdict on a pair, the later of the two is ours.
                if set.last() != Some(&at) {
                    std::mem::swap(&mut clash.ours, &mut clash.theirs);
                }
                names.push(clash);
            }
        }
        let with = with_target.then(|| self.target.to_owned()).into_iter().chain(self.names_of(&with)).collect();
        Some((Trouble { files: files.into_iter().collect(), names, ..first.clone() }, with))
    }

    /// Chooses the order, and adds it to `plan` with the reason for each branch that it leaves out.
    pub fn add_to(mut self, plan: &mut Plan, test: Option<Tested>) -> Result<()> {
        let order = self.order()?;
        for at in (0..self.branches.len()).filter(|at| !order.contains(at)) {
            let branch = self.branches[at].name.clone();
            let lower = &self.beneath[at] - &order;
            let own = self.own_trouble(at, &order);
            let stacked = own.is_none();
            let inherited = lower.iter().find_map(|&lower| self.own_trouble(lower, &order)).map(|(trouble, _)| {
                (Trouble { files: Vec::new(), names: Vec::new(), failure: None, ..trouble }, self.names_of(&lower))
            });
            match own.or(inherited) {
                Some((trouble, with)) => {
                    plan.later.push(Later { branch, trouble, with, target: self.target.to_owned(), stacked });
                }
                None => plan.skipped.push(SkippedRow { branch, reason: Omission::CannotMerge }),
            }
        }
        plan.order.extend(self.names_of(&order));
        plan.targets.push(TargetRow { name: self.target.to_owned(), order: self.names_of(&order), test });
        Ok(())
    }
}
