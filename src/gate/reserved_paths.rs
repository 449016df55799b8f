//! Pushing into somebody else's footprint.

use std::collections::{BTreeMap, BTreeSet};

use super::{Refused, Update, Verdict};
use crate::claim::conflict::Overlap;
use crate::error::Result;
use crate::local::{Checkout, Enforcement};
use crate::report::Wording;
use crate::text::count;
use crate::view::Scope;

pub(super) fn judge(checkout: &Checkout, updates: &[&Update], verdict: &mut Verdict) -> Result<()> {
    let policy = checkout.settings()?.footprints.get()?;
    for update in updates.iter().filter(|_| policy != Enforcement::Off) {
        match (trespasses(checkout, update), policy) {
            (Ok(found), Enforcement::Refuse) => verdict.refused.extend(found.iter().map(|why| {
                Refused::new(
                    update,
                    "reserved path",
                    why,
                    "agree it with the holder or wait; `git config abcd.footprints warn` makes this a warning",
                )
            })),
            (Ok(found), _) => {
                verdict.warnings.extend(found.iter().map(|why| format!("this push changes a reserved path: {why}")))
            }
            (Err(cause), Enforcement::Refuse) => return Err(cause),
            (Err(cause), _) => verdict.warnings.push(format!("did not check this push for reserved paths: {cause}")),
        }
    }
    // Several branches may hold the same commits.
    let mut said = BTreeSet::new();
    verdict.warnings.retain(|warning| said.insert(warning.clone()));
    Ok(())
}

/// One sentence for each other copy's reservation that the new commits touch.
fn trespasses(checkout: &Checkout, update: &Update) -> Result<Vec<String>> {
    let wording = Wording::for_person(checkout).or_else(|_| Wording::for_copy(checkout))?;
    let mut view = checkout.view(Scope::All(&[]), wording.now)?;
    let Some(new) = update.new.filter(|_| view.held(wording.now).next().is_some()) else { return Ok(Vec::new()) };
    let mut by_record: BTreeMap<_, Vec<Overlap>> = BTreeMap::new();
    let changed = checkout.repo.changed_by_unpublished(new, update.old.as_slice())?;
    checkout.learn_kinds(&mut view.generated, &changed)?;
    for overlap in wording.viewer.held_by_others(&view, &changed, wording.now) {
        by_record.entry(overlap.by.record.clone()).or_default().push(overlap);
    }
    let sentence = |overlaps: Vec<Overlap>| match overlaps.len() - 1 {
        0 => wording.overlap(&overlaps[0]),
        more => format!("{}, as with {}", wording.overlap(&overlaps[0]), count(more, "more changed path")),
    };
    Ok(by_record.into_values().map(sentence).collect())
}
