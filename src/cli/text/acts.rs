//! Text for the commands that change a reservation, and for `implement claim` and `sweep`.

use chrono::Utc;

use super::reservation_table;
use crate::claim::rules::outcome::Outcome;
use crate::claim::rules::plan::Act;
use crate::cli::output::{GOOD, paint};
use crate::ops::manage::Merged;
use crate::ops::rows::{ActRow, Acts, GrowthFields, Row};
use crate::ops::run::{ClaimAct, Claimed};
use crate::ops::sweep::Sweep;
use crate::report::{branch_words, headline, safe};
use crate::text::{count, join, moment, quoted, quoted_list};

/// Formats the result of `reserve` or `fence`, which may have changed several reservations.
pub fn acts(acts: &Acts) -> String {
    if acts.rows().is_empty() {
        return "this copy holds nothing".to_owned();
    }
    Vec::from_iter(acts.rows().iter().map(act)).join("\n")
}

/// Formats one change to a reservation: a headline, with the details indented under it.
pub fn act(row: &ActRow) -> String {
    let Outcome { claim, act, growth, .. } = &*row.outcome;
    let mut lines = vec![paint(GOOD, headline(&row.outcome))];
    if let Some(branch) = &claim.details.branch {
        lines.push(format!("branch: {}", branch_words(branch)));
    }
    if let Some(note) = &claim.details.note {
        lines.push(format!("note: {}", quoted(note)));
    }
    lines.extend(footprint_lines(row));
    if !growth.folded.is_empty() {
        lines.push(format!("folded, for the many changes in them: {}", quoted_list(&growth.folded)));
    }
    if *act == Act::HandedOver {
        lines.push(format!(
            "they continue with `git abcd reserve {} --take-over`; until then, the same recalls it",
            claim.record
        ));
    }
    let (stale, dropped): (Vec<_>, Vec<_>) = row.dropped.iter().partition(|path| growth.stale.contains(path));
    for (label, paths) in [("dropped", dropped), ("dropped, because the work no longer changes them", stale)] {
        if !paths.is_empty() {
            lines.push(format!("{label}: {}", quoted_list(&paths)));
        }
    }
    lines.extend(row.replaced.iter().map(|old| format!("it was {}", safe(&old.wording.replaced(&old.tip)))));
    lines.join("\n  ")
}

/// Lists the reserved files. When an existing reservation grows, only the added files are listed, with a total.
fn footprint_lines(row: &ActRow) -> Vec<String> {
    let Outcome { claim, act, .. } = &*row.outcome;
    if claim.released_at.is_some() {
        return Vec::new();
    }
    if claim.footprint.is_empty() {
        return vec!["footprint: empty; `git abcd reserve` adds what you change".to_owned()];
    }
    let mut lines = Vec::new();
    match &row.growth {
        Some(GrowthFields { added, .. }) if *act != Act::Reserved => {
            if !added.is_empty() {
                lines.push(format!("added: {}", quoted_list(added)));
            }
            lines.push(format!("footprint: {}", count(claim.footprint.len(), "path")));
        }
        _ => lines.push(format!("footprint: {}", quoted_list(&claim.footprint))),
    }
    lines
}

/// Formats the result of `implement claim`.
pub fn claim(Claimed { act, record, agent, effective_expiry }: &Claimed) -> String {
    let agent = quoted(agent);
    let until = effective_expiry.map(|expiry| moment(expiry, Utc::now())).unwrap_or_default();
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
        return "nothing to sweep: a reservation is spent 7 days after it ends".to_owned();
    }
    let mut lines = vec![reservation_table(spent)];
    lines.push(if applied {
        format!("deleted {}", count(deleted.len(), "spent reservation"))
    } else {
        format!("`git abcd sweep --apply` deletes {}", count(spent.len(), "spent reservation"))
    });
    if !moved.is_empty() {
        lines.push(format!("kept {}: reserved again meanwhile", join(moved)));
    }
    lines.join("\n")
}

/// Formats the result of `merged`: a line for each reservation that it released.
pub fn merged(Merged { branch, released }: &Merged) -> String {
    if released.is_empty() {
        return format!("no hold is for the branch {}; one in a fork needs --holder", quoted(branch));
    }
    let line = |Row { tip, wording }: &Row| {
        paint(GOOD, format!("released {}, which {} held", tip.record, wording.holder(tip)))
    };
    Vec::from_iter(released.iter().map(line)).join("\n")
}
