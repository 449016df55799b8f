//! Which branches a plan takes, and in what order.

use serde_json::json;

use super::{branch, brief, planned};
use crate::agents::server::Server;
use crate::fixtures::{alone, column};
use crate::in_flight::{open_from_fork, pushed, text, world_with};
use crate::world::time;

#[test]
fn the_order_lands_the_most_branches_and_the_older_among_equals_and_nothing_is_changed() {
    let world = world_with("");
    world.land("Migrations", &[("db/0001_init.sql", "1\n")]);
    let pat = world.person("pat");
    branch(&pat, "big", "main", &[("src/a.rs", &text(&[(5, "big"), (15, "big")]))]);
    branch(&pat, "retry", "main", &[("src/a.rs", &text(&[(5, "retry")]))]);
    branch(&pat, "logging", "main", &[("src/a.rs", &text(&[(15, "logging")]))]);
    branch(&pat, "users", "main", &[("db/0002_users.sql", "u\n"), ("Guide.md", "a\n")]);
    branch(&pat, "orders", "main", &[("db/0002_orders.sql", "o\n")]);
    branch(&pat, "guide", "main", &[("guide.md", "b\n")]);
    branch(&pat, "more", "users", &[("db/0003_more.sql", "m\n")]);
    branch(&pat, "stale", "main", &[("src/b.rs", &text(&[(5, "stale")]))]);
    branch(&pat, "on-stale", "stale", &[("new", "x\n")]);
    world.land("Moved on", &[("src/b.rs", &text(&[(5, "main")]))]);
    pat.git("fetch -q");
    pat.write("notes", "uncommitted");
    let state =
        || pat.sh("git for-each-ref refs/heads; git status --short; git worktree list; git count-objects").stdout;
    let before = state();

    assert_eq!(
        planned(&pat, ""),
        "retry logging users more | big conflict retry logging | orders number users | guide case users \
         | stale rebase main | on-stale rebase main"
    );
    pat.abcd("plan")
        .exits(3)
        .says("merge in this order:\n  1. \"retry\"\n")
        .says(r#"conflicts with "retry" and "logging", in "src/a.rs""#)
        .says("the next free number is 0004")
        .says("left out: the uncommitted changes in");
    assert_eq!(state(), before);
    assert_eq!(planned(&pat, "logging big"), "big | logging conflict big");
    assert_eq!(planned(&pat, "retry retry"), "retry");
    pat.abcd("plan nothing").exits(2).says(r#"there is no branch "nothing""#);
    pat.abcd("plan main").exits(2).says("is a target branch");

    let mut server = Server::start(&pat);
    assert_eq!(brief(&server.call("plan", json!({"branches": ["big", "retry"]}))), "big | retry conflict big");
    server.refused("plan", json!({"test": "touch ran"}));
}

#[test]
fn a_stack_goes_from_the_bottom_up_and_waits_for_its_bottom() {
    let world = world_with("");
    let pat = world.person("pat");
    branch(&pat, "z-lower", "main", &[("src/a.rs", &text(&[(5, "lower")]))]);
    branch(&pat, "between", "main", &[("x", "x\n")]);
    branch(&pat, "a-upper", "z-lower", &[("src/a.rs", &text(&[])), ("y", "y\n")]);
    assert_eq!(planned(&pat, ""), "z-lower between a-upper");
    world.land("Moved on", &[("src/a.rs", &text(&[(5, "main")]))]);
    assert_eq!(planned(&pat, ""), "between | z-lower rebase main | a-upper rebase z-lower");
    pat.abcd("plan").exits(3).says(r#"is stacked on "z-lower""#);
}

#[test]
fn three_branches_can_conflict_although_each_pair_merges() {
    let (world, pat) = alone();
    world.land("Files", &[("old/a", "a\n"), ("old/b", "b\n")]);
    pat.git("pull -q");
    // Only both moves together take the directory away, and git then objects to a new file in it.
    for name in ["a", "b"] {
        pat.sh(&format!(
            "git switch -qc move-{name} main && mkdir new && git mv old/{name} new && git commit -qm Move"
        ))
        .ok();
    }
    pat.sh("git switch -qc with-c main && echo c > old/c && git add old && git commit -qm Add").ok();
    for pair in ["move-a move-b", "move-a with-c", "move-b with-c"] {
        assert_eq!(planned(&pat, pair), pair);
    }
    assert_eq!(planned(&pat, ""), "move-a move-b | with-c conflict move-a move-b");
}

#[test]
fn each_target_has_its_own_plan_and_what_was_merged_here_counts_as_merged() {
    let world = world_with("");
    let pat = world.person("pat");
    pat.sh("git switch -qc release/1 && git commit -q --allow-empty -m Cut && git push -q origin HEAD").ok();
    branch(&pat, "done", "main", &[("src/b.rs", &text(&[(5, "done")]))]);
    branch(&pat, "fix", "main", &[("src/a.rs", &text(&[(5, "fix")]))]);
    branch(&pat, "backport", "release/1", &[("src/a.rs", &text(&[(5, "backport")]))]);
    branch(&pat, "late", "main", &[("src/b.rs", &text(&[(5, "late")]))]);
    pat.git("merge -q --no-ff -m Merge done");
    assert_eq!(planned(&pat, ""), "fix backport | late rebase main");
    pat.abcd("plan").exits(3).says(r#"merge into "release/1" in this order"#);
    assert_eq!(column(&pat.abcd("plan done --json").ok().json()["skipped"], "reason"), ["merged"]);
}

#[test]
fn other_peoples_work_and_old_branches_count_only_when_asked_for() {
    let world = world_with("");
    let pat = world.person("pat");
    branch(&pat, "mine", "main", &[("src/a.rs", &text(&[(5, "mine")]))]);
    pat.git("push -q origin mine");
    branch(&pat.with("GIT_COMMITTER_DATE", &time(-100_000)), "old", "main", &[("old", "x\n")]);
    let bob = pushed(&world, "bob", "theirs", 5);
    let eve = world.person("eve");
    eve.commit("fork", "x\n");
    open_from_fork(&eve, 7);

    assert_eq!(planned(&pat, ""), "mine");
    pat.abcd("plan").ok().says(r#"skipped "old""#);
    assert_eq!(planned(&pat, "--all"), "mine | theirs conflict mine");
    pat.git("fetch -q origin theirs:theirs");
    bob.sh("git commit -q --allow-empty -m More && git push -q").ok();
    pat.abcd("plan theirs").ok().says(r#"only the remote has on "theirs""#);
    assert_eq!(planned(&pat, "old origin/theirs"), "old origin/theirs");
    assert_eq!(planned(&pat, "--pull-requests '#7' mine"), "mine #7");
}

#[test]
fn a_plan_needs_no_remote_and_works_in_a_shallow_clone() {
    let world = world_with("");
    let shallow = world.person_with("ann", "--depth 1");
    let local = world.person("bob");
    local.git("remote remove origin");
    for person in [shallow, local] {
        person.abcd("plan").ok().says("there is no branch to merge");
        branch(&person, "one", "main", &[("src/a.rs", &text(&[(5, "one")]))]);
        branch(&person, "two", "main", &[("src/a.rs", &text(&[(15, "two")]))]);
        branch(&person, "three", "main", &[("src/a.rs", &text(&[(5, "three")]))]);
        assert_eq!(planned(&person, ""), "one two | three conflict one");
    }
}
