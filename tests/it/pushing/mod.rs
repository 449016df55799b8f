//! The gate, as pushes meet it in the hook and in the remote helper.

mod fetching;
mod helper;
mod malformed;
mod preflight;
mod rules;

use crate::fixtures::{empty_commit, hooked};
use crate::world::{Person, Run, World};

const WEEK: i64 = 7 * 24 * 60;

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
