//! What an agent is told as its session starts. It comes from the last fetch, which `abcd.autoFetch` may
//! refresh first.

use super::auto_fetch;
use super::context::Context;
use super::edit::notes::{BranchNote, FILES_NAMED, branch_topic};
use super::news::{Hearing, News};
use crate::agent::Told;
use crate::error::Result;
use crate::last_fetch::freshness::Age;
use crate::messages::Wording;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::flight::Version;
use crate::rules::data::reservation::Reservation;
use crate::rules::news::Fact;
use crate::work::{Look, MergeCheck, NameLookup, Snapshot, Work};
use crate::workspace::Edits;

/// The reservations and settings that an agent should know about before it edits anything.
pub struct Briefing {
    /// The reservations for this worktree, newest first.
    pub own: Vec<Reservation>,
    /// All other reservations that are in force, newest first.
    pub others: Vec<Reservation>,
    /// The other branches in flight, apart from those that are in `others`.
    pub branches: Option<BranchNote>,
    /// The loss of this branch's reservation, and the waits for its work.
    pub news: Vec<Fact>,
    /// Whether the agent can be expected to reserve from this clone.
    pub can_reserve: bool,
    /// What the edit hook will do in this clone.
    pub edits: Edits,
    pub policy: OverlapPolicy,
    /// The age of the last fetch.
    pub view: Age,
    pub wording: Wording,
}

/// Gathers the briefing for the context's worktree, as the session with this id starts.
pub fn briefing(context: &Context<'_>, session: Option<&str>) -> Result<Briefing> {
    let checkout = context.checkout()?;
    // If this fails, the briefing says how old its information is.
    let _ = auto_fetch::refresh_for_session(context);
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
    // The notes are only advice, so a failure to make one must not cost the agent the rest of its briefing.
    let told = Told::start_session(checkout, session);
    let branches = branches_in_flight(&snapshot, &told).unwrap_or_default();
    let own_only = Look { is_narrow: true, ..Look::default() };
    let news = News::of(context, &snapshot, own_only, Hearing::Once(&told.news())).map(|news| news.facts);
    let can_reserve = checkout.agent_can_reserve()?;
    Ok(Briefing {
        own,
        others,
        branches,
        news: news.unwrap_or_default(),
        can_reserve,
        edits,
        policy: snapshot.policy().unwrap_or_default(),
        view: Age::of(checkout)?,
        wording,
    })
}

/// Makes a note about the rival branches that nobody has reserved, starting with those that change the same files as
/// this work. The session is not told about those files again.
fn branches_in_flight(snapshot: &Snapshot<'_>, told: &Told) -> Result<Option<BranchNote>> {
    let work = snapshot.work()?;
    let is_unreserved = |other: &&Work<'_>| !other.reservation.as_ref().is_some_and(|tip| tip.is_held(snapshot.now));
    let rivals: Vec<&Version> = work.others.iter().filter(is_unreserved).flat_map(|other| &other.pushed).collect();
    if rivals.is_empty() {
        return Ok(None);
    }
    let changed = snapshot.changed_paths()?;
    let changing = work.changing(Some(&Vec::from_iter(changed.iter().map(String::as_str))))?;
    let with_files = |rival: &Version| {
        let found = changing.iter().find(|other| other.work.pushed.iter().any(|version| version.name == rival.name));
        found.map(|other| other.files.clone()).unwrap_or_default()
    };
    let note = BranchNote::new(rivals.into_iter().map(|rival| (rival, with_files(rival))).collect());
    for (_, files) in note.iter().flat_map(|note| &note.named) {
        for file in files.iter().take(FILES_NAMED) {
            told.is_first_time(&branch_topic(file));
        }
    }
    Ok(note)
}
