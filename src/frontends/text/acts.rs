//! Text for the commands that change a reservation, and for `implement claim` and `sweep`.

use chrono::Utc;

use super::work_table::{Work, work_table};
use crate::commands::manage::Merged;
use crate::commands::rows::{ActRow, Acts, GrowthFields, Row};
use crate::commands::run::{ClaimAct, Claimed};
use crate::commands::sweep::Sweep;
use crate::frontends::output::{GOOD, paint, terminal_width};
use crate::messages::{Audience, MOST_LISTED, branch_words, headline, safe};
use crate::rules::outcome::Outcome;
use crate::rules::plan::Act;
use crate::text::{count, join, quoted};

/// Formats the result of `reserve` or `fence`, which may have changed several reservations.
pub fn acts(acts: &Acts, reader: Audience) -> String {
    if acts.rows().is_empty() {
        return "this worktree has no reservation".to_owned();
    }
    Vec::from_iter(acts.rows().iter().map(|row| act(row, reader))).join("\n")
}

/// Formats one change to a reservation: a headline, with the details indented under it.
pub fn act(row: &ActRow, reader: Audience) -> String {
    let Outcome { claim, act, growth, .. } = &*row.outcome;
    let mut lines = vec![paint(GOOD, headline(&row.outcome, reader))];
    if let Some(branch) = &claim.details.branch {
        lines.push(format!("branch: {}", branch_words(branch, reader)));
    }
    if let Some(note) = &claim.details.note {
        lines.push(format!("note: {}", quoted(note)));
    }
    lines.extend(footprint_lines(row, reader));
    if !growth.folded.is_empty() {
        lines.push(format!(
            "reserved as whole directories, because so many files changed in them: {}",
            reader.paths(&growth.folded)
        ));
    }
    if *act == Act::HandedOver {
        lines.push(format!(
            "they accept with `git abcd reserve {} --take-over`. Until they do, you can run that yourself to get it back",
            claim.record
        ));
    }
    let (stale, dropped): (Vec<_>, Vec<_>) = row.dropped.iter().partition(|path| growth.stale.contains(path));
    for (label, paths) in
        [("dropped", dropped), ("dropped, because they are merged, untracked or no longer changed", stale)]
    {
        if !paths.is_empty() {
            lines.push(format!("{label}: {}", reader.paths(&paths)));
        }
    }
    lines.extend(row.replaced.iter().map(|old| format!("it was {}", safe(&old.wording.replaced(&old.tip)))));
    lines.join("\n  ")
}

/// Lists the reserved files. When an existing reservation grows, only the added files are listed, with a total.
fn footprint_lines(row: &ActRow, reader: Audience) -> Vec<String> {
    let Outcome { claim, act, .. } = &*row.outcome;
    if claim.released_at.is_some() {
        return Vec::new();
    }
    if claim.footprint.is_empty() {
        return vec![
            "files: none yet; run `git abcd reserve` again when you have changed a file that is free".to_owned(),
        ];
    }
    let mut lines = Vec::new();
    match &row.growth {
        Some(GrowthFields { added, .. }) if *act != Act::Reserved => {
            if !added.is_empty() {
                lines.push(format!("added: {}", reader.paths(added)));
            }
            lines.push(format!("reserved in all: {}", count(claim.footprint.len(), "path")));
        }
        _ => lines.push(format!("files: {}", reader.paths(&claim.footprint))),
    }
    if claim.footprint.len() > MOST_LISTED + 1 {
        lines.push(format!("`git abcd {}` lists them all", claim.record));
    }
    lines
}

/// Formats the result of `implement claim`.
pub fn claim(Claimed { act, record, agent, effective_expiry }: &Claimed, reader: Audience) -> String {
    let agent = reader.name(agent);
    let until = effective_expiry.map(|expiry| reader.moment(expiry, Utc::now())).unwrap_or_default();
    match act {
        ClaimAct::Claimed => format!("claimed {record} in this checkout for {agent} until {until}"),
        ClaimAct::Renewed => format!("renewed {record} in this checkout for {agent} until {until}"),
        ClaimAct::Released => format!("released the claim of {agent} on {record}"),
        ClaimAct::AlreadyReleased => format!("{agent} has no claim on {record}"),
    }
}

/// Formats the result of `sweep`. `applied` is whether `--apply` was given.
pub fn sweep(Sweep { spent, deleted, moved }: &Sweep, applied: bool) -> String {
    if spent.is_empty() {
        return "nothing to sweep: a reservation can be deleted 7 days after it ends".to_owned();
    }
    let mut lines = vec![work_table(&Vec::from_iter(spent.iter().map(Work::of)), terminal_width())];
    lines.push(if applied {
        format!("deleted {}", count(deleted.len(), "old reservation"))
    } else {
        format!("`git abcd sweep --apply` deletes {}", count(spent.len(), "old reservation"))
    });
    if !moved.is_empty() {
        lines.push(format!("kept {}: reserved again meanwhile", join(moved)));
    }
    lines.join("\n")
}

/// Formats the result of `merged`: a line for each reservation that it released.
pub fn merged(Merged { branch, released }: &Merged, reader: Audience) -> String {
    if released.is_empty() {
        return format!("no reservation is for the branch {}; a branch in a fork needs --holder", reader.name(branch));
    }
    let line = |Row { tip, wording }: &Row| {
        paint(GOOD, format!("released {}, which {} had reserved", tip.record, wording.holder(tip)))
    };
    Vec::from_iter(released.iter().map(line)).join("\n")
}
