//! `install` and `uninstall`: what they change, and that it all comes back.

use super::{hooked, hooks_and_config, without_config_hook, without_programs};
use crate::world::{ABCD, World};

const REFSPEC: &str = "+refs/heads/abcd-reserved/*:refs/remotes/origin/abcd-reserved/*";

#[test]
fn install_says_what_it_changed_and_twice_changes_nothing() {
    let world = World::new();
    let pat = world.person_with("pat", "--single-branch");
    pat.at("src")
        .abcd("install --guard")
        .ok()
        .says("write the hook .git/hooks/pre-push")
        .says(&format!("add the fetch refspec {REFSPEC}"))
        .says("force pushes will now be refused")
        .says("git config --add abcd.allowRewrite");
    assert_eq!(pat.git("remote get-url --push origin"), format!("abcd::{}", world.url()));
    assert_eq!((pat.git("remote get-url origin"), pat.git("status --porcelain --ignored")), (world.url(), "".into()));
    let installed = hooks_and_config(&pat);
    for again in ["install --guard", "install"] {
        assert_eq!(pat.abcd(again).ok().stdout, "nothing to change: this clone is set up\n");
    }
    assert_eq!(hooks_and_config(&pat), installed);
}

#[test]
fn a_refspec_is_added_only_where_it_is_missing_and_can_work() {
    let world = World::new();
    let pat = world.person("pat");
    let config = pat.read(".git/config");
    pat.abcd("install").ok().never_says("refspec");
    assert_eq!(pat.read(".git/config"), config);
    pat.git("config --add remote.origin.fetch '^refs/heads/abcd-*'");
    pat.abcd("install").ok().says("to do: the refspec ^refs/heads/abcd-*").never_says("is set up");
}

#[test]
fn a_dry_run_names_the_same_changes_and_makes_none() {
    let world = World::new();
    let pat = world.person_with("pat", "--depth 1");
    pat.script(".git/hooks/pre-push", "true");
    let everything = || pat.sh("find ~ -type f -exec cksum {} + | sort").ok().stdout;
    let before = everything();
    pat.abcd("install --guard --username pat --dry-run")
        .ok()
        .says("would write the hook")
        .says("would write .git/abcd/pre-push")
        .never_says("done:");
    let planned = pat.abcd("install --guard --username pat --dry-run --json").ok().json();
    assert_eq!(everything(), before);
    assert_eq!(planned["changes"].as_array().unwrap().len(), 7);
    assert_eq!(pat.abcd("install --guard --username pat --json").ok().json()["changes"], planned["changes"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn uninstall_restores_every_byte() {
    let world = World::new();
    let setups = [
        "true",
        "rm -r .git/hooks",
        "printf '#!/bin/sh\\n# caf\\351\\r\\nexit 0' >.git/hooks/pre-push && chmod 750 .git/hooks/pre-push",
        "echo 'exit 1' >.git/hooks/pre-push",
        "ln -s ../../nowhere .git/hooks/pre-push",
        r#"printf '[remote "origin"]  # mine\n  PushURL="../../origin.git"   ; why' >>.git/config && chmod 600 .git/config"#,
    ];
    for (n, setup) in setups.iter().enumerate() {
        let pat = world.person_with(&format!("pat.{n}"), "--single-branch");
        pat.sh(setup).ok();
        let before = hooks_and_config(&pat);
        pat.abcd("install").ok();
        pat.abcd("install --guard").ok();
        pat.git(&format!("push origin main:topic-{n}"));
        pat.abcd("uninstall").ok().says("remove the fetch refspec");
        assert_eq!(hooks_and_config(&pat), before, "{setup}");
        for file in [".abcd", ".git/abcd/installed", ".git/abcd/pre-push", ".git/abcd/install-v1.json"] {
            assert!(!pat.has(file), "{file}");
        }
        pat.abcd("uninstall").ok().says("nothing to undo");
    }
}

#[test]
fn uninstall_keeps_what_the_user_set_before_and_since() {
    let world = World::new();
    let [pat, quin] = ["pat", "quin"].map(|name| world.person_with(name, "--single-branch"));
    quin.git(&format!("config --add remote.origin.fetch {REFSPEC}"));
    for person in [pat, quin] {
        let before = person.read(".git/config");
        person.abcd("install --guard").ok();
        person.git("config later.key value");
        person.abcd("uninstall").ok();
        assert_eq!(person.read(".git/config"), before + "[later]\n\tkey = value\n");
    }
}

#[test]
fn credentials_and_the_home_path_are_neither_printed_nor_copied() {
    let world = World::new();
    let pat = without_config_hook(world.person("pat"));
    let url = "https://pat:s3cret@example.invalid/r.git";
    pat.git(&format!("remote set-url origin {url}"));
    pat.git(&format!("config core.hooksPath {}/hooks", pat.home.display()));
    let offline = pat.with("GIT_ALLOW_PROTOCOL", "abcd:file");
    offline.abcd("install --guard").ok().says("~/hooks/pre-push").never_says("s3cret").never_says("/pat/");
    pat.sh("find .git/abcd -type f -exec cat {} +").ok().never_says("s3cret").says(r#""replaced":[]"#);
    // Only the URL with its credentials leads anywhere.
    pat.git(&format!("config url.{}.insteadOf {url}", world.url()));
    offline.try_git("push origin main:topic").ok().says("To abcd::https://example.invalid").never_says("s3cret");
    pat.git(&format!("config remote.origin.pushurl {url}"));
    pat.abcd("install --guard").exits(2).says("credential helper").never_says("s3cret");
}

#[test]
fn the_username_is_saved_beside_other_settings() {
    let world = World::new();
    let pat = world.person("pat");
    let (file, before) = ("../.abcd.noindex/config.json", hooks_and_config(&pat));
    pat.write(file, r#"{"theme": "dark", "reservation": {"max_live": 3}}"#);
    pat.abcd("install --username 'not a name'").exits(2).says("not a login or an e-mail address");
    assert_eq!(hooks_and_config(&pat), before);
    pat.abcd("install --username octo").ok().says("you reserve as pat");
    pat.git("config user.email pat@example.com");
    pat.abcd("reserve --holder").ok().says("octo");
    let saved: serde_json::Value = serde_json::from_str(&pat.read(file)).unwrap();
    assert_eq!(saved, serde_json::json!({"theme": "dark", "reservation": {"max_live": 3, "github_username": "octo"}}));
    pat.abcd("install --username octo").ok().says("nothing to change");
}

#[test]
fn what_cannot_be_set_up_is_refused_before_any_change() {
    let world = World::new();
    let pat = world.person("pat");
    let refuses = |person: &crate::world::Person, line, why| {
        let before = hooks_and_config(person);
        person.abcd(line).exits(2).says(why);
        assert_eq!(hooks_and_config(person), before);
    };
    refuses(&without_programs(&pat), "install --guard", "git-remote-abcd is not on PATH");
    pat.write(".gitattributes", "*.bin filter=lfs\n");
    refuses(&pat, "install --guard", "uses Git LFS");
    pat.write(".gitattributes", "");
    pat.git("config --add remote.origin.pushurl ../one.git");
    pat.git("config --add remote.origin.pushurl abcd::../two.git");
    refuses(&pat, "install --guard", "several push URLs");
    pat.git("remote rename origin upstream");
    refuses(&pat, "install", "only upstream");
}

#[test]
fn the_guard_follows_origin_to_a_new_url() {
    let (old, new) = (World::new(), World::new());
    let pat = old.person("pat");
    pat.abcd("install --guard").ok();
    let before = old.refs();
    pat.git(&format!("remote set-url origin {}", new.url()));
    pat.try_git("push origin HEAD:private").ok().says("goes to the new one");
    pat.abcd("reserve iss-1 --footprint a").ok();
    assert!(new.refs().contains("private") && new.tip("iss-1").is_some());

    pat.abcd("doctor").exits(1).says("git prints the old one").says("git abcd install --guard");
    pat.abcd("install --guard").ok();
    pat.try_git("push origin HEAD:second").ok().never_says("new one");
    assert_eq!(old.refs(), before);
    pat.abcd("uninstall").ok();
    pat.try_git("config remote.origin.pushurl").exits(1);
}

#[test]
fn the_guard_neither_overrides_a_later_push_url_nor_skips_a_second_url() {
    let (first, second) = (World::new(), World::new());
    let pat = first.person("pat");
    pat.abcd("install --guard").ok();
    let before = first.refs();
    pat.git(&format!("remote set-url --add origin {}", second.url()));
    pat.try_git("push origin HEAD:topic").exits(128).says("no longer has exactly one");
    pat.git(&format!("remote set-url --push origin abcd::{}", second.url()));
    pat.git("push origin HEAD:topic");
    assert!(first.refs() == before && second.refs().contains("topic"));
}

#[test]
fn the_shim_works_on_a_bare_path_and_refuses_loudly_once_the_program_is_gone() {
    let world = World::new();
    let pat = without_programs(&world.person("pat"));
    let link = r#"mkdir "$HOME/my bin" && for p in git-abcd abcd-pre-push; do ln "${0%/*}/$p" "$HOME/my bin" || cp "${0%/*}/$p" "$HOME/my bin"; done"#;
    pat.run("sh", &["-c", link, ABCD]).ok();
    pat.sh("~/'my bin/git-abcd' install").ok();
    assert!(!pat.read(".git/hooks/pre-push").contains(pat.home.to_str().unwrap()));
    pat.try_git("push origin main:abcd-reserved/iss-1").exits(1).says("no passing preflight");
    pat.sh("rm -r ~/'my bin'").ok();
    pat.try_git("push origin main:topic").exits(1).says("no longer installed").says("hint: install git-abcd again");
}

#[test]
fn one_install_serves_every_worktree() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("worktree add -q -b side '../a side'");
    let side = pat.at("../a side");
    side.try_git("push origin main:abcd-reserved/iss-1").exits(1).says("no passing preflight");
    side.abcd("install").ok().says("nothing to change");
    side.abcd("uninstall").ok();
    assert!(!pat.dir.join(".git/hooks/pre-push").exists());
}

#[test]
fn the_demo_shows_the_hook_and_a_plain_fetch() {
    let world = World::empty("");
    let steps = world.origin.at(&world.root).abcd("demo --json").ok().json()["steps"].clone();
    let output = |start: &str| {
        let mut steps = steps.as_array().unwrap().iter();
        steps.find(|step| step["command"].as_str().unwrap().starts_with(start)).unwrap()["output"].to_string()
    };
    assert!(output("git push").contains("no passing preflight"));
    assert!(output("git fetch").contains("released"));
}

#[test]
fn an_install_that_fails_half_way_can_still_be_undone() {
    let world = World::new();
    let pat = world.person_with("pat", "--single-branch");
    let before = hooks_and_config(&pat);
    let real_git = pat.sh("command -v git").ok().stdout;
    let fails = "case \"$*\" in *config*pushurl*abcd::*) exit 255;; esac";
    pat.script(pat.home.join("bin/git"), &format!("{fails}\nexec {} \"$@\"", real_git.trim()));
    pat.abcd("install --guard").exits(2);
    assert!(pat.read(".git/config").contains(REFSPEC));
    pat.abcd("uninstall").ok();
    assert_eq!(hooks_and_config(&pat), before);
}

#[test]
fn solo_settings_work_at_once_in_every_worktree_until_the_team_has_its_own() {
    let world = World::new();
    let pat = world.person("pat");
    pat.abcd("install --solo --dry-run").ok().says("would use the starter settings");
    pat.abcd("settings").ok().never_says("solo-config");
    pat.abcd("install --solo").ok().says("an agent's edit reserves its file").never_says("force pushes");
    pat.abcd("install --solo").ok().says("nothing to change");
    assert_eq!(pat.git("status --porcelain"), "");
    pat.git("worktree add -q -b PROJ-1 ../one");
    crate::agents::edit_in(&pat.at("../one"), "one", "src/a.rs").passes();
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/a.rs"]);
    assert_eq!(pat.abcd("status --json").ok().json()["reservations"][0]["record"], "PROJ-1");

    pat.abcd("uninstall").ok().says("stop using the starter settings");
    pat.abcd("settings").ok().never_says("solo-config");
    pat.abcd("install --solo --team").ok().says("write .abcdconfig");
    world.land("Settings", &[(".abcdconfig", "[abcd]\nlease = 3h\n")]);
    pat.git("fetch -q");
    pat.abcd("settings").ok().never_says("solo-config").says("3h");
}
