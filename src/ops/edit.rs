//! An agent is about to edit some files: may it, and are they reserved?

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::context::Context;
use super::follow::Follow;
use super::input;
use crate::agent::{Edit, Wanted};
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::lease::is_half_spent;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::path::{RepoPath, common, distinct, uncovered};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::shared::SharedFiles;
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo};
use crate::local::{Checkout, Edits};
use crate::report::Wording;
use crate::sys::process::side_by_side;
use crate::text::span;
use crate::view::freshness::{self, Age};
use crate::view::{Judged, Merges, RemoteBranches, holds_around};
use crate::work::CurrentBranch;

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
        if *checkout.remote()? == usual { look_at(checkout, edit, mode, holds?) } else { look(checkout, edit, mode) }?;
    if judgement.unreserved.is_empty() {
        return Ok(judgement);
    }
    if is_made {
        return Ok(Judgement { trouble: Wanted::last_failure(checkout), ..judgement });
    }
    if !checkout.repo.is_installed() {
        let why =
            "abcd.edits is reserve, and that uses the network only in a clone where `git abcd install` has been run";
        return Ok(Judgement { trouble: Some(Error::new(Code::Setup, why, "ask the person to run it")), ..judgement });
    }
    let own = Wanted::post(checkout, &judgement.unreserved);
    let trouble = own.as_ref().map_err(Clone::clone).and_then(|own| reserve(context, edit, own)).err();
    // These notes only improve a later message, so a failure to write them must not change this answer.
    let _ = match &trouble {
        Some(cause) => Wanted::note_failure(checkout, cause),
        None => Wanted::clear_failure(checkout),
    };
    // Whatever came of the attempt, the reservations that it fetched say who has the files.
    let judgement = Judgement { trouble, ..look(checkout, edit, mode)? };
    if let Ok(own) = own {
        let is_worth_retrying = judgement.rivals.is_none() && !judgement.unreserved.is_empty();
        let _ = if is_worth_retrying { own.leave_for_later() } else { own.settle() };
    }
    Ok(judgement)
}

/// By the disk alone. A file that is free, or plainly this worktree's, starts no further git.
fn look(checkout: &Checkout, edit: &Edit, mode: Edits) -> Result<Judgement> {
    look_at(checkout, edit, mode, holds_around(&checkout.repo, checkout.remote()?, &edit.paths(), Utc::now())?)
}

fn look_at(checkout: &Checkout, edit: &Edit, mode: Edits, holds: Vec<Reservation>) -> Result<Judgement> {
    let (paths, now) = (edit.paths(), Utc::now());
    let mut wanted = if mode == Edits::Reserve { edit.files.clone() } else { Vec::new() };
    let (mut found, mut seen) = (Vec::new(), None);
    if let Some(mut view) = checkout.view_around(holds, now)? {
        let (here, wording) =
            (CurrentBranch::of(checkout)?, Wording::for_person(checkout).or_else(|_| Wording::for_copy(checkout))?);
        checkout.judge(&mut view, Judged::Held, now)?;
        checkout.learn_attributes(&mut view.shared, &paths)?;
        found = wording.viewer.held_elsewhere(&view, &paths, now, |record| here.has(record));
        let is_fresh =
            |tip: &&Reservation| wording.is_this_copy(tip) && here.has(&tip.record) && !is_half_spent(tip.term(), now);
        for tip in view.held(now).filter(is_fresh) {
            wanted = uncovered(
                &wanted,
                &common(tip.footprint(), tip.confirmed.as_ref().map_or(&[], |claim| &claim.footprint)),
            );
        }
        seen = Some((view, wording));
    }
    if found.is_empty() && wanted.is_empty() {
        return Ok(Judgement::default());
    }
    let (exempt, mut shared) = (exempt(checkout, &paths)?, SharedFiles::default());
    checkout.learn_attributes(&mut shared, &wanted)?;
    found.retain(|overlap| !exempt.contains(&overlap.wanted));
    wanted.retain(|path| !exempt.iter().any(|exempt| exempt == path.as_str()) && !shared.contains(path.as_str()));
    let rivals =
        seen.filter(|_| !found.is_empty()).map(|(view, wording)| rule_on(checkout, found, &view, wording, mode));
    Ok(Judgement { rivals: rivals.transpose()?, unreserved: wanted, trouble: None })
}

/// Files that are nobody's, and files that whoever is merging has to edit.
fn exempt(checkout: &Checkout, paths: &[RepoPath]) -> Result<Vec<String>> {
    let ignored = checkout.repo.ignored(&Vec::from_iter(paths.iter().map(RepoPath::as_str)))?;
    Ok([ignored, checkout.repo.unmerged()?].concat())
}

fn rule_on(checkout: &Checkout, found: Vec<Overlap>, view: &View, wording: Wording, mode: Edits) -> Result<Rivals> {
    let policy = checkout.settings()?.overlap.get()?;
    let (published, merges) = (RemoteBranches::of(checkout)?, Merges::of(checkout)?);
    let is_published = |overlap: &Overlap| {
        let tips = overlap.by.claim().and_then(|claim| published.tips_for(claim, &view.id_rules).ok());
        tips.iter().flatten().any(|tip| {
            published.is_gone(&tip.name).is_ok_and(|is_gone| !is_gone)
                && merges.as_ref().is_none_or(|merges| !merges.has(tip.commit))
        })
    };
    let (allowed, refused) = found.into_iter().partition(|overlap| {
        policy == OverlapPolicy::Warn || (policy == OverlapPolicy::Conflict && is_published(overlap))
    });
    Ok(Rivals { refused, allowed, policy, asks: mode == Edits::Ask, view: Age::of(checkout)?, wording })
}

/// Adds the files to this branch's hold, with those that other hooks of this worktree are waiting for.
fn reserve(context: &Context<'_>, edit: &Edit, own: &Wanted) -> Result<()> {
    let checkout = context.checkout()?;
    require_reachable(checkout)?;
    let _turn = Wanted::take_turn(checkout, PATIENCE)?;
    let needed = look(checkout, edit, Edits::Reserve)?.unreserved;
    if needed.is_empty() {
        return own.settle();
    }
    require_reachable(checkout)?;
    let all = own.with_others(checkout)?;
    let follow = Follow {
        edited: distinct(needed.iter().chain(all.iter().flat_map(|wanted| &wanted.files)).cloned()),
        // Under any other policy the edit may go ahead without some of its files.
        needed: if checkout.settings()?.overlap.get()? == OverlapPolicy::Refuse { needed } else { Vec::new() },
        lease: input::lease(context, None)?,
        ..Follow::default()
    };
    let session = context.session()?;
    match follow.perform(&session) {
        Ok(outcome) => {
            session.warn_about(std::slice::from_ref(&outcome));
            all.iter().try_for_each(Wanted::settle)?;
            // A hook that is still waiting judges its own files, and may yet deny its edit.
            let is_for_a_waiting_hook = |overlap: &Overlap| {
                let has_file = |wanted: &Wanted| wanted.files.iter().any(|file| file.as_str() == overlap.wanted);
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
