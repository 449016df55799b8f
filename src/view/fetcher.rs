//! Fetching the reservations and the default branch from the remote.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use chrono::Utc;

use super::default_branch::DefaultBranch;
use super::read::{Scope, sorted_by_record};
use super::{freshness, history};
use crate::claim::data::branch::is_branch_name;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::RemoteTips;
use crate::git::{Network, NetworkError, Notice, Remote, Repo};
use crate::local::{Checkout, Enforcement};
use crate::object::ObjectId;
use crate::sys::files::Access;
use crate::sys::process;
use crate::text::quoted;

/// How many times a partial clone asks for missing objects. A treeless clone needs its trees before it can name the
/// blobs.
const OBJECT_ROUNDS: usize = 2;

/// What one fetch saw on the remote.
pub(super) struct FetchedTips {
    pub listing: RemoteTips,
    /// The commit at the remote's HEAD, if that was asked for.
    pub head: Option<ObjectId>,
}

/// What a fetch brings besides the reservations and the default branch.
#[derive(Clone, Copy)]
struct Extras {
    lanes: bool,
    all_branches: bool,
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

    /// Fetches the reservations and the default branch, usually in one connection, and returns the new view. `named` is
    /// as for [`Scope::All`]. With `with_lanes`, the branches of lanes are fetched too.
    pub fn fetch(&self, named: &[RecordId], with_lanes: bool) -> Result<View> {
        self.fetch_with(named, Extras { lanes: with_lanes, all_branches: false })
    }

    /// Fetches as [`Self::fetch`] does. The same connection brings the other branches too, unless `abcd.branches` is off
    /// or this clone cannot take them. A failure to bring those is only a warning.
    pub fn fetch_with_branches(&self, named: &[RecordId], with_lanes: bool) -> Result<View> {
        let checkout = self.checkout;
        let is_wanted = checkout.settings()?.branches.get().is_ok_and(|setting| setting != Enforcement::Off);
        // A hook has no time for a second try. If the last one failed, the branches may have been too much for it.
        let is_too_risky = checkout.runner().deadline.is_set() && freshness::last_failure(checkout)?.is_some();
        let all_branches = is_wanted && !is_too_risky && self.can_fetch_all_branches()?;
        self.fetch_with(named, Extras { lanes: with_lanes, all_branches })
    }

    fn fetch_with(&self, named: &[RecordId], extras: Extras) -> Result<View> {
        self.forget_all_branches();
        let _lock = self.view_lock(Access::Exclusive)?;
        let prefix = self.checkout.remote()?.view_prefix();
        let mut began = Utc::now();
        self.learn_default_branch()?;
        let branches = self.branches_to_fetch()?;
        let mut listing = self.fetch_refs_while_parsing(&branches, extras, &prefix)?;

        // The team file that has just arrived may name another default branch.
        let branches_now = self.branches_to_fetch()?;
        if branches_now.iter().any(|name| !branches.contains(name)) {
            began = Utc::now();
            listing = self.fetch_refs(&branches_now, extras)?;
        }
        freshness::record(self.checkout, began, self.writes_in_work_tree)?;

        let tips = sorted_by_record(listing.iter().filter_map(|(name, id)| Some((name.strip_prefix(&prefix)?, *id))));
        let mut view = self.checkout.view_of(self.load(tips)?, Scope::All(named), Utc::now())?;
        let default_name = DefaultBranch::name_in(self.checkout)?;
        view.default_branch_read &= default_name.is_some_and(|name| !self.missing.borrow().contains(&name));
        if extras.lanes {
            view.published = self.checkout.published_lanes()?;
        }
        Ok(view)
    }

    /// Runs [`Self::fetch_refs`]. If no tips have been parsed yet, those under `prefix` on the disk are parsed
    /// meanwhile, because most of them will still be tips afterwards.
    fn fetch_refs_while_parsing(&self, branches: &[String], extras: Extras, prefix: &str) -> Result<RemoteTips> {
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
        let (listing, old_tips) = process::side_by_side(|| self.fetch_refs(branches, extras), parse_old_tips);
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
            self.network.fetch(&[remote.refspec(&name)])?;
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
    fn fetch_refs(&self, branches: &[String], extras: Extras) -> Result<RemoteTips> {
        let repo = &self.checkout.repo;
        let remote = self.checkout.remote()?;
        let tips = || branches.iter().map(|name| repo.resolve(&remote.tracking(name))).collect::<Result<Vec<_>>>();
        let before = tips()?;
        // The remote's HEAD is fetched once, to notice a change of default branch. That is skipped if no default branch
        // is known, as in a shallow clone of another branch, because HEAD could then bring the whole history.
        let watches_head = self.head_is_elsewhere.get().is_none()
            && !branches.is_empty()
            && self.checkout.settings()?.default_branch.get()?.is_none();
        let fetched = if extras.all_branches {
            match self.fetch_all_branches(branches, extras.lanes, watches_head)? {
                Ok(fetched) => fetched,
                Err(cause) => {
                    let fetched = self.fetch_own_refs(branches, extras.lanes, watches_head)?;
                    self.network.tell(Notice::BranchesNotFetched(cause));
                    fetched
                }
            }
        } else {
            self.fetch_own_refs(branches, extras.lanes, watches_head)?
        };

        let after = tips()?;
        if watches_head {
            self.head_is_elsewhere.set(Some(fetched.head.is_some() && after.first() != Some(&fetched.head)));
        }
        if self.fetch_missing_objects()? || after != before {
            self.checkout.forget_settings();
        }
        Ok(fetched.listing)
    }

    /// Fetches only the reservations and `branches`, and retries without any branch that the remote lacks.
    fn fetch_own_refs(&self, branches: &[String], with_lanes: bool, with_head: bool) -> Result<FetchedTips> {
        let remote = self.checkout.remote()?;
        let listing = loop {
            let mut refspecs = vec![remote.view_refspec()];
            if with_lanes {
                refspecs.extend(self.checkout.lane_patterns()?.iter().map(|pattern| remote.refspec(pattern)));
            }
            refspecs.extend(with_head.then(|| remote.head_refspec()));
            let wanted = Vec::from_iter(branches.iter().filter(|name| !self.missing.borrow().contains(name)));
            refspecs.extend(wanted.iter().map(|name| remote.refspec(name)));
            match self.network.fetch(&refspecs) {
                Err(NetworkError::MissingRef(lacking)) if wanted.iter().any(|name| Remote::head(name) == lacking) => {
                    self.missing.borrow_mut().extend(lacking.strip_prefix("refs/heads/").map(str::to_owned));
                }
                other => break other?,
            }
        };
        let head = if with_head { self.checkout.repo.take_fetched(&remote.head_ref())? } else { None };
        Ok(FetchedTips { listing, head })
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
        if repo.config()?.is_partial_clone(repo.remote()?)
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
