//! Who else is at some paths: the work that changes them, and the reservations that have them under an earlier name.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::focus::Expected;
use super::list::{Work, WorkList};
use super::local_branch::LocalBranch;
use super::sides::Side;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::last_fetch::Merges;
use crate::object::{Kind, ObjectId};
use crate::rules::data::flight::Version;
use crate::rules::data::lease::KEPT;
use crate::rules::data::lines::{Edits, split_lines};
use crate::rules::data::outline::{Outline, meets};
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::PathIndex;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::shared::directories_above;
use crate::workspace::FILE_LIMIT;

/// The most files that have gone from the target, for one piece of work, that are compared with a new file.
const MOST_COMPARED: usize = 32;

/// Other work that changes some of the paths that were asked about.
pub struct Changing<'w, 'a> {
    pub work: &'w Work<'a>,
    /// The freshest of its versions that changes them.
    pub version: &'w Version,
    pub files: Vec<String>,
}

impl<'a> WorkList<'a> {
    /// Lists the other work that changes any of `paths`, or any file at all if that is `None`. Shared files are left
    /// out, and so are the changes that our own work has too, and work for another target.
    ///
    /// This runs before every edit of an agent's. It starts git only for a worktree that seems to have changed a path.
    pub fn changing(&self, paths: Option<&[&str]>) -> Result<Vec<Changing<'_, 'a>>> {
        let index = paths.map(PathIndex::new);
        let mut candidates = Vec::new();
        for work in &self.others {
            if self.may_change(work, paths, index.as_ref())? {
                candidates.push(work);
            }
        }
        self.read_worktrees(candidates.iter().copied());
        let mut found = Vec::new();
        for work in candidates {
            let mut changing: Option<Changing<'_, 'a>> = None;
            for side in self.sides(work)? {
                let version = &side.version;
                if self.own_commits()?.is_some_and(|own| own.has_other_target_than(version)) {
                    continue;
                }
                let mut files = self.not_inherited(side, self.changed_among(version, paths, index.as_ref())?)?;
                let shared = self.checkout.shared_among(&files)?;
                files.retain(|file| !shared.contains(file));
                if !files.is_empty() {
                    let all = &mut changing.get_or_insert(Changing { work, version, files: Vec::new() }).files;
                    files.retain(|file| !all.contains(file));
                    all.extend(files);
                }
            }
            found.extend(changing);
        }
        Ok(found)
    }

    fn own_commits(&self) -> Result<Option<&Version>> {
        Ok(self.own.local.as_ref().map(|local| local.committed(self)).transpose()?.flatten())
    }

    /// Keeps those of the `files` that `side` changes beyond the commits that our own work is built on.
    pub(super) fn not_inherited(&self, side: &Side<'a>, mut files: Vec<String>) -> Result<Vec<String>> {
        let version = &side.version;
        let (Some(own), Ok(outline)) = (self.own_commits()?, &version.outline) else { return Ok(files) };
        let has_all = self.is_replaced_in(own, version) || self.is_in_local_target(version, Some(own));
        let common = if has_all { Some(version.tip) } else { version.shared_with(own).first().copied() };
        let trees = &self.merges()?.trees;
        if let Some(common) = common.map(|commit| trees.of(commit)).transpose()? {
            let uncommitted: BTreeSet<String> = side.uncommitted().iter().map(|change| change.path()).collect();
            files.retain(|file| {
                uncommitted.contains(file) || trees.file(common, file).ok() != trees.file(outline.tree, file).ok()
            });
        }
        Ok(files)
    }

    /// Whether our own work may have changed any of `files`. This starts no git process.
    pub fn own_may_change(&self, files: &[&str]) -> Result<bool> {
        self.may_change(&self.own, Some(files), Some(&PathIndex::new(files)))
    }

    /// Whether some work may change any of `paths`, as far as can be told without asking git about its worktree.
    fn may_change(&self, work: &Work<'a>, paths: Option<&[&str]>, index: Option<&PathIndex>) -> Result<bool> {
        let footprint = work.reservation.as_ref().map_or(&[][..], Reservation::footprint);
        let Some(asked) = paths else { return Ok(true) };
        if footprint.iter().any(|path| is_asked(index, path.as_str())) {
            return Ok(true);
        }
        let mut committed = None;
        if let Some(local) = &work.local {
            if asked.iter().any(|path| local.may_have_edited(path, self)) {
                return Ok(true);
            }
            committed = local.committed(self)?;
        }
        for version in work.pushed.iter().chain(committed) {
            if !self.changed_among(version, paths, index)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lists the files among `paths` that a version changes. That includes a path in a directory which it moves, and
    /// the name that the target has given to one of its files.
    pub(super) fn changed_among(
        &self,
        version: &Version,
        paths: Option<&[&str]>,
        index: Option<&PathIndex>,
    ) -> Result<Vec<String>> {
        let mut files: Vec<String> = version.files.iter().filter(|file| is_asked(index, file)).cloned().collect();
        let Ok(outline) = &version.outline else { return Ok(files) };
        let Outline { reach, displaced, start, onto, .. } = &**outline;
        for &path in paths.unwrap_or_default().iter().filter(|path| !meets(&version.files, path)) {
            let is_in_moved_directory = directories_above(path).any(|dir| reach.contains(dir));
            let gone = displaced.iter().map(String::as_str);
            if is_in_moved_directory
                || (!displaced.is_empty() && former_name(self.merges()?, [*start, *onto], gone, path).is_some())
            {
                files.push(path.to_owned());
            }
        }
        Ok(files)
    }
}

impl Snapshot<'_> {
    /// Finds those of `paths` that other work has reserved under the name that they had before the target renamed them.
    pub fn reserved_under_old_names(&self, paths: &[&str]) -> Result<Vec<Overlap>> {
        let mut found = Vec::new();
        let merges = &self.merges;
        for tip in self.held().filter(|tip| !self.viewer.is_this_copy(tip)) {
            let Some((claim, target)) = tip.claim().and_then(|claim| Some((claim, merges.target_of(claim)?))) else {
                continue;
            };
            let trees = &merges.trees;
            let is_in = |tree, path: &str| matches!(trees.at(tree, path), Ok(Some(_)));
            let existing: Vec<&str> = paths.iter().copied().filter(|path| is_in(target.tree, path)).collect();
            for held in claim.footprint.iter().filter(|held| !existing.is_empty() && !is_in(target.tree, held.as_str()))
            {
                // The holder may have begun from an older commit than the one that they had fetched.
                let mut earlier: Vec<ObjectId> =
                    claim.details.base.and_then(|base| trees.of(base).ok()).into_iter().collect();
                let pushed = merges.branches.tips_for(claim, &self.view.id_rules)?;
                earlier.extend(pushed.iter().filter_map(|branch| target.fork_tree(branch.commit).ok()));
                earlier.extend(target.tree_at(claim.term.claimed_at - KEPT)?);
                let Some(before) = earlier.into_iter().find(|&tree| is_in(tree, held.as_str())) else { continue };
                let gone = match trees.at(before, held.as_str())? {
                    Some((dir, true)) => {
                        let files = trees.diff(Some(dir), None, FILE_LIMIT)?.unwrap_or_default();
                        files.into_iter().map(|file| format!("{}/{}", held.as_str(), file.path)).collect()
                    }
                    _ => vec![held.as_str().to_owned()],
                };
                for &path in &existing {
                    if former_name(merges, [before, target.tree], gone.iter().map(String::as_str), path).is_some() {
                        let by = Arc::new(tip.clone());
                        found.push(Overlap { wanted: path.to_owned(), held: held.clone(), by, trial_result: None });
                    }
                }
            }
        }
        Ok(found)
    }
}

impl LocalBranch<'_> {
    /// Whether `path` may be different on disk from the newest commit. Only a plain file can be ruled out without git.
    pub fn may_have_edited(&self, path: &str, list: &WorkList<'_>) -> bool {
        let expected = |merges: &Merges<'_>| Expected::of(merges, merges.trees.of(self.tip?).ok()?, path).ok();
        !list.merges().ok().and_then(expected).is_some_and(|expected| expected.is_in(&self.branch.checkout.top))
    }
}

/// Whether `file` is among the paths of `index`, or lies above or beneath one. With no index, every file is asked
/// about.
fn is_asked(index: Option<&PathIndex>, file: &str) -> bool {
    index.is_none_or(|index| index.meets(file))
}

/// Finds the file among `gone` that was renamed to `path` between two trees.
pub(super) fn former_name<'g>(
    merges: &Merges<'_>,
    [before, after]: [ObjectId; 2],
    gone: impl Iterator<Item = &'g str>,
    path: &str,
) -> Option<&'g str> {
    let file = |tree, path: &str| merges.trees.file(tree, path).ok().flatten();
    let new = file(after, path).filter(|_| file(before, path).is_none())?;
    let text = |id| {
        let data = merges.checkout.repo.object(id, FILE_LIMIT).ok()??.data_if(Kind::Blob)?;
        Some(String::from_utf8_lossy(&data).into_owned())
    };
    let new_text = text(new.id).unwrap_or_default();
    let new_lines = split_lines(&new_text);
    let mut gone: Vec<&str> = gone.collect();
    gone.sort_by_key(|old| old.rsplit('/').next() != path.rsplit('/').next());
    gone.into_iter().take(MOST_COMPARED).find(|old| {
        let Some(old) = file(before, old) else { return false };
        old.id == new.id || text(old.id).is_some_and(|old| Edits::between(&split_lines(&old), &new_lines).are_slight())
    })
}
