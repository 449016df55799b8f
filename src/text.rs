//! Formatting text, times and counts for messages, so that they are readable and safe to print on a terminal.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use once_cell::sync::Lazy;
use regex::Regex;

/// A moment in time. Every time in this crate is in UTC.
pub type Time = DateTime<Utc>;

/// Compiles a regular expression that is written in this crate's source. It panics on an invalid one, so it is not for
/// input.
pub fn grammar(pattern: &'static str) -> Regex {
    Regex::new(pattern).expect("a grammar in the source is valid")
}

/// Whether a character is a letter, a mark, a number, punctuation, a symbol or the ASCII space.
///
/// This must match Go's `unicode.IsPrint`, which the other implementation of the reservation format uses to check
/// paths.
pub fn is_printable(c: char) -> bool {
    static PRINTABLE: Lazy<Regex> = Lazy::new(|| grammar(r"[\p{L}\p{M}\p{N}\p{P}\p{S}]"));
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    PRINTABLE.is_match(c.encode_utf8(&mut [0; 4]))
}

/// Replaces control, bidirectional and other invisible characters with escapes such as `\u{202e}`, except those in
/// `keep`. It also escapes the bracket in `##[`, with which a CI runner takes any line for a command.
pub fn escaped(text: &str, keep: &[char]) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_printable(c) || keep.contains(&c) {
            out.push(c);
        } else {
            let _ = write!(out, "{}", c.escape_default());
        }
    }
    if out.contains("##[") { out.replace("##[", "##\\u{5b}") } else { out }
}

/// Puts text in double quotes and escapes it. Use this for text that somebody else wrote, so that it cannot be mistaken
/// for part of our message.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(&text.replace('\\', "\\\\").replace('"', "\\\""), &[]))
}

/// Returns the first `length` characters of `text`.
pub fn start_of(text: &str, length: usize) -> &str {
    text.char_indices().nth(length).map_or(text, |(end, _)| &text[..end])
}

/// Quotes the start of somebody else's text, as [`quoted`] does. If there is more, `...` follows the closing quote.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let start = start_of(text, LONGEST);
    if start.len() < text.len() { quoted(start) + "..." } else { quoted(text) }
}

/// Cuts text after `longest` characters, and adds `...` if there was more. It escapes nothing, so it is for our own
/// text.
pub fn shortened(text: &str, longest: usize) -> String {
    let start = start_of(text, longest);
    if start.len() < text.len() { format!("{start}...") } else { text.to_owned() }
}

/// Quotes each item, and joins them with commas.
pub fn quoted_list<T: AsRef<str>>(items: &[T]) -> String {
    join(items.iter().map(|item| quoted(item.as_ref())))
}

/// Quotes the first `shown` paths and counts the rest: `"a", "b" and 3 more paths`. If only one would be left out, it
/// is listed too.
pub fn some_of<T: AsRef<str>>(paths: &[T], shown: usize) -> String {
    first_and_count(paths, shown, quoted)
}

/// Lists paths as [`some_of`] does, with `format` in place of quoting.
pub fn first_and_count<T: AsRef<str>>(paths: &[T], shown: usize, format: impl Fn(&str) -> String) -> String {
    let list = |paths: &[T]| join(paths.iter().map(|path| format(path.as_ref())));
    match paths.split_at_checked(shown) {
        Some((shown, rest)) if rest.len() > 1 => format!("{} and {}", list(shown), count(rest.len(), "more path")),
        _ => list(paths),
    }
}

/// Joins items with commas.
pub fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Writes a number with a noun whose plural ends in `s`: `1 file` or `2 files`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Removes the credentials and the query from every URL in `text`, and writes the directory `home` as `~`.
pub fn redacted(text: &str, home: Option<&str>) -> String {
    let text = without_url_secrets(text);
    let home = home.unwrap_or_default().trim_end_matches('/');
    if home.is_empty() { text } else { with_tilde_for_home(&text, home) }
}

fn without_url_secrets(text: &str) -> String {
    static USERINFO: Lazy<Regex> = Lazy::new(|| grammar("://[^ \t\n]*@"));
    static QUERY: Lazy<Regex> = Lazy::new(|| grammar("(://[^ \t\n?]*)\\?[^ \t\n'\"]*"));
    // Most text has no URL, and then the patterns need not be compiled.
    if !text.contains("://") {
        return text.to_owned();
    }
    let without_userinfo = USERINFO.replace_all(text, "://");
    QUERY.replace_all(&without_userinfo, "$1").into_owned()
}

/// Replaces `home` with `~` wherever it starts a path. For `/home/ann`, that leaves `/home/anne` and `web/home/ann`
/// alone.
fn with_tilde_for_home(text: &str, home: &str) -> String {
    let mut out = String::new();
    let mut copied_up_to = 0;
    for (start, _) in text.match_indices(home) {
        let end = start + home.len();
        if !ends_inside_path(&text[..start]) && !text[end..].starts_with(is_name_char) {
            out.push_str(&text[copied_up_to..start]);
            out.push('~');
            copied_up_to = end;
        }
    }
    out + &text[copied_up_to..]
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}

/// Whether `text` ends in what may be a directory's name, so that a slash after it would continue a path. Such a name
/// may end in a bracket, as `(shop)` and `[id]` do. A colour code ends in a letter too, but is no name.
fn ends_inside_path(text: &str) -> bool {
    text.ends_with(|c| is_name_char(c) || ")]}".contains(c)) && !ends_in_colour_code(text)
}

/// Whether `text` ends in a terminal's colour code, such as `ESC[1;32m`.
fn ends_in_colour_code(text: &str) -> bool {
    let Some(rest) = text.strip_suffix('m') else { return false };
    rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with("\x1b[")
}

/// Decodes a file that an editor saved. It is read as UTF-8, unless a byte-order mark says otherwise.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Formats a time to the second, in UTC: `2026-12-01T11:00:00Z`.
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Parses an RFC 3339 time in any time zone.
pub fn parse_time(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

/// Whether git would treat this content as binary, which it does if there is a zero byte near the start.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

/// Formats a length of time in at most two units, without its sign: `5s`, `1h 40m` or `3d 2h`.
pub fn span(length: TimeDelta) -> String {
    let seconds = length.num_seconds().abs();
    if seconds < 60 {
        return format!("{seconds}s");
    }
    let minutes = (seconds + 30) / 60;
    if minutes < 60 {
        return format!("{minutes}m");
    }
    let hours = minutes / 60;
    if hours < 48 {
        return in_two_units(hours, "h", minutes % 60, "m");
    }
    in_two_units(hours / 24, "d", hours % 24, "h")
}

fn in_two_units(large: i64, large_unit: &str, small: i64, small_unit: &str) -> String {
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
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
