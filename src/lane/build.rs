//! Starting one named record: where its footprint comes from.

use chrono::Utc;

use super::Lanes;
use super::stored::{Lane, Opener};
use crate::claim::outcome::Outcome;
use crate::claim::path::RepoPath;
use crate::claim::record::RecordId;
use crate::claim::request::{Request, Verb};
use crate::error::{Code, Error, Result};
use crate::ledger::{Item, Read, pick};
use crate::report::Event;
use crate::view::{DefaultBranch, Scope};

impl Lanes<'_> {
    /// Opens or resumes a lane. With no footprint given, one that the person holds is kept, or else the ledger's is used.
    pub fn build(&self, request: Request) -> Result<(Lane, Outcome)> {
        let (checkout, record) = (self.checkout(), &request.records[0]);
        let view = || checkout.view(Scope::All(&request.records), Utc::now());
        if DefaultBranch::find(checkout)?.is_none() && DefaultBranch::name_in(checkout)?.is_some() {
            self.fetch(record)?;
        }
        DefaultBranch::require(checkout)?;
        let Verb::Reserve { footprint: None, take_over, queued } = request.verb else {
            return self.open(&request, Opener::Build);
        };
        let before = view()?;
        let open = |footprint| {
            self.open(
                &Request { verb: Verb::Reserve { footprint, take_over, queued }, ..request.clone() },
                Opener::Build,
            )
        };
        let tip = before.reservations.get(record).filter(|tip| !tip.is_tombstone());
        if tip.and_then(|tip| self.session.me.may_take(tip)).is_some_and(|own| !own.footprint.is_empty()) {
            return open(None);
        }
        let stated = match self.footprint(self.item(&before, record)?, record)? {
            Ok(paths) => paths,
            // It may have been filed since the last fetch.
            Err(why) => match self.fetch(record).map(|view| self.footprint(self.item(&view, record)?, record)) {
                Ok(again) => again?.map_err(|why| missing(record, &why))?,
                Err(_) => return Err(missing(record, &why)),
            },
        };
        let (lane, first) = open(Some(stated.clone()))?;
        // The act has fetched, so only now is the ledger known to be current.
        let after = view()?;
        let item = self.item(&after, record)?;
        if let Some(why) = item.as_ref().and_then(|item| pick::obstacle(item.facts.as_ref().ok()?, &after)) {
            self.tell(Event::NotReady { record: record.clone(), why });
        }
        if let Some(glob) = stated.iter().find(|path| path.as_str().contains('*')) {
            self.tell(Event::LiteralPattern(glob.clone()));
        }
        match self.footprint(item, record)? {
            Ok(current) if current != stated => {
                let changed =
                    |cause: Error| cause.meaning(&format!("{record} is reserved, but not with its new footprint"));
                let (lane, second) = open(Some(current)).map_err(changed)?;
                Ok((lane, Outcome { claim: second.claim, commit: second.commit, ..first }))
            }
            _ => Ok((lane, first)),
        }
    }

    fn footprint(&self, item: Option<Item>, record: &RecordId) -> Result<Read<Vec<RepoPath>>> {
        let stated = match item {
            Some(item) => item.facts.and_then(|facts| facts.footprint),
            None => Err(format!("it has no file in the ledger on {}'s default branch", self.checkout().remote()?)),
        };
        let remembered = Lane::load(&self.checkout().state, record)?.map(|lane| lane.footprint);
        Ok(stated.or_else(|why| remembered.filter(|paths| !paths.is_empty()).ok_or(why)))
    }
}

fn missing(record: &RecordId, why: &str) -> Error {
    Error::new(
        Code::NoFootprint,
        format!("{record} has no footprint, so nothing was started: {why}"),
        format!("name the paths that the work will change: `git abcd build {record} --footprint <path>...`"),
    )
}
