//! Finding and saving the name that the user's reservations will show, as part of `install`.

use std::time::Duration;

use super::SetupReport;
use crate::automation::forge::{GITHUB_HOST, gh_login, hosted_repositories};
use crate::error::{Error, Result};
use crate::git::{ConfigEdit, Runner, set_global};
use crate::rules::data::holder::{Holder, LONGEST_LOGIN, is_agents_name, is_bot};
use crate::text::excerpt;
use crate::workspace::Checkout;
use crate::workspace::identity::{Identity, author};
use crate::workspace::json_settings::{JsonSettings, USER_FILE};

const USER_KEY: &str = "abcd.user";
/// The environment variables in which forges give the user's login to their CI jobs and cloud workspaces.
const LOGIN_VARIABLES: [&str; 3] = ["GITHUB_USER", "GITHUB_ACTOR", "GITLAB_USER_LOGIN"];
/// Words that mark an e-mail address as a machine's when they come before the `@`.
const MACHINE_WORDS: [&str; 7] = ["root", "ci", "bot", "jenkins", "runner", "actions", "openhands"];
/// The endings of host names that exist only on a private network.
const PRIVATE_HOST_ENDINGS: [&str; 5] = [".local", ".localdomain", ".internal", ".lan", ".(none)"];

/// What `install` will do about the user's name.
pub enum NamePlan {
    /// The user has a name already, so there is nothing to save.
    Known,
    /// The user gave a name with `--username`. It is saved for every repository.
    Given(Holder),
    /// A name was found in `source`. It is a guess from this remote and this clone, so it is saved for this clone only.
    Guessed { name: Holder, source: &'static str },
    /// No name was found, so the user is asked to give one.
    Unknown,
}

impl NamePlan {
    /// Decides which name to save, and changes nothing.
    pub fn plan(checkout: &Checkout, username: Option<&str>) -> Result<Self> {
        // If the user's settings file cannot be read, fail now, before `install` has changed anything.
        JsonSettings::of_user()?;
        if let Some(username) = username {
            let Some(name) = Holder::named(username) else {
                return Err(Error::usage(
                    format!("{} is not a login or an e-mail address", excerpt(username)),
                    format!("give your login on the forge: printable, with no spaces, and up to {LONGEST_LOGIN} bytes"),
                ));
            };
            return Ok(Self::Given(name));
        }
        if Identity::offline(checkout.repo.config()?, &*checkout.settings()?)?.is_some() {
            return Ok(Self::Known);
        }
        Self::guess(checkout)
    }

    /// Looks for a person's name in the forges' own programs and variables, and then in git's e-mail address. None of
    /// this uses the network.
    fn guess(checkout: &Checkout) -> Result<Self> {
        let repositories = hosted_repositories(checkout)?;
        let email = author(checkout.repo.config()?).map(|author| author.email);
        let runner = Runner::default();
        for repository in &repositories {
            if let Some(name) = gh_login(&runner, &repository.host).and_then(as_person) {
                return Ok(Self::Guessed { name, source: "gh" });
            }
        }
        for repository in &repositories {
            if let Some(name) = glab_login(&runner, &repository.host).and_then(as_person) {
                return Ok(Self::Guessed { name, source: "glab" });
            }
        }
        // Whatever the forge, this is the name that `reserve` would get from `gh api user` if none were saved.
        if let Some(name) = gh_login(&runner, GITHUB_HOST).and_then(as_person) {
            return Ok(Self::Guessed { name, source: "gh" });
        }
        for variable in LOGIN_VARIABLES {
            if let Some(name) = std::env::var(variable).ok().and_then(as_person) {
                return Ok(Self::Guessed { name, source: variable });
            }
        }
        match email.as_deref().and_then(name_from_email) {
            Some(name) => Ok(Self::Guessed { name, source: "git's e-mail address" }),
            None => Ok(Self::Unknown),
        }
    }

    /// Saves the name, or adds a note that asks for one.
    pub fn save(self, checkout: &Checkout, changes: &mut SetupReport) -> Result<()> {
        match self {
            Self::Known => {}
            Self::Given(name) => save_for_every_repository(checkout, &name, changes)?,
            Self::Guessed { name, source } => {
                changes.make(format!("save the name {name}, from {source}, as abcd.user in this clone"), || {
                    save_in_clone(checkout, &name)
                })?;
                let note = format!(
                    "everybody will see you as {name}; to change that, run `git abcd install --username <name>`"
                );
                changes.notes.push(note);
            }
            Self::Unknown => {
                let note = "no name was found for you; give your login: `git abcd install --username <name>`";
                changes.notes.push(note.to_owned());
            }
        }
        Ok(())
    }
}

fn save_in_clone(checkout: &Checkout, name: &Holder) -> Result<()> {
    checkout.repo.edit_config(USER_KEY, ConfigEdit::Set(name.login()))
}

/// Saves the name that was given with `--username`.
///
/// A name that could be a GitHub username goes in the user's settings file, which the Go tool reads too. The Go tool
/// cannot read any other name, such as an e-mail address, so that goes in the global git config as `abcd.user`.
fn save_for_every_repository(checkout: &Checkout, name: &Holder, changes: &mut SetupReport) -> Result<()> {
    let config = checkout.repo.config()?;
    let user_file = JsonSettings::of_user()?;
    let fits_user_file = Holder::username(name.login()).is_some();
    let is_in_user_file = matches!(user_file.username(), Ok(Some(saved)) if saved.as_str() == name.as_str());
    if fits_user_file && !is_in_user_file {
        changes.make(format!("save the username {name} in {USER_FILE}"), || user_file.save_username(name))?;
    }

    // `abcd.user` takes precedence over the settings file, so an old value must be replaced wherever it is set.
    let configured = config.get(USER_KEY);
    if configured != Some(name.login()) {
        let is_set_in_clone = configured.is_some() && config.is_local(USER_KEY);
        let is_set_elsewhere = config.all(USER_KEY).count() > usize::from(is_set_in_clone);
        if !fits_user_file || is_set_elsewhere {
            let description = format!("save the name {name} as abcd.user in your global git config");
            changes.make(description, || set_global(USER_KEY, name.login()))?;
        }
        if is_set_in_clone {
            changes.make(format!("set abcd.user to {name} in this clone"), || save_in_clone(checkout, name))?;
        }
    }

    // A GitHub no-reply address in `user.email` takes precedence over the settings file too.
    let relies_on_user_file = fits_user_file && configured.is_none();
    if relies_on_user_file
        && let Some(from_email) = Identity::from_email(config)
        && from_email != *name
    {
        changes.notes.push(format!(
            "in this clone you reserve as {from_email}, because git's user.email comes first; \
             `git config abcd.user {name}` goes ahead of it"
        ));
    }
    Ok(())
}

/// Accepts a login as the user's name, unless it is malformed or belongs to a bot or an agent.
fn as_person(login: impl AsRef<str>) -> Option<Holder> {
    let login = login.as_ref();
    if is_bot(login) || is_agents_name(login) { None } else { Holder::named(login) }
}

/// Returns the user's login on `host`, as the config files of GitLab's `glab` have it.
fn glab_login(runner: &Runner, host: &str) -> Option<String> {
    let command =
        duct::cmd!("glab", "config", "get", "user", "--host", host).env("GLAB_CHECK_UPDATE", "false").stdin_null();
    let finished = runner.capture(&command, Duration::from_secs(10)).ok()?;
    if finished.succeeded() { Some(finished.stdout) } else { None }
}

/// Returns the login in a GitLab no-reply address, or else the whole address if it looks like a person's.
fn name_from_email(email: &str) -> Option<Holder> {
    if let Some(name) = gitlab_no_reply_login(email).and_then(as_person) {
        return Some(name);
    }
    if is_personal_address(email) { as_person(email) } else { None }
}

/// Returns the login in an address of the form `<id>-<login>@users.noreply.<GitLab's host>`.
fn gitlab_no_reply_login(email: &str) -> Option<&str> {
    let (account, host) = email.split_once("@users.noreply.")?;
    let (id, login) = account.split_once('-')?;
    let is_gitlab = !host.starts_with("github.") && id.parse::<u64>().is_ok();
    is_gitlab.then_some(login)
}

/// Whether an e-mail address looks like a person's. An address such as `ann@laptop.local` is made from an account and
/// a machine's name, and using it would show that machine's name to everybody.
fn is_personal_address(email: &str) -> bool {
    let email = email.to_lowercase();
    let Some((account, host)) = email.split_once('@') else { return false };
    let is_machine_account = account.split(['-', '_', '.', '+']).any(|word| MACHINE_WORDS.contains(&word));
    let is_private_host = !host.contains('.') || PRIVATE_HOST_ENDINGS.iter().any(|ending| host.ends_with(ending));
    !is_machine_account && !is_private_host
}
