//! Origin's default branch as last fetched: the ledger's folders, and the settings that it carries.

use std::collections::{BTreeMap, HashSet};

use super::settings::{REPOSITORY_FILE, Settings};
use crate::claim::closing::{Closing, closed_by};
use crate::claim::generated::Generated;
use crate::claim::lease::GRACE;
use crate::claim::path::RepoPath;
use crate::claim::record::RecordId;
use crate::claim::view::Filed;
use crate::error::{Code, Error, Result};
use crate::git::{Commit, Kind, ObjectId, Repo};
use crate::text::Time;

pub const TRACKING: &str = "refs/remotes/origin/";
const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];
const ATTRIBUTES: &str = ".gitattributes";
/// The largest ledger, settings or attributes file that is read.
pub const FILE_LIMIT: usize = 1 << 20;
/// The most commits that are searched for closing words.
const SEARCH_LIMIT: usize = 10_000;

/// How many older commits in a row that search goes past. A rebase can date a commit before its parent.
const OLD_COMMITS_PASSED: usize = 32;
const LEDGER_TOP: &str = ".abcd";

/// One kind of record in the ledger. A file's folder is its status.
pub struct Shelf {
    pub kind: &'static str,
    pub dir: &'static str,
    pub open: &'static [&'static str],
    /// The first is where landed work goes.
    pub terminal: &'static [&'static str],
}

pub const ISSUES: Shelf =
    Shelf { kind: "iss", dir: ".abcd/work/issues", open: &["open"], terminal: &["resolved", "wontfix"] };
pub const INTENTS: Shelf = Shelf {
    kind: "itd",
    dir: ".abcd/development/intents",
    open: &["drafts", "planned", "disciplines"],
    terminal: &["shipped", "superseded"],
};
pub const SPECS: Shelf = Shelf { kind: "spc", dir: ".abcd/development/specs", open: &["open"], terminal: &["closed"] };

impl Shelf {
    pub fn of(record: &RecordId) -> &'static Self {
        if record.is_issue() { &ISSUES } else { &INTENTS }
    }

    /// The files named `<id>[-<slug>].md` under the root tree `tree`, by canonical id, the terminal
    /// ones last. `only` spares the work of listing other numbers.
    pub fn files(&self, repo: &Repo, tree: ObjectId, only: Option<&str>) -> Result<Vec<(String, Filed)>> {
        let mut found = Vec::new();
        let Some(dir) = repo.find(tree, self.dir)? else { return Ok(found) };
        for &status in self.open.iter().chain(self.terminal) {
            let Some(folder) = repo.find(dir, status)? else { continue };
            repo.each_entry(folder, |entry| {
                let name = String::from_utf8_lossy(entry.name);
                if entry.is_file()
                    && only.is_none_or(|number| name.contains(number))
                    && let Some(id) = self.id_in(&name)
                {
                    let path = format!("{}/{status}/{name}", self.dir);
                    found.push((id, Filed { status, terminal: self.terminal.contains(&status), path, blob: entry.id }));
                }
            })?;
        }
        Ok(found)
    }

    /// One record's file under `tree`. Filed as both open and terminal, it is terminal.
    pub fn file_of(repo: &Repo, tree: ObjectId, record: &RecordId) -> Result<Option<Filed>> {
        let files = Self::of(record).files(repo, tree, Some(record.number()))?;
        Ok(files.into_iter().rfind(|(id, _)| id == record.as_str()).map(|(_, file)| file))
    }

    fn id_in(&self, file_name: &str) -> Option<String> {
        let stem = file_name.strip_suffix(".md")?;
        let end = stem.match_indices('-').nth(1).map_or(stem.len(), |(at, _)| at);
        crate::claim::record::canonical(&stem[..end], self.kind)
    }
}

pub struct Trunk {
    pub name: String,
    pub commit: ObjectId,
    pub tree: ObjectId,
}

impl Trunk {
    pub fn find(repo: &Repo) -> Result<Option<Self>> {
        let head = repo.symbolic_target(&format!("{TRACKING}HEAD"))?;
        for name in head.as_deref().and_then(|target| target.strip_prefix(TRACKING)).into_iter().chain(USUAL_NAMES) {
            if let Some(commit) = repo.resolve(&format!("{TRACKING}{name}"))? {
                return Ok(repo.commit(commit)?.map(|read| Self { name: name.to_owned(), commit, tree: read.tree }));
            }
        }
        Ok(None)
    }

    pub fn require(repo: &Repo) -> Result<Self> {
        Self::find(repo)?.ok_or_else(|| {
            Error::new(Code::Ledger, "origin's default branch is not known in this clone", Self::HOW_TO_FIND)
        })
    }

    pub const HOW_TO_FIND: &str = "once origin has a default branch, run `git fetch origin && git remote set-head origin --auto` \
                                   (in a single-branch clone, `git remote set-branches --add origin <its name>` first)";

    pub fn refspec(&self) -> String {
        format!("+refs/heads/{0}:{TRACKING}{0}", self.name)
    }

    /// The issues and intents, or just one. A record that is filed as both open and terminal is terminal.
    pub fn ledger(&self, repo: &Repo, only: Option<&RecordId>) -> Result<BTreeMap<RecordId, Filed>> {
        let mut ledger = BTreeMap::new();
        for shelf in only.map_or_else(|| vec![&ISSUES, &INTENTS], |record| vec![Shelf::of(record)]) {
            let files = shelf.files(repo, self.tree, only.map(RecordId::number))?;
            ledger.extend(files.into_iter().filter_map(|(id, filed)| Some((RecordId::parse(&id)?, filed))));
        }
        Ok(ledger)
    }

    /// `None` for a file that is absent, or that a partial clone has not fetched.
    pub fn file(&self, repo: &Repo, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = repo.find(self.tree, path)? else { return Ok(None) };
        match repo.object(id, FILE_LIMIT)?.filter(|object| object.kind == Kind::Blob) {
            Some(object) if object.data.is_none() => Err(Error::new(
                Code::BadConfig,
                format!("{path} on origin/{} is larger than 1 MiB", self.name),
                "shorten that file",
            )),
            object => Ok(object.and_then(|object| object.data)),
        }
    }

    pub fn attributes(&self, repo: &Repo) -> Result<Vec<u8>> {
        Ok(self.file(repo, ATTRIBUTES)?.unwrap_or_default())
    }

    /// A pattern may match a directory, and says nothing then of what is in it. Those among `paths` are left out.
    pub fn generated<'a>(&self, repo: &Repo, paths: impl Iterator<Item = &'a RepoPath>) -> Result<Generated> {
        let mut generated = Generated::parse(&self.attributes(repo)?);
        for path in paths.map(RepoPath::as_str) {
            if generated.contains(path)
                && let Some(id) = repo.find(self.tree, path)?
                && repo.object(id, 0)?.is_some_and(|object| object.kind == Kind::Tree)
            {
                generated.directories.insert(path.to_owned());
            }
        }
        Ok(generated)
    }

    pub fn max_live(&self, repo: &Repo) -> Result<Option<usize>> {
        let bytes = self.file(repo, REPOSITORY_FILE)?.unwrap_or_default();
        Settings::parse(&format!("{REPOSITORY_FILE} on origin/{}", self.name), &bytes)?.max_live()
    }

    /// Passes each commit made from `since` on to `visit`. The walk ends a little after the commits get
    /// older, so its cost does not grow with the repository's age.
    fn each_since(
        &self,
        repo: &Repo,
        since: Time,
        mut visit: impl FnMut(ObjectId, &Commit, Time) -> Result<()>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        let mut queue = std::collections::VecDeque::from([self.commit]);
        let mut old_in_a_row = 0;
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < SEARCH_LIMIT) {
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
        Ok(())
    }

    /// The latest commit that closes each record, of those made from `since` until `now`.
    pub fn closings(&self, repo: &Repo, since: Time, now: Time) -> Result<BTreeMap<RecordId, Closing>> {
        let mut closings: BTreeMap<RecordId, Closing> = BTreeMap::new();
        self.each_since(repo, since, |id, commit, at| {
            for record in closed_by(&String::from_utf8_lossy(&commit.message)) {
                if at <= now + GRACE && closings.get(&record).is_none_or(|later| later.at < at) {
                    closings.insert(record, Closing { commit: id, at });
                }
            }
            Ok(())
        })?;
        Ok(closings)
    }

    /// Whether a commit made from `since` on has the record in a terminal folder, or moves it out of one.
    pub fn was_finished(&self, repo: &Repo, record: &RecordId, since: Time) -> Result<bool> {
        let mut finished = false;
        self.each_since(repo, since, |_, commit, _| {
            let parent = commit.parents.first().map(|&id| repo.commit(id)).transpose()?.flatten();
            for tree in parent.iter().chain([commit]).map(|commit| commit.tree) {
                finished |= Shelf::file_of(repo, tree, record)?.is_some_and(|file| file.terminal);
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
        for shelf in [ISSUES, INTENTS, SPECS] {
            let mut at = Some(top);
            for segment in shelf.dir.split('/').skip(1) {
                at = at.map(|tree| repo.find(tree, segment)).transpose()?.flatten();
                trees.extend(at);
            }
            for status in shelf.open.iter().chain(shelf.terminal) {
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
        for path in [ATTRIBUTES, REPOSITORY_FILE] {
            wanted.extend(repo.find(self.tree, path)?);
        }
        for shelf in [ISSUES, INTENTS, SPECS] {
            wanted.extend(shelf.files(repo, self.tree, None)?.iter().map(|(_, filed)| filed.blob));
        }
        let present = repo.objects(&wanted, 0)?;
        Ok(wanted.into_iter().zip(present).filter(|(_, object)| object.is_none()).map(|(id, _)| id).collect())
    }
}
