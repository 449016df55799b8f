//! One person in one copy, ready to change reservations on the remote.

use std::cell::Cell;

use chrono::Utc;
use tracing::debug;

use super::backend::{Backend, Failure};
use super::real_backend::RealBackend;
use super::transaction;
use crate::claim::data::ownership::Me;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::view::{RequestView, View};
use crate::claim::rules::outcome::Outcome;
use crate::error::{Code, Error, Result};
use crate::git::{RefUpdate, Remote};
use crate::local::Checkout;
use crate::local::identity::{Identity, aliases};
use crate::object::Authorship;
use crate::report::{Audience, Event, Sink, Wording};
use crate::text::join;
use crate::view::{DefaultBranch, Fetcher, Scope};
use crate::work::{MergeCheck, RecordLock, Snapshot};

/// The remote, as one person in one copy acts on it.
pub struct Session<'a> {
    pub fetcher: Fetcher<'a>,
    pub me: Me,
    authorship: Authorship,
    pub(super) own_cap: Option<usize>,
    wording: Wording,
    sink: Sink<'a>,
    has_warned: Cell<bool>,
}

impl<'a> Session<'a> {
    /// Starts a session for the person at this checkout. Everything that needs no connection is checked here.
    pub fn new(checkout: &'a Checkout, audience: Audience, sink: Sink<'a>) -> Result<Self> {
        Self::start(checkout, audience, sink, || Identity::find(&checkout.repo, &*checkout.settings()?))
    }

    /// Starts a session that needs no name, as for a CI job. It can only release other people's merged work.
    pub fn anonymous(checkout: &'a Checkout, audience: Audience, sink: Sink<'a>) -> Result<Self> {
        Self::start(checkout, audience, sink, || Ok(Identity::anonymous(checkout.repo.config()?)))
    }

    fn start(
        checkout: &'a Checkout,
        audience: Audience,
        sink: Sink<'a>,
        identify: impl FnOnce() -> Result<Identity>,
    ) -> Result<Self> {
        let fetcher = Fetcher::new(checkout, |notice| sink(Event::Notice(notice)))?;
        checkout.repo.require_one_repository()?;
        let own_cap = checkout.settings()?.max_live.get()?;
        let identity = identify()?;
        let me = Me::new(identity.holder, aliases()?, checkout.state.ensure_copy_key()?);
        let wording = Wording::new(checkout, me.viewer.clone(), audience)?;
        Ok(Self { fetcher, me, authorship: identity.authorship, own_cap, wording, sink, has_warned: Cell::new(false) })
    }

    /// The same person and copy, acting from one of its lanes.
    pub fn moved_to<'b>(&'b self, lane: &'b Checkout) -> Result<Session<'b>> {
        let (me, authorship, wording) = (self.me.clone(), self.authorship.clone(), self.wording.clone());
        Ok(Session {
            fetcher: Fetcher::new(lane, |notice| self.tell(Event::Notice(notice)))?,
            me,
            authorship,
            own_cap: self.own_cap,
            wording,
            sink: self.sink,
            has_warned: Cell::new(true),
        })
    }

    pub fn tell(&self, event: Event) {
        (self.sink)(event);
    }

    pub fn checkout(&self) -> &'a Checkout {
        self.fetcher.checkout
    }

    pub fn authorship(&self) -> &Authorship {
        &self.authorship
    }

    /// Carries out a request, and returns what it did to each record.
    pub fn perform(&self, request: &Request) -> Result<Vec<Outcome>> {
        self.attempt(request, None).map_err(|failure| self.explain(failure, request))
    }

    /// Carries out a request for a single record.
    pub fn perform_one(&self, request: &Request) -> Result<Outcome> {
        Ok(self.perform(request)?.swap_remove(0))
    }

    /// Carries out a request that was worked out from `snapshot`. If the snapshot `is_fresh` from the remote, the
    /// transaction does not fetch again. A caller that already holds the records' lock passes it in.
    pub fn perform_from(
        &self,
        request: &Request,
        snapshot: Snapshot<'a>,
        is_fresh: bool,
        lock: Option<&RecordLock<'_>>,
    ) -> Result<Vec<Outcome>> {
        let backend = RealBackend::new(self, snapshot.branch, Some(snapshot.merges), lock.is_some());
        let fetched = is_fresh.then(|| backend.with_rules(snapshot.view, request)).transpose()?;
        self.transact(&backend, request, None, fetched).map_err(|failure| self.explain(failure, request))
    }

    /// Carries out a request, and pushes `lane` with it. The caller words any failure with [`Self::explain`].
    pub fn attempt(&self, request: &Request, lane: Option<&RefUpdate>) -> std::result::Result<Vec<Outcome>, Failure> {
        self.transact(&RealBackend::fresh(self)?, request, lane, None)
    }

    fn transact(
        &self,
        backend: &impl Backend,
        request: &Request,
        lane: Option<&RefUpdate>,
        fetched: Option<RequestView>,
    ) -> std::result::Result<Vec<Outcome>, Failure> {
        let result = transaction::perform(backend, &self.me, request, lane, fetched);
        if !self.has_warned.replace(true) {
            // A failure to check the set-up must not change what the command reports.
            let _ = self.warn_of_set_up();
        }
        result
    }

    /// Takes a snapshot of the last fetch, with no merge inferred.
    pub fn snapshot(&self, scope: Scope<'_>) -> Result<Snapshot<'a>> {
        let view = self.checkout().view(scope, Utc::now())?;
        Snapshot::of(self.checkout(), self.me.viewer.clone(), view, MergeCheck::Skipped)
    }

    /// Fetches as a transaction for `request` would at its start, and takes a snapshot with no merge inferred.
    pub fn fetch_snapshot(&self, request: &Request) -> Result<Snapshot<'a>> {
        let view = self.fetch_view(request).map_err(|cause| self.explain(cause.into(), request))?;
        Snapshot::of(self.checkout(), self.me.viewer.clone(), view, MergeCheck::Skipped)
    }

    /// Returns the commit that this copy last confirmed for a record, or renewed in time.
    pub fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        self.checkout().confirmed(&self.me.copy, record)
    }

    pub fn explain(&self, failure: Failure, request: &Request) -> Error {
        let error = match failure {
            Failure::Refused(refusal) => self.wording().refusal(&refusal, &request.verb),
            Failure::Failed(cause) if request.verb.reserves() => cause.context("no reservation was made"),
            Failure::Failed(cause) => cause.context("no reservation was made or changed"),
            Failure::Unknown(known, cause) => Error::new(
                Code::UnknownOutcome,
                format!("the outcome for {} is unknown: {known}: {cause}", join(&request.records)),
                format!(
                    "`git abcd peers` shows what stands once {} answers; running this same command again is safe, and settles it",
                    self.wording.remote
                ),
            ),
        };
        debug!(code = ?error.code, "decided: {error}");
        error
    }

    /// By the default branch as the act left it.
    fn warn_of_set_up(&self) -> Result<()> {
        let checkout = self.checkout();
        let flaws = checkout.flaws()?.into_iter().map(|flaw| flaw.context("going on with the defaults"));
        flaws.chain(checkout.repo.fork_warning()?).for_each(|doubt| self.tell(Event::Trouble(doubt)));
        self.fetcher.doubt_of_default_branch(false)?.into_iter().for_each(|doubt| self.tell(Event::Trouble(doubt)));
        Ok(())
    }

    /// Says what is doubtful about holds that were won.
    pub fn warn_about(&self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            let (record, remote) = (|| outcome.claim.record.clone(), || Remote::clone(&self.wording.remote));
            if let Some(closing) = outcome.reopens {
                self.tell(Event::Reopened { record: record(), closing, remote: remote() });
            }
            if !outcome.allowed.is_empty() {
                self.tell(Event::Overlapping(outcome.allowed.clone(), self.wording()));
            }
            // The hold is won, and what cannot be checked must not hide that.
            if !outcome.lapsed.is_empty() {
                for tip in self.fetcher.left_unmerged(&outcome.lapsed, Utc::now()).unwrap_or_default() {
                    self.tell(Event::LeftUnmerged(Box::new(tip), self.wording()));
                }
            }
            if outcome.default_branch_unread {
                let hint = DefaultBranch::how_to_find(self.checkout()).unwrap_or_else(|cause| cause.hint);
                self.tell(Event::DefaultBranchUnread { record: record(), remote: remote(), hint });
            }
        }
    }

    pub fn wording(&self) -> Wording {
        self.wording.at(Utc::now())
    }

    /// Lets drains take these handed-back records again. Returns the records whose tip had not moved meanwhile.
    pub fn undo_hand_backs(&self, tips: &[&Reservation]) -> Result<Vec<RecordId>> {
        let mut undone = Vec::new();
        for tip in tips {
            match self.perform(&Request::new(&tip.record, Verb::UndoHandBack(tip.commit))) {
                Ok(_) => undone.push(tip.record.clone()),
                Err(cause) if cause.refusal().is_some() => {}
                Err(cause) => return Err(cause.context(&format!("{} is still handed back", tip.record))),
            }
        }
        Ok(undone)
    }

    /// These records as last fetched.
    pub fn last_view(&self, records: &[RecordId]) -> Result<View> {
        self.checkout().view(Scope::Only(records), Utc::now())
    }
}
