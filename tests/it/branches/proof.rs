//! What a reservation publishes about its work, and what is no proof that the work has been merged.

use super::{a_minute_ago, at_the_forge, free_among, on_branch, reserve, squash, text, world_and_rival};
use crate::world::{Person, World};

/// Asserts that no reservation commit has anything in hex but the worktree's key and commits that origin has.
#[track_caller]
fn assert_no_hash_of_private_work(world: &World, pat: &Person) {
    let log = world.origin.git("log --format=%B --branches=abcd-reserved").replace(&pat.copy_key(), "");
    for found in regex::Regex::new("[0-9a-f]{6,}").unwrap().find_iter(&log) {
        assert_eq!(found.len(), 40, "{log}");
        world.origin.git(&format!("cat-file -e {}", found.as_str()));
    }
}

#[test]
fn nothing_is_published_about_content_that_the_remote_has_not_accepted() {
    let (world, _rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("git abcd install && git config abcd.reserveOnPush true").ok();
    pat.commit("src/b.rs", &text(&[(2, "public")]));
    pat.write("src/a.rs", &text(&[(2, "PIN = \"482913\"")]));
    pat.git("push -q origin HEAD");
    reserve(&pat, "");
    pat.sh("git commit -qam Secret && git abcd reserve").ok();

    // The hook runs before the remote can reject a secret.
    world.origin.script("hooks/update", "[ \"$1\" != refs/heads/PROJ-1 ]");
    pat.try_git("push origin HEAD").exits(1).says("renewed PROJ-1");
    assert_no_hash_of_private_work(&world, &pat);

    // A fork may be private.
    pat.sh(
        "git clone -q --bare . ../fork.git && git remote add fork ../fork.git && git config remote.pushDefault fork",
    )
    .ok();
    pat.sh("git push -q fork HEAD && git abcd reserve").ok();
    assert_no_hash_of_private_work(&world, &pat);
}

#[test]
fn a_tracking_ref_that_is_left_from_another_url_is_not_what_the_remote_has() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    let shared = pat.git("remote get-url origin");
    pat.commit("src/a.rs", "PIN = \"482913\"");
    pat.sh("git clone -q --bare . ../private.git && git remote set-url origin ../private.git && git fetch -q").ok();
    // In the second case, the private branch is also what this clone takes for the default.
    for change in ["true", "git abcd release && git remote set-head origin PROJ-1 && git switch -qc PROJ-2"] {
        pat.sh(&format!("git remote set-url origin {shared} && {change} && git abcd reserve && git abcd renew")).ok();
        assert_no_hash_of_private_work(&world, &pat);
    }
}

#[test]
fn the_names_of_untracked_files_stay_private_even_in_a_stash_beneath_a_folded_directory() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    (0..300).for_each(|number| pat.write(format!("web/file{number}.js"), "x"));
    pat.sh("git add -A && git commit -qm Web && echo x | tee .env >web/salaries.xlsx && git abcd reserve").ok();
    pat.sh("git stash -qu && git reset -q --hard main && git abcd reserve").ok();
    world.origin.sh("git log --all --format=%B").ok().never_says(".env").never_says("salaries");
}

/// Has Pat land a fix to line 3 of `src/a.rs` on `main`, from another clone.
fn land_a_separate_fix(world: &World, line: &str) {
    let laptop = world.person("pat.2");
    laptop.commit("src/a.rs", &text(&[(3, line)]));
    laptop.git("push -q");
}

#[test]
fn the_holders_fix_on_main_is_not_their_agents_edit() {
    for branch in ["PROJ-1", "main"] {
        let (world, rival) = world_and_rival();
        let pat = world.person("pat");
        pat.sh(&format!("git switch -qC {branch} && git abcd install && git config abcd.edits reserve")).ok();
        let payload = serde_json::json!({"tool_name": "Edit", "tool_input": {"file_path": "src/a.rs"}});
        pat.feed("git", &["abcd", "hook", "claude"], payload.to_string()).ok();
        pat.write("src/a.rs", &text(&[(18, "the agent's")]));
        land_a_separate_fix(&world, "no typo");
        assert_eq!(free_among(&rival, "src/a.rs"), "", "{branch}");
    }
}

#[test]
fn a_file_that_an_agent_is_about_to_edit_stays_when_the_earlier_work_merges() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/b.rs", &text(&[(2, "earlier")]));
    pat.sh("git push -q origin HEAD && git abcd install && git config abcd.edits reserve && git abcd reserve").ok();
    let payload = serde_json::json!({"tool_name": "Edit", "tool_input": {"file_path": "src/a.rs"}});
    pat.feed("git", &["abcd", "hook", "claude"], payload.to_string()).ok();
    at_the_forge(&world, &squash("PROJ-1", "pat", "Retry (#7)"));
    assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), "src/b.rs");
}

#[test]
fn a_separate_fix_at_one_of_the_places_that_an_unpushed_commit_changes_is_not_that_commit() {
    for is_in_the_same_second in [true, false] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        let author = if is_in_the_same_second { pat.clone() } else { a_minute_ago(&pat) };
        author.commit("src/a.rs", &text(&[(3, "fixed"), (10, "two"), (18, "three")]));
        reserve(&pat, "");
        land_a_separate_fix(&world, "fixed");
        assert_eq!(free_among(&rival, "src/a.rs"), "");
    }
}

#[test]
fn the_first_of_two_pushes_to_a_fork_is_not_all_of_the_work() {
    let second_steps = ["git commit -qam Second", "git commit -qa --amend --no-edit"];
    let merges = ["git merge -q --no-ff -m 'Merge pull request #7 from pat/PROJ-1' first", "git cherry-pick first"];
    for (second_step, merge) in second_steps.into_iter().flat_map(|step| merges.map(|merge| (step, merge))) {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.sh("git clone -q --bare . ../fork.git && git remote add fork ../fork.git && git config remote.pushDefault fork").ok();
        pat.sh("git abcd install && git config abcd.reserveOnPush true && git config abcd.fork fork").ok();
        pat.git("config abcd.allowRewrite PROJ-1");
        pat.write("src/a.rs", &text(&[(2, "first")]));
        pat.sh("git commit -qam 'Fixes PROJ-1' && git push -q fork HEAD HEAD:refs/tags/first").ok();
        pat.write("src/a.rs", &text(&[(2, "first"), (12, "second")]));
        pat.sh(&format!("{second_step} && git push -f fork HEAD")).ok().says("renewed PROJ-1");
        // No forge copies a commit in the very second in which its author amends it.
        let later = format!("GIT_COMMITTER_DATE={}", crate::world::time(1));
        at_the_forge(&world, &format!("git fetch -q ../../pat/fork.git tag first; {later} {merge}"));
        assert_eq!(free_among(&rival, "src/a.rs"), "", "{second_step}; {merge}");
    }
}

#[test]
fn a_second_push_to_a_fork_counts_although_it_reserves_nothing() {
    let merges = ["git merge -q --no-ff -m 'Merge pull request #7 from pat/PROJ-1' first", "git merge -q first"];
    let set_ups = ["true", "git abcd install && git config abcd.reserveOnPush true"];
    for (set_up, merge) in set_ups.into_iter().flat_map(|set_up| merges.map(|merge| (set_up, merge))) {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.sh(&format!("git clone -q --bare . ../fork.git && git remote add fork ../fork.git && {set_up}")).ok();
        pat.write("src/a.rs", &text(&[(2, "first")]));
        a_minute_ago(&pat).git("commit -qam First");
        pat.sh("git push -q fork HEAD HEAD:refs/tags/first && git abcd reserve").ok();
        pat.write("src/a.rs", &text(&[(2, "first"), (12, "second")]));
        pat.sh("git commit -qam Second && git push -q fork HEAD").ok();
        at_the_forge(&world, &format!("git fetch -q ../../pat/fork.git tag first; {merge}"));
        assert_eq!(free_among(&rival, "src/a.rs"), "", "{set_up}; {merge}");
    }
}

#[test]
fn with_no_hook_a_forks_pull_request_proves_its_merge() {
    for subject in
        ["Merge pull request #7 from pat/PROJ-1", "Merge pull request 'A (#1)' (#7) from pat/app:PROJ-1 into main"]
    {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "mine")]));
        pat.sh("git clone -q --bare . ../fork.git && git remote add fork ../fork.git && git push -qu fork HEAD").ok();
        reserve(&pat, "");
        pat.git("push -q origin HEAD:refs/pull/7/head");
        at_the_forge(
            &world,
            &format!("git fetch -q origin pull/7/head; git merge -q --no-ff -m \"{subject}\" FETCH_HEAD"),
        );
        assert_eq!(free_among(&rival, "src/a.rs"), "src/a.rs", "{subject}");
    }
}

#[test]
fn part_of_an_unpushed_commit_is_not_that_commit_although_it_has_its_author_date() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.sh("git abcd install && git config abcd.reserveOnPush true").ok();
    pat.write("src/a.rs", &text(&[(2, "urgent"), (12, "later")]));
    a_minute_ago(&pat).git("commit -qam First");
    pat.sh("git abcd reserve && git switch -q main && git cherry-pick PROJ-1").ok();
    pat.write("src/a.rs", &text(&[(2, "urgent")]));
    pat.sh("git commit -qa --amend --no-edit && git push -q").ok();
    assert_eq!(free_among(&rival, "src/a.rs"), "");
}

#[test]
fn an_agents_edit_to_a_file_that_is_reserved_already_is_work_too() {
    for (file, free) in [("src/a.rs", ""), ("src/b.rs", "src/a.rs")] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "first")]));
        pat.sh("git abcd install && git config abcd.edits reserve && git push -q origin HEAD").ok();
        reserve(&pat, "--add src/a.rs src/b.rs");
        let payload = serde_json::json!({"tool_name": "Edit", "tool_input": {"file_path": file}});
        let edit = || assert_eq!(pat.feed("git", &["abcd", "hook", "claude"], payload.to_string()).ok().stdout, "");
        edit();
        let recorded = world.origin.git("rev-parse abcd-reserved/PROJ-1");
        edit();
        assert_eq!(world.origin.git("rev-parse abcd-reserved/PROJ-1"), recorded);
        at_the_forge(&world, "git merge -q --no-ff -m \"Merge branch 'PROJ-1'\" origin/PROJ-1");
        assert_eq!(free_among(&rival, "src/a.rs src/b.rs"), free, "{file}");
    }
}

#[test]
fn a_fix_to_the_bottom_of_a_stack_is_not_the_uncommitted_work_on_its_top() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    a_minute_ago(&pat).commit("src/a.rs", &text(&[(2, "bottom")]));
    pat.sh("git abcd reserve && git switch -qc PROJ-2").ok();
    pat.write("src/a.rs", &text(&[(2, "bottom"), (18, "top")]));
    pat.sh("git abcd reserve && git stash -q && git switch -q PROJ-1").ok();
    pat.commit("src/a.rs", &text(&[(2, "bottom"), (6, "fix")]));
    pat.git("push -q origin HEAD HEAD:PROJ-2");
    at_the_forge(&world, "git merge -q --no-ff -m \"Merge branch 'PROJ-1'\" origin/PROJ-1");
    assert_eq!(free_among(&rival, "src/a.rs"), "");
}

#[test]
fn somebody_elses_closing_commit_is_no_squash_of_the_work() {
    let (world, rival) = world_and_rival();
    let pat = on_branch(&world, "pat", "PROJ-1");
    pat.commit("src/a.rs", &text(&[(18, "the real fix")]));
    pat.sh("git clone -q --bare . ../fork.git && git remote add fork ../fork.git && git push -qu fork HEAD").ok();
    reserve(&pat, "");
    let maintainer = world.person("max");
    maintainer.write("src/a.rs", &text(&[(3, "stop-gap")]));
    maintainer.sh(&format!("git commit -qam 'Fixes PROJ-1' --date {} && git push -q", crate::world::time(1))).ok();
    assert_eq!(free_among(&rival, "src/a.rs"), "");
}

#[test]
fn a_later_commit_that_only_takes_a_line_out_or_changes_a_mode_is_work_too() {
    for second_step in
        ["sed '/debugging/d' src/a.rs >../a; cp ../a src/a.rs; git add -A", "git update-index --chmod=+x src/a.rs"]
    {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "real"), (12, "line 12\ndebugging")]));
        reserve(&pat, "");
        pat.sh(&format!("{second_step}; git commit -qm Second && git push -q origin HEAD")).ok();
        at_the_forge(&world, "git cherry-pick origin/PROJ-1~");
        assert_eq!(free_among(&rival, "src/a.rs"), "", "{second_step}");
    }
}

#[test]
fn a_merge_that_discards_the_work_or_a_stash_that_is_left_frees_nothing() {
    for (before_reserving, strategy) in [("true", "ours"), ("echo more >>src/a.rs && git stash -q", "ort")] {
        let (world, rival) = world_and_rival();
        let pat = on_branch(&world, "pat", "PROJ-1");
        pat.commit("src/a.rs", &text(&[(2, "first")]));
        pat.sh(&format!("{before_reserving} && git abcd reserve")).ok();
        pat.commit("src/a.rs", &text(&[(2, "first"), (12, "second")]));
        pat.git("push -q origin HEAD");
        world.land("Meanwhile", &[("src/a.rs", &text(&[(7, "theirs")]))]);
        at_the_forge(&world, &format!("git merge -q --no-ff --no-edit -s {strategy} origin/PROJ-1"));
        assert_eq!(free_among(&rival, "src/a.rs"), "", "{strategy}");
    }
}

#[test]
fn closing_words_end_a_reservation_that_records_nothing_unless_its_branch_has_more() {
    let (world, rival) = world_and_rival();
    let pat = world.person("pat");
    reserve(&pat, "PROJ-1 --footprint src/a.rs src/b.rs");
    pat.git("switch -qc PROJ-1-later");
    pat.write("src/a.rs", &text(&[(2, "first")]));
    pat.git("commit -qam 'fix: PROJ-1 guard the queue'");
    pat.commit("src/b.rs", &text(&[(2, "second")]));
    pat.git("push -q origin HEAD");
    at_the_forge(&world, "git cherry-pick origin/PROJ-1-later~");
    assert_eq!(free_among(&rival, "src/b.rs"), "");
    at_the_forge(&world, "git cherry-pick origin/PROJ-1-later");
    assert_eq!(free_among(&rival, "src/b.rs"), "src/b.rs");
}
