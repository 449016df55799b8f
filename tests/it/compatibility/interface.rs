//! Every command line, exit code, error code and JSON field in 0.1.0's manual is still there.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use super::{on_current, on_old, released};
use crate::fixtures::{DAY, file, intent, tombstone};
use crate::world::{OTHER_COPY, Person, World, issue};

fn old_page(name: &str) -> String {
    std::fs::read_to_string(released().join("source").join(name)).unwrap()
}

fn all(pattern: &str, text: &str) -> BTreeSet<String> {
    let found = BTreeSet::from_iter(Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()));
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

#[test]
#[ignore = "needs .ci/released"]
fn every_command_still_has_every_flag() {
    let person = World::empty("");
    let reference = old_page("docs/commands.md");
    for section in reference.split("\n## `git abcd").skip(1) {
        let (command, help) = section.split_once('`').unwrap();
        let now = person.origin.abcd(&format!("help {command}")).ok().stdout;
        let flags = r"(?m)^ +(?:-[a-zA-Z], )?(--[a-z-]+(?: <[A-Z]+>(?:\.\.\.)?)?)";
        assert!(all(flags, help).is_subset(&all(flags, &now)), "git abcd{command}:\n{now}");
    }
}

#[test]
#[ignore = "needs .ci/released"]
fn every_command_line_in_the_old_manual_is_still_understood() {
    let pages = ["agents", "commands", "everyday", "guarantees", "scripting", "settings", "setup"];
    let manual = pages.map(|page| old_page(&format!("docs/{page}.md"))).concat() + &old_page("README.md");
    // Outside a repository a line that is understood does nothing but say so.
    let world = World::empty("");
    let (old, current) = (on_old(&world.person("ann")).at(".."), world.person("bob").at(".."));
    let mut understood = 0;
    for line in all(r"git abcd ([^`&#|\n]+)", &manual) {
        let line = line.replace("<id>", "iss-1").replace("iss-N", "iss-1").replace("<path>...", "a");
        let Some(words) = shell_words::split(&line).ok().filter(|words| words[0] != "demo") else { continue };
        let line = format!("--json {}", shell_words::join(words));
        if old.abcd(&line).stdout.contains(r#""code": "no-repository""#) {
            assert_eq!(current.abcd(&line).exits(2).json()["code"], "no-repository", "{line}");
            understood += 1;
        }
    }
    assert!(understood > 40, "only {understood} lines were found");
}

/// Each field with its type, or with its value where that is one of a fixed few.
fn shape(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    const WORDS: [&str; 11] =
        ["act", "check", "code", "copy", "ended", "event", "released_by", "result", "stage", "state", "status"];
    let kind = match value {
        Value::Object(fields) => return fields.iter().for_each(|(key, v)| shape(v, &format!("{path}.{key}"), found)),
        Value::Array(items) => {
            items.iter().for_each(|item| shape(item, path, found));
            "list"
        }
        Value::String(word) if WORDS.contains(&path.rsplit('.').next().unwrap()) => word,
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "flag",
        Value::Null => "null",
    };
    found.insert(format!("{path} {kind}"));
}

/// Runs every command, and brings about every error that needs no race, fault or forge. Returns each line with its
/// exit code and the shape of its document.
fn tour(version: fn(&Person) -> Person) -> Vec<(String, i32, BTreeSet<String>)> {
    let world = World::new();
    file(&world, [issue(1, "src/a.rs", ""), issue(2, "src/b.rs", ""), issue(3, "c.rs", "blocked_by: [iss-2]\n")]);
    file(&world, intent(1, "relay", ""));
    world.land("Finish", &[(".abcd/work/issues/resolved/iss-4.md", "Done\n")]);
    world.hold("iss-5", "bob", OTHER_COPY, &["theirs"], 0, 60);
    world.hold("iss-6", "ann", OTHER_COPY, &["old", "kept"], 0, 60);
    world.hold("iss-7", "bob", OTHER_COPY, &["lapsed"], -90, -60);
    world.hold("iss-8", "bob", OTHER_COPY, &["closed"], -5, 60);
    world.forge("iss-9", "nonsense", 0);
    world.forge("iss-10", &tombstone("iss-10", "bob", OTHER_COPY, -8 * DAY, ""), -8 * DAY);
    world.land("Fixes #8", &[]);
    let ann = version(&world.person("ann"));
    let lines = [
        "install --dry-run",
        "install",
        "doctor",
        "peers",
        "",
        "iss-1",
        "iss-5",
        "reserve --holder",
        "reserve iss-20 iss-21 --footprint a",
        "reserve iss-20 --renew",
        "fence iss-20",
        "reserve iss-20 --release",
        "reserve iss-20 --release",
        "log iss-20",
        "log iss-8",
        "reserve iss-6 --footprint kept",
        "reserve iss-6 --take-over --footprint kept",
        "check theirs",
        "check --staged",
        "run iss-22 --footprint b -- true",
        "run iss-23 --footprint c -- false",
        "implement claim iss-24 --as one",
        "implement claim iss-24 --as other",
        "implement claim iss-24 --as one --release",
        "build next",
        "build next --start",
        "build next --start",
        "",
        "implement step",
        "implement step --land",
        "build itd-1 --release",
        "drain --dry-run",
        "drain -- true",
        "sweep --apply",
        "reserve iss-5 --footprint d",
        "reserve iss-25 --footprint theirs",
        "reserve iss-4 --footprint d",
        "fence iss-5",
        "reserve iss-5 --release",
        "reserve iss-25 --renew",
        "reserve iss-25",
        "reserve 25 --footprint d",
        "reserve iss-25 --footprint ../d",
        "reserve iss-25 --footprint d --lease 25h",
        "reserve iss-25 --unknown",
        &format!("reserve iss-25 --footprint {}", "long".repeat(1100)),
        "reserve iss-31 iss-32 iss-33 iss-34 iss-35 iss-36 iss-37 iss-38 iss-39 iss-40 --footprint e",
        "implement step iss-25",
        "preflight",
        "!git config abcd.preflight true",
        "preflight",
        "demo",
        "uninstall",
        "!git config abcd.timeout soon",
        "peers",
        "!git config --unset abcd.timeout && git config remote.origin.receivepack false",
        "reserve iss-25 --footprint d",
        "!git config --unset remote.origin.receivepack && git remote set-url origin /nowhere",
        "peers",
        "doctor",
        "!git config user.email ann@example.com && printf 'exit 1' >~/bin/gh && chmod +x ~/bin/gh",
        "reserve iss-25 --footprint d",
        "!git remote remove origin",
        "peers",
        "drain --dry-run",
    ];
    let run = |line: &&str| {
        if let Some(script) = line.strip_prefix('!') {
            ann.sh(script).ok();
            return None;
        }
        let (run, mut found) = (ann.abcd(&format!("--json {line}")), BTreeSet::new());
        shape(&run.json(), "", &mut found);
        Some(((*line).to_owned(), run.code, found))
    };
    lines.iter().filter_map(run).collect()
}

#[test]
#[ignore = "needs .ci/released"]
fn every_command_exits_as_it_did_and_its_document_has_every_field() {
    let (old, current) = (tour(on_old), tour(on_current));
    for ((line, old_exit, old), (_, exit, current)) in old.iter().zip(&current) {
        assert_eq!((exit, Vec::from_iter(old.difference(current))), (old_exit, Vec::new()), "git abcd {line}");
    }
    // The tour must leave out no field that the old manual names.
    let seen: BTreeSet<&str> =
        current.iter().flat_map(|(.., shape)| shape).flat_map(|field| field.split(['.', ' '])).collect();
    let scripting = old_page("docs/scripting.md");
    let tables = scripting.split_once("## Documents").unwrap().1;
    let cells: String = tables.lines().filter_map(|row| row.splitn(3, '|').nth(2)).collect();
    // Two words of prose, and values that the tour does not bring about. The current manual must still list them.
    let unseen = Vec::from_iter(all("`([a-z_-]+)`", &cells).into_iter().filter(|word| !seen.contains(word.as_str())));
    let rare = "--start build handed_back interrupted landing lost max not_landed opened opening unknown";
    assert_eq!(unseen.join(" "), rare);
    assert!(unseen.iter().all(|word| include_str!("../../../docs/scripting.md").contains(&format!("`{word}`"))));
}

/// The manual's own test holds its table to the programs.
#[test]
#[ignore = "needs .ci/released"]
fn every_error_code_keeps_its_exit() {
    let (old, current) = (old_page("docs/scripting.md"), include_str!("../../../docs/scripting.md"));
    let codes = crate::manual::error_codes(&old);
    assert!(codes.len() > 30 && codes.is_subset(&crate::manual::error_codes(current)));
}
