//! Reserving the files of an edit, under `abcd.edits = reserve`. This is the only part of the hook that uses the
//! network. Hooks that run at once queue for it, by way of [`QueuedEdit`].

use chrono::{TimeDelta, Utc};

use super::PATIENCE;
use super::ruling::{exempt_files, snapshot_around};
use crate::agent::{Edit, QueuedEdit};
use crate::commands::context::Context;
use crate::commands::input;
use crate::commands::reserve::Reserver;
use crate::error::{Code, Error, Result};
use crate::fetch::{OtherBranches, Wants};
use crate::last_fetch::freshness;
use crate::rules::data::lease::is_half_spent;
use crate::rules::data::overlap::Overlap;
use crate::rules::data::path::{RepoPath, distinct, uncovered};
use crate::rules::data::reservation::Reservation;
use crate::rules::outcome::Outcome;
use crate::rules::reserve::ReserveOptions;
use crate::text::span;
use crate::transaction::Session;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::Checkout;

/// How long hooks stop trying the remote after it has failed. A successful fetch ends the period early.
const OFFLINE_PERIOD: TimeDelta = TimeDelta::minutes(5);

/// Fetches, unless the remote has failed lately. The last fetch then has to do.
pub(super) fn fetch(context: &Context<'_>, branches: OtherBranches) -> Result<()> {
    let checkout = context.checkout()?;
    if require_reachable(checkout).is_ok()
        && let Err(cause) = context.fetcher()?.fetch(Wants { branches, ..Wants::default() })
    {
        return freshness::record_failure(checkout).and(Err(cause));
    }
    Ok(())
}

/// One try at reserving some files.
pub(super) struct Attempt {
    entry: Option<QueuedEdit>,
    pub trouble: Option<Error>,
}

impl Attempt {
    /// Tries to reserve `files` for an edit. Its `foreseen` files may overlap any work that this clone can see.
    pub fn make(context: &Context<'_>, edit: &Edit, files: &[RepoPath], foreseen: &[RepoPath]) -> Self {
        match context.checkout().and_then(|checkout| QueuedEdit::post(checkout, files)) {
            Ok(entry) => Self { trouble: reserve_queued(context, edit, foreseen, &entry).err(), entry: Some(entry) },
            Err(cause) => Self { entry: None, trouble: Some(cause) },
        }
    }

    /// Leaves the files in the queue for a later hook if that `is_worth_retrying`, and returns what went wrong.
    pub fn finish(self, is_worth_retrying: bool) -> Option<Error> {
        let _ = self.entry.map(|entry| if is_worth_retrying { entry.leave_for_later() } else { entry.settle() });
        self.trouble
    }
}

/// Lists the files of an edit that have yet to be reserved or renewed, and says whether it creates a file that would be
/// reserved if git tracked it. `around` has the reservations of its files. If the list is empty anyway, no git is run.
pub(super) fn files_to_reserve(
    context: &Context<'_>,
    edit: &Edit,
    around: Option<&Snapshot<'_>>,
) -> Result<(Vec<RepoPath>, bool)> {
    let checkout = context.checkout()?;
    let mut to_reserve = edit.to_reserve();
    let mut own = Vec::new();
    if let Some(snapshot) = around {
        for tip in snapshot.held().filter(|tip| snapshot.is_held_here(tip)) {
            own.extend(tip.confirmed_paths());
            // A file in a reservation that is due for renewal is reserved again.
            if !is_half_spent(tip.term(), snapshot.now) {
                to_reserve = uncovered(&to_reserve, &tip.confirmed_paths());
            }
        }
        to_reserve = distinct(to_reserve.into_iter().chain(unrecorded_edits(snapshot, &edit.files)?));
    }
    let shared = checkout.shared_among(&to_reserve)?;
    to_reserve.retain(|path| !shared.contains(path.as_str()));
    if to_reserve.is_empty() {
        return Ok((to_reserve, false));
    }
    let exempt = exempt_files(checkout, &to_reserve)?;
    to_reserve.retain(|path| path.is_number() || !exempt.iter().any(|exempt| exempt == path.as_str()));
    // The name of a file that git does not track may be private, unless this worktree has reserved it already.
    let mut untracked = checkout.repo.index().untracked_among(&uncovered(&to_reserve, &own))?;
    untracked.retain(|path| !path.is_number());
    to_reserve.retain(|path| !untracked.contains(path));
    // A branch that has a live reservation with one of the files is known to be ours.
    if !to_reserve.is_empty()
        && own.is_empty()
        && context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?.would_take_anothers()?
    {
        to_reserve.clear();
    }
    Ok((to_reserve, untracked.iter().any(|path| !checkout.top.join(path.as_str()).exists())))
}

/// Lists those of `files` that this branch has reserved, and that a merge of its commits so far would free. Reserving
/// them again records that more work is to come.
fn unrecorded_edits(snapshot: &Snapshot<'_>, files: &[RepoPath]) -> Result<Vec<RepoPath>> {
    let Some(claim) = snapshot.own_reservation()?.and_then(Reservation::open_claim) else { return Ok(Vec::new()) };
    let Some((work, tip)) = claim.details.work.as_ref().zip(snapshot.branch.tip()?) else { return Ok(Vec::new()) };
    let committed_at = snapshot.checkout.repo.commit(tip)?.and_then(|commit| commit.committed_at);
    let has_new_commit = committed_at.is_some_and(|at| claim.term.claimed_at < at && at <= snapshot.now);
    let unreserved = uncovered(files, &claim.footprint);
    let is_unrecorded = |file: &&RepoPath| has_new_commit || !work.has_uncommitted(&claim.footprint, file);
    Ok(files.iter().filter(|file| !unreserved.contains(file)).filter(is_unrecorded).cloned().collect())
}

/// Waits for this hook's turn, and adds its files to the branch's reservation. The files that other hooks in this
/// worktree have queued are added in the same push. `own` is this hook's entry in the queue.
fn reserve_queued(context: &Context<'_>, edit: &Edit, foreseen: &[RepoPath], own: &QueuedEdit) -> Result<()> {
    let checkout = context.checkout()?;
    require_reachable(checkout)?;
    let _turn = QueuedEdit::take_turn(checkout, PATIENCE)?;
    // While this hook waited, another may have reserved its files, or found that the remote is down.
    let needed = files_to_reserve(context, edit, snapshot_around(checkout, &edit.to_reserve(), None)?.as_ref())?.0;
    if needed.is_empty() {
        return own.settle();
    }
    require_reachable(checkout)?;
    let queue = own.with_others(checkout)?;
    let queued_files = queue.iter().flat_map(|entry| &entry.files);
    let options = ReserveOptions {
        edited: distinct(needed.iter().chain(queued_files).cloned()),
        // Under `abcd.overlap = refuse`, one blocked file denies the edit, so nothing is reserved. Under the other
        // policies, the free files are still reserved, unless a number is taken.
        needed: if checkout.settings()?.overlap.get()?.allows_no_overlap() { needed } else { edit.numbers.clone() },
        foreseen: foreseen.to_vec(),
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
