//! `git abcd sweep`, which lists and deletes the branches of reservations that ended at least a week ago.

use serde::Serialize;

use super::context::Context;
use super::rows::Row;
use crate::error::Result;
use crate::fetch::Wants;
use crate::messages::Wording;
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::transaction::sweep::{self, Swept};
use crate::work::NameLookup;

/// The result of `git abcd sweep`.
#[derive(Serialize)]
pub struct Sweep {
    /// The reservations that ended long enough ago to be deleted.
    pub spent: Vec<Row>,
    /// The records whose branches were deleted. It is empty without `--apply`.
    pub deleted: Vec<RecordId>,
    /// The records whose branches were kept, because somebody reserved them again during the sweep.
    pub moved: Vec<RecordId>,
}

/// Fetches, and lists the reservation branches that can be deleted. With `apply`, it deletes them from the remote.
pub fn sweep(context: &Context<'_>, apply: bool) -> Result<Sweep> {
    let checkout = context.checkout()?;
    let fetcher = context.fetcher()?;
    if apply {
        checkout.repo.require_one_repository()?;
    }
    let view = fetcher.fetch(Wants::default())?;
    let spent = sweep::spent(&view);
    let Swept { deleted, moved } =
        if apply { sweep::delete(&fetcher, &spent, &|event| context.tell(event))? } else { Swept::default() };
    let wording = Wording::new(checkout, checkout.viewer(NameLookup::CopyOnly)?, context.audience)?;
    let ids = |tips: Vec<&Reservation>| tips.into_iter().map(|tip| tip.record.clone()).collect();
    let spent = spent.into_iter().map(|tip| Row::new(tip.clone(), &wording)).collect();
    Ok(Sweep { spent, deleted: ids(deleted), moved: ids(moved) })
}
