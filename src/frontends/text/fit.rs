//! Cutting a table's cells to the width of a terminal. Text for a pipe is never cut.

use textwrap::core::display_width;

use super::PATHS_IN_A_CELL;
use crate::messages::{Audience, MOST_LISTED};
use crate::text::{count, quoted};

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
