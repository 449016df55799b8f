//! What an agent should know as its session starts, from the disk.

use super::context::Context;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::local::Edits;
use crate::report::Wording;
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup};

pub struct Briefing {
    /// The holds for this worktree, and all the rest. The newest come first.
    pub own: Vec<Reservation>,
    pub others: Vec<Reservation>,
    /// What the edit hook will do in this clone.
    pub edits: Edits,
    pub view: Age,
    pub wording: Wording,
}

pub fn briefing(context: &Context<'_>) -> Result<Briefing> {
    let checkout = context.checkout()?;
    let snapshot = context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?;
    let wording = context.wording(&snapshot)?;
    let mut held = Vec::from_iter(snapshot.held().cloned());
    held.sort_by_key(|tip| std::cmp::Reverse(tip.term().claimed_at));
    let (own, others) = held.into_iter().partition(|tip| snapshot.is_held_here(tip));
    let edits = match checkout.settings()?.edits.get()? {
        Edits::Reserve if !checkout.repo.is_installed() => Edits::Check,
        edits => edits,
    };
    Ok(Briefing { own, others, edits, view: Age::of(checkout)?, wording })
}
