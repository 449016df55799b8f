//! Setting a clone up, checking it, and undoing it.

pub mod doctor;
mod git_config;
pub mod hooks;
mod shim;

use crate::claim::holder::Holder;
use crate::error::{Code, Error, Result};
use crate::git::{Network, require_supported};
use crate::lane::Lane;
use crate::local::Checkout;
use crate::local::identity::Identity;
use crate::local::json_settings::{JsonSettings, USER_FILE};
use crate::text::quoted;

const FORCE: &str =
    "force pushes will be refused; to allow them on some branches: `git config --add abcd.allowRewrite 'feature/*'`";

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
    pub dry_run: bool,
}

pub fn install(checkout: &Checkout, asked: &Install) -> Result<Changes> {
    let (guard, username, dry_run) = (asked.guard, asked.username.as_deref(), asked.dry_run);
    // Whatever can refuse does so before anything changes.
    require_supported()?;
    Network::new(&checkout.repo, checkout.settings()?.timeout.get()?)?;
    let not_a_name = |name| {
        Error::new(
            Code::Usage,
            format!("{} is not a GitHub username", quoted(name)),
            "give the name in your profile's address: 1 to 39 letters, digits and inner hyphens",
        )
    };
    let username = username.map(|name| Holder::username(name).ok_or_else(|| not_a_name(name))).transpose()?;
    let settings = JsonSettings::of_user()?;
    let known = if username.is_some() {
        Identity::from_email(checkout.repo.config()?)
    } else {
        Identity::offline(checkout.repo.config()?, checkout.settings()?)?.map(|identity| identity.holder)
    };
    let hooks = hooks::Hooks::find(checkout)?;
    let guard_url = guard.then(|| git_config::guard_url(checkout, &hooks)).transpose()?.flatten();

    let mut changes = Changes { dry_run, ..Changes::default() };
    let mut journal = git_config::Journal::load(&checkout.repo)?;
    let guarded = guard || git_config::is_guarded(&checkout.repo)?;
    if !(guarded && hooks.are_off()) {
        hooks.install(&mut changes, &mut journal)?;
    }
    journal.install(&checkout.repo, guard_url, &mut changes)?;
    if hooks.is_relative && !guarded {
        changes.notes.push("core.hooksPath is relative, so new worktrees often lack the hook; `git abcd install --guard` covers them too".to_owned());
    }
    if !changes.changes.is_empty() || !changes.to_do.is_empty() {
        changes.notes.insert(0, FORCE.to_owned());
    }
    match (username, known) {
        (Some(name), known) => {
            changes.notes.extend(
                known
                    .filter(|known| *known != name)
                    .map(|known| format!("in this clone you reserve as {known}, because git's user.email comes first")),
            );
            if settings.username().ok().flatten().is_none_or(|saved| saved.as_str() != name.as_str()) {
                changes.make(format!("save the username {name} in {USER_FILE}"), || settings.save_username(&name))?;
            }
        }
        (None, None) => changes
            .notes
            .push("unless gh is logged in, give your GitHub username: `git abcd install --username <name>`".to_owned()),
        (None, Some(_)) => {}
    }
    Ok(changes)
}

pub fn uninstall(checkout: &Checkout) -> Result<Changes> {
    let mut changes = Changes::default();
    let journal = git_config::Journal::load(&checkout.repo)?;
    hooks::Hooks::find(checkout)?.uninstall(&mut changes, &journal)?;
    journal.uninstall(&checkout.repo, &mut changes)?;
    if !changes.changes.is_empty() {
        changes.notes.push("reservations that you hold stay until you release them or they lapse".to_owned());
    }
    // A lane's file that cannot be read must not make a finished uninstall fail.
    let lanes = Lane::all(&checkout.state).unwrap_or_default();
    changes.notes.extend(lanes.iter().map(|Lane { record, .. }| {
        format!("the lane for {record} stays; `git abcd build {record} --release` closes it")
    }));
    Ok(changes)
}
