//! What it costs to bring other people's branches, and what that leaves in full, shallow and single-branch clones.

use serde_json::json;

use super::{days_ago, entry, names, pushed, text, world_with};
use crate::world::{Person, World};

/// Returns how many objects the clone's packs and loose files have, counting any that it has twice.
fn objects_stored(person: &Person) -> String {
    person.sh("git count-objects -v | grep -E '^(count|in-pack)'").ok().stdout
}

/// Commits a file of so many MiB that does not compress.
pub fn commit_noise(person: &Person, mebibytes: usize) {
    person.sh(&format!("head -c {} /dev/urandom >noise && git add noise", mebibytes << 20)).ok();
    person.git("-c core.compression=0 commit -qm Noise");
}

fn size_in_kib(person: &Person) -> u64 {
    person.sh("du -sk .git | cut -f1").ok().stdout.trim().parse().unwrap()
}

#[test]
fn the_branches_come_in_the_fetch_that_is_made_anyway_and_no_tracking_ref_moves() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "theirs", 1);
    let pat = world.person("pat");
    let lease = pat.git("rev-parse origin/theirs");
    pat.on_connection("");
    for (line, expected) in [("peers", "upload"), ("conflicts", "upload"), ("reserve", "upload receive upload")] {
        quinn.commit("src/b.rs", line);
        quinn.git(&format!("push -q origin HEAD HEAD:refs/heads/new-{line}"));
        pat.abcd(line).ok();
        assert_eq!(pat.connections().join(" "), expected);
        assert_eq!(entry(&pat.abcd("--json").ok().json(), "theirs")["commit"], quinn.git("rev-parse HEAD"));
    }
    assert_eq!(pat.git("rev-parse origin/theirs"), lease);
    assert_eq!(pat.git("for-each-ref 'refs/remotes/origin/new-*'"), "");
    pat.try_git("push --force-with-lease origin main:theirs").exits(1).says("stale info");
}

#[test]
fn no_commit_is_downloaded_twice_by_us_or_by_a_plain_fetch() {
    let world = world_with("");
    let pat = world.person("pat");
    pat.git("config fetch.unpackLimit 1");
    let quinn = pushed(&world, "quinn", "large", 1);
    commit_noise(&quinn, 1);
    quinn.git("push -q");
    pat.abcd("peers").ok();
    let stored = objects_stored(&pat);
    let size = size_in_kib(&pat);
    pat.abcd("peers").ok();
    assert_eq!(objects_stored(&pat), stored);

    quinn.commit("more", "more");
    quinn.git("push -q");
    pat.abcd("peers").ok();
    world.land("Meanwhile", &[("README.md", "new\n")]);
    pat.git("fetch -q");
    assert!(size_in_kib(&pat) < size + 500);
    // Once the tracking refs have the commits, our own refs to them go.
    pat.abcd("peers").ok();
    assert_eq!(pat.git("for-each-ref refs/abcd*"), "");
}

#[test]
fn a_branch_that_cannot_be_fetched_is_only_a_warning() {
    let world = world_with("");
    let pat = world.person("pat");
    let blob = pushed(&world, "quinn", "broken", 1).git("rev-parse HEAD:src/a.rs");
    std::fs::remove_file(world.origin.dir.join("objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    for line in ["reserve PROJ-1 --footprint x", "peers"] {
        pat.abcd(line).ok().says("warning: other people's branches may be out of date");
    }
}

#[test]
fn the_confirming_read_fetches_no_other_branch() {
    let world = world_with("");
    let pat = world.person("pat");
    let quinn = pushed(&world, "quinn", "theirs", 1);
    quinn.commit("late", "late");
    let late = quinn.git("rev-parse HEAD");
    pat.on_connection(&format!("[ $N != 3 ] || env -u GIT_DIR git -C '{}' push -q >&2", quinn.dir.display()));
    pat.abcd("reserve").ok();
    assert_eq!(world.origin.git("rev-parse theirs"), late);
    pat.try_git(&format!("cat-file -e {late}")).exits(1);
}

/// Makes a world whose history begins with a large file, and that has one large, stale branch and two recent ones.
fn world_for_small_clones() -> World {
    let world = world_with("");
    let keeper = world.person("history");
    commit_noise(&keeper, 2);
    keeper.sh("git rm -q noise && git commit -qm Remove && for n in $(seq 40); do git commit -q --allow-empty -m $n; done").ok();
    keeper.git("push -q");
    let stale = pushed(&world, "stale", "stale", 5);
    commit_noise(&days_ago(&stale, 100), 2);
    stale.git("push -q");
    let quinn = pushed(&world, "quinn", "collides", 5);
    quinn.sh("for n in 1 2 3; do echo $n >step && git add step && git commit -qm $n; done && git push -q").ok();
    for number in 1..=12 {
        world.land("Meanwhile", &[("README.md", &format!("{number}\n"))]);
    }
    pushed(&world, "ray", "overlaps", 25);
    world
}

#[test]
fn shallow_and_single_branch_clones_see_everything_and_stay_small() {
    let world = world_for_small_clones();
    for (name, options) in
        [("shallow", "--depth 1"), ("single", "--single-branch"), ("wide", "--depth 1 --no-single-branch")]
    {
        let pat = world.person_with(name, options);
        let own_state =
            || pat.sh("cat .git/shallow; git for-each-ref | grep -v reserved; git rev-list --count --all").stdout;
        let size = size_in_kib(&pat);
        let state = own_state();
        pat.write("src/a.rs", &text(&[(5, "pat")]));
        let document = pat.abcd("conflicts --json").exits(3).json();
        assert_eq!(entry(&document, "collides")["conflicts"], json!(["src/a.rs"]), "{name}");
        assert_eq!(entry(&document, "overlaps")["result"], "clean", "{name}");
        assert_eq!(names(&pat, ""), ["collides", "overlaps"], "{name}");
        assert_eq!(entry(&pat.abcd("--json").ok().json(), "collides")["paths"], json!(["src/a.rs", "step"]));
        assert_eq!(own_state(), state, "{name}");
        assert!(size_in_kib(&pat) < size + 1000, "{name}");

        // With nothing new, only the reservations and the listing are asked for.
        pat.on_connection("");
        pat.abcd("peers").ok();
        assert_eq!(pat.connections().len(), 2, "{name}");
        pat.abcd("uninstall").ok();
        assert!(!pat.has(".git/abcd/side.git"));
        pat.git("fsck --no-dangling");
    }
}

#[test]
fn a_small_clone_fetches_no_branch_to_reserve_and_follows_later_changes() {
    let world = world_with("");
    let pat = world.person_with("pat", "--depth 1");
    let quinn = pushed(&world, "quinn", "theirs", 1);
    pat.on_connection("");
    pat.abcd("reserve").ok();
    assert_eq!((pat.connections().len(), names(&pat, "").len()), (3, 0));
    assert_eq!(names(&pat, "peers"), ["theirs"]);
    quinn.commit("src/b.rs", "more\n");
    quinn.git("push -q");
    assert_eq!(entry(&pat.abcd("peers --json").ok().json(), "theirs")["paths"], json!(["src/a.rs", "src/b.rs"]));
    quinn.git("push -q origin :theirs");
    assert_eq!(names(&pat, "peers"), [""; 0]);
}

#[test]
fn a_reserved_branch_does_not_bring_a_shallow_clone_all_of_history() {
    let world = world_for_small_clones();
    world.person("quinn.2").sh("git switch -q collides && git abcd reserve").ok();
    let pat = world.person_with("pat", "--depth 1");
    let size = size_in_kib(&pat);
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert_eq!(pat.abcd("conflicts --json").exits(3).json()["against"][0]["branch"], "collides");
    assert!(size_in_kib(&pat) < size + 1000);
}

#[test]
fn a_sha256_clone_with_a_relative_url_has_a_side_store_too() {
    let world = World::empty("--object-format=sha256");
    world.land("Start", &[("src/a.rs", &text(&[]))]);
    let pat = world.person_with("pat", "--single-branch");
    pat.git("remote set-url origin ../../origin.git");
    pushed(&world, "quinn", "theirs", 1);
    pat.write("src/a.rs", &text(&[(1, "pat")]));
    pat.at("src").abcd("conflicts --diff").exits(3).says("theirs | quinn");
}

#[test]
fn a_mirror_push_publishes_nothing_that_we_fetched() {
    let world = world_with("");
    let pat = world.person("pat");
    let earlier = pushed(&world, "ray", "earlier", 9).git("rev-parse HEAD");
    pat.git("fetch -q --refmap= origin earlier");
    pat.git(&format!("update-ref refs/abcd/origin/tips/{earlier} {earlier}"));
    let secret = pushed(&world, "quinn", "regretted", 1).git("rev-parse HEAD");
    pat.abcd("peers").ok();
    pat.sh("git init -q --bare ../mirror && git push -q --mirror ../mirror").ok();
    for commit in [secret, earlier] {
        pat.git(&format!("cat-file -e {commit}"));
        pat.at("../mirror").try_git(&format!("cat-file -e {commit}")).exits(1);
    }
}

#[test]
fn the_side_store_fetches_with_config_that_is_included_only_for_the_clones_own_directory() {
    let world = world_with("");
    let pat = world.person_with("pat", "--depth 1");
    pushed(&world, "quinn", "theirs", 1);
    // Only the included file knows the way to the remote, as only it has the token under actions/checkout.
    pat.git("remote set-url origin file:///nowhere");
    pat.write(pat.home.join("secrets"), &format!("[url \"{}\"]\ninsteadOf = file:///nowhere\n", world.url()));
    pat.git(&format!("config includeIf.gitdir:{}/.git.path {}/secrets", pat.dir.display(), pat.home.display()));
    assert_eq!(names(&pat, "peers"), ["theirs"]);
}

#[test]
fn the_side_store_has_few_packs_and_outlasts_a_failed_download() {
    let world = world_with("");
    let pat = world.person_with("pat", "--single-branch");
    let quinn = pushed(&world, "quinn", "theirs", 1);
    for number in 0..12 {
        quinn.commit("count", &number.to_string());
        quinn.git("push -q");
        assert_eq!(entry(&pat.abcd("peers --json").ok().json(), "theirs")["commit"], quinn.git("rev-parse HEAD"));
    }
    assert!(pat.sh("ls .git/abcd/side.git/objects/pack/*.pack").ok().stdout.lines().count() <= 8);
    pushed(&world, "ray", "new", 9);
    pat.on_connection("[ $N -lt 4 ] || exit 1");
    pat.abcd("peers").ok().says("may be out of date");
    assert_eq!(names(&pat, ""), ["theirs"]);
}
