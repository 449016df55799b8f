//! `git abcd conflicts` against branches in flight, with `--diff` and `--all`, and the warning from `reserve`.

use serde_json::{Value, json};

use super::{entry, names, pushed, text, world_with};
use crate::fixtures::sorted;
use crate::world::{Person, World};

/// Makes a new clone on a new branch, with one line of `src/a.rs` changed and not committed.
fn editing(world: &World, line: usize) -> Person {
    let pat = world.person("pat");
    pat.git("switch -qc mine");
    pat.write("src/a.rs", &text(&[(line, "pat")]));
    pat
}

/// Runs `conflicts --all`, and describes each pair in a line.
#[track_caller]
fn all_pairs(person: &Person, exit: i32) -> Vec<String> {
    let document = person.abcd("conflicts --all --json").exits(exit).json();
    let line = |pair: &Value| {
        let between = sorted(pair["between"].as_array().unwrap().iter().map(|name| name.as_str().unwrap())).join(" ");
        format!("{between} {} {}", pair["result"], pair["conflicts"]).replace('"', "")
    };
    sorted(document["pairs"].as_array().unwrap().iter().map(line))
}

#[test]
fn an_unreserved_branch_that_conflicts_is_found_and_one_that_only_overlaps_is_clean() {
    let world = world_with("");
    let pat = editing(&world, 5);
    pushed(&world, "quinn", "collides", 5);
    pushed(&world, "ray", "overlaps", 25);
    let document = pat.abcd("conflicts --json").exits(3).json();
    assert_eq!(entry(&document, "collides")["conflicts"], json!(["src/a.rs"]));
    assert_eq!(entry(&document, "overlaps")["result"], "clean");
    assert_eq!(document["against"].as_array().unwrap().len(), 1);
    pat.abcd("reserve")
        .ok()
        .says(r#"conflict with "collides" by "quinn", in "src/a.rs" line 5"#)
        .never_says("overlaps");
    pat.write("src/a.rs", &text(&[(15, "pat")]));
    assert_eq!(pat.abcd("reserve").ok().stderr, "");
    pat.abcd("conflicts --offline").ok();
}

#[test]
fn diff_shows_both_versions_at_my_own_line_number() {
    let world = world_with("");
    let pat = editing(&world, 12);
    world.land("Prepend", &[("src/a.rs", &format!("new\nnew\n{}", text(&[])))]);
    let quinn = world.person("quinn");
    quinn.commit("src/a.rs", &format!("new\nnew\n{}", text(&[(12, "quinn")])));
    quinn.git("push -q origin HEAD:refs/heads/theirs");
    let lines = ["line 12:", "| line 11", "yours | pat", "theirs | quinn", "| line 13"];
    lines.into_iter().fold(pat.abcd("conflicts --diff").exits(3), |run, line| run.says(line)).never_says("line 20");
    let found = entry(&pat.abcd("conflicts --diff --json").exits(3).json(), "theirs");
    assert_eq!((&found["lines"][0]["ours"], &found["lines"][0]["theirs"]), (&json!(["pat"]), &json!(["quinn"])));
    pat.abcd("conflicts").exits(3).never_says("theirs | quinn");
}

#[test]
fn being_behind_the_target_is_not_a_conflict_and_the_result_says_who_must_rebase() {
    let world = world_with("overlap = conflict");
    let quinn = pushed(&world, "quinn", "behind", 5);
    world.land("Same line", &[("src/a.rs", &text(&[(5, "main")]))]);
    let pat = world.person("pat");
    pat.git("switch -qc mine");
    pat.write("src/b.rs", &text(&[(1, "pat")]));
    assert_eq!(entry(&pat.abcd("conflicts --json").ok().json(), "behind")["result"], "clean");

    pat.write("src/a.rs", &text(&[(5, "main"), (25, "pat")]));
    let found = entry(&pat.abcd("conflicts --json").ok().json(), "behind");
    assert_eq!(found["result"], "clean");
    assert_eq!(found["needs_rebase"], json!([{"branch": "behind", "files": ["src/a.rs"]}]));
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert_eq!(entry(&pat.abcd("conflicts --json").ok().json(), "behind")["why_unknown"], "needs_rebase");
    pat.abcd("conflicts").ok().says("\"behind\" needs to rebase");

    // A reservation gets the same explanation, from both sides.
    quinn.abcd("reserve").ok();
    pat.abcd("conflicts").ok().says("\"behind\" needs to rebase");
    pat.abcd("reserve").exits(3).says("their work needs to rebase");
    pat.sh("git commit -qam Mine && git push -q origin HEAD").ok();
    quinn.abcd("conflicts").exits(3).says("your work needs to rebase");

    // One file that really conflicts makes the pair a conflict.
    quinn.commit("src/b.rs", &text(&[(1, "quinn")]));
    quinn.git("push -q");
    assert_eq!(all_pairs(&pat, 3), ["behind mine conflict [src/b.rs]"]);
}

#[test]
fn a_conflict_is_found_in_a_file_that_the_target_has_renamed_since() {
    let world = world_with("");
    pushed(&world, "quinn", "old-name", 5);
    world.land("Rename", &[("src/a.rs", ""), ("lib/c.rs", &text(&[]))]);
    let pat = world.person("pat");
    pat.write("lib/c.rs", &text(&[(5, "pat")]));
    assert_eq!(entry(&pat.abcd("conflicts --json").exits(3).json(), "old-name")["conflicts"], json!(["lib/c.rs"]));
}

#[test]
fn my_own_branch_and_its_stack_are_not_my_rivals_but_a_sibling_is() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "bottom", 5);
    let pat = world.person("pat");
    pat.git("switch -qc top origin/bottom --no-track");
    pat.commit("src/a.rs", &text(&[(5, "pat")]));
    pat.git("push -q origin HEAD");
    pat.write("src/a.rs", &text(&[(5, "pat again")]));
    assert_eq!(names(&pat, "conflicts"), [""; 0]);

    quinn.git("switch -qc sibling");
    quinn.commit("src/a.rs", &text(&[(5, "sibling")]));
    quinn.git("push -q origin HEAD");
    assert_eq!(entry(&pat.abcd("conflicts --json").exits(3).json(), "sibling")["conflicts"], json!(["src/a.rs"]));
    assert_eq!(all_pairs(&pat, 3), ["sibling top conflict [src/a.rs]"]);

    // The bottom of the stack gets a review fix in the same line.
    quinn.git("push -q origin sibling:bottom :sibling");
    assert_eq!(entry(&pat.abcd("conflicts --json").exits(3).json(), "bottom")["conflicts"], json!(["src/a.rs"]));
    assert_eq!(all_pairs(&quinn, 3), ["bottom top conflict [src/a.rs]", "sibling top conflict [src/a.rs]"]);
}

#[test]
fn what_the_remote_has_of_my_stack_from_before_a_rebase_is_not_my_rival() {
    let world = world_with("");
    let pat = pushed(&world, "pat", "bottom", 5);
    pat.write("src/a.rs", &text(&[(5, "amended")]));
    pat.sh("git commit -qa --amend -m Amended && git switch -qc top").ok();
    pat.commit("src/b.rs", "top\n");
    assert_eq!(names(&pat, "conflicts"), [""; 0]);
}

#[test]
fn all_lists_every_pair_and_exits_3_only_for_a_conflict() {
    let world = world_with("");
    pushed(&world, "ann", "a", 5);
    pushed(&world, "bob", "b", 25).abcd("reserve").ok();
    let pat = world.person("pat");
    assert_eq!(all_pairs(&pat, 0), ["a b clean []"]);
    pushed(&world, "cat", "c", 5);
    assert_eq!(all_pairs(&pat, 3), ["a b clean []", "a c conflict [src/a.rs]", "b c clean []"]);
    pat.abcd("conflicts --all --diff").exits(3).says("| ann").says("| cat").says("1 in conflict").never_says("bob");
    pat.git("config abcd.branches off");
    pat.abcd("conflicts --all").exits(2).says("abcd.branches is off");
}

#[test]
fn a_conflict_in_a_shared_file_shows_in_conflicts_and_nowhere_else() {
    let world = world_with("");
    world.land("Share", &[(".gitattributes", "a.rs abcd-shared\n")]);
    pushed(&world, "quinn", "theirs", 5);
    let pat = editing(&world, 5);
    assert_eq!(entry(&pat.abcd("conflicts --json").exits(3).json(), "theirs")["conflicts"], json!(["src/a.rs"]));
    assert_eq!(pat.abcd("reserve").ok().stderr, "");
}

#[test]
fn a_reserved_branch_is_tried_once() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 5).abcd("reserve").ok();
    let pat = editing(&world, 5);
    let document = pat.abcd("conflicts --json").exits(3).json();
    assert_eq!((&document["against"][0]["branch"], &document["branches"]), (&json!("theirs"), &json!([])));
    pat.abcd("reserve").exits(3).never_says("your changes to");
}
