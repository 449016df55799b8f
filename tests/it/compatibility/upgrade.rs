//! A clone that a release set up and worked in, under the current programs.

use super::{CURRENT, RELEASES, V0_1, Version};
use crate::fixtures::{hooks_and_config, ledger};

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
    let (key, set_up) = (ann.copy_key(), hooks_and_config(&ann));

    let ann = CURRENT.of(&ann);
    ann.abcd("doctor").ok();
    assert_eq!(hooks_and_config(&ann), set_up);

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
fn a_clone_can_go_back_to_the_old_programs() {
    RELEASES.into_iter().for_each(go_back_to);
}

fn go_back_to(release: Version) {
    let world = ledger(1);
    let ann = CURRENT.of(&world.person("ann"));
    let untouched = hooks_and_config(&ann);
    ann.abcd("install --guard").ok();
    ann.abcd("build iss-1").ok();

    let ann = release.of(&ann);
    assert_eq!(ann.abcd("implement step --json").ok().json()["reservation"]["copy"], "this");
    ann.abcd("build iss-1 --release").ok();
    ann.abcd("uninstall").ok();
    if release == V0_1 {
        // That version knows nothing of this key, which does nothing without the guard.
        ann.git("config --unset protocol.abcd.allow");
    }
    assert_eq!(hooks_and_config(&ann), untouched);
}
