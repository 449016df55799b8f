//! The ledger on the default branch: reading its records, and picking the ones to work on.

pub mod document;
pub mod finishing;
mod items;
pub mod pick;
pub mod stated_paths;

use chrono::Utc;

pub use self::items::{Item, Ledger, Read};
use self::pick::{Filter, Picks};
use crate::claim::data::view::View;
use crate::error::{Code, Error, Result};
use crate::local::Checkout;
use crate::view::DefaultBranch;

fn picks(checkout: &Checkout, view: &View, folder: &str, queue: Option<&Filter>) -> Result<Picks> {
    let default_branch = DefaultBranch::require(checkout)?;
    if !view.default_branch_read {
        let why = format!("the ledger on {default_branch} has not been fetched");
        return Err(Error::new(Code::Ledger, why, "`git abcd peers` fetches it, if the remote still has that branch"));
    }
    let items = Ledger::new(&checkout.repo, default_branch).folder(view, folder)?;
    let stated = items.iter().flat_map(|item| &item.facts).flat_map(|facts| &facts.footprint).flatten();
    let shared = checkout.shared_files(view, Utc::now(), stated, &[])?;
    Ok(pick::sort(items, view, &shared, queue, Utc::now()))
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
    Ok(picks(checkout, view, "open", Some(filter))?.scattered(checkout.state.copy_key()?.as_ref()))
}
