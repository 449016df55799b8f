//! Reserving, renewing, releasing and looking.

mod acts;
mod bad_input;
mod connections;
mod finishing;
mod footprints;
mod freshness;
mod holders;
mod interruptions;
mod local_tier;
mod looking;
mod output;
mod races;
mod repositories;
mod settings;
mod tips;

use serde_json::Value;

use crate::world::{ABCD, Person, Run, World};

/// A world with two people in it.
fn pair() -> (World, Person, Person) {
    let world = World::new();
    let (pat, quinn) = (world.person("pat"), world.person("quinn"));
    (world, pat, quinn)
}

fn alone() -> (World, Person) {
    let world = World::new();
    let pat = world.person("pat");
    (world, pat)
}

/// The commits of a reservation branch on origin, newest first.
fn chain(world: &World, record: &str) -> Vec<String> {
    world.origin.git(&format!("rev-list abcd-reserved/{record}")).lines().map(str::to_owned).collect()
}

fn expiry(world: &World, record: &str) -> String {
    world.trailers(record, "Abcd-Expires-At").remove(0)
}

fn footprint(world: &World, record: &str) -> Vec<String> {
    world.trailers(record, "Abcd-Footprint")
}

/// Runs a command that must end with `exit` and leave origin as it was.
#[track_caller]
fn refused(world: &World, person: &Person, line: &str, exit: i32) -> Run {
    let before = world.refs();
    let run = person.abcd(line).exits(exit);
    assert_eq!(world.refs(), before, "`{line}` pushed");
    run
}

/// A record's row in `peers`.
#[track_caller]
fn row(person: &Person, record: &str) -> Value {
    let listing = person.abcd("peers --json").ok().json();
    listing["reservations"].as_array().unwrap().iter().find(|row| row["record"] == record).unwrap().clone()
}

/// A line of sh with which a hook runs a command as `person`, keeping its output in their home.
fn meanwhile(person: &Person, line: &str) -> String {
    let env = shell_words::join(person.env.iter().map(|(name, value)| format!("{name}={value}")));
    let (dir, home) = (person.dir.display(), person.home.display());
    format!("(cd '{dir}' && env -i {env} '{ABCD}' {line}) </dev/null >'{home}/meanwhile' 2>&1")
}

fn user_settings(person: &Person, json: &str) {
    person.write(person.home.join(".abcd.noindex/config.json"), json);
}

/// All of the user's that an act must leave alone.
fn work(person: &Person) -> String {
    let script =
        "git rev-parse -q --verify HEAD; git symbolic-ref -q HEAD; git ls-files --stage; git diff --no-ext-diff
        git status --porcelain -uall; git for-each-ref refs/heads refs/tags; git config --list
        for file in FETCH_HEAD shallow; do cat \"$(git rev-parse --git-path $file)\"; done";
    person.sh(script).stdout
}
