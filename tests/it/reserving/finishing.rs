//! Reservations that the default branch ends: by the ledger, or by closing words.

use serde_json::json;

use super::{alone, pair, refused, row};
use crate::world::{OTHER_COPY, Person, World, time};

/// Adds an empty commit to origin's `main`, dated so many minutes from now.
fn land_at(world: &World, message: &str, minutes_from_now: i64) -> String {
    let dated = world.origin.with("GIT_COMMITTER_DATE", &time(minutes_from_now));
    let commit = dated.git(&format!("commit-tree -p main -m '{message}' main^{{tree}}"));
    world.origin.git(&format!("update-ref refs/heads/main {commit}"));
    commit
}

#[track_caller]
fn assert_released_by_the_default_branch(person: &Person, record: &str) {
    let row = row(person, record);
    assert_eq!(json!([row["state"], row["released_by"]]), json!(["released", "default-branch"]));
}

#[test]
fn a_record_in_a_terminal_folder_is_released_and_cannot_be_reserved() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 iss-2 itd-3 itd-4 --footprint a").ok();
    let files = [
        ".abcd/work/issues/resolved/iss-1-a-slug.md",
        ".abcd/work/issues/wontfix/iss-002.md",
        ".abcd/development/intents/shipped/itd-3.md",
        ".abcd/development/intents/superseded/itd-4-old.md",
    ];
    world.land("Finish", &files.map(|file| (file, "Done\n")));
    for record in ["iss-1", "iss-2", "itd-3", "itd-4"] {
        assert_released_by_the_default_branch(&quinn, record);
    }
    refused(&world, &quinn, "reserve iss-1 --footprint b", 3).says("iss-1 is finished: it is in resolved/");
    quinn.abcd("reserve iss-11 --footprint a").ok();
    pat.git("fetch -q");
    refused(&world, &pat, "reserve itd-3 --renew", 3).says("shipped/");
    pat.abcd("reserve itd-3 --release").ok();
}

#[test]
fn work_that_has_not_reached_the_default_branch_finishes_nothing() {
    let (_world, pat) = alone();
    pat.abcd("reserve iss-1 iss-2 --footprint a").ok();
    pat.commit(".abcd/work/issues/resolved/iss-1.md", "Done\n");
    pat.sh("git commit -q --allow-empty -m 'Fixes #2' && git push -q origin HEAD:topic && git fetch -q").ok();
    assert_eq!(pat.abcd("peers --json").ok().json()["live_by_holder"], json!({"pat": 2}));
}

#[test]
fn closing_words_release_a_record_with_no_ledger_file() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-123 iss-7 --footprint a").ok();
    world.land("Retry the upload\n\nFixes #123\nResolves: iss-007", &[]);
    assert_released_by_the_default_branch(&quinn, "iss-123");
    assert_released_by_the_default_branch(&quinn, "iss-7");
    quinn.abcd("iss-123").ok().says(&format!("commit {}", world.origin.git("rev-parse --short=7 main")));
    quinn.abcd("reserve iss-8 --footprint a").ok();
    pat.git("pull -q");
    refused(&world, &pat, "reserve iss-123 --renew", 3).says("closes it").says("reserve it again");
}

#[test]
fn a_closed_record_is_reserved_again_with_a_warning_and_stays_held() {
    let (world, pat, quinn) = pair();
    for (who, record, number) in [(&pat, "iss-1", 1), (&quinn, "iss-2", 2)] {
        pat.abcd(&format!("reserve {record} --footprint f{number}")).ok();
        let closing = land_at(&world, &format!("Closes #{number}"), 3);
        let run = who.abcd(&format!("reserve {record} --footprint f{number}")).ok().says(&format!("reserved {record}"));
        run.says(&format!("warning: commit {}", &closing[..7]));
        who.abcd(&format!("reserve {record} --renew")).ok();
        assert_eq!(row(&quinn, record)["state"], "live");
    }
}

#[test]
fn closing_words_count_from_when_the_hold_began_not_from_its_last_renewal() {
    let (world, pat) = alone();
    land_at(&world, "Fixes #1", -90);
    land_at(&world, "Fixes #2", -30);
    for record in ["iss-1", "iss-2"] {
        world.hold(record, "quinn", OTHER_COPY, &["a"], -60, 60);
        world.hold(record, "quinn", OTHER_COPY, &["a"], -10, 110);
    }
    assert_eq!(row(&pat, "iss-1")["state"], "live");
    assert_released_by_the_default_branch(&pat, "iss-2");
}

#[test]
fn closing_words_are_found_behind_a_merge() {
    let (world, pat) = alone();
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -60, 60);
    pat.sh("git checkout -q -b topic && git commit -q --allow-empty -m 'fix #1' && git checkout -q main").ok();
    pat.sh("git merge -q --no-ff -m Merge topic && git push -q").ok();
    assert_released_by_the_default_branch(&pat, "iss-1");
}

#[test]
fn a_mention_closes_nothing_and_a_ledger_file_outranks_closing_words() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 iss-2 iss-3 iss-4 --footprint a").ok();
    let message = "See #1, fixes #12, fixes other/repo#2, pr\u{e9}fix #4. Fixes #3";
    world.land(message, &[(".abcd/work/issues/open/iss-3.md", "Open\n")]);
    assert_eq!(pat.abcd("peers --json").ok().json()["live_by_holder"], json!({"pat": 4}));
}

#[test]
fn releasing_another_copys_finished_record_does_not_call_it_reserved() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 --footprint a").ok();
    world.land("Fixes #1", &[]);
    refused(&world, &quinn, "reserve iss-1 --release", 2).says("iss-1 is finished").never_says("is reserved");
}

#[test]
fn a_hold_begun_where_the_closing_commit_cannot_be_seen_is_not_ended_by_it() {
    for same_copy in [false, true] {
        let world = World::new();
        land_at(&world, "Fixes #7", -200);
        land_at(&world, "Later", -100);
        let hosted = world.person_with("pat", "--depth 1");
        hosted.abcd("reserve iss-9 --footprint z").ok();
        world.hold("iss-7", "pat", &if same_copy { hosted.copy_key() } else { OTHER_COPY.into() }, &["a"], -300, -180);
        hosted.abcd("reserve iss-7 --footprint a").ok();
        refused(&world, &world.person("quinn"), "reserve iss-8 --footprint a", 3).says("iss-7");
    }
}

#[test]
fn a_hold_that_a_reopening_brings_back_yields_the_paths_that_were_taken_meanwhile() {
    let (world, pat, quinn) = pair();
    let (open, resolved) = (".abcd/work/issues/open/iss-1.md", ".abcd/work/issues/resolved/iss-1.md");
    world.land("File", &[(open, "Bug\n")]);
    pat.abcd("reserve iss-1 --footprint a").ok();
    world.land("Resolve", &[(open, ""), (resolved, "Bug\n")]);
    quinn.abcd("reserve iss-2 --footprint a").ok();
    world.land("Reopen", &[(open, "Bug\n"), (resolved, "")]);
    quinn.abcd("fence iss-2").ok();
    pat.abcd("fence iss-1").exits(3).says("iss-2 by quinn");
    assert_eq!(row(&quinn, "iss-1")["state"], "released");
}

#[test]
fn commits_dated_before_their_parent_do_not_hide_its_closing_words() {
    let (world, pat) = alone();
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -30, 90);
    land_at(&world, "Fixes #1", -20);
    (0..3).for_each(|_| drop(land_at(&world, "Rebased", -600)));
    assert_released_by_the_default_branch(&pat, "iss-1");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_treeless_clone_does_not_take_a_ledger_that_it_lacks_for_none() {
    let world = World::new();
    let pat = world.person_with("pat", "--filter=tree:0");
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -30, 90);
    world.land("Fixes #1", &[(".abcd/work/issues/open/iss-1.md", "Bug\n")]);
    pat.git("fetch -q");
    pat.abcd("check a").exits(3);
    pat.abcd("drain --dry-run").exits(2).says("has not been fetched");
    assert_eq!(row(&pat, "iss-1")["state"], "live");
    pat.abcd("drain --dry-run").ok();
}

#[test]
fn closing_words_are_judged_rightly_under_a_long_chain() {
    let (world, pat) = alone();
    land_at(&world, "Fixes #1", -500);
    land_at(&world, "Fixes #2", -390);
    let renewal = |(record, at): (&str, i64)| {
        let message = crate::world::claim_message(record, "bob", crate::world::OTHER_COPY, &[record], at, at + 120);
        format!("commit refs/heads/abcd-reserved/{record}\ncommitter b <b@b> 1 +0000\ndata <<.\n{message}.\n")
    };
    let chains = ["iss-1", "iss-2"].into_iter().flat_map(|record| (-400..0).map(move |at| (record, at)));
    world.origin.feed("git", &["fast-import"], String::from_iter(chains.map(renewal))).ok();
    assert_eq!([&row(&pat, "iss-1")["state"], &row(&pat, "iss-2")["state"]], ["live", "released"]);
}
