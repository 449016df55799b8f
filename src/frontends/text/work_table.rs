//! The table of everybody's work that the board and `peers` show. A branch and its reservation are one entry.

use textwrap::core::display_width;

use super::fit::{paths_within, quoted_within};
use super::note_of;
use super::{pushed_word, state_word};
use crate::commands::in_flight::BranchRow;
use crate::commands::look::Listing;
use crate::commands::rows::Row;
use crate::frontends::output::{DIM, paint, table};
use crate::messages::{Audience, safe};
use crate::rules::data::path::{PathKey, RepoPath};
use crate::rules::data::record::RecordId;
use crate::rules::data::reservation::State;
use crate::text::quoted;

/// The fewest columns in which paths or a commit's subject are worth showing.
const LEAST_ROOM: usize = 16;

/// One piece of work: a reservation with the branches that are for it, or a branch that is not reserved.
pub struct Work<'a> {
    pub reservation: Option<&'a Row>,
    pub branches: Vec<&'a BranchRow>,
    /// Whether it is the reader's own.
    pub is_mine: bool,
    /// The name of the person whose work it is, as it is shown.
    person: String,
    reader: Audience,
}

impl<'a> Work<'a> {
    /// Describes a reservation by itself.
    pub fn of(row: &'a Row) -> Self {
        let reader = row.wording.audience;
        let person = row.tip.claim().map_or_else(|| "?".to_owned(), |claim| reader.person(&claim.holder));
        let is_mine = row.wording.viewer.is_mine(&row.tip);
        Self { reservation: Some(row), branches: Vec::new(), is_mine, person, reader }
    }

    /// Describes work that is only in one of the reader's worktrees.
    pub fn in_worktree(row: &'a BranchRow) -> Self {
        let reader = row.wording.audience;
        let person = row.wording.viewer.holder.as_ref().map_or_else(|| "-".to_owned(), |holder| reader.person(holder));
        Self { reservation: None, branches: vec![row], is_mine: true, person, reader }
    }

    /// Returns the id of the reservation, or else the ticket that the branch is named for.
    pub fn ticket(&self) -> Option<&'a RecordId> {
        self.reservation.map(|row| &row.tip.record).or_else(|| self.branches.iter().find_map(|row| row.branch.record()))
    }

    /// Returns the reservation, unless it has ended and a pushed branch stands for the work.
    fn standing_reservation(&self) -> Option<&'a Row> {
        let is_pushed = |row: &Row| !self.branches.is_empty() || row.tip.left_unmerged(row.wording.now).is_some();
        self.reservation.filter(|row| row.state() == State::Live || !is_pushed(row))
    }

    /// Formats the cells that come before the files, with a tab after each.
    fn cells(&self) -> String {
        let you = if self.is_mine { " (you)" } else { "" };
        let ticket = self.ticket().map_or_else(|| "-".to_owned(), ToString::to_string);
        let (state, until) = match self.standing_reservation() {
            Some(row @ Row { tip, wording }) => {
                (state_word(row), self.reader.time(tip.liveness(wording.now).expiry, wording.now))
            }
            None => (self.branches.first().map_or("pushed", |row| pushed_word(&row.branch)).to_owned(), "-".to_owned()),
        };
        format!("{ticket}\t{}{you}\t{state}\t{until}\t", self.person)
    }

    /// Lists the reserved paths, followed by the other files that the branches change.
    pub fn paths(&self) -> Vec<&'a str> {
        let reservation = if self.branches.is_empty() { self.reservation } else { self.standing_reservation() };
        let reserved = reservation.map_or(&[][..], |row| row.tip.footprint());
        let changed = self.branches.iter().flat_map(|row| &row.paths).map(String::as_str);
        let keys = Vec::from_iter(reserved.iter().filter(|_| !self.branches.is_empty()).map(RepoPath::key));
        let unreserved = changed.filter(|file| !keys.iter().any(|key| key.covers(&PathKey::new(file))));
        reserved.iter().map(RepoPath::as_str).chain(unreserved).collect()
    }

    /// Lists the reserved files or, if none stand, the changed ones.
    fn files(&self, room: Option<usize>) -> String {
        let mut paths = self.paths();
        if let Some(reserved @ 1..) = self.standing_reservation().map(|row| row.tip.footprint().len()) {
            paths.truncate(reserved);
        }
        paths_within(&paths, room, self.reader)
    }

    /// Returns the lines that go under the entry: where it was reserved if not here, its note and its branches.
    fn details(&self, room: Option<usize>) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(Row { tip, wording }) = self.reservation {
            if let Err(reason) = &tip.content {
                lines.push(format!("commit {}: {reason}", tip.commit.short()));
            }
            if let Some(branch) = tip.left_unmerged(wording.now).filter(|_| self.branches.is_empty()) {
                lines.push(format!("{} is still unmerged", self.reader.name(branch)));
            }
            if self.is_mine && self.standing_reservation().is_some() && !wording.viewer.is_this_copy(tip) {
                lines.push(wording.place(tip));
            }
            lines.extend(note_of(tip).map(|note| format!("note: {}", quoted(note))));
        }
        for BranchRow { branch, wording, .. } in &self.branches {
            if branch.worktree.is_some() {
                lines.push(wording.branch_name(branch));
                continue;
            }
            let start = format!("{} {}: ", wording.branch_name(branch), wording.moved(branch));
            let room = room.map(|room| room.saturating_sub(display_width(&start)).max(LEAST_ROOM));
            lines.push(start + &quoted_within(&branch.subject, room));
        }
        lines
    }
}

/// Lists each reservation that `is_shown` or has a branch in flight, and each other branch. They are sorted by person,
/// with released reservations last.
pub fn all_work<'a>(listing: &'a Listing, is_shown: impl Fn(&Row) -> bool) -> Vec<Work<'a>> {
    let (reserved, unreserved): (Vec<_>, Vec<_>) =
        listing.branches.iter().partition(|row| row.branch.reserved_as.is_some());
    let mut all = Vec::new();
    for row in &listing.reservations {
        let is_for_it = |branch: &&BranchRow| branch.branch.reserved_as.as_ref() == Some(&row.tip.record);
        let branches = Vec::from_iter(reserved.iter().copied().filter(is_for_it));
        if is_shown(row) || !branches.is_empty() {
            all.push(Work { branches, ..Work::of(row) });
        }
    }

    // An author who has also reserved something goes by that name, so that all their work is listed together.
    let holders =
        Vec::from_iter(all.iter().filter_map(|work| work.reservation?.tip.claim()).map(|claim| &claim.holder));
    for row in unreserved {
        let author = row.branch.began_by.as_ref();
        let holder = author
            .filter(|_| !row.branch.is_from_fork)
            .and_then(|author| holders.iter().find(|holder| author.goes_by(holder)));
        let reader = row.wording.audience;
        let person = match holder {
            Some(holder) => reader.person(holder),
            None => author.map(|author| reader.short_name(&author.proper.name)).unwrap_or_default(),
        };
        all.push(Work {
            reservation: None,
            branches: vec![row],
            is_mine: listing.own_branches.contains(&row.name),
            person,
            reader,
        });
    }
    all.sort_by_cached_key(|work| {
        let is_released = work.reservation.is_some_and(|row| row.state() == State::Released);
        (is_released, !work.is_mine, work.person.trim_matches('"').to_lowercase())
    });
    all
}

/// Formats work as a table with a header, for a space of `width` columns.
///
/// The files go in the last column. If long ids or names leave no room for it, they go under each entry. If even the
/// other columns do not fit, they are not aligned, so that one long id does not push every line over the edge.
pub fn work_table<'a>(all: impl IntoIterator<Item = &'a Work<'a>>, width: Option<usize>) -> String {
    const INDENT: &str = "  ";
    let all = Vec::from_iter(all);
    let mut rows = vec!["TICKET\tWHO\tSTATE\tUNTIL\t".to_owned()];
    rows.extend(all.iter().map(|work| work.cells()));

    // A mark in the last column keeps the padding before it from being trimmed.
    let aligned = table(rows.iter().map(|row| format!("{row}|")));
    let aligned = Vec::from_iter(aligned.lines().map(|line| line.trim_end_matches('|').to_owned()));
    let used = aligned.first().map_or(0, |header| display_width(header));
    let has_files_column = width.is_none_or(|width| used + LEAST_ROOM <= width);
    let can_align = width.is_none_or(|width| aligned.iter().all(|line| display_width(line.trim_end()) <= width));
    let starts = if can_align { aligned } else { Vec::from_iter(rows.iter().map(|row| row.replace('\t', "  "))) };

    let room_below = width.map(|width| width.saturating_sub(INDENT.len()));
    let header = if has_files_column { format!("{}FILES", starts[0]) } else { starts[0].trim_end().to_owned() };
    let mut lines = vec![paint(DIM, header)];
    for (start, work) in starts[1..].iter().zip(all) {
        if has_files_column {
            let files = work.files(width.map(|width| width - used));
            lines.push(format!("{start}{files}").trim_end().to_owned());
        } else {
            lines.push(start.trim_end().to_owned());
            let files = work.files(room_below);
            lines.extend((!files.is_empty()).then(|| format!("{INDENT}{files}")));
        }
        lines.extend(work.details(room_below).iter().map(|line| format!("{INDENT}{}", paint(DIM, safe(line)))));
    }
    lines.join("\n")
}
