//! Beside the real Git LFS, husky, lefthook and pre-commit, each set up before us and after us.
//! `.ci/hook-managers` installs the last three.

use super::{both_hooks_run, hooks_and_config, lines_to_add, without_config_hook, without_programs};
use crate::world::{Person, World};

const LOG: &str = "echo ran >>~/ran";

/// Runs a story with their set-up before ours, and again with it after.
#[allow(clippy::print_stdout, reason = "says which round failed")]
fn in_both_orders(theirs: impl Fn(&Person), story: impl Fn(&World, &Person, bool)) {
    for we_are_first in [false, true] {
        println!("we are first: {we_are_first}");
        let world = World::new();
        let pat = without_config_hook(world.person("pat"));
        if we_are_first {
            pat.abcd("install").ok();
        }
        theirs(&pat);
        story(&world, &pat, we_are_first);
    }
}

fn runs_for_a_colleague_without_us(person: &Person) {
    person.commit("more", "more\n");
    person.write("../ran", "");
    without_programs(person).git("push origin main");
    assert_eq!(person.read("../ran"), "ran\n");
}

#[test]
#[ignore = "needs husky"]
fn husky_runs_behind_the_printed_lines() {
    for dir in [".husky", "tools/hooks"] {
        let script = format!("{dir}/pre-push");
        let theirs = |pat: &Person| {
            pat.run("husky", &[dir]).ok();
            pat.commit(&script, LOG);
        };
        in_both_orders(theirs, |_, pat, _| {
            pat.abcd("doctor").exits(1).says(&format!("put these lines at the top of {script}:"));
            pat.abcd("install").ok().says("git abcd install --guard");
            assert_eq!(pat.git("status --porcelain"), "");
            pat.write(&script, &(lines_to_add(pat) + LOG));
            both_hooks_run(pat);
            runs_for_a_colleague_without_us(pat);

            pat.git("worktree add -q ../side");
            pat.abcd("doctor").exits(1).says("the worktree ~/side lacks the hook");
            pat.at("../side").abcd("doctor").exits(1).says("npx husky").never_says("put these lines");
            pat.commit(&script, &(pat.read(&script) + "\nfalse\ntrue\n"));
            pat.try_git("push origin main").exits(1);
            pat.abcd("uninstall").ok().says(&format!("remove the lines that call abcd-pre-push from {script}"));
            assert!(!pat.dir.join(".git/hooks/pre-push").exists());
        });
    }
}

#[test]
#[ignore = "needs lefthook"]
fn lefthook_runs_behind_the_printed_lines() {
    let config = format!(
        "pre-push:\n  commands:\n    test:\n      run: {LOG}\npre-commit:\n  commands:\n    lint:\n      run: touch ~/linted\n"
    );
    let theirs = |pat: &Person| {
        pat.commit("lefthook.yml", &config);
        pat.run("lefthook", &["install"]).ok();
    };
    in_both_orders(theirs, |_, pat, _| {
        pat.abcd("doctor").exits(1).says("put these lines in .lefthookrc:").says("`rc: ./.lefthookrc`");
        let lines = lines_to_add(pat);
        pat.write("lefthook.yml", &format!("{config}rc: ./.lefthookrc\n"));
        pat.run("lefthook", &["install"]).ok();
        pat.abcd("doctor").exits(1).says("put these lines at the end of .lefthookrc:");
        pat.write(".lefthookrc", &lines);
        both_hooks_run(pat);
        assert!(pat.home.join("linted").exists());
        runs_for_a_colleague_without_us(pat);
        pat.abcd("uninstall").ok().says("remove the lines that call abcd-pre-push from .lefthookrc");
        assert!(!pat.dir.join(".git/hooks/pre-push.old").exists());
    });
}

fn pre_commit(pat: &Person) {
    let hook =
        format!("{{id: t, name: t, language: system, entry: sh -c '{LOG}', stages: [pre-push], always_run: true}}");
    pat.write(".pre-commit-config.yaml", &format!("repos:\n- repo: local\n  hooks:\n  - {hook}\n"));
    pat.git("add -A");
    pat.run("pre-commit", &["install", "-t", "pre-push"]).ok();
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_runs_behind_the_shim() {
    in_both_orders(pre_commit, |world, pat, we_are_first| {
        if we_are_first {
            pat.abcd("doctor").exits(1).says("pre-commit has moved the hook").says("run `git abcd install`");
        }
        pat.abcd("install").ok();
        both_hooks_run(pat);
        pat.abcd("uninstall").ok();
        let quin = world.person("quin");
        pre_commit(&quin);
        assert_eq!(hooks_and_config(pat), hooks_and_config(&quin));
    });
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_installed_again_neither_loops_nor_loses_an_older_hook() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script(".git/hooks/pre-push", "echo older >>~/older");
    pre_commit(&pat);
    let before = hooks_and_config(&pat);
    pat.abcd("install").ok();
    pre_commit(&pat);
    pat.commit("new", "new\n");
    pat.git("push origin main");
    assert_eq!([pat.read("../ran"), pat.read("../older")], ["ran\n", "older\n"]);
    pat.abcd("doctor").exits(1).says("pre-commit has moved the hook");
    pat.abcd("install").ok();
    both_hooks_run(&pat);
    assert_eq!(pat.read("../older"), "older\nolder\n");
    pre_commit(&pat);
    pat.abcd("uninstall").ok();
    assert_eq!(hooks_and_config(&pat), before);
}

fn lfs(pat: &Person) {
    // It fails where a hook is in its way, having set up its filters.
    pat.try_git("lfs install");
    pat.git("lfs track '*.bin'");
}

/// Shows that the gate runs, and that Git LFS's hook runs once for code and never for a reservation.
#[track_caller]
fn large_files_arrive(world: &World, pat: &Person) {
    let traced = pat.with("GIT_TRACE", pat.home.join("trace").to_str().unwrap());
    let runs = || pat.read("../trace").matches("exec: git-lfs pre-push").count();
    pat.commit("large.bin", "large\n");
    traced.abcd("reserve iss-1 --footprint large.bin").ok();
    traced.try_git("push origin main:abcd-reserved/iss-2").exits(1).says("no passing preflight");
    assert_eq!(runs(), 0);
    traced.git("push origin main");
    assert_eq!((runs(), world.origin.sh("cat lfs/objects/*/*/*").stdout), (1, "large\n".to_owned()));
    pat.abcd("doctor").ok();
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_keeps_working() {
    in_both_orders(lfs, |world, pat, we_are_first| {
        if !we_are_first {
            pat.abcd("install").ok().never_says("to do");
        }
        large_files_arrive(world, pat);
        assert_eq!(pat.abcd("uninstall").ok().stdout.contains("run `git lfs update`"), we_are_first);
        pat.git("lfs update");
    });
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_beside_a_kept_hook_needs_the_printed_line() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script(".git/hooks/pre-push", "true");
    pat.abcd("install").ok();
    lfs(&pat);
    pat.abcd("doctor").exits(1).says("large files would not be pushed");
    pat.script(".git/hooks/pre-push.abcd-kept", &lines_to_add(&pat));
    large_files_arrive(&world, &pat);
}

#[test]
#[ignore = "needs git-lfs and pre-commit"]
fn git_lfs_beside_pre_commit_needs_the_printed_command() {
    let world = World::new();
    let pat = world.person("pat");
    pre_commit(&pat);
    lfs(&pat);
    pat.sh(&lines_to_add(&pat)).ok();
    large_files_arrive(&world, &pat);
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs_works_under_the_guard_once_its_server_is_named() {
    for guard_is_first in [false, true] {
        let world = World::new();
        let pat = world.person("pat");
        if guard_is_first {
            pat.abcd("install --guard").ok();
        }
        lfs(&pat);
        let (line, exit) = if guard_is_first { ("doctor", 1) } else { ("install --guard", 2) };
        pat.abcd(line).exits(exit).says("cannot find its server").says("git config lfs.url");
        pat.git(&format!("config lfs.url {}", world.url()));
        pat.abcd("install --guard").ok();
        large_files_arrive(&world, &pat);
    }
}
