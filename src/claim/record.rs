//! Record ids, and the ref names made from them.

use std::cmp::Ordering;
use std::fmt;

use once_cell::sync::Lazy;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::text::{grammar, quoted};

/// Where reservations live on origin, and where a clone keeps its view of them.
pub const BRANCH_PREFIX: &str = "refs/heads/abcd-reserved/";
pub const VIEW_PREFIX: &str = "refs/remotes/origin/abcd-reserved/";

/// An id becomes a file name, in git's refs and in ours.
const MOST_DIGITS: usize = 200;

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

    /// The record of a reservation branch, which must be named in canonical form.
    pub fn from_branch(name: &str) -> Option<Self> {
        Self::parse_stored(name).filter(|id| id.0 == name)
    }

    /// What a person typed, or a refusal that spells what they meant.
    pub fn from_argument(text: &str) -> Result<Self> {
        let refuse = |message: String, hint: String| Err(Error::new(Code::BadId, message, hint));
        match Self::parse(text) {
            Some(id) if id.number().len() <= MOST_DIGITS => Ok(id),
            Some(_) => refuse(format!("a record id has at most {MOST_DIGITS} digits"), "check the id".to_owned()),
            None => refuse(format!("{} is not a record id", quoted(text)), Self::hint_for(text)),
        }
    }

    /// Finds the ids in a number, a file name, a branch, a link or a list.
    fn hint_for(text: &str) -> String {
        static MENTION: Lazy<Regex> =
            Lazy::new(|| grammar(r"(?-u:\b)(?:iss(?:ues?)?|(itd|intent))[-_ #/]*([0-9]+)|^#?([0-9]+)$"));
        let spell = |found: regex::Captures<'_>| {
            let kind = if found.get(1).is_some() { "itd" } else { "iss" };
            canonical(&format!("{kind}-{}", found.get(2).or(found.get(3))?.as_str()), kind)
        };
        let meant: Vec<String> = MENTION.captures_iter(&text.trim().to_ascii_lowercase()).filter_map(spell).collect();
        if !meant.is_empty() {
            return format!("write it as {}", meant.join(" "));
        }
        let paths = if text.contains(['/', '.']) { "; paths go after --footprint" } else { "" };
        format!("an id is iss-N for an issue or itd-N for an intent, such as iss-42{paths}")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn number(&self) -> &str {
        &self.0[4..]
    }

    pub fn is_issue(&self) -> bool {
        self.0.starts_with("iss")
    }

    pub fn is_release(&self) -> bool {
        self.0.starts_with("rel")
    }

    pub fn branch(&self) -> String {
        format!("{BRANCH_PREFIX}{self}")
    }

    pub fn view_ref(&self) -> String {
        format!("{VIEW_PREFIX}{self}")
    }
}

impl TryFrom<String> for RecordId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::from_argument(&text)
    }
}

/// By kind, then by number. Racing acts settle who yields by this order, so it must never change.
impl Ord for RecordId {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.0[..3], self.0.len(), &self.0).cmp(&(&other.0[..3], other.0.len(), &other.0))
    }
}

impl PartialOrd for RecordId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
