//! Who else holds some paths, from the disk.

use std::ffi::OsString;

use serde::Serialize;

use super::context::Context;
use super::rows::Row;
use crate::claim::conflict::Overlap;
use crate::claim::path::RepoPath;
use crate::claim::view::Reservation;
use crate::error::Result;
use crate::local::Checkout;
use crate::local::typed_paths::TypedPaths;
use crate::report::Wording;
use crate::view::freshness::Age;
use crate::view::{DefaultBranch, Scope};

/// The paths to ask about.
pub enum Paths {
    Typed(Vec<OsString>),
    Staged,
    /// Unsaved, untracked, or in commits that the default branch lacks.
    Changed,
}

#[derive(Serialize)]
pub struct Checked {
    pub checked: usize,
    pub overlaps: Vec<OverlapRow>,
    pub view: Age,
    /// Whether the question was about the whole repository.
    #[serde(skip)]
    pub is_everything: bool,
}

#[derive(Serialize)]
pub struct OverlapRow {
    pub path: String,
    pub held: RepoPath,
    pub reservation: Row,
}

pub fn check(context: &Context<'_>, asked: &Paths) -> Result<Checked> {
    let checkout = context.checkout()?;
    let (repo, wording) = (&checkout.repo, Wording::for_person(checkout)?);
    let mut view = checkout.view(Scope::All(&[]), wording.now)?;
    let mut is_everything = false;
    let mut paths = match asked {
        Paths::Staged => repo.unless_merged_in(repo.staged()?, false)?,
        Paths::Changed => [repo.unless_merged_in(repo.unsaved()?, true)?, committed(checkout)?].concat(),
        Paths::Typed(arguments) => {
            // The root is no footprint, but it is a fair question.
            let is_root = |path: &OsString| {
                path == ":/" || context.dir().join(path).canonicalize().is_ok_and(|path| path == checkout.top)
            };
            let others = Vec::from_iter(arguments.iter().filter(|path| path.is_empty() || !is_root(path)).cloned());
            is_everything = others.len() < arguments.len();
            let typed = TypedPaths::resolve(checkout, context.dir(), &others)?;
            let held = view.held(wording.now).flat_map(Reservation::footprint);
            let paths = if is_everything { Vec::from_iter(held) } else { Vec::from_iter(&typed.paths) };
            let paths = paths.into_iter().map(|path| path.as_str().to_owned()).collect();
            context.tell_doubts(typed);
            paths
        }
    };
    paths.sort_unstable();
    paths.dedup();
    checkout.learn_kinds(&mut view.generated, &paths)?;
    let row =
        |found: Overlap| OverlapRow { path: found.wanted, held: found.held, reservation: Row::new(found.by, &wording) };
    let overlaps = wording.viewer.held_by_others(&view, &paths, wording.now).into_iter().map(row).collect();
    Ok(Checked { checked: paths.len(), overlaps, view: Age::of(checkout)?, is_everything })
}

fn committed(checkout: &Checkout) -> Result<Vec<String>> {
    let repo = &checkout.repo;
    match (repo.resolve("HEAD")?, DefaultBranch::find(checkout)?) {
        (Some(head), Some(default_branch)) => repo.changed_by(head, &[default_branch.commit]),
        (Some(head), None) => repo.changed_by_unpublished(head, &[]),
        (None, _) => Ok(Vec::new()),
    }
}
