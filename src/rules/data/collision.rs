//! Reading the conflict markers of a trial merge: the lines that collide, and the text with only one side's lines.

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
/// The length of the conflict markers in a trial merge. It is unusual, so that no line of a file passes for one.
pub const MARKER_LENGTH: usize = 61;

/// One place in a file that both sides change.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Collision {
    pub path: String,
    /// The number of the first line in our version of the file, counted from 1.
    pub line: usize,
    /// The number of the last line. `ours` may have been cut short.
    #[serde(skip)]
    pub last_line: usize,
    pub before: Vec<String>,
    pub ours: Vec<String>,
    pub theirs: Vec<String>,
    pub after: Vec<String>,
}

/// Whether `line` is the conflict marker that is made of `sign`.
fn is_marker(line: &[u8], sign: u8) -> bool {
    line.iter().take_while(|&&byte| byte == sign).count() == MARKER_LENGTH
}

/// Returns a merged text with only our side of each conflict, and then with only theirs. Both end in a newline, as git
/// adds one to a conflict at the end of a file.
pub fn sides_of(merged: &[u8]) -> [Vec<u8>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    let mut current = 0..2;
    for line in merged.split_inclusive(|&byte| byte == b'\n') {
        if is_marker(line, b'<') {
            current = 0..1;
        } else if is_marker(line, b'=') && current == (0..1) {
            current = 1..2;
        } else if is_marker(line, b'>') {
            current = 0..2;
        } else {
            for side in &mut sides[current.clone()] {
                side.extend(line.strip_suffix(b"\n").unwrap_or(line));
                side.push(b'\n');
            }
        }
    }
    sides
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
    let find = |from: usize, sign: u8| (from..lines.len()).find(|&at| is_marker(lines[at].as_bytes(), sign));

    let mut found = Vec::new();
    let mut position = 0;
    // This many of the lines before `position` are markers, or belong to their side.
    let mut foreign_lines = 0;
    while found.len() < MOST_COLLISIONS
        && let Some(start) = find(position, b'<')
        && let Some(middle) = find(start, b'=')
        && let Some(end) = find(middle, b'>')
    {
        let next_start = find(end, b'<').unwrap_or(lines.len());
        let before = &lines[position.max(start.saturating_sub(CONTEXT))..start];
        let ours = &lines[start + 1..middle];
        let line = locate(&own_lines, before, ours, start - foreign_lines) + 1;
        found.push(Collision {
            path: path.to_owned(),
            line,
            last_line: line + ours.len().saturating_sub(1),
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

    /// Makes a merged text, in which `<`, `~` and `>` stand for the three markers.
    fn merged(text: &str) -> String {
        let marker = |sign: &str| sign.repeat(MARKER_LENGTH);
        text.replace('<', &marker("<")).replace('~', &marker("=")).replace('>', &marker(">"))
    }

    #[test]
    fn a_collision_has_both_versions_and_our_own_line_number() {
        let text = merged("added by them\na\nb\n< x\nmine\n=======\n~\ntheirs\n> y\nc\n");
        let [found] = &collisions("f", &text, "a\nb\nmine\n=======\nc\n")[..] else { panic!() };
        assert_eq!(found.line, 3);
        assert_eq!([&found.before[..], &found.ours, &found.after].concat(), ["a", "b", "mine", "=======", "c"]);
        assert_eq!(found.theirs, ["theirs"]);
    }

    #[test]
    fn deleted_lines_are_found_and_an_unfinished_marker_is_not() {
        let text = merged("a\r\n<\r\n~\r\nb2\r\n>\r\nc\r\n< x\r\n");
        let [found] = &collisions("f", &text, "new\r\na\r\nc\r\n")[..] else { panic!() };
        assert_eq!((found.line, found.ours.len(), found.after.len()), (3, 0, 1));
    }

    #[test]
    fn each_side_has_the_common_lines_and_its_own() {
        let sides = sides_of(merged("a\n< x\nmine\n~\ntheirs\n> y\n~\nlast").as_bytes());
        assert_eq!(sides, [merged("a\nmine\n~\nlast\n").into_bytes(), merged("a\ntheirs\n~\nlast\n").into_bytes()]);
    }
}
