//! `git abcd check`, which says who else has reserved some paths. It uses the last fetch.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::in_flight::BranchRow;
use super::input;
use super::rows::OverlapRow;
use crate::claim::data::holder::Holder;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::path::{PathIndex, PathKey, RepoPath};
use crate::claim::data::reservation::Reservation;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::local::typed_paths::TypedPaths;
use crate::report::Wording;
use crate::text::quoted;
use crate::view::Trees;
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup, Snapshot};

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
    /// The branches in flight that change these paths without having reserved them. They forbid nothing.
    pub branches: Vec<BranchRow>,
    pub view: Age,
    /// Whether the question was about the whole repository.
    #[serde(skip)]
    pub is_everything: bool,
}

/// Finds the reservations of other worktrees that overlap the given paths.
pub fn check(context: &Context<'_>, args: &CheckPaths) -> Result<Checked> {
    let checkout = context.checkout()?;
    let repo = &checkout.repo;
    let snapshot = context.snapshot(MergeCheck::Held, NameLookup::Strict)?;
    let mut is_everything = false;
    let mut paths = match &args.paths {
        Paths::Staged => repo.unless_merged_in(repo.staged()?, false)?,
        Paths::Changed => snapshot.changed_paths()?,
        Paths::Range(range) => changed_in_range(repo, range)?,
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
    if let Some(branch) = &args.branch {
        let holder = args.holder.as_deref().map(input::holder).transpose()?;
        let branch = branch.trim_start_matches("refs/heads/");
        discount_pull_request(&mut found, &snapshot, branch, holder.as_ref());
    }
    let wording = context.wording(&snapshot)?;
    let asked_about = if is_everything { None } else { Some(paths.as_slice()) };
    let mut branches = branches_changing(context, &snapshot, asked_about, &found, &wording)?;
    if let Some(branch) = &args.branch {
        branches.retain(|row| row.name != branch.trim_start_matches("refs/heads/"));
    }
    let overlaps = OverlapRow::all(found, &wording);
    Ok(Checked { checked: paths.len(), overlaps, branches, view: Age::of(checkout)?, is_everything })
}

/// Lists the rival branches in flight that change any of `paths`, or any file at all if that is `None`. Shared files are
/// left out, and so are the files that `found` already shows to be reserved for the same branch.
fn branches_changing(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    paths: Option<&[String]>,
    found: &[Overlap],
    wording: &Wording,
) -> Result<Vec<BranchRow>> {
    let asked = paths.map(PathIndex::new);
    let is_asked = |file: &&String| {
        let key = PathKey::new(file);
        asked.as_ref().is_none_or(|asked| asked.within(&key).chain(asked.above(&key)).next().is_some())
    };
    let in_flight = context.in_flight(&snapshot.view)?;
    let mut rows = Vec::new();
    for branch in in_flight
        .rivals_of(&snapshot.branch, &snapshot.view, |branch| branch.files.iter().any(|file| is_asked(&file)))?
    {
        let is_for_branch = |overlap: &&Overlap| branch.reserved_as.as_ref() == Some(&overlap.by.record);
        let reserved = Vec::from_iter(found.iter().filter(is_for_branch).map(|overlap| overlap.held.key()));
        let mut files = Vec::from_iter(branch.files.iter().filter(is_asked).cloned());
        let shared = snapshot.checkout.shared_among(&files)?;
        files.retain(|file| !shared.contains(file) && !reserved.iter().any(|held| held.covers(&PathKey::new(file))));
        if !files.is_empty() {
            rows.push(BranchRow::with_paths(branch, files, wording));
        }
    }
    Ok(rows)
}

/// Whether `path`, typed in `dir`, names the top of the worktree. An empty path does not.
fn names_top(path: &OsStr, dir: &Path, top: &Path) -> bool {
    if path.is_empty() {
        return false;
    }
    path == ":/" || dir.join(path).canonicalize().is_ok_and(|path| path == top)
}

/// Removes the overlaps that do not count against a pull request: those with its own reservations, and those on paths
/// that its own reservations cover.
fn discount_pull_request(found: &mut Vec<Overlap>, snapshot: &Snapshot<'_>, branch: &str, holder: Option<&Holder>) {
    let is_for_pull_request = |tip: &&Reservation| {
        tip.claim().is_some_and(|claim| snapshot.view.id_rules.is_for_pull_request(claim, branch, holder))
    };
    let own = Vec::from_iter(snapshot.held().filter(is_for_pull_request));
    let own_paths = Vec::from_iter(own.iter().flat_map(|tip| tip.footprint()).map(RepoPath::key));
    let is_covered = |key: PathKey| own_paths.iter().any(|held| held.covers(&key));
    found.retain(|overlap| {
        own.iter().all(|tip| tip.record != overlap.by.record) && !is_covered(PathKey::new(&overlap.wanted))
    });
}

/// Lists the files that `git diff BASE...HEAD` would show. Two dots mean the same as three here, and an end that is
/// left out means `HEAD`.
fn changed_in_range(repo: &Repo, range: &str) -> Result<Vec<String>> {
    let usage = |why: String| Error::usage(why, "give it as BASE...HEAD, in a clone that has both with their history");
    let Some((base, head)) = range.split_once("...").or_else(|| range.split_once("..")) else {
        return Err(usage(format!("{} is not a range", quoted(range))));
    };
    let resolve_commit = |name: &str| {
        let revision = format!("{}^{{commit}}", if name.is_empty() { "HEAD" } else { name });
        repo.rev_parse(revision.as_ref())?.ok_or_else(|| usage(format!("{} is not a commit here", quoted(name))))
    };
    let base = resolve_commit(base)?;
    let head = resolve_commit(head)?;
    let trees = Trees::new(repo);
    let Some(merge_base) = repo.merge_base(base, head)? else {
        return Err(usage(format!("the ends of {} share no commit that this clone has", quoted(range))));
    };
    let changed = trees.changed(trees.of(merge_base)?, trees.of(head)?)?;
    Ok(changed.into_iter().collect())
}
