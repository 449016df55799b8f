//! Acting on the reservation commits that each release wrote.

use super::{RELEASES, upgrading};
use crate::fixtures::{DAY, tombstone};
use crate::world::{OTHER_COPY, World, time};

/// Writes the tip's own message again, with every time in it so many minutes ago.
fn age(world: &World, record: &str, minutes: i64) {
    let redate = |line: &str| match line.split_once("-At: ") {
        Some((key, _)) => format!("{key}-At: {}\n", time(-minutes)),
        None => format!("{line}\n"),
    };
    world.forge(record, &world.message(record).lines().map(redate).collect::<String>(), -minutes);
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_reservation_is_read_and_respected() {
    upgrading(&RELEASES, |world, writer, reader| {
        let (ann, bob) = (writer.of(&world.person("ann")), reader.of(&world.person("bob")));
        let held = ann.abcd("reserve iss-1 --footprint src/a.rs docs --json").ok().json();
        let row = &bob.abcd("peers --json").ok().json()["reservations"][0];
        for field in ["record", "holder", "footprint", "claimed_at", "effective_expiry", "commit"] {
            assert_eq!(row[field], held[field], "{field}");
        }
        assert_eq!(row["state"], "live");
        for (line, exit, code) in [
            ("reserve iss-1 --footprint x", 3, "held"),
            ("reserve iss-2 --footprint docs/guide.md", 3, "overlap"),
            ("reserve iss-1 --release", 2, "not-yours"),
        ] {
            assert_eq!(bob.abcd(&format!("{line} --json")).exits(exit).json()["code"], code);
        }
        ann.abcd("reserve iss-1 --release").ok();
        bob.abcd("reserve iss-1 --footprint docs").ok().says("reserved iss-1 for bob");
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_reservation_is_renewed_and_released_in_one_connection_each() {
    upgrading(&RELEASES, |world, writer, reader| {
        let ann = writer.of(&world.person("ann"));
        ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
        ann.on_connection("");
        let ann = reader.of(&ann);
        ann.abcd("reserve iss-1 --renew --lease 3h").ok().says("renewed");
        assert_eq!((world.lease("iss-1"), ann.connections()), (180, vec!["receive".to_owned()]));
        ann.abcd("reserve iss-1 --release").ok();
        assert!(world.is_released("iss-1"));
        assert_eq!(ann.connections(), ["receive"]);
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_reservation_is_taken_over_by_its_holder_or_after_expiring() {
    upgrading(&RELEASES, |world, writer, reader| {
        let (ann, laptop) = (writer.of(&world.person("ann")), reader.of(&world.person("ann.2")));
        ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
        laptop.abcd("reserve iss-1 --take-over").ok().says("took over");

        ann.abcd("reserve iss-2 --footprint src/b.rs").ok();
        age(world, "iss-2", 10);
        reader.of(&world.person("bob")).abcd("reserve iss-2 --footprint src/b.rs").ok().says("it was").says(" by ann");
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn an_old_release_is_swept() {
    upgrading(&RELEASES, |world, writer, reader| {
        let (ann, bob) = (writer.of(&world.person("ann")), reader.of(&world.person("bob")));
        ann.abcd("reserve iss-1 iss-2 --footprint a").ok();
        ann.abcd("reserve iss-1 iss-2 --release").ok();
        age(world, "iss-1", 8 * DAY);
        world.forge("iss-3", &tombstone("iss-3", "ann", OTHER_COPY, -DAY, ""), -DAY);
        bob.abcd("install").ok();
        assert_eq!(bob.abcd("sweep --apply --json").ok().json()["deleted"], serde_json::json!(["iss-1"]));
        assert!(world.tip("iss-1").is_none() && world.tip("iss-2").is_some() && world.tip("iss-3").is_some());
    });
}
