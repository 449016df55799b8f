//! The one list of work. Each piece appears once, with its reservation, its pushed branch or pull request, and its
//! worktree, as far as those exist.
//!
//! Making the list starts no git process in a clone with one worktree. What is slow to find out, such as a worktree's
//! uncommitted changes, is read only when somebody asks for a piece's [`Side`]s.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use chrono::Utc;
use once_cell::unsync::OnceCell;

use super::branch::CurrentBranch;
use super::local_branch::{LocalBranch, Tie};
use super::saved::{OLDER_FILE, SURVEY_FILE, saved_or};
use super::side_notes::SideNotes;
use super::sides::Side;
use super::snapshot::{NameLookup, Snapshot};
use super::survey::{Survey, Surveyor};
use crate::error::{Error, Result};
use crate::git::Scratch;
use crate::last_fetch::Merges;
use crate::object::ObjectId;
use crate::rules::data::flight::{Author, Skipped, Version};
use crate::rules::data::id_rules::IdRules;
use crate::rules::data::ownership::Viewer;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::{Reservation, State};
use crate::rules::data::view::View;
use crate::rules::flight::{is_reservation_for, reservation_for};
use crate::text::Time;
use crate::workspace::{Checkout, Enforcement};

/// One piece of work.
#[derive(Default)]
pub struct Work<'a> {
    /// Its reservation, which may have expired but has not been released.
    pub reservation: Option<Reservation>,
    /// Its branches and pull requests that are in flight. There is seldom more than one.
    pub pushed: Vec<Version>,
    /// The worktree that has it checked out.
    pub local: Option<LocalBranch<'a>>,
    /// How each of `pushed` stands to the worktree's branch.
    pub(super) ties: Vec<Option<Tie>>,
    /// The pushed versions that are current, including those of the reservation's branch that are not in flight.
    pub(super) current_pushed: OnceCell<Vec<Version>>,
    pub(super) sides: OnceCell<Vec<Side<'a>>>,
}

impl Work<'_> {
    pub fn record(&self) -> Option<&RecordId> {
        self.reservation.as_ref().map(|tip| &tip.record)
    }

    /// Whether the worktree has only an earlier state of what has been pushed.
    pub fn is_old_checkout(&self) -> bool {
        self.ties.contains(&Some(Tie::Ahead))
    }

    pub(super) fn add(&mut self, version: Version, tie: Option<Tie>) {
        self.pushed.push(version);
        self.ties.push(tie);
    }
}

/// Which kinds of pushed work one command counts.
#[derive(Clone, Copy)]
pub struct Counted {
    pub branches: bool,
    pub pull_requests: bool,
}

impl Counted {
    pub fn of(checkout: &Checkout) -> Result<Self> {
        let settings = checkout.settings()?;
        let branches = settings.branches.get()? != Enforcement::Off;
        let pull_requests = checkout.asks_for_pull_requests || (branches && settings.pull_requests.get()?);
        Ok(Self { branches, pull_requests })
    }
}

/// Every piece of work that this clone knows of.
pub struct WorkList<'a> {
    pub checkout: &'a Checkout,
    /// The work on the branch that is asking.
    pub own: Work<'a>,
    /// This clone's other worktrees, then the pushed work from the newest on, and then what is only reserved.
    pub others: Vec<Work<'a>>,
    /// The branches and pull requests that may be in flight, and were not judged.
    pub left_out: Skipped,
    /// Why the branches and pull requests could not be looked at, if that is so.
    pub failure: Option<Error>,
    /// The worktrees that could not be opened.
    pub unreadable: Vec<(PathBuf, Error)>,
    /// If the list was made for a few paths, those that other work may have changed. No other file counts as
    /// uncommitted.
    pub focus: Option<BTreeSet<String>>,
    /// The paths that such a list was made for.
    pub(super) asked: Vec<String>,
    pub(super) viewer: Viewer,
    pub(super) now: Time,
    id_rules: IdRules,
    merges: OnceCell<Merges<'a>>,
    scratch: OnceCell<Scratch>,
    /// The tree of each local branch that has a recent commit.
    pub(super) recent_trees: OnceCell<Vec<ObjectId>>,
    /// The identity that git writes in the asker's commits.
    pub(super) author: OnceCell<Option<Author>>,
}

impl<'a> Snapshot<'a> {
    /// Lists every piece of work, as seen from this snapshot's branch.
    pub fn work(&self) -> Result<WorkList<'a>> {
        WorkList::read(self.branch.clone(), &self.view, &self.viewer)
    }
}

impl<'a> WorkList<'a> {
    /// Lists the work with the reservations in `view`, as seen from `branch`. This reads only the disk.
    pub fn read(branch: CurrentBranch<'a>, view: &View, viewer: &Viewer) -> Result<Self> {
        let (mut list, pushed) = Self::begin(branch, view, viewer)?;
        list.add_worktrees(view);
        list.join(pushed, view)?;
        Ok(list)
    }

    /// Starts a list with our own work. The pushed versions that come with it have yet to be joined to it.
    pub(super) fn begin(branch: CurrentBranch<'a>, view: &View, viewer: &Viewer) -> Result<(Self, Vec<Version>)> {
        let mut list = Self::empty(branch.checkout, viewer.clone())?;
        list.own = local_work(branch, view, viewer)?;
        let pushed = list.pushed_versions().unwrap_or_else(|cause| {
            list.failure = Some(cause.context("other people's branches were not looked at"));
            Vec::new()
        });
        Ok((list, pushed))
    }

    pub(super) fn add_worktrees(&mut self, view: &View) {
        for (top, other) in self.checkout.other_worktrees().iter().filter(|(top, _)| top.exists()) {
            let read =
                |other: &'a Checkout| local_work(CurrentBranch::of(other)?, view, &other.viewer(NameLookup::CopyOnly)?);
            match other.as_ref().map_err(Error::clone).and_then(read) {
                Ok(work) => self.others.push(work),
                Err(cause) => self.unreadable.push((top.clone(), cause)),
            }
        }
    }

    /// Whether reservations are the only work that this clone knows of: `branch` has changed nothing, and there is no
    /// other worktree and no pushed work. It reads no reservation, so it is quick.
    pub fn has_only_reservations(branch: &CurrentBranch<'a>) -> Result<bool> {
        let mut list = Self::empty(branch.checkout, Viewer::default())?;
        Ok(branch.checkout.repo.git_dirs().len() == 1
            && list.pushed_versions().is_ok_and(|pushed| pushed.is_empty())
            && branch.tip()?.is_none_or(|tip| list.merges().is_ok_and(|merges| merges.has(tip)))
            && branch.on_disk()?.is_empty())
    }

    pub(super) fn empty(checkout: &'a Checkout, viewer: Viewer) -> Result<Self> {
        Ok(Self {
            checkout,
            own: Work::default(),
            others: Vec::new(),
            left_out: Skipped::default(),
            failure: None,
            unreadable: Vec::new(),
            viewer,
            now: Utc::now(),
            id_rules: checkout.id_rules()?,
            merges: OnceCell::new(),
            scratch: OnceCell::new(),
            recent_trees: OnceCell::new(),
            focus: None,
            asked: Vec::new(),
            author: OnceCell::new(),
        })
    }

    /// Returns what is known of the targets and the remote's branches, including those in the side store.
    pub fn merges(&self) -> Result<&Merges<'a>> {
        self.merges.get_or_try_init(|| Merges::of(self.checkout.reading_side_store()?))
    }

    /// Returns the temporary repository in which this list's merges are made.
    pub(super) fn scratch(&self) -> Result<&Scratch> {
        self.scratch.get_or_try_init(|| Scratch::over(&self.merges()?.checkout.repo))
    }

    pub(super) fn surveyor(&self) -> Result<Surveyor<'_, 'a>> {
        Ok(Surveyor { merges: self.merges()?, id_rules: self.id_rules.clone(), now: self.now })
    }

    /// Lists the branches and pull requests in flight that count, and notes how many were left out.
    pub(super) fn pushed_versions(&mut self) -> Result<Vec<Version>> {
        let counted = Counted::of(self.checkout)?;
        if !counted.branches && !counted.pull_requests {
            return Ok(Vec::new());
        }
        let Survey { mut versions, branches_left_out, requests_left_out, .. } =
            saved_or(self.checkout, SURVEY_FILE, |last| self.surveyor()?.survey(last))?;
        if counted.branches {
            self.left_out = branches_left_out;
        } else {
            versions.retain(|version| version.pull_request.is_some());
        }
        if counted.pull_requests {
            self.left_out.count += requests_left_out.count;
            self.left_out.names.extend(requests_left_out.names);
        } else {
            versions.retain(|version| !version.is_from_fork);
            versions.iter_mut().for_each(|version| version.pull_request = None);
        }
        Ok(versions)
    }

    /// Whether this is a shallow or single-branch clone that has never looked for the other branches.
    pub fn lacks_branches(&self) -> Result<bool> {
        let counts_them = self.failure.is_none() && Counted::of(self.checkout)?.branches;
        Ok(counts_them
            && !self.checkout.repo.is_local_only()?
            && !self.checkout.repo.takes_every_branch()?
            && !SideNotes::read(self.checkout)?.has_branches)
    }

    /// Finds the unmerged branches that are too old to be in flight, apart from those that count for another reason.
    pub fn older_branches(&self) -> Result<Skipped> {
        if self.failure.is_some() || !Counted::of(self.checkout)?.branches {
            return Ok(Skipped::default());
        }
        let mut older: Skipped = saved_or(self.checkout, OLDER_FILE, |_| self.surveyor()?.older_branches())?;
        let reserved = self.all().filter_map(|work| work.reservation.as_ref()?.claim()?.details.branch.as_ref());
        let counted: HashSet<&String> =
            reserved.filter(|branch| !branch.is_on_fork).map(|branch| &branch.name).collect();
        older.count -= older.names.extract_if(.., |name| counted.contains(name)).count();
        Ok(older)
    }

    /// Puts each pushed version with the worktree or the reservation that it belongs to, and adds the rest of the work.
    pub(super) fn join(&mut self, pushed: Vec<Version>, view: &View) -> Result<()> {
        let in_worktrees: Vec<Reservation> = self.all().filter_map(|work| work.reservation.clone()).collect();
        let is_open = |tip: &&Reservation| tip.open_claim().is_some() && tip.state(self.now) != State::Released;
        let is_elsewhere = |tip: &&Reservation| in_worktrees.iter().all(|other| other.record != tip.record);
        let open: Vec<&Reservation> = view.reservations.values().filter(is_open).filter(is_elsewhere).collect();

        for mut version in pushed {
            let named_by = reservation_for(&version, &open, self.now);
            version.reserved_as = named_by.map(|tip| tip.record.clone());
            let tied = self.worktree_of(&version)?;
            // A reservation names only a branch. If a worktree has the reservation, its commits must agree too.
            let of_worktree = match tied {
                Some((at, _)) => self.all().nth(at).and_then(|work| work.reservation.as_ref()),
                None => in_worktrees.iter().find(|tip| {
                    tip.claim().is_some_and(|claim| claim.details.branch.is_none()) && is_reservation_for(tip, &version)
                }),
            };
            if let Some(tip) = of_worktree.filter(|tip| tip.state(self.now) != State::Released) {
                version.reserved_as = Some(tip.record.clone());
            }

            let is_mine = self.is_mine(&version)?;
            let is_unchanged_here =
                || self.own.local.iter().all(|local| local.branch.on_disk().is_ok_and(<[_]>::is_empty));
            let is_own_work = match tied {
                Some((0, Tie::Outdated)) => true,
                Some((0, Tie::Rewritten)) => is_mine,
                Some((0, Tie::Ahead)) => is_mine && is_unchanged_here(),
                // Whatever else has been added to our branch is other work, and can conflict with ours.
                _ => false,
            };
            let (work, tie) = match tied {
                Some((_, tie)) if is_own_work => (&mut self.own, Some(tie)),
                // Whatever is done to a colleague's branch in a worktree, their own version stays in flight.
                Some((at @ 1.., Tie::Outdated)) if !is_mine => (&mut self.others[at - 1], Some(Tie::Rewritten)),
                Some((at @ 1.., tie)) => (&mut self.others[at - 1], Some(tie)),
                _ => {
                    let has_it = |work: &Work<'_>| named_by.is_some_and(|tip| work.record() == Some(&tip.record));
                    let at = self.others.iter().position(has_it).unwrap_or(self.others.len());
                    self.others.resize_with(self.others.len().max(at + 1), Work::default);
                    (&mut self.others[at], None)
                }
            };
            if work.reservation.is_none() {
                work.reservation = named_by.cloned();
            }
            work.add(version, tie);
        }

        let listed: HashSet<RecordId> = self.all().filter_map(|work| work.record().cloned()).collect();
        let own_branch = self.own.local.as_ref().and_then(|local| local.pushed_as.as_ref());
        let is_for_own_branch = |tip: &Reservation| {
            let branch = tip.claim().and_then(|claim| claim.details.branch.as_ref());
            self.viewer.is_this_copy(tip) && branch.is_some_and(|branch| Some(&branch.name) == own_branch)
        };
        for tip in
            view.reservations.values().filter(|tip| tip.is_held(self.now) || tip.left_unmerged(self.now).is_some())
        {
            if !listed.contains(&tip.record) && !is_for_own_branch(tip) {
                self.others.push(Work { reservation: Some(tip.clone()), ..Work::default() });
            }
        }
        Ok(())
    }

    /// Finds the worktree whose branch is the same work as `pushed`, by its position in [`Self::all`].
    fn worktree_of(&self, pushed: &Version) -> Result<Option<(usize, Tie)>> {
        let mut found = None;
        for (at, local) in self.all().map_while(|work| work.local.as_ref()).enumerate() {
            match local.tie_to(pushed, self)? {
                Some(Tie::Outdated) => return Ok(Some((at, Tie::Outdated))),
                tie => found = found.or(tie.map(|tie| (at, tie))),
            }
        }
        Ok(found)
    }

    /// Lists the errors that kept some work out of this list.
    pub fn problems(&self) -> impl Iterator<Item = Error> {
        let of_worktree = |(_, cause): &(PathBuf, Error)| cause.clone().context("a worktree was not looked at");
        self.failure.iter().cloned().chain(self.unreadable.iter().map(of_worktree))
    }

    /// Lists every piece of work, starting with our own.
    pub fn all(&self) -> impl Iterator<Item = &Work<'a>> {
        [&self.own].into_iter().chain(&self.others)
    }

    /// Lists every branch and pull request in flight: the branches from the newest on, and then the forks by number.
    pub fn pushed(&self) -> Vec<&Version> {
        let mut pushed: Vec<&Version> = self.all().flat_map(|work| &work.pushed).collect();
        pushed.sort_by_key(|version| {
            let number = version.pull_request.filter(|_| version.is_from_fork).map(|request| request.number);
            (version.is_from_fork, std::cmp::Reverse((number, version.updated_at)), &version.name)
        });
        pushed
    }

    pub(super) fn id_rules(&self) -> &IdRules {
        &self.id_rules
    }
}

/// Describes the work that a worktree has checked out. `viewer` has that worktree's key.
fn local_work<'a>(branch: CurrentBranch<'a>, view: &View, viewer: &Viewer) -> Result<Work<'a>> {
    Ok(Work {
        reservation: branch.hold(view, viewer)?.cloned(),
        local: Some(LocalBranch::of(branch, view)?),
        ..Work::default()
    })
}
