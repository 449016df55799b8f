//! The checks that `doctor` passes or fails. Each returns a line that says what it found, or an error whose hint is
//! the fix.

use chrono::Utc;

use crate::error::{Code, Error, Result};
use crate::fetch::Fetcher;
use crate::git::Remote;
use crate::git::remote_config::{FETCH, GUARD_PREFIX, PUSH_URL, RemoteConfig, is_guarded};
use crate::last_fetch::DefaultBranch;
use crate::rules::data::view::View;
use crate::setup::guard::{self, HELPER};
use crate::setup::hooks::Hooks;
use crate::sys::search_path::on_path;
use crate::text::{count, span};
use crate::workspace::Checkout;
use crate::workspace::identity::Identity;

/// The number of reservations at which `doctor` asks for a sweep. GitHub advises at most 5,000 branches in a
/// repository, and reservations are not the only branches.
const TOO_MANY_RESERVATIONS: usize = 4000;

fn fail(problem: impl Into<String>, fix: impl Into<String>) -> Result<String> {
    Err(Error::new(Code::Setup, problem, fix))
}

/// Checks that the remote, which has just answered a fetch, is the right place for the team's reservations.
pub fn remote(checkout: &Checkout) -> Result<String> {
    checkout.repo.require_one_repository()?;
    let remote = checkout.remote()?;
    match checkout.repo.fork_warning()? {
        Some(problem) => Err(problem),
        None => Ok(format!("{remote} answers")),
    }
}

/// Checks what a reservation needs to know about the user: their cap, this worktree's key, and their name.
pub fn holder(checkout: &Checkout) -> Result<String> {
    let settings = checkout.settings()?;
    settings.max_live.get()?;
    checkout.state.copy_key()?;
    let identity = Identity::find(&checkout.repo, &settings)?;
    Ok(format!("{} (from {})", identity.holder, identity.source))
}

/// Checks that no setting is malformed. Most settings are read only when needed, so a mistake would otherwise first
/// show when it stopped a push or a landing.
pub fn settings(checkout: &Checkout) -> Result<String> {
    let settings = checkout.settings()?;
    let malformed = settings.listed.iter().find_map(|listed| listed.problem.as_ref());
    if let Some(problem) = malformed.or(settings.flaws.first()) {
        return Err(problem.clone());
    }
    let nor_team_file = match &settings.team_file {
        Some(file) => format!(", nor has {}", file.name),
        None => String::new(),
    };
    Ok(format!("git config has no malformed abcd.* value{nor_team_file}"))
}

/// Checks that a plain `git fetch` brings the reservations.
pub fn refspec(checkout: &Checkout) -> Result<String> {
    let remote = checkout.remote()?;
    if checkout.repo.config()?.fetch_covers_view(remote) {
        return Ok("a plain `git fetch` brings the reservations".to_owned());
    }
    let has_negative_refspec = RemoteConfig::of(&checkout.repo)?.all(FETCH).any(|refspec| refspec.starts_with('^'));
    let fix = if has_negative_refspec {
        format!("run `git abcd install`, and remove any ^ refspec of {remote} that excludes {}", Remote::PREFIX)
    } else {
        "run `git abcd install`".to_owned()
    };
    fail("a plain `git fetch` does not bring the reservations", fix)
}

/// Checks that the pre-push hook runs in every worktree, and that it works with jj, pre-commit and Git LFS.
pub fn hook(checkout: &Checkout) -> Result<String> {
    let hooks = Hooks::find(checkout)?;
    if hooks.are_off() && is_guarded(&checkout.repo)? {
        return Ok("core.hooksPath turns hooks off, and the helper applies the rules".to_owned());
    }
    if !hooks.refuses_a_bad_push()? {
        return fail("the pre-push hook does not run", hooks.advice());
    }
    if let Some(problem) = hooks.jj_problem()
        && !is_guarded(&checkout.repo).unwrap_or(false)
    {
        return Err(problem);
    }
    if hooks.pre_commit_moved_shim() {
        return fail("pre-commit has moved the hook, and runs its own checks on every reservation", hooks.advice());
    }
    if let Some(advice) = hooks.lfs_advice()? {
        return fail("it runs, but Git LFS's does not", advice);
    }
    let mut problems = Vec::new();
    for top in checkout.repo.work_trees() {
        if let Some(problem) = hooks.missing_from(&top)? {
            problems.push(problem);
        }
    }
    if !problems.is_empty() {
        return fail(problems.join("\n"), "run `git abcd install --guard`, which covers every worktree");
    }
    Ok("it runs, and refuses what it should".to_owned())
}

/// Checks that pushes can go through `git-remote-abcd`, if the guard is in use.
pub fn helper(checkout: &Checkout) -> Result<String> {
    let config = RemoteConfig::of(&checkout.repo)?;
    let remote = config.remote;
    if !is_guarded(&checkout.repo)? {
        return Ok(
            "not in use; `git abcd install --guard` makes the pre-push check run even under --no-verify".to_owned()
        );
    }
    if on_path(HELPER).is_none() {
        return fail(
            format!("{remote}'s URL needs {HELPER}, which is not on PATH"),
            "put it on PATH, or run `git abcd uninstall`",
        );
    }
    let push_url = config.get(PUSH_URL).unwrap_or(GUARD_PREFIX);
    if guard::is_stale(&checkout.repo)? {
        return fail(
            format!("{remote}'s URL has changed. Pushes go there, but git prints the old one, {push_url}"),
            "run `git abcd install --guard`",
        );
    }
    if guard::breaks_lfs(&config, &Hooks::find(checkout)?) {
        return fail(
            "Git LFS cannot find its server from an abcd:: URL",
            "run `git config lfs.url <the Endpoint that git lfs env prints>`",
        );
    }
    Ok(format!("pushes go through {push_url}"))
}

/// Checks that the default branch is known and can be read. If there is a `fetcher`, this also asks the remote whether
/// its default branch has changed.
pub fn default_branch(checkout: &Checkout, view: &View, fetcher: Option<&Fetcher<'_>>) -> Result<String> {
    let default_branch = DefaultBranch::require(checkout)?;
    if let Some(fetcher) = fetcher
        && let Some(problem) = fetcher.doubt_of_default_branch(true)?
    {
        return Err(problem);
    }
    if let Some(problem) = default_branch.flaws(&checkout.repo).next() {
        return Err(problem);
    }
    if !view.default_branch_read {
        return fail(
            format!("{} has no branch {}", default_branch.remote, default_branch.name),
            DefaultBranch::how_to_find(checkout)?,
        );
    }
    Ok(default_branch.to_string())
}

/// Checks that no reservation is dated in the future, which would mean that somebody's clock is wrong.
pub fn clock(view: &View) -> Result<String> {
    let now = Utc::now();
    let claims = view.reservations.values().filter_map(|tip| tip.claim());
    let furthest_ahead = claims.filter(|claim| claim.term.is_ahead_of(now)).max_by_key(|claim| claim.term.claimed_at);
    let Some(claim) = furthest_ahead else { return Ok("no reservation is dated in the future".to_owned()) };
    fail(
        format!(
            "{}'s reservation of {} is dated {} ahead of this computer's clock",
            claim.holder,
            claim.record,
            span(claim.term.claimed_at - now)
        ),
        "turn on network time on both computers; clocks must be within 5 minutes of each other",
    )
}

/// Checks that the reservations' branches are few enough not to slow the forge down.
pub fn branch_count(view: &View) -> Result<String> {
    let reservations = count(view.reservations.len(), "reservation");
    if view.reservations.len() >= TOO_MANY_RESERVATIONS {
        return fail(
            format!("{reservations}, each a branch, and forges slow down near 5,000"),
            "run `git abcd sweep --apply`",
        );
    }
    Ok(reservations)
}
