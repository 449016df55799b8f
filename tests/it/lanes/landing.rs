//! `implement step --land`, where origin is no forge.

use super::{Lane, OPEN, RESOLVED, file, intent, one_issue, one_lane, quinn_takes};
use crate::world::{World, issue};

#[test]
fn landing_moves_the_record_and_publishes_the_lane_with_a_days_renewal_in_one_push() {
    let (world, pat, lane) = one_lane();
    world.origin.script("hooks/pre-receive", "cut -d' ' -f3 | sort | xargs >>pushes");
    let main = world.origin.git("rev-parse main");
    lane.inside.abcd("implement step --land").ok().says(&format!("merge {} into the default branch", lane.branch));
    assert_eq!(lane.inside.git("show --format= --name-status --no-renames"), format!("D\t{OPEN}\nA\t{RESOLVED}"));
    assert_eq!((lane.tip_in(&world.origin), world.lease("iss-1")), (lane.head(), 1440));
    let together = format!("refs/heads/abcd-reserved/iss-1 refs/heads/{}", lane.branch);
    assert_eq!(world.origin.read("pushes").lines().last(), Some(together.as_str()));
    assert_eq!(world.origin.git("rev-parse main"), main);
    let head = lane.head();
    assert_eq!(pat.abcd("implement step --land --json").ok().json()["stage"], "waiting");
    assert_eq!(lane.head(), head);
}

#[test]
fn an_intent_is_shipped_and_a_record_that_the_lane_closed_is_left_where_it_is() {
    let (world, pat, lane) = one_lane();
    lane.inside.sh("cd .abcd/work/issues && git mv open wontfix && git commit -qm Decline").ok();
    let head = lane.head();
    lane.land();
    assert_eq!(lane.tip_in(&world.origin), head);
    file(&world, &intent(2, "docs", ""));
    let lane = Lane::open(&pat, "itd-2");
    lane.land();
    assert_eq!(lane.inside.git("ls-files '*itd-2*'"), ".abcd/development/intents/shipped/itd-2-slug.md");
}

#[test]
fn with_no_ledger_file_one_commit_says_fixes_and_its_merge_ends_the_lane() {
    let world = World::new();
    let pat = world.person("pat");
    let lane = Lane::worked(&pat, "iss-12 --footprint src");
    lane.land();
    lane.land();
    assert_eq!(lane.inside.git("log --format=%B").matches("Fixes #12").count(), 1);
    lane.merge(&world);
    world.person("quinn").abcd("check src/a.rs").ok();
    pat.abcd("implement step").ok().says("released iss-12");
    lane.assert_gone(&pat);
}

#[test]
fn a_record_filed_after_its_lane_opened_is_not_taken_for_the_forges_issue() {
    let world = World::new();
    let lane = Lane::worked(&world.person("pat"), "iss-1 --footprint src");
    file(&world, &[issue(1, "src/a.rs", "")]);
    lane.inside.abcd("implement step --land").exits(2).says("nothing was published").says("git merge origin/main");
    lane.inside.git("merge -q --no-edit origin/main");
    lane.land();
    assert_eq!(lane.inside.git("ls-files .abcd"), RESOLVED);
    assert!(!lane.inside.git("log --format=%B").contains("Fixes"));
}

#[test]
fn when_the_tip_is_anothers_landing_backs_off_and_publishes_nothing() {
    let (world, _, lane) = one_lane();
    quinn_takes(&world);
    let (before, head) = (world.refs(), lane.head());
    lane.inside.abcd("implement step --land").exits(3).says("reserved by quinn");
    assert_eq!((world.refs(), lane.head()), (before, head));
}

#[test]
fn after_my_other_copy_takes_over_landing_backs_off_naming_it() {
    let (world, _, lane) = one_lane();
    world.person("pat.2").abcd("build iss-1 --take-over").ok();
    let before = world.refs();
    lane.inside.abcd("implement step --land").exits(3).says("on another computer").says("build iss-1 --take-over");
    assert_eq!(world.refs(), before);
}

#[test]
fn a_lane_whose_reservation_is_taken_between_fence_and_push_publishes_nothing() {
    // Before git connects, and then after origin has advertised its refs.
    for in_hook in [false, true] {
        let (world, pat, lane) = one_lane();
        let second = world.person("pat.2");
        let take = format!(
            "(unset GIT_DIR; cd '{}' && git abcd reserve iss-1 --take-over </dev/null >&2)",
            second.dir.display()
        );
        if in_hook {
            pat.script(".git/hooks/pre-push", &format!("! grep -q refs/heads/build/ || {take}"));
        } else {
            pat.on_connection(&format!("[ $(grep -c receive ~/connections)$KIND != 2receive ] || {take}"));
        }
        lane.inside.abcd("implement step --land").exits(3).says("on another computer");
        assert_eq!(lane.tip_in(&world.origin), "");
        assert_eq!(world.trailers("iss-1", "Abcd-Copy"), [second.copy_key()]);
        assert_eq!(world.lease("iss-1"), 1440, "the fence had passed");
    }
}

#[test]
fn where_origin_lacks_atomic_pushes_the_lane_follows_the_renewal() {
    let (world, _, lane) = one_lane();
    world.origin.git("config receive.advertiseAtomic false");
    world.origin.script("hooks/pre-receive", "cut -d' ' -f3 | xargs >>pushes");
    lane.land();
    assert_eq!((lane.tip_in(&world.origin), world.lease("iss-1")), (lane.head(), 1440));
    let last = format!("\nrefs/heads/abcd-reserved/iss-1\nrefs/heads/{}\n", lane.branch);
    assert!(world.origin.read("pushes").ends_with(&last));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_lane_that_origin_rejects_stays_held_and_lands_later() {
    let (world, pat, lane) = one_lane();
    world.origin.script("hooks/pre-receive", "! grep -q heads/build/ || { echo frozen; exit 1; }");
    pat.abcd("implement step --land").exits(2).says("the lane was not published").says("frozen");
    pat.abcd("implement step").ok().says("run --land again");
    assert!(lane.tip_in(&world.origin).is_empty() && !world.is_released("iss-1"));
    world.origin.script("hooks/pre-receive", "");
    lane.land();
    assert_eq!(lane.tip_in(&world.origin), lane.head());
}

#[test]
fn an_origin_at_a_relative_path_is_named_as_the_obstacle() {
    let (_world, pat, _) = one_lane();
    pat.git("remote set-url origin ../../origin.git");
    pat.abcd("implement step --land").exits(2).says("nothing was published").says("git remote set-url");
}

#[test]
fn under_the_hook_or_the_guard_landing_earns_its_receipt_in_the_lane() {
    for install in ["install", "install --guard"] {
        let (world, pat) = one_issue();
        pat.script(".git/hooks/pre-push", "cat src/a.rs >>~/tested");
        pat.abcd(install).ok();
        pat.git("config abcd.footprints refuse");
        pat.git("config abcd.preflight 'echo ran >>~/runs; grep -q good src/a.rs'");
        let lane = Lane::worked(&pat, "iss-1");
        pat.abcd("implement step --land").exits(2).says("nothing was published").says("preflight");
        assert_eq!(lane.tip_in(&world.origin), "");
        lane.inside.commit("src/a.rs", "good\n");
        pat.abcd("implement step --land").ok().says("the preflight passed");
        assert_eq!(lane.tip_in(&world.origin), lane.head());
        assert_eq!(pat.read("../tested"), "good\n", "{install}");
        lane.land();
        assert_eq!(pat.read("../runs"), "ran\nran\n");
    }
}

#[test]
fn unsaved_work_another_branch_and_a_conflict_are_refused_and_left_as_they_are() {
    let (world, _, lane) = one_lane();
    let conflict =
        "git switch -qc other HEAD^; echo x >src/a.rs; git commit -qam x; git switch -q -; ! git merge other";
    for (mess, why) in [
        ("echo x >>src/a.rs", "\"src/a.rs\" is not committed"),
        ("echo x >>src/b.rs; git add src", "\"src/b.rs\" is not committed"),
        ("git config status.showUntrackedFiles no; echo x >new", "\"new\" is not committed"),
        (conflict, "\"src/a.rs\" is not committed"),
        ("git switch -q other", "not on its branch"),
    ] {
        lane.inside.sh(mess).ok();
        let state = || lane.inside.sh("git rev-parse HEAD; git status --porcelain -uall").stdout;
        let before = state();
        lane.inside.abcd("implement step --land").exits(2).says("nothing was published").says(why);
        assert_eq!(state(), before);
        lane.inside.sh("git reset -q --hard; git clean -qf").ok();
    }
    assert_eq!(lane.tip_in(&world.origin), "");
}

#[test]
fn commits_that_others_pushed_to_the_lane_are_never_overwritten() {
    let (world, _, lane) = one_lane();
    lane.land();
    let quinn = world.person_with("quinn", &format!("-b {}", lane.branch));
    quinn.commit("docs/guide.md", "reviewed\n");
    quinn.git("push -q");
    lane.inside.commit("src/a.rs", "more\n");
    lane.inside.abcd("implement step --land").exits(2).says(&format!("git merge origin/{}", lane.branch));
    assert_eq!(lane.tip_in(&world.origin), quinn.git("rev-parse HEAD"));
    lane.inside.git(&format!("merge -q --no-edit origin/{}", lane.branch));
    lane.land();
    assert_eq!(lane.tip_in(&world.origin), lane.head());
}

#[test]
fn a_lane_that_was_released_does_not_land_until_it_is_built_again() {
    let (world, pat, lane) = one_lane();
    lane.inside.write("draft", "unsaved\n");
    pat.abcd("build iss-1 --release").ok().says("kept the worktree");
    lane.inside.commit("draft", "saved\n");
    lane.inside.abcd("implement step --land").exits(2).says("was released").says("`git abcd build iss-1`");
    assert_eq!(Lane::open(&pat, "iss-1").branch, lane.branch);
    lane.land();
    assert_eq!(lane.tip_in(&world.origin), lane.head());
}
