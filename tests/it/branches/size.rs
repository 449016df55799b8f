//! Reservations that come close to the limit on the size of a message.

use super::{on_branch, reserve};
use crate::world::{OTHER_COPY, Person, World};

/// Returns a path of 95 characters.
fn long_path(number: usize) -> String {
    format!("web/{}{number:03}.js", "x".repeat(85))
}

fn change(person: &Person, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| person.write(long_path(number), "x\n"));
    person.git("add -A");
}

#[track_caller]
fn assert_holds(world: &World, record: &str, numbers: std::ops::Range<usize>) {
    let held = world.trailers(record, "Abcd-Footprint");
    let is_held = |number: &usize| held.contains(&long_path(*number)) || held.contains(&"web".to_owned());
    assert_eq!(Vec::from_iter(numbers.filter(|number| !is_held(number))), [0; 0]);
    assert!(world.message(record).len() <= 4096);
}

#[test]
fn a_bare_reserve_keeps_what_is_held_adds_what_fits_and_names_the_rest() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    change(&pat, 0..30);
    reserve(&pat, "");
    world.hold("iss-1", "quinn", OTHER_COPY, &["web/theirs.js"], 0, 60);
    change(&pat, 30..42);
    for _ in 0..2 {
        let held = pat.abcd("reserve --json").ok().says("no room in the reservation for").json();
        let [footprint, unprotected] = ["footprint", "unprotected"].map(|field| held[field].as_array().unwrap().len());
        assert_eq!(footprint + unprotected, 42);
        assert_holds(&world, "PROJ-1", 0..30);
    }
}

#[test]
fn allowing_an_overlap_drops_no_path_from_a_large_reservation() {
    let world = World::new();
    world.hold("iss-1", "quinn", OTHER_COPY, &["web/theirs.js", "src/a.rs"], 0, 60);
    let pat = on_branch(&world, "pat", "PROJ-1");
    change(&pat, 0..30);
    reserve(&pat, "");
    pat.write("src/a.rs", "mine\n");
    reserve(&pat, "--allow-overlap --note hotfix");
    assert_holds(&world, "PROJ-1", 0..30);
    assert!(world.trailers("PROJ-1", "Abcd-Footprint").contains(&"src/a.rs".to_owned()));
}

#[test]
fn overlaps_that_others_recorded_do_not_stop_a_hand_over() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    change(&pat, 0..30);
    reserve(&pat, "");
    for (number, name) in ["quinn", "robin", "sam"].into_iter().enumerate() {
        let person = on_branch(&world, name, &format!("OTHER-{}", number + 1));
        change(&person, number * 6..number * 6 + 6);
        reserve(&person, "--allow-overlap --note hotfix");
    }
    reserve(&pat, "--hand-to bob");
    reserve(&world.person("bob"), "PROJ-1 --take-over");
    assert_holds(&world, "PROJ-1", 0..30);
}

#[test]
fn both_recipients_can_take_over_two_overlapping_reservations_that_were_handed_on_at_once() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    let quinn = on_branch(&world, "quinn", "PROJ-2");
    reserve(&pat, "--add src/a.rs");
    reserve(&quinn, "--add src/a.rs --allow-overlap --note hotfix");

    // Quinn's whole hand-over happens between Pat's reading of the remote and Pat's push.
    let quinns_turn = format!(
        "cd {} && env -i PATH=\"$PATH\" HOME={} git abcd reserve --hand-to dana >&2",
        quinn.dir.display(),
        quinn.home.display()
    );
    pat.on_connection(&format!("if [ $KIND = receive ] && mkdir ~/once 2>/dev/null; then ({quinns_turn}); fi"));
    reserve(&pat, "--hand-to bob");
    for (name, record) in [("bob", "PROJ-1"), ("dana", "PROJ-2")] {
        let recipient = world.person(name);
        reserve(&recipient, &format!("{record} --take-over"));
        recipient.abcd(&format!("fence {record}")).ok();
    }
}

#[test]
fn the_record_of_the_work_gives_way_before_any_path_does() {
    let world = World::new();
    world.hold("iss-1", "quinn", OTHER_COPY, &["web/theirs.js"], 0, 60);
    let pat = on_branch(&world, "pat", "PROJ-1");
    for step in 0..6 {
        (0..30).for_each(|number| pat.write(long_path(number), &format!("{step}\n")));
        pat.sh(&format!("git add -A && git commit -qm Work --date '{} hours ago'", 9 - step)).ok();
    }
    reserve(&pat, "");
    assert_holds(&world, "PROJ-1", 0..30);
    // There is no room to describe each path, so all the work is described as one.
    assert!(world.trailers("PROJ-1", "Abcd-Work")[0].contains(" *c:d"));
    let robin = world.person("robin");
    let wanted = format!("reserve PROJ-2 --footprint {}", long_path(3));
    pat.git("push -q origin HEAD~:main");
    robin.abcd(&wanted).exits(3);
    pat.git("push -q origin HEAD:main");
    robin.abcd(&wanted).ok();
}
