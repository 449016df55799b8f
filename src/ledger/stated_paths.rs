//! Finding the paths that a ledger file states: an issue's `found_at`, and a spec's `packages:` bullet.
//!
//! People write these freely, so a value may have a line number or a note, or be prose that names no path at all. Every
//! error here completes the sentence "the file ...".

use super::code_blocks::CodeBlocks;
use crate::claim::data::path::{RepoPath, distinct};
use crate::text::excerpt;

/// Says whether a path is on the default branch. This settles doubtful text, such as a file name with a comma in it.
type Exists<'a> = &'a dyn Fn(&str) -> bool;

/// What people write where they have nothing to say.
const PLACEHOLDERS: [&str; 7] = ["", "none", "n/a", "tbd", "todo", "unknown", "-"];
/// The endings of globs and Go patterns that mean everything below a directory.
const WHOLE_DIRECTORY_ENDINGS: [&str; 4] = ["/**/*", "/**", "/*", "/..."];

/// Returns the paths in the values of an issue's `found_at`.
///
/// If any item is prose, the whole result is an error. Reserving only some of the paths would protect less than it
/// seemed to.
pub fn found_at(values: &[String], exists: Exists<'_>) -> Result<Vec<RepoPath>, String> {
    let mut paths = Vec::new();
    for value in values {
        let items = if exists(value) { vec![value.as_str()] } else { split_items(value) };
        for (index, item) in items.into_iter().enumerate() {
            // In `a.rs:3,9`, the 9 is another line of that file. A number with no path before it is prose.
            let is_line_number = item.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            if index > 0 && is_line_number {
                continue;
            }
            match found_at_path(item, exists) {
                Some(path) => paths.push(path),
                None => return Err(format!("has no path in found_at ({})", excerpt(value))),
            }
        }
    }
    if paths.is_empty() { Err("has no found_at".to_owned()) } else { Ok(distinct(paths)) }
}

/// Returns the path in one item of `found_at`, such as `src/a.rs:103 (the loop)`. Returns `None` for prose.
fn found_at_path(item: &str, exists: Exists<'_>) -> Option<RepoPath> {
    let text = if exists(item) { item.to_owned() } else { without_note(item).replace('`', "") };
    let (name, locator) = split_locator(&text, exists);
    let path = RepoPath::clean(intended_path(name, exists)).ok()?;
    let is_link = text.contains("://") || is_transcript_link(&path, exists);
    let is_sentence = locator.contains(char::is_whitespace);
    let is_outside_repository = name.starts_with(['/', '~']);
    if is_link || is_sentence || is_outside_repository {
        return None;
    }
    (looks_like_path(name) || exists(path.as_str())).then_some(path)
}

/// Splits text into a file's name and the place in that file, such as `:103`, `::Queue::push` or `#L3-L9`. The place
/// is empty if there is none, or if the whole text names a file that exists.
fn split_locator<'a>(text: &'a str, exists: Exists<'_>) -> (&'a str, &'a str) {
    let locator_start = [":", "#L"].into_iter().filter_map(|mark| text.find(mark)).min();
    match locator_start {
        Some(start) if !exists(text) => text.split_at(start),
        _ => (text, ""),
    }
}

/// Whether `name` can be taken for a path even if no such file exists. `src/new` and `a.rs` can; `review`, `v1.2` and
/// `N/A` cannot.
fn looks_like_path(name: &str) -> bool {
    let is_one_word = name.contains(char::is_alphabetic) && !name.contains(' ') && !is_placeholder(name);
    let has_extension = name.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
    is_one_word && (name.contains('/') || has_extension)
}

/// Returns the paths in the `packages:` bullet under a spec's `## Footprint` heading.
pub fn packages(body: &str, exists: Exists<'_>) -> Result<Vec<RepoPath>, String> {
    let bullet = packages_bullet(body)?;
    let mut paths = Vec::new();
    for item in split_items(without_full_stop(bullet.trim_end())) {
        match package_path(item, exists) {
            Ok(Some(path)) => paths.push(path),
            Ok(None) => {}
            Err(why) => return Err(format!("has {} in its `packages:` bullet, which {why}", excerpt(item))),
        }
    }
    if paths.is_empty() { Err("has an empty `packages:` bullet".to_owned()) } else { Ok(distinct(paths)) }
}

/// Returns the path in one item of the `packages:` bullet, or `None` for a placeholder such as `(to be decided)`. The
/// error says what is wrong with the item.
fn package_path(item: &str, exists: Exists<'_>) -> Result<Option<RepoPath>, &'static str> {
    let text = without_note(item);
    let name = text.trim_matches('`');
    let is_only_a_note = name.starts_with('(') && name.ends_with(')') && !exists(name);
    if is_placeholder(name) || is_only_a_note {
        return Ok(None);
    }
    let path = RepoPath::clean(intended_path(name, exists))?;
    if is_transcript_link(&path, exists) {
        return Err("is a link");
    }
    let is_in_backticks = text.starts_with('`') && text.ends_with('`');
    let is_several_words = name.contains(' ') && !is_in_backticks && !exists(path.as_str());
    if name.contains('`') || is_several_words {
        return Err("is prose and no path");
    }
    Ok(Some(path))
}

/// Returns the text after `packages:`, joined with its continuation lines. Each bullet that is nested under it becomes
/// one more comma-separated item.
fn packages_bullet(body: &str) -> Result<String, String> {
    let starts_section =
        |line: &str| line.starts_with("##") && line.trim_matches(['#', ' ', '\t']).eq_ignore_ascii_case("footprint");
    let ends_section = |line: &str| line.starts_with("# ") || line.starts_with("## ");
    let mut lines = lines_outside_code_blocks(body).into_iter();
    lines.find(|line| starts_section(line)).ok_or("has no `## Footprint` section")?;
    let mut section = lines.take_while(|line| !ends_section(line));

    let (first_line, first_items) = section
        .find_map(|line| Some((line, after_packages_label(line)?)))
        .ok_or("has no `packages:` bullet under `## Footprint`")?;
    let mut text = first_items.to_owned();
    for line in section.filter(|line| !line.trim().is_empty()) {
        if indent(line) <= indent(first_line) {
            break;
        }
        if let Some(item) = bullet_text(line) {
            text.push(',');
            text.push_str(item);
        } else {
            text.push(' ');
            text.push_str(line.trim());
        }
    }
    Ok(text)
}

/// Returns the rest of a line such as `- packages: a, b` or `* **Packages:** a, b`, and `None` for any other line.
fn after_packages_label(line: &str) -> Option<&str> {
    let (label, rest) = bullet_text(line)?.split_once(':')?;
    if !label.trim_matches(['*', '_', '`', ' ']).eq_ignore_ascii_case("packages") {
        return None;
    }
    Some(rest.strip_prefix("**").unwrap_or(rest))
}

/// Returns the text of a Markdown bullet, or `None` if the line is not a bullet.
fn bullet_text(line: &str) -> Option<&str> {
    line.trim().strip_prefix(['-', '*', '+'])?.strip_prefix([' ', '\t'])
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Lists the lines that are not part of a fenced code block, so that an example in a spec is not read as its paths.
fn lines_outside_code_blocks(body: &str) -> Vec<&str> {
    let mut blocks = CodeBlocks::default();
    body.lines().filter(|line| blocks.is_prose(line)).collect()
}

/// Splits on the commas that are outside parentheses, so that `a (new, small), b` has two items.
fn split_items(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |c: char| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).collect()
}

/// Removes a note in parentheses, as in `src/relay (new)`. A note follows a space, so `web/(shop)` stays whole.
fn without_note(item: &str) -> &str {
    match item.split_once(" (") {
        Some((path, _)) if item.ends_with(')') => path.trim_end(),
        _ => item,
    }
}

/// Removes the full stop that ends a sentence. A dot that is part of a path, as in `.` or `a/...`, stays.
fn without_full_stop(text: &str) -> &str {
    match text.strip_suffix('.') {
        Some(rest) if !rest.is_empty() && !rest.ends_with(['.', '/', ' ']) => rest,
        _ => text,
    }
}

/// Returns the path that the writer meant: `docs` for `docs/**`, and `a.rs` for `a.rs.` at the end of a sentence.
///
/// Taken literally, either would reserve a file that nobody changes. A name that really exists is kept as it is.
fn intended_path<'a>(name: &'a str, exists: Exists<'_>) -> &'a str {
    let directory = WHOLE_DIRECTORY_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
    let shortened = directory.unwrap_or(without_full_stop(name));
    if shortened != name && exists(name) { name } else { shortened }
}

/// Whether `path` is really a link to an agent's transcript, written without its `https://`.
fn is_transcript_link(path: &RepoPath, exists: Exists<'_>) -> bool {
    path.transcript_host().is_some_and(|host| !exists(host))
}

fn is_placeholder(text: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text))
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
