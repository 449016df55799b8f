//! When the reservations were last fetched, by git-abcd or by a plain `git fetch`.
//!
//! Our own fetches write the time to a stamp file. A plain fetch is recognised by the `FETCH_HEAD` that it leaves. In
//! doubt, the answer is older than the truth, and never newer.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::history;
use crate::error::Result;
use crate::git::Remote;
use crate::object::ObjectId;
use crate::rules::data::record::RecordId;
use crate::sys::files;
use crate::text::{Time, parse_time, redacted, rfc3339};
use crate::workspace::Checkout;

/// The stamp among the worktree's files, which the Go tool reads and writes.
const GO_STAMP: &str = "reservation/fetched-at";
/// The stamp for the whole clone. All worktrees share the remote-tracking refs, so a fetch in one counts for all.
const SHARED_STAMP: &str = "fetched-at";
const FAILURE_STAMP: &str = "failed-at";
/// How old the last fetch may be before an agent is told about its age.
const STALE: TimeDelta = TimeDelta::minutes(10);

/// Notes a successful fetch that began at `began`.
pub fn record(checkout: &Checkout, began: Time, writes_in_work_tree: bool) -> Result<()> {
    // The Go tool knows only origin.
    if writes_in_work_tree && *checkout.remote()? == Remote::default() && checkout.has_ledger().unwrap_or(false) {
        checkout.state.share(GO_STAMP, &rfc3339(began));
    }
    files::remove(&checkout.repo.shared_state().join(FAILURE_STAMP))?;
    write_shared_stamp(checkout, began)
}

/// Notes that a call to the remote failed or was too slow. Edit hooks then stay offline for a while.
pub fn record_failure(checkout: &Checkout) -> Result<()> {
    files::replace(&checkout.repo.shared_state().join(FAILURE_STAMP), rfc3339(Utc::now()).as_bytes(), 0o644)
}

/// Returns when the remote last failed an edit hook, unless a fetch has succeeded since.
pub fn last_failure(checkout: &Checkout) -> Result<Option<Time>> {
    let Some(failed) = read_stamp(&checkout.repo.shared_state().join(FAILURE_STAMP))? else { return Ok(None) };
    let now = Utc::now();
    let is_latest = failed <= now && fetched_at(checkout, now)? < Some(failed);
    Ok(is_latest.then_some(failed))
}

fn read_stamp(path: &Path) -> Result<Option<Time>> {
    Ok(files::read_trimmed(path)?.and_then(|text| parse_time(&text)))
}

/// Returns the path of the clone's stamp. Each remote has its own, because each is fetched separately.
fn shared_stamp(checkout: &Checkout) -> Result<PathBuf> {
    let remote = checkout.remote()?;
    let suffix = if *remote == Remote::default() { String::new() } else { format!(".{}", hex::encode(remote.name())) };
    Ok(checkout.repo.shared_state().join(format!("{SHARED_STAMP}{suffix}")))
}

fn write_shared_stamp(checkout: &Checkout, time: Time) -> Result<()> {
    files::replace(&shared_stamp(checkout)?, format!("{}\n", rfc3339(time)).as_bytes(), 0o644)
}

pub(super) fn modified(path: &Path) -> Option<Time> {
    path.metadata().ok()?.modified().ok().map(Time::from)
}

/// When the reservations were last fetched.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Age {
    pub fetched_at: Option<Time>,
    pub age_seconds: Option<i64>,
    // Whether there is nothing to fetch from, so that nothing can be out of date.
    #[serde(skip)]
    pub has_no_remote: bool,
}

impl Age {
    pub fn of(checkout: &Checkout) -> Result<Self> {
        let now = Utc::now();
        let fetched_at = fetched_at(checkout, now)?;
        let age_seconds = fetched_at.map(|time| (now - time).num_seconds());
        Ok(Self { fetched_at, age_seconds, has_no_remote: checkout.repo.is_local_only()? })
    }

    /// Whether the last fetch was more than ten minutes ago, or is unknown.
    pub fn is_stale(self) -> bool {
        !self.has_no_remote && self.age_seconds.is_none_or(|seconds| seconds > STALE.num_seconds())
    }

    pub fn is_known(self) -> bool {
        self.has_no_remote || self.fetched_at.is_some()
    }
}

/// Returns the time of the last fetch that brought every reservation. Times after `now` are ignored.
fn fetched_at(checkout: &Checkout, now: Time) -> Result<Option<Time>> {
    let shared = read_stamp(&shared_stamp(checkout)?)?;
    let is_origin = *checkout.remote()? == Remote::default();
    let by_go_tool =
        checkout.state.read_shared(GO_STAMP)?.iter().find_map(|text| parse_time(text)).filter(|_| is_origin);
    let mut latest = [shared, by_go_tool].into_iter().flatten().filter(|&time| time <= now).max();
    for path in checkout.repo.git_dirs().iter().map(|dir| dir.join("FETCH_HEAD")) {
        let Some(written) = modified(&path).filter(|&time| time <= now) else { continue };
        let second = chrono::SubsecRound::trunc_subsecs(written, 0);
        if Some(second) > latest && fetched_all_reservations(checkout, &path, written)? {
            latest = Some(second);
            // The time is saved, because the next `git fetch origin main` overwrites FETCH_HEAD. That may fail in a
            // read-only clone, which must still be able to show reservations.
            let _ = write_shared_stamp(checkout, second);
        }
    }
    Ok(latest)
}

/// Whether the fetch that wrote this FETCH_HEAD brought every reservation branch.
///
/// Git marks a branch `not-for-merge` only when a configured refspec fetched it, never when the
/// command line named it.
fn fetched_all_reservations(checkout: &Checkout, fetch_head: &Path, written: Time) -> Result<bool> {
    let repo = &checkout.repo;
    let remote = checkout.remote()?;
    let bytes = files::read(fetch_head)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut branches: Vec<(ObjectId, &str, &str)> = text.lines().filter_map(configured_branch).collect();
    // `--append` adds a later fetch to the file, and gives the old one its time.
    let mut sources = std::collections::HashSet::new();
    let is_one_fetch = text.lines().all(|line| sources.insert(line.splitn(3, '\t').nth(2)));
    if branches.is_empty() || !is_one_fetch || !repo.config()?.fetch_covers_view(remote) {
        return Ok(false);
    }
    let own_url = comparable_url(&repo.remote_url()?);
    branches.retain(|(_, _, url)| comparable_url(url) == own_url);
    let listed: Vec<(RecordId, ObjectId)> = branches
        .iter()
        .filter_map(|&(id, name, _)| Some((RecordId::from_branch(name.strip_prefix(Remote::PREFIX)?)?, id)))
        .collect();
    if listed.is_empty() {
        // Origin had no reservation, unless the refspec was added only after that fetch.
        return Ok(
            !branches.is_empty() && modified(&repo.common_dir.join("config")).is_some_and(|changed| changed <= written)
        );
    }
    // A fetch that met a locked ref lists commits that it did not store. So each listed commit must be the stored tip,
    // or an ancestor of it, as it is after a later push of ours.
    let stored: std::collections::HashMap<String, ObjectId> = repo.refs(&remote.view_prefix())?.into_iter().collect();
    for (record, id) in listed {
        let Some(&tip) = stored.get(record.as_str()) else { return Ok(false) };
        if tip == id {
            continue;
        }
        let reservation = history::read_one(repo, &record, tip)?;
        if !history::ancestors(repo, &reservation).flatten().any(|earlier| earlier.commit == id) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns when the last plain fetch ended and the branches that it listed, provided that it fetched all branches.
pub(super) fn branches_at_last_fetch(checkout: &Checkout) -> Result<Option<(Time, HashSet<String>)>> {
    let repo = &checkout.repo;
    let remote = checkout.remote()?;
    let files = repo.git_dirs().into_iter().map(|dir| dir.join("FETCH_HEAD"));
    let Some((written, path)) = files.filter_map(|path| Some((modified(&path)?, path))).max() else { return Ok(None) };
    let refspecs = Vec::from_iter(repo.config()?.all(&remote.key("fetch")));
    if !refspecs.contains(&remote.refspec("*").as_str()) || refspecs.iter().any(|refspec| refspec.starts_with('^')) {
        return Ok(None);
    }
    let bytes = files::read(&path)?.unwrap_or_default();
    let own_url = comparable_url(&repo.remote_url()?);
    let text = String::from_utf8_lossy(&bytes);
    let is_own = |url: &str| comparable_url(url) == own_url;
    let listed = text
        .lines()
        .filter_map(|line| line.split_once("\tbranch '")?.1.split_once("' of "))
        .filter(|(_, url)| is_own(url));
    let was_whole = text.lines().filter_map(configured_branch).any(|(.., url)| is_own(url));
    Ok(was_whole.then(|| (written, listed.map(|(name, _)| name.to_owned()).collect())))
}

/// Parses a `not-for-merge` line of `FETCH_HEAD` into the commit, the branch's name and the remote's URL.
fn configured_branch(line: &str) -> Option<(ObjectId, &str, &str)> {
    let (id, rest) = line.split_once("\tnot-for-merge\tbranch '")?;
    let (name, url) = rest.split_once("' of ")?;
    Some((id.parse().ok()?, name, url))
}

/// Shortens a URL as git does in `FETCH_HEAD`: without its user, its trailing slashes and its `.git`.
fn comparable_url(url: &str) -> String {
    let url = redacted(url, None);
    let url = url
        .split_once('@')
        .filter(|(user, rest)| !user.contains('/') && rest.contains(':'))
        .map_or(url.as_str(), |(_, rest)| rest);
    url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').to_owned()
}
