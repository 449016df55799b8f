//! A lane's whole life in each kind of clone.

use super::{Lane, RESOLVED, file, intent};
use crate::world::{Person, World, issue};

fn lives_in(world: &World, clone_options: &str, prepare: impl Fn(&Person)) {
    world.land("Start", &[("src/a.rs", "a\n"), ("docs/guide.md", "guide\n")]);
    file(world, &intent(2, "docs", ""));
    let pat = world.person_with("pat", clone_options);
    prepare(&pat);
    let shape = || pat.sh("cat .git/shallow .git/config .git/info/sparse-checkout; git status --porcelain").stdout;
    let before = shape();
    file(world, &[issue(1, "src/a.rs", "")]);
    let lane = Lane::worked(&pat, "iss-1");
    assert_eq!(pat.abcd("build next --json").ok().json()["pick"], "itd-2");
    lane.land();
    assert_eq!(lane.inside.git("status --porcelain"), "");
    world.land("Meanwhile", &[("docs/guide.md", "newer\n")]);
    lane.inside.abcd("implement step").ok().says("waiting for");
    lane.squash(world);
    let changed = world.origin.git("show --format= --name-only main");
    assert_eq!(changed, format!("{RESOLVED}\nsrc/a.rs"));
    lane.inside.abcd("implement step").ok().never_says("warning");
    assert!(world.is_released("iss-1"));
    lane.assert_gone(&pat);
    assert_eq!(shape(), before);
}

#[test]
fn a_shallow_clone() {
    lives_in(&World::empty(""), "--depth 1", |_| {});
}

#[test]
fn a_sparse_clone_that_leaves_the_ledger_out() {
    lives_in(&World::empty(""), "--sparse", |pat| drop(pat.git("sparse-checkout set --sparse-index src")));
}

#[test]
fn a_blobless_sparse_clone() {
    lives_in(&World::empty(""), "--filter=blob:none --sparse", |pat| drop(pat.git("sparse-checkout set src")));
}

#[test]
fn a_treeless_clone() {
    lives_in(&World::empty(""), "--filter=tree:0", |_| {});
}

#[test]
fn a_sha256_clone() {
    lives_in(&World::empty("--object-format=sha256"), "", |_| {});
}

#[test]
#[ignore = "needs git 2.45"]
fn a_reftable_clone() {
    lives_in(&World::empty(""), "--ref-format=reftable", |_| {});
}

#[test]
fn a_clone_whose_settings_change_what_git_does_by_default() {
    let settings = "-c core.autocrlf=true -c core.splitIndex=true -c commit.cleanup=strip -c core.commentChar=F \
                    -c branch.autoSetupMerge=always -c push.default=nothing -c color.ui=always -c fetch.prune=true";
    lives_in(&World::empty(""), settings, |_| {});
}
