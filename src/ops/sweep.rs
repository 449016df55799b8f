//! Listing and deleting spent reservation branches.

use serde::Serialize;

use super::context::Context;
use super::rows::Row;
use crate::act::sweep::{self, Swept};
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::report::{Audience, Wording};
use crate::work::NameLookup;

#[derive(Serialize)]
pub struct Sweep {
    pub spent: Vec<Row>,
    pub deleted: Vec<RecordId>,
    /// Reserved again since they were judged.
    pub moved: Vec<RecordId>,
}

pub fn sweep(context: &Context<'_>, apply: bool) -> Result<Sweep> {
    let checkout = context.checkout()?;
    let fetcher = context.fetcher()?;
    if apply {
        checkout.repo.require_one_repository()?;
    }
    let view = fetcher.fetch(&[], false)?;
    let spent = sweep::spent(&view);
    let Swept { deleted, moved } =
        if apply { sweep::delete(&fetcher, &spent, &|event| context.tell(event))? } else { Swept::default() };
    let wording = Wording::new(checkout, checkout.viewer(NameLookup::CopyOnly)?, Audience::Person)?;
    let ids = |tips: Vec<&Reservation>| tips.into_iter().map(|tip| tip.record.clone()).collect();
    let spent = spent.into_iter().map(|tip| Row::new(tip.clone(), &wording)).collect();
    Ok(Sweep { spent, deleted: ids(deleted), moved: ids(moved) })
}
