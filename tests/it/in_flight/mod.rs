//! Work in flight: branches and pull requests, whether or not anybody has reserved them.

mod agents;
mod conflicts;
mod fetching;
mod listing;
mod pull_requests;
mod tickets;

use serde_json::Value;

use crate::fixtures::{DAY, column, sorted};
use crate::world::{Person, World, time};

/// Returns a text of 30 different lines, in which each of `changes` has replaced the line with that number.
pub fn text(changes: &[(usize, &str)]) -> String {
    let line = |number: usize| match changes.iter().find(|(changed, _)| *changed == number) {
        Some((_, new)) => format!("{new}\n"),
        None => format!("line {number}\n"),
    };
    (1..=30).map(line).collect()
}

/// Makes a world with these team settings, whose files are long enough for separate edits to merge.
pub fn world_with(settings: &str) -> World {
    let world = World::new();
    let team = format!("[abcd]\n{settings}\n");
    world.land("Lines", &[("src/a.rs", &text(&[])), ("src/b.rs", &text(&[])), (".abcdconfig", &team)]);
    world
}

/// Has somebody who does not use git-abcd change one line of `src/a.rs` on a new branch, and push it.
pub fn pushed(world: &World, name: &str, branch: &str, line: usize) -> Person {
    let person = world.person(name);
    person.git(&format!("switch -qc {branch}"));
    person.commit("src/a.rs", &text(&[(line, name)]));
    person.git("push -qu origin HEAD");
    person
}

/// Returns the same person, with commits that are dated so many days ago.
fn days_ago(person: &Person, days: i64) -> Person {
    person.with("GIT_COMMITTER_DATE", &time(-days * DAY)).with("GIT_AUTHOR_DATE", &time(-days * DAY))
}

/// Runs a command that must succeed, and returns the sorted names under `branches` in its document.
#[track_caller]
fn names(person: &Person, line: &str) -> Vec<String> {
    sorted(column(&person.abcd(&format!("{line} --json")).ok().json()["branches"], "name"))
}

/// Returns the entry under `branches` that has this name.
#[track_caller]
fn entry(document: &Value, name: &str) -> Value {
    let found = document["branches"].as_array().unwrap().iter().find(|branch| branch["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {document}")).clone()
}

/// Opens pull request `number` from a fork: the person's HEAD reaches origin only under the forge's own ref.
pub fn open_from_fork(person: &Person, number: u32) {
    person.git(&format!("push -qf origin HEAD:refs/pull/{number}/head"));
}
