//! Setting a clone up, checking it, and undoing it.

pub mod agents;
pub mod doctor;
mod git_config;
pub mod hooks;
mod hot_files;
mod name;
mod shim;
mod starter;
mod undo;

pub use self::git_config::had_push_url;
use self::git_config::{Journal, Wanted};
use self::hooks::Hooks;
use self::name::Naming;
use crate::agent::Client;
use crate::error::Result;
use crate::git::{INSTALLED, Remote, Runner};
use crate::lane::Lane;
use crate::local::Checkout;
use crate::sys::files;

/// What was changed, or would be, and what is left to the user.
#[derive(Default, serde::Serialize)]
pub struct Changes {
    pub dry_run: bool,
    pub changes: Vec<String>,
    pub notes: Vec<String>,
    /// Steps that only the user can take, each with the exact lines.
    pub to_do: Vec<String>,
}

impl Changes {
    /// `what` is in the imperative, so that it reads the same in a dry run.
    fn make(&mut self, what: String, change: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.dry_run {
            change()?;
        }
        self.changes.push(what);
        Ok(())
    }
}

pub struct Install {
    pub guard: bool,
    pub username: Option<String>,
    pub remote: Option<String>,
    /// Whether to write a starter team file.
    pub team: bool,
    pub agents: Vec<Client>,
    pub dry_run: bool,
}

pub fn install(here: &Checkout, asked: &Install) -> Result<Changes> {
    // Whatever can refuse does so before anything changes.
    Runner::default().require_supported_git()?;
    let remote = asked.remote.as_deref().map_or_else(|| here.remote().cloned(), Remote::named)?;
    remote.require_in(here.repo.config()?)?;
    let reopened = || Checkout::of(here.repo.reopened()?.with_remote(remote.clone()));
    let checkout = reopened()?;
    checkout.settings()?.timeout.get()?;
    let naming = Naming::plan(&checkout, asked.username.as_deref())?;
    let hooks = Hooks::find(&checkout)?;
    let mut journal = Journal::load(&checkout.repo)?;
    let is_switch = journal.remote()? != remote;
    let guard = asked.guard || (is_switch && journal.has_guard());
    let guard_url = guard.then(|| git_config::guard_url(&checkout, &hooks)).transpose()?.flatten();

    let mut changes = Changes { dry_run: asked.dry_run, ..Changes::default() };
    let guarded = guard || git_config::is_guarded(&checkout.repo)?;
    let mut config_hook = false;
    if !(guarded && hooks.are_off()) {
        config_hook = hooks.install(&mut changes, &mut journal)?;
    }
    if is_switch {
        config_hook |= journal.added_hook;
        journal = journal.uninstall(&checkout.repo, &mut changes)?;
    }
    naming.save(&checkout, &mut changes)?;
    let wanted = Wanted { choose_remote: asked.remote.is_some(), guard_url, guarded, config_hook };
    journal.install(&reopened()?.repo, wanted, &mut changes)?;
    if asked.team {
        starter::write(&checkout, &mut changes)?;
    }

    if !asked.dry_run {
        files::replace(&checkout.repo.shared_state().join(INSTALLED), b"", 0o644)?;
    }

    if config_hook && !guarded {
        changes.notes.push("a git older than 2.54, as some desktop clients bring along, skips a hook that is in config; `git abcd install --guard` covers those".to_owned());
    } else if hooks.is_relative && !guarded && !checkout.repo.has_config_gate()? {
        changes.notes.push("core.hooksPath is relative, so new worktrees often lack the hook; `git abcd install --guard` covers them too".to_owned());
    }
    if (!changes.changes.is_empty() || !changes.to_do.is_empty())
        && !asked.team
        && !checkout.settings()?.allows_any_rewrite()
    {
        changes.notes.insert(0, "force pushes will be refused; to allow them on some branches: `git abcd install --team` for everybody, or `git config --add abcd.allowRewrite 'feature/*'`".to_owned());
    }
    agents::wire(&checkout, &asked.agents, &mut changes)?;
    let has_reserved = |old: &Remote| here.repo.refs(&old.view_prefix()).is_ok_and(|tips| !tips.is_empty());
    if let Some(old) = here.remote().ok().filter(|old| **old != remote && has_reserved(old)) {
        changes.notes.push(format!(
            "reservations that you made on {old} stay there until they lapse, and protect nothing on {remote}"
        ));
    }
    let doubts = [
        checkout.repo.doubt_of_fork()?.filter(|_| asked.remote.is_none()),
        checkout.repo.require_one_repository().err(),
        hooks.doubt_of_jj().filter(|_| !guarded),
    ];
    changes.to_do.extend(doubts.into_iter().flatten().map(|doubt| format!("{doubt}; {}", doubt.hint)));
    Ok(changes)
}

pub fn uninstall(checkout: &Checkout) -> Result<Changes> {
    let mut changes = Changes::default();
    let journal = git_config::Journal::load(&checkout.repo)?;
    hooks::Hooks::find(checkout)?.uninstall(&mut changes, &journal)?;
    files::remove(&checkout.repo.shared_state().join(INSTALLED))?;
    files::remove(&checkout.repo.shared_state().join(shim::LAUNCHER))?;
    journal.uninstall(&checkout.repo, &mut changes)?;
    if !changes.changes.is_empty() {
        changes.notes.push("reservations that you hold stay until you release them or they lapse".to_owned());
    }
    changes
        .notes
        .extend(Client::ALL.into_iter().filter(|&client| agents::has_hooks(&checkout.top, client)).map(|client| {
        format!(
            "{client} stays wired, since those files are the team's; `git abcd uninstall --agent {}` takes that out",
            client.name()
        )
    }));
    // A lane's file that cannot be read must not make a finished uninstall fail.
    let lanes = Lane::all(&checkout.state).unwrap_or_default();
    changes.notes.extend(lanes.iter().map(|Lane { record, .. }| {
        format!("the lane for {record} stays; `git abcd build {record} --release` closes it")
    }));
    Ok(changes)
}
