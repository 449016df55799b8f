//! The reservation remote: its name, its branches, and the refs that track them in a clone.

use std::fmt;

use super::config::Config;
use super::repo::Repo;
use crate::claim::data::record::RecordId;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::sys::files;
use crate::text::{join, quoted};

pub const REMOTE_KEY: &str = "abcd.remote";

/// Every ref name and config key that depends on the remote is made here.
#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    name: String,
}

impl Default for Remote {
    fn default() -> Self {
        Self { name: "origin".to_owned() }
    }
}

impl Remote {
    /// What the names of reservation branches start with.
    pub const PREFIX: &str = "abcd-reserved/";
    /// What the names of lanes' branches start with, unless `abcd.lanePrefix` says otherwise.
    pub const LANE_PREFIX: &str = "build/";

    /// The one that `abcd.remote` names. The name goes into refs and command lines, so git must take it for a remote's.
    pub fn named(name: &str) -> Result<Self> {
        if name.starts_with('-') || name.contains(['=', '\0']) || !git2::Remote::is_valid_name(name) {
            let hint = "`git remote` lists the names, and `git abcd install --remote <name>` sets one";
            return Err(Error::new(Code::BadConfig, format!("{} cannot be the name of a remote", quoted(name)), hint));
        }
        Ok(Self { name: name.to_owned() })
    }

    /// Refuses a remote that the clone lacks. No other is ever taken in its place.
    pub fn require_in(&self, config: &Config) -> Result<()> {
        let remotes = config.remotes();
        let choose = |name: &str| format!("name the one that the team shares: `git abcd install --remote {name}`");
        let (found, hint) = match remotes.as_slice() {
            _ if remotes.contains(&self.name()) => return Ok(()),
            [] => ("no remote".to_owned(), format!("add the shared remote: `git remote add {self} <url>`")),
            [only] => (format!("only {only}"), choose(&shell_words::quote(only))),
            _ => (format!("only {}", join(&remotes)), choose("<name>")),
        };
        let message = format!("reservations live on the remote named {self}, and this repository has {found}");
        Err(Error::new(Code::NoOrigin, message, hint))
    }

    /// Fetches the commit of the remote's own HEAD, which shows whether its default branch has changed. As a
    /// pattern, it does not fail where HEAD names no branch.
    pub fn head_refspec(&self) -> String {
        format!("+HEAD*:{}*", self.head_ref())
    }

    pub fn head_ref(&self) -> String {
        format!("refs/abcd/{self}/HEAD")
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// One of its keys in git config, such as `url`.
    pub fn key(&self, name: &str) -> String {
        format!("remote.{}.{name}", self.name)
    }

    /// The full name of a branch, in any repository.
    pub fn head(branch: &str) -> String {
        format!("refs/heads/{branch}")
    }

    /// The ref that tracks one of its branches in this clone.
    pub fn tracking(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }

    /// Fetches the branches that `pattern` names.
    pub fn refspec(&self, pattern: &str) -> String {
        format!("+{}:{}", Self::head(pattern), self.tracking(pattern))
    }

    /// The branch that holds a record's reservation.
    pub fn branch(record: &RecordId) -> String {
        format!("{}{}", Self::PREFIX, record.as_str())
    }

    /// What follows the prefix, if the full ref `name` is a reservation branch.
    pub fn under_prefix(name: &str) -> Option<&str> {
        name.strip_prefix("refs/heads/")?.strip_prefix(Self::PREFIX)
    }

    /// Where this clone keeps its view of the reservations.
    pub fn view_prefix(&self) -> String {
        self.tracking(Self::PREFIX)
    }

    pub fn view_refspec(&self) -> String {
        self.refspec(&format!("{}*", Self::PREFIX))
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

const USUAL_DEFAULTS: [&str; 4] = ["main", "master", "trunk", "develop"];

impl Repo {
    /// The remote's default branch, as far as this clone knows. It may be yet to be fetched.
    pub fn remote_default(&self) -> Result<Option<String>> {
        let remote = self.remote()?;
        let (head, tracking) = (self.symbolic_target(&remote.tracking("HEAD"))?, remote.tracking(""));
        let stated = head.as_deref().and_then(|target| target.strip_prefix(&tracking));
        // A bare clone has no tracking refs, and git has made its own HEAD what the remote's was.
        let cloned = if stated.is_none() { self.bare_head()? } else { None };
        for name in stated.into_iter().chain(cloned.as_deref()).chain(USUAL_DEFAULTS) {
            if Some(name) == cloned.as_deref() || self.resolve(&remote.tracking(name))?.is_some() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    /// Whether no branch of the remote has been fetched. A shallow clone never counts: it would get the whole history.
    pub fn is_new_to_remote(&self) -> Result<bool> {
        let fetched = self.refs(&self.remote()?.tracking(""))?;
        Ok(fetched.iter().all(|(name, _)| name.starts_with(Remote::PREFIX))
            && !self.common_dir.join("shallow").exists())
    }

    pub fn set_remote_default(&self, name: &str) -> Result<()> {
        let remote = self.remote()?;
        self.git(["symbolic-ref", &remote.tracking("HEAD"), &remote.tracking(name)]).run()
    }

    fn bare_head(&self) -> Result<Option<String>> {
        // With per-worktree config only the bare repository itself says that it is one, but it never has an index.
        if self.git_dir == self.common_dir || self.common_dir.join("index").exists() {
            return Ok(None);
        }
        Self::pinned(self.runner(), &self.common_dir, &self.common_dir, None).current_branch()
    }

    /// Whether a remote named `upstream` suggests that the one in use is a fork, and nobody has said which is meant.
    pub fn doubt_of_fork(&self) -> Result<Option<Error>> {
        let config = self.config()?;
        Ok((config.get(REMOTE_KEY).is_none() && config.remotes().contains(&"upstream")).then(|| {
            Error::new(
                Code::Setup,
                "reservations go to origin, but there is also an upstream, and a reservation on a fork protects nothing",
                "choose the remote that the team shares: `git abcd install --remote upstream`, or `--remote origin`",
            )
        }))
    }

    /// The commit that a fetch has just put in one of our own refs, which is not left behind.
    pub fn take_fetched(&self, name: &str) -> Result<Option<ObjectId>> {
        let commit = self.resolve(name)?;
        // It was written a moment ago, so it is a loose file unless the refs are in a reftable.
        files::remove(&self.common_dir.join(name))?;
        if self.resolve(name)?.is_some() {
            self.git(["update-ref", "-d", name]).run()?;
        }
        Ok(commit)
    }

    /// Moves a ref if it is still at `old`, or with none creates it.
    pub fn update_ref(&self, name: &str, new: ObjectId, old: Option<ObjectId>) -> Result<()> {
        let git = self.git(["update-ref", name, &new.to_string(), &old.map(|id| id.to_string()).unwrap_or_default()]);
        git.run()
    }
}
