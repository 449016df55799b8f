//! The few files that most changes touch, and the attribute lines that would share them.

use std::collections::BTreeMap;

use crate::claim::data::path::RepoPath;
use crate::claim::data::shared::ATTRIBUTE;
use crate::error::Result;
use crate::local::Checkout;
use crate::view::{DefaultBranch, Trees};

const CHANGES_READ: usize = 300;
const MOST_NAMED: usize = 5;
/// A file is hot if it is in this many changes, and in a tenth of those read.
const FEWEST_CHANGES: usize = 5;

pub struct HotFiles {
    /// How many commits of the default branch were read.
    pub changes: usize,
    /// With the number of those that change each, the highest first.
    pub files: Vec<(RepoPath, usize)>,
}

impl HotFiles {
    pub fn find(checkout: &Checkout) -> Result<Self> {
        let (repo, trees, default_branch) =
            (&checkout.repo, Trees::new(&checkout.repo), DefaultBranch::require(checkout)?);
        let (mut counts, mut changes, mut newer) =
            (BTreeMap::<String, usize>::new(), 0, repo.commit(default_branch.commit)?);
        // A shallow or a treeless clone has less to read.
        while let Some(commit) = newer.filter(|_| changes < CHANGES_READ)
            && let Some(parent) = commit.parents.first().map(|&id| repo.commit(id)).transpose()?.flatten()
            && let Ok(changed) = trees.changed(parent.tree, commit.tree)
        {
            changed.into_iter().for_each(|path| *counts.entry(path).or_default() += 1);
            (changes, newer) = (changes + 1, Some(parent));
        }
        counts.retain(|_, count| *count >= FEWEST_CHANGES.max(changes.div_ceil(10)));
        let shared = checkout.shared_among(counts.keys())?;
        counts.retain(|path, _| {
            !shared.contains(path)
                && !shared.is_exclusive(path)
                && matches!(trees.at(default_branch.tree, path), Ok(Some(_)))
        });
        let mut files =
            Vec::from_iter(counts.into_iter().filter_map(|(path, count)| Some((RepoPath::parse(&path).ok()?, count))));
        files.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        files.truncate(MOST_NAMED);
        Ok(Self { changes, files })
    }
}

/// The line of the root `.gitattributes` that shares just this file.
pub fn attribute_line(path: &RepoPath) -> String {
    let literal = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() };
    let pattern = format!("/{}", String::from_iter(path.as_str().chars().map(literal)));
    if pattern.contains(' ') {
        format!("\"{}\" {ATTRIBUTE}", pattern.replace('"', "\\\""))
    } else {
        format!("{pattern} {ATTRIBUTE}")
    }
}
