//! Finding out who the person at this worktree is. The repository's files are never asked, because anybody who can
//! commit could then change the answer.

use std::time::Duration;

use super::json_settings::{USER_FILE, user_dir};
use super::settings::Settings;
use crate::error::{Code, Error, Result};
use crate::git::{Config, Repo, Runner};
use crate::object::{Authorship, Signature};
use crate::rules::data::holder::{Holder, is_agents_name, is_machine};
use crate::sys::{files, slow};
use crate::text::decode;

/// The longest name or address that is used. Longer ones would eat into the size limit of a reservation commit.
const LONGEST_NAME: usize = 256;

/// The name that a person reserves under, and the author of their reservation commits.
pub struct Identity {
    pub holder: Holder,
    /// Where the name came from, as messages put it.
    pub source: &'static str,
    /// Git's author and committer. If those are a machine's, they are made from the holder's name instead.
    pub authorship: Authorship,
}

impl Identity {
    /// Returns the GitHub user whose no-reply address is in `user.email`, unless that user is a machine.
    pub fn from_email(config: &Config) -> Option<Holder> {
        let part =
            |key: &str, variable| config.get(key).map(sanitized).or_else(|| from_env(variable)).unwrap_or_default();
        let name = part("user.name", "GIT_AUTHOR_NAME");
        let email = part("user.email", "GIT_AUTHOR_EMAIL");
        let own = Holder::from_no_reply(&email).filter(|_| !is_machine(&name, &email))?;
        // If another no-reply address overrides it, as `author.email` can, the commits show that address, so it wins.
        author(config).and_then(|author| Holder::from_no_reply(&author.email)).or(Some(own))
    }

    /// Finds the person's name without the network. It tries `abcd.user`, a no-reply address in `user.email`, the
    /// user's JSON file, and a no-reply address of git's author, in that order.
    pub fn offline(config: &Config, settings: &Settings) -> Result<Option<Self>> {
        let found = if let Some(holder) = settings.user.get()? {
            Some((holder, "abcd.user"))
        } else if let Some(holder) = Self::from_email(config) {
            Some((holder, "user.email"))
        } else if let Some(holder) = settings.username.get()? {
            Some((holder, USER_FILE))
        } else {
            author(config)
                .and_then(|author| Holder::from_no_reply(&author.email))
                .map(|holder| (holder, "author.email"))
        };
        Ok(found.map(|(holder, source)| Self::new(holder, source, config)))
    }

    /// Finds the person's name as [`Self::offline`] does, and otherwise asks GitHub through `gh`.
    pub fn find(repo: &Repo, settings: &Settings) -> Result<Self> {
        let config = repo.config()?;
        if let Some(identity) = Self::offline(config, settings)? {
            return Ok(identity);
        }
        let holder = ask_gh(repo.runner(), settings.timeout.get()?).ok_or_else(|| {
            Error::new(
                Code::NoHolder,
                format!(
                    "your name is not known: git config has no abcd.user, its user.email is not a person's GitHub no-reply \
                     address, {USER_FILE} sets no reservation.github_username, and `gh api user` gave no name"
                ),
                "run `git abcd install --username <your login or e-mail address>`",
            )
        })?;
        Ok(Self::new(holder, "gh api user", config))
    }

    /// Makes an identity for a job that has no name. Its commits are by git's own author, where that is a person.
    pub fn anonymous(config: &Config) -> Self {
        let nobody = || Signature { name: "git-abcd".to_owned(), email: "merged@abcd.invalid".to_owned() };
        let author = author(config).filter(|author| !author.name.is_empty()).unwrap_or_else(nobody);
        Self { holder: Holder::nobody(), source: "", authorship: Authorship { committer: author.clone(), author } }
    }

    fn new(holder: Holder, source: &'static str, config: &Config) -> Self {
        let mut author = author(config).unwrap_or_else(|| Signature { name: String::new(), email: holder.address() });
        if author.name.is_empty() {
            author.name = sanitized(holder.login());
        }
        // The committer falls back on the author. Git would fall back on `user.email`, and so reveal an address that
        // `author.email` was set to hide.
        let committer = role_override(config, "committer", true).apply_to(&author).unwrap_or_else(|| author.clone());
        Self { holder, source, authorship: Authorship { author, committer } }
    }
}

/// Removes the characters that cannot be in a commit's author line, and surrounding spaces.
fn sanitized(value: &str) -> String {
    value.replace(|c: char| c.is_control() || "<>".contains(c), "").trim().to_owned()
}

fn from_env(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|value| sanitized(&value)).filter(|value| !value.is_empty())
}

/// The name and address that are set for just one role, author or committer, and override `user.name` and `user.email`.
struct RoleOverride {
    name: Option<String>,
    email: Option<String>,
}

/// Reads the override for `role`, such as `author.name`. With `with_env`, variables such as `GIT_AUTHOR_NAME` come
/// first.
fn role_override(config: &Config, role: &str, with_env: bool) -> RoleOverride {
    let variable = |part| from_env(&format!("GIT_{}_{part}", role.to_uppercase())).filter(|_| with_env);
    let key = |part| config.get(&format!("{role}.{part}")).map(sanitized);
    // An agent that sets only its own name must not pass for the person whose address is left.
    let name = variable("NAME").filter(|name| variable("EMAIL").is_some() || !is_agents_name(name));
    RoleOverride { name: name.or_else(|| key("name")), email: variable("EMAIL").or_else(|| key("email")) }
}

impl RoleOverride {
    /// Fills in the unset parts from `fallback`. Returns `None` if the result is a machine's, or is too long.
    fn apply_to(self, fallback: &Signature) -> Option<Signature> {
        let name = self.name.unwrap_or_else(|| fallback.name.clone());
        let email = self.email.unwrap_or_else(|| fallback.email.clone());
        if is_machine(&name, &email) || name.len().max(email.len()) > LONGEST_NAME {
            return None;
        }
        Some(Signature { name, email })
    }
}

/// Returns the author that git would write for a new commit by this person, unless that is a machine.
pub fn author(config: &Config) -> Option<Signature> {
    let user = |key| config.get(key).map(sanitized);
    let email = user("user.email").or_else(|| from_env("EMAIL")).unwrap_or_default();
    let user = Signature { name: user("user.name").unwrap_or_default(), email };
    // To a hook git exports the author of whichever commit is being amended or replayed, with the date in this
    // form. The person at the keyboard is then the committer.
    if from_env("GIT_AUTHOR_DATE").is_some_and(|date| date.starts_with('@')) {
        let configured_author = role_override(config, "author", false).apply_to(&user)?;
        return role_override(config, "committer", true).apply_to(&configured_author);
    }
    role_override(config, "author", true).apply_to(&user)
}

/// Asks `gh` which GitHub user is logged in.
fn ask_gh(runner: &Runner, timeout: Duration) -> Option<Holder> {
    let ask = || runner.capture(&runner.gh(["api", "user", "--jq", ".login"]), timeout);
    let answer = slow::waiting_for(|| "GitHub, to learn your name".to_owned(), ask).ok()?;
    Holder::username(answer.stdout.trim()).filter(|_| answer.succeeded())
}

/// Lists the opaque ids under which the Go tool reserves for this user. They come from `ABCD_HOLDER_ID`, and from two
/// files in the user's directory.
pub fn aliases() -> Result<Vec<Holder>> {
    let mut text = std::env::var("ABCD_HOLDER_ID").unwrap_or_default();
    for file in user_dir().iter().flat_map(|dir| [dir.join("holder-id"), dir.join("holder-ids")]) {
        text = format!("{text}\n{}", decode(&files::read(&file)?.unwrap_or_default()));
    }
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    Ok(words.filter_map(Holder::opaque).collect())
}
