//! The table of everybody's work that the board and `peers` show. A branch and its reservation are one entry.

use super::reservation_line;
use crate::claim::data::reservation::State;
use crate::cli::output::{DIM, paint, table};
use crate::ops::in_flight::BranchRow;
use crate::ops::look::Listing;
use crate::ops::rows::Row;
use crate::report::safe;
use crate::text::{excerpt, quoted, some_of};

/// One piece of work: a reservation with the branches that are for it, or a branch that is not reserved.
pub struct Work<'a> {
    pub reservation: Option<&'a Row>,
    pub branches: Vec<&'a BranchRow>,
    /// Whether it is the reader's own.
    pub is_mine: bool,
    /// The name of the person whose work it is, as it is shown.
    person: String,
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
            let person = row.tip.claim().map(|claim| claim.holder.to_string()).unwrap_or_default();
            all.push(Work { reservation: Some(row), branches, is_mine: row.wording.viewer.is_mine(&row.tip), person });
        }
    }

    // An author who has also reserved something goes by that name, so that all their work is listed together.
    let holders =
        Vec::from_iter(all.iter().filter_map(|work| work.reservation?.tip.claim()).map(|claim| &claim.holder));
    for row in unreserved {
        let author = row.branch.authors.first();
        let holder = author
            .filter(|_| !row.branch.is_from_fork)
            .and_then(|author| holders.iter().find(|holder| holder.is_login_of(author)));
        let person = holder.map(ToString::to_string).or(author.map(|author| excerpt(&author.name))).unwrap_or_default();
        all.push(Work {
            reservation: None,
            branches: vec![row],
            is_mine: listing.own_branches.contains(&row.name),
            person,
        });
    }
    all.sort_by_cached_key(|work| {
        let is_released = work.reservation.is_some_and(|row| row.state() == State::Released);
        (is_released, !work.is_mine, work.person.trim_matches('"').to_lowercase())
    });
    all
}

/// Formats work as a table with a header. Each branch gets a line of its own under its entry.
pub fn work_table<'a>(all: impl IntoIterator<Item = &'a Work<'a>>) -> String {
    let all = Vec::from_iter(all);
    let header = paint(DIM, "RECORD\tHOLDER\tSTATE\tEXPIRES\tFOOTPRINT");
    let aligned = table([header].into_iter().chain(all.iter().map(|work| first_line(work))));
    let mut aligned = aligned.lines().map(str::to_owned);
    let mut lines = Vec::from_iter(aligned.next());
    for (line, work) in aligned.zip(all) {
        lines.push(line);
        lines.extend(work.branches.iter().map(|row| branch_line(row)));
    }
    lines.join("\n")
}

/// Formats the cells of one entry, with tabs between them.
fn first_line(work: &Work<'_>) -> String {
    if let Some(row) = work.reservation {
        return reservation_line(row);
    }
    let record = work.branches.iter().find_map(|row| row.branch.record()).map_or("-".to_owned(), ToString::to_string);
    let files = Vec::from_iter(work.branches.iter().flat_map(|row| &row.paths));
    let you = if work.is_mine { " (you)" } else { "" };
    format!("{record}\t{}{you}\t{}\t-\t{}", work.person, paint(DIM, "not reserved"), some_of(&files, 4))
}

fn branch_line(BranchRow { branch, wording, .. }: &BranchRow) -> String {
    let line = format!("  {} {}: {}", wording.branch_name(branch), wording.moved(branch), quoted(&branch.subject));
    paint(DIM, safe(&line))
}
