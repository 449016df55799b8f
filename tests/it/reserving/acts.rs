//! The decision table: what each act does to each kind of tip.

use serde_json::json;

use super::{alone, chain, expiry, footprint, pair, refused, shown_expiry, work};
use crate::world::{OTHER_COPY, World};

#[test]
fn a_reservation_is_one_parentless_empty_commit_and_leaves_the_work_alone() {
    let (world, pat) = alone();
    pat.sh("git fetch -q && git checkout -q --detach && echo 1 >>src/a.rs && git add . && echo 2 >>src/b.rs").ok();
    world.origin.git("tag v1 main");
    let before = work(&pat);
    pat.abcd("reserve iss-42 --footprint src/a.rs docs").ok().says("reserved iss-42 for pat until").says("(2h left)");
    assert_eq!(work(&pat), before);

    let (claimed, expires) = (&world.trailers("iss-42", "Abcd-Claimed-At")[0], expiry(&world, "iss-42"));
    let seconds = chrono::DateTime::parse_from_rfc3339(claimed).unwrap().timestamp();
    let by = format!("pat <1234+pat@users.noreply.github.com> {seconds} +0000");
    let expected = format!(
        "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\nauthor {by}\ncommitter {by}\n\nabcd reservation: iss-42\n\n[skip ci]\n\n\
         Abcd-Reservation: iss-42\nAbcd-Holder: pat\nAbcd-Copy: {}\nAbcd-Footprint: src/a.rs\nAbcd-Footprint: docs\n\
         Abcd-Claimed-At: {claimed}\nAbcd-Expires-At: {expires}\nAssisted-by: abcd:v{}\n",
        pat.copy_key(),
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(world.origin.try_git("cat-file commit abcd-reserved/iss-42").stdout, expected);
    assert_eq!(world.lease("iss-42"), 120);
}

#[test]
fn a_rival_backs_off_naming_holder_and_expiry_whatever_the_flags() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 --footprint a").ok();
    let until = format!("iss-1 is reserved by pat until {}", shown_expiry(&world, "iss-1"));
    for flags in ["--footprint b", "--footprint b --take-over --allow-own-overlap", "--renew"] {
        refused(&world, &quinn, &format!("reserve iss-001 {flags}"), 3).says(&until).says("hint: ");
    }
}

#[test]
fn reserving_again_in_the_same_copy_adds_a_child_with_a_later_expiry() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 --footprint a --lease 30m").ok();
    let (first, until) = (chain(&world, "iss-1"), expiry(&world, "iss-1"));
    pat.abcd("reserve iss-1 --footprint a").ok().says("renewed iss-1");
    assert_eq!(chain(&world, "iss-1")[1..], first);
    assert!(expiry(&world, "iss-1") > until);
}

#[test]
fn a_new_footprint_replaces_the_old_and_the_dropped_paths_are_named() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 --footprint a b").ok();
    pat.abcd("reserve iss-1 --footprint b c").ok().says("dropped: \"a\"");
    assert_eq!(footprint(&world, "iss-1"), ["b", "c"]);
    quinn.abcd("reserve iss-2 --footprint a").ok();
}

#[test]
fn only_an_explicit_lease_shortens_a_hold() {
    let (world, pat) = alone();
    for (flags, minutes) in
        [("--footprint a --lease 24h", 1440), ("--renew", 1440), ("--footprint b", 1440), ("--renew --lease 1h30m", 90)]
    {
        pat.abcd(&format!("reserve iss-1 {flags}")).ok();
        assert_eq!(world.lease("iss-1"), minutes, "{flags}");
    }
    assert_eq!(footprint(&world, "iss-1"), ["b"]);
}

#[test]
fn renewing_never_creates_or_takes_over() {
    let (world, pat) = alone();
    refused(&world, &pat, "reserve iss-1 --renew", 2).says("iss-1 is not reserved");
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -200, -80);
    refused(&world, &pat, "reserve iss-1 --renew", 2).says("reserved by quinn, and expired");
    pat.abcd("reserve iss-2 --footprint a").ok();
    pat.abcd("reserve iss-2 --release").ok();
    refused(&world, &pat, "reserve iss-2 --renew", 2).says("released it");
}

#[test]
fn reviving_a_lapsed_reservation_is_checked_like_a_new_one() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 --footprint a").ok();
    world.hold("iss-1", "pat", &pat.copy_key(), &["a"], -200, -80);
    quinn.abcd("reserve iss-2 --footprint a").ok();
    refused(&world, &pat, "reserve iss-1 --renew", 3).says("reserved for iss-2 by quinn");
    quinn.abcd("reserve iss-2 --release").ok();
    pat.abcd("reserve iss-1 --renew").ok().says("renewed iss-1");
}

#[test]
fn nobody_releases_what_another_holds() {
    let (world, pat, quinn) = pair();
    quinn.abcd("reserve iss-1 --footprint a").ok();
    refused(&world, &pat, "reserve iss-1 --release", 2).says("reserved by quinn");
    refused(&world, &pat, "reserve iss-1 --release --take-over", 2).says("reserved by quinn");
    refused(&world, &pat, "reserve iss-2 --release", 2).says("iss-2 is not reserved");
}

#[test]
fn a_release_is_a_tombstone_child_and_a_second_pushes_nothing() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 --footprint a").ok();
    let held = chain(&world, "iss-1");
    pat.abcd("reserve iss-1 --release").ok().says("released iss-1");
    assert_eq!(chain(&world, "iss-1")[1..], held);
    assert!(world.message("iss-1").starts_with("abcd reservation released: iss-1\n"));
    assert_eq!(world.trailers("iss-1", "Abcd-Released-At"), [expiry(&world, "iss-1")]);
    assert_eq!(footprint(&world, "iss-1"), ["a"]);
    assert_eq!(refused(&world, &pat, "reserve iss-1 --release --json", 0).json()["act"], "already_released");
}

#[test]
fn a_tombstone_is_reserved_over_as_its_child() {
    let (world, pat, quinn) = pair();
    pat.abcd("reserve iss-1 --footprint a").ok();
    pat.abcd("reserve iss-1 --release").ok();
    let before = chain(&world, "iss-1");
    quinn.abcd("reserve iss-1 --footprint a").ok().says("reserved iss-1 for quinn");
    assert_eq!(chain(&world, "iss-1")[1..], before);
}

#[test]
fn a_reservation_that_lapsed_over_five_minutes_ago_is_taken_over() {
    let (world, pat) = alone();
    let lapsed = world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -126, -6);
    let was = format!("reserved by quinn until {}", shown_expiry(&world, "iss-1"));
    pat.abcd("reserve iss-1 --footprint b").ok().says("took over iss-1").says(&was);
    assert_eq!(chain(&world, "iss-1")[1..], [lapsed]);
    assert_eq!(footprint(&world, "iss-1"), ["b"]);
}

#[test]
fn a_reservation_that_only_just_lapsed_keeps_its_record_and_its_paths() {
    let (world, pat) = alone();
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -121, -1);
    refused(&world, &pat, "reserve iss-1 --footprint b", 3).says("reserved by quinn").says("can be taken from");
    refused(&world, &pat, "reserve iss-2 --footprint a", 3).says("iss-1 by quinn");
}

#[test]
fn a_second_copy_takes_over_on_request_and_the_first_learns_of_it() {
    let (world, first) = alone();
    let second = world.person("pat.2");
    first.abcd("reserve iss-1 --footprint a b").ok();
    let (before, claimed) = (chain(&world, "iss-1"), world.trailers("iss-1", "Abcd-Claimed-At").remove(0));
    let run = second.abcd("reserve iss-1 --take-over").ok().says("took over iss-1");
    run.says(&format!("pat (you, on another computer) since {}", &claimed[11..16])).never_says(&first.copy_key());
    assert_eq!(chain(&world, "iss-1")[1..], before);
    assert_eq!(world.trailers("iss-1", "Abcd-Copy"), [second.copy_key()]);
    assert_eq!(footprint(&world, "iss-1"), ["a", "b"]);

    refused(&world, &first, "reserve iss-1 --renew", 3).says("on another computer");
    refused(&world, &first, "reserve iss-1 --release", 2).says("release iss-1 --take-over");
    first.abcd("reserve iss-1 --release --take-over").ok();
    assert!(world.is_released("iss-1"));
}

#[test]
fn the_eleventh_reservation_is_refused_with_the_ten_listed() {
    let (world, pat) = alone();
    let ten: Vec<String> = (1..=10).map(|n| format!("iss-{n}")).collect();
    pat.abcd(&format!("reserve {} --footprint a", ten.join(" "))).ok();
    let run = refused(&world, &pat, "reserve iss-11 --footprint b", 2).says("the limit is 10");
    ten.iter().fold(run, |run, record| run.says(&format!("{record} until"))).says("reservation.max_live");
    pat.abcd("reserve iss-1 --renew").ok();
    pat.abcd("reserve iss-2 --release").ok();
    pat.abcd("reserve iss-11 --footprint b").ok();
}

#[test]
fn several_records_are_reserved_renewed_and_released_together() {
    let (world, pat) = alone();
    for (flags, act) in [("--footprint a", "reserved"), ("--renew", "renewed"), ("--release", "released")] {
        let document = pat.abcd(&format!("reserve itd-2 iss-1 iss-01 {flags} --json")).ok().json();
        let rows = document["reservations"].as_array().unwrap().iter();
        let rows: Vec<_> = rows.map(|row| json!([row["record"], row["act"], row["commit"]])).collect();
        assert_eq!(rows, ["itd-2", "iss-1"].map(|record| json!([record, act, world.tip(record)])));
    }
}

#[test]
fn several_records_are_all_reserved_or_none() {
    let (world, pat) = alone();
    world.hold("iss-2", "quinn", OTHER_COPY, &["z"], 0, 60);
    refused(&world, &pat, "reserve iss-1 iss-2 --footprint a", 3).says("iss-2 is reserved by quinn");
    world.origin.script("hooks/update", "test $1 != refs/heads/abcd-reserved/iss-3");
    refused(&world, &pat, "reserve iss-1 iss-3 --footprint a", 2).says("no reservation was made");
    world.origin.git("config receive.advertiseAtomic false");
    refused(&world, &pat, "reserve iss-1 iss-4 --footprint a", 2).says("one command for each");
}

#[test]
fn a_remote_by_another_name_is_refused_and_named() {
    let world = World::new();
    let pat = world.person_with("pat", "--origin upstream");
    for line in ["reserve iss-1 --footprint a", "peers"] {
        refused(&world, &pat, line, 2).says("only upstream").says("git abcd install --remote upstream");
    }
}

#[test]
fn an_origin_that_does_not_exist_fails_with_the_cause() {
    let (world, pat) = alone();
    pat.git(&format!("remote set-url origin {}/gone.git", world.root.display()));
    let run = pat.abcd("reserve iss-1 --footprint a").exits(2);
    run.says("no reservation was made").says("does not appear to be a git repository");
}

#[test]
fn a_hook_that_rejects_is_quoted_and_leaves_no_local_ref() {
    let (world, pat) = alone();
    let refs = pat.git("for-each-ref");
    world.origin.script("hooks/pre-receive", "echo that prefix is closed; exit 1");
    refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("prefix is closed").says("no reservation was made");
    pat.script(".git/hooks/pre-push", "echo not on a Friday; exit 1");
    refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("not on a Friday").says("no reservation was made");
    assert_eq!(pat.git("for-each-ref"), refs);
}

#[test]
fn every_act_passes_an_origin_that_allows_only_fast_forwards() {
    let (world, pat) = alone();
    world.origin.sh("git config receive.denyNonFastForwards true && git config receive.denyDeletes true").ok();
    world.origin.script("hooks/update", "case $1 in refs/heads/abcd-reserved/*) ;; *) exit 1; esac");
    world.origin.git("config receive.fsckObjects true");
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], -200, -80);
    for flags in ["--footprint a", "--renew --lease 3h", "--footprint b", "--release", "--footprint c"] {
        pat.abcd(&format!("reserve iss-1 {flags}")).ok();
    }
    assert_eq!(footprint(&world, "iss-1"), ["c"]);
}

#[test]
fn every_commit_skips_ci_unless_the_repository_has_a_ledger() {
    for (world, count) in [(World::new(), "3"), (crate::fixtures::ledger(1), "0")] {
        let ann = world.person("ann");
        ann.sh(
            "git abcd reserve iss-1 --footprint src/a.rs && git abcd renew iss-1 --lease 3h && git abcd release iss-1",
        )
        .ok();
        assert_eq!(world.origin.git("rev-list --count -F --grep='[skip ci]' abcd-reserved/iss-1"), count);
    }
}
