//! Who else holds some paths, from the disk.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use super::input;
use super::rows::OverlapRow;
use crate::claim::data::path::{PathKey, RepoPath};
use crate::claim::data::reservation::Reservation;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::local::typed_paths::TypedPaths;
use crate::text::quoted;
use crate::view::Trees;
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup};

/// The paths to ask about.
pub enum Paths {
    Typed(Vec<OsString>),
    Staged,
    /// Unsaved, untracked, or in commits that the default branch lacks.
    Changed,
    /// What `B` changes since it left `A`, given as `A...B`.
    Range(String),
}

pub struct CheckPaths {
    pub paths: Paths,
    /// The branch of a pull request, whose own hold does not count against it.
    pub branch: Option<String>,
    /// Whose pull request it is, where it comes from a fork.
    pub holder: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub checked: usize,
    pub overlaps: Vec<OverlapRow>,
    pub view: Age,
    /// Whether the question was about the whole repository.
    #[serde(skip)]
    pub is_everything: bool,
}

pub fn check(context: &Context<'_>, asked: &CheckPaths) -> Result<Checked> {
    let checkout = context.checkout()?;
    let repo = &checkout.repo;
    let snapshot = context.snapshot(MergeCheck::Held, NameLookup::Strict)?;
    let mut is_everything = false;
    let mut paths = match &asked.paths {
        Paths::Staged => repo.unless_merged_in(repo.staged()?, false)?,
        Paths::Changed => snapshot.changed_paths()?,
        Paths::Range(range) => changed_in(repo, range)?,
        Paths::Typed(arguments) => {
            // The root is no footprint, but it is a fair question.
            let is_root = |path: &OsString| {
                path == ":/" || context.dir().join(path).canonicalize().is_ok_and(|path| path == checkout.top)
            };
            let others = Vec::from_iter(arguments.iter().filter(|path| path.is_empty() || !is_root(path)).cloned());
            is_everything = others.len() < arguments.len();
            let typed = TypedPaths::resolve(checkout, context.dir(), &others)?;
            let held = snapshot.held().flat_map(Reservation::footprint);
            let paths = if is_everything { Vec::from_iter(held) } else { Vec::from_iter(&typed.paths) };
            let paths = paths.into_iter().map(|path| path.as_str().to_owned()).collect();
            context.warn_of_odd_paths(typed);
            paths
        }
    };
    paths.sort_unstable();
    paths.dedup();
    let mut found = snapshot.held_elsewhere(&paths)?;
    if let Some(branch) = &asked.branch {
        let (holder, branch) =
            (asked.holder.as_deref().map(input::holder).transpose()?, branch.trim_start_matches("refs/heads/"));
        let is_its = |tip: &&Reservation| {
            tip.claim().is_some_and(|claim| snapshot.view.id_rules.is_for_pull_request(claim, branch, holder.as_ref()))
        };
        let own = Vec::from_iter(snapshot.held().filter(is_its));
        let covered = Vec::from_iter(own.iter().flat_map(|tip| tip.footprint()).map(RepoPath::key));
        let is_covered = |key: PathKey| covered.iter().any(|held| held.covers(&key));
        found.retain(|overlap| {
            own.iter().all(|tip| tip.record != overlap.by.record) && !is_covered(PathKey::new(&overlap.wanted))
        });
    }
    let overlaps = OverlapRow::all(found, &context.wording(&snapshot)?);
    Ok(Checked { checked: paths.len(), overlaps, view: Age::of(checkout)?, is_everything })
}

fn changed_in(repo: &Repo, range: &str) -> Result<Vec<String>> {
    let usage = |why: String| Error::usage(why, "give it as BASE...HEAD, in a clone that has both with their history");
    let (base, head) = range
        .split_once("...")
        .or_else(|| range.split_once(".."))
        .ok_or_else(|| usage(format!("{} is not a range", quoted(range))))?;
    let commit = |name: &str| {
        let revision = format!("{}^{{commit}}", if name.is_empty() { "HEAD" } else { name });
        repo.rev_parse(revision.as_ref())?.ok_or_else(|| usage(format!("{} is not a commit here", quoted(name))))
    };
    let (base, head, trees) = (commit(base)?, commit(head)?, Trees::new(repo));
    let fork = repo
        .merge_base(base, head)?
        .ok_or_else(|| usage(format!("the ends of {} share no commit that this clone has", quoted(range))))?;
    Ok(trees.changed(trees.of(fork)?, trees.of(head)?)?.into_iter().collect())
}
