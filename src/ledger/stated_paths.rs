//! Footprints as a ledger states them: an issue's `found_at`, and a spec's `packages:` bullet.
//!
//! `exists` says whether a path is on the default branch. Errors complete a sentence about the file.

use crate::claim::data::path::{RepoPath, distinct};
use crate::text::excerpt;

type Exists<'a> = &'a dyn Fn(&str) -> bool;

/// What people write where they have nothing to say.
const PLACEHOLDERS: [&str; 7] = ["", "none", "n/a", "tbd", "todo", "unknown", "-"];

/// The paths in the values of `found_at`. One piece of prose among them spoils all, since a footprint
/// that is too small protects less than it seems to.
pub fn found_at(values: &[String], exists: Exists<'_>) -> Result<Vec<RepoPath>, String> {
    let mut paths = Vec::new();
    for value in values {
        let pieces = if exists(value) { vec![value.as_str()] } else { items(value) };
        let is_line = |piece: &&str| piece.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        // In `a.rs:3,9` the 9 is one more line. With no path before it, a number is prose.
        for (_, piece) in pieces.into_iter().enumerate().filter(|(at, piece)| *at == 0 || !is_line(piece)) {
            paths.push(located(piece, exists).ok_or_else(|| format!("has no path in found_at ({})", excerpt(value)))?);
        }
    }
    if paths.is_empty() { Err("has no found_at".to_owned()) } else { Ok(distinct(paths)) }
}

fn located(piece: &str, exists: Exists<'_>) -> Option<RepoPath> {
    let text = if exists(piece) { piece.to_owned() } else { without_note(piece).replace('`', "") };
    let end = [text.find(':'), text.find("#L")].into_iter().flatten().min().filter(|_| !exists(&text));
    let (name, locator) = text.split_at(end.unwrap_or(text.len()));
    let path = RepoPath::clean(meant(name, exists)).ok()?;
    let has_extension = name.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    let is_word = name.contains(char::is_alphabetic) && !name.contains(' ') && !is_placeholder(name);
    let looks_like_one = is_word && (name.contains('/') || has_extension);
    let is_prose = text.contains("://") || is_transcript(&path, exists) || locator.contains(char::is_whitespace);
    (!is_prose && !name.starts_with(['/', '~']) && (looks_like_one || exists(path.as_str()))).then_some(path)
}

/// The paths in the `packages:` bullet under `## Footprint`.
pub fn packages(body: &str, exists: Exists<'_>) -> Result<Vec<RepoPath>, String> {
    let mut paths = Vec::new();
    for item in items(without_full_stop(packages_bullet(body)?.trim_end())) {
        let marked = without_note(item);
        let name = marked.trim_matches('`');
        if is_placeholder(name) || name.starts_with('(') && name.ends_with(')') && !exists(name) {
            continue;
        }
        let is_code = marked.starts_with('`') && marked.ends_with('`');
        let refuse = |why: &str| format!("has {} in its `packages:` bullet, which {why}", excerpt(item));
        let path = RepoPath::clean(meant(name, exists)).map_err(refuse)?;
        if is_transcript(&path, exists) {
            return Err(refuse("is a link"));
        }
        if name.contains('`') || (name.contains(' ') && !is_code && !exists(path.as_str())) {
            return Err(refuse("is prose and no path"));
        }
        paths.push(path);
    }
    if paths.is_empty() { Err("has an empty `packages:` bullet".to_owned()) } else { Ok(distinct(paths)) }
}

/// The bullet's text, with its continuation lines. Bullets nested under it are items too.
fn packages_bullet(body: &str) -> Result<String, String> {
    let is_heading = |line: &str| line.starts_with("# ") || line.starts_with("## ");
    let title = |line: &str| line.trim_matches(['#', ' ', '\t']).eq_ignore_ascii_case("footprint");
    let mut lines = outside_fences(body).skip_while(|line| !(line.starts_with("##") && title(line)));
    lines.next().ok_or("has no `## Footprint` section")?;
    let mut section = lines.take_while(|line| !is_heading(line));
    let indent = |line: &str| line.len() - line.trim_start().len();
    let labelled = |line: &str| {
        let (label, rest) = bullet(line)?.split_once(':')?;
        let found = label.trim_matches(['*', '_', '`', ' ']).eq_ignore_ascii_case("packages");
        found.then(|| (indent(line), rest.strip_prefix("**").unwrap_or(rest).to_owned()))
    };
    let (depth, mut text) = section.find_map(labelled).ok_or("has no `packages:` bullet under `## Footprint`")?;
    for line in section.filter(|line| !line.trim().is_empty()).take_while(|line| indent(line) > depth) {
        text.push(if bullet(line).is_some() { ',' } else { ' ' });
        text.push_str(bullet(line).unwrap_or(line.trim()));
    }
    Ok(text)
}

fn bullet(line: &str) -> Option<&str> {
    line.trim().strip_prefix(['-', '*', '+'])?.strip_prefix([' ', '\t'])
}

fn outside_fences(body: &str) -> impl Iterator<Item = &str> {
    let mut open: Option<&str> = None;
    body.lines().filter(move |line| {
        let text = line.trim();
        let marks = &text[..text.len() - text.trim_start_matches(['`', '~']).len()];
        match open {
            Some(fence) if text == marks && marks.starts_with(fence) => open = None,
            Some(_) => {}
            None if marks.len() >= 3 && !text[marks.len()..].contains('`') => open = Some(marks),
            None => return true,
        }
        false
    })
}

/// Splits on the commas that stand outside parentheses.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let separates = |c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        c == ',' && depth == 0
    };
    text.split(separates).map(str::trim).collect()
}

/// A note is set off by a space: `web/(shop)` has none.
fn without_note(item: &str) -> &str {
    item.split_once(" (").filter(|_| item.ends_with(')')).map_or(item, |(path, _)| path.trim_end())
}

fn without_full_stop(text: &str) -> &str {
    text.strip_suffix('.').filter(|rest| !rest.is_empty() && !rest.ends_with(['.', '/', ' '])).unwrap_or(text)
}

/// The path without a sentence's full stop, or the glob or Go pattern for all that is below it. Taken
/// literally, either would reserve a file that nobody changes.
fn meant<'a>(name: &'a str, exists: Exists<'_>) -> &'a str {
    let directory = ["/**/*", "/**", "/*", "/..."].iter().find_map(|all| name.strip_suffix(all));
    Some(directory.unwrap_or(without_full_stop(name))).filter(|short| *short == name || !exists(name)).unwrap_or(name)
}

fn is_transcript(path: &RepoPath, exists: Exists<'_>) -> bool {
    path.transcript_host().is_some_and(|host| !exists(host))
}

fn is_placeholder(text: &str) -> bool {
    PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::claim::testing::seeded;

    fn exists(path: &str) -> bool {
        ["Makefile", "docs", "my notes/a, b.md", "a:b"].contains(&path)
    }

    fn shown(paths: Result<Vec<RepoPath>, String>) -> String {
        paths.map_or_else(|why| why, |paths| paths.iter().map(RepoPath::as_str).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn found_at_drops_its_locator() {
        for (value, paths) in [
            ("src/a.rs:103", "src/a.rs"),
            ("src/a.rs:66-120", "src/a.rs"),
            ("src/a.rs:parse_all", "src/a.rs"),
            ("`./a.rs::Queue::push` (the loop, twice)", "a.rs"),
            ("src/a.rs#L3-L9", "src/a.rs"),
            ("src/a.rs:3,9, src/b.rs:1", "src/a.rs|src/b.rs"),
            ("docs/", "docs"),
            ("docs/**, src/a.rs.", "docs|src/a.rs"),
            ("Makefile:3", "Makefile"),
            ("my notes/a, b.md", "my notes/a, b.md"),
            ("a:b", "a:b"),
        ] {
            assert_eq!(shown(found_at(&[value.to_owned()], &exists)), paths);
        }
    }

    #[test]
    fn found_at_in_prose_gives_no_footprint() {
        let prose =
            ["git history", "review", "https://example.com/a.rs", "docs: the intro", "N/A", "v1.2", "a.rs and b.rs"];
        for value in prose.into_iter().chain(["src/a.rs, near the top", "/etc/hosts", "../a.rs", "src\\a.rs"]) {
            assert!(shown(found_at(&[value.to_owned()], &exists)).starts_with("has no path"), "{value}");
        }
    }

    #[test]
    fn a_packages_bullet_is_read_however_it_is_laid_out() {
        for (section, paths) in [
            (
                "- packages: src/relay (new, the uplink), web/(shop), src/net/,\n  docs/relay.md\n- tests: a, b",
                "src/relay|web/(shop)|src/net|docs/relay.md",
            ),
            ("```md\n- packages: wrong\n## Other\n```\n* **Packages:** `a b`, `c` (new)", "a b|c"),
            ("- packages: a/..., b/*, c/*.rs, `d` (new).", "a|b|c/*.rs|d"),
            ("- packages:\n  - a\n  - b (new)\n\nProse.", "a|b"),
        ] {
            assert_eq!(shown(packages(&format!("# Spec\n\n## Footprint\n\n{section}"), &exists)), paths);
        }
    }

    #[test]
    fn a_spec_without_a_footprint_says_what_is_missing() {
        for (body, why) in [
            ("~~~\n## Footprint\n- packages: a\n~~~", "no `## Footprint`"),
            ("## Footprint\n## Next\n- packages: a", "no `packages:`"),
            ("## Footprint\n- packages:\n- tests: a", "empty"),
            ("## Footprint\n- packages: (to be decided)", "empty"),
            ("## Footprint\n- packages: src, and whatever else", "prose"),
            ("## Footprint\n- packages: ../a", "outside"),
        ] {
            assert!(packages(body, &exists).unwrap_err().contains(why), "{body}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_gives_clean_paths_or_a_reason(text in "[-aé/.:,()`~#L* \n]{0,30}|.*") {
            let body = format!("## Footprint\n- packages: {text}");
            for path in [found_at(&[text], &exists), packages(&body, &exists)].into_iter().flatten().flatten() {
                prop_assert_eq!(RepoPath::clean(path.as_str()), Ok(path));
            }
        }
    }
}
