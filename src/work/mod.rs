//! From the ledger to a merged change: picking, lanes, landing and the forge.

mod build;
pub mod document;
pub mod drain;
pub mod footprints;
mod forge;
mod land;
pub mod lane;
pub mod ledger;
pub mod local_claim;
pub mod pick;
mod renewal;
mod resolve;
mod run;
mod step;
pub mod worker;
mod worktree;

use chrono::Utc;

pub use self::forge::Preferences;
use self::lane::Lane;
use self::ledger::{Item, Ledger};
use self::pick::{Filter, Picks};
use crate::claim::record::RecordId;
use crate::claim::view::View;
use crate::error::{Code, Error, Result};
use crate::files::Lock;
use crate::remote::trunk::Trunk;
use crate::remote::{Checkout, Session};

/// What is worth saying as it happens.
pub enum Note {
    Did(String),
    Warning(String),
    Next(String),
}

/// One copy at work. Its moves are in `step`, `land`, `run` and `drain`.
pub struct Workshop<'a> {
    pub session: Session<'a>,
    listener: &'a dyn Fn(Note),
    /// Says why git would not run our hook in a new worktree, if it would not.
    hook_check: &'a dyn Fn(&std::path::Path) -> Result<Option<String>>,
}

impl<'a> Workshop<'a> {
    pub fn new(
        checkout: &'a Checkout,
        listener: &'a dyn Fn(Note),
        hook_check: &'a dyn Fn(&std::path::Path) -> Result<Option<String>>,
    ) -> Result<Self> {
        Ok(Self { session: Session::new(checkout)?, listener, hook_check })
    }

    pub fn checkout(&self) -> &'a Checkout {
        self.session.checkout()
    }

    /// Origin as it is now, with the lanes that are published there.
    pub fn fetch(&self, record: &RecordId) -> Result<View> {
        self.session.origin.read(std::slice::from_ref(record), true)
    }

    pub fn warn_of_missing_hook(&self, lane: &Lane) -> Result<()> {
        if let Some(why) = (self.hook_check)(&lane.worktree()?)? {
            self.tell(Note::Warning(format!("{why}; `git abcd install --guard` covers every worktree")));
        }
        Ok(())
    }

    /// The record's file in the ledger, as `view` lists it.
    fn item(&self, view: &View, record: &RecordId) -> Result<Option<Item>> {
        let repo = &self.checkout().repo;
        Ledger::new(repo, Trunk::require(repo)?).item(view, record)
    }

    fn tell(&self, note: Note) {
        (self.listener)(note);
    }

    fn log(&self, lane: &mut Lane, event: String) {
        lane.remember(&event, Utc::now());
        self.tell(Note::Did(event));
    }

    /// One move at a time on one lane.
    fn lock(&self, record: &RecordId) -> Result<Lock> {
        self.checkout().tier.lock(&format!("lane-{record}"), self.session.origin.patience())
    }
}

fn picks(checkout: &Checkout, view: &View, folder: &str, queue: Option<&Filter>) -> Result<Picks> {
    let trunk = Trunk::require(&checkout.repo)?;
    if !view.trunk_checked {
        let why = format!("the ledger on origin/{} has not been fetched", trunk.name);
        return Err(Error::new(Code::Ledger, why, "`git abcd peers` fetches it, if origin still has that branch"));
    }
    let items = Ledger::new(&checkout.repo, trunk).folder(view, folder)?;
    Ok(pick::sort(items, view, queue, Utc::now()))
}

/// The planned intents, the readiest first.
pub fn intents(checkout: &Checkout, view: &View) -> Result<Picks> {
    Ok(picks(checkout, view, "planned", None)?.readiest_first())
}

/// The open issues that a person could start.
pub fn issues(checkout: &Checkout, view: &View) -> Result<Picks> {
    picks(checkout, view, "open", None)
}

/// The open issues, in the order in which this copy drains them.
pub fn queue(checkout: &Checkout, view: &View, filter: &Filter) -> Result<Picks> {
    Ok(picks(checkout, view, "open", Some(filter))?.scattered(checkout.tier.copy_key()?.as_ref()))
}
