//! `git abcd fence`, which checks that a merge may go ahead, and reserving a ticket that only a pushed branch keeps.

use std::collections::BTreeSet;

use super::after_reserve::tell_news;
use super::context::Context;
use super::input;
use super::manage::with_stack;
use super::range;
use super::reserve::Reserver;
use super::rows::Acts;
use crate::error::{Code, Error, Result};
use crate::fetch::{OtherBranches, Wants};
use crate::last_fetch::Scope;
use crate::messages::Event;
use crate::rules::data::branch::GivenBranch;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::news::Conflict;
use crate::rules::plan::Act;
use crate::rules::refusal::Refusal;
use crate::rules::reserve::ReserveOptions;
use crate::text::Time;
use crate::transaction::Session;
use crate::work::{CurrentBranch, MergeCheck, NameLookup, Snapshot, WorkList};

/// Checks that a merge may go ahead, and renews the reservation for it. With no id, the record is this branch's.
pub fn fence(context: &Context<'_>, id: Option<&str>) -> Result<Acts> {
    let record = own_ticket(context, id)?;
    let session = context.session()?;
    let mut request = Request::new(&record, Verb::Fence);
    let wants = Wants { records: &request.records, branches: OtherBranches::IfPossible, ..Wants::default() };
    session.fetcher.fetch(wants).map_err(|cause| session.explain(cause.into(), &request))?;
    let mut first = None;
    if session.checkout().settings()?.checks_pushes()? {
        refuse_if_trespassing(&session, &record)?;
        first = reserve_if_pushed(context, &record, Reservation::is_live).map_err(as_failed_fence)?;
    }
    let mut snapshot = session.fetched_snapshot(&request)?;
    let is_own_and_expired =
        |tip: &Reservation| session.me.of_copy(tip).is_some() && tip.state(snapshot.now) == State::Expired;
    if snapshot.view.reservations.get(&record).is_some_and(is_own_and_expired) {
        // Nobody has taken the ticket, so it is reserved again, with all the checks of a new reservation.
        let renewal = with_stack(&session, Request::new(&record, Verb::Renew))?;
        session.warn_about(&session.perform_from(&renewal, snapshot, true, None).map_err(as_failed_fence)?);
        snapshot = session.snapshot(Scope::All(&request.records))?;
    }
    let branch = snapshot.branch.for_record(&record)?;
    let committed = WorkList::read(branch.clone().only_committed(), &snapshot.view, &snapshot.viewer)?;
    request.merging = Some(paths_to_answer_for(&snapshot, &branch, &committed)?);
    let request = with_stack(&session, request)?;
    let mut outcomes = session.perform_from(&request, snapshot, true, None)?;
    session.settle(&request.records);
    for outcome in &outcomes {
        tell_news(context, &session, outcome, &branch, true);
    }
    if let Err(cause) = warn_if_behind(&session, &committed) {
        session.tell(Event::NotChecked(cause.context("no merge was tried with the target branch")));
    }
    // If this command made the reservation, report that, and not the renewal that followed.
    if let (Some(first), Some(last)) = (first, outcomes.iter_mut().find(|outcome| outcome.claim.record == record)) {
        last.act = first;
    }
    Ok(Acts::new(&outcomes, &session))
}

/// Fails if the checked-out branch for `record` has no reservation, and may not be merged. That is found out before one
/// is made, so that a fence which fails leaves the remote as it was.
fn refuse_if_trespassing(session: &Session<'_>, record: &RecordId) -> Result<()> {
    let snapshot = Snapshot::read(session.checkout(), Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?;
    let Snapshot { branch, view, viewer, .. } = &snapshot;
    let work = WorkList::read(branch.clone().only_committed(), view, viewer)?;
    let is_reserved = snapshot.held().any(|tip| tip.record == *record);
    if is_reserved || work.own.pushed.is_empty() || branch.new_record(view, viewer)? != *record {
        return Ok(());
    }
    let paths = paths_to_answer_for(&snapshot, branch, &work)?;
    match snapshot.held_by_others(&paths)? {
        found if found.is_empty() => Ok(()),
        found => Err(session.wording().refusal(&Refusal::Trespass(found), &Verb::Fence)),
    }
}

/// Lists the paths that the merge changes, and that nobody else may hold. A pushed branch that stands for itself is
/// judged as its pull request would be, so a file that it may share is left out.
fn paths_to_answer_for(
    snapshot: &Snapshot<'_>,
    branch: &CurrentBranch<'_>,
    work: &WorkList<'_>,
) -> Result<Vec<String>> {
    let mut paths = snapshot.committed_paths(branch)?;
    if snapshot.checkout.settings()?.checks_pushes()? && !work.own.pushed.is_empty() {
        let (decision, _) = range::apply_policy(snapshot.policy()?, work, snapshot.held_by_others(&paths)?)?;
        paths.retain(|path| decision.refused.iter().any(|overlap| overlap.wanted == *path));
    }
    Ok(paths)
}

/// Warns if the work's commits no longer merge with their target.
fn warn_if_behind(session: &Session<'_>, work: &WorkList<'_>) -> Result<()> {
    let target = work.target_of(&work.own)?;
    let Some(version) = work.sides(&target)?.first().map(|side| &side.version) else { return Ok(()) };
    for verdict in work.compare(&[(&work.own, &target)], session.comparing())? {
        if !verdict.merging.names.is_empty() {
            let conflict = Conflict::with(version.clone(), verdict.merging);
            session.tell(Event::Conflicts(vec![conflict], session.wording()));
        } else if !verdict.merging.conflicts.is_empty() {
            session.tell(Event::NeedsRebase(version.name.clone(), verdict.merging.conflicts.into_iter().collect()));
        } else if verdict.is_incomplete() {
            return Err(Error::new(
                Code::Git,
                "this clone lacks some history or files",
                "`git abcd conflicts` says more",
            ));
        }
    }
    Ok(())
}

/// Makes a refusal to reserve again read as a fence that failed.
fn as_failed_fence(cause: Error) -> Error {
    let is_refusal = cause.refusal().is_some() || matches!(cause.code, Code::InFlight | Code::NotHeld);
    if !is_refusal || cause.code == Code::Finished {
        return cause;
    }
    let mut error = Error { code: Code::FenceFailed, ..cause.clone().context("do not merge") };
    if cause.code == Code::InFlight {
        error.hint =
            "talk to them; if both branches are wanted, run `git abcd reserve --allow-overlap` first".to_owned();
    }
    error
}

/// Returns the record that `id` names. With none, it is that of this branch, which need not be reserved if it has been
/// pushed and stands for itself.
pub(super) fn own_ticket(context: &Context<'_>, id: Option<&str>) -> Result<RecordId> {
    match input::record_or_this(context, id) {
        Err(cause) if cause.code == Code::NotHeld && context.checkout()?.settings()?.checks_pushes()? => {
            let snapshot = context.snapshot(MergeCheck::Skipped, NameLookup::Strict)?;
            snapshot.branch.new_record(&snapshot.view, &snapshot.viewer)
        }
        found => found,
    }
}

/// Reserves `record` if the person keeps it only by a pushed branch, so that a command has a reservation to act on.
/// Nothing is done if they already have a reservation for which `is_enough` is true. Only the free files among those
/// that are pushed are taken. It fails if somebody else's branch keeps the ticket. Returns what it did, if anything.
pub(super) fn reserve_if_pushed(
    context: &Context<'_>,
    record: &RecordId,
    is_enough: impl Fn(&Reservation, Time) -> bool,
) -> Result<Option<Act>> {
    let checkout = context.checkout()?;
    // A malformed setting must not keep anybody from releasing.
    if !checkout.settings()?.checks_pushes().unwrap_or(false) {
        return Ok(None);
    }
    let scope = Scope::Only(std::slice::from_ref(record));
    let snapshot = Snapshot::read(checkout, scope, MergeCheck::Skipped, NameLookup::IfKnown)?;
    let tip = snapshot.view.reservations.get(record);
    let own = tip.filter(|tip| snapshot.viewer.may_take(tip).is_some());
    let is_held_elsewhere = tip.is_some_and(|tip| tip.is_held(snapshot.now) && !snapshot.viewer.is_this_copy(tip));
    if is_held_elsewhere || own.is_some_and(|tip| is_enough(tip, snapshot.now)) {
        return Ok(None);
    }
    let session = context.session()?;
    if !checkout.repo.takes_every_branch()? {
        // In such a clone, a push leaves no sign of itself.
        context.fetch_in_flight(&session.fetcher, Some(BTreeSet::new()))?;
    }
    let work = snapshot.work()?;
    let Some(pushed) = work.own_branch_for(record, &snapshot.view)? else {
        let Some(theirs) = work.anothers_branch_for(record, &snapshot.view)?.filter(|_| own.is_none()) else {
            return Ok(None);
        };
        let why = format!("{record} is not yours: it belongs to {}", session.wording().branch(theirs));
        return Err(Error::new(
            Code::NotHeld,
            why,
            "ask its owner, who can also hand it to you with `git abcd reserve --hand-to`",
        ));
    };
    let is_checked_out = work.own.pushed.iter().any(|own| own.name == pushed.name);
    let local = snapshot.branch.branch.clone().filter(|_| is_checked_out).unwrap_or_else(|| pushed.name.clone());
    let tip = snapshot.branch.tip()?.filter(|_| is_checked_out).unwrap_or(pushed.tip);
    let branch = GivenBranch { local, tip, remote: checkout.remote()?.name().to_owned(), name: pushed.name.clone() };
    let options = ReserveOptions {
        records: vec![record.clone()],
        pushed: Some((branch, pushed.tip)),
        lease: input::lease(context, None)?,
        ..ReserveOptions::default()
    };
    let outcomes = Reserver::choose(&session, options)?.perform()?;
    Ok(outcomes.iter().find(|outcome| outcome.claim.record == *record).map(|outcome| outcome.act))
}
