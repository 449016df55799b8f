//! Fetching the view.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use chrono::Utc;

use super::default_branch::DefaultBranch;
use super::read::{Scope, canonical};
use super::{freshness, history};
use crate::claim::record::RecordId;
use crate::claim::view::{Reservation, View};
use crate::error::Result;
use crate::git::{Network, NetworkError, Remote, require_supported};
use crate::local::Checkout;
use crate::object::ObjectId;
use crate::sys::files::{Access, Lock};
use crate::sys::process;

/// How many network deadlines a process waits for another's lock. An act makes several calls.
const LOCK_PATIENCE: u32 = 5;
/// A treeless clone needs its trees before it can name the blobs.
const OBJECT_ROUNDS: usize = 2;

/// The remote, as anybody may read it.
pub struct Fetcher<'a> {
    pub checkout: &'a Checkout,
    pub network: Network<'a>,
    /// Set once origin has turned out to lack the branch that this clone takes for its default.
    default_branch_is_gone: Cell<bool>,
    /// Commits do not change, and an act reads nearly the same tips two or three times.
    read_before: RefCell<HashMap<(ObjectId, RecordId), Reservation>>,
}

impl<'a> Fetcher<'a> {
    pub fn new(checkout: &'a Checkout) -> Result<Self> {
        // Each starts a git, and on a renewal that is much of the time.
        let (network, supported) = process::side_by_side(
            || Network::new(&checkout.repo, checkout.settings()?.timeout.get()?),
            require_supported,
        );
        supported?;
        Ok(Self {
            checkout,
            network: network?,
            default_branch_is_gone: Cell::new(false),
            read_before: RefCell::default(),
        })
    }

    pub fn patience(&self) -> Duration {
        (self.network.timeout() * LOCK_PATIENCE).max(Duration::from_secs(30))
    }

    /// Fetches hold this alone: side by side they fail on ref locks. Pushes share it, because each
    /// writes a tracking ref, and one that ended late would hide what a fetch had just shown.
    pub fn view_lock(&self, access: Access) -> Result<Lock> {
        Lock::take(&self.checkout.repo.shared_state().join("view.lock"), access, self.patience())
    }

    /// Fetches the reservations and the default branch in one connection, and reads them.
    pub fn fetch(&self, named: &[RecordId], with_lanes: bool) -> Result<View> {
        let (repo, remote) = (&self.checkout.repo, self.checkout.remote()?);
        let _lock = self.view_lock(Access::Exclusive)?;
        let began = Utc::now();
        let mut refspecs = vec![remote.view_refspec()];
        refspecs.extend(with_lanes.then(|| remote.refspec(&format!("{}*", Remote::LANE_PREFIX))));
        let default_branch = DefaultBranch::find(repo)?
            .filter(|_| !self.default_branch_is_gone.get())
            .map(|branch| remote.refspec(&branch.name));
        let listing = match self.network.fetch(&[refspecs.as_slice(), default_branch.as_slice()].concat()) {
            Err(NetworkError::MissingRef) => {
                self.default_branch_is_gone.set(true);
                self.network.fetch(&refspecs)?
            }
            other => other?,
        };
        self.fetch_ledger()?;
        freshness::record(self.checkout, began)?;
        let prefix = remote.view_prefix();
        let tips = match listing {
            Some(refs) => canonical(refs.iter().filter_map(|(name, id)| Some((name.strip_prefix(&prefix)?, *id)))),
            None => self.checkout.tips(Scope::All(named))?,
        };
        let mut view = self.checkout.view_of(self.load(tips)?, Scope::All(named), Utc::now())?;
        view.default_branch_read &= !self.default_branch_is_gone.get();
        if with_lanes {
            view.published = self.checkout.published_lanes()?;
        }
        Ok(view)
    }

    fn load(&self, tips: Vec<(RecordId, ObjectId)>) -> Result<Vec<Reservation>> {
        let mut before = self.read_before.borrow_mut();
        let (mut known, mut new) = (Vec::with_capacity(tips.len()), Vec::new());
        for (record, id) in tips {
            let key = (id, record);
            match before.get(&key) {
                Some(tip) => known.push(tip.clone()),
                None => new.push((key.1, id)),
            }
        }
        for tip in history::read_all(&self.checkout.repo, new)? {
            before.insert((tip.commit, tip.record.clone()), tip.clone());
            known.push(tip);
        }
        Ok(known)
    }

    /// Renders may not use the network, so a partial clone gets here what they will read.
    fn fetch_ledger(&self) -> Result<()> {
        let repo = &self.checkout.repo;
        if repo.config()?.is_partial_clone(repo.remote()?)
            && let Some(default_branch) = DefaultBranch::find(repo)?
        {
            for _ in 0..OBJECT_ROUNDS {
                match default_branch.missing(repo)?.as_slice() {
                    [] => break,
                    missing => self.network.fetch_objects(missing)?,
                }
            }
        }
        Ok(())
    }
}
