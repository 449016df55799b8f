//! Preflight receipts: the record that the repository's check passed on exactly one commit.

use std::time::SystemTime;

use chrono::Utc;

use crate::error::{Cause, Code, Error, OnFile, Result};
use crate::git::Repo;
use crate::local::{Checkout, LocalState};
use crate::object::ObjectId;
use crate::sys::tap::Tap;
use crate::sys::{process, signals, slow};
use crate::text::{quoted, rfc3339};

const IF_KILLED: &str = "a signal ended it, as when memory runs out; run the command again";

fn file(commit: ObjectId) -> String {
    format!("preflight-receipts/{commit}")
}

/// A receipt counts from any worktree of the repository.
pub fn exists(repo: &Repo, commit: ObjectId) -> Result<bool> {
    // Git lists the first worktree of a submodule by its git directory, so this one is named too.
    for state in LocalState::of(repo).into_iter().chain(LocalState::all(repo)?) {
        if state.read(&file(commit))?.is_some_and(|text| text.lines().any(|line| line == format!("commit {commit}"))) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the preflight gave no verdict, because something outside ended it.
pub fn was_killed(cause: &Error) -> bool {
    matches!(cause.cause, Cause::PreflightKilled)
}

/// Runs `abcd.preflight` at the top of the checkout, and writes a receipt for the commit that it passed on.
pub fn earn(checkout: &Checkout, tap: Option<&Tap>) -> Result<ObjectId> {
    let (head, state) = (check(checkout, tap)?, LocalState::of(&checkout.repo));
    state
        .as_ref()
        .unwrap_or(&checkout.state)
        .write(&file(head), &format!("commit {head}\nminted {}", rfc3339(Utc::now())))?;
    Ok(head)
}

/// The same, without the receipt.
pub fn check(checkout: &Checkout, tap: Option<&Tap>) -> Result<ObjectId> {
    let (repo, top) = (&checkout.repo, &checkout.top);
    let refuse = |why: String, hint: &str| Error::new(Code::Preflight, format!("no receipt was written: {why}"), hint);
    let line = &checkout.settings()?.preflight.clone().ok_or_else(|| {
        refuse("abcd.preflight is not set".to_owned(), "set it, as in `git config abcd.preflight 'make test'`")
    })?;
    let head = repo.resolve("HEAD")?.ok_or_else(|| refuse("there is no commit yet".to_owned(), "commit first"))?;
    if let Some(path) = repo.uncommitted_paths()?.first() {
        return Err(refuse(
            format!("{} is not committed, so the check would not test what is pushed", quoted(path)),
            "commit, stash or ignore it, then run the command again",
        ));
    }
    // An edit that is undone before the end still leaves its time.
    let tracked = repo.tracked()?;
    let times = || -> Vec<Option<SystemTime>> {
        tracked
            .iter()
            .map(|path| top.join(path).symlink_metadata().ok().filter(|meta| !meta.is_dir())?.modified().ok())
            .collect()
    };
    let before = times();

    let status = slow::waiting_for(
        || "the preflight".to_owned(),
        || process::run_line(line, top, &[], tap, &repo.runner().deadline),
    )
    .on_file("run the preflight in", top)?
    .ok_or_else(|| Error::new(Code::Preflight, "the preflight was interrupted", "run the command again"))?;
    if !status.success() {
        let is_killed = signals::shell_code(status).is_some_and(signals::is_from_outside);
        let hint = if is_killed { IF_KILLED } else { "mend what it reports, commit, then run the command again" };
        let failure = refuse(format!("the preflight {} failed ({status})", quoted(line)), hint);
        return Err(if is_killed { failure.caused_by(Cause::PreflightKilled) } else { failure });
    }
    let touched = tracked
        .iter()
        .zip(before.iter().zip(times()))
        .find(|(_, (before, after))| *before != after)
        .map(|(path, _)| path.clone());
    let changed = if repo.resolve("HEAD")? == Some(head) {
        repo.uncommitted_paths()?.into_iter().next().or(touched).map(|path| quoted(&path))
    } else {
        Some("HEAD".to_owned())
    };
    if let Some(what) = changed {
        return Err(refuse(
            format!("{what} changed while the preflight ran"),
            "run it again and leave the work tree alone meanwhile; the check may write ignored files only",
        ));
    }
    Ok(head)
}
