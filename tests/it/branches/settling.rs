//! What the holder's own clone does about a merge that others cannot prove, and what the holder is told.

use super::{at_the_forge, delete, free_among, on_branch, reserve, squash, text, world_and_rival};
use crate::fixtures::refused;
use crate::world::{Person, World};

/// Has Pat reserve uncommitted work in two files, commit each and push. The first `merged` commits are squashed in, and
/// the branch is deleted.
fn merged_without_proof(world: &World, rival: &Person, merged: usize) -> Person {
    let pat = on_branch(world, "pat", "PROJ-1");
    ["src/a.rs", "src/b.rs"].iter().for_each(|file| pat.write(file, &text(&[(2, "mine")])));
    reserve(&pat, "");
    pat.sh("git commit -qm One src/a.rs && git commit -qm Two src/b.rs").ok();
    pat.git(&format!("push -q origin HEAD~{}:refs/heads/PROJ-1", 2 - merged));
    at_the_forge(world, &squash("PROJ-1", "pat", "Retry"));
    delete(world, "PROJ-1");
    refused(world, rival, "reserve PROJ-9 --footprint src/a.rs", 3).says("may already be merged");
    pat
}

#[test]
fn the_holders_next_command_or_push_releases_it_and_says_so_once() {
    let hooked = "git abcd install && git config abcd.reserveOnPush true";
    for next in [
        "git abcd reserve iss-5 --footprint docs",
        "git fetch -q && git abcd reserve",
        "git fetch -q && ! git abcd renew",
        "git fetch -qp && git switch -qc next origin/main && git branch -qD PROJ-1 && git abcd reserve",
        &format!(
            "{hooked} && git switch -qc next main && git commit -q --allow-empty -m Next && git push -q origin HEAD"
        ),
        &format!("{hooked} && git switch -q main && git pull -q && git commit -q --allow-empty -m Next && git push -q"),
    ] {
        let (world, rival) = world_and_rival();
        let pat = merged_without_proof(&world, &rival, 2);
        pat.sh(next).ok().says("has been merged");
        assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs src/b.rs", "{next}");
        pat.abcd("reserve iss-6 --footprint x").ok().never_says("has been merged");
    }
}

#[test]
fn the_holders_next_command_records_work_that_others_would_miss() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", &text(&[(2, "first")]));
    pat.sh("git push -q origin HEAD && git abcd reserve && echo more >>src/a.rs && git stash -q").ok();
    at_the_forge(&world, "git merge -q --no-ff -m \"Merge branch 'PROJ-1'\" origin/PROJ-1");
    pat.sh("git switch -qc PROJ-2 main && git abcd reserve").ok();
    assert_eq!(free_among(&rival, "src/a.rs"), "");
}

#[test]
fn the_holder_keeps_work_whose_merge_was_reverted_although_it_had_closing_words() {
    let other = "git commit -q --allow-empty -m Other && git branch other && git reset -q HEAD~";
    for merge in ["git merge -q origin/PROJ-1".to_owned(), format!("{other}; git merge -q --no-ff other origin/PROJ-1")]
    {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.write("src/a.rs", &text(&[(2, "mine")]));
        reserve(&pat, "");
        pat.sh("git commit -q --allow-empty -m 'Fixes PROJ-1' && git commit -qam Work && git push -q origin HEAD").ok();
        at_the_forge(&world, &format!("{merge}; git revert --no-edit -m 1 HEAD"));
        delete(&world, "PROJ-1");
        pat.abcd("reserve iss-5 --footprint docs").ok();
        assert_eq!(free_among(&rival, "src/a.rs"), "", "{merge}");
    }
}

#[test]
fn the_holder_keeps_what_is_not_merged() {
    for next in ["git abcd reserve iss-5 --footprint docs", "git fetch -q && git abcd renew"] {
        let (world, rival) = world_and_rival();
        merged_without_proof(&world, &rival, 1).sh(next).ok();
        assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs", "{next}");

        // Uncommitted work counts even after it has followed the worktree to another branch.
        let (world, rival) = world_and_rival();
        let pat = merged_without_proof(&world, &rival, 2);
        pat.sh(&format!("echo more >>src/b.rs && git switch -qc other && git switch -q - && {next}")).ok();
        pat.sh("git switch -q other && git abcd reserve iss-6 --footprint x").ok();
        assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs", "{next}");
    }
}

#[test]
fn work_that_went_straight_to_the_default_branch_is_settled_or_recorded_by_its_push() {
    for (branch, is_hooked) in [("main", false), ("main", true), ("PROJ-1", false)] {
        let (world, rival) = world_and_rival();
        let pat = world.person("pat");
        pat.sh(&format!("git switch -qC {branch} && git abcd install && git config abcd.reserveOnPush {is_hooked}"))
            .ok();
        pat.write("src/a.rs", &text(&[(2, "mine")]));
        pat.sh("git abcd reserve && git commit -qam Mine && git push -q origin HEAD:main").ok();
        if !is_hooked {
            assert_eq!(free_among(&rival, "src/a.rs"), "");
            pat.abcd("reserve iss-5 --footprint docs").ok().says("its work has been merged");
        }
        assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs", "{branch} {is_hooked}");
    }
}

#[test]
fn the_holder_hears_why_a_reservation_that_somebody_else_released_has_ended() {
    for (message, why) in [("Retry", "its work has been merged"), ("Fixes PROJ-1", "closes it")] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "mine")]));
        pat.sh("git push -q origin HEAD && git abcd reserve").ok();
        at_the_forge(&world, &squash("PROJ-1", "pat", message));
        assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs");
        pat.write("src/b.rs", "more\n");
        pat.abcd("reserve").ok().says(why);
    }
}

#[test]
fn a_push_to_a_file_that_was_merged_and_then_taken_names_who_has_it() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("git abcd install && git config abcd.reserveOnPush true").ok();
    pat.commit("src/a.rs", &text(&[(2, "first")]));
    pat.commit("src/b.rs", &text(&[(2, "second")]));
    pat.git("push -q origin HEAD");
    at_the_forge(&world, "git cherry-pick origin/PROJ-1~");
    reserve(&rival, "PROJ-2 --footprint src/a.rs");

    pat.commit("src/a.rs", &text(&[(2, "first"), (12, "again")]));
    pat.try_git("push -q origin HEAD").says("by rival").never_says("reserved for you");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs"]);
}
