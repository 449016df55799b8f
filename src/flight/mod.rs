//! Work in flight: the branches and pull requests that people are working on, whether or not they have reserved them.
//!
//! `survey` looks through the remote's branches on the disk, and finds those with recent, unmerged changes. That is too
//! slow for the edit hook, so `saved` keeps the result until one of its inputs changes. [`InFlight`] is what commands
//! use, and the rules that it applies are in `claim/rules/flight.rs`.
//!
//! In a full clone, the fetch of the reservations brings the branches too. `side_fetch` brings pull requests, and the
//! branches of a shallow or single-branch clone, to the side store. It is the only code here that uses the network,
//! with `downloader` to keep it within limits. `pull_requests` reads the refs that forges publish, and
//! `known_history` and `dates` read the commits themselves.

mod dates;
mod downloader;
mod known_history;
mod pull_requests;
mod saved;
mod side_fetch;
mod survey;

pub use self::pull_requests::{AskForge, OpenRequest, RequestRefs};
pub use self::saved::take_stamps;
pub use self::side_fetch::{SideFetch, remove_fetched_work};
pub use self::survey::{MOST_BRANCHES, MOST_PULL_REQUESTS, name_filter, place};
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::ownership::Viewer;
use crate::claim::data::record::RecordId;
use crate::claim::data::view::View;
use crate::claim::rules::flight::{Asker, OwnWork, match_with_reservations};
use crate::error::Result;
use crate::git::Remote;
use crate::local::identity::author;
use crate::local::{Checkout, Enforcement};
use crate::object::ObjectId;
use crate::view::Merges;
use crate::work::{CurrentBranch, Piece};

/// Which kinds of work one command counts.
#[derive(Clone, Copy)]
pub struct Counted {
    pub branches: bool,
    pub pull_requests: bool,
}

impl Counted {
    /// Reads the settings. `--pull-requests` sets `asks_for_pull_requests`, which counts those whatever is set.
    pub fn of(checkout: &Checkout, asks_for_pull_requests: bool) -> Result<Self> {
        let settings = checkout.settings()?;
        let branches = settings.branches.get()? != Enforcement::Off;
        Ok(Self { branches, pull_requests: asks_for_pull_requests || (branches && settings.pull_requests.get()?) })
    }
}

/// The work that is in flight, according to the disk.
#[derive(Clone, Default)]
pub struct InFlight {
    /// The branches, newest first. Pull requests from forks follow, with the highest number first.
    pub branches: Vec<BranchInFlight>,
    /// How many more branches and pull requests may be in flight, and were not judged.
    pub left_out: usize,
}

impl InFlight {
    /// Finds the work in flight, and matches it with the reservations in `view`.
    pub fn read(checkout: &Checkout, view: &View, asks_for_pull_requests: bool) -> Result<Self> {
        let counted = Counted::of(checkout, asks_for_pull_requests)?;
        if !counted.branches && !counted.pull_requests {
            return Ok(Self::default());
        }
        let survey = saved::current_survey(checkout)?;
        let mut in_flight = Self { branches: survey.branches, left_out: 0 };
        if counted.branches {
            in_flight.left_out += survey.branches_left_out;
        } else {
            in_flight.branches.retain(|branch| branch.pull_request.is_some());
        }
        if counted.pull_requests {
            in_flight.left_out += survey.requests_left_out;
        } else {
            in_flight.branches.retain(|branch| !branch.is_from_fork);
            in_flight.branches.iter_mut().for_each(|branch| branch.pull_request = None);
        }
        match_with_reservations(&mut in_flight.branches, view, chrono::Utc::now());
        Ok(in_flight)
    }

    /// Lists the work that `matters`, and that is neither on the branch `own` nor stacked with it.
    pub fn rivals_of(
        &self,
        own: &CurrentBranch<'_>,
        view: &View,
        matters: impl Fn(&BranchInFlight) -> bool,
    ) -> Result<Vec<&BranchInFlight>> {
        if !self.branches.iter().any(&matters) {
            return Ok(Vec::new());
        }
        let mut rivals = self.own_work(own, view)?.rivals(&self.branches);
        rivals.retain(|branch| matters(branch));
        Ok(rivals)
    }

    /// Gathers what tells the work on the branch `own` from its rivals. This starts no git process.
    fn own_work(&self, own: &CurrentBranch<'_>, view: &View) -> Result<OwnWork> {
        let checkout = own.checkout;
        let with_side_store = checkout.reading_side_store()?;
        let merges = Merges::of(with_side_store.as_ref().unwrap_or(checkout))?;
        let unmerged_commits = |tip: Option<ObjectId>| {
            let placed = tip.and_then(|tip| survey::place(&merges, tip));
            Vec::from_iter(placed.iter().flat_map(|placed| &placed.commits).map(|commit| commit.id))
        };

        let mut work = OwnWork { commits: unmerged_commits(own.tip()?), ..OwnWork::default() };
        if let Some((remote, name)) = own.destination(view)? {
            work.pushed = checkout.repo.resolve(&remote.tracking(&name))?;
            work.branch = Some(name).filter(|_| checkout.remote().is_ok_and(|shared| *shared == remote));
        }
        for branch in self.branches.iter().filter(|_| !work.commits.is_empty()) {
            let local_tip = checkout.repo.resolve(&Remote::head(&branch.name))?;
            if local_tip != branch.tip() && unmerged_commits(local_tip).iter().any(|id| work.commits.contains(id)) {
                work.local_stack.push(branch.name.clone());
            }
        }
        Ok(work)
    }

    /// Finds the branch that keeps `viewer` from reserving `record` for the work on `own`, if `abcd.branches` is
    /// `refuse` and there is such a branch.
    pub fn blocking(
        &self,
        record: &RecordId,
        own: &CurrentBranch<'_>,
        view: &View,
        viewer: &Viewer,
    ) -> Result<Option<&BranchInFlight>> {
        if own.checkout.settings()?.branches.get()? != Enforcement::Refuse {
            return Ok(None);
        }
        let rivals = self.rivals_of(own, view, |branch| branch.is_for(record))?;
        Ok(asker(own.checkout, viewer)?.blocking_branch(record, &rivals, view, chrono::Utc::now()))
    }
}

/// Describes the person at `checkout`, for the rules that ask whose a branch is.
pub fn asker<'v>(checkout: &Checkout, viewer: &'v Viewer) -> Result<Asker<'v>> {
    Ok(Asker { viewer, author: author(checkout.repo.config()?) })
}

/// Prepares a branch for trial merges. Returns `None` if none can be made with it.
pub fn piece_of<'a>(merges: &Merges<'_>, branch: &BranchInFlight) -> Option<Piece<'a>> {
    let tip = branch.tip().filter(|_| branch.unmergeable.is_none())?;
    Piece::of_branch(merges, tip, merges.targets().find(|target| target.name == branch.target))
}

/// Prepares the commit `tip` for trial merges, with whichever target it seems to be for.
pub fn piece_at<'a>(merges: &Merges<'_>, tip: ObjectId) -> Option<Piece<'a>> {
    Piece::of_branch(merges, tip, survey::place(merges, tip).map(|placed| placed.target))
}
