//! The checkout's private files, and commits that plant files among them.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use super::{alone, refused, work};
use crate::world::{OTHER_COPY, World, time};

const STATE: &str = ".abcd/.work.local";

#[cfg(unix)]
#[test]
fn only_an_act_creates_the_key_and_it_is_private() {
    let (_world, pat) = alone();
    for line in ["", "iss-1", "peers", "reserve --holder"] {
        pat.abcd(line).ok();
    }
    assert!(!pat.has_copy_key());
    pat.abcd("reserve iss-1 --footprint a").ok();
    let mode = |name| pat.dir.join(STATE).join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("reservation/copy-key"), pat.copy_key().len()), (0o700, 0o600, 32));
    assert_eq!(pat.git("status --porcelain"), "");
}

#[test]
fn a_committed_state_makes_no_clone_the_same_copy_and_is_left_unchanged() {
    let (world, first) = alone();
    first.abcd("reserve iss-1 --footprint a").ok();
    first.sh(&format!("git add -f {STATE} && git commit -q -m Oops && git push -q")).ok();
    let second = world.person("pat.2");
    let before = work(&second);
    second.abcd("iss-1").ok().says("nothing has been fetched").never_says("this copy");
    second.abcd("peers").ok().says("on another computer");
    refused(&world, &second, "reserve iss-1 --renew", 3).says("on another computer");
    for flags in ["--take-over", "--renew", "--release"] {
        second.abcd(&format!("reserve iss-1 {flags}")).ok();
    }
    assert_ne!(world.trailers("iss-1", "Abcd-Copy"), [first.copy_key()]);
    assert_eq!(work(&second), before);
}

#[test]
fn a_planted_sighting_does_not_end_a_hold() {
    let world = World::new();
    let commit = world.hold("iss-1", "quinn", OTHER_COPY, &["a"], 600, 720);
    world.land("Plant", &[(&format!("{STATE}/reservation/undated/{commit}"), &time(-600))]);
    for (n, index) in ["--index-version 2", "--index-version 4", "--split-index"].iter().enumerate() {
        let pat = world.person(&format!("pat.{n}"));
        pat.git(&format!("update-index {index}"));
        refused(&world, &pat, "reserve iss-1 --footprint a", 3).says("reserved by quinn");
    }
}

#[test]
fn a_tracked_ignore_file_that_ignores_nothing_still_leaves_the_status_clean() {
    let world = World::new();
    world.land("Keep the directory", &[(&format!("{STATE}/.gitignore"), "# kept\n")]);
    let pat = world.person("pat");
    pat.abcd("reserve iss-1 --footprint a").ok();
    assert_eq!(pat.git("status --porcelain"), "");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn nothing_is_read_or_written_through_a_symlink() {
    let (world, pat) = alone();
    world.hold("iss-1", "pat", OTHER_COPY, &["a"], 0, 60);
    pat.write("../outside/copy-key", OTHER_COPY);
    pat.sh(&format!("mkdir -p {STATE} && ln -s ~/outside {STATE}/reservation")).ok();
    refused(&world, &pat, "reserve iss-1 --renew", 3).says("on another computer");
    pat.abcd("reserve iss-2 --footprint b").ok();

    pat.sh(&format!("rm -r {STATE} && ln -s ~/outside {STATE}")).ok();
    pat.abcd("peers").ok().says("iss-2");
    pat.sh("rm .git/abcd-copy").ok();
    pat.abcd("reserve iss-3 --footprint c").ok();
    assert_eq!(pat.sh("ls -A ~/outside").stdout, "copy-key\n");
}

#[test]
fn a_damaged_key_is_named_and_the_hint_regains_the_reservation() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 --footprint a").ok();
    pat.write(".git/abcd-copy", "\0\0\0");
    refused(&world, &pat, "reserve iss-1 --renew", 2).says("~/repo/.git/abcd-copy is damaged");
    pat.sh("rm .git/abcd-copy").ok();
    pat.abcd("reserve iss-1 --take-over").ok();
}

#[test]
fn a_state_of_a_later_format_is_not_written_to() {
    let (world, pat) = alone();
    pat.write(".git/abcd-state/format", "2\n");
    refused(&world, &pat, "reserve iss-1 --footprint a", 2).says("upgrade git abcd");
}

#[test]
fn the_worktree_gets_only_what_the_go_tool_shares() {
    let listed = |world: World| {
        let pat = world.person("pat");
        let ahead = world.hold("iss-9", "quinn", OTHER_COPY, &["z"], 600, 720);
        pat.sh("git config abcd.preflight true && git abcd preflight && git abcd build iss-2 --footprint b").ok();
        pat.sh("git switch -qc PROJ-1 && git abcd reserve --add a && git abcd peers").ok();
        assert_eq!(pat.git("status --porcelain"), "");
        let files = pat.at(STATE).sh("find . -type f | sort").stdout;
        files.replace(&ahead, "<tip>").replace(&pat.git("rev-parse HEAD"), "<head>")
    };
    assert_eq!(listed(World::new()), "./reservation/copy-key\n");
    assert_eq!(
        listed(crate::fixtures::ledger(1)),
        "./preflight-receipts/<head>\n./reservation/copy-key\n./reservation/fetched-at\n./reservation/undated/<tip>\n"
    );
}

#[test]
fn a_damaged_format_file_is_named_and_is_not_taken_for_a_newer_version() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd("reserve iss-1 --footprint a").ok();
    for text in ["", "\0\0"] {
        ann.write(".git/abcd-state/format", text);
        ann.abcd("renew iss-1").exits(2).says("format is damaged").says("write 1 in that file").never_says("upgrade");
    }
    ann.write(".git/abcd-state/format", "1\r\n");
    ann.abcd("renew iss-1").ok();
}

#[cfg(unix)]
#[test]
fn old_tickets_and_worktrees_leave_no_files_behind() {
    let world = World::new();
    let ann = world.person("ann");
    let play = |n: u32| {
        let script = format!(
            "git switch -qc PROJ-{n} main && git abcd reserve --add a && git abcd release \
             && git abcd run iss-{n} --release --footprint b -- true \
             && git worktree add -qb SIDE-{n} ../side{n} && (cd ../side{n} && git abcd reserve --add c) \
             && git worktree remove --force ../side{n} && git branch -D SIDE-{n} \
             && git abcd reserve wip-last --footprint d && git abcd reserve wip-last --release"
        );
        ann.sh(&script).ok();
        ann.sh("find .git/abcd .git/abcd-state -type f | grep -v -e -v1/ | sort").ok().stdout
    };
    let early = [1, 2].map(play);
    let late = [3, 4].map(play);
    assert_eq!(early[1].lines().count(), late[1].lines().count(), "{}", late[1]);
}
