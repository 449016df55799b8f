//! Giving the person a name at `install`.

use std::time::Duration;

use super::Changes;
use crate::claim::data::holder::{Holder, LONGEST_LOGIN, is_agents_name, is_bot};
use crate::error::{Error, Result};
use crate::forge::{GITHUB_HOST, gh_login, hosted_repositories};
use crate::git::Runner;
use crate::git::{ConfigEdit, set_global};
use crate::local::Checkout;
use crate::local::identity::{Identity, author};
use crate::local::json_settings::{JsonSettings, USER_FILE};
use crate::sys::process::Finished;
use crate::text::excerpt;

const USER_KEY: &str = "abcd.user";
const MACHINE_WORDS: [&str; 7] = ["root", "ci", "bot", "jenkins", "runner", "actions", "openhands"];

pub enum Naming {
    Known,
    /// By `--username`, for every repository.
    Given(Holder),
    /// With where it was found. It is a guess from this remote and this clone, so it is saved for this clone alone.
    Found(Holder, String),
    Unknown,
}

impl Naming {
    pub fn plan(checkout: &Checkout, username: Option<&str>) -> Result<Self> {
        JsonSettings::of_user()?;
        if let Some(name) = username {
            return Holder::named(name).map(Self::Given).ok_or_else(|| {
                Error::usage(
                    format!("{} is not a login or an e-mail address", excerpt(name)),
                    format!("give your login on the forge: printable, with no spaces, and up to {LONGEST_LOGIN} bytes"),
                )
            });
        }
        if Identity::offline(checkout.repo.config()?, &*checkout.settings()?)?.is_some() {
            return Ok(Self::Known);
        }
        Ok(search(checkout)?.map_or(Self::Unknown, |(holder, source)| Self::Found(holder, source)))
    }

    pub fn save(self, checkout: &Checkout, changes: &mut Changes) -> Result<()> {
        let (repo, config) = (&checkout.repo, checkout.repo.config()?);
        let save_here = |name: &Holder| repo.edit_config(USER_KEY, ConfigEdit::Set(name.login()));
        match self {
            Self::Known => {}
            Self::Unknown => changes
                .notes
                .push("no name was found for you; give your login: `git abcd install --username <name>`".to_owned()),
            Self::Found(name, source) => {
                changes.make(format!("save the name {name}, from {source}, as abcd.user in this clone"), || {
                    save_here(&name)
                })?;
                changes.notes.push(
                    "your reservations show that name to everybody; `git abcd install --username <name>` gives another"
                        .to_owned(),
                );
            }
            Self::Given(name) => {
                let (saved, json) = (config.get(USER_KEY), JsonSettings::of_user()?);
                let is_readable_by_go = Holder::username(name.login()).is_some();
                if is_readable_by_go && json.username().ok().flatten().is_none_or(|old| old.as_str() != name.as_str()) {
                    changes.make(format!("save the username {name} in {USER_FILE}"), || json.save_username(&name))?;
                }
                // An abcd.user that is left as it was would go ahead of it.
                if saved != Some(name.login()) {
                    let is_local = saved.is_some() && config.is_local(USER_KEY);
                    if !is_readable_by_go || config.all(USER_KEY).count() > usize::from(is_local) {
                        let what = format!("save the name {name} as abcd.user in your global git config");
                        changes.make(what, || set_global(USER_KEY, name.login()))?;
                    }
                    if is_local {
                        changes.make(format!("set abcd.user to {name} in this clone"), || save_here(&name))?;
                    }
                }
                let ahead =
                    Identity::from_email(config).filter(|known| is_readable_by_go && saved.is_none() && *known != name);
                changes.notes.extend(ahead.map(|known| {
                    format!("in this clone you reserve as {known}, because git's user.email comes first; `git config abcd.user {name}` goes ahead of it")
                }));
            }
        }
        Ok(())
    }
}

/// A person's name from the forge's own programs and variables, or else their address. None of it uses the network.
fn search(checkout: &Checkout) -> Result<Option<(Holder, String)>> {
    let hosts = Vec::from_iter(hosted_repositories(checkout)?.into_iter().map(|hosted| hosted.host));
    let email = author(checkout.repo.config()?).map(|author| author.email);
    let logins = (hosts.iter().filter_map(|host| Some((gh_login(&Runner::default(), host)?, "gh"))))
        .chain(hosts.iter().filter_map(|host| Some((glab_login(host)?, "glab"))))
        // Whatever the forge, this is the name that `gh api user` gives an act.
        .chain(std::iter::once(GITHUB_HOST).filter_map(|host| Some((gh_login(&Runner::default(), host)?, "gh"))))
        .chain(
            ["GITHUB_USER", "GITHUB_ACTOR", "GITLAB_USER_LOGIN"]
                .into_iter()
                .filter_map(|name| Some((std::env::var(name).ok()?, name))),
        )
        .chain(email.iter().filter_map(|email| Some((gitlab_login(email)?.to_owned(), "git's e-mail address"))))
        .chain(email.clone().filter(|email| is_a_persons(email)).map(|email| (email, "git's e-mail address")));
    let mut people = logins.filter(|(login, _)| !is_bot(login) && !is_agents_name(login));
    Ok(people.find_map(|(login, source)| Some((Holder::named(&login)?, source.to_owned()))))
}

fn glab_login(host: &str) -> Option<String> {
    let command =
        duct::cmd!("glab", "config", "get", "user", "--host", host).env("GLAB_CHECK_UPDATE", "false").stdin_null();
    Runner::default()
        .capture(&command, Duration::from_secs(10))
        .ok()
        .filter(Finished::succeeded)
        .map(|said| said.stdout)
}

/// The login in `<id>-<login>@users.noreply.<GitLab's host>`.
fn gitlab_login(email: &str) -> Option<&str> {
    let (id, login) =
        email.split_once("@users.noreply.").filter(|(_, host)| !host.starts_with("github."))?.0.split_once('-')?;
    id.parse::<u64>().ok().map(|_| login)
}

/// An address made of an account and a host's name is a machine's, and gives the machine away.
fn is_a_persons(email: &str) -> bool {
    let email = email.to_lowercase();
    email.split_once('@').is_some_and(|(account, host)| {
        !account.split(['-', '_', '.', '+']).any(|word| MACHINE_WORDS.contains(&word))
            && host.contains('.')
            && ![".local", ".localdomain", ".internal", ".lan", ".(none)"].iter().any(|end| host.ends_with(end))
    })
}
