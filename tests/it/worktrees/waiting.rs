//! What happens after a denial: the wait is shown, the holder hears of it, and the agent hears when it is over.

use serde_json::json;

use super::{STARTER, agents, change, elsewhere};
use crate::agents::server::Server;
use crate::fixtures::column;
use crate::in_flight::text;

#[test]
fn a_wait_is_on_the_board_the_holder_hears_once_and_the_next_hook_says_when_it_is_over() {
    for (settings, ending, advice) in [
        (STARTER, "git checkout -q .", "now"),
        (STARTER, "git abcd release", "now"),
        (STARTER, "git commit -qam One && git push -q origin HEAD:main", "rebase"),
        (STARTER, "git commit -qam One && git -C ../repo merge -q PROJ-1", "rebase"),
        ("edits = reserve", "git abcd release", "now"),
    ] {
        let (world, pat, [one, two]) = agents(settings);
        change(&one, "a", 5, "one").passes();
        let published = world.refs();
        change(&two, "a", 5, "two").denies("PROJ-1");
        assert_eq!(world.refs(), published);
        pat.abcd("").ok().says(r#""PROJ-2" waits for PROJ-1, to change "src/a.rs""#);
        assert!(elsewhere(&one).warns("is waiting for your work").contains("PROJ-2"));
        change(&two, "a", 5, "two").denies("PROJ-1");
        elsewhere(&one).passes();
        elsewhere(&two).passes();

        one.sh(ending).ok();
        assert!(elsewhere(&two).warns("the way is clear for \"src/a.rs\"").contains(advice), "{ending}");
        elsewhere(&two).passes();
        pat.abcd("").ok().never_says("waits for");
    }
}

#[test]
fn a_wait_outlasts_edits_of_other_lines_and_ends_with_its_branch() {
    let (_world, pat, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    change(&two, "a", 5, "two").denies("PROJ-1");
    change(&two, "a", 25, "two").passes();
    elsewhere(&two).passes();
    assert_eq!(column(&pat.abcd("--json").ok().json()["waiting"], "path"), ["src/a.rs"]);
    two.git("switch -qc other");
    elsewhere(&two).passes();
    pat.abcd("").ok().never_says("waits for");
}

#[test]
fn each_agent_in_a_circle_is_told_and_the_one_that_closed_it_should_give_way() {
    let (_world, pat, all @ [_, _, _]) = agents(STARTER);
    let [one, two, three] = &all;
    for (agent, line) in all.iter().zip([5, 15, 25]) {
        change(agent, "a", line, &format!("first {line}")).passes();
    }
    assert!(!change(one, "a", 15, "one").denies("PROJ-2").contains("circle"));
    assert!(!change(two, "a", 25, "two").denies("PROJ-3").contains("circle"));
    change(three, "a", 5, "three").denies("You should give way");
    for agent in [one, two] {
        elsewhere(agent).warns("\"PROJ-3\" in the worktree \"~/w3\" should give way");
        elsewhere(agent).passes();
    }
    pat.abcd("").ok().says("; the waits form a circle");
    let stuck = Server::start(three).call("wait", json!({}));
    assert!(stuck["clear"] == false && stuck["waiting"][0]["gives_way"] == true, "{stuck}");
    three.git("checkout -q .");
    elsewhere(two).warns("the way is clear");
}

#[test]
fn the_wait_tool_blocks_no_other_call_and_returns_when_the_remote_has_merged_the_work() {
    let (world, _, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    one.git("commit -qam One");
    let mut server = Server::start(&two);
    assert_eq!(server.call("wait", json!({}))["clear"], true);
    change(&two, "a", 5, "two").denies("PROJ-1");
    let still = server.call("wait", json!({"seconds": 0}));
    assert!(still["clear"] == false && still["waiting"][0]["waits_for"] == json!(["PROJ-1"]), "{still}");

    server.start_call(9, "wait", json!({"seconds": 1e9}));
    server.call("reserve", json!({"paths": ["docs/guide.md"]}));
    world.land("One (#1)", &[("src/a.rs", &text(&[(5, "one")]))]);
    crate::agents::age_view(&two.at("../repo"), 1);
    let over = server.next_reply()["result"]["structuredContent"].take();
    assert_eq!(over, json!({"clear": true, "free": [{"path": "src/a.rs", "is_behind": true}], "waiting": []}));
    elsewhere(&two).passes();
}

#[test]
fn a_wait_that_is_cancelled_or_whose_client_leaves_ends_at_once_and_the_next_hook_tells() {
    let (_world, _, [one, two]) = agents("edits = reserve");
    change(&one, "a", 5, "one").passes();
    for cancels in [true, false] {
        let mut server = Server::start(&two);
        server.start_call(9, "wait", json!({"paths": ["src/a.rs"]}));
        crate::world::wait_for("the wait begins", || two.abcd("").ok().stdout.contains("waits for"));
        if cancels {
            server.cancel(9);
        }
    }
    // A call that had run on would have seen this, and ended the wait by itself.
    one.abcd("release").ok();
    elsewhere(&two).warns("the way is clear");
}

#[test]
fn an_agent_that_has_taken_other_lines_closes_no_circle() {
    let (_world, _pat, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    change(&two, "a", 5, "two").denies("PROJ-1");
    change(&two, "a", 25, "two").passes();
    assert!(!change(&one, "a", 25, "one").denies("PROJ-2").contains("circle"));
    change(&two, "a", 5, "two").denies("circle");
}

#[test]
fn waiting_ends_at_once_if_one_of_the_paths_is_free() {
    let (_world, _pat, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    let waited = Server::start(&two).call("wait", json!({"paths": ["src/a.rs", "src/b.rs"]}));
    assert_eq!([column(&waited["free"], "path"), column(&waited["waiting"], "path")], [["src/b.rs"], ["src/a.rs"]]);
}
