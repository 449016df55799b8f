//! No command writes without a hold, whatever is stuck, stopped or killed.

use std::os::unix::process::CommandExt;

use chrono::{SecondsFormat, TimeDelta, Utc};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{RUN, ann, fetch, lingering};
use crate::fixtures::*;
use crate::world::{ABCD, OTHER_COPY, Person, Run, World, claim_message, wait_for};

/// Makes the run's own hold one that ends so many minutes from now, as a laptop finds on waking.
fn age(world: &World, person: &Person, expires: i64) -> String {
    let aged = world.hold("iss-1", "ann", &person.copy_key(), &["src/a.rs"], expires - 120, expires);
    fetch(person);
    aged
}

/// Each connection hangs once the command has started.
fn hanging(person: &Person) -> (std::process::Child, u32) {
    person.git("config abcd.timeout 1000");
    person.on_connection(&format!("[ ! -e ~/hang ] || {HANG}"));
    lingering(person, "touch ~/hang")
}

#[test]
fn sigterm_stops_the_command_and_the_renewal_that_hangs() {
    let (world, ann) = ann();
    let (run, pid) = hanging(&ann);
    age(&world, &ann, 10);
    let renewal = noted(&ann, "hung");
    send(run.id(), Signal::TERM);
    wait_for("both end", || !is_running(pid) && !is_running(renewal));
    ann.sh("rm ~/hang").ok();
    Run::of(run).exits(143).says("released iss-1");
}

#[test]
fn a_command_is_paused_while_its_renewal_hangs_and_goes_on_once_that_is_confirmed() {
    let (world, ann) = ann();
    let (run, pid) = hanging(&ann);
    age(&world, &ann, -1);
    wait_for("the pause", || is_stopped(pid));
    ann.sh("rm ~/hang").ok();
    dismiss(&ann);
    Run::of(run).ok().says("the command is paused").says("the command continues");
}

#[test]
fn after_waking_it_waits_for_the_network_and_never_runs_again_if_the_record_is_lost() {
    for is_lost in [false, true] {
        let (world, ann) = ann();
        ann.git("config abcd.outage 10m");
        ann.on_connection("[ ! -e ~/fault ] || exit 1");
        let (run, pid) = lingering(&ann, "trap 'touch ~/woke' TERM; touch ~/fault");
        ann.connections();
        age(&world, &ann, -10);
        wait_for("two tries", || ann.read_so_far("../connections").lines().count() > 1 && is_stopped(pid));
        if is_lost {
            world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], 0, 120);
        }
        ann.sh("rm ~/fault ~/stay").ok();
        Run::of(run).exits(if is_lost { 3 } else { 0 });
        assert!(!is_running(pid) && !ann.home.join("woke").exists());
    }
}

#[test]
fn a_command_that_fg_has_woken_is_paused_again() {
    let (world, ann) = ann();
    let (run, pid) = hanging(&ann);
    age(&world, &ann, -1);
    wait_for("the pause", || is_stopped(pid));
    send(pid, Signal::CONT);
    wait_for("the second pause", || is_stopped(pid));
    stop(run, Signal::KILL);
    ann.sh("rm ~/hang").ok();
    wait_for("its end", || !is_running(pid));
}

#[test]
fn the_command_ends_with_git_abcd_but_outlasts_a_hang_up_under_nohup() {
    for signal in [Signal::HUP, Signal::KILL] {
        let (_world, ann) = ann();
        let (run, pid) = lingering(&ann, "");
        // The command has our pipes, so this returns only once it has ended.
        stop(run, signal).exits(-1);
        wait_for("its end", || !is_running(pid));
    }
    let (world, ann) = ann();
    let args = [ABCD, "run", "iss-1", "--footprint", "src/a.rs", "--", "sh", "-c", LINGER];
    let run = ann.command("nohup", &args).process_group(0).spawn().unwrap();
    noted(&ann, "pid");
    let aged = age(&world, &ann, 10);
    wait_for("a renewal", || world.tip("iss-1").as_ref() != Some(&aged));
    kill_process_group(Pid::from_child(&run), Signal::HUP).unwrap();
    dismiss(&ann);
    Run::of(run).ok();
}

#[test]
fn a_stopped_peers_is_named_and_keeps_nobody_from_renewing() {
    let (world, ann) = ann();
    let (run, _) = lingering(&ann, "");
    ann.on_connection(&format!("[ -z \"$SLOW\" ] || {HANG}"));
    ann.write("../hang", "");
    let peers = ann.with("SLOW", "1").start("peers");
    noted(&ann, "hung");
    let waiting = ann.command("sh", &["-c", "exec git-abcd reserve iss-2 --footprint b 2>~/said"]).spawn().unwrap();
    wait_for("a word", || ann.read_so_far("../said").contains(&format!("waiting for git abcd process {}", peers.id())));
    send(peers.id(), Signal::STOP);
    Run::of(waiting).ok().says("reserved iss-2");

    let aged = age(&world, &ann, 10);
    wait_for("the renewal", || world.tip("iss-1").as_ref() != Some(&aged));
    dismiss(&ann);
    Run::of(run).ok().says(&format!("process {}, which is stopped", peers.id()));
    ann.sh("rm ~/hang").ok();
    stop(peers, Signal::CONT).ok();
}

#[test]
fn a_signal_ends_the_wait_for_a_lock() {
    let (world, ann) = ann();
    ann.abcd("peers").ok();
    let lock = std::fs::File::open(ann.dir.join(".git/abcd/view.lock")).unwrap();
    lock.lock().unwrap();
    let run = ann.command("sh", &["-c", &format!("exec git-abcd {RUN} -- touch ran 2>~/said")]).spawn().unwrap();
    wait_for("a word", || ann.read_so_far("../said").contains("waiting for another git abcd process"));
    stop(run, Signal::TERM).exits(143);
    assert!(world.tip("iss-1").is_none() && !ann.dir.join("ran").exists());
}

#[test]
fn a_failure_leaves_an_earlier_hold_as_it_was() {
    let (world, ann) = ann();
    ann.abcd("reserve iss-1 --footprint docs src/b.rs --lease 10h --note Before").ok();
    ann.abcd(&format!("{RUN} --lease 5m --note During -- false")).exits(1).says("stays reserved, as it was");
    assert!(!world.is_released("iss-1") && world.lease("iss-1") >= 595);
    assert_eq!(world.trailers("iss-1", "Abcd-Footprint"), ["docs", "src/b.rs"]);
    assert_eq!(world.trailers("iss-1", "Abcd-Note"), ["Before"]);
}

#[test]
fn a_failure_on_a_branch_leaves_its_hold_as_it_was_but_for_what_was_changed() {
    let (world, ann) = ann();
    ann.sh("git switch -qc iss-1-mend && echo x >>src/a.rs").ok();
    ann.abcd("reserve --lease 10h").ok();
    ann.abcd("run --lease 5m --note During -- sh -c 'echo x >>src/b.rs; false'").exits(1);
    assert!(world.lease("iss-1") >= 595 && world.trailers("iss-1", "Abcd-Note").is_empty());
    assert_eq!(world.trailers("iss-1", "Abcd-Footprint"), ["src/a.rs", "src/b.rs"]);
}

#[test]
fn the_time_to_clean_up_ends_with_the_lease() {
    let (world, ann) = ann();
    ann.git("config abcd.timeout 1000");
    ann.on_connection(&format!("[ ! -e ~/hang ] || {HANG}"));
    let (run, pid) = lingering(&ann, "trap '' INT; trap 'touch ~/late' TERM; touch ~/hang");
    let soon = (Utc::now() + TimeDelta::seconds(6)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let message = claim_message("iss-1", "ann", &ann.copy_key(), &["src/a.rs"], -120, 0);
    let ends = message.lines().find(|line| line.starts_with("Abcd-Expires-At")).unwrap();
    world.forge("iss-1", &message.replace(ends, &format!("Abcd-Expires-At: {soon}")), -120);
    fetch(&ann);
    noted(&ann, "hung");
    // SIGTERM would follow 10 seconds after this.
    send(run.id(), Signal::INT);
    wait_for("its end", || !is_running(pid));
    ann.sh("rm ~/hang").ok();
    Run::of(run).exits(130);
    assert!(!ann.home.join("late").exists());
}
