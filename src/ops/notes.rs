//! Notes for an agent about other people's work on its files. A note never denies an edit.

use chrono::Utc;

use super::context::Context;
use crate::agent::Told;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::overlap::{Overlap, overlaps};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::Trial;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::flight::InFlight;
use crate::git::{Remote, blob_id};
use crate::local::{Checkout, FILE_LIMIT};
use crate::object::ObjectId;
use crate::report::{Audience, Wording};
use crate::view::{Merges, Scope, history};
use crate::work::{CurrentBranch, MergeCheck, NameLookup, Piece, Snapshot, TrialMerger};

/// The most branches that one note names.
const MOST_BRANCHES_NAMED: usize = 3;
/// The most files that a note names for one branch.
pub const FILES_NAMED: usize = 3;

/// The branches in flight that an agent should know about.
pub struct BranchNote {
    /// The first few branches, each with those of the agent's files that it changes.
    pub named: Vec<(BranchInFlight, Vec<String>)>,
    /// How many more branches there are.
    pub more: usize,
    pub wording: Wording,
}

impl BranchNote {
    /// Makes a note about `rivals`. Those that change any of `files` come first.
    pub(super) fn new(rivals: &[&BranchInFlight], files: &[&str], wording: Wording) -> Option<Self> {
        let changed_by = |branch: &BranchInFlight| {
            Vec::from_iter(files.iter().filter(|file| branch.changes(file)).map(|file| (*file).to_owned()))
        };
        let mut found = Vec::from_iter(rivals.iter().map(|&branch| (branch, changed_by(branch))));
        found.sort_by_key(|(_, files)| files.is_empty());
        let more = found.split_off(found.len().min(MOST_BRANCHES_NAMED)).len();
        let named = Vec::from_iter(found.into_iter().map(|(branch, files)| (branch.clone(), files)));
        (!named.is_empty()).then_some(Self { named, more, wording })
    }
}

/// Returns the topic under which a session is told about the branches that change `file`.
///
/// Gemini shows a note before an edit only to the person, and one after it only to the model. So those count apart.
pub(super) fn branch_topic(file: &str, is_made: bool) -> String {
    format!("branches {is_made} {file}")
}

/// Finds the rival branches that change any of `files`, unless the session has been told about that file. This runs
/// before every edit, so it starts no git process.
pub(super) fn branches_changing(
    context: &Context<'_>,
    mut files: Vec<&str>,
    told: &Told,
    is_made: bool,
) -> Result<Option<BranchNote>> {
    let checkout = context.checkout()?;
    // Reading every reservation would be slow, and a note has no use for them.
    let view = View::default();
    let in_flight = InFlight::read(checkout, &view, false)?;
    files.retain(|file| {
        in_flight.branches.iter().any(|branch| branch.changes(file)) && !told.has(&branch_topic(file, is_made))
    });
    if files.is_empty() {
        return Ok(None);
    }
    let shared = checkout.shared_among(&files)?;
    files.retain(|file| !shared.contains(file));

    let changes_any = |branch: &BranchInFlight, files: &[&str]| files.iter().any(|file| branch.changes(file));
    let mut rivals = in_flight.rivals_of(&CurrentBranch::of(checkout)?, &view, |branch| changes_any(branch, &files))?;
    files.retain(|file| {
        rivals.iter().any(|branch| branch.changes(file)) && told.is_first_time(&branch_topic(file, is_made))
    });
    rivals.retain(|branch| changes_any(branch, &files));
    let wording = Wording::new(checkout, checkout.viewer(NameLookup::CopyOnly)?, Audience::Model)?;
    Ok(BranchNote::new(&rivals, &files, wording))
}

/// Another worktree of this clone that has changed some of an agent's files.
pub struct WorktreeNote {
    /// The branch that it is on, if it is on one.
    pub branch: Option<String>,
    pub top: String,
    pub files: Vec<String>,
}

/// Finds the other worktrees that have changed any of `files`, unless the session has been told of that.
pub(super) fn worktrees_changing(
    checkout: &Checkout,
    files: &[&str],
    told: &Told,
    is_made: bool,
) -> Result<Vec<WorktreeNote>> {
    let mut notes = Vec::new();
    if !checkout.repo.common_dir.join("worktrees").exists() {
        return Ok(notes);
    }
    let merges = Merges::of(checkout)?;
    let own_tree = checkout.repo.resolve("HEAD")?.and_then(|commit| merges.trees.of(commit).ok());
    for top in checkout.repo.work_trees()?.iter().filter(|top| **top != checkout.top) {
        let topic = |file: &str| format!("worktree {is_made} {} {file}", top.display());
        let mut untold = Vec::from_iter(files.iter().copied().filter(|file| !told.has(&topic(file))));
        let Ok(other) = Checkout::open(checkout.runner(), top) else { continue };
        let Some(tip) = other.repo.resolve("HEAD")? else { continue };

        // Asking git what a worktree has changed is slow. Nearly always the file is just as that worktree found it, or
        // just as our own commit has it.
        let start_tree = merges.default_target().and_then(|target| target.fork_tree(tip).ok());
        let blob_in = |tree: Option<ObjectId>, file| Some(merges.trees.at(tree?, file).ok()?.map(|(blob, _)| blob));
        untold.retain(|file| {
            let on_disk = blob_on_disk(&other, file, tip);
            on_disk.is_none() || ![start_tree, own_tree].into_iter().any(|tree| blob_in(tree, file) == on_disk)
        });
        if untold.is_empty() {
            continue;
        }
        let view = View { default_tip: merges.default_target().map(|target| target.commit), ..View::default() };
        let changed = CurrentBranch::of(&other)?.changed(&view, &merges)?;
        let shared = checkout.shared_among(&untold)?;
        untold.retain(|file| {
            changed.iter().any(|path| path == file) && !shared.contains(file) && told.is_first_time(&topic(file))
        });
        if !untold.is_empty() {
            let files = untold.into_iter().map(str::to_owned).collect();
            notes.push(WorktreeNote {
                branch: other.repo.working_branch()?,
                top: top.to_string_lossy().into_owned(),
                files,
            });
        }
    }
    Ok(notes)
}

/// Returns the id that a worktree's `file` would have as a blob, or `Some(None)` if there is no such file. Returns `None`
/// for what is too large to read, or is no ordinary file. `sample` is any id of the repository.
fn blob_on_disk(worktree: &Checkout, file: &str, sample: ObjectId) -> Option<Option<ObjectId>> {
    let path = worktree.top.join(file);
    let Ok(meta) = path.symlink_metadata() else { return Some(None) };
    let is_readable = meta.is_file() && meta.len() <= FILE_LIMIT as u64;
    if is_readable { Some(blob_id(&std::fs::read(path).ok()?, sample)) } else { None }
}

/// A file that this work shares with a reservation, and in which the two now conflict.
pub struct ConflictNote {
    pub overlap: Overlap,
    /// The first and the last line of each place that collides, in our version of the file.
    pub lines: Vec<(usize, usize)>,
    pub wording: Wording,
}

/// Tries merging the work so far with each other reservation in `snapshot` that has one of `files`, and lists the files
/// that conflict. This uses the last fetch.
pub(super) fn conflicts_so_far(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    files: &[&str],
) -> Result<Vec<ConflictNote>> {
    let Snapshot { branch, view, merges, .. } = snapshot;
    let others = snapshot.held().filter(|tip| !snapshot.is_held_here(tip));
    let mut found = overlaps(&snapshot.shared_files(files)?, others, files);
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let changed = snapshot.changed_paths()?;
    found.retain(|overlap| changed.contains(&overlap.wanted));
    let own = Piece::of_worktree(merges, branch, changed.into_iter().collect())?;
    let mut merger = TrialMerger::new(merges)?;
    merger.shows_lines = true;
    let trials = merger.against_reservations(
        own.as_ref(),
        &Vec::from_iter(found.iter().map(|overlap| &*overlap.by)),
        &view.id_rules,
    )?;

    let mut notes = Vec::new();
    for (overlap, trial) in found.into_iter().zip(trials) {
        if let Trial::Made(merging) = trial
            && merging.conflicts.contains(&overlap.wanted)
        {
            let in_file = merging.collisions.iter().filter(|collision| collision.path == overlap.wanted);
            let lines =
                in_file.map(|collision| (collision.line, collision.line + collision.ours.len().max(1) - 1)).collect();
            notes.push(ConflictNote { overlap, lines, wording: context.wording(snapshot)? });
        }
    }
    Ok(notes)
}

/// This branch's reservation, which has expired or which somebody else has taken.
pub struct LostNote {
    /// The reservation's newest commit, which is the new holder's if it has been taken.
    pub tip: Reservation,
    pub is_taken: bool,
    pub wording: Wording,
}

/// Finds out whether this branch has lost its reservation, unless the session has been told of that.
pub(super) fn lost_reservation(context: &Context<'_>, told: &Told, is_made: bool) -> Result<Option<LostNote>> {
    let checkout = context.checkout()?;
    let repo = &checkout.repo;
    let Some(copy) = checkout.state.copy_key()? else { return Ok(None) };
    let own = CurrentBranch::of(checkout)?;
    for record in checkout.state.records_with_work_files() {
        let is_for_this_work =
            checkout.state.work_file(&record)?.is_some_and(|file| file.branch == own.branch && file.lane == own.lane);
        let confirmed = if is_for_this_work { checkout.state.confirmed(&copy, &record)? } else { None };
        let Some(confirmed) = confirmed else { continue };
        let Some(commit) = repo.resolve(&checkout.remote()?.tracking(&Remote::branch(&record)))? else { continue };
        let tip = history::read_one(repo, &record, commit)?;
        let is_taken = tip.claim().is_none_or(|claim| claim.copy != copy);
        let topic = format!("lost {is_made} {is_taken} {confirmed}");
        if tip.is_tombstone() || (!is_taken && tip.is_live(Utc::now())) || told.has(&topic) {
            continue;
        }
        // A reservation that ended because its work was merged is no loss.
        let scope = Scope::Only(std::slice::from_ref(&record));
        let snapshot = Snapshot::read(checkout, scope, MergeCheck::Skipped, NameLookup::IfKnown)?;
        let is_done =
            snapshot.view.is_finished(&record) || snapshot.is_merged(&history::read_one(repo, &record, confirmed)?);
        if told.is_first_time(&topic) && !is_done {
            return Ok(Some(LostNote { tip, is_taken, wording: context.wording(&snapshot)? }));
        }
    }
    Ok(None)
}
