//! Refusing only what matters: shared files, trial merges and the policy for overlap.

mod conflicts;
mod policy;
mod shared;
mod snapshots;

use crate::world::{Person, World};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// A world whose `src/a.rs` and `src/b.rs` have room for changes that merge.
fn with_policy(policy: &str) -> World {
    let world = World::new();
    let team = format!("[abcd]\noverlap = {policy}\n");
    world.land("Lines", &[("src/a.rs", LINES), ("src/b.rs", LINES), (".abcdconfig", &team)]);
    world
}

/// A new clone on a new branch, with one line of `src/a.rs` changed and unsaved.
fn editing(world: &World, name: &str, branch: &str, line: char) -> Person {
    let person = world.person(name);
    person.git(&format!("switch -q -c {branch}"));
    person.write("src/a.rs", &LINES.replace(line, name));
    person
}

#[track_caller]
fn publish(person: &Person) {
    person.abcd("reserve").ok();
    person.sh("git add -A && git commit -q -m Work && git push -q origin HEAD").ok();
}
