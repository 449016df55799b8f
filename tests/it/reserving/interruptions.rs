//! Acts that lose their reply, their connection, their branch or their process.

use std::fs;

use super::{alone, chain, expiry, footprint, meanwhile, pair, refused};
use crate::world::{OTHER_COPY, Person, World, wait_for};

/// Origin dies once, after it has stored a push and before it answers.
fn lose_next_reply(world: &World) {
    world.origin.script("hooks/reference-transaction", "[ $1 != committed ] || { rm \"$0\"; kill -9 $PPID; }");
}

/// Kills the act while its connection of this number is open, and with it holding its locks.
fn kill_at_connection(person: &Person, number: usize, line: &str) {
    person.on_connection(&format!(
        "[ $N != {number} ] || {{ touch ~/stalled; while [ -e ~/stalled ]; do sleep 0.02; done; exit 1; }}"
    ));
    let (mut act, stalled) = (person.start(line), person.home.join("stalled"));
    wait_for("the connection", || stalled.exists());
    act.kill().unwrap();
    act.wait().unwrap();
    fs::remove_file(stalled).unwrap();
    person.on_connection("");
}

#[test]
fn the_read_that_discovers_a_lost_reply_is_not_the_confirming_one() {
    let (world, pat) = alone();
    pat.on_connection("");
    lose_next_reply(&world);
    pat.abcd("reserve iss-1 --footprint a").ok().says("reserved iss-1");
    assert_eq!(pat.connections(), ["upload", "receive", "upload", "upload"]);
    lose_next_reply(&world);
    pat.abcd("reserve iss-1 --release").ok().says("released iss-1");
    assert_eq!(chain(&world, "iss-1").len(), 2);
}

#[test]
fn a_failed_push_with_no_read_after_it_has_an_unknown_outcome() {
    let (world, pat) = alone();
    lose_next_reply(&world);
    pat.on_connection("[ $N -le 2 ] || exit 1");
    let run = pat.abcd("reserve iss-1 --footprint a --json").exits(2).never_says("no reservation was made");
    assert_eq!(run.says("git abcd peers").json()["code"], "unknown-outcome");
    assert!(world.tip("iss-1").is_some());
    pat.on_connection("");
    pat.abcd("reserve iss-1 --footprint a").ok();
    assert_eq!(pat.connections(), ["upload", "receive", "upload"]);
}

#[test]
fn a_push_that_cannot_be_confirmed_is_not_reported_as_a_success() {
    let (_world, pat) = alone();
    pat.on_connection("[ $N -le 2 ] || exit 1");
    let run = pat.abcd("reserve iss-1 --footprint a --json").exits(2).says("could not be confirmed");
    assert_eq!(run.json()["code"], "unknown-outcome");
}

#[test]
fn a_push_that_never_arrived_says_that_nothing_was_made() {
    let (world, pat) = alone();
    pat.on_connection("[ $KIND = upload ] || { echo write access denied >&2; exit 1; }");
    refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("no reservation was made").says("access denied");
}

#[test]
fn a_killed_act_frees_its_locks_and_is_confirmed_by_the_next() {
    let (_world, pat) = alone();
    kill_at_connection(&pat, 3, "reserve iss-1 --footprint a");
    pat.abcd("reserve iss-1 --renew").ok();
    assert_eq!(pat.connections(), ["upload", "receive", "upload"]);
    pat.abcd("reserve iss-1 --renew").ok();
    assert_eq!(pat.connections(), ["receive"]);
}

#[test]
fn a_killed_act_that_had_lost_its_race_is_withdrawn_by_the_next() {
    let (world, pat) = alone();
    kill_at_connection(&pat, 3, "reserve iss-2 --footprint a");
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 0, 60);
    pat.abcd("reserve iss-2 --renew").exits(3).says("iss-1 by quinn");
    assert!(world.is_released("iss-2"));
}

#[test]
fn a_renewal_that_re_creates_a_deleted_branch_is_confirmed() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-2 --footprint a").ok();
    world.origin.git("branch -D abcd-reserved/iss-2");
    pat.on_connection("");
    pat.abcd("reserve iss-2 --renew").ok();
    assert_eq!(pat.connections(), ["receive", "upload"]);

    world.origin.git("branch -D abcd-reserved/iss-2");
    quinn.abcd("reserve iss-1 --footprint a").ok();
    pat.abcd("reserve iss-2 --renew").exits(3).says("iss-1 by quinn");
    assert!(world.is_released("iss-2"));
}

#[test]
fn a_withdrawn_widening_restores_the_old_hold() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-2 --footprint a --lease 30m").ok();
    let held = world.message("iss-2");
    pat.on_connection(&format!("[ $N != 2 ] || {}", meanwhile(&quinn, "reserve iss-1 --footprint b")));
    pat.abcd("reserve iss-2 --footprint b").exits(3).says("iss-1 by quinn");
    assert_eq!(world.message("iss-2"), held);
    let tried = world.origin.git("log -1 --format=%B abcd-reserved/iss-2^");
    assert!(tried.contains("Abcd-Footprint: b\nAbcd-Footprint: a\n"), "{tried}");
    pat.abcd("reserve iss-2 --renew").ok();
    assert_eq!(footprint(&world, "iss-2"), ["a"]);
}

#[test]
fn a_withdrawn_take_over_gives_the_hold_back_to_the_other_copy() {
    let (world, pat, quinn) = pair();
    world.hold("iss-2", "pat", OTHER_COPY, &["a"], -10, 50);
    let until = expiry(&world, "iss-2");
    pat.on_connection(&format!("[ $N != 2 ] || {}", meanwhile(&quinn, "reserve iss-1 --footprint b")));
    pat.abcd("reserve iss-2 --take-over --footprint b").exits(3).says("iss-1 by quinn");
    assert_eq!(world.trailers("iss-2", "Abcd-Copy"), [OTHER_COPY]);
    assert_eq!((footprint(&world, "iss-2"), expiry(&world, "iss-2")), (vec!["a".to_owned()], until));
}

#[test]
fn a_record_that_is_finished_during_the_push_is_withdrawn() {
    let (world, pat) = alone();
    world.land("Resolve", &[(".abcd/work/issues/resolved/iss-1.md", "Done\n")]);
    world.origin.sh("git branch later main && git update-ref refs/heads/main main^").ok();
    pat.on_connection("[ $N != 2 ] || git -C \"$1\" update-ref refs/heads/main later");
    pat.abcd("reserve iss-1 --footprint a").exits(3).says("iss-1 is finished");
    assert!(world.is_released("iss-1"));
}

#[test]
fn an_origin_that_never_answers_is_given_up_on() {
    let (world, pat) = alone();
    pat.on_connection("while [ -e ~/connections ]; do sleep 0.1; done");
    pat.git("config abcd.timeout 1");
    let run = refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("did not finish within 1 s");
    run.says("no reservation was made").says("abcd.timeout");
}
