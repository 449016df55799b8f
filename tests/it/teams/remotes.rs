//! Which remote holds the reservations, and which of its branches is the default.

use crate::fixtures::{alone, finds, hooked, hooks_and_config, refused};
use crate::world::{Person, World};

const RESERVE: &str = "reserve iss-1 --footprint src/a.rs";

/// A clone whose `origin` is the person's fork, and whose `upstream` is the world's.
fn forked(world: &World, name: &str) -> Person {
    let person = world.person(name);
    person.git(&format!("clone -q --bare {} ../fork.git", world.url()));
    person.sh("git remote rename origin upstream && git remote add -f origin ~/fork.git").ok();
    person
}

#[test]
fn a_fork_is_warned_of_until_a_remote_is_chosen() {
    let world = World::new();
    let ann = forked(&world, "ann");
    ann.abcd("install").ok().says("to do:").says("--remote upstream");
    ann.abcd(RESERVE).ok().says("a reservation on a fork protects nothing").says("--remote upstream");
    assert!(finds(&ann, &["origin"]).contains("--remote upstream"));
    ann.abcd("install --remote origin").ok();
    assert_eq!(ann.abcd("reserve iss-1 --renew").ok().stderr, "");
    finds(&ann, &[]);
}

#[test]
fn everything_follows_the_chosen_remote() {
    let world = World::new();
    let (ann, bob) = (forked(&world, "ann"), forked(&world, "bob"));
    ann.git("remote set-branches upstream main");
    let untouched = hooks_and_config(&ann);
    ann.abcd("install --remote nowhere").exits(2).says("only origin, upstream");
    ann.abcd("install --remote upstream --guard --dry-run").ok().says("would set abcd.remote to upstream");
    assert_eq!(hooks_and_config(&ann), untouched);
    ann.abcd("install --remote upstream --guard").ok().says("refs/remotes/upstream/abcd-reserved/*");
    ann.abcd("install --remote upstream --guard").ok().says("nothing to change");
    bob.abcd("install --remote upstream").ok();
    finds(&ann, &[]);

    assert_eq!(bob.abcd(RESERVE).ok().stderr, "");
    ann.git("fetch upstream");
    ann.abcd("iss-1").ok().says("bob").says("last fetched");
    refused(&world, &ann, RESERVE, 3).says("reserved by bob");
    ann.commit("src/a.rs", "mine\n");
    ann.try_git("push origin HEAD:topic").ok().says("iss-1 by bob");
    ann.try_git("push --no-verify upstream :abcd-reserved/iss-1").exits(1).says("not spent");

    let lane = ann.abcd("build iss-2 --footprint b --json").ok().json();
    ann.abcd("implement step --land").ok();
    world.origin.git(&format!("update-ref refs/heads/main {}", lane["branch"].as_str().unwrap()));
    ann.abcd("implement step").ok().says("finished");
    assert!(!ann.git("ls-remote origin").contains("abcd-reserved"));

    ann.abcd("uninstall").ok();
    assert_eq!(hooks_and_config(&ann), untouched);
}

#[test]
fn choosing_another_remote_moves_the_set_up_and_dates_no_view() {
    let world = World::new();
    let ann = forked(&world, "ann");
    let untouched = hooks_and_config(&ann);
    ann.abcd("install --guard").ok();
    ann.abcd(RESERVE).ok();
    ann.with("GIT_ALLOW_PROTOCOL", "none").abcd("install --remote upstream").ok().says("stay there until they expire");
    assert_eq!(ann.git("config --get-regexp pushurl"), format!("remote.upstream.pushurl abcd::{}", world.url()));
    ann.abcd("iss-1").ok().says("nothing has been fetched");
    ann.abcd("uninstall").ok();
    assert_eq!(hooks_and_config(&ann), untouched);
}

#[test]
fn a_remote_with_a_name_that_git_would_not_take_is_refused() {
    let (world, pat) = alone();
    for name in ["--upload-pack=x", "a b", "a*"] {
        pat.run("git", &["config", "--", "abcd.remote", name]).ok();
        refused(&world, &pat, RESERVE, 2).says("cannot be the name of a remote");
    }
    pat.abcd("install --remote origin").ok();
    pat.abcd(RESERVE).ok();
}

#[test]
fn fetch_and_push_urls_of_different_repositories_are_refused_at_once() {
    let (world, pat) = alone();
    pat.git("clone -q --bare . ../fork.git");
    pat.on_connection("");
    let fork = pat.home.join("fork.git").display().to_string();
    for (key, value) in
        [("remote.origin.pushurl".to_owned(), fork.clone()), (format!("url.{fork}.pushInsteadOf"), world.url())]
    {
        pat.git(&format!("config {key} {value}"));
        pat.abcd(RESERVE).exits(2).says("a different repository").says("install --remote");
        assert_eq!(pat.connections(), [""; 0]);
        pat.abcd("doctor").exits(1).says("a different repository");
        pat.git(&format!("config --unset {key}"));
        pat.connections();
    }
    pat.git(&format!("config remote.origin.pushurl {}/", world.origin.dir.display()));
    pat.abcd(RESERVE).ok();
}

#[test]
fn a_worktree_of_a_bare_clone_knows_the_default_branch() {
    let world = World::new();
    world.land("Finish", &[(".abcd/work/issues/resolved/iss-3.md", "Done\n")]);
    world.origin.git("branch -m main stable");
    let bare = world.person_with("pat", "--bare");
    bare.git("worktree add -q -b topic ../topic");
    let pat = bare.at("../topic");
    pat.abcd("build iss-2 --footprint b").ok().never_says("did not check");
    refused(&world, &pat, "reserve iss-3 --footprint a", 3).says("finished");
    pat.abcd("install").ok();
    finds(&pat, &[]);
}

#[test]
fn a_change_of_default_branch_is_noticed_at_no_cost_until_it_happens() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.on_connection("");
    world.land("Move on", &[]);
    assert_eq!((pat.abcd(RESERVE).ok().stderr.as_str(), pat.connections().len()), ("", 3));

    world.origin.sh("git branch next main && git symbolic-ref HEAD refs/heads/next").ok();
    finds(&pat, &["default branch"]);
    world.land("Fixes #2", &[]);
    let warning = pat.abcd("reserve iss-2 --footprint b").ok().says("default branch is now \"next\"").stderr;
    pat.sh(warning.split('`').nth(1).unwrap()).ok();
    assert_eq!(pat.abcd("reserve iss-3 --footprint c").ok().stderr, "");
    finds(&pat, &[]);

    // Where HEAD names no branch, there is nothing to notice and nothing more to pay.
    world.origin.git("symbolic-ref HEAD refs/heads/unborn");
    pat.connections();
    assert_eq!((pat.abcd("reserve iss-4 --footprint d").ok().stderr.as_str(), pat.connections().len()), ("", 3));
}

#[test]
fn the_setting_names_the_branch_that_the_team_merges_into() {
    for by_team in [false, true] {
        let world = World::new();
        let (pat, quinn) = (world.person_with("pat", "--single-branch"), world.person("quinn"));
        quinn.abcd(RESERVE).ok();
        quinn.sh("git commit -q --allow-empty -m 'Fixes #1' && git push -q origin HEAD:develop").ok();
        refused(&world, &pat, "reserve iss-2 --footprint src", 3);
        if by_team {
            world.land("Set", &[(".abcdconfig", "[abcd]\ndefaultBranch = develop\n")]);
        } else {
            pat.git("config abcd.defaultBranch develop");
        }
        pat.abcd("reserve iss-2 --footprint src").ok().never_says("default branch");
        pat.abcd("doctor").says("origin/develop");
    }
}

#[test]
fn a_remote_that_was_never_fetched_gives_its_default_branch_and_team_file() {
    let world = World::new();
    let ann = world.person("ann");
    world.land("Team", &[(".abcdconfig", "[abcd]\nlease = 5h\n")]);
    world.origin.git("branch -m main stable");
    ann.git(&format!("remote add upstream {}", world.url()));
    ann.abcd("install --remote upstream").ok();
    ann.abcd(RESERVE).ok().never_says("could not be found");
    ann.abcd("settings").ok().says("5h");
}

#[test]
fn uninstall_follows_a_remote_that_was_renamed() {
    let world = World::new();
    let ann = world.person_with("ann", "--single-branch");
    ann.abcd("install --guard").ok();
    ann.git("remote rename origin upstream");
    ann.abcd("uninstall").ok();
    assert!(!ann.git("config --local --list").contains("abcd"));
}
