//! A real sshd, and people who can reach it. The benchmark shares this file.

use super::servers::Listener;
use crate::world::{Person, World};

/// An sshd that admits one key, and only to origin. Each session first runs the sh in `before`, in origin's home.
pub fn sshd(world: &World) -> Listener {
    let host = world.origin.at(&world.origin.home);
    host.sh("for key in host user other; do ssh-keygen -q -t ed25519 -N '' -f $key || exit; done").ok();
    let variables: Vec<String> = host.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    host.script(
        "serve",
        &format!(
            "[ ! -e ~/before ] || . ~/before\nexec env -i {} git shell -c \"$SSH_ORIGINAL_COMMAND\"",
            shell_words::join(variables)
        ),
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
pub fn client(world: &World, name: &str, server: &Listener, key: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("remote set-url origin ssh://{}{}", server.address, world.origin.dir.display()));
    let (keys, known) = (&world.origin.home, person.home.join("known_hosts"));
    person
        .write(&known, &format!("[127.0.0.1]:{} {}", server.address.port(), person.read_so_far(keys.join("host.pub"))));
    let options = format!("-o IdentitiesOnly=yes -o IdentityAgent=none -o UserKnownHostsFile={}", known.display());
    person.with("GIT_SSH_COMMAND", &format!("ssh -F /dev/null {options} -i {}", keys.join(key).display()))
}
