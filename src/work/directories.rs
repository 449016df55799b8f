//! How new files stand to the numbers and names that a target's directories already have.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::error::Result;
use crate::last_fetch::Trees;
use crate::object::ObjectId;
use crate::rules::data::names::{Additions, NameClash, NameFault};
use crate::rules::data::numbering::Numbered;
use crate::rules::data::path::PathKey;
use crate::sys::files;

/// The directories of a target's tree, each of which is read once.
pub(super) struct Directories<'t> {
    trees: &'t Trees<'t>,
    tree: ObjectId,
    /// The tree that the work started from.
    seen: ObjectId,
    listings: HashMap<String, Vec<String>>,
    /// For each directory that has been searched without regard to case, its paths by their keys.
    keyed: HashMap<String, Vec<(PathKey, String)>>,
}

fn joined(dir: &str, name: &str) -> String {
    if dir.is_empty() { name.to_owned() } else { format!("{dir}/{name}") }
}

/// Lists the paths that a worktree has in the directory `dir`.
pub(super) fn listing_on_disk(top: &Path, dir: &str) -> Vec<String> {
    let entries = files::entries(&top.join(dir));
    entries.iter().filter_map(|entry| Some(joined(dir, entry.file_name()?.to_str()?))).collect()
}

impl<'t> Directories<'t> {
    pub fn of(trees: &'t Trees<'t>, tree: ObjectId, seen: Option<ObjectId>) -> Self {
        Self { trees, tree, seen: seen.unwrap_or(tree), listings: HashMap::new(), keyed: HashMap::new() }
    }

    pub fn listing(&mut self, dir: &str) -> Result<&[String]> {
        if !self.listings.contains_key(dir) {
            let paths = self.trees.names_in(self.tree, dir)?.iter().map(|name| joined(dir, name)).collect();
            self.listings.insert(dir.to_owned(), paths);
        }
        Ok(&self.listings[dir])
    }

    /// Finds the new item that a file at `path` would add to one of the target's sequences. That is the file, or a
    /// directory that it is in. A file is no new item if the work started with an item of the same number and another
    /// kind: a picture, for example, belongs to its decision record.
    pub fn new_item<'p>(&mut self, path: &'p str) -> Result<Option<Numbered<'p>>> {
        let Self { trees, seen, .. } = *self;
        for found in Numbered::all_in(path) {
            let listing = self.listing(found.dir)?;
            let is_companion = |old: Numbered<'_>| {
                found.has_number_of(old) && !found.has_kind_of(old) && matches!(trees.at(seen, old.path), Ok(Some(_)))
            };
            if !found.sequence_in(listing).any(|old| found.goes_with(old) || is_companion(old))
                && found.is_in_sequence(listing)
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Lists the target's other items that have the number of `new`.
    pub fn repeats_of(&mut self, new: Numbered<'_>) -> Result<Vec<String>> {
        let alike = new.sequence_in(self.listing(new.dir)?).filter(|old| new.repeats(*old));
        Ok(alike.map(|old| old.path.to_owned()).collect())
    }

    /// Lists the target's paths that equal `path` apart from case, including `path` itself.
    fn spellings_of(&mut self, path: &str) -> Result<Vec<String>> {
        let dirs = match path.rsplit_once('/') {
            Some((dir, _)) => self.spellings_of(dir)?,
            None => vec![String::new()],
        };
        let key = PathKey::new(path);
        let mut found = Vec::new();
        for dir in dirs {
            if !self.keyed.contains_key(&dir) {
                let keyed = self.listing(&dir)?.iter().map(|path| (PathKey::new(path), path.clone())).collect();
                self.keyed.insert(dir.clone(), keyed);
            }
            found.extend(self.keyed[&dir].iter().filter(|(other, _)| *other == key).map(|(_, path)| path.clone()));
        }
        Ok(found)
    }

    /// Describes the `files` that some work adds. `is_removed` says whether it takes one of the target's paths away.
    pub fn additions(&mut self, files: BTreeSet<String>, is_removed: impl Fn(&str) -> bool) -> Result<Additions> {
        /// Only the first of a huge number of new files are looked at closely.
        const MOST_JUDGED: usize = 5000;
        let mut last_item: Option<Numbered<'_>> = None;
        let mut numbered = Vec::new();
        let mut taken = Vec::new();
        for path in files.iter().take(MOST_JUDGED) {
            let is_known = |found: Numbered<'_>| last_item.is_some_and(|item| item.goes_with(found));
            if !Numbered::all_in(path).any(is_known)
                && let Some(item) = self.new_item(path)?
            {
                last_item = Some(item);
                let repeats = self.repeats_of(item)?;
                let kept = repeats.iter().find(|old| !is_removed(old));
                taken.extend(kept.map(|old| NameClash::new(NameFault::Number, item.path, old)));
                numbered.extend(repeats.is_empty().then(|| item.path.to_owned()));
            }
            for twin in self.spellings_of(path)? {
                if twin != *path && !is_removed(&twin) {
                    taken.push(NameClash::new(NameFault::Case, path, &twin));
                }
            }
        }
        let mut additions = Additions::of(files);
        (additions.numbered, additions.taken) = (numbered, taken);
        Ok(additions)
    }
}
