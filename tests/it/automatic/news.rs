//! News is told once, to both sides, and separately to the terminal, each agent's session and the editor.

use serde_json::json;

use super::{earlier, edit_in, expire, on_branch, push_lines, with_starter_file};
use crate::editor::client::{Editor, uri};
use crate::fixtures::hooked;
use crate::in_flight::{text, world_with};
use crate::world::{OTHER_COPY, Person, World};

const A: &str = "src/a.rs";
const B: &str = "src/b.rs";

fn two_people(world: &World) -> [Person; 2] {
    [("pat", "PROJ-1-retry"), ("quinn", "PROJ-2-log")].map(|(name, branch)| on_branch(world, name, branch))
}

/// Pushes a commit that touches nothing of anybody's, and returns what was printed.
fn push_more(person: &Person) -> String {
    person.sh("git commit -q --allow-empty -m More && git push -q origin HEAD").ok().stderr
}

#[test]
fn a_conflict_reaches_both_sides_once_and_again_only_when_it_changes() {
    let world = with_starter_file();
    let [pat, quinn] = two_people(&world);
    assert_eq!(push_lines(&pat, A, &[5, 6, 7]) + &push_lines(&quinn, A, &[20]) + &push_more(&pat), "");
    assert_eq!(
        push_lines(&quinn, A, &[5, 6, 7, 20]),
        "warning: your changes now conflict with \"PROJ-1-retry\" by \"pat\", in \"src/a.rs\" lines 5-7\n\
         hint: `git abcd conflicts --diff` shows the lines\n"
    );
    assert!(push_more(&pat).contains("now conflict with \"PROJ-2-log\" by \"quinn\""));
    assert_eq!(push_more(&pat) + &push_more(&quinn) + &push_lines(&pat, B, &[1]), "");

    // Neither a rebase nor a renewal makes it new.
    world.land("Move on", &[("docs/guide.md", "newer\n")]);
    assert_eq!(quinn.sh("git pull -q --rebase origin main && git push -qf").ok().stderr, "");
    assert!(push_lines(&quinn, B, &[1]).contains("src/b.rs"));
    assert_eq!(push_lines(&quinn, B, &[]) + &push_lines(&quinn, A, &[20]), "");
    assert!(push_lines(&quinn, A, &[5, 20]).contains("now conflict"));
}

#[test]
fn what_is_pushed_is_compared_and_not_what_is_on_disk_and_every_branch_counts() {
    let world = with_starter_file();
    let [pat, quinn] = two_people(&world);
    push_lines(&quinn, A, &[5]);
    pat.commit(B, "pushed\n");
    pat.commit(A, &text(&[(5, "not pushed")]));
    assert_eq!(pat.try_git("push -q origin HEAD~:refs/heads/PROJ-1-retry").ok().stderr, "");
    pat.sh("git switch -qc other main && echo x >x && git add x && git commit -qm X").ok();
    pat.try_git("push -qn --all").ok().never_says("conflict");
    pat.try_git("push -q --all").ok().says("on \"PROJ-1-retry\" now conflict with \"PROJ-2-log\"");
    // Merging the branch is the same conflict.
    assert_eq!(pat.try_git("push -q origin PROJ-1-retry:main").ok().stderr, "");
}

#[test]
fn a_push_of_any_branch_from_any_worktree_tells_of_a_branch_in_review_once() {
    let world = with_starter_file();
    let [pat, quinn] = two_people(&world);
    push_lines(&pat, A, &[5]);
    pat.git("worktree add -q -b PROJ-3 ../side main");
    let side = pat.at("../side");
    push_lines(&quinn, A, &[5]);
    assert!(push_lines(&side, B, &[1]).contains(r#"your changes on "PROJ-1-retry" now conflict with "PROJ-2-log""#));
    assert_eq!(push_more(&side) + &push_more(&pat), "");
    assert_eq!(pat.sh("git branch -m PROJ-1-better && git push -qu origin HEAD :PROJ-1-retry").ok().stderr, "");
}

#[test]
fn two_of_my_own_branches_conflict_only_in_the_clone_that_has_both() {
    let world = with_starter_file();
    let laptop = on_branch(&world, "pat", "first");
    push_lines(&laptop, A, &[5]);
    assert_eq!(push_lines(&on_branch(&world, "pat.2", "second"), A, &[5]), "");
    laptop.git("switch -qc third main");
    let said = push_lines(&laptop, A, &[5, 6]);
    assert!(said.contains("with \"first\"") && said.matches("now conflict").count() == 1, "{said}");
}

#[test]
fn the_terminal_each_session_and_the_editor_each_hear_once() {
    let world = with_starter_file();
    let [pat, quinn] = two_people(&world);
    pat.git("config abcd.edits check");
    push_lines(&pat, A, &[5]);
    edit_in(&pat, "one", "README.md").passes();
    push_lines(&quinn, A, &[5]);
    assert!(push_more(&pat).contains("now conflict"));
    for session in ["one", "two"] {
        assert!(edit_in(&pat, session, "README.md").warns("now conflict with \"PROJ-2-log\"").contains("line 5"));
        push_more(&pat);
        edit_in(&pat, session, "README.md").passes();
    }

    let mut editor = Editor::start(&pat);
    let readme = uri(&pat, "README.md");
    editor.open(&readme, "hello\n");
    let next_warning =
        |editor: &mut Editor| editor.wait_for("window/showMessage", |shown| shown["type"] == 2).to_string();
    assert!(next_warning(&mut editor).contains("now conflict with"));
    push_more(&pat);
    world.hold("PROJ-1", "ray", OTHER_COPY, &["docs"], 0, 120);
    editor.ask("workspace/executeCommand", json!({"command": "abcd.refresh", "arguments": [readme]}));
    assert!(next_warning(&mut editor).contains("PROJ-1 is reserved by ray"));
}

#[test]
fn an_agent_hears_at_its_next_edit_of_any_file_whichever_worktree_began_the_conflict() {
    let world = world_with("");
    let pat = on_branch(&world, "pat", "first");
    pat.git("worktree add -q -b second ../side");
    let side = pat.at("../side");
    edit_in(&pat, "one", A).passes();
    pat.write(A, &text(&[(5, "first")]));
    edit_in(&pat, "one", B).passes();
    edit_in(&side, "two", A).warns("has also changed");
    side.write(A, &text(&[(5, "second")]));
    for (person, session) in [(&pat, "one"), (&side, "two")] {
        edit_in(person, session, "README.md").warns("now conflict");
        edit_in(person, session, "README.md").passes();
    }
}

#[test]
fn reserve_tells_a_conflict_when_it_starts_and_then_only_news() {
    let world = with_starter_file();
    let [pat, quinn] = two_people(&world);
    push_lines(&quinn, A, &[5]);
    pat.commit(A, &text(&[(5, "pat")]));
    pat.abcd("reserve").ok().says("now conflict");
    assert_eq!(pat.abcd("reserve").ok().stderr + &push_more(&pat), "");
}

#[test]
fn two_people_on_one_ticket_each_get_one_warning() {
    for setting in ["checkOnPush", "reserveOnPush"] {
        let world = world_with(&format!("{setting} = true\nbranches = refuse"));
        let [pat, quinn] =
            [("pat", "PROJ-12-api"), ("quinn", "PROJ-12-ui")].map(|(name, branch)| on_branch(&world, name, branch));
        assert_eq!(push_lines(&earlier(&pat, 5), A, &[1]), "");
        for (said, other) in [(push_lines(&quinn, B, &[1]), "PROJ-12-api"), (push_more(&pat), "PROJ-12-ui")] {
            assert!(said.contains(other) && said.matches("warning:").count() == 1, "{setting}: {said}");
        }
        assert_eq!(push_more(&pat) + &push_more(&quinn), "", "{setting}");
    }
}

#[test]
fn a_stack_on_one_ticket_and_a_fix_to_a_colleagues_branch_are_no_news() {
    let world = with_starter_file();
    let pat = on_branch(&world, "pat", "PROJ-1-retry");
    pat.commit(A, &text(&[(5, "pat")]));
    pat.sh("git push -qu origin HEAD && git abcd reserve").ok();
    let quinn = hooked(&world, "quinn");
    quinn.git("switch -q PROJ-1-retry");
    assert_eq!(push_lines(&quinn, A, &[5]), "");
    quinn.git("switch -qc PROJ-1-more");
    assert_eq!(push_lines(&quinn, A, &[5, 6]), "");
    pat.git("pull -q");
    assert_eq!(push_more(&pat), "");
}

#[test]
fn a_file_that_is_reserved_and_not_pushed_is_news_once_with_or_without_the_check() {
    for settings in ["checkOnPush = true", ""] {
        let world = world_with(settings);
        let [pat, quinn] = two_people(&world);
        quinn.commit(B, &text(&[(25, "quinn")]));
        quinn.sh("git push -q origin HEAD && git abcd reserve --add src/a.rs src/b.rs").ok();
        pat.git("fetch -q");
        assert_eq!(push_lines(&pat, B, &[1]), "", "{settings}");
        assert!(push_lines(&pat, A, &[1]).contains("\"src/a.rs\" is reserved for PROJ-2 by quinn"));
        assert_eq!(push_more(&pat) + &push_lines(&pat, A, &[1, 2]), "");
        assert!(push_lines(&pat, B, &[25]).contains("now conflict"), "{settings}");
    }
}

#[test]
fn my_own_work_from_another_computer_is_no_news() {
    for setting in ["checkOnPush", "reserveOnPush"] {
        let world = world_with(&format!("{setting} = true\nallowRewrite = *"));
        let laptop = on_branch(&world, "pat", "PROJ-1");
        laptop.abcd("reserve --add src/a.rs src/b.rs").ok();
        let desk = on_branch(&world, "pat.2", "PROJ-1");
        assert_eq!(push_lines(&earlier(&desk, 5), A, &[1]), "", "{setting}");
        laptop.commit(A, &text(&[(1, "anew")]));
        assert_eq!(laptop.try_git("push -qf origin HEAD").ok().stderr, "", "{setting}");
    }
}

#[test]
fn an_amended_copy_of_my_own_branch_is_no_news_on_a_target_or_another_remote() {
    let world = with_starter_file();
    let pat = on_branch(&world, "pat", "PROJ-1");
    push_lines(&pat, A, &[1]);
    pat.write(A, &text(&[(1, "tidied")]));
    pat.sh("git commit -qa --amend --no-edit && git init -q --bare ~/private.git").ok();
    assert_eq!(pat.sh("git push -q ~/private.git HEAD && git push -q origin HEAD:main").ok().stderr, "");
}

#[test]
fn a_reservation_that_was_taken_is_told_once() {
    let world = with_starter_file();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.abcd("reserve --add src/a.rs").ok();
    expire(&world, &pat, "PROJ-1");
    world.hold("PROJ-1", "quinn", OTHER_COPY, &["docs"], 0, 120);
    assert_eq!(
        push_lines(&pat, A, &[1]),
        "warning: PROJ-1 is no longer reserved for this branch: quinn has taken it\n"
    );
    world.hold("PROJ-1", "quinn", OTHER_COPY, &["docs"], 0, 130);
    assert_eq!(push_more(&pat), "");
}

#[test]
fn the_board_has_the_standing_facts_and_counts_what_does_not_touch_my_work() {
    let world = with_starter_file();
    let [pat, quinn] = two_people(&world);
    push_lines(&quinn, A, &[5]);
    let many = "for n in $(seq 30); do git switch -qc chore$n main && echo >f$n && git add . && git commit -qm C; done";
    quinn.sh(&format!("{many} && git push -q --no-verify --all")).ok();
    push_lines(&pat, A, &[5]);
    pat.git("switch -qc PROJ-3-names main");
    push_lines(&pat, B, &[1]);
    world.land("Move on", &[(B, &text(&[(1, "main")]))]);
    pat.git("fetch -q");

    let board = pat.abcd("").ok().says("it is pushed").never_says("chore").never_says("not reserved");
    let board = board.says(r#""PROJ-1-retry" conflicts with "PROJ-2-log" by "quinn", in "src/a.rs""#);
    let board = board.says(r#""PROJ-3-names" needs a rebase"#).says("30 more that do not touch your work");
    assert!(board.stdout.lines().count() < 25, "{}", board.stdout);
    pat.abcd("--all").ok().says("chore30").never_says("30 more");
    let document = pat.abcd("--json").ok().json();
    assert_eq!(document["branches"].as_array().unwrap().len(), 33);
    assert_eq!(document["conflicts"][0]["with"]["name"], "PROJ-2-log");
    assert_eq!(document["needs_rebase"][0]["yours"], "PROJ-3-names");
    pat.abcd("PROJ-2").ok().says("pushed:").says("\"PROJ-2-log\" by \"quinn\"");
    pat.abcd("fence").ok().says("no longer merges with \"main\"");
}
