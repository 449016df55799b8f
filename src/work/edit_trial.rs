//! Trying an edit before it is made: the verdicts on our work as it would be, against those on our work as it is.

use chrono::Utc;

use super::compare::Comparing;
use super::list::{Work, WorkList};
use super::local_branch::LocalBranch;
use super::sides::Side;
use crate::error::Result;
use crate::git::{BlobWriter, Uncommitted};
use crate::rules::data::collision::Collision;
use crate::rules::data::flight::Version;
use crate::rules::data::outline::meets;
use crate::rules::data::path::{RepoPath, uncovered};
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::rewrite::Rewrite;
use crate::rules::data::verdict::Verdict;
use crate::rules::news::Conflict;

/// A conflict that an edit would begin.
pub struct Clash {
    pub conflict: Conflict,
    /// Whether a model may be shown the other side's lines.
    pub may_quote: bool,
    /// The live reservation that protects the other work from this edit, if one does.
    pub reservation: Option<Reservation>,
    /// Whether this clone's own copy of the target already has that work, so that there is nothing to wait for.
    pub is_merged_here: bool,
    /// Whether the other work has uncommitted changes to the files.
    pub is_uncommitted: bool,
    /// Whether the conflict is with the target branch, and no unmerged work.
    pub is_with_target: bool,
    /// The edit's own files, if the conflict is in none of them. One side has then renamed a file.
    pub edited_as: Vec<String>,
}

/// What trying an edit showed.
#[derive(Default)]
pub struct EditTrial {
    pub clashes: Vec<Clash>,
    /// The work for which it cannot be told whether the edit conflicts with it.
    pub unjudged: Vec<Version>,
    /// The reservations with whose work no merge could be made.
    pub untried: Vec<RecordId>,
}

impl<'a> LocalBranch<'a> {
    /// Returns this branch as it will be once its worktree has made these edits.
    pub(super) fn after(&self, rewrites: &[&Rewrite], list: &WorkList<'a>) -> Result<Self> {
        let repo = &self.branch.checkout.repo;
        let trees = &list.merges()?.trees;
        let tree = repo.resolve("HEAD")?.map(|head| trees.of(head)).transpose()?;
        let writer = BlobWriter::of(repo, list.scratch()?);
        let mut changes = self.branch.on_disk()?.to_vec();
        for Rewrite { path, after, .. } in rewrites {
            let path = path.as_str();
            let committed = tree.map(|tree| trees.file(tree, path)).transpose()?.flatten();
            let blob = after.as_ref().map(|text| writer.text(path, text)).transpose()?;
            changes.retain(|change| change.path() != path);
            if blob != committed.map(|file| file.id) {
                let mode = committed.filter(|file| file.is_regular()).map_or(0o100_644, |file| file.mode);
                changes.push(Uncommitted::stored(path, blob.map(|blob| (mode, blob))));
            }
        }
        Ok(self.on(self.branch.clone().with_changes(changes)))
    }
}

impl<'a> WorkList<'a> {
    /// Tries an edit of our own worktree against all other work. Returns `None` if our work cannot be merged just now,
    /// as in the middle of a rebase that has stopped at a conflict.
    pub fn try_edit(&self, rewrites: &[Rewrite]) -> Result<Option<EditTrial>> {
        let repo = &self.checkout.repo;
        let Some(local) = self.own.local.as_ref().filter(|local| local.tip.is_some()) else { return Ok(None) };
        if repo.is_amid_operation() && !repo.unmerged()?.is_empty() {
            return Ok(None);
        }
        let is_in_focus = |path: &str| self.focus.as_ref().is_none_or(|focus| focus.contains(path));
        // Any file that is written may be the new name of one that is deleted.
        let may_move = rewrites.iter().any(|rewrite| rewrite.after.is_none() && is_in_focus(rewrite.path.as_str()))
            || local.branch.on_disk()?.iter().any(Uncommitted::is_deleted);
        let rewrites = rewrites.iter().filter(|rewrite| rewrite.before != rewrite.after);
        let rewrites = Vec::from_iter(rewrites.filter(|rewrite| may_move || is_in_focus(rewrite.path.as_str())));
        let may_meet = |side: &Side<'_>| match (&side.version.outline, &self.focus) {
            (Ok(outline), Some(focus)) => {
                !outline.displaced.is_empty() || focus.iter().any(|path| meets(&outline.reach, path))
            }
            _ => true,
        };
        let mut trial = EditTrial::default();
        let mut others = Vec::new();
        for other in self.others.iter().filter(|_| !rewrites.is_empty()) {
            others.extend(self.sides(other)?.iter().any(may_meet).then_some(other));
        }
        let target = self.target_of(&self.own)?;
        if let Some(Ok(own)) = local.committed(self)?.map(|own| &own.outline) {
            let trees = &self.merges()?.trees;
            let has_moved = |rewrite: &&Rewrite| trees.differ_at(own.start, own.onto, rewrite.path.as_str());
            others.extend(rewrites.iter().any(|rewrite| has_moved(rewrite).unwrap_or(true)).then_some(&target));
        }
        if others.is_empty() {
            return Ok(Some(trial));
        }

        let edited = Work::default();
        let on_disk = local.after(&rewrites, self)?.sides(self)?.pop();
        edited.sides.get_or_init(|| on_disk.into_iter().collect());
        let how = Comparing { shows_lines: true, network: None };
        let mut troubled = Vec::new();
        let pairs = Vec::from_iter(others.iter().map(|&other| (&edited, other)));
        for (other, after) in others.into_iter().zip(self.compare(&pairs, how)?) {
            let after = self.checkout.without_shared_files(after)?;
            trial.untried.extend(other.record().filter(|_| after.gap.is_some()).cloned());
            if !after.merging.conflicts.is_empty() || after.is_incomplete() {
                troubled.push((other, after));
            }
        }
        let pairs = Vec::from_iter(troubled.iter().map(|&(other, _)| (&self.own, other)));
        for ((other, after), before) in troubled.into_iter().zip(self.compare(&pairs, how)?) {
            let Some(side) = self.sides(other)?.first() else { continue };
            let is_theirs = |rewrite: &&Rewrite| after.theirs.contains(rewrite.path.as_str());
            if !after.merging.unjudged.is_subset(&before.merging.unjudged)
                || (after.gap.is_some() && rewrites.iter().any(is_theirs))
            {
                trial.unjudged.push(side.version.clone());
            }
            trial.clashes.extend(self.clash(other, side, &before, after, &rewrites)?);
        }
        Ok(Some(trial))
    }

    /// Describes what an edit adds to the conflicts with `other`, whose freshest version is `side`.
    fn clash(
        &self,
        other: &Work<'a>,
        side: &Side<'a>,
        before: &Verdict,
        after: Verdict,
        rewrites: &[&Rewrite],
    ) -> Result<Option<Clash>> {
        let places_in = |all: &[Collision], file: &String| all.iter().filter(|place| place.path == *file).count();
        let is_new =
            |file: &String| !before.merging.conflicts.contains(file) && !before.merging.unjudged.contains(file);
        let has_spread =
            |file: &String| places_in(&after.merging.collisions, file) > places_in(&before.merging.collisions, file);
        let files =
            Vec::from_iter(after.merging.conflicts.iter().filter(|file| is_new(file) || has_spread(file)).cloned());
        if files.is_empty() {
            return Ok(None);
        }
        // Anybody can open a pull request from a fork, even in a holder's name.
        let is_from_fork = other.pushed.iter().any(|version| version.is_from_fork) && other.local.is_none();
        let reservation = other.reservation.as_ref().filter(|tip| tip.is_held(Utc::now()) && !is_from_fork);
        if reservation.is_none() && self.is_own_elsewhere(other, false)? {
            return Ok(None);
        }
        let private = self.private_among(other, side, &files)?;
        let mut conflict =
            Conflict { files: files.clone(), ..Conflict::with(side.version.clone(), after.merging.clone()) };
        conflict.places.retain(|place| files.contains(&place.path));
        conflict.names.retain(|clash| files.contains(&clash.ours));
        let edited = Vec::from_iter(rewrites.iter().map(|rewrite| rewrite.path.as_str().to_owned()));
        let is_elsewhere = conflict.names.is_empty() && !edited.iter().any(|path| files.contains(path));
        // Work that conflicts has not been merged, whatever else has changed its files.
        let unmerged = |tip: &Reservation| match tip.work {
            MergeState::Doubtful(_) => Reservation { work: MergeState::Unknown, ..tip.clone() },
            _ => tip.clone(),
        };
        let is_theirs = |file: &&String| conflict.names.iter().all(|clash| clash.ours != **file);
        let is_protected = files.iter().filter(is_theirs).any(|file| is_new(file) && !private.contains(file));
        Ok(Some(Clash {
            is_merged_here: side.dirty.is_none() && self.is_in_local_target(&side.version, None),
            reservation: reservation.filter(|_| is_protected).map(unmerged),
            is_uncommitted: side.uncommitted().iter().any(|change| files.contains(&change.path())),
            may_quote: !is_from_fork && private.is_empty(),
            is_with_target: side.is_target,
            edited_as: if is_elsewhere { edited } else { Vec::new() },
            conflict,
        }))
    }

    /// Finds those of `files` that another worktree neither tracks nor has reserved. They may never be committed.
    fn private_among(&self, other: &Work<'a>, side: &Side<'a>, files: &[String]) -> Result<Vec<String>> {
        let (Some(branch), Ok(outline)) = (&side.dirty, &side.version.outline) else { return Ok(Vec::new()) };
        let trees = &self.merges()?.trees;
        let is_new = |file: &&String| {
            side.uncommitted().iter().any(|change| change.path() == **file)
                && !matches!(trees.file(outline.tree, file), Ok(Some(_)))
        };
        let new = Vec::from_iter(files.iter().filter(is_new).filter_map(|file| RepoPath::parse(file).ok()));
        let reserved = other.reservation.as_ref().map_or(&[][..], Reservation::footprint);
        let untracked = branch.checkout.repo.index().untracked_among(&uncovered(&new, reserved))?;
        Ok(untracked.iter().map(|path| path.as_str().to_owned()).collect())
    }
}
