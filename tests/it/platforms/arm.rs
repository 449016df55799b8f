//! The build for Linux on Arm, under qemu.

use crate::world::{Person, World};

/// Makes a person who has the Arm programs. Each is wrapped in a script, so that git can start it.
fn on_arm(world: &World, name: &str) -> Person {
    let programs = std::env::var("ARM_PROGRAMS").unwrap();
    let person = world.person(name);
    let bin = person.home.join("bin");
    std::fs::create_dir(&bin).unwrap();
    for program in ["git-abcd", "abcd-pre-push", "git-remote-abcd"] {
        // A program looks for the others beside itself, so the real ones are kept in the same directory as the scripts.
        std::fs::copy(format!("{programs}/{program}"), bin.join(format!("{program}.arm"))).unwrap();
        person.script(bin.join(program), r#"exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$0.arm" "$@""#);
    }
    Person { program: bin.join("git-abcd"), ..person }
}

#[test]
#[ignore = "needs .ci/platforms"]
fn the_demo_runs() {
    let world = World::new();
    on_arm(&world, "ann").abcd("demo").ok().says("That was a temporary remote");
}

#[test]
#[ignore = "needs .ci/platforms"]
fn a_race_against_x86_has_one_winner() {
    let world = World::new();
    super::race(&world, [&on_arm(&world, "ann"), &world.person("bob")]);
}
