//! Lanes: a branch and a worktree for one record, from its reservation to its merge.

mod build;
pub mod drain;
mod land;
mod resolve;
mod step;
mod stored;
mod worktree;

use std::path::Path;

use chrono::Utc;

pub use self::stored::{Lane, Stage};
use crate::act::Session;
use crate::claim::record::RecordId;
use crate::claim::view::View;
use crate::error::Result;
use crate::ledger::{Item, Ledger};
use crate::local::Checkout;
use crate::report::Event;
use crate::sys::files::Lock;
use crate::view::DefaultBranch;

/// One copy's lanes. Their moves are in `build`, `step`, `land` and `drain`.
pub struct Lanes<'a> {
    pub session: Session<'a>,
    hook_check: HookCheck,
}

/// Says why git would not run our hook in the checkout's worktree at that path, if it would not.
pub type HookCheck = fn(&Checkout, &Path) -> Result<Option<String>>;

impl<'a> Lanes<'a> {
    pub fn new(session: Session<'a>, hook_check: HookCheck) -> Self {
        Self { session, hook_check }
    }

    pub fn checkout(&self) -> &'a Checkout {
        self.session.checkout()
    }

    /// Origin as it is now, with the lanes that are published there.
    pub fn fetch(&self, record: &RecordId) -> Result<View> {
        self.session.fetcher.fetch(std::slice::from_ref(record), true)
    }

    pub fn warn_of_missing_hook(&self, lane: &Lane) -> Result<()> {
        if let Some(why) = (self.hook_check)(self.checkout(), &lane.worktree()?)? {
            self.tell(Event::HookMissing(why));
        }
        Ok(())
    }

    /// The record's file in the ledger, as `view` lists it.
    fn item(&self, view: &View, record: &RecordId) -> Result<Option<Item>> {
        let repo = &self.checkout().repo;
        Ledger::new(repo, DefaultBranch::require(self.checkout())?).item(view, record)
    }

    fn tell(&self, event: Event) {
        self.session.tell(event);
    }

    fn log(&self, lane: &mut Lane, event: Event) {
        lane.remember(&event, Utc::now());
        self.tell(event);
    }

    /// One move at a time on one lane.
    fn lock(&self, record: &RecordId) -> Result<Lock> {
        self.checkout().state.lock(&format!("lane-{record}"), self.session.fetcher.patience())
    }
}
