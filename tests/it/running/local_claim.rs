//! `git abcd implement claim`.

use serde_json::Value;

use crate::fixtures::*;
use crate::world::{OTHER_COPY, Person, Run, World, time};

const CLAIM: &str = "implement claim iss-1 --as";
const FILE: &str = ".git/abcd-state/claims/iss-1";

/// Gives the claim on disk another term, in minutes from now.
fn redate(person: &Person, claimed: i64, expires: i64) {
    let mut claim: Value = serde_json::from_str(&person.read(FILE)).unwrap();
    (claim["claimed_at"], claim["expires_at"]) = (time(claimed).into(), time(expires).into());
    person.write(FILE, &claim.to_string());
}

#[test]
fn an_agent_claims_renews_and_releases_without_the_network() {
    let world = World::new();
    let ann = world.person("ann");
    ann.on_connection("");
    let act = |rest: &str| ann.abcd(&format!("{CLAIM} {rest} --json")).ok().json()["act"].clone();
    assert_eq!(act("one --lease 8h"), "claimed");
    ann.abcd(&format!("{CLAIM} one")).ok().says("renewed iss-1").says("(8h left)");
    ann.at("src").abcd(&format!("{CLAIM} two")).exits(3).says("claimed in this checkout by \"one\" until");
    ann.abcd("implement claim iss-2 --as two").ok();
    assert_eq!([act("one --release"), act("one --release"), act("two")], ["released", "already_released", "claimed"]);
    assert!(ann.connections().is_empty() && ann.git("status --porcelain").is_empty());
}

#[test]
fn only_its_agent_releases_a_claim() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd(&format!("{CLAIM} one")).ok();
    assert_eq!(ann.abcd(&format!("{CLAIM} two --release --json")).exits(2).says("one").json()["code"], "not-yours");
    ann.abcd(&format!("{CLAIM} two")).exits(3);
}

#[test]
fn of_eight_racing_agents_one_wins_a_new_claim_and_one_a_lapsed_claim() {
    let world = World::new();
    let ann = world.person("ann");
    for round in ["new", "lapsed"] {
        let agents = Vec::from_iter((0..8).map(|agent| ann.start(&format!("{CLAIM} {round}-{agent}"))));
        assert_eq!(sorted(agents.into_iter().map(|agent| Run::of(agent).code)).concat(), "03333333");
        redate(&ann, -130, -10);
    }
}

#[test]
fn a_claim_and_a_reservation_with_one_term_are_judged_alike() {
    let world = World::new();
    let ann = world.person("ann");
    let terms = [
        ("live", -60, 60, 3),
        ("in its grace", -121, -1, 3),
        ("lapsed", -126, -6, 0),
        ("cut to a day, which is not over", -DAY + 60, 30 * DAY, 3),
        ("cut to a day, which is over", -DAY - 6, 30 * DAY, 0),
        ("dated ahead", 30 * DAY, 31 * DAY, 3),
    ];
    for (term, claimed, expires, code) in terms {
        ann.abcd(&format!("{CLAIM} one")).ok();
        redate(&ann, claimed, expires);
        world.hold("iss-1", "bob", OTHER_COPY, &["src/a.rs"], claimed, expires);
        let codes =
            [format!("{CLAIM} two"), "reserve iss-1 --footprint src/a.rs".into()].map(|line| ann.abcd(&line).code);
        assert_eq!(codes, [code, code], "{term}");
        ann.abcd(&format!("{CLAIM} two --release"));
    }
}

#[test]
fn a_claim_dated_ahead_counts_from_its_first_sighting() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd(&format!("{CLAIM} one")).ok();
    redate(&ann, 30 * DAY, 30 * DAY + 120);
    ann.abcd(&format!("{CLAIM} two")).exits(3);
    let mut claim: Value = serde_json::from_str(&ann.read(FILE)).unwrap();
    assert!(claim["first_seen"].is_string());
    claim["first_seen"] = time(-126).into();
    ann.write(FILE, &claim.to_string());
    ann.abcd(&format!("{CLAIM} two")).ok();
}

#[test]
fn a_lane_shares_its_checkouts_claims_and_another_worktree_does_not() {
    let world = World::new();
    let ann = world.person("ann");
    ann.abcd(&format!("{CLAIM} one")).ok();
    let run = ann.abcd("build iss-2 --footprint docs --json").ok().json()["run"].clone();
    ann.at(ann.home.join(".abcd.noindex/lanes").join(run.as_str().unwrap())).abcd(&format!("{CLAIM} two")).exits(3);
    ann.git("worktree add -q ../side");
    ann.at("../side").abcd(&format!("{CLAIM} two")).ok();
}

#[test]
fn bad_input_is_refused_and_claims_nothing() {
    let world = World::new();
    let ann = world.person("ann");
    for name in ["''", "' '", "'a\u{1b}[2J'", &"x".repeat(101)] {
        ann.abcd(&format!("{CLAIM} {name}")).exits(2).says("cannot name an agent").never_says("\u{1b}");
    }
    ann.abcd(&format!("{CLAIM} one --lease 25h")).exits(2).says("longer than 24 hours");
    ann.abcd("implement claim ../x --as one").exits(2).says("iss-");
    assert!(!ann.has(FILE));
}
