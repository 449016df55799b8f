//! Text that is safe to show, on a terminal or in a document.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Error};
use crate::sys::files;
use crate::text::{escaped, redacted};

/// Text with nothing in it that gives the machine away.
pub fn redact(text: &str) -> String {
    let home = files::home();
    let real = home.as_ref().and_then(|home| home.canonicalize().ok());
    [real, home]
        .iter()
        .fold(text.to_owned(), |text, home| redacted(&text, home.as_ref().and_then(|home| home.to_str())))
}

/// A message, which may quote another program, made safe to show.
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
