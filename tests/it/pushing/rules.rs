//! The gate's rules, each through the hook and again through the helper.

use super::{WEEK, by_both_doors, empty_commit, guarded, hooked};
use crate::world::{OTHER_COPY, World, claim_message};

#[test]
fn every_act_passes_with_no_receipt() {
    by_both_doors(|world, pat, _| {
        pat.git("config abcd.preflight false");
        pat.abcd("reserve iss-1 --footprint src/a.rs").ok();
        pat.abcd("reserve iss-1 --renew").ok();
        pat.abcd("reserve iss-1 --release").ok();
        assert_eq!(world.origin.git("rev-list --count abcd-reserved/iss-1"), "3");
        world.hold("iss-2", "quin", OTHER_COPY, &["docs"], -200, -80);
        assert_eq!(pat.abcd("reserve iss-2 --footprint docs --json").ok().json()["act"], "taken_over");
    });
}

#[test]
fn empty_commits_pass_even_over_a_tip_that_has_files() {
    by_both_doors(|world, pat, door| {
        world.origin.git("branch abcd-reserved/iss-1 main");
        let child = empty_commit(pat, Some(&empty_commit(pat, Some("main"), "one")), "two");
        door.push(&format!("origin {child}:refs/heads/abcd-reserved/iss-1")).ok();
        assert_eq!(world.tip("iss-1"), Some(child));
    });
}

#[test]
fn files_at_or_beneath_a_reservations_tip_need_a_receipt() {
    by_both_doors(|world, pat, door| {
        let (before, first) = (world.refs(), empty_commit(pat, None, "first"));
        let merge = empty_commit(pat, Some(&format!("{first} -p main")), "merge");
        for tip in ["main", &empty_commit(pat, Some("main"), "above"), &merge] {
            door.push(&format!("origin {tip}:refs/heads/abcd-reserved/iss-1")).exits(1).says("no passing preflight");
        }
        assert_eq!(world.refs(), before);
        pat.git("config abcd.preflight true");
        pat.abcd("preflight").ok();
        door.push("origin main:abcd-reserved/iss-1").ok();
    });
}

#[test]
fn objects_are_judged_as_stored_whatever_replaces_them() {
    by_both_doors(|world, pat, door| {
        let (main, empty) = (pat.git("rev-parse main"), empty_commit(pat, None, "empty"));
        let stranger = pat.git("commit-tree main^{tree} -m stranger");
        pat.git(&format!("replace --graft {stranger} {main}"));
        door.push(&format!("origin +{stranger}:main")).exits(1).says("non-fast-forward");
        pat.git(&format!("replace {main} {empty}"));
        door.push("origin main:abcd-reserved/iss-1").exits(1).says("no passing preflight");
        assert_eq!((world.origin.git("rev-parse main"), world.tip("iss-1")), (main, None));
    });
}

#[test]
fn no_branch_is_rewritten_unless_it_is_ordinary_and_allowed() {
    by_both_doors(|world, pat, door| {
        world.hold("iss-1", "quin", OTHER_COPY, &["docs"], 0, 120);
        world.origin.git("branch feature/a/b main");
        pat.git("fetch");
        pat.git("commit --amend -m Reworded");
        let (before, rival) = (world.refs(), empty_commit(pat, None, "rival"));
        for force in ["--force", "--force-with-lease"] {
            door.push(&format!("{force} origin main")).exits(1).says("fetch first").never_says("allowRewrite");
            door.push(&format!("{force} origin main:feature/a/b")).exits(1).says("--add abcd.allowRewrite feature/a/b");
        }
        pat.git("config abcd.allowRewrite 'feature/* abcd-reserved/*'");
        door.push("origin +main").exits(1).says("(non-fast-forward)");
        door.push(&format!("origin +{rival}:abcd-reserved/iss-1"))
            .exits(1)
            .says("(non-fast-forward)")
            .says("whatever abcd.allowRewrite says");
        assert_eq!(world.refs(), before);
        door.push("origin +main:feature/a/b").ok();
        assert_eq!(world.origin.git("log -1 --format=%s feature/a/b"), "Reworded");
    });
}

#[test]
fn a_remote_tip_that_is_not_held_here_is_not_fetched_or_overwritten() {
    by_both_doors(|world, pat, door| {
        world.land("Meanwhile", &[("news", "news\n")]);
        pat.commit("mine", "mine\n");
        door.push("--force origin main").exits(1).says("non-fast-forward").says("has not fetched");
        pat.try_git(&format!("cat-file -e {}", world.origin.git("rev-parse main"))).exits(1);
    });
}

#[test]
fn one_refused_ref_stops_the_whole_push() {
    by_both_doors(|world, _, door| {
        let before = world.refs();
        door.push("origin main:fine main:abcd-reserved/iss-1").exits(1).says("abcd-reserved/iss-1");
        assert_eq!(world.refs(), before);
    });
}

#[test]
fn only_a_spent_reservation_may_be_deleted() {
    by_both_doors(|world, pat, door| {
        world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
        world.hold("iss-2", "quin", OTHER_COPY, &["b"], -WEEK, -WEEK + 120);
        world.forge("iss-3", "unreadable", -2 * WEEK);
        world.forge("junk", "not an id", -2 * WEEK);
        world.hold("iss-4", "quin", OTHER_COPY, &["c"], -WEEK - 180, -WEEK - 60);
        door.push("origin :abcd-reserved/iss-4").exits(1).says("run `git fetch`");
        pat.git("fetch");
        let before = world.refs();
        for record in ["iss-1", "iss-2", "iss-3"] {
            door.push(&format!("origin :abcd-reserved/{record}")).exits(1).says("reservation not spent");
        }
        door.push("origin :abcd-reserved/junk").exits(1).says("on the forge").never_says("reserve junk");
        door.push("--prune origin 'refs/heads/*'").exits(1).says("reservation not spent");
        assert_eq!(world.refs(), before);
        door.push("origin :abcd-reserved/iss-4").ok();
        assert_eq!(world.tip("iss-4"), None);
    });
}

#[test]
fn the_helper_sees_the_deletions_of_a_mirror_push_which_git_keeps_from_hooks() {
    let world = World::new();
    let tip = world.hold("iss-1", "quin", OTHER_COPY, &["a"], 0, 120);
    guarded(&world, "pat").try_git("push --mirror origin").exits(1).says("reservation not spent");
    assert_eq!(world.tip("iss-1"), Some(tip));
}

#[test]
fn a_hand_back_that_stands_is_not_spent() {
    let world = World::new();
    let file = ".abcd/work/issues/open/iss-1.md";
    world.land("File it", &[(file, "Hard\n")]);
    let ended = crate::world::time(-2 * WEEK);
    let blob = world.origin.git(&format!("rev-parse main:{file}"));
    let message = claim_message("iss-1", "quin", OTHER_COPY, &["a"], -2 * WEEK, -2 * WEEK)
        + &format!("Abcd-Released-At: {ended}\nAbcd-Handed-Back: stuck\nAbcd-Record: {blob}\n");
    world.forge("iss-1", &message, -2 * WEEK);
    let pat = hooked(&world, "pat");
    pat.try_git("push origin :abcd-reserved/iss-1").exits(1).says("reservation not spent");
    world.land("Explain it", &[(file, "Easy\n")]);
    pat.git("fetch");
    pat.git("push origin :abcd-reserved/iss-1");
}

#[test]
fn with_a_preflight_set_a_new_tip_needs_its_own_receipt() {
    by_both_doors(|world, pat, door| {
        pat.git("config abcd.preflight true");
        door.push("origin main:already-published").ok();
        pat.commit("one", "1\n");
        door.push("origin main").exits(1).says("no passing preflight").says("git abcd preflight");
        pat.abcd("preflight").ok();
        pat.commit("two", "2\n");
        door.push("origin main").exits(1).says("no passing preflight");
        door.push("origin main~1:main main:refs/tags/v1 :already-published").ok();
        // A reservation branch is no ordinary one.
        world.origin.git("branch abcd-reserved/iss-1 v1");
        pat.git("fetch");
        door.push("origin main").exits(1).says("no passing preflight");
    });
}

#[test]
fn changing_another_copys_path_warns_or_is_refused() {
    by_both_doors(|world, pat, door| {
        world.hold("iss-1", "quin", OTHER_COPY, &["src"], 0, 120);
        pat.git("fetch");
        pat.commit("src/a.rs", "changed\n");
        pat.git("config abcd.footprints refuse");
        door.push("origin main").exits(1).says("\"src/a.rs\"").says("iss-1 by quin").says("abcd.footprints warn");
        pat.git("config abcd.footprints sometimes");
        door.push("origin main").exits(1).says("must be one of warn, refuse, off");
        pat.git("config abcd.footprints off");
        door.push("--dry-run origin main").ok().never_says("iss-1");
        pat.git("config --unset abcd.footprints");
        // Once, though two branches hold the commit and both doors may be in use.
        assert_eq!(pat.try_git("push -n origin main main:b").ok().stderr.matches("iss-1 by quin").count(), 1);
        let pushed = door.push("origin main").ok().says("warning: this push changes a reserved path");
        assert_eq!(pushed.stdout, "");
    });
}

#[test]
fn deletions_renames_and_undone_changes_count_as_changes() {
    let world = World::new();
    world.hold("iss-1", "quin", OTHER_COPY, &["src/a.rs", "new"], 0, 120);
    let pat = hooked(&world, "pat");
    for change in [
        "git rm -q src/a.rs",
        "git mv src/a.rs c.rs",
        "git mv src/b.rs new",
        "git rm -q src/a.rs && git commit -qm Gone && git revert -n HEAD",
    ] {
        pat.sh(&format!("git reset -q --hard origin/main && {change} && git commit -qm Change")).ok();
        pat.try_git("push -n origin main").ok().says("iss-1 by quin");
    }
}

#[test]
fn own_lapsed_and_published_changes_draw_no_warning() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("config abcd.footprints refuse");
    pat.abcd("reserve iss-1 --footprint src/a.rs").ok();
    world.hold("iss-2", "quin", OTHER_COPY, &["src/b.rs"], -200, -80);
    world.hold("iss-3", "quin", OTHER_COPY, &["docs"], 0, 120);
    world.land("Quin's own", &[("docs/guide.md", "better\n")]);
    pat.commit("src/a.rs", "mine\n");
    pat.commit("src/b.rs", "free\n");
    pat.git("pull --no-rebase --no-edit");
    pat.try_git("push origin main:topic").ok().never_says("warning");
}

#[test]
fn the_rules_hold_in_sha256_and_bare_repositories() {
    let world = World::empty("--object-format=sha256");
    world.land("Start", &[("a", "a\n")]);
    let bare = world.person_with("sam", "--bare");
    bare.git(&format!("config remote.origin.pushurl abcd::{}", world.url()));
    for (person, record) in [(hooked(&world, "pat"), "iss-1"), (guarded(&world, "quin"), "iss-2"), (bare, "iss-3")] {
        let branch = format!("refs/heads/abcd-reserved/{record}");
        person.try_git(&format!("push origin main:{branch}")).exits(1).says("no passing preflight");
        person.git(&format!("push origin {}:{branch}", empty_commit(&person, None, "one")));
        let rival = empty_commit(&person, None, "two");
        person.try_git(&format!("push origin +{rival}:{branch}")).exits(1).says("non-fast-forward");
        person.try_git(&format!("push origin :{branch}")).exits(1).says("reservation not spent");
    }
}

#[test]
fn the_hook_starts_no_git_on_a_reservation_push() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.git("worktree add -q ../side");
    for (person, record) in [(pat.clone(), "iss-1"), (pat.at("../side"), "iss-2")] {
        let trace = pat.home.join(record);
        let refspec = format!("{}:refs/heads/abcd-reserved/{record}", empty_commit(&pat, None, "one"));
        person.with("GIT_TRACE", trace.to_str().unwrap()).git(&format!("push origin {refspec}"));
        let trace = pat.read(trace);
        let mut started =
            trace.split_once("hooks/pre-push").unwrap().1.lines().filter(|line| line.contains("built-in"));
        assert!(started.next().unwrap().contains("git pack-objects"), "{trace}");
    }
}

#[test]
fn the_hook_uses_no_network_in_a_partial_clone() {
    let world = World::new();
    world.land("Mark", &[("sub/x", "x\n"), (".gitattributes", "*.lock linguist-generated\n")]);
    world.hold("iss-1", "quin", OTHER_COPY, &["src"], 0, 120);
    let pat = world.person_with("pat", "--filter=blob:none");
    pat.abcd("install").ok();
    world.land("Meanwhile", &[(".gitattributes", "*.sum linguist-generated\n")]);
    pat.git("fetch");
    pat.commit("src/a.rs", "changed\n");
    pat.on_connection("");
    pat.try_git("push -n origin main:topic").ok().says("iss-1 by quin");
    assert_eq!(pat.connections(), ["receive"]);
}

#[test]
fn a_path_that_this_copy_holds_is_its_own_to_change_whoever_else_holds_it() {
    by_both_doors(|world, pat, door| {
        pat.git("config abcd.footprints refuse");
        pat.git("worktree add -q ../side");
        let side = pat.at("../side");
        pat.abcd("reserve iss-1 --footprint src").ok();
        side.abcd("reserve iss-2 --footprint src/a.rs --allow-own-overlap").ok();
        for (who, branch) in [(pat, "one"), (&side, "other")] {
            who.commit("src/a.rs", branch);
            who.abcd("check --changed").ok();
            who.git(&format!("push {} origin HEAD:refs/heads/{branch}", door.flag));
        }
        side.abcd("check src/b.rs").exits(3);

        // Paths that it pushed and never confirmed are not.
        world.hold("iss-3", "quinn", OTHER_COPY, &["docs"], 0, 60);
        world.hold("iss-1", "pat", &pat.copy_key(), &["src", "docs"], 0, 60);
        pat.git("fetch");
        pat.commit("docs/guide.md", "mine\n");
        door.push("origin HEAD:one").exits(1).says("iss-3 by quinn");
    });
}

#[test]
fn only_the_reservation_remote_excuses_a_commit() {
    by_both_doors(|world, pat, door| {
        world.hold("iss-1", "quinn", OTHER_COPY, &["src"], 0, 60);
        pat.commit("src/a.rs", "mine\n");
        pat.sh("git fetch && git clone -q --bare . ../fork.git && git remote add -f fork ../fork.git").ok();
        pat.git("config abcd.footprints refuse");
        door.push("origin HEAD:topic").exits(1).says("reserved path");
        pat.sh("git config abcd.footprints off && git config abcd.preflight true").ok();
        door.push("origin HEAD:topic").exits(1).says("no passing preflight");
    });
}
