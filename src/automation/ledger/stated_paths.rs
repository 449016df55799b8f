//! Finding the paths that a ledger file states: an issue's `found_at`, and a spec's `packages:` bullet.
//!
//! People write these freely, so a value may have a line number or a note, or be prose that names no path at all. Every
//! error here completes the sentence "the file ...".

use super::code_blocks::CodeBlocks;
use crate::rules::data::path::{RepoPath, distinct};
use crate::text::excerpt;

/// Says whether a path is on the default branch. This settles doubtful text, such as a file name with a comma in it.
type Exists<'a> = &'a dyn Fn(&str) -> bool;

/// What people write where they have nothing to say.
const PLACEHOLDERS: [&str; 7] = ["", "none", "n/a", "tbd", "todo", "unknown", "-"];
/// Why a pattern such as `*.rs` cannot be reserved.
const NO_DIRECTORY: &str = "is a pattern that names no directory";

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
                None if is_pattern(item) && !item.contains('/') => {
                    return Err(format!("has {} in found_at, which {NO_DIRECTORY}", excerpt(item)));
                }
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
    let path = intended_path(name, exists).ok()?;
    let is_link = text.contains("://") || is_transcript_link(&path, exists);
    let is_sentence = locator.contains(|c: char| c.is_whitespace() || c == ';');
    let is_outside_repository = name.starts_with(['/', '~']);
    if is_link || is_sentence || is_outside_repository {
        return None;
    }
    (looks_like_path(name) || (exists(path.as_str()) && !is_pattern(name))).then_some(path)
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

/// Returns the paths in every `packages:` bullet under a spec's `## Footprint` heading.
pub fn packages(body: &str, exists: Exists<'_>) -> Result<Vec<RepoPath>, String> {
    let bullets = packages_bullets(body)?;
    let mut paths = Vec::new();
    for item in bullets.iter().flat_map(|bullet| split_items(without_full_stop(bullet.trim_end()))) {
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
    let path = intended_path(name, exists)?;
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

/// Returns the text after each `packages:`, joined with its continuation lines. Each bullet that is nested under one
/// becomes one more comma-separated item.
fn packages_bullets(body: &str) -> Result<Vec<String>, String> {
    let mut bullets: Vec<String> = Vec::new();
    // The indent of the `packages:` bullet that the next line may continue.
    let mut open_indent = None;
    let mut follows_blank_line = false;
    for line in footprint_lines(body).ok_or("has no `## Footprint` section")? {
        if line.trim().is_empty() {
            follows_blank_line = true;
            continue;
        }
        let is_nested = open_indent.is_some_and(|open| indent(line) > open);
        // In Markdown, a line of plain text continues the bullet just above it even if it is not indented.
        let is_lazy = open_indent.is_some() && !follows_blank_line && !line.starts_with('#');
        follows_blank_line = false;
        match (after_packages_label(line), bullet_text(line), bullets.last_mut()) {
            (Some(items), ..) => {
                open_indent = Some(indent(line));
                bullets.push(items.to_owned());
            }
            (None, Some(item), Some(bullet)) if is_nested => *bullet += &format!(",{item}"),
            (None, None, Some(bullet)) if is_nested || is_lazy => *bullet += &format!(" {}", line.trim()),
            _ => open_indent = None,
        }
    }
    if bullets.is_empty() { Err("has no `packages:` bullet under `## Footprint`".to_owned()) } else { Ok(bullets) }
}

/// Lists the lines of every `## Footprint` section, or returns `None` if there is no such section. Fenced code is left
/// out, so that an example in a spec is not read as its paths.
fn footprint_lines(body: &str) -> Option<Vec<&str>> {
    let mut blocks = CodeBlocks::default();
    let mut lines: Option<Vec<&str>> = None;
    let mut is_inside = false;
    for line in body.lines().filter(|line| blocks.is_prose(line)) {
        if line.starts_with("##") && line.trim_matches(['#', ' ', '\t']).eq_ignore_ascii_case("footprint") {
            is_inside = true;
        } else if line.starts_with("# ") || line.starts_with("## ") {
            is_inside = false;
        }
        if is_inside {
            lines.get_or_insert_default().push(line);
        }
    }
    lines
}

/// Returns the rest of a line such as `- packages: a, b` or `* **Packages:** a, b`, and `None` for any other line.
fn after_packages_label(line: &str) -> Option<&str> {
    let (label, rest) = bullet_text(line)?.split_once(':')?;
    if !label.trim_matches(['*', '_', '`', ' ']).eq_ignore_ascii_case("packages") {
        return None;
    }
    Some(rest.strip_prefix("**").unwrap_or(rest))
}

/// Returns the text of an item in a Markdown list, or `None` if the line starts no item.
fn bullet_text(line: &str) -> Option<&str> {
    let line = line.trim();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] = if after_number.len() < line.len() { &['.', ')'] } else { &['-', '*', '+'] };
    after_number.strip_prefix(markers)?.strip_prefix([' ', '\t'])
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Splits on the commas that are outside parentheses and braces, so that `a (new, small), b` has two items.
fn split_items(text: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |c: char| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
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

/// Returns the path that the writer meant: `a.rs` for `a.rs.` at the end of a sentence, and for a pattern such as
/// `src/*.rs` the directory that has all its matches.
///
/// Taken literally, either would reserve a file that nobody changes. A name that really exists is kept as it is.
fn intended_path(name: &str, exists: Exists<'_>) -> Result<RepoPath, &'static str> {
    if exists(name) {
        return RepoPath::clean(name);
    }
    let segments: Vec<&str> = without_full_stop(name).split('/').collect();
    let literal = match segments.iter().position(|segment| is_pattern(segment)) {
        Some(0) => return Err(NO_DIRECTORY),
        Some(first_pattern) => segments[..first_pattern].join("/"),
        None => segments.join("/"),
    };
    if literal.split_once(';').is_some_and(|(first, _)| exists(first)) {
        return Err("has a semicolon where a comma should separate paths");
    }
    RepoPath::clean(&literal)
}

/// Whether `text` is a glob, or Go's `...`. Square brackets do not count, because web frameworks name files with them.
fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?']) || (text.contains('{') && text.contains(',')) || text == "..."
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
    use crate::rules::testing::seeded;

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
            ("src/*.rs, web/**/x.ts:3, lib/{a,b}.rs, app/[id].tsx", "src|web|lib|app/[id].tsx"),
            ("*.rs", r#"has "*.rs" in found_at, which is a pattern that names no directory"#),
            ("Makefile:3", "Makefile"),
            ("my notes/a, b.md", "my notes/a, b.md"),
            ("a:b", "a:b"),
        ] {
            assert_eq!(shown(found_at(&[value.to_owned()], &exists)), paths);
        }
    }

    #[test]
    fn found_at_in_prose_gives_no_footprint() {
        let prose = [
            "git history",
            "review",
            "https://example.com/a.rs",
            "docs: the intro",
            "N/A",
            "v1.2",
            "a.rs and b.rs",
            "docs;b.rs",
            "a.rs:3;b.rs:4",
        ];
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
            ("- packages: a/..., b/*, c/*.rs, `d` (new).", "a|b|c|d"),
            (
                "- packages: a\n- tests: x\n- packages: b,\nc\n\n## Next\n- packages: x\n## Footprint\n1. packages: d",
                "a|b|c|d",
            ),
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
            ("## Footprint\n- packages: a, **/b", "names no directory"),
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
