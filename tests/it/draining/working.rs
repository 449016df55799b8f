//! One drain: its lanes, its worker, and how it ends.

use rustix::process::Signal;

use crate::fixtures::*;
use crate::world::{OTHER_COPY, Person, Run, World, issue};

fn worktrees(person: &Person) -> usize {
    person.git("worktree list").lines().count() - 1
}

#[test]
fn an_issue_is_reserved_with_its_found_at_path_only_as_its_lane_opens() {
    let world = ledger(4);
    let ann = world.person("ann");
    let drained = ann.abcd("drain --json").ok().json();
    let [record] = column(&drained["lanes"], "record")[..] else { panic!("{drained}") };
    assert_eq!((column(&drained["lanes"], "result"), &drained["ended"]), (vec!["opened"], &"max".into()));
    assert_eq!(world.trailers(record, "Abcd-Footprint"), [format!("src/f{}.rs", &record[4..])]);
    assert_eq!(world.refs().matches("abcd-reserved/").count(), 1);
    ann.abcd("drain --max 2 --lease 30m").ok().says("~/.abcd.noindex/lanes/iss-").says("stopped after 2 issues");
    assert_eq!((world.refs().matches("abcd-reserved/").count(), worktrees(&ann)), (3, 3));
    assert_eq!(ann.git("status --porcelain"), "");
}

#[test]
fn success_lands_the_lane_and_failure_hands_the_issue_back() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "[ $ABCD_RECORD = iss-1 ] || exit 7");
    let run = ann.abcd("drain -- work").ok().says("handing back iss-2: the command exited with 7");
    run.says("landed 1: iss-1\nhanded back 1: iss-2\nnothing is left to take").never_says(ann.home.to_str().unwrap());
    assert_eq!((published(&world), world.lease("iss-1"), worktrees(&ann)), (sorted(["iss-1"]), DAY, 1));
    let blob = world.origin.git(&format!("rev-parse main:{}", issue(2, "", "").0));
    assert_eq!(world.trailers("iss-2", "Abcd-Record"), [blob]);
    assert_eq!(world.trailers("iss-2", "Abcd-Handed-Back"), ["stuck"]);
}

#[test]
fn a_hand_back_stands_for_every_drain_until_the_file_changes() {
    let world = ledger(1);
    let (ann, bob) = (worker(&world, "ann", "exit 1"), worker(&world, "bob", ""));
    ann.abcd("drain -- work").ok().says("handed back 1");
    world.land("Something else", &[("README.md", "more\n")]);
    for person in [&ann, &bob] {
        person.abcd("drain --json -- work").ok().says("handed back by ann");
    }
    assert_eq!(worked(&world), ["iss-1"]);
    file(&world, [issue(1, "src/f1.rs", "hint: look at the parser\n")]);
    bob.abcd("drain -- work").ok().says("landed 1: iss-1");
}

#[test]
fn work_that_was_not_committed_is_handed_back_and_kept() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "echo half >draft.txt; exit 0");
    let run = ann.abcd("drain --json -- work").ok().says("\"draft.txt\" is not committed").says("kept the worktree");
    let kept = column(&run.json()["lanes"], "worktree")[0].replace('~', ann.home.to_str().unwrap());
    assert_eq!(ann.at(kept).read("draft.txt"), "half\n");
    assert!(is_handed_back(&world, "iss-1") && published(&world).is_empty());
}

#[test]
fn a_failing_preflight_hands_the_issue_back() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.git("config abcd.preflight '! grep -r fixed src'");
    assert_eq!(column(&ann.abcd("drain --json -- work").ok().json()["lanes"], "result"), ["handed_back"]);
    assert!(is_handed_back(&world, "iss-1") && published(&world).is_empty());
}

#[test]
fn a_lane_that_a_hook_refuses_stays_held_and_stops_no_other() {
    for (hook, refusal) in [("pre-push", "! grep -q build/iss-1-"), ("pre-commit", "[ ! -e refuse ]")] {
        let world = ledger(2);
        let mark = "[ $ABCD_RECORD = iss-2 ] || { touch refuse; git add -A; git commit -q -n -m Mend; exit; }";
        let ann = worker(&world, "ann", mark);
        ann.script(format!(".git/hooks/{hook}"), &format!("echo the tests ran >&2; {refusal}"));
        ann.abcd("drain -- work").exits(2).says("the tests ran").says("landed 1: iss-2").says("not landed 1: iss-1");
        assert!(!world.is_released("iss-1") && published(&world) == ["iss-2"]);
        ann.script(format!(".git/hooks/{hook}"), "");
        ann.abcd("drain -- work").ok().says("landed 1: iss-1");
        assert_eq!(worked(&world), ["iss-1", "iss-2"]);
    }
}

#[test]
fn the_worker_gets_its_arguments_as_given_and_its_facts_in_the_environment() {
    let world = World::new();
    let path = ".abcd/work/issues/open/iss-1-$(touch pwned).md";
    world.land("File", &[(path, "---\nfound_at: [src/a.rs:3, 'docs/$x;y.md']\n---\n`touch pwned`\n")]);
    let facts = r#"printf '[%s]' "$@" "$ABCD_RECORD" "$ABCD_RECORD_FILE" "$ABCD_FOOTPRINT" "$(cat)"
        git branch --show-current; cat "$ABCD_RECORD_FILE"; exit"#;
    let ann = worker(&world, "ann", facts);
    let run = ann
        .feed(
            "git",
            &["abcd", "drain", "--no-require-commit", "--", "work", "a b", "$HOME", "*", "", "--json"],
            "typed",
        )
        .ok();
    let expected = format!("[a b][$HOME][*][][--json][iss-1][{path}][src/a.rs\ndocs/$x;y.md][]build/iss-1-");
    run.says(&expected).says("`touch pwned`").says("landed 1");
    assert_eq!(ann.sh("find ~ -name pwned").stdout, "");
}

#[test]
fn a_relative_program_is_the_lanes_own_or_else_the_one_that_was_typed() {
    let world = ledger(3);
    let ann = world.person("ann");
    ann.script("fix.sh", "echo at the root");
    ann.script("src/fix.sh", "echo committed in src");
    ann.sh("git add -A && git commit -q -m Scripts && git push -q").ok();
    ann.script("src/fix.sh", "echo edited");
    ann.script("docs/fix.sh", "echo untracked in docs");
    ann.abcd("drain --max 1 -- ./fix.sh").ok().says("at the root");
    ann.at("src").abcd("drain --max 1 -- ./fix.sh").ok().says("committed in src");
    ann.at("docs").abcd("drain --max 1 -- ./fix.sh").ok().says("untracked in docs");
}

#[test]
fn a_worker_that_cannot_start_hands_nothing_back() {
    let world = ledger(1);
    let (ann, before) = (worker(&world, "ann", ""), world.refs());
    ann.abcd("drain -- 'work --hard'").exits(2).says("not on PATH").says("sh -c");
    assert_eq!(world.refs(), before);
    ann.abcd("drain -- ./README.md").exits(2).says("could not start \"./README.md\"");
    assert!(world.is_released("iss-1") && !is_handed_back(&world, "iss-1"));
    assert_eq!(worktrees(&ann), 0);
    ann.abcd("drain -- work").ok().says("landed 1");
}

#[test]
fn json_is_one_document_whatever_the_worker_prints() {
    let world = ledger(1);
    let run = worker(&world, "ann", "echo chatter").abcd("drain --json -- work").ok();
    assert_eq!(
        (column(&run.json()["lanes"], "result"), &run.json()["ended"]),
        (vec!["landed"], &"nothing_left".into())
    );
    assert!(run.stderr.contains("chatter"));
}

#[test]
fn the_cap_ends_the_drain_and_it_says_so() {
    let world = ledger(3);
    world.land("Cap", &[(".abcd/config.json", r#"{"reservation": {"max_live": 2}}"#)]);
    let ann = worker(&world, "ann", "");
    ann.abcd("drain -- work").ok().says("landed 2").says("stopped at your limit").says("reservation.max_live");
    assert_eq!(ann.abcd("drain --json -- work").ok().json()["ended"], "cap");
    assert_eq!((worked(&world).len(), worktrees(&ann)), (2, 2));
}

#[test]
fn waiting_lanes_are_stepped_between_issues() {
    let world = ledger(2);
    file(&world, [issue(3, "src/f3.rs", "blocked_by: [iss-1]\n"), issue(4, "src/f4.rs", "blocked_by: [iss-2]\n")]);
    // The first lane is merged while the second is worked on, which unblocks a third.
    let merge = "lane=$(git for-each-ref --format='%(refname)' refs/remotes/origin/build)
        [ -z \"$lane\" ] || [ -e ~/merged ] || { git push -q origin $lane:refs/heads/main; touch ~/merged; }";
    let ann = worker(&world, "ann", merge);
    let run = ann.abcd("drain --json -- work").ok();
    let drained = run.json();
    let [first, second, _] = column(&drained["lanes"], "record")[..] else { panic!("{drained}") };
    assert!(world.is_released(first) && !world.is_released(second));
    assert!(run.stderr.find(&format!("released {first}")).unwrap() < run.stderr.find("[3").unwrap());
    assert_eq!(worktrees(&ann), 2);
}

#[test]
fn a_waiting_lane_in_trouble_is_reported_once_and_stops_nothing() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.abcd("drain -- work").ok();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/f1.rs"], 0, 120);
    file(&world, [issue(2, "src/f2.rs", "")]);
    let run = ann.abcd("drain -- work").ok().says("landed 1: iss-2");
    assert_eq!(run.stderr.matches("iss-1 is no longer reserved").count(), 1);
}

#[test]
fn a_worker_may_merge_its_own_work_and_go_on() {
    let world = ledger(1);
    let merge = "git abcd implement step --land && git push -q origin HEAD:main && git abcd implement step";
    let ann = worker(&world, "ann", &format!("{merge}; {SEEN_FINISHED}; touch ~/ended; exit"));
    assert_eq!(column(&ann.sh("git abcd drain --json -- work 2>~/said").ok().json()["lanes"], "result"), ["finished"]);
    assert!(ann.home.join("ended").exists() && world.is_released("iss-1") && !is_handed_back(&world, "iss-1"));
}

#[test]
fn an_issue_that_somebody_else_finishes_meanwhile_is_not_published() {
    let world = ledger(1);
    let ann = worker(&world, "ann", LINGER);
    let drain = ann.start("drain -- work");
    noted(&ann, "pid");
    world.land("No", &[(&issue(1, "", "").0, ""), (".abcd/work/issues/wontfix/iss-1.md", "No\n")]);
    dismiss(&ann);
    Run::of(drain).ok().says("finished meanwhile 1: iss-1").says("kept the branch").never_says("landed");
    assert!(world.is_released("iss-1") && published(&world).is_empty());
}

#[test]
fn a_signal_stops_the_worker_and_releases_without_a_hand_back() {
    let world = ledger(2);
    let ann = worker(&world, "ann", LINGER);
    let drain = ann.start("drain -- work");
    let pid = noted(&ann, "pid");
    stop(drain, Signal::TERM).exits(143).says("released 1").says("interrupted");
    let [record] = &worked(&world)[..] else { panic!("it went on") };
    assert!(world.is_released(record) && !is_handed_back(&world, record) && !is_running(pid));
}

#[test]
fn a_lost_reservation_stops_the_worker_and_publishes_nothing() {
    let world = ledger(1);
    let ann = worker(&world, "ann", LINGER);
    let drain = ann.start("drain -- work");
    let pid = noted(&ann, "pid");
    let taken = world.hold("iss-1", "bob", OTHER_COPY, &["src/f1.rs"], 0, 120);
    ann.git("fetch");
    Run::of(drain).ok().says("reserved by bob").says("lost 1: iss-1");
    assert!(world.tip("iss-1") == Some(taken) && published(&world).is_empty() && !is_running(pid));
}

#[test]
fn an_origin_that_goes_away_between_issues_stops_the_drain_and_it_says_how_to_go_on() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "");
    ann.on_connection(&format!("[ -z \"$(git -C {} branch -l 'build/*')\" ] || exit 1", world.origin.dir.display()));
    ann.abcd("drain -- work").exits(2).says("the drain stopped after 1 issue, and the same command resumes it");
    ann.on_connection("");
    ann.abcd("drain -- work").ok().says("landed 1");
    assert_eq!(worked(&world), ["iss-1", "iss-2"]);
}

#[test]
fn every_kind_of_clone_drains() {
    for (init, clone) in [("", "--depth 1"), ("", "--filter=blob:none --sparse"), ("--object-format=sha256", "")] {
        let world = World::empty(init);
        file(&world, [issue(1, "a.rs", ""), issue(2, "b.rs", "")]);
        let ann = world.person_with("ann", clone);
        ann.abcd("drain --no-require-commit -- sh -c '[ $ABCD_RECORD = iss-1 ]'")
            .ok()
            .says("landed 1: iss-1\nhanded back 1: iss-2");
        assert_eq!(published(&world), ["iss-1"]);
    }
}
