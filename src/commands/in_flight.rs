//! What the commands share about work in flight: fetching it, reading it, and its form in their results.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use crate::automation::forge::open_requests;
use crate::error::Result;
use crate::fetch::{AskForge, Fetcher, SideFetch};
use crate::messages::{Event, Wording, redact};
use crate::object::ObjectId;
use crate::rules::data::flight::Version;
use crate::rules::data::names::NameClash;
use crate::rules::data::record::RecordId;
use crate::rules::data::verdict::Merging;
use crate::text::rfc3339;
use crate::work::{Counted, Snapshot, WorkList};

/// The most paths that a model is given for one branch.
const MOST_PATHS_FOR_MODEL: usize = 10;

// One branch or pull request that is in flight. For a model, a pull request from a fork has only its number and paths.
#[derive(Clone, Serialize, JsonSchema)]
pub struct BranchRow {
    /// The branch's name, or `#7` for a pull request from a fork.
    pub name: String,
    author: Option<String>,
    updated_at: Option<String>,
    subject: Option<String>,
    record: Option<RecordId>,
    pull_request: Option<u64>,
    commit: Option<ObjectId>,
    /// The top of the worktree, for work that is in one of this clone's.
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<String>,
    /// Whether the pull request may have been closed, which git alone cannot tell.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_be_closed: bool,
    /// The changed files that concern this result.
    pub paths: Vec<String>,
    /// The repeated numbers and names among those files. Git would merge these without a conflict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<NameClash>,
    /// How many more such files there are.
    #[serde(skip_serializing_if = "is_zero")]
    more_paths: usize,
    #[serde(skip)]
    pub branch: Box<Version>,
    #[serde(skip)]
    pub wording: Wording,
}

pub fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl BranchRow {
    /// Describes a branch with all the files that it changes.
    pub fn new(branch: &Version, wording: &Wording) -> Self {
        Self::with_paths(branch, branch.files.iter().cloned().collect(), wording)
    }

    /// Describes a branch with the files in which it conflicts.
    pub fn in_conflict(branch: &Version, merging: Merging, wording: &Wording) -> Self {
        Self { names: merging.names, ..Self::with_paths(branch, merging.conflicts.into_iter().collect(), wording) }
    }

    /// Describes a branch with only some of its files.
    pub fn with_paths(branch: &Version, mut paths: Vec<String>, wording: &Wording) -> Self {
        let room = if wording.is_for_model() { MOST_PATHS_FOR_MODEL } else { usize::MAX };
        let more_paths = paths.split_off(paths.len().min(room)).len();
        let quotable = Some(branch).filter(|branch| wording.may_quote(branch));
        Self {
            name: branch.name.clone(),
            author: quotable.and_then(|branch| branch.authors.first()).map(|author| author.proper.name.clone()),
            updated_at: quotable.map(|branch| rfc3339(branch.updated_at)),
            subject: quotable.map(|branch| branch.subject.clone()),
            record: quotable.and_then(Version::record).cloned(),
            pull_request: branch.pull_request.map(|request| request.number),
            commit: quotable.map(|branch| branch.tip),
            worktree: branch.worktree.as_ref().map(|top| redact(&top.to_string_lossy())),
            may_be_closed: branch.pull_request.is_some_and(|request| !request.is_known_open),
            paths,
            names: Vec::new(),
            more_paths,
            branch: Box::new(branch.clone()),
            wording: wording.clone(),
        }
    }
}

// The branches and pull requests that were not looked at.
#[derive(Default, Serialize, JsonSchema)]
pub struct LeftOut {
    /// How many more branches and pull requests may be in flight, and were not judged or are not listed.
    #[serde(skip_serializing_if = "is_zero")]
    pub branches_left_out: usize,
    /// How many unmerged branches were not checked, because they have no recent commit.
    #[serde(skip_serializing_if = "is_zero")]
    pub older_branches: usize,
    /// Whether this shallow or single-branch clone has not fetched the other branches at all. `peers` does that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub branches_not_fetched: bool,
    /// The names of the first few of each kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_checked: Vec<String>,
    /// How many of `not_checked` are of the first kind.
    #[serde(skip)]
    pub unjudged_named: usize,
}

impl LeftOut {
    pub(super) fn of(work: &WorkList<'_>) -> Result<Self> {
        let older = work.older_branches()?;
        Ok(Self {
            branches_left_out: work.left_out.count,
            older_branches: older.count,
            branches_not_fetched: work.lacks_branches()?,
            not_checked: [work.left_out.names.clone(), older.names].concat(),
            unjudged_named: work.left_out.names.len(),
        })
    }
}

impl Context<'_> {
    /// Lists every piece of work as of `snapshot`. The user is warned of whatever could not be looked at.
    pub(super) fn work<'s>(&self, snapshot: &Snapshot<'s>) -> Result<WorkList<'s>> {
        let work = snapshot.work()?;
        work.problems().for_each(|cause| self.tell(Event::Trouble(cause)));
        Ok(work)
    }

    /// Fetches the work in flight that a fetch of the reservations cannot bring: the pull requests if they count, and
    /// the branches if this clone cannot take them. The branches in `also` are fetched however old they are. If that is
    /// `None`, no branch is fetched.
    pub(super) fn fetch_in_flight(&self, fetcher: &Fetcher<'_>, also: Option<BTreeSet<String>>) -> Result<()> {
        let counted = Counted::of(fetcher.checkout)?;
        let with_branches = also.is_some() && counted.branches && !fetcher.checkout.repo.takes_every_branch()?;
        if !with_branches && !counted.pull_requests {
            return Ok(());
        }
        let ask_forge: AskForge<'_> = &|refs| open_requests(fetcher.checkout, refs);
        let pull_requests = counted.pull_requests.then_some(ask_forge);
        SideFetch { fetcher, with_branches, also: also.unwrap_or_default(), pull_requests }.run()
    }

    /// Fetches as [`Self::fetch_in_flight`] does, for a command that goes on with a warning if that fails.
    pub(super) fn try_fetching_in_flight(&self, fetcher: &Fetcher<'_>, also: Option<BTreeSet<String>>) {
        if let Err(cause) = self.fetch_in_flight(fetcher, also) {
            self.tell(Event::Trouble(cause.context("other people's branches and pull requests may be out of date")));
        }
    }
}
