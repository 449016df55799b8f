//! OpenSSH at both ends, with keys and settings of the test's own.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use super::servers::Listener;
use super::sshd::{client, sshd};
use super::{NOT_MADE, RESERVE, take_turns};
use crate::fixtures::{HANG, noted, stop};
use crate::world::{Person, Run, World, wait_for};

/// Runs a command as an agent in somebody's terminal does: with pipes, though /dev/tty opens.
fn beside_a_terminal(person: &Person, line: &str) -> Run {
    let mut script = person.command("script", &["-qec", &format!("git-abcd {line} </dev/null"), "/dev/null"]);
    let mut child = script.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _nobody_types = child.stdin.take();
    Run::of(child)
}

#[test]
#[ignore = "needs sshd"]
fn every_act_works_over_ssh() {
    let world = World::new();
    let server = sshd(&world);
    take_turns(&client(&world, "ann", &server, "user"), &client(&world, "bob", &server, "user"));
}

#[test]
#[ignore = "needs sshd"]
fn a_refused_key_a_passphrase_and_an_unknown_host_fail_without_a_prompt() {
    let world = World::new();
    let server = sshd(&world);
    let refused = |person: &Person, reason| {
        beside_a_terminal(person, RESERVE).exits(2).says(NOT_MADE).says(reason).never_says("within 60 s");
    };
    refused(&client(&world, "ann", &server, "other"), "Permission denied");

    let stranger = client(&world, "bob", &server, "user");
    stranger.write(stranger.home.join("known_hosts"), "");
    refused(&stranger, "Host key verification failed");

    world.origin.at(&world.origin.home).sh("ssh-keygen -q -p -a 1 -P '' -N passphrase -f user").ok();
    refused(&client(&world, "cat", &server, "user"), "Permission denied");
    assert_eq!(world.tip("iss-1"), None);
}

#[test]
#[ignore = "needs sshd"]
fn a_session_that_dies_after_the_ref_moves_is_found_to_be_a_success() {
    let world = World::new();
    let server = sshd(&world);
    // The hook's parent is the receive-pack that this test's sshd started.
    world.origin.script("hooks/reference-transaction", "[ $1 != committed ] || { touch died; kill -9 $PPID; }");
    let told = client(&world, "ann", &server, "user").abcd(&format!("{RESERVE} --json")).ok().json();
    assert_eq!(told["commit"], world.tip("iss-1").unwrap());
    assert!(world.origin.dir.join("died").exists());
}

#[test]
#[ignore = "needs ssh"]
fn a_host_that_never_answers_is_left_at_the_deadline_with_no_ssh_waiting() {
    let world = World::new();
    let server = Listener::silent();
    let ann = client(&world, "ann", &server, "user");
    ann.git("config abcd.timeout 1");
    ann.abcd(RESERVE).exits(2).says(NOT_MADE).says("within 1 s");
    wait_for("ssh closes its connection", || server.is_idle());
}

/// A server that notes which connection each session is on.
fn counting(world: &World, more: &str) -> Listener {
    world.origin.write(world.origin.home.join("before"), &format!("echo $SSH_CONNECTION >>~/sessions\n{more}\n"));
    sshd(world)
}

/// The sessions and the connections since this was last asked.
fn used(world: &World) -> (usize, usize) {
    let log = world.origin.home.join("sessions");
    let sessions = world.origin.read(&log);
    world.origin.write(&log, "");
    (sessions.lines().count(), std::collections::HashSet::<&str>::from_iter(sessions.lines()).len())
}

#[test]
#[ignore = "needs sshd"]
fn one_command_is_one_connection_however_ssh_is_named_and_leaves_none() {
    for way in ["GIT_SSH_COMMAND", "core.sshCommand", "GIT_SSH", "--guard"] {
        let world = World::new();
        let server = counting(&world, "");
        let mut ann = client(&world, "ann", &server, "user");
        let own = ann.env.last().unwrap().1.clone();
        if way == "core.sshCommand" {
            ann.env.pop();
            ann.run("git", &["config", way, &own]).ok();
        } else if way == "GIT_SSH" {
            ann.env.pop();
            ann.script("../my wrapper", &format!("exec {own} \"$@\""));
            ann = ann.with(way, ann.home.join("my wrapper").to_str().unwrap());
        } else if way == "--guard" {
            ann.abcd("install --guard").ok();
            assert_eq!(used(&world), (1, 1));
        }
        ann.abcd(RESERVE).ok().never_says("warning");
        assert_eq!(used(&world), (if way == "--guard" { 4 } else { 3 }, 1), "{way}");
        wait_for("the connection closes", || server.is_idle());
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_whole_drain_is_one_connection() {
    let world = crate::fixtures::ledger(2);
    let server = counting(&world, "");
    client(&world, "ann", &server, "user").abcd("drain --no-require-commit -- true").ok().says("landed 2");
    assert_eq!(used(&world).1, 1);
    wait_for("the connection closes", || server.is_idle());
}

#[test]
#[ignore = "needs sshd"]
fn nothing_is_left_after_ctrl_c_or_a_kill_and_the_socket_is_private() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = World::new();
        let server = counting(&world, &format!("[ $(wc -l <~/sessions) = 1 ] || {HANG}"));
        world.origin.write(world.origin.home.join("hang"), "");
        let ann = client(&world, "ann", &server, "user");
        ann.script("../bin/ssh", "echo \"$*\" >>~/calls; PATH=${PATH#*:} exec ssh \"$@\"");
        let reserve = ann.command("git-abcd", &Vec::from_iter(RESERVE.split(' '))).process_group(0).spawn().unwrap();
        noted(&world.origin, "hung");
        let stem = ann.read("../calls").split("ControlPath=").nth(1).unwrap().split('%').next().unwrap().to_owned();
        assert_eq!(
            ann.sh(&format!("ls -ld $(dirname {stem}) {stem}* | cut -c1-10")).stdout,
            "drwx------\nsrw-------\n"
        );
        if signal == Signal::INT {
            kill_process_group(Pid::from_child(&reserve), signal).unwrap();
            Run::of(reserve);
        } else {
            stop(reserve, signal);
        }
        wait_for("the socket goes", || ann.sh(&format!("ls {stem}*")).code != 0);
        world.origin.sh("rm ~/hang").ok();
        wait_for("the connection closes", || server.is_idle());
    }
}

#[test]
#[ignore = "needs sshd"]
fn a_server_that_takes_one_session_on_a_connection_still_works() {
    let world = World::new();
    let server = counting(&world, "[ $(grep -c \"$SSH_CONNECTION\" ~/sessions) = 1 ] || exit 1");
    client(&world, "ann", &server, "user").abcd(RESERVE).ok().never_says("warning");
    assert_eq!(used(&world), (4, 3));
}

#[test]
#[ignore = "needs sshd"]
fn the_persons_own_master_is_used_and_left_alone() {
    let world = World::new();
    let server = counting(&world, "");
    let ann = client(&world, "ann", &server, "user");
    let own = format!(
        "{} -o ControlMaster=auto -o ControlPath={}/own -o ControlPersist=60",
        ann.env.last().unwrap().1,
        ann.home.display()
    );
    let ann = ann.with("GIT_SSH_COMMAND", &own);
    ann.git("fetch -q");
    ann.abcd(RESERVE).ok();
    assert_eq!(used(&world), (4, 1));
    ann.sh("$GIT_SSH_COMMAND -O exit host").ok();
}

#[test]
#[ignore = "needs sshd"]
fn a_kept_connection_serves_the_next_command_of_the_same_key_until_its_time_is_up() {
    let world = World::new();
    let server = counting(&world, "");
    let ann = client(&world, "ann", &server, "user");
    ann.git("config abcd.keepConnection 10s");
    ann.abcd(RESERVE).ok();
    ann.abcd("peers").ok();
    assert_eq!(used(&world), (4, 1));
    let other_key = ann.env.last().unwrap().1.replace("/user", "/other");
    ann.with("GIT_SSH_COMMAND", &other_key).abcd("peers").exits(1).says("Permission denied");
    wait_for("the connection closes", || server.is_idle());
}

#[test]
#[ignore = "needs sshd"]
fn sharing_can_be_turned_off() {
    let world = World::new();
    let server = counting(&world, "");
    let ann = client(&world, "ann", &server, "user");
    ann.sh("git config abcd.shareConnection false && git config abcd.keepConnection 1m").ok();
    ann.abcd(RESERVE).ok();
    assert_eq!(used(&world), (3, 3));
}

#[test]
#[ignore = "needs sshd"]
fn a_hook_that_reaches_the_same_server_with_another_key_does_not_use_our_login() {
    let world = World::new();
    let server = counting(&world, "");
    let mut ann = client(&world, "ann", &server, "user");
    ann.env.pop();
    let home = ann.home.display();
    let keys = world.origin.home.display();
    let port = server.address.port();
    let rest = format!(
        "Host *\nHostName 127.0.0.1\nPort {port}\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {home}/known_hosts\n"
    );
    // The server admits only the key `user`.
    ann.write(
        "../aliases",
        &format!("Host work\nIdentityFile {keys}/user\nHost personal\nIdentityFile {keys}/other\n{rest}"),
    );
    ann.write("../other-key", &format!("IdentityFile {keys}/other\n{rest}"));
    let path = world.origin.dir.display();
    ann.sh(&format!("git remote set-url origin work:{path} && git config core.sshCommand 'ssh -F {home}/aliases'"))
        .ok();
    ann.script(
        ".git/hooks/pre-push",
        &format!(
            "try() {{ git \"$@\" >/dev/null 2>&1 && echo in || echo refused; }}
             {{ try ls-remote work:{path}
                try ls-remote personal:{path}
                try -c core.sshCommand='ssh -F {home}/other-key' ls-remote work:{path}; }} >~/logins"
        ),
    );
    ann.abcd(RESERVE).ok();
    assert_eq!(ann.read("../logins"), "in\nrefused\nrefused\n");
    assert_eq!(used(&world), (4, 1));
}

#[test]
#[ignore = "needs sshd"]
fn a_push_is_not_repeated_because_a_server_hook_complains_of_another_remote() {
    let world = World::new();
    let server = sshd(&world);
    world.origin.script("hooks/post-receive", "echo 'fatal: Could not read from remote repository.'");
    let ann = client(&world, "ann", &server, "user");
    ann.script(".git/hooks/pre-push", "echo ran >>~/pushes");
    ann.abcd(RESERVE).ok();
    assert_eq!(ann.read(ann.home.join("pushes")), "ran\n");
}

#[test]
#[ignore = "needs sshd"]
fn the_side_store_shares_the_clones_connection() {
    let world = World::new();
    let server = counting(&world, "");
    let mut ann = client(&world, "ann", &server, "user");
    let (_, ssh) = ann.env.pop().unwrap();
    ann.run("git", &["config", "core.sshCommand", &ssh]).ok();
    ann.git("remote set-branches origin main");
    world
        .person("bob")
        .sh("git switch -qc theirs && echo b >src/a.rs && git commit -qam B && git push -q origin HEAD")
        .ok();
    ann.abcd("peers").ok().says("theirs");
    assert_eq!(used(&world), (4, 1));
}
