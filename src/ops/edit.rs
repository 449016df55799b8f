//! An agent is about to edit some files: may it, and are they reserved?

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::context::Context;
use super::input;
use super::reserve::Reserver;
use crate::agent::{Edit, QueuedEdit};
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::lease::is_half_spent;
use crate::claim::data::overlap::{Overlap, TrialResult};
use crate::claim::data::path::{RepoPath, distinct, uncovered};
use crate::claim::data::reservation::Reservation;
use crate::claim::rules::plan::OverlapDecision;
use crate::claim::rules::reserve::ReserveOptions;
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo};
use crate::local::{Checkout, Edits};
use crate::report::Wording;
use crate::sys::process::side_by_side;
use crate::text::span;
use crate::view::freshness::{self, Age};
use crate::view::holds_around;
use crate::work::{MergeCheck, NameLookup, Snapshot};

/// How long all the waiting of one hook may take, for the remote and for locks.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// How long edits do without the remote after it has failed, unless a fetch succeeds sooner.
const PAUSE: TimeDelta = TimeDelta::minutes(5);

#[derive(Default)]
pub struct Judgement {
    pub rivals: Option<Rivals>,
    /// Files that were to be reserved, and are not.
    pub unreserved: Vec<RepoPath>,
    /// Why not, where an attempt was due.
    pub trouble: Option<Error>,
}

/// What other copies hold of the files.
pub struct Rivals {
    pub refused: Vec<Overlap>,
    /// Those that `abcd.overlap` lets go.
    pub allowed: Vec<Overlap>,
    pub policy: OverlapPolicy,
    /// Whether the person is to decide.
    pub asks: bool,
    pub view: Age,
    pub wording: Wording,
}

/// It uses the network only under `abcd.edits = reserve`, and not for an edit that `is_made` already.
pub fn judge(context: &Context<'_>, edit: &Edit, is_made: bool) -> Result<Judgement> {
    let checkout = context.checkout()?;
    // While git reads the config, the usual remote's holds can be read, and the local state, which may start a git too.
    let (state, top, usual) = (&checkout.state, &checkout.top, Remote::default());
    let runner = checkout.runner();
    let read_ahead = || Repo::open(runner, top).and_then(|repo| holds_around(&repo, &usual, &edit.paths(), Utc::now()));
    let (mode, holds) =
        side_by_side(|| checkout.settings()?.edits.get(), || side_by_side(read_ahead, || state.copy_key()).0);
    let mode = mode?;
    if mode == Edits::Off {
        return Ok(Judgement::default());
    }
    let judgement =
        if *checkout.remote()? == usual { look_at(context, edit, mode, holds?) } else { look(context, edit, mode) }?;
    if judgement.unreserved.is_empty() {
        return Ok(judgement);
    }
    if is_made {
        return Ok(Judgement { trouble: QueuedEdit::last_failure(checkout), ..judgement });
    }
    if !checkout.repo.is_installed() {
        let why =
            "abcd.edits is reserve, and that uses the network only in a clone where `git abcd install` has been run";
        return Ok(Judgement { trouble: Some(Error::new(Code::Setup, why, "ask the person to run it")), ..judgement });
    }
    let own = QueuedEdit::post(checkout, &judgement.unreserved);
    let trouble = own.as_ref().map_err(Clone::clone).and_then(|own| reserve(context, edit, own)).err();
    // These notes only improve a later message, so a failure to write them must not change this answer.
    let _ = match &trouble {
        Some(cause) => QueuedEdit::note_failure(checkout, cause),
        None => QueuedEdit::clear_failure(checkout),
    };
    // Whatever came of the attempt, the reservations that it fetched say who has the files.
    let judgement = Judgement { trouble, ..look(context, edit, mode)? };
    if let Ok(own) = own {
        let is_worth_retrying = judgement.rivals.is_none() && !judgement.unreserved.is_empty();
        let _ = if is_worth_retrying { own.leave_for_later() } else { own.settle() };
    }
    Ok(judgement)
}

/// Judges an edit by the disk alone.
fn look(context: &Context<'_>, edit: &Edit, mode: Edits) -> Result<Judgement> {
    let checkout = context.checkout()?;
    look_at(context, edit, mode, holds_around(&checkout.repo, checkout.remote()?, &edit.paths(), Utc::now())?)
}

/// Judges an edit, given the reservations that have any of its files. This runs before every edit, so it starts no
/// further git for a file that is free, or plainly this worktree's.
fn look_at(context: &Context<'_>, edit: &Edit, mode: Edits, holds: Vec<Reservation>) -> Result<Judgement> {
    let checkout = context.checkout()?;
    let paths = edit.paths();
    let snapshot = match checkout.view_around(holds, Utc::now())? {
        Some(view) => Some(Snapshot::of(checkout, checkout.viewer(NameLookup::IfKnown)?, view, MergeCheck::Held)?),
        None => None,
    };
    let mut to_reserve = if mode == Edits::Reserve { edit.files.clone() } else { Vec::new() };
    let mut held_by_others = Vec::new();
    if let Some(snapshot) = &snapshot {
        held_by_others = snapshot.held_elsewhere(&paths)?;
        // A file in a reservation that is due for renewal is reserved again.
        let is_fresh = |tip: &&Reservation| snapshot.is_held_here(tip) && !is_half_spent(tip.term(), snapshot.now);
        for tip in snapshot.held().filter(is_fresh) {
            to_reserve = uncovered(&to_reserve, &tip.confirmed_paths());
        }
    }
    if held_by_others.is_empty() && to_reserve.is_empty() {
        return Ok(Judgement::default());
    }
    let exempt = exempt(checkout, &paths)?;
    let shared = checkout.shared_among(&to_reserve)?;
    held_by_others.retain(|overlap| !exempt.contains(&overlap.wanted));
    to_reserve.retain(|path| !exempt.iter().any(|exempt| exempt == path.as_str()) && !shared.contains(path.as_str()));
    let rivals = match &snapshot {
        Some(snapshot) if !held_by_others.is_empty() => Some(rivals(context, snapshot, held_by_others, mode)?),
        _ => None,
    };
    Ok(Judgement { rivals, unreserved: to_reserve, trouble: None })
}

/// Files that are nobody's, and files that whoever is merging has to edit.
fn exempt(checkout: &Checkout, paths: &[RepoPath]) -> Result<Vec<String>> {
    let ignored = checkout.repo.ignored(&Vec::from_iter(paths.iter().map(RepoPath::as_str)))?;
    Ok([ignored, checkout.repo.unmerged()?].concat())
}

/// Applies the team's overlap policy to the files that others hold.
fn rivals(context: &Context<'_>, snapshot: &Snapshot<'_>, found: Vec<Overlap>, mode: Edits) -> Result<Rivals> {
    let policy = snapshot.policy()?;
    let trial = |overlap: &Overlap| {
        let has_published = snapshot.merges.has_unmerged_branch(overlap.by.claim()?, &snapshot.view.id_rules);
        Some(if has_published { TrialResult::AboutToBeEdited } else { TrialResult::Unpublished })
    };
    let OverlapDecision { allowed, refused, .. } = policy.rule_on(found, trial);
    let view = Age::of(snapshot.checkout)?;
    Ok(Rivals { refused, allowed, policy, asks: mode == Edits::Ask, view, wording: context.wording(snapshot)? })
}

/// Adds the files to this branch's hold, with those that other hooks of this worktree are waiting for.
fn reserve(context: &Context<'_>, edit: &Edit, own: &QueuedEdit) -> Result<()> {
    let checkout = context.checkout()?;
    require_reachable(checkout)?;
    let _turn = QueuedEdit::take_turn(checkout, PATIENCE)?;
    let needed = look(context, edit, Edits::Reserve)?.unreserved;
    if needed.is_empty() {
        return own.settle();
    }
    require_reachable(checkout)?;
    let all = own.with_others(checkout)?;
    let options = ReserveOptions {
        edited: distinct(needed.iter().chain(all.iter().flat_map(|wanted| &wanted.files)).cloned()),
        // Under any other policy the edit may go ahead without some of its files.
        needed: if checkout.settings()?.overlap.get()?.allows_no_overlap() { needed } else { Vec::new() },
        lease: input::lease(context, None)?,
        ..ReserveOptions::default()
    };
    let session = context.session()?;
    match Reserver::choose(&session, options).and_then(Reserver::perform) {
        Ok(outcomes) => {
            session.warn_about(&outcomes);
            let outcome = &outcomes[0];
            all.iter().try_for_each(QueuedEdit::settle)?;
            // A hook that is still waiting judges its own files, and may yet deny its edit.
            let is_for_a_waiting_hook = |overlap: &Overlap| {
                let has_file = |wanted: &QueuedEdit| wanted.files.iter().any(|file| file.as_str() == overlap.wanted);
                !has_file(own) && all.iter().filter(|wanted| wanted.is_undecided).any(has_file)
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
        Err(cause)
            if matches!(cause.code, Code::Network | Code::UnknownOutcome)
                && session.fetcher.network.is_to_blame(PATIENCE / 2) =>
        {
            freshness::record_failure(checkout).and(Err(cause))
        }
        Err(cause) => Err(cause),
    }
}

fn require_reachable(checkout: &Checkout) -> Result<()> {
    let Some(ago) = freshness::last_failure(checkout)?.map(|failed| Utc::now() - failed).filter(|ago| *ago < PAUSE)
    else {
        return Ok(());
    };
    Err(Error::new(
        Code::Network,
        format!("reserving failed {} ago, and edits do not wait for it again for {}", span(ago), span(PAUSE - ago)),
        "the `reserve` tool, or `git abcd reserve`, tries at once",
    ))
}
