//! Pushing a change to a path that somebody else holds, or that this copy does not.

use std::collections::BTreeSet;

use super::{PushDecision, Refused, Update};
use crate::claim::data::overlap::Overlap;
use crate::claim::rules::conflict::not_reserved;
use crate::error::Result;
use crate::local::{Checkout, Enforcement};
use crate::report::{Audience, Wording};
use crate::text::{count, some_of};
use crate::view::Scope;
use crate::work::{MergeCheck, Naming, Snapshot};

/// What a landing moves, and nobody reserves.
const LEDGER: &str = ".abcd/";

/// One of the two rules, and how it is put.
struct Rule {
    enforcement: Enforcement,
    reason: &'static str,
    warning: &'static str,
    hint: &'static str,
    /// One sentence for each way in which the changed paths break it.
    breaches: fn(&Snapshot<'_>, &[String]) -> Result<Vec<String>>,
}

pub(super) fn judge(checkout: &Checkout, updates: &[&Update], verdict: &mut PushDecision) -> Result<()> {
    let settings = checkout.settings()?;
    let mut rules = vec![
        Rule {
            enforcement: settings.footprints.get()?,
            reason: "reserved path",
            warning: "a reserved path",
            hint: "agree it with the holder or wait; `git config abcd.footprints warn` makes this a warning",
            breaches: trespasses,
        },
        Rule {
            enforcement: settings.unreserved.get()?,
            reason: "unreserved path",
            warning: "what this copy has not reserved",
            hint: "run `git abcd reserve` on that branch, then push again",
            breaches: unreserved,
        },
    ];
    rules.retain(|rule| rule.enforcement != Enforcement::Off);
    if rules.is_empty() {
        return Ok(());
    }
    match apply(checkout, &rules, updates, verdict) {
        Err(cause) if rules.iter().any(|rule| rule.enforcement == Enforcement::Refuse) => return Err(cause),
        Err(cause) => verdict.warnings.push(format!("did not check this push for reserved paths: {cause}")),
        Ok(()) => {}
    }
    // Several branches may hold the same commits.
    let mut said = BTreeSet::new();
    verdict.warnings.retain(|warning| said.insert(warning.clone()));
    Ok(())
}

fn apply(checkout: &Checkout, rules: &[Rule], updates: &[&Update], verdict: &mut PushDecision) -> Result<()> {
    let snapshot = Snapshot::read(checkout, Scope::All(&[]), MergeCheck::Held, Naming::IfKnown)?;
    if snapshot.held().next().is_none() && checkout.settings()?.unreserved.get()? == Enforcement::Off {
        return Ok(());
    }
    for (update, new) in updates.iter().filter_map(|update| Some((update, update.new?))) {
        let changed = checkout.repo.changed_by_unpublished(new, update.old.as_slice())?;
        for rule in rules {
            for why in (rule.breaches)(&snapshot, &changed)? {
                match rule.enforcement {
                    Enforcement::Refuse => verdict.refused.push(Refused::new(update, rule.reason, &why, rule.hint)),
                    _ => verdict.warnings.push(format!("this push changes {}: {why}", rule.warning)),
                }
            }
        }
    }
    Ok(())
}

fn trespasses(snapshot: &Snapshot<'_>, changed: &[String]) -> Result<Vec<String>> {
    let wording = Wording::of(snapshot, Audience::Person)?;
    let sentence = |overlaps: &[Overlap]| match overlaps.len() - 1 {
        0 => wording.overlap(&overlaps[0]),
        more => format!("{}, as with {}", wording.overlap(&overlaps[0]), count(more, "more changed path")),
    };
    let found = snapshot.viewer.held_by_others(&snapshot.view, &snapshot.shared_files(changed)?, changed, snapshot.now);
    Ok(found.chunk_by(|a, b| a.by.record == b.by.record).map(sentence).collect())
}

fn unreserved(snapshot: &Snapshot<'_>, changed: &[String]) -> Result<Vec<String>> {
    let own = snapshot.held().filter(|tip| snapshot.viewer.is_this_copy(tip));
    let mut paths = not_reserved(&snapshot.shared_files(changed)?, own, changed);
    paths.retain(|path| !(snapshot.view.id_rules.has_ledger && path.as_str().starts_with(LEDGER)));
    Ok(Vec::from_iter((!paths.is_empty()).then(|| some_of(&paths, 10))))
}
