//! The setting `abcd.landMessage`, which is the template for the commit by which a lane finishes its record.

use once_cell::sync::Lazy;
use regex::{Captures, Regex};

use super::record::RecordId;
use crate::text::grammar;

static PLACEHOLDER: Lazy<Regex> = Lazy::new(|| grammar(r"\{([^{}]*)\}"));

/// A commit message template. It may have the placeholders `{record}`, `{title}` and `{subject}`.
#[derive(Clone)]
pub struct LandMessage(String);

impl LandMessage {
    /// Returns `None` if the template is blank or has an unknown placeholder.
    pub fn parse(text: &str) -> Option<Self> {
        let is_known = |found: Captures<'_>| ["record", "title", "subject"].contains(&&found[1]);
        if text.trim().is_empty() || !PLACEHOLDER.captures_iter(text).all(is_known) {
            return None;
        }
        Some(Self(text.trim().to_owned()))
    }

    /// Fills in the placeholders. It makes a single pass, so braces in a title are not expanded.
    pub fn filled(&self, record: &RecordId, title: &str, subject: &str) -> String {
        let value = |found: &Captures<'_>| match &found[1] {
            "title" => title,
            "subject" => subject,
            _ => record.as_str(),
        };
        PLACEHOLDER.replace_all(&self.0, value).into_owned()
    }
}
