//! Who reads a message, and how names and times are written for that reader.

use chrono::Local;

use super::clock::{ClockTime, clock_time};
use crate::rules::data::holder::Holder;
use crate::text::{Time, excerpt, first_and_count, quoted, rfc3339, span};

/// The most paths that one message lists. `git abcd <id>` and JSON output have them all.
pub const MOST_LISTED: usize = 10;

/// Who reads the messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// A person at a terminal. This is the only reader for whom plain names and paths are not quoted.
    Terminal,
    /// Whoever reads text from a pipe or a file. That may be an agent, which is told that quoted text is data.
    Pipe,
    /// Whoever reads a JSON document or a stored log, perhaps later or in another time zone. Times are in UTC.
    Document,
    /// A coding agent. Times are in UTC, and even logins are quoted, because a login could read as an instruction.
    Model,
}

impl Audience {
    /// Formats a path or a name that somebody else chose.
    pub fn name(self, text: &str) -> String {
        if self == Self::Terminal && is_plain(text) { text.to_owned() } else { quoted(text) }
    }

    /// Formats a name as [`Self::name`] does, but cuts a long one short.
    pub fn short_name(self, text: &str) -> String {
        let start = excerpt(text);
        if start == quoted(text) { self.name(text) } else { start }
    }

    /// Lists the first [`MOST_LISTED`] paths, and counts the rest.
    pub fn paths<T: AsRef<str>>(self, paths: &[T]) -> String {
        self.first_paths(paths, MOST_LISTED)
    }

    /// Lists the first `shown` paths, and counts the rest.
    pub fn first_paths<T: AsRef<str>>(self, paths: &[T], shown: usize) -> String {
        first_and_count(paths, shown, |path| self.name(path))
    }

    /// Formats the name of a reservation's holder.
    pub fn person(self, holder: &Holder) -> String {
        match self {
            Self::Terminal | Self::Model => self.name(holder.login()),
            Self::Pipe | Self::Document => holder.to_string(),
        }
    }

    /// Describes `time` in the local time zone, if that is how this reader is given times.
    fn local(self, time: Time, now: Time) -> Option<ClockTime> {
        let is_local = matches!(self, Self::Terminal | Self::Pipe);
        is_local.then(|| clock_time(&time.with_timezone(&Local), &now.with_timezone(&Local)))
    }

    /// Formats a time, such as `14:30` or `yesterday 17:05`.
    pub fn time(self, time: Time, now: Time) -> String {
        self.local(time, now).map_or_else(|| rfc3339(time), |local| local.words)
    }

    /// Formats a time and how far off it is, such as `14:30 (2h left)` or `09:10 (5m ago)`. An earlier day needs no
    /// such help, so it is just `yesterday 17:05`.
    pub fn moment(self, time: Time, now: Time) -> String {
        let distance = span(time - now);
        match self.local(time, now) {
            Some(local) if time > now => format!("{} ({distance} left)", local.words),
            Some(local) if local.days_ahead < 0 => local.words,
            Some(local) => format!("{} ({distance} ago)", local.words),
            None if time > now => format!("{} (in {distance})", rfc3339(time)),
            None => format!("{} ({distance} ago)", rfc3339(time)),
        }
    }

    /// Formats a time to follow a verb, as in "it expired `at 09:10 (5m ago)`" or "it expired `yesterday 17:05`".
    pub fn when(self, time: Time, now: Time) -> String {
        let preposition = match self.local(time, now).map(|local| local.days_ahead) {
            None | Some(0) => "at ",
            Some(-1 | 1) => "",
            Some(_) => "on ",
        };
        format!("{preposition}{}", self.moment(time, now))
    }
}

/// Whether `text` can be printed without quotes and still be told from the sentence around it. It must be one word,
/// and look neither like an option nor like the end of a sentence.
fn is_plain(text: &str) -> bool {
    let is_plain_char = |c: char| c.is_alphanumeric() || "._-/+@".contains(c);
    !text.is_empty() && text.chars().all(is_plain_char) && !text.starts_with('-') && !text.ends_with('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terminal_gets_a_plain_name_without_quotes() {
        for plain in ["src/a.rs", ".gitignore", "fix/PROJ-12", "ann@example.com", "docs/é"] {
            assert_eq!(Audience::Terminal.name(plain), plain);
            for other in [Audience::Pipe, Audience::Document, Audience::Model] {
                assert_eq!(other.name(plain), format!("\"{plain}\""));
            }
        }
        for odd in ["", "a b", "a,b", "a\u{1b}[2J", "a\u{202e}", "--force", "done.", "hint:", "`id`", "a\"b", "(you)"] {
            assert_eq!(Audience::Terminal.name(odd), quoted(odd));
        }
    }
}
