//! The builds for other platforms, beside the Linux build. `.ci/platforms` makes those builds and runs these tests.

mod arm;
mod wine;

use crate::world::{Person, Run, World};

/// Has two people reserve one ticket at once, and then one file under two tickets. Each race must have one winner.
fn race(world: &World, people: [&Person; 2]) {
    for round in 1..=3 {
        let same_ticket = [0, 1].map(|who| (format!("RACE-{round}"), format!("own/{round}/{who}")));
        let same_file = [0, 1].map(|who| (format!("FILE-{round}{who}"), format!("both/{round}")));
        for wanted in [same_ticket, same_file] {
            let started = [0, 1].map(|who| {
                let (ticket, path) = &wanted[who];
                people[who].start(&format!("reserve {ticket} --footprint {path}"))
            });
            let runs = started.map(Run::of);
            let winner = match [runs[0].code, runs[1].code] {
                [0, 3] => 0,
                [3, 0] => 1,
                _ => panic!("{runs:#?}"),
            };
            let (ticket, path) = &wanted[winner];
            assert_eq!(world.trailers(ticket, "Abcd-Footprint"), [path.as_str()]);
            people[winner].abcd(&format!("release {ticket}")).ok();
        }
    }
}
