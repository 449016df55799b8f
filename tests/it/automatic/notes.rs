//! What an agent is told about other worktrees, real conflicts, lost reservations, and a remote that it may not push
//! to.

use super::{edit_in, expire, on_branch, records, start_session};
use crate::in_flight::{text, world_with};
use crate::world::{OTHER_COPY, World};

#[test]
fn an_agent_hears_once_that_another_worktree_has_changed_the_file() {
    let world = world_with("");
    let pat = on_branch(&world, "pat", "first");
    pat.git("worktree add -q -b second ../side");
    let side = pat.at("../side");
    edit_in(&pat, "one", "src/a.rs").passes();

    side.commit("src/b.rs", &text(&[(1, "side")]));
    side.write("src/a.rs", &text(&[(1, "side")]));
    for file in ["src/a.rs", "src/b.rs"] {
        edit_in(&pat, "one", file).warns("on the branch \"second\"");
        edit_in(&pat, "one", file).passes();
    }
    edit_in(&pat, "one", "README.md").passes();
    edit_in(&side, "two", "src/a.rs").passes();
}

#[test]
fn a_worktree_that_is_only_behind_has_changed_nothing() {
    let world = world_with("");
    let pat = on_branch(&world, "pat", "first");
    pat.git("worktree add -q -b second ../side");
    world.land("Move on", &[("src/a.rs", &text(&[(1, "landed")]))]);
    pat.git("pull -q origin main");
    edit_in(&pat, "one", "src/a.rs").passes();
}

#[test]
fn an_agent_hears_when_its_edits_of_a_shared_file_begin_to_conflict() {
    for edits in ["check", "reserve"] {
        let world = world_with(&format!("overlap = conflict\nedits = {edits}"));
        let quinn = on_branch(&world, "quinn", "PROJ-9");
        quinn.commit("src/a.rs", &text(&[(5, "quinn")]));
        quinn.sh("git push -q origin HEAD && git abcd reserve").ok();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.write("src/a.rs", &text(&[(25, "pat")]));
        assert!(!edit_in(&pat, "one", "src/a.rs").warns("quinn").contains("now conflict"));

        pat.write("src/a.rs", &text(&[(5, "pat"), (25, "pat")]));
        let note = edit_in(&pat, "one", "src/a.rs").warns("now conflict");
        assert!(note.contains("quinn") && note.contains("in line 5"), "{note}");
    }
}

#[test]
fn an_agent_hears_once_that_its_reservation_expired_and_once_that_it_was_taken() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.abcd("reserve --add src/a.rs").ok();
    edit_in(&pat, "one", "src/b.rs").passes();
    expire(&world, &pat, "PROJ-1");
    edit_in(&pat, "one", "src/b.rs").warns("expired");
    edit_in(&pat, "one", "src/b.rs").passes();
    assert!(start_session(&pat, "two").contains("expired"));
    edit_in(&pat, "two", "src/b.rs").passes();

    world.hold("PROJ-1", "quinn", OTHER_COPY, &["src/a.rs"], 0, 120);
    pat.git("fetch -q");
    edit_in(&pat, "one", "src/b.rs").warns("quinn");
    edit_in(&pat, "one", "src/b.rs").passes();
}

#[test]
fn a_reservation_that_was_released_is_no_loss() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("git abcd reserve --add src/a.rs && git abcd release").ok();
    edit_in(&pat, "one", "src/b.rs").passes();
}

#[test]
fn an_agent_that_may_not_push_reservations_is_not_told_to_reserve() {
    let world = world_with("edits = reserve");
    let copilot = on_branch(&world, "copilot", "PROJ-2");
    copilot.git("config user.name 'copilot-swe-agent[bot]'");
    let told = on_branch(&world, "told", "PROJ-3");
    told.git("config abcd.canReserve false");
    let refused = on_branch(&world, "refused", "PROJ-1");
    world
        .origin
        .script("hooks/pre-receive", "grep -q abcd-reserved || exit 0; echo You are not allowed to push here; exit 1");
    assert!(start_session(&refused, "one").contains("`reserve` tool"));
    assert!(!edit_in(&refused, "one", "src/a.rs").warns("Push your branch as usual").contains("`reserve` tool"));

    for person in [copilot, told, refused] {
        person.on_connection("");
        let briefing = start_session(&person, "two");
        assert!(briefing.contains("Push your branch as usual") && !briefing.contains("abcd reserve"), "{briefing}");
        edit_in(&person, "two", "src/b.rs").passes();
        assert_eq!(person.connections(), [""; 0]);
    }
}

#[test]
fn a_rejection_that_is_not_for_lack_of_permission_stops_no_later_reservation() {
    let world = world_with("edits = reserve");
    let pat = on_branch(&world, "pat", "permission-denied-page");
    world.origin.script("hooks/pre-receive", "echo Internal error, try again; exit 1");
    assert!(!edit_in(&pat, "one", "src/a.rs").warns("Internal error").contains("Push your branch as usual"));
    world.origin.sh("rm hooks/pre-receive").ok();
    assert!(start_session(&pat, "two").contains("`reserve` tool"));
    edit_in(&pat, "two", "src/b.rs").passes();
    assert!(records(&world).starts_with("wip-permission-denied-page"));
}
