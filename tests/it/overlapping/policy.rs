//! `abcd.overlap` and `--allow-overlap`.

use super::{LINES, editing, publish, with_policy};
use crate::fixtures::refused;
use crate::world::{OTHER_COPY, claim_message};

#[test]
fn conflict_allows_only_what_both_changed_and_merges_and_says_which_failed() {
    let world = with_policy("conflict");
    let (pat, quinn) = (editing(&world, "pat", "PROJ-1", '1'), editing(&world, "quinn", "PROJ-2", '1'));
    pat.abcd("reserve --add src/a.rs src/b.rs").ok();
    quinn.abcd("reserve").exits(3).says("they have not pushed their work");
    publish(&pat);
    quinn.abcd("reserve").exits(3).says("conflict with theirs in \"src/a.rs\"");
    refused(&world, &quinn, "reserve --add src/b.rs", 3).says("you have not changed \"src/b.rs\" yet");
    quinn.write("src/a.rs", &LINES.replace('9', "quinn"));
    quinn.write("src/b.rs", "quinn\n");
    quinn.abcd("reserve").exits(3).says("they have pushed no change to \"src/b.rs\"").says("an overlap was allowed");
    assert_eq!(world.trailers("PROJ-2", "Abcd-Overlap"), ["PROJ-1 pat src/a.rs"]);
}

#[test]
fn an_allowed_overlap_is_seen_by_both_and_stops_neither() {
    let world = with_policy("refuse");
    let (pat, quinn) = (editing(&world, "pat", "PROJ-1", '1'), editing(&world, "quinn", "PROJ-2", '1'));
    publish(&pat);
    refused(&world, &quinn, "reserve --allow-overlap", 2).says("needs a note");
    quinn.abcd("reserve --allow-overlap --note hotfix").ok().says("an overlap was allowed");
    quinn.git("commit -qam Fix");
    for (person, record) in [(&pat, "PROJ-1"), (&quinn, "PROJ-2")] {
        person.sh("git abcd install && git config abcd.footprints refuse && git abcd peers").ok();
        for line in ["", "log"] {
            person.abcd(line).ok().says("overlaps PROJ-1 by pat").says("in \"src/a.rs\"").says("hotfix");
        }
        person.commit("src/a.rs", record);
        person.sh("git abcd reserve && git push -q origin HEAD && git abcd fence").ok();
    }
    for (name, record) in [("pat", "PROJ-1"), ("quinn", "PROJ-2")] {
        let elsewhere = world.person(&format!("{name}.2"));
        elsewhere.abcd(&format!("reserve {record} --take-over")).ok();
        elsewhere.abcd(&format!("reserve {record} --hand-to {name}-heir")).ok();
        world.person(&format!("{name}-heir")).abcd(&format!("reserve {record} --take-over")).ok();
    }
}

#[test]
fn it_excuses_that_rival_and_those_paths_only() {
    let world = with_policy("refuse");
    let (pat, quinn, third) = (world.person("pat"), world.person("quinn"), world.person("third"));
    pat.abcd("reserve iss-1 --footprint src").ok();
    quinn.abcd("reserve iss-2 --footprint src/a.rs --allow-overlap --note hotfix").ok();
    refused(&world, &quinn, "reserve iss-2 --add src/b.rs", 3);
    refused(&world, &third, "reserve iss-3 --footprint src/a.rs", 3).says("by pat").says("by quinn");
    pat.abcd("reserve iss-1 --release").ok();
    for person in [&third, &pat] {
        refused(&world, person, "reserve iss-1 --footprint src/a.rs", 3).says("by quinn");
    }
}

#[test]
fn under_refuse_the_hint_says_when_the_two_would_merge() {
    let world = with_policy("refuse");
    let (clean, clashing) = (editing(&world, "quinn", "PROJ-2", '9'), editing(&world, "ray", "PROJ-3", '1'));
    publish(&editing(&world, "pat", "PROJ-1", '1'));
    clean.abcd("reserve").exits(3).says("to go ahead, add `--allow-overlap");
    clashing.abcd("reserve").exits(3).never_says("cleanly");
}

#[test]
fn reserve_and_fence_warn_once_the_merge_no_longer_holds() {
    let world = with_policy("conflict");
    let (pat, quinn) = (editing(&world, "pat", "PROJ-1", '1'), editing(&world, "quinn", "PROJ-2", '9'));
    publish(&pat);
    publish(&quinn);
    pat.abcd("fence").ok().never_says("conflict");
    pat.commit("src/a.rs", &LINES.replace('9', "pat"));
    pat.git("push -q origin HEAD");
    for (person, line) in [(&pat, "reserve"), (&pat, "fence"), (&quinn, "reserve"), (&quinn, "fence")] {
        person.abcd(line).ok().says("your changes now conflict with").says("in \"src/a.rs\" line 9");
    }
}

#[test]
fn a_folded_directory_stands_for_the_files_that_were_changed_and_stays_folded() {
    let world = with_policy("conflict");
    let (pat, quinn) = (editing(&world, "pat", "PROJ-1", '1'), world.person("quinn"));
    (0..300).for_each(|n| pat.write(format!("gen/a-rather-long-name-{n}"), "x\n"));
    pat.git("add -A");
    publish(&pat);
    refused(&world, &quinn, "reserve iss-2 --footprint gen/a-rather-long-name-1", 3);
    quinn.abcd("reserve iss-2 --footprint gen/other").ok();
    pat.abcd("peers").ok();
    pat.abcd("reserve").ok().never_says("no room");
    assert_eq!(world.trailers("PROJ-1", "Abcd-Folded"), ["gen"]);
}

#[test]
fn a_person_can_only_be_stricter_than_the_team() {
    for (team, own, exit) in
        [("warn", "warn", 0), ("warn", "refuse", 3), ("refuse", "warn", 3), ("conflict", "warn", 3)]
    {
        let world = with_policy(team);
        world.hold("iss-1", "quinn", OTHER_COPY, &["src"], 0, 60);
        let pat = world.person("pat");
        pat.git(&format!("config abcd.overlap {own}"));
        pat.abcd("reserve iss-2 --footprint src/a.rs").exits(exit);
        refused(&world, &pat, "reserve iss-1 --footprint docs --allow-overlap --note please", 3);
    }
}

#[test]
fn an_overlap_first_seen_in_the_confirming_read_is_withdrawn_and_then_recorded() {
    let world = with_policy("warn");
    let pat = world.person("pat");
    let rival = world.forge("iss-1", &claim_message("iss-1", "quinn", OTHER_COPY, &["src"], 0, 60), 0);
    world.origin.git("update-ref -d refs/heads/abcd-reserved/iss-1");
    world.origin.script("hooks/post-receive", &format!("git update-ref refs/heads/abcd-reserved/iss-1 {rival}"));
    pat.abcd("reserve iss-2 --footprint src/a.rs").ok().says("an overlap was allowed");
    assert_eq!(world.trailers("iss-2", "Abcd-Overlap"), ["iss-1 quinn src/a.rs"]);
    assert_eq!(world.origin.git("rev-list --count abcd-reserved/iss-2"), "3");
}

#[test]
fn a_new_lane_is_not_let_in_on_its_openers_changes() {
    let world = with_policy("conflict");
    publish(&editing(&world, "pat", "PROJ-1", '1'));
    editing(&world, "quinn", "PROJ-2", '9').abcd("build iss-3 --footprint src/a.rs").exits(3).says("have not changed");
}

#[test]
fn one_clean_file_does_not_excuse_a_typed_directory() {
    let world = with_policy("conflict");
    let (pat, quinn) = (editing(&world, "pat", "PROJ-1", '1'), editing(&world, "quinn", "PROJ-2", '9'));
    pat.abcd("reserve --add src").ok();
    publish(&pat);
    quinn.abcd("reserve").ok();
    refused(&world, &quinn, "reserve --add src", 3).says("is a directory");
}
