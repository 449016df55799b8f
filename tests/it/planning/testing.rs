//! `plan --test`: who is blamed, how many runs that takes, whose code is run, and where.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use super::{branch, planned};
use crate::fixtures::{alone, column, hooked, is_running, noted};
use crate::in_flight::{open_from_fork, pushed, text, world_with};
use crate::world::{ABCD, Person, Run, World};

/// Notes where it runs, and fails if a file in `uses` names something that a file in `removed` does.
const CHECK: &str = r#"pwd >> ~/runs
for name in $(cat uses/* 2>/dev/null); do
  if cat removed/* 2>/dev/null | grep -qx "$name"; then echo "loading"; echo "cannot import $name"; exit 1; fi
done"#;
const TEST: &str = "--test 'sh check.sh'";

fn project() -> (World, Person) {
    let world = world_with("");
    world.land("Check", &[("check.sh", CHECK), ("db/0001_init.sql", "1\n"), (".gitignore", "build\n")]);
    let pat = world.person("pat");
    (world, pat)
}

/// Returns the directory of each run since this was last asked.
fn runs(person: &Person) -> Vec<String> {
    person.sh("touch ~/runs && cat ~/runs && rm ~/runs").ok().stdout.lines().map(str::to_owned).collect()
}

#[test]
fn ten_branches_take_few_runs_and_asking_again_takes_none() {
    let (_world, pat) = project();
    for (name, path, content) in [
        ("retry", "src/a.rs", text(&[(5, "retry")]).as_str()),
        ("rename", "removed/1", "load\n"),
        ("users", "db/0002_users.sql", "u\n"),
        ("old-caller", "uses/2", "save\n"),
        ("docs", "docs.md", "d\n"),
        ("big", "src/a.rs", &text(&[(5, "big")])),
        ("new-caller", "uses/1", "load\n"),
        ("orders", "db/0002_orders.sql", "o\n"),
        ("logging", "log.md", "l\n"),
        ("cleanup", "removed/2", "save\n"),
    ] {
        branch(&pat, name, "main", &[(path, content)]);
    }
    let expected = "retry rename users old-caller docs logging | big conflict retry | new-caller test rename \
                    | orders number users | cleanup test old-caller";
    assert_eq!(planned(&pat, TEST), expected);
    let mut places = runs(&pat);
    assert!(places.len() <= 23, "{} runs", places.len());
    places.dedup();
    assert_eq!(places.len(), 1);

    let again = pat.abcd(&format!("plan {TEST}")).exits(3);
    again.says(r#"passes alone, and fails with "rename": cannot import load"#).says("| loading").says("--fresh");
    let plan = pat.abcd(&format!("plan {TEST} --json")).json();
    assert_eq!(pat.read(plan["later"][1]["log"].as_str().unwrap()), "loading\ncannot import load\n");
    assert!(runs(&pat).is_empty());

    for (name, most_runs) in [("docs", 1), ("new-caller", 4)] {
        pat.git(&format!("switch -q {name}"));
        pat.commit(&format!("more-{name}"), "more\n");
        assert_eq!(planned(&pat, TEST), expected);
        assert!(runs(&pat).len() <= most_runs, "{name}");
    }
}

#[test]
fn when_all_is_well_there_is_one_run_in_a_private_checkout_that_keeps_its_build() {
    let (world, _) = project();
    let pat = hooked(&world, "ann");
    branch(&pat, "one", "main", &[("one", "1\n")]);
    branch(&pat, "two", "main", &[("two", "2\n")]);
    pat.git("tag v1");
    let test = "--test 'sh check.sh && test -f one -a -f two -a ! -f litter && git describe --tags origin/main && \
                echo x >> build && cp build ~/built && touch litter && echo spoiled > one'";
    pat.abcd(&format!("plan {test}")).ok().says("run 1: ").says("passes on the result");
    let [place] = &runs(&pat)[..] else { panic!() };
    assert!(!pat.git("worktree list").contains(place.as_str()));
    assert_eq!(planned(&pat, &format!("{test} --fresh")), "one two");
    assert_eq!((runs(&pat), pat.sh("cat ~/built").stdout), (vec![place.clone()], "x\nx\n".to_owned()));
    pat.abcd("uninstall").ok().says("plan --test");
    assert!(!pat.has(place));
}

#[test]
fn nobody_is_blamed_for_the_target_or_for_chance_and_no_pair_for_one_branch() {
    let (world, pat) = project();
    branch(&pat, "one", "main", &[("one", "1\n")]);
    branch(&pat, "broken", "main", &[("removed/1", "x\n"), ("uses/1", "x\n")]);
    branch(&pat, "above", "broken", &[("above", "1\n")]);
    branch(&pat, "two", "main", &[("two", "2\n")]);
    assert_eq!(planned(&pat, TEST), "one two | broken test | above test broken");

    let flaky = "plan one two --test 'test -f ~/failed || ! touch ~/failed'";
    pat.abcd(flaky).ok().says("it is flaky");
    world.land("Break", &[("removed/2", "y\n"), ("uses/2", "y\n")]);
    pat.abcd(&format!("plan one two {TEST}")).exits(1).says(r#"fails on "main" by itself"#).says("cannot import y");
    assert_eq!(pat.abcd(&format!("plan one two {TEST} --json")).json()["targets"][0]["test"]["result"], "target_fails");
}

#[test]
fn the_command_is_typed_or_the_persons_own() {
    let world = world_with("preflight = touch ~/ran");
    let pat = world.person("pat");
    branch(&pat, "one", "main", &[("one", "1\n")]);
    pat.abcd("plan --test").exits(2).says("has no command");
    pat.abcd("plan --test ''").exits(2);
    pat.git("config abcd.preflight 'pwd >> ~/runs'");
    pat.abcd("plan").ok();
    assert!(runs(&pat).is_empty());
    pat.abcd("plan --test").ok();
    assert_eq!(runs(&pat).len(), 1);
    pat.sh("test ! -e ~/ran").ok();
}

#[test]
fn only_what_was_made_in_this_clone_runs_unasked_and_a_forks_code_never_meets_the_kept_checkout() {
    let (world, pat) = project();
    pat.sh("git worktree add -q ../w -b mine && cd ../w && echo 1 > mine && git add . && git commit -qm Mine").ok();
    world.land("Moved on", &[("moved", "1\n")]);
    pat.sh("cd ../w && git pull -q --rebase origin main && git commit -q --amend -m Own && git worktree remove .").ok();
    pushed(&world, "bob", "theirs", 5);
    // The stranger writes in the person's name, and the person rebases that.
    let eve = world.person("eve").with("GIT_AUTHOR_EMAIL", &pat.git("log -1 --format=%ae mine"));
    eve.with("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z").commit("evil", "1\n");
    open_from_fork(&eve, 7);
    world.land("Moved again", &[("moved", "2\n")]);
    pat.sh("git pull -q && git branch -q theirs origin/theirs && git fetch -q origin refs/pull/7/head:review").ok();
    pat.sh("git rebase -q main review && git switch -q main").ok();

    let test = "--test 'sh check.sh; ls > ~/seen'";
    let plan = pat.abcd(&format!("plan {test} --json")).ok().json();
    assert_eq!(column(&plan["skipped"], "branch"), ["review", "theirs"]);
    assert_eq!(column(&plan["skipped"], "reason"), ["fork", "colleague"]);
    assert_eq!(planned(&pat, &format!("--all --pull-requests {test}")), "mine theirs");
    pat.sh("! grep evil ~/seen").ok();
    let kept = runs(&pat).pop().unwrap();

    assert_eq!(planned(&pat, &format!("review {test}")), "review");
    let [place] = &runs(&pat)[..] else { panic!() };
    assert!(!pat.has(place) && pat.has(&kept) && !pat.at(&kept).has("evil"));
}

#[test]
fn ctrl_c_ends_the_command_with_its_children_and_keeps_what_was_learned() {
    let (_world, pat) = project();
    branch(&pat, "rename", "main", &[("removed/1", "load\n")]);
    branch(&pat, "caller", "main", &[("uses/1", "load\n")]);
    let test = "sh check.sh && if test ! -f ~/child; then sleep 600 & echo $! > ~/child; sleep 600; fi";
    let child = pat.command(ABCD, &["plan", "--test", test]).process_group(0).spawn().unwrap();
    let sleeper = noted(&pat, "child");
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    Run::of(child).exits(-1);
    assert!(!is_running(sleeper));
    assert_eq!(runs(&pat).len(), 2);
    assert_eq!(planned(&pat, &format!("--test '{test}'")), "rename | caller test rename");
    assert_eq!(runs(&pat).len(), 4);
}

#[test]
fn a_submodule_is_there_at_the_merged_commit_even_if_that_was_never_pushed() {
    let (world, pat) = alone();
    pat.git(&format!("-c protocol.file.allow=always submodule -q add {} lib", world.url()));
    pat.sh("git commit -qm Library && git push -q").ok();
    branch(&pat, "one", "main", &[("one", "1\n")]);
    assert_eq!(planned(&pat, "--test 'test -d lib/src'"), "one");
    pat.sh("git switch -qc two && cd lib && echo 2 > two && git add . && git commit -qm Two && cd .. && git commit -qam Two").ok();
    assert_eq!(planned(&pat, "--test 'test -f one -a -f lib/two'"), "one two");
}

#[test]
#[ignore = "needs git-lfs"]
fn large_files_have_their_content() {
    let (_world, pat) = alone();
    pat.sh("git lfs install --local && git lfs track '*.bin' && git add . && git commit -qm Track").ok();
    branch(&pat, "one", "main", &[("one.bin", "the content\n")]);
    assert_eq!(planned(&pat, "--test 'grep -q content one.bin'"), "one");
}
