//! Wiring an agent's client, such as Claude Code or Codex, to git-abcd. The *wiring* is the edit hook and the MCP
//! server, as entries in the client's project files. The user commits those files, so that the whole team has them.
//!
//! [`wire`] and [`unwire`] here add and remove the wiring, and `check.rs` checks it for `doctor`. `wiring.rs` says what
//! goes in which file, and `on_disk.rs` reads and writes those files. `edit.rs` changes a file's text, with `json.rs`
//! and `codex.rs` for the two formats. `journal.rs` remembers how to restore each file's exact bytes.

mod check;
mod codex;
mod edit;
mod journal;
mod json;
mod on_disk;
mod wiring;

use std::path::Path;

pub(super) use self::check::examine;
use self::journal::WiringJournal;
use self::on_disk::{PlannedEdit, has_wiring};
pub use self::wiring::TIMEOUT_SECONDS;
use self::wiring::{Content, PROGRAM, ProjectFile};
use super::SetupReport;
use crate::agent::Client;
use crate::error::Result;
use crate::git::Undo;
use crate::sys::files;
use crate::sys::paths::PathStyle;
use crate::sys::search_path::on_path;
use crate::text::join;
use crate::workspace::{Checkout, Edits};

/// Whether the worktree at `top` has our hooks for `client`.
pub fn has_hooks(top: &Path, client: Client) -> bool {
    wiring::files(client, top).first().is_some_and(|hooks_file| has_wiring(top, hooks_file))
}

/// Lists the project files of `clients`. A file that two clients share is listed once.
fn files_of(clients: &[Client], top: &Path) -> Vec<ProjectFile> {
    let mut all: Vec<ProjectFile> = Vec::new();
    for &client in clients {
        for file in wiring::files(client, top) {
            if !all.iter().any(|listed| listed.path == file.path) {
                all.push(file);
            }
        }
    }
    all
}

/// Whether `path` is one of the project files of `client`.
fn uses_file(client: Client, top: &Path, path: &str) -> bool {
    wiring::files(client, top).iter().any(|file| file.path == path)
}

/// A project file that [`wire`] has changed.
struct WrittenFile {
    /// The path by which the client knows the file.
    path: &'static str,
    /// The path to commit, which is another if the project file is reached through a symlink.
    path_in_git: String,
}

/// Adds the wiring for `clients`. If a file cannot be edited safely, the user is given the lines to add.
pub(super) fn wire(checkout: &Checkout, clients: &[Client], changes: &mut SetupReport) -> Result<()> {
    let top = &checkout.top;
    let mut journal = WiringJournal::load(checkout)?;
    let mut written = Vec::new();
    for file in files_of(clients, top) {
        let edit = match PlannedEdit::new(top, &file, Content::installed_in) {
            Ok(edit) => edit,
            Err(why) => {
                let lines = file.content.lines_to_add().trim_end().replace('\n', "\n    ");
                changes.to_do.push(format!(
                    "{} is left alone, because {why}; add {} to it by hand:\n    {lines}",
                    file.path, file.description
                ));
                continue;
            }
        };
        if edit.changes_nothing() {
            continue;
        }
        changes.make(format!("add {} to {}", file.description, file.path), || {
            write_wiring(top, &file, &edit, &mut journal)
        })?;
        let real_path = &edit.current.path;
        let path_in_git = real_path.strip_prefix(top).unwrap_or(real_path).to_string_lossy();
        let path_in_git = PathStyle::NATIVE.with_slashes(&path_in_git).into_owned();
        written.push(WrittenFile { path: file.path, path_in_git });
    }
    if written.is_empty() {
        return Ok(());
    }
    report_next_steps(checkout, clients, &written, changes)
}

/// Saves how to undo `edit`, and then writes the file.
fn write_wiring(top: &Path, file: &ProjectFile, edit: &PlannedEdit, journal: &mut WiringJournal) -> Result<()> {
    let PlannedEdit { current, new_text } = edit;
    // If the file has some wiring already, restoring its bytes later would bring that wiring back.
    if current.path.exists() && !has_wiring(top, file) {
        journal.undos.insert(file.path.to_owned(), Undo::new(current.text.as_bytes(), new_text.as_bytes()));
    }
    journal.save()?;
    current.write(new_text.as_bytes())
}

/// Tells the user what they must do before the new wiring works, and what it will and will not do.
fn report_next_steps(
    checkout: &Checkout,
    clients: &[Client],
    written: &[WrittenFile],
    changes: &mut SetupReport,
) -> Result<()> {
    let to_commit = Vec::from_iter(written.iter().map(|file| file.path_in_git.as_str()));
    let ignored = checkout.repo.ignored(&to_commit).unwrap_or_default();
    let needs_force = if ignored.is_empty() {
        String::new()
    } else {
        format!("; git ignores {}, so that takes `git add -f`", join(&ignored))
    };
    changes.to_do.push(format!("commit {}, for the whole team and each new worktree{needs_force}", join(&to_commit)));
    for client in Client::ALL {
        if clients.contains(&client) && written.iter().any(|file| uses_file(client, &checkout.top, file.path)) {
            changes.to_do.push(format!("each person who uses {client} must {}", wiring::trust_step(client)));
        }
    }
    if on_path(PROGRAM).is_none() {
        changes.to_do.push(format!("put {PROGRAM} on PATH, where the clients look for it"));
    }
    if checkout.settings()?.edits.get().is_ok_and(|edits| edits == Edits::Check) {
        let note = "the agent cannot edit files that others have reserved. It will also reserve what it edits, once \
                    abcd.edits is `reserve`";
        changes.notes.push(note.to_owned());
    }
    let note = "an edit through a shell cannot be denied; its conflicts are told at the next edit of that file, or the next checked push";
    changes.notes.push(note.to_owned());
    Ok(())
}

/// Removes the wiring for `clients`, except from a file that another wired client uses too.
pub fn unwire(checkout: &Checkout, clients: &[Client], changes: &mut SetupReport) -> Result<()> {
    let top = &checkout.top;
    let mut journal = WiringJournal::load(checkout)?;
    let stays_wired = |client: &Client| !clients.contains(client) && has_hooks(top, *client);
    let other_clients = Vec::from_iter(Client::ALL.into_iter().filter(stays_wired));
    for file in files_of(clients, top) {
        if !has_wiring(top, &file) {
            continue;
        }
        match other_clients.iter().find(|&&other| uses_file(other, top, file.path)) {
            Some(other) => {
                changes.notes.push(format!("{} stays in {}, since {other} uses it too", file.description, file.path));
            }
            None => remove_wiring(top, &file, &mut journal, changes)?,
        }
    }
    if !changes.changes.is_empty() {
        changes.to_do.push("commit that, for the whole team".to_owned());
    }
    if changes.dry_run { Ok(()) } else { journal.save() }
}

/// Takes the wiring out of one file. The file gets its original bytes back if the journal has them, and is otherwise
/// deleted if nothing else is in it.
fn remove_wiring(top: &Path, file: &ProjectFile, journal: &mut WiringJournal, changes: &mut SetupReport) -> Result<()> {
    let PlannedEdit { current, new_text } = match PlannedEdit::new(top, file, Content::removed_from) {
        Ok(edit) => edit,
        Err(why) => {
            let path = file.path;
            changes.to_do.push(format!("{path} is left alone, because {why}; take out what names {PROGRAM} by hand"));
            return Ok(());
        }
    };
    let original = journal.undos.remove(file.path).and_then(|undo| undo.apply(current.text.as_bytes()));
    let content = match original {
        Some(original) => original,
        None if !new_text.is_empty() => new_text.into_bytes(),
        // Deleting the file behind a symlink would break the link, so it is emptied instead.
        None if top.join(file.path).is_symlink() => file.content.empty_file().as_bytes().to_vec(),
        None => return changes.make(format!("remove {}", file.path), || remove_with_empty_parents(top, &current.path)),
    };
    changes.make(format!("take {} out of {}", file.description, file.path), || current.write(&content))
}

/// Deletes `file`, and each directory between it and `top` that is then empty.
fn remove_with_empty_parents(top: &Path, file: &Path) -> Result<()> {
    files::remove(file)?;
    for dir in file.ancestors().skip(1) {
        if dir == top || std::fs::remove_dir(dir).is_err() {
            break;
        }
    }
    Ok(())
}
