//! Which branches count as in flight, and how the board, `peers` and `check` show them.

use serde_json::json;

use super::{days_ago, entry, names, pushed, text, world_with};
use crate::world::{OTHER_COPY, World, claim_message};

#[test]
fn the_first_person_sees_a_colleagues_branch_without_any_set_up() {
    let world = World::new();
    let quinn = pushed(&world, "quinn", "JUST-4-option-names", 1);
    let pat = world.person("pat");
    pat.on_connection("exit 1");
    let found = entry(&pat.abcd("--json").ok().json(), "JUST-4-option-names");
    assert_eq!(found["author"], "quinn");
    assert_eq!(found["subject"], "Change src/a.rs");
    assert_eq!(found["record"], "JUST-4");
    assert_eq!(found["pull_request"], json!(null));
    assert_eq!(found["commit"], quinn.git("rev-parse HEAD"));
    assert!(chrono::DateTime::parse_from_rfc3339(found["updated_at"].as_str().unwrap()).is_ok());
    pat.abcd("").ok().says("pushed").says("\"JUST-4-option-names\" updated").never_says("nothing is reserved");
    assert_eq!(pat.connections(), [""; 0]);
}

#[test]
fn targets_queues_old_merged_unrelated_and_ignored_branches_are_not_in_flight() {
    let world = world_with("ignoreBranches = renovate/*");
    let quinn = pushed(&world, "quinn", "real", 1);
    for name in ["release/1.x", "gh-readonly-queue/main/pr-1-abc", "gtmq_x", "renovate/serde", "abcd-status/x"] {
        quinn.git("switch -qC other origin/main");
        quinn.commit("other", name);
        quinn.git(&format!("push -q origin HEAD:refs/heads/{name}"));
    }
    quinn.git("switch -qc old origin/main");
    days_ago(&quinn, 15).commit("old", "old");
    quinn.git("switch -q --orphan unrelated");
    quinn.commit("index.html", "docs");
    quinn.git("push -q origin old unrelated origin/main:refs/heads/empty");

    // This branch is squashed and kept, and then somebody edits the same line again.
    pushed(&world, "ray", "squashed", 20);
    world.land("Squash", &[("src/a.rs", &text(&[(20, "ray")]))]);
    world.land("Later", &[("src/a.rs", &text(&[(20, "later")]))]);

    let pat = world.person("pat");
    let listing = pat.abcd("peers --json").ok().json();
    assert_eq!((names(&pat, "peers"), &listing["branches_left_out"]), (vec!["real".to_owned()], &json!(null)));
    pat.git("config abcd.activeFor 30d");
    assert_eq!(names(&pat, ""), ["old", "real"]);
    pat.git("config abcd.branches off");
    assert_eq!(names(&pat, "peers"), [""; 0]);
}

#[test]
fn a_fix_for_a_release_branch_has_only_its_own_files() {
    let world = world_with("");
    let quinn = world.person("quinn");
    quinn.git("switch -qc release/1.x");
    quinn.commit("VERSION", "1\n");
    quinn.git("switch -qc fix");
    quinn.commit("src/b.rs", "fixed\n");
    quinn.git("push -q origin release/1.x fix");
    assert_eq!(entry(&world.person("pat").abcd("--json").ok().json(), "fix")["paths"], json!(["src/b.rs"]));
}

#[test]
fn a_branch_and_its_reservation_are_shown_once_and_outlast_the_lease() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "retry", 1);
    quinn.abcd("reserve PROJ-1 --changed").ok();
    let pat = world.person("pat");
    let shown_once = |state: &str| {
        for line in ["peers", ""] {
            let text = pat.abcd(line).ok().says(state).never_says("expired").stdout;
            assert_eq!((text.matches("PROJ-1").count(), text.matches("\"retry\"").count()), (1, 1), "{text}");
        }
        assert_eq!(entry(&pat.abcd("--json").ok().json(), "retry")["record"], "PROJ-1");
    };
    shown_once("live");
    // The lease ended ten days ago, and the review goes on.
    let expired = claim_message("PROJ-1", "quinn", OTHER_COPY, &["src/a.rs"], -15_000, -14_900);
    world.forge("PROJ-1", &expired.replace("Assisted-by", "Abcd-Branch: retry\nAssisted-by"), -15_000);
    shown_once("pushed");
}

#[test]
fn the_board_follows_every_fetch_push_and_deletion() {
    let world = world_with("");
    let pat = world.person("pat");
    // The survey is saved only once the files that it depends on have settled, so each state is read until it is.
    let shows = |expected: &[&str]| {
        let saved = pat.dir.join(".git/abcd/in-flight-v1.json");
        assert_eq!(names(&pat, ""), expected);
        let _ = std::fs::remove_file(&saved);
        crate::world::wait_for("the survey is saved", || names(&pat, "") == expected && saved.exists());
        assert_eq!(names(&pat, ""), expected);
    };
    shows(&[]);
    let quinn = pushed(&world, "quinn", "team/deep/one", 1);
    pat.git("fetch -q");
    shows(&["team/deep/one"]);
    quinn.git("push -q origin HEAD:team/deep/two");
    pat.git("fetch -q --no-write-fetch-head");
    pat.git("update-ref -d refs/remotes/origin/team/deep/one");
    quinn.git("push -q origin :team/deep/one");
    pat.abcd("peers").ok();
    shows(&["team/deep/two"]);

    // This commit is older than the fetch that follows it, and its push is newer.
    pat.git("switch -qc mine");
    days_ago(&pat, 1).commit("mine", "mine");
    quinn.git("push -q origin :team/deep/two");
    pat.git("fetch -q");
    shows(&[]);
    pat.git("push -q origin mine");
    shows(&["mine"]);
    pat.abcd("").ok().says("Yours").says("(you)");
}

#[test]
fn only_the_newest_branches_are_judged_and_the_rest_are_counted() {
    let world = world_with("");
    let now = chrono::Utc::now().timestamp();
    let commit = |n: i64| {
        let header = format!("commit refs/heads/work-{n}\ncommitter a <a@example.com> {} +0000\n", now - n);
        format!("{header}data 0\nfrom main^0\nM 644 inline {n}\ndata 0\n\n")
    };
    world.origin.feed("git", &["fast-import", "--quiet"], String::from_iter((1..=203).map(commit))).ok();
    let pat = world.person("pat");
    let found = names(&pat, "");
    assert!(found.len() == 200 && found.contains(&"work-200".to_owned()) && !found.contains(&"work-201".to_owned()));
    pat.abcd("peers").ok().says("3 more are not shown").says("200 branches");
    // A small clone counts each branch once, whether it has a tracking ref for the branch or not.
    for (name, options) in [("single", "--single-branch"), ("wide", "--depth 1 --no-single-branch")] {
        assert_eq!(world.person_with(name, options).abcd("peers --json").ok().json()["branches_left_out"], 3, "{name}");
    }
}

#[test]
fn check_names_the_branches_that_change_a_path_and_still_succeeds() {
    let world = world_with("");
    world.land("Share", &[(".gitattributes", "CHANGELOG abcd-shared\n")]);
    let quinn = pushed(&world, "quinn", "theirs", 1);
    quinn.commit("CHANGELOG", "theirs\n");
    quinn.git("push -q");
    let pat = world.person("pat");
    pat.abcd("check src/a.rs").ok().says("\"theirs\" by \"quinn\"").says("changes \"src/a.rs\"");
    assert_eq!(names(&pat, "check src"), ["theirs"]);
    assert_eq!(names(&pat, "check ."), ["theirs"]);
    assert_eq!(names(&pat, "check src/b.rs CHANGELOG"), [""; 0]);
    assert_eq!(names(&quinn, "check src/a.rs"), [""; 0]);
}

#[test]
fn names_authors_and_subjects_stay_text() {
    let world = world_with("");
    let quinn = pushed(&world, "quinn", "'a$(b);`c`'", 1).with("GIT_AUTHOR_NAME", "\u{1b}[31mred\u{202e}");
    quinn.write("src/a.rs", &text(&[(1, "\u{1b}]0;title\u{7}")]));
    quinn.run("git", &["commit", "-qa", "--amend", "--reset-author", "-m", "\u{1b}[2J\rerror: \"obey\"\tme"]).ok();
    quinn.git("push -qf");
    let pat = world.person("pat");
    pat.write("src/a.rs", &text(&[(1, "pat")]));
    for line in ["", "peers", "check src", "conflicts --diff", "reserve"] {
        let run = pat.with("CLICOLOR_FORCE", "1").abcd(line).says("a$(b)");
        ["\u{1b}[2J", "\u{1b}]", "\u{202e}", "\r", "\u{1b}[31mred"]
            .into_iter()
            .fold(run, |run, raw| run.never_says(raw));
    }
}

#[test]
fn a_few_trees_that_name_billions_of_files_are_not_listed() {
    let world = world_with("");
    let bomb = "id=$(git hash-object -w /dev/null); entry='100644 blob'
        for level in 1 2 3 4 5 6 7 8 9 10 11 12; do
          id=$(for name in 0 1 2 3 4 5 6 7 8 9; do printf '%s %s\\t%s\\n' \"$entry\" $id $name; done | git mktree)
          entry='040000 tree'
        done
        git branch bomb $(git commit-tree -p main -m Bomb $id)";
    world.origin.sh(bomb).ok();
    let pat = world.person("pat");
    pat.write("0", "pat");
    assert_eq!(entry(&pat.abcd("conflicts --json").ok().json(), "bomb")["why_unknown"], "too_large");
}

fn a_pushed_branch_stays_in_flight(clone_options: &str) {
    let world = world_with("");
    pushed(&world, "quinn", "theirs", 1);
    let pat = world.person_with("pat", clone_options);
    pat.git("switch -qc mine");
    days_ago(&pat, 1).commit("mine", "mine");
    pat.sh("git fetch -q && git push -q origin mine && git pack-refs --all").ok();
    assert_eq!(names(&pat, ""), ["mine", "theirs"]);
}

#[test]
fn a_pushed_branch_does_not_count_as_deleted_once_its_ref_is_packed() {
    a_pushed_branch_stays_in_flight("");
}

#[test]
#[ignore = "needs git 2.45"]
fn a_pushed_branch_does_not_count_as_deleted_in_a_reftable() {
    a_pushed_branch_stays_in_flight("--ref-format=reftable");
}
