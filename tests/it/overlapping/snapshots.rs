//! What a trial merge fetches, which uncommitted files it reads, and what it leaves behind.

use serde_json::{Value, json};

use super::{LINES, editing, publish, with_policy};
use crate::world::Person;

/// Runs `conflicts`, and returns the files that conflict with the default branch.
#[track_caller]
fn conflicts_with_main(person: &Person) -> Value {
    let run = person.abcd("conflicts --json");
    assert!([0, 3].contains(&run.code), "{run:?}");
    let document = run.json();
    let main = document["against"].as_array().unwrap().iter().find(|other| other["kind"] == "default_branch").unwrap();
    assert_ne!(main["result"], "unknown");
    main["conflicts"].clone()
}

#[test]
fn exactly_the_branches_of_the_reservations_are_fetched() {
    let world = with_policy("conflict");
    let ann = editing(&world, "ann", "mine", '9');
    ann.git("config abcd.branches off");
    for (name, branch, file) in [("bob", "fix2", "b"), ("cat", "PROJ-1", "c"), ("dee", "team/fix2", "d")] {
        let person = world.person(name);
        person.git(&format!("switch -qc {branch}"));
        person.write(file, name);
        publish(&person);
    }
    let eve = editing(&world, "eve", "unreserved", '1');
    eve.sh("git commit -qam Other && git push -q origin HEAD:refs/heads/fix/iss-42 HEAD:PROJ-11 HEAD:refs/heads/eve/PROJ-1").ok();
    let document = ann.abcd("conflicts --json").ok().json();
    assert_eq!(crate::fixtures::column(&document["against"], "result"), ["clean"; 4]);
    ann.try_git(&format!("cat-file -e {}", eve.git("rev-parse HEAD"))).exits(1);
}

#[test]
fn a_file_that_the_other_side_does_not_touch_is_not_read() {
    let world = with_policy("conflict");
    publish(&editing(&world, "bob", "PROJ-1", '1'));
    let ann = editing(&world, "ann", "PROJ-2", '9');
    ann.write(".git/info/attributes", "*.bin filter=spy\n");
    ann.git("config filter.spy.clean 'touch ~/read; cat'");
    ann.write("src/large.bin", "large");
    ann.abcd("reserve").ok().says("merge cleanly");
    ann.abcd("conflicts").ok();
    assert!(!ann.home.join("read").exists());
}

#[test]
fn an_uncommitted_rename_is_followed() {
    let world = with_policy("conflict");
    let ann = world.person("ann");
    world.land("Edit", &[("src/a.rs", &LINES.replace('1', "main"))]);
    ann.sh("mv src/a.rs moved.rs").ok();
    assert_eq!(conflicts_with_main(&ann), json!([]));
    ann.write("moved.rs", &LINES.replace('1', "a"));
    assert_ne!(conflicts_with_main(&ann), json!([]));
}

#[test]
#[ignore = "needs git-lfs"]
fn no_copy_of_an_uncommitted_lfs_file_is_kept() {
    let world = with_policy("conflict");
    let ann = world.person("ann");
    ann.sh("git lfs install --skip-repo && git lfs track '*.bin' && echo one | tee a.bin >b.bin").ok();
    ann.sh("git add -A && git commit -qm Large && git push -q --no-verify origin main").ok();
    world.land("Replace", &[("a.bin", "theirs\n")]);
    // Git reads the second file only to find out whether it has changed.
    ann.sh("echo longer >a.bin && echo two >b.bin").ok();
    let stored = || ann.sh("find .git/lfs -type f | sort").ok().stdout;
    let before = stored();
    assert_eq!(conflicts_with_main(&ann), json!(["a.bin"]));
    assert_eq!(stored(), before);
}

#[test]
fn a_staged_change_outside_a_sparse_checkout_is_merged_as_staged() {
    let world = with_policy("conflict");
    let ann = editing(&world, "ann", "mine", '9');
    ann.sh("git add src/a.rs && git sparse-checkout set docs && test ! -e src/a.rs").ok();
    world.land("Far", &[("src/a.rs", &LINES.replace('1', "main"))]);
    assert_eq!(conflicts_with_main(&ann), json!([]));
    world.land("Near", &[("src/a.rs", &LINES.replace('9', "main"))]);
    assert_eq!(conflicts_with_main(&ann), json!(["src/a.rs"]));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_directory_that_has_become_a_symlink_is_merged_as_one() {
    let world = with_policy("conflict");
    let ann = editing(&world, "ann", "mine", '9');
    ann.sh("mv docs ../docs && ln -s ../docs docs").ok();
    world.land("Far", &[("src/a.rs", &LINES.replace('1', "main"))]);
    assert_eq!(conflicts_with_main(&ann), json!([]));
    world.land("Edit the guide", &[("docs/guide.md", "more\n")]);
    assert!(conflicts_with_main(&ann).as_array().unwrap().contains(&json!("docs/guide.md")));
}

#[test]
fn an_uncommitted_edit_of_a_file_whose_name_is_not_utf_8_is_merged() {
    let world = with_policy("conflict");
    let write = |text: &str| format!("echo {text} >\"$(printf 'caf\\351')\"");
    let bob = world.person("bob");
    bob.sh(&format!("{} && git add -A && git commit -qm Add && git push -q", write("one"))).ok();
    let ann = world.person("ann");
    bob.sh(&format!("{} && git commit -qam Edit && git push -q", write("bob"))).ok();
    ann.sh(&write("ann")).ok();
    assert_eq!(conflicts_with_main(&ann), json!(["caf\u{fffd}"]));
}
