//! What a push does to reservations under `abcd.checkOnPush`: it makes none, updates one, and ends one with its branch.

use super::{commits, expire, on_branch, ours, push_lines, records, reserved_files, with_starter_file};
use crate::fixtures::{hooked, row};
use crate::in_flight::text;
use crate::world::{Person, World, wait_for};

/// Waits until the reservation records the commit that the person has pushed.
fn wait_until_recorded(world: &World, person: &Person, record: &str) {
    let tip = person.git("rev-parse HEAD");
    wait_for("the record of the push", || {
        person.git(&format!("log -1 --format=%B origin/abcd-reserved/{record}")).contains(&tip)
    });
    assert!(world.message(record).contains(&tip));
}

/// Makes Pat reserve and push a change on this branch.
fn reserved_and_pushed(world: &World, branch: &str, record: &str) -> Person {
    let pat = on_branch(world, "pat", branch);
    pat.abcd("reserve --add src/a.rs").ok();
    push_lines(&pat, "src/a.rs", &[1]);
    wait_until_recorded(world, &pat, record);
    pat
}

#[test]
fn a_push_makes_one_fetch_and_nothing_else_by_every_door() {
    // The guard makes a call of its own, to list the refs.
    for (install, fetches) in [("install", 1), ("install --guard", 2)] {
        let world = with_starter_file();
        let pat = on_branch(&world, "pat", "PROJ-1");
        // It needs no name either.
        pat.abcd(install).ok();
        pat.git("config user.email pat@example.com");
        pat.script("../bin/gh", "exit 1");
        assert_eq!(push_lines(&pat, "src/a.rs", &[1]), "");
        pat.on_connection("");
        push_lines(&pat, "src/a.rs", &[1, 2]);
        assert_eq!(pat.connections().iter().filter(|kind| *kind == "upload").count(), fetches);
        assert_eq!(records(&world), "");
    }
}

#[test]
fn nothing_is_fetched_in_a_dry_run_without_install_or_against_my_own_config() {
    let world = with_starter_file();
    let [dry, own] = ["dry", "own"].map(|name| on_branch(&world, name, name));
    own.git("config abcd.checkOnPush false");
    let bare = world.person("bare");
    bare.script(".git/hooks/pre-push", "exec abcd-pre-push \"$@\"");
    for (person, push) in [(dry, "-n origin HEAD"), (own, "origin HEAD"), (bare, "origin HEAD:refs/heads/bare")] {
        person.commit("src/a.rs", "changed\n");
        person.on_connection("");
        assert_eq!(person.try_git(&format!("push -q {push}")).ok().stderr, "");
        assert_eq!(person.connections(), ["receive"]);
    }
}

#[test]
fn a_check_that_cannot_run_says_so_in_one_line_and_stops_nothing() {
    let world = with_starter_file();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.on_connection("[ $KIND = receive ] || exit 1");
    let said = push_lines(&pat, "src/a.rs", &[1]);
    assert!(said.starts_with("warning: this push was not checked") && said.lines().count() == 1, "{said}");
}

#[test]
fn a_live_reservation_is_updated_so_that_a_stranger_can_prove_its_squash() {
    let world = with_starter_file();
    let pat = reserved_and_pushed(&world, "PROJ-1", "PROJ-1");
    pat.commit("src/b.rs", &text(&[(1, "pat")]));
    let push = pat.try_git("push").ok().says("abcd: renewed PROJ-1 for pat");
    assert_eq!(ours(&push).len(), 1);
    wait_until_recorded(&world, &pat, "PROJ-1");
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs");

    world.land("Squashed", &[("src/a.rs", &text(&[(1, "pat")])), ("src/b.rs", &text(&[(1, "pat")]))]);
    world.origin.git("branch -D PROJ-1");
    world.person("quinn").abcd("reserve PROJ-2 --footprint src/a.rs").ok();
}

#[test]
fn an_expired_reservation_is_left_alone_and_is_no_news() {
    let world = with_starter_file();
    let pat = reserved_and_pushed(&world, "PROJ-1", "PROJ-1");
    expire(&world, &pat, "PROJ-1");
    let before = commits(&world, "PROJ-1");
    assert_eq!(push_lines(&pat, "src/a.rs", &[1, 2]), "");
    assert_eq!(commits(&world, "PROJ-1"), before);
}

#[test]
fn deleting_a_branch_everywhere_releases_its_reservation() {
    for install in ["install", "install --guard"] {
        let world = with_starter_file();
        let pat = reserved_and_pushed(&world, "PROJ-1", "PROJ-1");
        pat.abcd(install).ok();
        assert_eq!(push_lines(&pat, "src/a.rs", &[1, 2]), "", "{install}");
        wait_until_recorded(&world, &pat, "PROJ-1");
        pat.sh("git switch -q main && git branch -qD PROJ-1 && git push -q origin :PROJ-1").ok();
        wait_for("the release", || world.is_released("PROJ-1"));
    }
}

#[test]
fn the_reservation_of_a_removed_worktree_goes_with_its_branch() {
    let world = with_starter_file();
    let pat = hooked(&world, "pat");
    pat.git("worktree add -q -b PROJ-1 ../side");
    let side = pat.at("../side");
    side.abcd("reserve --add src/a.rs").ok();
    push_lines(&side, "src/a.rs", &[1]);
    wait_until_recorded(&world, &side, "PROJ-1");
    pat.sh("git worktree remove ../side && git branch -qD PROJ-1 && git push -q origin :PROJ-1").ok();
    wait_for("the release", || world.is_released("PROJ-1"));
}

#[test]
fn a_deleted_branch_keeps_its_reservation_while_its_work_is_anywhere() {
    let leave = "git switch -q main && git branch -qD PROJ-1";
    for (keep, give_up) in [
        ("git switch -q main".to_owned(), "git branch -qD PROJ-1"),
        (format!("git switch -qc copy && git commit -q --amend --no-edit && {leave}"), "git branch -qD copy"),
        (format!("git worktree add -q --detach ../side && {leave}"), "git worktree remove ../side"),
        (format!("{leave} && echo more >>src/a.rs"), "git checkout -q src"),
        (format!("echo more >>src/a.rs && git stash -q && {leave}"), "git stash drop -q"),
    ] {
        let world = with_starter_file();
        let pat = reserved_and_pushed(&world, "PROJ-1", "PROJ-1");
        world.origin.git("branch -D PROJ-1");
        pat.sh(&format!("{keep} && git push -q origin main:refs/heads/one")).ok();
        assert!(!world.is_released("PROJ-1"), "{keep}");
        pat.sh(&format!("{give_up} && git push origin main:refs/heads/two")).ok().says("its branch has been deleted");
        assert!(world.is_released("PROJ-1"), "{keep}");
    }
}

#[test]
fn a_deletion_that_the_remote_refuses_and_paths_for_another_ticket_release_nothing() {
    let world = with_starter_file();
    let pat = reserved_and_pushed(&world, "PROJ-1", "PROJ-1");
    pat.sh("git switch -qc errand main && git abcd reserve PROJ-5 --footprint docs").ok();
    world.origin.git("config receive.denyDeletes true");
    pat.sh("git switch -q main && git branch -qD PROJ-1 errand && ! git push -q origin :PROJ-1").ok();
    pat.git("push -q origin main:refs/heads/other");
    assert!(!world.is_released("PROJ-1") && !world.is_released("PROJ-5"));
}

#[test]
fn renaming_a_branch_for_another_ticket_frees_the_first() {
    for (name, is_freed) in [("PROJ-2-retry", true), ("PROJ-1-better", false), ("retry", false)] {
        let world = with_starter_file();
        let pat = reserved_and_pushed(&world, "PROJ-1", "PROJ-1");
        pat.sh(&format!("git branch -m {name} && git push -qu origin HEAD")).ok().never_says("warning");
        assert_eq!(row(&pat, "PROJ-1")["state"] == "released", is_freed, "{name}");
        assert_eq!(records(&world), "PROJ-1");
        on_branch(&world, "quinn", "PROJ-1-anew").abcd("reserve").exits(if is_freed { 0 } else { 3 });
    }
}

#[test]
fn the_starter_file_protects_every_target_from_force_pushes() {
    let world = with_starter_file();
    let pat = hooked(&world, "pat");
    pat.git("config abcd.targets 'main develop stable/*'");
    pat.commit("src/a.rs", "first\n");
    for (branch, is_target) in [("develop", true), ("stable/2", true), ("topic", false), ("main", true)] {
        pat.git(&format!("push -q origin HEAD:refs/heads/{branch}"));
        let push = pat.try_git(&format!("push -qf origin HEAD~:{branch}")).exits(i32::from(is_target));
        assert_eq!(push.never_says("allowRewrite").stderr.contains("fetch first"), is_target);
    }
    world.land("Move on", &[("docs/guide.md", "newer\n")]);
    pat.commit("src/a.rs", "second\n");
    pat.try_git("push origin main").exits(1).says("fetch first").never_says("allowRewrite");
}
