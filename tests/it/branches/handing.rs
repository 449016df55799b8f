//! `--note` and `--hand-to`.

use super::{on_branch, paths, reserve};
use crate::fixtures::{pair, refused, row};
use crate::world::World;

#[test]
fn a_note_is_shown_as_data_and_kept_by_renewals() {
    let (world, pat, quinn) = pair();
    for (note, why) in [
        ("see https://a.example", "a link"),
        ("at example.com/x", "a link"),
        (&"n".repeat(121), "120"),
        ("a\u{1b}b", "printable"),
    ] {
        refused(&world, &pat, &format!("reserve iss-1 --footprint a --note '{note}'"), 2).says(why);
    }
    reserve(&pat, "iss-1 --footprint a --note 'the \"retry\" in src/a.rs'");
    for flags in ["iss-1 --renew", "iss-1 --add b"] {
        reserve(&pat, flags);
    }
    for (line, exit) in
        [("peers", 0), ("", 0), ("iss-1", 0), ("log iss-1", 0), ("check a", 3), ("reserve iss-2 --footprint a", 3)]
    {
        quinn.abcd(line).exits(exit).says(r#""the \"retry\" in src/a.rs""#);
    }
    reserve(&pat, "iss-1 --note ''");
    assert!(row(&quinn, "iss-1")["note"].is_null());
    world.forge("iss-1", &world.message("iss-1").replace("Assisted", "Abcd-Note: go to www.evil.example\nAssisted"), 0);
    quinn.abcd("peers").ok().says("live").never_says("evil");
}

#[test]
fn a_hold_is_handed_on_with_no_gap_and_can_be_recalled_until_it_is_taken() {
    let world = World::new();
    let (pat, bob, third) = (on_branch(&world, "pat", "topic"), world.person("bob"), world.person("third"));
    bob.git("config abcd.user bob.smith");
    pat.commit("src/a.rs", "begun\n");
    pat.git("push -q origin topic");
    reserve(&pat, "PROJ-1 --changed");
    pat.abcd("reserve --hand-to Bob.Smith").ok().says("handed PROJ-1 to \"Bob.Smith\"").says("--take-over");
    assert_ne!(world.trailers("PROJ-1", "Abcd-Copy"), [pat.copy_key()]);
    refused(&world, &third, "reserve iss-2 --footprint src", 3).says("Bob.Smith");
    refused(&world, &third, "reserve PROJ-1 --take-over", 3);
    refused(&world, &pat, "reserve PROJ-1 --renew", 3).says("to take it back");
    assert_eq!(reserve(&pat, "PROJ-1 --take-over")["holder"], "pat");

    reserve(&pat, "--hand-to bob.smith");
    bob.sh("git fetch -q && git switch -q topic").ok();
    refused(&world, &bob, "reserve", 3).says("handed over by pat").says("--take-over");
    let taken = reserve(&bob, "--take-over");
    assert_eq!((&taken["record"], paths(&taken["footprint"]).as_str()), (&"PROJ-1".into(), "src/a.rs"));
    refused(&world, &pat, "reserve PROJ-1 --take-over", 3).never_says("take it back");
    pat.abcd("log PROJ-1").ok().says("was handed it");
}

#[test]
fn it_must_be_this_copys_and_fit_the_colleagues_cap() {
    let (world, pat, quinn) = pair();
    world.land("Cap", &[(".abcd/config.json", r#"{"reservation": {"max_live": 1}}"#)]);
    reserve(&pat, "iss-1 --footprint a");
    reserve(&quinn, "iss-2 --footprint b");
    refused(&world, &pat, "reserve iss-1 --hand-to quinn", 2).says("they have 1").says("still yours");
    refused(&world, &pat, "reserve iss-2 --hand-to third", 3);
    refused(&world, &pat, "reserve iss-1 --hand-to PAT", 2).says("your own name");
}
