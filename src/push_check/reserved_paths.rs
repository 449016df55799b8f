//! The pre-push rules about the files that a push changes.
//!
//! `abcd.footprints` covers files that somebody else has reserved. `abcd.unreserved` covers files that this worktree
//! has not reserved. Each setting turns its rule off, makes it warn, or makes it refuse the push. The warning for
//! `abcd.footprints` is news, and so comes from `commands/push.rs`.

use std::collections::BTreeSet;

use super::PushDecision;
use super::Refused;
use super::Update;
use crate::error::Result;
use crate::last_fetch::Scope;
use crate::messages::{Audience, Wording};
use crate::rules::conflict::not_reserved;
use crate::rules::data::overlap::Overlap;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::{Checkout, Enforcement};

/// The directory of the ledger. Landing a lane moves files in it, and nobody reserves those.
const LEDGER: &str = ".abcd/";

/// One rule about the changed files, with the words in which it is reported.
struct Rule {
    enforcement: Enforcement,
    /// The few words for git's summary line, if the rule refuses the push.
    reason: &'static str,
    hint: &'static str,
    /// Describes each way in which the changed paths break the rule.
    violations: fn(&Snapshot<'_>, &[String], Audience) -> Result<Vec<String>>,
}

/// Checks the files that `updates` change, and adds any refusals and warnings to `decision`.
pub(super) fn judge(
    checkout: &Checkout,
    updates: &[&Update],
    requires_reservation: bool,
    reader: Audience,
    decision: &mut PushDecision,
) -> Result<()> {
    let rules = enabled_rules(checkout, requires_reservation)?;
    if rules.is_empty() {
        return Ok(());
    }
    if let Err(cause) = apply(checkout, &rules, updates, reader, decision) {
        // A failure to check stops the push only if the check itself could have stopped it.
        if rules.iter().any(|rule| rule.enforcement == Enforcement::Refuse) {
            return Err(cause);
        }
        decision.warnings.push(format!("did not check this push for reserved paths: {cause}"));
    }
    // Several branches may have the same commits, and would repeat their warnings.
    let mut seen = BTreeSet::new();
    decision.warnings.retain(|warning| seen.insert(warning.clone()));
    Ok(())
}

fn enabled_rules(checkout: &Checkout, requires_reservation: bool) -> Result<Vec<Rule>> {
    let settings = checkout.settings()?;
    let refuses_reserved = settings.footprints.get()? == Enforcement::Refuse;
    let mut rules = vec![
        Rule {
            enforcement: if refuses_reserved { Enforcement::Refuse } else { Enforcement::Off },
            reason: "reserved path",
            hint: "talk to them, or wait; `git config abcd.footprints warn` makes this a warning",
            violations: describe_reserved_by_others,
        },
        Rule {
            enforcement: if requires_reservation { settings.unreserved.get()? } else { Enforcement::Off },
            reason: "unreserved path",
            hint: "run `git abcd reserve` on that branch, then push again",
            violations: describe_unreserved,
        },
    ];
    rules.retain(|rule| rule.enforcement != Enforcement::Off);
    Ok(rules)
}

/// Applies the rules to the commits of each update that the remote does not have yet.
fn apply(
    checkout: &Checkout,
    rules: &[Rule],
    updates: &[&Update],
    reader: Audience,
    decision: &mut PushDecision,
) -> Result<()> {
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?;
    // If nothing is reserved, only `abcd.unreserved` can object. So the changed files usually need not be listed.
    if snapshot.held().next().is_none() && checkout.settings()?.unreserved.get()? == Enforcement::Off {
        return Ok(());
    }
    for update in updates {
        let Some(new) = update.new else { continue };
        let changed = checkout.repo.changed_by_unpublished(new, update.old.as_slice())?;
        for rule in rules {
            for why in (rule.violations)(&snapshot, &changed, reader)? {
                if rule.enforcement == Enforcement::Refuse {
                    decision.refused.push(Refused::new(update, rule.reason, &why, rule.hint));
                } else {
                    decision
                        .warnings
                        .push(format!("this push changes files that this worktree has not reserved: {why}"));
                }
            }
        }
    }
    Ok(())
}

/// Returns one sentence for each of other people's reservations that covers any of the changed paths.
fn describe_reserved_by_others(snapshot: &Snapshot<'_>, changed: &[String], reader: Audience) -> Result<Vec<String>> {
    let wording = Wording::of(snapshot, reader)?;
    let overlaps = snapshot.held_by_others(changed)?;
    let is_same_reservation = |a: &Overlap, b: &Overlap| a.by.record == b.by.record;
    Ok(overlaps.chunk_by(is_same_reservation).map(|group| wording.first_overlap(group)).collect())
}

/// Returns one list of the changed paths that this worktree has not reserved, or nothing if there are none.
fn describe_unreserved(snapshot: &Snapshot<'_>, changed: &[String], reader: Audience) -> Result<Vec<String>> {
    let own_reservations = snapshot.held().filter(|tip| snapshot.viewer.is_this_copy(tip));
    let mut paths = not_reserved(&snapshot.shared_files(changed)?, own_reservations, changed);
    if snapshot.view.id_rules.has_ledger {
        paths.retain(|path| !path.as_str().starts_with(LEDGER));
    }
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    Ok(vec![reader.paths(&paths)])
}
