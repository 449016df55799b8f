//! The real [`Backend`]: this checkout's disk, the system clock, and the remote through git.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use chrono::Utc;
use tracing::debug;

use super::backend::{Backend, Failure};
use super::publish::{push_reservations, write_claim};
use super::transaction;
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::message::Claim;
use crate::claim::data::overlap::{Overlap, overlaps};
use crate::claim::data::ownership::Me;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::shared::PathKind;
use crate::claim::data::trial::{Trials, touches};
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Progress;
use crate::error::{Code, Error, Result};
use crate::git::{Pushed, RefUpdate, Remote};
use crate::local::Checkout;
use crate::local::identity::{Identity, aliases};
use crate::object::{Authorship, ObjectId};
use crate::report::{Event, Sink, Wording};
use crate::text::{Time, join};
use crate::view::{DefaultBranch, Fetcher, Merges, Scope, Turn, history};
use crate::work::CurrentBranch;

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
        let (fetcher, settings) = (Fetcher::new(checkout, |notice| sink(Event::Notice(notice)))?, checkout.settings()?);
        checkout.repo.require_one_repository()?;
        let own_cap = settings.max_live.get()?;
        let identity = Identity::find(&checkout.repo, &settings)?;
        let me = Me::new(identity.holder, aliases()?, checkout.state.ensure_copy_key()?);
        let wording = Wording::new(checkout, me.viewer.clone())?;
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

    pub fn perform(&self, request: &Request) -> Result<Vec<Outcome>> {
        self.attempt(request, None).map_err(|failure| self.explain(failure, request))
    }

    /// The same, by a view that was fetched to work the request out.
    pub fn perform_by(&self, request: &Request, fetched: Option<View>) -> Result<Vec<Outcome>> {
        let fetched = fetched.map(|view| self.completed(view, request)).transpose()?;
        self.transact(request, None, fetched).map_err(|failure| self.explain(failure, request))
    }

    /// The view that an act on `request` would begin with.
    pub fn fetch_for(&self, request: &Request) -> Result<View> {
        self.fetch(request).map_err(|cause| self.explain(cause.into(), request))
    }

    /// `perform`, for a request of one record.
    pub fn perform_one(&self, request: &Request) -> Result<Outcome> {
        Ok(self.perform(request)?.swap_remove(0))
    }

    /// For callers that tell one refusal from another.
    pub fn attempt(&self, request: &Request, lane: Option<&RefUpdate>) -> std::result::Result<Vec<Outcome>, Failure> {
        self.transact(request, lane, None)
    }

    fn transact(
        &self,
        request: &Request,
        lane: Option<&RefUpdate>,
        fetched: Option<View>,
    ) -> std::result::Result<Vec<Outcome>, Failure> {
        let result = transaction::perform(self, &self.me, request, lane, fetched);
        if !self.has_warned.replace(true) {
            // What cannot be checked must not change what the act reports.
            let _ = self.warn_of_set_up();
        }
        result
    }

    pub fn explain(&self, failure: Failure, request: &Request) -> Error {
        let error = match failure {
            Failure::Refused(refusal) => self.wording().refusal(&refusal, &request.verb),
            Failure::Failed(cause) if request.verb.reserves() => cause.meaning("no reservation was made"),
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
        if view.default_branch_read || !view.reservations.is_empty() || !self.fetcher.network.branches()?.is_empty() {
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

    /// These records as last fetched.
    pub fn last_view(&self, records: &[RecordId]) -> Result<View> {
        self.checkout().view(Scope::Only(records), Utc::now())
    }

    /// Adds what only an act needs: the cap and the policy in force, and the attributes of the paths that it asks for.
    fn completed(&self, mut view: View, request: &Request) -> Result<View> {
        let checkout = self.checkout();
        let shared =
            DefaultBranch::find(checkout)?.and_then(|default_branch| default_branch.max_live(&checkout.repo).ok()?);
        view.max_live =
            shared.into_iter().chain(self.own_cap.filter(|_| !matches!(request.verb, Verb::HandTo(..)))).min();
        if !request.verb.releases() {
            view.policy = checkout.settings()?.overlap.get()?;
        }
        view.shared.kinds.extend(request.directories.iter().map(|dir| (dir.as_str().to_owned(), PathKind::Directory)));
        checkout.learn_attributes(&mut view.shared, request.paths())?;
        Ok(view)
    }

    /// Where the Go tool must be able to sweep, a tombstone does not say that a merge was its reason. One that
    /// somebody else wrote over this copy's hold is judged again.
    fn explain_tombstone(&self, record: &RecordId, view: &mut View) -> Result<()> {
        if let Some(tip) =
            view.reservations.get_mut(record).filter(|tip| tip.is_tombstone() && self.me.of_copy(tip).is_some())
            && let Some(held) =
                self.checkout().confirmed(&self.me.copy, record)?.filter(|held| tip.parent == Some(held.commit))
            && let Some(merges) = Merges::of(self.checkout())?
        {
            tip.work = merges.work_of(&held, &view.id_rules, Utc::now());
        }
        Ok(())
    }

    /// While a record was finished its paths were free, so a hold that a reopening has brought back must be
    /// confirmed again. That history is searched only if somebody has taken one of them.
    fn distrust_if_reopened(&self, record: &RecordId, view: &View) -> Result<()> {
        let (repo, now) = (&self.checkout().repo, Utc::now());
        let own = view.reservations.get(record).filter(|tip| self.me.of_copy(tip).is_some() && tip.is_live(now));
        if let Some(tip) = own.filter(|_| view.ledger.contains_key(record))
            && !overlaps(&view.shared, view.held(now).filter(|other| self.me.of_copy(other).is_none()), tip.footprint())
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
    type Lock = Vec<Turn>;

    fn now(&self) -> Time {
        Utc::now()
    }

    fn pause(&self, at_most: Duration) {
        std::thread::sleep(at_most.mul_f64(fastrand::f64()));
    }

    fn lock(&self, records: &[RecordId]) -> Result<Self::Lock> {
        // In one order, so that two acts on the same records cannot wait for each other.
        let in_order: BTreeSet<&RecordId> = records.iter().collect();
        let lock = |record: &RecordId| self.fetcher.lock(record.as_str());
        in_order.into_iter().map(lock).collect()
    }

    fn recall(&self, request: &Request) -> Result<View> {
        let scope = if request.verb.reserves() { Scope::All(&request.records) } else { Scope::Only(&request.records) };
        self.completed(self.checkout().view(scope, self.now())?, request)
    }

    fn merged(&self, tips: &[&Reservation], view: &View) -> Result<Vec<RecordId>> {
        self.fetcher.merged(tips, &view.id_rules, self.now())
    }

    fn trials(&self, record: &RecordId, refused: &[&Overlap], view: &View) -> Result<Trials> {
        let here = CurrentBranch::of(self.checkout())?.for_record(record)?;
        // A lane's work is not that of the worktree that opens it.
        let changed = if here.has(record) { here.changed(view, &self.me)? } else { Vec::new() };
        let (changed, mut rivals) = (BTreeSet::from_iter(changed), refused.to_vec());
        // Under `refuse` a trial only words the hint, and is not worth a connection before the work has begun.
        rivals.retain(|overlap| view.policy == OverlapPolicy::Conflict || touches(&changed, overlap.shared()));
        rivals.dedup_by_key(|overlap| overlap.by.commit);
        self.try_merging(&here, changed, &Vec::from_iter(rivals.iter().map(|overlap| &*overlap.by)), view)
    }

    fn progress(&self, record: &RecordId, commit: ObjectId, view: &View) -> Result<Progress> {
        let checkout = self.checkout();
        crate::work::progress(checkout, &history::read_one(&checkout.repo, record, commit)?, view, self.now())
    }

    fn fetch(&self, request: &Request) -> Result<View> {
        let mut view =
            self.fetcher.fetch(&request.records, matches!(request.verb, Verb::Reserve { queued: true, .. }))?;
        if request.verb.releases() {
            return Ok(view);
        }
        if request.verb.reserves() {
            self.refuse_empty_remote(&view)?;
        }
        for record in &request.records {
            self.distrust_if_reopened(record, &view)?;
            self.explain_tombstone(record, &mut view)?;
        }
        self.completed(view, request)
    }

    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        self.checkout().confirmed(&self.me.copy, record)
    }

    fn note(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        self.checkout().state.note_confirmed(&self.me.copy, record, commit)
    }

    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId> {
        write_claim(&self.fetcher, &self.authorship, claim, parent)
    }

    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed> {
        push_reservations(&self.fetcher, reservations, lane)
    }
}
