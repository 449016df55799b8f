//! A clone that a release set up and worked in, under the current programs.

use super::{CURRENT, RELEASES, Version, upgrading};
use crate::fixtures::{hooks_and_config, ledger};
use crate::world::{OTHER_COPY, World};

#[test]
#[ignore = "needs .ci/released"]
fn a_clone_that_was_set_up_before_works_whole_and_uninstalls() {
    RELEASES.into_iter().for_each(upgrade_from);
}

fn upgrade_from(release: Version) {
    let world = ledger(1);
    let ann = release.of(&world.person_with("ann", "--single-branch"));
    ann.script(".git/hooks/pre-push", "echo ran >>~/ran");
    ann.git("config abcd.preflight true");
    let untouched = hooks_and_config(&ann);
    ann.abcd("install --guard --username ann").ok();
    ann.abcd("reserve iss-2 --footprint src/b.rs").ok();
    ann.abcd("implement claim iss-3 --as reviewer").ok();
    ann.commit("src/b.rs", "mended\n");
    ann.abcd("preflight").ok();
    let built = ann.abcd("build iss-1 --json").ok().json();
    let (key, set_up) = (world.trailers("iss-2", "Abcd-Copy").remove(0), hooks_and_config(&ann));

    let ann = CURRENT.of(&ann);
    ann.abcd("doctor").ok();
    assert_eq!(hooks_and_config(&ann), set_up);
    // The first command has moved everything that the rest of this test needs.
    assert!(!ann.has(".abcd/.work.local/git-abcd/lanes"));
    ann.git("clean -qxfd");

    // The confirmed hold renews with no read. The guard's listing is the first connection.
    ann.on_connection("");
    ann.abcd("reserve iss-2 --renew").ok();
    assert_eq!(ann.connections(), ["upload", "receive"]);
    assert_eq!(world.trailers("iss-2", "Abcd-Copy"), [key.as_str()]);
    ann.sh("git config --unset remote.origin.uploadpack && git config --unset remote.origin.receivepack").ok();

    ann.abcd("implement claim iss-3 --as writer").exits(3).says("reviewer");
    ann.abcd("implement claim iss-3 --as reviewer --release").ok().says("released");

    // The receipt counts, the kept hook runs, and both the shim and the guard refuse.
    ann.git("push origin HEAD:topic");
    assert_eq!(ann.read("../ran"), "ran\n");
    ann.commit("src/b.rs", "again\n");
    for flag in ["", "--no-verify"] {
        ann.try_git(&format!("push {flag} origin HEAD:topic")).exits(1).says("no passing preflight");
    }

    let lane = ann.at(ann.home.join(built["worktree"].as_str().unwrap().strip_prefix("~/").unwrap()));
    lane.commit("src/f1.rs", "fixed\n");
    assert_eq!(lane.abcd("implement step --land --json").ok().json()["stage"], "waiting");
    assert_eq!(world.trailers("iss-1", "Abcd-Copy"), [key.as_str()]);
    world.origin.git(&format!("update-ref refs/heads/main {}", built["branch"].as_str().unwrap()));
    assert_eq!(ann.abcd("implement step --json").ok().json()["stage"], "finished");
    assert!(world.is_released("iss-1") && !lane.dir.exists());

    ann.abcd("uninstall").ok();
    assert_eq!(hooks_and_config(&ann), untouched);
}

#[test]
#[ignore = "needs .ci/released"]
fn each_worktree_keeps_its_own_key_and_lanes_whichever_is_opened_first() {
    upgrading(&RELEASES, |world, release, current| {
        // Where git tracks the usual file for the key, the releases used another.
        world.land("Oops", &[(".abcd/.work.local/reservation/copy-key", OTHER_COPY)]);
        let ann = release.of(&world.person("ann"));
        let built = ann.abcd("build iss-1 --footprint a --json").ok().json();
        ann.git("worktree add -q ../side");
        ann.at("../side").abcd("reserve iss-2 --footprint b").ok();
        ann.sh("git worktree add -q ../copied && cp -a .abcd/.work.local ../copied/.abcd/").ok();

        let ann = current.of(&ann);
        ann.at("../copied").abcd("reserve iss-1 --renew").exits(3);
        let lane = ann.at(ann.home.join(&built["worktree"].as_str().unwrap()[2..]));
        lane.abcd("reserve iss-1 --renew").ok();
        ann.sh("git clean -qxfd && git abcd implement step").ok().says("iss-1");
        ann.at("../side").abcd("reserve iss-2 --renew").ok();
        ann.abcd("reserve iss-2 --renew").exits(3);
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn a_guard_that_a_release_set_up_follows_origin_to_a_new_url() {
    upgrading(&RELEASES, |world, release, current| {
        let ann = release.of(&world.person("ann"));
        ann.abcd("install --guard").ok();
        let private = World::new();
        current
            .of(&ann)
            .sh(&format!("git remote set-url origin {} && git push origin HEAD:secret", private.url()))
            .ok();
        assert!(private.refs().contains("secret") && !world.refs().contains("secret"));
    });
}
