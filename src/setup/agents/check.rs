//! The `agents` check of `doctor`: whether the clients' wiring is complete, and can work on this machine.

use std::path::Path;

use super::json;
use super::on_disk::{PlannedEdit, has_wiring};
use super::wiring::{self, Content, PROGRAM, ProjectFile, SHARED_MCP_FILE};
use crate::agent::Client;
use crate::error::{Code, Error, Result};
use crate::sys::search_path::on_path;
use crate::text::join;
use crate::workspace::{Checkout, Edits};

/// Checks every client that has any wiring. Returns a line that names them, or `None` if there are none.
pub fn examine(checkout: &Checkout) -> Result<Option<String>> {
    let top = &checkout.top;
    let wired = Vec::from_iter(Client::ALL.into_iter().filter(|&client| is_wired(top, client)));
    if wired.is_empty() {
        return Ok(None);
    }
    for &client in &wired {
        for file in wiring::files(client, top) {
            check_file(top, client, &file)?;
        }
    }
    if on_path(PROGRAM).is_none() {
        let problem = format!("the hooks of {} do nothing, because {PROGRAM} is not on PATH", join(&wired));
        return Err(Error::new(Code::Setup, problem, "put it on PATH"));
    }
    if checkout.settings()?.edits.get()? == Edits::Reserve && !checkout.repo.is_installed() {
        let problem = "abcd.edits is reserve, but edits reserve nothing in this clone";
        return Err(Error::new(Code::Setup, problem, "run `git abcd install`"));
    }
    Ok(Some(format!("{} wired; doctor cannot check whether you have approved these files in the client", join(&wired))))
}

/// Whether somebody has wired `client`, at least in part. The file that two clients share does not count, because it
/// does not show which of them was meant.
fn is_wired(top: &Path, client: Client) -> bool {
    wiring::files(client, top).iter().any(|file| file.path != SHARED_MCP_FILE && has_wiring(top, file))
}

/// Checks that `client` can read a project file, and that the file has all of its wiring and does not turn hooks off.
fn check_file(top: &Path, client: Client, file: &ProjectFile) -> Result<()> {
    let path = file.path;
    let install_again = format!("run `git abcd install --agent {}`", client.name());
    let edit = PlannedEdit::new(top, file, Content::added_to).map_err(|why| {
        let problem = format!("{client} cannot use {path}: {why}");
        Error::new(Code::Setup, problem, format!("fix that file, then {install_again}"))
    })?;
    if !edit.changes_nothing() {
        let problem = format!("{path} lacks some of {} for {client}", file.description);
        return Err(Error::new(Code::Setup, problem, install_again));
    }
    if json::is_true(edit.current.text_without_mark(), "disableAllHooks") {
        return Err(Error::new(Code::Setup, format!("{path} turns all hooks off"), "take disableAllHooks out of it"));
    }
    Ok(())
}
