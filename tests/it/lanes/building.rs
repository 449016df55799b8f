//! `build <id>` and `build next`.

use super::{Lane, column, file, intent, one_issue, one_lane, quinn_takes, resolve_elsewhere};
use crate::world::{OTHER_COPY, World, issue};

#[test]
fn a_planned_intent_is_reserved_with_its_specs_footprint() {
    let world = World::new();
    file(&world, &intent(1, "src/relay (new, the uplink), web/(shop), src/net/,\n  docs/relay.md", ""));
    let built = world.person("pat").abcd("build itd-1 --json").ok().json();
    assert_eq!(world.trailers("itd-1", "Abcd-Footprint"), ["src/relay", "web/(shop)", "src/net", "docs/relay.md"]);
    assert_eq!([&built["record"], &built["stage"], &built["reservation"]["act"]], ["itd-1", "working", "reserved"]);
    let run = built["run"].as_str().unwrap();
    assert!(run.starts_with("itd-1-"));
    assert_eq!(built["branch"], format!("build/{run}"));
    assert_eq!(built["worktree"], format!("~/.abcd.noindex/lanes/{run}"));
}

#[test]
fn a_lane_starts_from_origins_default_branch_and_leaves_the_checkout_alone() {
    let (world, pat) = one_issue();
    world.land("Newer", &[("src/b.rs", "newer\n")]);
    pat.commit("local", "unpushed\n");
    pat.sh("git checkout -q --detach && echo x >>src/a.rs && git add src && echo y >>README.md").ok();
    let state = || pat.sh("git rev-parse HEAD; git status --porcelain; cat .git/config").ok().stdout;
    let before = state();
    let lane = Lane::open(&pat, "iss-1");
    assert_eq!(lane.head(), world.origin.git("rev-parse main"));
    assert_eq!(lane.inside.git("status --porcelain --branch"), format!("## {}", lane.branch));
    assert_eq!(state(), before);
}

#[test]
fn without_a_footprint_it_names_what_is_missing_and_starts_nothing() {
    let world = World::new();
    let ([planned, (spec, _)], [orphan, _]) = (intent(1, "", ""), intent(3, "a", ""));
    let bare = (spec, "---\nintent: itd-1\n---\n## Goal\n".to_owned());
    file(&world, &[&[planned, bare, orphan, issue(4, "git history", "")][..], &intent(2, "", "")].concat());
    let (pat, before) = (world.person("pat"), world.refs());
    for (record, why) in [
        ("itd-1", "spc-1-slug.md\" has no `## Footprint` section"),
        ("itd-2", "empty `packages:` bullet"),
        ("itd-3", "\"spc-3\", which is not in the ledger"),
        ("iss-4", "no path in found_at (\"git history\")"),
        ("iss-5", "no file in the ledger"),
    ] {
        pat.abcd(&format!("build {record}")).exits(2).says(why).says("nothing was started").says("--footprint");
    }
    assert_eq!(world.refs(), before);
    assert_eq!(pat.git("branch --list build/*"), "");
    assert!(!pat.home.join(".abcd.noindex/lanes").exists());
}

#[test]
fn the_footprint_comes_from_the_ledger_as_it_is_on_origin_now() {
    let (world, pat) = one_issue();
    file(&world, &[issue(1, "src/b.rs", "blocked_by: [iss-2]\n"), issue(2, "docs/", "")]);
    pat.abcd("build iss-1").ok().says("reserved iss-1").says("it is blocked by iss-2");
    assert_eq!(world.trailers("iss-1", "Abcd-Footprint"), ["src/b.rs"]);
    file(&world, &[issue(3, "README.md", "")]);
    pat.abcd("build iss-3").ok().says("README.md");
}

#[test]
fn building_again_resumes_the_lane_and_renews_with_the_footprint_held() {
    let (world, pat) = one_issue();
    let lane = Lane::worked(&pat, "iss-1 --footprint docs src/a.rs");
    lane.inside.write("draft", "unsaved\n");
    let (tip, head) = (world.tip("iss-1").unwrap(), lane.head());
    assert_eq!(Lane::open(&pat, "iss-1").branch, lane.branch);
    assert_eq!(world.origin.git("rev-parse abcd-reserved/iss-1^"), tip);
    assert_eq!(world.trailers("iss-1", "Abcd-Footprint"), ["docs", "src/a.rs"]);
    assert_eq!((lane.head(), lane.inside.read("draft")), (head, "unsaved\n".to_owned()));
}

#[test]
fn release_pushes_a_tombstone_child_and_closes_the_lane() {
    let (world, pat) = one_issue();
    let lane = Lane::open(&pat, "iss-1");
    let held = world.tip("iss-1").unwrap();
    lane.inside.abcd("build iss-1 --release").ok().says("released iss-1");
    assert!(world.is_released("iss-1"));
    assert_eq!(world.origin.git("rev-parse abcd-reserved/iss-1^"), held);
    lane.assert_gone(&pat);
    pat.abcd("build iss-1 --release").ok().says("already released");
}

#[test]
fn closing_a_lane_that_another_has_taken_does_not_call_the_record_released() {
    let (world, pat, _) = one_lane();
    let taken = quinn_takes(&world);
    pat.abcd("build iss-1 --release").ok().says("reserved by quinn").never_says("is released");
    assert_eq!(world.tip("iss-1"), Some(taken));
}

#[test]
fn a_record_held_in_the_view_backs_off_without_a_connection() {
    let (world, pat) = one_issue();
    quinn_takes(&world);
    pat.abcd("peers").ok();
    pat.on_connection("exit 1");
    for flags in ["", "--take-over", "--footprint docs"] {
        pat.abcd(&format!("build iss-1 {flags}"))
            .exits(3)
            .says("reserved by quinn")
            .says("last fetched")
            .says(" ago (");
    }
    assert!(pat.connections().is_empty());
}

#[test]
fn a_hold_that_the_view_lacks_backs_off_and_leaves_no_lane() {
    let (world, pat) = one_issue();
    let taken = quinn_takes(&world);
    pat.abcd("build iss-1").exits(3).says("reserved by quinn");
    assert_eq!(world.tip("iss-1"), Some(taken));
    pat.abcd("implement step iss-1").exits(2).says("has no lane here");
    assert_eq!(pat.git("branch --list build/*"), "");
}

#[test]
fn my_other_copys_hold_is_met_with_the_same_hint_whether_or_not_the_view_has_it() {
    let (world, pat) = one_issue();
    world.hold("iss-1", "pat", OTHER_COPY, &["docs"], 0, 120);
    for _ in 0..2 {
        pat.abcd("build iss-1").exits(3).says("another computer").says("`git abcd build iss-1 --take-over`");
    }
    pat.abcd("build iss-1 --take-over").ok().says("took over iss-1");
    assert_eq!(world.trailers("iss-1", "Abcd-Footprint"), ["docs"]);
}

#[test]
fn a_finished_record_backs_off_and_points_at_the_lane_that_is_left() {
    let (world, pat, _) = one_lane();
    resolve_elsewhere(&world);
    for _ in 0..2 {
        pat.abcd("build iss-1").exits(3).says("is finished").says("`git abcd implement step iss-1`");
    }
    world.person("quinn").abcd("build iss-1").exits(3).says("resolved/").never_says("implement step");
}

#[test]
fn commands_inside_a_lane_act_as_the_copy_that_opened_it() {
    let (world, pat, lane) = one_lane();
    let below = lane.inside.at("docs");
    below.abcd("reserve iss-1 --renew").ok();
    below.abcd("check :/src/a.rs").ok();
    let second = Lane::open(&below, "iss-2 --footprint guide.md");
    assert_eq!(world.trailers("iss-2", "Abcd-Footprint"), ["docs/guide.md"]);
    assert_eq!(world.trailers("iss-2", "Abcd-Copy"), [pat.copy_key()]);
    assert_eq!(second.inside.abcd("implement step --json").ok().json()["record"], "iss-2");
    assert_eq!(below.abcd("implement step --json").ok().json()["record"], "iss-1");
    pat.abcd("implement step").exits(2).says("several lanes: iss-1, iss-2");
    assert!(!lane.inside.has_copy_key());
}

#[test]
fn next_excludes_what_is_held_with_holder_expiry_and_age_and_makes_no_connection() {
    let world = World::new();
    file(&world, &[intent(1, "src/a.rs", ""), intent(2, "docs, README.md", "")].concat());
    world.person("pat").abcd("build itd-1").ok();
    let quinn = world.person("quinn");
    quinn.abcd("peers").ok();
    quinn.on_connection("exit 1");
    let expiry = &world.trailers("itd-1", "Abcd-Expires-At")[0];
    let reason = format!("itd-1 is reserved by pat until {expiry}");
    let shown = format!("itd-1 is reserved by pat until {}", crate::fixtures::shown_expiry(&world, "itd-1"));
    quinn.abcd("build next").ok().says("next: itd-2 \"Title of intent 2\"").says(&shown).says("last fetched");
    let next = quinn.abcd("build next --json").ok().json();
    assert_eq!(next["pick"], "itd-2");
    assert!(column(&next["excluded"], "reason")[0].starts_with(&reason));
    assert!(next["view"]["age_seconds"].is_u64());
    assert!(quinn.connections().is_empty());
}

#[test]
fn next_picks_the_smallest_footprint_then_the_oldest_and_explains_each_exclusion() {
    let world = World::new();
    let intents = [
        intent(1, "a, b", ""),
        intent(2, "c", "held: until spring\n"),
        intent(3, "d", "blocked_by: [itd-1]\n"),
        intent(4, "", ""),
        intent(5, "src/a.rs", ""),
        intent(9, "e", "blocked_by: [iss-404]\n"),
        intent(10, "f", ""),
    ];
    file(&world, &intents.concat());
    world.hold("iss-7", "quinn", OTHER_COPY, &["src"], 0, 120);
    let next = world.person("pat").abcd("build next --json").ok().json();
    assert_eq!(next["pick"], "itd-9");
    assert_eq!(column(&next["excluded"], "record"), ["itd-2", "itd-3", "itd-4", "itd-5"]);
    let whys = ["marked held", "blocked by itd-1", "names no files", "for iss-7 by quinn"];
    for (reason, why) in column(&next["excluded"], "reason").into_iter().zip(whys) {
        assert!(reason.contains(why), "{reason}");
    }
}

#[test]
fn start_moves_on_when_it_loses_a_race_and_backs_off_when_nothing_is_left() {
    let world = World::new();
    file(&world, &[intent(1, "a", ""), intent(2, "b", "")].concat());
    let pat = world.person("pat");
    world.hold("itd-1", "quinn", OTHER_COPY, &["a"], 0, 120);
    let started = pat.abcd("build next --start --json").ok().says("passed over itd-1").json();
    assert_eq!(started["record"], "itd-2");
    pat.abcd("build next --start").exits(3).says("no planned intent is ready");
    assert!(pat.abcd("build next --json").ok().json()["pick"].is_null());
}

#[test]
fn a_worktree_that_lacks_the_hook_under_a_relative_hooks_path_is_named() {
    let (_world, pat) = one_issue();
    pat.git("config core.hooksPath .husky/_");
    pat.script(".husky/_/pre-push", "exec abcd-pre-push \"$@\"");
    pat.abcd("build iss-1").ok().says("the worktree ~/.abcd.noindex/lanes/iss-1-").says("lacks the hook");
    pat.abcd("install --guard");
    pat.abcd("build iss-1").ok().never_says("lacks the hook");
}

#[test]
fn a_directory_from_the_ledger_draws_the_warning_that_a_typed_one_does() {
    let world = World::new();
    file(&world, &[issue(1, "src/", "")]);
    let pat = world.person("pat");
    pat.abcd("build iss-1").ok().says("\"src\" is a directory, so this reserves 2 files");
    pat.abcd("build iss-1").ok().never_says("is a directory");
}
