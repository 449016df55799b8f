//! `git abcd conflicts`.

use super::{LINES, editing, publish, with_policy};
use crate::world::{OTHER_COPY, Person, claim_message};

/// A line for each entry: its branch, its result, and its files.
#[track_caller]
fn found(person: &Person, flags: &str, exit: i32) -> Vec<String> {
    let document = person.abcd(&format!("conflicts --json {flags}")).exits(exit).json();
    let line = |other: &serde_json::Value| {
        ["branch", "result", "conflicts", "clean"].map(|key| other[key].to_string().replace('"', "")).join(" ")
    };
    crate::fixtures::sorted(document["against"].as_array().unwrap().iter().map(line))
}

#[test]
fn it_tries_unsaved_work_against_holds_worktrees_and_the_default_branch_and_leaves_no_trace() {
    let world = with_policy("warn");
    let pat = world.person_with("pat", "--single-branch");
    publish(&editing(&world, "quinn", "PROJ-2", '1'));
    publish(&editing(&world, "ray", "PROJ-3", '9'));
    editing(&world, "sam", "PROJ-4", '5').abcd("reserve").ok();
    world.land("Theirs", &[("src/b.rs", "theirs\n")]);
    pat.sh("git worktree add -q -b agent ../agent && echo agent >../agent/new && echo pat >new").ok();
    pat.write("src/a.rs", &LINES.replace('1', "pat"));
    pat.write("src/b.rs", "pat\n");
    let state =
        || pat.sh("cksum .git/index .git/worktrees/*/index; git for-each-ref | grep -v origin/; cat src/* new").stdout;
    let before = state();
    pat.on_connection("");
    let expected = [
        "PROJ-2 conflict [src/a.rs] []",
        "PROJ-3 clean [] [src/a.rs]",
        "PROJ-4 unknown [] []",
        "agent conflict [new] []",
        "main conflict [src/b.rs] []",
    ];
    assert_eq!(found(&pat, "", 3), expected);
    assert_eq!(found(&pat, "--offline", 3), expected);
    assert_eq!((pat.connections().len(), state()), (3, before));
    pat.sh("! git cat-file -e $(git hash-object new)").ok();
    pat.abcd("conflicts").exits(3).says("PROJ-2 by quinn, on \"PROJ-2\"").says("conflicts in \"src/a.rs\"");
}

#[test]
fn it_agrees_with_git_merge() {
    let edit = "echo 10 >>src/a.rs";
    for (theirs, ours) in [
        ("git mv src/a.rs src/c.rs", edit),
        ("git mv src/a.rs c.rs", "mv src/a.rs d.rs"),
        ("git rm -q src/a.rs", edit),
        ("git rm -q src/a.rs", "rm src/a.rs"),
        ("printf '\\0a' >pic", "printf '\\0b' >pic"),
        ("git mv src lib", "echo x >src/new.rs"),
        ("echo x >src/new.rs", "mv src lib"),
        ("echo x >thing", "mkdir thing && echo x >thing/x"),
        (edit, "rm src/a.rs && mkdir src/a.rs && echo x >src/a.rs/x"),
    ] {
        let world = with_policy("warn");
        let (quinn, pat) = (world.person("quinn"), world.person("pat"));
        quinn.sh(&format!("git switch -qc PROJ-1 && {theirs}")).ok();
        publish(&quinn);
        pat.sh(ours).ok();
        let said = pat.abcd("conflicts").code;
        let merged = pat.sh("git add -A && git commit -qm Ours && git fetch -q && git merge -q origin/PROJ-1").code;
        assert_eq!(said, if merged == 0 { 0 } else { 3 }, "{theirs}; {ours}");
    }
}

#[test]
fn it_runs_no_merge_driver() {
    let world = with_policy("warn");
    world.land("Mark", &[(".gitattributes", "*.rs merge=mine\n")]);
    publish(&editing(&world, "quinn", "PROJ-2", '1'));
    let pat = editing(&world, "pat", "PROJ-1", '1');
    pat.git("config merge.mine.driver 'touch ~/ran'");
    pat.abcd("conflicts").exits(3);
    pat.sh("test ! -e ~/ran").ok();
}

#[test]
fn what_is_unpublished_is_unknown_and_an_expired_branch_counts_in_a_shallow_clone_too() {
    let world = with_policy("warn");
    let (quinn, ray) = (editing(&world, "quinn", "old", '1'), world.person("ray"));
    quinn.sh("git commit -qam Work && git push -q origin HEAD").ok();
    let lapsed = claim_message("PROJ-2", "quinn", OTHER_COPY, &["src/a.rs"], -200, -100);
    world.forge("PROJ-2", &lapsed.replace("Assisted-by", "Abcd-Branch: old\nAssisted-by"), -200);
    ray.sh("git switch -qc PROJ-3 && echo x >other && git abcd reserve --add src/a.rs").ok();
    publish(&ray);
    world.land("Meanwhile", &[("docs/guide.md", "more\n")]);
    let (pat, shallow) = (editing(&world, "pat", "PROJ-1", '1'), world.person_with("shallow", "--depth 1"));
    assert_eq!(found(&pat, "", 3), ["PROJ-3 unknown [] []", "main clean [] []", "old conflict [src/a.rs] []"]);
    shallow.write("src/a.rs", "shallow\n");
    assert_eq!(found(&shallow, "", 3), found(&pat, "", 3));
}

#[test]
fn only_the_branches_that_meet_ours_are_merged() {
    let world = with_policy("warn");
    publish(&editing(&world, "quinn", "PROJ-2", '9'));
    for n in 3..6 {
        let person = world.person(&format!("user{n}"));
        person.sh(&format!("git switch -qc PROJ-{n} && echo x >src/{n}.rs")).ok();
        publish(&person);
    }
    let log = editing(&world, "pat", "PROJ-1", '1').with("ABCD_LOG", "debug").abcd("conflicts").ok().stderr;
    assert_eq!(log.matches("git merge-tree").count(), 1, "{log}");
}

#[test]
fn an_unresolved_merge_still_conflicts_and_a_file_in_a_directorys_way_keeps_its_name() {
    let world = with_policy("warn");
    let (quinn, pat) = (editing(&world, "quinn", "PROJ-2", '1'), editing(&world, "pat", "PROJ-1", '1'));
    quinn.write("thing", "x\n");
    publish(&quinn);
    pat.write("thing/x", "x\n");
    assert_eq!(found(&pat, "", 3)[0], "PROJ-2 conflict [src/a.rs,thing] []");
    pat.sh("rm -r thing && git commit -qam Mine && git fetch -q && ! git merge -q origin/PROJ-2").ok();
    assert!(found(&pat, "", 3)[0].starts_with("PROJ-2 conflict [src/a.rs]"));
}

#[test]
fn a_bare_clone_that_is_named_dot_git_is_no_worktree() {
    let world = with_policy("warn");
    let pat = world.person("pat").at("..");
    pat.git(&format!("clone -q --bare {} project/.git", world.url()));
    pat.at("project").git("worktree add -q -b one one main");
    assert_eq!(found(&pat.at("project/one"), "", 0), ["main clean [] []"]);
}
