//! Commands and hints that save a person from having to know the exact flag.

use super::{expire, on_branch};
use crate::fixtures::{refused, row};
use crate::world::{OTHER_COPY, World};

#[test]
fn renew_and_release_are_commands() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("git abcd reserve --add src/a.rs && git abcd reserve iss-2 --footprint docs").ok();
    assert_eq!(pat.abcd("renew PROJ-1 --lease 8h --json").ok().json()["act"], "renewed");
    assert_eq!(world.lease("PROJ-1"), 8 * 60);
    pat.abcd("release iss-2").ok();
    assert!(world.is_released("iss-2") && !world.is_released("PROJ-1"));
    pat.sh("git abcd renew && git abcd release").ok();
    assert!(world.is_released("PROJ-1"));
}

#[test]
fn fence_reserves_my_expired_ticket_again_with_the_usual_checks() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", "pat\n");
    pat.abcd("reserve").ok();
    expire(&world, &pat, "PROJ-1");
    pat.abcd("fence").ok();
    assert_eq!(row(&pat, "PROJ-1")["state"], "live");

    expire(&world, &pat, "PROJ-1");
    world.hold("PROJ-9", "quinn", OTHER_COPY, &["src/a.rs"], 0, 120);
    let error = refused(&world, &pat, "fence --json", 3).says("do not merge").says("quinn").json();
    assert_eq!(error["code"], "fence-failed");
}

#[test]
fn handing_over_to_an_unknown_name_warns_with_the_closest_one() {
    let world = World::new();
    let carol = world.person("carol");
    carol.git("config abcd.user carol@acme.test");
    carol.abcd("reserve iss-2 --footprint docs").ok();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.abcd("reserve --add src/a.rs").ok();
    let handed = pat.abcd("reserve PROJ-1 --hand-to carol").ok().says("nobody has reserved anything as carol");
    handed.says("did you mean \"carol@acme.test\"?").says("`git abcd reserve PROJ-1 --take-over`");
    pat.abcd("reserve PROJ-1 --take-over").ok();
    pat.abcd("reserve PROJ-1 --hand-to carol@acme.test").ok().never_says("nobody has");
}

#[test]
fn a_removed_worktree_is_named_with_the_command_that_releases_its_reservation() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.git("worktree add -q -b PROJ-2 ../side");
    pat.at("../side").abcd("reserve --add src/a.rs").ok();
    pat.git("worktree remove --force ../side");
    let refusal = pat.abcd("reserve --add src/a.rs").exits(3).says("which is gone").never_says("--allow-own-overlap");
    refusal.says("`git abcd release PROJ-2 --take-over`");
    pat.sh("git abcd release PROJ-2 --take-over && git abcd reserve --add src/a.rs").ok();
}

#[test]
fn install_and_the_refusal_both_say_that_force_pushes_wait_for_the_team_file() {
    let world = World::new();
    let pat = world.person("pat");
    pat.git("switch -qc set-up");
    pat.abcd("install --team").ok().says("until then, force pushes are refused");
    pat.sh("git add -A && git commit -qm Start && git push -qu origin HEAD && git commit -q --amend -m Again").ok();
    let setting = "git config --add abcd.allowRewrite set-up";
    pat.try_git("push --force-with-lease").exits(1).says("once it is on the default branch").says(setting);
    pat.sh(&format!("{setting} && git push -q --force-with-lease")).ok();
}

#[test]
fn a_refusal_for_a_held_file_mentions_waiting() {
    let world = World::new();
    world.hold("PROJ-9", "quinn", OTHER_COPY, &["src/a.rs"], 0, 120);
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.write("src/a.rs", "pat\n");
    for line in ["reserve PROJ-1 --footprint src/a.rs", "reserve"] {
        pat.abcd(line).exits(3).says("--wait");
    }
}
