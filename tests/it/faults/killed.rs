//! What a git that was killed, or that ran out of time, leaves behind.

use std::time::{Duration, SystemTime};

use super::{NOT_MADE, RESERVE};
use crate::world::{OTHER_COPY, Person, World, wait_for};

fn leave_lock(person: &Person, path: &str, age: Duration) {
    person.write(path, "");
    std::fs::File::open(person.dir.join(path)).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

const AN_HOUR: Duration = Duration::from_secs(3600);

fn locks(person: &Person) -> String {
    person.sh("find .git -name '*.lock' ! -path '.git/abcd/*'").ok().stdout
}

#[test]
fn locks_that_a_dead_git_left_on_the_fetched_refs_are_cleared_and_no_others() {
    let world = World::new();
    let ann = world.person("ann");
    world.land("More", &[("c", "c")]);
    world.hold("iss-2", "bob", OTHER_COPY, &["docs"], 0, 60);
    for name in ["abcd-reserved/iss-1", "abcd-reserved/iss-2", "main", "topic"] {
        leave_lock(&ann, &format!(".git/refs/remotes/origin/{name}.lock"), AN_HOUR);
    }
    ann.abcd(RESERVE).ok();
    ann.abcd("iss-2").ok().says("bob");
    assert_eq!(locks(&ann), ".git/refs/remotes/origin/topic.lock\n");
}

#[test]
fn the_lock_of_a_git_that_is_at_work_is_waited_for() {
    let world = World::new();
    let ann = world.person("ann");
    world.hold("iss-2", "bob", OTHER_COPY, &["docs"], 0, 60);
    // The first fetch keeps its lock until the second has connected, and for a moment more.
    ann.on_connection("[ $N != 2 ] || touch ~/second");
    let hold = "touch ~/first; until [ -e ~/second ]; do sleep 0.1; done; sleep 1";
    ann.script(".git/hooks/reference-transaction", &format!("[ $1 != prepared ] || [ -e ~/first ] || {{ {hold}; }}"));
    let editor = ann.command("git", &["fetch"]).spawn().unwrap();
    wait_for("the editor's lock", || ann.home.join("first").exists());
    ann.abcd("peers").ok().says("bob");
    crate::world::Run::of(editor).ok();
}

#[test]
fn a_lock_that_guards_the_users_own_refs_too_is_named_and_left() {
    let world = World::new();
    world.hold("iss-2", "bob", OTHER_COPY, &["docs"], 0, 60);
    let ann = world.person_with("ann", "-c core.packedRefsTimeout=0");
    world.origin.git("update-ref -d refs/heads/abcd-reserved/iss-2");
    leave_lock(&ann, ".git/packed-refs.lock", AN_HOUR);
    let hint = "hint: if no other git is running in this repository, delete ~/repo/.git/packed-refs.lock";
    ann.abcd(RESERVE).exits(2).says(NOT_MADE).says(hint);
    std::fs::remove_file(ann.dir.join(".git/packed-refs.lock")).unwrap();
    ann.abcd(RESERVE).ok();
}

#[test]
fn origin_cannot_choose_a_file_for_the_hint_to_delete() {
    let world = World::new();
    let ann = world.person("ann");
    ann.write("Cargo.lock", "");
    for file in [".git/config", ".git/../Cargo.lock"] {
        ann.on_connection(&format!("echo \"error: Unable to create '$HOME/repo/{file}': File exists.\" >&2; exit 1"));
        ann.abcd("peers").exits(1).says(file).never_says("delete");
    }
}

#[test]
fn a_lock_left_on_origin_is_quoted_and_not_blamed_on_branch_rules() {
    let world = World::new();
    leave_lock(&world.origin, "refs/heads/abcd-reserved/iss-1.lock", AN_HOUR);
    world.person("ann").abcd(RESERVE).exits(2).says(NOT_MADE).says("iss-1.lock").never_says("branch rules");
}

#[test]
fn a_git_that_is_ended_at_the_deadline_leaves_no_lock_and_no_child() {
    let world = World::new();
    let ann = world.person("ann");
    world.hold("iss-2", "bob", OTHER_COPY, &["docs"], 0, 60);
    // The hook runs with the ref locked, and will not end when it is asked to.
    let hook = "[ $1 = prepared ] && grep -q iss-2 || exit 0; trap '' TERM\n\
                basename $(find .git/refs -name 'iss-*.lock') >~/locked; echo $$ >~/pid; exec sleep 170";
    ann.script(".git/hooks/reference-transaction", hook);
    ann.git("config abcd.timeout 3");
    ann.abcd("peers").exits(1).says("did not finish within 3 s");
    assert_eq!(ann.read(ann.home.join("locked")), "iss-2.lock\n");
    assert_eq!(locks(&ann), "");
    let pid = sysinfo::Pid::from_u32(ann.read(ann.home.join("pid")).trim().parse().unwrap());
    let mut system = sysinfo::System::new();
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
    assert!(system.process(pid).is_none_or(|hook| hook.status() == sysinfo::ProcessStatus::Zombie));
}

#[test]
fn a_slow_fetch_by_an_editor_does_not_hide_a_rival_from_the_confirming_read() {
    slow_fetch_beside("");
    // A git before 2.41 cannot list what it has fetched.
    slow_fetch_beside("[ \"$1\" != version ] || exec echo 'git version 2.39.5'");
}

fn slow_fetch_beside(wrapper_start: &str) {
    let world = World::new();
    let ann = world.person("ann");
    let bob = world.person("bob");
    bob.abcd(RESERVE).ok();
    bob.abcd("reserve iss-1 --release").ok();
    // The editor asked origin now, and stores the answer just after the confirming fetch has ended.
    let editor = format!("\"$GIT\" update-ref refs/remotes/origin/abcd-reserved/iss-1 {}", world.tip("iss-1").unwrap());
    let rival = format!("(cd {0}/repo && HOME={0} git-abcd {RESERVE} >&2) && touch ~/lost", bob.home.display());
    super::wrap_git(
        &ann,
        &format!(
            "{wrapper_start}\ncase \"$HOME $*\" in */ann*' push '*) [ -e ~/lost ] || {{ {rival}; }};;\n\
             *' fetch '*) [ ! -e ~/lost ] || {{ \"$GIT\" \"$@\" && {editor}; exit; }};; esac"
        ),
    );
    ann.abcd("reserve iss-2 --footprint src/a.rs").exits(3).says("iss-1 by bob");
    assert_eq!(world.trailers("iss-2", "Abcd-Released-At").len(), 1);
    assert!(!ann.git("for-each-ref").contains("incoming"));
}
