//! The remote's default branch as last fetched: the ledger's folders, and the settings that it carries.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use super::attributes::{ATTRIBUTES, attribute_files};
use super::ledger_dirs::{INTENTS, ISSUES, LedgerDir, SPECS};
use crate::claim::data::closing::{Closing, Tracker};
use crate::claim::data::lease::GRACE;
use crate::claim::data::record::RecordId;
use crate::claim::data::view::LedgerFile;
use crate::error::{Code, Error, Result};
use crate::git::{Remote, Repo};
use crate::local::json_settings::{JsonSettings, REPOSITORY_FILE};
use crate::local::{Checkout, FILE_LIMIT, TEAM_FILE};
use crate::object::{Commit, Kind, ObjectId};
use crate::text::{Time, quoted};

/// The most commits that are searched for closing words and merges.
pub(super) const SEARCH_LIMIT: usize = 10_000;

/// How many older commits in a row that search goes past. A rebase can date a commit before its parent.
pub(super) const OLD_COMMITS_PASSED: usize = 32;
const LEDGER_TOP: &str = ".abcd";

pub struct DefaultBranch {
    pub remote: Remote,
    pub name: String,
    pub commit: ObjectId,
    pub tree: ObjectId,
}

impl DefaultBranch {
    /// The branch that the team merges into. It may be yet to be fetched.
    pub fn name_in(checkout: &Checkout) -> Result<Option<String>> {
        checkout.settings()?.default_branch.get()?.map_or_else(|| checkout.repo.remote_default(), |name| Ok(Some(name)))
    }

    pub fn find(checkout: &Checkout) -> Result<Option<Self>> {
        let (repo, remote) = (&checkout.repo, checkout.remote()?);
        let Some(name) = Self::name_in(checkout)? else { return Ok(None) };
        let Some(commit) = repo.resolve(&remote.tracking(&name))? else { return Ok(None) };
        Ok(repo.commit(commit)?.map(|read| Self { remote: remote.clone(), name, commit, tree: read.tree }))
    }

    pub fn require(checkout: &Checkout) -> Result<Self> {
        Self::find(checkout)?.map_or_else(
            || {
                let message = format!("{}'s default branch is not known in this clone", checkout.remote()?);
                Err(Error::new(Code::Ledger, message, Self::how_to_find(checkout)?))
            },
            Ok,
        )
    }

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

    pub fn has_ledger(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.find(self.tree, ISSUES.dir)?.is_some() || repo.find(self.tree, INTENTS.dir)?.is_some())
    }

    /// The issues and intents, or just one. A record that is filed as both open and terminal is terminal.
    pub fn ledger(&self, repo: &Repo, only: Option<&RecordId>) -> Result<BTreeMap<RecordId, LedgerFile>> {
        let mut ledger = BTreeMap::new();
        for ledger_dir in only.map_or_else(|| vec![&ISSUES, &INTENTS], |record| Vec::from_iter(LedgerDir::of(record))) {
            let files = ledger_dir.files(repo, self.tree, only.map(RecordId::number))?;
            ledger.extend(files.into_iter().filter_map(|(id, file)| Some((RecordId::parse_in_ledger(&id)?, file))));
        }
        Ok(ledger)
    }

    /// `None` for a file that is absent, or that a partial clone has not fetched.
    pub fn file(&self, repo: &Repo, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = repo.find(self.tree, path)? else { return Ok(None) };
        match repo.object(id, FILE_LIMIT)?.filter(|object| object.kind == Kind::Blob) {
            Some(object) if object.data.is_none() => {
                Err(Error::new(Code::BadConfig, format!("{path} on {self} is larger than 1 MiB"), "shorten that file"))
            }
            object => Ok(object.and_then(|object| object.data)),
        }
    }

    pub fn flaws(&self, repo: &Repo) -> impl Iterator<Item = Error> + use<> {
        [self.max_live(repo).err(), self.file(repo, ATTRIBUTES).err()].into_iter().flatten()
    }

    pub fn max_live(&self, repo: &Repo) -> Result<Option<usize>> {
        let bytes = self.file(repo, REPOSITORY_FILE)?.unwrap_or_default();
        JsonSettings::parse(&format!("{REPOSITORY_FILE} on {self}"), &bytes)?.max_live()
    }

    /// Passes each commit made from `since` on to `visit`. The walk ends a little after the commits get
    /// older, so its cost does not grow with the repository's age. Says whether it ended before the `limit`.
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
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < limit) {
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

    /// The latest commit that closes each record, of those made from `since` until `now`, and whether
    /// those were within the `limit`.
    pub fn closings(
        &self,
        repo: &Repo,
        tracker: &Tracker,
        since: Time,
        now: Time,
        limit: usize,
    ) -> Result<(BTreeMap<RecordId, Closing>, bool)> {
        let mut closings: BTreeMap<RecordId, Closing> = BTreeMap::new();
        let is_whole = self.each_since(repo, since, limit, |id, commit, at| {
            for record in tracker.closed_by(&String::from_utf8_lossy(&commit.message)) {
                if at <= now + GRACE && closings.get(&record).is_none_or(|later| later.at < at) {
                    closings.insert(record, Closing { commit: id, at });
                }
            }
            Ok(())
        })?;
        Ok((closings, is_whole))
    }

    /// Whether a commit made from `since` on has the record in a terminal folder, or moves it out of one.
    pub fn was_finished(&self, repo: &Repo, record: &RecordId, since: Time) -> Result<bool> {
        let mut finished = false;
        self.each_since(repo, since, SEARCH_LIMIT, |_, commit, _| {
            let parent = commit.parents.first().map(|&id| repo.commit(id)).transpose()?.flatten();
            for tree in parent.iter().chain([commit]).map(|commit| commit.tree) {
                finished |= LedgerDir::file_of(repo, tree, record)?.is_some_and(|file| file.terminal);
            }
            Ok(())
        })?;
        Ok(finished)
    }

    /// The trees on the way to the ledger's files. In a treeless clone the trail may end at any of them.
    fn ledger_trees(&self, repo: &Repo) -> Result<Vec<ObjectId>> {
        let mut trees = vec![self.tree];
        let Some(top) = repo.find(self.tree, LEDGER_TOP)? else { return Ok(trees) };
        trees.push(top);
        for ledger_dir in [ISSUES, INTENTS, SPECS] {
            let mut at = Some(top);
            for segment in ledger_dir.dir.split('/').skip(1) {
                at = at.map(|tree| repo.find(tree, segment)).transpose()?.flatten();
                trees.extend(at);
            }
            for status in ledger_dir.open.iter().chain(ledger_dir.terminal) {
                trees.extend(at.map(|tree| repo.find(tree, status)).transpose()?.flatten());
            }
        }
        Ok(trees)
    }

    /// Whether the ledger can be listed. Until it can, nothing says that a record has no file in it.
    pub fn has_ledger_trees(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.objects(&self.ledger_trees(repo)?, 0)?.iter().all(Option::is_some))
    }

    /// What a partial clone lacks of the files that are read here: the root tree, or else the blobs.
    pub fn missing(&self, repo: &Repo) -> Result<Vec<ObjectId>> {
        let mut wanted = self.ledger_trees(repo)?;
        wanted.extend(attribute_files(repo, "", self.tree)?.into_iter().map(|(_, file)| file));
        for path in [REPOSITORY_FILE, TEAM_FILE] {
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
    /// What is wrong with the files that the default branch carries for everybody. Each is passed over, or nobody
    /// could reserve even to mend it.
    pub fn flaws(&self) -> Result<Vec<Error>> {
        let others = DefaultBranch::find(self)?.into_iter().flat_map(|default_branch| default_branch.flaws(&self.repo));
        Ok(self.settings()?.flaws.iter().cloned().chain(others).collect())
    }
}
