//! The message of a reservation commit, byte for byte as the Go `abcd` tool reads and writes it.

use std::fmt::Write;

use bstr::ByteSlice;

use super::details::{Details, WORK};
use super::holder::{CopyKey, Holder};
use super::lease::Term;
use super::path::RepoPath;
use super::record::RecordId;
use super::recorded_work::RecordedWork;
use super::trailers::{
    ASSISTED_BY, CLAIMED_AT, COPY, EXPIRES_AT, FOOTPRINT, HANDED_BACK, HOLDER, HOLDER_NAME, RECORD_BLOB, RELEASED_AT,
    RESERVATION, Trailers, Unreadable,
};
use crate::object::ObjectId;
use crate::text::{Time, parse_time, rfc3339};

/// The most bytes that the message of a reservation commit may have.
pub const MESSAGE_LIMIT: usize = 4096;
/// The bytes that are left free in a message, so that a full reservation can still be given a note or be handed on.
pub const HEADROOM: usize = 200;
/// The most bytes that a whole reservation commit may have, with its headers and any signature.
pub const OBJECT_LIMIT: usize = 8192;
/// The paragraph that keeps a commit from starting a build. CircleCI would fail one for lack of a config file.
const SKIP_CI: &str = "[skip ci]\n\n";

/// What one reservation commit says: who has reserved which ticket and files, and until when.
///
/// Every change to a reservation pushes a new claim. A claim that releases the reservation is called a tombstone.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub record: RecordId,
    pub holder: Holder,
    /// The clone or worktree that has the reservation.
    pub copy: CopyKey,
    /// The reserved files and directories.
    pub footprint: Vec<RepoPath>,
    pub term: Term,
    /// When the reservation was released. Only a tombstone has this.
    pub released_at: Option<Time>,
    /// The blob of the record's ledger file, if a drain released the reservation because its work failed. Drains skip
    /// the record until that file changes.
    pub handed_back: Option<ObjectId>,
    /// The optional trailers. They are boxed, because plans and refusals carry claims by value.
    pub details: Box<Details>,
}

impl Claim {
    /// Returns the claim that releases this one at `now`. It keeps the paths, but none of the details.
    pub fn tombstone(&self, now: Time, handed_back: Option<ObjectId>) -> Self {
        let term = Term::starting(now, chrono::TimeDelta::zero());
        Self { term, released_at: Some(term.expires_at), handed_back, details: Box::default(), ..self.clone() }
    }

    /// Returns this claim without the paths whose work has been merged. Its holder and its lease stay as they are.
    pub fn without_merged(&self, merged: &[RepoPath]) -> Self {
        let mut narrowed = self.clone();
        let details = &mut *narrowed.details;
        for paths in [&mut narrowed.footprint, &mut details.folded, &mut details.directories] {
            paths.retain(|path| !merged.contains(path));
        }
        if let Some(work) = &mut details.work {
            work.by_path.retain(|path, _| !merged.contains(path));
            work.is_partly_merged = true;
        }
        narrowed
    }

    /// Writes the commit message with a line that asks CI systems to start no build, if there is room for that.
    pub fn message_skipping_ci(&self) -> String {
        let message = self.message();
        let has_room = message.len() + SKIP_CI.len() <= MESSAGE_LIMIT;
        if has_room { message.replacen("\n\n", &format!("\n\n{SKIP_CI}"), 1) } else { message }
    }

    /// Writes the commit message. The record of the work is shortened, or left out, until the message fits the limit.
    pub fn message(&self) -> String {
        let forms = self.details.work.iter().flat_map(|work| work.stored_forms(self.term.claimed_at, &self.footprint));
        let mut messages = forms.map(|form| self.message_with(Some(&form)));
        messages
            .find(|message| message.len() + SKIP_CI.len() <= MESSAGE_LIMIT)
            .unwrap_or_else(|| self.message_with(None))
    }

    /// Writes the commit message, with `recorded_work` as the value of `Abcd-Work`.
    fn message_with(&self, recorded_work: Option<&str>) -> String {
        let released = if self.released_at.is_some() { " released" } else { "" };
        let mut text = format!("abcd reservation{released}: {}\n\n", self.record);
        let mut trailer = |key: &str, value: &str| {
            let _ = writeln!(text, "{key}: {value}");
        };
        trailer(RESERVATION, self.record.as_str());
        trailer(HOLDER, self.holder.as_str());
        if let Some(name) = self.holder.name() {
            trailer(HOLDER_NAME, name);
        }
        trailer(COPY, self.copy.stored_form());
        for path in &self.footprint {
            trailer(FOOTPRINT, path.as_str());
        }
        trailer(CLAIMED_AT, &rfc3339(self.term.claimed_at));
        trailer(EXPIRES_AT, &rfc3339(self.term.expires_at));
        if let Some(time) = self.released_at {
            trailer(RELEASED_AT, &rfc3339(time));
        }
        if let Some(blob) = self.handed_back {
            trailer(HANDED_BACK, "stuck");
            trailer(RECORD_BLOB, &blob.to_string());
        }
        self.details.write(&mut trailer);
        if let Some(value) = recorded_work {
            trailer(WORK, value);
        }
        trailer(ASSISTED_BY, concat!("abcd:v", env!("CARGO_PKG_VERSION")));
        text
    }

    /// Returns how many bytes of the message it takes to reserve a path.
    pub fn cost_of(path: &str) -> usize {
        FOOTPRINT.len() + path.len() + 3
    }

    /// Returns the size of the longest message that may follow from this claim, so that a reservation is never too
    /// large to renew or release. That message is either a renewal or a hand-back in a SHA-256 repository.
    pub fn room_needed(&self) -> usize {
        let hand_back = self.tombstone(self.term.claimed_at, ObjectId::from_bytes(&[0; 32]));
        hand_back.message().len().max(self.message_with(None).len())
    }

    /// Reads the message of a commit on `record`'s branch.
    pub fn parse(message: &[u8], record: &RecordId) -> Result<Self, Unreadable> {
        if message.len() > MESSAGE_LIMIT {
            return Err(Unreadable::TooLarge);
        }
        let text = message.to_str_lossy();
        let trailers = Trailers::of(&text);
        let names_this_record = |name: &str| {
            if record.is_foreign() {
                Some(name == record.as_str())
            } else {
                Some(RecordId::parse_stored(name).or_else(|| RecordId::from_branch(name))? == *record)
            }
        };
        if !trailers.required(RESERVATION, names_this_record)? {
            return Err(Unreadable::OtherRecord);
        }
        // A path that was not valid UTF-8 has been altered by decoding, and must not be taken for the real one.
        let has_invalid_utf8 = matches!(text, std::borrow::Cow::Owned(_));
        let path = |value: &str| {
            RepoPath::parse(value).ok().filter(|_| !(has_invalid_utf8 && value.contains(char::REPLACEMENT_CHARACTER)))
        };
        let hand_back = trailers.optional(HANDED_BACK, |kind| (!kind.is_empty()).then_some(()))?;
        let blob = trailers.optional(RECORD_BLOB, |id| id.parse().ok())?;
        let holder = trailers.required(HOLDER, Holder::parse)?;
        let holder = match trailers.values(HOLDER_NAME).next() {
            Some(name) => holder.known_as(name),
            None => holder,
        };
        let copy = trailers.required(COPY, CopyKey::parse)?;
        let footprint: Vec<RepoPath> =
            trailers.values(FOOTPRINT).map(path).collect::<Option<_>>().ok_or(Unreadable::Malformed(FOOTPRINT))?;
        let mut claim = Self {
            record: record.clone(),
            holder,
            copy,
            details: Details::read(&trailers, &footprint).into(),
            footprint,
            term: Term {
                claimed_at: trailers.required(CLAIMED_AT, parse_time)?,
                expires_at: trailers.required(EXPIRES_AT, parse_time)?,
            },
            released_at: trailers.optional(RELEASED_AT, parse_time)?,
            handed_back: hand_back.and(blob),
        };
        if let Some(value) = trailers.values(WORK).next() {
            claim.details.work = RecordedWork::parse(value, claim.term.claimed_at, &claim.footprint);
        }
        Ok(claim)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rules::testing::{at, seeded};

    const SAMPLE: &str = concat!(
        "abcd reservation: iss-42\n\nAbcd-Reservation: iss-42\nAbcd-Holder: octo\n",
        "Abcd-Copy: 5f0c9a1be27d4c38a6b1e09d7c3f8a24\nAbcd-Footprint: src/queue.rs\nAbcd-Footprint: docs\n",
        "Abcd-Claimed-At: 2026-12-01T09:00:00Z\nAbcd-Expires-At: 2026-12-01T11:00:00Z\n",
        "Assisted-by: abcd:v",
        env!("CARGO_PKG_VERSION"),
        "\n"
    );

    fn parse(text: &str) -> Result<Claim, Unreadable> {
        Claim::parse(text.as_bytes(), &RecordId::parse("iss-42").unwrap())
    }

    #[test]
    fn a_claim_and_its_hand_back_have_these_bytes() {
        let claim = parse(SAMPLE).unwrap();
        assert_eq!(claim.message(), SAMPLE);
        let blob = "a".repeat(40);
        let expected =
            SAMPLE.replace("reservation: iss", "reservation released: iss").replace("09:00:00Z", "09:01:00Z").replace(
                "11:00:00Z\n",
                &format!(
                    "09:01:00Z\nAbcd-Released-At: 2026-12-01T09:01:00Z\nAbcd-Handed-Back: stuck\nAbcd-Record: {blob}\n"
                ),
            );
        assert_eq!(claim.tombstone(at(60), blob.parse().ok()).message(), expected);
    }

    #[test]
    fn reading_forgives_case_spacing_crlf_zones_and_unknown_keys() {
        let loose = SAMPLE
            .replace("Abcd-Holder: octo", "ABCD-HOLDER:  OCTO \nAbcd-Stage: x")
            .replace("11:00:00Z", "12:00:00+01:00");
        assert_eq!(parse(&format!("Abcd-Holder: early\n\n{loose}\n").replace('\n', "\r\n")), parse(SAMPLE));
    }

    #[test]
    fn each_flaw_has_its_reason() {
        for (from, to, reason) in [
            ("Abcd-Holder: octo\n", "", Unreadable::Missing(HOLDER)),
            ("Abcd-Holder: octo\n", "Abcd-Holder: octo\nabcd-holder: octo\n", Unreadable::Repeated(HOLDER)),
            ("octo", "octo-", Unreadable::Malformed(HOLDER)),
            ("5f0c", "5F0C", Unreadable::Malformed(COPY)),
            ("docs", "../docs", Unreadable::Malformed(FOOTPRINT)),
            ("11:00:00Z", "11", Unreadable::Malformed(EXPIRES_AT)),
            ("Reservation: iss-42", "Reservation: iss-43", Unreadable::OtherRecord),
            ("Assisted-by", "\nAssisted-by", Unreadable::Missing(RESERVATION)),
            ("docs", &"d".repeat(4000), Unreadable::TooLarge),
        ] {
            assert_eq!(parse(&SAMPLE.replace(from, to)), Err(reason));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_written_is_read_back(
            id in "(iss|itd)-[1-9][0-9]{0,30}",
            holder in "[A-Za-z0-9]([A-Za-z0-9-]{0,37}[A-Za-z0-9])?|h_[0-9a-f]{32}",
            key in any::<[u8; 16]>(),
            paths in prop::collection::vec("\\PC{1,30}", 0..8),
            (start, length) in (-1_000_000_000..1_000_000_000i64, 0..100_000i64),
            ending in prop::option::of(prop::option::of(any::<[u8; 20]>())),
        ) {
            let mut claim = Claim {
                record: RecordId::parse(&id).unwrap(),
                holder: Holder::parse(&holder).unwrap(),
                copy: CopyKey::from_random(key),
                footprint: paths.iter().filter_map(|path| RepoPath::clean(path).ok()).collect(),
                term: Term { claimed_at: at(start), expires_at: at(start + length) },
                released_at: None,
                handed_back: None,
                details: Box::default(),
            };
            if let Some(blob) = ending {
                claim = claim.tombstone(at(start), blob.and_then(|blob| ObjectId::from_bytes(&blob)));
            }
            prop_assert!(claim.message().len() <= claim.room_needed());
            prop_assert_eq!(Claim::parse(claim.message().as_bytes(), &claim.record), Ok(claim));
        }

        #[test]
        fn damage_anywhere_is_refused_or_read_stably(at in 0..SAMPLE.len(), cut in 0..40usize, noise in prop::collection::vec(any::<u8>(), 0..40)) {
            let mut bytes = SAMPLE.as_bytes().to_vec();
            bytes.splice(at..(at + cut).min(SAMPLE.len()), noise);
            if let Ok(claim) = Claim::parse(&bytes, &RecordId::parse("iss-42").unwrap()) {
                prop_assert_eq!(parse(&claim.message()), Ok(claim));
            }
        }
    }
}
