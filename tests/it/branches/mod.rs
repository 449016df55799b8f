//! Reserving by branch, and releasing on any merge.

mod enforcing;
mod footprint;
mod handing;
mod inherited;
mod merged;
mod merged_paths;
mod proof;
mod record;
mod settling;
mod size;
mod standing;
mod targets;
mod unmerged_paths;

use serde_json::Value;

use crate::world::{Person, World};

/// A new clone, on a new branch.
fn on_branch(world: &World, name: &str, branch: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("switch -q -c {branch}"));
    person
}

/// Runs `reserve` with these flags, which must succeed, and returns its document.
#[track_caller]
fn reserve(person: &Person, flags: &str) -> Value {
    person.abcd(&format!("reserve --json {flags}")).ok().json()
}

#[track_caller]
fn record(person: &Person) -> String {
    reserve(person, "")["record"].as_str().unwrap().to_owned()
}

/// The paths of a document's field, sorted and with spaces between.
fn paths(list: &Value) -> String {
    crate::fixtures::sorted(list.as_array().unwrap().iter().map(|path| path.as_str().unwrap())).join(" ")
}

/// Runs a script in a clone of the forge's own, on `main`, and pushes that.
#[track_caller]
fn at_the_forge(world: &World, script: &str) {
    let name = (1..).map(|n| format!("forge.{n}")).find(|name| !world.root.join(name).exists()).unwrap();
    world.person(&name).sh(&format!("set -e; {script}; git push -q origin HEAD:main")).ok();
}

/// Squashes a branch in as a forge does: the author is its own, under an address that the forge knows.
fn squash(branch: &str, author: &str, message: &str) -> String {
    format!(
        "git merge -q --squash origin/{branch}; git commit -q --author '{author} <{author}@forge.example>' -m \"{message}\""
    )
}

/// The same person, whose commits are dated a minute ago, as they would be if a person had typed the commands.
fn a_minute_ago(person: &Person) -> Person {
    let date = crate::world::time(-1);
    person.with("GIT_AUTHOR_DATE", &date).with("GIT_COMMITTER_DATE", &date)
}

fn delete(world: &World, branch: &str) {
    world.origin.git(&format!("branch -D {branch}"));
}

/// How a plain fetch and a render show a record: its state, and what released it.
#[track_caller]
fn shown(person: &Person, record: &str) -> String {
    person.git("fetch -q");
    let row = &person.abcd(&format!("{record} --json")).ok().json()["reservation"];
    format!("{} {}", row["state"].as_str().unwrap(), row["released_by"].as_str().unwrap_or_default()).trim().to_owned()
}

/// Returns a text of 20 different lines, in which each of `changes` has replaced the line with that number.
fn text(changes: &[(usize, &str)]) -> String {
    let line = |number: usize| match changes.iter().find(|(changed, _)| *changed == number) {
        Some((_, new)) => format!("{new}\n"),
        None => format!("line {number}\n"),
    };
    (1..=20).map(line).collect()
}

/// Makes a world whose files are long enough for separate edits to merge, and a rival who has not fetched since.
fn world_and_rival() -> (World, Person) {
    let world = World::new();
    let long = text(&[]);
    world.land("Lines", &["README.md", "src/a.rs", "src/b.rs"].map(|file| (file, long.as_str())));
    let rival = world.person("rival");
    (world, rival)
}

/// Has the rival change `files` and try to reserve them, and returns those that they got. They then release them.
#[track_caller]
fn free_among(rival: &Person, files: &str) -> String {
    files.split(' ').for_each(|file| rival.stage(file, "the rival's\n"));
    let taken = paths(&rival.abcd("reserve PROJ-9 --changed --json").json()["footprint"]);
    rival.sh("git abcd reserve PROJ-9 --release && git reset -q --hard && git clean -qfd").ok();
    taken
}
