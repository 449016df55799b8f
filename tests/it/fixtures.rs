//! What several areas share: ledgers, workers and signals.

use std::process::Child;

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sysinfo::{ProcessStatus, ProcessesToUpdate, System};

use crate::world::{Person, Run, World, claim_message, issue, time, wait_for};

pub const DAY: i64 = 24 * 60;

/// Sh that notes its process and stays until `dismiss`, or until a failed test's world is removed.
pub const LINGER: &str = "touch ~/stay; echo $$ >~/pid; while [ -e ~/stay ]; do sleep 0.05; done";

/// Sh that waits until the program that runs it, with its stderr in `~/said`, has seen its record finished.
pub const SEEN_FINISHED: &str =
    "n=0; until grep -q 'no longer renewed' ~/said; do [ $((n += 1)) -lt 3600 ] || exit 9; sleep 0.05; done";

/// A world with the open issues 1 to `last`, each found in a file of its own.
pub fn ledger(last: u32) -> World {
    let world = World::new();
    file(&world, (1..=last).map(|number| issue(number, &format!("src/f{number}.rs:10"), "")));
    world
}

pub fn file(world: &World, files: impl IntoIterator<Item = (String, String)>) {
    let files = Vec::from_iter(files);
    world.land("File issues", &Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
}

/// A person with the program `work`, which notes its record, runs `first`, and commits a fix.
pub fn worker(world: &World, name: &str, first: &str) -> Person {
    let person = world.person(name);
    let note = format!("echo $ABCD_RECORD >>'{}/worked'", world.root.display());
    let fix = "echo fixed >>\"$ABCD_FOOTPRINT\" && git add -A && git commit -q -m \"Mend $ABCD_RECORD\"";
    person.script(person.home.join("bin/work"), &format!("{note}\n{first}\n{fix}"));
    person
}

/// The record of each run of `work`, by anybody, sorted.
pub fn worked(world: &World) -> Vec<String> {
    sorted(world.origin.read_so_far("../worked").lines())
}

/// The record of each lane on origin, sorted.
pub fn published(world: &World) -> Vec<String> {
    let runs = world.origin.git("for-each-ref --format=%(refname:lstrip=3) refs/heads/build");
    sorted(runs.lines().map(|run| run.rsplit_once('-').unwrap().0))
}

pub fn sorted(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    items.sort();
    items
}

/// The text under `key` in each row.
pub fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row.pointer(&format!("/{key}")).unwrap().as_str().unwrap()).collect()
}

pub fn is_handed_back(world: &World, record: &str) -> bool {
    !world.trailers(record, "Abcd-Handed-Back").is_empty()
}

/// The message of a tombstone over a hold of an hour, with more trailers.
pub fn tombstone(record: &str, holder: &str, copy: &str, released: i64, more: &str) -> String {
    let hold = claim_message(record, holder, copy, &["src/a.rs"], released - 60, released);
    let (start, at) = (&hold[..hold.find("Abcd-Expires-At").unwrap()], time(released));
    let start = start.replace("abcd reservation:", "abcd reservation released:");
    format!("{start}Abcd-Expires-At: {at}\nAbcd-Released-At: {at}\n{more}Assisted-by: abcd:dev\n")
}

/// Waits until a process has written its id to this file in the person's home.
pub fn noted(person: &Person, name: &str) -> u32 {
    let read = || person.read_so_far(person.home.join(name));
    wait_for("the command starts", || read().ends_with('\n'));
    read().trim().parse().unwrap()
}

/// Lets a command that lingers go on.
pub fn dismiss(person: &Person) {
    std::fs::remove_file(person.home.join("stay")).unwrap();
}

#[cfg(unix)]
pub fn send(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

#[cfg(unix)]
pub fn stop(child: Child, signal: Signal) -> Run {
    send(child.id(), signal);
    Run::of(child)
}

pub fn is_running(pid: u32) -> bool {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
}

/// The names, modes, link targets and contents of the hooks, and the config file.
pub fn hooks_and_config(person: &Person) -> String {
    let list =
        r#"for f in hooks config hooks/*; do ls -ld "$f" | cut -c1-10; echo "$f"; readlink "$f"; cksum <"$f"; done"#;
    person.at(".git").sh(&format!("{{ {list}; }} 2>/dev/null; cat config")).ok().stdout
}

/// A planned intent, with more lines of front matter, and its spec.
pub fn intent(number: u32, packages: &str, more: &str) -> [(String, String); 2] {
    [
        (
            format!(".abcd/development/intents/planned/itd-{number}-slug.md"),
            format!("---\nspec_id: spc-{number}\n{more}---\n\n# Title of intent {number}\n"),
        ),
        (
            format!(".abcd/development/specs/open/spc-{number}-slug.md"),
            format!("---\nintent: itd-{number}\n---\n\n## Footprint\n\n- packages: {packages}\n- tests: some\n"),
        ),
    ]
}

/// A clone in which `install` has run.
pub fn hooked(world: &World, name: &str) -> Person {
    let person = world.person(name);
    person.abcd("install").ok();
    person
}

/// A commit with no files, as a reservation is.
pub fn empty_commit(person: &Person, parent: Option<&str>, message: &str) -> String {
    let parent = parent.map(|id| format!("-p {id}")).unwrap_or_default();
    person.git(&format!("commit-tree {} {parent} -m {message}", person.git("mktree")))
}

/// A world with two people in it.
pub fn pair() -> (World, Person, Person) {
    let world = World::new();
    let (pat, quinn) = (world.person("pat"), world.person("quinn"));
    (world, pat, quinn)
}

pub fn alone() -> (World, Person) {
    let world = World::new();
    let pat = world.person("pat");
    (world, pat)
}

/// Runs a command that must end with `exit` and leave origin as it was.
#[track_caller]
pub fn refused(world: &World, person: &Person, line: &str, exit: i32) -> Run {
    let before = world.refs();
    let run = person.abcd(line).exits(exit);
    assert_eq!(world.refs(), before, "`{line}` pushed");
    run
}

/// A record's row in `peers`.
#[track_caller]
pub fn row(person: &Person, record: &str) -> Value {
    let listing = person.abcd("peers --json").ok().json();
    listing["reservations"].as_array().unwrap().iter().find(|row| row["record"] == record).unwrap().clone()
}

pub fn user_settings(person: &Person, json: &str) {
    person.write(person.home.join(".abcd.noindex/config.json"), json);
}

pub fn expiry(world: &World, record: &str) -> String {
    world.trailers(record, "Abcd-Expires-At").remove(0)
}

/// The expiry as a message gives it. It must be no more than a day away.
pub fn shown_expiry(world: &World, record: &str) -> String {
    let time = chrono::DateTime::parse_from_rfc3339(&expiry(world, record)).unwrap();
    let day = match time.date_naive().cmp(&chrono::Utc::now().date_naive()) {
        std::cmp::Ordering::Less => "yesterday ",
        std::cmp::Ordering::Equal => "",
        std::cmp::Ordering::Greater => "tomorrow ",
    };
    format!("{day}{}", time.format("%H:%M"))
}

/// Asserts that exactly these checks fail, and returns what the first of them says.
#[track_caller]
pub fn finds(person: &Person, expected: &[&str]) -> String {
    let report = person.abcd("doctor --json").exits(i32::from(!expected.is_empty())).json();
    let failed: Vec<_> = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false).collect();
    assert_eq!(failed.iter().map(|check| check["check"].as_str().unwrap()).collect::<Vec<_>>(), expected, "{report}");
    assert!(failed.iter().all(|check| check["fix"].is_string()));
    failed.first().map(ToString::to_string).unwrap_or_default()
}

pub fn is_stopped(pid: u32) -> bool {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() == ProcessStatus::Stop)
}

/// Sh that notes its process in `~/hung`, and hangs for as long as the world lasts or until `~/hang` is removed.
pub const HANG: &str = "{ echo $$ >~/hung; while [ -e ~/hang ]; do sleep 0.05; done; }";

/// `.ci/run` puts a git that has hooks in config on PATH, under a name of its own.
pub fn with_newest_git(person: Person) -> Person {
    person.script(person.home.join("bin/git"), "exec newest-git \"$@\"");
    person
}
