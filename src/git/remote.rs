//! The reservation remote: its name, its branches, and the refs that track them in a clone.

use std::collections::HashMap;
use std::fmt;

use super::command::Git;
use super::config::Config;
use super::repo::Repo;
use crate::error::{Code, Error, Result};
use crate::object::ObjectId;
use crate::rules::data::record::RecordId;
use crate::sys::files;
use crate::text::{join, quoted};

/// The config key that names the remote that has the reservations.
pub const REMOTE_KEY: &str = "abcd.remote";

/// The start of the refs that keep commits which we have fetched without moving a tracking ref. Each ends in its
/// commit's id. Like `refs/stash`, they lie directly under `refs/`, and no push takes such a ref, not even `--mirror`.
pub const KEPT_TIPS: &str = "refs/abcd-keep-";

/// The remote that has the reservations. Its methods build the ref names and config keys that depend on its name.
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
    /// The prefix of every reservation branch's name.
    pub const PREFIX: &str = "abcd-reserved/";
    /// The prefix of every lane's branch name, unless `abcd.lanePrefix` sets another.
    pub const LANE_PREFIX: &str = "build/";

    /// Makes the remote with this name. The name goes into refs and command lines, so this fails unless git would
    /// accept it as a remote's name and could not mistake it for an option.
    pub fn named(name: &str) -> Result<Self> {
        if name.starts_with('-') || name.contains(['=', '\0']) || !git2::Remote::is_valid_name(name) {
            let hint = "`git remote` lists the names, and `git abcd install --remote <name>` sets one";
            return Err(Error::new(Code::BadConfig, format!("{} cannot be the name of a remote", quoted(name)), hint));
        }
        Ok(Self { name: name.to_owned() })
    }

    /// Fails if the clone has no remote of this name. No other remote is ever used in its place.
    pub fn require_in(&self, config: &Config) -> Result<()> {
        let remotes = config.remotes();
        if remotes.contains(&self.name()) {
            return Ok(());
        }
        let found = if remotes.is_empty() { "no remote".to_owned() } else { format!("only {}", join(&remotes)) };
        let choose = |name: &str| format!("name the one that the team shares: `git abcd install --remote {name}`");
        let hint = match remotes.as_slice() {
            [] => format!("add the shared remote: `git remote add {self} <url>`"),
            [only] => choose(&shell_words::quote(only)),
            _ => choose("<name>"),
        };
        let message = format!("reservations live on the remote named {self}, and this repository has {found}");
        Err(Error::new(Code::NoOrigin, message, hint))
    }

    /// Returns the refspec that fetches the commit at the remote's HEAD, which shows whether the remote has changed its
    /// default branch. It is a pattern, so that the fetch does not fail if HEAD names a missing branch.
    pub fn head_refspec(&self) -> String {
        format!("+HEAD*:{}*", self.head_ref())
    }

    /// Returns the local ref that [`Self::head_refspec`] fetches to.
    pub fn head_ref(&self) -> String {
        format!("refs/abcd/{self}/HEAD")
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns one of this remote's config keys. For example, `url` gives `remote.origin.url`.
    pub fn key(&self, name: &str) -> String {
        format!("remote.{}.{name}", self.name)
    }

    /// Returns the full ref name of a branch, in any repository. For example, `main` gives `refs/heads/main`.
    pub fn head(branch: &str) -> String {
        format!("refs/heads/{branch}")
    }

    /// Returns the full name of the remote-tracking ref for one of this remote's branches.
    pub fn tracking(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }

    /// Returns the refspec that fetches the branches that match `pattern` to their remote-tracking refs.
    pub fn refspec(&self, pattern: &str) -> String {
        format!("+{}:{}", Self::head(pattern), self.tracking(pattern))
    }

    /// Returns the name of a record's reservation branch, such as `abcd-reserved/PROJ-12`.
    pub fn branch(record: &RecordId) -> String {
        format!("{}{}", Self::PREFIX, record.as_str())
    }

    /// Returns what follows `refs/heads/abcd-reserved/` in a full ref name, or `None` if it is not a reservation
    /// branch.
    pub fn under_prefix(name: &str) -> Option<&str> {
        name.strip_prefix("refs/heads/")?.strip_prefix(Self::PREFIX)
    }

    /// Returns the prefix of the remote-tracking refs of the reservation branches. Those refs are the last fetch.
    pub fn view_prefix(&self) -> String {
        self.tracking(Self::PREFIX)
    }

    /// Returns the refspec that fetches every reservation branch.
    pub fn view_refspec(&self) -> String {
        self.refspec(&format!("{}*", Self::PREFIX))
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The names that are tried, in this order, if the clone has not recorded the remote's default branch.
const USUAL_DEFAULTS: [&str; 4] = ["main", "master", "trunk", "develop"];

impl Repo {
    /// Whether this is a clone with files and no remote at all. Its worktrees can be compared, but cannot reserve.
    pub fn is_local_only(&self) -> Result<bool> {
        Ok(self.work_tree.is_some() && self.config()?.remotes().is_empty())
    }

    /// Whether this clone may lack objects, which git would then fetch on demand.
    pub fn is_partial_clone(&self) -> Result<bool> {
        let config = self.config()?;
        let is_promisor = config.get(&self.remote()?.key("promisor")).and_then(Config::parse_bool) == Some(true);
        Ok(is_promisor || config.get("extensions.partialclone").is_some())
    }

    /// Returns the ref that stands for the target branch `name`. With no remote, that is the local branch.
    pub fn target_ref(&self, name: &str) -> Result<String> {
        Ok(if self.is_local_only()? { Remote::head(name) } else { self.remote()?.tracking(name) })
    }

    /// Returns the name of the remote's default branch, as far as this clone knows. It may not have been fetched yet.
    pub fn remote_default(&self) -> Result<Option<String>> {
        let remote = self.remote()?;
        let head_target = self.symbolic_target(&remote.tracking("HEAD"))?;
        let recorded = head_target.as_deref().and_then(|target| target.strip_prefix(&remote.tracking("")));
        // A bare clone has no tracking refs. Instead, `git clone` has copied the remote's HEAD to the clone's own.
        if recorded.is_none()
            && let Some(name) = self.branch_of_bare_clone()?
        {
            return Ok(Some(name));
        }
        for name in recorded.into_iter().chain(USUAL_DEFAULTS) {
            if self.resolve(&self.target_ref(name)?)?.is_some() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    /// Whether every branch can be fetched to the clone itself. A shallow or single-branch clone should stay small.
    pub fn takes_every_branch(&self) -> Result<bool> {
        Ok(!self.is_shallow() && self.config()?.fetches_every_branch(self.remote()?))
    }

    /// Whether no ordinary branch of the remote has been fetched yet. This is never true of a shallow clone, because
    /// the caller would then fetch the default branch with its whole history.
    pub fn is_new_to_remote(&self) -> Result<bool> {
        let fetched = self.refs(&self.remote()?.tracking(""))?;
        let has_only_reservations = fetched.iter().all(|(name, _)| name.starts_with(Remote::PREFIX));
        Ok(has_only_reservations && !self.is_shallow())
    }

    /// Records the remote's default branch, as `git remote set-head` does.
    pub fn set_remote_default(&self, name: &str) -> Result<()> {
        let remote = self.remote()?;
        self.git(["symbolic-ref", &remote.tracking("HEAD"), &remote.tracking(name)]).run()
    }

    /// If this is a linked worktree of a bare clone, returns the branch that the bare clone's own HEAD names.
    fn branch_of_bare_clone(&self) -> Result<Option<String>> {
        // With per-worktree config, `core.bare` cannot be seen from here. But a bare clone never has an index.
        if self.git_dir == self.common_dir || self.common_dir.join("index").exists() {
            return Ok(None);
        }
        Self::pinned(self.runner(), &self.common_dir, &self.common_dir, None).current_branch()
    }

    /// Returns a warning if origin is probably a fork: there is also a remote named `upstream`, and `abcd.remote` does
    /// not say which of the two to use.
    pub fn fork_warning(&self) -> Result<Option<Error>> {
        let config = self.config()?;
        if config.get(REMOTE_KEY).is_some() || !config.remotes().contains(&"upstream") {
            return Ok(None);
        }
        Ok(Some(Error::new(
            Code::Setup,
            "reservations go to origin, but there is also an upstream, and a reservation on a fork protects nothing",
            "choose the remote that the team shares: `git abcd install --remote upstream`, or `--remote origin`",
        )))
    }

    /// Lists the full names of the refs that keep fetched commits. Release 0.3.0 had them in
    /// `refs/abcd/<remote>/tips/`.
    pub fn keeping_refs(&self) -> Result<Vec<String>> {
        let names = self.refs("refs/abcd")?.into_iter().map(|(rest, _)| format!("refs/abcd{rest}"));
        let has_old_name = |name: &str| {
            let in_folder = name.strip_prefix("refs/abcd/").filter(|rest| !rest.contains("/incoming/"));
            in_folder.is_some_and(|rest| rest.contains("/tips/"))
        };
        Ok(names.filter(|name| name.starts_with(KEPT_TIPS) || has_old_name(name)).collect())
    }

    /// Deletes a temporary ref that a fetch has just written.
    pub fn discard_fetched(&self, name: &str) -> Result<()> {
        // The ref was written a moment ago, so it is a loose file. Git only has to run if the refs are in a reftable.
        files::remove(&self.common_dir.join(name))?;
        if self.resolve(name)?.is_some() {
            self.git(["update-ref", "-d", name]).run()?;
        }
        Ok(())
    }

    /// Moves each of these refs to its commit, or deletes it if it has none.
    pub fn move_refs(&self, moves: &[(String, Option<ObjectId>)]) -> Result<()> {
        ref_moves(&self.base, moves, None).iter().try_for_each(Git::run)
    }

    /// Moves a ref to `new`, and fails unless it is still at `old`. If `old` is `None`, the ref must not exist yet.
    pub fn update_ref(&self, name: &str, new: ObjectId, old: Option<ObjectId>) -> Result<()> {
        let old = old.map(|id| id.to_string()).unwrap_or_default();
        self.git(["update-ref", name, &new.to_string(), &old]).run()
    }
}

/// Builds the commands that move or delete refs in the repository that `git` runs in. With `expected`, they fail unless
/// each ref is still where that has it, or is absent if that lacks it.
pub(super) fn ref_moves(
    git: &Git,
    moves: &[(String, Option<ObjectId>)],
    expected: Option<&HashMap<String, ObjectId>>,
) -> Vec<Git> {
    let mut deletions = String::new();
    let mut updates = String::new();
    for (name, commit) in moves {
        let old = expected.map(|expected| expected.get(name));
        let from = old.flatten().map(|old| format!(" {old}")).unwrap_or_default();
        match commit {
            Some(commit) if old == Some(None) => updates += &format!("create {name} {commit}\n"),
            Some(commit) => updates += &format!("update {name} {commit}{from}\n"),
            None => deletions += &format!("delete {name}{from}\n"),
        }
    }
    // One transaction cannot delete `a` and create `a/b`, so the deletions go first.
    let update_ref = git.clone().args(["update-ref", "-m", "git abcd: fetch", "--no-deref", "--stdin"]);
    let transactions = [deletions, updates].into_iter().filter(|commands| !commands.is_empty());
    transactions.map(|commands| update_ref.clone().stdin(commands)).collect()
}
