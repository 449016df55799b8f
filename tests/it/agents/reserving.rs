//! The edit hook under `abcd.edits = reserve`.

use super::{edit, footprint, patch, reserving};
use crate::fixtures::user_settings;
use crate::world::{OTHER_COPY, time};

#[test]
fn each_edit_joins_the_branchs_hold_and_a_held_file_costs_no_connection() {
    let (world, pat) = reserving();
    pat.write(".git/info/exclude", "*.log\n");
    edit(&pat, "src/b.rs").passes();
    patch(&pat, "*** Update File: README.md\n*** Move to: docs/new.md").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "README.md src/b.rs");
    pat.on_connection("");
    for path in ["src/b.rs", "README.md", "out.log", "/etc/hosts"] {
        edit(&pat, path).passes();
    }
    assert_eq!(pat.connections(), [""; 0]);
    assert_eq!(pat.git("status --porcelain"), "");
}

#[test]
fn the_remote_decides_whatever_the_disk_says() {
    let (world, pat) = reserving();
    world.hold("iss-3", "quinn", OTHER_COPY, &["src/b.rs"], -1, 60);
    let before = world.refs();
    patch(&pat, "*** Delete File: README.md\n*** Delete File: src/b.rs").denies("iss-3");
    assert_eq!(world.refs(), before);
    world.origin.git("branch -D abcd-reserved/iss-1");
    edit(&pat, "src/a.rs").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "src/a.rs");
}

#[test]
fn a_hold_is_renewed_once_half_of_it_is_spent_and_revived_once_it_has_lapsed() {
    let (world, pat) = reserving();
    edit(&pat, "src/b.rs").passes();
    for (claimed, expires) in [(-70, 50), (-200, -80)] {
        let old = world.hold("PROJ-2", "pat", &pat.copy_key(), &["src/b.rs"], claimed, expires);
        pat.sh(&format!("git fetch -q && for f in .git/abcd-state/confirmed/*; do echo {old} >$f; done")).ok();
        edit(&pat, "src/b.rs").passes();
        assert!(crate::fixtures::expiry(&world, "PROJ-2") > time(110));
    }
}

#[test]
fn parallel_edits_all_end_up_in_the_hold() {
    let (world, pat) = reserving();
    pat.on_connection("sleep 0.2");
    let paths = Vec::from_iter(('c'..='j').map(|name| format!("{name}.rs")));
    paths.iter().for_each(|path| pat.stage(path, ""));
    std::thread::scope(|scope| {
        for path in &paths {
            scope.spawn(|| edit(&pat, path).passes());
        }
    });
    assert_eq!(footprint(&world, "PROJ-2"), paths.join(" "));
    assert!(pat.connections().iter().filter(|kind| *kind == "receive").count() < paths.len());
}

#[test]
fn a_file_that_was_dropped_comes_back_when_it_is_edited() {
    let (world, pat) = reserving();
    pat.sh("git abcd reserve --add src/b.rs README.md && git abcd reserve --drop src/b.rs").ok();
    edit(&pat, "src/b.rs").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "README.md src/b.rs");
}

#[test]
fn two_worktrees_of_one_person_cannot_both_have_a_file() {
    let (_world, pat) = reserving();
    pat.git("worktree add -q -b PROJ-3 ../second");
    edit(&pat, "../second/src/b.rs").passes();
    edit(&pat, "src/b.rs").denies("PROJ-3");
}

#[test]
fn without_install_it_only_checks() {
    let (world, pat) = reserving();
    pat.abcd("uninstall").ok();
    pat.on_connection("");
    edit(&pat, "src/b.rs").warns("`git abcd install` has been run");
    edit(&pat, "src/a.rs").denies("iss-1");
    assert_eq!((pat.connections().len(), world.tip("PROJ-2")), (0, None));
    // Where a manager has the hooks, `install` changes nothing and still counts.
    pat.git("config core.hooksPath .husky/_");
    pat.abcd("install").ok();
    edit(&pat, "src/b.rs").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "src/b.rs");
}

#[test]
fn a_silent_remote_is_waited_for_once_and_its_edits_are_reserved_later() {
    let (world, pat) = reserving();
    pat.on_connection("[ -e ~/mended ] || exec sleep 600");
    edit(&pat, "src/b.rs").warns("was cut short");
    assert_eq!(pat.connections().len(), 1);
    edit(&pat, "README.md").warns("edits do not wait for it again");
    edit(&pat, "src/a.rs").denies("iss-1");
    assert_eq!(pat.connections().len(), 0);
    pat.sh("touch ~/mended && git abcd peers").ok();
    pat.stage("c.rs", "");
    edit(&pat, "c.rs").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "README.md c.rs src/b.rs");
}

#[test]
fn the_pause_after_a_failure_ends_by_itself() {
    let (world, pat) = reserving();
    super::age_view(&pat, 20);
    pat.write(".git/abcd/failed-at", &time(-6));
    edit(&pat, "src/b.rs").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "src/b.rs");
}

#[test]
fn a_held_lock_only_warns() {
    let (_world, pat) = reserving();
    let lock = std::fs::File::open(pat.dir.join(".git/abcd/view.lock")).unwrap();
    lock.lock().unwrap();
    edit(&pat, "src/b.rs").warns("view.lock is locked");
}

#[test]
fn only_another_copys_hold_on_the_file_denies() {
    let (world, pat) = reserving();
    world.origin.script("hooks/pre-receive", "echo no leave >&2; exit 1");
    edit(&pat, "src/b.rs").warns("no leave");
    world.origin.sh("rm hooks/pre-receive").ok();

    world.hold("iss-9", "pat", OTHER_COPY, &["other"], -1, 60);
    user_settings(&pat, r#"{"reservation": {"max_live": 1}}"#);
    edit(&pat, "src/b.rs").warns("the limit is 1");
    user_settings(&pat, "{}");

    pat.git("config user.email pat@example.com");
    pat.script(pat.home.join("bin/gh"), "exit 1");
    edit(&pat, "src/b.rs").warns("your name is not known");
    edit(&pat, "src/a.rs").denies("iss-1");

    world.hold("PROJ-2", "quinn", OTHER_COPY, &["elsewhere"], -1, 60);
    pat.git("fetch -q");
    edit(&pat, "src/b.rs").warns(r#"PROJ-2 is reserved by "quinn""#);
    edit(&pat, "src/b.rs").passes();
}

#[test]
fn an_overlap_that_the_policy_allows_is_reserved_with_one_warning() {
    let (world, pat) = reserving();
    pat.git("config abcd.overlap warn");
    assert_eq!(edit(&pat, "src/a.rs").warns("an overlap was allowed").matches("iss-1").count(), 1);
    assert_eq!(footprint(&world, "PROJ-2"), "src/a.rs");
    edit(&pat, "src/a.rs").passes();
}

#[test]
fn a_file_that_was_taken_while_its_edit_could_not_be_reserved_is_named() {
    let (world, pat) = reserving();
    pat.on_connection("[ -e ~/mended ] || exit 1");
    edit(&pat, "src/b.rs").warns("could not reserve");
    world.hold("iss-3", "quinn", OTHER_COPY, &["src/b.rs"], -1, 60);
    pat.sh("touch ~/mended && git fetch -q").ok();
    assert!(edit(&pat, "README.md").warns("edited earlier is not").contains("iss-3"));
    assert_eq!(footprint(&world, "PROJ-2"), "README.md");
}

#[test]
fn waiting_too_long_for_a_local_lock_does_not_pause_reserving() {
    let (world, pat) = reserving();
    let lock = std::fs::File::open(pat.dir.join(".git/abcd/view.lock")).unwrap();
    lock.lock().unwrap();
    edit(&pat, "src/b.rs").warns("view.lock");
    drop(lock);
    edit(&pat, "README.md").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "README.md src/b.rs");
}

#[test]
fn a_file_that_another_hook_is_about_to_deny_is_not_called_edited() {
    let (world, pat) = reserving();
    world.hold("iss-2", "quinn", crate::world::OTHER_COPY, &["README.md"], -5, 115);
    // The file that a hook leaves while it waits for its turn.
    let waiting = |is_undecided: bool| {
        let at = crate::world::time(0);
        let wanted = serde_json::json!({"branch": "PROJ-2-work", "at": at, "files": ["README.md"], "is_undecided": is_undecided});
        pat.write(".git/abcd-edits/1.json", &wanted.to_string());
    };
    waiting(true);
    edit(&pat, "src/b.rs").passes();
    waiting(false);
    edit(&pat, "docs/guide.md").warns("edited earlier");
}

#[test]
fn an_edit_and_a_drop_at_the_same_time_both_take_effect() {
    let (world, pat) = reserving();
    pat.sh("echo x | tee README.md >c.rs && git add -A && git abcd reserve && touch ~/hang").ok();
    pat.on_connection(&format!("[ $N != 1 ] || {}", crate::fixtures::HANG));
    std::thread::scope(|scope| {
        let editing = scope.spawn(|| edit(&pat, "src/b.rs"));
        crate::fixtures::noted(&pat, "hung");
        let mut dropping = pat.start("reserve --drop README.md");
        let mut line = String::new();
        std::io::BufRead::read_line(&mut std::io::BufReader::new(dropping.stderr.as_mut().unwrap()), &mut line)
            .unwrap();
        assert!(line.contains("waiting for"), "{line}");
        pat.sh("rm ~/hang").ok();
        editing.join().unwrap().passes();
        crate::world::Run::of(dropping).ok();
    });
    assert_eq!(footprint(&world, "PROJ-2"), "c.rs src/b.rs");
    let notes: serde_json::Value = serde_json::from_str(&pat.read(".git/abcd-state/work/PROJ-2")).unwrap();
    assert_eq!(
        (&notes["found"], &notes["dropped"]),
        (&serde_json::json!(["c.rs", "src/b.rs"]), &serde_json::json!(["README.md"]))
    );
}

#[test]
fn a_new_file_is_not_published_until_git_tracks_it_but_a_reserved_path_is_still_denied() {
    let (world, pat) = reserving();
    pat.git("worktree add -q -b PROJ-3 ../second");
    let second = pat.at("../second");
    for agent in [&pat, &second] {
        edit(agent, "PLAN.md").passes();
    }
    assert_eq!((world.tip("PROJ-2"), world.tip("PROJ-3")), (None, None));

    // This clone has not fetched that reservation yet.
    world.hold("iss-7", "quinn", OTHER_COPY, &["src/new.rs"], 0, 60);
    edit(&pat, "src/new.rs").denies("iss-7");

    pat.write("PLAN.md", "a plan\n");
    pat.on_connection("");
    edit(&pat, "PLAN.md").passes();
    assert_eq!(pat.connections(), [""; 0]);
    pat.git("add PLAN.md");
    edit(&pat, "PLAN.md").passes();
    assert_eq!(footprint(&world, "PROJ-2"), "PLAN.md");
}
