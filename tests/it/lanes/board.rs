//! The board's lanes, and what it offers as free to take.

use super::{Lane, column, file, intent, one_lane, quinn_takes, resolve_elsewhere};
use crate::world::{OTHER_COPY, World, issue};

#[test]
fn the_board_shows_lanes_and_what_is_free_without_a_connection() {
    let world = World::new();
    let issues = [
        issue(1, "src/a.rs", ""),
        issue(2, "src/a.rs:9", ""),
        issue(3, "docs/", ""),
        issue(4, "README.md", "blocked_by: [iss-1]\n"),
        issue(5, "src/b.rs", ""),
    ];
    file(&world, &[&issues[..], &intent(6, "web", "")].concat());
    world.hold("iss-3", "quinn", OTHER_COPY, &["docs"], 0, 120);
    let pat = world.person("pat");
    let lane = Lane::open(&pat, "iss-1");
    pat.on_connection("exit 1");
    for place in [&pat, &lane.inside] {
        let board = place.abcd("--json").ok().json();
        assert_eq!(column(&board["lanes"], "branch"), [&lane.branch]);
        assert_eq!(column(&board["free"], "record"), ["itd-6", "iss-5"]);
        let text = place.abcd("").ok().says("iss-1  working  ~/.abcd.noindex/lanes/iss-1-").says("last fetched");
        text.says("Free to take").says("\"Title of issue 5\"").never_says("not reserved");
    }
    assert!(pat.connections().is_empty());
}

#[test]
fn a_lane_that_has_lost_its_reservation_is_marked() {
    let (world, pat, _) = one_lane();
    quinn_takes(&world);
    pat.abcd("peers").ok();
    pat.abcd("").ok().says("working, but not reserved here");
    resolve_elsewhere(&world);
    pat.abcd("peers").ok();
    pat.abcd("").ok().says("working, but the ticket is finished");
}

#[test]
fn nothing_is_called_free_before_a_fetch_and_a_long_list_is_cut_short() {
    let world = World::new();
    file(&world, &Vec::from_iter((1..=13).map(|n| issue(n, "src/a.rs", ""))));
    let pat = world.person_with("pat", "--single-branch");
    pat.abcd("").ok().says("nothing has been fetched").never_says("Free to take");
    pat.abcd("peers").ok();
    pat.abcd("").ok().says("iss-10").says("and 3 more").never_says("iss-11");
    assert_eq!(column(&pat.abcd("--json").json()["free"], "record").len(), 13);
}
