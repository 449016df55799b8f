//! The view's age, which plain git can refresh and which is never understated.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::fixtures::alone;
use crate::world::{OTHER_COPY, Person, World};

fn age(person: &Person) -> Option<u64> {
    person.abcd("iss-1 --json").ok().json()["view"]["age_seconds"].as_u64().map(|seconds| seconds / 3600)
}

fn backdate_fetch(person: &Person, hours: u64) {
    let file = File::options().append(true).open(person.dir.join(".git/FETCH_HEAD")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
}

fn held_since_the_clone() -> (World, Person) {
    let (world, pat) = alone();
    world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 0, 60);
    (world, pat)
}

#[test]
fn a_copy_that_never_fetched_says_so_and_calls_nothing_free() {
    let (_world, pat) = held_since_the_clone();
    for line in ["iss-1", "", "peers --offline"] {
        let run = pat.abcd(line).ok().says("nothing has been fetched");
        run.never_says("free").never_says("none").never_says("no reservations").never_says("nothing is reserved");
    }
    let document = pat.abcd("iss-1 --json").ok().json();
    assert_eq!(document["reservation"]["state"], "unknown");
    assert_eq!(document["view"], json!({"fetched_at": null, "age_seconds": null}));
}

#[test]
fn a_plain_fetch_or_pull_dates_the_view_with_its_real_age() {
    let (_world, pat) = held_since_the_clone();
    for (line, hours) in [("fetch", 9), ("pull", 7), ("fetch --all --prune", 5), ("pull --rebase origin", 3)] {
        pat.git(line);
        backdate_fetch(&pat, hours);
        assert_eq!(age(&pat), Some(hours), "{line}");
    }
    pat.abcd("iss-1").ok().says("quinn").says("last fetched 3h ago");
    pat.abcd("iss-2").ok().says("none");
}

#[test]
fn a_fetch_of_something_else_or_one_that_failed_does_not_date_the_view() {
    let (world, pat) = held_since_the_clone();
    world.origin.git("clone -q --mirror . ../fork.git");
    pat.git(&format!("remote add fork {}/fork.git", world.root.display()));
    let others = ["fetch origin main", "pull origin main", "fetch origin abcd-reserved/iss-1", "fetch fork"];
    for line in others {
        pat.git(line);
        assert_eq!(age(&pat), None, "{line}");
    }
    pat.git("fetch");
    backdate_fetch(&pat, 3);
    assert_eq!(age(&pat), Some(3));
    pat.git("fetch origin main");
    assert_eq!(age(&pat), Some(3));
    pat.on_connection("exit 1");
    pat.try_git("fetch").exits(128);
    pat.abcd("peers").exits(1);
    assert_eq!(age(&pat), Some(3));
}

#[test]
fn a_fetch_that_could_not_store_a_reservation_does_not_date_the_view() {
    let (_world, pat) = held_since_the_clone();
    pat.write(".git/refs/remotes/origin/abcd-reserved/iss-1.lock", "");
    assert_ne!(pat.try_git("fetch").code, 0);
    assert_eq!(age(&pat), None);
}

#[test]
fn a_fetch_whose_refspecs_leave_reservations_out_does_not_date_the_view() {
    let (world, pat) = held_since_the_clone();
    world.origin.git("branch topic main");
    for excluded in ["abcd-reserved/*", "abcd-*", "*-1", "*/iss-1"] {
        pat.git(&format!("config --replace-all remote.origin.fetch ^refs/heads/{excluded} '^\\^'"));
        pat.git("fetch");
        assert_eq!(age(&pat), None, "{excluded}");
    }
    pat.sh("git config --replace-all remote.origin.fetch '^refs/heads/*/wip' '^\\^' && git fetch").ok();
    assert_eq!(age(&pat), Some(0));

    let narrow = world.person_with("quinn", "--single-branch");
    narrow.sh("git remote set-branches --add origin topic && git fetch").ok();
    assert_eq!(age(&narrow), None);
}

#[test]
fn a_fetch_in_one_worktree_dates_the_view_in_all() {
    let (_world, pat) = held_since_the_clone();
    pat.git("worktree add -q ../linked");
    pat.at("../linked").git("fetch");
    assert_eq!(age(&pat), Some(0));
}

#[test]
fn a_stamp_from_the_future_is_not_believed() {
    let (_world, pat) = held_since_the_clone();
    pat.write(".abcd/.work.local/reservation/fetched-at", &crate::world::time(600));
    assert_eq!(age(&pat), None);
    pat.write(".abcd/.work.local/reservation/fetched-at", &crate::world::time(-120));
    assert_eq!(age(&pat), Some(2));
}

#[test]
fn a_fetch_that_is_appended_to_an_old_one_does_not_date_the_view() {
    let (_world, pat, quinn) = crate::fixtures::pair();
    pat.abcd("reserve iss-1 --footprint a").ok();
    quinn.sh("git fetch -q && git fetch -q --append origin main").ok();
    quinn.abcd("iss-2").ok().says("nothing has been fetched");
}
