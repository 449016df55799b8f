//! Installing, hook managers and `doctor`.

mod doctor;
mod install;
mod managers;
mod own_hooks;
mod packaging;
mod unhooked;

use crate::fixtures::{empty_commit, hooked, hooks_and_config};
use crate::world::Person;

/// The indented lines of the first step that `install` leaves to the user.
#[track_caller]
pub fn lines_to_add(person: &Person) -> String {
    let report = person.abcd("install --json").ok().json();
    let step = report["to_do"][0].as_str().unwrap();
    step.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("    ")?))).collect()
}

/// From git 2.54, `install` prints no lines, and puts the hook in config. Somebody who has turned that
/// hook off gets the lines with any git.
pub fn without_config_hook(person: Person) -> Person {
    person.git("config --global hook.abcd.enabled false");
    person
}

/// Shows that the gate runs, and that a hook which appends a line to `~/ran` runs once for code and
/// never for a reservation.
#[track_caller]
fn both_hooks_run(person: &Person) {
    let ran = person.home.join("ran");
    person.commit("work", &format!("{}x", person.read_so_far("work")));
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
    let dirs = [person.home.join("bin")].into_iter().chain(std::env::split_paths(&path));
    let others = dirs.filter(|dir| !dir.join("abcd-pre-push").exists());
    person.with("PATH", std::env::join_paths(others).unwrap().to_str().unwrap())
}
