//! Waiting for a file after an edit of it was denied. The edit is kept, and judged again until nothing is in its way.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::ruling::{Inquiry, Ruling};
use crate::agent::{Edit, text_on_disk};
use crate::commands::context::Context;
use crate::error::Result;
use crate::fetch::{OtherBranches, Wants};
use crate::git::merged_text;
use crate::last_fetch::freshness::Age;
use crate::messages::{Event, redact};
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::rewrite::Rewrite;
use crate::rules::waiting::{Wait, circle_through};
use crate::text::rfc3339;
use crate::work::CurrentBranch;
use crate::workspace::Checkout;
use crate::workspace::typed_paths::TypedPaths;

const PAUSE: Duration = Duration::from_millis(500);
/// How old the clone's last fetch may get while somebody waits.
const FETCH_EVERY: TimeDelta = TimeDelta::seconds(10);

// A file that was waited for, and may be edited now.
#[derive(Serialize, JsonSchema)]
pub struct Cleared {
    pub path: RepoPath,
    /// Whether the target branch has changed the file. Merge that branch, or rebase onto it, before you edit.
    pub is_behind: bool,
}

// One worktree's wait for one file.
#[derive(Serialize, JsonSchema)]
pub struct WaitRow {
    pub worktree: String,
    pub branch: Option<String>,
    pub path: RepoPath,
    /// The reservations that are in the way.
    pub waits_for: Vec<RecordId>,
    pub since: String,
    /// Whether this wait has closed a circle of waits, so that its work should give way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gives_way: bool,
}

impl WaitRow {
    /// Describes `wait`, which is one of `all`.
    pub fn new(wait: &Wait, all: &[Wait]) -> Self {
        Self {
            worktree: redact(&wait.top.to_string_lossy()),
            branch: wait.branch.clone(),
            path: wait.path.clone(),
            waits_for: wait.blockers.clone(),
            since: rfc3339(wait.since),
            gives_way: circle_through(all, &wait.top).is_some_and(|circle| circle[0] == wait),
        }
    }
}

// The result of waiting for a while.
#[derive(Serialize, JsonSchema)]
pub struct Waited {
    /// Whether nothing is left to wait for. If it is false, call again or do other work.
    pub clear: bool,
    /// The files that have become free.
    pub free: Vec<Cleared>,
    pub waiting: Vec<WaitRow>,
}

/// Lists the waits of the work that this worktree has checked out. Those of any other branch end.
pub(super) fn own_waits(checkout: &Checkout) -> Result<Vec<Wait>> {
    let mut waits = checkout.waits();
    waits.retain(|wait| wait.top == checkout.top);
    let branch = if waits.is_empty() { None } else { checkout.repo.working_branch()? };
    for wait in waits.extract_if(.., |wait| wait.branch != branch) {
        checkout.end_wait(wait.path.as_str());
    }
    Ok(waits)
}

impl Ruling {
    /// Lists the reservations that `path` has to wait for. A conflict in a file that the edit does not name, as after a
    /// rename, counts for each of its `files`.
    fn blockers_of(&self, path: &RepoPath, files: &[RepoPath]) -> Vec<RecordId> {
        let refused = self.refused.iter().filter(|overlap| overlap.wanted == path.as_str());
        let mut records: Vec<RecordId> = refused.map(|overlap| overlap.by.record.clone()).collect();
        for clash in self.clashes.iter().filter(|clash| !clash.is_merged_here) {
            let has = |file: &RepoPath| clash.conflict.files.iter().any(|own| own == file.as_str());
            let reservation = clash.reservation.as_ref().filter(|_| has(path) || !files.iter().any(has));
            records.extend(reservation.map(|tip| tip.record.clone()));
        }
        records.sort();
        records.dedup();
        records
    }
}

/// Makes a denied edit again in the file's text as it is `now`. Returns `None` if those very lines have changed.
fn redone(denied: &Rewrite, now: Option<String>) -> Option<Rewrite> {
    let after = match (&denied.before, &now, &denied.after) {
        _ if now == denied.before || now == denied.after => denied.after.clone(),
        (Some(before), Some(now), Some(after)) => Some(merged_text(before, now, after)?),
        (_, _, None) => None,
        _ => return None,
    };
    Some(Rewrite { path: denied.path.clone(), before: now, after })
}

impl Inquiry<'_> {
    /// Records a wait for each file of an edit that `ruling` denies, and returns those files.
    pub(super) fn begin_waits(&self, edit: &Edit, ruling: &Ruling, earlier: &[Wait]) -> Result<Vec<RepoPath>> {
        let checkout = self.context.checkout()?;
        let paths = edit.paths();
        let mut begun = Vec::new();
        for path in &paths {
            let earlier = earlier.iter().find(|wait| wait.path == *path);
            let wait = Wait {
                top: checkout.top.clone(),
                branch: checkout.repo.working_branch()?,
                path: path.clone(),
                rewrite: edit
                    .rewrites
                    .iter()
                    .find(|rewrite| rewrite.path == *path && ruling.foreseen.contains(path))
                    .cloned(),
                since: earlier.map_or_else(Utc::now, |wait| wait.since),
                own: CurrentBranch::of(checkout)?.reserved_records()?,
                blockers: ruling.blockers_of(path, &paths),
                has_gone_on: false,
            };
            if !wait.blockers.is_empty() {
                begun.push(path.clone());
                (earlier != Some(&wait)).then(|| checkout.save_wait(&wait)).transpose()?;
            }
        }
        Ok(begun)
    }

    /// Judges the edit of each wait again, and ends the waits that are over. Returns the files that have become free,
    /// apart from those whose edit is being `retried` just now.
    pub(super) fn review_waits(&self, waits: Vec<Wait>, retried: &Edit) -> Result<Vec<Cleared>> {
        let checkout = self.context.checkout()?;
        let foresees = checkout.settings()?.overlap.get()? == OverlapPolicy::Conflict;
        let mut cleared = Vec::new();
        for wait in waits {
            let path = &wait.path;
            let rewrite =
                wait.rewrite.as_ref().and_then(|denied| redone(denied, text_on_disk(&wait.top.join(path.as_str()))?));
            let is_made = rewrite.as_ref().is_some_and(|rewrite| rewrite.before == rewrite.after);
            let is_replaced = wait.rewrite.is_some() && rewrite.is_none();
            let edit = Edit { files: vec![path.clone()], rewrites: Vec::from_iter(rewrite), ..Edit::default() };
            let mut ruling = self.rule_on(&edit, foresees)?;
            ruling.unchecked.take().map_or(Ok(()), Err)?;
            let blockers = ruling.blockers_of(path, &edit.files);
            let branch = CurrentBranch::of(checkout)?;
            if blockers.is_empty() && !is_made {
                let is_behind = ruling.is_denied() || branch.behind(&edit.files)?.is_some();
                let is_retried =
                    retried.files.contains(path) && edit.rewrites.iter().all(|own| retried.rewrites.contains(own));
                if checkout.end_wait(path.as_str()) && !is_retried {
                    cleared.push(Cleared { path: path.clone(), is_behind });
                }
            } else if is_made || is_replaced {
                checkout.end_wait(path.as_str());
            } else {
                // An agent that calls `wait`, and so edits nothing, still needs the file.
                let has_gone_on = retried.files.contains(path) || (wait.has_gone_on && !retried.files.is_empty());
                let updated = Wait { blockers, has_gone_on, own: branch.reserved_records()?, ..wait.clone() };
                (updated != wait).then(|| checkout.save_wait(&updated)).transpose()?;
            }
        }
        Ok(cleared)
    }
}

/// Waits for at most `patience`, until one of the files that this worktree waits for is free. `typed` are further paths
/// to wait for. It also returns when the waits form a circle, unless they did from the start and another should give
/// way.
pub fn wait(context: &Context<'_>, typed: &[OsString], patience: Duration) -> Result<Waited> {
    let until = Instant::now() + patience;
    let checkout = context.checkout()?;
    let deadline = &checkout.runner().deadline;
    let files = TypedPaths::resolve(checkout, context.dir(), typed)?.paths;
    let earlier = own_waits(checkout)?;
    let edit = Edit {
        files: files.into_iter().filter(|file| earlier.iter().all(|wait| wait.path != *file)).collect(),
        ..Edit::default()
    };
    let inquiry = Inquiry::new(context, &edit.files, None, Utc::now())?;
    let begun = inquiry.begin_waits(&edit, &inquiry.rule_on(&edit, false)?, &[])?;
    let mut free = Vec::new();
    for path in edit.files.into_iter().filter(|file| !begun.contains(file)) {
        free.push(Cleared {
            is_behind: CurrentBranch::of(checkout)?.behind(std::slice::from_ref(&path))?.is_some(),
            path,
        });
    }

    let was_in_circle = circle_through(&checkout.waits(), &checkout.top).is_some();
    let mut may_fetch = !checkout.repo.is_local_only()?;
    loop {
        // Everything is read afresh, including the settings and the worktrees.
        let context = context.reopened()?;
        let checkout = context.checkout()?;
        let waits = own_waits(checkout)?;
        let inquiry =
            Inquiry::new(&context, &Vec::from_iter(waits.iter().map(|wait| wait.path.clone())), None, Utc::now())?;
        // After a cancelled call, the next hook has to tell that the way is clear.
        if !deadline.has_passed() {
            free.extend(inquiry.review_waits(waits, &Edit::default())?);
        }
        let all = inquiry.snapshot()?.waits();
        let own = all.iter().filter(|wait| wait.top == checkout.top);
        let waiting: Vec<WaitRow> = own.map(|wait| WaitRow::new(wait, &all)).collect();
        let circle = circle_through(&all, &checkout.top);
        let is_stuck = circle.as_ref().is_some_and(|circle| !was_in_circle || circle[0].top == checkout.top);
        if waiting.is_empty() || !free.is_empty() || is_stuck || Instant::now() >= until || deadline.has_passed() {
            if let Some(circle) = circle {
                let wording = context.wording(inquiry.snapshot()?)?;
                context.tell(Event::Waits(wording.circle(&Vec::from_iter(circle.into_iter().cloned()), &checkout.top)));
            }
            return Ok(Waited { clear: waiting.is_empty(), free, waiting });
        }
        if may_fetch && Age::of(checkout)?.fetched_at.is_none_or(|at| Utc::now() - at > FETCH_EVERY) {
            let wants = Wants { branches: OtherBranches::IfPossible, ..Wants::default() };
            if let Err(cause) = context.fetcher().and_then(|fetcher| fetcher.fetch(wants)) {
                context.tell(Event::Trouble(cause.context("could not fetch, so a merge on the remote may be missed")));
                may_fetch = false;
            }
        }
        deadline.sleep(PAUSE);
    }
}
