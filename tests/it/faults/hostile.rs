//! Remotes that are huge or malformed on purpose, read within a cap on memory.

use std::fmt::Write;

use super::{NOT_MADE, RESERVE, wrap_git};
use crate::world::{OTHER_COPY, Person, Run, World, claim_message};

/// A person whose `git abcd` may allocate so many megabytes. Git is spared the cap: it cannot fetch
/// an object without loading it.
struct Capped(Person, u32);

impl Capped {
    fn new(person: Person, megabytes: u32) -> Self {
        wrap_git(&person, "ulimit -S -d $(ulimit -H -d)");
        // Only a guard against a hang.
        person.git("config abcd.timeout 600");
        Self(person, megabytes)
    }

    fn abcd(&self, line: &str) -> Run {
        self.0.sh(&format!("ulimit -S -d {} && exec git-abcd {line}", self.1 * 1024))
    }

    /// Looks in every way, and returns what `peers` lists.
    fn looks(&self, record: &str) -> Vec<serde_json::Value> {
        let rows = self.abcd("peers --json").ok().json()["reservations"].take();
        for render in ["", record, "peers --offline --all"] {
            self.abcd(render).ok().never_says("secret");
        }
        serde_json::from_value(rows).unwrap()
    }
}

fn origin(options: &str) -> World {
    let world = World::empty(options);
    world.land("Start", &[("src/a.rs", "a\n")]);
    world
}

/// An origin for each store: git2 reads the first, and git's plumbing the second.
fn origins() -> impl Iterator<Item = World> {
    ["", "--object-format=sha256"].into_iter().map(origin)
}

/// Makes empty commits on origin's reservation branches, dated so many minutes from now.
fn import(world: &World, minutes: i64, commits: impl IntoIterator<Item = (String, String)>) {
    let (mut stream, at) = (String::new(), chrono::Utc::now().timestamp() + minutes * 60);
    for (record, message) in commits {
        let header = format!("commit refs/heads/abcd-reserved/{record}\ncommitter bob <bob@example.com> {at} +0000");
        writeln!(stream, "{header}\ndata {}\n{message}", message.len()).unwrap();
    }
    world.origin.feed("git", &["fast-import", "--quiet"], stream).ok();
}

#[test]
fn a_tip_that_is_no_commit_is_unreadable_and_holds_up_no_other_record() {
    for world in origins() {
        let ann = Capped::new(world.person("ann"), 40);
        let blob = world.origin.feed("git", &["hash-object", "-w", "--stdin"], "secret").ok().stdout;
        world.origin.git(&format!("tag -a -m secret tag {}", world.hold("iss-4", "bob", OTHER_COPY, &["src"], 0, 60)));
        // Git will not put these on a branch.
        for (record, object) in [("iss-2", blob.trim()), ("iss-3", "main^{tree}"), ("iss-4", "tag")] {
            let id = world.origin.git(&format!("rev-parse {object}"));
            world.origin.write(format!("refs/heads/abcd-reserved/{record}"), &format!("{id}\n"));
        }
        let rows = ann.looks("iss-2");
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["state"])), ["unreadable"; 3]);
        for record in ["iss-2", "iss-3", "iss-4"] {
            ann.abcd(&format!("reserve {record} --footprint x")).exits(3).says("unreadable").never_says("secret");
        }
        ann.abcd(RESERVE).ok();

        for row in rows {
            let sighting = format!(".git/abcd-state/reservation/undated/{}", row["commit"].as_str().unwrap());
            ann.0.write(sighting, &crate::world::time(-180));
        }
        ann.abcd("reserve iss-2 --footprint x").exits(2).says("does not point at a commit");
    }
}

#[test]
fn a_large_commit_under_many_names_is_loaded_once() {
    // Git's plumbing is the store whose reads can be watched.
    let world = origin("--object-format=sha256");
    let ann = world.person("ann");
    let large = world.forge("iss-2", &"x".repeat(1 << 20), -600);
    let names: String = (3..20).map(|n| format!("create refs/heads/abcd-reserved/iss-{n} {large}\n")).collect();
    world.origin.feed("git", &["update-ref", "--stdin"], names).ok();
    ann.git("fetch -q");
    // The copy is made before git sees the request, so it is complete when the command ends.
    let copy = "while read -r line; do echo \"$line\" >>~/asked; echo \"$line\"; done";
    wrap_git(&ann, &format!("[ \"$1\" != cat-file ] || {{ {copy} | \"$GIT\" \"$@\"; exit; }}"));
    let rows = ann.abcd("peers --offline --json").ok().json()["reservations"].take();
    assert_eq!(rows[17]["record"], "iss-19");
    assert_eq!(rows[17]["effective_expiry"], rows[0]["effective_expiry"]);
    assert_eq!(ann.read(ann.home.join("asked")).matches(&format!("contents {large}")).count(), 1);
}

#[test]
fn a_branch_whose_name_is_in_the_way_or_cannot_be_stored_is_named_with_the_cause() {
    let world = World::new();
    let ann = world.person("ann");
    world.origin.git("update-ref refs/heads/abcd-reserved/iss-1/x main");
    ann.abcd(RESERVE).exits(2).says(NOT_MADE).says("iss-1/x").says("delete the one that is in the way");
    let main = world.origin.git("rev-parse main");
    world.origin.write("packed-refs", &format!("{main} refs/heads/abcd-reserved/iss-{}\n", "1".repeat(300)));
    ann.abcd(RESERVE).exits(2).says(NOT_MADE).says("iss-1111").says("File name too long");
}

#[test]
fn a_remote_that_prints_without_end_is_heard_out_within_the_cap() {
    let world = World::new();
    let ann = Capped::new(world.person("ann"), 40);
    ann.0.on_connection("yes 'and more' | head -c 100000000 >&2; echo >&2; echo 'the cause' >&2; exit 1");
    assert!(ann.abcd(RESERVE).exits(2).says(NOT_MADE).says("the cause").stderr.len() < 2000);
}

#[test]
#[ignore = "slow: makes and fetches commits of 100 MB"]
fn a_100_mb_message_is_never_loaded() {
    for world in origins() {
        let ann = Capped::new(world.person("ann"), 40);
        import(&world, -600, [("iss-2".to_owned(), "secret 10\n".repeat(10_000_000))]);
        assert_eq!(ann.looks("iss-2")[0]["state"], "unreadable");
        ann.abcd("reserve iss-2 --footprint x").exits(3).says("unreadable").never_says("secret");
        ann.abcd(RESERVE).ok();

        // Its date is not read, so it counts from when it was first seen.
        let sighting = format!(".git/abcd-state/reservation/undated/{}", world.tip("iss-2").unwrap());
        ann.0.write(sighting, &crate::world::time(-180));
        ann.abcd("reserve iss-2 --footprint x").ok().says("took over");
        assert_eq!(ann.looks("iss-2")[1]["state"], "live");
    }
}

#[test]
#[ignore = "slow: makes and fetches 100,000 commits"]
fn a_chain_of_100_000_commits_is_read_and_extended() {
    for world in origins() {
        let ann = Capped::new(world.person("ann"), 40);
        let renewal = ("iss-1".to_owned(), claim_message("iss-1", "ann", OTHER_COPY, &["src"], -1, 60));
        import(&world, -1, std::iter::repeat_n(renewal, 100_000));
        assert_eq!(ann.looks("iss-1")[0]["state"], "live");
        ann.abcd("reserve iss-1 --take-over").ok().says("took over");
        ann.abcd("reserve iss-1 --renew").ok();
        ann.abcd("reserve iss-1 --release").ok();
        assert_eq!(world.origin.git("rev-list --count abcd-reserved/iss-1"), "100003");
    }
}

#[test]
#[ignore = "slow: makes and fetches 50,000 branches"]
fn among_50_000_branches_every_act_works_and_one_overlap_is_found() {
    let world = World::new();
    let ann = Capped::new(world.person("ann"), 200);
    let held = |n| {
        let record = format!("itd-{n}");
        let message = claim_message(&record, &format!("p{n}"), OTHER_COPY, &[&format!("lib/{n}")], -1, 600);
        (record, message)
    };
    import(&world, -1, (1..=50_000).map(held));
    world.origin.git("pack-refs --all");
    assert_eq!(ann.looks("itd-7").len(), 50_000);
    ann.abcd("reserve iss-1 --footprint lib/49999/a").exits(3).says("itd-49999");
    for act in [RESERVE, "reserve iss-1 --renew", "reserve iss-1 --release"] {
        ann.abcd(act).ok();
    }
}
