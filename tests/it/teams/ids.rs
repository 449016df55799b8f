//! Tickets and `wip-` ids.

use crate::fixtures::{DAY, alone, finds, hooked, pair, refused, row, tombstone};
use crate::world::{OTHER_COPY, World};

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn they_work_wherever_an_issue_does() {
    for (id, closing) in [("PROJ-123", "Fixes PROJ-123"), ("wip-retry-loop", "Resolves: wip-retry-loop")] {
        let (world, pat, quinn) = pair();
        pat.abcd(&format!("reserve {id} --footprint a")).ok().says(&format!("reserved {id} for pat"));
        refused(&world, &quinn, &format!("reserve {id} --footprint b"), 3);
        refused(&world, &quinn, "reserve iss-1 --footprint a", 3).says(id);
        for line in ["", id, &format!("log {id}")] {
            quinn.abcd(line).ok().says("pat");
        }
        pat.abcd(&format!("run {id} --footprint a -- sh -c 'test $ABCD_RECORD = {id}'")).ok();
        pat.abcd(&format!("fence {id}")).ok();

        let branch = pat.abcd(&format!("build {id} --json")).ok().json()["branch"].as_str().unwrap().to_owned();
        pat.abcd("implement step --land").ok().says(closing);
        world.origin.git(&format!("update-ref refs/heads/main {branch}"));
        assert_eq!(row(&quinn, id)["released_by"], "default-branch");
        pat.abcd("implement step").ok().says("finished");

        world.forge(id, &tombstone(id, "pat", OTHER_COPY, -8 * DAY, ""), -8 * DAY);
        quinn.abcd("install").ok();
        assert_eq!(quinn.abcd("sweep --apply --json").ok().json()["deleted"][0], id);
    }
}

#[test]
fn listed_keys_alone_count_and_may_be_typed_in_lower_case() {
    let (world, pat) = alone();
    refused(&world, &pat, "reserve proj-1 --footprint a", 2).says("write it as PROJ-1");
    pat.abcd("reserve OLD-1 --footprint old").ok();
    pat.sh("git config --add abcd.keys PROJ && git config --add abcd.keys ops").ok();
    pat.abcd("reserve proj-01 OPS-2 --footprint a").ok().says("reserved PROJ-1").says("reserved OPS-2");
    refused(&world, &pat, "reserve UTF-8 --footprint b", 2).says("PROJ, OPS");
    refused(&world, &pat, "reserve 12 --footprint b", 2).says("write it as PROJ-12");
    pat.abcd("reserve OLD-1 --release").ok();
    world.land("fixes proj-1", &[]);
    assert_eq!([&row(&pat, "PROJ-1")["state"], &row(&pat, "OPS-2")["state"]], ["released", "live"]);
    pat.git("config --add abcd.keys ISS");
    refused(&world, &pat, "reserve PROJ-3 --footprint b", 2).says("abcd.keys");
}

#[test]
fn doctor_warns_of_a_client_that_does_not_see_them() {
    let world = World::new();
    let pat = hooked(&world, "pat");
    pat.abcd("reserve iss-1 --footprint a").ok();
    let opaque = format!("h_{}", "5".repeat(32));
    world.hold("iss-2", &opaque, crate::world::OTHER_COPY, &["b2"], 0, 60);
    pat.abcd("generate ..").ok();
    pat.abcd("doctor").ok().never_says("warning");
    pat.abcd("reserve PROJ-1 --footprint b").ok();
    pat.abcd("doctor").ok().says("warning").says("the Go tool wrote iss-2 by h_5").never_says("iss-1");
    finds(&pat, &[]);
}

#[test]
fn the_name_of_a_standard_is_no_ticket_unless_it_is_typed() {
    let world = World::new();
    let pat = world.person("pat");
    pat.git("switch -q -c feat/UTF-8-names");
    let record = pat.abcd("reserve --add src/a.rs --json").ok().json()["record"].as_str().unwrap().to_owned();
    assert!(record.starts_with("wip-"), "{record}");
    world.land("Fix UTF-8 decoding", &[("other", "x\n")]);
    world.person("quinn").abcd("reserve iss-1 --footprint src/a.rs").exits(3);
    pat.abcd("reserve UTF-8 --footprint docs").ok();
}

#[test]
fn the_starter_file_suggests_the_keys_that_the_history_shows() {
    let world = World::new();
    for subject in ["SHOP-1: start", "Add a cart (SHOP-2)", "Read UTF-8", "Write UTF-16", "Mention ONCE-1"] {
        world.land(subject, &[]);
    }
    let pat = world.person("pat");
    pat.abcd("install --team").ok();
    let starter = pat.read(".abcdconfig");
    assert_eq!(Vec::from_iter(starter.lines().filter(|line| line.contains("keys ="))), ["\t# keys = SHOP"]);
}
