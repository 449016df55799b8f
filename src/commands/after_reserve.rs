//! What a person is told once a reservation has been won: the news on their work, and warnings about its paths.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use chrono::Utc;

use super::context::Context;
use super::news::{Hearing, News};
use crate::error::Result;
use crate::last_fetch::Scope;
use crate::messages::Event;
use crate::rules::data::allowed::OverlapPolicy;
use crate::rules::data::overlap::overlaps;
use crate::rules::data::path::{RepoPath, uncovered};
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::Reservation;
use crate::rules::data::shared::SharedFiles;
use crate::rules::news::Fact;
use crate::rules::outcome::Outcome;
use crate::rules::reserve::ReserveOptions;
use crate::text::is_binary;
use crate::transaction::Session;
use crate::work::{Changed, CurrentBranch, Look, MergeCheck, NameLookup, Snapshot, WorkList};

/// Tells the news on the work for `outcome`, which is on `branch`. If the person `has_asked`, they also hear what they
/// have been told before.
pub(super) fn tell_news<'a>(
    context: &Context<'_>,
    session: &Session<'a>,
    outcome: &Outcome,
    branch: &CurrentBranch<'a>,
    has_asked: bool,
) {
    match find_news(context, session, outcome, branch, has_asked) {
        Ok(events) => events.into_iter().for_each(|event| session.tell(event)),
        // The reservation has been won, and a failure here must not hide that.
        Err(cause) => session.tell(Event::Trouble(cause.context("no merge was tried with other people's work"))),
    }
}

fn find_news<'a>(
    context: &Context<'_>,
    session: &Session<'a>,
    outcome: &Outcome,
    branch: &CurrentBranch<'a>,
    has_asked: bool,
) -> Result<Vec<Event>> {
    let checkout = session.checkout();
    let record = &outcome.claim.record;
    let branch = branch.for_record(record)?;
    let shares_files = checkout.settings()?.overlap.get()? == OverlapPolicy::Conflict;
    let claim = &outcome.claim;
    let may_meet_reservation =
        shares_files || claim.details.note.is_some() || claim.footprint.iter().any(RepoPath::is_number);
    // Reading every reservation is slow, so skip it if there is nothing that could be news.
    if !branch.has(record) || (!may_meet_reservation && WorkList::has_only_reservations(&branch)?) {
        return Ok(Vec::new());
    }
    let view = checkout.view(Scope::All(&[]), Utc::now())?;
    let snapshot = Snapshot { branch, ..Snapshot::of(checkout, session.me.viewer.clone(), view, MergeCheck::Held)? };
    if shares_files {
        let pairs = snapshot.allowed_overlaps()?;
        let partners = pairs.iter().filter_map(|pair| pair.partner_of(record));
        let untried = partners.filter(|tip| !was_tried(outcome, &tip.record));
        let claims: Vec<_> = untried.filter_map(Reservation::claim).collect();
        session.fetcher.fetch_branches_of(&claims, &snapshot.view.id_rules, true)?;
    }

    let file = context.news_file()?;
    let hearing = match &file {
        Some(file) if !has_asked => Hearing::Once(file),
        file => Hearing::Everything(file.as_ref()),
    };
    let look = Look { how: session.comparing(), reports_behind: has_asked, ..Look::default() };
    let mut news = News::of(context, &snapshot, look, hearing)?;
    news.facts.retain(|fact| !is_already_reported(outcome, fact));
    Ok(news.events())
}

/// Whether `outcome` has the result of a trial merge with the reservation of `other`.
fn was_tried(outcome: &Outcome, other: &RecordId) -> bool {
    let mut overlaps = outcome.allowed.iter().chain(&outcome.growth.blocked);
    overlaps.any(|overlap| overlap.trial_result.is_some() && overlap.by.record == *other)
}

/// Whether the messages about `outcome` already tell the person of `fact`.
fn is_already_reported(outcome: &Outcome, fact: &Fact) -> bool {
    let was_refused = |other: &RecordId, file: &String| {
        outcome.growth.blocked.iter().any(|overlap| overlap.by.record == *other && overlap.wanted == *file)
    };
    match fact {
        Fact::Conflict(conflict) => conflict.other.reserved_as.as_ref().is_some_and(|other| {
            was_tried(outcome, other) || conflict.files.iter().all(|file| was_refused(other, file))
        }),
        Fact::NotCompared(other) => other.reserved_as.as_ref().is_some_and(|other| was_tried(outcome, other)),
        // Every new reservation gets this warning, whichever command has made it.
        Fact::TicketOnBranch(..) => outcome.is_new(),
        _ => false,
    }
}

/// Gives the warnings about the paths of a reservation that has just been pushed. `given_up` has the changed
/// paths that it no longer covers. Neither pushed work nor an edit that has been merged beforehand gets a warning that
/// its target has moved.
pub(super) fn warn_about_paths(
    session: &Session<'_>,
    branch: &CurrentBranch<'_>,
    outcome: &Outcome,
    given_up: Vec<RepoPath>,
    options: &ReserveOptions,
) {
    if !given_up.is_empty() {
        session.tell(Event::DroppedChanges(given_up));
    }
    if !outcome.growth.unprotected.is_empty() {
        session.tell(Event::Unprotected(outcome.growth.unprotected.clone()));
    }
    // The reservation has been won, and a failure in either of these checks must not hide that.
    if options.pushed.is_none()
        && let Ok(Some((target, paths))) = branch.behind(&uncovered(&outcome.added, &options.foreseen))
    {
        session.tell(Event::Behind(target, paths));
    }
    let _ = warn_of_unmergeable_files(session, outcome);
}

/// Names the new files that were left out of a reservation, apart from those that the person has dropped.
pub(super) fn warn_of_untracked_files(
    session: &Session<'_>,
    branch: &CurrentBranch<'_>,
    outcome: &Outcome,
) -> Result<()> {
    let dropped = session.checkout().state.work_file(&outcome.claim.record)?.unwrap_or_default().dropped;
    let untracked = Changed::of(branch.untracked()?).paths;
    let left_out = uncovered(&uncovered(&untracked, &outcome.claim.footprint), &dropped);
    if !left_out.is_empty() {
        session.tell(Event::Untracked(left_out));
    }
    Ok(())
}

/// Warns if a newly reserved file is shared with somebody else, although git cannot merge two changes to it.
fn warn_of_unmergeable_files(session: &Session<'_>, outcome: &Outcome) -> Result<()> {
    let checkout = session.checkout();
    let shared = checkout.shared_among(&outcome.added)?;
    let is_unmergeable = |path: &str| shared.is_unmergeable(path) || is_binary_file(&checkout.top.join(path));
    let added = outcome.added.iter().map(RepoPath::as_str);
    let files = Vec::from_iter(added.filter(|path| shared.contains(path) && is_unmergeable(path)));
    if files.is_empty() {
        return Ok(());
    }
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?;
    let rivals = snapshot.held().filter(|tip| !snapshot.is_held_here(tip));
    // Shared files normally never overlap, so this looks for overlaps as if no file were shared.
    let found = overlaps(&SharedFiles::default(), rivals, &files);
    if !found.is_empty() {
        session.tell(Event::SharedButUnmergeable(found, session.wording()));
    }
    Ok(())
}

/// Whether `path` is a readable file that looks binary. Like git, this goes by the first 8000 bytes.
fn is_binary_file(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let Ok(file) = File::open(path) else { return false };
    let mut start = Vec::new();
    file.take(8000).read_to_end(&mut start).is_ok() && is_binary(&start)
}
