//! Work is what a person changed, and not what git or another branch left in their worktree.

use crate::fixtures::sorted;
use crate::world::{Person, World};

/// Runs a bare `reserve` on a branch that is named for PROJ-1, and returns the reserved files.
#[track_caller]
fn reserved(world: &World, person: &Person) -> String {
    person.abcd("reserve").ok();
    sorted(world.trailers("PROJ-1", "Abcd-Footprint")).join(" ")
}

#[test]
fn a_submodule_that_a_pull_left_behind_is_not_work_and_one_that_i_moved_is() {
    let world = World::new();
    let library = World::new();
    let quinn = world.person("quinn");
    quinn.git(&format!("-c protocol.file.allow=always submodule add -q {} lib", library.url()));
    quinn.sh("git commit -qm Library && git push -q").ok();
    let pat = world.person_with("pat", "-c protocol.file.allow=always");
    pat.git("-c protocol.file.allow=always submodule update -q --init");
    quinn.at("lib").commit("newer", "newer");
    quinn.sh("git commit -qam Update && git push -q").ok();

    pat.sh("git pull -q --no-recurse-submodules && git switch -qc PROJ-1 && echo pat >src/a.rs").ok();
    assert_eq!(pat.git("status --porcelain lib"), "M lib");
    assert_eq!(reserved(&world, &pat), "src/a.rs");
    pat.at("lib").commit("mine", "mine");
    assert_eq!(reserved(&world, &pat), "lib src/a.rs");
}

#[test]
fn a_file_that_only_its_attributes_make_modified_is_not_work() {
    let world = World::new();
    world.land("Endings", &[("dos.txt", "a\r\nb\r\n"), ("mixed.bat", "a\r\nb\n")]);
    let quinn = world.person("quinn");
    quinn.stage(".gitattributes", "*.txt text\n*.bat text eol=crlf\n");
    quinn.sh("git commit -qm Attributes && git push -q").ok();
    let pat = world.person("pat");
    pat.sh("git switch -qc PROJ-1 && touch -t 202001010000 dos.txt mixed.bat && echo pat >src/a.rs").ok();
    assert_eq!(pat.git("diff --name-only").lines().count(), 3);
    assert_eq!(reserved(&world, &pat), "src/a.rs");
    pat.write("dos.txt", "a\r\nc\r\n");
    assert_eq!(reserved(&world, &pat), "dos.txt src/a.rs");
}

#[test]
fn the_old_commits_of_an_amended_branch_that_i_build_on_are_not_my_work() {
    for (start, fetch) in [("switch -qc PROJ-1 origin/base", "git fetch -q"), ("switch -q base", "true")] {
        let world = World::new();
        let quinn = world.person("quinn");
        quinn.git("switch -qc base");
        quinn.commit("src/a.rs", "quinn\n");
        quinn.git("push -q origin base");
        let pat = world.person("pat");
        pat.git(start);
        pat.git("switch -qC PROJ-1");
        pat.commit("src/b.rs", "pat\n");
        pat.git("push -q origin HEAD");
        quinn.sh("echo again >src/a.rs && git commit -qa --amend -m Again && git push -qf origin base").ok();
        pat.sh(fetch).ok();
        assert_eq!(reserved(&world, &pat), "src/b.rs", "{start}");
    }
}

#[test]
fn the_commits_of_a_maintenance_branch_are_not_my_work_whoever_wrote_them() {
    for maintainer in ["quinn", "pat.2"] {
        let world = World::new();
        let maintainer = world.person(maintainer);
        maintainer.git("switch -qc v23.0.x");
        maintainer.commit("VERSION", "23.0.1\n");
        maintainer.git("push -q origin HEAD");
        let pat = world.person("pat");
        pat.git("switch -qc PROJ-1 origin/v23.0.x");
        pat.commit("src/a.rs", "fixed\n");
        maintainer.commit("VERSION", "23.0.2\n");
        maintainer.git("push -q origin HEAD");
        assert_eq!(reserved(&world, &pat), "src/a.rs");
    }
}

#[test]
fn a_branch_that_i_continue_stays_my_work_when_another_is_built_on_it() {
    let world = World::new();
    let quinn = world.person("quinn");
    quinn.git("switch -qc PROJ-1");
    quinn.commit("src/a.rs", "quinn\n");
    quinn.git("switch -qc staging");
    quinn.commit("src/b.rs", "more\n");
    quinn.git("push -q origin PROJ-1 staging");
    let pat = world.person("pat");
    pat.git("switch -q PROJ-1");
    assert_eq!(reserved(&world, &pat), "src/a.rs");
}

#[test]
fn undoing_an_inherited_change_is_my_work() {
    let world = World::new();
    let quinn = world.person("quinn");
    quinn.commit("src/a.rs", "quinn\n");
    quinn.git("push -q origin HEAD:refs/heads/base");
    let pat = world.person("pat");
    pat.sh("git switch -qc PROJ-1 origin/base && git revert --no-edit HEAD").ok();
    assert_eq!(reserved(&world, &pat), "src/a.rs");
}
