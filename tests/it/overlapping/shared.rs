//! Files that never overlap.

use crate::fixtures::refused;
use crate::world::{OTHER_COPY, World};

#[test]
fn attributes_in_any_directory_share_a_file_as_git_reads_them() {
    let world = World::new();
    let files = [
        "NEWS",
        "a.log",
        "b.log",
        "x.lock",
        "own.lock",
        "sub/x.lock",
        "sub/list",
        "sub/deep/list",
        "sub/a.log",
        "list",
    ];
    let root = "[attr]ours abcd-shared\nNEWS abcd-shared\n*.log merge=union\nb.log binary\n*.lock linguist-generated\nown.lock -abcd-shared\n";
    world.land(
        "Mark",
        &[
            (".gitattributes", root),
            ("sub/.gitattributes", "\u{feff}/list ours\r\n*.lock -abcd-shared\r\n*.log !merge\r\n"),
        ],
    );
    world.hold("iss-1", "quinn", OTHER_COPY, &files, 0, 60);
    for options in ["", "--filter=blob:none --no-checkout"] {
        let pat = world.person_with(if options.is_empty() { "pat" } else { "partial" }, options);
        pat.abcd("peers").ok();
        let shared = Vec::from_iter(files.into_iter().filter(|file| pat.abcd(&format!("check {file}")).code == 0));
        assert_eq!(shared, ["NEWS", "a.log", "x.lock", "sub/list"], "{options}");
    }
    world.person("ann").abcd("reserve iss-2 --footprint NEWS sub/list").ok();
}

#[test]
fn a_directory_is_shared_only_if_no_deeper_file_takes_that_back() {
    let world = World::new();
    let all = "* abcd-shared\n";
    world.land(
        "Mark",
        &[
            ("free/.gitattributes", all),
            ("mixed/.gitattributes", all),
            ("mixed/a/b/.gitattributes", "x -abcd-shared\n"),
        ],
    );
    world.hold("iss-1", "quinn", OTHER_COPY, &["free", "mixed"], 0, 60);
    let pat = world.person("pat");
    refused(&world, &pat, "reserve iss-2 --footprint mixed", 3);
    pat.abcd("reserve iss-2 --footprint free").ok();
}

#[test]
fn a_directory_that_only_its_holder_knows_of_is_not_taken_for_a_shared_file() {
    let world = World::new();
    world.land("Mark", &[(".gitattributes", "vendor/* linguist-generated\n")]);
    let (pat, quinn) = (world.person("pat"), world.person("quinn"));
    pat.write("vendor/lib-1.2/x.c", "x\n");
    pat.abcd("reserve iss-1 --footprint vendor/lib-1.2 vendor/lib-2.0/").ok();
    pat.abcd("reserve iss-1 --renew").ok();
    for path in ["vendor/lib-1.2", "vendor/lib-2.0"] {
        refused(&world, &quinn, &format!("reserve iss-2 --footprint {path}"), 3);
    }
}

#[test]
fn doctor_suggests_sharing_a_busy_changelog_but_never_a_busy_source_file() {
    let world = World::new();
    let pat = world.person("pat");
    pat.abcd("install").ok();
    pat.write("app [1]/NEWS.md", "");
    let change_all = "echo $n | tee -a 'app [1]/NEWS.md' src/a.rs $n.txt; git add -A; git commit -qm $n";
    pat.sh(&format!("for n in 1 2 3 4 5 6; do {change_all}; done; git push -q")).ok();
    let run = pat.abcd("doctor").ok().says("changes touch \"app [1]/NEWS.md\" (6)").never_says("src/a.rs");
    let line = run.stdout.lines().find(|line| line.ends_with("abcd-shared")).unwrap().trim();
    pat.commit(".gitattributes", line);
    assert!(pat.git("check-attr abcd-shared 'app [1]/NEWS.md'").ends_with("set"));
    pat.git("push -q");
    pat.abcd("doctor").ok().never_says("hot files");
}

#[test]
fn a_lockable_file_is_never_shared() {
    let world = World::new();
    world.land("Mark", &[(".gitattributes", "*.psd lockable linguist-generated abcd-shared\n")]);
    world.person("pat").abcd("reserve iss-1 --footprint logo.psd").ok();
    refused(&world, &world.person("quinn"), "reserve iss-2 --footprint logo.psd", 3).says("pat");
}

#[test]
fn the_second_person_is_warned_of_a_shared_file_that_git_cannot_merge_as_text() {
    let world = World::new();
    let attributes = "*.pbxproj binary linguist-generated\n*.po merge=gettext abcd-shared\n\
                      *.bin abcd-shared\n*.lock abcd-shared\nNEWS merge=union abcd-shared\n";
    world.land("Mark", &[(".gitattributes", attributes)]);
    world
        .person("pat")
        .abcd("reserve iss-1 --footprint app.pbxproj de.po data.bin a.lock NEWS")
        .ok()
        .never_says("warning");
    let quinn = world.person("quinn");
    quinn.write("data.bin", "\0");
    for file in ["app.pbxproj", "de.po", "data.bin"] {
        quinn.abcd(&format!("reserve iss-2 --footprint {file}")).ok().says("warning").says(file).says("pat");
    }
    quinn.abcd("reserve iss-3 --footprint a.lock NEWS").ok().never_says("warning");
}
