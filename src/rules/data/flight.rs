//! Work in flight: a branch or a pull request that has recent changes which no target branch has taken.
//!
//! Such work is only advice. Nobody has to agree on it, and it plays no part in deciding who wins a reservation.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::holder::{Holder, is_machine, is_updating_bot};
use super::names::Additions;
use super::outline::{Outline, touches};
use super::record::RecordId;
use super::verdict::Gap;
use crate::object::{ObjectId, Signature};
use crate::text::Time;

/// How the names of branches that are nobody's work begin. They are the reservations, the Go tool's status, and the
/// copies of other work that merge queues make.
const NOT_WORK: [&str; 7] = [
    "abcd-reserved/",
    "abcd-status/",
    "gh-readonly-queue/",
    "mergify/merge-queue/",
    "trunk-merge/",
    "trunk-temp/",
    "gtmq_",
];

/// How the names of the branches of dependency bots and release bots begin.
const BOT_BRANCHES: [&str; 4] = ["dependabot/", "renovate/", "release-please--", "changeset-release/"];

/// Whether a branch of this name can be somebody's work at all.
pub fn may_be_work(name: &str) -> bool {
    name != "gh-pages" && !NOT_WORK.iter().any(|start| name.starts_with(start))
}

/// A pull request that a piece of work is in.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    /// Whether the forge has said that it is open. Git alone cannot tell an open request from a closed one.
    pub is_known_open: bool,
}

/// A person who wrote commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Author {
    /// Their name and address, as the default branch's `.mailmap` has them.
    pub proper: Signature,
    /// Their name and address in a commit.
    pub written: Signature,
}

impl Author {
    /// Whether the two are probably one person.
    pub fn resembles(&self, other: &Self) -> bool {
        self.proper.resembles(&other.proper) || self.written.resembles(&other.written)
    }

    /// Whether this person reserves under the name `holder`.
    pub fn goes_by(&self, holder: &Holder) -> bool {
        holder.is_login_of(&self.proper) || holder.is_login_of(&self.written)
    }

    pub fn is_machine(&self) -> bool {
        is_machine(&self.proper.name, &self.proper.email)
    }
}

/// One state of a piece of work: a pushed branch, a pull request, or a worktree's files. Its name, subject, authors and
/// files may be other people's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    /// The branch's name. A pull request from a fork is named for its number, as in `#7`.
    pub name: String,
    pub pull_request: Option<PullRequest>,
    /// Whether this is a pull request that no branch of the remote has. Anybody can have opened it.
    pub is_from_fork: bool,
    /// The top of the worktree, if this version is in one.
    #[serde(skip)]
    pub worktree: Option<PathBuf>,
    /// The ticket that the work is named for.
    pub ticket: Option<RecordId>,
    /// The reservation that is for this branch. It may have expired, but has not been released.
    #[serde(skip)]
    pub reserved_as: Option<RecordId>,
    /// The name of the branch that the work is to be merged into.
    pub target: String,
    /// The newest commit.
    pub tip: ObjectId,
    /// The commits that the target lacks, starting with the newest. Only a worktree's version can have none.
    pub commits: Vec<ObjectId>,
    pub updated_at: Time,
    /// The subject of the newest commit.
    pub subject: String,
    /// The different people who wrote the commits, starting with the latest. For a pushed branch, that leaves out the
    /// commits of any branch that it is stacked on.
    pub authors: Vec<Author>,
    /// Who wrote the first of those commits. The work is theirs, whoever has added a fix since.
    pub began_by: Option<Author>,
    /// The author date of that commit, which a rebase keeps.
    pub began_at: Time,
    /// The files that the work changes, and that the target does not have in the same state.
    pub files: Arc<BTreeSet<String>>,
    /// What a merge needs to know of this version, or why none can be made.
    pub outline: Result<Arc<Outline>, Gap>,
}

/// Some branches and pull requests that were not looked at.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Skipped {
    pub count: usize,
    /// The names of the first few, as far as they are known.
    pub names: Vec<String>,
}

impl Skipped {
    const MOST_NAMED: usize = 10;

    pub fn add(&mut self, name: &str) {
        self.count += 1;
        if self.names.len() < Self::MOST_NAMED {
            self.names.push(name.to_owned());
        }
    }
}

impl Version {
    /// Describes a version of which nothing but its newest commit is known.
    pub fn unread(tip: ObjectId) -> Self {
        Self {
            name: String::new(),
            pull_request: None,
            is_from_fork: false,
            worktree: None,
            ticket: None,
            reserved_as: None,
            target: String::new(),
            tip,
            commits: Vec::new(),
            updated_at: Time::default(),
            subject: String::new(),
            authors: Vec::new(),
            began_by: None,
            began_at: Time::default(),
            files: Arc::default(),
            outline: Err(Gap::CannotMerge),
        }
    }

    /// Returns this version as one that has no commit of its own, and changes nothing.
    pub fn without_changes(self) -> Self {
        let empty = |outline: Arc<Outline>| {
            Arc::new(Outline { reach: BTreeSet::new(), added: Additions::default(), ..(*outline).clone() })
        };
        Self { commits: Vec::new(), files: Arc::default(), outline: self.outline.map(empty), ..self }
    }

    /// Lists the unmerged commits that `other` has too, newest first.
    pub fn shared_with(&self, other: &Self) -> Vec<ObjectId> {
        let theirs: HashSet<&ObjectId> = other.commits.iter().collect();
        self.commits.iter().copied().filter(|commit| theirs.contains(commit)).collect()
    }

    /// Whether the two are known to be for different targets, and so never merge with each other.
    pub fn has_other_target_than(&self, other: &Self) -> bool {
        self.target != other.target && !self.target.is_empty() && !other.target.is_empty()
    }

    /// Returns the id to show for the work: its reservation's, or else the ticket that it is named for.
    pub fn record(&self) -> Option<&RecordId> {
        self.reserved_as.as_ref().or(self.ticket.as_ref())
    }

    /// Whether the work is for `record`, by its name or by its reservation.
    pub fn is_for(&self, record: &RecordId) -> bool {
        self.ticket.as_ref() == Some(record) || self.reserved_as.as_ref() == Some(record)
    }

    /// Whether the work changes the file `path`, or any file in the directory `path`.
    pub fn changes(&self, path: &str) -> bool {
        touches(&self.files, path)
    }

    /// Whether this is a bot's routine update, by the branch's name or by its first author.
    pub fn is_bots_update(&self) -> bool {
        self.is_named_by_bot() || self.began_by.as_ref().is_some_and(|author| is_updating_bot(&author.proper.name))
    }

    /// Whether the branch has the name that a dependency bot or a release bot would give it.
    pub fn is_named_by_bot(&self) -> bool {
        BOT_BRANCHES.iter().any(|start| self.name.starts_with(start))
    }
}
