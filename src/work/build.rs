//! Starting one named record: where its footprint comes from.

use chrono::Utc;

use super::lane::{Lane, Opener};
use super::ledger::{Item, Ledger, Read};
use super::{Note, Workshop, pick};
use crate::claim::decide::{Intent, Request};
use crate::claim::path::RepoPath;
use crate::claim::record::RecordId;
use crate::claim::view::View;
use crate::error::{Code, Error, Result};
use crate::remote::Scope;
use crate::remote::act::Outcome;
use crate::remote::trunk::Trunk;

impl Workshop<'_> {
    /// Opens or resumes a lane. With no footprint given, one that the person holds is kept, or else the ledger's is used.
    pub fn build(&self, request: Request) -> Result<(Lane, Outcome)> {
        let (checkout, record) = (self.checkout(), &request.records[0]);
        let view = || checkout.view(Scope::All(&request.records), Utc::now());
        let before = view()?;
        let Intent::Reserve { footprint: None, take_over, queued } = request.intent else {
            Trunk::require(&checkout.repo)?;
            return self.open(&request, Opener::Build);
        };
        let open = |footprint| {
            self.open(
                &Request { intent: Intent::Reserve { footprint, take_over, queued }, ..request.clone() },
                Opener::Build,
            )
        };
        let tip = before.reservations.get(record).filter(|tip| !tip.is_tombstone());
        if tip.and_then(|tip| tip.of_person(&self.session.me)).is_some_and(|own| !own.footprint.is_empty()) {
            Trunk::require(&checkout.repo)?;
            return open(None);
        }
        let stated = match self.footprint(&before, record)? {
            Ok(paths) => paths,
            // It may have been filed since the last fetch.
            Err(why) => match self.fetch(record).map(|view| self.footprint(&view, record)) {
                Ok(again) => again?.map_err(|why| missing(record, &why))?,
                Err(_) => return Err(missing(record, &why)),
            },
        };
        let (lane, first) = open(Some(stated.clone()))?;
        // The act has fetched, so only now is the ledger known to be current.
        let after = view()?;
        if let Some(why) = self.item(&after, record)?.and_then(|item| pick::obstacle(&item.facts.ok()?, &after)) {
            self.tell(Note::Warning(format!("{record} may not be ready: {why}")));
        }
        if let Some(glob) = stated.iter().find(|path| path.as_str().contains('*')) {
            self.tell(Note::Warning(format!("{glob} is taken literally; --footprint can name its directory")));
        }
        match self.footprint(&after, record)? {
            Ok(current) if current != stated => {
                let changed =
                    |cause: Error| cause.meaning(&format!("{record} is reserved, but not with its new footprint"));
                let (lane, second) = open(Some(current)).map_err(changed)?;
                Ok((lane, Outcome { claim: second.claim, commit: second.commit, ..first }))
            }
            _ => Ok((lane, first)),
        }
    }

    fn item(&self, view: &View, record: &RecordId) -> Result<Option<Item>> {
        let repo = &self.checkout().repo;
        Ledger::new(repo, Trunk::require(repo)?).item(view, record)
    }

    fn footprint(&self, view: &View, record: &RecordId) -> Result<Read<Vec<RepoPath>>> {
        let stated = match self.item(view, record)? {
            Some(item) => item.facts.and_then(|facts| facts.footprint),
            None => Err("it has no file in the ledger on origin's default branch".to_owned()),
        };
        let remembered = Lane::load(&self.checkout().tier, record)?.map(|lane| lane.footprint);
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
