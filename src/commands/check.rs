//! `git abcd check`, which says who else has reserved some paths. It uses the last fetch.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::in_flight::{BranchRow, LeftOut};
use super::input;
use super::range;
use super::rows::OverlapRow;
use crate::error::Result;
use crate::last_fetch::Scope;
use crate::last_fetch::freshness::Age;
use crate::messages::Wording;
use crate::rules::data::branch::GivenBranch;
use crate::rules::data::overlap::{Overlap, overlaps};
use crate::rules::data::path::{PathKey, RepoPath};
use crate::rules::data::reservation::Reservation;
use crate::rules::plan::OverlapDecision;
use crate::sys::paths::RealPath;
use crate::work::{Changing, MergeCheck, NameLookup, Snapshot, WorkList};
use crate::workspace::typed_paths::TypedPaths;

/// The paths to ask about.
pub enum Paths {
    /// The paths that the user typed, which are relative to the current directory.
    Typed(Vec<OsString>),
    /// The files that are staged, except those that a merge in progress takes from the other branch.
    Staged,
    /// The files that are uncommitted or untracked, or that the branch's unmerged commits change.
    Changed,
    /// The files that `B` has changed since it forked from `A`. The range is written `A...B`.
    Range(String),
}

/// The arguments of `git abcd check`.
pub struct CheckPaths {
    pub paths: Paths,
    /// The branch of a pull request. Its own reservations do not count against it.
    pub branch: Option<String>,
    /// The author of the pull request. A reservation for a branch in a fork is matched only if this is given.
    pub holder: Option<String>,
}

// The result of `git abcd check`: how many paths were checked, and which of them others have reserved.
#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub checked: usize,
    pub overlaps: Vec<OverlapRow>,
    /// The overlaps that are allowed. They forbid nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed: Vec<OverlapRow>,
    // Under `--range`, the reservations that were made after this work had changed the file. They forbid nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub reserved_later: Vec<OverlapRow>,
    /// The branches and worktrees that change these paths without having reserved them. They forbid nothing.
    pub branches: Vec<BranchRow>,
    /// The reservations that have one of these paths under its name from before a rename. They forbid nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub renamed: Vec<OverlapRow>,
    // Under `--range`, the work for which it could not be told whether it conflicts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub unknown: Vec<BranchRow>,
    #[serde(flatten)]
    pub left_out: LeftOut,
    pub view: Age,
    /// Whether the question was about the whole repository.
    #[serde(skip)]
    pub is_everything: bool,
    /// Whether it was about a range. `branches` then has only those that really conflict.
    #[serde(skip)]
    pub is_pull_request: bool,
}

/// Finds the reservations of other worktrees that overlap the given paths.
pub fn check(context: &Context<'_>, args: &CheckPaths) -> Result<Checked> {
    let is_pull_request = matches!(args.paths, Paths::Range(_));
    let checkout = context.checkout()?;
    let repo = &checkout.repo;
    let mut snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::Strict)?;
    let mut head = None;
    let mut is_everything = false;
    let mut paths = match &args.paths {
        Paths::Staged => repo.unless_merged_in(repo.staged()?, false)?,
        Paths::Changed => snapshot.changed_paths()?,
        Paths::Range(range) => {
            let (commit, changed) = range::changed_in_range(repo, range)?;
            head = Some(commit);
            changed
        }
        Paths::Typed(arguments) => {
            // The top of the worktree cannot be reserved, but asking about it means asking about every reserved path.
            let mut below_top = arguments.clone();
            below_top.retain(|path| !names_top(path, context.dir(), &checkout.top));
            is_everything = below_top.len() < arguments.len();
            let typed = TypedPaths::resolve(checkout, context.dir(), &below_top)?;
            let to_string = |path: &RepoPath| path.as_str().to_owned();
            let paths = if is_everything {
                snapshot.held().flat_map(Reservation::footprint).map(to_string).collect()
            } else {
                typed.paths.iter().map(to_string).collect()
            };
            context.warn_of_odd_paths(typed);
            paths
        }
    };
    paths.sort_unstable();
    paths.dedup();
    let mut found = snapshot.held_elsewhere(&paths)?;
    found.extend(snapshot.held_elsewhere(&snapshot.branch.numbers_for(&snapshot.merges, &paths)?)?);
    if let Some(branch) = &args.branch {
        let holder = args.holder.as_deref().map(input::holder).transpose()?;
        let branch = branch.trim_start_matches("refs/heads/");
        range::discount_pull_request(&mut found, &snapshot, branch, holder.as_ref());
    }
    let wording = context.wording(&snapshot)?;
    // With `--holder`, the branch may be in a fork, and one of the same name on the remote is then somebody else's.
    let name =
        args.branch.as_deref().map(|name| name.trim_start_matches("refs/heads/")).filter(|_| args.holder.is_none());
    let asked_about: Vec<&str> = paths.iter().map(String::as_str).collect();
    let renamed = snapshot.reserved_under_old_names(&asked_about)?;
    if let Some(tip) = head {
        let name = name.unwrap_or_default().to_owned();
        let given = GivenBranch { local: name.clone(), tip, remote: checkout.remote()?.name().to_owned(), name };
        // With no name, a range that ends at the current branch is that branch's work.
        if !given.name.is_empty() || args.holder.is_some() || snapshot.branch.tip()? != Some(tip) {
            snapshot.branch = snapshot.branch.as_given(&given);
        }
        snapshot.branch = snapshot.branch.only_committed();
    }
    let work = context.work(&snapshot)?;
    work.judge_numbers(&mut found)?;
    found.retain(|overlap| !overlap.is_harmless());
    let mut allowed = Vec::new();
    let mut later = Vec::new();
    let mut unknown = Vec::new();
    let mut branches;
    if is_pull_request {
        [branches, unknown] = range::conflicting_work(&work, &wording)?;
        (OverlapDecision { allowed, refused: found, .. }, later) =
            range::apply_policy(snapshot.policy()?, &work, found)?;
    } else {
        branches = work_changing(&work, Some(&asked_about[..]).filter(|_| !is_everything), &found, &wording)?;
        branches.retain(|row| Some(row.name.as_str()) != name);
        if let Some(own) = work.own.record() {
            let pairs = snapshot.allowed_overlaps()?;
            let partners = pairs.iter().filter_map(|pair| pair.partner_of(own));
            allowed = overlaps(&snapshot.shared_files(&paths)?, partners, &paths);
            allowed.retain(|overlap| found.iter().all(|refused| refused.wanted != overlap.wanted));
        }
    }
    Ok(Checked {
        checked: paths.len(),
        overlaps: OverlapRow::all(found, &wording),
        allowed: OverlapRow::all(allowed, &wording),
        reserved_later: OverlapRow::all(later, &wording),
        renamed: OverlapRow::all(renamed, &wording),
        branches,
        unknown,
        left_out: LeftOut::of(&work)?,
        view: Age::of(checkout)?,
        is_everything,
        is_pull_request,
    })
}

/// Lists the other work that changes any of `paths`, or any file at all if that is `None`. The files that `found`
/// already shows to be reserved for the same work are left out.
fn work_changing(
    work: &WorkList<'_>,
    paths: Option<&[&str]>,
    found: &[Overlap],
    wording: &Wording,
) -> Result<Vec<BranchRow>> {
    let mut rows = Vec::new();
    for Changing { work, version, mut files } in work.changing(paths)? {
        let of_this_work = found.iter().filter(|overlap| work.record() == Some(&overlap.by.record));
        let reserved = Vec::from_iter(of_this_work.map(|overlap| overlap.held.key()));
        files.retain(|file| !reserved.iter().any(|held| held.covers(&PathKey::new(file))));
        if !files.is_empty() {
            rows.push(BranchRow::with_paths(version, files, wording));
        }
    }
    Ok(rows)
}

/// Whether `path`, typed in `dir`, names the top of the worktree. An empty path does not.
fn names_top(path: &OsStr, dir: &Path, top: &Path) -> bool {
    if path.is_empty() {
        return false;
    }
    path == ":/" || dir.join(path).real_path().is_ok_and(|path| path == top)
}
