//! Every move can be repeated after a crash.

use super::{Lane, RESOLVED, one_issue, one_lane};
use crate::world::{Person, Run};

/// Runs a command that a script it leads to may end with `KILL`. Says whether one did.
fn is_killed(person: &Person, line: &str) -> bool {
    let run = person.sh(&format!("VICTIM=$$ exec git-abcd {line}"));
    assert!(run.code <= 0, "{run:?}");
    run.code < 0
}

const KILL: &str = "kill -9 $VICTIM";

/// Kills `line` as its `n`th connection opens. False if it makes fewer.
fn is_killed_at(n: u32, person: &Person, line: &str) -> bool {
    person.on_connection(&format!("[ $N != {n} ] || [ -z \"$VICTIM\" ] || {{ {KILL}; exit 1; }}"));
    is_killed(person, line)
}

/// Tries each connection in turn, until `trial` says that there was no such connection.
fn at_each_connection(at_least: usize, trial: impl Fn(u32) -> bool) {
    assert!((1..).take_while(|&n| trial(n)).count() >= at_least);
}

#[test]
fn build_killed_at_any_connection_is_completed_by_building_again() {
    at_each_connection(3, |n| {
        let (world, pat) = one_issue();
        let killed = is_killed_at(n, &pat, "build iss-1");
        let lane = Lane::open(&pat, "iss-1");
        assert_eq!(pat.git("branch --format=%(refname:short) --list build/*"), lane.branch);
        assert_eq!(lane.inside.read("src/a.rs"), "a\n");
        assert_eq!(world.trailers("iss-1", "Abcd-Copy"), [pat.copy_key()]);
        killed
    });
}

#[test]
fn a_build_killed_after_its_push_is_completed_by_a_step() {
    let (_world, pat) = one_issue();
    assert!(is_killed_at(3, &pat, "build iss-1"));
    let stepped = pat.abcd("implement step --json").ok().json();
    assert!(stepped["stage"] == "working" && stepped["worktree"].is_string());
}

#[test]
fn a_build_killed_before_its_push_can_be_closed() {
    let (world, pat) = one_issue();
    assert!(is_killed_at(2, &pat, "build iss-1"));
    pat.abcd("implement step").exits(3).says("`git abcd build iss-1`").never_says("commits stay");
    pat.abcd("build iss-1 --release").ok();
    pat.abcd("").ok().never_says("Lanes");
    assert_eq!(world.tip("iss-1"), None);
}

#[test]
fn landing_killed_at_any_connection_is_completed_by_landing_again() {
    at_each_connection(3, |n| {
        let (world, pat, lane) = one_lane();
        let killed = is_killed_at(n, &pat, "implement step --land");
        lane.land();
        assert_eq!((lane.tip_in(&world.origin), world.lease("iss-1")), (lane.head(), 1440));
        assert_eq!(lane.inside.git("rev-list --count origin/main.."), "2");
        killed
    });
}

#[test]
fn a_lane_published_just_before_a_crash_is_seen_through_to_its_merge() {
    let (world, pat, lane) = one_lane();
    world.origin.script("hooks/post-receive", &format!("! grep -q heads/build/ || {KILL}"));
    assert!(is_killed(&pat, "implement step --land"));
    lane.merge(&world);
    pat.abcd("implement step --land").ok().says("released iss-1");
    lane.assert_gone(&pat);
}

#[test]
fn finishing_or_releasing_killed_at_any_connection_is_completed_by_repeating_it() {
    for line in ["implement step", "build iss-1 --release"] {
        at_each_connection(1, |n| {
            let (world, pat, lane) = one_lane();
            lane.land();
            lane.merge(&world);
            let killed = is_killed_at(n, &pat, line);
            if killed {
                pat.abcd(line).ok();
            }
            assert!(world.is_released("iss-1"));
            lane.assert_gone(&pat);
            killed
        });
    }
}

#[test]
fn a_move_that_was_staged_but_not_committed_is_committed_once() {
    let (world, pat, lane) = one_lane();
    pat.script(".git/hooks/pre-commit", &format!("[ -z \"$VICTIM\" ] || {KILL}; echo not now; exit 1"));
    pat.abcd("implement step --land").exits(2).says("not now");
    assert_eq!(lane.inside.git("status --porcelain"), "");
    assert!(is_killed(&pat, "implement step --land --resolution 'Another one.'"));
    assert!(lane.inside.git("status --porcelain --no-renames").starts_with("D "));
    pat.script(".git/hooks/pre-commit", "");
    lane.land();
    assert_eq!(world.origin.git(&format!("ls-tree -r --name-only {} .abcd", lane.branch)), RESOLVED);
    assert_eq!(lane.inside.git("rev-list --count origin/main.."), "2");
}

#[test]
fn a_half_made_worktree_is_never_shown_and_is_made_again() {
    let (world, pat) = one_issue();
    world.land("Filter", &[(".gitattributes", "src/b.rs filter=slow\n")]);
    // Git dies too, and leaves its lock on the index.
    pat.git(&format!("config filter.slow.smudge '[ -z \"$VICTIM\" ] || {KILL} $PPID; cat'"));
    assert!(is_killed(&pat, "build iss-1"));
    assert!(pat.abcd("--json").ok().json()["lanes"][0]["worktree"].is_null());
    let lane = Lane::open(&pat, "iss-1");
    assert_eq!((lane.inside.read("src/b.rs"), lane.inside.git("status --porcelain")), ("b\n".into(), String::new()));
}

#[test]
fn work_in_a_worktree_whose_checkout_hook_failed_survives() {
    for line in ["build iss-1", "build iss-1 --release"] {
        let (_world, pat) = one_issue();
        pat.script(".git/hooks/post-checkout", "pwd >~/made; echo no npm; exit 1");
        pat.abcd("build iss-1").ok().says("warning: the repository's post-checkout hook failed").says("no npm");
        let inside = pat.at(pat.read("../made").trim());
        inside.write("src/a.rs", "unsaved\n");
        pat.abcd(line).ok();
        assert_eq!(inside.read("src/a.rs"), "unsaved\n");
    }
}

#[test]
fn a_deleted_worktree_comes_back_with_its_commits() {
    let (world, pat, lane) = one_lane();
    let (head, delete) = (lane.head(), || std::fs::remove_dir_all(&lane.inside.dir).unwrap());
    delete();
    assert_eq!(Lane::open(&pat, "iss-1").head(), head);
    delete();
    pat.abcd("implement step --land").ok();
    assert_eq!(world.origin.git(&format!("rev-parse {}^", lane.branch)), head);
    delete();
    lane.merge(&world);
    pat.abcd("implement step").ok();
    lane.assert_gone(&pat);
}

#[test]
fn builds_of_one_record_side_by_side_open_one_lane() {
    let (_world, pat) = one_issue();
    let branches = [(); 3].map(|()| pat.start("build iss-1 --json")).map(|child| Run::of(child).ok().json());
    assert!(branches.iter().all(|built| built["branch"] == pat.git("branch --format=%(refname:short) --list build/*")));
}
