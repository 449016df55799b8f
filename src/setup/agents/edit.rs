//! Adding the wiring to a file's text, and removing it. Everything else, comments included, keeps its place.
//!
//! An empty text stands for a file that does not exist.

use super::codex;
use super::json;
use super::wiring::{Content, PLUGIN};

/// A file's new text, or the reason why the file cannot be edited safely.
pub type Edited = Result<String, String>;

impl Content {
    /// Returns `text` with any wiring added that it lacks.
    pub fn added_to(&self, text: &str) -> Edited {
        match self {
            Self::Json { parts, allows_comments } => json::add(text, parts, *allows_comments),
            Self::CodexServer => codex::add_server(text),
            Self::Plugin if text.is_empty() => Ok(PLUGIN.to_owned()),
            Self::Plugin if is_our_plugin(text) => Ok(text.to_owned()),
            Self::Plugin => Err("it is another plugin".to_owned()),
        }
    }

    /// Returns `text` with the wiring added, and with wiring that an earlier version wrote brought up to date.
    pub fn installed_in(&self, text: &str) -> Edited {
        let text = self.added_to(text)?;
        match self {
            Self::CodexServer => Ok(codex::update_server(text)),
            Self::Json { parts, allows_comments } => json::update(&text, parts, *allows_comments),
            Self::Plugin => Ok(text),
        }
    }

    /// Returns `text` without the wiring. The result is empty if nothing else was in the file.
    pub fn removed_from(&self, text: &str) -> Edited {
        match self {
            Self::Json { parts, allows_comments } => json::remove(text, parts, *allows_comments),
            Self::CodexServer => codex::remove_server(text),
            Self::Plugin if is_our_plugin(text) => Ok(String::new()),
            Self::Plugin => Ok(text.to_owned()),
        }
    }

    /// Returns the wiring on its own, for the user to add by hand.
    pub fn lines_to_add(&self) -> String {
        self.added_to("").unwrap_or_default()
    }

    /// Returns the text of a valid file of this kind that has nothing in it.
    pub fn empty_file(&self) -> &'static str {
        match self {
            Self::Json { .. } => "{}\n",
            Self::CodexServer | Self::Plugin => "",
        }
    }
}

/// Recognises our plugin by its opening comment. A formatter, or a checkout with other line ends, may have changed the
/// rest of the file.
fn is_our_plugin(text: &str) -> bool {
    text.starts_with("// git-abcd plugin for OpenCode.")
}
