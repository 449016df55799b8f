//! The remote's default branch as last fetched: its ledger, its settings, and the commits on it that close records.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use super::attributes::{ATTRIBUTES, attribute_files};
use super::ledger_dirs::{INTENTS, ISSUES, LedgerDir, SPECS};
use crate::error::{Code, Error, Result};
use crate::git::Mailmap;
use crate::git::{Remote, Repo};
use crate::object::{Commit, Kind, ObjectId};
use crate::rules::data::closing::{Closing, Tracker};
use crate::rules::data::lease::GRACE;
use crate::rules::data::record::RecordId;
use crate::rules::data::view::LedgerFile;
use crate::text::{Time, quoted};
use crate::workspace::json_settings::{JsonSettings, REPOSITORY_FILE};
use crate::workspace::{Checkout, FILE_LIMIT, TEAM_FILE};

/// The most commits that are searched for closing words and merges.
pub(super) const SEARCH_LIMIT: usize = 10_000;

/// How many commits in a row must be too old before a search by date stops. A rebase can date a commit before its
/// parent.
pub(super) const OLD_COMMITS_PASSED: usize = 32;
const LEDGER_TOP: &str = ".abcd";
const MAILMAP: &str = ".mailmap";

/// The branch that the team merges into, at the commit that the last fetch found.
pub struct DefaultBranch {
    pub remote: Remote,
    pub name: String,
    pub commit: ObjectId,
    pub tree: ObjectId,
}

impl DefaultBranch {
    /// Returns the default branch's name: `abcd.defaultBranch`, or else the remote's own default. The branch may not
    /// have been fetched yet.
    pub fn name_in(checkout: &Checkout) -> Result<Option<String>> {
        match checkout.settings()?.default_branch.get()? {
            Some(name) => Ok(Some(name)),
            None => checkout.repo.remote_default(),
        }
    }

    /// Reads the default branch. Returns `None` if its name is unknown or it has not been fetched.
    pub fn find(checkout: &Checkout) -> Result<Option<Self>> {
        let repo = &checkout.repo;
        let remote = checkout.remote()?;
        let Some(name) = Self::name_in(checkout)? else { return Ok(None) };
        let Some(commit) = repo.resolve(&repo.target_ref(&name)?)? else { return Ok(None) };
        Ok(repo.commit(commit)?.map(|read| Self { remote: remote.clone(), name, commit, tree: read.tree }))
    }

    /// Reads the default branch, and fails with a hint if this clone does not have it.
    pub fn require(checkout: &Checkout) -> Result<Self> {
        if let Some(branch) = Self::find(checkout)? {
            return Ok(branch);
        }
        let message = format!("{}'s default branch is not known in this clone", checkout.remote()?);
        Err(Error::new(Code::Ledger, message, Self::how_to_find(checkout)?))
    }

    /// Returns the hint for a user whose clone does not have the default branch.
    pub fn how_to_find(checkout: &Checkout) -> Result<String> {
        let remote = checkout.remote()?;
        Ok(match checkout.settings()?.default_branch.get()? {
            Some(name) => format!(
                "abcd.defaultBranch is {}: check that {remote} has it, then run `git abcd peers`",
                quoted(&name)
            ),
            None => format!(
                "once {remote} has a default branch, run `git fetch {remote} && git remote set-head {remote} --auto` \
                 (in a single-branch clone, `git remote set-branches --add {remote} <its name>` first)"
            ),
        })
    }

    /// Whether the branch has a directory of issues or of intents.
    pub fn has_ledger(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.find(self.tree, ISSUES.dir)?.is_some() || repo.find(self.tree, INTENTS.dir)?.is_some())
    }

    /// Lists the ledger's issues and intents. With `only`, most other records are skipped. A record that has both an
    /// open and a finished file counts as finished.
    pub fn ledger(&self, repo: &Repo, only: Option<&RecordId>) -> Result<BTreeMap<RecordId, LedgerFile>> {
        let mut ledger = BTreeMap::new();
        let ledger_dirs = match only {
            Some(record) => Vec::from_iter(LedgerDir::of(record)),
            None => vec![&ISSUES, &INTENTS],
        };
        for ledger_dir in ledger_dirs {
            let files = ledger_dir.files(repo, self.tree, only.map(RecordId::number))?;
            ledger.extend(files.into_iter().filter_map(|(id, file)| Some((RecordId::parse_in_ledger(&id)?, file))));
        }
        Ok(ledger)
    }

    /// Reads a file from the branch. Returns `None` if there is no such file, or a partial clone has not fetched it.
    pub fn file(&self, repo: &Repo, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = repo.find(self.tree, path)? else { return Ok(None) };
        match repo.object(id, FILE_LIMIT)?.filter(|object| object.kind == Kind::Blob) {
            Some(object) if object.data.is_none() => {
                Err(Error::new(Code::BadConfig, format!("{path} on {self} is larger than 1 MiB"), "shorten that file"))
            }
            object => Ok(object.and_then(|object| object.data)),
        }
    }

    /// Reads the branch's `.mailmap`. Without one, or with one that is too large, people go by their commits.
    pub fn mailmap(&self, repo: &Repo) -> Mailmap {
        let bytes = self.file(repo, MAILMAP).ok().flatten();
        bytes.map(|bytes| Mailmap::parse(&crate::text::decode(&bytes))).unwrap_or_default()
    }

    /// Lists the problems with the branch's `.abcd/config.json` and its top-level `.gitattributes`.
    pub fn flaws(&self, repo: &Repo) -> impl Iterator<Item = Error> + use<> {
        [self.max_live(repo).err(), self.file(repo, ATTRIBUTES).err()].into_iter().flatten()
    }

    /// Returns the repository's limit on how many records one person may reserve at once, if it sets one.
    pub fn max_live(&self, repo: &Repo) -> Result<Option<usize>> {
        let bytes = self.file(repo, REPOSITORY_FILE)?.unwrap_or_default();
        JsonSettings::parse(&format!("{REPOSITORY_FILE} on {self}"), &bytes)?.max_live()
    }

    /// Calls `visit` with each commit that was made at `since` or later. The walk stops soon after the commits get
    /// older, so its cost does not grow with the repository's age. Returns false if it was cut short by `limit`.
    fn each_since(
        &self,
        repo: &Repo,
        since: Time,
        limit: usize,
        mut visit: impl FnMut(ObjectId, &Commit, Time) -> Result<()>,
    ) -> Result<bool> {
        let mut seen = HashSet::new();
        let mut queue = std::collections::VecDeque::from([self.commit]);
        let mut old_in_a_row = 0;
        while seen.len() < limit
            && let Some(id) = queue.pop_front()
        {
            let Some(commit) = repo.commit(id)? else { continue };
            match commit.committed_at.filter(|&at| at >= since) {
                Some(at) => {
                    old_in_a_row = 0;
                    visit(id, &commit, at)?;
                }
                None => old_in_a_row += 1,
            }
            if old_in_a_row <= OLD_COMMITS_PASSED {
                queue.extend(commit.parents.iter().filter(|&&parent| seen.insert(parent)));
            }
        }
        Ok(seen.len() < limit)
    }

    /// Finds the latest commit that closes each record, among those made from `since` until `now`. Also returns whether
    /// the search was complete, which it is not if it reached `limit` commits.
    pub fn closings(
        &self,
        repo: &Repo,
        tracker: &Tracker,
        since: Time,
        now: Time,
        limit: usize,
    ) -> Result<(BTreeMap<RecordId, Closing>, bool)> {
        let mut closings: BTreeMap<RecordId, Closing> = BTreeMap::new();
        let is_complete = self.each_since(repo, since, limit, |id, commit, at| {
            for record in tracker.closed_by(&String::from_utf8_lossy(&commit.message)) {
                if at <= now + GRACE && closings.get(&record).is_none_or(|later| later.at < at) {
                    closings.insert(record, Closing { commit: id, at });
                }
            }
            Ok(())
        })?;
        Ok((closings, is_complete))
    }

    /// Whether the ledger had the record as finished just before or after any commit made at `since` or later. So this
    /// is true even if the record has been reopened.
    pub fn was_finished(&self, repo: &Repo, record: &RecordId, since: Time) -> Result<bool> {
        let mut finished = false;
        self.each_since(repo, since, SEARCH_LIMIT, |_, commit, _| {
            let parent = match commit.parents.first() {
                Some(&id) => repo.commit(id)?,
                None => None,
            };
            for tree in parent.iter().chain([commit]).map(|commit| commit.tree) {
                finished |= LedgerDir::file_of(repo, tree, record)?.is_some_and(|file| file.terminal);
            }
            Ok(())
        })?;
        Ok(finished)
    }

    /// Lists the trees from the root down to the ledger's folders. In a treeless clone, each path is followed as far as
    /// the first missing tree.
    fn ledger_trees(&self, repo: &Repo) -> Result<Vec<ObjectId>> {
        let mut trees = vec![self.tree];
        let Some(top) = repo.find(self.tree, LEDGER_TOP)? else { return Ok(trees) };
        trees.push(top);
        for ledger_dir in [ISSUES, INTENTS, SPECS] {
            let mut dir = Some(top);
            for segment in ledger_dir.dir.split('/').skip(1) {
                let Some(parent) = dir else { break };
                dir = repo.find(parent, segment)?;
                trees.extend(dir);
            }
            let Some(dir) = dir else { continue };
            for status in ledger_dir.open.iter().chain(ledger_dir.terminal) {
                trees.extend(repo.find(dir, status)?);
            }
        }
        Ok(trees)
    }

    /// Whether this clone has every tree that is needed to list the ledger. If not, a record that seems to have no file
    /// may still have one.
    pub fn has_ledger_trees(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.objects(&self.ledger_trees(repo)?, 0)?.iter().all(Option::is_some))
    }

    /// Lists the objects that a partial clone lacks for reading the ledger, the attributes and the settings. Once
    /// missing trees have been fetched, another call may find more.
    pub fn missing(&self, repo: &Repo) -> Result<Vec<ObjectId>> {
        let mut wanted = self.ledger_trees(repo)?;
        wanted.extend(attribute_files(repo, "", self.tree, |_| true)?.into_iter().map(|(_, file)| file));
        for path in [REPOSITORY_FILE, TEAM_FILE, MAILMAP] {
            wanted.extend(repo.find(self.tree, path)?);
        }
        for ledger_dir in [ISSUES, INTENTS, SPECS] {
            wanted.extend(ledger_dir.files(repo, self.tree, None)?.iter().map(|(_, file)| file.blob));
        }
        let present = repo.objects(&wanted, 0)?;
        Ok(wanted.into_iter().zip(present).filter(|(_, object)| object.is_none()).map(|(id, _)| id).collect())
    }
}

impl fmt::Display for DefaultBranch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.remote, self.name)
    }
}

impl Checkout {
    /// Lists the problems with the shared settings on the default branch. They are not fatal, because otherwise nobody
    /// could even reserve the file in order to fix it.
    pub fn flaws(&self) -> Result<Vec<Error>> {
        let others = DefaultBranch::find(self)?.into_iter().flat_map(|default_branch| default_branch.flaws(&self.repo));
        Ok(self.settings()?.flaws.iter().cloned().chain(others).collect())
    }
}
