//! Starting one named record: where its footprint comes from.

use chrono::Utc;

use super::Lanes;
use super::stored::{Lane, Opener};
use crate::claim::data::path::RepoPath;
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::rules::outcome::Outcome;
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
            return self.open(&request, Opener::Build).inspect(|_| self.warn_if_unready(record));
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
            return open(None).inspect(|_| self.warn_if_unready(record));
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
        self.warn_if_unready(record);
        let default_branch = DefaultBranch::require(checkout)?;
        // An intent may name what it is to create. An issue was found somewhere.
        let is_gone = |path: &&RepoPath| {
            matches!(checkout.repo.find(default_branch.tree, path.as_str()), Ok(None))
                && !path.as_str().contains('*')
                && (record.is_issue() || checkout.repo.has_had(default_branch.commit, path.as_str()))
        };
        let gone = Vec::from_iter(stated.iter().filter(is_gone).cloned());
        if !gone.is_empty() {
            self.tell(Event::StaleFootprint(gone));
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

    /// The hold is won, and what cannot be checked must not hide that.
    fn warn_if_unready(&self, record: &RecordId) {
        let why = || {
            let view = self.checkout().view(Scope::All(&[]), Utc::now()).ok()?;
            let item = self.item(&view, record).ok()??;
            match item.file.status {
                "drafts" => Some("it is a draft, and has not been planned".to_owned()),
                "disciplines" => Some("it is a discipline, which is kept to and never shipped".to_owned()),
                _ => pick::obstacle(&item.facts.ok()?, &view),
            }
        };
        why().into_iter().for_each(|why| self.tell(Event::NotReady { record: record.clone(), why }));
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
