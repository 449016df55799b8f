//! The pre-push hook that was there first, and directories that are not ours to edit.

use super::{
    both_hooks_run, empty_commit, hooked, hooks_and_config, lines_to_add, without_config_hook, without_programs,
};
use crate::world::World;

const HOOK: &str = ".git/hooks/pre-push";
const LOG: &str = "echo ran >>~/ran";

#[test]
fn a_kept_hook_gets_the_same_arguments_and_input_and_may_refuse() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script(HOOK, r#"{ echo "$# $* $PWD"; cat; } >~/seen; echo 'tests fail'; exit 7"#);
    let push = format!("push origin main:a main:b {}:refs/heads/abcd-reserved/iss-1", empty_commit(&pat, None, "one"));
    pat.try_git(&push).exits(1);
    let seen = pat.read("../seen");
    pat.write("../seen", "");
    pat.abcd("install").ok().says("keep your hook as .git/hooks/pre-push.abcd-kept");
    assert_eq!(pat.try_git(&push).exits(1).says("tests fail").stdout, "");
    assert_eq!((pat.read("../seen"), seen.lines().count()), (seen, 4));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn hooks_of_every_make_keep_running_and_are_spared_reservations() {
    let scripts = [
        format!("echo '{LOG}' >{HOOK}"),
        format!("echo '{LOG}' >check && ln -s ../../check {HOOK}"),
        format!(r#"printf '#!/bin/sh\ncase $(basename "$0") in pre-push) {LOG};; esac' >{HOOK}"#),
        format!(r#"printf '#!/bin/sh\n. "$(dirname "$0")/lib"' >{HOOK} && echo '{LOG}' >.git/hooks/lib"#),
    ];
    for script in scripts {
        let world = World::new();
        let pat = world.person("pat");
        pat.sh(&format!("{script} && chmod +x {HOOK}")).ok();
        pat.abcd("install").ok().never_says("to do");
        both_hooks_run(&pat);
    }
}

#[test]
fn a_kept_hook_that_calls_the_shim_does_not_loop() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.script(format!("{HOOK}.abcd-kept"), &format!("{LOG}\nexec {HOOK} \"$@\""));
    both_hooks_run(&pat);
}

#[test]
fn no_hook_is_lost_when_the_shim_is_overwritten() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script(HOOK, "echo first");
    pat.abcd("install").ok();
    pat.script(HOOK, "echo second");
    let before = hooks_and_config(&pat);
    pat.abcd("doctor").exits(1).says("the pre-push hook does not run");
    pat.abcd("install").exits(2).says("merge the two");
    pat.abcd("uninstall").ok().says("pre-push.abcd-kept is a hook of yours that no longer runs");
    assert_eq!(hooks_and_config(&pat), before);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_hook_that_is_not_ours_to_edit_is_left_alone_and_the_printed_lines_work() {
    for (setup, hook, body) in [
        ("git config core.hooksPath tracked", "tracked/pre-push", LOG.to_owned()),
        ("git config --global core.hooksPath '~/global'", "../global/pre-push", LOG.to_owned()),
        ("rm -r .git/hooks && ln -s ../linked .git/hooks", "linked/pre-push", LOG.to_owned()),
        ("true", HOOK, format!("# one day: abcd-pre-push\n{LOG}")),
    ] {
        let world = World::new();
        let pat = without_config_hook(world.person("pat"));
        pat.script(hook, &body);
        pat.sh(setup).ok();
        let (before, lines) = (hooks_and_config(&pat), lines_to_add(&pat.at("src")));
        assert_eq!(hooks_and_config(&pat), before);
        assert_eq!(pat.read(hook), format!("#!/bin/sh\n{body}\n"));
        pat.abcd("doctor").exits(1).says(lines.lines().next().unwrap()).says(hook.trim_start_matches('.'));
        pat.script(hook, &(lines + &body));
        both_hooks_run(&pat);
        pat.abcd("install").ok().says("nothing to change");

        let desktop = without_programs(&pat);
        desktop.try_git("push origin main:abcd-reserved/iss-3").exits(1).says("no passing preflight");
        assert!(!pat.read(hook).contains(env!("CARGO_MANIFEST_DIR")));
        pat.abcd("uninstall").ok().says("remove the lines that call abcd-pre-push");
        desktop.git("push origin main:colleague");
        assert_eq!(pat.read("../ran"), "ran\nran\n");
        desktop.abcd("doctor").exits(1).says("does not find abcd-pre-push");
    }
}

#[test]
fn the_setup_page_gives_the_lines_that_install_prints() {
    let world = World::new();
    let pat = without_config_hook(world.person("pat"));
    let page = include_str!("../../../docs/hooks.md");
    pat.script(HOOK, "call_lefthook run pre-push");
    assert!(page.contains(&lines_to_add(&pat)));
    pat.git("config core.hooksPath .husky/_");
    assert!(page.contains(&lines_to_add(&pat)));
}

#[test]
fn then_takes_words_or_one_shell_line() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script("../bin/check", r#"echo "$*" >>~/ran"#);
    for (then, expected) in [("check -- fast", "-- fast origin file:"), ("'true && check $1'", "origin\n")] {
        pat.script(HOOK, &format!(r#"exec abcd-pre-push --then {then} -- "$@""#));
        both_hooks_run(&pat);
        assert!(pat.read("../ran").starts_with(expected), "{}", pat.read("../ran"));
    }
    pat.script(HOOK, r#"exec abcd-pre-push --then no-such-command -- "$@""#);
    pat.try_git("push origin main:topic").exits(1).says("no-such-command");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_worktree_that_lacks_a_relative_hooks_directory_is_named_and_the_guard_covers_it() {
    let world = World::new();
    let pat = without_config_hook(world.person("pat"));
    pat.git("config core.hooksPath untracked");
    pat.abcd("install").ok().says("create untracked/pre-push").says("git abcd install --guard");
    pat.write("untracked/pre-push", &lines_to_add(&pat));
    pat.abcd("doctor").exits(1).says("chmod +x untracked/pre-push");
    pat.sh("chmod +x untracked/pre-push && git worktree add -q ../side").ok();
    pat.abcd("doctor").exits(1).says("the worktree ~/side lacks the hook").says("--guard");
    pat.abcd("install --guard").ok();
    pat.abcd("doctor").ok();
    pat.at("../side").try_git("push origin main:abcd-reserved/iss-1").exits(1).says("no passing preflight");
}

#[test]
fn where_hooks_are_turned_off_the_guard_is_the_way() {
    let world = World::new();
    let pat = world.person("pat");
    pat.git("config core.hooksPath /dev/null");
    pat.abcd("install").ok().says("turns all hooks off").never_says("/dev/null/pre-push");
    pat.abcd("doctor").exits(1).says("--guard");
    pat.abcd("install --guard").ok().never_says("to do");
    pat.abcd("doctor").ok();
    pat.try_git("push origin main:abcd-reserved/iss-1").exits(1).says("no passing preflight");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_kept_hook_that_goes_by_its_own_path_behaves_as_before() {
    let perl = "#!/usr/bin/env perl\nuse Cwd 'abs_path'; exec abs_path($0) . '.d/check'";
    for script in [
        "#!/bin/sh\nfor part in \"$0.d\"/*; do [ ! -x \"$part\" ] || \"$part\"; done",
        "#!/bin/sh\nself=$(readlink -f \"$0\"); \"${self%/*}/../../.git/hooks/${self##*/}.d/check\"",
        "#!/bin/sh\nfor part in \"$0\".*; do [ ! -d \"$part\" ] || \"$part/check\" || exit; done",
        perl,
    ] {
        let world = World::new();
        let pat = world.person("pat");
        if script == perl && pat.sh("perl -MCwd -e1").code != 0 {
            continue;
        }
        pat.feed("sh", &["-c", &format!("cat >{HOOK} && chmod +x {HOOK}")], format!("{script}\n")).ok();
        pat.abcd("install").ok().never_says("to do");
        pat.try_git("push origin main:first");
        // A part that comes later is found too.
        pat.script(format!("{HOOK}.d/check"), LOG);
        both_hooks_run(&pat);
        pat.abcd("uninstall").ok();
        assert_eq!(pat.sh("ls -d .git/hooks*").stdout, ".git/hooks\n");
    }
}

#[test]
fn what_a_kept_hook_writes_beside_itself_and_later_edits_to_it_count() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script(HOOK, "echo first >>\"$0.log\"");
    pat.abcd("install").ok();
    pat.git("push origin main:a");
    pat.script(format!("{HOOK}.abcd-kept"), "echo second >>\"$0.log\"");
    pat.git("push origin main:b");
    assert_eq!(pat.read(format!("{HOOK}.log")), "first\nsecond\n");
}

#[test]
fn what_a_kept_hook_deletes_or_renames_beside_itself_is_gone_and_not_lost() {
    for (change, left) in [("rm \"$0.skip\"", "skip.abcd-removed"), ("mv \"$0.skip\" \"$0.used\"", "used")] {
        let world = World::new();
        let pat = world.person("pat");
        pat.script(HOOK, &format!("[ -e \"$0.skip\" ] && {change}"));
        pat.abcd("install").ok();
        pat.write(format!("{HOOK}.skip"), "once");
        pat.git("push origin main:a");
        pat.try_git("push origin main:b").exits(1);
        assert_eq!(pat.read(format!("{HOOK}.{left}")), "once");
    }
}

#[test]
fn doctor_warns_of_lines_that_look_only_on_path() {
    let world = World::new();
    let pat = world.person("pat");
    pat.git("config core.hooksPath tracked");
    let old = "[ -n \"$ABCD_GATE_PASSED\" ] || { command -v abcd-pre-push >/dev/null && exec abcd-pre-push --then \"$0\" -- \"$@\"; }";
    pat.script("tracked/pre-push", old);
    pat.abcd("doctor").ok().says("do nothing where abcd-pre-push is not on PATH").says("abcd_gate=");
}
