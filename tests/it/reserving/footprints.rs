//! Paths as people type them, and when they overlap.

#[cfg(unix)]
use std::os::unix::fs::symlink;

use serde_json::Value;

use super::{alone, footprint, pair, refused, shown_expiry};
use crate::world::{OTHER_COPY, Person, World};

#[track_caller]
fn stored(person: &Person, typed: &str) -> Vec<Value> {
    let document = person.abcd(&format!("reserve iss-1 --json --footprint {typed}")).ok().json();
    document["footprint"].as_array().unwrap().clone()
}

#[test]
fn a_path_equal_to_above_or_beneath_a_held_one_backs_off() {
    let (world, pat, quinn) = pair();
    quinn.abcd("reserve iss-1 --footprint src/net caf\u{e9}").ok();
    let until = format!("reserved for iss-1 by quinn until {}", shown_expiry(&world, "iss-1"));
    for path in ["src/net", "src", "src/net/tcp.rs", "SRC/Net", "CAFE\u{301}/menu"] {
        let line = format!("reserve iss-2 --allow-own-overlap --footprint free {path}");
        refused(&world, &pat, &line, 3).says(&format!("\"{path}\"")).says(&until);
    }
    pat.abcd("reserve iss-2 --footprint src/network src/ne net").ok();
}

#[test]
fn overlapping_ones_own_reservation_takes_a_flag() {
    let (world, pat) = alone();
    pat.abcd("reserve iss-1 --footprint a").ok();
    refused(&world, &pat, "reserve iss-2 --footprint a", 3).says("--allow-own-overlap");
    pat.abcd("reserve iss-2 --footprint a --allow-own-overlap").ok();
    pat.abcd("reserve iss-1 --renew").ok();
}

#[test]
fn only_the_default_branch_marks_a_file_as_generated() {
    let (world, pat) = alone();
    world.hold("iss-1", "quinn", OTHER_COPY, &["Cargo.lock", "web", "api.pb.go"], 0, 60);
    pat.commit(".gitattributes", "* linguist-generated\n");
    refused(&world, &pat, "reserve iss-2 --footprint Cargo.lock", 3);
    let attributes = "[attr]made -diff linguist-generated\r\n*.lock linguist-generated=true\r\n*.pb.go made\r\n";
    world.land("Mark", &[(".gitattributes", attributes)]);
    pat.abcd("reserve iss-2 --footprint Cargo.lock web/yarn.lock api.pb.go").ok();
    refused(&world, &pat, "reserve iss-3 --footprint web/app.js", 3);
}

#[test]
fn a_directory_is_reserved_with_a_warning_that_counts_its_files() {
    let (_world, pat) = alone();
    let run = pat.abcd("reserve iss-1 --footprint src/ README.md").ok().never_says("\"README.md\" is");
    assert_eq!(run.stderr, "warning: \"src\" is a directory, so this reserves 2 files\n");
}

#[cfg(unix)]
#[test]
fn paths_are_stored_clean_in_order_and_once() {
    let (world, pat) = alone();
    symlink(&pat.dir, world.root.join("link")).unwrap();
    let (dir, root) = (pat.dir.display(), world.root.display());
    let typed =
        format!("docs/ ./z a//b --footprint 'x y,z' z {dir}/src/a.rs {root}/link/n a/../m ../repo/k '~/repo/t'");
    assert_eq!(stored(&pat, &typed), ["docs", "z", "a/b", "x y,z", "src/a.rs", "n", "m", "k", "t"]);
}

#[test]
fn in_a_subdirectory_a_path_means_the_file_that_exists() {
    let (world, pat) = alone();
    let src = pat.at("src");
    assert_eq!(
        stored(&src, "a.rs ../docs README.md ./new.rs :/top.rs docs/new.md ."),
        ["src/a.rs", "docs", "README.md", "src/new.rs", "top.rs", "docs/new.md", "src"]
    );
    src.abcd("reserve iss-1 --footprint new.rs").ok().says("taken from the repository's root");
    src.write("README.md", "here too\n");
    refused(&world, &src, "reserve iss-1 --footprint README.md", 2).says("\"./README.md\"").says("\":/README.md\"");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_name_that_was_probably_meant_otherwise_is_kept_with_a_warning() {
    let (world, pat) = alone();
    pat.sh("ln -s src linked").ok();
    for (path, warning) in [
        ("src/*.rs", "not a pattern"),
        ("src/{a,b}.rs", "not a pattern"),
        ("a.rs,b.rs", "not commas"),
        ("src/a.rs src/b.rs", "is one path"),
        ("src/a.rs:12", "\"src/a.rs\" would"),
        ("iss-2", "before --footprint"),
        ("linked/a.rs", "\"src/a.rs\" would"),
    ] {
        pat.abcd(&format!("reserve iss-1 --footprint '{path}'")).ok().says(warning);
        assert_eq!(footprint(&world, "iss-1"), [path]);
    }
    assert_eq!(pat.abcd("reserve iss-1 --footprint 'new file.md' 'web/[id]/a.ts' a:b linked").ok().stderr, "");
}

#[test]
fn shell_metacharacters_are_stored_verbatim_and_reach_no_child() {
    let world = World::new();
    let pat = world.person("pat");
    pat.script("../bin/git", "echo \"$@\" >>~/argv; PATH=${PATH#*:} exec git \"$@\"");
    let traced = pat.with("GIT_TRACE", pat.home.join("argv").to_str().unwrap());
    let path = "-odd $(touch ran); `touch ran` | a:b/*.rs & \"x\"";
    for line in [&format!("reserve iss-1 '--footprint={path}'"), "reserve iss-1 --renew", "peers", "iss-1"] {
        traced.abcd(line).ok().says(r#""-odd $(touch ran); `touch ran` | a:b/*.rs & \"x\"""#);
    }
    assert_eq!(footprint(&world, "iss-1"), [path]);
    let argv = pat.read("../argv");
    assert!(argv.contains("push") && !argv.contains("touch") && !pat.dir.join("ran").exists(), "{argv}");
}

#[test]
fn a_directory_is_not_generated_for_matching_a_pattern() {
    let (world, pat, quinn) = pair();
    world.land("Mark", &[(".gitattributes", "gen/* linguist-generated\n"), ("gen/hand/x.rs", "x\n")]);
    pat.abcd("reserve iss-1 --footprint gen/hand gen/made.rs").ok();
    quinn.abcd("reserve iss-2 --footprint gen/hand").exits(3);
    quinn.abcd("reserve iss-2 --footprint gen/made.rs").ok();
}

#[test]
fn a_directory_is_exempt_only_if_all_that_could_be_in_it_is() {
    let (world, pat, quinn) = pair();
    let attributes = "vendor/* linguist-generated\nbuilt/** linguist-generated\n";
    world.land("Mark", &[(".gitattributes", attributes), ("vendor/Makefile", "x\n"), ("built/old/x", "x\n")]);
    quinn.write("vendor/chart.js/index.js", "new\n");
    pat.abcd("reserve iss-1 --footprint vendor/new vendor/chart.js vendor/Makefile built/new built/old").ok();
    for directory in ["vendor/new", "vendor/new/lib.rs", "vendor/chart.js", "vendor"] {
        refused(&world, &quinn, &format!("reserve iss-2 --footprint {directory}"), 3);
        quinn.abcd(&format!("check {directory}")).exits(3);
    }
    quinn.abcd("reserve iss-2 --footprint vendor/Makefile built/new built/old").ok();
}
