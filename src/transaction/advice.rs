//! What other people's work means for a reservation: a refusal of its ticket, a verdict on an overlap, or a warning
//! once it has been won.
//!
//! Two clones may see different branches, and there is still one winner.

use chrono::Utc;

use super::session::Session;
use crate::error::Result;
use crate::last_fetch::Scope;
use crate::messages::Event;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::flight::Version;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::Verdicts;
use crate::rules::data::view::{RequestView, View};
use crate::rules::outcome::Outcome;
use crate::work::{Comparing, CurrentBranch, MergeCheck, Snapshot, WorkList};
use crate::workspace::Enforcement;

impl<'a> Session<'a> {
    /// Whether `request` may start a reservation, rather than continue ones that this worktree has confirmed.
    pub(super) fn may_start_reservation(&self, request: &Request) -> bool {
        let is_live = |record| self.confirmed(record).is_ok_and(|tip| tip.is_some_and(|tip| tip.is_live(Utc::now())));
        request.verb.reserves() && !request.records.iter().any(is_live)
    }

    /// Compares work in the way of a command that may use the network.
    fn comparing(&self) -> Comparing<'_> {
        Comparing { shows_lines: false, network: Some(&self.fetcher.network) }
    }

    /// Under `abcd.branches = refuse`, fails if one of the request's tickets is in flight on somebody else's branch.
    pub(super) fn refuse_if_in_flight(&self, request: &Request, own: &CurrentBranch<'a>, view: &View) -> Result<()> {
        if request.allow_overlap || self.checkout().settings()?.branches.get()? != Enforcement::Refuse {
            return Ok(());
        }
        let work = WorkList::read(own.clone(), view, &self.me)?;
        for record in &request.records {
            if let Some(branch) = work.blocking(record, view)? {
                return Err(self.wording().refuse_in_flight(record, branch));
            }
        }
        Ok(())
    }

    /// Fetches the rivals' branches, and compares the work on `branch` with the work of each.
    pub(super) fn try_merging(
        &self,
        branch: CurrentBranch<'a>,
        rivals: &[&Reservation],
        view: &RequestView,
    ) -> Result<Verdicts> {
        if rivals.is_empty() {
            return Ok(Verdicts::new());
        }
        let claims = Vec::from_iter(rivals.iter().filter_map(|tip| tip.claim()));
        self.fetcher.fetch_branches_of(&claims, &view.id_rules, view.policy == OverlapPolicy::Conflict)?;
        WorkList::read(branch, view, &self.me)?.verdicts_on(rivals, self.comparing())
    }

    /// Warns of the other branches that are for a ticket which has just been reserved. The user has already been told
    /// of the branches in `known`.
    pub(super) fn warn_of_same_ticket(&self, outcome: &Outcome, known: &[String]) -> Result<()> {
        const MOST_NAMED: usize = 3;
        let record = &outcome.claim.record;
        // The reservation that has just been replaced is the only one that can tie a branch to this ticket.
        let earlier = outcome.lapsed.iter().chain(&outcome.replaced).filter(|tip| tip.record == *record);
        let view = View { reservations: earlier.map(|tip| (record.clone(), tip.clone())).collect(), ..View::default() };
        let work = WorkList::read(CurrentBranch::of(self.checkout())?.for_record(record)?, &view, &self.me)?;
        let own_branch = outcome.claim.details.branch.as_ref().map(|branch| &branch.name);
        let is_continued = |branch: &Version| Some(&branch.name) == own_branch && work.is_mine(branch).unwrap_or(false);
        let is_news = |branch: &&Version| !known.contains(&branch.name) && !is_continued(branch);
        for branch in work.rivals_for(record)?.into_iter().filter(is_news).take(MOST_NAMED) {
            self.tell(Event::TicketInFlight(record.clone(), Box::new(branch.clone()), self.wording()));
        }
        Ok(())
    }

    /// Warns if the work for `outcome`, which is on `branch`, conflicts with other work or could not be compared with
    /// it. With `may_fetch`, the branches of the reservations that it overlaps are fetched first.
    pub fn warn_of_conflicts(&self, outcome: &Outcome, branch: &CurrentBranch<'a>, may_fetch: bool) {
        // The reservation has been won, and a failure here must not hide that.
        if let Err(cause) = self.find_conflicts(outcome, branch, may_fetch) {
            self.tell(Event::Trouble(cause.context("no merge was tried with other people's work")));
        }
    }

    fn find_conflicts(&self, outcome: &Outcome, branch: &CurrentBranch<'a>, may_fetch: bool) -> Result<()> {
        let checkout = self.checkout();
        let record = &outcome.claim.record;
        let branch = branch.for_record(record)?;
        let shares_files = checkout.settings()?.overlap.get()? == OverlapPolicy::Conflict;
        // Reading every reservation is slow, and in most clones they alone cannot conflict with anything.
        if !branch.has(record) || (!shares_files && WorkList::has_only_reservations(checkout)?) {
            return Ok(());
        }
        let view = checkout.view(Scope::All(&[]), Utc::now())?;
        let snapshot = Snapshot { branch, ..Snapshot::of(checkout, self.me.viewer.clone(), view, MergeCheck::Held)? };

        // The person has just been told how their work merges with these.
        let overlaps = outcome.allowed.iter().chain(&outcome.growth.blocked);
        let just_tried: Vec<&RecordId> =
            overlaps.filter(|overlap| overlap.trial_result.is_some()).map(|overlap| &overlap.by.record).collect();
        let allowed = if shares_files { snapshot.allowed_overlaps()? } else { Vec::new() };
        let mut partners: Vec<&Reservation> = allowed.iter().filter_map(|pair| pair.partner_of(record)).collect();
        partners.retain(|tip| !just_tried.contains(&&tip.record));
        if may_fetch {
            let claims = Vec::from_iter(partners.iter().filter_map(|tip| tip.claim()));
            self.fetcher.fetch_branches_of(&claims, &snapshot.view.id_rules, true)?;
        }

        let work = snapshot.work()?;
        work.problems().for_each(|cause| self.tell(Event::Trouble(cause)));
        let mut conflicts = Vec::new();
        let mut unchecked = Vec::new();
        for (other, verdict) in work.compare_own(self.comparing())? {
            let Some(side) = work.sides(other)?.first() else { continue };
            if other.record().is_some_and(|record| just_tried.contains(&record)) {
                continue;
            }
            let verdict = checkout.without_shared_files(verdict)?;
            let is_refused = |file: &&String| {
                let mut blocked = outcome.growth.blocked.iter();
                blocked.any(|overlap| overlap.wanted == **file && other.record() == Some(&overlap.by.record))
            };
            let files: Vec<String> =
                verdict.merging.conflicts.iter().filter(|file| !is_refused(file)).cloned().collect();
            match partners.iter().find(|tip| other.record() == Some(&tip.record)) {
                _ if files.is_empty() => unchecked.extend(verdict.is_incomplete().then(|| side.version.clone())),
                Some(&tip) => self.tell(Event::NoLongerClean(Box::new(tip.clone()), files, self.wording())),
                None => conflicts.push((side.version.clone(), files)),
            }
        }
        if !conflicts.is_empty() {
            self.tell(Event::ConflictsInFlight(conflicts, self.wording()));
        }
        if !unchecked.is_empty() {
            self.tell(Event::NotCompared(unchecked, self.wording()));
        }
        Ok(())
    }
}
