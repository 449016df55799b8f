//! Each version acts on what the other wrote.

use super::{RELEASES, both_ways};
use crate::fixtures::{DAY, tombstone};
use crate::world::{Run, World, time};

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
fn each_reads_and_is_refused_by_the_others_hold() {
    both_ways(&RELEASES, |world, writer, reader| {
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
fn each_renews_and_releases_the_others_hold_in_one_connection() {
    both_ways(&RELEASES, |world, writer, reader| {
        let ann = writer.of(&world.person("ann"));
        ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
        ann.on_connection("");
        let ann = reader.of(&ann);
        ann.abcd("reserve iss-1 --renew --lease 3h").ok().says("renewed");
        assert_eq!((world.lease("iss-1"), ann.connections()), (180, vec!["receive".to_owned()]));
        writer.of(&ann).abcd("reserve iss-1 --renew").ok();
        reader.of(&ann).abcd("reserve iss-1 --release").ok();
        assert!(world.is_released("iss-1"));
        assert_eq!(ann.connections(), ["receive", "receive"]);
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn each_takes_over_the_others_own_or_lapsed_hold() {
    both_ways(&RELEASES, |world, writer, reader| {
        let (ann, laptop) = (writer.of(&world.person("ann")), reader.of(&world.person("ann.2")));
        ann.abcd("reserve iss-1 --footprint src/a.rs").ok();
        laptop.abcd("reserve iss-1 --take-over").ok().says("took over");
        ann.abcd("fence iss-1").exits(3).says("another computer");

        ann.abcd("reserve iss-2 --footprint src/b.rs").ok();
        age(world, "iss-2", 10);
        reader.of(&world.person("bob")).abcd("reserve iss-2 --footprint src/b.rs").ok().says("it was").says(" by ann");
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn each_sweeps_what_the_other_released_and_nothing_newer() {
    both_ways(&RELEASES, |world, writer, reader| {
        let (ann, bob) = (writer.of(&world.person("ann")), reader.of(&world.person("bob")));
        ann.abcd("reserve iss-1 iss-2 --footprint a").ok();
        ann.abcd("reserve iss-1 iss-2 --release").ok();
        age(world, "iss-1", 8 * DAY);
        world.forge("iss-3", &tombstone("iss-3", "ann", &ann.copy_key(), -DAY, ""), -DAY);
        bob.abcd("install").ok();
        assert_eq!(bob.abcd("sweep --apply --json").ok().json()["deleted"], serde_json::json!(["iss-1"]));
        assert!(world.tip("iss-1").is_none() && world.tip("iss-2").is_some() && world.tip("iss-3").is_some());
    });
}

#[test]
#[ignore = "needs .ci/released"]
fn a_race_between_them_on_one_path_has_one_winner() {
    both_ways(&RELEASES, |world, first, second| {
        let people = [first.of(&world.person("ann")), second.of(&world.person("bob"))];
        // Neither pushes a round's first commit until both have read the path as free.
        let met = format!("{}/met-$ROUND", world.root.display());
        for (person, name) in people.iter().zip(["ann", "bob"]) {
            person.on_connection(&format!(
                "[ $KIND = upload ] || {{ touch {met}-{name}; n=0
                 until [ -e {met}-ann -a -e {met}-bob ] || [ $((n += 1)) -gt 3000 ]; do sleep 0.01; done; }}"
            ));
        }
        for round in 1..=6 {
            // In every third round they race for the record too.
            let racers = [0, 1].map(|who| {
                let number = 10 * round + if round % 3 == 0 { 0 } else { (who + round) % 2 };
                let line = format!("reserve iss-{number} --footprint path{round}");
                people[who].with("ROUND", &round.to_string()).start(&line)
            });
            let mut exits = racers.map(|racer| Run::of(racer).code);
            exits.sort_unstable();
            assert_eq!(exits, [0, 3], "round {round}");
        }
    });
}
