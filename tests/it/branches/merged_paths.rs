//! The merges that must free a reservation's paths, although the rival never saw the branch.

use super::{a_minute_ago, at_the_forge, delete, free_among, on_branch, reserve, squash, text, world_and_rival};
use crate::world::{Person, World};

/// Has Pat push a change to `src/a.rs`, and reserve it.
fn pushed(world: &World) -> Person {
    let pat = on_branch(world, "pat", "PROJ-1");
    pat.commit("src/a.rs", &text(&[(2, "first try"), (12, "and more")]));
    pat.git("push -q origin HEAD");
    reserve(&pat, "");
    pat
}

fn squash_and_delete(world: &World) {
    at_the_forge(world, &squash("PROJ-1", "pat", "Retry (#7)"));
    delete(world, "PROJ-1");
}

#[track_caller]
fn is_wholly_freed(world: &World, rival: &Person) {
    assert_eq!(free_among(rival, "src/a.rs"), "src/a.rs");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Released-By"), ["merge"]);
}

#[track_caller]
fn stays_in_doubt(world: &World, rival: &Person) {
    for line in ["reserve PROJ-2 --footprint src/a.rs", "reserve PROJ-1 --footprint x", "check src/a.rs"] {
        crate::fixtures::refused(world, rival, line, 3).says("that work may already be merged");
    }
}

#[test]
fn review_fixes_that_were_pushed_after_the_last_reserve_are_found_in_the_pull_request() {
    for (was_pushed_first, has_pull_request) in [(true, true), (false, true), (true, false)] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        a_minute_ago(&pat).commit("src/a.rs", &text(&[(2, "first try")]));
        if was_pushed_first {
            pat.git("push -q origin HEAD");
        }
        reserve(&pat, "");
        pat.commit("src/a.rs", &text(&[(2, "as the review asked")]));
        pat.git("push -q origin HEAD");
        if has_pull_request {
            world.origin.git("update-ref refs/pull/7/head PROJ-1");
        }
        squash_and_delete(&world);
        if has_pull_request {
            is_wholly_freed(&world, &rival);
        } else {
            stays_in_doubt(&world, &rival);
        }
    }
}

#[test]
fn a_scratch_file_does_not_keep_the_merged_files() {
    let (world, rival) = world_and_rival();
    let pat = pushed(&world);
    pat.write("notes.txt", "to do\n");
    reserve(&pat, "");
    squash_and_delete(&world);
    assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs");
}

#[test]
fn two_hundred_files_that_were_folded_into_a_directory() {
    for has_review_fix in [false, true] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        (0..200).for_each(|number| pat.write(format!("web/generated/file{number}.js"), &format!("{number}\n")));
        pat.sh("git add -A && git commit -qm Generate && git push -q origin HEAD").ok();
        assert_eq!(reserve(&pat, "")["folded"][0], "web/generated");
        if has_review_fix {
            pat.commit("web/generated/file0.js", "fixed\n");
            pat.git("push -q origin HEAD HEAD:refs/pull/7/head");
        }
        squash_and_delete(&world);
        assert_eq!(free_among(&rival, "web/generated/file7.js"), "web/generated/file7.js");
    }
}

#[test]
fn the_bottom_of_a_stack_whose_top_was_rebased_and_reserved_again() {
    let (world, rival) = world_and_rival();
    let pat = pushed(&world);
    pat.git("switch -q -c PROJ-2");
    pat.commit("src/b.rs", &text(&[(2, "top")]));
    reserve(&pat, "");
    squash_and_delete(&world);
    pat.sh("git fetch -q && git rebase -q --onto origin/main PROJ-1").ok();
    reserve(&pat, "");
    assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/a.rs");
    assert!(world.is_released("PROJ-1"));
}

#[test]
fn work_that_was_reverted_and_then_landed_again() {
    for lands_again in ["git revert --no-edit HEAD", "git cherry-pick HEAD~"] {
        let (world, rival) = world_and_rival();
        pushed(&world);
        squash_and_delete(&world);
        at_the_forge(&world, &format!("git revert --no-edit HEAD; {lands_again}"));
        is_wholly_freed(&world, &rival);
    }
}

#[test]
fn a_squash_with_a_tidied_line_proves_nothing() {
    let (world, rival) = world_and_rival();
    pushed(&world);
    let tidy =
        "sed 's/first try/First try./' src/a.rs >../tidied; cp ../tidied src/a.rs; git commit -qa --amend --no-edit";
    at_the_forge(&world, &format!("{}; {tidy}", squash("PROJ-1", "pat", "Retry (#7)")));
    stays_in_doubt(&world, &rival);
}

#[test]
fn a_merge_queue_or_a_squash_under_another_name() {
    let queue = "git switch -q -c other; echo x >other; git add -A; git commit -qm Other; git switch -q main; \
                 git merge -q --no-ff -m 'Merge #6 #7' other origin/PROJ-1";
    for how in [queue, &squash("PROJ-1", "somebody", "Tidy the queue")] {
        let (world, rival) = world_and_rival();
        pushed(&world);
        world.land("Meanwhile", &[("src/a.rs", &text(&[(19, "theirs")]))]);
        at_the_forge(&world, how);
        delete(&world, "PROJ-1");
        is_wholly_freed(&world, &rival);
    }
}

#[test]
fn bitbucket_servers_subject_or_one_that_cannot_be_read() {
    for subject in
        ["Merge pull request #7 in PROJ/app from PROJ-1 to main", "Merge pull request #7 in PROJ/app somehow"]
    {
        for has_begun in [true, false] {
            let (world, rival) = world_and_rival();
            let pat = if has_begun { pushed(&world) } else { on_branch(&world, "pat", "PROJ-1") };
            reserve(&pat, "--add src/a.rs");
            pat.commit("src/a.rs", &text(&[(2, "second try")]));
            pat.git("push -q origin HEAD");
            at_the_forge(&world, &format!("git merge -q --no-ff -m '{subject}' origin/PROJ-1"));
            is_wholly_freed(&world, &rival);
        }
    }
}
