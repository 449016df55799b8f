//! Reserving, renewing, fencing and releasing.

mod acts;
mod bad_input;
mod connections;
mod copies;
mod fence;
mod finishing;
mod footprints;
mod holders;
mod interruptions;
mod local_state;
mod output;
mod races;
mod repositories;
mod settings;
mod tips;
mod wait;

use crate::fixtures::{alone, expiry, pair, refused, row, shown_expiry, user_settings};
use crate::world::{ABCD, Person, World};

/// The commits of a reservation branch on origin, newest first.
fn chain(world: &World, record: &str) -> Vec<String> {
    world.origin.git(&format!("rev-list abcd-reserved/{record}")).lines().map(str::to_owned).collect()
}

fn footprint(world: &World, record: &str) -> Vec<String> {
    world.trailers(record, "Abcd-Footprint")
}

/// A line of sh with which a hook runs a command as `person`, keeping its output in their home.
fn meanwhile(person: &Person, line: &str) -> String {
    let env = shell_words::join(person.env.iter().map(|(name, value)| format!("{name}={value}")));
    let (dir, home) = (person.dir.display(), person.home.display());
    format!("(cd '{dir}' && env -i {env} '{ABCD}' {line}) </dev/null >'{home}/meanwhile' 2>&1")
}

/// All of the user's that an act must leave alone.
fn work(person: &Person) -> String {
    let script =
        "git rev-parse -q --verify HEAD; git symbolic-ref -q HEAD; git ls-files --stage; git diff --no-ext-diff
        git status --porcelain -uall; git for-each-ref refs/heads refs/tags; git config --list
        for file in FETCH_HEAD shallow; do cat \"$(git rev-parse --git-path $file)\"; done";
    person.sh(script).stdout
}
