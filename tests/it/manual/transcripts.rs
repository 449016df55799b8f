//! Each page's `console` blocks, run by trycmd. The line `alice$ command` runs in her clone, on a terminal.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex::{Captures, Regex};

use super::{all_pages, in_repository, morning_time_zone, page};
use crate::world::{ABCD, World};

/// Rewrites each transcript of a page with `convert`, which is given the lines between the fences.
fn with_transcripts(page: &str, convert: impl Fn(&str) -> String) -> String {
    let block = Regex::new(r"(?s)```console\n(.*?)```").unwrap();
    block.replace_all(page, |found: &Captures<'_>| format!("```console\n{}```", convert(&found[1]))).into_owned()
}

/// Puts a page in trycmd's form. It has one prompt, and wants a blank line after the output of each command.
fn as_case(page: &str) -> String {
    let typed = Regex::new(r"(?m)^(alice|bob)\$ (.*)$").unwrap();
    let wrapped = |typed: &Captures<'_>| format!("\n$ on-terminal {} {}", &typed[1], shell_words::quote(&typed[2]));
    with_transcripts(page, |lines| format!("{}\n", typed.replace_all(lines, wrapped).trim_start()))
}

/// Undoes [`as_case`].
fn as_page(case: &str) -> String {
    let wrapped = Regex::new(r"(?m)\n\$ on-terminal (.*)$").unwrap();
    let typed = |wrapped: &Captures<'_>| shell_words::split(&wrapped[1]).unwrap().join("$ ");
    with_transcripts(case, |lines| {
        wrapped.replace_all(&format!("\n{}", lines.strip_suffix('\n').unwrap()), typed).into_owned()
    })
}

/// Runs a page's transcripts. The files that it shows, each under a line that has only its path, are on origin when its
/// story starts.
fn play(name: &str, wrapper: &Path) {
    let (world, page) = (World::new(), page(name));
    let shown = Regex::new(r"(?s)\n`(\.abcd/[^`]+)`\n\n```markdown\n(.*?)```").unwrap();
    let files: Vec<(&str, &str)> = shown.captures_iter(&page).map(|file| file.extract().1.into()).collect();
    world.land("Fill the ledger", &files);
    let people = ["alice", "bob"].map(|name| (name, world.person(name).with("NO_COLOR", "1")));
    let zone = morning_time_zone();
    for (name, person) in people {
        let person = person.with("TZ", &zone);
        // trycmd runs the commands of `page.md` in the directory `page.in`.
        world.origin.write(format!("../page.in/{name}.json"), &serde_json::json!((person.dir, person.env)).to_string());
    }

    let case = world.root.join("page.md");
    std::fs::write(&case, as_case(&page)).unwrap();
    trycmd::TestCases::new().register_bin("on-terminal", wrapper).case(&case).run();
    let played = as_page(&std::fs::read_to_string(&case).unwrap());
    if played != page {
        assert!(std::env::var_os("TRYCMD").is_some(), "{name} did not survive the way to trycmd's form and back");
        std::fs::write(in_repository(name), played).unwrap();
    }
}

/// Returns the program that gives a command a terminal. A plain `cargo test` has built it, but `--test it` has not.
fn built_wrapper() -> PathBuf {
    let programs = Path::new(ABCD).parent().unwrap();
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--quiet", "--offline", "--example", "on-terminal", "--target-dir"])
        .arg(programs.parent().unwrap());
    build.args(programs.ends_with("release").then_some("--release")).current_dir(in_repository(""));
    assert!(build.status().unwrap().success());
    programs.join("examples/on-terminal")
}

#[test]
fn every_transcript_is_what_the_programs_print() {
    let wrapper = built_wrapper();
    let names = Vec::from_iter(all_pages().into_iter().filter(|name| page(name).contains("```console\n")));
    assert!(names.len() >= 6, "{names:?}");
    for name in names {
        play(&name, &wrapper);
    }
}
