//! The lines in which two pieces of work collide, read from the conflict markers of a trial merge.

use schemars::JsonSchema;
use serde::Serialize;

use crate::text::shortened;

/// How many unchanged lines are kept on each side of a collision.
const CONTEXT: usize = 2;
/// The most lines that are kept of each side's version.
const MOST_LINES: usize = 20;
/// The most collisions that are kept for one file.
const MOST_COLLISIONS: usize = 5;
const LONGEST_LINE: usize = 200;
/// The length of git's conflict markers, unless the attribute `conflict-marker-size` makes them longer.
const SHORTEST_MARKER: usize = 7;

/// One place in a file that both sides change.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Collision {
    pub path: String,
    /// The number of the first line in our version of the file, counted from 1.
    pub line: usize,
    pub before: Vec<String>,
    pub ours: Vec<String>,
    pub theirs: Vec<String>,
    pub after: Vec<String>,
}

/// Returns the length of the conflict marker that `line` starts with, if it starts with one made of `sign`.
fn marker_length(line: &str, sign: char) -> Option<usize> {
    let rest = line.trim_start_matches(sign);
    let length = line.len() - rest.len();
    (length >= SHORTEST_MARKER && (rest.is_empty() || rest.starts_with(' '))).then_some(length)
}

/// Copies lines for showing. Long lines are cut, and a last line of `...` stands for any that are left out.
fn shown(lines: &[&str]) -> Vec<String> {
    let mut kept = Vec::from_iter(lines.iter().take(MOST_LINES).map(|line| shortened(line, LONGEST_LINE)));
    if lines.len() > MOST_LINES {
        kept.push("...".to_owned());
    }
    kept
}

/// Finds the first few collisions in `merged`, which is the file `path` with git's conflict markers.
///
/// The merged file also has the changes that did not collide, so its line numbers are not ours. Each collision is
/// therefore looked for in `own`, which is our version of the file.
pub fn collisions(path: &str, merged: &str, own: &str) -> Vec<Collision> {
    let lines = Vec::from_iter(merged.lines());
    let own_lines = Vec::from_iter(own.lines());
    let find = |from: usize, sign: char, length: Option<usize>| {
        let is_marker =
            |at: &usize| marker_length(lines[*at], sign).is_some_and(|found| length.unwrap_or(found) == found);
        (from..lines.len()).find(is_marker)
    };

    let mut found = Vec::new();
    let mut position = 0;
    // This many of the lines before `position` are markers, or belong to their side.
    let mut foreign_lines = 0;
    while found.len() < MOST_COLLISIONS
        && let Some(start) = find(position, '<', None)
        && let Some(middle) = find(start, '=', marker_length(lines[start], '<'))
        && let Some(end) = find(middle, '>', marker_length(lines[start], '<'))
    {
        let next_start = find(end, '<', None).unwrap_or(lines.len());
        let before = &lines[position.max(start.saturating_sub(CONTEXT))..start];
        let ours = &lines[start + 1..middle];
        found.push(Collision {
            path: path.to_owned(),
            line: locate(&own_lines, before, ours, start - foreign_lines) + 1,
            before: shown(before),
            ours: shown(ours),
            theirs: shown(&lines[middle + 1..end]),
            after: shown(&lines[end + 1..next_start.min(end + 1 + CONTEXT)]),
        });
        foreign_lines += end - middle + 2;
        position = end + 1;
    }
    found
}

/// Returns the index in `file` at which the lines `ours` start. If they occur several times, it is the place nearest to
/// `estimate`. Where our side has deleted lines, `ours` is empty, and the lines `before` show the place.
fn locate(file: &[&str], before: &[&str], ours: &[&str], estimate: usize) -> usize {
    let (landmark, offset) = if ours.is_empty() { (before, before.len()) } else { (ours, 0) };
    let landmark = &landmark[..landmark.len().min(MOST_LINES)];
    let places = (0..file.len()).filter(|&at| file[at..].starts_with(landmark)).map(|at| at + offset);
    places.min_by_key(|at| at.abs_diff(estimate)).unwrap_or(estimate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collision_has_both_versions_and_our_own_line_number() {
        let merged = "added by them\na\nb\n<<<<<<< x\nmine\n=======\ntheirs\n========\n>>>>>>> y\nc\n";
        let [found] = &collisions("f", merged, "a\nb\nmine\nc\n")[..] else { panic!() };
        assert_eq!(found.line, 3);
        assert_eq!([&found.before[..], &found.ours, &found.after].concat(), ["a", "b", "mine", "c"]);
        assert_eq!(found.theirs, ["theirs", "========"]);
    }

    #[test]
    fn deleted_lines_and_longer_markers_are_found_and_an_unfinished_marker_is_not() {
        let merged = "a\r\n<<<<<<<<<\r\n=========\r\nb2\r\n>>>>>>>>>\r\nc\r\n<<<<<<< x\r\n";
        let [found] = &collisions("f", merged, "new\r\na\r\nc\r\n")[..] else { panic!() };
        assert_eq!((found.line, found.ours.len(), found.after.len()), (3, 0, 1));
    }
}
