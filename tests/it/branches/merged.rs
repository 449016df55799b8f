//! What must release a hold.

use super::{at_the_forge, delete, on_branch, paths, record, reserve, shown, squash};
use crate::fixtures::{ledger, refused};
use crate::world::{Person, World};

const BRANCH: &str = "fix/iss-1";
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n";

fn merge(message: &str) -> String {
    format!("git merge -q --no-ff -m \"{message}\" origin/{BRANCH}")
}

/// Every way to merge, with the branch kept or deleted, for colleagues who saw all of it, some of it or none.
fn releases(new_world: fn() -> World, how: &str, moves: bool) {
    for is_deleted in [false, true] {
        let world = new_world();
        world.land("Lines", &[("src/a.rs", LINES)]);
        let (blind, single) = (world.person("blind"), world.person_with("single", "--single-branch"));
        let pat = on_branch(&world, "pat", BRANCH);
        pat.commit("src/a.rs", &LINES.replace('1', "first try"));
        pat.git("push -q origin HEAD");
        let stale = world.person("stale");
        pat.write("src/a.rs", &LINES.replace('1', "mine"));
        pat.stage("src/new.rs", "new\n");
        reserve(&pat, "");
        let later = world.trailers("iss-1", "Abcd-Claimed-At").remove(0).max(crate::world::time(0));
        let dated = format!("export GIT_COMMITTER_DATE={later} GIT_AUTHOR_DATE={later}");
        pat.sh(&format!("{dated}; git commit -qam More && git push -q origin HEAD")).ok();
        let records_work = !world.trailers("iss-1", "Abcd-Work").is_empty();
        if is_deleted && records_work {
            reserve(&pat, "");
        }
        let seeing = world.person("seeing");
        if moves {
            world.land("Meanwhile", &[("src/a.rs", &LINES.replace('8', "theirs"))]);
        }
        assert_eq!(shown(&seeing, "iss-1"), "live");
        at_the_forge(&world, &format!("{dated}; {how}"));
        if moves {
            world.land("Afterwards", &[("src/a.rs", "rewritten\n")]);
        }
        if is_deleted {
            delete(&world, BRANCH);
        }
        assert_eq!(shown(&seeing, "iss-1"), "released merge", "{is_deleted}");
        if is_deleted && !records_work && how.contains("--squash") {
            // Nothing leads from this reservation to its commits any more.
            refused(&world, &single, "reserve PROJ-2 --footprint src/a.rs", 3).says("may already be merged");
            continue;
        }
        for colleague in [&stale, &blind] {
            // Only a command that uses the network can ask for a commit whose branch has gone.
            if is_deleted {
                colleague.abcd("peers").ok();
            }
            assert_eq!(shown(colleague, "iss-1"), "released merge", "{} {is_deleted}", colleague.dir.display());
            colleague.abcd("check src/a.rs").ok();
        }
        reserve(&single, "PROJ-2 --footprint src/a.rs");
        assert!(world.is_released("iss-1"));
        refused(&world, &pat, "reserve --renew", 3).says("its work has been merged");
    }
}

#[test]
fn a_merge_commit_under_each_forges_message() {
    for message in [
        "Merge pull request #7 from team/fix/iss-1",
        "Merge branch 'fix/iss-1' into 'main'",
        "Merge pull request 'Retry' (#7) from fix/iss-1 into main",
        "Merged in fix/iss-1 (pull request #7)",
        "Land it",
    ] {
        releases(World::new, &merge(message), true);
    }
}

#[test]
fn a_squash() {
    for message in ["Retry (#7)", "Merged in fix/iss-1 (pull request #7)"] {
        releases(World::new, &squash(BRANCH, "pat", message), true);
    }
}

#[test]
fn a_rebase() {
    releases(World::new, &format!("git switch -q --detach origin/{BRANCH}; git rebase -q main"), true);
}

#[test]
fn a_fast_forward() {
    releases(World::new, &format!("git merge -q --ff-only origin/{BRANCH}"), false);
}

#[test]
fn a_hold_that_names_no_branch_is_matched_by_its_record() {
    releases(|| ledger(1), &merge("Merge pull request #7 from team/fix/iss-1"), true);
    releases(|| ledger(1), &squash(BRANCH, "pat", "Retry (#7)"), true);
}

/// Pat's hold on a directory, for a branch that is pushed.
fn pushed(world: &World) -> Person {
    let pat = on_branch(world, "pat", "PROJ-1");
    reserve(&pat, "--add src");
    pat.commit("src/a.rs", "mine\n");
    pat.git("push -q origin HEAD");
    pat
}

#[test]
fn a_colleague_who_never_fetches_the_branch_gets_it_when_it_matters_and_keeps_no_ref_of_it() {
    for line in ["peers", "reserve PROJ-2 --footprint src/b.rs"] {
        let world = World::new();
        let quinn = world.person_with("quinn", "--single-branch");
        pushed(&world);
        at_the_forge(&world, &squash("PROJ-1", "somebody", "Retry"));
        quinn.abcd(line).ok();
        quinn.abcd("PROJ-1").ok().says("released (merged)");
        assert!(
            !quinn.git("for-each-ref").replace("abcd-reserved/PROJ", "").contains("PROJ")
                && !quinn.git("for-each-ref").contains("refs/abcd")
        );
    }
}

#[test]
fn the_holder_starts_a_new_hold_from_what_is_unmerged() {
    for is_tombstoned in [false, true] {
        let world = World::new();
        let pat = pushed(&world);
        at_the_forge(&world, &squash("PROJ-1", "pat", "Retry"));
        if is_tombstoned {
            reserve(&world.person("quinn"), "PROJ-2 --footprint src/a.rs");
        } else {
            pat.git("fetch -q");
            refused(&world, &pat, "fence", 3).says("has been merged");
        }
        pat.commit("docs/guide.md", "more\n");
        let held = reserve(&pat, "");
        assert_eq!((&held["act"], paths(&held["footprint"]).as_str()), (&"reserved".into(), "docs/guide.md"));
        assert_eq!(shown(&world.person("third"), "PROJ-1"), "live");
    }
}

#[test]
fn work_that_is_pushed_straight_to_the_default_branch_is_released_and_frees_the_cap() {
    let world = World::new();
    world.land("Cap", &[(".abcd/config.json", r#"{"reservation": {"max_live": 1}}"#)]);
    let pat = world.person("pat");
    pat.commit("src/a.rs", "mine\n");
    let id = record(&pat);
    pat.git("push -q");
    assert_eq!(shown(&world.person("quinn"), &id), "released merge");
    reserve(&pat, "iss-1 --footprint b");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn run_takes_a_merge_as_finished_meanwhile() {
    let world = World::new();
    let pat = pushed(&world);
    pat.abcd("run -- git push -q origin HEAD:main").ok().says("has been merged");
    assert!(world.is_released("PROJ-1"));
}

#[test]
fn a_ci_job_with_no_name_releases_a_branchs_holds_and_a_forks_only_by_holder() {
    let world = World::new();
    pushed(&world);
    let forked = on_branch(&world, "quinn", "PROJ-1");
    forked.sh("git clone -q --bare . ../fork.git && git remote add fork ../fork.git && git config remote.pushDefault fork").ok();
    reserve(&forked, "wip-q --add docs");
    let job = world.person_with("job", "--depth 1");
    job.git("config --global --remove-section user");
    job.abcd("merged other").ok().says("no reservation is for");
    job.abcd("merged PROJ-1 --holder mallory").ok().says("no reservation is for");
    assert_eq!(job.abcd("merged PROJ-1 --json").ok().json()["released"][0]["released_by"], "merge");
    assert_eq!(["PROJ-1", "wip-q"].map(|id| world.is_released(id)), [true, false]);
    job.abcd("merged PROJ-1 --holder Quinn").ok().says("released wip-q");
}

#[test]
fn a_shallow_clone_that_is_made_after_the_merge() {
    let world = World::new();
    pushed(&world);
    let later = crate::world::time(1);
    at_the_forge(&world, &format!("GIT_COMMITTER_DATE={later} git merge -q --no-ff -m Land origin/PROJ-1"));
    reserve(&world.person_with("quinn", "--depth 1"), "PROJ-2 --footprint src/a.rs");
    assert!(world.is_released("PROJ-1"));
}
