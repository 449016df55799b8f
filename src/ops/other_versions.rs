//! Finding the other work that changes a file, and the lines that it changes. This reads only the disk.

use std::collections::HashSet;
use std::path::PathBuf;

use super::context::Context;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::lines::{Edits, TheirChange, split_lines};
use crate::claim::data::overlap::overlaps;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::flight::{InFlight, place};
use crate::git::Repo;
use crate::local::{Checkout, FILE_LIMIT};
use crate::object::{Kind, ObjectId};
use crate::text::Time;
use crate::text::is_binary;
use crate::work::Snapshot;

/// Whose work a version of a file belongs to.
pub enum Whose {
    /// It is in another worktree of this clone, which is on this branch.
    Worktree(PathBuf, Option<String>),
    /// It is on this branch of a reservation.
    Reservation(Box<Reservation>, String),
    Branch(Box<BranchInFlight>),
}

/// Where a version of a file can be read.
#[derive(Clone)]
pub enum Source {
    /// It is this blob, or the commit has no such file.
    Blob(Option<ObjectId>),
    Disk(PathBuf),
}

impl Source {
    /// Reads the version, and gives an empty text for a file that does not exist. Returns `None` if its lines cannot be
    /// compared: it is too large, binary, not UTF-8, no ordinary file, or missing from a partial clone.
    fn text(&self, repo: &Repo) -> Option<String> {
        let bytes = match self {
            Self::Blob(None) => Vec::new(),
            Self::Blob(Some(blob)) => repo.object(*blob, FILE_LIMIT).ok()??.data_if(Kind::Blob)?,
            Self::Disk(path) => match path.symlink_metadata() {
                Ok(meta) if meta.is_file() && meta.len() <= FILE_LIMIT as u64 => std::fs::read(path).ok()?,
                Ok(_) => return None,
                Err(_) => Vec::new(),
            },
        };
        let text = String::from_utf8(bytes).ok().filter(|text| !is_binary(text.as_bytes()))?;
        // An editor hides the byte-order mark.
        Some(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }

    fn exists(&self) -> bool {
        match self {
            Self::Blob(blob) => blob.is_some(),
            Self::Disk(path) => path.exists(),
        }
    }
}

/// Another piece of work's version of a file.
pub struct OtherVersion {
    pub whose: Whose,
    /// The subject and the date of the newest commit that changed the file, unless the version is uncommitted.
    pub commit: Option<(String, Time)>,
    pub source: Source,
    /// Whether the work deletes the file, or renames it.
    pub removes_file: bool,
    pub changes: Vec<TheirChange>,
}

/// Everything that is needed to mark other people's changes in one file.
#[derive(Default)]
pub struct OtherVersions {
    /// The file as it was when our own work began. All the changes are placed in this text.
    pub base: String,
    pub versions: Vec<OtherVersion>,
}

/// Another piece of work that may change a file.
struct Candidate {
    whose: Whose,
    tip: ObjectId,
    /// The worktree that has the work's version of the file on disk, if one has.
    top: Option<PathBuf>,
}

/// Another worktree of this clone.
struct OtherWorktree {
    top: PathBuf,
    branch: Option<String>,
    tip: ObjectId,
    /// Whether it may lack a file only because of a sparse checkout.
    is_sparse: bool,
}

/// Finds other versions of several files, and reads once what they all need.
pub(super) struct VersionFinder<'s> {
    snapshot: &'s Snapshot<'s>,
    in_flight: InFlight,
    worktrees: Vec<OtherWorktree>,
    /// The tree that our own work began from, unless the branch has no commit yet.
    own_start: Option<ObjectId>,
    own_commits: HashSet<ObjectId>,
}

impl<'s> VersionFinder<'s> {
    /// Prepares to search. `other_tops` are the clone's other worktrees.
    pub fn new(snapshot: &'s Snapshot<'s>, other_tops: &[PathBuf]) -> Result<Self> {
        let Snapshot { checkout, merges, view, .. } = snapshot;
        let describe = |top: &PathBuf| {
            let other = Checkout::open(checkout.runner(), top).ok()?;
            Some(OtherWorktree {
                top: top.clone(),
                branch: other.repo.working_branch().ok()?,
                tip: other.repo.resolve("HEAD").ok()??,
                is_sparse: other.repo.git_dir.join("info/sparse-checkout").exists(),
            })
        };
        // During a rebase, the files on disk go with HEAD and not with the branch's old tip.
        let tip = checkout.repo.resolve("HEAD")?;
        let placed = tip.and_then(|tip| place(merges, tip));
        let own_start = match &placed {
            Some(placed) => Some(placed.fork.tree),
            None => tip.and_then(|tip| merges.trees.of(tip).ok()),
        };
        Ok(Self {
            snapshot,
            in_flight: InFlight::read(checkout, view, false)?,
            worktrees: other_tops.iter().filter_map(describe).collect(),
            own_start,
            own_commits: placed.iter().flat_map(|placed| &placed.commits).map(|commit| commit.id).collect(),
        })
    }

    /// Finds the other versions of the file at `path`.
    pub fn of(&self, path: &str) -> Result<OtherVersions> {
        let repo = &self.snapshot.checkout.repo;
        let candidates = self.candidates(path)?;
        if candidates.is_empty() || repo.is_converted(path)? {
            return Ok(OtherVersions::default());
        }
        let own_blob = match self.own_start {
            Some(tree) => self.blob(tree, path),
            None => Some(None),
        };
        let Some(base) = own_blob.and_then(|blob| Source::Blob(blob).text(repo)) else {
            return Ok(OtherVersions::default());
        };
        let base_lines = split_lines(&base);
        let versions = candidates.into_iter().filter_map(|work| self.compare(work, path, &base_lines)).collect();
        Ok(OtherVersions { base, versions })
    }

    /// Lists the work that may change `path`. Work that is known in several ways is listed once, in its freshest form.
    fn candidates(&self, path: &str) -> Result<Vec<Candidate>> {
        let Snapshot { branch: own, view, merges, .. } = self.snapshot;
        let mut candidates = Vec::new();
        let mut listed = HashSet::new();
        for OtherWorktree { top, branch, tip, is_sparse } in &self.worktrees {
            let whose = Whose::Worktree(top.clone(), branch.clone());
            let is_on_disk = !is_sparse || top.join(path).exists();
            candidates.push(Candidate { whose, tip: *tip, top: is_on_disk.then(|| top.clone()) });
            listed.extend(branch.clone());
        }
        listed.extend(own.destination(view)?.map(|(_, name)| name));

        let others = self.snapshot.held().filter(|tip| !self.snapshot.is_held_here(tip));
        for overlap in overlaps(&self.snapshot.shared_files(&[path])?, others, &[path]) {
            let Some(claim) = overlap.by.claim() else { continue };
            for branch in merges.branches.tips_for(claim, &view.id_rules)? {
                if !merges.branches.is_gone(&branch.name)? && listed.insert(branch.name.clone()) {
                    let whose = Whose::Reservation(Box::new((*overlap.by).clone()), branch.name);
                    candidates.push(Candidate { whose, tip: branch.commit, top: None });
                }
            }
        }

        let matters = |branch: &BranchInFlight| {
            branch.unmergeable.is_none() && branch.files.contains(path) && !listed.contains(&branch.name)
        };
        for branch in self.in_flight.rivals_of(own, view, matters)? {
            let whose = Whose::Branch(Box::new(branch.clone()));
            candidates.extend(branch.tip().map(|tip| Candidate { whose, tip, top: None }));
        }
        Ok(candidates)
    }

    /// Returns the blob that `tree` has at `path`, if it has one. Returns `None` if this clone cannot tell.
    fn blob(&self, tree: ObjectId, path: &str) -> Option<Option<ObjectId>> {
        let found = self.snapshot.merges.trees.at(tree, path).ok()?;
        Some(found.filter(|(_, is_directory)| !is_directory).map(|(blob, _)| blob))
    }

    /// Works out what one piece of work changes in the file. Returns `None` if it changes nothing that can be shown.
    fn compare(&self, work: Candidate, path: &str, own_base: &[&str]) -> Option<OtherVersion> {
        let Snapshot { checkout, merges, .. } = self.snapshot;
        let repo = &checkout.repo;
        let placed = place(merges, work.tip)?;
        // Commits that our own work has too are not theirs, as when their branch is stacked on ours.
        let shared = placed.commits.iter().find(|commit| self.own_commits.contains(&commit.id));
        let their_base = Source::Blob(self.blob(shared.unwrap_or(&placed.fork).tree, path)?).text(repo)?;
        let committed = Source::Blob(self.blob(merges.trees.of(work.tip).ok()?, path)?);
        let source = work.top.as_deref().map_or_else(|| committed.clone(), |top| Source::Disk(top.join(path)));
        let theirs = source.text(repo)?;

        let their_base = split_lines(&their_base);
        let theirs = split_lines(&theirs);
        let changes = Edits::between(&their_base, &theirs).as_their_changes(&Edits::between(&their_base, own_base));
        let is_committed = work.top.is_none() || committed.text(repo).is_some_and(|text| split_lines(&text) == theirs);
        let newest = placed.commits.iter().filter(|_| is_committed).find(|commit| {
            let differs = |&parent: &ObjectId| {
                merges.trees.of(parent).and_then(|old| merges.trees.differ_at(old, commit.tree, path)).unwrap_or(true)
            };
            commit.parents.iter().all(differs)
        });
        let commit = newest.map(|commit| (commit.subject.clone(), commit.at));
        let removes_file = !source.exists();
        (!changes.is_empty()).then_some(OtherVersion { whose: work.whose, commit, source, removes_file, changes })
    }
}

/// Reads the whole of another version, for comparing side by side. Returns `None` if it can no longer be read.
pub fn read(context: &Context<'_>, source: &Source) -> Result<Option<String>> {
    let checkout = context.checkout()?;
    let with_side_store = checkout.reading_side_store()?;
    Ok(source.text(&with_side_store.as_ref().unwrap_or(checkout).repo))
}
