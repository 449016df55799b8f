//! Finding the other work that changes a file, and the lines that it changes. This reads only the disk.

use super::context::Context;
use crate::error::Result;
use crate::last_fetch::{Leaning, Merges, read_commit};
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::lines::{Edits, TheirChange, split_lines};
use crate::rules::data::names::NameClash;
use crate::rules::data::path::PathKey;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::{Merging, Verdict};
use crate::text::Time;
use crate::work::{Comparing, LocalBranch, Source, Work, WorkList};

/// Whose work a version of a file belongs to.
pub struct Whose {
    pub version: Version,
    /// The work's reservation, if that is still held.
    pub reservation: Option<Reservation>,
}

/// Another piece of work's version of a file.
pub struct OtherVersion {
    pub whose: Whose,
    /// The subject and the date of the newest commit that changed the file, unless the version is uncommitted.
    pub commit: Option<(String, Time)>,
    pub source: Source,
    /// Whether the work deletes the file, or renames it.
    pub removes_file: bool,
    /// Whether that may be a rename. Git follows one, so its lines do not show whether there is a conflict.
    pub may_move_file: bool,
    /// Whether the verdict is that our file, as it is saved, does not conflict with this work.
    pub is_clean_as_saved: bool,
    pub changes: Vec<TheirChange>,
}

/// Everything that is needed to mark other people's changes in one file.
#[derive(Default)]
pub struct OtherVersions {
    /// The file as it was when our own work began. All the changes are placed in this text.
    pub base: String,
    pub versions: Vec<OtherVersion>,
    /// The file as it is on disk. While the editor has this text, the verdicts say what conflicts, and not the lines.
    pub saved: Option<String>,
    /// The work that conflicts with the saved file. Perhaps no line shows that, as in a binary or a moved file.
    pub conflicting: Vec<Whose>,
    /// The work, or the target, that has a name with which this file's collides.
    pub names: Vec<(Version, NameClash)>,
}

/// Finds other versions of several files, and reads once what they all need.
pub(super) struct VersionFinder<'w, 'a> {
    work: &'w WorkList<'a>,
    merges: &'w Merges<'a>,
    /// The tree that our own work began from, unless the branch has no commit yet.
    own_start: Option<ObjectId>,
}

impl<'w, 'a> VersionFinder<'w, 'a> {
    pub fn new(work: &'w WorkList<'a>) -> Result<Self> {
        let merges = work.merges()?;
        // During a rebase, the files on disk go with HEAD and not with the branch's old tip.
        let tip = work.checkout.repo.resolve("HEAD")?;
        let placed = tip.and_then(|tip| merges.place(&[tip], &Leaning::default()));
        let own_start = placed.map(|placed| placed.start).or_else(|| merges.trees.of(tip?).ok());
        Ok(Self { work, merges, own_start })
    }

    /// Finds the other versions of the file at `path`.
    pub fn of(&self, path: &str) -> Result<OtherVersions> {
        let repo = &self.merges.checkout.repo;
        let changing = self.work.changing(Some(&[path]))?;
        let mut found = OtherVersions { names: self.names_against(path)?, ..OtherVersions::default() };
        if changing.is_empty() {
            return Ok(found);
        }
        let own_blob = self.own_start.map_or(Some(None), |tree| self.blob(tree, path));
        let base = own_blob.and_then(|blob| Source::Blob(blob).text(repo));
        let base = if base.is_some() && repo.is_converted(path)? { None } else { base };
        let base_lines = base.as_deref().map(split_lines);
        let mut verdicts = vec![Verdict::default(); changing.len()];
        if self.work.own_may_change(&[path])? {
            let pairs: Vec<_> = changing.iter().map(|other| (&self.work.own, other.work)).collect();
            verdicts = self.work.compare(&pairs, Comparing::default())?;
        }
        for (other, verdict) in changing.iter().zip(verdicts) {
            let mut conflicts = verdict.merging.conflicts;
            conflicts.retain(|file| !verdict.merging.names.iter().any(|clash| clash.has(file)));
            let conflicts_as_saved =
                conflicts.contains(path) || (!conflicts.is_empty() && !other.version.files.contains(path));
            if conflicts_as_saved {
                found.conflicting.push(self.whose(other.work, other.version));
            }
            let is_clean_as_saved = !conflicts_as_saved && verdict.gap.is_none();
            for side in self.work.sides(other.work)? {
                let marked = base_lines.as_ref().and_then(|lines| self.compare(other.work, &side.version, path, lines));
                found.versions.extend(marked.map(|version| OtherVersion { is_clean_as_saved, ..version }));
            }
        }
        found.saved = Source::Disk(self.work.checkout.top.join(path)).text(repo);
        Ok(OtherVersions { base: base.clone().unwrap_or_default(), ..found })
    }

    /// Finds the names that collide with `path`, if our own work adds that file.
    fn names_against(&self, path: &str) -> Result<Vec<(Version, NameClash)>> {
        if self.own_start.is_none_or(|tree| self.blob(tree, path) != Some(None)) {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for (other, verdict) in self.work.compare_own(Comparing::default())? {
            found.extend(self.work.sides(other)?.first().map(|side| (side.version.clone(), verdict.merging)));
        }
        self.work.sides(&self.work.own)?;
        found.extend(self.work.names_against_target()?);
        let is_about_it = |clash: &NameClash| PathKey::new(&clash.ours).covers(&PathKey::new(path));
        let of_work =
            |(other, merging): (Version, Merging)| Some((other, merging.names.into_iter().find(is_about_it)?));
        Ok(found.into_iter().filter_map(of_work).collect())
    }

    fn whose(&self, work: &Work<'_>, version: &Version) -> Whose {
        let reservation = work.reservation.clone().filter(|tip| tip.is_held(chrono::Utc::now()));
        Whose { version: version.clone(), reservation }
    }

    /// Returns the blob that `tree` has at `path`, if it has one. Returns `None` if this clone cannot tell.
    fn blob(&self, tree: ObjectId, path: &str) -> Option<Option<ObjectId>> {
        Some(self.merges.trees.file(tree, path).ok()?.map(|file| file.id))
    }

    /// Works out what one version changes in the file. Returns `None` if it changes nothing that can be shown.
    fn compare(&self, work: &Work<'_>, version: &Version, path: &str, own_base: &[&str]) -> Option<OtherVersion> {
        let repo = &self.merges.checkout.repo;
        let trees = &self.merges.trees;
        let outline = version.outline.as_ref().ok().filter(|_| version.files.contains(path))?;
        // Commits that our own work has too are not theirs, as when their branch is stacked on ours.
        let own = self.work.own.local.as_ref().and_then(|local| local.committed(self.work).ok()?);
        let common = own.and_then(|own| trees.of(*version.shared_with(own).first()?).ok());
        let their_base = Source::Blob(self.blob(common.unwrap_or(outline.start), path)?).text(repo)?;
        let committed = Source::Blob(self.blob(outline.tree, path)?);
        let is_edited = |local: &&LocalBranch<'_>| {
            version.worktree.is_some()
                && local.branch.on_disk().is_ok_and(|all| all.iter().any(|change| change.path() == path))
        };
        let edited_in = work.local.as_ref().filter(is_edited);
        let source = edited_in.map_or(committed, |local| Source::Disk(local.branch.checkout.top.join(path)));
        let theirs = source.text(repo)?;

        let their_base = split_lines(&their_base);
        let changes =
            Edits::between(&their_base, &split_lines(&theirs)).as_their_changes(&Edits::between(&their_base, own_base));
        let mut commits =
            version.commits.iter().filter(|_| edited_in.is_none()).filter_map(|&id| read_commit(repo, id).ok()?);
        let newest = commits.find(|commit| {
            let differs = |&parent: &ObjectId| {
                trees.of(parent).and_then(|old| trees.differ_at(old, commit.tree, path)).unwrap_or(true)
            };
            commit.parents.iter().all(differs)
        });
        let commit = newest.map(|commit| (commit.subject.clone(), commit.at));
        let removes_file = !source.exists();
        let may_move_file = removes_file && !outline.added.files.is_empty();
        let whose = self.whose(work, version);
        (!changes.is_empty()).then_some(OtherVersion {
            whose,
            commit,
            source,
            removes_file,
            may_move_file,
            is_clean_as_saved: false,
            changes,
        })
    }
}

/// Reads the whole of another version, for comparing side by side. Returns `None` if it can no longer be read.
pub fn read(context: &Context<'_>, source: &Source) -> Result<Option<String>> {
    Ok(source.text(&context.checkout()?.reading_side_store()?.repo))
}
