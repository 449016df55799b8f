//! Keeping text within the width of a terminal. Text for a pipe is never cut or wrapped.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::PATHS_IN_A_CELL;
use crate::messages::{Audience, MOST_LISTED};
use crate::text::{count, quoted};

/// Wraps each line of `text` that is wider than `width`. The rest of a line is indented a little more than its start.
pub fn wrapped(text: &str, width: Option<usize>) -> String {
    let Some(width) = width else { return text.to_owned() };
    let wrap = |line: &str| {
        let indent = " ".repeat(line.len() - line.trim_start_matches(' ').len() + 4);
        // A path or an id must stay in one piece, so that it can be copied.
        let options = Options::new(width).word_splitter(WordSplitter::NoHyphenation).break_words(false);
        textwrap::fill(line, options.subsequent_indent(&indent))
    };
    Vec::from_iter(text.lines().map(wrap)).join("\n")
}

/// Lists as many of `paths` as fit in `room` columns, and counts the rest. If not even one fits, it only counts them.
pub fn paths_within(paths: &[&str], room: Option<usize>, reader: Audience) -> String {
    let Some(room) = room else { return reader.first_paths(paths, PATHS_IN_A_CELL) };
    let listing = |shown: usize| match paths.len() - shown {
        0 => reader.paths(paths),
        rest => format!("{} +{rest}", reader.paths(&paths[..shown])),
    };
    let mut listings = (paths.len().min(1)..=paths.len().min(MOST_LISTED)).rev().map(listing);
    listings.find(|listing| display_width(listing) <= room).unwrap_or_else(|| count(paths.len(), "path"))
}

/// Quotes as much of `text` as fits in `room` columns. If there is more, `...` follows the closing quote.
pub fn quoted_within(text: &str, room: Option<usize>) -> String {
    let whole = quoted(text);
    let Some(room) = room.filter(|&room| display_width(&whole) > room) else { return whole };
    let starts = text.char_indices().map(|(end, _)| quoted(text[..end].trim_end()) + "...");
    starts.take_while(|start| display_width(start) <= room).last().unwrap_or(whole)
}
