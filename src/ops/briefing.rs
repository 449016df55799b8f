//! What an agent should know as its session starts, from the disk.

use super::context::Context;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::local::Edits;
use crate::report::Wording;
use crate::view::freshness::Age;
use crate::view::{Judged, Scope};
use crate::work::CurrentBranch;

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
    let (here, wording) =
        (CurrentBranch::of(checkout)?, Wording::for_person(checkout).or_else(|_| Wording::for_copy(checkout))?);
    let view = checkout.judged_view(Scope::All(&[]), Judged::Held, wording.now)?;
    let mut held = Vec::from_iter(view.held(wording.now).cloned());
    held.sort_by_key(|tip| std::cmp::Reverse(tip.term().claimed_at));
    let (own, others) = held.into_iter().partition(|tip| wording.is_this_copy(tip) && here.has(&tip.record));
    let edits = match checkout.settings()?.edits.get()? {
        Edits::Reserve if !checkout.repo.is_installed() => Edits::Check,
        edits => edits,
    };
    Ok(Briefing { own, others, edits, view: Age::of(checkout)?, wording })
}
