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
use crate::git::Remote;
use crate::last_fetch::Scope;
use crate::messages::{Audience, Wording};
use crate::object::ObjectId;
use crate::rules::conflict::not_reserved;
use crate::rules::data::reservation::Reservation;
use crate::work::{MergeCheck, NameLookup, Snapshot};
use crate::workspace::{Checkout, Enforcement};

/// The directory of the ledger. Landing a lane moves files in it, and nobody reserves those.
const LEDGER: &str = ".abcd/";

/// Checks the files that `updates` change, and adds any refusals and warnings to `decision`.
pub(super) fn judge(
    checkout: &Checkout,
    updates: &[&Update],
    requires_reservation: bool,
    reader: Audience,
    decision: &mut PushDecision,
) -> Result<()> {
    let settings = checkout.settings()?;
    let refuses_reserved = settings.footprints.get()? == Enforcement::Refuse;
    let unreserved = if requires_reservation { settings.unreserved.get()? } else { Enforcement::Off };
    if !refuses_reserved && unreserved == Enforcement::Off {
        return Ok(());
    }
    if let Err(cause) = apply(checkout, updates, refuses_reserved, unreserved, reader, decision) {
        // A failure to check stops the push only if the check itself could have stopped it.
        if refuses_reserved || unreserved == Enforcement::Refuse {
            return Err(cause);
        }
        decision.warnings.push(format!("did not check this push for reserved paths: {cause}"));
    }
    // Several branches may have the same commits, and would repeat their warnings.
    let mut seen = BTreeSet::new();
    decision.warnings.retain(|warning| seen.insert(warning.clone()));
    Ok(())
}

/// Applies the two rules to the commits of each update that the remote does not have yet.
fn apply(
    checkout: &Checkout,
    updates: &[&Update],
    refuses_reserved: bool,
    unreserved: Enforcement,
    reader: Audience,
    decision: &mut PushDecision,
) -> Result<()> {
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, NameLookup::IfKnown)?;
    // If nothing is reserved, only `abcd.unreserved` can object. So the changed files usually need not be listed.
    if snapshot.held().next().is_none() && unreserved == Enforcement::Off {
        return Ok(());
    }
    let wording = Wording::of(&snapshot, reader)?;
    for update in updates {
        let Some(new) = update.new else { continue };
        let changed = checkout.repo.changed_by_unpublished(new, update.old.as_slice())?;
        let is_own = |tip: &Reservation| snapshot.viewer.is_this_copy(tip) || is_brought_along(&snapshot, tip, new);

        let mut overlaps = if refuses_reserved { snapshot.held_by_others(&changed)? } else { Vec::new() };
        overlaps.retain(|overlap| !is_own(&overlap.by));
        for group in overlaps.chunk_by(|a, b| a.by.record == b.by.record) {
            let hint = "talk to them, or wait; `git config abcd.footprints warn` makes this a warning";
            decision.refused.push(Refused::new(update, "reserved path", &wording.first_overlap(group), hint));
        }

        let mut paths =
            not_reserved(&snapshot.shared_files(&changed)?, snapshot.held().filter(|tip| is_own(tip)), &changed);
        paths.retain(|path| !(snapshot.view.id_rules.has_ledger && path.as_str().starts_with(LEDGER)));
        let listed = reader.paths(&paths);
        match unreserved {
            Enforcement::Refuse if !paths.is_empty() => {
                let hint = "run `git abcd reserve` on that branch, then push again";
                decision.refused.push(Refused::new(update, "unreserved path", &listed, hint));
            }
            Enforcement::Warn if !paths.is_empty() => {
                decision
                    .warnings
                    .push(format!("this push changes files that this worktree has not reserved: {listed}"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether a reservation is another worktree's of this clone, and `commit` has the unmerged work of its branch.
fn is_brought_along(snapshot: &Snapshot<'_>, tip: &Reservation, commit: ObjectId) -> bool {
    let Snapshot { checkout, viewer, merges, .. } = snapshot;
    let claim = viewer.of_person(tip).filter(|claim| checkout.has_had_worktree(&claim.copy));
    let branch = claim.and_then(|claim| claim.details.branch.as_ref());
    let work = branch.and_then(|branch| checkout.repo.resolve(&Remote::head(&branch.name)).ok()?);
    work.is_some_and(|work| !merges.has(work) && merges.is_in_history_of(commit, work))
}
