//! The hook, the remote helper and the installer.

mod doctor;
mod fetching;
mod helper;
mod install;
mod malformed;
mod managers;
mod own_hooks;
mod packaging;
mod preflight;
mod rules;

use crate::fixtures::hooks_and_config;
use crate::world::{Person, Run, World};

const WEEK: i64 = 7 * 24 * 60;

/// A clone in which `install` has run.
fn hooked(world: &World, name: &str) -> Person {
    let person = world.person(name);
    person.abcd("install").ok();
    person
}

/// A clone that pushes through the helper, and whose hook never runs, as under `--no-verify`.
fn guarded(world: &World, name: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("config remote.origin.pushurl abcd::{}", world.url()));
    person
}

/// Pushes that meet the gate by one of its two doors.
struct Door {
    who: Person,
    flag: &'static str,
}

impl Door {
    fn push(&self, line: &str) -> Run {
        self.who.try_git(&format!("push {} {line}", self.flag))
    }
}

/// Runs a story with the hook, and again with the helper under `--no-verify`.
#[allow(clippy::print_stdout, reason = "says which round failed")]
fn by_both_doors(story: impl Fn(&World, &Person, &Door)) {
    for (install, flag) in [("install", ""), ("install --guard", "--no-verify")] {
        println!("after `{install}`");
        let world = World::new();
        let who = world.person("pat");
        who.abcd(install).ok();
        story(&world, &who.clone(), &Door { who, flag });
    }
}

/// The indented lines of the first step that `install` leaves to the user.
#[track_caller]
fn lines_to_add(person: &Person) -> String {
    let report = person.abcd("install --json").ok().json();
    let step = report["to_do"][0].as_str().unwrap();
    step.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("    ")?))).collect()
}

/// Shows that the gate runs, and that a hook which appends a line to `~/ran` runs once for code and
/// never for a reservation.
#[track_caller]
fn both_hooks_run(person: &Person) {
    let ran = person.home.join("ran");
    person.commit("work", &format!("{}x", person.read("work")));
    person.write(&ran, "");
    person.abcd("reserve iss-1 --footprint work").ok();
    person.try_git("push origin HEAD:refs/heads/abcd-reserved/iss-2").exits(1).says("no passing preflight");
    assert_eq!(person.read(&ran), "");
    person.git("push origin HEAD:main");
    assert_eq!(person.read(&ran).lines().count(), 1);
    person.abcd("doctor").ok();
    assert_eq!(person.read(&ran).lines().count(), 1);
}

/// The same person, with a PATH that lacks this package's programs.
fn without_programs(person: &Person) -> Person {
    let path = std::env::var_os("PATH").unwrap();
    let others = std::env::split_paths(&path).filter(|dir| !dir.join("abcd-pre-push").exists());
    person.with("PATH", std::env::join_paths(others).unwrap().to_str().unwrap())
}

/// A commit with no files, as a reservation is.
fn empty_commit(person: &Person, parent: Option<&str>, message: &str) -> String {
    let parent = parent.map(|id| format!("-p {id}")).unwrap_or_default();
    person.git(&format!("commit-tree {} {parent} -m {message}", person.git("mktree")))
}
