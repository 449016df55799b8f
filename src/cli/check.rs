//! `git abcd check`: who else holds some paths, from the disk.

use std::collections::HashSet;
use std::ffi::OsString;

use serde_json::json;

use super::args::Check;
use super::output::{self, CAUTION, Output, paint, safe};
use super::rows::{Age, Row};
use crate::claim::view::View;
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::remote::footprint::Typed;
use crate::remote::trunk::Trunk;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope};
use crate::text::count;

pub fn check(args: &Check, out: &Output) -> Result<u8> {
    let checkout = Checkout::discover()?;
    let wording = Wording::for_person(&checkout)?;
    let view = checkout.view(Scope::All(&[]), wording.now)?;
    let mut paths = paths(args, &wording, &view)?;
    paths.sort_unstable();
    paths.dedup();
    let (held, age) = (wording.held_by_others(&view, &paths), Age::of(&wording)?);
    let rows = held
        .iter()
        .map(|found| json!({"path": found.wanted, "held": found.held, "reservation": Row::new(&found.by, &wording)}));
    out.show(&json!({"checked": paths.len(), "overlaps": Vec::from_iter(rows), "view": age}), || {
        let mut lines: Vec<String> = held.iter().map(|found| paint(CAUTION, safe(&wording.overlap(found)))).collect();
        if held.is_empty() && age.is_known() {
            lines.push(if args.paths.iter().any(|path| is_root(&checkout, path)) {
                "nobody else holds any path".to_owned()
            } else {
                format!("checked {}: nobody else holds any", count(paths.len(), "path"))
            });
        }
        lines.push(age.line());
        lines.join("\n")
    })?;
    if held.is_empty() {
        return Ok(0);
    }
    if !out.json {
        let step = if held.iter().all(|found| found.by.claim().is_some_and(|claim| wording.is_mine(claim))) {
            format!("to continue here instead, run `git abcd reserve {} --take-over`", held[0].by.record)
        } else {
            "leave those paths alone, or agree it with the holder".to_owned()
        };
        output::hint(&format!("{step}; `git abcd peers` refreshes the view"));
    }
    Ok(Code::Overlap.exit())
}

/// The root is no footprint, but it is a fair question.
fn is_root(checkout: &Checkout, path: &OsString) -> bool {
    path == ":/" || std::fs::canonicalize(path).is_ok_and(|path| path == checkout.top)
}

fn paths(args: &Check, wording: &Wording<'_>, view: &View) -> Result<Vec<String>> {
    let (checkout, repo) = (wording.checkout, &wording.checkout.repo);
    if args.staged {
        return unless_merged_in(repo, repo.staged()?, false);
    }
    if args.changed {
        let since = Trunk::find(repo)?.map_or("--remotes=origin".to_owned(), |trunk| trunk.commit.to_string());
        let unsaved = unless_merged_in(repo, repo.unsaved()?, true)?;
        return Ok([unsaved, repo.changed_by(["HEAD", "--not", &since])?].concat());
    }
    let (roots, others): (Vec<_>, Vec<_>) = args.paths.iter().cloned().partition(|path| is_root(checkout, path));
    let typed = Typed::resolve(checkout, &others)?;
    typed.warnings.iter().for_each(|warning| output::warn(warning));
    let paths = if roots.is_empty() {
        Vec::from_iter(&typed.paths)
    } else {
        view.held(wording.now).flat_map(|tip| tip.footprint()).collect()
    };
    Ok(paths.into_iter().map(|path| path.as_str().to_owned()).collect())
}

/// Drops what a merge in progress takes unchanged from the other side, as the pre-push hook does for a merge commit.
fn unless_merged_in(repo: &Repo, mut paths: Vec<String>, with_unstaged: bool) -> Result<Vec<String>> {
    if repo.git_dir.join("MERGE_HEAD").exists() {
        let diff = repo.query(["diff-index", "--name-only", "-z", "--no-renames"]);
        let differing = diff.args((!with_unstaged).then_some("--cached")).args(["MERGE_HEAD", "--"]).fields()?;
        let mut merged_in: HashSet<String> = repo.staged()?.into_iter().collect();
        for path in &differing {
            merged_in.remove(path);
        }
        paths.retain(|path| !merged_in.contains(path));
    }
    Ok(paths)
}
