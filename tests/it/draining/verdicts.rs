//! A fault of the machine is never a verdict on an issue.

use rustix::process::Signal;
use serde_json::json;

use crate::fixtures::*;
use crate::world::{Person, Run, World, issue, wait_for};

fn handed_back(world: &World, last: u32) -> Vec<u32> {
    let is_so = |record: String| world.tip(&record).is_some() && is_handed_back(world, &record);
    (1..=last).filter(|number| is_so(format!("iss-{number}"))).collect()
}

fn results(run: &Run) -> Vec<String> {
    sorted(column(&run.json()["lanes"], "result"))
}

#[test]
fn three_failures_in_a_row_that_changed_nothing_stop_the_drain_and_count_against_no_issue() {
    let world = ledger(5);
    let ann = worker(&world, "ann", "echo log in again | tee agent.log >&2; exit 1");
    let run = ann.abcd("drain -- work").exits(2).says("failed on 3 issues in a row and changed nothing");
    run.says("--keep-going").says("~/.abcd.noindex/logs/iss-").says("released 3");
    assert_eq!((worked(&world).len(), handed_back(&world, 5)), (3, vec![]));
    ann.abcd("drain --keep-going -- work").ok().says("handed back 5");
}

#[test]
fn a_success_or_a_real_attempt_between_failures_starts_the_count_anew() {
    for third in ["true", "{ git commit -q --allow-empty -m Try; exit 1; }"] {
        let world = ledger(5);
        let ann = worker(&world, "ann", &format!("[ $(wc -l <~/../worked) = 3 ] && {third} || exit 1"));
        ann.abcd("drain -- work").ok();
        assert!(handed_back(&world, 5).len() >= 4);
    }
}

#[test]
fn a_command_that_cannot_start_or_is_killed_hands_nothing_back() {
    let world = ledger(2);
    let ann = world.person("ann");
    let run = ann.abcd("drain --json -- sh -c no-such-agent").exits(2).says("cannot run a program");
    assert_eq!((results(&run), &run.json()["ended"]), (sorted(["released"]), &json!("faulty")));
    ann.abcd("drain -- sh -c 'kill -9 $$'").ok().says("ended by signal 9").says("released 2");
    assert!(handed_back(&world, 2).is_empty());
}

#[test]
fn a_preflight_that_fails_on_the_default_branch_too_keeps_the_work_until_that_is_mended() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "");
    ann.git("config abcd.preflight 'test -e mended'");
    ann.abcd("drain -- work").exits(2).says("fails on the default branch too").says("not landed 1");
    ann.abcd("drain --keep-going -- work").exits(2).says("not landed 2");
    ann.abcd("drain --dry-run").ok().says("first resumes iss-1, iss-2");
    assert!(handed_back(&world, 2).is_empty() && published(&world).is_empty());
    world.land("Mend", &[("mended", "yes\n")]);
    ann.abcd("drain -- work").ok().says("landed 2");
    assert_eq!(worked(&world), ["iss-1", "iss-2"]);
}

#[test]
fn a_log_that_a_command_leaves_on_exiting_0_is_no_work() {
    let world = ledger(4);
    world.person("ann").abcd("drain -- touch agent.log").exits(2).says("failed on 3 issues in a row");
    assert!(handed_back(&world, 4).is_empty());
}

#[test]
fn a_machine_that_cannot_commit_hands_nothing_back() {
    let world = ledger(4);
    let ann = worker(&world, "ann", "");
    ann.sh("git config commit.gpgSign true && git config gpg.program false").ok();
    ann.abcd("drain -- work").exits(2).says("no commit can be made here").says("3 issues in a row failed");
    assert!(handed_back(&world, 4).is_empty());
}

#[test]
fn a_preflight_that_fails_whatever_the_work_hands_nothing_back() {
    for (preflight, says) in [
        ("kill -9 $$", "a signal ended the preflight"),
        ("touch -t 200101010101 src/b.rs && sleep 0.05 && touch src/b.rs", "fails on the default branch too"),
        ("touch coverage.out", "may write ignored files only"),
    ] {
        let world = ledger(4);
        let ann = worker(&world, "ann", "");
        ann.git(&format!("config abcd.preflight '{preflight}'"));
        ann.abcd("drain -- work").exits(2).says(says);
        assert!(handed_back(&world, 4).is_empty() && worked(&world).len() < 4, "{preflight}");
        assert!(!ann.git("worktree list").contains("trial"));
    }
}

#[test]
fn a_preflight_that_refuses_only_our_commit_names_the_setting_and_then_passes() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.git("config abcd.preflight '! git log -1 --format=%s | grep ^Move'");
    ann.abcd("drain -- work").exits(2).says("not landed 1").says("set abcd.landMessage");
    ann.git("config abcd.landMessage 'chore: finish {record}'");
    ann.abcd("drain -- work").ok().says("landed 1");
    assert_eq!(worked(&world), ["iss-1"]);
}

#[test]
fn work_that_spoils_the_preflight_through_an_ignored_file_is_handed_back() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "touch stale");
    ann.sh("printf 'stale\\n.env\\n' >.git/info/exclude && git config abcd.laneSetup 'touch .env'").ok();
    ann.git("config abcd.preflight 'test -e .env && test ! -e stale'");
    ann.abcd("drain -- work").ok().says("where the lane began, in a fresh worktree").says("handed back 1");
}

#[test]
fn an_output_that_nobody_reads_delays_neither_the_work_nor_a_signal() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "seq 100000; seq 100000 >&2");
    let mut drain = ann.start("drain -- work");
    wait_for("both land", || published(&world).len() == 2);
    send(drain.id(), Signal::TERM);
    wait_for("its end", || drain.try_wait().unwrap().is_some());
}

#[test]
fn an_outage_that_has_passed_takes_nothing_from_the_time_for_the_next() {
    let world = ledger(1);
    // One connection fails before the lane opens, and one after a command that outlasts the time.
    let ann = worker(&world, "ann", "sleep 4; touch ~/fault");
    ann.git("config abcd.outage 3s");
    ann.on_connection("[ $N != 2 ] && ! rm ~/fault 2>/dev/null || exit 1");
    ann.abcd("drain -- work").ok().says("landed 1");
}

#[test]
fn a_dead_output_harms_nothing_and_the_log_has_it_all() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "set -e; seq 20000; echo to stderr >&2");
    ann.git("config abcd.preflight 'echo checked'");
    let mut drain = ann.start("drain -- work");
    drop((drain.stdout.take(), drain.stderr.take()));
    assert!(drain.wait().unwrap().success());
    assert_eq!(published(&world), ["iss-1", "iss-2"]);
    ann.sh("cat ~/.abcd.noindex/logs/iss-1-*.log").ok().says("\n10000\n").says("to stderr").says("checked");
}

#[test]
fn hand_backs_are_undone_by_anybody_by_name_or_all_at_once() {
    let world = ledger(3);
    worker(&world, "ann", "exit 1").abcd("drain --keep-going -- work").ok();
    let bob = worker(&world, "bob", "");
    assert_eq!(bob.abcd("drain --retry iss-1 --json").ok().json()["retried"], json!(["iss-1"]));
    bob.abcd("drain --retry iss-9").exits(2).says("no file in the ledger");
    bob.abcd("drain --retry iss-2 -- work").ok().says("landed 1: iss-2");
    assert_eq!(handed_back(&world, 3), [3]);
    bob.abcd("drain --retry").ok().says("drains may take iss-3 again");
    bob.abcd("drain --retry iss-2").ok().says("not handed back: iss-2");
    assert!(!world.is_released("iss-2"));
    bob.abcd("drain -- work").ok().says("landed 2");
}

#[test]
fn doing_nothing_resolves_no_issue_unless_that_is_asked_for() {
    let world = ledger(3);
    let ann = world.person("ann");
    for flags in ["", "--no-require-commit --require-commit"] {
        let drained = ann.abcd(&format!("drain --max 1 {flags} -- true")).ok();
        drained.says("the command committed nothing").says("handed back 1");
        assert!(published(&world).is_empty());
    }
    ann.abcd("drain --no-require-commit -- true").ok().says("landed 1");
}

#[test]
fn an_outage_at_any_point_after_the_first_read_is_outlasted() {
    for first in 2..=9 {
        let world = ledger(1);
        let ann = worker(&world, "ann", "");
        ann.git("config abcd.outage 10m");
        ann.on_connection(&format!("[ $N -lt {first} ] || [ $N -gt {} ] || exit 1", first + 1));
        ann.abcd("drain -- work").ok().says("landed 1").says("waiting up to");
        assert_eq!((worked(&world), published(&world)), (sorted(["iss-1"]), sorted(["iss-1"])), "{first}");
    }
}

fn stopped_while_hanging(person: &Person, line: &str) -> Run {
    person.write(person.home.join("hang"), "");
    let started = person.start(line);
    let hung = noted(person, "hung");
    let run = stop(started, Signal::TERM);
    wait_for("what hung ends", || !is_running(hung));
    person.sh("rm ~/hang ~/hung").ok();
    run
}

#[test]
fn sigterm_in_the_preflight_a_hook_or_the_push_publishes_nothing() {
    for place in ["preflight", ".git/hooks/commit-msg", ".git/hooks/pre-push"] {
        let world = ledger(1);
        let ann = worker(&world, "ann", "");
        ann.script(place, &format!("case \"$0 $(cat)$(git log -1 --format=%s)\" in *pre-push*heads/build*|*msg*Mend*|*preflight*) {HANG};; esac"));
        if place == "preflight" {
            ann.git(&format!("config abcd.preflight {}/preflight", ann.dir.display()));
        }
        stopped_while_hanging(&ann, "drain -- work").exits(143);
        stopped_while_hanging(&ann, "implement step --land").exits(-1);
        assert!(published(&world).is_empty() && !world.is_released("iss-1"), "{place}");
        ann.abcd("drain -- work").ok().says("landed 1");
        assert_eq!(worked(&world), ["iss-1"]);
    }
}

#[test]
fn a_lane_that_is_resumed_must_pass_the_filters() {
    let world = World::new();
    file(&world, [issue(1, "a.rs", "category: bug\n")]);
    let ann = worker(&world, "ann", "");
    ann.script(".git/hooks/pre-push", "! grep -q heads/build");
    ann.abcd("drain -- work").exits(2).says("not landed 1");
    ann.script(".git/hooks/pre-push", "");
    ann.abcd("drain --dry-run --category docs").ok().never_says("resumes iss-1");
    ann.abcd("implement claim iss-1 --as other").ok();
    ann.abcd("drain --dry-run").ok().never_says("resumes iss-1");
    ann.abcd("implement claim iss-1 --as other --release").ok();
    ann.abcd("drain --dry-run").ok().says("resumes iss-1");
    assert!(results(&ann.abcd("drain --category docs --json -- work").ok()).is_empty());
    ann.abcd("drain --category bug -- work").ok().says("landed 1");
}

#[test]
fn a_lane_setup_that_fails_stops_the_drain_and_holds_nothing() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "");
    for (setup, why) in [("false", "abcd.laneSetup failed"), ("touch .env", "which git does not ignore")] {
        ann.git(&format!("config abcd.laneSetup '{setup}'"));
        ann.abcd("drain -- work").exits(2).says(why);
        assert!(worked(&world).is_empty() && handed_back(&world, 2).is_empty());
        assert_eq!(ann.abcd("peers --json").ok().json()["live_by_holder"], json!({}));
    }
}

#[test]
fn a_setup_that_fails_later_does_not_hide_what_has_landed() {
    let world = ledger(2);
    let ann = worker(&world, "ann", "");
    ann.git("config abcd.laneSetup 'mkdir ~/once'");
    ann.abcd("drain -- work").exits(2).says("landed 1").says("abcd.laneSetup failed");
}

#[test]
fn a_setup_that_is_given_late_runs_in_the_lane_that_waits_for_it() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.sh("echo .env >.git/info/exclude && git config abcd.preflight 'test -e .env'").ok();
    ann.abcd("drain -- work").exits(2).says("not landed 1");
    ann.git("config abcd.laneSetup 'touch .env'");
    ann.abcd("drain -- work").ok().says("landed 1");
}

#[test]
fn a_drain_names_the_setting_for_a_message_that_a_hook_refuses() {
    let world = ledger(1);
    let ann = worker(&world, "ann", "");
    ann.script(".git/hooks/commit-msg", "! grep -q Assisted-by \"$1\"");
    ann.abcd("drain -- work").exits(2).says("set abcd.landMessage");
}
