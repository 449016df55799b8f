//! A list of work that knows the uncommitted changes to only a few paths.
//!
//! The edit hook cannot afford a `git status` in every worktree, which takes longer the more files there are. So it
//! names the paths that it cares about. Each worktree's copy of those is compared with the target's, and if none
//! differs, no other worktree is even opened. Whatever is more than an edit of a plain file is left to `git status`.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use bstr::ByteSlice;

use super::at_paths::former_name;
use super::branch::CurrentBranch;
use super::describe::MOST_PATH_BYTES;
use super::directories::{Directories, listing_on_disk};
use super::list::WorkList;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::git::{BlobWriter, Config, Uncommitted};
use crate::last_fetch::{FileEntry, Merges};
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::numbering::Numbered;
use crate::rules::data::overlap::overlaps;
use crate::rules::data::ownership::Viewer;
use crate::rules::data::path::{PathIndex, PathKey, RepoPath};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::rewrite::{LARGEST_REWRITE, Rewrite};
use crate::sys::files;
use crate::sys::paths::RealPath;
use crate::sys::process::in_parallel;
use crate::workspace::{Checkout, PendingEdit};

/// Up to this many files, reading each is quicker than asking git which have changed.
const FEW_FILES: usize = 100;

/// What a list of work has to know.
#[derive(Default)]
pub struct Focus {
    pub paths: BTreeSet<String>,
    /// Whether to add the files that our own commits change, and our uncommitted files that other work is known to
    /// have changed or reserved.
    pub adds_own_changes: bool,
    /// Whether to add those files of other work that we have deleted, because a new file may be one of them renamed.
    pub adds_own_deletions: bool,
    /// Whether any path may matter, as when a directory is moved. Git is then asked about every worktree.
    pub is_wide: bool,
    /// The edits that other worktrees are about to make. They count as made.
    pub pending: Vec<PendingEdit>,
}

/// What one tree has at a path, for comparing with worktrees.
pub(super) struct Expected<'p> {
    path: &'p str,
    file: Option<FileEntry>,
    /// The content, if this is a plain file that can be read. A second form has the line endings of a checkout.
    forms: Vec<Vec<u8>>,
    has_directory: bool,
    /// Whether git believes what the file system says of which files are executable.
    has_modes: bool,
}

impl<'p> Expected<'p> {
    pub fn of(merges: &Merges<'_>, tree: ObjectId, path: &'p str) -> Result<Self> {
        let repo = &merges.checkout.repo;
        let file = merges.trees.file(tree, path)?;
        let blob = file.filter(|file| file.is_regular()).map(|file| repo.object(file.id, LARGEST_REWRITE));
        let mut forms = Vec::from_iter(blob.transpose()?.flatten().and_then(|blob| blob.data));
        let config = repo.config()?;
        let flag = |key: &str| config.get(key).and_then(Config::parse_bool);
        if flag("core.autocrlf") == Some(true) {
            forms.extend(forms.first().map(|stored| stored.replace("\n", "\r\n")));
        }
        let has_directory = path.rsplit_once('/').map_or(Ok(None), |(dir, _)| merges.trees.at(tree, dir))?.is_some();
        Ok(Self { path, file, forms, has_directory, has_modes: flag("core.filemode") != Some(false) })
    }

    /// Whether the worktree at `top` surely has the same. Only git can say that a filtered file is unchanged.
    pub fn is_in(&self, top: &Path) -> bool {
        let on_disk = top.join(self.path);
        match (on_disk.symlink_metadata(), self.file) {
            (Ok(meta), Some(file)) => {
                meta.is_file()
                    && self.forms.iter().any(|form| form.len() as u64 == meta.len())
                    && files::mode(&on_disk).is_ok_and(|mode| !self.has_modes || (mode ^ file.mode) & 0o100 == 0)
                    && std::fs::read(on_disk).is_ok_and(|bytes| self.forms.contains(&bytes))
            }
            // A new file conflicts with work that has moved its directory.
            (Err(cause), None) => {
                cause.kind() == ErrorKind::NotFound && (!self.has_directory || on_disk.with_file_name("").is_dir())
            }
            _ => false,
        }
    }
}

impl<'a> Snapshot<'a> {
    /// Lists the work as [`Self::work`] does, but only as far as it concerns the paths of `focus`.
    pub fn work_at(&self, focus: &Focus) -> Result<WorkList<'a>> {
        let (mut list, pushed) = WorkList::begin(self.branch.clone(), &self.view, &self.viewer)?;
        let rivals = || self.held().filter(|tip| !self.is_held_here(tip));
        let known = || -> BTreeSet<&str> {
            let changed = pushed.iter().flat_map(|version| version.files.iter()).map(String::as_str);
            changed.chain(rivals().flat_map(Reservation::footprint).map(RepoPath::as_str)).collect()
        };
        let mut paths = focus.paths.clone();
        if focus.adds_own_changes {
            paths.extend(list.own_changes(known())?);
        }
        if focus.adds_own_deletions
            && let Some(tree) = list.head_tree(self.checkout)
        {
            let is_missing = |path: &&str| self.checkout.top.join(path).symlink_metadata().is_err();
            let was_there = |path: &&str| matches!(self.merges.trees.file(tree, path), Ok(Some(_)));
            paths.extend(known().into_iter().filter(is_missing).filter(was_there).map(str::to_owned));
        }
        let paths = Vec::from_iter(paths.into_iter().filter(|path| RepoPath::parse(path).is_ok()));
        let mut contested = list.contested_among(&paths, &pushed, &focus.pending)?;
        let reserved = overlaps(&self.shared_files(&paths)?, rivals(), &paths);
        contested.extend(reserved.into_iter().map(|overlap| overlap.wanted));
        list.leave_out_ignored(&mut contested)?;
        if focus.is_wide || !contested.is_empty() {
            list.add_worktrees(&self.view);
        }
        if !focus.is_wide {
            list.narrow_to(&contested)?;
        }
        for at in 0..list.others.len() {
            let Some(local) = &list.others[at].local else { continue };
            let is_its = |edit: &&PendingEdit| {
                edit.top == local.branch.checkout.top && contested.contains(edit.rewrite.path.as_str())
            };
            let rewrites: Vec<&Rewrite> = focus.pending.iter().filter(is_its).map(|edit| &edit.rewrite).collect();
            if !rewrites.is_empty() {
                list.others[at].local = Some(local.after(&rewrites, &list)?);
            }
        }
        list.focus = (!focus.is_wide).then_some(contested);
        list.asked = paths;
        list.join(pushed, &self.view)?;
        Ok(list)
    }
}

impl<'a> WorkList<'a> {
    /// Finds those of the focus's paths that another worktree, a pushed branch or the target may have changed. This
    /// starts no process, and reads no reservation.
    pub fn contested(checkout: &'a Checkout, focus: &Focus) -> Result<BTreeSet<String>> {
        let mut list = Self::empty(checkout, Viewer::default())?;
        match list.pushed_versions() {
            Ok(pushed) => list.contested_among(&Vec::from_iter(focus.paths.clone()), &pushed, &focus.pending),
            // The list that is made next reports the failure.
            Err(_) => Ok(focus.paths.clone()),
        }
    }

    /// Finds the contested ones among `paths` and their names in the target. Shared files are left out.
    fn contested_among(
        &self,
        paths: &[String],
        pushed: &[Version],
        pending: &[PendingEdit],
    ) -> Result<BTreeSet<String>> {
        let tops = self.checkout.other_tops();
        let merges = self.merges()?;
        let head = self.checkout.repo.resolve("HEAD")?;
        let own_branch = self.checkout.repo.current_branch()?;
        let target = merges.default_target().map(|target| target.tree);
        let mut paths: Vec<&str> = paths.iter().map(String::as_str).collect();
        let other_names = target.map(|target| self.names_in(target, &paths)).unwrap_or_default();
        paths.extend(other_names.iter().map(String::as_str));

        let mut found = BTreeSet::new();
        let index = PathIndex::new(&paths);
        for version in
            pushed.iter().filter(|pushed| Some(pushed.tip) != head || Some(&pushed.name) != own_branch.as_ref())
        {
            let changed = self.changed_among(version, Some(&paths), Some(&index))?;
            let changed = PathIndex::new(&changed);
            found.extend(paths.iter().filter(|path| changed.meets(path)));
        }
        for path in paths.iter().filter(|_| !tops.is_empty()) {
            let expected = target.and_then(|target| Expected::of(merges, target, path).ok());
            let is_pending = pending.iter().any(|edit| edit.rewrite.path.as_str() == *path);
            if is_pending || !expected.is_some_and(|expected| tops.iter().all(|top| expected.is_in(top))) {
                found.insert(path);
            }
        }
        if other_names.iter().any(|name| found.contains(&name.as_str())) {
            found.extend(&paths);
        }
        if let Some((target, head)) = merges.default_target().zip(head) {
            let differs = |tree, path: &str| merges.trees.differ_at(tree, target.tree, path).unwrap_or(false);
            let own = merges.trees.of(head)?;
            let behind = Vec::from_iter(paths.iter().filter(|path| differs(own, path)));
            if let Some(fork) = behind.first().and_then(|_| target.fork_tree(head).ok()) {
                found.extend(behind.into_iter().filter(|path| differs(fork, path)));
            }
        }
        let shared = self.checkout.shared_among(&found)?;
        let found = found.into_iter().filter(|path| !shared.contains(path)).map(|path| (*path).to_owned());
        let alike = target.map(|target| self.alike_names(&paths, target, pushed)).transpose()?;
        Ok(found.chain(alike.into_iter().flatten()).collect())
    }

    /// Lists those of `paths` that the tree `target` lacks and whose names may collide, each with the other names. A new
    /// item of a sequence is always listed.
    fn alike_names(&self, paths: &[&str], target: ObjectId, pushed: &[Version]) -> Result<Vec<String>> {
        let trees = &self.merges()?.trees;
        let mut directories = Directories::of(trees, target, self.head_tree(self.checkout));
        let mut found = Vec::new();
        for &path in paths.iter().filter(|path| matches!(trees.at(target, path), Ok(None))).take(FEW_FILES) {
            let item = directories.new_item(path)?;
            let dir = item.map_or(path.rsplit_once('/').unwrap_or_default().0, |item| item.dir);
            let key = PathKey::new(path);
            let is_alike = |other: &String| {
                item.zip(Numbered::of(other)).is_some_and(|(item, other)| item.repeats(other))
                    || (other != path && PathKey::new(other) == key)
            };
            let mut alike = Vec::from_iter(
                self.checkout.other_tops().iter().flat_map(|top| listing_on_disk(top, dir)).filter(is_alike),
            );
            let outlines = pushed.iter().flat_map(|version| &version.outline);
            alike.extend(outlines.filter_map(|outline| outline.added.twin_of(path)).map(str::to_owned));
            if item.is_some() || !alike.is_empty() {
                found.extend(alike.into_iter().chain([path.to_owned()]));
            }
        }
        Ok(found)
    }

    /// Returns the tree of the commit that a worktree has checked out.
    pub(super) fn head_tree(&self, checkout: &Checkout) -> Option<ObjectId> {
        self.merges().ok()?.trees.of(checkout.repo.resolve("HEAD").ok()??).ok()
    }

    /// Finds the names that `tree` has for those of our files that have been renamed between the two.
    fn names_in(&self, tree: ObjectId, paths: &[impl AsRef<str>]) -> Vec<String> {
        let find = || {
            let merges = self.merges().ok()?;
            let mut missing: Vec<&str> = paths.iter().map(AsRef::as_ref).collect();
            missing.retain(|path| matches!(merges.trees.file(tree, path), Ok(None)));
            let own = missing.first().and_then(|_| self.head_tree(self.checkout))?;
            missing.retain(|path| matches!(merges.trees.file(own, path), Ok(Some(_))));
            let changes =
                missing.first().and_then(|_| merges.trees.diff(Some(tree), Some(own), MOST_PATH_BYTES).ok()?)?;
            let gone = || changes.iter().filter(|change| change.new.is_none()).map(|change| change.path.as_str());
            let names = missing.into_iter().filter_map(|path| former_name(merges, [tree, own], gone(), path));
            Some(names.filter(|name| RepoPath::parse(name).is_ok()).map(str::to_owned).collect())
        };
        find().unwrap_or_default()
    }

    /// Lists the files that our own commits change, and our uncommitted ones among those `known` to be other work's.
    fn own_changes(&self, known: BTreeSet<&str>) -> Result<Vec<String>> {
        let (Some(local), Some(tree)) = (&self.own.local, self.head_tree(self.checkout)) else { return Ok(Vec::new()) };
        let mut changed = Vec::new();
        if known.len() > FEW_FILES {
            changed.extend(local.branch.on_disk()?.iter().map(Uncommitted::path));
        } else {
            let is_edited = |path: &&str| {
                RepoPath::parse(path).is_ok()
                    && !self.checkout.top.join(path).is_dir()
                    && !self
                        .merges()
                        .and_then(|merges| Expected::of(merges, tree, path))
                        .is_ok_and(|it| it.is_in(&self.checkout.top))
            };
            changed.extend(known.into_iter().filter(is_edited).map(str::to_owned));
        }
        changed.extend(local.committed(self)?.iter().flat_map(|own| own.files.iter().cloned()));
        Ok(changed)
    }

    /// Removes the paths that git ignores. It is asked only about those that our own commit lacks.
    fn leave_out_ignored(&self, paths: &mut BTreeSet<String>) -> Result<()> {
        let trees = &self.merges()?.trees;
        let tree = self.head_tree(self.checkout);
        let is_new = |path: &&str| !tree.is_some_and(|tree| matches!(trees.file(tree, path), Ok(Some(_))));
        let new: Vec<&str> = paths.iter().map(String::as_str).filter(is_new).collect();
        // Git refuses a path that lies beyond a symlink or in a submodule, and such a path is not ignored.
        let ignored = if new.is_empty() { Vec::new() } else { self.checkout.repo.ignored(&new).unwrap_or_default() };
        paths.retain(|path| !ignored.contains(path));
        Ok(())
    }

    /// Tells each worktree's branch what is uncommitted at `paths`, so that it does not ask git about the rest.
    fn narrow_to(&mut self, paths: &BTreeSet<String>) -> Result<()> {
        let paths: Vec<&String> = paths.iter().collect();
        let mut narrowed = Vec::new();
        let mut jobs = Vec::new();
        for (at, local) in self.all().map_while(|work| work.local.as_ref()).enumerate() {
            match self.seemingly_edited(&local.branch, &paths) {
                Some(files) if files.is_empty() => narrowed.push((at, Vec::new())),
                Some(files) => jobs.push((at, BlobWriter::of(&local.branch.checkout.repo, self.scratch()?), files)),
                None => {}
            }
        }
        let stored =
            in_parallel(&jobs, |(_, writer, files)| writer.files(files.iter().map(|(path, ..)| path.as_str())));
        for ((at, _, files), ids) in jobs.into_iter().zip(stored) {
            let Ok(ids) = ids else { continue };
            let changed = files.into_iter().zip(ids).filter(|((_, _, committed), id)| *committed != Some(*id));
            narrowed.push((
                at,
                changed.map(|((path, mode, _), id)| Uncommitted::stored(&path, Some((mode, id)))).collect(),
            ));
        }
        for (at, changes) in narrowed {
            let work = if at == 0 { &mut self.own } else { &mut self.others[at - 1] };
            work.local.iter_mut().for_each(|local| local.branch = local.branch.clone().with_changes(changes.clone()));
        }
        Ok(())
    }

    /// Lists those of `paths` that may differ from a worktree's commit, each with its mode and its committed blob.
    /// Returns `None` if one of them is not a plain file, or if there are many.
    fn seemingly_edited(
        &self,
        branch: &CurrentBranch<'_>,
        paths: &[&String],
    ) -> Option<Vec<(String, u32, Option<ObjectId>)>> {
        let top = &branch.checkout.top;
        let mut found = Vec::new();
        let Some(tree) = paths.first().and_then(|_| self.head_tree(branch.checkout)) else { return Some(found) };
        let other_names = self.names_in(tree, paths);
        for path in (paths.len() <= FEW_FILES).then_some(paths)?.iter().copied().chain(&other_names) {
            let expected = Expected::of(self.merges().ok()?, tree, path).ok()?;
            if expected.is_in(top) {
                continue;
            }
            // Git does not follow a symlink, which may lead out of the worktree.
            let on_disk = top.join(path);
            if !on_disk.is_file()
                || on_disk.real_path().ok()? != on_disk
                || expected.file.is_some_and(|file| !file.is_regular())
            {
                return None;
            }
            let mode = if files::is_executable(&on_disk) && expected.has_modes { 0o100_755 } else { 0o100_644 };
            found.push((path.clone(), expected.file.map_or(mode, |file| file.mode), expected.file.map(|file| file.id)));
        }
        Some(found)
    }
}
