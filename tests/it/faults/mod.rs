//! Real transports, their faults, hostile remotes and the soak.

mod credentials;
mod disk;
mod hostile;
mod http;
mod killed;
mod old_git;
mod servers;
mod soak;
mod ssh;
mod sshd;

use crate::world::{Person, World};

const RESERVE: &str = "reserve iss-1 --footprint src/a.rs";
const NOT_MADE: &str = "no reservation was made";

/// Every act, with a rival who hears no and then gets a turn.
fn take_turns(ann: &Person, bob: &Person) {
    ann.abcd(RESERVE).ok().says("reserved iss-1 for ann");
    bob.abcd(RESERVE).exits(3).says("reserved by ann");
    bob.abcd("reserve iss-2 --footprint src").exits(3).says("iss-1");
    assert_eq!(bob.abcd("peers --json").ok().json()["live_by_holder"]["ann"], 1);
    ann.abcd("reserve iss-1 --renew").ok().says("renewed");
    ann.abcd("reserve iss-1 --release").ok().says("released");
    bob.abcd("reserve iss-1 iss-2 --footprint src").ok().says("reserved iss-2 for bob");
}

/// A new clone whose origin is then reached at `url`.
fn person_at(world: &World, name: &str, url: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("remote set-url origin {url}"));
    person
}

/// Puts a script in front of git, for this person's programs and scripts. It runs the real one as `$GIT`.
fn wrap_git(person: &Person, body: &str) {
    let real = person.sh("command -v git").ok().stdout;
    person.script(person.home.join("bin/git"), &format!("GIT='{}'\n{body}\nexec \"$GIT\" \"$@\"", real.trim()));
}
