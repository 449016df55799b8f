//! `git abcd fence`.

use crate::fixtures::*;
use crate::world::{OTHER_COPY, World};

#[test]
fn a_live_hold_of_this_copy_is_renewed_for_a_day() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd("reserve iss-1 --footprint src/a.rs --lease 5m").ok();
    let fenced = ann.abcd("fence iss-001 --json").ok().json();
    assert_eq!((&fenced["act"], fenced["commit"].as_str()), (&"renewed".into(), world.tip("iss-1").as_deref()));
    assert_eq!((world.lease("iss-1"), world.trailers("iss-1", "Abcd-Footprint")), (DAY, sorted(["src/a.rs"])));
}

#[test]
fn any_other_tip_on_origin_is_exit_3_whatever_the_view_says() {
    let world = World::new();
    let ann = world.person("ann");
    let refused = |why: &str| {
        let before = world.refs();
        assert_eq!(
            ann.abcd("fence iss-1 --json").exits(3).says("do not merge").says(why).json()["code"],
            "fence-failed"
        );
        assert_eq!(world.refs(), before);
    };
    refused("iss-1 is not reserved");
    ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], 0, 120);
    refused("reserved by bob");
    world.hold("iss-1", "ann", OTHER_COPY, &["src/a.rs"], 0, 120);
    refused("on another computer");
    world.forge("iss-1", &tombstone("iss-1", "ann", &ann.copy_key(), 0, ""), 0);
    refused("released it");
    world.forge("iss-1", "nonsense", 0);
    refused("unreadable commit");
}

#[test]
fn a_record_that_was_finished_meanwhile_is_exit_3() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd("reserve iss-1 iss-2 --footprint src/a.rs").ok();
    world.land("Fixes #1", &[(".abcd/work/issues/wontfix/iss-2.md", "No\n")]);
    ann.abcd("fence iss-1").exits(3).says("closes it");
    ann.abcd("fence iss-2").exits(3).says("wontfix/");
}

#[test]
fn it_does_not_pass_without_an_answer_from_origin() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
    ann.on_connection("echo no route >&2; exit 1");
    ann.abcd("fence iss-1").exits(2).says("no route");
    ann.abcd("fence 1").exits(2).says("iss-1");
}
