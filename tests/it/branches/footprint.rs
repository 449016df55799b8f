//! The footprint of a hold that follows its branch.

use super::{on_branch, paths, record, reserve};
use crate::fixtures::refused;
use crate::world::{OTHER_COPY, World};

#[test]
fn it_is_every_changed_path_but_the_untracked_ones() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "topic");
    pat.sh("git mv docs/guide.md docs/manual.md && git commit -q -m Rename && echo x >>src/a.rs && echo x >staged")
        .ok();
    pat.sh(
        "echo x >'bad\\name' && git add . && echo x >untracked && echo x >ignored && echo ignored >.git/info/exclude",
    )
    .ok();
    let run = pat.at("src").abcd("reserve --json").ok().says("is not reserved: the path contains a backslash");
    assert_eq!(paths(&run.json()["footprint"]), "docs/guide.md docs/manual.md src/a.rs staged");
    run.says("left out \"untracked\", which git does not track; to reserve a new file, `git add` it");
    pat.abcd("reserve --changed --add untracked").ok().never_says("left out");

    pat.sh("git rm -qf bad*").ok();
    pat.on_connection("");
    let renewed = reserve(&pat, "");
    assert_eq!((paths(&renewed["added"]).as_str(), pat.connections()), ("", vec!["receive".to_owned()]));
    pat.write("src/b.rs", "mine");
    pat.abcd("reserve").ok().says("added: \"src/b.rs\"").says("reserved in all: 6 paths");
    assert_eq!(pat.connections(), ["receive", "upload"]);
}

#[test]
fn a_dropped_path_stays_dropped_until_it_is_added() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    refused(&world, &pat, "reserve --drop a", 2).says("not reserved");
    pat.sh("echo x >a && echo x >b && git add -A").ok();
    assert_eq!(paths(&reserve(&pat, "--add docs")["footprint"]), "docs");
    reserve(&pat, "");
    assert_eq!(paths(&reserve(&pat, "--drop a")["dropped"]), "a");
    assert_eq!(paths(&reserve(&pat, "")["footprint"]), "b docs");
    refused(&world, &pat, "reserve --drop docs/guide.md", 2).says("part of \"docs\"");
    assert_eq!(paths(&reserve(&pat, "PROJ-1 --add a")["footprint"]), "a b docs");
    pat.abcd("reserve PROJ-1 --footprint b").ok().says("the work has changed \"a\", which is no longer reserved");
    assert_eq!(paths(&reserve(&pat, "")["footprint"]), "b");
    refused(&world, &pat, "reserve PROJ-2", 2).says("needs a list of the files");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn the_free_paths_are_taken_and_the_rest_listed() {
    let world = World::new();
    world.hold("iss-1", "quinn", OTHER_COPY, &["src"], 0, 60);
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("echo x >>src/a.rs && echo x >>src/b.rs && echo x >free && git add -A").ok();
    let run = pat
        .abcd("reserve --json")
        .exits(3)
        .says("\"src/a.rs\", \"src/b.rs\" overlap what is reserved for iss-1 by quinn");
    assert_eq!(
        (paths(&run.json()["footprint"]).as_str(), &run.json()["blocked"][1]["path"]),
        ("free", &"src/b.rs".into())
    );
    refused(&world, &pat, "reserve --add src/c.rs other", 3);
    pat.abcd("run -- touch ran").exits(3).says("the command was not started");
    assert!(!pat.dir.join("ran").exists());

    // The view on disk still has the rival.
    world.hold("iss-1", "quinn", OTHER_COPY, &["elsewhere"], 0, 60);
    assert_eq!(paths(&reserve(&pat, "")["added"]), "src/a.rs src/b.rs");
}

#[test]
fn a_widening_that_meets_an_unseen_hold_keeps_what_it_had_and_what_is_free() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.stage("old", "x");
    reserve(&pat, "");
    world.hold("iss-1", "quinn", OTHER_COPY, &["theirs"], 0, 60);
    pat.sh("echo x >theirs && echo x >new && git add -A").ok();
    pat.abcd("reserve").exits(3).says("quinn");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["old", "new"]);
}

#[test]
fn commits_on_another_holders_branch_are_not_this_works() {
    let world = World::new();
    let quinn = on_branch(&world, "quinn", "lower");
    quinn.commit("src/a.rs", "quinn's\n");
    quinn.git("push -q -u origin lower");
    reserve(&quinn, "");
    let pat = world.person("pat");
    pat.git("switch -q -c upper origin/lower");
    pat.commit("src/b.rs", "pat's\n");
    let held = reserve(&pat, "");
    assert_eq!((paths(&held["footprint"]).as_str(), &held["branch"]), ("src/b.rs", &"upper".into()));
    pat.git("push -q origin upper");
    quinn.sh("git fetch -q && git abcd reserve --release").ok();
    assert_eq!(paths(&reserve(&quinn, "")["footprint"]), "src/a.rs");
}

#[test]
fn stacked_branches_of_one_worktree_share_paths_and_others_do_not() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "lower");
    pat.commit("src/a.rs", "one\n");
    let lower = record(&pat);
    pat.git("switch -q -c upper");
    pat.commit("src/a.rs", "two\n");
    assert_eq!(paths(&reserve(&pat, "")["footprint"]), "src/a.rs");
    pat.git("switch -q -c apart main");
    pat.commit("src/a.rs", "three\n");
    pat.abcd("reserve").exits(3).says(&lower).says("--allow-own-overlap");
}

#[test]
fn each_lane_is_a_worktree_of_its_own() {
    let world = World::new();
    let pat = world.person("pat");
    let [one, two] = ["iss-1 --footprint src/a.rs", "iss-2 --footprint src/b.rs"].map(|arguments| {
        let built = pat.abcd(&format!("build {arguments} --json")).ok().json();
        pat.at(pat.home.join(&built["worktree"].as_str().unwrap()[2..]))
    });
    one.abcd("check src/a.rs").ok();
    for other in [&two, &pat] {
        other.abcd("check src/a.rs").exits(3).says("iss-1");
    }
    two.sh("echo x >>src/a.rs && echo x >new && git add -A").ok();
    assert_eq!(two.abcd("reserve --json").exits(3).json()["record"], "iss-2");
    assert_eq!(world.trailers("iss-2", "Abcd-Footprint"), ["src/b.rs", "new"]);
}

#[test]
fn many_changes_are_folded_into_their_narrowest_directories_afresh_at_each_act() {
    for files in [300, 20_000] {
        let world = World::new();
        let pat = on_branch(&world, "pat", "PROJ-1");
        (0..40).for_each(|n| pat.write(format!("web/app/f{n}.js"), "x"));
        pat.git("add -A");
        reserve(&pat, "--changed --add web/lib/f1.js");
        (0..files).for_each(|n| pat.write(format!("web/{}/f{n}.js", ["app", "lib"][n % 2]), "x"));
        pat.write("src/a.rs", "mine");
        pat.git("add -A");
        let held = reserve(&pat, "");
        assert_eq!(paths(&held["footprint"]), "src/a.rs web/app web/lib web/lib/f1.js");
        assert_eq!(paths(&held["folded"]), "web/app web/lib");
        pat.on_connection("");
        reserve(&pat, "");
        assert_eq!(pat.connections(), ["receive"]);

        pat.sh("rm -r web && mkdir -p web/app && echo x >web/app/only.js && git add -A").ok();
        assert_eq!(paths(&reserve(&pat, "")["footprint"]), "src/a.rs web/app/only.js web/lib/f1.js");
    }
}

#[test]
fn nothing_is_folded_over_anothers_path_and_what_finds_no_room_is_named() {
    let world = World::new();
    world.hold("iss-1", "quinn", OTHER_COPY, &["web/theirs.js"], 0, 60);
    let pat = on_branch(&world, "pat", "PROJ-1");
    (0..300).for_each(|n| pat.write(format!("web/f{n}.js"), "x"));
    pat.git("add -A");
    let held = pat.abcd("reserve --json").ok().says("no room in the reservation for \"web/f").json();
    let [footprint, unprotected] = ["footprint", "unprotected"].map(|field| held[field].as_array().unwrap().len());
    assert!(footprint > 90 && footprint + unprotected == 300 && held["folded"].is_null());
    pat.abcd(&format!("reserve --note '{}'", "n".repeat(120))).ok();
}

#[test]
fn a_found_path_leaves_once_the_work_no_longer_changes_it_and_a_typed_path_stays() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("README.md", "committed\n");
    pat.sh("echo x >>src/a.rs && echo x >>src/b.rs && echo x >scratch && git add -A").ok();
    reserve(&pat, "--changed --add src/b.rs docs");
    pat.sh("git reset -q --hard && git revert --no-edit HEAD").ok();
    assert_eq!(paths(&reserve(&pat, "--renew")["footprint"]), "README.md docs scratch src/a.rs src/b.rs");
    pat.abcd("reserve").ok().says("no longer changed").says("\"scratch\"");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Footprint"), ["src/b.rs", "docs"]);
    pat.stage("scratch", "back again\n");
    assert_eq!(paths(&reserve(&pat, "")["added"]), "scratch");
}

#[test]
fn nothing_leaves_while_it_is_stashed_or_during_a_rebase_merge_or_bisect() {
    let conflicting = "git checkout -q src/b.rs && git fetch -q";
    for (hide, resume) in [
        ("git stash -q -u".to_owned(), "git stash drop -q"),
        (format!("{conflicting} && ! git rebase -q origin/main"), "git rebase --abort"),
        (format!("{conflicting} && ! git merge -q origin/main"), "git merge --abort"),
        ("git checkout -q src/b.rs && git bisect start".to_owned(), "git bisect reset"),
    ] {
        let world = World::new();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", "mine\n");
        pat.write("src/b.rs", "uncommitted\n");
        reserve(&pat, "");
        world.land("Theirs", &[("src/a.rs", "theirs\n")]);
        pat.sh(&hide).ok();
        assert_eq!(paths(&reserve(&pat, "")["footprint"]), "src/a.rs src/b.rs", "{hide}");
        pat.sh(resume).ok();
        assert_eq!(paths(&reserve(&pat, "")["footprint"]), "src/a.rs", "{hide}");
    }
}

#[test]
fn what_tools_leave_in_the_work_tree_is_not_work_until_it_is_added() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.write(".bashrc", "");
    for litter in
        [".DS_Store", "src/.a.rs.swp", "src/a.rs.orig", "src/__pycache__/a.pyc", ".claude/settings.local.json"]
    {
        pat.write(litter, "x");
    }
    pat.write("src/new.rs", "work\n");
    pat.abcd("reserve").ok().says("left out \"src/new.rs\", which");
    pat.git("add .bashrc src/new.rs");
    assert_eq!(paths(&reserve(&pat, "")["footprint"]), ".bashrc src/new.rs");
}
