//! `git abcd check`: who else holds some paths, from the disk.

use serde_json::json;

use super::args::Check;
use super::output::{self, CAUTION, Output, paint, safe};
use super::rows::{Age, Row};
use crate::claim::view::View;
use crate::error::{Code, Result};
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
            lines.push(format!("checked {}: nobody else holds any", count(paths.len(), "path")));
        }
        lines.push(age.line());
        lines.join("\n")
    })?;
    if held.is_empty() {
        return Ok(0);
    }
    if !out.json {
        output::hint("leave those paths alone, or agree it with the holder; `git abcd peers` refreshes the view");
    }
    Ok(Code::Overlap.exit())
}

fn paths(args: &Check, wording: &Wording<'_>, view: &View) -> Result<Vec<String>> {
    let (checkout, repo) = (wording.checkout, &wording.checkout.repo);
    if args.staged {
        return repo.staged();
    }
    if args.changed {
        let since = Trunk::find(repo)?.map_or("--remotes=origin".to_owned(), |trunk| trunk.commit.to_string());
        return Ok([repo.unsaved()?, repo.changed_by(["HEAD", "--not", &since])?].concat());
    }
    // The root is no footprint, but it is a fair question.
    if args.paths.iter().any(|path| path == ":/" || std::fs::canonicalize(path).is_ok_and(|path| path == checkout.top))
    {
        return Ok(view
            .held(wording.now)
            .flat_map(|tip| tip.footprint())
            .map(|path| path.as_str().to_owned())
            .collect());
    }
    let typed = Typed::resolve(checkout, &args.paths)?;
    typed.warnings.iter().for_each(|warning| output::warn(warning));
    Ok(typed.paths.iter().map(|path| path.as_str().to_owned()).collect())
}
