//! Fetching the view.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use chrono::Utc;

use super::default_branch::DefaultBranch;
use super::read::{Scope, canonical};
use super::{freshness, history};
use crate::claim::data::branch::is_branch_name;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::git::{Network, NetworkError, Notice, Remote, Repo};
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::sys::files::Access;
use crate::sys::process;
use crate::text::quoted;

/// A treeless clone needs its trees before it can name the blobs.
const OBJECT_ROUNDS: usize = 2;

/// The remote, as anybody may read it.
pub struct Fetcher<'a> {
    pub checkout: &'a Checkout,
    pub network: Network<'a>,
    /// The branches that were asked for by name, and that the remote has turned out to lack.
    missing: RefCell<Vec<String>>,
    /// Whether the remote's HEAD is elsewhere than on the branch that this clone takes for its default. The first
    /// fetch looks.
    head_is_elsewhere: Cell<Option<bool>>,
    /// Commits do not change, and an act reads nearly the same tips two or three times.
    read_before: RefCell<HashMap<ObjectId, Reservation>>,
    pub(super) has_bypassed: Cell<bool>,
}

impl<'a> Fetcher<'a> {
    pub fn new(checkout: &'a Checkout, listener: impl Fn(Notice) + 'a) -> Result<Self> {
        // Each starts a git, and on a renewal that is much of the time.
        let runner = checkout.runner();
        let (settings, supported) = process::side_by_side(|| checkout.settings(), || runner.require_supported_git());
        supported?;
        let settings = settings?;
        let sharing = settings.connection_sharing()?;
        let network = Network::new(&checkout.repo, settings.timeout.get()?, sharing, Box::new(listener))?;
        Ok(Self {
            checkout,
            network,
            missing: RefCell::default(),
            head_is_elsewhere: Cell::new(None),
            read_before: RefCell::default(),
            has_bypassed: Cell::new(false),
        })
    }

    /// Fetches the reservations and the default branch in one connection, and reads them.
    pub fn fetch(&self, named: &[RecordId], with_lanes: bool) -> Result<View> {
        let _lock = self.view_lock(Access::Exclusive)?;
        let (remote, mut began) = (self.checkout.remote()?, Utc::now());
        self.meet_remote()?;
        let branches = self.branches()?;
        // Most tips on the disk will still be tips, and can be read while git fetches.
        let (is_first, top, prefix) = (self.read_before.borrow().is_empty(), &self.checkout.top, remote.view_prefix());
        let runner = self.checkout.runner();
        let read_ahead =
            || Repo::open(runner, top).and_then(|repo| history::read_all(&repo, canonical(repo.refs(&prefix)?)));
        let (listing, known) =
            process::side_by_side(|| self.fetch_refs(&branches, with_lanes), || is_first.then(read_ahead));
        // One that could not be read then may be there now.
        let known = known.into_iter().flatten().flatten().filter(|tip| tip.content.is_ok());
        self.read_before.borrow_mut().extend(known.map(|tip| (tip.commit, tip)));
        let mut listing = listing?;
        // The team file that has just arrived may name another default branch.
        if let Some(more) = Some(self.branches()?).filter(|now| now.iter().any(|name| !branches.contains(name))) {
            began = Utc::now();
            listing = self.fetch_refs(&more, with_lanes)?;
        }
        freshness::record(self.checkout, began)?;
        let tips = match listing {
            Some(refs) => canonical(refs.iter().filter_map(|(name, id)| Some((name.strip_prefix(&prefix)?, *id)))),
            None => self.checkout.tips(Scope::All(named))?,
        };
        let mut view = self.checkout.view_of(self.load(tips)?, Scope::All(named), Utc::now())?;
        view.default_branch_read &=
            DefaultBranch::name_in(self.checkout)?.is_some_and(|name| !self.missing.borrow().contains(&name));
        if with_lanes {
            view.published = self.checkout.published_lanes()?;
        }
        Ok(view)
    }

    /// A remote that was added and never fetched has told this clone nothing of its default branch.
    fn meet_remote(&self) -> Result<()> {
        let (repo, remote) = (&self.checkout.repo, self.checkout.remote()?);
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

    /// The default branch, and the one whose team file led to it.
    fn branches(&self) -> Result<Vec<String>> {
        let led_from = self.checkout.settings()?.team_file.as_ref().and_then(|file| file.led_from.clone());
        Ok(DefaultBranch::name_in(self.checkout)?.into_iter().chain(led_from).collect())
    }

    fn fetch_refs(&self, branches: &[String], with_lanes: bool) -> Result<Option<Vec<(String, ObjectId)>>> {
        let (repo, remote) = (&self.checkout.repo, self.checkout.remote()?);
        let tips = || branches.iter().map(|name| repo.resolve(&remote.tracking(name))).collect::<Result<Vec<_>>>();
        let before = tips()?;
        // Where no default branch is known, as in a shallow clone of another, HEAD could bring the whole history.
        let watches_head = self.head_is_elsewhere.get().is_none()
            && !branches.is_empty()
            && self.checkout.settings()?.default_branch.get()?.is_none();
        let listing = loop {
            let mut refspecs = vec![remote.view_refspec()];
            if with_lanes {
                refspecs.extend(self.checkout.lane_patterns()?.iter().map(|pattern| remote.refspec(pattern)));
            }
            refspecs.extend(watches_head.then(|| remote.head_refspec()));
            let wanted = Vec::from_iter(branches.iter().filter(|name| !self.missing.borrow().contains(name)));
            refspecs.extend(wanted.iter().map(|name| remote.refspec(name)));
            match self.network.fetch(&refspecs) {
                Err(NetworkError::MissingRef(lacking)) if wanted.iter().any(|name| Remote::head(name) == lacking) => {
                    self.missing.borrow_mut().extend(lacking.strip_prefix("refs/heads/").map(str::to_owned));
                }
                other => break other?,
            }
        };
        let after = tips()?;
        if watches_head {
            let head = repo.take_fetched(&remote.head_ref())?;
            self.head_is_elsewhere.set(Some(head.is_some() && after.first() != Some(&head)));
        }
        if self.fetch_ledger()? || after != before {
            self.checkout.forget_settings();
        }
        Ok(listing)
    }

    /// Says so if the remote now has another default branch than this clone thinks. That takes a connection, which
    /// is made only if the last fetch cast doubt on it, or to be `thorough`.
    pub fn doubt_of_default_branch(&self, thorough: bool) -> Result<Option<Error>> {
        let (remote, is_chosen) = (self.checkout.remote()?, self.checkout.settings()?.default_branch.get()?.is_some());
        let assumed = DefaultBranch::name_in(self.checkout)?;
        let Some(assumed) = assumed.filter(|_| !is_chosen && (thorough || self.head_is_elsewhere.get() == Some(true)))
        else {
            return Ok(None);
        };
        Ok(self.network.default_branch()?.filter(|actual| *actual != assumed).map(|actual| {
            let [refspec, branch] =
                [&remote.refspec(&actual), &actual].map(|word| shell_words::quote(word).into_owned());
            Error::new(
                Code::Setup,
                format!(
                    "{remote}'s default branch is now {}, and this clone still looks for finished work on {assumed}",
                    quoted(&actual)
                ),
                format!(
                    "run `git fetch {remote} {refspec} && git remote set-head {remote} {branch}`; \
                     if the team still merges into {assumed}, set abcd.defaultBranch"
                ),
            )
        }))
    }

    fn load(&self, tips: Vec<(RecordId, ObjectId)>) -> Result<Vec<Reservation>> {
        let mut before = self.read_before.borrow_mut();
        let (mut known, mut new) = (Vec::with_capacity(tips.len()), Vec::new());
        for (record, id) in tips {
            match before.get(&id).filter(|tip| tip.record == record) {
                Some(tip) => known.push(tip.clone()),
                None => new.push((record, id)),
            }
        }
        for tip in history::read_all(&self.checkout.repo, new)? {
            before.insert(tip.commit, tip.clone());
            known.push(tip);
        }
        Ok(known)
    }

    /// Renders may not use the network, so a partial clone gets here what they will read. Says whether it lacked any.
    fn fetch_ledger(&self) -> Result<bool> {
        let (repo, mut lacked) = (&self.checkout.repo, false);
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
