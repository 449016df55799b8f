//! `doctor` finds each problem, and its fix mends it.

use super::{hooked, without_programs};
use crate::fixtures::finds;
use crate::world::{OTHER_COPY, World};

#[test]
fn a_new_hosted_clone_is_mended_by_install() {
    let world = World::new();
    let pat = world.person_with("pat", "--depth 1");
    pat.git("config user.email noreply@anthropic.com");
    pat.script("../bin/gh", "exit 1");
    assert!(finds(&pat, &["holder", "refspec", "hook"]).contains("git abcd install --username"));
    pat.abcd("install").ok().says("--username <name>");
    pat.abcd("install --username pat").ok();
    let before = world.refs();
    let report = pat.abcd("doctor").ok().never_says("problem").never_says("anthropic");
    assert_eq!((report.stdout.lines().filter(|line| line.starts_with("ok")).count(), world.refs()), (9, before));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_hook_that_is_there_but_does_not_bite_is_a_problem() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.sh("chmod -x .git/hooks/pre-push").ok();
    finds(&pat, &["hook"]);
    pat.abcd("install").ok();
    finds(&pat, &[]);
    for toothless in [r#"abcd-pre-push "$@" || true"#, r#"abcd-pre-push "$@" </dev/null"#, "exit 1 # abcd-pre-push"] {
        pat.script(".git/hooks/pre-push", toothless);
        assert!(finds(&pat, &["hook"]).contains("ABCD_GATE_PASSED"));
    }
}

#[test]
fn a_missing_origin_stops_no_other_check() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("remote set-url origin ../nowhere");
    assert!(finds(&pat, &["origin"]).contains("does not appear to be a git repository"));
    pat.git("remote rename origin upstream");
    assert!(finds(&pat, &["origin", "refspec", "default branch"]).contains("git abcd install --remote upstream"));
}

#[test]
fn a_guard_needs_its_helper_on_the_path() {
    let world = World::new();
    let pat = world.person("pat");
    pat.abcd("install --guard").ok();
    finds(&pat, &[]);
    assert!(finds(&without_programs(&pat), &["helper"]).contains("not on PATH"));
}

#[test]
fn an_unknown_default_branch_is_a_problem() {
    let world = World::new();
    world.origin.git("branch -m main stable");
    let pat = hooked(&world, "pat");
    pat.git("remote set-head origin --delete");
    assert!(finds(&pat, &["default branch"]).contains("git remote set-head"));
    pat.git("remote set-head origin --auto");
    finds(&pat, &[]);
}

#[test]
fn a_tip_dated_ahead_casts_doubt_on_the_clock() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    world.hold("iss-1", "quin", OTHER_COPY, &["a"], 60, 180);
    assert!(finds(&pat, &["clock"]).contains("quin's reservation of iss-1"));
}

#[test]
fn thousands_of_branches_call_for_a_sweep() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    let tip = world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
    pat.git("fetch");
    let packed =
        |prefix: &str| (2..=4000).map(|n| format!("{tip} {prefix}/abcd-reserved/iss-{n}\n")).collect::<String>();
    world.origin.write("packed-refs", &packed("refs/heads"));
    let known = pat.read(".git/packed-refs").replace(" sorted", "");
    pat.write(".git/packed-refs", &(known + &packed("refs/remotes/origin")));
    assert!(finds(&pat, &["branches"]).contains("git abcd sweep --apply"));
}

#[test]
fn a_malformed_setting_is_found_in_the_words_of_the_landing_that_it_would_stop() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.abcd("build iss-1 --footprint a").ok();
    for key in ["footprints", "forge", "mergeMethod", "autoMerge"] {
        pat.git(&format!("config abcd.{key} perhaps"));
        let found: serde_json::Value = finds(&pat, &["settings"]).parse().unwrap();
        pat.abcd("implement step --land").exits(2).says(&format!("{}\n", found["detail"].as_str().unwrap()));
        pat.git(&format!("config --unset abcd.{key}"));
    }
    finds(&pat, &[]);
}

#[test]
fn a_negative_refspec_is_mentioned_only_where_there_is_one() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("remote set-branches origin main");
    assert!(!finds(&pat, &["refspec"]).contains('^'));
    pat.git("config --add remote.origin.fetch ^refs/heads/abcd-reserved/*");
    assert!(finds(&pat, &["refspec"]).contains("remove any ^ refspec"));
}
