//! Trial merges against the rivals' branches as the remote has them now.

use std::collections::BTreeSet;

use chrono::Utc;

use super::session::Session;
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Trial, Trials};
use crate::claim::data::view::View;
use crate::claim::rules::outcome::Outcome;
use crate::error::Result;
use crate::report::Event;
use crate::view::{Judged, Scope};
use crate::work::{CurrentBranch, TrialMerger};

impl Session<'_> {
    /// Conflicts in shared files are left out: the team has chosen to live with those.
    pub(super) fn try_merging(
        &self,
        here: &CurrentBranch<'_>,
        changed: BTreeSet<String>,
        rivals: &[&Reservation],
        view: &View,
    ) -> Result<Trials> {
        if rivals.is_empty() {
            return Ok(Trials::new());
        }
        let claims = Vec::from_iter(rivals.iter().filter_map(|tip| tip.claim()));
        self.fetcher.fetch_branches_of(&claims, &view.id_rules, view.policy == OverlapPolicy::Conflict)?;
        let (merger, mut shared, mut trials) = (TrialMerger::new(here, changed)?, view.shared.clone(), Trials::new());
        for rival in rivals {
            let mut trial = merger.against_hold(rival, &view.id_rules)?;
            if let Trial::Made(merging) = &mut trial {
                self.checkout().learn_attributes(&mut shared, &merging.conflicts)?;
                merging.conflicts.retain(|path| !shared.contains(path));
            }
            trials.insert(rival.commit, trial);
        }
        Ok(trials)
    }

    /// Under `conflict`, says so if a hold no longer merges cleanly with one that it shares paths with.
    pub fn repeat_trials(&self, outcome: &Outcome) {
        let repeat = || -> Result<()> {
            let (checkout, record, now) = (self.checkout(), &outcome.claim.record, Utc::now());
            if checkout.settings()?.overlap.get()? != OverlapPolicy::Conflict {
                return Ok(());
            }
            let view =
                View { policy: OverlapPolicy::Conflict, ..checkout.judged_view(Scope::All(&[]), Judged::Held, now)? };
            let is_just_tried =
                |tip: &Reservation| outcome.allowed.iter().any(|overlap| overlap.by.record == tip.record);
            let sharings = view.sharings(now);
            let mut partners = Vec::from_iter(
                sharings.iter().filter_map(|sharing| sharing.partner_of(record)).filter(|tip| !is_just_tried(tip)),
            );
            partners.sort_by_key(|tip| &tip.record);
            partners.dedup_by_key(|tip| tip.commit);
            if partners.is_empty() {
                return Ok(());
            }
            let here = CurrentBranch::of(checkout)?.for_record(record)?;
            let trials =
                self.try_merging(&here, here.changed(&view, &self.me)?.into_iter().collect(), &partners, &view)?;
            for tip in partners {
                if let Some(Trial::Made(merging)) = trials.get(&tip.commit)
                    && !merging.conflicts.is_empty()
                {
                    let files = merging.conflicts.iter().cloned().collect();
                    self.tell(Event::NoLongerClean(Box::new(tip.clone()), files, self.wording()));
                }
            }
            Ok(())
        };
        // The hold is won, and what cannot be checked must not hide that.
        if let Err(cause) = repeat() {
            self.tell(Event::Trouble(cause.meaning("did not repeat the trial merges")));
        }
    }
}
