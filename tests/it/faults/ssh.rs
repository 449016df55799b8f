//! OpenSSH at both ends, with keys and settings of the test's own.

use super::servers::Listener;
use super::{NOT_MADE, RESERVE, person_at, take_turns};
use crate::world::{Person, Run, World, wait_for};

/// An sshd that admits one key, and only to origin.
fn sshd(world: &World) -> Listener {
    let host = world.origin.at(&world.origin.home);
    host.sh("for key in host user other; do ssh-keygen -q -t ed25519 -N '' -f $key || exit; done").ok();
    let variables: Vec<String> = host.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    host.script(
        "serve",
        &format!("exec env -i {} git shell -c \"$SSH_ORIGINAL_COMMAND\"", shell_words::join(variables)),
    );
    let dir = host.dir.display();
    host.write(
        "sshd_config",
        &format!(
            "HostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\nForceCommand {dir}/serve\nSetEnv HOME={dir}\n\
             StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
             PermitUserRC no\nDisableForwarding yes\nKexAlgorithms curve25519-sha256\n"
        ),
    );
    // Run by root, sshd needs this empty directory, which its service would make.
    host.sh("[ $(id -u) != 0 ] || mkdir -p /run/sshd").ok();
    Listener::inetd(move || host.command("/usr/sbin/sshd", &["-i", "-e", "-f", "sshd_config"]))
}

/// A person whose ssh reads no file of the real user's.
fn client(world: &World, name: &str, server: &Listener, key: &str) -> Person {
    let person = person_at(world, name, &format!("ssh://{}{}", server.address, world.origin.dir.display()));
    let (keys, known) = (&world.origin.home, person.home.join("known_hosts"));
    person.write(&known, &format!("[127.0.0.1]:{} {}", server.address.port(), person.read(keys.join("host.pub"))));
    let options = format!("-o IdentitiesOnly=yes -o IdentityAgent=none -o UserKnownHostsFile={}", known.display());
    person.with("GIT_SSH_COMMAND", &format!("ssh -F /dev/null {options} -i {}", keys.join(key).display()))
}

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
