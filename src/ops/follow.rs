//! A hold that follows its branch: which record it is, and which paths it gains or loses.

use chrono::Utc;

use crate::act::Session;
use crate::claim::data::lease::Lease;
use crate::claim::data::message::Claim;
use crate::claim::data::path::{RepoPath, distinct, uncovered};
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Growth, Request, Verb};
use crate::claim::data::reservation::{MergeState, Reservation};
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::refusal::Refusal;
use crate::error::{Code, Error, Result};
use crate::report::Event;
use crate::view::{Merges, Scope};
use crate::work::{Changed, CurrentBranch, WorkFile};

/// What is asked, with the paths already checked.
#[derive(Clone, Default)]
pub struct Follow {
    /// `None` is this branch's.
    pub record: Option<RecordId>,
    /// Whether to take every path that the work has changed.
    pub changed: bool,
    pub add: Vec<RepoPath>,
    /// Those of them that were typed as directories.
    pub directories: Vec<RepoPath>,
    pub drop: Vec<RepoPath>,
    /// Files that an agent edits. They are taken as changed ones are, but for those that are `needed`.
    pub edited: Vec<RepoPath>,
    /// Those of them without which nothing is taken.
    pub needed: Vec<RepoPath>,
    pub lease: Lease,
    pub take_over: bool,
    pub allow_own_overlap: bool,
    pub allow_overlap: bool,
    pub note: Option<String>,
}

/// The act that it comes to.
pub struct Planned {
    pub request: Request,
    fetched: Option<View>,
    file: WorkFile,
    skipped: Vec<(String, &'static str)>,
}

impl Follow {
    pub fn perform(&self, session: &Session<'_>) -> Result<Outcome> {
        self.carry_out(session, self.plan(session)?)
    }

    pub fn carry_out(&self, session: &Session<'_>, planned: Planned) -> Result<Outcome> {
        match self.attempt(session, planned) {
            // The act has fetched, so the second plan sees why.
            Err(cause) if matches!(cause.refusal.as_deref(), Some(Refusal::Ended(_))) => {
                self.attempt(session, self.plan(session)?)
            }
            done => done,
        }
    }

    pub fn plan(&self, session: &Session<'_>) -> Result<Planned> {
        let (checkout, me, now) = (session.checkout(), &session.me, Utc::now());
        let here = CurrentBranch::of(checkout)?;
        let mut view = checkout.view(Scope::All(self.record.as_slice()), now)?;
        let held = match &self.record {
            Some(record) => {
                view.reservations.get(record).filter(|tip| me.is_this_copy(tip) && tip.open_claim().is_some())
            }
            None => here.hold(&view, me)?,
        };
        let held = held.map(|tip| unless_merged(session, tip, &view)).transpose()?.flatten();
        let continues = held.is_some();
        let record = match held {
            Some(record) => record,
            None => {
                // Whose commits are whose, and whether a name is free, need the remote as it is now.
                let (named, wip) = here.candidates(&view.id_rules, me)?;
                let records =
                    self.record.clone().map_or_else(|| named.into_iter().chain([wip]).collect(), |record| vec![record]);
                view = session.fetch_for(&Request::of(records, Verb::Grow(Box::default())))?;
                self.record.clone().map_or_else(|| here.new_record(&view, me), Ok)?
            }
        };
        if !continues && !self.changed && !self.take_over && self.add.is_empty() && self.edited.is_empty() {
            let tip = view.reservations.get(&record).cloned().map(Box::new);
            return Err(session.wording().refusal(&Refusal::NotHeld(record, tip), &Verb::Renew));
        }
        let stored = WorkFile::load(&checkout.state, &record)?.filter(|_| continues);
        // `--add` may be for a hold of another branch, which stays that branch's.
        let moves_here = self.changed || stored.is_none();
        let mut file = stored.unwrap_or_default();
        if moves_here {
            (file.branch, file.lane) = (here.branch.clone(), here.lane.clone());
        }
        file.dropped.retain(|dropped| !self.edited.iter().any(|path| dropped.key().covers(&path.key())));
        file.dropped = distinct(uncovered(&file.dropped, &self.add).into_iter().chain(self.drop.iter().cloned()));
        let own =
            view.reservations.get(&record).and_then(|tip| me.may_take(tip)).filter(|_| continues || self.take_over);
        file.folded =
            distinct(file.folded.into_iter().chain(own.iter().flat_map(|claim| claim.details.folded.clone())));
        own.map_or(Ok(()), |claim| self.check_drops(claim, &file))?;
        let refold =
            if self.changed || !self.drop.is_empty() { uncovered(&file.folded, &self.add) } else { Vec::new() };
        let Changed { paths: mut changed, rejected } =
            if self.changed || !refold.is_empty() { Changed::of(here.changed(&view, me)?) } else { Changed::default() };
        if !self.changed {
            changed.retain(|path| refold.iter().any(|dir| dir.key().covers(&path.key())));
        }
        changed.extend(self.edited.iter().cloned());
        let (add, dropped, found) = (self.add.clone(), file.dropped.clone(), uncovered(&file.found, &file.folded));
        let growth = Growth {
            add,
            dropped,
            changed,
            needed: self.needed.clone(),
            found,
            refold,
            take_over: self.take_over,
            continues,
        };
        let request = Request {
            lease: self.lease,
            allow_own_overlap: self.allow_own_overlap,
            allow_overlap: self.allow_overlap,
            directories: self.directories.clone(),
            stacked: here.stacked(&view, me, &record, now)?,
            branch: here.work_branch(&view)?.filter(|_| moves_here),
            note: self.note.clone(),
            ..Request::new(&record, Verb::Grow(Box::new(growth)))
        };
        WorkFile::tidy(&checkout.state, &view, me, now)?;
        let skipped = if self.changed { rejected } else { Vec::new() };
        Ok(Planned { request, fetched: (!continues).then_some(view), file, skipped })
    }

    /// A directory that was typed is held whole or not at all.
    fn check_drops(&self, claim: &Claim, file: &WorkFile) -> Result<()> {
        let whole = uncovered(&uncovered(&claim.footprint, &self.drop), &file.folded);
        let inside = |path: &RepoPath| Some((path.clone(), whole.iter().find(|dir| dir.key().covers(&path.key()))?));
        self.drop.iter().find_map(inside).map_or(Ok(()), |(path, dir)| {
            let hint = format!("drop {dir}, and name what is to stay with --add");
            Err(Error::new(Code::BadPath, format!("{path} cannot be dropped: it is held as part of {dir}"), hint))
        })
    }

    fn attempt(
        &self,
        session: &Session<'_>,
        Planned { request, fetched, mut file, skipped }: Planned,
    ) -> Result<Outcome> {
        let outcome = session.perform_by(&request, fetched).map_err(|cause| self.advise(cause))?.swap_remove(0);
        let is_kept = |dir: &RepoPath| outcome.claim.footprint.contains(dir) && !self.add.contains(dir);
        file.folded = distinct(file.folded.into_iter().filter(is_kept).chain(outcome.growth.folded.iter().cloned()));
        file.found.clone_from(&outcome.growth.found);
        file.save(&session.checkout().state, &outcome.claim.record)?;
        skipped.into_iter().for_each(|(path, why)| session.tell(Event::Skipped(path, why)));
        if !outcome.growth.unprotected.is_empty() {
            session.tell(Event::Unprotected(outcome.growth.unprotected.clone()));
        }
        warn_if_behind(session, &outcome);
        Ok(outcome)
    }

    fn advise(&self, cause: Error) -> Error {
        match cause.code {
            Code::Held if self.record.is_none() => Error {
                hint: "the branch's name gives that record; if this is other work, name another: `git abcd reserve wip-<slug> --changed`".to_owned(),
                ..cause
            },
            _ => cause,
        }
    }
}

/// The hold's record, unless its work has been merged. Then it is released, so that the next holds only what is not.
fn unless_merged(session: &Session<'_>, tip: &Reservation, view: &View) -> Result<Option<RecordId>> {
    let work = Merges::of(session.checkout())?.map(|merges| merges.work_of(tip, &view.id_rules, Utc::now()));
    if !matches!(work, Some(MergeState::Merged(_))) {
        return Ok(Some(tip.record.clone()));
    }
    session.tell(Event::StartingAfresh(tip.record.clone()));
    match session.perform(&Request::release(&tip.record)) {
        // Somebody may have taken the record since.
        Err(cause) if cause.refusal.is_none() => Err(cause),
        _ => Ok(None),
    }
}

/// The hold is won, and what cannot be checked must not hide that.
pub fn warn_if_behind(session: &Session<'_>, outcome: &Outcome) {
    let behind = CurrentBranch::of(session.checkout()).and_then(|here| here.behind(&outcome.added)).unwrap_or_default();
    if !behind.is_empty() {
        session.tell(Event::Behind(behind));
    }
}
