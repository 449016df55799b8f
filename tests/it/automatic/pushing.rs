//! Reserving on push, through our own hook and through the guard.

use super::{commits, expire, on_branch, ours, records, reserved_files};
use crate::fixtures::{HANG, hooked};
use crate::in_flight::{text, world_with};
use crate::world::{OTHER_COPY, Person, Run, World};

fn team() -> World {
    world_with("reserveOnPush = true")
}

/// Changes a file, commits it and pushes the branch. The push must succeed.
#[track_caller]
fn push_change(person: &Person, path: &str) -> Run {
    person.commit(path, &format!("{}more\n", person.read_so_far(path)));
    person.try_git("push -qu origin HEAD").ok()
}

#[test]
fn a_push_reserves_and_widens_in_one_line_by_every_door() {
    for (install, flag) in [("install", ""), ("install --guard", ""), ("install --guard", "--no-verify")] {
        let world = team();
        let pat = on_branch(&world, "pat", "PROJ-1-work");
        pat.abcd(install).ok();
        for (number, (file, said, files)) in [
            ("src/a.rs", "reserved PROJ-1 for pat", "src/a.rs"),
            ("src/b.rs", "adding 1 path", "src/a.rs src/b.rs"),
            ("src/b.rs", "renewed PROJ-1 for pat", "src/a.rs src/b.rs"),
        ]
        .into_iter()
        .enumerate()
        {
            pat.commit(file, &text(&[(number + 1, "pat")]));
            let push = pat.try_git(&format!("push {flag} origin HEAD")).ok().says(said);
            assert_eq!(ours(&push).len(), 1, "{install} {flag}: {}", push.stderr);
            assert_eq!(reserved_files(&world, "PROJ-1"), files);
            assert_eq!(commits(&world, "PROJ-1"), number + 1);
        }
    }
}

#[test]
fn a_push_that_adds_no_path_fetches_and_renews_and_a_quiet_one_has_no_receipt() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.on_connection("");
    push_change(&pat, "src/a.rs");
    assert_eq!(pat.connections(), ["receive", "upload", "receive", "upload"]);
    assert_eq!(push_change(&pat, "src/a.rs").stderr, "");
    assert_eq!(pat.connections(), ["receive", "upload", "receive"]);
    assert_eq!(commits(&world, "PROJ-1"), 2);
    assert_eq!(world.lease("PROJ-1"), 120);
}

#[test]
fn only_what_is_pushed_is_published() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", "pushed\n");
    pat.commit("later.txt", "not pushed\n");
    pat.write("secret-plan.txt", "only on disk\n");
    pat.write("src/b.rs", "only on disk\n");
    pat.git("push -q origin HEAD~:refs/heads/PROJ-1");
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs");
}

#[test]
fn a_push_keeps_the_files_that_were_reserved_by_hand() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", "pushed\n");
    pat.write("src/b.rs", "only on disk\n");
    pat.abcd("reserve").ok();
    pat.git("push -q origin HEAD");
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs src/b.rs");
}

#[test]
fn targets_tags_deletions_and_dry_runs_reserve_nothing() {
    for install in ["install", "install --guard"] {
        let world = team();
        world.origin.git("branch old main");
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.abcd(install).ok();
        pat.commit("src/a.rs", "pat\n");
        pat.git("tag v1");
        pat.git("config alias.rehearse 'push -n'");
        for line in [
            "push --dry-run origin HEAD",
            "push -un origin HEAD",
            "-C . push origin HEAD --dry",
            "rehearse origin HEAD",
            "push origin v1",
            "push origin :old",
            "push origin HEAD:refs/heads/release/1.x",
            "push origin HEAD:main",
        ] {
            pat.try_git(line).ok().never_says("reserved");
            assert_eq!(records(&world), "", "{install}: {line}");
        }
    }
}

#[test]
fn a_hook_that_cannot_see_the_push_reserves_nothing_and_says_so() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    let input = format!("HEAD {} refs/heads/PROJ-1 {}\n", pat.git("rev-parse HEAD"), "0".repeat(40));
    let by_hand = ["-c", "alias.gate=!abcd-pre-push", "gate", "origin", &world.url()];
    pat.feed("git", &by_hand, input).ok().says("may be a dry run").says("git abcd reserve");
    assert_eq!(records(&world), "");
}

#[test]
fn of_many_branches_only_the_one_checked_out_is_reserved() {
    for many in ["--all origin", "--mirror origin", "origin PROJ-1 PROJ-2"] {
        let world = team();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", "pat\n");
        pat.git("switch -qc PROJ-2 main");
        pat.commit("src/b.rs", "pat\n");
        pat.git(&format!("push -q {many}"));
        assert_eq!(records(&world), "PROJ-2", "{many}");
    }
}

#[test]
fn one_branch_is_reserved_even_if_another_is_checked_out() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    pat.git("switch -q main");
    pat.git("push -q --all --dry-run origin");
    pat.git("push -q origin PROJ-1");
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs");
}

#[test]
fn another_remote_reserves_only_once_it_is_named_as_my_fork() {
    let world = world_with("reserveOnPush = true\nfork = mine");
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("git init -q --bare ~/mine.git && git remote add mine ~/mine.git").ok();
    pat.commit("src/a.rs", "pat\n");
    pat.git("push -q mine HEAD");
    assert_eq!(records(&world), "");
    pat.git("config abcd.fork mine");
    pat.commit("src/b.rs", "pat\n");
    pat.git("push -q mine HEAD");
    assert_eq!(reserved_files(&world, "PROJ-1"), "src/a.rs src/b.rs");
}

#[test]
fn nothing_is_reserved_without_install_or_against_my_own_config() {
    let world = team();
    let pat = world.person("pat");
    pat.git("switch -qc PROJ-1");
    pat.script(".git/hooks/pre-push", "exec abcd-pre-push \"$@\"");
    push_change(&pat, "src/a.rs");
    let quinn = on_branch(&world, "quinn", "PROJ-2");
    quinn.git("config --global abcd.reserveOnPush false");
    quinn.abcd("install").ok().says("turned off by your own git config: abcd.reserveOnPush");
    push_change(&quinn, "src/b.rs");
    assert_eq!(records(&world), "");
}

#[test]
fn my_own_hook_must_pass_first() {
    let world = team();
    let pat = world.person("pat");
    pat.script(".git/hooks/pre-push", "abcd-pre-push \"$@\"; [ -e ~/passes ]");
    pat.abcd("install").ok();
    pat.git("switch -qc PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    pat.try_git("push origin HEAD").exits(1);
    assert_eq!(records(&world), "");
    pat.write("../passes", "");
    pat.git("push origin HEAD");
    assert_eq!(commits(&world, "PROJ-1"), 1);
}

#[test]
fn a_fix_on_a_colleagues_branch_takes_nothing_from_them() {
    for branch in ["PROJ-1-work", "tidy-up"] {
        let world = team();
        let pat = on_branch(&world, "pat", branch);
        push_change(&pat, "src/a.rs");
        let record = records(&world);
        let quinn = hooked(&world, "quinn");
        quinn.git(&format!("switch -q {branch}"));
        push_change(&quinn, "src/b.rs");
        expire(&world, &quinn, &record);
        push_change(&quinn, "src/a.rs");
        assert_eq!(records(&world), record);
        assert_eq!(world.trailers(&record, "Abcd-Holder"), ["pat"]);
    }
}

#[test]
fn a_held_file_or_ticket_is_treated_as_the_footprints_setting_says() {
    for (branch, reserved) in [("PROJ-1", "src/b.rs"), ("PROJ-9-too", "")] {
        for (setting, exit, mentions) in [("warn", 0, 1), ("refuse", 1, 1), ("off", 0, 0)] {
            let world = team();
            let pat = on_branch(&world, "pat", branch);
            // Pat has not fetched this.
            let held = if reserved.is_empty() { "README.md" } else { "src/a.rs" };
            world.hold("PROJ-9", "quinn", OTHER_COPY, &[held], -5, 115);
            pat.git(&format!("config abcd.footprints {setting}"));
            pat.write("src/b.rs", "pat\n");
            pat.commit("src/a.rs", "pat\n");
            let push = pat.try_git("push -q origin HEAD").exits(exit);
            assert_eq!(push.stderr.matches("quinn").count(), mentions, "{branch} {setting}: {}", push.stderr);
            assert_eq!(world.trailers("PROJ-9", "Abcd-Holder"), ["quinn"]);
            if !reserved.is_empty() {
                assert_eq!(reserved_files(&world, "PROJ-1"), reserved);
            }
        }
    }
}

#[test]
fn work_that_a_push_reserved_can_be_shared_is_tried_again_and_is_freed_by_its_merge() {
    let world = world_with("reserveOnPush = true\noverlap = conflict\nunreserved = refuse");
    let [pat, quinn] = [("pat", "PROJ-1"), ("quinn", "PROJ-2")].map(|(name, branch)| on_branch(&world, name, branch));
    pat.commit("src/a.rs", &text(&[(2, "pat")]));
    pat.git("push -q origin HEAD");
    quinn.commit("src/a.rs", &text(&[(25, "quinn")]));
    quinn.try_git("push origin HEAD").ok().says("reserved PROJ-2").never_says("warning");
    assert_eq!(reserved_files(&world, "PROJ-2"), "src/a.rs");
    quinn.commit("src/a.rs", &text(&[(2, "quinn"), (25, "quinn")]));
    quinn.on_connection("");
    quinn.try_git("push -q origin HEAD").ok().says("warning: ").says("PROJ-1");
    assert_eq!(quinn.connections(), ["receive", "upload", "receive"]);

    world.land("Squashed", &[("src/a.rs", &text(&[(2, "pat")]))]);
    world.origin.git("branch -D PROJ-1");
    assert_eq!(crate::fixtures::row(&quinn, "PROJ-1")["state"], "released");
}

#[test]
fn no_failure_to_reserve_stops_the_push() {
    type Arrange = fn(&World, &Person);
    let failures: [(&str, Arrange); 5] = [
        ("", |_, pat| pat.on_connection("[ $N = 1 ] || exit 1")),
        ("", |_, pat| {
            pat.write("../hang", "");
            pat.on_connection(&format!("[ $N = 1 ] || {HANG}"));
        }),
        ("not here", |world, _| {
            world.origin.script("hooks/pre-receive", "if grep -q abcd-reserved; then echo not here; exit 1; fi");
        }),
        ("the limit is 1", |_, pat| {
            crate::fixtures::user_settings(pat, r#"{"reservation": {"max_live": 1}}"#);
            pat.sh("git switch -qc other && git abcd reserve iss-7 --footprint docs && git switch -q -").ok();
        }),
        ("name", |_, pat| {
            pat.git("config --global user.email pat@example.com");
            pat.script("../bin/gh", "exit 1");
        }),
    ];
    for (cause, arrange) in failures {
        let world = team();
        let pat = on_branch(&world, "pat", "PROJ-1");
        arrange(&world, &pat);
        let push = push_change(&pat, "src/a.rs").says("warning: this branch was not reserved").says(cause);
        assert_eq!(push.stderr.lines().count(), 1, "{}", push.stderr);
        assert_eq!(world.origin.git("rev-parse PROJ-1"), pat.git("rev-parse HEAD"));
        assert_eq!(world.tip("PROJ-1"), None);
    }
}

#[test]
fn an_expired_reservation_is_revived_by_the_setting_and_is_no_news_without_it() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1");
    push_change(&pat, "src/a.rs");
    expire(&world, &pat, "PROJ-1");
    pat.git("config abcd.reserveOnPush false");
    pat.on_connection("");
    assert_eq!(push_change(&pat, "src/a.rs").stderr, "");
    assert_eq!(pat.connections(), ["receive"]);

    pat.git("config --unset abcd.reserveOnPush");
    push_change(&pat, "src/a.rs");
    assert_eq!(crate::fixtures::row(&pat, "PROJ-1")["state"], "live");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn landing_a_lane_does_not_touch_its_reservation_again() {
    let world = crate::fixtures::ledger(1);
    world.land("Set up", &[(".abcdconfig", "[abcd]\nreserveOnPush = true\n")]);
    let pat = crate::fixtures::worker(&world, "pat", "");
    pat.abcd("install").ok();
    pat.abcd("drain -- work").ok().says("landed 1").never_says("not reserved").never_says("abcd: renewed");
    assert_eq!(crate::fixtures::published(&world), ["iss-1"]);
    assert_eq!(records(&world), "iss-1");
}

#[test]
fn a_copy_under_a_second_name_leaves_the_reservation_with_the_first_for_as_long_as_that_exists() {
    let world = team();
    let pat = on_branch(&world, "pat", "PROJ-1-work");
    pat.commit("src/a.rs", "pat\n");
    for (refspec, reserved_on) in [
        ("HEAD:first", "first"),
        ("HEAD:qa", "first"),
        ("HEAD", "PROJ-1-work"),
        ("HEAD:staging", "PROJ-1-work"),
        (":PROJ-1-work", "PROJ-1-work"),
        ("HEAD:renamed", "renamed"),
    ] {
        pat.git(&format!("push -q origin {refspec}"));
        assert_eq!(world.trailers("PROJ-1", "Abcd-Branch"), [reserved_on], "{refspec}");
    }
}
