//! `abcd.landMessage`: the template of the commit by which a lane finishes its record.

use once_cell::sync::Lazy;
use regex::{Captures, Regex};

use super::record::RecordId;
use crate::text::grammar;

static PLACEHOLDER: Lazy<Regex> = Lazy::new(|| grammar(r"\{([^{}]*)\}"));

#[derive(Clone)]
pub struct LandMessage(String);

impl LandMessage {
    pub fn parse(text: &str) -> Option<Self> {
        let is_known = |found: Captures<'_>| ["record", "title", "subject"].contains(&&found[1]);
        (!text.trim().is_empty() && PLACEHOLDER.captures_iter(text).all(is_known)).then(|| Self(text.trim().to_owned()))
    }

    /// In one pass, so that braces in a title stay text.
    pub fn filled(&self, record: &RecordId, title: &str, subject: &str) -> String {
        let value = |found: &Captures<'_>| match &found[1] {
            "title" => title,
            "subject" => subject,
            _ => record.as_str(),
        };
        PLACEHOLDER.replace_all(&self.0, value).into_owned()
    }
}
