//! Playing each page's `console` blocks on a terminal. The line `alice$ command` runs in her clone.

use regex::Regex;

use super::{all_pages, assert_is_current, morning_time_zone, page};
use crate::terminal::on_terminal;
use crate::world::World;

/// Returns the page with fresh output under each command. The files that it shows, each under a line that has only its
/// path, are on origin when its story starts.
fn played(page: &str) -> String {
    let world = World::new();
    let shown = Regex::new(r"(?s)\n`(\.abcd/[^`]+)`\n\n```markdown\n(.*?)```").unwrap();
    let files: Vec<(&str, &str)> = shown.captures_iter(page).map(|file| file.extract().1.into()).collect();
    world.land("Fill the ledger", &files);
    let zone = morning_time_zone();
    let people = ["alice", "bob"].map(|name| (name, world.person(name).with("TZ", &zone)));

    let mut played = String::new();
    let mut is_transcript = false;
    for line in page.lines() {
        is_transcript &= line != "```";
        let typed =
            people.iter().find_map(|(name, person)| Some((person, line.strip_prefix(name)?.strip_prefix("$ ")?)));
        if !is_transcript || typed.is_some() {
            played += &format!("{line}\n");
        }
        if let Some((person, command)) = typed.filter(|_| is_transcript) {
            let run = on_terminal(person, 100, command);
            played += &run.stdout;
            if run.code != 0 {
                played += &format!("(exit {})\n", run.code);
            }
        }
        is_transcript |= line == "```console";
    }
    played
}

#[test]
fn every_transcript_is_what_the_programs_print() {
    let names = Vec::from_iter(all_pages().into_iter().filter(|name| page(name).contains("```console\n")));
    assert!(names.len() >= 10, "{names:?}");
    for name in names {
        assert_is_current(&name, &played(&page(&name)));
    }
}
