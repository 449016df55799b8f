//! Lanes. A lane is a branch and a worktree that git-abcd makes for one record, and looks after from the reservation
//! to the merge. `git abcd build` opens a lane, `git abcd implement step` renews or lands it, and `git abcd drain` does
//! all of that for one issue after another. Any of these can be repeated after a crash.
//!
//! `stored.rs` defines [`Lane`], the state that is saved between commands. Most other files add methods to [`Lanes`]:
//!
//! - Opening: `build.rs` finds the files to reserve, and `step.rs` reserves them. `worktree.rs` creates the worktree,
//!   and `setup.rs` prepares it for work.
//! - Landing: `land.rs` pushes the lane. Before that, `repair.rs` puts its branch in order, and `finish.rs` commits the
//!   change that finishes the record, which `ledger_move.rs` works out. `pull_request.rs` then proposes the merge.
//! - Renewing and ending: `step.rs` decides which is due, and `cleanup.rs` removes the worktree and the branch.
//!   `set_aside.rs` saves the ignored files first.
//! - Draining: `drain.rs` is the main loop, and `queue.rs` lists the issues to take. `verdict.rs` runs the command in
//!   one lane and judges the result, with `blame.rs` for a failed preflight. `tally.rs` adds up the results.

mod blame;
mod build;
mod cleanup;
pub mod drain;
mod finish;
mod land;
mod ledger_move;
mod pull_request;
mod queue;
mod repair;
mod set_aside;
mod setup;
mod step;
mod stored;
mod tally;
mod verdict;
mod worktree;

use std::path::Path;

use chrono::Utc;

pub use self::finish::FinishOptions;
pub use self::stored::{Lane, Stage};
use super::ledger::{Item, Ledger};
use crate::error::{OnFile, Result};
use crate::fetch::{Turn, Wants};
use crate::last_fetch::DefaultBranch;
use crate::messages::Event;
use crate::rules::data::record::RecordId;
use crate::rules::data::view::View;
use crate::sys::files;
use crate::sys::tap::{ShowOutput, Tap};
use crate::transaction::Session;
use crate::workspace::Checkout;

/// The operations on one checkout's lanes: `build`, `step`, `land` and `release`.
pub struct Lanes<'a> {
    pub session: Session<'a>,
    hook_check: HookCheck,
    /// Set by a drain. The output of commands in a lane is then written to a log, and shown to the user through this.
    pub relay: Option<ShowOutput>,
}

/// A function that returns why git would not run our pre-push hook in the checkout's worktree at the given path, or
/// `None` if git would run it. It is passed in because the check is in `src/setup`, a higher layer.
pub type HookCheck = fn(&Checkout, &Path) -> Result<Option<String>>;

impl<'a> Lanes<'a> {
    pub fn new(session: Session<'a>, hook_check: HookCheck) -> Self {
        Self { session, hook_check, relay: None }
    }

    /// Returns the checkout that the lanes belong to. This is never a lane's own worktree.
    pub fn checkout(&self) -> &'a Checkout {
        self.session.checkout()
    }

    /// Fetches the reservations, the default branch and the published lanes, and returns the up-to-date view.
    pub fn fetch(&self, record: &RecordId) -> Result<View> {
        self.session.fetcher.fetch(Wants { records: std::slice::from_ref(record), lanes: true, ..Wants::default() })
    }

    /// Warns if git would not run our pre-push hook in the lane's worktree.
    pub fn warn_of_missing_hook(&self, lane: &Lane) -> Result<()> {
        if let Some(why) = (self.hook_check)(self.checkout(), &lane.worktree()?)? {
            self.tell(Event::HookMissing(why));
        }
        Ok(())
    }

    /// Loads the record's lane, and fails if there is none.
    fn require_lane(&self, record: &RecordId) -> Result<Lane> {
        Lane::require(&self.checkout().state, record)
    }

    fn save(&self, lane: &Lane) -> Result<()> {
        lane.save(&self.checkout().state)
    }

    /// Reports an event to the user.
    fn tell(&self, event: Event) {
        self.session.tell(event);
    }

    /// Reports an event to the user, and adds it to the lane's log. The caller saves the lane.
    fn log(&self, lane: &mut Lane, event: Event) {
        lane.add_to_log(&event, Utc::now());
        self.tell(event);
    }

    /// Locks the record's lane, so that only one process at a time changes it.
    fn lock(&self, record: &RecordId) -> Result<Turn> {
        self.session.fetcher.lock(&format!("lane-{record}"))
    }

    /// Opens the pipes that commands in the lane write to during a drain. Outside a drain this returns `None`, and the
    /// commands write to our own streams.
    fn open_tap(&self, lane: &Lane) -> Result<Option<Tap>> {
        let log_file = lane.log_file()?;
        let Some(relay) = self.relay else { return Ok(None) };
        files::create_private_dir(&stored::logs_dir()?)?;
        let tap = Tap::open(&log_file, relay).on_file("write", &log_file)?;
        Ok(Some(tap))
    }
}

/// Reads the record's file in the ledger, in the version that `view` lists. Returns `None` if it has no file.
fn ledger_item(checkout: &Checkout, view: &View, record: &RecordId) -> Result<Option<Item>> {
    Ledger::new(&checkout.repo, DefaultBranch::require(checkout)?).item(view, record)
}
