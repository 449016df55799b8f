//! `git abcd run`.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use super::{RUN, ann, fetch, lingering};
use crate::fixtures::*;
use crate::world::{ABCD, OTHER_COPY, Person, Run, World, issue, wait_for};

/// Sh that leaves a child and an orphaned grandchild behind.
const STRAYS: &str = "stray='echo $$ >~/$0; while [ -d ~ ]; do sleep 0.05; done'
    sh -c \"$stray\" child >/dev/null 2>&1 &
    (sh -c \"$stray\" orphan >/dev/null 2>&1 &)
    until [ -s ~/child ] && [ -s ~/orphan ]; do sleep 0.05; done";

fn none_is_left(person: &Person) -> bool {
    !["pid", "child", "orphan"].iter().any(|name| is_running(noted(person, name)))
}

#[test]
fn success_fences_and_says_how_to_release() {
    let (world, ann) = ann();
    let run = ann.abcd(&format!("{RUN} -- git abcd iss-1 --json")).ok().says("`git abcd release iss-1`");
    assert_eq!(run.json()["reservation"]["state"], "live");
    assert_eq!(world.lease("iss-1"), DAY);
    ann.abcd(&format!("{RUN} --release -- true")).ok().says("released iss-1").never_says("hint");
    assert!(world.is_released("iss-1"));
}

#[test]
fn failure_releases_and_passes_on_the_exit_status() {
    let (world, ann) = ann();
    for (script, code) in [("exit 7", 7), ("exit 255", 255), ("kill -9 $$", 137)] {
        ann.abcd(&format!("{RUN} -- sh -c '{script}'")).exits(code).says("released iss-1");
        assert!(world.is_released("iss-1") && !is_handed_back(&world, "iss-1"));
    }
}

#[test]
fn the_command_has_the_callers_streams_directory_and_arguments() {
    let world = ledger(1);
    let ann = world.person("ann");
    let script =
        r#"printf '[%s]' "$(cat)" "${PWD##*/}" "$0" "$1" "$ABCD_RECORD" "$ABCD_RECORD_FILE" "$ABCD_FOOTPRINT""#;
    let args = ["abcd", "run", "iss-1", "--footprint", "a.rs", "b.rs", "--", "sh", "-c", script, "$x *", "--json"];
    let expected = format!("[typed][src][$x *][--json][iss-1][{}][src/a.rs\nsrc/b.rs]", issue(1, "", "").0);
    assert_eq!(ann.at("src").feed("git", &args, "typed").ok().stdout, expected);
}

#[test]
fn json_is_one_document_with_the_exit_code_and_the_last_act() {
    let (_world, ann) = ann();
    for (code, act) in [(4, "released"), (0, "renewed")] {
        let run = ann.abcd(&format!("{RUN} --json -- sh -c 'echo chatter; exit {code}'")).exits(code).says("chatter");
        assert_eq!((&run.json()["exit_code"], &run.json()["reservation"]["act"]), (&code.into(), &act.into()));
    }
}

#[test]
fn a_refusal_starts_nothing() {
    let (world, ann) = ann();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/b.rs"], 0, 120);
    let before = world.refs();
    ann.abcd(&format!("{RUN} -- touch ran")).exits(3).says("reserved by bob");
    ann.abcd("run iss-2 --footprint src -- touch ran").exits(3).says("overlaps");
    ann.abcd("run iss-2 -- touch ran").exits(2).says("needs a list of the files");
    ann.abcd("run iss-2 --footprint src/a.rs touch ran").exits(2).says("COMMAND");
    ann.abcd("run iss-2 --footprint src/a.rs -- no-such-program").exits(2).says("not on PATH");
    assert!(world.refs() == before && !ann.dir.join("ran").exists());
}

#[test]
fn a_program_that_cannot_start_leaves_an_earlier_hold_alone() {
    let (world, ann) = ann();
    ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
    let before = world.refs();
    ann.abcd(&format!("{RUN} -- ./missing.sh")).exits(2).says("could not start \"./missing.sh\"");
    ann.abcd(&format!("{RUN} -- ./README.md")).exits(2).says("not an executable file");
    assert_eq!(world.refs(), before);
}

#[test]
fn a_script_whose_interpreter_is_missing_is_released() {
    let (world, ann) = ann();
    ann.sh("echo '#!/no/such/shell' >job; chmod +x job").ok();
    ann.abcd(&format!("{RUN} -- ./job")).exits(2).says("could not start");
    assert!(world.is_released("iss-1"));
}

#[test]
fn a_signal_reaches_the_command_and_then_it_releases() {
    for (signal, name, code) in [(Signal::INT, "INT", 130), (Signal::TERM, "TERM", 143)] {
        let (world, ann) = ann();
        let (run, _) = lingering(&ann, &format!("trap 'echo cleaned up; exit 0' {name}\n{STRAYS}"));
        stop(run, signal).exits(code).says("cleaned up").says("released iss-1");
        assert!(world.is_released("iss-1") && none_is_left(&ann));
    }
}

#[test]
fn ctrl_c_to_the_whole_process_group_releases() {
    let (world, ann) = ann();
    let args = ["run", "iss-1", "--footprint", "src/a.rs", "--", "sh", "-c", &format!("{STRAYS}\n{LINGER}")];
    let run = ann.command(ABCD, &args).process_group(0).spawn().unwrap();
    noted(&ann, "pid");
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    Run::of(run).exits(130);
    assert!(world.is_released("iss-1") && none_is_left(&ann));
}

#[test]
fn a_command_that_ignores_sigterm_is_killed() {
    let (world, ann) = ann();
    let (run, _) = lingering(&ann, &format!("trap '' TERM\n{STRAYS}"));
    stop(run, Signal::TERM).exits(143);
    assert!(world.is_released("iss-1") && none_is_left(&ann));
}

#[test]
fn nothing_that_a_successful_command_started_outlives_it() {
    let (_world, ann) = ann();
    let (run, _) = lingering(&ann, STRAYS);
    dismiss(&ann);
    Run::of(run).ok();
    assert!(none_is_left(&ann));
}

#[test]
fn a_lost_reservation_stops_the_command() {
    for (holder, named) in [("bob", "reserved by bob"), ("ann", "on another computer")] {
        let (world, ann) = ann();
        let (run, _) = lingering(&ann, STRAYS);
        let taken = world.hold("iss-1", holder, OTHER_COPY, &["src/a.rs"], 0, 120);
        fetch(&ann);
        Run::of(run).exits(3).says("the command was stopped").says(named);
        assert!(world.tip("iss-1") == Some(taken) && none_is_left(&ann));
    }
}

#[test]
fn a_loss_that_only_the_last_act_finds_is_exit_3() {
    for flag in ["", "--release"] {
        let (world, ann) = ann();
        let run = ann.start(&format!("{RUN} {flag} -- sh -c '{LINGER}'"));
        noted(&ann, "pid");
        let taken = world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], 0, 120);
        dismiss(&ann);
        Run::of(run).exits(3).says("the command succeeded").says("reserved by bob");
        assert_eq!(world.tip("iss-1"), Some(taken));
    }
}

#[test]
fn it_renews_at_half_lease_for_as_long_again() {
    let (world, ann) = ann();
    let (run, _) = lingering(&ann, "");
    let half_spent = world.hold("iss-1", "ann", &ann.copy_key(), &["src/a.rs"], -16, 14);
    fetch(&ann);
    wait_for("the renewal", || world.tip("iss-1").as_ref() != Some(&half_spent));
    assert_eq!(world.lease("iss-1"), 30);
    dismiss(&ann);
    Run::of(run).ok();
    // The reservation, the forgery, one renewal and the fence.
    assert_eq!(world.origin.git("rev-list --count abcd-reserved/iss-1"), "4");
}

#[test]
fn a_passing_network_fault_is_retried() {
    let (world, ann) = ann();
    ann.on_connection("! rm ~/fault 2>/dev/null || { echo no route >&2; exit 1; }");
    let (run, _) = lingering(&ann, "touch ~/fault");
    let half_spent = world.hold("iss-1", "ann", &ann.copy_key(), &["src/a.rs"], -61, 59);
    fetch(&ann);
    wait_for("the renewal", || world.tip("iss-1").as_ref() != Some(&half_spent));
    dismiss(&ann);
    Run::of(run).ok().says("will try again").says("no route");
}

#[test]
fn a_fault_that_outlasts_the_lease_stops_the_command() {
    let (world, ann) = ann();
    ann.on_connection("[ ! -e ~/fault ] || exit 1");
    let (run, pid) = lingering(&ann, "touch ~/fault");
    world.hold("iss-1", "ann", &ann.copy_key(), &["src/a.rs"], -121, -1);
    fetch(&ann);
    wait_for("the command is stopped", || !is_running(pid));
    Run::of(run).exits(3).says("the lease ran out");
}

#[test]
fn a_fault_at_the_end_says_what_is_left_to_do() {
    for (flag, script, code, next) in [
        ("", "true", 2, "`git abcd fence iss-1`"),
        ("--release", "true", 2, "`git abcd release iss-1`"),
        ("", "exit 7", 7, "`git abcd release iss-1`"),
    ] {
        let (world, ann) = ann();
        ann.on_connection("[ ! -e ~/fault ] || exit 1");
        let run = ann.abcd(&format!("{RUN} {flag} -- sh -c 'touch ~/fault; {script}'"));
        run.exits(code).says(next).never_says("command again");
        assert_eq!(world.lease("iss-1"), 120);
    }
}

#[test]
fn a_command_that_merges_its_work_may_go_on_and_is_then_released() {
    let merges = [
        "git commit -q --allow-empty -m 'Fixes #1'",
        "cd .abcd/work/issues; git mv open resolved; git commit -qm Done",
    ];
    for (world, merge) in [World::new(), ledger(1)].into_iter().zip(merges) {
        let ann = world.person("ann");
        ann.script("../job", &format!("{merge}; git push -q; {SEEN_FINISHED}; echo deployed"));
        ann.sh(&format!("git abcd {RUN} -- ../job 2>~/said")).ok().says("deployed");
        assert!(world.is_released("iss-1"));
    }
}

#[test]
fn one_checkout_runs_a_record_once_at_a_time() {
    let (world, ann) = ann();
    let (run, _) = lingering(&ann, "");
    let before = world.refs();
    ann.abcd(&format!("{RUN} -- true")).exits(3).says("claimed in this checkout by \"git abcd run");
    ann.abcd("implement claim iss-1 --as reviewer").exits(3);
    assert_eq!(world.refs(), before);
    dismiss(&ann);
    Run::of(run).ok();
    ann.abcd("implement claim iss-1 --as reviewer").ok();
    ann.abcd(&format!("{RUN} -- true")).exits(3).says("by \"reviewer\"");
}
