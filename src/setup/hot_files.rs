//! The changelogs and lock files that most changes touch, and the attribute lines that would share them.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::last_fetch::{DefaultBranch, Trees};
use crate::rules::data::path::RepoPath;
use crate::rules::data::shared::{ATTRIBUTE, is_bookkeeping};
use crate::workspace::Checkout;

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
    /// Finds the files that are worth sharing. A busy source file is never one: it needs protection most of all.
    pub fn find(checkout: &Checkout) -> Result<Self> {
        let repo = &checkout.repo;
        let trees = Trees::new(repo);
        let default_branch = DefaultBranch::require(checkout)?;
        let mut counts = BTreeMap::<String, usize>::new();
        let mut changes = 0;
        let mut newer = repo.commit(default_branch.commit)?;
        // A shallow or a treeless clone has less to read.
        while let Some(commit) = newer.filter(|_| changes < CHANGES_READ)
            && let Some(&parent) = commit.parents.first()
            && let Some(parent) = repo.commit(parent)?
            && let Ok(changed) = trees.changed(parent.tree, commit.tree)
        {
            for path in changed.into_iter().filter(|path| is_bookkeeping(path)) {
                *counts.entry(path).or_default() += 1;
            }
            changes += 1;
            newer = Some(parent);
        }
        counts.retain(|_, count| *count >= FEWEST_CHANGES.max(changes.div_ceil(10)));
        let shared = checkout.shared_among(counts.keys())?;
        let exists = |path: &str| matches!(trees.at(default_branch.tree, path), Ok(Some(_)));
        counts.retain(|path, _| !shared.contains(path) && !shared.is_exclusive(path) && exists(path));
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
