//! A plain `implement step`: renewing, and ending a lane whose record is finished.

use super::{Lane, one_lane, quinn_takes, resolve_elsewhere};
use crate::world::World;

#[test]
fn past_half_the_lease_a_step_renews_and_logs_it() {
    let (world, pat, lane) = one_lane();
    let old = world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -61, 59);
    let stepped = lane.inside.abcd("implement step --json").ok().says("renewed iss-1").json();
    assert_eq!(world.origin.git("rev-parse abcd-reserved/iss-1^"), old);
    assert_eq!(world.lease("iss-1"), 120);
    assert!(stepped["log"][1].as_str().unwrap().contains("renewed iss-1"));
    assert_eq!(lane.tip_in(&world.origin), "");
}

#[test]
fn before_half_the_lease_a_step_pushes_nothing() {
    let (world, pat, lane) = one_lane();
    world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -50, 70);
    pat.on_connection("");
    lane.inside.abcd("implement step").ok().says("being worked on").never_says("renewed");
    assert_eq!(pat.connections(), ["upload"]);
}

#[test]
fn a_waiting_lane_is_renewed_for_a_day_and_later_commits_are_not_published() {
    let (world, pat, lane) = one_lane();
    lane.land();
    let published = lane.head();
    lane.inside.commit("src/a.rs", "second thoughts\n");
    world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -800, 640);
    pat.abcd("implement step").ok().says("renewed iss-1").says("waiting for");
    assert_eq!((world.lease("iss-1"), lane.tip_in(&world.origin)), (1440, published));
}

#[test]
fn a_step_revives_a_lapsed_hold_and_backs_off_from_one_that_was_taken() {
    let (world, pat, lane) = one_lane();
    world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -300, -180);
    pat.abcd("implement step").ok().says("renewed iss-1");
    let taken = quinn_takes(&world);
    pat.abcd("implement step").exits(3).says("reserved by quinn").says(&format!("commits stay on {}", lane.branch));
    assert_eq!(world.tip("iss-1"), Some(taken));
    assert_eq!(lane.inside.read("src/a.rs"), "mended\n");
}

#[test]
fn once_the_record_is_finished_a_step_pushes_a_tombstone_and_spares_the_reservation_branch() {
    let (world, pat, lane) = one_lane();
    lane.land();
    lane.merge(&world);
    let (held, head) = (world.tip("iss-1").unwrap(), lane.head());
    let stepped = lane.inside.abcd("implement step --json").ok().json();
    assert_eq!([&stepped["stage"], &stepped["reservation"]["state"]], ["finished", "released"]);
    assert!(world.is_released("iss-1") && stepped["worktree"].is_null());
    lane.assert_gone(&pat);
    assert_eq!(world.origin.git("rev-parse abcd-reserved/iss-1^"), held);
    assert_eq!(Some(pat.git("rev-parse origin/abcd-reserved/iss-1")), world.tip("iss-1"));
    assert_eq!(lane.tip_in(&world.origin), head);
}

#[test]
fn a_finished_record_whose_tip_is_anothers_is_named_and_left() {
    let (world, pat, lane) = one_lane();
    let (taken, head) = (quinn_takes(&world), lane.head());
    resolve_elsewhere(&world);
    pat.abcd("implement step").ok().says("left the reservation alone").says("quinn").says("kept the branch");
    assert_eq!((world.tip("iss-1"), lane.tip_in(&pat)), (Some(taken), head));
}

#[test]
fn closing_words_in_anybodys_commit_end_a_lane_that_has_no_ledger_file() {
    let world = World::new();
    let pat = world.person("pat");
    let lane = Lane::open(&pat, "iss-12 --footprint src");
    world.land("Mention #12, and fix #123", &[]);
    pat.abcd("implement step").ok().says("being worked on");
    world.land("Mend it\n\nCloses #12", &[]);
    pat.abcd("implement step --land").ok().says("is finished");
    assert!(world.is_released("iss-12"));
    assert_eq!(lane.tip_in(&world.origin), "");
    lane.assert_gone(&pat);
}

#[test]
fn a_reopened_issue_gets_a_new_lane_though_the_merged_one_was_never_tidied() {
    let world = World::new();
    let pat = world.person("pat");
    let first = Lane::worked(&pat, "iss-12 --footprint src");
    first.land();
    first.merge(&world);
    let second = Lane::open(&pat, "iss-12");
    assert!(second.branch != first.branch && !first.inside.dir.exists());
    second.inside.commit("src/a.rs", "mended again\n");
    second.land();
    assert_eq!(second.tip_in(&world.origin), second.head());
}

#[test]
fn a_worktree_left_from_an_earlier_lane_is_kept_and_does_not_stand_for_the_new_one() {
    let world = World::new();
    let pat = world.person("pat");
    let first = Lane::worked(&pat, "iss-12 --footprint src");
    first.land();
    first.merge(&world);
    first.inside.write("notes", "unsaved\n");
    pat.abcd("build iss-12").ok().says("kept the worktree").says("git worktree remove");
    first.inside.abcd("implement step --land").exits(2).says("a lane that has ended");
    assert_eq!(first.inside.read("notes"), "unsaved\n");
}

#[test]
fn a_step_with_no_lane_or_no_origin_says_so() {
    let (world, pat, _) = one_lane();
    world.person("quinn").abcd("implement step").exits(2).says("has no lane").says("git abcd build");
    pat.on_connection("echo unplugged >&2; exit 1");
    assert_eq!(pat.abcd("implement step --json").exits(2).says("unplugged").json()["code"], "network");
}
