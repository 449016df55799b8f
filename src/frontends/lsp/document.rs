//! The text of a file that is open in the editor, and positions in it.

use serde::{Deserialize, Serialize};

use crate::workspace::FILE_LIMIT;

/// A place in a text. Both numbers start from 0, and `character` counts UTF-16 code units.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    /// Covers the whole of each line in `range`. An empty range gives the line that it comes before, or the last line.
    pub fn of_lines(range: &std::ops::Range<usize>, lines: &[&str]) -> Self {
        let first = range.start.min(lines.len().saturating_sub(1));
        let last = range.end.min(lines.len()).saturating_sub(1).max(first);
        let length = lines.get(last).map_or(0, |line| line.encode_utf16().count());
        Self { start: Position { line: first, character: 0 }, end: Position { line: last, character: length } }
    }

    pub fn has_line(&self, line: usize) -> bool {
        (self.start.line..=self.end.line).contains(&line)
    }
}

/// One edit. Without a range, it replaces the whole text.
#[derive(Deserialize)]
pub struct TextChange {
    range: Option<Span>,
    text: String,
}

/// The editor's text of one file. It is not kept once it has grown past [`FILE_LIMIT`].
pub struct Text(Option<String>);

impl Text {
    pub fn new(text: String) -> Self {
        Self(Some(text).filter(|text| text.len() <= FILE_LIMIT))
    }

    pub fn get(&self) -> Option<&str> {
        self.0.as_deref().map(|text| text.trim_start_matches('\u{feff}'))
    }

    pub fn apply(&mut self, change: TextChange) {
        let Some(Span { start, end }) = change.range else { return *self = Self::new(change.text) };
        let Some(mut text) = self.0.take() else { return };
        let start = offset(&text, start);
        text.replace_range(start..offset(&text, end).max(start), &change.text);
        *self = Self::new(text);
    }
}

/// Returns the byte at which `position` is. A position past the end of its line, or of the text, means that end.
fn offset(text: &str, position: Position) -> usize {
    let mut start = 0;
    for _ in 0..position.line {
        let Some(length) = text[start..].find(['\n', '\r']) else { return text.len() };
        start += length + if text[start + length..].starts_with("\r\n") { 2 } else { 1 };
    }
    let mut units = 0;
    for (at, c) in text[start..].char_indices() {
        if units >= position.character || c == '\n' || c == '\r' {
            return start + at;
        }
        units += c.len_utf16();
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_count_utf_16_units_and_any_line_ending_and_stop_at_the_end() {
        for ([first_line, first, last_line, last], expected) in [
            ([0, 2, 0, 3], "😀X\r\nb\rc\n"),
            ([0, 1, 0, 1], "😀Xé\r\nb\rc\n"),
            ([0, 99, 2, 0], "😀éXc\n"),
            ([9, 0, 9, 9], "😀é\r\nb\rc\nX"),
            ([1, 1, 0, 0], "😀é\r\nbX\rc\n"),
        ] {
            let start = Position { line: first_line, character: first };
            let end = Position { line: last_line, character: last };
            let mut text = Text::new("😀é\r\nb\rc\n".to_owned());
            text.apply(TextChange { range: Some(Span { start, end }), text: "X".to_owned() });
            assert_eq!(text.get(), Some(expected));
        }
    }
}
