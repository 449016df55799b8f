//! Making text safe to show, on a terminal or in a JSON document.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Error};
use crate::sys::files;
use crate::sys::paths::{PathStyle, RealPath};
use crate::text::{escaped, redacted};

/// Removes credentials and queries from URLs, and writes the home directory as `~`, with or without its symlinks
/// resolved.
pub fn redact(text: &str) -> String {
    let home = files::home();
    let real_home = home.as_ref().and_then(|home| home.real_path().ok());
    let mut spellings =
        Vec::from_iter([&real_home, &home].into_iter().flatten().filter_map(|home| home.to_str()).map(Cow::from));
    // On Windows, git writes the same directory with forward slashes.
    spellings.extend(spellings.clone().iter().map(|home| PathStyle::NATIVE.with_slashes(home).into_owned().into()));
    spellings.dedup();
    spellings.iter().fold(redacted(text, None), |text, home| redacted(&text, Some(home)))
}

/// Redacts `text`, and escapes its invisible characters apart from newlines and tabs. Use it on any message that may
/// quote another person or program.
pub fn safe(text: &str) -> String {
    escaped(&redact(text), &['\n', '\t'])
}

/// An error as a document, for a front end that answers in JSON.
#[derive(Serialize, JsonSchema)]
pub struct ErrorDocument {
    abcd: &'static str,
    error: String,
    pub exit_code: u8,
    code: Code,
    hint: String,
}

impl From<&Error> for ErrorDocument {
    fn from(Error { code, message, hint, .. }: &Error) -> Self {
        Self { abcd: "error", error: safe(message), exit_code: code.exit(), code: *code, hint: safe(hint) }
    }
}
