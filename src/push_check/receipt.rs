//! Running the preflight, and remembering which commits it has passed on.
//!
//! The preflight is the command in `abcd.preflight`, such as `make test`. A receipt is a small local file that says
//! that it passed on exactly one commit. The pre-push check looks for the receipt, and never runs the preflight itself.

use std::path::Path;
use std::time::SystemTime;

use chrono::Utc;

use crate::error::{Cause, Code, Error, OnFile, Result};
use crate::git::Repo;
use crate::object::ObjectId;
use crate::sys::tap::Tap;
use crate::sys::{process, signals, slow};
use crate::text::{quoted, rfc3339};
use crate::workspace::{Checkout, LocalState, RECEIPTS};

/// Returns the name of a commit's receipt within a worktree's local state.
fn file_name(commit: ObjectId) -> String {
    format!("{RECEIPTS}/{commit}")
}

/// Whether the preflight has passed on `commit`, in any worktree of the repository.
pub fn exists(repo: &Repo, commit: ObjectId) -> Result<bool> {
    let expected_line = format!("commit {commit}");
    // This worktree is the likeliest to have the receipt, and the list of all may miss one that has been moved.
    for state in LocalState::of(repo)?.into_iter().chain(LocalState::all(repo)) {
        if state
            .read_shared(&file_name(commit))?
            .iter()
            .flat_map(|receipt| receipt.lines())
            .any(|line| line == expected_line)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether an error means that a signal from outside ended the preflight, so that it neither passed nor failed.
pub fn was_killed(cause: &Error) -> bool {
    matches!(cause.cause, Cause::PreflightKilled)
}

/// Runs the preflight as [`check`] does. If it passes, this writes a receipt for the commit and returns the commit.
pub fn run_and_record(checkout: &Checkout, tap: Option<&Tap>) -> Result<ObjectId> {
    let head = check(checkout, tap)?;
    let own_state = LocalState::of(&checkout.repo)?;
    let state = own_state.as_ref().unwrap_or(&checkout.state);
    let receipt = format!("commit {head}\nminted {}", rfc3339(Utc::now()));
    state.write(&file_name(head), &receipt)?;
    if checkout.has_ledger()? {
        state.share(&file_name(head), &receipt);
    }
    Ok(head)
}

/// Runs the preflight at the top of the worktree, and returns the commit that it passed on. No receipt is written.
///
/// The files must match the commit from start to finish, since otherwise the preflight has tested something else.
pub fn check(checkout: &Checkout, tap: Option<&Tap>) -> Result<ObjectId> {
    let repo = &checkout.repo;
    let Some(command) = checkout.settings()?.preflight.clone() else {
        return Err(no_receipt("abcd.preflight is not set", "set it, as in `git config abcd.preflight 'make test'`"));
    };
    let Some(head) = repo.resolve("HEAD")? else {
        return Err(no_receipt("there is no commit yet", "commit first"));
    };
    if let Some(path) = repo.uncommitted_paths()?.first() {
        return Err(no_receipt(
            &format!("{} is not committed, so the check would not test what is pushed", quoted(path)),
            "commit, stash or ignore it, then run the command again",
        ));
    }

    let times_before = FileTimes::record(&checkout.top, repo.tracked()?);
    run_preflight(checkout, &command, tap)?;
    if let Some(what) = describe_change(repo, head, &times_before)? {
        return Err(no_receipt(
            &format!("{what} changed while the preflight ran"),
            "run it again and leave the work tree alone meanwhile; the check may write ignored files only",
        ));
    }
    Ok(head)
}

/// Runs the preflight's shell command, and fails unless it succeeds.
fn run_preflight(checkout: &Checkout, command: &str, tap: Option<&Tap>) -> Result<()> {
    let top = &checkout.top;
    let run = || process::run_line(command, top, &[], tap, &checkout.repo.runner().deadline);
    let status = slow::waiting_for(|| "the preflight".to_owned(), run).on_file("run the preflight in", top)?;
    let Some(status) = status else {
        return Err(Error::new(Code::Preflight, "the preflight was interrupted", "run the command again"));
    };
    if status.success() {
        return Ok(());
    }
    let why = format!("the preflight {} failed ({status})", quoted(command));
    if signals::shell_code(status).is_some_and(signals::is_from_outside) {
        let hint = "a signal ended it, as when memory runs out; run the command again";
        return Err(no_receipt(&why, hint).caused_by(Cause::PreflightKilled));
    }
    Err(no_receipt(&why, "fix what it reports, commit, then run the command again"))
}

/// Names something that has changed since the worktree was clean at `head`: either HEAD itself, or a file.
fn describe_change(repo: &Repo, head: ObjectId, times_before: &FileTimes<'_>) -> Result<Option<String>> {
    let touched = times_before.first_touched();
    if repo.resolve("HEAD")? != Some(head) {
        return Ok(Some("HEAD".to_owned()));
    }
    let uncommitted = repo.uncommitted_paths()?;
    let changed = uncommitted.first().map(String::as_str).or(touched);
    Ok(changed.map(quoted))
}

fn no_receipt(why: &str, hint: &str) -> Error {
    Error::new(Code::Preflight, format!("no receipt was written: {why}"), hint)
}

/// The modification times of some files at one moment. They reveal even an edit that has since been undone.
struct FileTimes<'a> {
    top: &'a Path,
    times: Vec<(String, Option<SystemTime>)>,
}

impl<'a> FileTimes<'a> {
    fn record(top: &'a Path, paths: Vec<String>) -> Self {
        let with_time = |path: String| {
            let time = modified_at(&top.join(&path));
            (path, time)
        };
        Self { top, times: paths.into_iter().map(with_time).collect() }
    }

    /// Returns the first file whose time is no longer the recorded one.
    fn first_touched(&self) -> Option<&str> {
        let (path, _) = self.times.iter().find(|(path, time)| modified_at(&self.top.join(path)) != *time)?;
        Some(path)
    }
}

/// Returns when a file was last modified. Returns `None` if it is missing, or is a directory, as a submodule is.
fn modified_at(file: &Path) -> Option<SystemTime> {
    let meta = file.symlink_metadata().ok()?;
    if meta.is_dir() { None } else { meta.modified().ok() }
}
