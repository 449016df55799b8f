//! What the commands share about work in flight: fetching it, reading it, and its form in their results.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::context::Context;
use crate::act::Session;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::record::RecordId;
use crate::claim::data::view::View;
use crate::error::Result;
use crate::flight::{AskForge, Counted, InFlight, SideFetch};
use crate::forge::open_requests;
use crate::object::ObjectId;
use crate::report::{Event, Wording};
use crate::text::rfc3339;
use crate::view::Fetcher;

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
    /// Whether the pull request may have been closed, which git alone cannot tell.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_be_closed: bool,
    /// The changed files that concern this result.
    pub paths: Vec<String>,
    /// How many more such files there are.
    #[serde(skip_serializing_if = "is_zero")]
    more_paths: usize,
    #[serde(skip)]
    pub branch: Box<BranchInFlight>,
    #[serde(skip)]
    pub wording: Wording,
}

pub fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl BranchRow {
    /// Describes a branch with all the files that it changes.
    pub fn new(branch: &BranchInFlight, wording: &Wording) -> Self {
        Self::with_paths(branch, branch.files.iter().cloned().collect(), wording)
    }

    /// Describes a branch with only some of its files.
    pub fn with_paths(branch: &BranchInFlight, mut paths: Vec<String>, wording: &Wording) -> Self {
        let room = if wording.is_for_model() { MOST_PATHS_FOR_MODEL } else { usize::MAX };
        let more_paths = paths.split_off(paths.len().min(room)).len();
        let quotable = Some(branch).filter(|branch| wording.may_quote(branch));
        Self {
            name: branch.name.clone(),
            author: quotable.and_then(|branch| branch.authors.first()).map(|author| author.name.clone()),
            updated_at: quotable.map(|branch| rfc3339(branch.updated_at)),
            subject: quotable.map(|branch| branch.subject.clone()),
            record: quotable.and_then(BranchInFlight::record).cloned(),
            pull_request: branch.pull_request.map(|request| request.number),
            commit: quotable.and_then(BranchInFlight::tip),
            may_be_closed: branch.pull_request.is_some_and(|request| !request.is_known_open),
            paths,
            more_paths,
            branch: Box::new(branch.clone()),
            wording: wording.clone(),
        }
    }
}

impl Context<'_> {
    /// Finds the work in flight, as last fetched. If that fails, the user is warned and nothing counts.
    pub(super) fn in_flight(&self, view: &View) -> Result<InFlight> {
        Ok(InFlight::read(self.checkout()?, view, self.asks_for_pull_requests).unwrap_or_else(|cause| {
            self.tell(Event::Trouble(cause.context("other people's branches were not looked at")));
            InFlight::default()
        }))
    }

    /// Fetches the work in flight that a fetch of the reservations cannot bring: the pull requests if they count, and
    /// the branches if this clone cannot take them. The branches in `also` are fetched however old they are.
    pub(super) fn fetch_in_flight(&self, fetcher: &Fetcher<'_>, also: BTreeSet<String>) {
        self.fetch_to_side_store(fetcher, Some(also));
    }

    /// Fetches the pull requests, if they count.
    pub(super) fn fetch_pull_requests(&self, session: &Session<'_>) {
        if Counted::of(session.checkout(), self.asks_for_pull_requests).is_ok_and(|counted| counted.pull_requests) {
            self.fetch_to_side_store(&session.fetcher, None);
            session.forget_in_flight();
        }
    }

    /// Fetches to the side store. With no `branches`, it fetches none at all. A failure is only a warning.
    fn fetch_to_side_store(&self, fetcher: &Fetcher<'_>, branches: Option<BTreeSet<String>>) {
        let fetch = || -> Result<()> {
            let counted = Counted::of(fetcher.checkout, self.asks_for_pull_requests)?;
            let with_branches = branches.is_some() && counted.branches && !fetcher.can_fetch_all_branches()?;
            if !with_branches && !counted.pull_requests {
                return Ok(());
            }
            let ask_forge: AskForge<'_> = &|refs| open_requests(fetcher.checkout, refs);
            let pull_requests = counted.pull_requests.then_some(ask_forge);
            SideFetch { fetcher, with_branches, also: branches.unwrap_or_default(), pull_requests }.run()
        };
        if let Err(cause) = fetch() {
            self.tell(Event::Trouble(cause.context("other people's branches and pull requests may be out of date")));
        }
    }
}
