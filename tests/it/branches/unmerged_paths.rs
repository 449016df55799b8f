//! The paths that must stay reserved when only part of the work is merged.

use super::{a_minute_ago, at_the_forge, delete, free_among, on_branch, paths, reserve, squash, text, world_and_rival};
use crate::fixtures::{refused, row};
use crate::world::{Person, World};

/// Has Pat push a change to `src/a.rs`, commit one to `src/b.rs`, and reserve. Then the pushed change is squashed in.
fn half_merged(world: &World, before_reserving: &str) -> Person {
    let pat = on_branch(world, "pat", "PROJ-1");
    pat.commit("src/a.rs", &text(&[(2, "pushed")]));
    pat.git("push -q origin HEAD");
    a_minute_ago(&pat).commit("src/b.rs", &text(&[(2, "local")]));
    pat.sh(before_reserving).ok();
    reserve(&pat, "");
    at_the_forge(world, &squash("PROJ-1", "pat", "Retry (#7)"));
    pat
}

#[test]
fn a_file_with_a_local_commit_stays_while_the_merged_file_is_freed() {
    let to_a_fork = "git init -q --bare ../fork.git && git push -q ../fork.git HEAD";
    for (before_reserving, is_deleted) in [("true", false), ("true", true), (to_a_fork, true)] {
        let (world, rival) = world_and_rival();
        half_merged(&world, before_reserving);
        if is_deleted {
            delete(&world, "PROJ-1");
        }
        assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs");
    }
}

#[test]
fn a_partly_merged_reservation_is_shown_as_such_and_narrowed_without_changing_its_holder_or_lease() {
    let (world, rival) = world_and_rival();
    let pat = half_merged(&world, "true");
    rival.abcd("peers").ok().says("partly merged");
    let shown = row(&rival, "PROJ-1");
    assert_eq!((paths(&shown["footprint"]).as_str(), &shown["partly_merged"]), ("src/b.rs", &true.into()));
    rival.abcd("check src/a.rs").ok();
    rival.abcd("check src/b.rs").exits(3);

    let unchanged =
        || ["Abcd-Holder", "Abcd-Copy", "Abcd-Claimed-At", "Abcd-Expires-At"].map(|key| world.trailers("PROJ-1", key));
    let before = unchanged();
    let judged = world.tip("PROJ-1").unwrap();
    reserve(&rival, "PROJ-2 --footprint src/a.rs");
    assert_eq!(world.origin.git("rev-parse abcd-reserved/PROJ-1~"), judged);
    assert_eq!((unchanged(), world.trailers("PROJ-1", "Abcd-Footprint")), (before, vec!["src/b.rs".to_owned()]));
    rival.abcd("log PROJ-1").ok().says("merged");

    // Pat's renewal keeps the rest, and only a confirmed reserve brings the merged file back.
    assert_eq!(paths(&reserve(&pat, "--renew")["footprint"]), "src/b.rs");
    refused(&world, &pat, "reserve --add src/a.rs", 3).says("rival");
    reserve(&rival, "PROJ-2 --release");
    assert_eq!(paths(&reserve(&pat, "--add src/a.rs")["footprint"]), "src/a.rs src/b.rs");

    pat.sh("git fetch -q && git rebase -q origin/main && git push -q origin HEAD:main").ok();
    delete(&world, "PROJ-1");
    assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs src/b.rs");
}

#[test]
fn a_file_that_was_edited_further_stays() {
    for further in [(2, "edited again"), (9, "edited elsewhere")] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "pushed")]));
        pat.git("push -q origin HEAD");
        pat.write("src/a.rs", &text(&[further, (2, "pushed")]));
        reserve(&pat, "");
        at_the_forge(&world, &squash("PROJ-1", "pat", "Retry (#7)"));
        delete(&world, "PROJ-1");
        assert_eq!(free_among(&rival, "src/a.rs"), "");
    }
}

#[test]
fn a_file_that_was_edited_further_on_the_default_branch_stays() {
    let (world, rival) = world_and_rival();
    let pat = world.person("pat");
    pat.commit("src/a.rs", &text(&[(2, "pushed")]));
    pat.write("src/a.rs", &text(&[(2, "pushed"), (9, "further")]));
    reserve(&pat, "");
    pat.git("push -q");
    assert_eq!(free_among(&rival, "src/a.rs"), "");
    pat.sh("git commit -qam More && git push -q && git abcd reserve iss-5 --footprint docs").ok();
    assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs");
}

#[test]
fn the_top_of_a_stack_stays_when_the_bottom_is_squashed() {
    for has_own_commit in [true, false] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "bottom")]));
        reserve(&pat, "");
        pat.sh("git switch -q -c PROJ-2 && git push -q origin PROJ-1 PROJ-2").ok();
        if has_own_commit {
            pat.commit("src/b.rs", &text(&[(2, "top")]));
        }
        reserve(&pat, "");
        at_the_forge(&world, &squash("PROJ-1", "pat", "Retry (#7)"));
        assert_eq!(
            free_among(&rival, "src/a.rs src/b.rs"),
            if has_own_commit { "src/a.rs" } else { "src/a.rs src/b.rs" }
        );
        refused(&world, &rival, "reserve PROJ-2 --footprint x", 3).says("pat");
    }
}

#[test]
fn a_directory_with_unpushed_work_stays_when_a_separate_fix_is_merged() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", &text(&[(2, "local")]));
    reserve(&pat, "PROJ-1 --footprint src README.md");
    at_the_forge(&world, "echo fix >>README.md; git commit -qam Typo --author 'pat <pat@forge.example>'");
    assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "");
}

#[test]
fn closing_words_in_a_cherry_pick_do_not_free_the_commit_that_was_left() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.write("src/a.rs", &text(&[(2, "first")]));
    pat.git("commit -qam 'fix: PROJ-1 guard the queue'");
    pat.commit("src/b.rs", &text(&[(2, "second")]));
    pat.git("push -q origin HEAD");
    reserve(&pat, "");
    at_the_forge(&world, "git cherry-pick origin/PROJ-1~");
    assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs");
    refused(&world, &rival, "reserve PROJ-1 --footprint x", 3).says("pat");
    assert_eq!(paths(&reserve(&pat, "--renew")["footprint"]), "src/b.rs");
}

#[test]
fn a_reverted_squash_frees_nothing_despite_its_closing_words() {
    for is_deleted in [false, true] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "mine")]));
        pat.git("push -q origin HEAD");
        reserve(&pat, "");
        at_the_forge(&world, &format!("{}; git revert --no-edit HEAD", squash("PROJ-1", "pat", "Fixes PROJ-1")));
        if is_deleted {
            delete(&world, "PROJ-1");
        }
        assert_eq!(free_among(&rival, "src/a.rs"), "");
        refused(&world, &rival, "reserve PROJ-1 --footprint x", 3).says("pat");
    }
}

#[test]
fn a_cherry_pick_of_one_of_two_commits_to_a_file_is_not_a_tidied_squash() {
    for picked in ["origin/PROJ-1~", "origin/PROJ-1"] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "first")]));
        pat.commit("src/a.rs", &text(&[(2, "first"), (12, "second")]));
        pat.git("push -q origin HEAD");
        reserve(&pat, "");
        at_the_forge(&world, &format!("git cherry-pick {picked}"));
        assert_eq!(free_among(&rival, "src/a.rs"), "");
    }
}

#[test]
fn a_record_of_the_work_is_ignored_when_it_was_written_for_another_claim() {
    let (world, rival) = world_and_rival();
    half_merged(&world, "true");
    let claimed_at = world.trailers("PROJ-1", "Abcd-Claimed-At").remove(0);
    let stale = format!("Abcd-Work: {}", crate::world::time(-9));
    world.forge("PROJ-1", &world.message("PROJ-1").replace(&format!("Abcd-Work: {claimed_at}"), &stale), 0);
    assert!(row(&rival, "PROJ-1")["partly_merged"].is_null());
}
