//! What must not release a hold.

use super::{at_the_forge, delete, on_branch, reserve, shown, squash};
use crate::fixtures::refused;
use crate::world::{Person, World};

/// Pat's hold on `src/a.rs`, for a branch with no commit yet.
fn held() -> (World, Person) {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    reserve(&pat, "--add src/a.rs");
    (world, pat)
}

/// The same, with its work squashed in. Pat has not fetched since.
fn squashed() -> (World, Person) {
    let (world, pat) = held();
    pat.commit("src/a.rs", "mine\n");
    pat.git("push -q origin HEAD");
    at_the_forge(&world, &squash("PROJ-1", "pat", "Retry"));
    (world, pat)
}

fn commit_by(author: &str, file: &str, message: &str) -> String {
    format!(
        "echo {author} >>{file}; git add -A; git commit -q --author '{author} <{author}@forge.example>' -m '{message}'"
    )
}

#[track_caller]
fn stands(world: &World) {
    let name = (1..).map(|n| format!("rival.{n}")).find(|name| !world.root.join(name).exists()).unwrap();
    assert_eq!(shown(&world.person(&name), "PROJ-1"), "live");
    let blind = world.person_with(&format!("{name}.blind"), "--single-branch");
    refused(world, &blind, "reserve PROJ-1 --footprint x", 3).says("by pat");
}

#[test]
fn a_branch_with_no_commits_of_its_own_even_once_it_is_pulled_up_to_date() {
    let (world, pat) = held();
    pat.git("push -q origin HEAD");
    stands(&world);
    at_the_forge(
        &world,
        &format!("{}; {}", commit_by("quinn", "src/a.rs", "Theirs"), commit_by("pat", "docs/guide.md", "Other")),
    );
    pat.sh("git pull -q origin main && git push -q origin HEAD").ok();
    stands(&world);
}

#[test]
fn somebody_elses_commit_to_a_held_file_or_a_mention_of_the_record() {
    let (world, _pat) = held();
    at_the_forge(&world, &commit_by("quinn", "src/a.rs", "Prepare for PROJ-1"));
    stands(&world);
}

#[test]
fn a_namesake_branch_from_somebody_elses_fork() {
    let (world, _pat) = held();
    let work = commit_by("mallory", "src/a.rs", "Mine");
    at_the_forge(
        &world,
        &format!(
            "git switch -q -c x; {work}; git switch -q main; git merge -q --no-ff x -m 'Merge pull request #7 from mallory/PROJ-1'"
        ),
    );
    stands(&world);
}

#[test]
fn a_branch_with_published_commits_still_unmerged_whatever_the_merge_drivers_say() {
    let (world, pat) = squashed();
    world.land("Attributes", &[(".gitattributes", "* merge=ours\n")]);
    pat.commit("src/a.rs", "more\n");
    pat.git("push -q origin HEAD");
    stands(&world);
    let quinn = world.person("quinn");
    quinn.git("config merge.ours.driver 'touch ~/ran'");
    assert_eq!((shown(&quinn, "PROJ-1").as_str(), quinn.home.join("ran").exists()), ("live", false));
}

#[test]
fn a_revert() {
    let (world, _pat) = squashed();
    delete(&world, "PROJ-1");
    at_the_forge(&world, "git revert --no-edit HEAD");
    stands(&world);

    let (world, _pat) = held();
    at_the_forge(&world, &commit_by("pat", "src/a.rs", "Revert \"Fixes PROJ-1\""));
    stands(&world);
}

#[test]
fn the_holders_other_work() {
    // Under another branch's name, under another hold, or while this branch is there.
    let (world, pat) = held();
    let work = commit_by("pat", "src/a.rs", "Other");
    at_the_forge(&world, &format!("git switch -q -c other; {work}; git switch -q main; git merge -q --no-ff other"));
    stands(&world);
    reserve(&pat, "PROJ-2 --footprint src --allow-own-overlap");
    at_the_forge(&world, &work);
    stands(&world);

    let (world, pat) = held();
    pat.git("push -q origin HEAD");
    at_the_forge(&world, &work);
    stands(&world);
}

#[test]
fn some_of_its_files_or_only_directories_and_generated_files() {
    let world = World::new();
    world.land("Mark", &[(".gitattributes", "*.lock linguist-generated\n")]);
    let pat = on_branch(&world, "pat", "PROJ-1");
    reserve(&pat, "--add docs a.lock");
    at_the_forge(
        &world,
        &format!("{}; {}", commit_by("pat", "docs/guide.md", "One"), commit_by("pat", "a.lock", "Two")),
    );
    stands(&world);
    reserve(&pat, "--add src/a.rs src/b.rs");
    at_the_forge(&world, &commit_by("pat", "src/a.rs", "Three"));
    stands(&world);
}

#[test]
fn a_hold_that_is_made_after_the_merge() {
    let (world, pat) = squashed();
    reserve(&pat, "--release");
    reserve(&pat, "PROJ-1 --footprint src/a.rs");
    stands(&world);
    at_the_forge(&world, &commit_by("quinn", "src/a.rs", "Later"));
    stands(&world);
}

#[test]
fn a_hold_that_is_widened_after_the_merge() {
    let (world, pat) = squashed();
    reserve(&pat, "--add src/b.rs");
    stands(&world);
}

#[test]
fn a_hold_that_is_renewed_after_the_merge_by_a_copy_with_more_work() {
    for (more, fetches, is_deleted) in [("", false, false), ("", true, false), ("&& git commit -qam More", false, true)]
    {
        let (world, pat) = squashed();
        pat.sh(&format!("echo more >>src/a.rs {more}")).ok();
        if fetches {
            pat.git("fetch -q");
        }
        if is_deleted {
            delete(&world, "PROJ-1");
        }
        reserve(&pat, "--renew");
        stands(&world);

        // Once that is merged too, it is released.
        pat.sh("git commit -qam More; git fetch -q && git merge -q -X ours origin/main && git push -q origin HEAD")
            .ok();
        at_the_forge(&world, &squash("PROJ-1", "pat", "The rest"));
        assert_eq!(shown(&world.person("quinn"), "PROJ-1"), "released merge");
    }
}

#[test]
fn an_unmerged_lane_under_merge_ours() {
    let world = World::new();
    world.land("Attributes", &[(".gitattributes", "* merge=ours\n")]);
    let pat = world.person("pat");
    pat.git("config merge.ours.driver true");
    let built = pat.abcd("build PROJ-1 --footprint src/a.rs --json").ok().json();
    pat.at(pat.home.join(&built["worktree"].as_str().unwrap()[2..])).commit("src/a.rs", "mine\n");
    pat.abcd("implement step --land").ok();
    world.land("Theirs", &[("src/a.rs", "theirs\n")]);
    assert_eq!(pat.abcd("implement step --json").ok().json()["stage"], "waiting");
    stands(&world);
}

#[test]
fn an_empty_branch_that_is_pulled_up_to_its_holders_other_work() {
    let world = World::new();
    let pat = on_branch(&world, "pat", "PROJ-1");
    reserve(&pat, "--add src/a.rs src/b.rs");
    pat.git("switch -q main");
    pat.commit("src/a.rs", "a typo\n");
    pat.git("push -q origin main main:PROJ-1");
    assert_eq!(shown(&world.person("quinn"), "PROJ-1"), "live");
}
