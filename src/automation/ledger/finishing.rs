//! The edits that finish a record: adding fields to its front matter, and fixing links when its file moves.
//!
//! The result is what the record lint of the Go tool `abcd`, which shares the ledger, asks for. Every byte that an edit
//! does not need to change is kept, including line ends and the file's encoding.

use std::ops::Range;

use bstr::ByteSlice;
use once_cell::sync::Lazy;
use regex::{Captures, Regex};

use super::code_blocks::CodeBlocks;
use super::document::Document;
use crate::rules::data::path::RepoPath;
use crate::text::{decode, grammar};

/// The values that a finished record's `impact` may have.
pub const IMPACTS: [&str; 4] = ["additive", "breaking", "fix", "internal"];

/// A file's old path and its new path.
pub type Move = (String, String);

/// Returns the file with `key` set to `value`, which must be YAML already.
///
/// The file comes back unchanged if it has a value for `key`, or if its front matter cannot be read or added to.
pub fn with_field(bytes: &[u8], key: &str, value: &str) -> Vec<u8> {
    if Document::parse(bytes).has_value(key) != Ok(false) {
        return bytes.to_vec();
    }
    let edited = edit_as_text(bytes, |text| insert_field(text, key, value).unwrap_or_else(|| text.to_owned()));
    // A new line does not suit every style of YAML. It would break front matter such as `{a: 1}`.
    if Document::parse(&edited).has_value(key) == Ok(true) { edited } else { bytes.to_vec() }
}

/// Writes the line `key: value` in place of the key's empty line, or else at the end of the front matter. Returns
/// `None` if there is no front matter.
fn insert_field(text: &str, key: &str, value: &str) -> Option<String> {
    let is_fence = |line: &Range<usize>| text[line.clone()].trim_start_matches('\u{feff}').trim_end() == "---";
    let is_key = |line: &Range<usize>| {
        text[line.clone()].split_once(':').is_some_and(|(name, _)| name.trim_end().eq_ignore_ascii_case(key))
    };
    let mut lines = line_ranges(text);
    let opening_fence = lines.find(is_fence)?;
    let line = lines.find(|line| is_fence(line) || is_key(line))?;
    let line_end = text[opening_fence].trim_start_matches(|c| !matches!(c, '\r' | '\n'));
    let before = &text[..line.start];
    let after = if is_fence(&line) { &text[line.start..] } else { &text[line.end..] };
    Some(format!("{before}{key}: {value}{line_end}{after}"))
}

/// Returns the Markdown file that was at `path`, with its links fixed to lead where they did before the `moves`.
///
/// A link is left alone if it led to no file, because code such as `handlers[i](request)` looks like a link too. So is
/// a link in a fenced code block.
pub fn relinked(bytes: &[u8], path: &str, moves: &[Move], exists: &dyn Fn(&str) -> bool) -> Vec<u8> {
    // This matches `[text](target)` and `[label]: target`. The groups are what leads up to the target, the target, and
    // the character after it. A target with a colon, such as a URL, does not match.
    static LINK: Lazy<Regex> =
        Lazy::new(|| grammar(r"(\]\([ \t]*<?|^ {0,3}\[[^\]^][^\]]*\]:[ \t]*<?)([^ \t\r\n()<>#?:]+)([ \t\r\n)>#?]|$)"));
    let fix_link = |found: &Captures<'_>| match fixed_link(&found[2], path, moves, exists) {
        Some(link) => format!("{}{link}{}", &found[1], &found[3]),
        None => found[0].to_owned(),
    };
    edit_as_text(bytes, |text| {
        let mut edited = String::new();
        let mut blocks = CodeBlocks::default();
        for range in line_ranges(text) {
            let line = &text[range];
            if blocks.is_prose(line) {
                edited.push_str(&LINK.replace_all(line, fix_link));
            } else {
                edited.push_str(line);
            }
        }
        edited
    })
}

/// Returns what `link`, in the file that was at `old_file`, must become. Returns `None` if it is to stay as it is.
fn fixed_link(link: &str, old_file: &str, moves: &[Move], exists: &dyn Fn(&str) -> bool) -> Option<String> {
    let old_target = resolve_link(old_file, link)?;
    let new_target = path_after(moves, old_target.as_str());
    let new_file = path_after(moves, old_file);
    let still_works = resolve_link(new_file, link).is_some_and(|target| target.as_str() == new_target);
    if still_works {
        return None;
    }
    let is_real_file = moves.iter().any(|(_, to)| to == new_target) || exists(new_target);
    if !is_real_file {
        return None;
    }
    if link.starts_with('/') { Some(format!("/{new_target}")) } else { Some(relative_link(new_file, new_target)) }
}

/// Returns where the file at `path` is after the `moves`.
fn path_after<'a>(moves: &'a [Move], path: &'a str) -> &'a str {
    match moves.iter().find(|(from, _)| from == path) {
        Some((_, to)) => to,
        None => path,
    }
}

/// Returns the path that a link in `file` leads to. A link that starts with `/` is read from the repository's top.
fn resolve_link(file: &str, link: &str) -> Option<RepoPath> {
    let path = if link.starts_with('/') { link.to_owned() } else { format!("{file}/../{link}") };
    RepoPath::clean(&path).ok()
}

/// Returns the relative link from the file `from` to `to`. From `a/open/x.md` to `a/done/y.md`, it is `../done/y.md`.
fn relative_link(from: &str, to: &str) -> String {
    let mut from_dirs = Vec::from_iter(from.split('/'));
    from_dirs.pop();
    let to_parts = Vec::from_iter(to.split('/'));
    let shared = from_dirs.iter().zip(&to_parts).take_while(|(a, b)| a == b).count();
    let mut link = vec![".."; from_dirs.len() - shared];
    link.extend(&to_parts[shared..]);
    link.join("/")
}

/// Decodes a file, applies `edit` to its text, and encodes the result as the file was encoded.
fn edit_as_text(bytes: &[u8], edit: impl FnOnce(&str) -> String) -> Vec<u8> {
    match bytes {
        [0xff, 0xfe, ..] => encode_utf16(&edit(&decode(bytes)), u16::to_le_bytes),
        [0xfe, 0xff, ..] => encode_utf16(&edit(&decode(bytes)), u16::to_be_bytes),
        _ if bytes.is_utf8() => edit(&bytes.to_str_lossy()).into_bytes(),
        _ => {
            // The encoding is unknown. Reading it as Latin-1 keeps every byte, but only ASCII can safely be added.
            let text = String::from_iter(bytes.iter().copied().map(char::from));
            edit(&text).chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect()
        }
    }
}

/// Encodes `text` as UTF-16, with a byte order mark.
fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

/// Returns the byte range of each line, including its line end, which may be CRLF, CR or LF.
fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    static LINE: Lazy<Regex> = Lazy::new(|| grammar(r"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+"));
    LINE.find_iter(text).map(|line| line.range())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_added_and_every_other_byte_kept() {
        for (before, after) in [
            ("---\na: 1 # c\n---\nimpact: x", "---\na: 1 # c\nimpact: fix\n---\nimpact: x"),
            ("\u{feff}---\r\na: é\r\n--- \r\n", "\u{feff}---\r\na: é\r\nimpact: fix\r\n--- \r\n"),
            ("---\rimpact: null\rb: 2\r---", "---\rimpact: fix\rb: 2\r---"),
            ("---\na:\n  impact:\n---\n", "---\na:\n  impact:\nimpact: fix\n---\n"),
            ("---\nimpact: internal\n---\n", "---\nimpact: internal\n---\n"),
            ("---\n{a: 1}\n---\n", "---\n{a: 1}\n---\n"),
            ("No front matter\n", "No front matter\n"),
        ] {
            assert_eq!(with_field(before.as_bytes(), "impact", "fix").as_bstr(), after);
        }
        assert_eq!(with_field(b"---\n---\n\xe9", "impact", "fix"), b"---\nimpact: fix\n---\n\xe9");
        let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(with_field(&wide("\u{feff}---\n---\né"), "impact", "fix"), wide("\u{feff}---\nimpact: fix\n---\né"));
    }

    #[test]
    fn links_to_a_moved_file_and_from_it_still_lead_there() {
        let moves = [("l/open/a.md".to_owned(), "l/done/a.md".to_owned())];
        for (path, before, after) in [
            ("docs/x.md", "[a](../l/open/a.md#top) [b](../l/open/b.md)", "[a](../l/done/a.md#top) [b](../l/open/b.md)"),
            (
                "x.md",
                "[a]: /l/open/a.md \"t\"\r\n[a](<./l/open/a.md>)",
                "[a]: /l/done/a.md \"t\"\r\n[a](<l/done/a.md>)",
            ),
            ("l/open/b.md", "[a](a.md)\n```\n[a](a.md)\n```\n", "[a](../done/a.md)\n```\n[a](a.md)\n```\n"),
            (
                "l/open/a.md",
                "[b](b.md) [c](../../c/) [u](https://x.y/a.md) [s](#s)",
                "[b](../open/b.md) [c](../../c/) [u](https://x.y/a.md) [s](#s)",
            ),
            ("l/open/b.md", "~~~\n```\n~~~\n[a](a.md)", "~~~\n```\n~~~\n[a](../done/a.md)"),
            ("l/open/a.md", "`handlers[i](req)`\n[WARN]: full\n", "`handlers[i](req)`\n[WARN]: full\n"),
        ] {
            assert_eq!(relinked(before.as_bytes(), path, &moves, &|file| file == "l/open/b.md").as_bstr(), after);
        }
    }
}
