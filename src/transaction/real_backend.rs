//! The [`Backend`] that ships: this checkout's disk, the system clock, and the remote through git.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use chrono::Utc;

use super::backend::Backend;
use super::publish::{push_reservations, write_claim};
use super::session::Session;
use crate::error::{Code, Error, Result};
use crate::fetch::{OtherBranches, Wants};
use crate::git::{Pushed, RefUpdate};
use crate::last_fetch::{DefaultBranch, Merges, Scope, history};
use crate::object::ObjectId;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::history::Merge;
use crate::rules::data::message::Claim;
use crate::rules::data::outline::touches;
use crate::rules::data::overlap::{Overlap, overlaps};
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::{MergeState, Reservation};
use crate::rules::data::shared::SharedFiles;
use crate::rules::data::verdict::Verdicts;
use crate::rules::data::view::{DEFAULT_CAP, RequestView, View};
use crate::rules::plan::Progress;
use crate::text::Time;
use crate::transaction::RecordLock;
use crate::work::CurrentBranch;

/// Connects one transaction to a real repository and its remote.
pub struct RealBackend<'s, 'a> {
    session: &'s Session<'a>,
    pub branch: CurrentBranch<'a>,
    /// Whether the next fetch is the first for a new reservation, which also looks at other people's branches.
    pub is_before_first_look: Cell<bool>,
    /// What is known about merges. It is worked out again after each fetch.
    merges: RefCell<Option<Rc<Merges<'a>>>>,
    /// Whether the caller already holds the lock on the records.
    is_locked: bool,
}

impl<'s, 'a> RealBackend<'s, 'a> {
    /// Makes a backend that reuses what the caller has already worked out about the branch and about merges.
    pub fn new(
        session: &'s Session<'a>,
        branch: CurrentBranch<'a>,
        merges: Option<Merges<'a>>,
        is_locked: bool,
    ) -> Self {
        Self {
            session,
            branch,
            is_before_first_look: Cell::new(false),
            merges: RefCell::new(merges.map(Rc::new)),
            is_locked,
        }
    }

    /// Makes a backend for a request that was not worked out from a snapshot.
    pub fn fresh(session: &'s Session<'a>) -> Result<Self> {
        Ok(Self::new(session, CurrentBranch::of(session.checkout())?, None, false))
    }

    /// Returns what is known about merges, and works it out if it is not cached.
    fn merges(&self) -> Result<Rc<Merges<'a>>> {
        let merges = match self.merges.take() {
            Some(merges) => merges,
            None => Rc::new(Merges::of(self.session.checkout())?),
        };
        self.merges.replace(Some(Rc::clone(&merges)));
        Ok(merges)
    }

    /// Drops the cached knowledge of merges. This must be called whenever a fetch may bring new commits.
    fn forget_merges(&self) {
        self.merges.take();
    }

    /// Adds the cap, the overlap policy and the shared files that apply to `request`.
    pub fn with_rules(&self, view: View, request: &Request) -> Result<RequestView> {
        if request.verb.releases() {
            // No rule can stop a release. Skip the settings, so that a malformed one cannot stop it either.
            return Ok(RequestView {
                view,
                shared: SharedFiles::default(),
                policy: OverlapPolicy::Refuse,
                cap: DEFAULT_CAP,
            });
        }
        let checkout = self.session.checkout();
        let team_cap = DefaultBranch::find(checkout)?.and_then(|branch| branch.max_live(&checkout.repo).ok()?);
        // The giver's own cap says nothing about the person who is handed a reservation.
        let own_cap = self.session.own_cap.filter(|_| !matches!(request.verb, Verb::HandTo(..)));
        let cap = team_cap.into_iter().chain(own_cap).min().unwrap_or(DEFAULT_CAP);
        // An expired reservation that is being revived is not among the held ones, but its paths matter too.
        let own = Vec::from_iter(request.records.iter().filter_map(|record| view.reservations.get(record)?.claim()));
        let paths = request.paths().chain(own.iter().flat_map(|claim| &claim.footprint).map(RepoPath::as_str));
        let directories = own.iter().flat_map(|claim| &claim.details.directories).chain(&request.directories);
        let shared = checkout.shared_files(&view, self.now(), paths, &Vec::from_iter(directories.cloned()))?;
        Ok(RequestView { view, shared, policy: checkout.settings()?.overlap.get()?, cap })
    }
}

impl<'a> Backend for RealBackend<'_, 'a> {
    type Lock = Option<RecordLock<'a>>;

    fn now(&self) -> Time {
        Utc::now()
    }

    fn pause(&self, at_most: Duration) {
        std::thread::sleep(at_most.mul_f64(fastrand::f64()));
    }

    fn lock(&self, records: &[RecordId]) -> Result<Self::Lock> {
        if self.is_locked { Ok(None) } else { RecordLock::take(&self.session.fetcher, records).map(Some) }
    }

    fn last_fetch(&self, request: &Request) -> Result<RequestView> {
        let scope = if request.verb.reserves() { Scope::All(&request.records) } else { Scope::Only(&request.records) };
        self.with_rules(self.session.checkout().view(scope, self.now())?, request)
    }

    fn fetch(&self, request: &Request) -> Result<RequestView> {
        self.forget_merges();
        let is_first_look = self.is_before_first_look.take();
        let view = self.session.fetch_view(request, is_first_look)?;
        if is_first_look {
            self.session.refuse_if_in_flight(request, &self.branch, &view)?;
        }
        self.with_rules(view, request)
    }

    fn merged(&self, tips: &[&Reservation], view: &RequestView) -> Result<Vec<(RecordId, MergeState)>> {
        self.forget_merges();
        self.session.fetcher.merged(tips, view, self.now())
    }

    fn merged_here(&self, tip: &Reservation, view: &RequestView) -> Result<MergeState> {
        self.branch.state_of_own(tip, view, &*self.merges()?)
    }

    fn record_work(&self, claim: &mut Claim, edited: &[RepoPath], view: &RequestView) {
        if let Err(cause) = self.merges().and_then(|merges| self.branch.record_work(claim, edited, view, &merges)) {
            // A partial clone may lack the objects for this. Others then assume that there was work on every path.
            tracing::debug!("the work is not recorded: {cause}");
            claim.details.work = None;
        }
    }

    fn trials(&self, record: &RecordId, refused: &[&Overlap], view: &RequestView) -> Result<Verdicts> {
        let branch = self.branch.for_record(record)?;
        // The work in a lane is not the work of the worktree that opens it.
        let is_here = branch.has(record);
        let mut worth_trying = refused.to_vec();
        if view.policy != OverlapPolicy::Conflict {
            // A trial then only improves the hint, which is not worth a connection before the work has begun. But work
            // that is built on another worktree's may have its files, and whoever loses a number needs the next.
            let changed = if is_here { branch.changed(view, &*self.merges()?)? } else { Vec::new() };
            let changed = BTreeSet::from_iter(changed);
            let is_in_clone = |claim: &Claim| is_here && branch.checkout.has_had_worktree(&claim.copy);
            worth_trying.retain(|overlap| {
                overlap.held.is_number()
                    || touches(&changed, overlap.shared())
                    || overlap.by.claim().is_some_and(is_in_clone)
            });
        }
        worth_trying.dedup_by_key(|overlap| overlap.by.commit);
        let rivals = Vec::from_iter(worth_trying.iter().map(|overlap| &*overlap.by));
        self.forget_merges();
        let mut verdicts = self.session.try_merging(branch, &rivals, view)?;
        if !is_here {
            for verdict in verdicts.values_mut() {
                verdict.ours = Default::default();
                verdict.inherited.clear();
            }
        }
        Ok(verdicts)
    }

    fn progress(&self, record: &RecordId, commit: ObjectId, view: &RequestView) -> Result<Progress> {
        let draft = history::read_one(&self.session.checkout().repo, record, commit)?;
        self.branch.progress(&draft, view, &*self.merges()?, self.now())
    }

    fn confirmed(&self, record: &RecordId) -> Result<Option<Reservation>> {
        self.session.confirmed(record)
    }

    fn note_confirmed(&self, record: &RecordId, commit: Option<ObjectId>) -> Result<()> {
        self.session.checkout().state.note_confirmed(&self.session.me.copy, record, commit)
    }

    fn write(&self, claim: &Claim, parent: Option<ObjectId>) -> Result<ObjectId> {
        write_claim(&self.session.fetcher, self.session.authorship(), claim, parent)
    }

    fn push(&self, reservations: &[RefUpdate], lane: Option<&RefUpdate>) -> Result<Pushed> {
        push_reservations(&self.session.fetcher, reservations, lane)
    }
}

impl Session<'_> {
    /// Fetches the reservations for `request`, and updates what this worktree believes about its own. With
    /// `with_branches`, the same connection brings the other branches.
    pub(super) fn fetch_view(&self, request: &Request, with_branches: bool) -> Result<View> {
        let view = self.fetcher.fetch(Wants {
            records: &request.records,
            lanes: matches!(request.verb, Verb::Reserve { queued: true, .. }),
            branches: if with_branches { OtherBranches::IfPossible } else { OtherBranches::No },
        })?;
        self.reviewed(view, request)
    }

    /// Updates what this worktree believes about its own reservations, from a view that has just been fetched.
    pub(super) fn reviewed(&self, mut view: View, request: &Request) -> Result<View> {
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
        Ok(view)
    }

    /// Fails if the remote has no branches at all. A forge makes the first branch that it receives the default branch,
    /// and that must not be a reservation.
    fn refuse_empty_remote(&self, view: &View) -> Result<()> {
        if view.default_branch_read || !view.reservations.is_empty() || !self.fetcher.network.branches()?.is_empty() {
            return Ok(());
        }
        let remote = self.checkout().remote()?;
        Err(Error::new(
            Code::Setup,
            format!("{remote} has no branch yet, and a forge would take the reservation for its default branch"),
            format!("push the default branch first: `git push -u {remote} HEAD`"),
        ))
    }

    /// If somebody else has released this worktree's reservation, notes in `view` that a merge was the reason. Where
    /// the Go tool must be able to sweep the branch, a release cannot say so itself.
    pub(super) fn explain_tombstone(&self, record: &RecordId, view: &mut View) -> Result<()> {
        let says_why = view.allows_extra_trailers(record);
        let Some(tip) = view.reservations.get_mut(record) else { return Ok(()) };
        if says_why || !tip.is_tombstone() || self.me.of_copy(tip).is_none() {
            return Ok(());
        }
        // Our own release would have deleted the note, and nobody else releases for any other reason.
        if self.confirmed(record)?.is_some_and(|confirmed| tip.parent == Some(confirmed.commit)) {
            tip.work = MergeState::Merged(Merge { commit: tip.commit, at: tip.term().claimed_at });
        }
        Ok(())
    }

    /// Makes this worktree confirm its reservation again, if a rival could have taken its paths without telling it.
    ///
    /// That can happen while a ledger has the record as finished, before it is reopened.
    fn distrust_if_reopened(&self, record: &RecordId, view: &View) -> Result<()> {
        let checkout = self.checkout();
        let now = Utc::now();
        let Some(tip) = view.reservations.get(record) else { return Ok(()) };
        if self.me.of_copy(tip).is_none() || !tip.is_live(now) {
            return Ok(());
        }
        if !view.ledger.contains_key(record) {
            return Ok(());
        }
        let shared_files = checkout.shared_files::<&str>(view, now, [], &[])?;
        let rivals = view.held(now).filter(|other| self.me.of_copy(other).is_none());
        if overlaps(&shared_files, rivals, tip.footprint()).is_empty() {
            return Ok(());
        }
        let Some(default_branch) = DefaultBranch::find(checkout)? else { return Ok(()) };
        if default_branch.was_finished(&checkout.repo, record, history::hold_start(&checkout.repo, tip)?)? {
            checkout.state.note_confirmed(&self.me.copy, record, None)?;
        }
        Ok(())
    }
}
