//! The manual: its transcripts, its pictures, its links and its table of error codes.
//!
//! With `TRYCMD=overwrite`, the transcripts and the pictures are rewritten from what the programs print.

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

fn pages_in(dir: &str) -> Vec<String> {
    let names = in_repository(dir).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| format!("{dir}/{}", name.display())).filter(|name| name.ends_with(".md")).collect()
}

/// Lists the README, the changelog and the pages under `docs/`.
fn all_pages() -> Vec<String> {
    [pages_in("docs"), pages_in("docs/dev"), ["README.md", "CHANGELOG.md"].map(str::to_owned).into()].concat()
}

/// Returns a value for `TZ` under which it is exactly 09:00 now, so that a story which takes less than a minute always
/// shows the same times.
fn morning_time_zone() -> String {
    let behind = i64::from(Utc::now().num_seconds_from_midnight()) - 9 * 3600;
    let (sign, seconds) = (if behind < 0 { '-' } else { '+' }, behind.abs());
    format!("DOC{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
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
    assert!(help.lines().count() <= 36 && help.lines().all(|line| line.len() <= 80), "{help}");
}
