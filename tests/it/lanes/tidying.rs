//! Ending a lane loses no commit and no unsaved work.

use super::{Lane, one_lane};
use crate::world::{Person, World};

#[test]
fn unsaved_work_keeps_the_worktree_until_it_is_settled() {
    let (world, pat, lane) = one_lane();
    lane.land();
    lane.merge(&world);
    lane.inside.write("notes", "unsaved\n");
    pat.abcd("implement step").ok().says("kept the worktree").says("\"notes\" is not committed");
    assert!(world.is_released("iss-1"));
    assert_eq!(lane.inside.read("notes"), "unsaved\n");
    lane.inside.git("clean -qf");
    pat.abcd("implement step").ok();
    lane.assert_gone(&pat);
}

#[test]
fn commits_on_a_detached_head_keep_the_worktree() {
    let (_world, pat, lane) = one_lane();
    lane.inside.git("switch -q --detach HEAD^");
    lane.inside.commit("src/a.rs", "adrift\n");
    let head = lane.head();
    pat.abcd("build iss-1 --release").ok().says("kept the worktree").says("not on its branch");
    assert_eq!(lane.head(), head);
}

#[test]
fn submodules_keep_the_worktree_and_the_way_to_remove_it_is_given() {
    let (world, pat, lane) = one_lane();
    lane.inside.git(&format!("-c protocol.file.allow=always submodule -q add {} vendor", world.url()));
    lane.inside.git("commit -qm Vendor");
    lane.inside.at("vendor").sh("git switch -qc own && git commit -q --allow-empty -m Own && git switch -q -").ok();
    lane.land();
    lane.merge(&world);
    let stepped = pat.abcd("implement step").ok().says("submodules may have commits");
    assert_eq!(lane.inside.read("vendor/src/a.rs"), "a\n");
    pat.sh(stepped.stderr.split('`').nth(1).unwrap()).ok();
    pat.abcd("implement step").ok();
    lane.assert_gone(&pat);
}

#[test]
fn commits_made_after_publishing_keep_the_branch() {
    for end in [Lane::merge, Lane::squash] {
        let (world, pat, lane) = one_lane();
        lane.land();
        lane.inside.commit("src/b.rs", "afterthought\n");
        let head = lane.head();
        end(&lane, &world);
        pat.abcd("implement step").ok().says("commits that origin lacks");
        assert_eq!(lane.tip_in(&pat), head);
        assert!(world.is_released("iss-1") && !lane.inside.dir.exists());
    }
}

#[test]
fn a_squash_merge_is_recognised_without_a_forge_a_ledger_or_closing_words() {
    let world = World::new();
    let pat = world.person("pat");
    let lane = Lane::worked(&pat, "iss-1 --footprint src");
    lane.land();
    world.land("Meanwhile", &[("docs/guide.md", "newer\n")]);
    pat.abcd("implement step").ok().says("waiting for");
    lane.squash(&world);
    pat.abcd("implement step").ok().says("was merged");
    assert!(world.is_released("iss-1"));
    lane.assert_gone(&pat);
}

#[test]
fn a_lane_that_changes_no_file_is_not_taken_for_squashed() {
    let world = World::new();
    let pat = world.person("pat");
    Lane::open(&pat, "iss-1 --footprint src").land();
    world.land("Meanwhile", &[("docs/guide.md", "newer\n")]);
    pat.abcd("implement step").ok().says("waiting for");
}

#[test]
fn releasing_deletes_the_branch_only_if_origin_has_its_commits_now() {
    for deleted_on_origin in [true, false] {
        let (world, pat, lane) = one_lane();
        lane.land();
        let head = lane.head();
        if deleted_on_origin {
            world.origin.git(&format!("branch -D {}", lane.branch));
        }
        pat.abcd("build iss-1 --release").ok();
        assert_eq!(lane.tip_in(&pat) + &lane.tip_in(&world.origin), head);
    }
}

#[test]
fn a_branch_that_is_checked_out_elsewhere_is_neither_moved_nor_deleted() {
    let (_world, pat, lane) = one_lane();
    let head = lane.head();
    pat.git(&format!("worktree remove {}", lane.inside.dir.display()));
    pat.git(&format!("switch -q {}", lane.branch));
    pat.write("src/a.rs", "unsaved\n");
    pat.abcd("implement step --land").exits(2).says("is checked out in ~/repo");
    pat.abcd("build iss-1 --release").ok().says("kept the branch");
    assert_eq!((pat.git("rev-parse HEAD"), pat.git("status --porcelain")), (head, "M src/a.rs".to_owned()));
}

#[test]
fn a_directory_that_is_no_longer_a_worktree_is_never_emptied() {
    let (_world, pat, lane) = one_lane();
    lane.inside.sh("rm .git; echo unsaved >notes").ok();
    pat.abcd("build iss-1").exits(2).says("no longer a worktree");
    pat.abcd("build iss-1 --release").ok().says("kept the worktree");
    assert_eq!(lane.inside.read("notes"), "unsaved\n");
}

#[test]
fn somebody_left_in_a_removed_worktree_is_told_the_way_back() {
    let (world, pat, lane) = one_lane();
    lane.land();
    lane.inside.abcd("implement step").ok().never_says("this directory");
    lane.merge(&world);
    lane.inside.abcd("implement step").ok().says("this directory was removed with the lane; go back to ~/repo");
    lane.assert_gone(&pat);
}

#[test]
fn uninstall_names_the_lanes_that_it_leaves() {
    let (_world, pat, _lane) = one_lane();
    pat.abcd("install").ok();
    pat.abcd("uninstall").ok().says("the lane for iss-1 stays; `git abcd build iss-1 --release` closes it");
}

#[test]
fn an_edit_that_git_was_told_not_to_watch_keeps_the_worktree() {
    let (_world, pat, lane) = one_lane();
    lane.inside.sh("git update-index --assume-unchanged src/b.rs && echo mine >src/b.rs").ok();
    pat.abcd("build iss-1 --release").ok().says("kept the worktree").says("not to watch \"src/b.rs\"");
    assert_eq!(lane.inside.read("src/b.rs"), "mine\n");
}

#[test]
fn what_an_earlier_cleanup_left_behind_does_not_stop_the_next() {
    let (_world, pat, lane) = one_lane();
    let run = lane.inside.dir.file_name().unwrap().to_str().unwrap();
    lane.inside.write(format!("../.{run}.removed/file"), "left\n");
    pat.abcd("build iss-1 --release").ok().never_says("kept the worktree");
    assert!(!lane.inside.dir.exists() && !lane.inside.dir.with_file_name(format!(".{run}.removed")).exists());
}

#[test]
fn a_submodule_that_is_not_checked_out_keeps_the_worktree_beside_one_that_is() {
    let (world, pat, lane) = one_lane();
    for name in ["one", "two"] {
        lane.inside.git(&format!("-c protocol.file.allow=always submodule -q add {} {name}", world.url()));
    }
    lane.inside
        .sh("git commit -qm Vendor && git -C two commit -q --allow-empty -m Mine && git submodule -q deinit -f two")
        .ok();
    pat.abcd("build iss-1 --release").ok().says("submodules may have commits");
}

/// Opens a lane in a repository that ignores `data`, `target` and `node_modules`.
fn lane_with_ignored_directories() -> (World, Person, Lane) {
    let world = World::new();
    world.land("Ignore", &[(".gitignore", "data\ntarget\nnode_modules\n")]);
    let pat = world.person("pat");
    let lane = Lane::open(&pat, "iss-1 --footprint src");
    (world, pat, lane)
}

#[test]
fn ignored_files_are_set_aside_for_a_week_and_only_caches_are_deleted() {
    let (_world, pat, lane) = lane_with_ignored_directories();
    for path in ["data/results.csv", "src/data/CACHEDIR.TAG", "target/debug/app", "src/node_modules/x/index.js"] {
        lane.inside.write(path, "content\n");
    }
    lane.inside.write(".abcd/.work.local/NEXT.md", "notes\n");
    lane.inside.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    let all = pat.at(pat.home.join(".abcd.noindex/set-aside"));
    let days_ago = |days| format!("old.{}", (chrono::Utc::now() - chrono::TimeDelta::days(days)).timestamp_millis());
    let (expired, recent) = (days_ago(8), days_ago(6));
    [&expired, &recent].iter().for_each(|dir| all.write(format!("{dir}/file"), "x"));

    let closed = pat.abcd("build iss-1 --release").ok();
    lane.assert_gone(&pat);
    let said = closed.stdout + &closed.stderr;
    let saved = all.at(said.split("set-aside/").nth(1).unwrap().split(',').next().unwrap());
    assert_eq!(
        saved.sh("find . -type f | sort").stdout,
        "./.abcd/.work.local/NEXT.md\n./data/results.csv\n./src/data/CACHEDIR.TAG\n"
    );
    assert!(!all.has(expired) && all.has(recent));
}

#[test]
fn a_repository_in_an_ignored_directory_or_too_much_to_set_aside_keeps_the_worktree() {
    for (script, why) in [
        ("git worktree add -q data/side", "\"data/side\" is a repository"),
        ("git init -q node_modules/patched", "\"node_modules/patched\" is a repository"),
        ("git init -q --bare data/notes.git", "\"data/notes.git\" is a repository"),
        ("dd if=/dev/zero of=data/sparse bs=1 count=1 seek=1100000000", "more than 1 GiB"),
    ] {
        let (_world, pat, lane) = lane_with_ignored_directories();
        lane.inside.write("data/results.csv", "1\n");
        lane.inside.sh(script).ok();
        pat.abcd("build iss-1 --release").ok().says("kept the worktree").says(why);
        assert!(lane.inside.has("data/results.csv"));
    }
}
