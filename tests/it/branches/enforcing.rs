//! What the board, the acts, the hook and a CI job say of a branch's work.

use super::{at_the_forge, delete, on_branch, paths, reserve, squash};
use crate::fixtures::{refused, row};
use crate::world::{OTHER_COPY, World, time};

#[test]
fn the_board_opens_with_this_branch() {
    let world = World::new();
    world.hold("iss-1", "quinn", OTHER_COPY, &["docs"], 0, 60);
    let pat = on_branch(&world, "pat", "PROJ-1");
    assert!(pat.abcd("").ok().stdout.starts_with("This branch, \"PROJ-1\"\n  it has no reservation"));
    pat.commit("src/a.rs", "mine\n");
    reserve(&pat, "");
    pat.sh("echo x | tee new >scratch && git add new && echo x >>docs/guide.md").ok();
    pat.on_connection("");
    let run = pat.abcd("").ok().says("PROJ-1 is reserved until").says("not reserved: \"docs/guide.md\", \"new\"");
    run.says("\"docs/guide.md\" overlaps \"docs\", which is reserved for iss-1 by quinn");
    let branch = &pat.abcd("--json").ok().json()["this_branch"];
    assert_eq!(
        (paths(&branch["unreserved"]).as_str(), &branch["reservation"]["record"]),
        ("docs/guide.md new", &"PROJ-1".into())
    );
    assert_eq!(pat.connections(), [""; 0]);
}

#[test]
fn reserving_what_the_default_branch_has_changed_since_says_to_pull() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    world.land("Theirs", &[("src/a.rs", "theirs\n")]);
    pat.sh("echo x >>src/a.rs && echo x >>src/b.rs").ok();
    pat.abcd("reserve").ok().says("the default branch has changed \"src/a.rs\" since").says("into your branch first");
    assert_eq!(pat.abcd("reserve").ok().stderr, "");
}

#[test]
fn a_lapsed_hold_with_an_unmerged_branch_stays_in_sight() {
    let world = World::new();
    let (early, pat) = (world.person_with("early", "--single-branch"), on_branch(&world, "pat", "topic"));
    pat.commit("src/a.rs", "mine\n");
    pat.git("push -q origin HEAD");
    reserve(&pat, "PROJ-1 --changed");
    let lapsed = regex::Regex::new("-At: .*")
        .unwrap()
        .replace_all(&world.message("PROJ-1"), format!("-At: {}", time(-60)))
        .into_owned();
    world.forge("PROJ-1", &lapsed, -60);
    let quinn = world.person("quinn");
    assert_eq!(row(&quinn, "PROJ-1")["unmerged_branch"], "topic");
    quinn.abcd("").ok().says("pushed").never_says("expired").says("\"topic\"");

    early.abcd("reserve iss-2 --footprint src").ok().never_says("PROJ-1");
    quinn.abcd("reserve PROJ-1 --footprint other").ok().says("PROJ-1 already has unmerged work: \"topic\"");
    world.forge("PROJ-1", &lapsed, -60);
    delete(&world, "topic");
    quinn.sh("git fetch -q && git abcd").ok().never_says("unmerged");
}

#[test]
fn a_fence_and_a_landing_refuse_a_branch_that_changes_anothers_path() {
    let world = World::new();
    let (pat, quinn) = (on_branch(&world, "pat", "PROJ-1"), on_branch(&world, "quinn", "PROJ-2"));
    reserve(&pat, "");
    let built = pat.abcd("build iss-3 --footprint other --json").ok().json();
    let lane = pat.at(pat.home.join(&built["worktree"].as_str().unwrap()[2..]));
    quinn.commit("src/a.rs", "quinn's\n");
    quinn.git("push -q origin HEAD");
    reserve(&quinn, "");
    for (who, line) in [(&pat, "fence"), (&lane, "implement step --land")] {
        who.commit("src/a.rs", "pat's\n");
        refused(&world, who, line, 3).says("do not merge").says("PROJ-2 by quinn").never_says("no longer reserved");
    }
    at_the_forge(&world, &squash("PROJ-2", "quinn", "Theirs"));
    pat.abcd("fence").ok();
    lane.abcd("implement step --land").ok();
}

#[test]
fn the_hook_can_speak_of_paths_that_this_copy_has_not_reserved() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.abcd("install").ok();
    pat.commit("src/a.rs", "mine\n");
    pat.try_git("push -n origin HEAD").ok().never_says("reserved");
    pat.git("config abcd.unreserved warn");
    pat.try_git("push -n origin HEAD").ok().says("has not reserved: \"src/a.rs\"");
    pat.git("config --unset abcd.unreserved");
    world.land("Set", &[(".abcdconfig", "[abcd]\nunreserved = refuse\n")]);
    pat.git("fetch -q");
    pat.try_git("push origin HEAD").exits(1).says("unreserved path").says("git abcd reserve");
    reserve(&pat, "");
    pat.try_git("push origin HEAD").ok().never_says("reserved");
}

#[test]
fn a_pull_requests_own_hold_does_not_count_against_it() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "topic");
    pat.commit("src/a.rs", "mine\n");
    pat.git("push -q origin HEAD");
    reserve(&pat, "");
    world.land("Theirs", &[("docs/guide.md", "moved on\n")]);
    world.hold("iss-1", "quinn", OTHER_COPY, &["docs"], 0, 60);
    let job = world.person("job");
    let check = |more: &str| job.abcd(&format!("check --range origin/main...origin/topic {more}"));
    check("--branch topic").ok();
    check("--branch topic --holder pat").ok();
    for other in ["", "--branch other", "--branch topic --holder mallory"] {
        check(other).exits(3).says("by pat").never_says("quinn");
    }
    job.abcd("check --range main...nowhere").exits(2).says("\"nowhere\" is not a commit");
}
