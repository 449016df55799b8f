//! Who the person at this checkout is. Nothing that the repository's files say counts.

use std::time::Duration;

use super::json_settings::{USER_FILE, user_dir};
use super::settings::Settings;
use crate::claim::data::holder::{Holder, is_agents_name, is_machine};
use crate::error::{Code, Error, Result};
use crate::git::{Config, Repo, Runner};
use crate::object::{Authorship, Signature};
use crate::sys::{files, slow};
use crate::text::decode;

/// Longer names and addresses would eat into the size limit of a commit.
const LONGEST_NAME: usize = 256;

pub struct Identity {
    pub holder: Holder,
    /// Where the name came from, as messages put it.
    pub source: &'static str,
    /// Git's identity, unless that is a machine's.
    pub authorship: Authorship,
}

impl Identity {
    /// The user of the GitHub no-reply address that git is set up with.
    pub fn from_email(config: &Config) -> Option<Holder> {
        let part = |key: &str, variable| config.get(key).map(tidied).or_else(|| from_env(variable)).unwrap_or_default();
        let (name, email) = (part("user.name", "GIT_AUTHOR_NAME"), part("user.email", "GIT_AUTHOR_EMAIL"));
        let own = Holder::from_no_reply(&email).filter(|_| !is_machine(&name, &email))?;
        // Another that hides it is the one that the commits show.
        author(config).and_then(|author| Holder::from_no_reply(&author.email)).or(Some(own))
    }

    /// From the sources that need no network.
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

    /// From the first source that answers.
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
            author.name = tidied(holder.login());
        }
        // Where only the author's address is hidden, git would fall back on the one that it hides.
        let committer = stated(config, "committer", true).over(&author).unwrap_or_else(|| author.clone());
        Self { holder, source, authorship: Authorship { author, committer } }
    }
}

fn tidied(value: &str) -> String {
    value.replace(|c: char| c.is_control() || "<>".contains(c), "").trim().to_owned()
}

fn from_env(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|value| tidied(&value)).filter(|value| !value.is_empty())
}

/// The parts of an identity that are set for one role.
struct Stated {
    name: Option<String>,
    email: Option<String>,
}

fn stated(config: &Config, role: &str, with_env: bool) -> Stated {
    let variable = |part| from_env(&format!("GIT_{}_{part}", role.to_uppercase())).filter(|_| with_env);
    let key = |part| config.get(&format!("{role}.{part}")).map(tidied);
    // An agent that sets only its own name must not pass for the person whose address is left.
    let name = variable("NAME").filter(|name| variable("EMAIL").is_some() || !is_agents_name(name));
    Stated { name: name.or_else(|| key("name")), email: variable("EMAIL").or_else(|| key("email")) }
}

impl Stated {
    /// The whole identity, unless it is a machine's.
    fn over(self, rest: &Signature) -> Option<Signature> {
        let (name, email) =
            (self.name.unwrap_or_else(|| rest.name.clone()), self.email.unwrap_or_else(|| rest.email.clone()));
        (!is_machine(&name, &email) && name.len().max(email.len()) <= LONGEST_NAME).then_some(Signature { name, email })
    }
}

/// The author that git itself would write, unless that is a machine.
pub fn author(config: &Config) -> Option<Signature> {
    let user = |key| config.get(key).map(tidied);
    let email = user("user.email").or_else(|| from_env("EMAIL")).unwrap_or_default();
    let user = Signature { name: user("user.name").unwrap_or_default(), email };
    // To a hook git exports the author of whichever commit is being amended or replayed, with the date in this
    // form. The person at the keyboard is then the committer.
    if from_env("GIT_AUTHOR_DATE").is_some_and(|date| date.starts_with('@')) {
        return stated(config, "committer", true).over(&stated(config, "author", false).over(&user)?);
    }
    stated(config, "author", true).over(&user)
}

fn ask_gh(runner: &Runner, timeout: Duration) -> Option<Holder> {
    let ask = || runner.capture(&runner.gh(["api", "user", "--jq", ".login"]), timeout);
    let answer = slow::waiting_for(|| "GitHub, to learn your name".to_owned(), ask).ok()?;
    Holder::username(answer.stdout.trim()).filter(|_| answer.succeeded())
}

/// The opaque ids under which the Go tool reserves for this user.
pub fn aliases() -> Result<Vec<Holder>> {
    let mut text = std::env::var("ABCD_HOLDER_ID").unwrap_or_default();
    for file in user_dir().iter().flat_map(|dir| [dir.join("holder-id"), dir.join("holder-ids")]) {
        text = format!("{text}\n{}", decode(&files::read(&file)?.unwrap_or_default()));
    }
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    Ok(lines
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .filter_map(Holder::opaque)
        .collect())
}
