//! What one read of origin showed: each reservation's tip, and what the default branch says.

use std::collections::{BTreeMap, BTreeSet};

use super::allowed::OverlapPolicy;
use super::closing::Closing;
use super::details::Details;
use super::id_rules::IdRules;
use super::lease;
use super::message::Claim;
use super::record::{RecordId, RecordKind};
use super::reservation::{MergeState, Reservation};
use super::shared::SharedFiles;
use crate::object::ObjectId;
use crate::text::Time;

pub const DEFAULT_CAP: usize = 10;

/// A record's file in the ledger on the default branch.
#[derive(Clone, Debug)]
pub struct LedgerFile {
    /// Its folder, which is its status.
    pub status: &'static str,
    pub terminal: bool,
    pub path: String,
    pub blob: ObjectId,
}

/// The reservations as one fetch showed them, together with what the default branch says about their records.
#[derive(Debug, Default)]
pub struct View {
    pub reservations: BTreeMap<RecordId, Reservation>,
    pub ledger: BTreeMap<RecordId, LedgerFile>,
    /// For records with no ledger file: the commit that ended the latest hold, or that only just closed them.
    pub closings: BTreeMap<RecordId, Closing>,
    /// Records with a lane branch on origin.
    pub published: BTreeSet<RecordId>,
    /// False when the default branch could not be read, so that finished records are not known.
    pub default_branch_read: bool,
    pub default_tip: Option<ObjectId>,
    pub id_rules: IdRules,
}

impl View {
    /// Whether a hold may say more than the person asked for. The Go tool, which keeps the ledger, never sweeps a
    /// branch whose tip has a trailer that it does not know.
    pub fn takes_trailers(&self, record: &RecordId) -> bool {
        !(self.id_rules.has_ledger && matches!(record.kind(), RecordKind::Issue | RecordKind::Intent))
    }

    /// The tombstone that says a hold's work was merged. It keeps the hold's own holder and copy, whoever writes it.
    pub fn merge_tombstone(&self, claim: &Claim, now: Time) -> Claim {
        let details = Details { is_merged: self.takes_trailers(&claim.record), ..Details::default() }.into();
        Claim { details, ..claim.tombstone(now, None) }
    }

    /// Makes a reservation appear as what a merge has left of it, for commands that only show things.
    pub fn show_as(&mut self, record: &RecordId, state: MergeState) {
        let Some(tip) = self.reservations.get_mut(record) else { return };
        match (&state, tip.claim()) {
            (MergeState::Merged(_), _) if self.closings.contains_key(record) => {
                tip.finished = true;
                return;
            }
            (MergeState::PartlyMerged { paths, .. }, Some(claim)) => {
                tip.content = Ok(claim.without_merged(paths).into())
            }
            _ => {}
        }
        tip.work = state;
    }

    /// The terminal folder that the record is in.
    pub fn finished_as(&self, record: &RecordId) -> Option<&'static str> {
        self.ledger.get(record).filter(|file| file.terminal).map(|file| file.status)
    }

    /// Whether the work is over, by the ledger or by closing words.
    pub fn is_finished(&self, record: &RecordId) -> bool {
        self.finished_as(record).is_some() || self.reservations.get(record).is_some_and(|tip| tip.finished)
    }

    /// Whether `tip` gave its record back, and the record's file has not changed since.
    pub fn hand_back_stands(&self, tip: &Reservation) -> bool {
        let blob = tip.claim().and_then(|claim| claim.handed_back).filter(|_| tip.is_tombstone());
        blob.is_some_and(|blob| {
            !self.default_branch_read
                || self.ledger.get(&tip.record).is_some_and(|file| file.blob == blob && !file.terminal)
        })
    }

    /// Whether a branch has served its purpose and may be deleted. A release hold is the Go tool's to delete, and a
    /// foreign one a later version's.
    pub fn is_spent(&self, tip: &Reservation, now: Time) -> bool {
        let ended_long_ago = tip.liveness(now).expiry <= now - lease::KEPT;
        ended_long_ago
            && tip.content.is_ok()
            && !tip.record.is_release()
            && !tip.record.is_foreign()
            && !self.hand_back_stands(tip)
    }

    pub fn held(&self, now: Time) -> impl Iterator<Item = &Reservation> {
        self.reservations.values().filter(move |tip| tip.is_held(now))
    }
}

/// A view together with the team's rules for one request. It is all that a decision about that request may depend on.
pub struct RequestView {
    pub view: View,
    /// This knows about the paths of the request, and those of every reservation that is held.
    pub shared: SharedFiles,
    pub policy: OverlapPolicy,
    /// How many reservations one person may hold.
    pub cap: usize,
}

impl std::ops::Deref for RequestView {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}
