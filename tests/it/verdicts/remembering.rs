//! Which merges are made again, and which are remembered.

use super::cases::verdicts;
use crate::in_flight::{pushed, text, world_with};
use crate::world::Person;

/// Whether a command makes any merge.
fn merges(person: &Person, line: &str) -> bool {
    person.with("ABCD_LOG", "debug").abcd(line).stderr.contains("git merge-tree")
}

#[test]
fn asking_again_makes_no_merge_until_something_that_matters_changes() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "theirs", 5);
    let pat = world.person("pat");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert!(merges(&pat, "conflicts"));
    pat.write("unrelated", "new\n");
    // The first `reserve` shows the lines, which are never remembered.
    assert!(merges(&pat, "reserve"));
    assert!(["conflicts", "conflicts --all", "reserve"].iter().all(|line| !merges(&pat, line)));
    assert_eq!(verdicts(&pat), ["theirs conflict"]);
    pat.abcd("conflicts --diff").exits(3).says("yours | pat");
    assert_eq!(pat.sh("grep -rl 'line 4' .git/abcd").stdout, "");

    // The new content has the same size, and may well have the same time.
    pat.write("src/a.rs", &text(&[(9, "pat")]));
    assert_eq!(verdicts(&pat), ["theirs clean"]);
    quinn.commit("src/a.rs", &text(&[(9, "quinn")]));
    quinn.git("push -q");
    assert_eq!(verdicts(&pat), ["theirs conflict"]);

    let real_git = pat.sh("command -v git").ok().stdout;
    let newer = format!("[ \"$1\" != version ] || exec echo \"$({0} version).1\"\nexec {0} \"$@\"", real_git.trim());
    pat.script(pat.home.join("bin/git"), &newer);
    assert!(merges(&pat, "conflicts"));
}

#[test]
fn a_merge_that_failed_is_tried_again_and_a_damaged_store_is_ignored() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 5);
    let pat = world.person("pat");
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    let real_git = pat.sh("command -v git").ok().stdout;
    pat.script(
        pat.home.join("bin/git"),
        &format!("[ \"$1\" != merge-tree ] || exit 128\nexec {} \"$@\"", real_git.trim()),
    );
    assert_eq!(verdicts(&pat), ["theirs unknown"]);
    pat.sh("rm ~/bin/git").ok();
    assert_eq!(verdicts(&pat), ["theirs conflict"]);
    pat.sh("for file in .git/abcd/verdicts-v1/*; do echo '{' >$file; done").ok();
    assert_eq!(verdicts(&pat), ["theirs conflict"]);
}

#[test]
fn the_store_keeps_only_the_newest_files() {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 5);
    let pat = world.person("pat");
    pat.sh("mkdir -p .git/abcd/verdicts-v1 && cd .git/abcd/verdicts-v1 && touch -t 202001010000 $(seq 600)").ok();
    pat.write("src/a.rs", &text(&[(5, "pat")]));
    assert!(merges(&pat, "conflicts") && !merges(&pat, "conflicts"));
    assert_eq!(pat.sh("ls .git/abcd/verdicts-v1").ok().stdout.lines().count(), 500);
}
