//! Reserving, in all its forms. `run`, the MCP tool and the edit hook all reserve through [`Reserver`].
//!
//! It takes three steps. First the record is chosen, which may fetch. Then, under that record's lock, the pure rules in
//! `rules/reserve.rs` plan a request. Last, the transaction pushes it, and `Reserver` saves the
//! `WorkFile`, which has the branch and the paths that were found or dropped.

use std::collections::BTreeSet;

use super::after_reserve::{tell_news, warn_about_paths, warn_of_untracked_files};
use super::context::Context;
use super::input::{self, ReserveArgs};
use super::rows::{ActRow, Acts};
use super::wait::Wait;
use crate::error::{Code, Error, Result};
use crate::fetch::SideFetch;
use crate::git::{Remote, Uncommitted};
use crate::last_fetch::Scope;
use crate::messages::{Audience, Event, RENUMBER, no_footprint};
use crate::rules::data::branch::GivenBranch;
use crate::rules::data::path::{RepoPath, common, distinct, uncovered};
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::refusal::Refusal;
use crate::rules::reserve::{CannotPlan, ReserveFacts, ReserveOptions, ReservePlan};
use crate::transaction::{RecordLock, Session};
use crate::work::{Changed, CurrentBranch, Snapshot, Taker};
use crate::workspace::Enforcement;

/// Runs `git abcd reserve`. With `wait`, it keeps trying for that long while others are in the way.
pub fn reserve(context: &Context<'_>, args: &ReserveArgs, wait: Option<&str>) -> Result<Acts> {
    let (options, typed) = args.options(context)?;
    if options.grows() {
        require_something_to_do(&options)?;
    }
    let patience = wait.map(input::wait).transpose()?;
    let session = context.session()?;
    let reserver = Reserver::choose(&session, options.clone())?;
    if context.audience == Audience::Model && options.records.is_empty() {
        require_own_ticket(&reserver)?;
    }
    // After a wait, what was uncommitted at the start says nothing.
    let branch =
        if patience.is_some() { CurrentBranch::of(session.checkout())? } else { reserver.snapshot.branch.clone() };
    let outcomes = match patience {
        Some(patience) => Wait::new(&session, patience).until_free(reserver)?,
        None => reserver.perform()?,
    };
    context.warn_of_odd_paths(typed);
    session.settle(&Outcome::records(&outcomes));
    if outcomes.iter().any(Outcome::is_new) {
        context.try_fetching_in_flight(&session.fetcher, None);
    }
    if let Some(outcome) = outcomes.first() {
        tell_news(context, &session, outcome, &branch, outcome.is_new());
    }
    match outcomes.as_slice() {
        [outcome] if options.grows() => {
            session.warn_about(&outcomes);
            Ok(Acts::One(Box::new(ActRow::grown(outcome, &session))))
        }
        _ => Ok(Acts::new(&outcomes, &session)),
    }
}

/// Under `abcd.branches = refuse`, keeps an agent from taking over a colleague's ticket by working on their branch. A
/// ticket that is held is left to the rules, which say more.
fn require_own_ticket(reserver: &Reserver<'_, '_>) -> Result<()> {
    let Reserver { snapshot, records, .. } = reserver;
    let is_held = snapshot.held().any(|tip| tip.record == records[0]);
    if is_held
        || snapshot.checkout.settings()?.branches.get()? != Enforcement::Refuse
        || !snapshot.would_take_anothers()?
    {
        return Ok(());
    }
    let why = format!("no reservation was made: {} already has unmerged work on somebody else's branch", records[0]);
    let hint = "you may edit without a reservation; `git abcd reserve` on their branch takes the ticket over";
    Err(Error::new(Code::InFlight, why, hint).for_person_to_decide())
}

/// Refuses ids that come with no paths and no note, and several ids where only one makes sense.
fn require_something_to_do(options: &ReserveOptions) -> Result<()> {
    let changes_nothing =
        !options.changed && options.add.is_empty() && options.drop.is_empty() && options.note.is_none();
    match options.records.as_slice() {
        [first, ..] if changes_nothing => {
            let error = no_footprint(first);
            let others = "or reserve the files that you have changed with --changed; `git abcd renew` extends a reservation that you have";
            Err(Error { hint: format!("{}, {others}", error.hint), ..error })
        }
        [_, _, ..] => {
            Err(Error::usage("--changed, --add, --drop and --note alone take one id", "run one command for each id"))
        }
        _ => Ok(()),
    }
}

/// A reservation whose records have been chosen, and that has not been pushed yet.
pub struct Reserver<'s, 'a> {
    session: &'s Session<'a>,
    pub options: ReserveOptions,
    pub records: Vec<RecordId>,
    pub snapshot: Snapshot<'a>,
    /// Whether the snapshot has just been fetched, so that the transaction need not fetch again.
    is_fresh: bool,
}

impl<'s, 'a> Reserver<'s, 'a> {
    /// Chooses the records to reserve. If this worktree's reservation has been merged, this first pushes its release.
    ///
    /// Growing a reservation can start from the last fetch: the push fails if its branch has moved, and the fetch after
    /// the push finds colleagues who have reserved the same files. Anything else fetches first, because the remote says
    /// which records are free and whose commits are whose.
    pub fn choose(session: &'s Session<'a>, options: ReserveOptions) -> Result<Self> {
        session.release_left_behind(&options.records);
        let mut to_fetch = options.records.clone();
        if options.grows() {
            let snapshot = on_branch_of(&options, session.snapshot(Scope::All(&options.records))?);
            let own = match options.records.first() {
                Some(record) => open_reservation(&snapshot, record),
                None => snapshot.own_reservation()?,
            };
            match own {
                Some(tip) if snapshot.is_merged(tip) => {
                    if !options.only_updates {
                        session.tell(Event::StartingAfresh(tip.record.clone()));
                    }
                    release_merged(session, &tip.record)?;
                }
                Some(tip)
                    if options.records.is_empty()
                        && snapshot.branch.was_renamed_from(&tip.record, &snapshot.view.id_rules)? =>
                {
                    session.perform(&Request::release(&tip.record))?;
                    session.tell(Event::Abandoned(tip.record.clone(), "renamed for another ticket"));
                }
                Some(tip) => {
                    return Ok(Self { session, records: vec![tip.record.clone()], options, snapshot, is_fresh: false });
                }
                None => {}
            }
            if to_fetch.is_empty() {
                let (named, wip) = snapshot.branch.candidates(&snapshot.view.id_rules, &snapshot.viewer)?;
                to_fetch.extend(named.into_iter().chain([wip]));
            }
        }
        // This request only says what to fetch. The one that is pushed is planned later.
        let request = Request::of(to_fetch, options.typed_verb());
        let has_fetched = options.pushed.is_some();
        let snapshot =
            if has_fetched { session.fetched_snapshot(&request)? } else { session.fetch_snapshot(&request)? };
        let snapshot = on_branch_of(&options, snapshot);
        let records = match options.records.as_slice() {
            [] => vec![snapshot.branch.new_record(&snapshot.view, &snapshot.viewer)?],
            named => named.to_vec(),
        };
        let reserver = Self { session, options, records, snapshot, is_fresh: true };
        reserver.fetch_branches_for_ticket()?;
        Ok(reserver)
    }

    /// In a shallow or single-branch clone, fetches the other branches if one of them could keep the ticket from us.
    fn fetch_branches_for_ticket(&self) -> Result<()> {
        let Snapshot { checkout, view, .. } = &self.snapshot;
        let is_automatic = !self.options.edited.is_empty();
        let has_a_say = match checkout.settings()?.branches.get()? {
            Enforcement::Refuse => !self.options.allow_overlap,
            Enforcement::Warn => is_automatic,
            Enforcement::Off => false,
        };
        let is_in_question = |record: &RecordId| {
            record.kind() != RecordKind::Wip && !self.snapshot.held().any(|tip| tip.record == *record)
        };
        let has_fetched = self.options.pushed.is_some();
        if !has_a_say
            || has_fetched
            || !self.records.iter().any(is_in_question)
            || checkout.repo.takes_every_branch()?
        {
            return Ok(());
        }
        let fetcher = &self.session.fetcher;
        let is_for_it = |name: &String| {
            !name.starts_with(Remote::PREFIX)
                && view.id_rules.record_of(name).is_some_and(|named| self.records.contains(&named))
        };
        if fetcher.network.branches()?.iter().any(is_for_it) {
            SideFetch { fetcher, with_branches: true, also: BTreeSet::new(), pull_requests: None }.run()?;
        }
        Ok(())
    }

    /// Reserves the records, and returns what happened to each.
    pub fn perform(self) -> Result<Vec<Outcome>> {
        let session = self.session;
        let options = self.options.clone();
        match self.perform_once() {
            // The reservation turned out to have ended. The transaction has fetched, so a second choice sees that.
            Err(cause) if matches!(cause.refusal(), Some(Refusal::Ended(_))) => {
                Self::choose(session, options)?.perform_once()
            }
            Err(cause) if cause.code == Code::Held && options.records.is_empty() => {
                let hint = "talk to them. If yours is different work, give it another id: `git abcd reserve wip-<name> --changed`";
                Err(Error { hint: hint.to_owned(), needs_person: false, ..cause })
            }
            done => done,
        }
    }

    /// Makes one attempt: takes the records' lock, plans the request, pushes it, and saves the work file.
    fn perform_once(mut self) -> Result<Vec<Outcome>> {
        let session = self.session;
        self.snapshot.forget_ended_work()?;
        let lock = RecordLock::take(&session.fetcher, &self.records)?;
        if !self.snapshot.is_current_for(&self.records[0])? {
            // Another command in this worktree changed the reservation while this one waited for the lock.
            self.snapshot = on_branch_of(&self.options, session.snapshot(Scope::All(&self.records))?);
            self.is_fresh = false;
        }
        for record in &self.records {
            session.tell_if_ended(record, &mut self.snapshot.view)?;
        }
        let changed = Changed::of(match &self.options.pushed {
            Some(_) if self.options.only_updates => Vec::new(),
            Some((branch, commit)) => {
                let as_pushed = self.snapshot.branch.as_given(&GivenBranch { tip: *commit, ..branch.clone() });
                self.snapshot.committed_paths(&as_pushed)?
            }
            None if self.options.needs_changes() => self.snapshot.tracked_changes()?,
            None => Vec::new(),
        });
        let numbers = self.add_numbers(&changed.paths)?;
        let plan = self.plan([numbers, changed.paths].concat())?;
        let branch = self.snapshot.branch.clone();
        // A failure of this check must not keep anybody from reserving.
        let renamed = self.snapshot.reserved_under_old_names(&Vec::from_iter(plan.request.paths()));
        let outcomes = session.perform_from(&plan.request, self.snapshot, self.is_fresh, Some(&lock))?;
        for outcome in &outcomes {
            let given_up = if self.options.grows() { Vec::new() } else { changes_given_up(session, outcome)? };
            lock.save(&outcome.claim.record, &plan.work_file_after(outcome, &given_up))?;
            warn_about_paths(session, &branch, outcome, given_up, &self.options);
        }
        let mut renamed = renamed.unwrap_or_default();
        renamed.retain(|overlap| outcomes[0].added.iter().any(|path| path.as_str() == overlap.wanted));
        renamed.retain(|overlap| self.options.foreseen.iter().all(|path| path.as_str() != overlap.wanted));
        if !renamed.is_empty() {
            session.tell(Event::Renamed(renamed, session.wording()));
        }
        if self.options.changed {
            for (path, why) in changed.rejected {
                session.tell(Event::Skipped(path, why));
            }
            warn_of_untracked_files(session, &branch, &outcomes[0])?;
        }
        Ok(outcomes)
    }

    /// Makes each list of paths in the options take or give up the numbers of its numbered files too. Returns the
    /// numbers of the `changed` files and of the untracked ones, since a number gives away nothing of a file's name.
    ///
    /// A number that other work already uses is not reserved. This fails if the person named a file with such a
    /// number, and that file does not exist yet.
    fn add_numbers(&mut self, changed: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let Snapshot { branch, merges, .. } = &self.snapshot;
        let ReserveOptions { add, drop, edited, footprint, .. } = &mut self.options;
        for paths in [add, drop, edited].into_iter().chain(footprint) {
            *paths = distinct([paths.clone(), branch.numbers_for(merges, paths)?].concat());
        }
        let mut files = Vec::from_iter(changed.iter().map(|path| path.as_str().to_owned()));
        if self.options.changed {
            let deleted = branch.on_disk()?.iter().filter(|change| change.is_deleted());
            let deleted = BTreeSet::from_iter(deleted.map(Uncommitted::path));
            files.retain(|file| !deleted.contains(file));
            files.extend(branch.untracked()?);
        }
        let numbers = branch.numbers_for(merges, &files)?;
        let typed = Vec::from_iter(self.options.add.iter().chain(self.options.footprint.iter().flatten()).cloned());
        if numbers.is_empty() && !typed.iter().any(RepoPath::is_number) {
            return Ok(numbers);
        }
        let work = self.snapshot.work()?;
        // The rules decide on a number that is reserved, since only they can tell whether its work has been merged.
        if let Some(taken) = work.taken_numbers(&typed)?.iter().find(|taken| !matches!(taken.by, Taker::Reservation(_)))
        {
            return Err(Error::new(Code::Overlap, self.session.wording().taken_number(taken), RENUMBER));
        }
        let mut free = Vec::new();
        for number in numbers {
            free.extend((!work.is_pushed_elsewhere(&number, &files)?).then_some(number));
        }
        Ok(free)
    }

    /// Lists this worktree's reservations for branches that are stacked with the current one, and may share its paths.
    pub fn stacked(&self) -> Result<Vec<RecordId>> {
        let Snapshot { branch, view, viewer, now, .. } = &self.snapshot;
        branch.stacked(view, viewer, &self.records[0], *now)
    }

    /// Gathers the facts about the first record, and has the rules plan the request.
    fn plan(&self, changed: Vec<RepoPath>) -> Result<ReservePlan> {
        let Snapshot { branch, view, viewer, checkout, .. } = &self.snapshot;
        let record = &self.records[0];
        let tip = view.reservations.get(record);
        let mut own = open_reservation(&self.snapshot, record);
        if self.is_fresh {
            // Typed paths may be for new work on a record whose last branch was merged.
            own = own.filter(|tip| !self.snapshot.is_merged(tip));
        }
        let mut stored = if own.is_some() { checkout.state.work_file(record)? } else { None };
        if let Some(file) = &mut stored
            && !self.options.grows()
        {
            // A branch that has been deleted has no say in whose the reservation is.
            file.branch = branch.for_record(record)?.branch.filter(|_| file.branch.is_some());
        }
        let facts = ReserveFacts {
            branch: branch.branch.clone(),
            lane: branch.lane.clone(),
            pushed_as: branch.work_branch(view)?,
            stacked: self.stacked()?,
            changed,
            stashed: if self.options.needs_changes() {
                Changed::of(branch.stashed(&self.snapshot.merges)?.tracked).paths
            } else {
                Vec::new()
            },
            is_amid_operation: checkout.repo.is_amid_operation(),
            continues: own.is_some(),
            own_claim: tip.and_then(|tip| viewer.may_take(tip)),
            stored,
        };
        self.options.plan(self.records.clone(), facts).map_err(|why| self.explain(why))
    }

    /// Builds the error for a request that the rules could not plan.
    fn explain(&self, why: CannotPlan) -> Error {
        match why {
            CannotPlan::NothingHeld => {
                let record = &self.records[0];
                let tip = self.snapshot.view.reservations.get(record);
                let refusal = Refusal::NotHeld(record.clone(), tip.cloned().map(Box::new));
                self.session.wording().refusal(&refusal, &Verb::Renew)
            }
            CannotPlan::DropInsideDirectory { path, directory } => Error::new(
                Code::BadPath,
                format!("{path} cannot be dropped: it is reserved as part of {directory}"),
                format!("drop {directory}, and name what is to stay with --add"),
            ),
        }
    }
}

/// Makes a snapshot stand on the branch that is being pushed, if `options` are for a push.
fn on_branch_of<'a>(options: &ReserveOptions, mut snapshot: Snapshot<'a>) -> Snapshot<'a> {
    if let Some((branch, commit)) = &options.pushed {
        snapshot.branch = snapshot.branch.as_given(branch);
        snapshot.branch.being_pushed = Some(*commit);
    }
    snapshot
}

/// Returns this worktree's reservation for a record, if nothing but time has ended it.
fn open_reservation<'v>(snapshot: &'v Snapshot<'_>, record: &RecordId) -> Option<&'v Reservation> {
    snapshot.view.reservations.get(record).filter(|tip| snapshot.viewer.is_this_copy(tip) && tip.open_claim().is_some())
}

/// Releases a reservation whose work has been merged, so that the next one has only what is still unmerged.
fn release_merged(session: &Session<'_>, record: &RecordId) -> Result<()> {
    match session.perform(&Request::release(record)) {
        // A refusal means that somebody has released or taken the record already.
        Err(cause) if cause.refusal().is_none() => Err(cause),
        _ => Ok(()),
    }
}

/// Lists the changed paths that were reserved before, and that a typed footprint has now left out.
fn changes_given_up(session: &Session<'_>, outcome: &Outcome) -> Result<Vec<RepoPath>> {
    if outcome.dropped.is_empty() {
        return Ok(Vec::new());
    }
    let changed = Changed::of(session.snapshot(Scope::All(&[]))?.tracked_changes()?).paths;
    Ok(uncovered(&common(&changed, &outcome.dropped), &outcome.claim.footprint))
}
