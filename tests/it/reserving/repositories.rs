//! The repositories and git set-ups that people have.

use super::{alone, footprint, refused, row, work};
use crate::world::{OTHER_COPY, Person, World};

const LEDGER: [(&str, &str); 4] = [
    (".abcd/work/issues/open/iss-1.md", "Mend the queue\n"),
    (".abcd/work/issues/resolved/iss-3.md", "Done\n"),
    (".abcd/config.json", r#"{"reservation": {"max_live": 2}}"#),
    (".gitattributes", "*.lock linguist-generated\n"),
];

/// Origin moves on after the clone was made; then everything is tried once, and the work is untouched.
#[track_caller]
fn everything_works(world: &World, pat: &Person) {
    world.hold("iss-2", "quinn", OTHER_COPY, &["theirs", "a.lock"], -10, 60);
    world.hold("iss-4", "quinn", OTHER_COPY, &["closed"], -10, 60);
    world.land("Add a ledger\n\nFixes #4", &LEDGER);
    world.origin.git("tag -a -m Release v1 main");
    let before = work(pat);

    pat.abcd("reserve iss-1 --footprint :/mine :/a.lock :/closed").ok().never_says("did not check");
    assert_eq!(footprint(world, "iss-1"), ["mine", "a.lock", "closed"]);
    pat.abcd("reserve iss-5 --footprint :/theirs").exits(3).says("iss-2 by quinn");
    pat.abcd("reserve iss-3 --footprint :/x").exits(3).says("finished");
    pat.abcd("reserve iss-5 iss-6 --footprint :/x").exits(2).says("the limit is 2");
    pat.connections();
    pat.abcd("reserve iss-1 --renew --lease 3h").ok();
    let shown = pat.with("TZ", "UTC").abcd("iss-1").ok();
    shown.says("Mend the queue").says(&super::shown_expiry(world, "iss-1")).says("last fetched");
    pat.abcd("").ok().says("iss-2");
    pat.abcd("reserve iss-1 --release").ok();
    assert_eq!(pat.connections(), ["receive", "receive"]);
    assert_eq!(row(pat, "iss-1")["released_by"], "tombstone");

    assert_eq!(work(pat), before);
    world.origin.git("fsck --strict");
}

fn works_in_clone(options: &str) {
    let world = World::new();
    world.land("Go on", &[("src/c.rs", "c\n")]);
    let pat = world.person_with("pat", options);
    pat.on_connection("");
    everything_works(&world, &pat);
}

#[test]
fn a_shallow_clone_works_and_stays_as_shallow() {
    works_in_clone("--depth 1");
}

#[test]
fn a_single_branch_clone_works() {
    works_in_clone("--single-branch");
}

#[test]
fn a_blobless_clone_works() {
    works_in_clone("--filter=blob:none");
}

#[test]
fn a_treeless_shallow_clone_works() {
    works_in_clone("--filter=tree:0 --depth 1");
}

#[test]
fn renders_in_a_partial_clone_fetch_nothing_that_is_missing() {
    for (init, filter) in [("", "tree:0"), ("--object-format=sha256", "blob:none")] {
        let world = World::empty(init);
        world.land("Start", &[("a", "a\n")]);
        let pat = world.person_with("pat", &format!("--filter={filter}"));
        world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 0, 60);
        world.land("Add a ledger", &LEDGER);
        pat.git("fetch");
        pat.on_connection("");
        for line in ["iss-1", "", "peers --offline"] {
            pat.abcd(line).ok().says("quinn");
        }
        assert_eq!(pat.connections(), [""; 0]);
        pat.abcd("peers").ok();
        pat.abcd("iss-1").ok().says("Mend the queue");
    }
}

#[test]
fn a_sparse_clone_works_and_counts_the_files_that_it_lacks() {
    let world = World::new();
    let pat = world.person_with("pat", "--sparse");
    pat.git("sparse-checkout set --sparse-index docs");
    pat.on_connection("");
    everything_works(&world, &pat);
    pat.abcd("reserve iss-9 --footprint src").ok().says("reserves 2 files");
    pat.at("docs").abcd("reserve iss-9 --footprint src/a.rs").ok().never_says("does not exist");
}

#[test]
#[ignore = "needs git 2.45"]
fn a_reftable_clone_works() {
    let world = World::new();
    let pat = world.person("pat").with("GIT_DEFAULT_REF_FORMAT", "reftable");
    pat.git(&format!("clone -q {} ../table", world.url()));
    let pat = pat.at("../table");
    assert!(pat.dir.join(".git/reftable").exists());
    pat.on_connection("");
    everything_works(&world, &pat);
}

#[test]
fn a_sha256_repository_works() {
    let world = World::empty("--object-format=sha256");
    world.land("Start", &[("src/a.rs", "a\n")]);
    let pat = world.person("pat");
    pat.on_connection("");
    everything_works(&world, &pat.at("src"));
    assert_eq!(world.tip("iss-1").unwrap().len(), 64);
}

#[test]
fn a_subdirectory_of_a_linked_worktree_works() {
    let (world, pat) = alone();
    pat.git("worktree add -q --detach '../a linked tr\u{e9}e'");
    pat.on_connection("");
    everything_works(&world, &pat.at("../a linked tr\u{e9}e/src"));
    assert!(!pat.dir.join(".abcd").exists());
}

#[test]
fn a_sibling_worktree_is_another_copy_and_is_named_as_such() {
    let (world, pat) = alone();
    pat.git("worktree add -q ../linked");
    pat.at("../linked").abcd("reserve iss-1 --footprint a").ok();
    let run = refused(&world, &pat, "reserve iss-1 --footprint a", 3);
    run.says("you are already building iss-1 in the worktree ~/linked").never_says("another computer");
    pat.git("worktree remove ../linked");
    pat.abcd("reserve iss-1 --release --take-over").ok();
    assert!(world.is_released("iss-1"));
}

#[test]
fn a_reservation_is_never_the_first_branch_of_an_empty_remote() {
    let world = World::empty("");
    let pat = world.person("pat");
    pat.abcd("peers").ok().says("no reservations");
    refused(&world, &pat, "reserve iss-1 --footprint src", 2).says("no branch yet").says("git push -u origin HEAD");

    // Any branch will do, and the act says what it could not check.
    pat.commit("src/a.rs", "a\n");
    pat.git("push origin HEAD:refs/heads/first");
    let run = pat.abcd("reserve iss-1 --footprint src").ok().says("did not check whether iss-1 is finished");
    run.says("\"src\" is a directory");
    world.person("quinn").abcd("reserve iss-1 --footprint b").exits(3).says("reserved by pat");
    pat.abcd("reserve iss-1 --release").ok();
}

#[test]
fn a_default_branch_by_any_name_is_read_and_its_loss_stops_nothing() {
    let world = World::new();
    world.land("Add a ledger", &LEDGER);
    world.origin.git("branch -m main release/next");
    let pat = world.person("pat");
    refused(&world, &pat, "reserve iss-3 --footprint a", 3).says("finished");
    world.origin.git("branch -m release/next renamed");
    pat.abcd("reserve iss-1 --footprint a").ok().says("did not check whether iss-1 is finished");
}

#[test]
fn no_git_setting_or_locale_changes_what_an_act_does() {
    let (world, pat) = alone();
    pat.sh("git tag -a -m Mine local-tag && git branch unpushed").ok();
    pat.on_connection("");
    let settings = "[commit]\ngpgSign = true\ncleanup = strip\n[gpg]\nprogram = false\n[color]\nui = always\n\
        [i18n]\ncommitEncoding = ISO-8859-1\nlogOutputEncoding = UTF-16\n[log]\nshowSignature = true\n\
        [core]\nabbrev = 4\nautocrlf = true\ncommentChar = A\npager = false\nignoreCase = true\n\
        [push]\ndefault = matching\nfollowTags = true\ngpgSign = true\nnegotiate = true\npushOption = ci.skip\n\
        autoSetupRemote = true\nrecurseSubmodules = only\nuseForceIfIncludes = true\n\
        [fetch]\nprune = true\npruneTags = true\nall = true\noutput = compact\nwriteCommitGraph = true\n\
        [transfer]\nfsckObjects = true\nunpackLimit = 1\n[protocol]\nversion = 0\n[remote]\npushDefault = other\n\
        [remote \"origin\"]\nmirror = true\ntagOpt = --tags\npush = +refs/heads/*:refs/heads/*\n\
        [remote \"other\"]\nurl = ../nowhere\n[status]\nshowUntrackedFiles = no\n";
    pat.write(".git/config", &(pat.read(".git/config") + settings));
    let env = [("LC_ALL", "tr_TR.UTF-8"), ("LANGUAGE", "de"), ("TZ", "Asia/Kathmandu"), ("GIT_LITERAL_PATHSPECS", "1")];
    let pat = env.iter().fold(pat, |pat, (name, value)| pat.with(name, value));
    everything_works(&world, &pat.with("GIT_AUTHOR_DATE", "2001-01-01T00:00:00+05:00"));
    assert_eq!(world.origin.git("for-each-ref '--format=%(refname:short)'").lines().count(), 5, "{}", world.refs());
    let commit = world.origin.git("cat-file commit abcd-reserved/iss-1");
    assert!(commit.matches(" +0000\n").count() == 2 && !commit.contains("encoding"), "{commit}");
}

#[test]
fn settings_given_on_gits_command_line_or_by_an_include_count() {
    let (_world, pat) = alone();
    pat.try_git("-c user.email=cli@users.noreply.github.com abcd reserve --holder").ok().says("cli (from");
    pat.write("../work.gitconfig", "[user]\nemail = work@users.noreply.github.com\n");
    pat.git("config --global includeIf.hasconfig:remote.*.url:file://**/**.path ~/work.gitconfig");
    pat.at("..").try_git("-C repo/src abcd reserve iss-1 --footprint a.rs").ok().says("for work").says("src/a.rs");
}
