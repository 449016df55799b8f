//! The things that `doctor` points out without failing. Each function returns `None` if it has nothing to say.

use std::path::{Path, PathBuf};

use chrono::Utc;

use crate::error::Result;
use crate::git::remote_config::is_guarded;
use crate::rules::data::holder::Holder;
use crate::rules::data::record::{RecordId, RecordKind};
use crate::rules::data::view::View;
use crate::setup::guard::PROTOCOL_KEY;
use crate::setup::hooks::Hooks;
use crate::setup::hot_files::{HotFiles, attribute_line};
use crate::sys::search_path::on_path;
use crate::sys::{HAS_MAN, files};
use crate::text::{join, quoted_list};
use crate::workspace::Checkout;

/// Something that the user should know, and what would help.
pub struct Warning {
    pub detail: String,
    pub fix: String,
}

/// Warns of keys in the team file that have no effect, because they are misspelt or are for each person to set.
pub fn ignored_team_keys(checkout: &Checkout) -> Result<Option<Warning>> {
    let settings = checkout.settings()?;
    let Some(file) = &settings.team_file else { return Ok(None) };
    if settings.ignored.is_empty() {
        return Ok(None);
    }
    let meant = join(settings.misspellings.iter().map(|(key, _)| key));
    let fix = "a command, a remote, a name and autoMerge go in each person's git config; \
               check the spelling of any other key";
    Ok(Some(Warning {
        detail: format!("{} has keys that are ignored: {}", file.name, quoted_list(&settings.ignored)),
        fix: if meant.is_empty() { fix.to_owned() } else { format!("did you mean {meant}?") },
    }))
}

/// Warns if the team uses tickets or `wip-` ids, and somebody reserves with the Go tool, which cannot see those.
pub fn go_tool(checkout: &Checkout, view: &View) -> Result<Option<Warning>> {
    let is_newer_id = |record: &RecordId| matches!(record.kind(), RecordKind::Ticket | RecordKind::Wip);
    let uses_newer_ids = !checkout.settings()?.keys().is_empty() || view.reservations.keys().any(is_newer_id);
    if !uses_newer_ids {
        return Ok(None);
    }
    let mut from_go_tool = Vec::new();
    for tip in view.reservations.values() {
        if !tip.is_live(Utc::now()) || is_newer_id(&tip.record) || tip.record.is_foreign() {
            continue;
        }
        let Some(claim) = tip.claim() else { continue };
        // Only the Go tool reserves a `rel-` id for a release, or writes an opaque holder id with no name.
        if tip.record.is_release() || Holder::opaque(claim.holder.login()).is_some() {
            from_go_tool.push(format!("{} by {}", tip.record, claim.holder));
        }
    }
    if from_go_tool.is_empty() {
        return Ok(None);
    }
    let fix = "ask them to use git-abcd; until then they may take paths that are reserved under those ids";
    Ok(Some(Warning {
        detail: format!(
            "the Go tool wrote {}, and it does not see reservations of tickets or wip- ids",
            join(&from_go_tool)
        ),
        fix: fix.to_owned(),
    }))
}

/// Warns of files that many changes touch, because reserving such a file would block many people.
pub fn hot_files(checkout: &Checkout) -> Result<Option<Warning>> {
    let HotFiles { changes, files } = HotFiles::find(checkout)?;
    if files.is_empty() {
        return Ok(None);
    }
    let listed = join(files.iter().map(|(path, count)| format!("{path} ({count})")));
    let lines = String::from_iter(files.iter().map(|(path, _)| format!("\n    {}", attribute_line(path))));
    Ok(Some(Warning {
        detail: format!("many of the last {changes} changes touch {listed}"),
        fix: format!("if people may change those side by side, add to .gitattributes on the default branch:{lines}"),
    }))
}

/// Warns if our lines in the user's hook work only where the pre-push check is on PATH.
pub fn hook_needs_path(checkout: &Checkout) -> Result<Option<Warning>> {
    let problem = Hooks::find(checkout)?.short_path_problem();
    Ok(problem.map(|problem| Warning { detail: problem.message, fix: problem.hint }))
}

/// Warns if the guard is in use, and git config does not list its protocol as allowed.
pub fn protocol_not_allowed(checkout: &Checkout) -> Result<Option<Warning>> {
    if !is_guarded(&checkout.repo)? || checkout.repo.config()?.get(PROTOCOL_KEY).is_some() {
        return Ok(None);
    }
    Ok(Some(Warning {
        detail: "under `git submodule foreach`, git would refuse to push through the guard".to_owned(),
        fix: "run `git abcd install`".to_owned(),
    }))
}

/// Warns if `git abcd --help` would fail. Git hands that command to `man`, so it needs an installed page.
pub fn missing_man_pages() -> Option<Warning> {
    // A prefix is the directory above a directory of PATH, such as `/usr/local` for `/usr/local/bin`.
    let prefixes = Vec::from_iter(dirs_in("PATH").iter().filter_map(|dir| dir.parent()).map(Path::to_owned));
    if !HAS_MAN || has_man_page(&prefixes) {
        return None;
    }
    let home = files::home()?;
    let local_prefix = home.join(".local");
    let mut commands = Vec::new();
    // If man does not look in ~/.local, the pages must go under the prefix of the program itself.
    if !prefixes.contains(&local_prefix)
        && let Some(program) = on_path("git-abcd")
        && let Some(program_prefix) = program.parent().and_then(Path::parent)
    {
        commands.push(generate_command(program_prefix, &home));
    }
    // Bash and fish look for completions in ~/.local, wherever the programs are.
    commands.push(generate_command(&local_prefix, &home));
    Some(Warning {
        detail: "`git abcd --help` finds no page; `git abcd help` needs none".to_owned(),
        fix: format!("`{}` writes the pages and the completions", commands.join(" && ")),
    })
}

/// Lists the directories in an environment variable such as PATH.
fn dirs_in(variable: &str) -> Vec<PathBuf> {
    match std::env::var_os(variable) {
        Some(value) => std::env::split_paths(&value).collect(),
        None => Vec::new(),
    }
}

/// Whether `man` would find our page. It looks in MANPATH, and under each of the `prefixes`.
fn has_man_page(prefixes: &[PathBuf]) -> bool {
    let mut man_dirs = dirs_in("MANPATH");
    for prefix in prefixes {
        man_dirs.push(prefix.join("share/man"));
        man_dirs.push(prefix.join("man"));
    }
    man_dirs.iter().any(|dir| dir.join("man1/git-abcd.1").exists() || dir.join("man1/git-abcd.1.gz").exists())
}

/// Returns the command that writes the pages and completions under `prefix`, with `~` for the home directory.
fn generate_command(prefix: &Path, home: &Path) -> String {
    let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    match prefix.strip_prefix(home) {
        Ok(_) if prefix == home => "git abcd generate ~".to_owned(),
        Ok(below_home) => format!("git abcd generate ~/{}", quote(below_home)),
        Err(_) => format!("git abcd generate {}", quote(prefix)),
    }
}
