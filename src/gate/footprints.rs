//! Pushing into somebody else's footprint.

use std::collections::{BTreeMap, BTreeSet};

use super::{PUBLISHED, Refused, Update, Verdict};
use crate::claim::conflict::Overlap;
use crate::error::Result;
use crate::git::Config;
use crate::remote::wording::Wording;
use crate::remote::{Checkout, Scope};
use crate::text::count;

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    Warn,
    Refuse,
    Off,
}

impl Policy {
    pub fn of(config: &Config) -> Result<Self> {
        let choices = [("warn", Self::Warn), ("refuse", Self::Refuse), ("off", Self::Off)];
        Ok(config.choice("abcd.footprints", &choices)?.unwrap_or(Self::Warn))
    }
}

pub(super) fn judge(checkout: &Checkout, updates: &[&Update], verdict: &mut Verdict) -> Result<()> {
    let policy = Policy::of(checkout.repo.config()?)?;
    for update in updates.iter().filter(|_| policy != Policy::Off) {
        match (trespasses(checkout, update), policy) {
            (Ok(found), Policy::Refuse) => verdict.refused.extend(found.iter().map(|why| {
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
            (Err(cause), Policy::Refuse) => return Err(cause),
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
    let view = checkout.view(Scope::All(&[]), wording.now)?;
    if view.held(wording.now).next().is_none() {
        return Ok(Vec::new());
    }
    let mut by_record: BTreeMap<_, Vec<Overlap>> = BTreeMap::new();
    let [new, old] = [update.new, update.old].map(|id| id.map(|id| id.to_string()));
    let changed = checkout.repo.changed_by(new.as_deref().into_iter().chain(PUBLISHED).chain(old.as_deref()))?;
    for overlap in wording.held_by_others(&view, &changed) {
        by_record.entry(overlap.by.record.clone()).or_default().push(overlap);
    }
    let sentence = |overlaps: Vec<Overlap>| match overlaps.len() - 1 {
        0 => wording.overlap(&overlaps[0]),
        more => format!("{}, as with {}", wording.overlap(&overlaps[0]), count(more, "more changed path")),
    };
    Ok(by_record.into_values().map(sentence).collect())
}
