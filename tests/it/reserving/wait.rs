//! `git abcd reserve --wait`.

use std::io::{BufRead, BufReader};
use std::process::Child;

use crate::world::{OTHER_COPY, Person, Run, World};

/// Ann, who wants what Bob holds under `record`.
fn behind_bob(record: &str) -> (World, Person) {
    let world = World::new();
    world.hold(record, "bob", OTHER_COPY, &["src/a.rs"], -5, 120);
    let ann = world.person("ann");
    (world, ann)
}

/// Starts to wait, and returns once the progress line has been printed.
fn waiting(person: &Person) -> Child {
    let mut child = person.start("reserve iss-1 --footprint src/a.rs --wait 10m --json");
    let mut line = String::new();
    BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("waiting up to") && line.contains("by bob until"), "{line}");
    child
}

#[test]
fn what_is_free_costs_no_wait() {
    let world = World::new();
    world.person("ann").abcd("reserve iss-1 --footprint src/a.rs --wait 1h").ok().never_says("waiting");
}

#[test]
fn a_record_or_a_path_that_is_freed_meanwhile_is_reserved() {
    for (record, act) in [("iss-1", "taken_over"), ("iss-2", "reserved")] {
        let (world, ann) = behind_bob(record);
        let wait = waiting(&ann);
        world.hold(record, "bob", OTHER_COPY, &["src/a.rs"], -130, -10);
        assert_eq!(Run::of(wait).ok().json()["act"], act);
        assert_eq!(world.trailers("iss-1", "Abcd-Holder"), ["ann"]);
    }
}

#[test]
fn when_the_time_is_over_it_backs_off() {
    let (world, ann) = behind_bob("iss-1");
    let before = world.refs();
    let run = ann.abcd("reserve iss-1 --footprint src/a.rs --wait 1s --json").exits(3);
    assert_eq!(run.says("waited 1s: iss-1 is reserved by bob").json()["code"], "held");
    assert_eq!(world.refs(), before);
}

#[test]
fn a_record_that_is_finished_meanwhile_ends_the_wait() {
    for (message, path) in [("Done", ".abcd/work/issues/resolved/iss-1.md"), ("Fixes #1", "src/a.rs")] {
        let (world, ann) = behind_bob("iss-1");
        let wait = waiting(&ann);
        world.land(message, &[(path, "Done\n")]);
        assert_eq!(Run::of(wait).exits(3).json()["code"], "finished");
        assert!(world.trailers("iss-1", "Abcd-Holder") == ["bob"] || world.is_released("iss-1"));
    }
}

#[test]
fn a_record_that_is_closed_while_a_path_is_still_held_ends_the_wait() {
    let (world, ann) = behind_bob("iss-2");
    let wait = waiting(&ann);
    world.land("Fixes #1", &[]);
    Run::of(wait).exits(3).says("closes it");
    assert_eq!(world.tip("iss-1"), None);
}

#[test]
fn a_record_that_was_closed_before_the_wait_began_may_have_been_reopened() {
    let (world, ann) = behind_bob("iss-2");
    world.hold("iss-1", "cy", OTHER_COPY, &["docs"], -5, 120);
    world.land("Fixes #1", &[]);
    let wait = waiting(&ann);
    world.land("Fixes #2", &[]);
    Run::of(wait).ok().says("check that it was reopened");
}

#[test]
fn a_network_fault_is_outlasted_only_once_origin_has_answered() {
    let (world, ann) = behind_bob("iss-1");
    ann.on_connection("exit 1");
    ann.abcd("reserve iss-1 --footprint src/a.rs --wait 10m").exits(2).never_says("waiting");
    ann.on_connection("[ $N != 2 ] || { echo no route >&2; exit 1; }");
    let wait = waiting(&ann);
    world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], -130, -10);
    Run::of(wait).ok().says("no route");
}

#[test]
fn a_bad_duration_is_refused_before_any_connection() {
    let (_world, ann) = behind_bob("iss-1");
    ann.on_connection("");
    for duration in ["soon", "10", "25h", "''", "99999999999999999999s"] {
        ann.abcd(&format!("reserve iss-1 --footprint a --wait {duration}")).exits(2).says("such as 30s");
    }
    ann.abcd("reserve iss-1 --renew --wait 1m").exits(2).says("cannot be used with");
    assert!(ann.connections().is_empty());
}

/// Bob holds `src/a.rs`. Ann has changed that file and another, on a branch for PROJ-2.
fn partly_blocked() -> (World, Person) {
    let world = World::new();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], -5, 115);
    let ann = world.person("ann");
    ann.sh("git switch -qc PROJ-2 && echo ann | tee src/a.rs >src/b.rs").ok();
    ann.on_connection("");
    (world, ann)
}

fn has_polled(person: &Person, times: usize) -> bool {
    // The first two reads are those before and after the push.
    person.read("../connections").matches("upload").count() >= 2 + times
}

#[test]
fn waiting_for_a_changed_path_polls_by_fetching_and_says_why_once() {
    let (world, ann) = partly_blocked();
    let wait = ann.start("reserve --wait 10m --json");
    crate::world::wait_for("it polls twice", || has_polled(&ann, 2));
    assert_eq!(ann.read("../connections").matches("receive").count(), 1);
    world.origin.git("branch -D abcd-reserved/iss-1");
    let run = Run::of(wait).ok();
    assert_eq!(run.stderr.matches("waiting up to").count(), 1, "{}", run.stderr);
    assert_eq!(
        (&run.json()["act"], &run.json()["added"]),
        (&"reserved".into(), &serde_json::json!(["src/b.rs", "src/a.rs"]))
    );
}

#[test]
fn a_bare_wait_ends_when_the_branchs_ticket_is_closed() {
    let (world, ann) = partly_blocked();
    world.hold("PROJ-2", "bob", OTHER_COPY, &["c"], -5, 115);
    let wait = ann.start("reserve --wait 10m --json");
    crate::world::wait_for("it polls", || has_polled(&ann, 0));
    world.land("Fixes PROJ-2", &[]);
    assert_eq!(Run::of(wait).exits(3).json()["code"], "finished");
}
