//! Which overlaps are allowed, and how a reservation records them.

use super::conflict::is_recorded;
use super::plan::{Act, OverlapDecision};
use super::situation::Situation;
use crate::rules::data::allowed::{AllowedOverlap, OverlapPolicy};
use crate::rules::data::message::Claim;
use crate::rules::data::overlap::{Overlap, TrialResult, overlaps};
use crate::rules::data::path::{PathKey, RepoPath};
use crate::rules::data::record::RecordId;
use crate::rules::data::request::{Request, Verb};
use crate::rules::data::reservation::Reservation;
use crate::rules::data::shared::SharedFiles;
use crate::rules::data::view::View;
use crate::text::Time;

/// The most overlaps in one of a rival's directories that are recorded one by one. With more, the directory is
/// recorded.
const MOST_SPELLED_OUT: usize = 8;

impl AllowedOverlap {
    /// Whether this allowed overlap is with `rival`. It still is after the rival's reservation has been handed on.
    pub fn names(&self, rival: &Claim) -> bool {
        let details = &rival.details;
        let mut holders = [&rival.holder].into_iter().chain(&details.handed_from).chain(&details.former_holders);
        self.record == rival.record && holders.any(|holder| *holder == self.holder)
    }

    /// Whether this entry allows `overlap`: it names the same rival, and its path covers the overlapping path.
    pub fn covers(&self, overlap: &Overlap) -> bool {
        overlap.by.claim().is_some_and(|rival| self.names(rival))
            && self.path.key().covers(&PathKey::new(overlap.shared()))
    }

    /// Builds the entries that record these overlaps as allowed. `found` must be grouped by rival.
    pub fn for_all(found: &[Overlap]) -> Vec<Self> {
        let mut entries = Vec::new();
        for with_rival in found.chunk_by(|a, b| a.by.record == b.by.record) {
            for overlap in with_rival {
                let Some(rival) = overlap.by.claim() else { continue };
                let mut in_same_path = with_rival.iter().filter(|other| other.held == overlap.held);
                let is_crowded = in_same_path.nth(MOST_SPELLED_OUT).is_some();
                let path = match RepoPath::parse(overlap.shared()) {
                    Ok(path) if !is_crowded => path,
                    _ => overlap.held.clone(),
                };
                let entry = Self { record: rival.record.clone(), holder: rival.holder.clone(), path };
                if !entries.contains(&entry) {
                    entries.push(entry);
                }
            }
        }
        entries
    }
}

/// Two reservations that are allowed to share some paths.
pub struct AllowedPair<'a> {
    /// The reservation that records the allowed overlap.
    pub allowed: &'a Reservation,
    /// The reservation that it overlaps.
    pub rival: &'a Reservation,
    pub paths: Vec<RepoPath>,
}

impl<'a> AllowedPair<'a> {
    /// Returns the other reservation of the pair, if `record` is one of the two.
    pub fn partner_of(&self, record: &RecordId) -> Option<&'a Reservation> {
        if self.allowed.record == *record {
            Some(self.rival)
        } else if self.rival.record == *record {
            Some(self.allowed)
        } else {
            None
        }
    }
}

impl View {
    /// Lists the pairs of held reservations that were allowed to overlap, and still do.
    pub fn sharings(&self, shared: &SharedFiles, now: Time) -> Vec<AllowedPair<'_>> {
        let mut pairs = Vec::new();
        for allowed in self.held(now) {
            let Some(claim) = allowed.claim() else { continue };
            let entries = &claim.details.allowed_overlaps;
            if entries.is_empty() {
                continue;
            }
            for rival in self.held(now) {
                let is_named = rival.claim().is_some_and(|theirs| entries.iter().any(|entry| entry.names(theirs)));
                if !is_named || rival.record == allowed.record {
                    continue;
                }
                let found = overlaps(shared, [rival].into_iter(), &claim.footprint);
                let recorded = found.iter().filter(|overlap| entries.iter().any(|entry| entry.covers(overlap)));
                let paths = Vec::from_iter(recorded.filter_map(|overlap| RepoPath::parse(overlap.shared()).ok()));
                if !paths.is_empty() {
                    pairs.push(AllowedPair { allowed, rival, paths });
                }
            }
        }
        pairs
    }
}

impl OverlapPolicy {
    /// Sorts overlaps into allowed and refused ones. This is the only place where the policy is applied, for `reserve`
    /// and for the edit hook alike. `trial` says what is known about merging the two pieces of work.
    pub fn rule_on(self, found: Vec<Overlap>, trial: impl Fn(&Overlap) -> Option<TrialResult>) -> OverlapDecision {
        use TrialResult::{AboutToBeEdited, Clean, Foreseen, Inherited, OnlyFolded};
        let mut ruling = OverlapDecision::default();
        for mut overlap in found {
            let result = trial(&overlap);
            let may_merge = matches!(result, Some(Clean | OnlyFolded | AboutToBeEdited | Foreseen | Inherited));
            let is_allowed = match self {
                _ if overlap.held.is_number() => result == Some(Inherited),
                Self::Warn => true,
                Self::Conflict => may_merge,
                Self::Refuse => result == Some(Inherited),
            };
            // A failed trial is only worth reporting where it is the reason for the refusal.
            overlap.trial_result = result.filter(|_| may_merge || self == Self::Conflict || overlap.held.is_number());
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
    /// Finds the overlaps of `paths` with the request's rivals that were not allowed earlier, and decides on them.
    pub(super) fn rule_on(&self, paths: &[RepoPath], act: Act, request: &Request) -> OverlapDecision {
        let policy = match request.verb {
            // A drain has other work to choose from.
            Verb::Reserve { queued: true, .. } => OverlapPolicy::Refuse,
            _ if request.allow_overlap => OverlapPolicy::Warn,
            _ => self.view.policy,
        };
        let mut new = overlaps(&self.view.shared, request.rivals(self.view, self.me, self.now), paths);
        new.retain(|overlap| !self.continued_claim(act).is_some_and(|own| was_allowed_earlier(own, overlap)));
        let foreseen = if let Verb::Grow(growth) = &request.verb { &growth.foreseen[..] } else { &[] };
        let trial = |overlap: &Overlap| {
            let is_foreseen = foreseen.iter().any(|path| path.as_str() == overlap.wanted);
            Some(self.trials.get(&overlap.by.commit)?.trial_result(overlap, is_foreseen))
        };
        policy.rule_on(new, trial)
    }

    /// Decides on the overlaps of `claim`, and records the allowed ones in it.
    ///
    /// The check after the push accepts only recorded overlaps (rule 10), so none may be left out. If the reservation
    /// is already confirmed, `added` has its new paths, and only those are checked.
    pub(super) fn record_allowed_overlaps(
        &self,
        claim: &mut Claim,
        act: Act,
        request: &Request,
        added: Option<&[RepoPath]>,
    ) -> OverlapDecision {
        let ruling = self.rule_on(added.unwrap_or(&claim.footprint), act, request);
        self.remove_obsolete_overlaps(claim);
        add_allowed_overlaps(claim, &ruling.allowed);
        claim.details.allowed_overlaps.retain(|entry| !ruling.refused.iter().any(|overlap| entry.covers(overlap)));
        ruling
    }

    /// Removes each allowed overlap whose path `claim` no longer has, or whose rival has been released, finished or
    /// replaced by somebody else.
    fn remove_obsolete_overlaps(&self, claim: &mut Claim) {
        let reserved = Vec::from_iter(claim.footprint.iter().map(RepoPath::key));
        claim.details.allowed_overlaps.retain(|entry| {
            let rival_tip = self.view.reservations.get(&entry.record);
            let is_rival_gone = rival_tip.is_some_and(|tip| tip.open_claim().is_none_or(|rival| !entry.names(rival)));
            let key = entry.path.key();
            !is_rival_gone && reserved.iter().any(|path| path.covers(&key) || key.covers(path))
        });
    }
}

/// Adds these overlaps to those that a claim records as allowed.
fn add_allowed_overlaps(claim: &mut Claim, found: &[Overlap]) {
    let recorded = &mut claim.details.allowed_overlaps;
    let new =
        Vec::from_iter(found.iter().filter(|overlap| !recorded.iter().any(|allowed| allowed.covers(overlap))).cloned());
    recorded.extend(AllowedOverlap::for_all(&new));
}

/// Whether `own` has the path already, and was allowed to share it.
fn was_allowed_earlier(own: &Claim, overlap: &Overlap) -> bool {
    let key = PathKey::new(overlap.shared());
    own.footprint.iter().any(|path| path.key().covers(&key)) && is_recorded(own, overlap)
}
