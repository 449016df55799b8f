//! What work in flight means for a reservation: a refusal of its ticket, or a warning once it has been won.
//!
//! None of this is part of the transaction. Two clones may see different branches, and there is still one winner.

use chrono::Utc;

use super::session::Session;
use crate::claim::data::flight::BranchInFlight;
use crate::claim::data::overlap::overlaps;
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::Request;
use crate::claim::data::trial::Trial;
use crate::claim::data::view::View;
use crate::claim::rules::flight::match_with_reservations;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Grown;
use crate::error::Result;
use crate::flight::{InFlight, piece_of};
use crate::local::Enforcement;
use crate::report::Event;
use crate::view::Scope;
use crate::work::{CurrentBranch, MergeCheck, Piece, Snapshot, TrialMerger};

impl Session<'_> {
    /// Whether `request` may start a reservation, rather than continue ones that this worktree has confirmed.
    pub(super) fn may_start_reservation(&self, request: &Request) -> bool {
        let is_live = |record| self.confirmed(record).is_ok_and(|tip| tip.is_some_and(|tip| tip.is_live(Utc::now())));
        request.verb.reserves() && !request.records.iter().any(is_live)
    }

    /// Finds the work in flight, and matches it with `view`. If that fails, the user is warned and nothing counts.
    fn in_flight(&self, view: &View) -> InFlight {
        let read = || {
            InFlight::read(self.checkout(), &View::default(), self.asks_for_pull_requests).unwrap_or_else(|cause| {
                self.tell(Event::Trouble(cause.context("other people's branches were not looked at")));
                InFlight::default()
            })
        };
        let mut in_flight = self.in_flight.borrow_mut().get_or_insert_with(read).clone();
        match_with_reservations(&mut in_flight.branches, view, Utc::now());
        in_flight
    }

    /// Makes the session look at the work in flight again, because more of it has been fetched.
    pub fn forget_in_flight(&self) {
        self.in_flight.take();
    }

    /// Under `abcd.branches = refuse`, fails if one of the request's tickets is in flight on somebody else's branch.
    pub(super) fn refuse_if_in_flight(&self, request: &Request, own: &CurrentBranch<'_>, view: &View) -> Result<()> {
        if request.allow_overlap || self.checkout().settings()?.branches.get()? != Enforcement::Refuse {
            return Ok(());
        }
        let in_flight = self.in_flight(view);
        for record in &request.records {
            if let Some(branch) = in_flight.blocking(record, own, view, &self.me)? {
                return Err(self.wording().refuse_in_flight(record, branch));
            }
        }
        Ok(())
    }

    /// Warns of the other branches that are for a ticket which has just been reserved. The user has already been told
    /// of the branches in `known`.
    pub(super) fn warn_of_same_ticket(&self, outcome: &Outcome, known: &[String]) -> Result<()> {
        const MOST_NAMED: usize = 3;
        let record = &outcome.claim.record;
        // The reservation that has just been replaced is the only one that can tie a branch to this ticket.
        let earlier = outcome.lapsed.iter().chain(&outcome.replaced).filter(|tip| tip.record == *record);
        let view = View { reservations: earlier.map(|tip| (record.clone(), tip.clone())).collect(), ..View::default() };
        let in_flight = self.in_flight(&view);
        let own_branch = outcome.claim.details.branch.as_ref().map(|branch| &branch.name);
        let is_news = |branch: &BranchInFlight| {
            branch.is_for(record) && !known.contains(&branch.name) && Some(&branch.name) != own_branch
        };
        let own = CurrentBranch::of(self.checkout())?;
        for branch in in_flight.rivals_of(&own, &view, is_news)?.into_iter().take(MOST_NAMED) {
            self.tell(Event::TicketInFlight(record.clone(), Box::new(branch.clone()), self.wording()));
        }
        Ok(())
    }

    /// Warns if the work for `outcome` really conflicts with a branch in flight. `has_all_changes` says that the request
    /// asked for every changed file, so that those need not be listed again just to rule most branches out.
    pub fn warn_of_conflicts_in_flight(&self, outcome: &Outcome, has_all_changes: bool) {
        let Grown { blocked, unprotected, .. } = &outcome.growth;
        let own_paths = outcome.claim.footprint.iter().chain(unprotected).map(RepoPath::as_str);
        let asked_for = Vec::from_iter(own_paths.chain(blocked.iter().map(|overlap| overlap.wanted.as_str())));
        let may_conflict =
            |branch: &BranchInFlight| !has_all_changes || asked_for.iter().any(|path| branch.changes(path));
        // The reservation has been won, and a failure here must not hide that.
        match self.conflicts_in_flight(&outcome.claim.record, may_conflict) {
            Ok(found) if found.is_empty() => {}
            Ok(found) => self.tell(Event::ConflictsInFlight(found, self.wording())),
            Err(cause) => self.tell(Event::Trouble(cause.context("no merge was tried with other people's branches"))),
        }
    }

    /// Lists the branches that the work for `record` conflicts with, each with the files. Shared files are left out, and
    /// so are files that the branch has reserved, because the user has been told of those.
    fn conflicts_in_flight(
        &self,
        record: &RecordId,
        may_conflict: impl Fn(&BranchInFlight) -> bool,
    ) -> Result<Vec<(BranchInFlight, Vec<String>)>> {
        // Reading every reservation is slow, so that waits until some branch is known to matter.
        let no_reservations = View::default();
        let own = CurrentBranch::of(self.checkout())?.for_record(record)?;
        if !own.has(record)
            || self.in_flight(&no_reservations).rivals_of(&own, &no_reservations, may_conflict)?.is_empty()
        {
            return Ok(Vec::new());
        }

        let with_side_store = self.checkout().reading_side_store()?;
        let checkout = with_side_store.as_ref().unwrap_or(self.checkout());
        let view = checkout.view(Scope::All(&[]), Utc::now())?;
        let snapshot = Snapshot::of(checkout, self.me.viewer.clone(), view, MergeCheck::Skipped)?;
        let Snapshot { view, merges, now, .. } = &snapshot;
        let own = snapshot.branch.for_record(record)?;
        let changed = own.changed(view, merges)?;
        let in_flight = self.in_flight(view);
        let changes_same_file = |branch: &BranchInFlight| changed.iter().any(|path| branch.changes(path));
        let rivals = in_flight.rivals_of(&own, view, changes_same_file)?;
        if rivals.is_empty() {
            return Ok(Vec::new());
        }

        let shared = snapshot.shared_files(&changed)?;
        let own_piece = Piece::of_worktree(merges, &own, changed.iter().cloned().collect())?;
        let pieces = Vec::from_iter(rivals.iter().map(|branch| piece_of(merges, branch)));
        let mut found = Vec::new();
        for (branch, trial) in rivals.into_iter().zip(TrialMerger::new(merges)?.against(own_piece.as_ref(), &pieces)?) {
            let Trial::Made(merging) = trial else { continue };
            let reservation = branch.reserved_as.as_ref().and_then(|record| view.reservations.get(record));
            let held = reservation.filter(|tip| tip.is_held(*now));
            let is_news =
                |path: &String| !shared.contains(path) && overlaps(&shared, held.into_iter(), &[path]).is_empty();
            let files = Vec::from_iter(merging.conflicts.into_iter().filter(is_news));
            if !files.is_empty() {
                found.push((branch.clone(), files));
            }
        }
        Ok(found)
    }
}
