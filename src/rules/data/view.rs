//! What one fetch of the remote showed: the newest commit of each reservation, and what the default branch says.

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

/// How many reservations one person may have at once, unless the settings say otherwise.
pub const DEFAULT_CAP: usize = 10;

/// A record's file in the ledger on the default branch.
#[derive(Clone, Debug)]
pub struct LedgerFile {
    /// The folder that the file is in, which is the record's status.
    pub status: &'static str,
    /// Whether that status means that the record is finished.
    pub terminal: bool,
    pub path: String,
    pub blob: ObjectId,
}

/// The reservations as one fetch showed them, together with what the default branch says about their records.
#[derive(Debug, Default)]
pub struct View {
    /// The newest commit of each reservation branch, even if it is released or expired.
    pub reservations: BTreeMap<RecordId, Reservation>,
    pub ledger: BTreeMap<RecordId, LedgerFile>,
    /// The commit that closed each ticket, with words such as `Fixes #12`. It either ended the latest reservation, or
    /// was made only recently. Records that have a ledger file are not listed.
    pub closings: BTreeMap<RecordId, Closing>,
    /// The records that have a lane's branch on the remote.
    pub published: BTreeSet<RecordId>,
    /// Whether the default branch could be read. If not, it is unknown which records are finished.
    pub default_branch_read: bool,
    /// The newest commit of the default branch.
    pub default_tip: Option<ObjectId>,
    pub id_rules: IdRules,
}

impl View {
    /// Whether this record's reservation may have optional trailers that the user did not ask for.
    ///
    /// A ledger's records may not. The Go tool maintains the ledger, and it never sweeps a branch whose tip has a
    /// trailer that it does not know.
    pub fn allows_extra_trailers(&self, record: &RecordId) -> bool {
        !(self.id_rules.has_ledger && matches!(record.kind(), RecordKind::Issue | RecordKind::Intent))
    }

    /// Returns the claim that releases `claim` because its work was merged. It keeps the original holder and copy,
    /// whoever pushes it.
    pub fn merge_tombstone(&self, claim: &Claim, now: Time) -> Claim {
        let details = Details { is_merged: self.allows_extra_trailers(&claim.record), ..Details::default() }.into();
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

    /// Returns the record's status if the ledger says that it is finished.
    pub fn finished_as(&self, record: &RecordId) -> Option<&'static str> {
        self.ledger.get(record).filter(|file| file.terminal).map(|file| file.status)
    }

    /// Whether the work is over, according to the ledger or to words such as `Fixes #12`.
    pub fn is_finished(&self, record: &RecordId) -> bool {
        self.finished_as(record).is_some() || self.reservations.get(record).is_some_and(|tip| tip.finished)
    }

    /// Whether `tip` is a hand-back that drains must still respect. It is until the record's ledger file changes. If
    /// the default branch could not be read, the file is assumed to be unchanged.
    pub fn hand_back_stands(&self, tip: &Reservation) -> bool {
        let blob = tip.claim().and_then(|claim| claim.handed_back).filter(|_| tip.is_tombstone());
        blob.is_some_and(|blob| {
            !self.default_branch_read
                || self.ledger.get(&tip.record).is_some_and(|file| file.blob == blob && !file.terminal)
        })
    }

    /// Whether a reservation ended so long ago that its branch may be deleted. A `rel-` reservation is left for the Go
    /// tool to delete, and a foreign one for a later version.
    pub fn is_spent(&self, tip: &Reservation, now: Time) -> bool {
        let ended_long_ago = tip.liveness(now).expiry <= now - lease::KEPT;
        ended_long_ago
            && tip.content.is_ok()
            && !tip.record.is_release()
            && !tip.record.is_foreign()
            && !self.hand_back_stands(tip)
    }

    /// Lists the reservations that keep others out at `now`, including those in their grace period.
    pub fn held(&self, now: Time) -> impl Iterator<Item = &Reservation> {
        self.reservations.values().filter(move |tip| tip.is_held(now))
    }
}

/// A view together with the team's rules for one request. It is all that a decision about that request may depend on.
pub struct RequestView {
    pub view: View,
    /// The shared files. The rules are loaded only for the request's paths and those of the held reservations.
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
