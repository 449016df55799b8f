//! Notes for an agent about other people's work on its files. A note never denies an edit.

use chrono::Utc;

use super::context::Context;
use crate::agent::Told;
use crate::error::Result;
use crate::git::Remote;
use crate::last_fetch::{Scope, history};
use crate::messages::{Audience, Wording};
use crate::rules::data::flight::Version;
use crate::rules::data::overlap::{Overlap, overlaps};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::work::{Changing, Comparing, CurrentBranch, MergeCheck, NameLookup, Snapshot, WorkList};

/// The most branches that one note names.
const MOST_BRANCHES_NAMED: usize = 3;
/// The most files that a note names for one branch.
pub const FILES_NAMED: usize = 3;

/// The branches in flight that an agent should know about.
pub struct BranchNote {
    /// The first few branches, each with those of the agent's files that it changes.
    pub named: Vec<(Version, Vec<String>)>,
    /// How many more branches there are.
    pub more: usize,
    pub wording: Wording,
}

impl BranchNote {
    /// Makes a note about some branches, each with those of the agent's files that it changes. Those with any come
    /// first.
    pub(super) fn new(mut found: Vec<(&Version, Vec<String>)>, wording: Wording) -> Option<Self> {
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

/// A file of an edit in which this work already conflicts with other work.
pub struct ConflictNote {
    pub file: String,
    pub other: Version,
    /// The other work's reservation of the file, if it has one.
    pub overlap: Option<Overlap>,
    /// The first and the last line of each place that collides, in our version of the file.
    pub lines: Vec<(usize, usize)>,
    pub wording: Wording,
}

/// What an agent is told about other work in the files of one edit.
#[derive(Default)]
pub struct Notes {
    /// The branches in flight that change the files, if the session has not been told of them.
    pub branches: Option<BranchNote>,
    /// The other worktrees that have changed the files, each with those files, if the session has not been told of
    /// them.
    pub worktrees: Vec<(Version, Vec<String>)>,
    pub conflicts: Vec<ConflictNote>,
}

/// An edit that is going ahead, as far as the notes on it need to know.
pub(super) struct NotedEdit<'e> {
    pub files: Vec<&'e str>,
    /// The overlaps that the policy allows, of which the agent is told anyway.
    pub allowed: &'e [Overlap],
    /// The reservations that have any of the files.
    pub view: &'e View,
    pub told: &'e Told,
    /// Whether the hook is running after the edit.
    pub is_made: bool,
}

impl NotedEdit<'_> {
    /// Finds the other work in the edit's files. This runs before every edit, so it starts git only if some other work
    /// changes one of them.
    pub fn notes(&self, context: &Context<'_>, has_rivals: bool) -> Result<Notes> {
        let checkout = context.checkout()?;
        if !has_rivals && WorkList::has_only_reservations(checkout)? {
            return Ok(Notes::default());
        }
        let viewer = checkout.viewer(NameLookup::IfKnown)?;
        let work = WorkList::read(CurrentBranch::of(checkout)?, self.view, &viewer)?;
        let changing = work.changing(Some(&self.files))?;
        if changing.is_empty() {
            return Ok(Notes::default());
        }
        let wording = Wording::new(checkout, viewer, Audience::Model)?;
        let mut notes = Notes { conflicts: self.conflicts(&work, &changing, &wording)?, ..Notes::default() };

        let is_news = |file: &&str| self.allowed.iter().all(|overlap| overlap.wanted != *file);
        let is_on_a_branch = |file: &&str| {
            changing.iter().any(|other| other.version.worktree.is_none() && other.files.iter().any(|own| own == file))
        };
        let on_branches = self.files.iter().copied().filter(is_news).filter(is_on_a_branch);
        let untold: Vec<&str> =
            on_branches.filter(|file| self.told.is_first_time(&branch_topic(file, self.is_made))).collect();
        let mut branches = Vec::new();
        for Changing { version, mut files, .. } in changing {
            let has_conflict =
                |file: &str| notes.conflicts.iter().any(|note| note.file == file && note.other.tip == version.tip);
            files.retain(|file| {
                let is_untold = match &version.worktree {
                    Some(top) => {
                        self.told.is_first_time(&format!("worktree {} {} {file}", self.is_made, top.display()))
                    }
                    None => untold.contains(&file.as_str()),
                };
                is_untold && is_news(&file.as_str()) && !has_conflict(file)
            });
            match version.worktree {
                _ if files.is_empty() => {}
                Some(_) => notes.worktrees.push((version.clone(), files)),
                None => branches.push((version, files)),
            }
        }
        Ok(Notes { branches: BranchNote::new(branches, wording), ..notes })
    }

    /// Lists the edit's files in which the work so far conflicts with the work that is `changing` them. A session is
    /// told of that once, unless the other work has reserved the file.
    fn conflicts<'a>(
        &self,
        work: &WorkList<'a>,
        changing: &[Changing<'_, 'a>],
        wording: &Wording,
    ) -> Result<Vec<ConflictNote>> {
        let shared = work.checkout.shared_files(self.view, wording.now, &self.files, &[])?;
        let overlap_in = |other: &Changing<'_, '_>, file: &String| {
            let held = other.work.reservation.iter().filter(|tip| tip.is_held(wording.now));
            overlaps(&shared, held, &[file]).pop()
        };
        let topic =
            |other: &Changing<'_, '_>, file: &str| format!("conflict {} {} {file}", self.is_made, other.version.name);
        let is_untold = |other: &Changing<'_, '_>, file: &String| {
            overlap_in(other, file).is_some() || !self.told.has(&topic(other, file))
        };
        let others: Vec<_> =
            changing.iter().filter(|other| other.files.iter().any(|file| is_untold(other, file))).collect();
        if others.is_empty() || !work.own_may_change(&self.files)? {
            return Ok(Vec::new());
        }

        let pairs: Vec<_> = others.iter().map(|other| (&work.own, other.work)).collect();
        let mut notes = Vec::new();
        for (other, verdict) in others.iter().zip(work.compare(&pairs, Comparing { shows_lines: true, network: None })?)
        {
            for file in
                other.files.iter().filter(|file| verdict.merging.conflicts.contains(*file) && is_untold(other, file))
            {
                self.told.is_first_time(&topic(other, file));
                let in_file = verdict.merging.collisions.iter().filter(|collision| collision.path == *file);
                notes.push(ConflictNote {
                    file: file.clone(),
                    other: other.version.clone(),
                    overlap: overlap_in(other, file),
                    lines: in_file.map(|place| (place.line, place.line + place.ours.len().max(1) - 1)).collect(),
                    wording: wording.clone(),
                });
            }
        }
        Ok(notes)
    }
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
