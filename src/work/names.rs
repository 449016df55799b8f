//! Finding the names that collide although git merges them, who has a number, and which number is free.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::branch::CurrentBranch;
use super::list::{Side, Work, WorkList};
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::{Merges, Trees};
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::names::{Additions, NameClash, NameFault};
use crate::rules::data::numbering::Numbered;
use crate::rules::data::path::{PathKey, RepoPath, distinct};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::{Merging, Verdict};
use crate::sys::files;

/// The most numbers that are reserved at once. Whoever else adds to a sequence begins with the lowest.
const MOST_RESERVED: usize = 20;

/// The directories of a target's tree, each of which is read once.
pub(super) struct Directories<'t> {
    trees: &'t Trees<'t>,
    tree: ObjectId,
    /// The tree that the work's author had before them.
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

    fn listing(&mut self, dir: &str) -> Result<&[String]> {
        if !self.listings.contains_key(dir) {
            let paths = self.trees.names_in(self.tree, dir)?.iter().map(|name| joined(dir, name)).collect();
            self.listings.insert(dir.to_owned(), paths);
        }
        Ok(&self.listings[dir])
    }

    /// Finds the new item that a file at `path` would add to one of the target's sequences. That is the file, or a
    /// directory that it is in. A file of another kind than an item that its author has seen goes with that item, as a
    /// picture does with a decision record.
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
    fn repeats_of(&mut self, new: Numbered<'_>) -> Result<Vec<String>> {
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
        let mut items: Vec<Numbered<'_>> = Vec::new();
        let mut numbered = Vec::new();
        let mut taken = Vec::new();
        for path in files.iter().take(MOST_JUDGED) {
            let is_known = |found: Numbered<'_>| items.last().is_some_and(|item| item.goes_with(found));
            if !Numbered::all_in(path).any(is_known)
                && let Some(item) = self.new_item(path)?
            {
                items.push(item);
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

impl CurrentBranch<'_> {
    /// Lists the paths that reserve the numbers which files at `paths` would add to the target's sequences.
    pub fn numbers_for(&self, merges: &Merges<'_>, paths: &[impl AsRef<str>]) -> Result<Vec<RepoPath>> {
        let mut paths =
            paths.iter().map(AsRef::as_ref).filter(|path| Numbered::all_in(path).next().is_some()).peekable();
        let Some(target) = paths.peek().map(|_| self.target(merges)).transpose()?.flatten() else {
            return Ok(Vec::new());
        };
        let mut directories =
            Directories::of(&merges.trees, target.tree, self.tip()?.and_then(|tip| merges.trees.of(tip).ok()));
        let mut items = Vec::new();
        for path in paths {
            items.extend(directories.new_item(path)?);
        }
        items.sort_by_key(|item| item.value());
        let numbers = items.into_iter().filter_map(|item| RepoPath::parse(&item.to_reserve()).ok());
        Ok(distinct(numbers).into_iter().take(MOST_RESERVED).collect())
    }
}

/// A number that a new file cannot have.
pub struct TakenNumber {
    /// The new file or directory.
    pub path: String,
    pub by: Taker,
    pub next: String,
}

/// Who has a number.
pub enum Taker {
    /// The target branch of this name, in the file or directory at this path.
    Target(String, String),
    Reservation(Box<Reservation>),
    Work(Box<Version>),
}

pub(super) fn numbers_of(version: &Version) -> impl Iterator<Item = Numbered<'_>> {
    version.outline.iter().flat_map(|outline| outline.added.numbers())
}

/// Lists the numbers that a reservation has.
pub(super) fn reserved_numbers(tip: &Reservation) -> impl Iterator<Item = Numbered<'_>> {
    tip.footprint().iter().filter_map(|path| Numbered::reserved_as(path.as_str()))
}

impl<'a> WorkList<'a> {
    /// Lists the names that collide between two sides. What is in a commit that both have belongs to neither.
    pub(super) fn name_clashes(&self, ours: &Side<'a>, theirs: &Side<'a>) -> Result<Merging> {
        let Ok(own) = &ours.version.outline else { return Ok(Merging::default()) };
        let mut found = match &theirs.version.outline {
            _ if theirs.is_target => own.added.taken.clone(),
            Ok(other) => own.added.clashes_with(&other.added),
            Err(_) => Vec::new(),
        };
        if !found.is_empty()
            && let Some(&common) = ours.version.shared_with(&theirs.version).first()
        {
            let trees = &self.merges()?.trees;
            let tree = trees.of(common)?;
            found.retain(|clash| {
                [&clash.ours, &clash.theirs].iter().all(|path| matches!(trees.at(tree, path), Ok(None)))
            });
        }
        for clash in found.iter_mut().filter(|clash| clash.reason == NameFault::Number) {
            clash.next_number = Numbered::of(&clash.ours).map(|taken| self.next_number(taken, own.onto)).transpose()?;
        }
        Ok(Merging::of_names(found))
    }

    /// Lists our numbers that `theirs` has reserved, without showing a file for them.
    pub(super) fn reserved_clashes(&self, ours: &Work<'a>, theirs: &Work<'a>) -> Result<Merging> {
        let mut found = Vec::new();
        for number in theirs.reservation.iter().filter(|tip| tip.is_held(self.now)).flat_map(reserved_numbers) {
            let is_shown = self
                .sides(theirs)?
                .iter()
                .flat_map(|side| numbers_of(&side.version))
                .any(|item| item.has_number_of(number));
            let Some(Ok(own)) = self.sides(ours)?.first().filter(|_| !is_shown).map(|side| &side.version.outline)
            else {
                continue;
            };
            for item in own.added.numbers().filter(|item| item.has_number_of(number)) {
                let next_number = Some(self.next_number(item, own.onto)?);
                found.push(NameClash { next_number, ..NameClash::new(NameFault::Number, item.path, number.path) });
            }
        }
        Ok(Merging::of_names(found))
    }

    /// Whether nobody has reserved a `number` of our `files`, and somebody else's pushed branch has another item with
    /// it.
    pub fn is_pushed_elsewhere(&self, number: &RepoPath, files: &[String]) -> Result<bool> {
        let Some((number, (target, _))) = Numbered::reserved_as(number.as_str()).zip(self.own_target()?) else {
            return Ok(false);
        };
        let is_ours =
            |item: Numbered<'_>| files.iter().flat_map(|file| Numbered::all_in(file)).any(|own| own.goes_with(item));
        let holds =
            |work: &Work<'_>| work.reservation.iter().flat_map(reserved_numbers).any(|held| held.has_number_of(number));
        if self.all().any(holds) {
            return Ok(false);
        }
        let pushed = self.others.iter().flat_map(|work| &work.pushed);
        let rivals = pushed.filter(|version| !version.is_from_fork && version.target == target);
        Ok(rivals.flat_map(numbers_of).any(|item| item.has_number_of(number) && !is_ours(item)))
    }

    /// Compares our own names with the target's, which is returned too. This starts no git process, so uncommitted files
    /// count only if they have been listed already.
    pub fn names_against_target(&self) -> Result<Option<(Version, Merging)>> {
        let Some(local) = &self.own.local else { return Ok(None) };
        let own = match local.branch.status.get() {
            Some(_) => self.sides(&self.own)?.first().cloned(),
            None => local.committed(self)?.cloned().map(Side::committed),
        };
        let has_any = |side: &Side<'_>| side.version.outline.iter().any(|outline| !outline.added.taken.is_empty());
        let Some(own) = own.filter(has_any) else { return Ok(None) };
        let target = self.target_of(&self.own)?;
        let Some(target) = self.sides(&target)?.first() else { return Ok(None) };
        Ok(Some((target.version.clone(), self.name_clashes(&own, target)?)))
    }

    /// Finds the number to use in place of `taken`: the next that the tree `target`, all work and all reservations lack.
    fn next_number(&self, taken: Numbered<'_>, target: ObjectId) -> Result<String> {
        let mut used = BTreeSet::new();
        for work in self.all() {
            let sides = work.sides.get().into_iter().flatten().map(|side| &side.version);
            let reserved = work.reservation.iter().filter(|tip| tip.is_held(self.now)).flat_map(reserved_numbers);
            let on_disk = work.local.as_ref().map(|local| listing_on_disk(&local.branch.checkout.top, taken.dir));
            let numbers = work.pushed.iter().chain(sides).flat_map(numbers_of).chain(reserved);
            used.extend(numbers.filter(|number| taken.counts_with(*number)).map(Numbered::value));
            used.extend(taken.sequence_in(&on_disk.unwrap_or_default()).map(Numbered::value));
        }
        // A recent branch that no worktree has checked out is in no list of work, but it will be merged too.
        let trees = &self.merges()?.trees;
        let repo = &self.checkout.repo;
        let since = self.surveyor()?.recent_since()?;
        let read_branches = || -> Result<Vec<ObjectId>> {
            let mut recent = Vec::new();
            for (_, tip) in repo.refs(&Remote::head(""))? {
                recent.extend(
                    repo.commit(tip)?.filter(|commit| commit.committed_at >= Some(since)).map(|commit| commit.tree),
                );
            }
            Ok(recent)
        };
        for &tree in self.recent_trees.get_or_try_init(read_branches)? {
            let listing = Directories::of(trees, tree, None).listing(taken.dir).map(<[_]>::to_vec);
            used.extend(taken.sequence_in(&listing.unwrap_or_default()).map(Numbered::value));
        }
        Ok(taken.next_free(Directories::of(trees, target, None).listing(taken.dir)?, &used))
    }

    /// Adds to the verdict on `rival` what to make of each number that it has reserved. Work that has the rival's own
    /// file is built on theirs. Any other needs another number.
    pub(super) fn with_numbers(&self, mut verdict: Verdict, rival: &Reservation) -> Result<Verdict> {
        for number in reserved_numbers(rival) {
            let Some(target) = self.own_target()? else { break };
            let items_of = |work: &Work<'a>| -> Result<Vec<String>> {
                let all = self.sides(work)?.iter().flat_map(|side| numbers_of(&side.version));
                Ok(all.filter(|item| item.has_number_of(number)).map(|item| item.path.to_owned()).collect())
            };
            let theirs = self.work_of(rival).map_or(Ok(Vec::new()), items_of)?;
            let is_inherited = !theirs.is_empty() && items_of(&self.own)? == theirs;
            let next = if is_inherited { None } else { Some(self.next_number(number, target.1)?) };
            verdict.numbers.insert(PathKey::new(number.path), next);
        }
        Ok(verdict)
    }

    /// Returns the name and the tree of our own work's target.
    fn own_target(&self) -> Result<Option<(&str, ObjectId)>> {
        let Some(local) = &self.own.local else { return Ok(None) };
        Ok(local.branch.target(self.merges()?)?.map(|target| (target.name.as_str(), target.tree)))
    }

    /// Finds those of `paths`, which are about to be created, whose number somebody else has. A pull request from a
    /// fork has no say, because anybody can open one.
    pub fn taken_numbers(&self, paths: &[RepoPath]) -> Result<Vec<TakenNumber>> {
        let Some((target, tree)) = self.own_target()? else { return Ok(Vec::new()) };
        let trees = &self.merges()?.trees;
        let top = &self.checkout.top;
        let head = self.head_tree(self.checkout);
        let is_removed = |path: &String| {
            !top.join(path).exists() && head.is_some_and(|head| matches!(trees.at(head, path), Ok(Some(_))))
        };
        let mut directories = Directories::of(trees, tree, head);
        let mut found = Vec::new();
        for path in paths {
            let Some(new) = directories.new_item(path.as_str())? else { continue };
            if new.sequence_in(&listing_on_disk(top, new.dir)).any(|own| new.goes_with(own)) {
                continue;
            }
            let in_target = directories.repeats_of(new)?.into_iter().find(|old| !is_removed(old));
            let mut by = in_target.map(|old| Taker::Target(target.to_owned(), old));
            for work in &self.others {
                let mut versions = self.sides(work)?.iter().map(|side| &side.version);
                let has_it = |version: &&Version| {
                    !version.is_from_fork && version.target == target && numbers_of(version).any(|old| new.repeats(old))
                };
                let is_reserved = |tip: &&Reservation| {
                    tip.is_held(self.now) && reserved_numbers(tip).any(|number| new.has_number_of(number))
                };
                let reservation = work.reservation.as_ref().filter(is_reserved);
                by = by
                    .or(reservation.map(|tip| Taker::Reservation(Box::new(tip.clone()))))
                    .or(versions.find(has_it).map(|version| Taker::Work(Box::new(version.clone()))));
            }
            if let Some(by) = by {
                found.push(TakenNumber { path: new.path.to_owned(), by, next: self.next_number(new, tree)? });
            }
        }
        Ok(found)
    }
}
