//! Lanes among the hooks, submodules and branches that a repository has, and after what people do with git.

use super::{Lane, one_issue, one_lane};
use crate::world::{Person, World};

fn tidied_after_merge(world: &World, opener: &Person, lane: &Lane) {
    lane.merge(world);
    opener.abcd("implement step").ok().never_says("warning");
    lane.assert_gone(opener);
}

#[test]
fn the_team_gives_the_message_that_its_hook_demands() {
    for (id, ending) in [("iss-1", "Assisted-by: abcd:v"), ("iss-7 --footprint b", "Fixes #7")] {
        let (world, pat) = one_issue();
        let lane = Lane::worked(&pat, id);
        pat.script(".git/hooks/commit-msg", "grep -q '^chore' \"$1\"");
        lane.inside.abcd("implement step --land").exits(2).says("set abcd.landMessage");
        world.land("Set", &[(".abcdconfig", "[abcd]\nlandMessage = chore({record}): {subject}\n")]);
        lane.land();
        let message = lane.inside.git("log -1 --format=%B");
        assert!(message.starts_with(&format!("chore({}): Change src/a.rs\n\n{ending}", &id[..5])), "{message}");
        pat.git("config abcd.landMessage {id}");
        pat.abcd("settings").ok().says("nothing in braces but");
    }
}

#[test]
fn a_lane_has_the_submodules_that_the_checkout_has_and_is_still_tidied_away() {
    let (library, inner) = (World::new(), World::new());
    let add = |url: String, path: &str| format!("git -c protocol.file.allow=always submodule -q add {url} '{path}'");
    library.person("lib").sh(&format!("{} && git commit -qm Inner && git push -q", add(inner.url(), "inner"))).ok();
    let (world, pat) = one_issue();
    let both = format!("{} && {}", add(library.url(), "third party"), add(library.url(), "unused"));
    pat.sh(&format!("{both} && git commit -qm Vendor && git push -q && git submodule -q deinit unused")).ok();
    pat.git("-c protocol.file.allow=always submodule -q update --init --recursive 'third party'");
    let lane = Lane::worked(&pat, "iss-1");
    assert_eq!(lane.inside.read("third party/inner/src/b.rs"), "b\n");
    assert!(lane.inside.has("unused") && !lane.inside.has("unused/src/b.rs"));
    assert_eq!(lane.inside.at("third party").git("remote get-url origin"), library.url());
    lane.land();
    tidied_after_merge(&world, &pat, &lane);
    assert_eq!(pat.git("status --porcelain"), "");
    assert_eq!(pat.at("third party/inner").git("status --porcelain"), "");
}

#[test]
fn a_submodules_commit_that_only_a_new_tag_names_keeps_the_lane() {
    let tagged = |name: &str| format!("git tag -am Note {name} $(git commit-tree -m {name} HEAD^{{tree}})");
    let (library, (world, pat)) = (World::new(), one_issue());
    library.person("lib").sh(&format!("{} && git push -q --tags", tagged("v1"))).ok();
    pat.git(&format!("-c protocol.file.allow=always submodule -q add {} vendor", library.url()));
    pat.sh("git commit -qm Vendor && git push -q").ok();
    let lane = Lane::worked(&pat, "iss-1");
    let vendor = lane.inside.at("vendor");
    vendor.sh(&format!("git config user.name Pat && git config user.email pat@example.com && {}", tagged("mine"))).ok();
    lane.land();
    lane.merge(&world);
    pat.abcd("implement step").ok().says("submodules may have commits");
    vendor.git("tag -d mine");
    pat.abcd("implement step").ok().never_says("warning");
    lane.assert_gone(&pat);
}

#[test]
fn a_lanes_branch_is_named_once_with_a_ledger_and_without() {
    for world in [World::new(), one_issue().0] {
        let built = world.person("quinn").abcd("build iss-9 --footprint b").ok();
        assert_eq!(built.stdout.matches("branch: ").count(), 1, "{}", built.stdout);
    }
}

#[test]
fn what_a_setup_leaves_unignored_is_refused_each_time() {
    let (_world, pat) = one_issue();
    pat.git("config abcd.laneSetup 'touch .env'");
    for _ in 0..2 {
        pat.abcd("build iss-1").exits(2).says("which git does not ignore");
    }
    pat.sh("echo .env >.git/info/exclude").ok();
    pat.abcd("build iss-1").ok();
}

#[test]
fn the_persons_own_setup_runs_until_it_has_once_succeeded() {
    let (world, pat) = one_issue();
    world.land("Set", &[(".gitignore", ".env\n"), (".abcdconfig", "[abcd]\nlaneSetup = touch ~/ran\n")]);
    pat.git("fetch -q");
    Lane::open(&pat, "iss-2 --footprint b");
    assert!(!pat.home.join("ran").exists());
    pat.git(r#"config abcd.laneSetup 'cp "$ABCD_CHECKOUT/.env" . && echo $ABCD_RECORD >>~/ran'"#);
    pat.abcd("build iss-1").exits(2).says("abcd.laneSetup failed").says("`git abcd build iss-1` tries again");
    pat.write(".env", "SECRET=1\n");
    Lane::open(&pat, "iss-1");
    assert_eq!(
        (Lane::open(&pat, "iss-1").inside.read(".env"), pat.read("../ran")),
        ("SECRET=1\n".into(), "iss-1\n".into())
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn the_team_names_its_lanes_and_an_open_lane_keeps_its_name() {
    let (world, pat) = one_issue();
    let old = Lane::open(&pat, "iss-2 --footprint b");
    world.land("Set", &[(".abcdconfig", "[abcd]\nlanePrefix = feature/abcd-\n")]);
    pat.git("fetch -q");
    let lane = Lane::worked(&pat, "iss-1");
    assert!(lane.branch.starts_with("feature/abcd-iss-1-") && old.branch.starts_with("build/"));
    for lane in [&old, &lane] {
        lane.land();
        assert_eq!(lane.tip_in(&world.origin), lane.head());
    }
    world.hold("iss-1", "pat", &pat.copy_key(), &["src/a.rs"], -200, -80);
    world.person("quinn").abcd("drain --json").ok().says("has a lane on origin");
    pat.git("config abcd.lanePrefix abcd-reserved/");
    pat.abcd("build iss-3 --footprint c").exits(2).says("abcd.laneprefix");
}

#[test]
fn a_branch_named_build_is_in_no_lanes_way() {
    for (place, clone) in [("here", ""), ("origin", ""), ("origin", "--single-branch"), ("deleted", "")] {
        let (world, _) = one_issue();
        if place != "here" {
            world.origin.git("branch build main");
        }
        let ann = world.person_with("ann", clone);
        match place {
            "here" => drop(ann.git("branch build")),
            "deleted" => drop(world.origin.git("branch -m build build/other")),
            _ => {}
        }
        let lane = Lane::worked(&ann, "iss-1");
        lane.land();
        let lane = Lane { branch: lane.inside.git("branch --show-current"), ..lane };
        assert!(lane.branch.starts_with("build-iss-1-"), "{place} {clone}");
        tidied_after_merge(&world, &ann, &lane);
    }
}

#[test]
fn an_amended_lane_is_forced_only_where_allowed_and_only_over_its_own_commits() {
    let (world, pat, lane) = one_lane();
    lane.land();
    lane.inside.git("commit -q --amend -m Reworded");
    lane.inside.abcd("implement step --land").exits(2).says("abcd.allowRewrite 'build/*'");
    pat.sh("git abcd install --guard && git config abcd.allowRewrite 'build/*'").ok();
    lane.land();
    assert_eq!(lane.tip_in(&world.origin), lane.head());

    let quinn = world.person_with("quinn", &format!("-b {}", lane.branch));
    quinn.commit("docs/guide.md", "reviewed\n");
    lane.inside.git("commit -q --amend -m Again");
    // Between the landing's last fetch and its push.
    pat.on_connection(&format!("[ $N != 3 ] || env -u GIT_DIR git -C {} push -q >&2 </dev/null", quinn.dir.display()));
    for _ in 0..2 {
        lane.inside.abcd("implement step --land").exits(2);
        assert_eq!(lane.tip_in(&world.origin), quinn.git("rev-parse HEAD"));
    }
}

#[test]
fn a_lane_lands_after_what_people_do_to_its_branch() {
    let more = "echo more >src/a.rs && git commit -qam More";
    for (done, expected) in [
        (format!("git switch -qc fix && {more}"), "more\n"),
        (format!("git branch -m renamed && {more}"), "more\n"),
        (format!("git switch -q --detach && {more}"), "more\n"),
        ("git switch -q --detach HEAD^".to_owned(), "mended\n"),
        ("git push -q -u origin HEAD && git rebase -q origin/main".to_owned(), "mended\n"),
        ("git abcd implement step --land && git push -q origin -d $(git branch --show-current)".to_owned(), "mended\n"),
        (format!("git abcd implement step --land && {more}"), "more\n"),
        ("git sparse-checkout set src".to_owned(), "mended\n"),
        ("echo x >src/b.rs && git stash -q && git gc -q --prune=now".to_owned(), "mended\n"),
    ] {
        let (world, _, lane) = one_lane();
        lane.inside.sh(&done).ok();
        lane.land();
        assert_eq!(world.origin.git(&format!("show {}:src/a.rs", lane.branch)) + "\n", expected, "{done}");
    }
}

#[test]
fn what_a_reviewer_has_added_is_taken_in() {
    let (world, _, lane) = one_lane();
    lane.land();
    let quinn = world.person_with("quinn", &format!("-b {}", lane.branch));
    quinn.commit("docs/guide.md", "reviewed\n");
    quinn.git("push -q");
    lane.inside.abcd("implement step --land").ok().says("took in the commits");
    assert_eq!(lane.head(), quinn.git("rev-parse HEAD"));
}

#[test]
fn a_lane_follows_its_worktree_and_its_clone_when_they_are_moved() {
    let (world, pat, lane) = one_lane();
    pat.git(&format!("worktree move {} ../moved", lane.inside.dir.display()));
    let lane = Lane { inside: pat.at(pat.home.join("moved")), ..lane };
    lane.inside.abcd("check src/a.rs").ok();
    lane.land();
    tidied_after_merge(&world, &pat, &lane);

    let (world, pat, lane) = one_lane();
    pat.sh("mv ~/repo ~/elsewhere").ok();
    let pat = pat.at(pat.home.join("elsewhere"));
    pat.abcd("implement step --land").ok();
    tidied_after_merge(&world, &pat, &lane);
}

#[test]
fn a_locked_worktree_is_kept_until_it_is_unlocked() {
    let (world, pat, lane) = one_lane();
    lane.land();
    lane.inside.git("worktree lock .");
    lane.merge(&world);
    pat.abcd("implement step").ok().says("git worktree unlock");
    lane.inside.git("worktree unlock .");
    pat.abcd("implement step").ok();
    lane.assert_gone(&pat);
}

#[test]
fn git_is_told_to_remove_a_worktree_only_once_its_files_are_out_of_the_way() {
    let (world, pat, lane) = one_lane();
    let git = pat.sh("command -v git").stdout;
    let check = format!(
        "[ \"$1 $2\" != 'worktree remove' ] || {{ touch ~/asked; [ ! -e {} ] || touch ~/slow; }}",
        lane.inside.dir.display()
    );
    pat.script("../bin/git", &format!("{check}\nexec {} \"$@\"", git.trim()));
    lane.land();
    tidied_after_merge(&world, &pat, &lane);
    assert_eq!(pat.sh("cd; ls asked slow; ls -A .abcd.noindex/lanes").stdout, "asked\n");
}

#[test]
fn a_worktree_that_was_moved_by_hand_keeps_its_files_and_shares_no_index_with_the_new_one() {
    let (_world, pat) = one_issue();
    let lane = Lane::worked(&pat, "iss-1");
    pat.sh(&format!("mv '{}' ../moved && echo unsaved >../moved/src/a.rs", lane.inside.dir.display())).ok();
    pat.abcd("build iss-1").ok().says("is made again").says("if you moved it");
    assert_ne!(pat.read("../moved/.git"), lane.inside.read(".git"));
    assert_eq!(pat.read("../moved/src/a.rs"), "unsaved\n");
    lane.land();
}
