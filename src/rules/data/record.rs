//! The ids of the things that can be reserved, such as `PROJ-12`, `iss-42` and `wip-retry`. The source calls such a
//! thing a record, and users know it as a ticket.

use std::cmp::Ordering;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::quoted;

/// The most digits that an id's number may have. The id becomes a file name, in git's refs and in our own state.
pub const MOST_DIGITS: usize = 200;

/// A canonical id. Its number may be longer than any integer, so it stays text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct RecordId(String);

/// The longest slug of a `wip-` id.
pub const LONGEST_SLUG: usize = 100;

/// The kinds of id, which are told apart by what comes before the hyphen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// An issue on the forge or in the ledger, such as `iss-42`.
    Issue,
    /// An intent in the ledger, such as `itd-42`.
    Intent,
    /// A ticket in a tracker, such as `PROJ-42`.
    Ticket,
    /// Work that has no ticket, such as `wip-retry`.
    Wip,
    /// A software release that is being made, such as `rel-v1.2.3`. Only the Go tool reserves these.
    Release,
    /// A kind that only a later version knows. This version respects its reservation, but never writes or sweeps it.
    Foreign,
}

/// Drops the leading zeros from an id, so that `iss-007` becomes `iss-7`. Returns `None` unless `text` is `kind`, a
/// hyphen and a number above zero.
pub fn canonical(text: &str, kind: &str) -> Option<String> {
    let digits = text.strip_prefix(kind)?.strip_prefix('-')?.trim_start_matches('0');
    is_number(digits).then(|| [kind, "-", digits].concat())
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether this is the `PROJ` of a tracker's `PROJ-42`.
pub fn is_tracker_key(text: &str) -> bool {
    text.len() <= 10
        && text.starts_with(|c: char| c.is_ascii_uppercase())
        && text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        && !["ISS", "ITD", "SPC", "REL", "WIP"].contains(&text)
}

/// Whether `KEY-rest` is the name of a standard, an algorithm or a security advisory, rather than a ticket. Such a name
/// counts as a ticket only when somebody types it as one, or the team lists its key.
pub fn names_a_standard(key: &str, rest: &str) -> bool {
    const STANDARDS: &str = "AES AGPL ANSI ASCII BASE BIP BSD CP CRC CVE CWE DES ECMA EIP ERC FIPS GB GHSA GPL GPT H HTTP IEC IEEE \
        IPV ISO JEP JSR LATIN LGPL MD MPEG NIST OAUTH PEP PKCS RFC RGB RS RSA SHA SHA2 SHA3 SSL TLS UCS USB UTF UUID WCAG WINDOWS X X86";
    // Advisories are numbered within a year, as in `RUSTSEC-2026-0042`.
    let mut numbers = rest.split('-');
    let is_year = numbers.next().is_some_and(|year| year.len() == 4 && is_number(year) && year.starts_with("20"));
    let has_serial = numbers.next().is_some_and(|serial| serial.len() >= 3 && is_number(serial));
    STANDARDS.split_whitespace().any(|standard| standard == key) || (is_year && has_serial)
}

fn is_slug(text: &str) -> bool {
    (1..=LONGEST_SLUG).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

impl RecordId {
    /// Reads an id of any kind that this version can reserve.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('-')? {
            ("wip", slug) => is_slug(slug).then(|| Self(text.to_owned())),
            (key, _) if is_tracker_key(key) => canonical(text, key).map(Self),
            _ => Self::parse_in_ledger(text),
        }
    }

    /// Reads the id of an issue or an intent, which are the kinds that a ledger has.
    pub fn parse_in_ledger(text: &str) -> Option<Self> {
        canonical(text, "iss").or_else(|| canonical(text, "itd")).map(Self)
    }

    /// Reads an id as a person types it. If the team lists its tracker `keys`, a ticket must have one of them, in
    /// either case.
    pub fn parse_typed(text: &str, keys: &[String]) -> Option<Self> {
        match text.split_once('-')? {
            (key, _) if keys.iter().any(|listed| listed.eq_ignore_ascii_case(key)) => {
                Self::parse(&text.to_ascii_uppercase())
            }
            _ => Self::parse(text).filter(|id| keys.is_empty() || id.kind() != RecordKind::Ticket),
        }
    }

    pub(super) fn wip(slug: &str) -> Self {
        Self(format!("wip-{slug}"))
    }

    /// Reads an id that another program may have stored. Unlike [`Self::parse`], it accepts `rel-v1.2.3`.
    pub fn parse_stored(text: &str) -> Option<Self> {
        let release = |version: &str| version.split('.').count() == 3 && version.split('.').all(is_number);
        Self::parse(text).or_else(|| text.strip_prefix("rel-v").is_some_and(release).then(|| Self(text.to_owned())))
    }

    /// Reads the part of a branch's name after `abcd-reserved/`. A name of no known kind gives a foreign id, but a
    /// malformed `iss-`, `itd-` or `rel-` name gives `None`.
    pub fn from_branch(name: &str) -> Option<Self> {
        let foreign = || Some(Self(name.to_owned())).filter(|id| !name.is_empty() && id.is_foreign());
        Self::parse_stored(name).filter(|id| id.0 == name).or_else(foreign)
    }

    /// Returns the id at the start of a lane's name. For example, `iss-42-5c1e77a0` gives `iss-42`.
    pub fn of_lane(name: &str) -> Option<Self> {
        let end = if name.starts_with("wip-") { name.rfind('-')? } else { name.match_indices('-').nth(1)?.0 };
        Self::parse(&name[..end])
    }

    pub fn kind(&self) -> RecordKind {
        match self.0.split_once('-') {
            Some(("iss", _)) => RecordKind::Issue,
            Some(("itd", _)) => RecordKind::Intent,
            Some(("rel", _)) => RecordKind::Release,
            Some(("wip", slug)) if is_slug(slug) => RecordKind::Wip,
            Some((key, number)) if is_tracker_key(key) && is_number(number) && !number.starts_with('0') => {
                RecordKind::Ticket
            }
            _ => RecordKind::Foreign,
        }
    }

    pub fn is_foreign(&self) -> bool {
        self.kind() == RecordKind::Foreign
    }

    pub fn is_issue(&self) -> bool {
        self.kind() == RecordKind::Issue
    }

    pub fn is_release(&self) -> bool {
        self.kind() == RecordKind::Release
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns everything after the first hyphen.
    pub fn number(&self) -> &str {
        self.0.split_once('-').map_or("", |(_, number)| number)
    }
}

impl TryFrom<String> for RecordId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("it is not an id")
    }
}

/// Ids sort by their first three bytes, then by length, then by text, so `iss-9` comes before `iss-10`. Two commands
/// that race use this order to decide which gives way, so it must never change.
impl Ord for RecordId {
    fn cmp(&self, other: &Self) -> Ordering {
        let ours = self.0.as_bytes();
        let theirs = other.0.as_bytes();
        (ours.get(..3), ours.len(), ours).cmp(&(theirs.get(..3), theirs.len(), theirs))
    }
}

impl PartialOrd for RecordId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A foreign id is quoted, because somebody else wrote it and it may contain anything.
impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_foreign() { f.write_str(&quoted(&self.0)) } else { f.write_str(&self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_and_work_in_progress_have_their_grammar() {
        let typed = |text: &str, keys: &[&str]| {
            RecordId::parse_typed(text, &Vec::from_iter(keys.iter().map(ToString::to_string))).map(|id| id.0)
        };
        for good in ["A-1", "PROJ-123", "A1_3456789-7", "wip-x", "wip-2-b-", &format!("wip-{}", "a".repeat(100))] {
            assert_eq!(typed(good, &[]).as_deref(), Some(good));
            assert_eq!(RecordId::of_lane(&format!("{good}-0a1b2c3d")).unwrap().0, good);
        }
        for bad in [
            "proj-1",
            "1A-1",
            "A1234567890-1",
            "PROJ-0",
            "PROJ-1a",
            "ISS-1",
            "SPC-1",
            "WIP-1",
            "wip-",
            "wip-A",
            "wip-a.b",
        ] {
            assert_eq!(typed(bad, &[]), None, "{bad}");
        }
        assert_eq!(typed("Proj-007", &["PROJ"]).as_deref(), Some("PROJ-7"));
        assert_eq!((typed("UTF-8", &["PROJ"]), typed("iss-8", &["PROJ"]).as_deref()), (None, Some("iss-8")));
        assert!(["PROJ-007", "wip-A"].iter().all(|name| RecordId::from_branch(name).unwrap().is_foreign()));
    }

    #[test]
    fn ids_are_canonical_and_never_integers() {
        let id = |text| RecordId::parse(text).unwrap();
        assert_eq!(id("iss-007").as_str(), "iss-7");
        assert!(
            id("iss-9") < id("iss-10")
                && id("iss-10") < id("iss-99999999999999999999999")
                && id("iss-10") < id("itd-1")
        );
        for bad in ["iss-0", "iss-", "iss-1a", "iss-٣", "spc-1", "rel-v1.2.3", "iss--1"] {
            assert_eq!(RecordId::parse(bad), None, "{bad}");
        }
        assert_eq!(RecordId::from_branch("iss-007"), None);
        assert!(RecordId::from_branch("rel-v1.2.3").unwrap().is_release());
    }
}
