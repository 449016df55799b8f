//! The edit hook's decision: whether an agent may edit some files, and whether to reserve them first.
//!
//! The hook runs before every edit, so the usual case reads only the last fetch. Under `abcd.edits = reserve`, it also
//! adds the files to the branch's reservation. Hooks that run at once queue for that, by way of [`QueuedEdit`].

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::auto_fetch;
use super::context::Context;
use super::input;
use super::news::{News, news_if_changed};
use super::notes::{NotedEdit, Notes};
use super::reserve::Reserver;
use crate::agent::{Edit, QueuedEdit, Told};
use crate::error::{Cause, Code, Error, Result};
use crate::fetch::Wants;
use crate::git::{Remote, Repo};
use crate::last_fetch::freshness::{self, Age};
use crate::last_fetch::holds_around;
use crate::messages::Wording;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::lease::is_half_spent;
use crate::rules::data::overlap::{Overlap, TrialResult};
use crate::rules::data::path::{RepoPath, distinct, uncovered};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::rules::outcome::Outcome;
use crate::rules::plan::OverlapDecision;
use crate::rules::reserve::ReserveOptions;
use crate::sys::process::side_by_side;
use crate::text::span;
use crate::transaction::Session;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::{Checkout, Edits};

/// How long one hook may wait in all, for the remote and for locks.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// How long hooks stop trying the remote after it has failed. A successful fetch ends the period early.
const OFFLINE_PERIOD: TimeDelta = TimeDelta::minutes(5);

/// What the edit hook found out about an edit. The default value means that there is nothing to say.
#[derive(Default)]
pub struct Judgement {
    /// The reservations of other worktrees that cover some of the files, if there are any.
    pub rivals: Option<Rivals>,
    /// The files that should have been reserved, but are not.
    pub unreserved: Vec<RepoPath>,
    /// Whether the edit creates a file that would have been reserved if git tracked it.
    pub creates_file: bool,
    /// Why reserving failed, or could not be tried.
    pub trouble: Option<Error>,
    pub notes: Notes,
    /// Why other work in the files could not be looked for.
    pub unchecked: Option<Error>,
    /// The reservations that have any of the files, unless they are all this worktree's.
    around: Option<View>,
    /// What the session has not been told yet about this worktree's work, whichever files it concerns.
    pub news: Option<News>,
}

/// The overlaps between an edit's files and the reservations of other worktrees.
pub struct Rivals {
    /// The overlaps that `abcd.overlap` forbids.
    pub refused: Vec<Overlap>,
    /// The overlaps that `abcd.overlap` allows.
    pub allowed: Vec<Overlap>,
    pub policy: OverlapPolicy,
    /// Whether the user is asked to decide, as `abcd.edits = ask` says.
    pub asks: bool,
    /// The age of the last fetch.
    pub view: Age,
    pub wording: Wording,
}

/// Judges an edit by the reservations. If it may go ahead, this adds the notes on other work in its files.
///
/// `is_made` says that the hook is running after the edit, and `session` is the client's id for the agent's session.
pub fn judge(context: &Context<'_>, edit: &Edit, is_made: bool, session: Option<&str>) -> Result<Judgement> {
    let mut judgement = judge_by_reservations(context, edit, is_made)?;
    let checkout = context.checkout()?;
    // A fetch that cannot be started only leaves the information older.
    let _ = auto_fetch::start_if_due(context);
    let is_denied = judgement.rivals.as_ref().is_some_and(|rivals| !rivals.refused.is_empty());
    if is_denied || checkout.settings()?.edits.get()? == Edits::Off {
        return Ok(judgement);
    }
    let allowed = judgement.rivals.as_ref().map_or(&[][..], |rivals| &rivals.allowed);
    let paths = edit.paths();
    let told = Told::in_session(checkout, session);
    let view = judgement.around.as_ref();
    let files: Vec<&str> = paths.iter().map(RepoPath::as_str).collect();
    let look = || -> Result<(Notes, Option<News>)> {
        let none = View::default();
        let edit = NotedEdit { files: files.clone(), allowed, view: view.unwrap_or(&none), told: &told, is_made };
        let notes = edit.notes(context, view.is_some())?;
        let contested: Vec<&str> = notes.contested.iter().map(String::as_str).collect();
        let news = news_if_changed(context, &told.news(is_made), &files, &contested)?;
        Ok((notes, news))
    };
    let failure = match look() {
        Ok((notes, news)) => {
            (judgement.notes, judgement.news) = (notes, news);
            judgement.news.as_mut().and_then(|news| news.problems.pop())
        }
        Err(cause) => Some(cause),
    };
    judgement.unchecked = failure.filter(|_| told.is_first_time(&format!("unchecked {is_made}")));
    if let Some(rivals) = &mut judgement.rivals {
        let is_wanted_each_time = rivals.policy == OverlapPolicy::Warn;
        let allowed = &mut rivals.allowed;
        judgement.unreserved.retain(|path| allowed.iter().all(|overlap| overlap.wanted != path.as_str()));
        allowed.retain(|overlap| {
            is_wanted_each_time
                || told.is_first_time(&format!("shared {is_made} {} {}", overlap.by.record, overlap.wanted))
        });
    }
    Ok(judgement)
}

/// Checks an edit against the reservations, and reserves its files if `abcd.edits` is `reserve`.
///
/// Only reserving uses the network. `is_made` says that the hook is running after the edit. It then reserves nothing,
/// and reports why the last attempt failed.
fn judge_by_reservations(context: &Context<'_>, edit: &Edit, is_made: bool) -> Result<Judgement> {
    let checkout = context.checkout()?;
    // The config and the reservations are read at once. Only the config says which remote to use, so the reservations
    // are read on the guess that it is the usual one.
    let top = &checkout.top;
    let runner = checkout.runner();
    let usual_remote = Remote::default();
    let read_reservations = || {
        let repo = Repo::open(runner, top)?;
        holds_around(&repo, &usual_remote, &edit.paths(), Utc::now())
    };
    let (mode, reservations) = side_by_side(|| checkout.settings()?.edits.get(), read_reservations);
    let mode = mode?;
    if mode == Edits::Off {
        return Ok(Judgement::default());
    }
    let judgement = if *checkout.remote()? == usual_remote {
        judge_against(context, edit, mode, reservations?)?
    } else {
        judge_offline(context, edit, mode)?
    };
    if judgement.unreserved.is_empty() {
        let is_worth_fetching =
            judgement.creates_file && judgement.rivals.is_none() && !is_made && checkout.repo.is_installed();
        return if is_worth_fetching { fetch_and_judge_again(context, edit, mode) } else { Ok(judgement) };
    }
    if is_made {
        return Ok(Judgement { trouble: QueuedEdit::last_failure(checkout), ..judgement });
    }
    if !checkout.repo.is_installed() {
        let why =
            "abcd.edits is reserve, and that uses the network only in a clone where `git abcd install` has been run";
        return Ok(Judgement { trouble: Some(Error::new(Code::Setup, why, "ask the person to run it")), ..judgement });
    }
    reserve_and_judge_again(context, edit, mode, &judgement.unreserved)
}

/// Fetches, and then judges the edit afresh. A new file is not reserved, so no push would find out that somebody else
/// has reserved its path since the last fetch. While the remote is down, the last fetch has to do.
fn fetch_and_judge_again(context: &Context<'_>, edit: &Edit, mode: Edits) -> Result<Judgement> {
    let checkout = context.checkout()?;
    if require_reachable(checkout).is_ok()
        && let Err(cause) = context.fetcher()?.fetch(Wants::default())
    {
        freshness::record_failure(checkout)?;
        return Err(cause);
    }
    judge_offline(context, edit, mode)
}

/// Tries to reserve `files`, and then judges the edit afresh. If some files are still
/// unreserved and nobody else has reserved any file of the edit, they stay in the queue for a later hook.
fn reserve_and_judge_again(context: &Context<'_>, edit: &Edit, mode: Edits, files: &[RepoPath]) -> Result<Judgement> {
    let checkout = context.checkout()?;
    let own = QueuedEdit::post(checkout, files);
    let trouble = match &own {
        Ok(own) => reserve_queued(context, edit, own).err(),
        Err(cause) => Some(cause.clone()),
    };
    // These notes only improve a later message, so a failure to write them must not change this answer.
    let _ = match &trouble {
        Some(cause) => QueuedEdit::note_failure(checkout, cause),
        None => QueuedEdit::clear_failure(checkout),
    };
    // Whatever came of the attempt, the reservations that it fetched say who has the files.
    let mut judgement = Judgement { trouble, ..judge_offline(context, edit, mode)? };
    if judgement.trouble.as_ref().is_some_and(|cause| matches!(cause.cause, Cause::PushForbidden)) {
        // From now on no edit tries to reserve, so this one has to say what is left unreserved.
        judgement.unreserved = files.to_vec();
    }
    if let Ok(own) = own {
        let is_worth_retrying = judgement.rivals.is_none() && !judgement.unreserved.is_empty();
        let _ = if is_worth_retrying { own.leave_for_later() } else { own.settle() };
    }
    Ok(judgement)
}

/// Judges an edit by the last fetch, and reserves nothing.
fn judge_offline(context: &Context<'_>, edit: &Edit, mode: Edits) -> Result<Judgement> {
    let checkout = context.checkout()?;
    let reservations = holds_around(&checkout.repo, checkout.remote()?, &edit.paths(), Utc::now())?;
    judge_against(context, edit, mode, reservations)
}

/// Judges an edit, given the reservations that have any of its files. This runs before every edit, so it starts no
/// further git if nobody else has reserved the files and none of them needs reserving.
fn judge_against(context: &Context<'_>, edit: &Edit, mode: Edits, reservations: Vec<Reservation>) -> Result<Judgement> {
    let checkout = context.checkout()?;
    let paths = edit.paths();
    let snapshot = match checkout.view_around(reservations, Utc::now())? {
        Some(view) => Some(Snapshot::of(checkout, checkout.viewer(NameLookup::IfKnown)?, view, MergeCheck::Held)?),
        None => None,
    };
    let mut to_reserve =
        if mode == Edits::Reserve && checkout.agent_can_reserve()? { edit.files.clone() } else { Vec::new() };
    let mut held_by_others = Vec::new();
    if let Some(snapshot) = &snapshot {
        held_by_others = snapshot.held_elsewhere(&paths)?;
        // A file in a reservation that is due for renewal is reserved again.
        let is_fresh = |tip: &&Reservation| snapshot.is_held_here(tip) && !is_half_spent(tip.term(), snapshot.now);
        let unrecorded = unrecorded_edits(snapshot, &to_reserve)?;
        for tip in snapshot.held().filter(is_fresh) {
            to_reserve = uncovered(&to_reserve, &tip.confirmed_paths());
        }
        to_reserve = distinct(to_reserve.into_iter().chain(unrecorded));
    }
    let has_rivals = snapshot.as_ref().is_some_and(|snapshot| snapshot.held().any(|tip| !snapshot.is_held_here(tip)));
    let around = |snapshot: Option<Snapshot<'_>>| snapshot.filter(|_| has_rivals).map(|snapshot| snapshot.view);
    if held_by_others.is_empty() && to_reserve.is_empty() {
        return Ok(Judgement { around: around(snapshot), ..Judgement::default() });
    }
    let exempt = exempt_files(checkout, &paths)?;
    let shared = checkout.shared_among(&to_reserve)?;
    held_by_others.retain(|overlap| !exempt.contains(&overlap.wanted));
    to_reserve.retain(|path| !exempt.iter().any(|exempt| exempt == path.as_str()) && !shared.contains(path.as_str()));
    // The name of a file that git does not track may be private, unless this worktree has reserved it already.
    let own: Vec<RepoPath> = snapshot
        .iter()
        .flat_map(|snapshot| snapshot.held().filter(|tip| snapshot.is_held_here(tip)))
        .flat_map(Reservation::confirmed_paths)
        .collect();
    let untracked = checkout.repo.index().untracked_among(&uncovered(&to_reserve, &own))?;
    to_reserve.retain(|path| !untracked.contains(path));
    // A branch that has a live reservation with one of the files is known to be ours.
    if !to_reserve.is_empty()
        && own.is_empty()
        && context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?.would_take_anothers()?
    {
        to_reserve.clear();
    }
    let creates_file = untracked.iter().any(|path| !checkout.top.join(path.as_str()).exists());

    let rivals = match &snapshot {
        Some(snapshot) if !held_by_others.is_empty() => Some(apply_policy(context, snapshot, held_by_others, mode)?),
        _ => None,
    };
    Ok(Judgement { rivals, unreserved: to_reserve, creates_file, around: around(snapshot), ..Judgement::default() })
}

/// Lists those of `files` that this branch has reserved, and that a merge of its commits so far would free. Reserving
/// them again records that more work is to come.
fn unrecorded_edits(snapshot: &Snapshot<'_>, files: &[RepoPath]) -> Result<Vec<RepoPath>> {
    let own = if files.is_empty() { None } else { snapshot.own_reservation()? };
    let Some(claim) = own.and_then(Reservation::open_claim) else { return Ok(Vec::new()) };
    let Some((work, tip)) = claim.details.work.as_ref().zip(snapshot.branch.tip()?) else { return Ok(Vec::new()) };
    let committed_at = snapshot.checkout.repo.commit(tip)?.and_then(|commit| commit.committed_at);
    let has_new_commit = committed_at.is_some_and(|at| claim.term.claimed_at < at && at <= snapshot.now);
    let unreserved = uncovered(files, &claim.footprint);
    let is_unrecorded = |file: &&RepoPath| has_new_commit || !work.has_uncommitted(&claim.footprint, file);
    Ok(files.iter().filter(|file| !unreserved.contains(file)).filter(is_unrecorded).cloned().collect())
}

/// Lists the files that may be edited whoever has reserved them: those of `paths` that git ignores, and the files with
/// merge conflicts, which whoever is merging has to edit.
pub(super) fn exempt_files(checkout: &Checkout, paths: &[RepoPath]) -> Result<Vec<String>> {
    let ignored = checkout.repo.ignored(&Vec::from_iter(paths.iter().map(RepoPath::as_str)))?;
    Ok([ignored, checkout.repo.unmerged()?].concat())
}

/// Applies the team's overlap policy to the files that others have reserved.
fn apply_policy(context: &Context<'_>, snapshot: &Snapshot<'_>, found: Vec<Overlap>, mode: Edits) -> Result<Rivals> {
    let policy = snapshot.policy()?;
    let trial = |overlap: &Overlap| {
        let has_published = snapshot.merges.has_unmerged_branch(overlap.by.claim()?, &snapshot.view.id_rules);
        Some(if has_published { TrialResult::AboutToBeEdited } else { TrialResult::Unpublished })
    };
    let OverlapDecision { allowed, refused, .. } = policy.rule_on(found, trial);
    let view = Age::of(snapshot.checkout)?;
    Ok(Rivals { refused, allowed, policy, asks: mode == Edits::Ask, view, wording: context.wording(snapshot)? })
}

/// Waits for this hook's turn, and adds its files to the branch's reservation. The files that other hooks in this
/// worktree have queued are added in the same push. `own` is this hook's entry in the queue.
fn reserve_queued(context: &Context<'_>, edit: &Edit, own: &QueuedEdit) -> Result<()> {
    let checkout = context.checkout()?;
    require_reachable(checkout)?;
    let _turn = QueuedEdit::take_turn(checkout, PATIENCE)?;
    // While this hook waited, another may have reserved its files, or found that the remote is down.
    let needed = judge_offline(context, edit, Edits::Reserve)?.unreserved;
    if needed.is_empty() {
        return own.settle();
    }
    require_reachable(checkout)?;
    let queue = own.with_others(checkout)?;
    let queued_files = queue.iter().flat_map(|entry| &entry.files);
    let options = ReserveOptions {
        edited: distinct(needed.iter().chain(queued_files).cloned()),
        // Under `abcd.overlap = refuse`, one blocked file denies the edit, so nothing is reserved. Under the other
        // policies, the free files are still reserved.
        needed: if checkout.settings()?.overlap.get()?.allows_no_overlap() { needed } else { Vec::new() },
        lease: input::lease(context, None)?,
        ..ReserveOptions::default()
    };
    let session = context.session()?;
    let reserve = |reserver: Reserver<'_, '_>| {
        if reserver.snapshot.would_take_anothers()? { Ok(Vec::new()) } else { reserver.perform() }
    };
    match Reserver::choose(&session, options).and_then(reserve) {
        Ok(outcomes) => {
            session.warn_about(&outcomes);
            queue.iter().try_for_each(QueuedEdit::settle)?;
            outcomes.iter().try_for_each(|outcome| require_all_reserved(&session, outcome, own, &queue))
        }
        Err(cause)
            if matches!(cause.code, Code::Network | Code::UnknownOutcome)
                && session.fetcher.network.is_to_blame(PATIENCE / 2) =>
        {
            freshness::record_failure(checkout).and(Err(cause))
        }
        Err(cause) => Err(cause),
    }
}

/// Fails if `outcome` left out some queued files, because others have reserved them or the reservation is full.
fn require_all_reserved(
    session: &Session<'_>,
    outcome: &Outcome,
    own: &QueuedEdit,
    queue: &[QueuedEdit],
) -> Result<()> {
    // A hook that is still waiting judges its own files, and may yet deny its edit.
    let is_for_a_waiting_hook = |overlap: &Overlap| {
        let has_file = |entry: &QueuedEdit| entry.files.iter().any(|file| file.as_str() == overlap.wanted);
        !has_file(own) && queue.iter().filter(|entry| entry.is_undecided).any(has_file)
    };
    let mut blocked = outcome.growth.blocked.clone();
    blocked.retain(|overlap| !is_for_a_waiting_hook(overlap));
    if !blocked.is_empty() {
        return Err(session.wording().blocked(&blocked));
    }
    if !outcome.growth.unprotected.is_empty() {
        return Err(Error::new(
            Code::TooLarge,
            "the reservation is full",
            "give the `reserve` tool directories in place of files, or split the work over several branches",
        ));
    }
    Ok(())
}

/// Fails if the remote failed within the last [`OFFLINE_PERIOD`], so that an outage does not delay every edit.
fn require_reachable(checkout: &Checkout) -> Result<()> {
    let Some(failed_at) = freshness::last_failure(checkout)? else { return Ok(()) };
    let ago = Utc::now() - failed_at;
    if ago >= OFFLINE_PERIOD {
        return Ok(());
    }
    Err(Error::new(
        Code::Network,
        format!(
            "reserving failed {} ago, and edits do not wait for it again for {}",
            span(ago),
            span(OFFLINE_PERIOD - ago)
        ),
        "the `reserve` tool, or `git abcd reserve`, tries at once",
    ))
}
