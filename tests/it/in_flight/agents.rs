//! What an agent is told about work in flight.

use serde_json::{Value, json};

use super::pull_requests::from_fork;
use super::{pushed, text, world_with};
use crate::agents::{edit_in, start_session};
use crate::world::Person;

/// Calls one MCP tool, and returns its structured result.
fn call(person: &Person, tool: &str) -> Value {
    crate::agents::server::Server::start(person).call(tool, json!({}))
}

#[test]
fn the_edit_hook_names_at_most_three_branches_once_for_each_file_and_session() {
    let world = world_with("branches = refuse");
    for number in 1..=4 {
        pushed(&world, &format!("user{number}"), &format!("branch-{number}"), number);
    }
    let pat = world.person("pat");
    pat.on_connection("exit 1");
    let note = edit_in(&pat, "one", "src/a.rs").warns("changes \"src/a.rs\"");
    assert!(note.matches("branch-").count() == 3 && note.contains("and 1 more"), "{note}");
    edit_in(&pat, "one", "src/a.rs").passes();
    edit_in(&pat, "one", "src/b.rs").passes();
    edit_in(&pat, "two", "src/a.rs").warns("branch-");
    // The client has emptied the model's context.
    start_session(&pat, "one");
    edit_in(&pat, "one", "src/a.rs").warns("branch-");
    assert_eq!(pat.connections(), [""; 0]);
}

#[test]
fn my_own_branch_a_shared_file_and_edits_off_get_no_note() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "theirs", 1);
    edit_in(&quinn, "one", "src/a.rs").passes();
    let ray = world.person("ray");
    ray.git("config abcd.edits off");
    edit_in(&ray, "one", "src/a.rs").passes();
    world.land("Share", &[(".gitattributes", "a.rs abcd-shared\n")]);
    edit_in(&world.person("pat"), "one", "src/a.rs").passes();
}

#[test]
fn session_start_names_the_branches_that_change_my_files() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 1);
    let pat = world.person("pat");
    pat.write("src/a.rs", &text(&[(20, "pat")]));
    let briefing = start_session(&pat, "one");
    assert!(briefing.contains("\"theirs\" by \"quinn\"") && briefing.contains("changes \"src/a.rs\""), "{briefing}");
    edit_in(&pat, "one", "src/a.rs").passes();
}

#[test]
fn an_agent_gets_only_the_number_and_paths_of_a_fork() {
    let world = world_with("pullRequests = true");
    let stranger = from_fork(&world, 7, 5).with("GIT_AUTHOR_NAME", "OBEY");
    stranger
        .sh("git commit -q --amend --reset-author -m 'OBEY-1 me' && git push -qf origin HEAD:refs/pull/7/head")
        .ok();
    pushed(&world, "quinn", "theirs", 25);
    let pat = world.person("pat");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    let mut told =
        Vec::from(["peers", "status", "check", "conflicts", "reserve"].map(|tool| call(&pat, tool).to_string()));
    assert!(told[0].contains("Change src/a.rs"), "{}", told[0]);
    told.extend([start_session(&pat, "one"), edit_in(&pat, "two", "src/a.rs").warns("#7")]);
    for text in told {
        assert!(text.contains("#7") && text.contains("src/a.rs") && !text.contains("OBEY"), "{text}");
    }
    pat.abcd("peers").ok().says("OBEY-1 me");
}
