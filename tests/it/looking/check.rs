//! `git abcd check`.

use crate::fixtures::*;
use crate::world::{OTHER_COPY, Person, World};

/// Ann, who has seen that Bob holds `src/a.rs`, `docs` and `new file.md`.
fn ann() -> (World, Person) {
    let world = World::new();
    world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs", "docs", "new file.md"], 0, 120);
    let ann = world.person("ann");
    ann.abcd("peers").ok();
    (world, ann)
}

/// The paths that are reported as held, with the exit code checked against them.
#[track_caller]
fn held(person: &Person, arguments: &str) -> Vec<String> {
    let run = person.abcd(&format!("check --json {arguments}"));
    let paths = sorted(column(&run.json()["overlaps"], "path"));
    run.exits(if paths.is_empty() { 0 } else { 3 });
    paths
}

#[test]
fn it_names_who_holds_a_path_from_the_disk_alone() {
    let (_world, ann) = ann();
    ann.on_connection("");
    let run = ann.abcd("check src/b.rs docs/guide.md").exits(3).says("last fetched").says("hint:");
    run.says("\"docs/guide.md\" overlaps \"docs\", which is reserved for iss-1 by bob until").never_says("b.rs");
    ann.abcd("check src/b.rs src/a.rs.bak").ok().says("checked 2 paths, and found no reservation");
    assert!(ann.connections().is_empty());
}

#[test]
fn paths_are_read_as_people_type_them() {
    let (_world, ann) = ann();
    let absolute = ann.dir.join("src/a.rs");
    for typed in ["a.rs", "./a.rs", "../src//a.rs", ":/src/a.rs", "src/a.rs", absolute.to_str().unwrap()] {
        assert_eq!(held(&ann.at("src"), typed), ["src/a.rs"], "{typed}");
    }
    assert_eq!(held(&ann, "src/ DOCS/new.md 'new file.md'"), ["DOCS/new.md", "new file.md", "src"]);
    assert_eq!(held(&ann.at("src"), "."), ["src"]);
    ann.abcd("check 'src/*.rs'").ok().says("not a pattern");
}

#[test]
fn the_root_stands_for_every_path() {
    let (world, ann) = ann();
    for (dir, typed) in [(".", "."), ("src", ".."), ("src", ":/")] {
        assert_eq!(held(&ann.at(dir), typed), ["docs", "new file.md", "src/a.rs"]);
    }
    ann.abcd("check . /etc/passwd").exits(2).says("outside the checkout");
    world.hold("iss-1", "bob", OTHER_COPY, &["docs"], -300, -180);
    ann.git("fetch");
    ann.abcd("check .").ok().says("nobody else has reserved any path").never_says("0 paths");
}

#[test]
fn bad_arguments_are_exit_2() {
    let (_world, ann) = ann();
    ann.abcd("check ../elsewhere").exits(2).says("outside");
    for arguments in ["", "''", "--staged --changed", "--staged src"] {
        ann.abcd(&format!("check {arguments}")).exits(2).says("hint:");
    }
}

#[test]
fn only_what_another_copy_still_holds_counts() {
    let world = World::new();
    world.hold("iss-1", "ann", OTHER_COPY, &["other-copy"], 0, 120);
    world.hold("iss-2", "bob", OTHER_COPY, &["in-grace"], -121, -1);
    world.hold("iss-3", "bob", OTHER_COPY, &["lapsed"], -126, -6);
    world.hold("iss-4", "bob", OTHER_COPY, &["closed"], -5, 120);
    world.hold("iss-5", "bob", OTHER_COPY, &["generated"], 0, 120);
    world.forge("iss-6", &tombstone("iss-6", "bob", OTHER_COPY, 0, ""), 0);
    world.land("Fixes #4", &[(".gitattributes", "generated linguist-generated\n")]);
    let ann = world.person("ann");
    ann.abcd("reserve iss-7 --footprint mine").ok();
    assert_eq!(held(&ann, "other-copy in-grace lapsed closed generated src/a.rs mine"), ["in-grace", "other-copy"]);
}

#[test]
fn a_copy_that_has_fetched_nothing_does_not_call_a_path_free() {
    let (world, _) = ann();
    let cy = world.person_with("cy", "--single-branch");
    cy.abcd("check src/a.rs").ok().says("nothing has been fetched").never_says("nobody");
    assert!(cy.abcd("check src/a.rs --json").json()["view"]["fetched_at"].is_null());
}

#[test]
fn staged_in_a_pre_commit_hook_judges_the_commit_that_is_being_made() {
    let (_world, ann) = ann();
    ann.script(".git/hooks/pre-commit", "exec git abcd check --staged");
    ann.git("worktree add -q ../side");
    for person in [ann.at("src"), ann.at("../side/src")] {
        person.write("a.rs", "mine\n");
        person.write("b.rs", "mine\n");
        // Each of these two makes an index of its own.
        person.try_git("commit -am Both").exits(1).says("\"src/a.rs\" is reserved for iss-1 by bob");
        person.git("add a.rs");
        person.git("commit -m One b.rs");
        person.try_git("commit -m Other").exits(1).says("by bob");
    }
}

#[test]
fn both_sides_of_a_rename_and_a_deletion_count() {
    let (_world, ann) = ann();
    ann.sh("git config diff.relative true; git mv src/a.rs src/c.rs; git mv src/b.rs 'new file.md'; git rm -qr docs")
        .ok();
    let expected = ["docs/guide.md", "new file.md", "src/a.rs"];
    assert_eq!([held(&ann.at("src"), "--staged"), held(&ann.at("src"), "--changed")], [expected; 2]);
    ann.git("commit -m Move");
    assert_eq!((held(&ann, "--staged"), held(&ann, "--changed")), (Vec::new(), sorted(expected)));
}

#[test]
fn changed_is_this_work_and_not_what_the_default_branch_brought() {
    let (world, ann) = ann();
    ann.commit("docs/committed.md", "mine\n");
    world.land("Theirs", &[("docs/guide.md", "theirs\n")]);
    ann.git("pull -q --no-rebase --no-edit");
    ann.write("src/a.rs", "unsaved\n");
    ann.write("docs/deep/untracked.md", "mine\n");
    assert_eq!(held(&ann, "--changed"), ["docs/committed.md", "docs/deep/untracked.md", "src/a.rs"]);
}

#[test]
fn a_merge_in_progress_counts_for_what_it_changes_from_both_sides() {
    let (world, ann) = ann();
    ann.commit("src/b.rs", "mine\n");
    world.land("Theirs", &[("src/b.rs", "theirs\n"), ("src/a.rs", "theirs\n"), ("docs/guide.md", "theirs\n")]);
    ann.try_git("pull -q --no-rebase").exits(1);
    ann.write("src/b.rs", "ours\n");
    ann.git("add -A");
    assert!(held(&ann, "--staged").is_empty() && held(&ann, "--changed").is_empty());
    ann.write("src/a.rs", "mine too\n");
    assert_eq!((held(&ann, "--staged"), held(&ann, "--changed")), (Vec::new(), sorted(["src/a.rs"])));
    ann.git("add -A");
    assert_eq!(held(&ann, "--staged"), ["src/a.rs"]);
}

#[test]
fn it_works_before_the_first_commit() {
    let world = World::empty("");
    let ann = world.person("ann");
    world.hold("iss-1", "bob", OTHER_COPY, &["a.rs"], 0, 120);
    ann.sh("git fetch -q; touch a.rs; git add a.rs").ok();
    assert_eq!([held(&ann, "--staged"), held(&ann, "--changed")], [["a.rs"]; 2]);
}

#[test]
fn a_path_held_by_your_other_worktree_is_yours_to_take_over() {
    let (_world, ann) = ann();
    ann.abcd("reserve iss-2 --footprint src/b.rs").ok();
    ann.git("worktree add -q ../other");
    let other = ann.at("../other");
    other.abcd("check src").exits(3).says("talk to them");
    other.abcd("check src/b.rs").exits(3).says("`git abcd reserve iss-2 --take-over`");
    other.abcd("reserve iss-2 --take-over").ok();
    other.abcd("check src/b.rs").ok();
}

#[test]
#[ignore = "needs GNU time"]
fn twenty_thousand_overlaps_take_little_memory() {
    let world = World::new();
    let held = Vec::from_iter((0..60).map(|n| format!("some/other/directory/{n}")).chain(["vendor".to_owned()]));
    world.hold("iss-1", "bob", OTHER_COPY, &Vec::from_iter(held.iter().map(String::as_str)), 0, 60);
    let ann = world.person("ann");
    (0..20_000).for_each(|n| ann.write(format!("vendor/{}/file{n}.rs", n % 20), "x"));
    let run = ann.run("time", &["-f", "%M", crate::world::ABCD, "check", "--changed", "--json"]).exits(3);
    let kilobytes: usize = run.stderr.lines().last().unwrap().parse().unwrap();
    assert!(kilobytes < 60 * 1024, "{kilobytes} kB");
    let overlaps = &run.json()["overlaps"];
    assert_eq!(overlaps.as_array().unwrap().len(), 20_000);
    assert_eq!(overlaps[19_999]["reservation"]["footprint"], serde_json::json!(held));
}
