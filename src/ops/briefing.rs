//! What an agent is told as its session starts. It comes from the last fetch, and never uses the network.

use super::context::Context;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::local::Edits;
use crate::report::Wording;
use crate::view::freshness::Age;
use crate::work::{MergeCheck, NameLookup};

/// The reservations and settings that an agent should know about before it edits anything.
pub struct Briefing {
    /// The reservations for this worktree, newest first.
    pub own: Vec<Reservation>,
    /// All other reservations that are in force, newest first.
    pub others: Vec<Reservation>,
    /// What the edit hook will do in this clone.
    pub edits: Edits,
    /// The age of the last fetch.
    pub view: Age,
    pub wording: Wording,
}

/// Gathers the briefing for the context's worktree.
pub fn briefing(context: &Context<'_>) -> Result<Briefing> {
    let checkout = context.checkout()?;
    let snapshot = context.snapshot(MergeCheck::Held, NameLookup::IfKnown)?;
    let wording = context.wording(&snapshot)?;
    let mut held = Vec::from_iter(snapshot.held().cloned());
    held.sort_by_key(|tip| std::cmp::Reverse(tip.term().claimed_at));
    let (own, others) = held.into_iter().partition(|tip| snapshot.is_held_here(tip));
    let edits = match checkout.settings()?.edits.get()? {
        // The edit hook uses the network only where `git abcd install` has been run.
        Edits::Reserve if !checkout.repo.is_installed() => Edits::Check,
        edits => edits,
    };
    Ok(Briefing { own, others, edits, view: Age::of(checkout)?, wording })
}
