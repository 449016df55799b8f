//! Finding the fewest branches that make a test fail, with few runs.
//!
//! Once the target is known to pass, a binary search finds the first branch in the order at which the test fails. If
//! that branch passes alone, another search finds the first that it fails with, and so on. The searches assume that
//! more branches never cure a failure. That can be wrong, so what they find is checked: it must fail twice, and each of
//! its branches must pass alone.

use super::merge_order::Branches;

/// Runs a test on merges of some branches. It remembers its results, so asking again costs nothing.
pub trait Tests {
    type Error;

    /// Whether the merge of `branches` fails in each of `times` runs. Once it has passed, it never counts as failing.
    fn fails(&mut self, branches: &Branches, times: u32) -> Result<bool, Self::Error>;
}

/// Why a test fails.
#[derive(Debug, PartialEq)]
pub enum Blame {
    /// These branches fail together. With none, the target fails by itself.
    Branches(Branches),
    /// A merge that had failed has passed, so the results cannot be trusted.
    Flaky,
}

/// Finds out why the merge of `order` fails. It is known to pass with any part of one of the `passing` sets, and the
/// sets that pass here are added to those.
pub fn blame<T: Tests>(tests: &mut T, order: &[usize], passing: &mut Vec<Branches>) -> Result<Blame, T::Error> {
    let mut found = Branches::new();
    if passing.is_empty() && tests.fails(&found, 1)? {
        return confirm(tests, found);
    }
    let mut rest = order;
    // Together, `found` and `rest` always fail.
    while !rest.is_empty() && (found.is_empty() || !tests.fails(&found, 1)?) {
        let with_first = |count: usize| &found | &rest[..count].iter().copied().collect();
        // Three branches seldom fail together. More likely, the failure was chance.
        if found.len() > 1 && !tests.fails(&with_first(rest.len()), 2)? {
            return Ok(Blame::Flaky);
        }
        let is_known_to_pass = |&count: &usize| passing.iter().any(|set| with_first(count).is_subset(set));
        let mut passes = (1..rest.len()).rev().find(is_known_to_pass).unwrap_or(0);
        let mut fails = rest.len();
        while fails - passes > 1 {
            let middle = (passes + fails) / 2;
            if tests.fails(&with_first(middle), 1)? {
                fails = middle;
            } else {
                passes = middle;
                passing.push(with_first(middle));
            }
        }
        found.insert(rest[fails - 1]);
        rest = &rest[..fails - 1];
    }
    confirm(tests, found)
}

/// Checks a set of branches that has failed once, and blames less if less fails.
pub fn confirm<T: Tests>(tests: &mut T, mut suspects: Branches) -> Result<Blame, T::Error> {
    for branch in suspects.clone() {
        if tests.fails(&[branch].into(), 1)? {
            suspects = [branch].into();
            break;
        }
    }
    if suspects.len() == 1 && tests.fails(&Branches::new(), 1)? {
        suspects.clear();
    }
    Ok(if tests.fails(&suspects, 2)? { Blame::Branches(suspects) } else { Blame::Flaky })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::rules::merge_order::choose;

    /// A test that fails if any of `faults` is merged, and in the run with the number `unlucky`.
    #[derive(Default)]
    struct Fake {
        faults: Vec<Branches>,
        unlucky: Option<usize>,
        /// For each set, how often it has failed, or `None` once it has passed.
        results: BTreeMap<Branches, Option<u32>>,
        runs: usize,
    }

    impl Tests for Fake {
        type Error = ();

        fn fails(&mut self, branches: &Branches, times: u32) -> Result<bool, ()> {
            let failures = self.results.entry(branches.clone()).or_insert(Some(0));
            while let Some(count) = failures.filter(|count| *count < times) {
                self.runs += 1;
                let fails = self.unlucky == Some(self.runs) || self.faults.iter().any(|set| set.is_subset(branches));
                *failures = fails.then_some(count + 1);
            }
            Ok(failures.is_some())
        }
    }

    /// Plans eight branches until their order passes, and returns the faults that were found.
    fn search(tests: &mut Fake) -> Vec<Branches> {
        let (mut found, mut passing) = (Vec::new(), Vec::new());
        let mut times = 1;
        loop {
            let order = choose(&vec![Branches::new(); 8], &found);
            if !tests.fails(&order.iter().copied().collect(), times).unwrap() {
                found.sort();
                return found;
            }
            match blame(tests, &order, &mut passing).unwrap() {
                Blame::Branches(fault) if fault.is_empty() => return vec![fault],
                Blame::Branches(fault) => found.push(fault),
                Blame::Flaky => times = 2,
            }
        }
    }

    #[test]
    fn any_two_pairs_among_eight_branches_are_found_in_23_runs() {
        let pairs = Vec::from_iter((0..8).flat_map(|a| (a + 1..8).map(move |b| Branches::from([a, b]))));
        for (first, second) in pairs.iter().flat_map(|first| pairs.iter().map(move |second| (first, second))) {
            if first < second && first.is_disjoint(second) {
                let mut tests = Fake { faults: vec![first.clone(), second.clone()], ..Fake::default() };
                assert_eq!(search(&mut tests), tests.faults);
                assert!(tests.runs <= 23, "{first:?} {second:?} took {} runs", tests.runs);
            }
        }
    }

    #[test]
    fn the_smallest_set_is_blamed_and_one_chance_failure_blames_nobody_else() {
        for faults in [vec![], vec![vec![]], vec![vec![5]], vec![vec![2, 6]], vec![vec![1, 4, 7]]] {
            let faults = Vec::from_iter(faults.into_iter().map(Branches::from_iter));
            for unlucky in 0..20 {
                let mut tests = Fake { faults: faults.clone(), unlucky: Some(unlucky), ..Fake::default() };
                assert_eq!(search(&mut tests), faults, "run {unlucky} failed by chance");
            }
        }
    }
}
