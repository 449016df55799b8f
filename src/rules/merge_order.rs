//! Choosing which branches to merge, so that as many as possible land.
//!
//! A branch is known by its position in a list that has older work first, and a stack's lower branches before its upper
//! ones. A *fault* is a set of branches that cannot all be merged.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub type Branches = BTreeSet<usize>;

/// How many faults the search for the best choice may look at. After that, it leaves out whichever branch is in the
/// most faults.
const EFFORT: usize = 200_000;

/// Chooses the largest set of branches that has no fault in it, and of those the one with the oldest work. `beneath`
/// has, for each branch, those that it is stacked on. A branch is chosen only together with them.
pub fn choose(beneath: &[Branches], faults: &[Branches]) -> Vec<usize> {
    // Merging a branch merges all that is beneath it, so it shares their faults.
    let mut all = BTreeSet::new();
    for fault in faults {
        let mut forms = BTreeSet::from([Branches::new()]);
        for member in fault {
            let carriers = (0..beneath.len()).filter(|branch| branch == member || beneath[*branch].contains(member));
            forms = carriers.flat_map(|branch| forms.iter().map(move |form| form | &[branch].into())).collect();
        }
        all.extend(forms);
    }
    let mut left_out = fewest_to_leave_out(all.iter().cloned().collect(), &mut { EFFORT });
    // A search that was cut short may have left out more than it had to.
    for branch in left_out.clone() {
        left_out.remove(&branch);
        if all.iter().any(|fault| fault.is_disjoint(&left_out)) {
            left_out.insert(branch);
        }
    }
    (0..beneath.len()).filter(|branch| !left_out.contains(branch)).collect()
}

/// Finds a smallest set that has a branch of each fault.
fn fewest_to_leave_out(mut faults: Vec<Branches>, effort: &mut usize) -> Branches {
    let mut left_out: Branches = faults.iter().filter(|fault| fault.len() == 1).flatten().copied().collect();
    faults.retain(|fault| fault.is_disjoint(&left_out));
    while let Some(group) = take_connected(&mut faults) {
        let mut counts = BTreeMap::new();
        group.iter().flatten().for_each(|&branch| *counts.entry(branch).or_insert(0) += 1);
        let Some((branch, _)) = counts.into_iter().max_by_key(|&(branch, count)| (count, branch)) else { continue };
        *effort = effort.saturating_sub(group.len());

        let rest = group.iter().filter(|fault| !fault.contains(&branch)).cloned().collect();
        let mut choices = vec![&fewest_to_leave_out(rest, effort) | &[branch].into()];
        if *effort > 0 {
            choices.push(fewest_to_leave_out(group.iter().map(|fault| fault - &[branch].into()).collect(), effort));
        }
        left_out.extend(choices.into_iter().min_by_key(|set| (set.len(), Reverse(set.clone()))).unwrap_or_default());
    }
    left_out
}

/// Removes one group of faults that has no branch in common with the rest, and returns it.
fn take_connected(faults: &mut Vec<Branches>) -> Option<Vec<Branches>> {
    let mut group = vec![faults.pop()?];
    let mut branches = group[0].clone();
    loop {
        let joined = Vec::from_iter(faults.extract_if(.., |fault| !fault.is_disjoint(&branches)));
        if joined.is_empty() {
            return Some(group);
        }
        branches.extend(joined.iter().flatten());
        group.extend(joined);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rules::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_choice_is_the_best_of_all_sets(
            faults in prop::collection::vec(prop::collection::btree_set(0..8usize, 1..4), 0..10),
            parents in prop::collection::vec(0..24usize, 8),
        ) {
            let mut beneath: Vec<Branches> = Vec::new();
            for (branch, parent) in parents.into_iter().enumerate() {
                beneath.push(if parent < branch { &beneath[parent] | &[parent].into() } else { Branches::new() });
            }
            let sets = (0..256).map(|bits| Branches::from_iter((0..8).filter(|branch| bits >> branch & 1 == 1)));
            let best = sets
                .filter(|set| set.iter().all(|&branch| beneath[branch].is_subset(set)))
                .filter(|set| !faults.iter().any(|fault| fault.is_subset(set)))
                .min_by_key(|set| (Reverse(set.len()), set.clone()));
            prop_assert_eq!(choose(&beneath, &faults), Vec::from_iter(best.unwrap()));
        }
    }

    #[test]
    fn a_tangle_too_large_to_search_still_gets_a_choice_to_which_nothing_can_be_added() {
        let mut rng = fastrand::Rng::with_seed(1);
        let faults = Vec::from_iter((0..900).map(|_| Branches::from_iter(rng.choose_multiple(0..200, 2))));
        let chosen = Branches::from_iter(choose(&vec![Branches::new(); 200], &faults));
        for branch in 0..200 {
            let with_it = &chosen | &[branch].into();
            assert_eq!(faults.iter().any(|fault| fault.is_subset(&with_it)), !chosen.contains(&branch));
        }
    }
}
