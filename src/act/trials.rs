//! Trial merges, which show whether our work would conflict with a rival's branch as the remote has it now.

use std::collections::BTreeSet;

use chrono::Utc;

use super::session::Session;
use crate::claim::data::allowed::OverlapPolicy;
use crate::claim::data::id_rules::IdRules;
use crate::claim::data::overlap::Overlap;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::claim::data::trial::{Trial, Trials};
use crate::claim::rules::outcome::Outcome;
use crate::error::Result;
use crate::report::Event;
use crate::view::{Merges, Scope};
use crate::work::{CurrentBranch, MergeCheck, Piece, Snapshot, TrialMerger};

impl Session<'_> {
    /// Fetches the rivals' branches, and tries merging each with the work on `branch`, which has `changed` these paths.
    /// Conflicts in shared files are left out, because the team has chosen to live with those.
    pub(super) fn try_merging(
        &self,
        branch: &CurrentBranch<'_>,
        changed: BTreeSet<String>,
        rivals: &[&Reservation],
        id_rules: &IdRules,
        policy: OverlapPolicy,
    ) -> Result<Trials> {
        if rivals.is_empty() {
            return Ok(Trials::new());
        }
        let claims = Vec::from_iter(rivals.iter().filter_map(|tip| tip.claim()));
        let search_for_branches = policy == OverlapPolicy::Conflict;
        self.fetcher.fetch_branches_of(&claims, id_rules, search_for_branches)?;
        self.try_merging_offline(branch, changed, rivals, id_rules)
    }

    /// Tries merging this worktree's work with each rival's branch, as that branch was last fetched.
    fn try_merging_offline(
        &self,
        branch: &CurrentBranch<'_>,
        changed: BTreeSet<String>,
        rivals: &[&Reservation],
        id_rules: &IdRules,
    ) -> Result<Trials> {
        let mut trials = Trials::new();
        let merges = Merges::of(self.checkout())?;
        let own = Piece::of_worktree(&merges, branch, changed)?;
        let results = TrialMerger::new(&merges)?.against_reservations(own.as_ref(), rivals, id_rules)?;
        for (rival, trial) in rivals.iter().zip(results) {
            trials.insert(rival.commit, self.checkout().without_shared_files(trial)?);
        }
        Ok(trials)
    }

    /// Warns if the work for `outcome` no longer merges cleanly with a reservation that it has an allowed overlap with.
    /// This applies only under the `conflict` policy.
    pub fn repeat_trials(&self, outcome: &Outcome) {
        self.report_failed_trials(self.warn_of_new_conflicts(&outcome.claim.record, &outcome.allowed, true));
    }

    /// Warns if the work for `record` no longer merges cleanly with a reservation that it is allowed to overlap. It
    /// goes by the last fetch, and skips the overlaps in `just_allowed`.
    pub fn repeat_trials_offline(&self, record: &RecordId, just_allowed: &[Overlap]) {
        self.report_failed_trials(self.warn_of_new_conflicts(record, just_allowed, false));
    }

    /// Turns a failure into a warning. The reservation has been won, and an error would hide that.
    fn report_failed_trials(&self, result: Result<()>) {
        if let Err(cause) = result {
            self.tell(Event::Trouble(cause.context("did not repeat the trial merges")));
        }
    }

    /// Repeats the trial merge for each allowed overlap of `record`, except those in `just_allowed`.
    fn warn_of_new_conflicts(&self, record: &RecordId, just_allowed: &[Overlap], may_fetch: bool) -> Result<()> {
        let checkout = self.checkout();
        let policy = checkout.settings()?.overlap.get()?;
        if policy != OverlapPolicy::Conflict {
            return Ok(());
        }
        let view = checkout.view(Scope::All(&[]), Utc::now())?;
        let snapshot = Snapshot::of(checkout, self.me.viewer.clone(), view, MergeCheck::Held)?;
        let was_just_tried = |tip: &Reservation| just_allowed.iter().any(|overlap| overlap.by.record == tip.record);
        let pairs = snapshot.allowed_overlaps()?;
        let mut partners = Vec::from_iter(pairs.iter().filter_map(|pair| pair.partner_of(record)));
        partners.retain(|tip| !was_just_tried(tip));
        partners.sort_by_key(|tip| &tip.record);
        partners.dedup_by_key(|tip| tip.commit);
        if partners.is_empty() {
            return Ok(());
        }
        let branch = snapshot.branch.for_record(record)?;
        let changed = branch.changed(&snapshot.view, &snapshot.merges)?.into_iter().collect();
        let id_rules = &snapshot.view.id_rules;
        let trials = if may_fetch {
            self.try_merging(&branch, changed, &partners, id_rules, policy)?
        } else {
            self.try_merging_offline(&branch, changed, &partners, id_rules)?
        };
        for tip in partners {
            if let Some(Trial::Made(merging)) = trials.get(&tip.commit)
                && !merging.conflicts.is_empty()
            {
                let files = merging.conflicts.iter().cloned().collect();
                self.tell(Event::NoLongerClean(Box::new(tip.clone()), files, self.wording()));
            }
        }
        Ok(())
    }
}
