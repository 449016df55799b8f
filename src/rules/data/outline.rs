//! Where one version of some work can meet other work in a merge. Most pairs meet nowhere, and need no merge at all.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::names::Additions;
use super::shared::directories_above;
use crate::object::ObjectId;

/// The trees that a version is merged with, and the paths that the merge can involve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    /// The tree of the newest commit.
    pub tree: ObjectId,
    /// The tree that the work's changes are measured from, which is its merge base with the target.
    pub start: ObjectId,
    /// The target's tree as it is now.
    pub onto: ObjectId,
    /// The files that the work changes, and the directories that it may empty. Git takes such a directory for moved,
    /// and then objects to a file that other work adds to it.
    pub reach: BTreeSet<String>,
    /// The files that the work changes, and the directories that it adds to, which the target has removed since. Git
    /// may follow a rename from there to any path that `start` lacks.
    pub displaced: BTreeSet<String>,
    pub added: Additions,
    /// Whether the work changes a `.gitattributes`, and so perhaps how any file merges after it.
    pub changes_attributes: bool,
}

impl Outline {
    /// Whether merging one of the two can change how the other merges, given that they share no unmerged commit.
    pub fn may_meet(&self, other: &Self) -> bool {
        let reaches_anywhere = |side: &Self| side.changes_attributes || !side.displaced.is_empty();
        let both_change_something = !self.reach.is_empty() && !other.reach.is_empty();
        both_change_something
            && (reaches_anywhere(self)
                || reaches_anywhere(other)
                || meeting_paths(&self.reach, &other.reach).next().is_some())
    }
}

/// Lists the paths of the smaller set that the other set has too, or has something above or beneath.
pub fn meeting_paths<'a>(a: &'a BTreeSet<String>, b: &'a BTreeSet<String>) -> impl Iterator<Item = &'a String> {
    let (smaller, larger) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    smaller.iter().filter(move |path| meets(larger, path))
}

/// Whether any of `paths` is `path`, or lies above or beneath it.
pub fn meets(paths: &BTreeSet<String>, path: &str) -> bool {
    touches(paths, path) || directories_above(path).any(|dir| paths.contains(dir))
}

/// Whether any of `files` is `path` or lies beneath it.
pub fn touches(files: &BTreeSet<String>, path: &str) -> bool {
    let below = format!("{path}/");
    files.contains(path) || files.range(below.clone()..).next().is_some_and(|file| file.starts_with(&below))
}
