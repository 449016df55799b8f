//! Fetching the reservations and the default branch from the remote.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use chrono::Utc;

use crate::error::{Code, Error, Result};
use crate::git::{Fetch, FetchedRef, Network, NetworkError, Notice, Remote, Repo};
use crate::last_fetch::{DefaultBranch, Scope, freshness, history, sorted_by_record};
use crate::object::ObjectId;
use crate::rules::data::branch::is_branch_name;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::View;
use crate::sys::lock::Access;
use crate::sys::process;
use crate::text::{Time, quoted};
use crate::workspace::{Checkout, Enforcement};

/// How many times a partial clone asks for missing objects. A treeless clone needs its trees before it can name the
/// blobs.
const OBJECT_ROUNDS: usize = 2;

/// What a fetch is to bring, besides the reservations and the default branch.
#[derive(Clone, Copy, Default)]
pub struct Wants<'w> {
    /// The records for which a closing commit is looked for, as in [`Scope::All`].
    pub records: &'w [RecordId],
    /// Whether the branches of lanes are fetched.
    pub lanes: bool,
    pub branches: OtherBranches,
}

/// Whether a fetch brings other people's branches. It never does if `abcd.branches` is off, or if the clone is meant to
/// stay small.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OtherBranches {
    #[default]
    No,
    /// A failure to bring them is only a warning.
    IfPossible,
    Required,
}

/// What one fetch saw on the remote.
pub(super) struct Downloaded {
    pub refs: Vec<FetchedRef>,
    /// Whether `refs` has every branch of the remote.
    pub has_all_branches: bool,
    pub began: Time,
}

/// Gives one worktree its connection to the remote, and its locks. Its own methods never push, so it needs no holder's
/// name. Callers push through `network`.
pub struct Fetcher<'a> {
    pub checkout: &'a Checkout,
    pub network: Network<'a>,
    /// Whether a fetch is also noted in the work tree for the Go tool, if the repository has a ledger.
    pub writes_in_work_tree: bool,
    /// The branches that were asked for by name, and that the remote has turned out to lack.
    pub(super) missing: RefCell<Vec<String>>,
    /// The tip of each ordinary branch, if the last call to the remote was a fetch that brought them all.
    pub(super) all_branches: RefCell<Option<HashMap<String, ObjectId>>>,
    /// Whether the remote's HEAD is at another commit than the branch that this clone takes for the default. It is
    /// `None` until a fetch has checked.
    head_is_elsewhere: Cell<Option<bool>>,
    /// The reservation commits that have been parsed. A command that changes a reservation reads nearly the same tips
    /// two or three times.
    parsed_tips: RefCell<HashMap<ObjectId, Reservation>>,
    /// Whether the user has been told that a stopped process's lock was bypassed.
    pub(super) has_bypassed: Cell<bool>,
}

impl<'a> Fetcher<'a> {
    /// Prepares to fetch, without connecting yet. `listener` receives notices for the user, such as a wait for a lock.
    pub fn new(checkout: &'a Checkout, listener: impl Fn(Notice) + 'a) -> Result<Self> {
        // Each of these two starts a git process. One after the other, they would take much of a renewal's time.
        let runner = checkout.runner();
        let (settings, supported) = process::side_by_side(|| checkout.settings(), || runner.require_supported_git());
        supported?;
        let settings = settings?;
        let sharing = settings.connection_sharing()?;
        let network = Network::new(&checkout.repo, settings.timeout.get()?, sharing, Box::new(listener))?;
        Ok(Self {
            checkout,
            network,
            writes_in_work_tree: true,
            missing: RefCell::default(),
            all_branches: RefCell::default(),
            head_is_elsewhere: Cell::new(None),
            parsed_tips: RefCell::default(),
            has_bypassed: Cell::new(false),
        })
    }

    /// Fetches the reservations, the default branch and whatever else is wanted, usually in one connection. Returns the
    /// new view.
    pub fn fetch(&self, wants: Wants<'_>) -> Result<View> {
        self.forget_all_branches();
        let _lock = self.view_lock(Access::Exclusive)?;
        let prefix = self.checkout.remote()?.view_prefix();
        let mut began = Utc::now();
        self.learn_default_branch()?;
        let branches = self.branches_to_fetch()?;
        let mut listing = self.fetch_refs_while_parsing(&branches, wants, &prefix)?;

        // The team file that has just arrived may name another default branch.
        let branches_now = self.branches_to_fetch()?;
        if branches_now.iter().any(|name| !branches.contains(name)) {
            began = Utc::now();
            listing = self.fetch_refs(&branches_now, wants)?;
        }
        freshness::record(self.checkout, began, self.writes_in_work_tree)?;

        let tips = sorted_by_record(listing.iter().filter_map(|tip| Some((tip.name.strip_prefix(&prefix)?, tip.new?))));
        let mut view = self.checkout.view_of(self.load(tips)?, Scope::All(wants.records), Utc::now())?;
        let default_name = DefaultBranch::name_in(self.checkout)?;
        view.default_branch_read &= default_name.is_some_and(|name| !self.missing.borrow().contains(&name));
        if wants.lanes {
            view.published = self.checkout.published_lanes()?;
        }
        Ok(view)
    }

    /// Runs [`Self::fetch_refs`]. If no tips have been parsed yet, those under `prefix` on the disk are parsed
    /// meanwhile, because most of them will still be tips afterwards.
    fn fetch_refs_while_parsing(&self, branches: &[String], wants: Wants<'_>, prefix: &str) -> Result<Vec<FetchedRef>> {
        let is_first_fetch = self.parsed_tips.borrow().is_empty();
        let top = &self.checkout.top;
        let runner = self.checkout.runner();
        let parse_old_tips = || -> Result<Vec<Reservation>> {
            if !is_first_fetch {
                return Ok(Vec::new());
            }
            let repo = Repo::open(runner, top)?;
            history::read_all(&repo, sorted_by_record(repo.refs(prefix)?))
        };
        let (listing, old_tips) = process::side_by_side(|| self.fetch_refs(branches, wants), parse_old_tips);
        // A commit that could not be read before the fetch may be readable now, so it is not cached.
        let readable = old_tips.unwrap_or_default().into_iter().filter(|tip| tip.content.is_ok());
        self.parsed_tips.borrow_mut().extend(readable.map(|tip| (tip.commit, tip)));
        listing
    }

    /// Asks the remote for its default branch and fetches it, if the remote was added and has never been fetched.
    fn learn_default_branch(&self) -> Result<()> {
        let repo = &self.checkout.repo;
        let remote = self.checkout.remote()?;
        if DefaultBranch::name_in(self.checkout)?.is_some() || !repo.is_new_to_remote()? {
            return Ok(());
        }
        if let Some(name) = self.network.default_branch()?.filter(|name| is_branch_name(name)) {
            self.network.fetch(Fetch { refspecs: &[remote.refspec(&name)], moves_refs: true, ..Fetch::default() })?;
            repo.set_remote_default(&name)?;
            self.checkout.forget_settings();
        }
        Ok(())
    }

    /// Lists the default branch, followed by the remote's own default branch if the team file there points to the
    /// first.
    pub(super) fn branches_to_fetch(&self) -> Result<Vec<String>> {
        let led_from = self.checkout.settings()?.team_file.as_ref().and_then(|file| file.led_from.clone());
        Ok(DefaultBranch::name_in(self.checkout)?.into_iter().chain(led_from).collect())
    }

    /// Fetches the reservations together with `branches`, and whatever a partial clone needs of them.
    fn fetch_refs(&self, branches: &[String], wants: Wants<'_>) -> Result<Vec<FetchedRef>> {
        let repo = &self.checkout.repo;
        let remote = self.checkout.remote()?;
        let tips = || branches.iter().map(|name| repo.resolve(&remote.tracking(name))).collect::<Result<Vec<_>>>();
        let before = tips()?;
        // The remote's HEAD is fetched once, to notice a change of default branch. That is skipped if no default branch
        // is known, as in a shallow clone of another branch, because HEAD could then bring the whole history.
        let watches_head = self.head_is_elsewhere.get().is_none()
            && !branches.is_empty()
            && self.checkout.settings()?.default_branch.get()?.is_none();
        let mut fetched = self.download(branches, wants, watches_head, true)?;
        // Git has moved the refs itself, unless the other branches came too.
        if fetched.has_all_branches
            && let Err(cause) = self.store(&fetched, branches, wants.lanes, None)?
        {
            fetched = self.without_branches(cause, wants, || self.download_own(branches, wants, watches_head, true))?;
        }

        let after = tips()?;
        if watches_head {
            let head = fetched.refs.iter().find(|tip| tip.name == remote.head_ref()).and_then(|head| head.new);
            self.head_is_elsewhere.set(Some(head.is_some() && after.first() != Some(&head)));
        }
        if self.fetch_missing_objects()? || after != before {
            self.checkout.forget_settings();
        }
        Ok(fetched.refs)
    }

    /// Downloads the reservations, `branches` and what is wanted, and with `with_head` the remote's HEAD. If git
    /// `may_move` the refs, it does so, unless the other branches come too: `git push --force-with-lease` relies on
    /// their tracking refs staying where they are.
    pub(super) fn download(
        &self,
        branches: &[String],
        wants: Wants<'_>,
        with_head: bool,
        may_move: bool,
    ) -> Result<Downloaded> {
        let download_own = || self.download_own(branches, wants, with_head, may_move);
        if !self.brings_all_branches(wants)? {
            return download_own();
        }
        let remote = self.checkout.remote()?;
        let refspecs =
            Vec::from_iter([remote.refspec("*")].into_iter().chain(with_head.then(|| remote.head_refspec())));
        let began = Utc::now();
        match self.network.fetch(Fetch { refspecs: &refspecs, moves_refs: false, is_optional: true }) {
            Ok(refs) => Ok(Downloaded { refs, has_all_branches: true, began }),
            Err(NetworkError::Incomplete(cause)) => self.without_branches(cause, wants, download_own),
            Err(cause) => Err(cause.into()),
        }
    }

    fn brings_all_branches(&self, wants: Wants<'_>) -> Result<bool> {
        let checkout = self.checkout;
        if wants.branches == OtherBranches::No
            || !checkout.settings()?.branches.get().is_ok_and(|set| set != Enforcement::Off)
        {
            return Ok(false);
        }
        // A hook has no time for a second try. If the last one failed, the branches may have been too much for it.
        let is_too_risky = wants.branches == OtherBranches::IfPossible
            && checkout.runner().deadline.is_set()
            && freshness::last_failure(checkout)?.is_some();
        Ok(!is_too_risky && self.checkout.repo.takes_every_branch()?)
    }

    /// Makes a smaller fetch after the other branches could not be had because of `cause`, unless those are required.
    fn without_branches(
        &self,
        cause: Error,
        wants: Wants<'_>,
        smaller: impl FnOnce() -> Result<Downloaded>,
    ) -> Result<Downloaded> {
        if wants.branches == OtherBranches::Required {
            return Err(cause.context("other people's branches could not be fetched"));
        }
        let fetched = smaller()?;
        self.network.tell(Notice::BranchesNotFetched(cause));
        Ok(fetched)
    }

    /// Downloads only the reservations, the lanes and `branches`, and retries without any branch that the remote lacks.
    fn download_own(
        &self,
        branches: &[String],
        wants: Wants<'_>,
        with_head: bool,
        moves_refs: bool,
    ) -> Result<Downloaded> {
        let remote = self.checkout.remote()?;
        let began = Utc::now();
        let refs = loop {
            let mut refspecs = vec![remote.view_refspec()];
            if wants.lanes {
                refspecs.extend(self.checkout.lane_patterns()?.iter().map(|pattern| remote.refspec(pattern)));
            }
            refspecs.extend(with_head.then(|| remote.head_refspec()));
            let wanted = Vec::from_iter(branches.iter().filter(|name| !self.missing.borrow().contains(name)));
            refspecs.extend(wanted.iter().map(|name| remote.refspec(name)));
            match self.network.fetch(Fetch { refspecs: &refspecs, moves_refs, is_optional: false }) {
                Err(NetworkError::MissingRef(lacking)) if wanted.iter().any(|name| Remote::head(name) == lacking) => {
                    self.missing.borrow_mut().extend(lacking.strip_prefix("refs/heads/").map(str::to_owned));
                }
                other => break other?,
            }
        };
        if with_head && moves_refs {
            self.checkout.repo.discard_fetched(&remote.head_ref())?;
        }
        Ok(Downloaded { refs, has_all_branches: false, began })
    }

    /// Returns a warning if the remote's default branch is no longer the one that this clone assumes.
    ///
    /// Asking takes a connection. So it asks only if the last fetch found the remote's HEAD elsewhere, or if `thorough`
    /// is set, and never if `abcd.defaultBranch` is set.
    pub fn doubt_of_default_branch(&self, thorough: bool) -> Result<Option<Error>> {
        let remote = self.checkout.remote()?;
        let is_configured = self.checkout.settings()?.default_branch.get()?.is_some();
        let Some(assumed) = DefaultBranch::name_in(self.checkout)? else { return Ok(None) };
        let is_worth_asking = thorough || self.head_is_elsewhere.get() == Some(true);
        if is_configured || !is_worth_asking {
            return Ok(None);
        }
        let Some(actual) = self.network.default_branch()?.filter(|actual| *actual != assumed) else { return Ok(None) };
        let refspec = shell_words::quote(&remote.refspec(&actual)).into_owned();
        let branch = shell_words::quote(&actual);
        let message = format!(
            "{remote}'s default branch is now {}, and this clone still looks for finished work on {assumed}",
            quoted(&actual)
        );
        let hint = format!(
            "run `git fetch {remote} {refspec} && git remote set-head {remote} {branch}`; \
             if the team still merges into {assumed}, set abcd.defaultBranch"
        );
        Ok(Some(Error::new(Code::Setup, message, hint)))
    }

    /// Reads `tips` as reservations, and parses only those that have not been parsed before.
    fn load(&self, tips: Vec<(RecordId, ObjectId)>) -> Result<Vec<Reservation>> {
        let mut parsed = self.parsed_tips.borrow_mut();
        let mut reservations = Vec::with_capacity(tips.len());
        let mut unparsed = Vec::new();
        for (record, id) in tips {
            match parsed.get(&id).filter(|tip| tip.record == record) {
                Some(tip) => reservations.push(tip.clone()),
                None => unparsed.push((record, id)),
            }
        }
        for tip in history::read_all(&self.checkout.repo, unparsed)? {
            parsed.insert(tip.commit, tip.clone());
            reservations.push(tip);
        }
        Ok(reservations)
    }

    /// In a partial clone, fetches the ledger, attributes and settings from the default branch, because commands that
    /// only read may not use the network. Returns whether anything was missing.
    pub(super) fn fetch_missing_objects(&self) -> Result<bool> {
        let repo = &self.checkout.repo;
        let mut lacked = false;
        if repo.is_partial_clone()?
            && let Some(default_branch) = DefaultBranch::find(self.checkout)?
        {
            for _ in 0..OBJECT_ROUNDS {
                match default_branch.missing(repo)?.as_slice() {
                    [] => break,
                    missing => self.network.fetch_objects(missing)?,
                }
                lacked = true;
            }
        }
        Ok(lacked)
    }
}
