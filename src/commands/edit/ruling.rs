//! Judging an edit from the disk: by merging it with other work where that is possible, and otherwise by its files.

use std::collections::BTreeSet;

use chrono::Utc;
use once_cell::unsync::OnceCell;

use crate::agent::Edit;
use crate::commands::context::Context;
use crate::error::{Error, Result};
use crate::last_fetch::holds_around;
use crate::rules::data::flight::Version;
use crate::rules::data::overlap::{Overlap, TrialResult, overlaps};
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::rewrite::Rewrite;
use crate::rules::plan::OverlapDecision;
use crate::text::Time;
use crate::work::{Clash, EditTrial, Focus, MergeCheck, NameLookup, Snapshot, TakenNumber, WorkList};
use crate::workspace::Checkout;

/// What stands in the way of an edit, and what else it meets.
#[derive(Default)]
pub struct Ruling {
    /// The overlaps with other worktrees' reservations that `abcd.overlap` forbids.
    pub refused: Vec<Overlap>,
    /// The overlaps that it allows, although the edit may conflict.
    pub allowed: Vec<Overlap>,
    /// The conflicts that the edit would begin. Those with a reservation deny it.
    pub clashes: Vec<Clash>,
    /// The new files whose number is taken. They deny the edit, whatever the policy.
    pub numbers: Vec<TakenNumber>,
    /// The work for which it cannot be told whether the edit conflicts with it.
    pub unjudged: Vec<Version>,
    /// The files whose edit was merged with other work.
    pub foreseen: Vec<RepoPath>,
    /// Why the edit was not compared with all other work, if that is so.
    pub unchecked: Option<Error>,
}

impl Ruling {
    pub fn denied_clashes(&self) -> impl Iterator<Item = &Clash> {
        self.clashes.iter().filter(|clash| clash.reservation.is_some())
    }

    pub fn is_denied(&self) -> bool {
        !self.refused.is_empty() || !self.numbers.is_empty() || self.denied_clashes().next().is_some()
    }

    /// Whether the edit is denied for a conflict with commits, which may have been merged or replaced on the remote.
    pub(super) fn may_be_outdated(&self) -> bool {
        self.denied_clashes().any(|clash| !clash.is_uncommitted)
    }
}

/// What is known about some paths at one moment. This runs before every edit, so it reads the rest of the reservations
/// and the list of work only if some other work may be at one of the paths.
pub(super) struct Inquiry<'c> {
    pub context: &'c Context<'c>,
    /// The reservations that have any of the paths, if there are any.
    pub around: Option<Snapshot<'c>>,
    /// What the list of work will know. It can be widened until the list is first used.
    pub focus: Focus,
    /// The paths that other work has reserved, or may have changed.
    contested: BTreeSet<String>,
    snapshot: OnceCell<Snapshot<'c>>,
    work: OnceCell<Result<WorkList<'c>>>,
}

/// Takes a snapshot of the reservations that have any of `paths`, or returns `None` if there are none. `holds` are
/// those reservations, if they have been read.
pub(super) fn snapshot_around<'c>(
    checkout: &'c Checkout,
    paths: &[RepoPath],
    holds: Option<Vec<Reservation>>,
) -> Result<Option<Snapshot<'c>>> {
    let holds = holds.map_or_else(|| holds_around(&checkout.repo, checkout.remote()?, paths, Utc::now()), Ok)?;
    let Some(view) = checkout.view_around(holds, Utc::now())? else { return Ok(None) };
    Snapshot::of(checkout, checkout.viewer(NameLookup::IfKnown)?, view, MergeCheck::Held).map(Some)
}

impl<'c> Inquiry<'c> {
    /// Looks at `paths`. Of the edits that other worktrees are about to make, those from before `began` count.
    pub fn new(
        context: &'c Context<'c>,
        paths: &[RepoPath],
        holds: Option<Vec<Reservation>>,
        began: Time,
    ) -> Result<Self> {
        let checkout = context.checkout()?;
        let around = snapshot_around(checkout, paths, holds)?;
        let mut focus =
            Focus { paths: paths.iter().map(|path| path.as_str().to_owned()).collect(), ..Focus::default() };
        focus.pending = checkout.pending_edits(focus.paths.iter());
        focus.pending.retain(|edit| edit.at <= began);
        // If this fails, the list of work fails too, and says why.
        let mut contested = WorkList::contested(checkout, &focus).unwrap_or_else(|_| focus.paths.clone());
        if let Some(around) = &around {
            let rivals = around.held().filter(|tip| !around.is_held_here(tip));
            contested
                .extend(overlaps(&around.shared_files(paths)?, rivals, paths).into_iter().map(|found| found.wanted));
        }
        Ok(Self { context, around, focus, contested, snapshot: OnceCell::new(), work: OnceCell::new() })
    }

    /// Widens the focus for an edit that may be part of a rename, which git follows from one path to another.
    pub fn allow_for_renames(&mut self, edit: &Edit) -> Result<()> {
        let repo = &self.context.checkout()?.repo;
        let head = repo.resolve("HEAD")?.map(|head| repo.commit(head)).transpose()?.flatten();
        for Rewrite { path, after, .. } in &edit.rewrites {
            self.focus.is_wide |= after.is_none() && self.contested.contains(path.as_str());
            self.focus.adds_own_deletions |=
                head.as_ref().is_some_and(|head| matches!(repo.find(head.tree, path.as_str()), Ok(None)));
        }
        self.focus.is_wide |= edit.empties_a_directory();
        Ok(())
    }

    /// Returns those of `files` that other work has reserved, or may have changed.
    pub fn contested_among<'f>(&self, files: &'f [impl AsRef<str>]) -> Vec<&'f str> {
        files.iter().map(AsRef::as_ref).filter(|file| self.contested.contains(*file)).collect()
    }

    pub fn snapshot(&self) -> Result<&Snapshot<'c>> {
        self.snapshot.get_or_try_init(|| self.context.snapshot(MergeCheck::Held, NameLookup::IfKnown))
    }

    pub fn work(&self) -> Result<&WorkList<'c>> {
        self.work.get_or_init(|| self.snapshot()?.work_at(&self.focus)).as_ref().map_err(Error::clone)
    }

    /// Judges an edit. If it `foresees`, what the files will become is merged with other work.
    pub fn rule_on(&self, edit: &Edit, foresees: bool) -> Result<Ruling> {
        let mut ruling = Ruling::default();
        if !edit.numbers.is_empty() {
            ruling.numbers = self.work()?.taken_numbers(&edit.new_files())?;
            if ruling.is_denied() {
                return Ok(ruling);
            }
        }
        let paths = edit.paths();
        let rewrites = if foresees { &edit.rewrites[..] } else { &[] };
        let is_contested =
            self.focus.is_wide || self.focus.adds_own_deletions || !self.contested_among(&paths).is_empty();
        let tried = match rewrites {
            [_, ..] if is_contested => self.work().and_then(|work| work.try_edit(rewrites)),
            _ => Ok(Some(EditTrial::default())),
        };
        let mut untried = Vec::new();
        match tried {
            Ok(Some(trial)) => {
                ruling.foreseen = rewrites.iter().map(|rewrite| rewrite.path.clone()).collect();
                ruling.clashes = trial.clashes;
                ruling.unjudged = trial.unjudged;
                untried = trial.untried;
            }
            Ok(None) => {}
            Err(cause) => ruling.unchecked = Some(cause),
        }

        if let Some(around) = &self.around {
            let mut found = around.held_elsewhere(&paths)?;
            found.retain(|overlap| !around.is_left_behind(&overlap.by).unwrap_or(false));
            let trial = |overlap: &Overlap| {
                let is_foreseen = ruling.foreseen.iter().any(|path| path.as_str() == overlap.wanted);
                self.trial_result(around, overlap, is_foreseen && !untried.contains(&overlap.by.record))
            };
            OverlapDecision { allowed: ruling.allowed, refused: ruling.refused, .. } =
                around.policy()?.rule_on(found, trial);
            ruling.allowed.retain(|overlap| !overlap.is_harmless());
        }
        // Outside a merge or a rebase, a stash can leave a conflict too.
        let has_markers = |rewrite: &Rewrite| rewrite.before.as_ref().is_some_and(|text| text.contains("<<<<<<<"));
        let may_be_resolving = !ruling.clashes.is_empty() && rewrites.iter().any(has_markers);
        if may_be_resolving || !ruling.refused.is_empty() || !ruling.allowed.is_empty() {
            let exempt = exempt_files(self.context.checkout()?, &paths)?;
            ruling.refused.retain(|overlap| !exempt.contains(&overlap.wanted));
            ruling.allowed.retain(|overlap| !exempt.contains(&overlap.wanted));
            ruling.clashes.retain(|clash| !clash.conflict.files.iter().all(|file| exempt.contains(file)));
        }
        Ok(ruling)
    }

    /// Says what is known about merging an edit of one file with the work of the reservation that has that file.
    fn trial_result(&self, around: &Snapshot<'_>, overlap: &Overlap, is_foreseen: bool) -> Option<TrialResult> {
        // Our work can only be built on a reservation of the person's own.
        if is_foreseen || around.viewer.is_mine(&overlap.by) {
            let sight = self.work().and_then(|work| work.sight_of(&overlap.by));
            match sight.map(|verdict| verdict.trial_result(overlap, is_foreseen)) {
                Ok(result) if is_foreseen || result == TrialResult::Inherited => return Some(result),
                _ => {}
            }
        }
        let has_published = around.merges.has_unmerged_branch(overlap.by.claim()?, &around.view.id_rules);
        Some(if has_published { TrialResult::AboutToBeEdited } else { TrialResult::Unpublished })
    }
}

/// Lists the files that may be edited whoever has reserved them: those of `paths` that git ignores, and the files with
/// merge conflicts, which whoever is merging has to edit.
pub fn exempt_files(checkout: &Checkout, paths: &[RepoPath]) -> Result<Vec<String>> {
    let ignored = checkout.repo.ignored(&Vec::from_iter(paths.iter().map(RepoPath::as_str)))?;
    Ok([ignored, checkout.repo.unmerged()?].concat())
}
