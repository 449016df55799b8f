//! Lanes: a branch and a worktree for one record, from its reservation to its merge.

mod blame;
mod build;
pub mod drain;
mod land;
mod mend;
mod resolve;
mod setup;
mod step;
mod stored;
mod verdict;
mod worktree;

use std::path::Path;

use chrono::Utc;

pub use self::resolve::Finish;
pub use self::stored::{Lane, Stage};
use crate::act::Session;
use crate::claim::data::record::RecordId;
use crate::claim::data::view::View;
use crate::error::{OnFile, Result};
use crate::ledger::{Item, Ledger};
use crate::local::Checkout;
use crate::report::Event;
use crate::sys::files;
use crate::sys::tap::{Relay, Tap};
use crate::view::{DefaultBranch, Turn};

/// One copy's lanes. Their moves are in `build`, `step`, `land` and `drain`.
pub struct Lanes<'a> {
    pub session: Session<'a>,
    hook_check: HookCheck,
    /// For a drain, whose commands write to a log, and to the person through this.
    pub relay: Option<Relay>,
}

/// Says why git would not run our hook in the checkout's worktree at that path, if it would not.
pub type HookCheck = fn(&Checkout, &Path) -> Result<Option<String>>;

impl<'a> Lanes<'a> {
    pub fn new(session: Session<'a>, hook_check: HookCheck) -> Self {
        Self { session, hook_check, relay: None }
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

    fn item(&self, view: &View, record: &RecordId) -> Result<Option<Item>> {
        item(self.checkout(), view, record)
    }

    fn tell(&self, event: Event) {
        self.session.tell(event);
    }

    fn log(&self, lane: &mut Lane, event: Event) {
        lane.remember(&event, Utc::now());
        self.tell(event);
    }

    /// One move at a time on one lane.
    fn lock(&self, record: &RecordId) -> Result<Turn> {
        self.session.fetcher.lock(&format!("lane-{record}"))
    }

    /// Where the commands that run in the lane write, if not to our own streams.
    fn tap(&self, lane: &Lane) -> Result<Option<Tap>> {
        let (Some(relay), log) = (self.relay, lane.log_file()?) else { return Ok(None) };
        files::create_private_dir(&stored::logs_dir()?)?;
        Tap::open(&log, relay).map(Some).on_file("write", &log)
    }
}

/// The record's file in the ledger, as `view` lists it.
fn item(checkout: &Checkout, view: &View, record: &RecordId) -> Result<Option<Item>> {
    Ledger::new(&checkout.repo, DefaultBranch::require(checkout)?).item(view, record)
}
