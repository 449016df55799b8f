//! What other people's work means for a reservation: a refusal of its ticket, a verdict on an overlap, or a warning
//! that its ticket has other work.
//!
//! Two clones may see different branches, and there is still one winner.

use chrono::Utc;

use super::session::Session;
use crate::error::Result;
use crate::messages::Event;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::flight::Version;
use crate::rules::data::request::Request;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::verdict::Verdicts;
use crate::rules::data::view::{RequestView, View};
use crate::rules::outcome::Outcome;
use crate::work::{Comparing, CurrentBranch, WorkList};
use crate::workspace::Enforcement;

impl<'a> Session<'a> {
    /// Whether `request` may start a reservation, rather than continue ones that this worktree has confirmed.
    pub(super) fn may_start_reservation(&self, request: &Request) -> bool {
        let is_live = |record| self.confirmed(record).is_ok_and(|tip| tip.is_some_and(|tip| tip.is_live(Utc::now())));
        request.verb.reserves() && !request.records.iter().any(is_live)
    }

    /// Returns the options for comparing work in this session. A partial clone may fetch the files that it lacks.
    pub fn comparing(&self) -> Comparing<'_> {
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

    /// Warns of the other branches that are for a ticket which has just been reserved.
    pub(super) fn warn_of_same_ticket(&self, outcome: &Outcome) -> Result<()> {
        const MOST_NAMED: usize = 3;
        let record = &outcome.claim.record;
        // The reservation that has just been replaced is the only one that can tie a branch to this ticket.
        let earlier = outcome.lapsed.iter().chain(&outcome.replaced).filter(|tip| tip.record == *record);
        let view = View { reservations: earlier.map(|tip| (record.clone(), tip.clone())).collect(), ..View::default() };
        let work = WorkList::read(CurrentBranch::of(self.checkout())?.for_record(record)?, &view, &self.me)?;
        let own_branch = outcome.claim.details.branch.as_ref().map(|branch| &branch.name);
        let is_continued = |branch: &Version| Some(&branch.name) == own_branch && work.is_mine(branch).unwrap_or(false);
        let mut branches = work.rivals_for(record)?;
        branches.retain(|branch| !is_continued(branch));
        // Reserving a colleague's own branch is allowed, and takes their ticket.
        if !outcome.replaced.as_ref().is_some_and(|tip| self.me.is_mine(tip)) {
            let is_anothers = |branch: &&Version| branch.is_for(record) && !work.began(branch).unwrap_or(true);
            branches.extend(work.own.pushed.iter().filter(is_anothers));
        }
        for branch in branches.into_iter().take(MOST_NAMED) {
            self.tell(Event::TicketInFlight(record.clone(), Box::new(branch.clone()), self.wording()));
        }
        Ok(())
    }
}
