//! A git that is too old, or absent.

use super::{RESERVE, wrap_git};
use crate::world::{Person, World};

fn reporting(world: &World, name: &str, version: &str, more: &str) -> Person {
    let person = world.person(name);
    wrap_git(&person, &format!("[ \"$1\" != version ] || exec echo 'git version {version}'\n{more}"));
    person
}

#[test]
fn a_git_before_2_39_is_refused_by_name_before_any_connection() {
    let world = World::new();
    for (name, version) in [("ann", "2.38.5"), ("bob", "2.9.5"), ("cat", "1.99.0"), ("dan", "2.37.1 (Apple Git-137.1)")]
    {
        let person = reporting(&world, name, version, "");
        person.on_connection("");
        for line in [RESERVE, "reserve iss-1 --release", "peers"] {
            person.abcd(line).exits(2).says("needs git 2.39 or newer").says(version).says("hint: upgrade git");
        }
        assert!(person.connections().is_empty());
    }
}

#[test]
fn later_versions_pass_however_they_are_spelled() {
    let world = World::new();
    for (name, version) in
        [("ann", "2.39.0"), ("bob", "2.100.0.rc1"), ("cat", "3.0.0"), ("dan", "2.39.5 (Apple Git-154)")]
    {
        // What follows the check needs the git that it was promised, so this stops just after it.
        let person = reporting(&world, name, version, "");
        person.git("remote remove origin");
        person.abcd("peers").exits(2).says("has no remote");
    }
}

#[test]
fn a_render_that_meets_an_unknown_option_blames_the_version() {
    let lacks_option = "case \"$*\" in *--show-scope*) echo \"error: unknown option\" >&2; exit 129; esac";
    let world = World::new();
    reporting(&world, "ann", "2.25.1", lacks_option).abcd("").exits(2).says("needs git 2.39 or newer");
}

#[test]
fn a_missing_git_is_named() {
    let world = World::new();
    world.person("ann").with("PATH", "/nonexistent").abcd(RESERVE).exits(2).says("could not run git").says("PATH");
}

#[test]
fn a_git_before_2_41_brings_other_branches_too_whatever_a_killed_fetch_left() {
    let world = World::new();
    let ann = reporting(&world, "ann", "2.40.0", "");
    ann.sh("git config abcd.branches refuse && git switch -qc PROJ-1-mine").ok();
    let bob = world.person("bob");
    bob.commit("theirs", "theirs\n");
    bob.git("push -q origin HEAD:refs/heads/PROJ-1-theirs");
    let incoming = "refs/abcd/origin/incoming/remotes/origin";
    ann.sh(&format!("git update-ref {incoming}/PROJ-2-deleted HEAD && git pack-refs --all")).ok();
    ann.write(format!(".git/{incoming}/PROJ-1-theirs.lock"), "");

    ann.abcd("reserve").exits(3).says("PROJ-1-theirs").never_says("warning");
    assert_eq!(ann.git("for-each-ref refs/abcd/origin/incoming 'refs/remotes/origin/PROJ-*'"), "");
    assert_eq!(ann.git("symbolic-ref refs/remotes/origin/HEAD"), "refs/remotes/origin/main");
    bob.git("push -q origin :PROJ-1-theirs");
    ann.abcd("reserve").ok();
}

#[test]
fn a_git_before_2_41_does_not_take_a_branch_pushed_during_a_fetch_for_deleted() {
    let world = World::new();
    let push_after_fetch =
        "case \"$*\" in *incoming*) \"$GIT\" \"$@\" && exec \"$GIT\" push -q origin HEAD:refs/heads/late; esac";
    let ann = reporting(&world, "ann", "2.40.0", push_after_fetch);
    ann.git("switch -qc late");
    ann.commit("mine", "mine\n");
    ann.abcd("peers").ok();
    assert_eq!(ann.abcd("--json").ok().json()["branches"][0]["name"], "late");
}
