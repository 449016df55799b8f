//! Work that is for a long-lived branch other than the default one.

use super::{delete, free_among, on_branch, paths, reserve, text, world_and_rival};
use crate::world::{Person, World};

/// Creates `target` with a commit of its own, and has Pat push a fix that was cut from it.
fn backport(world: &World, target: &str) -> Person {
    let keeper = on_branch(world, "maintainer", target);
    keeper.commit("README.md", "for the release\n");
    keeper.git("push -q origin HEAD");
    let pat = world.person("pat");
    pat.git(&format!("switch -q -c PROJ-1 origin/{target}"));
    pat.commit("src/a.rs", &text(&[(2, "fixed")]));
    pat.git("push -q origin HEAD");
    pat
}

fn squash_into(world: &World, target: &str) {
    let squash = "git merge -q --squash origin/PROJ-1 && git commit -qm 'Fix (#7)'";
    world.person("forge").sh(&format!("git switch -q {target} && {squash} && git push -q")).ok();
    delete(world, "PROJ-1");
}

#[test]
fn a_fix_for_a_release_branch_reserves_only_its_own_files_and_is_freed_by_its_merge() {
    for target in ["release/1.x", "release-v2.0", "develop"] {
        let (world, rival) = world_and_rival();
        let held = reserve(&backport(&world, target), "");
        assert_eq!(paths(&held["footprint"]), "src/a.rs");
        assert_eq!((&held["branch"], &held["target"]), (&"PROJ-1".into(), &target.into()));
        assert_eq!(free_among(&rival, "src/a.rs"), "");
        squash_into(&world, target);
        assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs");
    }
}

#[test]
fn the_team_can_list_its_own_targets() {
    let (world, rival) = world_and_rival();
    let pat = backport(&world, "stable/3");
    assert!(reserve(&pat, "")["target"].is_null());
    world.land("Targets", &[(".abcdconfig", "[abcd]\ntargets = stable/*\n")]);
    pat.git("fetch -q");
    assert_eq!(reserve(&pat, "")["target"], "stable/3");
    squash_into(&world, "stable/3");
    assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs");
}

#[test]
fn work_for_the_default_branch_is_freed_by_a_merge_into_another_target() {
    let (world, rival) = world_and_rival();
    world.origin.git("branch develop main");
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", &text(&[(2, "fixed")]));
    pat.git("push -q origin HEAD");
    reserve(&pat, "");
    rival.git("fetch -q");
    squash_into(&world, "develop");
    assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs");
}

#[test]
fn pushing_a_branch_or_cutting_a_release_from_it_is_no_merge() {
    for (branch, cut) in [("release/2.0", None), ("PROJ-1", Some("release/2.0"))] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", branch);
        pat.commit("src/a.rs", &text(&[(2, "unmerged")]));
        reserve(&pat, "");
        pat.git("push -q -u origin HEAD");
        if let Some(cut) = cut {
            world.origin.git(&format!("branch {cut} {branch}"));
        }
        for _ in 0..2 {
            rival.git("fetch -q");
            assert_eq!(free_among(&rival, "src/a.rs"), "", "{branch}");
            pat.git("fetch -q");
            assert_eq!(paths(&reserve(&pat, "")["footprint"]), "src/a.rs");
        }
    }
}

#[test]
fn hints_and_trial_merges_use_the_works_own_target() {
    let (world, _) = world_and_rival();
    let pat = backport(&world, "release/1.x");
    world.land("Only on main", &[("src/a.rs", &text(&[(2, "main's")]))]);
    let keeper = world.person("maintainer.2");
    keeper.git("switch -q release/1.x");
    keeper.commit("src/b.rs", &text(&[(2, "the release's")]));
    keeper.git("push -q");
    pat.git("fetch -q");
    pat.abcd("reserve").ok().never_says("has changed");
    pat.abcd("conflicts").ok();
    pat.write("src/b.rs", &text(&[(2, "pat's")]));
    pat.abcd("reserve").ok().says("release/1.x");
    pat.abcd("conflicts").exits(3).says("release/1.x").says("src/b.rs");
}
