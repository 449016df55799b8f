//! What has to wait until the remote has accepted a push. No hook runs then, so the pre-push hook starts the hidden
//! command `git abcd after-push`, which waits for git to end.

use std::path::Path;
use std::time::{Duration, Instant};

use super::context::Context;
use super::manage::with_stack;
use super::push::for_each_other_holder;
use crate::error::{OnFile, Result};
use crate::last_fetch::Scope;
use crate::rules::data::request::{Request, Verb};
use crate::sys::{ancestors, process, search_path};
use crate::work::{MergeCheck, NameLookup, Snapshot};

/// How long a push is waited for. After that, the next push does what is left.
const PATIENCE: Duration = Duration::from_secs(600);

/// Starts `git abcd after-push` in the worktree at `top`, for the `git push` that has this identity.
pub fn start(top: &Path, push: &str) -> Result<()> {
    let beside = process::own_program().ok().map(|own| own.with_file_name(search_path::file_name_of("git-abcd")));
    let program = beside.filter(|program| program.exists()).unwrap_or_else(|| "git-abcd".into());
    process::start_detached(&program, &["after-push", push], top).on_file("start", &program)
}

/// Waits for the `git push` that has this identity to end, and returns whether it has.
pub fn wait_for(push: &str) -> bool {
    let started = Instant::now();
    while ancestors::is_running(push) && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    started.elapsed() < PATIENCE
}

/// Releases the reservations of deleted branches, and those of other worktrees whose work has been merged. In this
/// worktree's, it records the commit that the remote now has, so that anybody can prove a squash of a deleted branch.
///
/// The person may already be running their next git command, so this moves no tracking ref but those of reservations.
pub fn run(context: &Context<'_>) -> Result<()> {
    let snapshot = context.snapshot(MergeCheck::Skipped, NameLookup::IfKnown)?;
    let fetcher = context.fetcher()?;
    release_abandoned(context, &snapshot)?;
    if !snapshot.checkout.settings()?.check_on_push.get()? {
        return Ok(());
    }
    // Each knows what it has left to merge, and no command may ever be run there again.
    for_each_other_holder(context, |session| {
        session.settle(&[]);
        Ok(())
    })?;
    let session = context.session()?;
    for record in session.own_records() {
        let read = || session.snapshot(Scope::Only(std::slice::from_ref(&record)));
        let before = read()?;
        let own = before.held().find(|tip| before.is_held_here(tip) && tip.is_live(before.now));
        let Some((tip, claim)) = own.and_then(|tip| Some((tip, tip.open_claim()?))) else { continue };
        if !before.checkout.repo.takes_every_branch()? {
            // In such a clone, a push moves no tracking ref.
            fetcher.fetch_branches_of(&[claim], &before.view.id_rules, false)?;
        }
        let Snapshot { branch, view, merges, .. } = read()?;
        let accepted = branch.newer_record(tip, &view, &merges)?.and_then(|work| work.accepted);
        if accepted.is_some() && accepted != claim.details.work.as_ref().and_then(|work| work.accepted) {
            session.perform(&with_stack(&session, Request::new(&record, Verb::Renew))?)?;
        }
    }
    Ok(())
}

/// Releases the reservations whose branches have been deleted, both on the remote and in this clone.
pub(super) fn release_abandoned(context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<()> {
    let claims = snapshot.deleted_here()?;
    if claims.is_empty() { Ok(()) } else { context.session()?.release_if_deleted_there(snapshot, &claims) }
}
