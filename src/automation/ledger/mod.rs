//! The ledger: optional Markdown files on the default branch, one for each issue, intent or spec. A file's folder is
//! its status, such as `open` or `resolved`. `build` and `drain` use the ledger to choose work and to learn which
//! paths to reserve for it.
//!
//! Reading goes from the bottom up. `document.rs` parses one file, and `stated_paths.rs` finds the paths that the file
//! names. `items.rs` loads files from the default branch and turns them into work items. `pick.rs` decides which items
//! are ready to start, and the functions here run those steps for a whole folder. `finishing.rs` is the only part that
//! edits: it changes the text of files when a record is finished.

mod code_blocks;
pub mod document;
pub mod finishing;
mod items;
pub mod pick;
pub mod stated_paths;

use chrono::Utc;

pub use self::items::{Item, Ledger, Read};
use self::pick::{Exclusion, Filter, Picks};
use crate::error::{Code, Error, Result};
use crate::last_fetch::DefaultBranch;
use crate::rules::data::ownership::Viewer;
use crate::rules::data::view::View;
use crate::text::quoted;
use crate::work::{CurrentBranch, WorkList};
use crate::workspace::{Checkout, Enforcement};

/// Lists the planned intents. Among those that are ready, the intent with the fewest paths comes first.
pub fn intents(checkout: &Checkout, view: &View) -> Result<Picks> {
    let picks = pick_from_folder(checkout, view, "planned", None)?;
    Ok(picks.fewest_paths_first())
}

/// Lists the open issues, divided into those that a person could start and the rest.
pub fn issues(checkout: &Checkout, view: &View) -> Result<Picks> {
    pick_from_folder(checkout, view, "open", None)
}

/// Lists the open issues for a drain, in the order in which this worktree takes them.
pub fn queue(checkout: &Checkout, view: &View, filter: &Filter) -> Result<Picks> {
    let picks = pick_from_folder(checkout, view, "open", Some(filter))?;
    let copy_key = checkout.state.copy_key()?;
    Ok(picks.shuffled_by(copy_key.as_ref()))
}

/// Excludes the records that `abcd.branches = refuse` keeps from `viewer`, because they are in flight on somebody
/// else's branch.
pub fn exclude_in_flight(picks: &mut Picks, checkout: &Checkout, view: &View, viewer: &Viewer) -> Result<()> {
    if checkout.settings()?.branches.get()? != Enforcement::Refuse {
        return Ok(());
    }
    let work = WorkList::read(CurrentBranch::of(checkout)?, view, viewer)?;
    if let Some(cause) = work.failure {
        return Err(cause);
    }
    picks.exclude(|ready| {
        let branch = work.blocking(&ready.record, view).ok()??;
        Some(Exclusion::Unready(format!("it has unmerged work on the branch {}", quoted(&branch.name))))
    });
    Ok(())
}

/// Reads the records in one status folder, and divides them into the ready and the excluded.
fn pick_from_folder(checkout: &Checkout, view: &View, folder: &str, drain_filter: Option<&Filter>) -> Result<Picks> {
    if checkout.repo.is_local_only()? {
        let why = "this repository has no remote, so no record of the ledger can be reserved";
        return Err(Error::new(Code::Ledger, why, "add one with `git remote add origin <url>`"));
    }
    let default_branch = DefaultBranch::require(checkout)?;
    if !view.default_branch_read {
        let why = format!("the ledger on {default_branch} has not been fetched");
        return Err(Error::new(Code::Ledger, why, "`git abcd peers` fetches it, if the remote still has that branch"));
    }
    let items = Ledger::new(&checkout.repo, default_branch).folder(view, folder)?;
    let stated_paths = items.iter().flat_map(Item::stated_paths);
    let shared = checkout.shared_files(view, Utc::now(), stated_paths, &[])?;
    Ok(pick::classify(items, view, &shared, drain_filter, Utc::now()))
}
