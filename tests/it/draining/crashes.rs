//! A drain is killed, and the same command is run again.

use rustix::process::Signal;

use crate::fixtures::*;
use crate::world::{OTHER_COPY, Person, World, issue, wait_for};

/// Sh that kills the drain that `doomed` started.
const KILL: &str = "kill -9 $(cat ~/drain)";

fn doomed(person: &Person) {
    person.sh("echo $$ >~/drain; exec git-abcd drain -- work").exits(-1);
}

fn resumes(world: &World, person: &Person, runs: usize) {
    person.abcd("drain -- work").ok().says("landed 1: iss-1").never_says("warning");
    assert_eq!((worked(world).len(), published(world), world.lease("iss-1")), (runs, sorted(["iss-1"]), DAY));
    assert_eq!(person.git("worktree list").lines().count(), 2);
    assert_eq!(world.origin.git("log --all --format=%s --grep=^Move"), "Move iss-1 to resolved");
}

/// Kills a drain of one issue at this connection, before origin has heard of it or after it has answered.
fn killed_at(connection: u32, answered: bool) -> (World, Person) {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    let serve = if answered { "git $KIND-pack \"$@\";" } else { "" };
    ann.on_connection(&format!("[ $N != {connection} ] || {{ {serve} {KILL}; exit; }}"));
    doomed(&ann);
    (world, ann)
}

/// Kills a drain while its worker lingers with unsaved work. Returns the worker's process.
fn killed_mid_lane(world: &World) -> (Person, u32) {
    // A script may use the low descriptors as it likes.
    let first = format!("exec 3>&1 4>&1 5>&1 6>&1 7>&1 8>&1 9>&1; echo half >draft.txt; {LINGER}; exit");
    let ann = worker(world, "ann", &format!("[ -e draft.txt ] || {{ {first}; }}"));
    let mut drain = ann.start("drain -- work");
    let pid = noted(&ann, "pid");
    drain.kill().unwrap();
    drain.wait().unwrap();
    (ann, pid)
}

fn end(pid: u32) {
    send(pid, Signal::KILL);
    wait_for("the worker ends", || !is_running(pid));
}

/// The last `sleep` of a worker that was killed holds its claim a moment longer.
fn wait_until_unclaimed(person: &Person) {
    wait_for("the claim ends", || person.abcd("implement claim iss-1 --as probe --release").code == 0);
}

#[test]
fn killed_with_its_worker_it_resumes_the_lane_with_the_unsaved_work() {
    let world = ledger(1);
    let (ann, pid) = killed_mid_lane(&world);
    wait_for("the worker ends too", || !is_running(pid));
    wait_until_unclaimed(&ann);
    resumes(&world, &ann, 2);
    assert_eq!(world.origin.sh("git show $(git branch -l 'build/*'):draft.txt").ok().stdout, "half\n");
}

#[test]
fn no_second_worker_starts_beside_one_that_outlived_its_drain_and_its_warden() {
    let world = ledger(1);
    let ann = worker(
        &world,
        "ann",
        &format!("[ -e draft.txt ] || {{ echo $PPID >~/warden; echo half >draft.txt; {LINGER}; exit; }}"),
    );
    let drain = ann.start("drain -- work");
    noted(&ann, "pid");
    send(noted(&ann, "warden"), Signal::STOP);
    stop(drain, Signal::KILL);
    end(noted(&ann, "warden"));
    ann.abcd("drain -- work").ok().says("passed over iss-1").says("it and its command have ended");
    assert_eq!(worked(&world).len(), 1);
    dismiss(&ann);
    wait_until_unclaimed(&ann);
    resumes(&world, &ann, 2);
}

#[test]
fn a_lane_whose_record_was_taken_meanwhile_is_closed_and_its_work_kept() {
    let world = ledger(1);
    let (ann, pid) = killed_mid_lane(&world);
    wait_for("the worker ends too", || !is_running(pid));
    wait_until_unclaimed(&ann);
    let taken = world.hold("iss-1", "bob", OTHER_COPY, &["src/f1.rs"], 0, 120);
    ann.abcd("drain -- work").ok().says("reserved by bob").says("kept the worktree");
    assert_eq!((worked(&world).len(), world.tip("iss-1")), (1, Some(taken)));
}

#[test]
fn a_lane_that_lapsed_meanwhile_is_revived() {
    let (world, ann) = killed_at(4, false);
    world.hold("iss-1", "ann", &ann.copy_key(), &["src/f1.rs"], -300, -180);
    resumes(&world, &ann, 1);
}

#[test]
fn a_lane_whose_issue_may_no_longer_be_drained_is_released() {
    for (fact, reason) in [("category: security\n", "never drained"), ("decision_needed: yes\n", "decision_needed")] {
        let (world, ann) = killed_at(4, false);
        file(&world, [issue(1, "src/f1.rs", fact)]);
        ann.abcd("drain -- work").ok().says("passed over iss-1").says(reason);
        assert!(worked(&world).is_empty() && world.is_released("iss-1") && !is_handed_back(&world, "iss-1"));
    }
}

#[test]
fn killed_while_reserving_it_resumes() {
    for (connection, answered) in [(3, false), (3, true), (4, true)] {
        let (world, ann) = killed_at(connection, answered);
        assert_eq!((world.tip("iss-1").is_some(), worked(&world).len()), (answered, 0));
        resumes(&world, &ann, 1);
    }
}

#[test]
fn killed_while_making_the_worktree_it_resumes() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.script(".git/hooks/post-checkout", &format!("rm \"$0\"; {KILL}"));
    doomed(&ann);
    resumes(&world, &ann, 1);
}

#[test]
fn killed_while_landing_it_lands_without_running_the_worker_again() {
    for (connection, answered, is_published) in
        [(5, false, false), (7, true, false), (8, false, false), (8, true, true)]
    {
        let (world, ann) = killed_at(connection, answered);
        assert_eq!((worked(&world).len(), !published(&world).is_empty()), (1, is_published));
        resumes(&world, &ann, 1);
    }
}

#[test]
fn killed_while_handing_back_it_leaves_the_hand_back_standing() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "exit 1");
    ann.on_connection(&format!("[ $N != 5 ] || {{ git $KIND-pack \"$@\"; {KILL}; exit; }}"));
    doomed(&ann);
    ann.abcd("drain -- work").ok().says("nothing is left to take");
    assert!(is_handed_back(&world, "iss-1") && worked(&world).len() == 1);
    assert_eq!(ann.git("worktree list").lines().count(), 1);
}
