//! What makes a checkout one copy, as worktrees are added, copied into and moved.

use super::{alone, refused};
use crate::fixtures::{ledger, row};
use crate::world::{OTHER_COPY, Person, World};

const RESERVE: &str = "reserve iss-1 --footprint src/a.rs";

/// Adds a worktree, and copies the ignored files into it as worktree tools do.
fn with_ignored_files(from: &Person, name: &str, how: &str) -> Person {
    from.sh(&format!("git worktree add -q ../{name} && cp {how} .abcd ../{name}/")).ok();
    from.at(format!("../{name}"))
}

/// Leaves the state that the Go tool makes: a key in the worktree, which is bound to nothing. It has reserved `iss-1`.
fn reserve_as_go_tool(world: &World, person: &Person) {
    person.write(".abcd/.work.local/.gitignore", "*\n");
    person.write(".abcd/.work.local/reservation/copy-key", OTHER_COPY);
    world.hold("iss-1", "pat", OTHER_COPY, &["src/a.rs"], 0, 120);
    person.git("fetch -q");
}

#[test]
fn a_worktree_with_anothers_ignored_files_is_a_copy_of_its_own() {
    for (how, is_bound) in [("-r", true), ("-a", true), ("-al", true), ("-a", false), ("-al", false)] {
        let (world, pat) = alone();
        if is_bound {
            pat.abcd(RESERVE).ok();
        } else {
            reserve_as_go_tool(&world, &pat);
        }
        let (key, side) = (world.trailers("iss-1", "Abcd-Copy").remove(0), with_ignored_files(&pat, "side", how));
        assert_eq!(side.abcd("iss-1 --json").ok().json()["reservation"]["copy"], "another");
        side.abcd("check src/a.rs").exits(3);
        refused(&world, &side, RESERVE, 3).says("in the worktree ~/repo");
        refused(&world, &side, "reserve iss-1 --renew", 3);
        pat.abcd("reserve iss-1 --renew").ok();
        assert!(pat.copy_key() == key && side.copy_key() != key);

        // A tool that copies them again takes nothing from it.
        side.abcd("reserve iss-2 --footprint b").ok();
        pat.sh("cp -rf .abcd/.work.local/reservation/copy-key ../side/.abcd/.work.local/reservation/").ok();
        side.abcd("reserve iss-2 --renew").ok();
        refused(&world, &side, RESERVE, 3);
    }
}

#[test]
fn an_unbound_key_stays_with_the_linked_worktree_that_made_it() {
    for flags in ["-a", "-al"] {
        let (world, pat) = alone();
        pat.git("worktree add -q ../side");
        let side = pat.at("../side");
        reserve_as_go_tool(&world, &side);
        side.sh(&format!("cp {flags} .abcd ../repo/")).ok();
        refused(&world, &pat, RESERVE, 3).says("in the worktree ~/side");
        side.abcd("reserve iss-1 --renew").ok();
    }
}

#[test]
fn ignored_files_that_are_taken_to_another_clone_make_no_second_winner() {
    let (world, pat) = alone();
    pat.abcd(RESERVE).ok();
    let other = world.person("pat.2");
    pat.sh(&format!("cp -a .abcd '{}'", other.dir.display())).ok();
    refused(&world, &other, RESERVE, 3).says("another computer");
}

#[test]
fn copied_lanes_and_local_claims_stay_the_first_worktrees() {
    let (_world, pat) = alone();
    pat.abcd("build iss-1 --footprint a").ok();
    pat.abcd("implement claim iss-2 --as one").ok();
    let side = with_ignored_files(&pat, "side", "-a");
    side.abcd("implement step iss-1").exits(2).says("no lane here");
    side.abcd("implement claim iss-2 --as other").ok();
    side.abcd("implement claim iss-2 --as third").exits(3);
    pat.abcd("implement claim iss-2 --as other").exits(3);
    pat.abcd("implement step").ok();
}

#[test]
fn a_checkout_that_is_moved_stays_the_same_copy_and_so_do_its_lanes() {
    let (_world, pat) = alone();
    let built = pat.abcd("build iss-1 --footprint a --json").ok().json();
    pat.git("worktree add -q ../side");
    pat.at("../side").abcd("reserve iss-2 --footprint b").ok();
    pat.sh("git worktree move ../side ../aside && mv ~/repo ~/moved && cd ~/moved && git worktree repair").ok();
    let at = |dir: &str| pat.at(pat.home.join(dir));
    at(&built["worktree"].as_str().unwrap()[2..]).abcd("reserve iss-1 --renew").ok();
    at("moved").abcd("implement step").ok();
    at("aside").abcd("reserve iss-2 --renew").ok();
}

#[test]
fn a_copy_of_a_linked_worktree_cannot_reserve_and_a_moved_one_can() {
    let (world, pat) = alone();
    pat.sh("git worktree add -q ../second && cp -r ../second ../twin").ok();
    pat.at("../second").abcd(RESERVE).ok();
    refused(&world, &pat.at("../twin"), RESERVE, 2).says("a copy of the worktree");
    pat.sh("rm -r ../twin && mv ../second ../moved").ok();
    pat.at("../moved").abcd(RESERVE).ok();
}

#[test]
fn a_copy_of_a_whole_clone_is_another_worktree() {
    for (copying, original) in
        [("cp -r repo twin", "repo"), ("cp -al repo twin", "repo"), ("cp -a repo twin && mv repo moved", "moved")]
    {
        let (world, pat) = alone();
        pat.abcd("build iss-3 --footprint c").ok();
        pat.abcd("implement claim iss-4 --as one").ok();
        pat.at("..").sh(copying).ok();
        let [pat, twin] = [original, "twin"].map(|dir| pat.at(pat.home.join(dir)));
        assert_eq!(twin.abcd("iss-3 --json").ok().json()["reservation"]["copy"], "another");
        twin.abcd("implement claim iss-4 --as other").ok();

        twin.abcd(RESERVE).ok();
        refused(&world, &pat, RESERVE, 3);
        refused(&world, &twin, "reserve iss-3 --renew", 3);
        pat.abcd("reserve iss-3 --renew").ok();
    }
}

#[test]
fn cleaning_or_stashing_everything_changes_nothing() {
    for (cleaning, restoring) in [("git clean -qxfd", "true"), ("git stash -qa", "git stash pop -q")] {
        for world in [World::new(), ledger(1)] {
            let pat = world.person("pat");
            pat.abcd("reserve iss-2 --footprint src/a.rs").ok();
            pat.abcd("build iss-3 --footprint c").ok();
            pat.sh(cleaning).ok();
            assert_eq!(row(&pat, "iss-2")["copy"], "this");
            pat.abcd("check src/a.rs").ok();
            pat.abcd("reserve iss-2 --renew").ok();
            pat.abcd("implement step").ok().says("iss-3");
            pat.sh(restoring).ok();
            pat.abcd("reserve iss-2 --release").ok();
        }
    }
}
