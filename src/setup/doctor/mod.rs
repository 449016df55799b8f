//! `git abcd doctor`, which looks for anything that keeps reservations from working in this clone.
//!
//! [`examine`] runs everything in turn, and a failure does not stop the rest. `checks.rs` has the checks that pass or
//! fail. `warnings.rs` looks for things that are only worth knowing, which are listed only when they are found.

mod checks;
mod warnings;

use chrono::Utc;
use serde::Serialize;

use self::warnings::Warning;
use super::agents;
use crate::error::Result;
use crate::fetch::{Fetcher, Wants};
use crate::last_fetch::Scope;
use crate::rules::data::view::View;
use crate::workspace::Checkout;

/// The result of one check.
#[derive(Serialize)]
pub struct Check {
    /// The check's name, by which scripts know it.
    pub check: &'static str,
    pub ok: bool,
    /// Whether the check passed, but found something that the user should know. `fix` then says what would help.
    pub warning: bool,
    /// What the check found.
    pub detail: String,
    /// What to do about a failure or a warning.
    pub fix: Option<String>,
}

impl Check {
    fn new(name: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self { check: name, ok: true, warning: false, detail, fix: None },
            Err(error) => Self { check: name, ok: false, warning: false, detail: error.message, fix: Some(error.hint) },
        }
    }

    fn warning(name: &'static str, warning: Warning) -> Self {
        Self { check: name, ok: true, warning: true, detail: warning.detail, fix: Some(warning.fix) }
    }
}

/// Fetches, and runs every check. If the fetch fails, the checks that need the reservations use the last fetch.
pub fn examine(checkout: &Checkout, fetcher: &Result<Fetcher<'_>>) -> Vec<Check> {
    let fetched = match fetcher {
        Ok(fetcher) => fetcher.fetch(Wants::default()),
        Err(cause) => Err(cause.clone()),
    };
    let working_fetcher = if fetched.is_ok() { fetcher.as_ref().ok() } else { None };
    let remote_result = match &fetched {
        Ok(_) => checks::remote(checkout),
        Err(cause) => Err(cause.clone()),
    };
    let view = fetched.or_else(|_| checkout.view(Scope::All(&[]), Utc::now()));

    let mut report = vec![
        // Scripts know this check as "origin", whatever the remote is called.
        Check::new("origin", remote_result),
        Check::new("holder", checks::holder(checkout)),
        Check::new("settings", checks::settings(checkout)),
        Check::new("refspec", checks::refspec(checkout)),
        Check::new("hook", checks::hook(checkout)),
        Check::new("helper", checks::helper(checkout)),
        Check::new("default branch", with_view(&view, |view| checks::default_branch(checkout, view, working_fetcher))),
        Check::new("clock", with_view(&view, checks::clock)),
        Check::new("branches", with_view(&view, checks::branch_count)),
    ];
    // With no remote, the other checks would each fail for that one reason.
    if checkout.repo.is_local_only().unwrap_or(false) {
        report.retain(|check| ["origin", "settings"].contains(&check.check));
    }
    if let Some(result) = agents::examine(checkout).transpose() {
        report.push(Check::new("agents", result));
    }
    let possible_warnings = [
        ("team file", warnings::ignored_team_keys(checkout)),
        ("clients", with_view(&view, |view| warnings::go_tool(checkout, view))),
        ("hot files", warnings::hot_files(checkout)),
        ("hook's lines", warnings::hook_needs_path(checkout)),
        ("submodule", warnings::protocol_not_allowed(checkout)),
        ("man pages", Ok(warnings::missing_man_pages())),
    ];
    for (name, result) in possible_warnings {
        // A warning must never fail `doctor`, so an error in looking for one is ignored.
        if let Ok(Some(warning)) = result {
            report.push(Check::warning(name, warning));
        }
    }
    report
}

/// Runs a check that needs the reservations. If they could not be read, the check fails with that error.
fn with_view<T>(view: &Result<View>, check: impl FnOnce(&View) -> Result<T>) -> Result<T> {
    match view {
        Ok(view) => check(view),
        Err(cause) => Err(cause.clone()),
    }
}
