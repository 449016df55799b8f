//! Safe and readable forms of text, times and counts.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use once_cell::sync::Lazy;
use regex::Regex;

pub type Time = DateTime<Utc>;

/// Compiles a pattern that is a literal of this crate.
pub fn grammar(pattern: &'static str) -> Regex {
    Regex::new(pattern).expect("a grammar in the source is valid")
}

/// Letters, marks, numbers, punctuation, symbols and the ASCII space: Go's `unicode.IsPrint`,
/// which the other implementation of the format judges paths by.
pub fn is_printable(c: char) -> bool {
    static PRINTABLE: Lazy<Regex> = Lazy::new(|| grammar(r"[\p{L}\p{M}\p{N}\p{P}\p{S}]"));
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    PRINTABLE.is_match(c.encode_utf8(&mut [0; 4]))
}

/// Spells out control, bidi and other invisible characters, bar those in `keep`.
pub fn escaped(text: &str, keep: &[char]) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_printable(c) || keep.contains(&c) {
            out.push(c);
        } else {
            let _ = write!(out, "{}", c.escape_default());
        }
    }
    out
}

/// Somebody else's text, marked as data.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(&text.replace('\\', "\\\\").replace('"', "\\\""), &[]))
}

/// The same, cut short.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    text.char_indices().nth(LONGEST).map_or_else(|| quoted(text), |(end, _)| quoted(&text[..end]) + "...")
}

/// Our own sentence, cut short.
pub fn shortened(text: &str, longest: usize) -> String {
    text.char_indices().nth(longest).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

pub fn quoted_list<T: AsRef<str>>(items: &[T]) -> String {
    join(items.iter().map(|item| quoted(item.as_ref())))
}

/// The first few paths, and how many more there are.
pub fn some_of<T: AsRef<str>>(paths: &[T], shown: usize) -> String {
    match paths.split_at_checked(shown) {
        Some((shown, rest)) if rest.len() > 1 => {
            format!("{} and {}", quoted_list(shown), count(rest.len(), "more path"))
        }
        _ => quoted_list(paths),
    }
}

pub fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Drops credentials and queries from URLs, and writes the home directory as `~`.
pub fn redacted(text: &str, home: Option<&str>) -> String {
    static USERINFO: Lazy<Regex> = Lazy::new(|| grammar("://[^ \t\n]*@"));
    static QUERY: Lazy<Regex> = Lazy::new(|| grammar("(://[^ \t\n?]*)\\?[^ \t\n'\"]*"));
    let mut text = text.to_owned();
    if text.contains("://") {
        text = QUERY.replace_all(&USERINFO.replace_all(&text, "://"), "$1").into_owned();
    }
    let Some(home) = home.map(|home| home.trim_end_matches('/')).filter(|home| !home.is_empty()) else {
        return text;
    };
    let in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    // A colour code ends in a letter, and a directory such as `(shop)` or `[id]` in a bracket.
    let after_colour = |before: &str| {
        let code = before.strip_suffix('m').map(|code| code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';'));
        code.is_some_and(|code| code.ends_with("\x1b["))
    };
    let mid_path = |before: &str| before.ends_with(|c| in_name(c) || ")]}".contains(c)) && !after_colour(before);
    let mut out = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(home) {
        let end = start + home.len();
        if !mid_path(&text[..start]) && !text[end..].starts_with(in_name) {
            out.push_str(&text[copied..start]);
            out.push('~');
            copied = end;
        }
    }
    out + &text[copied..]
}

/// The text of a file as an editor saved it: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn parse_time(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

/// A length of time in its two largest units: `1h 40m`.
pub fn span(length: TimeDelta) -> String {
    let seconds = length.num_seconds().abs();
    let minutes = (seconds + 30) / 60;
    let two = |big: i64, big_unit: &str, small: i64, small_unit: &str| match small {
        0 => format!("{big}{big_unit}"),
        _ => format!("{big}{big_unit} {small}{small_unit}"),
    };
    match minutes {
        _ if seconds < 60 => format!("{seconds}s"),
        ..60 => format!("{minutes}m"),
        60..2880 => two(minutes / 60, "h", minutes % 60, "m"),
        _ => two(minutes / 1440, "d", minutes % 1440 / 60, "h"),
    }
}

/// A time for both scripts and people: `2026-12-01T11:00:00Z (in 1h 40m)`.
pub fn moment(time: Time, now: Time) -> String {
    if time > now {
        format!("{} (in {})", rfc3339(time), span(time - now))
    } else {
        format!("{} ({} ago)", rfc3339(time), span(now - time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_shows_what_is_invisible_and_keeps_other_scripts() {
        assert_eq!(quoted("a\u{1b}[2J\u{202e}\"\n"), r#""a\u{1b}[2J\u{202e}\"\n""#);
        assert_eq!(quoted("हिन्दी/é"), "\"हिन्दी/é\"");
    }

    #[test]
    fn redaction_hides_credentials_and_the_home_directory() {
        let hide = |text| redacted(text, Some("/home/ann/"));
        assert_eq!(hide("at 'https://ann:p@s/s@host/r.git?token=1' now"), "at 'https://host/r.git' now");
        assert_eq!(hide("/home/ann/x, file:///home/ann"), "~/x, file://~");
        assert_eq!(hide("\x1b[1;32m/home/ann/x"), "\x1b[1;32m~/x");
        assert_eq!(hide("/home/anne web/home/ann"), "/home/anne web/home/ann");
    }

    #[test]
    fn spans_use_two_units() {
        let spans = [5, 60, 3599, 6000, 86_400, 266_400].map(|s| span(TimeDelta::seconds(s)));
        assert_eq!(spans, ["5s", "1m", "1h", "1h 40m", "24h", "3d 2h"]);
    }
}
