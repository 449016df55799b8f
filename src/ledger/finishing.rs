//! The edits that finish a record, in the form that the Go tool's record lint asks for. Every other byte is kept.

use std::ops::Range;

use bstr::ByteSlice;
use once_cell::sync::Lazy;
use regex::{Captures, Regex};

use super::document::Document;
use crate::claim::data::path::RepoPath;
use crate::text::{decode, grammar};

pub const IMPACTS: [&str; 4] = ["additive", "breaking", "fix", "internal"];

/// A file's old path, and its new one.
pub type Move = (String, String);

/// Edits a file as text, and saves it in the encoding that it had.
fn as_text(bytes: &[u8], edit: impl FnOnce(&str) -> String) -> Vec<u8> {
    let utf16 =
        |unit: fn(u16) -> [u8; 2], text: String| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    match bytes {
        [0xff, 0xfe, ..] => utf16(u16::to_le_bytes, edit(&decode(bytes))),
        [0xfe, 0xff, ..] => utf16(u16::to_be_bytes, edit(&decode(bytes))),
        // What is not UTF-8 passes through as Latin-1 would, and only ASCII may be added to it.
        _ if !bytes.is_utf8() => edit(&String::from_iter(bytes.iter().copied().map(char::from)))
            .chars()
            .map(|c| u8::try_from(c).unwrap_or(b'?'))
            .collect(),
        _ => edit(&bytes.to_str_lossy()).into_bytes(),
    }
}

/// Each line's place, with its line end.
fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    static LINE: Lazy<Regex> = Lazy::new(|| grammar(r"[^\r\n]*(\r\n|\r|\n)|[^\r\n]+"));
    LINE.find_iter(text).map(|line| line.range())
}

/// The file with `key` set to the YAML `value`, unless it has a value for it, or no front matter that can be read.
pub fn with_field(bytes: &[u8], key: &str, value: &str) -> Vec<u8> {
    if Document::parse(bytes).has_value(key) != Ok(false) {
        return bytes.to_vec();
    }
    let edited = as_text(bytes, |text| {
        let is_fence = |line: &Range<usize>| text[line.clone()].trim_start_matches('\u{feff}').trim_end() == "---";
        let is_key = |line: &Range<usize>| {
            text[line.clone()].split_once(':').is_some_and(|(name, _)| name.trim_end().eq_ignore_ascii_case(key))
        };
        let mut rest = lines(text).skip_while(|line| !is_fence(line));
        let (Some(first), Some(at)) = (rest.next(), rest.find(|line| is_fence(line) || is_key(line))) else {
            return text.to_owned();
        };
        let newline = text[first].trim_start_matches(|c| !matches!(c, '\r' | '\n'));
        // A key that is there with no value is filled in.
        format!(
            "{}{key}: {value}{newline}{}",
            &text[..at.start],
            &text[if is_fence(&at) { at.start } else { at.end }..]
        )
    });
    if Document::parse(&edited).has_value(key) == Ok(true) { edited } else { bytes.to_vec() }
}

/// The way from the file `from` to `to`.
fn relative(from: &str, to: &str) -> String {
    let (dirs, parts) = (Vec::from_iter(from.split('/')), Vec::from_iter(to.split('/')));
    let dirs = &dirs[..dirs.len() - 1];
    let shared = dirs.iter().zip(&parts).take_while(|(a, b)| a == b).count();
    [vec![".."; dirs.len() - shared], parts[shared..].to_vec()].concat().join("/")
}

/// The Markdown file that was at `path`, with its links leading where they did before the `moves`. What led to no
/// file is left alone, since `handlers[i](request)` reads as a link too.
pub fn relinked(bytes: &[u8], path: &str, moves: &[Move], exists: &dyn Fn(&str) -> bool) -> Vec<u8> {
    static LINK: Lazy<Regex> =
        Lazy::new(|| grammar(r"(\]\([ \t]*<?|^ {0,3}\[[^\]^][^\]]*\]:[ \t]*<?)([^ \t\r\n()<>#?:]+)([ \t\r\n)>#?]|$)"));
    let moved = |path: &str| moves.iter().find(|(from, _)| from == path).map_or(path.to_owned(), |(_, to)| to.clone());
    let resolved = |file: &str, link: &str| {
        let whole = if link.starts_with('/') { link.to_owned() } else { format!("{file}/../{link}") };
        RepoPath::clean(&whole).ok().map(|path| path.as_str().to_owned())
    };
    let mend = |found: &Captures<'_>| {
        let link = &found[2];
        let link = match resolved(path, link)
            .map(|old| moved(&old))
            .filter(|new| Some(new) != resolved(&moved(path), link).as_ref())
            .filter(|new| moves.iter().any(|(_, to)| to == new) || exists(new))
        {
            Some(new) if link.starts_with('/') => format!("/{new}"),
            Some(new) => relative(&moved(path), &new),
            None => link.to_owned(),
        };
        format!("{}{link}{}", &found[1], &found[3])
    };
    as_text(bytes, |text| {
        let mut is_code = false;
        String::from_iter(lines(text).map(|line| {
            let line = &text[line];
            is_code ^= line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
            if is_code { line.into() } else { LINK.replace_all(line, mend) }
        }))
    })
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
            ("l/open/a.md", "`handlers[i](req)`\n[WARN]: full\n", "`handlers[i](req)`\n[WARN]: full\n"),
        ] {
            assert_eq!(relinked(before.as_bytes(), path, &moves, &|file| file == "l/open/b.md").as_bstr(), after);
        }
    }
}
