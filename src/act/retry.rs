//! Undoing hand-backs. A tombstone follows a tombstone, so nobody's hold begins or ends.

use chrono::Utc;

use super::backend::Backend;
use super::session::Session;
use crate::claim::data::message::Claim;
use crate::claim::data::record::RecordId;
use crate::claim::data::reservation::Reservation;
use crate::error::Result;
use crate::git::{Pushed, RefUpdate, Remote};

impl Session<'_> {
    /// Lets drains take these records again, each only if its tip has not moved. Returns those for which that is so.
    pub fn undo_hand_backs(&self, tips: &[&Reservation]) -> Result<Vec<RecordId>> {
        let mut undone = Vec::new();
        for (tip, claim) in tips.iter().filter(|tip| tip.is_tombstone()).filter_map(|tip| Some((tip, tip.claim()?))) {
            let own = Claim {
                holder: self.me.holder.clone(),
                copy: self.me.copy.clone(),
                ..claim.tombstone(Utc::now(), None)
            };
            let (name, to) = (Remote::head(&Remote::branch(&tip.record)), self.write(&own, Some(tip.commit))?);
            match self.push(&[RefUpdate { name, to, replaces: None }], None)? {
                Pushed::Landed { .. } | Pushed::NotAtomic => undone.push(tip.record.clone()),
                Pushed::Rejected(cause) | Pushed::Failed(cause) => {
                    match self.fetcher.fetch(&[], false)?.reservations.get(&tip.record) {
                        Some(now) if now.commit == tip.commit => {
                            return Err(cause.meaning(&format!("{} is still handed back", tip.record)));
                        }
                        now => undone.extend(now.filter(|now| now.commit == to).map(|now| now.record.clone())),
                    }
                }
            }
        }
        Ok(undone)
    }
}
