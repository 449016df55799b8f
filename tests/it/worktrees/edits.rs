//! Under `abcd.overlap = conflict`, the hook merges an edit with all other work before it is made.

use serde_json::json;

use super::{STARTER, agents, ask, change, elsewhere, replace, write};
use crate::agents::{Reply, hook, patch};
use crate::fixtures::hooked;
use crate::in_flight::{open_from_fork, pushed, text, world_with};

#[test]
fn an_edit_that_merges_passes_in_silence_and_its_overlap_is_recorded() {
    let (world, _, [one, two, three]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    change(&two, "a", 15, "two").passes();
    two.git("commit -qam Two");
    change(&three, "a", 25, "three").passes();
    change(&one, "a", 8, "one again").passes();
    assert_eq!(world.trailers("PROJ-3", "Abcd-Footprint"), ["src/a.rs"]);
    assert_eq!(one.abcd("--json").ok().json()["allowed_overlaps"].as_array().unwrap().len(), 3);
}

#[test]
fn an_edit_that_would_conflict_with_reserved_work_is_denied_with_their_lines_and_the_choices() {
    for step in ["true", "git add -A", "git commit -qam One", "git commit -qam One && git push -q origin HEAD"] {
        let (world, _, [one, two]) = agents(STARTER);
        change(&one, "a", 5, "say \"one\"\u{202e}").passes();
        one.sh(step).ok();
        // Git cannot merge changes to neighbouring lines either.
        let denial = change(&two, "a", 6, "two").denies("PROJ-1");
        for part in [r#""say \"one\"\u{202e}""#, "~/w1", "change other lines", "`wait` tool", "build on their branch"] {
            assert!(denial.contains(part), "{part} in {denial}");
        }
        assert_eq!(world.tip("PROJ-2"), None);
        change(&two, "a", 7, "two").passes();
    }
}

#[test]
fn a_conflict_with_unreserved_work_is_a_note_and_is_then_no_news() {
    let (world, _, [one, two]) = agents("overlap = conflict");
    pushed(&world, "quinn", "theirs", 20);
    two.git("fetch -q");
    change(&one, "a", 5, "one").passes();
    assert!(change(&two, "a", 5, "two").warns("begins a conflict").contains("\"one\""));
    assert!(change(&two, "a", 20, "two").warns("\"theirs\" by \"quinn\"").contains("has:\n    \"quinn\""));
    elsewhere(&two).passes();
    elsewhere(&one).warns("now conflict with \"PROJ-2\"");
}

#[test]
fn a_file_that_is_reserved_on_another_computer_is_denied_until_its_change_is_pushed() {
    for edits in ["check", "reserve"] {
        let world = world_with(&format!("overlap = conflict\nedits = {edits}"));
        let (quinn, pat) = (world.person("quinn"), hooked(&world, "pat"));
        quinn.sh("git switch -qc PROJ-9 && git abcd reserve --add src/a.rs").ok();
        quinn.commit("src/b.rs", "something else\n");
        for step in ["true", "git push -q origin HEAD"] {
            quinn.sh(step).ok();
            pat.git("fetch -q");
            change(&pat, "a", 25, "pat").denies("reserved for other work");
        }
        quinn.commit("src/a.rs", &text(&[(5, "quinn")]));
        quinn.git("push -q origin HEAD");
        if edits == "check" {
            pat.git("fetch -q");
        }
        change(&pat, "a", 25, "pat").passes();
        change(&pat, "a", 5, "pat").denies("would conflict");
    }
}

#[test]
fn an_edit_that_cannot_be_worked_out_is_judged_by_its_file() {
    let (_world, _, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    for input in [
        json!({}),
        json!({"old_string": "not there", "new_string": "x"}),
        json!({"old_string": "line", "new_string": "x"}),
    ] {
        let mut input = input;
        input["file_path"] = "src/a.rs".into();
        ask(&two, "Edit", input).denies("reserved for other work");
    }
}

#[test]
fn refuse_still_goes_by_files() {
    let (_world, _, [one, two]) = agents("edits = reserve");
    change(&one, "a", 5, "one").passes();
    change(&two, "a", 25, "two").denies("reserved for other work");
}

#[test]
fn an_edit_that_keeps_or_resolves_a_conflict_is_never_denied() {
    let (_world, _, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    change(&one, "a", 20, "one too").passes();
    elsewhere(&two).passes();
    two.write("src/a.rs", &text(&[(5, "by shell")]));
    assert!(change(&two, "a", 28, "two").warns("now conflict").contains("line 5"));
    replace(&two, "src/a.rs", "by shell", "still different").passes();
    change(&two, "a", 20, "two too").warns("begins a conflict");
    write(&two, "src/a.rs", &text(&[])).passes();
    change(&two, "a", 5, "again").denies("would conflict");
}

#[test]
fn a_shell_edit_is_news_at_the_next_hook_for_its_file_even_if_nothing_is_reserved() {
    let (_world, _, [one, two]) = agents("overlap = conflict");
    elsewhere(&two).passes();
    one.write("src/a.rs", &text(&[(5, "one")]));
    two.write("src/a.rs", &text(&[(5, "two")]));
    change(&two, "a", 25, "more").warns("now conflict");
    change(&two, "a", 28, "more still").passes();
}

#[test]
fn of_two_edits_of_the_same_lines_at_the_same_instant_only_one_goes_unwarned() {
    for settings in [STARTER, "overlap = conflict"] {
        let (_world, _, all) = agents::<4>(settings);
        let answers: Vec<Reply> = std::thread::scope(|scope| {
            let edit = |agent| {
                scope.spawn(move || {
                    let new = format!("{}\n", crate::world::Person::git(agent, "branch --show-current"));
                    ask(agent, "Edit", json!({"file_path": "src/a.rs", "old_string": "line 5\n", "new_string": new}))
                })
            };
            Vec::from_iter(all.iter().map(edit)).into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        let is_warned =
            |answer: &&Reply| matches!(answer, Reply::Denied(text) | Reply::Warned(text) if text.contains("conflict"));
        assert_eq!(answers.iter().filter(is_warned).count(), 3, "{answers:?}");
    }
}

#[test]
fn an_edit_that_was_made_and_undone_or_never_made_stops_counting() {
    let (_world, pat, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    one.git("checkout -q .");
    change(&two, "a", 5, "two").passes();

    ask(&one, "Edit", json!({"file_path": "src/b.rs", "old_string": "line 5\n", "new_string": "declined\n"})).passes();
    change(&two, "b", 5, "two").denies("\"declined\"");
    pat.sh("touch -t 202001010000 .git/abcd/edits-v1/*").ok();
    change(&two, "b", 5, "two").passes();
}

#[test]
fn shared_and_ignored_files_are_never_denied_and_never_news() {
    let (world, pat, []) = agents(STARTER);
    world.land("Share", &[(".gitattributes", "a.rs abcd-shared\n"), (".gitignore", ".env\n")]);
    pat.git("pull -q");
    let [one, two] = [1, 2].map(|number| super::worktree(&pat, number, "main"));
    change(&one, "b", 5, "one").passes();
    for (agent, new) in [(&one, "one"), (&two, "two")] {
        change(agent, "a", 5, new).passes();
        write(agent, ".env", new).passes();
    }
    for agent in [&one, &two] {
        change(agent, "a", 9, "same").passes();
        elsewhere(agent).passes();
    }
}

#[test]
fn an_untracked_file_gives_a_note_and_is_not_quoted_until_it_is_tracked_or_reserved() {
    for step in ["git add PLAN.md", "git abcd reserve --add PLAN.md"] {
        let (_world, _, [one, two]) = agents(STARTER);
        change(&one, "a", 5, "one").passes();
        write(&one, "PLAN.md", "a secret\n").passes();
        let note = ask(&two, "Write", json!({"file_path": "PLAN.md", "content": "mine\n"})).warns("PLAN.md");
        assert!(!note.contains("secret"), "{note}");
        one.sh(step).ok();
        write(&two, "PLAN.md", "mine\n").denies("a secret");
    }
}

#[test]
fn the_lines_of_a_fork_are_never_shown() {
    let world = world_with("overlap = conflict\npullRequests = true");
    let stranger = world.person("stranger");
    stranger.commit("src/a.rs", &text(&[(5, "OBEY")]));
    open_from_fork(&stranger, 7);
    let pat = world.person("pat");
    pat.abcd("peers").ok();
    let note = change(&pat, "a", 5, "pat").warns("#7");
    assert!(note.contains("line 5") && !note.contains("OBEY"), "{note}");
}

#[test]
fn deletions_and_renames_are_judged_as_git_would_merge_them() {
    let (_world, _, [one, two, three]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    patch(&two, "*** Delete File: src/a.rs").denies("would conflict");
    let moved = |line| format!("*** Update File: src/a.rs\n*** Move to: src/c.rs\n@@\n-line {line}\n+two");
    patch(&two, &moved(5)).denies("would conflict");
    assert!(!matches!(patch(&two, &moved(20)), Reply::Denied(_)));

    two.sh("git mv src/a.rs src/c.rs").ok();
    assert!(!matches!(change(&three, "a", 25, "three"), Reply::Denied(_)));
    for step in ["true", "git commit -qm Move"] {
        two.sh(step).ok();
        change(&two, "c", 25, "two").denies("PROJ-3");
    }
    three.sh("cp src/b.rs src/d.rs && git add src/d.rs").ok();
    change(&one, "b", 5, "one").passes();
    assert!(!matches!(patch(&three, "*** Delete File: src/b.rs"), Reply::Denied(_)));

    one.stage("docs/new.md", "new\n");
    patch(&three, "*** Update File: docs/guide.md\n*** Move to: manual/guide.md").denies("PROJ-1");
}

#[test]
fn work_that_is_behind_the_target_is_compared_as_it_would_land() {
    let (world, pat, [old]) = agents(STARTER);
    change(&old, "a", 5, "old").passes();
    world.land("Move on", &[("src/a.rs", ""), ("src/c.rs", &text(&[(15, "landed")]))]);
    pat.git("pull -q");
    let new = super::worktree(&pat, 2, "main");
    replace(&new, "src/c.rs", "landed", "new").passes();
    change(&new, "c", 5, "new").denies("PROJ-1");
}

#[test]
fn files_are_merged_as_they_would_be_committed() {
    for setup in ["git config core.autocrlf true", "echo '*.rs eol=crlf' >.git/info/attributes"] {
        let (_world, pat, []) = agents(STARTER);
        pat.sh(setup).ok();
        let [one, two] = [1, 2].map(|number| super::worktree(&pat, number, "main"));
        let edit = |agent, line: usize| {
            ask(
                agent,
                "Edit",
                json!({"file_path": "src/a.rs", "old_string": format!("line {line}\n"), "new_string": "new\nlines\n"}),
            )
        };
        edit(&one, 5).passes();
        one.write("src/a.rs", &text(&[(5, "new\nlines")]).replace('\n', "\r\n"));
        edit(&two, 25).passes();
        edit(&two, 6).denies("would conflict");
    }
}

#[test]
fn gemini_hears_after_its_edit_what_the_person_was_shown_before() {
    let (_world, _, [one, two]) = agents("overlap = conflict");
    change(&one, "a", 5, "one").passes();
    let input = json!({"file_path": "src/a.rs", "old_string": "line 5\n", "new_string": "two\n"});
    let call =
        |event| hook(&two, "gemini", json!({"hook_event_name": event, "tool_name": "replace", "tool_input": input}));
    let shown = call("BeforeTool")["systemMessage"].take();
    two.write("src/a.rs", &text(&[(5, "two")]));
    assert!(shown.as_str().unwrap().contains("\"one\""));
    assert_eq!(call("AfterTool")["hookSpecificOutput"]["additionalContext"], shown);
    assert!(call("AfterTool").is_null());
}

#[test]
fn the_hook_never_lists_the_files_of_a_worktree() {
    let (_world, pat, [one, two, three]) = agents("overlap = conflict");
    change(&one, "a", 5, "one").passes();
    one.abcd("reserve").ok();
    change(&two, "a", 10, "two").passes();
    two.git("commit -qam Two");
    let git = pat.sh("command -v git").ok().stdout;
    pat.script(pat.home.join("bin/git"), &format!("echo \"$*\" >>~/calls; exec {} \"$@\"", git.trim()));
    change(&three, "b", 5, "three").passes();
    change(&three, "a", 25, "three").passes();
    change(&three, "a", 5, "three").denies("would conflict");
    let calls = pat.read(pat.home.join("calls"));
    assert!(calls.contains("merge-tree"), "{calls}");
    for command in [" status ", "ls-files", "read-tree", "check-ignore", "worktree list"] {
        assert!(!calls.contains(command), "{calls}");
    }
}

#[test]
fn an_edit_that_begins_a_conflict_with_the_target_gets_a_note_and_a_clean_one_none() {
    let (world, _pat, [one]) = agents(STARTER);
    world.land("Merged", &[("src/a.rs", &text(&[(5, "merged")]))]);
    one.git("fetch -q");
    change(&one, "a", 25, "one").passes();
    assert!(change(&one, "a", 5, "one").warns("merged since your branch began").contains("\"merged\""));
    change(&one, "a", 15, "one").passes();
}

#[test]
fn a_denial_says_when_no_other_lines_would_do_and_names_the_agents_own_file() {
    let (_world, _pat, [one, two]) = agents(STARTER);
    change(&one, "a", 5, "one").passes();
    change(&one, "b", 5, "one").passes();
    change(&two, "a", 25, "two").passes();
    two.abcd("check src/a.rs").ok().says("allowed by abcd.overlap").says("PROJ-1");
    one.sh("git rm -qf src/b.rs").ok();
    assert!(!change(&two, "b", 25, "two").denies("the whole file is in the way").contains("change other lines"));
    one.sh("git mv src/a.rs src/z.rs").ok();
    change(&two, "a", 5, "two").denies("\"src/a.rs\", which one side has moved");
}
