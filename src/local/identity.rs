//! Who the person at this checkout is. Nothing that the repository's files say counts.

use std::time::Duration;

use super::json_settings::{USER_FILE, user_dir};
use super::settings::Settings;
use crate::claim::holder::{self, Holder};
use crate::error::{Code, Error, Result};
use crate::git::Config;
use crate::object::Signature;
use crate::sys::{files, process};
use crate::text::decode;

/// Longer names and addresses would eat into the size limit of a commit.
const LONGEST_NAME: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Email,
    Settings,
    Gh,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Email => "user.email",
            Self::Settings => USER_FILE,
            Self::Gh => "gh api user",
        }
    }
}

pub struct Identity {
    pub holder: Holder,
    pub source: Source,
    /// Who authors the commits: git's identity, unless that is a machine's.
    pub author: Signature,
}

impl Identity {
    /// The first source alone.
    pub fn from_email(config: &Config) -> Option<Holder> {
        Holder::from_no_reply(&person(config)?.email)
    }

    /// From the sources that need no network.
    pub fn offline(config: &Config, settings: &Settings) -> Result<Option<Self>> {
        let person = person(config);
        let found = match Self::from_email(config) {
            Some(holder) => Some((holder, Source::Email)),
            None => settings.username.get()?.map(|holder| (holder, Source::Settings)),
        };
        Ok(found.map(|(holder, source)| Self::new(holder, source, person)))
    }

    /// From the first source that answers.
    pub fn find(config: &Config, settings: &Settings) -> Result<Self> {
        if let Some(identity) = Self::offline(config, settings)? {
            return Ok(identity);
        }
        let holder = ask_gh(settings.timeout.get()?).ok_or_else(|| {
            Error::new(
                Code::NoHolder,
                format!(
                    "your GitHub username is not known: git's user.email is not a person's GitHub no-reply address, \
                     {USER_FILE} sets no reservation.github_username, and `gh api user` gave no name"
                ),
                "run `git abcd install --username <your GitHub username>`",
            )
        })?;
        Ok(Self::new(holder, Source::Gh, person(config)))
    }

    fn new(holder: Holder, source: Source, person: Option<Signature>) -> Self {
        let mut author = person.unwrap_or_else(|| Signature { name: String::new(), email: holder.no_reply() });
        if author.name.is_empty() {
            author.name = holder.to_string();
        }
        Self { holder, source, author }
    }
}

/// Git's identity, unless it is a machine's.
///
/// The configuration comes before the environment, because inside a hook git exports the author of
/// whichever commit is being amended or replayed.
fn person(config: &Config) -> Option<Signature> {
    let part = |key: &str, variable: &str| {
        let value = config.get(key).map(str::to_owned).or_else(|| std::env::var(variable).ok()).unwrap_or_default();
        value.replace(|c: char| c.is_control() || "<>".contains(c), "").trim().to_owned()
    };
    let (name, email) = (part("user.name", "GIT_AUTHOR_NAME"), part("user.email", "GIT_AUTHOR_EMAIL"));
    (!holder::is_machine(&name, &email) && name.len().max(email.len()) <= LONGEST_NAME)
        .then_some(Signature { name, email })
}

fn ask_gh(timeout: Duration) -> Option<Holder> {
    let answer = process::capture(&process::gh(["api", "user", "--jq", ".login"]), Some(timeout)).ok()?;
    Holder::username(answer.stdout.trim()).filter(|_| answer.succeeded())
}

/// The opaque ids under which the Go tool reserves for this user.
pub fn aliases() -> Result<Vec<Holder>> {
    let stored = user_dir().ok().map(|dir| files::read(&dir.join("holder-id"))).transpose()?.flatten();
    let ids = [std::env::var("ABCD_HOLDER_ID").ok(), stored.map(|bytes| decode(&bytes).into_owned())];
    Ok(ids.iter().flatten().filter_map(|id| Holder::opaque(id.trim())).collect())
}
