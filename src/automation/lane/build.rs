//! `git abcd build <id>`: deciding which files to reserve for a record, and opening its lane.

use chrono::Utc;

use super::Lanes;
use super::ledger_item;
use super::stored::{Lane, OpenedBy};
use crate::automation::ledger::{Item, Read, pick};
use crate::error::{Code, Error, Result};
use crate::last_fetch::{DefaultBranch, Scope};
use crate::messages::Event;
use crate::rules::data::path::RepoPath;
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::view::View;
use crate::rules::outcome::Outcome;

impl Lanes<'_> {
    /// Reserves a record, and opens or resumes its lane.
    ///
    /// If the request gives no footprint, the footprint of the user's existing reservation is kept. If there is no such
    /// footprint either, it comes from the record's file in the ledger.
    pub fn build(&self, request: Request) -> Result<(Lane, Outcome)> {
        let record = &request.records[0];
        self.fetch_default_branch_if_missing(record)?;
        let Verb::Reserve { footprint: None, take_over, queued } = request.verb else {
            return self.open_as_requested(&request);
        };
        let view = self.checkout().view(Scope::All(&request.records), Utc::now())?;
        if self.has_own_footprint(&view, record) {
            return self.open_as_requested(&request);
        }
        let open_with = |footprint: Vec<RepoPath>| {
            let verb = Verb::Reserve { footprint: Some(footprint), take_over, queued };
            self.open(&Request { verb, ..request.clone() }, OpenedBy::Build)
        };
        let footprint = self.require_stated_footprint(&view, record)?;
        let (lane, outcome) = open_with(footprint.clone())?;

        // Reserving has fetched, so only now is the ledger known to be up to date.
        let fresh_view = self.checkout().view(Scope::All(&request.records), Utc::now())?;
        let fresh_item = ledger_item(self.checkout(), &fresh_view, record)?;
        self.warn_if_not_ready(record);
        self.warn_about_footprint(record, &footprint)?;
        match self.stated_footprint(fresh_item, record)? {
            Ok(fresh_footprint) if fresh_footprint != footprint => {
                let (lane, second) = open_with(fresh_footprint)
                    .map_err(|cause| cause.context(&format!("{record} is reserved, but not with its new files")))?;
                // To the user this is one new reservation, and not a reservation followed by a renewal.
                Ok((lane, Outcome { claim: second.claim, commit: second.commit, ..outcome }))
            }
            _ => Ok((lane, outcome)),
        }
    }

    /// Fetches if the default branch has a known name but has never been fetched. Fails if it is still missing.
    fn fetch_default_branch_if_missing(&self, record: &RecordId) -> Result<()> {
        let checkout = self.checkout();
        if DefaultBranch::find(checkout)?.is_none() && DefaultBranch::name_in(checkout)?.is_some() {
            self.fetch(record)?;
        }
        DefaultBranch::require(checkout)?;
        Ok(())
    }

    /// Opens the lane without taking a footprint from the ledger.
    fn open_as_requested(&self, request: &Request) -> Result<(Lane, Outcome)> {
        let opened = self.open(request, OpenedBy::Build)?;
        self.warn_if_not_ready(&request.records[0]);
        Ok(opened)
    }

    /// Whether the user has an unreleased reservation of the record that includes some files.
    fn has_own_footprint(&self, view: &View, record: &RecordId) -> bool {
        let Some(tip) = view.reservations.get(record) else { return false };
        !tip.is_tombstone() && self.session.me.may_take(tip).is_some_and(|claim| !claim.footprint.is_empty())
    }

    /// Returns the record's stated footprint. If `view` gives none, this fetches and looks again, because the record
    /// may have been filed since the last fetch.
    fn require_stated_footprint(&self, view: &View, record: &RecordId) -> Result<Vec<RepoPath>> {
        let item = ledger_item(self.checkout(), view, record)?;
        let why = match self.stated_footprint(item, record)? {
            Ok(footprint) => return Ok(footprint),
            Err(why) => why,
        };
        let Ok(fresh_view) = self.fetch(record) else { return Err(no_footprint_error(record, &why)) };
        let fresh_item = ledger_item(self.checkout(), &fresh_view, record)?;
        self.stated_footprint(fresh_item, record)?.map_err(|why| no_footprint_error(record, &why))
    }

    /// Returns the footprint that the record's ledger file states, or else the footprint that its lane had last time.
    /// The inner error says why there is neither.
    fn stated_footprint(&self, item: Option<Item>, record: &RecordId) -> Result<Read<Vec<RepoPath>>> {
        let from_ledger = match item {
            Some(item) => item.facts.and_then(|facts| facts.footprint),
            None => Err(format!("it has no file in the ledger on {}'s default branch", self.checkout().remote()?)),
        };
        match Lane::load(&self.checkout().state, record)? {
            Some(lane) if from_ledger.is_err() && !lane.footprint.is_empty() => Ok(Ok(lane.footprint)),
            _ => Ok(from_ledger),
        }
    }

    /// Warns if a footprint from the ledger names files that are gone.
    fn warn_about_footprint(&self, record: &RecordId, footprint: &[RepoPath]) -> Result<()> {
        let repo = &self.checkout().repo;
        let default_branch = DefaultBranch::require(self.checkout())?;
        let mut gone = Vec::new();
        for path in footprint {
            let is_missing = matches!(repo.find(default_branch.tree, path.as_str()), Ok(None));
            // An issue names the file where it was found, so that file must have existed. An intent may name a file
            // that it is going to create, so its file is gone only if the history has had it.
            if is_missing && (record.is_issue() || repo.has_had(default_branch.commit, path.as_str())) {
                gone.push(path.clone());
            }
        }
        if !gone.is_empty() {
            self.tell(Event::StaleFootprint(gone));
        }
        Ok(())
    }

    /// Warns if the ledger says that work on the record should not start yet.
    fn warn_if_not_ready(&self, record: &RecordId) {
        if let Some(why) = self.why_not_ready(record) {
            self.tell(Event::NotReady { record: record.clone(), why });
        }
    }

    /// Returns the ledger's reason why work on the record should not start yet. Errors are ignored: the reservation has
    /// been won by now, and a failure to check this must not hide that.
    fn why_not_ready(&self, record: &RecordId) -> Option<String> {
        let view = self.checkout().view(Scope::All(&[]), Utc::now()).ok()?;
        let Ok(Some(item)) = ledger_item(self.checkout(), &view, record) else { return None };
        match item.file.status {
            "drafts" => Some("it is a draft, and has not been planned".to_owned()),
            "disciplines" => Some("it is a discipline, which is kept to and never shipped".to_owned()),
            _ => pick::obstacle(&item.facts.ok()?, &view),
        }
    }
}

fn no_footprint_error(record: &RecordId, why: &str) -> Error {
    Error::new(
        Code::NoFootprint,
        format!("{record} has no files that can be reserved, so nothing was started: {why}"),
        format!("name the paths that the work will change: `git abcd build {record} --footprint <path>...`"),
    )
}
