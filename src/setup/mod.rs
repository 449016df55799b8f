//! Setting a clone up, checking it, and undoing the setup: `git abcd install`, `doctor` and `uninstall`.
//!
//! [`install`] and [`uninstall`] call the other files in turn, and each file reports what it did in [`SetupReport`]:
//!
//! - `hooks/` puts the pre-push check in place, with the scripts whose text is in `shim.rs`.
//! - `git_config.rs` edits the clone's git config, and `guard.rs` decides what `--guard` needs there. The [`Journal`]
//!   records those edits for `uninstall`.
//! - `name.rs` finds and saves the user's name, and `starter.rs` writes a first team file.
//! - `automatic.rs` fetches once, and says which settings will use the network by themselves.
//! - `agents/` adds the edit hook and the MCP server to the project files of agents' clients.
//!
//! `doctor/` checks all of that, and suggests files to share with the help of `hot_files.rs`.

pub mod agents;
mod automatic;
pub mod doctor;
mod git_config;
mod guard;
pub mod hooks;
mod hot_files;
mod name;
mod shim;
mod starter;

use self::git_config::WantedConfig;
use self::hooks::Hooks;
use self::name::NamePlan;
use crate::agent::Client;
use crate::automation::lane::Lane;
use crate::automation::tester;
use crate::error::{Error, Result};
use crate::git::{INSTALLED, Journal, Remote, Runner, remote_config};
use crate::sys::files;
use crate::workspace::{Checkout, SOLO_FILE};

/// The report of `install` or `uninstall`: what was changed, or would be in a dry run, and what is left to the user.
#[derive(Default, serde::Serialize)]
pub struct SetupReport {
    pub dry_run: bool,
    /// One line for each change.
    pub changes: Vec<String>,
    /// Things to know that need no action.
    pub notes: Vec<String>,
    /// Steps that only the user can take, each with the exact lines to type or add.
    pub to_do: Vec<String>,
}

impl SetupReport {
    /// Runs `change`, unless this is a dry run, and adds it to the report.
    ///
    /// Write `description` in the imperative, as in "write the hook", so that it is also true of a dry run.
    fn make(&mut self, description: String, change: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.dry_run {
            change()?;
        }
        self.changes.push(description);
        Ok(())
    }

    /// Reports a problem that does not stop the command, with its hint, as a step for the user.
    fn ask_to_fix(&mut self, problem: &Error) {
        self.to_do.push(format!("{problem}; {}", problem.hint));
    }
}

/// The options of `git abcd install`.
pub struct Install {
    /// Whether to send pushes through `git-remote-abcd`, which `--no-verify` cannot skip.
    pub guard: bool,
    pub username: Option<String>,
    /// The remote that is to keep the reservations, if the user named one.
    pub remote: Option<String>,
    /// Whether to write a starter team file.
    pub team: bool,
    /// Whether to use the starter settings in this clone, without a team file.
    pub solo: bool,
    /// The clients whose project files get the edit hook and the MCP server.
    pub agents: Vec<Client>,
    pub dry_run: bool,
}

/// Runs `git abcd install`. A second run changes nothing.
pub fn install(original: &Checkout, options: &Install) -> Result<SetupReport> {
    // Everything that can refuse comes first, so that a refusal leaves the clone as it was.
    Runner::default().require_supported_git()?;
    let remote = match &options.remote {
        Some(name) => Remote::named(name)?,
        None => original.remote()?.clone(),
    };
    if original.repo.is_local_only()?
        && options.remote.is_none()
        && (options.team || options.solo || !options.agents.is_empty())
    {
        return install_without_remote(original, options);
    }
    remote.require_in(original.repo.config()?)?;
    let checkout = reopen_with_remote(original, &remote)?;
    checkout.settings()?.timeout.get()?;
    let naming = NamePlan::plan(&checkout, options.username.as_deref())?;
    let hooks = Hooks::find(&checkout)?;
    let mut journal = Journal::load(&checkout.repo)?;
    // If the user switches to another remote, the guard moves to it.
    let switches_remote = journal.remote()? != remote;
    let wants_guard = options.guard || (switches_remote && journal.has_guard());
    let guard_url = if wants_guard { guard::push_url_to_set(&checkout, &hooks)? } else { None };
    let is_guarded = wants_guard || remote_config::is_guarded(&checkout.repo)?;

    let mut changes = SetupReport { dry_run: options.dry_run, ..SetupReport::default() };
    let guard_replaces_hook = is_guarded && hooks.are_off();
    let mut add_config_hook = if guard_replaces_hook { false } else { hooks.install(&mut changes, &mut journal)? };
    if switches_remote {
        // Undoing the old remote's config removes the hook from config too, so it has to be added again.
        add_config_hook |= journal.added_hook;
        journal = git_config::uninstall(&checkout.repo, journal, &mut changes)?;
    }
    naming.save(&checkout, &mut changes)?;
    let wanted = WantedConfig { choose_remote: options.remote.is_some(), guard_url, is_guarded, add_config_hook };
    // A checkout reads git config only once, and the steps above may have edited it.
    let edited = reopen_with_remote(original, &remote)?;
    git_config::install(&edited.repo, &wanted, journal, &mut changes)?;
    if !options.dry_run {
        automatic::fetch_once(&checkout, &mut changes);
    }
    if options.solo {
        starter::write_solo(&checkout, &mut changes)?;
    }
    if options.team {
        starter::write(&checkout, &mut changes)?;
    }
    if !options.dry_run {
        files::replace(&checkout.repo.shared_state().join(INSTALLED), b"", 0o644)?;
    }

    if !is_guarded {
        note_gaps_in_hook(&checkout, &hooks, add_config_hook, &mut changes)?;
    }
    if !options.team && !options.solo {
        note_force_pushes(&checkout, &mut changes)?;
    }
    automatic::note_active_settings(&checkout, &mut changes)?;
    agents::wire(&checkout, &options.agents, &mut changes)?;
    note_reservations_left_behind(original, &remote, &mut changes);
    report_remote_problems(&checkout, options, &mut changes)?;
    if !is_guarded && let Some(problem) = hooks.jj_problem() {
        changes.ask_to_fix(&problem);
    }
    Ok(changes)
}

/// Writes the project's files, which are all that the worktrees of a repository with no remote need.
fn install_without_remote(checkout: &Checkout, options: &Install) -> Result<SetupReport> {
    let mut changes = SetupReport { dry_run: options.dry_run, ..SetupReport::default() };
    if options.solo {
        starter::write_solo(checkout, &mut changes)?;
    }
    if options.team {
        starter::write(checkout, &mut changes)?;
    }
    agents::wire(checkout, &options.agents, &mut changes)?;
    let note = "there is no remote, so agents are told of conflicts, but nothing is reserved and no edit is denied; once you add one, run `git abcd install`";
    changes.notes.push(note.to_owned());
    Ok(changes)
}

/// Opens the checkout again, with its git config read anew, as it will be once `remote` keeps the reservations.
fn reopen_with_remote(checkout: &Checkout, remote: &Remote) -> Result<Checkout> {
    Checkout::of(checkout.repo.reopened()?.with_remote(remote.clone()))
}

/// Suggests `--guard` if some pushes would miss the pre-push hook.
fn note_gaps_in_hook(
    checkout: &Checkout,
    hooks: &Hooks<'_>,
    added_config_hook: bool,
    changes: &mut SetupReport,
) -> Result<()> {
    if added_config_hook {
        let note = "a git older than 2.54, as some desktop clients bring along, skips a hook that is in config; \
                    `git abcd install --guard` covers those";
        changes.notes.push(note.to_owned());
    } else if hooks.is_relative && !checkout.repo.has_config_gate()? {
        let note = "core.hooksPath is relative, so new worktrees often lack the hook; \
                    `git abcd install --guard` covers them too";
        changes.notes.push(note.to_owned());
    }
    Ok(())
}

/// Says that force pushes will be refused, as the first note. A run that had nothing to do does not repeat that.
fn note_force_pushes(checkout: &Checkout, changes: &mut SetupReport) -> Result<()> {
    let had_nothing_to_do = changes.changes.is_empty() && changes.to_do.is_empty();
    if had_nothing_to_do || checkout.settings()?.allows_any_rewrite() {
        return Ok(());
    }
    let note = "force pushes will now be refused; to allow them on some branches, run \
                `git config --add abcd.allowRewrite 'feature/*'`, or set up your team with `git abcd install --team`";
    changes.notes.insert(0, note.to_owned());
    Ok(())
}

/// Says that reservations do not move with the user, if the remote that was in use before has any.
fn note_reservations_left_behind(original: &Checkout, remote: &Remote, changes: &mut SetupReport) {
    let Ok(old) = original.remote() else { return };
    if old != remote && original.repo.refs(&old.view_prefix()).is_ok_and(|tips| !tips.is_empty()) {
        changes.notes.push(format!(
            "reservations that you made on {old} stay there until they expire, and protect nothing on {remote}"
        ));
    }
}

/// Reports a remote that looks like a fork, or that is pushed to in one repository and fetched from another.
fn report_remote_problems(checkout: &Checkout, options: &Install, changes: &mut SetupReport) -> Result<()> {
    if let Some(problem) = checkout.repo.fork_warning()?
        && options.remote.is_none()
    {
        changes.ask_to_fix(&problem);
    }
    if let Err(problem) = checkout.repo.require_one_repository() {
        changes.ask_to_fix(&problem);
    }
    Ok(())
}

/// Runs `git abcd uninstall`, which restores the hooks and git config. Reservations, lanes and the clients' project
/// files stay, and the notes say so.
pub fn uninstall(checkout: &Checkout) -> Result<SetupReport> {
    let mut changes = SetupReport::default();
    let journal = Journal::load(&checkout.repo)?;
    Hooks::find(checkout)?.uninstall(&mut changes, &journal)?;
    for name in [INSTALLED, shim::LAUNCHER] {
        files::remove(&checkout.repo.shared_state().join(name))?;
    }
    let solo_file = checkout.repo.shared_state().join(SOLO_FILE);
    if solo_file.exists() {
        changes.make("stop using the starter settings".to_owned(), || files::remove(&solo_file))?;
    }
    git_config::uninstall(&checkout.repo, journal, &mut changes)?;

    if !changes.changes.is_empty() {
        changes
            .notes
            .push("any reservations that you still have stay until you release them or they expire".to_owned());
    }
    if crate::fetch::remove_fetched_work(&checkout.repo)? {
        changes.changes.push(
            "remove what git-abcd had fetched for itself about other people's branches and pull requests".to_owned(),
        );
    }
    if let Some(dir) = tester::directory_of(&checkout.repo).ok().filter(|dir| dir.exists()) {
        files::remove_all(&dir)?;
        changes.changes.push("remove the checkout, the logs and the results of `git abcd plan --test`".to_owned());
    }
    for client in Client::ALL {
        if agents::has_hooks(&checkout.top, client) {
            changes.notes.push(format!(
                "{client}'s hooks remain, because the whole team shares those files; `git abcd uninstall --agent {}` \
                 takes that out",
                client.name()
            ));
        }
    }
    // The uninstall is done by now, so a lane's file that cannot be read must not make it fail.
    for Lane { record, .. } in Lane::all(&checkout.state).unwrap_or_default() {
        changes.notes.push(format!("the lane for {record} stays; `git abcd build {record} --release` closes it"));
    }
    Ok(changes)
}
