//! Wiring agents' clients: their project files, which the person commits.

mod edit;
mod wiring;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::edit::Edited;
pub use self::wiring::TIMEOUT_SECONDS;
use self::wiring::{Content, PROGRAM, ProjectFile};
use super::Changes;
use super::undo::Undo;
use crate::agent::Client;
use crate::error::{Code, Error, Result};
use crate::local::{Checkout, Edits, FILE_LIMIT};
use crate::sys::files;
use crate::sys::search_path::on_path;
use crate::text::join;

/// In the worktree's git directory: how to take each edit back to the byte. A colleague has none, and needs none.
const JOURNAL: &str = "abcd-agents-v1.json";
const BOM: &str = "\u{feff}";

/// A project file as it is now.
struct Found {
    /// Behind any symlink.
    path: PathBuf,
    /// Empty if it is not there.
    text: String,
}

impl Found {
    fn at(top: &Path, file: &ProjectFile) -> std::result::Result<Self, String> {
        let path = soft_canonicalize::soft_canonicalize(top.join(file.path)).map_err(|cause| cause.to_string())?;
        if !path.starts_with(top) || path.starts_with(top.join(".git")) {
            return Err("a symlink leads it out of the work tree".to_owned());
        }
        match path.metadata() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Self { path, text: String::new() }),
            Ok(found) if !found.is_file() || found.len() > FILE_LIMIT as u64 => {
                Err("it is not a file of up to 1 MiB".to_owned())
            }
            _ => std::fs::read_to_string(&path)
                .map(|text| Self { path, text })
                .map_err(|cause| format!("it cannot be read as UTF-8 text: {cause}")),
        }
    }

    fn edited(&self, content: &Content, edit: fn(&Content, &str) -> Edited) -> Edited {
        let Some(text) = self.text.strip_prefix(BOM) else { return edit(content, &self.text) };
        edit(content, text).map(|text| if text.is_empty() { text } else { format!("{BOM}{text}") })
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        files::replace(&self.path, bytes, files::mode(&self.path).unwrap_or(0o644))
    }
}

struct Journal {
    path: PathBuf,
    /// Only for the files that were there before.
    undos: BTreeMap<String, Undo>,
}

impl Journal {
    fn load(checkout: &Checkout) -> Result<Self> {
        let path = checkout.repo.git_dir.join(JOURNAL);
        Ok(Self {
            undos: files::read(&path)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default(),
            path,
        })
    }

    fn save(&self) -> Result<()> {
        if self.undos.is_empty() {
            files::remove(&self.path)
        } else {
            files::replace(&self.path, serde_json::json!(self.undos).to_string().as_bytes(), files::PRIVATE)
        }
    }
}

/// Each file once, though two clients may share it.
fn files_of(clients: &[Client], top: &Path) -> Vec<ProjectFile> {
    let mut seen = std::collections::HashSet::new();
    clients.iter().flat_map(|&client| wiring::files(client, top)).filter(|file| seen.insert(file.path)).collect()
}

/// Whether the file has any of the wiring.
fn has_some(top: &Path, file: &ProjectFile) -> bool {
    Found::at(top, file).is_ok_and(|found| {
        found
            .edited(&file.content, Content::taken_from)
            .map_or_else(|_| found.text.contains(PROGRAM), |left| left != found.text)
    })
}

pub fn has_hooks(top: &Path, client: Client) -> bool {
    wiring::files(client, top).first().is_some_and(|file| has_some(top, file))
}

pub(super) fn wire(checkout: &Checkout, clients: &[Client], changes: &mut Changes) -> Result<()> {
    let (top, mut journal) = (&checkout.top, Journal::load(checkout)?);
    // As the clients know them, and as git does.
    let (mut written, mut to_commit) = (Vec::new(), Vec::new());
    for file in files_of(clients, top) {
        match Found::at(top, &file).and_then(|found| Ok((found.edited(&file.content, Content::installed_in)?, found))) {
            Ok((text, found)) if text == found.text => {}
            Ok((text, found)) => {
                changes.make(format!("add {} to {}", file.what, file.path), || {
                    // One that has some wiring already would come back with it.
                    if found.path.exists() && !has_some(top, &file) {
                        journal.undos.insert(file.path.to_owned(), Undo::new(found.text.as_bytes(), text.as_bytes()));
                    }
                    journal.save().and_then(|()| found.write(text.as_bytes()))
                })?;
                written.push(file.path);
                to_commit.push(found.path.strip_prefix(top).unwrap_or(&found.path).to_string_lossy().into_owned());
            }
            Err(why) => {
                let lines = file.content.lines().trim_end().replace('\n', "\n    ");
                changes.to_do.push(format!(
                    "{} is left alone, because {why}; add {} to it by hand:\n    {lines}",
                    file.path, file.what
                ));
            }
        }
    }
    if written.is_empty() {
        return Ok(());
    }
    let ignored = checkout.repo.ignored(&Vec::from_iter(to_commit.iter().map(String::as_str))).unwrap_or_default();
    let force = if ignored.is_empty() {
        String::new()
    } else {
        format!("; git ignores {}, so that takes `git add -f`", join(&ignored))
    };
    changes.to_do.push(format!("commit {}, for the whole team{force}", join(&to_commit)));
    let touched = Client::ALL.into_iter().filter(|client| {
        clients.contains(client) && wiring::files(*client, top).iter().any(|file| written.contains(&file.path))
    });
    changes
        .to_do
        .extend(touched.map(|client| format!("each person who uses {client} must {}", wiring::trust_step(client))));
    changes
        .to_do
        .extend(on_path(PROGRAM).is_none().then(|| format!("put {PROGRAM} on PATH, where the clients look for it")));
    if checkout.settings()?.edits.get().is_ok_and(|edits| edits == Edits::Check) {
        changes.notes.push("an edit of a file that another copy holds will be denied; for each edit to reserve its file too, `git config abcd.edits reserve`, or set that in the team file".to_owned());
    }
    changes.notes.push(
        "edits that an agent makes through a shell are not seen; the pre-push hook is the net for those".to_owned(),
    );
    Ok(())
}

pub fn unwire(checkout: &Checkout, clients: &[Client], changes: &mut Changes) -> Result<()> {
    let (top, mut journal) = (&checkout.top, Journal::load(checkout)?);
    let staying =
        Vec::from_iter(Client::ALL.into_iter().filter(|client| !clients.contains(client) && has_hooks(top, *client)));
    for file in files_of(clients, top).into_iter().filter(|file| has_some(top, file)) {
        if let Some(user) =
            staying.iter().find(|&&client| wiring::files(client, top).iter().any(|its| its.path == file.path))
        {
            changes.notes.push(format!("{} stays in {}, since {user} uses it too", file.what, file.path));
            continue;
        }
        match Found::at(top, &file).and_then(|found| Ok((found.edited(&file.content, Content::taken_from)?, found))) {
            Err(why) => changes
                .to_do
                .push(format!("{} is left alone, because {why}; take out what names {PROGRAM} by hand", file.path)),
            Ok((left, found)) => {
                let before = journal.undos.remove(file.path).and_then(|undo| undo.apply(found.text.as_bytes()));
                if before.is_none() && left.is_empty() && !top.join(file.path).is_symlink() {
                    changes.make(format!("remove {}", file.path), || remove_with_parents(top, &found.path))?;
                } else {
                    let left = if left.is_empty() && matches!(file.content, Content::Json { .. }) {
                        "{}\n".to_owned()
                    } else {
                        left
                    };
                    changes.make(format!("take {} out of {}", file.what, file.path), || {
                        found.write(&before.unwrap_or(left.into_bytes()))
                    })?;
                }
            }
        }
    }
    changes.to_do.extend((!changes.changes.is_empty()).then(|| "commit that, for the whole team".to_owned()));
    if changes.dry_run { Ok(()) } else { journal.save() }
}

/// A directory that holds anything else stays.
fn remove_with_parents(top: &Path, file: &Path) -> Result<()> {
    files::remove(file)?;
    let _ = file.ancestors().skip(1).take_while(|dir| *dir != top).try_for_each(std::fs::remove_dir);
    Ok(())
}

/// For `doctor`. `None` where no client is wired.
pub(super) fn examine(checkout: &Checkout) -> Result<Option<String>> {
    let (top, problem) = (&checkout.top, |what: String, fix: String| Err(Error::new(Code::Setup, what, fix)));
    // The file that two clients share says nothing of which was meant.
    let is_meant = |client: &Client| {
        wiring::files(*client, top).iter().any(|file| file.path != ".mcp.json" && has_some(top, file))
    };
    let wired = Vec::from_iter(Client::ALL.into_iter().filter(is_meant));
    for (client, file) in
        wired.iter().flat_map(|&client| wiring::files(client, top).into_iter().map(move |file| (client, file)))
    {
        let again = format!("run `git abcd install --agent {}`", client.name());
        match Found::at(top, &file).and_then(|found| Ok((found.edited(&file.content, Content::added_to)?, found.text)))
        {
            Err(why) => {
                return problem(
                    format!("{client} cannot use {}: {why}", file.path),
                    format!("mend that file, then {again}"),
                );
            }
            Ok((whole, text)) if whole != text => {
                return problem(format!("{} lacks some of {} for {client}", file.path, file.what), again);
            }
            Ok((_, text))
                if serde_json::from_str::<serde_json::Value>(&text)
                    .is_ok_and(|settings| settings["disableAllHooks"] == true) =>
            {
                return problem(
                    format!("{} turns all hooks off", file.path),
                    "take disableAllHooks out of it".to_owned(),
                );
            }
            Ok(_) => {}
        }
    }
    if wired.is_empty() {
        Ok(None)
    } else if on_path(PROGRAM).is_none() {
        problem(
            format!("the hooks of {} do nothing, because {PROGRAM} is not on PATH", join(&wired)),
            "put it on PATH".to_owned(),
        )
    } else if checkout.settings()?.edits.get()? == Edits::Reserve && !checkout.repo.is_installed() {
        problem(
            "abcd.edits is reserve, but edits reserve nothing in this clone".to_owned(),
            "run `git abcd install`".to_owned(),
        )
    } else {
        Ok(Some(format!("{} wired; whether you have trusted these files, only the client knows", join(&wired))))
    }
}
