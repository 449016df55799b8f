//! Planning a reservation: from what a person asks for and the state of their worktree, to a request for the remote.
//!
//! Every way to reserve comes through here: a bare `reserve`, typed paths, `run`, the MCP tool and the edit hook.

use super::outcome::Outcome;
use crate::object::ObjectId;
use crate::rules::data::branch::{GivenBranch, WorkBranch};
use crate::rules::data::lease::Lease;
use crate::rules::data::message::Claim;
use crate::rules::data::path::{RepoPath, common, distinct, uncovered};
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Growth, Request, Verb};
use crate::rules::data::work_file::WorkFile;

/// Everything that a person or an agent can ask of `reserve`, with its ids, paths and times already checked.
#[derive(Clone, Default)]
pub struct ReserveOptions {
    /// The records to reserve, all or none. An empty list means the record of the current branch.
    pub records: Vec<RecordId>,
    /// The paths that replace all the reserved ones, as with `--footprint`. `changed`, `add`, `drop`, `edited` and
    /// `needed` are then unused.
    pub footprint: Option<Vec<RepoPath>>,
    /// Whether to take every path that the work has changed.
    pub changed: bool,
    /// The typed paths to add.
    pub add: Vec<RepoPath>,
    /// The typed paths to give up. They stay out until they are added or edited again.
    pub drop: Vec<RepoPath>,
    /// The files that an agent is editing. They are taken where they are free, as changed files are.
    pub edited: Vec<RepoPath>,
    /// Those of `edited` whose edit the hook merges with other work by itself.
    pub foreseen: Vec<RepoPath>,
    /// The edited files without which nothing at all is taken.
    pub needed: Vec<RepoPath>,
    /// The paths that were typed as directories.
    pub directories: Vec<RepoPath>,
    pub lease: Lease,
    pub note: Option<String>,
    pub take_over: bool,
    pub allow_own_overlap: bool,
    pub allow_overlap: bool,
    /// The branch that is being pushed, and the commit that is pushed to it. Only the paths that the work has changed
    /// up to that commit are taken, so that no name of a file that is only on disk is published. The caller has
    /// just fetched.
    pub pushed: Option<(GivenBranch, ObjectId)>,
    /// Whether a push only brings the reservation up to date. It then adds no path, and starts no reservation.
    pub only_updates: bool,
    /// Whether this is a repeated try under `--wait`.
    pub is_waiting: bool,
}

/// What the worktree and the reservations look like, for one record.
#[derive(Default)]
pub struct ReserveFacts<'a> {
    /// The local branch that the command runs on.
    pub branch: Option<String>,
    /// The record of the lane that the command runs in.
    pub lane: Option<RecordId>,
    /// The branch under the name that it is pushed to.
    pub pushed_as: Option<WorkBranch>,
    /// This worktree's reservations on branches that are stacked with this one.
    pub stacked: Vec<RecordId>,
    /// The paths that the work has changed. They are only looked for if [`ReserveOptions::needs_changes`] says so.
    pub changed: Vec<RepoPath>,
    /// The paths that a stash from this branch changes. They stay reserved, although they look unchanged.
    pub stashed: Vec<RepoPath>,
    /// Whether a rebase, a merge or a bisect is under way. The work tree then says little about the work.
    pub is_amid_operation: bool,
    /// Whether this copy has a reservation for the record that has been neither released nor merged.
    pub continues: bool,
    /// The person's own claim on the record, from any copy.
    pub own_claim: Option<&'a Claim>,
    /// The notes on the reservation that continues. Notes on one that has ended must not be given.
    pub stored: Option<WorkFile>,
}

/// A request that is ready to push, with the notes to save if it succeeds.
pub struct ReservePlan {
    pub request: Request,
    file: WorkFile,
}

/// Why the options make no request.
#[derive(Debug, PartialEq)]
pub enum CannotPlan {
    /// The options only change a reservation, and there is none.
    NothingHeld,
    /// A path cannot be dropped, because it is inside a typed directory. Such a directory is reserved whole or not at
    /// all.
    DropInsideDirectory { path: RepoPath, directory: RepoPath },
}

impl ReserveOptions {
    /// Whether the options add to or drop from the reserved paths. Otherwise the paths are replaced by `--footprint`,
    /// or taken over unchanged.
    pub fn grows(&self) -> bool {
        let names_changes = self.changed || !(self.add.is_empty() && self.drop.is_empty() && self.edited.is_empty());
        self.footprint.is_none() && (names_changes || !self.take_over)
    }

    /// Whether the paths that the work has changed are to be reserved: all of them, or those that are being pushed.
    fn takes_changes(&self) -> bool {
        self.changed || self.pushed.is_some()
    }

    /// Whether planning needs the paths that the work has changed. Finding them takes a `git status`.
    pub fn needs_changes(&self) -> bool {
        self.changed || !self.drop.is_empty()
    }

    /// Plans the request for `records`. The facts are about the first of them.
    pub fn plan(&self, records: Vec<RecordId>, facts: ReserveFacts<'_>) -> Result<ReservePlan, CannotPlan> {
        let moves_here = self.moves_to_this_branch(&facts);
        let mut file = facts.stored.clone().unwrap_or_default();
        if moves_here {
            file.branch = facts.branch.clone();
            file.lane = facts.lane.clone();
        }
        let verb = if self.grows() { Verb::Grow(Box::new(self.growth(&facts, &mut file)?)) } else { self.typed_verb() };
        let request = Request {
            stacked: if moves_here || self.grows() { facts.stacked } else { Vec::new() },
            branch: facts.pushed_as.filter(|_| moves_here),
            ..self.request(records, verb)
        };
        Ok(ReservePlan { request, file })
    }

    /// Whether the reservation is to be tied to the current branch. A reservation for another branch stays with that
    /// branch, unless this branch's changes are asked for.
    fn moves_to_this_branch(&self, facts: &ReserveFacts<'_>) -> bool {
        let is_bare_take_over = !self.grows() && self.footprint.is_none();
        if is_bare_take_over {
            return false;
        }
        match &facts.stored {
            Some(_) if self.grows() => self.takes_changes(),
            Some(stored) => stored.branch.is_none() || stored.branch == facts.branch,
            None => true,
        }
    }

    /// Makes a request with the options that mean the same for every verb, such as the lease and the note.
    pub fn request(&self, records: Vec<RecordId>, verb: Verb) -> Request {
        Request {
            lease: self.lease,
            note: self.note.clone(),
            allow_own_overlap: self.allow_own_overlap,
            allow_overlap: self.allow_overlap,
            directories: self.directories.clone(),
            ..Request::of(records, verb)
        }
    }

    /// Returns the verb that reserves the typed footprint, or keeps the one that is taken over.
    pub fn typed_verb(&self) -> Verb {
        Verb::Reserve { footprint: self.footprint.clone(), take_over: self.take_over, queued: false }
    }

    /// Works out which paths the reservation gains and loses, and updates the notes on dropped and folded paths.
    fn growth(&self, facts: &ReserveFacts<'_>, file: &mut WorkFile) -> Result<Growth, CannotPlan> {
        let may_start_one = self.takes_changes() || self.take_over || !self.add.is_empty() || !self.edited.is_empty();
        if !facts.continues && (self.only_updates || !may_start_one) {
            return Err(CannotPlan::NothingHeld);
        }
        // Adding a path, or editing a file in it, cancels an earlier `--drop`.
        file.dropped.retain(|dropped| !self.edited.iter().any(|path| dropped.key().covers(&path.key())));
        file.dropped = distinct(uncovered(&file.dropped, &self.add).into_iter().chain(self.drop.iter().cloned()));
        if let Some(claim) = facts.own_claim.filter(|_| facts.continues || self.take_over) {
            file.folded = distinct(file.folded.iter().chain(&claim.details.folded).cloned());
            self.check_drops(&uncovered(&claim.footprint, &file.folded))?;
        }

        // In the middle of a rebase or a merge, a file that looks unchanged may still be part of the work.
        let knows_all_changes = self.changed && !facts.is_amid_operation;
        // A folded directory is opened up again whenever the files in it are known, since fewer may be left.
        let is_refolded = !self.drop.is_empty() || knows_all_changes;
        let refold = if is_refolded { uncovered(&file.folded, &self.add) } else { Vec::new() };
        let is_in_refolded = |path: &&RepoPath| refold.iter().any(|dir| dir.key().covers(&path.key()));

        // Stashed files, and files that an agent has yet to edit, look unchanged but are still part of the work.
        let still_awaited = uncovered(&file.awaiting_edit, &facts.changed);
        file.awaiting_edit = distinct(still_awaited.into_iter().chain(self.edited.iter().cloned()));
        let hidden_work = [&facts.stashed[..], &file.awaiting_edit].concat();

        let mut changed =
            Vec::from_iter(facts.changed.iter().filter(|path| self.takes_changes() || is_in_refolded(path)).cloned());
        changed.extend(hidden_work.iter().filter(is_in_refolded).chain(&self.edited).cloned());

        let found = uncovered(&file.found, &file.folded);
        let in_use = [&changed[..], &hidden_work, &self.add].concat();
        let stale = if knows_all_changes { uncovered(&found, &in_use) } else { Vec::new() };
        Ok(Growth {
            add: self.add.clone(),
            dropped: file.dropped.clone(),
            changed,
            edited: self.edited.clone(),
            foreseen: self.foreseen.clone(),
            needed: self.needed.clone(),
            found,
            stale,
            refold,
            take_over: self.take_over,
            continues: facts.continues,
            is_waiting: self.is_waiting,
        })
    }

    /// Fails if a path to drop is inside one of the `held_whole` directories, and that directory is staying.
    fn check_drops(&self, held_whole: &[RepoPath]) -> Result<(), CannotPlan> {
        let staying = uncovered(held_whole, &self.drop);
        for path in &self.drop {
            if let Some(directory) = staying.iter().find(|dir| dir.key().covers(&path.key())) {
                return Err(CannotPlan::DropInsideDirectory { path: path.clone(), directory: directory.clone() });
            }
        }
        Ok(())
    }
}

impl ReservePlan {
    /// Returns the notes to save once the request has had this outcome. `given_up` are the changed paths that a typed
    /// footprint has left out, which a later bare `reserve` must not take back.
    pub fn work_file_after(&self, outcome: &Outcome, given_up: &[RepoPath]) -> WorkFile {
        let footprint = &outcome.claim.footprint;
        let mut file = self.file.clone();
        match &self.request.verb {
            Verb::Grow(growth) => {
                file.folded.retain(|dir| footprint.contains(dir) && !growth.add.contains(dir));
                file.folded = distinct(file.folded.iter().chain(&outcome.growth.folded).cloned());
                file.found.clone_from(&outcome.growth.found);
                file.awaiting_edit = common(&file.awaiting_edit, footprint);
            }
            Verb::Reserve { footprint: Some(_), .. } => {
                file.found.clear();
                file.folded.clear();
                file.awaiting_edit.clear();
                file.dropped = [uncovered(&file.dropped, footprint), given_up.to_vec()].concat();
            }
            _ => {}
        }
        file
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::{claim, listed, paths};

    /// Reads options written as on a command line, with `edit` for the edit hook.
    fn options(line: &str) -> ReserveOptions {
        let mut options = ReserveOptions::default();
        for part in line.split("--").skip(1) {
            let (flag, values) = part.split_once(' ').unwrap_or((part, ""));
            match flag {
                "changed" => options.changed = true,
                "take-over" => options.take_over = true,
                "footprint" => options.footprint = Some(paths(values)),
                "add" => options.add = paths(values),
                "drop" => options.drop = paths(values),
                "edit" => options.edited = paths(values),
                _ => options.note = Some(values.to_owned()),
            }
        }
        options
    }

    /// Plans on the branch `here`, where `a`, `gen/x` and `old` are changed. If the reservation continues, it has the
    /// typed directory `docs` and the folded directory `gen`, and `old` was dropped from it.
    fn plan(line: &str, stored_branch: Option<&str>) -> Result<Request, CannotPlan> {
        let held = claim("PROJ-1", "ann", "docs gen");
        let stored = stored_branch.map(|branch| WorkFile {
            branch: Some(branch.to_owned()),
            found: paths("gen"),
            folded: paths("gen"),
            dropped: paths("old"),
            ..WorkFile::default()
        });
        let facts = ReserveFacts {
            branch: Some("here".to_owned()),
            pushed_as: WorkBranch::new("here", false),
            changed: paths("a gen/x old"),
            continues: stored.is_some(),
            own_claim: stored.is_some().then_some(&held),
            stored,
            ..ReserveFacts::default()
        };
        options(line).plan(vec![held.record.clone()], facts).map(|plan| plan.request)
    }

    #[test]
    fn a_reservation_moves_to_this_branch_only_when_it_is_for_this_work() {
        for (line, stored_branch, moves) in [
            ("--changed", None, true),
            ("--footprint x", None, true),
            ("--add x", None, true),
            ("--take-over", None, false),
            ("--changed", Some("other"), true),
            ("--add x", Some("other"), false),
            ("--footprint x", Some("other"), false),
            ("--footprint x", Some("here"), true),
        ] {
            assert_eq!(plan(line, stored_branch).unwrap().branch.is_some(), moves, "{line} {stored_branch:?}");
        }
    }

    #[test]
    fn the_growth_has_what_was_asked_for_and_remembers_drops() {
        for (line, changed, dropped, refolded) in [
            ("--changed", "a gen/x old", "old", "gen"),
            ("--note x", "", "old", ""),
            ("--add old", "", "", ""),
            ("--edit old/file", "old/file", "", ""),
            ("--drop gen/y", "gen/x", "gen/y old", "gen"),
            ("--changed --add gen", "a gen/x old", "old", ""),
        ] {
            let Verb::Grow(growth) = plan(line, Some("here")).unwrap().verb else { panic!("{line}") };
            let found = [&growth.changed, &growth.dropped, &growth.refold].map(|list| listed(list));
            assert_eq!(found, [changed, dropped, refolded], "{line}");
        }
    }

    #[test]
    fn some_options_make_no_request() {
        assert_eq!(plan("--drop a", None).unwrap_err(), CannotPlan::NothingHeld);
        assert_eq!(plan("--note x", None).unwrap_err(), CannotPlan::NothingHeld);
        let [path, directory] = paths("docs/a docs").try_into().unwrap();
        assert_eq!(
            plan("--drop docs/a", Some("here")).unwrap_err(),
            CannotPlan::DropInsideDirectory { path, directory }
        );
    }
}
