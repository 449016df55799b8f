//! A likely duplicate as news.

use super::*;
use crate::agents::{Reply, edit_in};

const SAME: &str = "looks like the same work as";

#[test]
fn each_side_hears_once_when_it_pushes_and_again_when_the_other_is_merged() {
    let world = project("checkOnPush = true");
    let quinn = pushed(&world, "quinn", "flaky", SURVIVE);
    let pat = on_branch(&world, "pat", "retry");
    commit(&pat, RETRY);
    let told = push(&pat);
    assert!(told.contains("warning: this looks like the same work as \"flaky\" by \"quinn\""), "{told}");
    let push_more = |person: &Person, text: &str| {
        person.commit("CHANGELOG.md", text);
        push(person)
    };
    assert!(push_more(&quinn, "one\n").contains(&format!("{SAME} \"retry\" by \"pat\"")));
    assert!(![push_more(&quinn, "two\n"), push_more(&pat, "three\n")].concat().contains(SAME));

    quinn.git("push -q origin HEAD:main");
    let told = push_more(&pat, "four\n");
    assert!(told.contains(SAME) && told.contains(", merged "), "{told}");
    assert!(!push_more(&pat, "five\n").contains(SAME));
}

#[test]
fn reserve_warns_by_its_note_and_the_other_side_hears_of_the_note() {
    let world = project("overlap = conflict");
    let quinn = pushed(&world, "quinn", "PROJ-1", RETRY);
    quinn.abcd("reserve").ok().never_says(SAME);
    on_branch(&world, "rob", "PROJ-2-retry-failed-uploads").abcd("reserve").ok().never_says(SAME);
    on_branch(&world, "sam", "PROJ-3").abcd("reserve --note 'show the progress of uploads'").ok().never_says(SAME);

    let pat = on_branch(&world, "pat", "PROJ-4");
    pat.abcd("reserve --note 'retry an upload when it fails'").ok().says(SAME).says("both mention `retry`");
    assert!(!world.is_released("PROJ-4"));
    pat.abcd("reserve").ok().never_says(SAME);
    quinn.abcd("peers").ok();
    quinn
        .abcd("reserve")
        .ok()
        .says("\"PROJ-4\" by \"pat\", \"retry an upload when it fails\", reserved ")
        .never_says("rob");
    commit(&pat, SURVIVE);
    push(&pat);
    quinn.abcd("peers").ok();
    quinn.abcd("reserve").ok().never_says(SAME);
}

#[test]
fn a_note_is_compared_with_what_was_merged_even_if_nothing_is_in_flight() {
    let world = project("");
    world.land(RETRY.0, &[("src/queue.rs", &QUEUE.replace(POST, RETRY.2))]);
    on_branch(&world, "pat", "PROJ-4").abcd("reserve --note 'retry failed uploads'").ok().says(SAME).says(", merged ");
}

#[test]
fn one_ticket_gets_one_warning_and_merging_a_branch_gets_none() {
    let world = project("checkOnPush = true");
    pushed(&world, "quinn", "PROJ-1-flaky", SURVIVE);
    let pat = on_branch(&world, "pat", "PROJ-1-retry");
    commit(&pat, RETRY);
    let told = push(&pat);
    assert!(told.contains("already has unmerged work") && !told.contains(SAME), "{told}");

    pat.git("push -q origin :PROJ-1-retry");
    let rob = hooked(&world, "rob");
    rob.sh("git merge -q --squash origin/PROJ-1-flaky && git commit -qm 'Survive a flaky network (#7)'").ok();
    assert!(!push(&rob).contains(SAME));
}

#[test]
fn two_agents_of_one_person_each_hear_once_and_are_not_denied() {
    let world = project("overlap = warn");
    let pat = hooked(&world, "pat");
    let [one, two] = ["retry-uploads", "upload-retry"].map(|name| {
        pat.git(&format!("worktree add -q -b {name} ../{name}"));
        pat.at(format!("../{name}"))
    });
    edit(&one, RETRY);
    edit(&two, SURVIVE);
    for agent in [&one, &two] {
        edit_in(agent, "session", "src/queue.rs").warns(SAME);
        edit(agent, GROW);
        assert!(!matches!(edit_in(agent, "session", "src/queue.rs"), Reply::Warned(text) if text.contains(SAME)));
    }
}

#[test]
fn an_agent_is_not_alarmed_by_one_shared_file_among_much_other_work() {
    let world = project("overlap = warn");
    pushed(&world, "quinn", "one", ("Tidy", "10", "limit_from_settings(queue_capacity)"));
    let pat = on_branch(&world, "pat", "two");
    edit(&pat, ("", "10", "limit_from_settings(queue_capacity)"));
    edit_in(&pat, "first", "src/queue.rs").warns(SAME);
    (0..12).for_each(|n| pat.write(format!("src/report{n}.rs"), &format!("fn chart{n}() {{ draw{n}() }}\n")));
    assert!(!matches!(edit_in(&pat, "second", "src/queue.rs"), Reply::Warned(text) if text.contains(SAME)));
}
