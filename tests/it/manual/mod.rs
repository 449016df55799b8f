//! The manual: its transcripts, its pictures, its links and its table of error codes.
//!
//! With `UPDATE_DOCS` set, the transcripts and the pictures are rewritten from what the programs print.

mod pictures;
mod structure;
mod transcripts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::{Timelike, Utc};
use regex::Regex;

use crate::world::World;

fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn page(name: &str) -> String {
    std::fs::read_to_string(in_repository(name)).unwrap()
}

/// Lists the README and the pages under `docs/`.
fn all_pages() -> Vec<String> {
    let names = in_repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let pages = names.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
    pages.chain(["README.md".to_owned()]).collect()
}

/// Returns a value for `TZ` under which it is 09:00 now, so that no example runs into tomorrow.
fn morning_time_zone() -> String {
    let minutes_behind = i64::from(Utc::now().num_seconds_from_midnight() / 60) - 9 * 60;
    let sign = if minutes_behind < 0 { '-' } else { '+' };
    format!("DOC{sign}{}:{:02}", minutes_behind.abs() / 60, minutes_behind.abs() % 60)
}

/// Asserts that the file `name` has this content, apart from times, ages, commit ids and the names of lanes.
#[track_caller]
fn assert_is_current(name: &str, content: &str) {
    let varying = [
        r"[0-9]{4}-[0-9][0-9]-[0-9][0-9]T[0-9:]{8}Z",
        r"[0-9][0-9]:[0-9][0-9]",
        r"(?-u:\b)[0-9]+[smhd]( [0-9]+[mh])?(?-u:\b)",
        r"(?-u:\b)[0-9a-f]{8}([0-9a-f]{4}|[0-9a-f]{32})?(?-u:\b)",
    ];
    let varying = Regex::new(&varying.join("|")).unwrap();
    let lines = |text: &str| Vec::from_iter(varying.replace_all(text, "..").lines().map(str::to_owned));
    let stored = lines(&std::fs::read_to_string(in_repository(name)).unwrap_or_default());
    let current = lines(content);
    if stored != current && std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(in_repository(name), content).unwrap();
    }
    let difference = stored.iter().zip(&current).find(|(stored, current)| stored != current);
    assert!(stored == current, "{name} is out of date; run `UPDATE_DOCS=1 cargo test manual`\n{difference:#?}");
}

/// Each code in a page's table of errors, with its exit.
pub fn error_codes(page: &str) -> BTreeSet<(String, char)> {
    let rows = Regex::new(r"(?m)^\| ([23]) \| (`[^|]+)\|").unwrap();
    let codes = |row: regex::Captures<'_>| {
        let exit = row[1].chars().next().unwrap();
        Vec::from_iter(row[2].split(',').map(|code| (code.trim_matches([' ', '`']).to_owned(), exit)))
    };
    rows.captures_iter(page).flat_map(codes).collect()
}

#[test]
fn the_manual_lists_every_error_code_with_its_exit() {
    let source = page("src/error.rs");
    let between = |start, end| source.split(start).nth(1).unwrap().split(end).next().unwrap();
    let (variants, backing_off) = (between("enum Code {", "}"), between("fn exit(", "=> 3"));
    let inner_capital = Regex::new(r"(?-u:\B)[A-Z]").unwrap();
    let code = |variant: &str| {
        let exit =
            if backing_off.split_whitespace().any(|word| word == format!("Self::{variant}")) { '3' } else { '2' };
        (inner_capital.replace_all(variant, "-$0").to_lowercase(), exit)
    };
    let codes = variants.split(',').map(str::trim).filter(|variant| !variant.is_empty()).map(code);
    assert_eq!(BTreeSet::from_iter(codes), error_codes(&page("docs/scripting.md")));
}

#[test]
fn the_short_help_fits_one_screen() {
    let help = World::new().person("alice").abcd("-h").ok().stdout;
    assert!(help.lines().count() <= 42 && help.lines().all(|line| line.len() <= 80), "{help}");
}
