//! What keeps the manual usable: working links, short starting pages, and messages that can be looked up.

use regex::Regex;

use super::{all_pages, in_repository, page, pages_in};
use crate::layout::library;

/// Returns the anchor that a forge gives to each heading of a page.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_kept = |c: &char| c.is_alphanumeric() || *c == '-';
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for name in all_pages() {
        assert!(name == "README.md" || page("README.md").contains(&format!("({name})")), "{name}");
        for found in link.captures_iter(&page(&name)) {
            let here = in_repository(&name);
            let target = if found[1].is_empty() { here } else { here.with_file_name(&found[1]) };
            let text = std::fs::read(target).unwrap_or_else(|_| panic!("{name}: {}", &found[0]));
            let text = String::from_utf8_lossy(&text);
            let has_anchor = |anchor: regex::Match<'_>| anchors(&text).iter().any(|known| known == anchor.as_str());
            assert!(found.get(2).is_none_or(has_anchor), "{name}: {}", &found[0]);
        }
    }
}

#[test]
fn no_block_of_code_has_been_wrapped_like_prose() {
    let fence = Regex::new("^ *```[a-z]*$").unwrap();
    for name in all_pages() {
        for line in page(&name).lines().filter(|line| line.contains("```")) {
            assert!(fence.is_match(line), "{name}: {line}");
        }
    }
}

#[test]
fn the_manual_for_users_stays_short() {
    let pages =
        Vec::from_iter(pages_in("docs").iter().filter(|name| *name != "docs/commands.md").map(|name| page(name)));
    let words = pages.join("\n").split_whitespace().count();
    assert!(pages.len() <= 12 && words <= 14_000, "{} pages, {words} words", pages.len());
}

#[test]
fn each_message_in_the_troubleshooting_page_is_one_that_the_programs_have() {
    let source = String::from_iter(library().into_iter().map(|(_, _, text)| text));
    let page = page("docs/troubleshooting.md");
    let table = page.split("\n## ").nth(1).unwrap();
    let messages = Vec::from_iter(table.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0)));
    assert!(messages.len() > 10);
    for message in messages {
        assert!(source.contains(message), "{message}");
    }
}
