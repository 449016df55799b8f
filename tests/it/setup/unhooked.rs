//! Pushes that the shim alone would miss or break: hooks in config, jj, submodules, rewritten URLs and shared clones.

use super::{both_hooks_run, hooked, hooks_and_config, lines_to_add, without_programs};
use crate::fixtures::{finds, with_newest_git};
use crate::world::World;

const LOG: &str = "echo ran >>~/ran";

#[test]
#[ignore = "needs git 2.54, as newest-git"]
fn reservations_are_spared_the_hooks_in_config() {
    let world = World::new();
    let pat = with_newest_git(world.person("pat"));
    pat.sh(&format!(
        "git config --global hook.tests.command '{LOG}; :' && git config --global hook.tests.event pre-push"
    ))
    .ok();
    pat.abcd("install").ok();
    pat.abcd("reserve iss-1 --footprint a").ok();
    assert!(!pat.has("../ran"));
    pat.git("push origin main:topic");
    assert_eq!(pat.read("../ran"), "ran\n");
}

#[test]
#[ignore = "needs git 2.54, as newest-git"]
fn where_a_manager_has_the_file_the_gate_goes_into_config_and_no_lines_are_needed() {
    for dir in [".husky/_", "tracked"] {
        let world = World::new();
        let pat = with_newest_git(world.person("pat"));
        // Git runs every hook, even after one has refused.
        pat.script(format!("{dir}/pre-push"), &format!("grep -q reserved/iss-2 || {LOG}"));
        pat.git(&format!("config core.hooksPath {dir}"));
        let before = hooks_and_config(&pat);
        pat.abcd("install").ok().says("add the pre-push hook to git config").never_says("to do");
        pat.abcd("install").ok().says("nothing to change");
        both_hooks_run(&pat);
        pat.git("worktree add -q ../side");
        without_programs(&pat.at("../side"))
            .try_git("push origin HEAD:abcd-reserved/iss-2")
            .exits(1)
            .says("no passing preflight");
        pat.git("worktree remove ../side");
        pat.abcd("uninstall").ok();
        assert_eq!(hooks_and_config(&pat), before);
    }
}

#[test]
#[ignore = "needs git 2.54, as newest-git"]
fn where_hooks_in_config_are_turned_off_the_gate_is_in_the_file() {
    for key in ["hook.abcd.enabled", "hook.pre-push.enabled"] {
        for dir in [".husky/_", ".git/hooks"] {
            let world = World::new();
            let pat = with_newest_git(world.person("pat"));
            pat.git(&format!("config --global {key} false"));
            pat.script(format!("{dir}/pre-push"), LOG);
            if dir == ".husky/_" {
                pat.git(&format!("config core.hooksPath {dir}"));
                pat.script(format!("{dir}/pre-push"), &format!("{}{LOG}", lines_to_add(&pat)));
            }
            pat.abcd("install").ok().never_says("to git config").never_says("to do");
            both_hooks_run(&pat);
        }
    }
}

#[test]
#[ignore = "needs jj"]
fn jj_runs_no_hook_and_goes_through_the_guard() {
    let world = World::new();
    let pat = with_newest_git(hooked(&world, "pat")).with("JJ_USER", "pat").with("JJ_EMAIL", "pat@example.com");
    pat.sh("jj git init --colocate && echo x >src/a.rs && jj commit -m Work").ok();
    let push = |name: &str| pat.sh(&format!("jj bookmark create {name} -r @- && jj git push -b {name}"));
    push("abcd-reserved/iss-1").ok();
    assert!(finds(&pat, &["hook"]).contains("`jj git push` runs no hook"));
    pat.abcd("install").ok().says("git abcd install --guard");
    pat.abcd("install --guard").ok();
    finds(&pat, &[]);
    push("abcd-reserved/iss-2").exits(1).says("no passing preflight");
    pat.abcd("reserve PROJ-1 --changed").ok().says("src/a.rs");
    push("PROJ-1").ok();
    pat.sh("jj describe PROJ-1 -m Reworded && jj git push -b PROJ-1").exits(1).says("non-fast-forward");
    pat.sh("git config abcd.allowRewrite '* !main' && jj git push -b PROJ-1").ok();
}

#[test]
fn a_guarded_submodule_pushes_under_foreach() {
    let (world, library) = (World::new(), World::new());
    let pat = world.person("pat");
    pat.git("config --global protocol.file.allow always");
    pat.git(&format!("submodule -q add {} vendor", library.url()));
    pat.at("vendor").abcd("install --guard").ok();
    pat.git("submodule foreach git push origin HEAD:refs/heads/topic");
    assert!(library.refs().contains("topic"));
    pat.try_git("submodule foreach git push --no-verify origin HEAD:refs/heads/abcd-reserved/iss-1")
        .says("no passing preflight");
}

#[test]
fn under_the_guard_pushes_go_where_they_went() {
    for has_push_url in [true, false] {
        let (world, other) = (World::new(), World::empty(""));
        let pat = world.person("pat");
        pat.git(&format!("config url.{}.pushInsteadOf {}", other.url(), world.url()));
        if has_push_url {
            pat.git(&format!("config remote.origin.pushurl {}", world.url()));
        }
        pat.git("push origin main:before");
        pat.abcd("install --guard").ok();
        pat.git("push origin main:after");
        for name in ["before", "after"] {
            assert_eq!(
                [&world, &other].map(|place| place.refs().contains(name)),
                [has_push_url, !has_push_url],
                "{name}"
            );
        }
        let reserved = pat.abcd("reserve iss-1 --footprint a");
        if has_push_url {
            reserved.ok()
        } else {
            reserved.exits(2).says("which is a different repository")
        };
        assert!(!other.refs().contains("iss-1"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn our_files_in_a_shared_repository_are_the_groups() {
    for (setting, wrong) in [
        ("group", "! -perm -g+r -o -type d ! -perm -g+wxs -o -perm -u+w ! -perm -g+w"),
        ("0640", "! -perm -g+r -o -perm /0027"),
    ] {
        let world = World::new();
        let pat = world.person("pat");
        pat.git(&format!("config core.sharedRepository {setting}"));
        pat.script(".git/hooks/pre-push", "true");
        let before = pat.sh("find .git").stdout + ".git/hooks/pre-push.abcd-kept\n";
        pat.sh("umask 077; git abcd install --guard --agent claude && git abcd reserve iss-1 --footprint a && git abcd peers").ok();
        pat.sh("umask 077; git push -q && git push -q origin main:topic && test -d .git/hooks.abcd").ok();
        let found = pat.sh(&format!("find .git ! -type l \\( {wrong} \\) -print")).ok().stdout;
        assert_eq!(
            Vec::from_iter(found.lines().filter(|path| !before.lines().any(|old| old == *path))),
            [""; 0],
            "{setting}"
        );
    }
}
