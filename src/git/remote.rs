//! The reservation remote: its name, its branches, and the refs that track them in a clone.

use std::fmt;

use super::repo::Repo;
use crate::claim::record::RecordId;
use crate::error::Result;
use crate::object::ObjectId;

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
    /// What the names of lanes' branches start with.
    pub const LANE_PREFIX: &str = "build/";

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

impl Repo {
    /// The remote's URL, after the user's rewrite rules. It takes no connection.
    pub fn remote_url(&self) -> Result<String> {
        self.git(["ls-remote", "--get-url", "--", self.remote()?.name()]).text()
    }

    /// Moves a ref if it is still at `old`, or with none creates it.
    pub fn update_ref(&self, name: &str, new: ObjectId, old: Option<ObjectId>) -> Result<()> {
        self.git(["update-ref", name, &new.to_string(), &old.map(|id| id.to_string()).unwrap_or_default()]).run()
    }
}
