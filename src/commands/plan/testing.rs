//! Testing a plan: running the command on its order, and moving branches out of that until it passes.

use super::planner::Planner;
use super::rows::{Failure, Reason, Tested, Trouble};
use crate::automation::tester::Tester;
use crate::error::{Error, Result};
use crate::messages::Audience;
use crate::rules::culprits::{Blame, Tests, blame, confirm};
use crate::rules::merge_order::Branches;

/// How many searches may end in a contradiction before the test is given up.
const MOST_CONTRADICTIONS: u32 = 2;

struct Search<'s, 'p, 't> {
    planner: &'s mut Planner<'p>,
    tester: &'s mut Tester<'t>,
    reader: Audience,
}

impl Tests for Search<'_, '_, '_> {
    type Error = Error;

    fn fails(&mut self, branches: &Branches, times: u32) -> Result<bool> {
        // Part of an order may not merge although the whole does. It is then no evidence against anybody.
        let Ok(merged) = self.planner.rehearsal.merge(branches)? else { return Ok(false) };
        let target = self.reader.name(self.planner.target);
        let what = match self.planner.names_of(branches) {
            names if names.is_empty() => format!("{target} alone"),
            names => format!("{target} with {}", self.reader.branches(&names)),
        };
        self.tester.fails(merged, self.planner.rehearsal.scratch, &what, times)
    }
}

impl Search<'_, '_, '_> {
    /// Lists the sets of these branches that have failed together before.
    fn suspects(&self) -> Vec<Branches> {
        let position = |name: &String| self.planner.branches.iter().position(|branch| branch.name == *name);
        self.tester.suspects().iter().filter_map(|names| names.iter().map(position).collect()).collect()
    }

    /// Describes the failure of a set of branches that has failed.
    fn failure(&mut self, branches: &Branches) -> Result<Failure> {
        let merged = self.planner.rehearsal.merge(branches)?.unwrap_or(self.planner.rehearsal.base);
        let (log, output) = self.tester.failure(merged)?;
        Ok(Failure { log: log.to_string_lossy().into_owned(), output })
    }

    fn add_fault(&mut self, branches: Branches) -> Result<()> {
        let failure = Some(self.failure(&branches)?);
        self.tester.add_suspects(self.planner.names_of(&branches))?;
        let trouble = Trouble { reason: Reason::Test, files: Vec::new(), names: Vec::new(), failure };
        self.planner.faults.push((branches, Some(trouble)));
        Ok(())
    }

    /// Finds out why `order` fails. After a new commit, the likeliest cause is whatever failed before it.
    fn blame(&mut self, order: &Branches, passing: &mut Vec<Branches>) -> Result<Blame> {
        for suspects in self.suspects() {
            if suspects.is_subset(order) && self.fails(&suspects, 1)? {
                return confirm(self, suspects);
            }
        }
        blame(self, &Vec::from_iter(order.iter().copied()), passing)
    }

    fn run(&mut self) -> Result<Tested> {
        // Branches that have not changed since they failed together need no run to be left out.
        for suspects in self.suspects().into_iter().rev() {
            if let Ok(merged) = self.planner.rehearsal.merge(&suspects)?
                && self.tester.has_failed(merged)?
                && confirm(self, suspects.clone())? == Blame::Branches(suspects.clone())
            {
                self.add_fault(suspects)?;
            }
        }
        let mut passing = Vec::new();
        let mut contradictions = 0;
        loop {
            let order = self.planner.order()?;
            if !self.fails(&order, if contradictions > 0 { 2 } else { 1 })? {
                return Ok(Tested::Passed);
            }
            if contradictions == MOST_CONTRADICTIONS {
                return Ok(Tested::Inconclusive(self.failure(&order)?));
            }
            match self.blame(&order, &mut passing)? {
                Blame::Branches(none) if none.is_empty() => return Ok(Tested::TargetFails(self.failure(&none)?)),
                Blame::Branches(at_fault) => self.add_fault(at_fault)?,
                Blame::Flaky => contradictions += 1,
            }
        }
    }
}

impl Planner<'_> {
    /// Adds the sets of branches that fail the test, until the order passes it or nobody can be blamed.
    pub fn test(&mut self, tester: &mut Tester<'_>, reader: Audience) -> Result<Tested> {
        Search { planner: self, tester, reader }.run()
    }
}
