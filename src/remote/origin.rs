//! The real [`Site`]: this checkout's disk, the system clock, and origin through git.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use chrono::Utc;

use super::act::{self, Failure, Outcome, Site};
use super::checkout::Checkout;
use super::identity::{self, Identity};
use super::settings::Settings;
use super::trunk::Trunk;
use super::view::{LANE_BRANCHES, LANE_VIEW, Scope, canonical};
use super::{freshness, history, wording};
use crate::claim::conflict::overlaps;
use crate::claim::decide::{Intent, Request};
use crate::claim::holder::Me;
use crate::claim::message::Claim;
use crate::claim::record::{BRANCH_PREFIX, RecordId, VIEW_PREFIX};
use crate::claim::view::{Reservation, View};
use crate::error::Result;
use crate::files::{Access, Lock};
use crate::git::{Git, Network, NetworkError, ObjectId, Pushed, RefUpdate, Signature, digest};
use crate::process;
use crate::text::Time;

/// How many network deadlines a process waits for another's lock. An act makes several calls.
const LOCK_PATIENCE: u32 = 5;
/// A treeless clone needs its trees before it can name the blobs.
const OBJECT_ROUNDS: usize = 2;

pub fn view_refspec() -> String {
    format!("+{BRANCH_PREFIX}*:{VIEW_PREFIX}*")
}

/// Origin, as anybody may read it.
pub struct Origin<'a> {
    pub checkout: &'a Checkout,
    pub network: Network<'a>,
    /// Set once origin has turned out to lack the branch that this clone takes for its default.
    trunk_is_gone: Cell<bool>,
    /// Commits do not change, and an act reads nearly the same tips two or three times.
    read_before: RefCell<HashMap<(ObjectId, RecordId), Reservation>>,
}

impl<'a> Origin<'a> {
    pub fn new(checkout: &'a Checkout) -> Result<Self> {
        // Each starts a git, and on a renewal that is much of the time.
        let (network, supported) = process::side_by_side(|| Network::new(&checkout.repo), Git::require_supported);
        supported?;
        Ok(Self { checkout, network: network?, trunk_is_gone: Cell::new(false), read_before: RefCell::default() })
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
    pub fn read(&self, named: &[RecordId], with_lanes: bool) -> Result<View> {
        let repo = &self.checkout.repo;
        let _lock = self.view_lock(Access::Exclusive)?;
        let began = Utc::now();
        let mut refspecs = vec![view_refspec()];
        refspecs.extend(with_lanes.then(|| format!("+{LANE_BRANCHES}*:{LANE_VIEW}*")));
        let trunk = Trunk::find(repo)?.filter(|_| !self.trunk_is_gone.get()).map(|trunk| trunk.refspec());
        let listing = match self.network.fetch(&[refspecs.as_slice(), trunk.as_slice()].concat()) {
            Err(NetworkError::MissingRef) => {
                self.trunk_is_gone.set(true);
                self.network.fetch(&refspecs)?
            }
            other => other?,
        };
        self.fetch_ledger()?;
        freshness::record(self.checkout, began)?;
        let tips = match listing {
            Some(refs) => canonical(refs.iter().filter_map(|(name, id)| Some((name.strip_prefix(VIEW_PREFIX)?, *id)))),
            None => self.checkout.tips(Scope::All(named))?,
        };
        let mut view = self.checkout.view_of(self.load(tips)?, Scope::All(named), Utc::now())?;
        view.trunk_checked &= !self.trunk_is_gone.get();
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
        if repo.config()?.is_partial_clone()
            && let Some(trunk) = Trunk::find(repo)?
        {
            for _ in 0..OBJECT_ROUNDS {
                match trunk.missing(repo)?.as_slice() {
                    [] => break,
                    missing => self.network.fetch_objects(missing)?,
                }
            }
        }
        Ok(())
    }
}

/// Origin, as one person in one copy acts on it.
pub struct Session<'a> {
    pub origin: Origin<'a>,
    pub me: Me,
    author: Signature,
    own_cap: Option<usize>,
}

impl<'a> Session<'a> {
    /// Checks all that can be checked without a connection.
    pub fn new(checkout: &'a Checkout) -> Result<Self> {
        let origin = Origin::new(checkout)?;
        let own_cap = Settings::of_user()?.max_live()?;
        let identity = Identity::find(checkout.repo.config()?)?;
        let me = Me {
            holder: identity.holder.clone(),
            names: identity::names(Some(&identity.holder))?,
            copy: checkout.tier.ensure_copy_key()?,
        };
        Ok(Self { origin, me, author: identity.author, own_cap })
    }

    /// The same person and copy, acting from one of its lanes.
    pub fn moved_to<'b>(&self, lane: &'b Checkout) -> Result<Session<'b>> {
        let origin = Origin::new(lane)?;
        Ok(Session { origin, me: self.me.clone(), author: self.author.clone(), own_cap: self.own_cap })
    }

    pub fn checkout(&self) -> &'a Checkout {
        self.origin.checkout
    }

    pub fn author(&self) -> &Signature {
        &self.author
    }

    pub fn perform(&self, request: &Request) -> Result<Vec<Outcome>> {
        self.attempt(request, None).map_err(|failure| self.explain(failure, request))
    }

    /// The same for a request of one record.
    pub fn perform_one(&self, request: &Request) -> Result<Outcome> {
        Ok(self.perform(request)?.swap_remove(0))
    }

    /// For callers that tell one refusal from another.
    pub fn attempt(&self, request: &Request, lane: Option<&RefUpdate>) -> std::result::Result<Vec<Outcome>, Failure> {
        act::perform(self, &self.me, request, lane)
    }

    pub fn explain(&self, failure: Failure, request: &Request) -> crate::error::Error {
        self.wording().failure(failure, request)
    }

    pub fn wording(&self) -> wording::Wording<'a> {
        wording::Wording {
            checkout: self.checkout(),
            names: self.me.names.clone(),
            copy: Some(self.me.copy.clone()),
            now: Utc::now(),
        }
    }

    /// The cap in force: the lower of the user's and the repository's.
    pub fn max_live(&self) -> Result<Option<usize>> {
        let repo = &self.checkout().repo;
        let shared = Trunk::find(repo)?.map(|trunk| trunk.max_live(repo)).transpose()?.flatten();
        Ok(shared.into_iter().chain(self.own_cap).min())
    }

    /// While a record was finished its paths were free, so a hold that a reopening has brought back must be
    /// confirmed again. That history is searched only if somebody has taken one of them.
    fn distrust_if_reopened(&self, record: &RecordId, view: &View) -> Result<()> {
        let (repo, now) = (&self.checkout().repo, Utc::now());
        let own = view.reservations.get(record).filter(|tip| tip.of_copy(&self.me).is_some() && tip.is_live(now));
        if let Some(tip) = own.filter(|_| view.ledger.contains_key(record))
            && !overlaps(view, view.held(now).filter(|other| other.of_copy(&self.me).is_none()), tip.footprint())
                .is_empty()
            && let Some(trunk) = Trunk::find(repo)?
            && trunk.was_finished(repo, record, history::hold_start(repo, tip)?)?
        {
            self.note(record, None)?;
        }
        Ok(())
    }

    /// Under a name of this copy's own, which a committed tier cannot have taken.
    fn note_file(&self, record: &RecordId) -> String {
        let copy = digest(self.me.copy.stored_form().as_bytes()).map(|id| id.short()).unwrap_or_default();
        format!("git-abcd/confirmed/{record}.{copy}")
    }
}

impl Site for Session<'_> {
    type Lock = Vec<Lock>;

    fn now(&self) -> Time {
        Utc::now()
    }

    fn pause(&self, at_most: Duration) {
        std::thread::sleep(at_most.mul_f64(fastrand::f64()));
    }

    fn lock(&self, records: &[RecordId]) -> Result<Self::Lock> {
        // In one order, so that two acts on the same records cannot wait for each other.
        let in_order: std::collections::BTreeSet<&RecordId> = records.iter().collect();
        let lock = |record: &RecordId| self.checkout().tier.lock(record.as_str(), self.origin.patience());
        in_order.into_iter().map(lock).collect()
    }

    fn recall(&self, records: &[RecordId]) -> Result<View> {
        self.checkout().view(Scope::Only(records), self.now())
    }

    fn fetch(&self, request: &Request) -> Result<View> {
        let mut view =
            self.origin.read(&request.records, matches!(request.intent, Intent::Reserve { queued: true, .. }))?;
        if !matches!(request.intent, Intent::Release { .. }) {
            view.max_live = self.max_live()?;
            request.records.iter().try_for_each(|record| self.distrust_if_reopened(record, &view))?;
        }
        Ok(view)
    }

    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        let commit = self.checkout().tier.read(&self.note_file(record))?.and_then(|text| text.parse().ok());
        commit.map(|id| history::read_one(&self.checkout().repo, record, id)).transpose()
    }

    fn note(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        let tier = &self.checkout().tier;
        match commit {
            Some(id) => tier.write(&self.note_file(record), &id.to_string()),
            None => tier.remove(&self.note_file(record)),
        }
    }

    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId> {
        self.checkout().repo.write_empty_commit(parent, &self.author, claim.term.claimed_at, &claim.message())
    }

    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed> {
        let (repo, network) = (&self.checkout().repo, &self.origin.network);
        // A lane's hook may run for minutes, and must not keep every fetch waiting.
        let _lock = lane.is_none().then(|| self.origin.view_lock(Access::Shared)).transpose()?;
        let tracking: Vec<String> =
            reservations.iter().map(|update| update.name.replacen(BRANCH_PREFIX, VIEW_PREFIX, 1)).collect();
        let before = tracking.iter().map(|name| repo.resolve(name)).collect::<Result<Vec<_>>>()?;
        let pushed = match lane {
            Some(lane) => network.push_code(&[reservations, std::slice::from_ref(lane)].concat())?,
            None => network.push(reservations)?,
        };
        if matches!(pushed, Pushed::Landed { .. }) {
            // In a single-branch clone git moves no tracking ref. If this fails too, the next fetch does.
            for ((name, old), update) in tracking.iter().zip(before).zip(reservations) {
                if repo.resolve(name).is_ok_and(|tip| tip == old) {
                    let _ = repo
                        .git([
                            "update-ref",
                            name,
                            &update.to.to_string(),
                            &old.map(|id| id.to_string()).unwrap_or_default(),
                        ])
                        .run();
                }
            }
        }
        Ok(pushed)
    }
}
