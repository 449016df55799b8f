//! After `install`, a plain fetch fills the view, whatever the shape of the clone.

use crate::world::{OTHER_COPY, World};

/// Installs without the fetch that `install` makes, so that only plain git has fetched.
fn install_offline(person: &crate::world::Person) {
    person.with("GIT_ALLOW_PROTOCOL", "none").abcd("install").ok();
}

#[test]
fn a_plain_fetch_or_pull_shows_new_reservations_with_their_real_age() {
    for (shape, verb) in [("", "fetch"), ("--single-branch", "pull"), ("--depth 1", "fetch"), ("--depth 1", "pull")] {
        let world = World::new();
        world.land("More", &[("more", "more\n")]);
        let pat = world.person_with("pat", shape);
        install_offline(&pat);
        world.hold("iss-1", "quin", OTHER_COPY, &["a"], -1, 120);
        world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
        world.land("Yet more", &[("more", "yet more\n")]);
        pat.git(verb);
        pat.sh("TZ=UTC touch -t 202001020304 .git/FETCH_HEAD").ok();
        pat.on_connection("");
        for render in ["", "iss-1", "peers --offline"] {
            pat.abcd(render).ok().says("quin").says("ago");
            assert_eq!(pat.abcd(&format!("{render} --json")).ok().json()["view"]["fetched_at"], "2020-01-02T03:04:00Z");
        }
        assert!(pat.connections().is_empty());
        assert_eq!(pat.git("rev-list --count origin/abcd-reserved/iss-1"), "2");
        assert_eq!(pat.git("rev-parse --is-shallow-repository") == "true", shape == "--depth 1");
        assert_eq!(pat.read("more") == "yet more\n", verb == "pull");
    }
}

#[test]
fn only_a_fetch_that_covered_the_reservations_counts() {
    let world = World::new();
    world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
    let pat = world.person_with("pat", "--single-branch");
    pat.git("fetch");
    pat.abcd("iss-1").ok().says("nothing has been fetched");
    install_offline(&pat);
    pat.git("fetch origin main");
    pat.abcd("iss-1").ok().says("nothing has been fetched");
    pat.try_git("fetch --upload-pack false").exits(128);
    pat.abcd("iss-1").ok().says("nothing has been fetched");
    pat.git("fetch");
    pat.abcd("iss-1").ok().says("quin");
}

#[test]
fn a_plain_fetch_counts_where_nothing_is_reserved_yet() {
    let world = World::new();
    // With no second branch, git leaves the same trace as after `git fetch origin main`.
    world.origin.git("branch topic main");
    let pat = world.person("pat");
    pat.git("pull");
    assert_eq!(pat.abcd("iss-1 --json").ok().json()["reservation"]["state"], "none");
}

#[test]
fn a_plain_fetch_through_the_helper_counts_too() {
    let world = World::new();
    let pat = world.person("pat");
    pat.git(&format!("remote set-url origin abcd::{}", world.url()));
    world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
    pat.git("fetch");
    pat.abcd("iss-1").ok().says("quin").never_says("nothing has been fetched");
}
