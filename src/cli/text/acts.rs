//! Acts, local claims and sweeps.

use chrono::Utc;

use super::reservation_table;
use crate::cli::output::{GOOD, paint};
use crate::ops::reserve::Acts;
use crate::ops::rows::ActRow;
use crate::ops::run::{ClaimAct, Claimed};
use crate::ops::sweep::Sweep;
use crate::report::{headline, safe};
use crate::text::{count, join, moment, quoted, quoted_list};

pub fn acts(acts: &Acts) -> String {
    Vec::from_iter(acts.rows().iter().map(act)).join("\n")
}

pub fn act(row: &ActRow) -> String {
    let mut lines = vec![paint(GOOD, headline(&row.outcome))];
    if row.outcome.claim.released_at.is_none() {
        lines.push(format!("footprint: {}", quoted_list(&row.outcome.claim.footprint)));
    }
    if !row.dropped.is_empty() {
        lines.push(format!("dropped: {}", quoted_list(&row.dropped)));
    }
    lines.extend(row.replaced.iter().map(|old| format!("it was {}", safe(&old.wording.replaced(&old.tip)))));
    lines.join("\n  ")
}

pub fn claim(Claimed { act, record, agent, effective_expiry }: &Claimed) -> String {
    let (agent, until) = (quoted(agent), effective_expiry.map(|expiry| moment(expiry, Utc::now())).unwrap_or_default());
    match act {
        ClaimAct::Claimed => format!("claimed {record} in this checkout for {agent} until {until}"),
        ClaimAct::Renewed => format!("renewed {record} in this checkout for {agent} until {until}"),
        ClaimAct::Released => format!("released the claim of {agent} on {record}"),
        ClaimAct::AlreadyReleased => format!("{agent} has no claim on {record}"),
    }
}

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
    lines.extend((!moved.is_empty()).then(|| format!("kept {}: reserved again meanwhile", join(moved))));
    lines.join("\n")
}
