//! Finding the names that collide although git merges them, who has a number, and which number is free.

use std::collections::BTreeSet;

use super::branch::CurrentBranch;
use super::directories::{Directories, listing_on_disk};
use super::list::{Work, WorkList};
use super::sides::Side;
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::Merges;
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::names::{NameClash, NameFault};
use crate::rules::data::numbering::Numbered;
use crate::rules::data::path::{PathKey, RepoPath, distinct};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::{Merging, Verdict};

/// The most numbers that are reserved at once. Whoever else adds to a sequence begins with the lowest.
const MOST_RESERVED: usize = 20;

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
fn reserved_numbers(tip: &Reservation) -> impl Iterator<Item = Numbered<'_>> {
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

    /// Lists our numbers that `theirs` has reserved but has no file for yet.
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

    /// Whether somebody else's pushed branch uses `number` for an item other than ours, which is among `files`. This is
    /// false if anybody has reserved the number.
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
