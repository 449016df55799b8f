//! What happens without anybody typing a command: reserving on push, background fetches, and notes for agents.

mod fetching;
mod notes;
mod other_hooks;
mod pushing;
mod rough_edges;

use crate::agents::{edit_in, start_session};
use crate::fixtures::{hooked, sorted};
use crate::world::{Person, World, time};

/// Makes a clone in which `install` has run, on a new branch.
fn on_branch(world: &World, name: &str, branch: &str) -> Person {
    let person = hooked(world, name);
    person.git(&format!("switch -qc {branch}"));
    person
}

/// Lists the records that have a reservation branch on origin.
fn records(world: &World) -> String {
    world.origin.git("for-each-ref --format=%(refname:lstrip=3) refs/heads/abcd-reserved").replace('\n', " ")
}

fn reserved_files(world: &World, record: &str) -> String {
    sorted(world.trailers(record, "Abcd-Footprint")).join(" ")
}

/// Counts the commits on a reservation branch.
fn commits(world: &World, record: &str) -> usize {
    world.origin.git(&format!("rev-list --count abcd-reserved/{record}")).parse().unwrap()
}

/// Makes the person's own reservation expire an hour ago, and lets them fetch that.
fn expire(world: &World, person: &Person, record: &str) {
    let line = |line: &str| match line.split_once(": ") {
        Some((key @ "Abcd-Claimed-At", _)) => format!("{key}: {}\n", time(-180)),
        Some((key @ "Abcd-Expires-At", _)) => format!("{key}: {}\n", time(-60)),
        _ => format!("{line}\n"),
    };
    world.forge(record, &world.message(record).lines().map(line).collect::<String>(), -180);
    person.git("fetch -q");
}
