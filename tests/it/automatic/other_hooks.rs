//! Reserving on push where something other than our shim runs the hook, or no hook runs at all.

use super::{commits, records, reserved_files};
use crate::fixtures::with_newest_git;
use crate::in_flight::world_with;
use crate::setup::{lines_to_add, without_config_hook};
use crate::world::{Person, World};

/// The body of a user's own hook, which passes only once `~/passes` exists.
const THEIR_CHECK: &str = "test -e ~/passes";

/// Shows that a dry run and a failing hook reserve nothing, and that a real push then reserves exactly once.
#[track_caller]
fn reserves_once_after_their_check(world: &World, pat: &Person) {
    pat.git("switch -qc PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    pat.try_git("push origin HEAD").exits(1);
    pat.write("../passes", "");
    pat.git("push -n origin HEAD");
    assert_eq!(records(world), "");
    let push = pat.try_git("push origin HEAD").ok();
    assert_eq!(push.stderr.matches("PROJ-1 for pat").count(), 1, "{}", push.stderr);
    assert_eq!(commits(world, "PROJ-1"), 1);
}

#[test]
#[ignore = "needs husky, lefthook and pre-commit"]
fn each_hook_manager_reserves_once_with_or_without_the_guard() {
    let managers: [fn(&Person); 3] = [
        |pat| {
            pat.run("husky", &[]).ok();
            pat.write(".husky/pre-push", THEIR_CHECK);
            pat.write(".husky/pre-push", &(lines_to_add(pat) + THEIR_CHECK));
        },
        |pat| {
            let config = format!("pre-push:\n  commands:\n    test:\n      run: {THEIR_CHECK}\n");
            pat.write("lefthook.yml", &config);
            pat.run("lefthook", &["install"]).ok();
            pat.write(".lefthookrc", &lines_to_add(pat));
            pat.write("lefthook.yml", &format!("{config}rc: ./.lefthookrc\n"));
            pat.run("lefthook", &["install"]).ok();
        },
        |pat| {
            let entry = format!("entry: sh -c '{THEIR_CHECK}', stages: [pre-push], always_run: true");
            let config =
                format!("repos:\n- repo: local\n  hooks:\n  - {{id: t, name: t, language: system, {entry}}}\n");
            pat.write(".pre-commit-config.yaml", &config);
            pat.run("pre-commit", &["install", "-t", "pre-push"]).ok();
        },
    ];
    for set_up in managers {
        for install in ["install", "install --guard"] {
            let world = world_with("reserveOnPush = true");
            let pat = without_config_hook(world.person("pat"));
            set_up(&pat);
            pat.abcd(install).ok();
            reserves_once_after_their_check(&world, &pat);
        }
    }
}

#[test]
#[ignore = "needs git 2.54"]
fn the_hook_in_config_and_a_hook_file_reserve_once_between_them() {
    let world = world_with("reserveOnPush = true");
    let pat = with_newest_git(world.person("pat"));
    pat.script("../hooks/pre-push", "exec abcd-pre-push \"$@\"");
    pat.git(&format!("config --global core.hooksPath {}/hooks", pat.home.display()));
    pat.abcd("install").ok();
    pat.git("switch -qc PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    pat.git("push origin HEAD");
    assert_eq!(commits(&world, "PROJ-1"), 1);
}

#[test]
#[ignore = "needs jj"]
fn jj_reserves_through_the_guard_from_any_directory() {
    let world = world_with("reserveOnPush = true");
    let pat = world.person("pat").with("JJ_USER", "pat").with("JJ_EMAIL", "1234+pat@users.noreply.github.com");
    pat.sh("jj git init --colocate && git abcd install --guard").ok();
    pat.sh("echo x >src/a.rs && jj commit -m Work && jj bookmark create PROJ-1 -r @- && echo y >draft.txt").ok();
    pat.at("src").sh("jj git push -b PROJ-1").ok();
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs");
    pat.sh("rm draft.txt && echo x >src/b.rs && jj commit -m More && jj bookmark set PROJ-1 -r @-").ok();
    pat.sh("jj git push -b PROJ-1").ok();
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs src/b.rs");
    assert!(!pat.has("src/.abcd"));
}
