//! The real [`Backend`]: this checkout's disk, the system clock, and the remote through git.

use std::cell::Cell;
use std::time::Duration;

use chrono::Utc;
use tracing::debug;

use super::backend::{Backend, Failure};
use super::transaction;
use crate::claim::conflict::overlaps;
use crate::claim::decide::{Request, Verb};
use crate::claim::message::{Claim, OBJECT_LIMIT};
use crate::claim::outcome::Outcome;
use crate::claim::ownership::Me;
use crate::claim::record::RecordId;
use crate::claim::view::{Reservation, View};
use crate::error::{Code, Error, Result};
use crate::git::{Pushed, RefUpdate, Remote};
use crate::local::Checkout;
use crate::local::identity::{Identity, aliases};
use crate::object::{Authorship, ObjectId};
use crate::report::{Event, Sink, Wording};
use crate::sys::files::{Access, Lock};
use crate::text::{Time, join};
use crate::view::{DefaultBranch, Fetcher, Scope, history};

/// The remote, as one person in one copy acts on it.
pub struct Session<'a> {
    pub fetcher: Fetcher<'a>,
    pub me: Me,
    authorship: Authorship,
    own_cap: Option<usize>,
    wording: Wording,
    sink: Sink<'a>,
    has_warned: Cell<bool>,
}

impl<'a> Session<'a> {
    /// Checks all that can be checked without a connection.
    pub fn new(checkout: &'a Checkout, sink: Sink<'a>) -> Result<Self> {
        let (fetcher, settings) =
            (Fetcher::new(checkout, |said| sink(Event::GitSays(said.to_owned())))?, checkout.settings()?);
        checkout.repo.require_one_repository()?;
        let own_cap = settings.max_live.get()?;
        let identity = Identity::find(checkout.repo.config()?, &settings)?;
        let me = Me::new(identity.holder, aliases()?, checkout.state.ensure_copy_key()?);
        let wording = Wording::new(checkout, me.viewer.clone())?;
        Ok(Self { fetcher, me, authorship: identity.authorship, own_cap, wording, sink, has_warned: Cell::new(false) })
    }

    /// The same person and copy, acting from one of its lanes.
    pub fn moved_to<'b>(&'b self, lane: &'b Checkout) -> Result<Session<'b>> {
        let (me, authorship, wording) = (self.me.clone(), self.authorship.clone(), self.wording.clone());
        Ok(Session {
            fetcher: Fetcher::new(lane, |said| self.tell(Event::GitSays(said.to_owned())))?,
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

    pub fn perform(&self, request: &Request) -> Result<Vec<Outcome>> {
        self.attempt(request, None).map_err(|failure| self.explain(failure, request))
    }

    /// The same for a request of one record.
    pub fn perform_one(&self, request: &Request) -> Result<Outcome> {
        Ok(self.perform(request)?.swap_remove(0))
    }

    /// For callers that tell one refusal from another.
    pub fn attempt(&self, request: &Request, lane: Option<&RefUpdate>) -> std::result::Result<Vec<Outcome>, Failure> {
        let result = transaction::perform(self, &self.me, request, lane);
        if !self.has_warned.replace(true) {
            // What cannot be checked must not change what the act reports.
            let _ = self.warn_of_set_up();
        }
        result
    }

    pub fn explain(&self, failure: Failure, request: &Request) -> Error {
        let error = match failure {
            Failure::Refused(refusal) => self.wording().refusal(&refusal, &request.verb),
            Failure::Failed(cause) if matches!(request.verb, Verb::Reserve { .. }) => {
                cause.meaning("no reservation was made")
            }
            Failure::Failed(cause) => cause.meaning("no reservation was made or changed"),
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
        let flaws = checkout.flaws()?.into_iter().map(|flaw| flaw.meaning("going on with the defaults"));
        flaws.chain(checkout.repo.doubt_of_fork()?).for_each(|doubt| self.tell(Event::Trouble(doubt)));
        self.fetcher.doubt_of_default_branch(false)?.into_iter().for_each(|doubt| self.tell(Event::Trouble(doubt)));
        Ok(())
    }

    /// Forges take the first branch that they are given for the default branch.
    fn refuse_empty_remote(&self, view: &View) -> Result<()> {
        if view.default_branch_read || !view.reservations.is_empty() || self.fetcher.network.has_a_branch()? {
            return Ok(());
        }
        let remote = &self.wording.remote;
        Err(Error::new(
            Code::Setup,
            format!("{remote} has no branch yet, and a forge would take the reservation for its default branch"),
            format!("push the default branch first: `git push -u {remote} HEAD`"),
        ))
    }

    /// Says what is doubtful about holds that were won.
    pub fn warn_about(&self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            let (record, remote) = (|| outcome.claim.record.clone(), || Remote::clone(&self.wording.remote));
            if let Some(closing) = outcome.reopens {
                self.tell(Event::Reopened { record: record(), closing, remote: remote() });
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

    /// The cap in force: the lower of the user's and the repository's.
    pub fn max_live(&self) -> Result<Option<usize>> {
        let repo = &self.checkout().repo;
        let shared =
            DefaultBranch::find(self.checkout())?.and_then(|default_branch| default_branch.max_live(repo).ok()?);
        Ok(shared.into_iter().chain(self.own_cap).min())
    }

    /// While a record was finished its paths were free, so a hold that a reopening has brought back must be
    /// confirmed again. That history is searched only if somebody has taken one of them.
    fn distrust_if_reopened(&self, record: &RecordId, view: &View) -> Result<()> {
        let (repo, now) = (&self.checkout().repo, Utc::now());
        let own = view.reservations.get(record).filter(|tip| self.me.of_copy(tip).is_some() && tip.is_live(now));
        if let Some(tip) = own.filter(|_| view.ledger.contains_key(record))
            && !overlaps(
                &view.generated,
                view.held(now).filter(|other| self.me.of_copy(other).is_none()),
                tip.footprint(),
            )
            .is_empty()
            && let Some(default_branch) = DefaultBranch::find(self.checkout())?
            && default_branch.was_finished(repo, record, history::hold_start(repo, tip)?)?
        {
            self.note(record, None)?;
        }
        Ok(())
    }
}

impl Backend for Session<'_> {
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
        let lock = |record: &RecordId| self.checkout().state.lock(record.as_str(), self.fetcher.patience());
        in_order.into_iter().map(lock).collect()
    }

    fn recall(&self, records: &[RecordId]) -> Result<View> {
        self.checkout().view(Scope::Only(records), self.now())
    }

    fn fetch(&self, request: &Request) -> Result<View> {
        let mut view =
            self.fetcher.fetch(&request.records, matches!(request.verb, Verb::Reserve { queued: true, .. }))?;
        if !matches!(request.verb, Verb::Release { .. }) {
            if matches!(request.verb, Verb::Reserve { .. }) {
                self.refuse_empty_remote(&view)?;
            }
            view.max_live = self.max_live()?;
            if let Verb::Reserve { footprint: Some(paths), .. } = &request.verb {
                self.checkout().learn_kinds(&mut view.generated, paths)?;
            }
            request.records.iter().try_for_each(|record| self.distrust_if_reopened(record, &view))?;
        }
        Ok(view)
    }

    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        self.checkout().confirmed(&self.me.copy, record)
    }

    fn note(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        self.checkout().state.note_confirmed(&self.me.copy, record, commit)
    }

    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId> {
        let (repo, by, at) = (&self.checkout().repo, &self.authorship, claim.term.claimed_at);
        if !self.checkout().settings()?.sign.get()? {
            return repo.write_empty_commit(parent, by, at, &claim.message());
        }
        let commit =
            repo.write_signed_empty_commit(parent, by, at, &claim.message(), self.fetcher.network.timeout())?;
        if history::read_one(repo, &claim.record, commit)?.content.is_err() {
            let message = format!("with its signature the reservation passes the limit of {OBJECT_LIMIT} bytes");
            return Err(Error::new(Code::TooLarge, message, "name fewer paths, or sign with an ssh key"));
        }
        Ok(commit)
    }

    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed> {
        let (repo, network) = (&self.checkout().repo, &self.fetcher.network);
        // A lane's hook may run for minutes, and must not keep every fetch waiting.
        let _lock = lane.is_none().then(|| self.fetcher.view_lock(Access::Shared)).transpose()?;
        let remote = repo.remote()?;
        let tracking = Vec::from_iter(
            reservations.iter().map(|update| remote.tracking(update.name.trim_start_matches("refs/heads/"))),
        );
        let before = tracking.iter().map(|name| repo.resolve(name)).collect::<Result<Vec<_>>>()?;
        let pushed = match lane {
            Some(lane) => network.push_code(&[reservations, std::slice::from_ref(lane)].concat())?,
            None => network.push(reservations)?,
        };
        if matches!(pushed, Pushed::Landed { .. }) {
            // In a single-branch clone git moves no tracking ref. If this fails too, the next fetch does.
            for ((name, old), update) in tracking.iter().zip(before).zip(reservations) {
                if repo.resolve(name).is_ok_and(|tip| tip == old) {
                    let _ = repo.update_ref(name, update.to, old);
                }
            }
        }
        Ok(pushed)
    }
}
