//! A worktree's work counts without a push: in a stack, after a local merge, once it is removed, and with no remote.

use super::{STARTER, agents, change, elsewhere, replace, worktree};
use crate::agents::Reply;
use crate::fixtures::{column, user_settings};
use crate::in_flight::text;
use crate::world::wait_for;

#[test]
fn a_worktree_that_is_cut_from_another_may_edit_its_files_under_any_policy() {
    for settings in [STARTER, "edits = reserve", ""] {
        let (world, pat, [parent]) = agents(settings);
        parent.commit("src/a.rs", &text(&[(5, "parent")]));
        parent.commit("src/b.rs", &text(&[(5, "parent")]));
        parent.abcd("reserve").ok();
        let child = worktree(&pat, 2, "PROJ-1");
        replace(&child, "src/a.rs", "parent", "child").passes();
        // The parent has moved on in this file, so that is no longer the child's to take.
        parent.write("src/b.rs", &text(&[(5, "further")]));
        replace(&child, "src/b.rs", "parent", "child").denies("PROJ-1");
        parent.git("checkout -q .");
        assert_eq!(child.abcd("reserve").ok().stderr, "");
        assert_eq!(world.trailers("PROJ-2", "Abcd-Footprint"), ["src/a.rs", "src/b.rs"]);
        child.abcd("check src/a.rs").ok();
        parent.abcd("renew").ok();
    }
}

#[test]
fn work_that_is_merged_into_the_local_main_is_in_nobodys_way_and_ends_when_that_is_pushed() {
    for merge in ["merge -q --no-ff --no-edit", "merge -q --no-edit", "merge -q --squash"] {
        let (world, pat, [done, busy]) = agents(STARTER);
        for (agent, name, ticket) in [(&done, "a", "PROJ-1"), (&busy, "b", "PROJ-2")] {
            change(agent, name, 5, ticket).passes();
            agent.git(&format!("commit -qam {ticket}"));
            pat.git(&format!("{merge} {ticket}"));
            pat.try_git("commit -qm Squash");
        }
        change(&busy, "b", 25, "more").passes();
        let next = worktree(&pat, 3, "main");
        replace(&next, "src/a.rs", "PROJ-1", "next").passes();
        // After a squash, git would merge the branch's first commit again together with its further change.
        assert_eq!(replace(&next, "src/b.rs", "PROJ-2", "next") == Reply::Nothing, !merge.contains("squash"));
        change(&next, "b", 25, "next").denies("PROJ-2");

        assert_eq!(pat.try_git("push -q origin main").ok().stderr, "", "{merge}");
        wait_for("the merged work is released", || world.is_released("PROJ-1"));
        let board = pat.abcd("--json").ok().json();
        let rows = board["reservations"].as_array().unwrap().iter().filter(|row| row["state"] == "live");
        assert_eq!(Vec::from_iter(rows.map(|row| row["record"].as_str().unwrap())), ["PROJ-2", "PROJ-3"], "{merge}");
    }
}

#[test]
fn a_push_of_merged_worktrees_is_not_refused_for_their_reservations() {
    let (_world, pat, [done, other]) = agents(&format!("{STARTER}\nfootprints = refuse"));
    change(&done, "a", 5, "done").passes();
    change(&other, "b", 5, "other").passes();
    done.git("commit -qam Done");
    pat.git("merge -q --no-ff --no-edit PROJ-1");
    assert_eq!(pat.try_git("push -q origin main").ok().stderr, "");
    pat.commit("src/b.rs", "mine\n");
    pat.try_git("push -q origin main").exits(1).says("PROJ-2");
}

#[test]
fn a_worktree_that_is_removed_with_its_branch_is_released_by_whatever_may_push_next() {
    for settings in [STARTER, "edits = reserve"] {
        for next in ["hook", "hook in the same place", "reserve --add src/a.rs", "renew"] {
            let (world, pat, [gone, mut stays]) = agents(settings);
            change(&gone, "a", 5, "gone").passes();
            change(&stays, "b", 5, "stays").passes();
            pat.sh("git worktree remove -f ../w1 && git branch -qD PROJ-1").ok();
            if next.contains("place") {
                pat.git("worktree add -q -b PROJ-3 ../w1");
                stays = gone;
            }
            if next.starts_with("hook") {
                change(&stays, "a", 5, "stays").passes();
            } else {
                stays.abcd(next).ok().says("released PROJ-1");
            }
            assert!(world.is_released("PROJ-1"), "{next}");
        }
    }
}

#[test]
fn a_branch_that_outlives_its_worktree_stays_reserved_and_is_still_compared() {
    let (world, pat, [gone, stays]) = agents(STARTER);
    change(&gone, "a", 5, "gone").passes();
    gone.git("commit -qam Gone");
    pat.git("worktree remove ../w1");
    change(&stays, "a", 25, "stays").passes();
    change(&stays, "a", 5, "stays").denies("\"gone\"");
    assert!(!world.is_released("PROJ-1"));
}

#[test]
fn the_limit_of_reservations_is_one_line_and_the_worktrees_are_still_compared() {
    let (world, pat, [one, two, three]) = agents(STARTER);
    user_settings(&pat, r#"{"reservation": {"max_live": 2}}"#);
    change(&one, "a", 5, "one").passes();
    change(&two, "a", 15, "two").passes();
    assert_eq!(change(&three, "a", 25, "three").warns("reservation.max_live").lines().count(), 1);
    change(&three, "b", 25, "three").passes();
    change(&three, "a", 5, "three").denies("PROJ-1");
    change(&two, "b", 25, "two").warns("begins a conflict");
    assert!(!world.is_released("PROJ-1") && !world.is_released("PROJ-2") && world.tip("PROJ-3").is_none());
    assert_eq!(three.abcd("reserve").exits(2).says("reservation.max_live").stderr.lines().count(), 2);
}

#[test]
fn reserve_check_and_the_board_count_what_is_only_in_a_worktree() {
    let (_world, pat, [one, two]) = agents("overlap = conflict");
    one.write("src/a.rs", &text(&[(5, "one")]));
    assert_eq!(column(&two.abcd("check src/a.rs --json").ok().json()["branches"], "name"), ["PROJ-1"]);
    assert_eq!(column(&pat.abcd("--json").ok().json()["worktrees"], "name"), ["PROJ-1"]);
    pat.abcd("").ok().says("local").says("src/a.rs").says("in the worktree");
    one.abcd("reserve").ok();
    two.write("src/a.rs", &text(&[(5, "two")]));
    two.abcd("reserve").exits(3).says("conflict with theirs");
    two.write("src/a.rs", &text(&[(25, "two")]));
    two.abcd("reserve").ok();
}

#[test]
fn with_no_remote_the_worktrees_are_compared_and_only_reserving_fails() {
    let (_world, pat, [one, two]) = agents(STARTER);
    pat.git("remote remove origin");
    pat.abcd("install --agent claude").ok().says("no remote").says("no edit is denied");
    assert_eq!(pat.abcd("doctor").exits(1).stdout.matches("problem").count(), 1);
    assert!(!crate::agents::start_session(&pat, "first").contains("Push your branch"));
    change(&one, "a", 5, "one").passes();
    one.git("commit -qam One");
    change(&two, "a", 25, "two").passes();
    change(&two, "a", 5, "two").warns("begins a conflict");
    elsewhere(&one).warns("now conflict");
    for line in ["conflicts", "conflicts --all"] {
        two.abcd(line).exits(3).says("src/a.rs").never_says("fetch");
    }
    two.abcd("").ok().says(r#"conflicts with "PROJ-1""#).never_says("fetch").never_says("git abcd reserve");
    two.abcd("reserve").exits(2).says("no remote");

    pat.git("merge -q PROJ-1");
    two.abcd("").ok().says("needs a rebase").never_says(r#"conflicts with "PROJ-1""#);
}

#[test]
fn with_no_remote_the_board_works_and_no_record_of_a_ledger_is_offered() {
    let world = crate::fixtures::ledger(1);
    let pat = world.person("pat");
    pat.git("remote remove origin");
    pat.abcd("").ok().never_says("iss-1");
    pat.abcd("drain --dry-run").exits(2).says("has no remote");
}
