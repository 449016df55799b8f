//! Which overlaps are allowed, and how a hold records them.

use super::conflict::is_recorded;
use super::plan::{Act, OverlapDecision};
use super::situation::Situation;
use crate::claim::data::allowed::{AllowedOverlap, OverlapPolicy};
use crate::claim::data::message::{Claim, MESSAGE_LIMIT, SPARE};
use crate::claim::data::overlap::{Overlap, TrialResult, overlaps};
use crate::claim::data::path::{PathKey, RepoPath};
use crate::claim::data::record::RecordId;
use crate::claim::data::request::{Request, Verb};
use crate::claim::data::reservation::Reservation;
use crate::claim::data::shared::SharedFiles;
use crate::claim::data::view::View;
use crate::text::Time;

/// With more overlaps than this in one directory of a rival's, the directory is what is recorded.
const MOST_SPELLED_OUT: usize = 8;

impl AllowedOverlap {
    /// Whether this is about that rival. It still is after the rival's reservation has been handed to somebody else.
    pub fn names(&self, rival: &Claim) -> bool {
        let details = &rival.details;
        let mut holders = [&rival.holder].into_iter().chain(&details.handed_from).chain(&details.former_holders);
        self.record == rival.record && holders.any(|holder| *holder == self.holder)
    }

    pub fn covers(&self, overlap: &Overlap) -> bool {
        overlap.by.claim().is_some_and(|rival| self.names(rival))
            && self.path.key().covers(&PathKey::new(overlap.shared()))
    }

    /// The fewest that record these overlaps.
    pub fn for_all(found: &[Overlap]) -> Vec<Self> {
        let mut excuses = Vec::new();
        for same in found.chunk_by(|a, b| a.by.record == b.by.record) {
            for overlap in same {
                let is_crowded = same.iter().filter(|other| other.held == overlap.held).nth(MOST_SPELLED_OUT).is_some();
                let path = RepoPath::parse(overlap.shared()).ok().filter(|_| !is_crowded);
                let excuse = overlap.by.claim().map(|rival| Self {
                    record: rival.record.clone(),
                    holder: rival.holder.clone(),
                    path: path.unwrap_or_else(|| overlap.held.clone()),
                });
                excuses.extend(excuse.filter(|excuse| !excuses.contains(excuse)));
            }
        }
        excuses
    }
}

/// Two holds that share paths. The first is the one that was allowed to.
pub struct AllowedPair<'a> {
    pub allowed: &'a Reservation,
    pub rival: &'a Reservation,
    pub paths: Vec<RepoPath>,
}

impl<'a> AllowedPair<'a> {
    /// The hold that `record` shares with, if it is one of the two.
    pub fn partner_of(&self, record: &RecordId) -> Option<&'a Reservation> {
        [(self.allowed, self.rival), (self.rival, self.allowed)]
            .into_iter()
            .find(|(own, _)| own.record == *record)
            .map(|(_, other)| other)
    }
}

impl View {
    /// Every overlap that was allowed and still stands.
    pub fn sharings(&self, shared: &SharedFiles, now: Time) -> Vec<AllowedPair<'_>> {
        let mut all = Vec::new();
        for (allowed, claim) in self.held(now).filter_map(|tip| Some((tip, tip.claim()?))) {
            let is_named = |tip: &&Reservation| {
                tip.claim().is_some_and(|rival| claim.details.allowed_overlaps.iter().any(|excuse| excuse.names(rival)))
            };
            let rivals = self.held(now).take_while(|_| !claim.details.allowed_overlaps.is_empty()).filter(is_named);
            for rival in rivals.filter(|rival| rival.record != allowed.record) {
                let found = overlaps(shared, [rival].into_iter(), &claim.footprint);
                let excused = found
                    .iter()
                    .filter(|overlap| claim.details.allowed_overlaps.iter().any(|excuse| excuse.covers(overlap)));
                let paths = Vec::from_iter(excused.filter_map(|overlap| RepoPath::parse(overlap.shared()).ok()));
                all.extend((!paths.is_empty()).then_some(AllowedPair { allowed, rival, paths }));
            }
        }
        all
    }
}

impl OverlapPolicy {
    /// Sorts overlaps into allowed and refused ones. This is the only place where the policy is applied, for `reserve`
    /// and for the edit hook alike. `trial` says what is known about merging the two pieces of work.
    pub fn rule_on(self, found: Vec<Overlap>, trial: impl Fn(&Overlap) -> Option<TrialResult>) -> OverlapDecision {
        let mut ruling = OverlapDecision::default();
        for mut overlap in found {
            let result = trial(&overlap);
            let may_merge =
                matches!(result, Some(TrialResult::Clean | TrialResult::OnlyFolded | TrialResult::AboutToBeEdited));
            let is_allowed = match self {
                Self::Warn => true,
                Self::Conflict => may_merge,
                Self::Refuse => false,
            };
            // A failed trial is only worth reporting where it is the reason for the refusal.
            overlap.trial_result = result.filter(|_| may_merge || self == Self::Conflict);
            if is_allowed {
                ruling.allowed.push(overlap);
            } else {
                ruling.refused.push(overlap);
            }
        }
        ruling
    }

    /// Whether an edit is always denied when somebody else holds one of its files.
    pub fn allows_no_overlap(self) -> bool {
        self == Self::Refuse
    }
}

impl Situation<'_> {
    pub(super) fn rule_on(&self, paths: &[RepoPath], act: Act, request: &Request) -> OverlapDecision {
        let policy = match request.verb {
            // A drain has other work to choose from.
            Verb::Reserve { queued: true, .. } => OverlapPolicy::Refuse,
            _ if request.allow_overlap => OverlapPolicy::Warn,
            _ => self.view.policy,
        };
        let found = overlaps(&self.view.shared, request.rivals(self.view, self.me, self.now), paths);
        let (standing, new) =
            found.into_iter().partition(|overlap| self.continued(act).is_some_and(|own| stands(own, overlap)));
        let trial = |overlap: &Overlap| self.trials.get(&overlap.by.commit).map(|trial| trial.trial_result(overlap));
        OverlapDecision { standing, ..policy.rule_on(new, trial) }
    }

    /// Rule 10: the confirming read excuses only what the pushed hold records, so all that it may share goes into it.
    /// Of a hold that is proven, only the `added` paths are in question.
    pub(super) fn excuse(
        &self,
        claim: &mut Claim,
        act: Act,
        request: &Request,
        added: Option<&[RepoPath]>,
    ) -> OverlapDecision {
        let mut ruling = self.rule_on(added.unwrap_or(&claim.footprint), act, request);
        if act == Act::HandedOver {
            // The rivals' own records name the giver.
            ruling.standing = self.rule_on(&claim.footprint, act, request).standing;
        }
        let (held, is_over) = (Vec::from_iter(claim.footprint.iter().map(RepoPath::key)), |excuse: &AllowedOverlap| {
            let tip = self.view.reservations.get(&excuse.record);
            tip.is_some_and(|tip| tip.open_claim().is_none_or(|rival| !excuse.names(rival)))
        });
        let excuses = &mut claim.details.allowed_overlaps;
        excuses.retain(|excuse| {
            let key = excuse.path.key();
            !is_over(excuse) && held.iter().any(|path| path.covers(&key) || key.covers(path))
        });
        record(claim, &ruling.allowed);
        // What the rival has recorded needs no second record, except for a holder who runs 0.2.0. So it is copied only
        // where there is room.
        let mut with_copies = claim.clone();
        record(&mut with_copies, &ruling.standing);
        if with_copies.room_needed() + SPARE <= MESSAGE_LIMIT {
            *claim = with_copies;
        }
        claim.details.allowed_overlaps.retain(|excuse| !ruling.refused.iter().any(|overlap| excuse.covers(overlap)));
        ruling
    }
}

/// Adds these overlaps to those that a claim records as allowed.
fn record(claim: &mut Claim, found: &[Overlap]) {
    let recorded = &mut claim.details.allowed_overlaps;
    let new =
        Vec::from_iter(found.iter().filter(|overlap| !recorded.iter().any(|allowed| allowed.covers(overlap))).cloned());
    recorded.extend(AllowedOverlap::for_all(&new));
}

/// Whether `own` has the path already, and was allowed to share it.
fn stands(own: &Claim, overlap: &Overlap) -> bool {
    let key = PathKey::new(overlap.shared());
    own.footprint.iter().any(|path| path.key().covers(&key)) && is_recorded(own, overlap)
}
