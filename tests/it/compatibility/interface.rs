//! Every command line, exit code, error code and JSON field in each release's manual is still there.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use super::{CURRENT, RELEASES, V0_1, V0_2, V0_3, Version};
use crate::fixtures::{DAY, column, file, intent, tombstone};
use crate::world::{OTHER_COPY, Person, World, issue};

fn all(pattern: &str, text: &str) -> BTreeSet<String> {
    let found = BTreeSet::from_iter(Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()));
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

#[test]
#[ignore = "needs .ci/released"]
fn every_command_still_has_every_flag() {
    let person = World::empty("");
    let reference = RELEASES.map(|release| release.page("docs/commands.md")).concat();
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
    RELEASES.into_iter().for_each(assert_manual_is_understood);
}

fn assert_manual_is_understood(release: Version) {
    let pages = release.built_in().join("source/docs").read_dir().unwrap();
    let pages = pages.map(|page| page.unwrap().path()).filter(|path| path.is_file());
    let pages = pages.map(|path| std::fs::read_to_string(path).unwrap());
    let manual = String::from_iter(pages) + &release.page("README.md");
    // Outside a repository a line that is understood does nothing but say so.
    let world = World::empty("");
    let (old, current) = (release.of(&world.person("ann")).at(".."), world.person("bob").at(".."));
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
pub fn shape(value: &Value, path: &str, found: &mut BTreeSet<String>) {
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
fn tour(version: Version) -> Vec<Stop> {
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
    let ann = version.of(&world.person("ann"));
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
        // Doing nothing has counted as a failure since 0.4.0, as the changelog says.
        if version == CURRENT { "drain --no-require-commit -- true" } else { "drain -- true" },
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
    visit(&ann, &lines)
}

/// A command line, its exit code and the shape of its document.
type Stop = (String, i32, BTreeSet<String>);

/// Runs each line with `--json`. A line that starts with `!` is a shell script that sets the next ones up.
fn visit(person: &Person, lines: &[&str]) -> Vec<Stop> {
    let run = |line: &&str| {
        if let Some(script) = line.strip_prefix('!') {
            person.sh(script).ok();
            return None;
        }
        let run = person.abcd(&format!("--json {line}"));
        let mut found = BTreeSet::new();
        shape(&run.json(), "", &mut found);
        Some(((*line).to_owned(), run.code, found))
    };
    lines.iter().filter_map(run).collect()
}

#[track_caller]
fn assert_nothing_is_lost(old: &[Stop], current: &[Stop]) {
    for ((line, old_exit, old), (_, exit, current)) in old.iter().zip(current) {
        assert_eq!((exit, Vec::from_iter(old.difference(current))), (old_exit, Vec::new()), "git abcd {line}");
    }
}

/// Runs the commands and flags that 0.2.0 added.
fn tour_of_branches(version: Version) -> Vec<Stop> {
    let world = World::new();
    let bob = version.of(&world.person("bob"));
    bob.git("switch -qc PROJ-1-theirs");
    bob.commit("src/a.rs", "bob\n");
    bob.sh("git abcd reserve --note 'a note' && git push -q origin HEAD").ok();
    let lines = [
        "settings",
        "install --team --agent claude --dry-run",
        "uninstall --agent claude --dry-run",
        "!git switch -qc PROJ-2-ours && echo ann >src/a.rs && echo ann >src/b.rs",
        "reserve",
        "",
        "check --changed",
        "conflicts",
        "reserve --allow-overlap --note hotfix",
        "",
        "log",
        "reserve --add docs --drop src/b.rs",
        "!git commit -qam Work && git push -q origin HEAD",
        "check --range origin/main...HEAD --branch PROJ-2-ours",
        "fence",
        "reserve --renew --all",
        "reserve --hand-to carol@example.com",
        "peers",
        "reserve PROJ-2 --take-over",
        "merged PROJ-1-theirs",
        "run -- true",
        "reserve --release --all",
        "drain --retry",
    ];
    visit(&version.of(&world.person("ann")), &lines)
}

#[test]
#[ignore = "needs .ci/released"]
fn the_commands_that_came_with_0_2_exit_as_they_did_and_their_documents_have_every_field() {
    let current = tour_of_branches(CURRENT);
    for release in [V0_2, V0_3] {
        assert_nothing_is_lost(&tour_of_branches(release), &current);
    }
}

/// Runs the commands and flags that 0.3.0 added, and lists its settings.
fn tour_of_work_in_flight(version: Version) -> (Vec<Stop>, BTreeSet<String>) {
    let world = World::new();
    let bob = world.person("bob");
    bob.git("switch -qc PROJ-1-theirs");
    bob.commit("src/a.rs", "bob\n");
    bob.git("push -q origin HEAD HEAD:refs/pull/1/head");
    let ann = version.of(&world.person("ann"));
    let lines = [
        // This now counts local work too, so it exits as it did only where there is none.
        "conflicts --all --pull-requests",
        "!git switch -qc PROJ-2-ours && echo ann >src/a.rs",
        "conflicts --diff",
        "conflicts --offline",
        "peers --pull-requests",
        "reserve",
        "reserve PROJ-1 --footprint x",
        "check src/a.rs",
        "renew --lease 3h",
        "PROJ-2",
        "",
        "release --all",
    ];
    let settings = ann.abcd("settings --json").ok().json();
    (visit(&ann, &lines), column(&settings["settings"], "key").into_iter().map(str::to_owned).collect())
}

#[test]
#[ignore = "needs .ci/released"]
fn the_commands_and_settings_that_came_with_0_3_are_all_still_there() {
    let [(old, old_keys), (current, keys)] = [V0_3, CURRENT].map(tour_of_work_in_flight);
    assert_nothing_is_lost(&old, &current);
    assert!(old_keys.len() > 25 && old_keys.is_subset(&keys));
}

#[test]
#[ignore = "needs .ci/released"]
fn every_command_exits_as_it_did_and_its_document_has_every_field() {
    let current = tour(CURRENT);
    for release in RELEASES {
        assert_nothing_is_lost(&tour(release), &current);
    }
    // The tour must leave out no field that the old manual names.
    let seen: BTreeSet<&str> =
        current.iter().flat_map(|(.., shape)| shape).flat_map(|field| field.split(['.', ' '])).collect();
    let scripting = V0_1.page("docs/scripting.md");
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
    let current = crate::manual::error_codes(include_str!("../../../docs/scripting.md"));
    for release in RELEASES {
        let page = release.page("docs/scripting.md");
        let codes = crate::manual::error_codes(&page);
        assert!(codes.len() > 30 && codes.is_subset(&current));
    }
}
