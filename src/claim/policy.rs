//! Which overlaps are allowed, and how a hold records them.

use schemars::JsonSchema;
use serde::Serialize;

use super::conflict::{Overlap, overlaps};
use super::decide::{Act, Situation};
use super::holder::Holder;
use super::message::Claim;
use super::path::{PathKey, RepoPath};
use super::record::RecordId;
use super::request::{Request, Verb};
use super::trial::Verdict;
use super::view::{Reservation, View};
use crate::text::Time;

/// With more overlaps than this in one directory of a rival's, the directory is what is recorded.
const MOST_SPELLED_OUT: usize = 8;

/// `abcd.overlap`, from the laxest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Policy {
    Warn,
    Conflict,
    #[default]
    Refuse,
}

/// One path that a hold may share with one rival.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Excuse {
    pub record: RecordId,
    pub holder: Holder,
    pub path: RepoPath,
}

impl Excuse {
    pub fn parse(text: &str) -> Option<Self> {
        let (record, rest) = text.split_once(' ')?;
        let (holder, path) = rest.split_once(' ')?;
        let holder = Holder::opaque(holder).or_else(|| Holder::username(holder))?;
        Some(Self { record: RecordId::from_branch(record)?, holder, path: RepoPath::parse(path).ok()? })
    }

    pub fn stored_form(&self) -> String {
        format!("{} {} {}", self.record, self.holder.as_str(), self.path.as_str())
    }

    pub fn names(&self, rival: &Claim) -> bool {
        self.record == rival.record && self.holder == rival.holder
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
pub struct Sharing<'a> {
    pub allowed: &'a Reservation,
    pub rival: &'a Reservation,
    pub paths: Vec<RepoPath>,
}

impl<'a> Sharing<'a> {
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
    pub fn sharings(&self, now: Time) -> Vec<Sharing<'_>> {
        let mut all = Vec::new();
        for (allowed, claim) in self.held(now).filter_map(|tip| Some((tip, tip.claim()?))) {
            let is_named = |tip: &&Reservation| {
                tip.claim().is_some_and(|rival| claim.details.excuses.iter().any(|excuse| excuse.names(rival)))
            };
            let rivals = self.held(now).take_while(|_| !claim.details.excuses.is_empty()).filter(is_named);
            for rival in rivals.filter(|rival| rival.record != allowed.record) {
                let found = overlaps(&self.shared, [rival].into_iter(), &claim.footprint);
                let excused =
                    found.iter().filter(|overlap| claim.details.excuses.iter().any(|excuse| excuse.covers(overlap)));
                let paths = Vec::from_iter(excused.filter_map(|overlap| RepoPath::parse(overlap.shared()).ok()));
                all.extend((!paths.is_empty()).then_some(Sharing { allowed, rival, paths }));
            }
        }
        all
    }
}

/// What comes of the overlaps of some paths.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    /// Allowed before, to either side.
    pub standing: Vec<Overlap>,
    pub allowed: Vec<Overlap>,
    pub refused: Vec<Overlap>,
}

impl Situation<'_> {
    pub(super) fn rule_on(&self, paths: &[RepoPath], act: Act, request: &Request) -> Ruling {
        let policy = match request.verb {
            // A drain has other work to choose from.
            Verb::Reserve { queued: true, .. } => Policy::Refuse,
            _ if request.allow_overlap => Policy::Warn,
            _ => self.view.policy,
        };
        let mut ruling = Ruling::default();
        for mut overlap in overlaps(&self.view.shared, request.rivals(self.view, self.me, self.now), paths) {
            if self.continued(act).is_some_and(|own| stands(own, &overlap)) {
                ruling.standing.push(overlap);
                continue;
            }
            let verdict = self.trials.get(&overlap.by.commit).map(|trial| trial.verdict(&overlap));
            let is_clean = matches!(verdict, Some(Verdict::Clean | Verdict::OnlyFolded));
            // Under any other policy, why a trial failed is not why the path is refused.
            overlap.verdict = verdict.filter(|_| is_clean || policy == Policy::Conflict);
            let is_allowed = policy == Policy::Warn || (policy == Policy::Conflict && is_clean);
            if is_allowed { &mut ruling.allowed } else { &mut ruling.refused }.push(overlap);
        }
        ruling
    }

    /// Rule 10: the confirming read excuses only what the pushed hold records, so all that it may share goes into it.
    /// Of a hold that is proven, only the `added` paths are in question.
    pub(super) fn excuse(&self, claim: &mut Claim, act: Act, request: &Request, added: Option<&[RepoPath]>) -> Ruling {
        let mut ruling = self.rule_on(added.unwrap_or(&claim.footprint), act, request);
        if act == Act::HandedOver {
            // The rivals' own records name the giver.
            ruling.standing = self.rule_on(&claim.footprint, act, request).standing;
        }
        let (held, is_over) = (Vec::from_iter(claim.footprint.iter().map(RepoPath::key)), |excuse: &Excuse| {
            let tip = self.view.reservations.get(&excuse.record);
            tip.is_some_and(|tip| tip.open_claim().is_none_or(|rival| !excuse.names(rival)))
        });
        let excuses = &mut claim.details.excuses;
        excuses.retain(|excuse| {
            let key = excuse.path.key();
            !is_over(excuse) && held.iter().any(|path| path.covers(&key) || key.covers(path))
        });
        let met = ruling.standing.iter().chain(&ruling.allowed);
        let new = Vec::from_iter(met.filter(|overlap| !excuses.iter().any(|excuse| excuse.covers(overlap))).cloned());
        excuses.extend(Excuse::for_all(&new));
        excuses.retain(|excuse| !ruling.refused.iter().any(|overlap| excuse.covers(overlap)));
        ruling
    }
}

/// Whether `own` has the path already, and either side was allowed to share it with the other.
fn stands(own: &Claim, overlap: &Overlap) -> bool {
    let key = PathKey::new(overlap.shared());
    let theirs = overlap.by.claim().map_or(&[][..], |rival| &rival.details.excuses);
    own.footprint.iter().any(|path| path.key().covers(&key))
        && (own.details.excuses.iter().any(|excuse| excuse.covers(overlap))
            || theirs.iter().any(|excuse| excuse.names(own) && excuse.path.key().covers(&key)))
}
