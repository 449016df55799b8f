//! Text for the commands that only read: `peers`, `git abcd <id>` and `check`.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::age_line;
use super::left_out_lines;
use super::work_table::{all_work, work_table};
use super::{pushed_word, state_word};
use crate::commands::check::Checked;
use crate::commands::in_flight::BranchRow;
use crate::commands::look::{Listing, Record, Standing};
use crate::commands::rows::{OverlapRow, Row};
use crate::frontends::output::{CAUTION, DIM, paint, section, table, terminal_width};
use crate::frontends::wrap::wrapped;
use crate::messages::{Audience, MOST_LISTED, branch_words, safe};
use crate::rules::data::message::Claim;
use crate::rules::data::names::apart_from_names;
use crate::rules::data::path::RepoPath;
use crate::rules::data::reservation::{MergeState, State};
use crate::text::{count, join, quoted};

/// Without `--all`, `peers` only counts released reservations that are older than this.
const RECENT: TimeDelta = TimeDelta::days(1);

/// Returns the word that limits a sentence about all branches, if older ones were not checked.
pub(super) fn recent_word(listing: &Listing) -> &'static str {
    if listing.left_out.older_branches > 0 { "recent " } else { "" }
}

/// Says who has reserved each of the first few paths, and counts the rest.
pub(super) fn overlap_lines(overlaps: &[OverlapRow]) -> Vec<String> {
    let (shown, rest) = overlaps.split_at(overlaps.len().min(MOST_LISTED));
    let mut lines = Vec::from_iter(shown.iter().map(overlap_line));
    if !rest.is_empty() {
        let tickets = BTreeSet::from_iter(rest.iter().map(|overlap| overlap.reservation.tip.record.to_string()));
        lines.push(format!(
            "and {}, reserved for {}; `git abcd <id>` lists a reservation's files",
            count(rest.len(), "more path"),
            join(tickets)
        ));
    }
    lines
}

/// Says who has reserved a path.
fn overlap_line(OverlapRow { path, held, reservation: Row { tip, wording }, next_number }: &OverlapRow) -> String {
    let next = next_number.as_ref().map(|next| format!("; the next free number is {next}"));
    paint(CAUTION, safe(&(wording.path_held(path, held, tip) + &next.unwrap_or_default())))
}

/// Formats the result of `peers`. `all` is whether `--all` was given.
pub fn peers(listing: &Listing, all: bool, reader: Audience) -> String {
    // If a released ticket still has a branch in flight, the branch stands for it.
    let is_superseded = |row: &Row| listing.branches.iter().any(|branch| branch.branch.is_for(&row.tip.record));
    let is_old = |row: &Row| row.tip.term().claimed_at < row.wording.now - RECENT;
    let is_hidden = |row: &Row| !all && row.state() == State::Released && (is_old(row) || is_superseded(row));
    let hidden = listing.reservations.iter().filter(|row| is_hidden(row)).count();
    let work = all_work(listing, |row| !is_hidden(row));
    let width = terminal_width();
    let mut lines = Vec::new();
    if !work.is_empty() {
        lines.push(work_table(&work, width));
    } else if listing.view.is_known() && hidden == 0 {
        lines.push(format!("no reservations, and no {}unmerged branches", recent_word(listing)));
    }
    lines.extend(left_out_lines(&listing.left_out, reader));
    if hidden > 0 {
        lines.push(paint(DIM, format!("{} not shown; --all lists them", count(hidden, "released reservation"))));
    }
    if !listing.live_by_holder.is_empty() {
        let counts = listing.live_by_holder.iter().map(|(holder, live)| format!("{holder} {live}"));
        lines.push(paint(DIM, format!("live reservations: {}", join(counts))));
    }
    wrapped(&lines.join("\n"), width)
}

/// Formats the result of `git abcd <id>` as a table of facts.
pub fn record(shown: &Record, reader: Audience) -> String {
    let mut facts = Vec::new();
    if let Some(status) = shown.status {
        facts.push(format!("status:\t{status}"));
    }
    match &shown.reservation {
        Standing::Absent { state, .. } => facts.push(format!("reservation:\t{state}")),
        Standing::Reserved(row) => facts.extend(reservation_facts(row)),
    }
    if let Standing::Reserved(row) = &shown.reservation
        && row.state() == State::Live
    {
        facts.extend(unmerged_facts(row, &shown.unmerged_paths));
    }
    for BranchRow { branch, wording, .. } in &shown.branches {
        facts.push(format!("{}:\t{}", pushed_word(branch), safe(&wording.branch(branch))));
    }
    if shown.is_handed_back {
        facts.push("handed back:\tdrains pass over it until its file changes".to_owned());
    }
    if let Some(commit) = shown.closed_by {
        facts.push(format!("closed by:\tcommit {}", commit.short()));
    }
    let heading = match &shown.title {
        Some(title) => format!("{} {}", shown.record, quoted(title)),
        None => shown.record.to_string(),
    };
    format!("{}\n{}", section(&heading, &table(facts)), age_line(shown.view, reader))
}

/// Lists the facts about a reservation, each as a label and a value with a tab between them.
fn reservation_facts(row: &Row) -> Vec<String> {
    let Row { tip, wording } = row;
    let reader = wording.audience;
    // This is the one place that lists every path, so each gets a line.
    let listed = |paths: &[RepoPath]| Vec::from_iter(paths.iter().map(|path| reader.name(path.as_str()))).join("\n\t");
    let mut facts = vec![format!("reservation:\t{}", state_word(row)), format!("who:\t{}", wording.holder(tip))];
    if !tip.is_tombstone()
        && let Some(claim) = tip.claim()
    {
        facts.push(format!("reserved:\t{}", reader.moment(claim.term.claimed_at, wording.now)));
    }
    let end_label = if tip.is_tombstone() { "released" } else { "until" };
    if tip.is_tombstone() || !matches!(tip.work, MergeState::Merged(_)) {
        facts.push(format!("{end_label}:\t{}", wording.expiry(tip)));
    }
    if let Some(Claim { footprint, details, .. }) = tip.claim() {
        facts.push(format!("files:\t{}", listed(footprint)));
        if !details.folded.is_empty() {
            facts.push(format!("whole directories:\t{}", listed(&details.folded)));
        }
        if let Some(branch) = &details.branch {
            facts.push(format!("branch:\t{}", branch_words(branch, reader)));
        }
        if let Some(note) = &details.note {
            facts.push(format!("note:\t{}", quoted(note)));
        }
    }
    if let MergeState::PartlyMerged { paths, .. } = &tip.work {
        facts.push(format!("merged, and free:\t{}", listed(paths)));
    }
    if let MergeState::Merged(merge) = tip.work {
        facts.push(format!("merged by:\tcommit {}", merge.commit.short()));
    }
    facts
}

/// Says why each path is still reserved. `on_branch` are those with unmerged, pushed changes.
fn unmerged_facts(Row { tip, wording }: &Row, on_branch: &[RepoPath]) -> Vec<String> {
    let (pushed, others): (Vec<_>, Vec<_>) = tip.footprint().iter().partition(|path| on_branch.contains(path));
    let named = |paths: &[&RepoPath]| {
        if paths.len() == tip.footprint().len() {
            "the reserved files".to_owned()
        } else {
            wording.audience.paths(paths)
        }
    };
    if tip.may_be_merged() {
        return vec![
            "perhaps merged:\ta target has changed some of the files, and nothing proves that it was this work"
                .to_owned(),
        ];
    }
    let mut facts = Vec::new();
    if !pushed.is_empty() {
        facts.push(format!("not merged:\tthe branch's changes to {}", named(&pushed)));
    }
    if !others.is_empty() {
        facts.push(format!("not merged:\tany work on {} that is not pushed yet", named(&others)));
    }
    facts
}

/// Formats the result of `check`.
pub fn check(checked: &Checked, reader: Audience) -> String {
    let mut lines = overlap_lines(&checked.overlaps);
    if lines.is_empty() && checked.allowed.is_empty() && checked.reserved_later.is_empty() && checked.view.is_known() {
        lines.push(if checked.is_everything {
            "nobody else has reserved any path".to_owned()
        } else {
            format!("checked {}, and found no reservation by anybody else", count(checked.checked, "path"))
        });
    }
    lines.extend(overlap_lines(&checked.allowed).iter().map(|line| format!("allowed by abcd.overlap: {line}")));
    lines.extend(overlap_lines(&checked.reserved_later).iter().map(|line| format!("this work came first: {line}")));
    for BranchRow { branch, paths, names, wording, .. } in &checked.branches {
        let comma = if branch.commits.is_empty() && branch.worktree.is_none() { "" } else { "," };
        let what = match apart_from_names(paths, names) {
            _ if !checked.is_pull_request => format!("changes {}", reader.paths(paths)),
            files if files.is_empty() => "conflicts with this work".to_owned(),
            files => format!("conflicts with this work in {}", reader.paths(&files)),
        };
        lines.push(safe(&format!("note: {}{comma} {what}{}", wording.branch(branch), reader.because_of_names(names))));
    }
    for OverlapRow { path, held, reservation: Row { tip, wording }, .. } in &checked.renamed {
        lines.push(safe(&format!("note: {}", wording.renamed(path, held, tip))));
    }
    if let Some(first) = checked.unknown.first() {
        let others: Vec<_> = checked.unknown.iter().map(|row| (*row.branch).clone()).collect();
        lines.push(safe(&format!("note: {}", first.wording.not_compared(&others))));
    }
    lines.extend(left_out_lines(&checked.left_out, reader));
    lines.push(age_line(checked.view, reader));
    lines.join("\n")
}

/// Returns advice on the overlaps that `check` found, or `None` if there are none.
pub fn check_hint(checked: &Checked) -> Option<String> {
    let first = &checked.overlaps.first()?.reservation;
    Some(if checked.overlaps.iter().all(|found| found.held.is_number()) {
        crate::messages::RENUMBER.to_owned()
    } else if first.wording.viewer.is_this_copy(&first.tip) {
        "that reservation is for one of your lanes; change those paths there".to_owned()
    } else if !first.tip.record.is_foreign()
        && checked.overlaps.iter().all(|found| first.wording.viewer.is_mine(&found.reservation.tip))
    {
        format!("to continue here instead, run `git abcd reserve {} --take-over`", first.tip.record)
    } else {
        "talk to them before you change those paths".to_owned()
    })
}
