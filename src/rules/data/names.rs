//! The collisions that git merges in silence: two new files with one number, or with names that differ only in case.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::numbering::Numbered;
use super::path::PathKey;
use super::shared::directories_above;

// Why two paths cannot both be merged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NameFault {
    Number,
    Case,
}

// Two paths that have the same number, or that differ only in letter case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NameClash {
    pub reason: NameFault,
    pub ours: String,
    pub theirs: String,
    /// The next number that no work and no reservation has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_number: Option<String>,
}

impl NameClash {
    pub fn new(reason: NameFault, ours: &str, theirs: &str) -> Self {
        Self { reason, ours: ours.to_owned(), theirs: theirs.to_owned(), next_number: None }
    }

    pub fn has(&self, path: &str) -> bool {
        self.ours == path || self.theirs == path
    }
}

/// Returns those of the conflicting `files` that git itself cannot merge, which are all but those of `names`.
pub fn apart_from_names<'f>(files: &'f [String], names: &[NameClash]) -> Vec<&'f String> {
    files.iter().filter(|file| !names.iter().any(|clash| clash.has(file))).collect()
}

/// The names that one version of some work adds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Additions {
    pub files: BTreeSet<String>,
    /// The new files and directories that take a number which the target has not used, one for each item.
    pub numbered: Vec<String>,
    /// The new names that collide with the target's.
    pub taken: Vec<NameClash>,
    #[serde(skip)]
    by_key: OnceLock<BTreeMap<PathKey, String>>,
}

impl Additions {
    pub fn of(files: BTreeSet<String>) -> Self {
        Self { files, ..Self::default() }
    }

    pub fn numbers(&self) -> impl Iterator<Item = Numbered<'_>> {
        self.numbered.iter().filter_map(|path| Numbered::of(path))
    }

    /// Finds the new file that a system which ignores case would take for `path`, or for a directory above it.
    pub fn twin_of(&self, path: &str) -> Option<&str> {
        let by_key =
            self.by_key.get_or_init(|| self.files.iter().map(|file| (PathKey::new(file), file.clone())).collect());
        let mut spellings = directories_above(path).skip(1).chain([path]).filter(|_| !by_key.is_empty());
        spellings.find_map(|own| by_key.get(&PathKey::new(own)).map(String::as_str).filter(|twin| *twin != own))
    }

    /// Lists the names of ours that collide with those of `other`.
    pub fn clashes_with(&self, other: &Self) -> Vec<NameClash> {
        let mut found = Vec::new();
        for ours in self.numbers() {
            let theirs = other.numbers().find(|theirs| ours.repeats(*theirs));
            found.extend(theirs.map(|theirs| NameClash::new(NameFault::Number, ours.path, theirs.path)));
        }
        let from_ours = self.files.iter().filter_map(|ours| Some((ours.as_str(), other.twin_of(ours)?)));
        let from_theirs = other.files.iter().filter_map(|theirs| Some((self.twin_of(theirs)?, theirs.as_str())));
        let twins = BTreeSet::from_iter(from_ours.chain(from_theirs));
        found.extend(twins.into_iter().map(|(ours, theirs)| NameClash::new(NameFault::Case, ours, theirs)));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_in_case_collide_unless_both_are_directories() {
        let adding = |file: &str| Additions::of([file.to_owned()].into());
        for (ours, theirs, collides) in [
            ("docs/Guide.md", "Docs/guide.md", true),
            ("É.md", "e\u{301}.md", true),
            ("Build", "build/a", true),
            ("build/a", "Build", true),
            ("Docs/a", "docs/b", false),
            ("docs/a", "docs/a", false),
        ] {
            assert_eq!(adding(ours).clashes_with(&adding(theirs)).len(), usize::from(collides), "{ours} {theirs}");
        }
    }
}
