//! `run`, and local claims.

mod local_claim;
#[cfg(target_os = "linux")]
mod orphans;
mod run;
mod supervision;

use std::process::Child;

use crate::fixtures::{LINGER, noted};
use crate::world::{Person, World};

/// Starts a run whose command does `first` and lingers. Returns the command's process too.
fn lingering(person: &Person, first: &str) -> (Child, u32) {
    person.script("../job", &format!("{first}\n{LINGER}"));
    let run = person.start(&format!("{RUN} -- ../job"));
    (run, noted(person, "pid"))
}

/// Shows the run a tip that has been forged, even while its own connections fail.
fn fetch(person: &Person) {
    person.git("fetch --upload-pack=git-upload-pack");
}

fn ann() -> (World, Person) {
    let world = World::new();
    let ann = world.person("ann");
    (world, ann)
}

const RUN: &str = "run iss-1 --footprint src/a.rs";
