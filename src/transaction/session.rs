//! The entry point for commands that change reservations. It runs transactions, and reports their errors and warnings.

use std::cell::Cell;

use chrono::Utc;
use tracing::debug;

use super::backend::Failure;
use super::real_backend::RealBackend;
use super::steps;
use crate::error::{Cause, Code, Error, Result};
use crate::fetch::Fetcher;
use crate::git::{RefUpdate, Remote};
use crate::last_fetch::{DefaultBranch, Scope};
use crate::messages::{Audience, Event, Sink, Wording};
use crate::object::Authorship;
use crate::rules::data::ownership::Me;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::view::{RequestView, View};
use crate::rules::outcome::Outcome;
use crate::text::join;
use crate::transaction::RecordLock;
use crate::work::{MergeCheck, Snapshot};
use crate::workspace::Checkout;
use crate::workspace::identity::{Identity, aliases};

/// Changes reservations on the remote, on behalf of one person in one worktree.
pub struct Session<'a> {
    pub fetcher: Fetcher<'a>,
    /// The person and the worktree that reservations are made for.
    pub me: Me,
    /// The identity that reservation commits are written with.
    authorship: Authorship,
    /// The user's own limit on how many reservations they may have at once. The team's limit may be lower.
    pub(super) own_cap: Option<usize>,
    wording: Wording,
    /// Receives the warnings and notices for the user.
    sink: Sink<'a>,
    /// Whether problems with the set-up have been reported. That happens once, after the first transaction.
    has_warned: Cell<bool>,
}

impl<'a> Session<'a> {
    /// Starts a session for the person at this checkout, and creates the worktree's key if need be. If no name is
    /// configured, this asks `gh` for one. It does not connect to the remote.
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
        let key = checkout.state.ensure_copy_key().map_err(|cause| cause.context("no reservation was made or changed"));
        let me = Me::new(identity.holder, aliases()?, key?);
        let wording = Wording::new(checkout, me.viewer.clone(), audience)?;
        Ok(Self { fetcher, me, authorship: identity.authorship, own_cap, wording, sink, has_warned: Cell::new(false) })
    }

    /// Returns a session that runs in the worktree of `lane`, but still acts as this session's person and worktree.
    pub fn moved_to<'b>(&'b self, lane: &'b Checkout) -> Result<Session<'b>> {
        Ok(Session {
            fetcher: Fetcher::new(lane, |notice| self.tell(Event::Notice(notice)))?,
            me: self.me.clone(),
            authorship: self.authorship.clone(),
            own_cap: self.own_cap,
            wording: self.wording.clone(),
            sink: self.sink,
            has_warned: Cell::new(true),
        })
    }

    /// Reports `event` to the user.
    pub fn tell(&self, event: Event) {
        (self.sink)(event);
    }

    pub fn checkout(&self) -> &'a Checkout {
        self.fetcher.checkout
    }

    /// Returns the identity that reservation commits are written with.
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
        let fetched = if is_fresh { Some(backend.with_rules(snapshot.view, request)?) } else { None };
        self.transact(&backend, request, None, fetched).map_err(|failure| self.explain(failure, request))
    }

    /// Carries out a request, and pushes `lane` with it. [`Self::explain`] turns a failure into an error message.
    pub fn attempt(&self, request: &Request, lane: Option<&RefUpdate>) -> std::result::Result<Vec<Outcome>, Failure> {
        self.transact(&RealBackend::fresh(self)?, request, lane, None)
    }

    /// Runs one transaction. After the session's first, it also warns of any problems with the set-up.
    fn transact(
        &self,
        backend: &RealBackend<'_, 'a>,
        request: &Request,
        lane: Option<&RefUpdate>,
        fetched: Option<RequestView>,
    ) -> std::result::Result<Vec<Outcome>, Failure> {
        if self.may_start_reservation(request) {
            match &fetched {
                Some(view) => self.refuse_if_in_flight(request, &backend.branch, view)?,
                None => backend.is_before_first_look.set(true),
            }
        }
        let result = steps::perform(backend, &self.me, request, lane, fetched);
        let is_forbidden = matches!(&result, Err(Failure::Failed(Error { cause: Cause::PushForbidden, .. })));
        if is_forbidden || result.is_ok() {
            // Without the note, an agent is only given the wrong advice.
            let _ = self.checkout().note_push_forbidden(is_forbidden && request.verb.reserves());
        }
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
        let view = self
            .fetch_view(request, self.may_start_reservation(request))
            .map_err(|cause| self.explain(cause.into(), request))?;
        Snapshot::of(self.checkout(), self.me.viewer.clone(), view, MergeCheck::Skipped)
    }

    /// Takes a snapshot as [`Self::fetch_snapshot`] does, for a caller that has just fetched.
    pub fn fetched_snapshot(&self, request: &Request) -> Result<Snapshot<'a>> {
        let view = self.reviewed(self.checkout().view(Scope::All(&request.records), Utc::now())?, request)?;
        Snapshot::of(self.checkout(), self.me.viewer.clone(), view, MergeCheck::Skipped)
    }

    /// Returns the commit that this worktree last confirmed for a record, or renewed in time.
    pub fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        self.checkout().confirmed(&self.me.copy, record)
    }

    /// Turns the failure of `request` into an error for the user, which says whether anything may have changed.
    pub fn explain(&self, failure: Failure, request: &Request) -> Error {
        let error = match failure {
            Failure::Refused(refusal) => self.wording().refusal(&refusal, &request.verb),
            Failure::Failed(cause) if request.verb.reserves() => cause.context("no reservation was made"),
            Failure::Failed(cause) => cause.context("no reservation was made or changed"),
            Failure::Unknown(known, cause) => Error::new(
                Code::UnknownOutcome,
                format!("the outcome for {} is unknown: {known}: {cause}", join(&request.records)),
                format!(
                    "`git abcd peers` shows what is reserved once {} answers; it is safe to run this command again, and that settles it",
                    self.wording.remote
                ),
            ),
        };
        debug!(code = ?error.code, "decided: {error}");
        error
    }

    /// Warns of malformed team files, a remote that looks like a fork, and a default branch that may have changed. This
    /// runs after the transaction, so that it sees the default branch as the transaction fetched it. It asks the remote
    /// only if that fetch found the remote's HEAD somewhere else.
    fn warn_of_set_up(&self) -> Result<()> {
        let checkout = self.checkout();
        let flaws = checkout.flaws()?;
        let fork_warning = checkout.repo.fork_warning()?;
        for flaw in flaws {
            self.tell(Event::Trouble(flaw.context("using the defaults instead")));
        }
        if let Some(warning) = fork_warning {
            self.tell(Event::Trouble(warning));
        }
        if let Some(warning) = self.fetcher.doubt_of_default_branch(false)? {
            self.tell(Event::Trouble(warning));
        }
        Ok(())
    }

    /// Warns of anything that the user should know about reservations that they have just won: a reopened record, an
    /// allowed overlap, unmerged work on the same ticket, or a default branch that could not be read.
    pub fn warn_about(&self, outcomes: &[Outcome]) {
        let remote: &Remote = &self.wording.remote;
        for outcome in outcomes {
            let record = &outcome.claim.record;
            if let Some(closing) = outcome.reopens {
                self.tell(Event::Reopened { record: record.clone(), closing, remote: remote.clone() });
            }
            let allowed = Vec::from_iter(outcome.allowed.iter().filter(|overlap| !overlap.is_harmless()).cloned());
            if !allowed.is_empty() {
                self.tell(Event::Overlapping(allowed, self.wording()));
            }
            if outcome.is_new() {
                // The reservation has been won, and a failure of this check must not hide that.
                let _ = self.warn_of_same_ticket(outcome);
            }
            if outcome.default_branch_unread {
                let hint = DefaultBranch::how_to_find(self.checkout()).unwrap_or_else(|cause| cause.hint);
                self.tell(Event::DefaultBranchUnread { record: record.clone(), remote: remote.clone(), hint });
            }
        }
    }

    /// Returns what is needed to write messages for this user, with times relative to now.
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

    /// Returns the reservations for `records` as of the last fetch, without using the network.
    pub fn last_view(&self, records: &[RecordId]) -> Result<View> {
        self.checkout().view(Scope::Only(records), Utc::now())
    }
}
