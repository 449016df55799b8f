//! Pairs of work on which commands have disagreed, or have said "clean" of a conflict.

use serde_json::{Value, json};

use crate::agents::edit_in;
use crate::fixtures::{DAY, sorted};
use crate::in_flight::{pushed, text, world_with};
use crate::world::{Person, time};

/// Runs `conflicts`, and describes each entry but the target in a few words, such as `theirs conflict`.
#[track_caller]
pub fn verdicts(person: &Person) -> Vec<String> {
    let run = person.abcd("conflicts --json");
    let document = run.json();
    let entries = ["against", "branches"].into_iter().flat_map(|key| document[key].as_array().unwrap());
    let describe = |entry: &Value| {
        let name = entry["name"].as_str().or(entry["branch"].as_str()).unwrap();
        format!("{name} {}", entry["result"].as_str().unwrap())
    };
    sorted(entries.filter(|entry| entry["kind"] != "default_branch").map(describe))
}

#[test]
fn a_file_that_is_added_to_a_moved_or_split_directory_is_a_conflict_everywhere() {
    for change in ["git mv src lib", "mkdir x y && git mv src/a.rs x && git mv src/b.rs y"] {
        let world = world_with("");
        world.land("Different", &[("src/b.rs", "b\n")]);
        let (pat, quinn) = (world.person("pat"), world.person("quinn"));
        pat.sh(&format!("git switch -qc moves && {change} && git commit -qm Move && git push -q origin HEAD")).ok();
        quinn.git("switch -qc adds");
        quinn.commit("src/new.rs", "new\n");
        quinn.git("push -q origin HEAD");
        for (person, other) in [(&pat, "adds"), (&quinn, "moves")] {
            assert_eq!(verdicts(person), [format!("{other} conflict")], "{change}");
            person.abcd("reserve").ok().says(&format!("conflict with \"{other}\""));
            person.abcd("release").ok();
            person.abcd("check --range origin/main...HEAD").ok().says("conflicts with this work");
        }
        quinn.abcd("check src/other.rs").ok().says("\"moves\"");
    }
}

#[test]
fn an_old_checkout_of_a_colleagues_branch_does_not_hide_their_new_commit() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "theirs", 25);
    let pat = world.person("pat");
    pat.git("worktree add -q ../review theirs");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert_eq!(verdicts(&pat), ["theirs clean"]);
    quinn.commit("src/a.rs", &text(&[(5, "quinn"), (25, "quinn")]));
    quinn.git("push -q");
    assert_eq!(verdicts(&pat), ["theirs conflict"]);

    // The old checkout has changes of its own, and they are compared with the new commit too.
    let review = pat.at("../review");
    review.write("src/b.rs", "review\n");
    assert_eq!(verdicts(&pat), ["theirs conflict"]);
    pat.git("checkout -q .");
    review.write("src/a.rs", &text(&[(5, "review"), (25, "quinn")]));
    assert_eq!(verdicts(&review), ["main clean", "theirs conflict"]);
}

#[test]
fn a_branch_is_mine_because_of_its_commits_and_not_its_name() {
    let world = world_with("");
    let pat = world.person("pat");
    let quinn = pushed(&world, "quinn", "fix-tests", 5);
    pat.git("switch -qc fix-tests");
    pat.commit("src/a.rs", &text(&[(5, "pat")]));
    assert_eq!(verdicts(&pat), ["fix-tests conflict"]);
    pat.abcd("reserve").ok().says("conflict with \"fix-tests\" by \"quinn\"");
    pat.abcd("peers").ok().says("pushed");
    pat.abcd("release").ok();

    for rewrite in ["git commit -qa --amend -m Other", "git reset -q --soft HEAD~ && git commit -qam Other"] {
        quinn.write("src/a.rs", &text(&[(5, rewrite)]));
        quinn.sh(rewrite).ok();
        assert_eq!(verdicts(&quinn), [""; 0], "{rewrite}");
    }
    quinn.git("push -q origin HEAD:refs/heads/copy");
    quinn.sh("echo more >src/a.rs && git commit -qa --amend --no-edit").ok();
    assert_eq!(verdicts(&quinn), [""; 0]);
}

#[test]
fn my_branch_is_still_mine_after_i_have_rebased_it_on_another_computer() {
    let world = world_with("");
    let first = pushed(&world, "pat", "mine", 5);
    let second = world.person("pat.2");
    second.git("switch -q mine");
    second.write("src/a.rs", &text(&[(5, "amended")]));
    second.sh("git commit -qa --amend --no-edit && git push -qf").ok();
    assert_eq!(verdicts(&first), [""; 0]);
}

#[test]
fn two_of_my_worktrees_conflict_although_nothing_is_pushed() {
    let world = world_with("");
    let pat = world.person("pat");
    for name in ["one", "two"] {
        pat.git(&format!("worktree add -q -b {name} ../{name}"));
        pat.at(format!("../{name}")).write("src/a.rs", &text(&[(5, name)]));
    }
    let document = pat.abcd("conflicts --all --json").exits(3).json();
    let [pair] = &document["pairs"].as_array().unwrap()[..] else { panic!("{document}") };
    assert_eq!((&pair["between"], &pair["conflicts"]), (&json!(["one", "two"]), &json!(["src/a.rs"])));
    pat.abcd("conflicts --all").exits(3).says("2 pieces of work").says("\"two\" in the worktree");
    pat.abcd("check src/a.rs").ok().says("\"one\" in the worktree");
    edit_in(&pat.at("../one"), "session", "src/a.rs").warns("now conflict");

    // Once it is pushed and reserved too, it is still one piece of work.
    pat.at("../two").sh("git commit -qam Two && git push -q origin HEAD && git abcd reserve").ok();
    assert_eq!(verdicts(&pat.at("../one")), ["main clean", "two conflict"]);
    pat.abcd("conflicts --all").exits(3).says("2 pieces of work");
}

#[test]
fn whoever_takes_the_new_name_of_a_reserved_file_is_told_whose_work_it_is() {
    for (reserved, is_pushed) in [("src/a.rs", false), ("src/a.rs", true), ("src", false)] {
        let world = world_with("");
        let quinn = world.person("quinn");
        quinn.git("switch -qc PROJ-1");
        quinn.abcd(&format!("reserve PROJ-1 --footprint {reserved}")).ok();
        if is_pushed {
            quinn.commit("src/a.rs", &text(&[(5, "quinn")]));
            quinn.git("push -q origin HEAD");
        }
        world.land("Rename", &[("src/a.rs", ""), ("src/b.rs", ""), ("lib/c.rs", &text(&[(30, "main")]))]);
        let pat = world.person("pat");
        let told = format!("\"lib/c.rs\" was moved from \"{reserved}\", which is reserved for PROJ-1 by quinn");
        pat.abcd("check lib/c.rs").ok().says(&told);
        pat.abcd("check docs/guide.md").ok().never_says("PROJ-1");
        pat.abcd("reserve PROJ-2 --footprint lib/c.rs").ok().says(&told);
        if is_pushed {
            edit_in(&pat, "session", "lib/c.rs").warns("PROJ-1");
        }
    }
}

#[test]
fn work_for_different_targets_never_conflicts() {
    let world = world_with("overlap = conflict");
    let quinn = world.person("quinn");
    quinn.git("switch -qc release/1.0");
    quinn.commit("VERSION", "1.0\n");
    quinn.git("switch -qc hotfix");
    quinn.commit("src/a.rs", &text(&[(5, "hotfix")]));
    quinn.git("push -q origin release/1.0 hotfix");
    let pat = pushed(&world, "pat", "feature", 5);
    assert_eq!((verdicts(&pat), verdicts(&quinn)), (vec!["hotfix clean".into()], vec!["feature clean".into()]));
    pat.abcd("conflicts").ok().says("it is for another target branch");
    pat.abcd("conflicts --all").ok();
    assert_eq!(quinn.abcd("reserve").ok().stderr, "");
    pat.abcd("reserve").ok().says("merge cleanly");
}

#[test]
fn older_branches_are_counted_and_named_unless_they_are_merged() {
    let world = world_with("");
    let long_ago = time(-21 * DAY);
    let quinn = world.person("quinn").with("GIT_COMMITTER_DATE", &long_ago);
    quinn.commit("merged", "merged\n");
    quinn.git("push -q origin HEAD HEAD:refs/heads/merged");
    quinn.commit("src/a.rs", "old\n");
    quinn.git("push -q origin HEAD:refs/heads/forgotten");
    let pat = world.person("pat");
    for line in ["peers", "", "conflicts", "conflicts --all", "check src"] {
        pat.abcd(line).ok().says("1 older branch was not checked (\"forgotten\")").never_says("no unmerged");
        let document = pat.abcd(&format!("{line} --json")).ok().json();
        assert_eq!((&document["older_branches"], &document["not_checked"]), (&json!(1), &json!(["forgotten"])));
    }
    world.person_with("shallow", "--depth 1").abcd("conflicts").ok().says("\"forgotten\"");

    // A reservation makes a branch count, however old it is.
    quinn.sh("git switch -qc forgotten && git abcd reserve").ok();
    pat.write("src/a.rs", "pat\n");
    pat.abcd("conflicts").exits(3).never_says("not checked");
}

#[test]
fn a_blobless_clone_fetches_what_it_needs_and_says_so_when_it_may_not() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 5);
    let pat = world.person_with("pat", "--filter=blob:none");
    pat.git("switch -qc mine");
    pat.commit("src/a.rs", &text(&[(5, "pat")]));
    pat.on_connection("");
    pat.abcd("conflicts --offline").ok().says("unknown");
    pat.abcd("check --range origin/main...HEAD")
        .ok()
        .says("could not tell whether this work conflicts with \"theirs\"");
    assert_eq!(pat.connections().len(), 0);
    assert_eq!(verdicts(&pat), ["theirs conflict"]);
    assert_eq!(pat.connections().len(), 2);
}

#[test]
fn conflicts_fails_if_the_branches_cannot_be_fetched() {
    let world = world_with("");
    let clones = [world.person("pat"), world.person_with("shallow", "--depth 1")];
    let blob = pushed(&world, "quinn", "broken", 1).git("rev-parse HEAD:src/a.rs");
    std::fs::remove_file(world.origin.dir.join("objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    for person in clones {
        for line in ["conflicts", "conflicts --all"] {
            person.abcd(line).exits(2).says("could not be fetched").never_says("clean");
        }
    }
}

#[test]
fn a_file_in_which_the_other_side_is_behind_is_judged_place_by_place() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "behind", 5);
    quinn.commit("src/a.rs", &text(&[(5, "quinn"), (15, "quinn")]));
    quinn.git("push -q");
    world.land("Same line", &[("src/a.rs", &text(&[(5, "main")]))]);
    let pat = world.person("pat");
    for (changes, result, exit) in [
        ([(25, "pat"), (5, "main")], "clean", 0),
        ([(15, "pat"), (5, "main")], "conflict", 3),
        ([(25, "pat"), (5, "pat")], "unknown", 0),
        ([(15, "pat"), (5, "pat")], "conflict", 3),
    ] {
        pat.write("src/a.rs", &text(&changes));
        assert_eq!(verdicts(&pat), [format!("behind {result}")], "{changes:?}");
        pat.abcd("conflicts").exits(exit).says("\"behind\" needs to rebase");
    }
    pat.abcd("conflicts --diff").exits(3).says("line 15:").says("theirs | quinn").never_says("line 5:");
}

#[test]
fn nobodys_settings_change_a_verdict_and_the_targets_attributes_do() {
    let world = world_with("");
    let quinn = world.person("quinn");
    quinn.sh("git switch -qc moves && git mv src lib && git commit -qm Move && git push -q origin HEAD").ok();
    pushed(&world, "ray", "edits", 5);
    let pat = world.person("pat").with("GIT_CONFIG_PARAMETERS", "'merge.directoryrenames'='false'");
    pat.sh("git config --global merge.default union && git config merge.renames false").ok();
    pat.write(".git/info/attributes", "* merge=union\n");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert_eq!(verdicts(&pat), ["edits conflict", "moves clean"]);
    world.land("Union", &[(".gitattributes", "a.rs merge=union\n")]);
    assert_eq!(verdicts(&pat)[0], "edits clean");
    pat.write("src/new.rs", "new\n");
    assert_eq!(verdicts(&pat)[1], "moves conflict");
}

#[test]
fn a_hotfix_keeps_the_target_that_it_was_started_from() {
    let world = world_with("");
    world.origin.git("branch release/1.0 main");
    let pat = world.person("pat");
    pat.git("switch -qc early origin/release/1.0");
    pat.commit("src/a.rs", &text(&[(5, "pat")]));
    pat.git("push -qu origin HEAD");
    let quinn = world.person("quinn");
    quinn.git("switch -q release/1.0");
    quinn.commit("VERSION", "1.0\n");
    quinn.git("switch -qc late");
    quinn.commit("src/a.rs", &text(&[(5, "quinn")]));
    quinn.git("push -q origin release/1.0 late");
    assert_eq!(verdicts(&pat), ["late conflict"]);
    pat.abcd("reserve").ok();
    assert_eq!(verdicts(&quinn), ["early conflict"]);
}

#[test]
fn what_i_have_pushed_stays_in_flight_until_something_takes_its_place() {
    let split_off = "git branch -q part && git push -q origin part :mine && git commit -q --allow-empty -m More && \
                     git rebase -q --onto origin/main part mine";
    for (script, name) in [("git reset -q --hard origin/main", "mine"), (split_off, "part")] {
        let world = world_with("");
        pushed(&world, "quinn", "theirs", 5);
        let pat = pushed(&world, "pat", "mine", 5);
        pat.sh(script).ok();
        pat.abcd("conflicts --all").exits(3).says(&format!("\"{name}\""));
    }
}

#[test]
fn what_i_have_pushed_from_another_computer_is_my_work_here_too() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 5);
    let pat = pushed(&world, "pat", "mine", 25);
    let laptop = world.person("pat.2");
    laptop.git("switch -q mine");
    laptop.commit("src/a.rs", &text(&[(5, "pat"), (25, "pat")]));
    laptop.git("push -q");
    assert_eq!(verdicts(&pat), ["theirs conflict"]);
    pat.abcd("conflicts --all").exits(3).says("2 pieces of work");
}

#[test]
fn a_merge_or_a_rebase_that_has_stopped_does_not_change_the_verdicts() {
    for command in ["merge", "rebase"] {
        let world = world_with("");
        pushed(&world, "quinn", "collides", 25);
        let pat = pushed(&world, "pat", "mine", 5);
        pat.commit("src/a.rs", &text(&[(5, "pat"), (25, "pat")]));
        world.land("Meanwhile", &[("src/a.rs", &text(&[(5, "main")])), ("src/b.rs", "main\n")]);
        let ray = world.person("ray");
        ray.commit("src/b.rs", "ray\n");
        ray.git("push -q origin HEAD:refs/heads/elsewhere");
        assert_eq!(verdicts(&pat), ["collides conflict", "elsewhere clean"]);
        pat.try_git(&format!("{command} origin/main")).exits(1);
        assert_eq!(verdicts(&pat), ["collides conflict", "elsewhere clean"], "{command}");
    }
}

#[test]
fn a_worktree_for_reviewing_a_branch_is_not_more_work() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 5);
    let pat = pushed(&world, "pat", "mine", 5);
    pat.git("worktree add -q --detach ../review origin/theirs");
    pat.abcd("conflicts --all").exits(3).says("2 pieces of work");
}

#[test]
fn a_push_is_judged_by_its_commits_and_not_by_the_disk() {
    let world = world_with("reserveOnPush = true");
    pushed(&world, "quinn", "theirs", 5);
    let pat = crate::fixtures::hooked(&world, "pat");
    pat.git("switch -qc mine");
    pat.commit("src/a.rs", &text(&[(5, "pat")]));
    pat.write("src/a.rs", &text(&[]));
    pat.try_git("push origin HEAD").ok().says("conflict with \"theirs\"");
}

#[test]
fn a_small_clone_says_that_it_has_not_looked_at_the_other_branches() {
    let world = world_with("");
    let pat = world.person_with("pat", "--depth 1");
    for line in ["", "check src", "conflicts --offline"] {
        pat.abcd(line).ok().says("other people's branches were not checked");
    }
    pat.abcd("peers").ok().never_says("not checked");
    pat.abcd("check src").ok().never_says("not checked");
}
