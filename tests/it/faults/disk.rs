//! A disk that is full or read-only. Permissions would not do, because root ignores them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::servers::Http;
use super::{NOT_MADE, RESERVE, person_at};
use crate::world::{Person, Run, World};

/// No file may grow, for the command and its children.
fn with_no_room(person: &Person, line: &str) -> Run {
    person.sh(&format!("trap '' XFSZ; ulimit -f 0; exec git-abcd {line}"))
}

#[test]
fn where_no_file_can_be_written_acts_fail_and_renders_work() {
    let world = World::new();
    let http = Http::new(&world);
    let ann = person_at(&world, "ann", &http.url(""));
    with_no_room(&ann, RESERVE).exits(2).says("free space");
    assert_eq!(ann.git("status --porcelain"), "");
    ann.abcd("reserve iss-2 --footprint docs").ok();
    let before = world.refs();
    for act in [RESERVE, "reserve iss-2 --renew", "reserve iss-2 --release"] {
        with_no_room(&ann, act).exits(2).says(NOT_MADE).says("free space");
    }
    assert_eq!(world.refs(), before);
    for render in ["", "iss-2", "peers --offline"] {
        with_no_room(&ann, render).ok().says("docs");
    }
    ann.abcd("reserve iss-2 --release").ok();
}

#[test]
fn an_origin_that_can_write_nothing_is_quoted() {
    let world = World::new();
    let ann = world.person("ann");
    ann.on_connection("trap '' XFSZ; ulimit -f 0");
    ann.abcd(RESERVE).exits(2).says(NOT_MADE).says("File too large").never_says("branch rules");
    assert_eq!(world.tip("iss-1"), None);
}

/// A copy of a person's clone on a small file system, which only the commands run through this can see.
struct SmallDisk {
    person: Person,
    namespace: Child,
}

impl SmallDisk {
    fn new(person: &Person) -> Self {
        let person = person.at(&person.home);
        let script = "mkdir disk && mount -t tmpfs -o size=2m tmpfs disk && echo ready && exec cat";
        let mut namespace =
            person.command("unshare", &["-Urm", "sh", "-c", script]).stdin(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(namespace.stdout.take().unwrap()).lines().next();
        assert!(ready.is_some(), "{}", Run::of(namespace).stderr);
        let disk = Self { person, namespace };
        disk.sh("cp -r ~/repo .").ok();
        disk
    }

    fn sh(&self, script: &str) -> Run {
        let (pid, script) = (self.namespace.id().to_string(), format!("cd ~/disk && {script}"));
        self.person.run("nsenter", &["-t", &pid, "-U", "-m", "--preserve-credentials", "sh", "-c", &script])
    }

    fn abcd(&self, line: &str) -> Run {
        self.sh(&format!("cd repo && git-abcd {line}"))
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // This closes its input, at which it ends.
        let _ = self.namespace.wait();
    }
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_disk_that_fills_at_any_step_of_an_act_gives_a_true_report_and_no_damage() {
    let world = World::new();
    let disk = SmallDisk::new(&world.person("ann"));
    world.land("More", &[("c", "c")]);
    let mut endings = std::collections::BTreeSet::new();
    for pages in 0.. {
        disk.sh(&format!("rm -rf repo && cp -r ~/repo . && ! cat /dev/zero >fill && truncate -s -{}K fill", pages * 4))
            .ok();
        let run = disk.abcd(RESERVE);
        let unknown = run.stderr.contains("is unknown");
        assert_eq!(world.tip("iss-1").is_some(), run.code == 0 || unknown, "{run:?}");
        endings.insert((run.code, unknown));
        if run.code == 0 {
            break;
        }
        let hint = run.stderr.lines().last().unwrap();
        assert!(run.code == 2 && (unknown || hint.contains("free space")), "{run:?}");
        disk.sh("rm fill").ok();
        disk.abcd(RESERVE).ok();
        assert_eq!(disk.sh("cd repo && git fsck --no-dangling && git status --porcelain").ok().stdout, "");
        world.origin.git("update-ref -d refs/heads/abcd-reserved/iss-1");
    }
    assert_eq!(Vec::from_iter(endings), [(0, false), (2, false), (2, true)]);
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn on_a_read_only_disk_acts_fail_and_renders_work() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd("reserve iss-2 --footprint docs").ok();
    let (disk, before) = (SmallDisk::new(&ann), world.refs());
    disk.sh("mount -o remount,bind,ro ~/disk").ok();
    for act in [RESERVE, "reserve iss-2 --renew", "reserve iss-2 --release"] {
        disk.abcd(act).exits(2).says(NOT_MADE).says("Read-only file system");
    }
    assert_eq!(world.refs(), before);
    disk.abcd("peers").exits(1).says("docs").says("from your last fetch").says("Read-only file system");
    for render in ["", "iss-2", "peers --offline"] {
        disk.abcd(render).ok().says("docs");
    }
}
