//! Record ids.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::quoted;

/// An id becomes a file name, in git's refs and in ours.
pub const MOST_DIGITS: usize = 200;

/// A canonical id. Its number may be longer than any integer, so it stays text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RecordId(String);

/// `kind`, a hyphen and a number, with the number's leading zeros dropped.
pub fn canonical(text: &str, kind: &str) -> Option<String> {
    let digits = text.strip_prefix(kind)?.strip_prefix('-')?.trim_start_matches('0');
    is_number(digits).then(|| [kind, "-", digits].concat())
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl RecordId {
    /// An issue or an intent.
    pub fn parse(text: &str) -> Option<Self> {
        canonical(text, "iss").or_else(|| canonical(text, "itd")).map(Self)
    }

    /// Also a release hold, which only the Go tool writes.
    pub fn parse_stored(text: &str) -> Option<Self> {
        let release = |version: &str| version.split('.').count() == 3 && version.split('.').all(is_number);
        Self::parse(text).or_else(|| text.strip_prefix("rel-v").is_some_and(release).then(|| Self(text.to_owned())))
    }

    /// The record of a reservation branch. An id of ours must be in canonical form, and any other name is foreign.
    pub fn from_branch(name: &str) -> Option<Self> {
        match Self::parse_stored(name) {
            Some(id) => (id.0 == name).then_some(id),
            None => Some(Self(name.to_owned())).filter(|id| !name.is_empty() && id.is_foreign()),
        }
    }

    /// Whether it is of a kind that only a later version knows. Its hold counts, but is never written or swept.
    pub fn is_foreign(&self) -> bool {
        !["iss-", "itd-", "rel-"].iter().any(|kind| self.0.starts_with(kind))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn number(&self) -> &str {
        self.0.split_once('-').map_or("", |(_, number)| number)
    }

    pub fn is_issue(&self) -> bool {
        self.0.starts_with("iss-")
    }

    pub fn is_release(&self) -> bool {
        self.0.starts_with("rel-")
    }
}

impl TryFrom<String> for RecordId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("it is not a record id")
    }
}

/// By kind, then by number. Racing acts settle who yields by this order, so it must never change.
impl Ord for RecordId {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.0.as_bytes(), other.0.as_bytes());
        (ours.get(..3), ours.len(), ours).cmp(&(theirs.get(..3), theirs.len(), theirs))
    }
}

impl PartialOrd for RecordId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A foreign name is somebody else's text, and is quoted.
impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_foreign() { f.write_str(&quoted(&self.0)) } else { f.write_str(&self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
