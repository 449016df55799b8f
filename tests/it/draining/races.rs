//! Several drains at once.

use crate::fixtures::*;
use crate::world::{Run, World, issue};

/// The worker fails on every fifth issue.
const FLAKY: &str = "case $ABCD_RECORD in *[05]) exit 1; esac";

fn each_was_worked_once(world: &World, last: u32, drains: Vec<std::process::Child>) {
    let runs = Vec::from_iter(drains.into_iter().map(Run::of));
    let lanes: usize =
        runs.into_iter().map(|run| run.ok().never_says("warning").json()["lanes"].as_array().unwrap().len()).sum();
    let records = |keep: fn(&u32) -> bool| sorted((1..=last).filter(keep).map(|number| format!("iss-{number}")));
    assert_eq!((worked(world), lanes), (records(|_| true), last as usize));
    assert_eq!(published(world), records(|number| number % 5 != 0));
    assert!(records(|number| number % 5 == 0).iter().all(|record| is_handed_back(world, record)));
}

#[test]
fn four_clones_work_each_of_forty_issues_exactly_once() {
    let world = ledger(40);
    world.land("Cap", &[(".abcd/config.json", r#"{"reservation": {"max_live": 100}}"#)]);
    let people = ["ann", "ann.2", "bob", "cy"].map(|name| worker(&world, name, FLAKY));
    each_was_worked_once(
        &world,
        40,
        people.iter().map(|person| person.start("drain --json --keep-going -- work")).collect(),
    );
}

#[test]
fn two_drains_in_one_checkout_work_each_issue_exactly_once() {
    let world = ledger(6);
    let ann = worker(&world, "ann", FLAKY);
    each_was_worked_once(&world, 6, vec![ann.start("drain --json -- work"), ann.start("drain --json -- work")]);
}

#[test]
fn a_hand_back_made_after_the_plan_is_honoured() {
    let world = ledger(1);
    let (ann, bob) = (worker(&world, "ann", ""), worker(&world, "bob", "exit 1"));
    // Bob's whole drain comes between Ann's reading of origin and her push.
    let (home, dir) = (bob.home.display(), bob.dir.display());
    ann.on_connection(&format!("[ $N != 3 ] || HOME={home} git -C {dir} abcd drain -- {home}/bin/work >&2 </dev/null"));
    ann.abcd("drain -- work").ok().says("passed over iss-1").says("handed back by bob");
    assert_eq!(worked(&world), ["iss-1"]);
}

#[test]
fn an_issue_that_is_edited_after_the_plan_is_judged_as_it_now_reads() {
    for (fact, runs) in [("category: security\n", 0), ("category: bug\n", 1)] {
        let world = ledger(1);
        let planned = world.origin.git("rev-parse main");
        file(&world, [issue(1, "src/f1.rs", fact)]);
        world.origin.sh(&format!("git branch edited main && git update-ref refs/heads/main {planned}")).ok();
        let ann = worker(&world, "ann", "exit 1");
        ann.on_connection(&format!(
            "[ $N != 2 ] || git -C {} update-ref refs/heads/main edited",
            world.origin.dir.display()
        ));
        for _ in 0..2 {
            ann.abcd("drain -- work").ok();
        }
        assert_eq!((worked(&world).len(), world.is_released("iss-1")), (runs, true));
    }
}

#[test]
fn an_issue_that_an_agent_has_claimed_is_passed_over() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "");
    ann.abcd("implement claim iss-1 --as reviewer").ok();
    ann.abcd("peers").ok();
    assert_eq!(column(&ann.abcd("drain --dry-run --json").ok().json()["ready"], "record"), ["iss-2"]);
    let drained = ann.abcd("drain --json -- work").ok().json();
    assert!(column(&drained["excluded"], "reason")[0].contains("by \"reviewer\""), "{drained:#}");
    assert_eq!((worked(&world), world.tip("iss-1")), (sorted(["iss-2"]), None));
}
